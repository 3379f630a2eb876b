//! Rules for conditions and choices.

use super::super::program::{Input, MASK, Phase, Register, Step};
use super::{Forms, Key, LACKING, Selector, Verdict, commutative};
use crate::ir::{Condition, FloatCondition, Op, Type, Value};
use crate::machine::VectorOp::*;

impl Selector<'_> {
    /// The mask for a condition, or none for `Value::NONE`.
    pub(super) fn mask(&mut self, condition: Value) -> Verdict<Register> {
        if condition == Value::NONE { Ok(Register::NONE) } else { self.vector(condition, MASK) }
    }

    pub(super) fn compute_mask(&mut self, value: Value) -> Verdict<Register> {
        if !self.graph.varies(value) {
            let byte = self.graph.convert(Op::ZExt, Type::I8, value);
            let test = Step::new(Sne, u8::BITS, self.splat(byte, u8::BITS), Input::Immediate(0));
            return Ok(self.define_once(MASK, test));
        }
        let node = self.graph.node(value);
        let [x, y, _] = node.args;
        let step = match node.op {
            Op::Compare => self.compare(node.condition(), x, y)?,
            Op::FCompare => self.binary(float_comparison(node.float_condition()), x, y, self.graph.ty(x).bits())?,
            _ if self.graph.negation(value).is_some() => return self.opposite(x),
            Op::And | Op::Or | Op::Xor => {
                let op = [MaskAnd, MaskOr, MaskXor][node.op as usize - Op::And as usize];
                Step::new(op, 0, self.mask(x)?, Input::Vector(self.mask(y)?))
            }
            _ => return Err(LACKING),
        };
        Ok(self.define(MASK, step))
    }

    fn opposite(&mut self, condition: Value) -> Verdict<Register> {
        let step = match self.graph.sole(condition, Op::Compare) {
            Some(test) => self.compare(test.condition().inverse(), test.args[0], test.args[1])?,
            None => self.mask(condition).map(|mask| Step::new(MaskNand, 0, mask, Input::Vector(mask)))?,
        };
        Ok(self.define(MASK, step))
    }

    fn compare(&mut self, mut condition: Condition, mut x: Value, mut y: Value) -> Verdict<Step> {
        use Condition as C;
        let (width, are_natural) = self.graph.ordering_width(x, y);
        if matches!(condition, C::Sgt | C::Sge | C::Ugt | C::Uge) {
            (condition, x, y) = (condition.swapped(), y, x);
        }
        let forms = match (condition, condition.is_signed() && !are_natural) {
            (C::Eq, _) => commutative(Seq),
            (C::Ne, _) => commutative(Sne),
            (C::Slt | C::Ult, true) => [Some(Slt), Some(Sgt)],
            (C::Slt | C::Ult, false) => [Some(Sltu), Some(Sgtu)],
            (_, true) => [Some(Sle), None],
            (_, false) => [Some(Sleu), None],
        };
        self.binary(forms, x, y, width)
    }

    /// Whether an arm of a choice has one use, and one last instruction that a mask can govern.
    fn can_be_masked(&self, arm: Value) -> bool {
        use Op::{Add, FAdd, FSqrt, UMax};
        let op = self.graph.node(arm).op;
        ((Add..=UMax).contains(&op) || (FAdd..=FSqrt).contains(&op)) && self.graph.sole(arm, op).is_some()
    }

    /// Only the arm for a true condition can be a scalar, or be computed under the mask.
    pub(super) fn merge(&mut self, [condition, x, y]: [Value; 3], width: u32) -> Verdict<Register> {
        let suits = |arm| !self.graph.varies(arm) || self.can_be_masked(arm);
        let is_reversed = !suits(x) && suits(y) && self.graph.sole(condition, Op::Compare).is_some();
        let (x, y) = if is_reversed { (y, x) } else { (x, y) };
        if self.can_be_masked(x) && self.graph.varies(y) && !self.known.contains_key(&Key::Value(x, width)) {
            let mask = if is_reversed { self.opposite(condition)? } else { self.mask(condition)? };
            let (otherwise, first_new) = (self.vector(y, width)?, self.program.registers.next_idx());
            let result = self.vector(x, width)?;
            let is_free = |step: &&mut Step| {
                (step.result, step.tied, step.mask) == (result, Register::NONE, Register::NONE) && result >= first_new
            };
            let Some(step) = self.program.phases[Phase::Strip as usize].last_mut().filter(is_free) else {
                return Ok(
                    self.define(width, Step { mask, ..Step::new(Merge, width, otherwise, Input::Vector(result)) })
                );
            };
            (step.mask, step.tied, step.accumulates) = (mask, otherwise, true);
            self.known.remove(&Key::Value(x, width));
            return Ok(result);
        }
        let op = if self.graph.ty(x).is_float() && !self.graph.varies(x) { Fmerge } else { Merge };
        let step = Step::new(op, width, self.vector(y, width)?, self.input(op, x, width)?);
        let mask = if is_reversed { self.opposite(condition)? } else { self.mask(condition)? };
        Ok(self.define(width, Step { mask, ..step }))
    }
}

fn float_comparison(condition: FloatCondition) -> Forms {
    match condition {
        FloatCondition::Oeq => commutative(Feq),
        FloatCondition::Une => commutative(Fne),
        FloatCondition::Olt => [Some(Flt), Some(Fgt)],
        FloatCondition::Ole => [Some(Fle), Some(Fge)],
        FloatCondition::Ogt => [Some(Fgt), Some(Flt)],
        FloatCondition::Oge => [Some(Fge), Some(Fle)],
        _ => unreachable!("{condition:?} was simplified"),
    }
}
