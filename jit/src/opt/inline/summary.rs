//! What callers learn of a function once it is optimised.

use super::{INSISTED, Limits, is_used_once};
use crate::cfg::Cfg;
use crate::ir::{Attributes, Block, ExitKind, Flags, Function, FunctionId, Op, Value};
use crate::opt::alias::Writes;
use crate::opt::callees::owner;
use crate::opt::edit::for_exit_operands;
use crate::opt::sweep::Sweeper;
use crate::opt::{Context, Summary, confine};

/// Sums up a function that has a valid `cfg`.
pub fn summarise(function: &mut Function, context: Context, cfg: &Cfg, sweeper: &mut Sweeper) -> Summary {
    let naive = context.naive;
    let known = context.callees.get(context.declarations, function.symbol);
    let Some(known) = known.filter(|known| known.calls > 0) else { return Summary::default() };
    let (attributes, limits) = (context.declarations.symbols[function.symbol].attributes, Limits::of(naive));
    let limit = match () {
        () if attributes.contains(Attributes::ALWAYS_INLINE) => INSISTED,
        () if is_used_once(known) => limits.once,
        () => limits.looping + 2 * limits.per_constant,
    } + function.blocks[Block::ENTRY].params.len;
    let variadic = context.declarations.signatures[function.signature].fixed.is_some();
    // Up to half of the nodes may be unused or free.
    let small = cfg.order.len() <= limit as usize
        && cfg.order.iter().map(|&block| function.blocks[block].body.len + 1).sum::<u32>() <= 2 * limit;
    let size = (small && !variadic && !attributes.contains(Attributes::NO_INLINE)).then(|| {
        if naive {
            sweeper.run(function, cfg);
        }
        cfg.order.iter().map(|&block| inlined_size(function, context, block)).sum::<Option<u32>>()
    });
    let only_reads = cfg.order.iter().all(|&block| only_reads(function, context, block));
    let reach = confine::reach(function, context, cfg, known.given_slots);
    Summary { size: size.flatten().filter(|&size| size <= limit), naive, only_reads, reach, references: None }
}

/// About how many instructions a block takes, or `None` if it depends on having a frame of its own.
fn inlined_size(function: &Function, context: Context, block: Block) -> Option<u32> {
    let mut movable = true;
    for_operands(function, block, |operand| {
        let node = &function.nodes[operand];
        let attributes = || context.declarations.symbols[node.symbol()].attributes;
        movable &= node.op != Op::Slot && !(node.op == Op::Symbol && attributes().contains(Attributes::RETURNS_TWICE));
    });
    let exit = &function.blocks[block].exit;
    let mut size = match exit.kind {
        ExitKind::Indirect => return None,
        ExitKind::Switch => 2 + exit.list.len,
        ExitKind::Branch | ExitKind::Trap => 1,
        _ => 0,
    };
    size += exit.edges().map(|edge| function.edges[edge].args.len).sum::<u32>() / 2;
    for &value in function.body(block) {
        let node = &function.nodes[value];
        size += match node.op {
            Op::FrameAddress | Op::ReturnAddress | Op::StackSave | Op::StackAllocate | Op::StackRestore => return None,
            Op::VarArgs => return None,
            Op::Call if node.flags.contains(Flags::MUST_TAIL) => return None,
            Op::Call => 2 + node.call_operands().len,
            Op::MemCopy | Op::MemMove | Op::MemSet => 6,
            Op::Compare | Op::Trunc | Op::SExt | Op::ZExt | Op::Bitcast | Op::Freeze | Op::Result => 0,
            Op::Offset if function.constant(node.args[1]).is_some() => 0,
            Op::Select => 2,
            _ => 1,
        };
    }
    movable.then_some(size)
}

fn only_reads(function: &Function, context: Context, block: Block) -> bool {
    let reads = |&value: &Value| {
        context.writes(function, value) == Writes::Nothing && !function.nodes[value].flags.contains(Flags::VOLATILE)
    };
    function.body(block).iter().all(reads)
}

/// The functions that a function still refers to.
pub fn references(function: &Function, context: Context, cfg: &Cfg) -> Vec<FunctionId> {
    let mut references = Vec::new();
    for &block in &cfg.order {
        for_operands(function, block, |operand| {
            let node = &function.nodes[operand];
            if node.op == Op::Symbol {
                references.extend(owner(context.declarations, node.symbol()));
            }
        });
    }
    references
}

#[inline]
fn for_operands(function: &Function, block: Block, mut visit: impl FnMut(Value)) {
    function.body(block).iter().flat_map(|&value| function.operands(value)).for_each(|&operand| visit(operand));
    for_exit_operands(function, block, visit);
}
