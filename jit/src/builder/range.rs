//! Counted loops. Iterations are counted before the first one runs, so no bound or step can overflow the index.

use super::emitter::invalid;
use super::structured::LoopTargets;
use super::{Block, Builder, Operand, Promise, Type, Value};

/// The values of a loop's index. They have the type of the bounds: an integer of up to 64 bits.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    start: Operand,
    end: Operand,
    step: Operand,
    unsigned: bool,
    inclusive: bool,
}

impl Range {
    /// From `start` up to but not including `end`, compared as signed numbers.
    pub fn new(start: impl Into<Operand>, end: impl Into<Operand>) -> Self {
        Self { start: start.into(), end: end.into(), step: 1.into(), unsigned: false, inclusive: false }
    }

    /// In steps of this signed size; a negative one counts down to `end`. One that is zero at run time makes the
    /// range empty.
    #[must_use]
    pub fn step(self, step: impl Into<Operand>) -> Self {
        Self { step: step.into(), ..self }
    }

    /// With the bounds compared as unsigned numbers.
    #[must_use]
    pub fn unsigned(self) -> Self {
        Self { unsigned: true, ..self }
    }

    /// With `end` itself included, if a step lands on it.
    #[must_use]
    pub fn inclusive(self) -> Self {
        Self { inclusive: true, ..self }
    }

    /// Emits the code that counts its values.
    pub(super) fn measure(&self, f: &Builder) -> Axis {
        let [start, end, step] = f.emit(|e| {
            let start = e.typed("the start of the range", &self.start, self.start.common_type(&self.end))?;
            let start = e.word_or_less("the index of a loop", &start.into())?;
            let end = e.typed("the end of the range", &self.end, start.ty)?;
            match self.step.literal() {
                Some(step) if step == 0 || i64::try_from(step).is_err() => {
                    Err(invalid(format_args!("a loop cannot go in steps of {step}")))
                }
                _ => Ok([start, end, e.index("the step of the range", &self.step)?]),
            }
        });
        let (low, high, stride) = match self.step.literal() {
            Some(1..) => (start, end, step),
            Some(_) => (end, start, f.neg(step)),
            None => {
                let up = f.gt(step, 0);
                (f.select(up, start, end), f.select(up, end, start), f.select(up, step, f.neg(step)))
            }
        };
        let mut occupied = match (self.unsigned, self.inclusive) {
            (false, false) => f.lt(low, high),
            (false, true) => f.le(low, high),
            (true, false) => f.lt_unsigned(low, high),
            (true, true) => f.le_unsigned(low, high),
        };
        if self.step.literal().is_none() {
            occupied = f.and(occupied, f.ne(step, 0));
        }
        let from_zero = self.start.literal() == Some(0) && self.step.literal() > Some(0);
        let distance = f.convert_unsigned(Type::I64, if from_zero { high } else { f.sub(high, low) });
        let unit = self.step.literal() == Some(1) && !self.inclusive;
        let count = match (unit, self.inclusive) {
            (true, _) => distance,
            (false, true) => f.add(f.div_unsigned(distance, stride), 1),
            (false, false) => f.add(f.div_unsigned(f.sub(distance, 1), stride), 1),
        };
        let no_wrap = if self.unsigned { Promise::NoUnsignedWrap } else { Promise::NoSignedWrap };
        let step = self
            .step
            .literal()
            .map_or_else(|| f.convert(start.ty, step), |step| f.constant_bits(start.ty, step as u128));
        let may_be_full = self.inclusive && start.ty == Type::I64;
        Axis { start, step, occupied, count, may_be_full, unit: unit.then_some((end, no_wrap)) }
    }
}

/// A range that has been measured.
#[derive(Clone, Copy, Default)]
pub(super) struct Axis {
    pub start: Value,
    step: Value,
    /// Whether it has any values.
    pub occupied: Value,
    /// If it has, how many, as an `I64`.
    pub count: Value,
    /// Whether that can be 2^64, which wraps to zero.
    pub may_be_full: bool,
    /// If it goes up by ones and excludes its end: that end, and what the increment can then promise.
    unit: Option<(Value, Promise)>,
}

impl Axis {
    /// The value with this number, an `I64`.
    pub fn nth(&self, f: &Builder, number: Value) -> Value {
        let number = f.convert(self.start.ty, number);
        f.add(self.start, if self.unit.is_some() { number } else { f.mul(number, self.step) })
    }

    /// A loop from `first` to just before `stop`, which runs at least once and can break to `exit`. Gives its header.
    pub fn walk(&self, f: &Builder, [first, stop]: [Value; 2], exit: Option<Block>, body: impl FnOnce(Value)) -> Block {
        let ((header, [index]), latch, after) =
            (f.block_with([first.ty]), f.block(), exit.unwrap_or_else(|| f.block()));
        f.jump(header.with(first));
        f.switch_to(header);
        f.loop_body(LoopTargets { next: latch, exit }, || body(index));
        f.switch_to(latch);
        let next = f.add(index, self.step);
        let next = self.unit.map_or(next, |(_, no_wrap)| f.promise(next, no_wrap));
        f.branch(f.ne(next, stop), header.with(next), after);
        f.switch_to(after);
        header
    }
}

/// # Counted loops
impl Builder {
    /// Runs `body` with each index from `start` up to but not including `end`.
    #[track_caller]
    pub fn for_range(&self, start: impl Into<Operand>, end: impl Into<Operand>, body: impl FnOnce(&Self, Value)) {
        self.for_each(Range::new(start, end), body);
    }

    /// Runs `body` with each index in `range`.
    #[track_caller]
    pub fn for_each(&self, range: Range, body: impl FnOnce(&Self, Value)) {
        let f = &self.here();
        let (axis, entry, exit) = (range.measure(f), f.block(), f.block());
        f.branch(axis.occupied, entry, exit);
        f.switch_to(entry);
        let stop = axis.unit.map_or_else(|| axis.nth(f, axis.count), |(end, _)| end);
        axis.walk(f, [axis.start, stop], Some(exit), |index| body(self, index));
    }
}
