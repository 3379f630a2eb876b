//! Inlining. Callees are optimised first, so their size is known and calls within them are not looked at again.
//!
//! A function that still has a stack slot is never inlined: its canaries would be checked only when the caller
//! returns, and the caller's frame would grow.

mod root;
mod splice;
mod summary;

use index_vec::IndexVec;
pub use summary::{references, summarise};

use super::Context;
use super::callees::Callee;
use super::edit::{callee, withdraw_promises};
use crate::cfg::Cfg;
use crate::ir::{Attributes, Block, ExitKind, Flags, Function, List, Node, Op, Value};
use crate::order::Order;

/// The sizes up to which a callee is inlined, in instructions beyond those that pass its arguments.
struct Limits {
    rare: u32,
    plain: u32,
    looping: u32,
    /// What each constant argument adds, where the call is not rare.
    per_constant: u32,
    /// Where the call is its only use.
    once: u32,
}

const NAIVE: Limits = Limits { rare: 4, plain: 25, looping: 60, per_constant: 5, once: 300 };
/// A callee that came optimised has been weighed already, by all but the callers in other translation units.
const OPTIMISED: Limits = Limits { rare: 2, plain: 6, looping: 30, per_constant: 0, once: 30 };
/// The limit where the front end insists.
const INSISTED: u32 = 1000;
/// How many instructions a caller may gain, beyond as many as it has.
const MAX_GROWTH: usize = 4000;

impl Limits {
    fn of(naive: bool) -> &'static Self {
        if naive { &NAIVE } else { &OPTIMISED }
    }
}

/// Which callees were inlined.
#[derive(Clone, Copy, Default)]
pub struct Inlined {
    /// Any: there are aliases now, and the `Cfg` is stale.
    pub any: bool,
    /// One that nothing outside the module's code reaches.
    pub internal: bool,
}

#[derive(Default)]
pub struct Inliner {
    /// The blocks of the caller that have a call to inline.
    sites: Vec<Block>,
    /// The body that stands in for `sqrt`.
    root: Function,
    /// What stands for each value and block of the callee. The blocks are all `NONE` between calls.
    values: IndexVec<Value, Value>,
    blocks: IndexVec<Block, Block>,
    /// The blocks of the callee that have been found.
    found: Vec<Block>,
    /// The copies of those that return.
    returns: Vec<Block>,
}

impl Inliner {
    pub fn run(&mut self, function: &mut Function, context: Context, cfg: &Cfg) -> Inlined {
        // The table of nodes is much quicker to search than the blocks.
        let calls = function.nodes.iter_enumerated().filter(|(_, node)| node.op == Op::Call);
        let placed = calls
            .map(|(call, _)| (call, function.homes[call]))
            .filter(|&(_, block)| cfg.positions.get(block).is_some_and(|_| cfg.reaches(block)));
        let chosen = placed.filter(|&(call, block)| {
            choose(function, context, call, || heat(function, cfg, block)).is_some()
                || root::is_call(function, context, call)
        });
        self.sites.extend(chosen.map(|(_, block)| block));
        self.sites.order_by_key(|&block| std::cmp::Reverse(cfg.positions[block]));
        self.sites.dedup();
        let (mut budget, mut inlined) = (function.nodes.len() + MAX_GROWTH, Inlined::default());
        let mut root = std::mem::take(&mut self.root);
        while let Some(block) = self.sites.pop() {
            let (data, heat) = (function.blocks[block], heat(function, cfg, block));
            // Where the rest of the body goes, once the block has been cut at a call.
            let mut tail = None;
            for index in 0..data.body.len as usize {
                let value = function.bodies[data.body][index];
                let choice = if root::is_call(function, context, value) {
                    root::build(&mut root, function, value);
                    Some(Choice { body: &root, size: 0, internal: false })
                } else {
                    choose(function, context, value, || heat).filter(|choice| choice.size <= budget)
                };
                if let Some(Choice { body, size, internal }) = choice {
                    budget -= size;
                    inlined = Inlined { any: true, internal: inlined.internal || internal };
                    withdraw_promises(function, cfg, block, || body.nodes.iter().any(Node::has_effect));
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
            }
        }
        self.root = root;
        inlined
    }
}

/// How often a call seems to run.
#[derive(Clone, Copy)]
enum Heat {
    Rare,
    Plain,
    Looping,
}

fn heat(function: &Function, cfg: &Cfg, block: Block) -> Heat {
    let data = &function.blocks[block];
    if data.cold || matches!(data.exit.kind, ExitKind::Unreachable | ExitKind::Trap) {
        Heat::Rare
    } else if cfg.loops[cfg.loop_of[block]].depth > 0 {
        Heat::Looping
    } else {
        Heat::Plain
    }
}

struct Choice<'a> {
    body: &'a Function,
    size: usize,
    internal: bool,
}

/// What to put in the place of a node.
#[inline]
fn choose<'a>(function: &Function, context: Context<'a>, value: Value, heat: impl Fn() -> Heat) -> Option<Choice<'a>> {
    let call = &function.nodes[value];
    if call.op != Op::Call || call.flags.contains(Flags::MUST_TAIL) {
        return None;
    }
    let symbol = callee(function, value)?;
    let known = context.callees.get(context.declarations, symbol)?;
    let (size, body) = (known.summary.size?, known.body.as_ref()?);
    let args = &function.operands(value)[1..];
    let constants = args.iter().filter(|&&arg| function.nodes[function.resolve(arg)].op == Op::Const).count() as u32;
    let (attributes, limits) = (context.declarations.symbols[symbol].attributes, Limits::of(known.summary.naive));
    let limit = match heat() {
        _ if attributes.contains(Attributes::ALWAYS_INLINE) => INSISTED,
        _ if attributes.contains(Attributes::COLD) => limits.rare,
        Heat::Rare => limits.rare,
        _ if is_used_once(known) => limits.once,
        Heat::Plain => limits.plain + limits.per_constant * constants,
        Heat::Looping => limits.looping + limits.per_constant * constants,
    };
    let fits = body.signature == call.signature() && size <= limit + args.len() as u32;
    fits.then_some(Choice { body, size: size as usize, internal: !known.root })
}

fn is_used_once(callee: &Callee) -> bool {
    !callee.root && callee.calls == 1 && callee.mentions == 1
}
