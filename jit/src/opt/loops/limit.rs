//! Trip counts: an exit that compares something linear with an invariant, and how far that has to go.

use super::induction::{Counter, Induction, commutes};
use super::linear::{Linear, Writer};
use crate::ir::{Block, Condition, ExitKind, Extension, Flags, Function, Node, Op, Type, Value};

/// How many exits of a loop are considered.
const MAX_EXITS: usize = 4;
/// A larger step could overflow what is computed from it.
const MAX_STEP: u64 = 1 << 20;

/// A branch, run once in each iteration, that leaves the loop when `step * n` arrives at a *distance*.
pub struct Limit {
    pub block: Block,
    /// The outcome of the branch that stays in the loop.
    pub stays_if: bool,
    /// The side of the comparison that changes.
    pub moving: Value,
    pub step: i64,
    /// Whether it may step over the distance, and not just on to it.
    pub overshoots: bool,
    /// Whether the distance is surely below 2⁴¹ in magnitude.
    pub small: bool,
    bound: Value,
    /// The value of `moving` in the first iteration.
    first: Linear,
    /// For a relation other than `Ne`, the extension that keeps its order.
    order: Option<Extension>,
    /// The distance, where it is a plain sum. With an order, it may then lie behind the start.
    plain: Option<Linear>,
}

impl Limit {
    /// The last few of a loop's own `blocks` that always run and leave it on a comparison, each with that node.
    pub fn candidates<'a>(
        function: &'a Function,
        induction: &'a Induction,
        blocks: &'a [(Block, bool)],
    ) -> impl Iterator<Item = (Block, &'a Node)> {
        let candidate = |&(block, always): &(Block, bool)| {
            let exit = &function.blocks[block].exit;
            let leaves =
                || function.successors(block).any(|next| !induction.cfg.contains(induction.shape.region, next));
            let test = (always && exit.kind == ExitKind::Branch && leaves()).then(|| &function.nodes[exit.value])?;
            (test.op == Op::Compare).then_some((block, test))
        };
        blocks.iter().rev().filter_map(candidate).take(MAX_EXITS)
    }

    /// The limit that ends `block`, one of the [`Self::candidates`].
    pub fn of(function: &Function, induction: &Induction, block: Block) -> Option<Self> {
        let exit = &function.blocks[block].exit;
        let (test, then) = (&function.nodes[exit.value], function.edges[exit.edge(0)].target);
        let ([mut moving, mut bound, _], stays_if) = (test.args, induction.cfg.contains(induction.shape.region, then));
        let mut condition = if stays_if { test.condition() } else { test.condition().inverse() };
        if induction.is_invariant(function, moving) {
            (moving, bound, condition) = (bound, moving, condition.swapped());
        }
        if !induction.is_invariant(function, bound) || condition == Condition::Eq {
            return None;
        }
        let own = if condition.is_signed() { Extension::Sign } else { Extension::Zero };
        let order = (condition != Condition::Ne).then_some(own);
        let same_sign = test.flags.contains(Flags::EXACT);
        let exact = [Extension::Sign, Extension::Zero]
            .into_iter()
            .filter(|&extension| order.is_none() || same_sign || extension == own)
            .find_map(|extension| Some((induction.expand(function, moving, extension)?, extension)));
        let (linear, extension) =
            exact.or_else(|| Some((induction.expand(function, moving, Extension::None)?, Extension::None)))?;
        let (ty, first) = (function.ty(moving), induction.start(function, &linear)?);
        let step = induction.step(function, &linear)?.as_constant()?;
        let upwards = matches!(condition, Condition::Slt | Condition::Sle | Condition::Ult | Condition::Ule);
        if step == 0 || step.unsigned_abs() > MAX_STEP || order.is_some() && upwards != (step > 0) {
            return None;
        }
        let inclusive = matches!(condition, Condition::Sle | Condition::Sge | Condition::Ule | Condition::Uge);
        let overshoots = order.is_some() && step.abs() > 1;
        let end = induction.expand(function, bound, extension)?;
        let bounded = ty < Type::WORD || end.is_small(function) && first.is_small(function);
        let positive = || upwards && end.is_positive(function) && first.is_positive(function);
        // Whether the order is that of the true difference between two small numbers.
        let ordered = bounded && (ty < Type::WORD || condition.is_signed() || same_sign || positive());
        // Whether `moving` cannot wrap around on its way past the bound.
        let monotone = if ty < Type::WORD {
            extension != Extension::None
        } else {
            ordered || induction.counters.iter().any(|counter| is_monotone(function, counter, moving, own))
        };
        if !monotone && (inclusive || overshoots) {
            return None;
        }
        let is_plain = if order.is_some() { monotone && ordered } else { monotone || ty >= Type::WORD };
        let plain = end.plus(-1, &first).filter(|_| is_plain).map(|mut distance| {
            distance.constant = distance.constant.wrapping_add(if inclusive { step.signum() } else { 0 });
            distance
        });
        if plain.is_none() && (inclusive || ty == Type::Ptr || order.is_none() && step.abs() > 1) {
            return None;
        }
        let small = ty < Type::WORD || bounded && plain.is_some();
        Some(Self { block, stays_if, moving, step, overshoots, small, bound, first, order, plain })
    }

    /// The distance of a relation, as a small sum whose sign differs from the step's if the first test fails.
    pub fn signed_distance(&self) -> Option<&Linear> {
        self.plain.as_ref().filter(|_| self.order.is_some())
    }

    /// How many times the branch stays in the loop, if that is a constant.
    pub fn constant_stays(&self) -> Option<u64> {
        let distance = self.plain.as_ref()?.as_constant()?.checked_mul(self.step.signum())?;
        match (self.order, self.step.unsigned_abs()) {
            (Some(_), step) => Some(distance.max(0).unsigned_abs().div_ceil(step)),
            (None, step) => {
                u64::try_from(distance).ok().filter(|distance| distance % step == 0).map(|distance| distance / step)
            }
        }
    }

    /// Writes what is needed to know the distance, which is zero if the first test fails. The loop stays for
    /// `distance / step` iterations, rounded up if the limit `overshoots`.
    pub fn distance(&self, writer: &mut Writer) -> Linear {
        let upwards = self.step > 0;
        let distance = match &self.plain {
            Some(plain) if self.order.is_none() => return plain.clone(),
            Some(plain) => {
                let [distance, zero] = [plain, &Linear::default()].map(|sum| writer.sum(sum, Type::WORD));
                writer.binary(if upwards { Op::SMax } else { Op::SMin }, distance, zero)
            }
            None => {
                let first = writer.sum(&self.first, writer.function.ty(self.moving));
                let last = match (self.order, upwards) {
                    (None, _) => self.bound,
                    (Some(Extension::Sign), true) => writer.binary(Op::SMax, self.bound, first),
                    (Some(Extension::Sign), false) => writer.binary(Op::SMin, self.bound, first),
                    (Some(_), true) => writer.binary(Op::UMax, self.bound, first),
                    (Some(_), false) => writer.binary(Op::UMin, self.bound, first),
                };
                let length = if upwards { writer.subtract(last, first) } else { writer.subtract(first, last) };
                let length = writer.convert(Op::ZExt, Type::WORD, length);
                return Linear::of(writer.function, length).scaled(self.step.signum());
            }
        };
        Linear::of(writer.function, distance)
    }
}

/// Whether `value` is a counter, before or after its increment, which promises not to wrap in this order.
fn is_monotone(function: &Function, counter: &Counter, value: Value, order: Extension) -> bool {
    (value == counter.param || value == counter.next) && commutes(&function.nodes[counter.next], order)
}
