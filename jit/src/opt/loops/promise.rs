//! Proving that a narrow counter does not wrap, where the front end made no such promise: unsigned C, say.

use super::induction::{Counter, Induction};
use crate::cfg::{Cfg, Predecessor};
use crate::ir::{Condition, ExitKind, Flags, Function, Op, Type, Value};

/// Adds flags to the increments that the test at the loop's end keeps from wrapping.
pub fn add_flags(function: &mut Function, induction: &Induction) {
    for counter in &induction.counters {
        if function.ty(counter.param) < Type::WORD && function.nodes[counter.next].flags.is_empty() {
            function.nodes[counter.next].flags = provable(function, induction, counter).unwrap_or_default();
        }
    }
}

fn provable(function: &Function, induction: &Induction, counter: &Counter) -> Option<Flags> {
    let step = u64::try_from(counter.constant_step(function)?).ok()?;
    let most = function.ty(counter.param).unsigned(-1);
    let first = match function.constant(counter.first) {
        Some(first) => function.ty(counter.param).unsigned(first),
        None => ceiling(function, guard(function, induction.cfg, induction.shape.entry)?, counter.first)?,
    };
    let highest = first.max(ceiling(function, induction.shape.latch, counter.next)?) + step;
    let signed = if highest <= most >> 1 { Flags::NSW } else { Flags::empty() };
    (highest <= most).then_some(Flags::NUW | signed)
}

/// The branch that decides whether a loop is entered.
fn guard(function: &Function, cfg: &Cfg, entry: Predecessor) -> Option<Predecessor> {
    match cfg.predecessors(entry.block) {
        _ if function.blocks[entry.block].exit.kind == ExitKind::Branch => Some(entry),
        &[only] => Some(only),
        _ => None,
    }
}

/// The most that `value`, as an unsigned number, can be when a branch takes this edge.
fn ceiling(function: &Function, from: Predecessor, value: Value) -> Option<u64> {
    let exit = &function.blocks[from.block].exit;
    let test = function.nodes.get(exit.value).filter(|test| test.op == Op::Compare)?;
    let holds = if from.edge == exit.edge(0) { test.condition() } else { test.condition().inverse() };
    let (holds, bound) = match test.args {
        [x, y, _] if x == value => (holds, y),
        [x, y, _] if y == value => (holds.swapped(), x),
        _ => return None,
    };
    let bound = function.ty(value).unsigned(function.constant(bound).unwrap_or(-1));
    match holds {
        _ if exit.kind != ExitKind::Branch => None,
        Condition::Ult => bound.checked_sub(1),
        Condition::Ule => Some(bound),
        _ => None,
    }
}
