//! Inlining. Callees are optimised first, so their size is known and calls within them are not looked at again.
//!
//! A function that still has a stack slot is never inlined: its canaries would be checked only when the caller
//! returns, and the caller's frame would grow.

mod splice;
mod summary;

use index_vec::IndexVec;
pub use summary::summarise;

use super::Context;
use super::callees::Callee;
use super::edit::callee;
use crate::cfg::Cfg;
use crate::ir::{Attributes, Block, ExitKind, Flags, Function, List, Op, Value};

/// Sizes, in instructions, up to which a callee is inlined: wherever it is called, beyond what the call takes;
const TINY: u32 = 6;
/// where the call is not known to be rare;
const SMALL: u32 = 20;
/// in a loop;
const IN_LOOP: u32 = 60;
/// and if that is its only use, or the front end insists.
const LARGE: u32 = 1000;
/// What each constant argument adds to `SMALL` and `IN_LOOP`.
const CONSTANT_BONUS: u32 = 5;
/// How many instructions a caller may gain, beyond as many as it has.
const MAX_GROWTH: usize = 4000;

#[derive(Default)]
pub struct Inliner {
    /// What stands for each value and block of the callee. The blocks are all `NONE` between calls.
    values: IndexVec<Value, Value>,
    blocks: IndexVec<Block, Block>,
    /// The blocks of the callee that have been found.
    found: Vec<Block>,
    /// The copies of those that return.
    returns: Vec<Block>,
}

impl Inliner {
    /// Says whether it inlined anything, which leaves aliases and makes `cfg` stale.
    pub fn run(&mut self, function: &mut Function, context: Context, cfg: &Cfg) -> bool {
        let mut budget = function.nodes.len() + MAX_GROWTH;
        let mut changed = false;
        for &block in &cfg.order {
            let data = function.blocks[block];
            let heat = match data.exit.kind {
                _ if data.cold => Heat::Rare,
                ExitKind::Unreachable | ExitKind::Trap => Heat::Rare,
                _ if cfg.loops[cfg.loop_of[block]].depth > 0 => Heat::Looping,
                _ => Heat::Plain,
            };
            // Where the rest of the body goes, once the block has been cut at a call.
            let mut tail = None;
            for index in 0..data.body.len as usize {
                let value = function.bodies[data.body][index];
                if let Some((body, size)) = choose(function, context, value, heat).filter(|&(_, size)| size <= budget) {
                    budget -= size;
                    if tail.is_none() {
                        function.blocks[block].body =
                            function.bodies.duplicate(List { len: index as u32, ..data.body });
                    }
                    let following = List::new(data.body.range().start + index..data.body.range().end);
                    let results = context.declarations.signatures[body.signature].results.len();
                    tail = Some(self.splice(function, tail.unwrap_or(block), following, results, body));
                } else if let Some(tail) = tail.filter(|_| !function.nodes[value].op.floats()) {
                    function.homes[value] = tail;
                    function.bodies.push(&mut function.blocks[tail].body, value);
                }
            }
            if let Some(tail) = tail {
                function.blocks[tail].exit = data.exit;
                changed = true;
            }
        }
        changed
    }
}

/// How often a call seems to run.
#[derive(Clone, Copy)]
enum Heat {
    Rare,
    Plain,
    Looping,
}

/// The body to put in the place of a node, and its size.
#[inline]
fn choose<'a>(function: &Function, context: Context<'a>, value: Value, heat: Heat) -> Option<(&'a Function, usize)> {
    let call = &function.nodes[value];
    if call.op != Op::Call || call.flags.contains(Flags::MUST_TAIL) {
        return None;
    }
    let symbol = callee(function, value)?;
    let known = context.callees.get(context.declarations, symbol)?;
    let (body, size) = (known.body.as_ref()?, known.summary.size?);
    let args = &function.operands(value)[1..];
    let constants = args.iter().filter(|&&arg| function.nodes[function.resolve(arg)].op == Op::Const).count();
    let attributes = context.declarations.symbols[symbol].attributes;
    let limit = match heat {
        _ if attributes.contains(Attributes::ALWAYS_INLINE) => LARGE,
        _ if attributes.contains(Attributes::COLD) => TINY,
        Heat::Rare => TINY,
        _ if is_used_once(known) => LARGE,
        Heat::Plain => SMALL + CONSTANT_BONUS * constants as u32,
        Heat::Looping => IN_LOOP + CONSTANT_BONUS * constants as u32,
    };
    (body.signature == call.signature() && size <= limit + args.len() as u32).then_some((body, size as usize))
}

fn is_used_once(callee: &Callee) -> bool {
    !callee.root && callee.calls == 1 && callee.mentions == 1
}
