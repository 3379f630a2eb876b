//! Rules for a shift to the right by a constant, which narrows for free and may complete an average or a product.

use super::super::facts::WIDTHS;
use super::super::program::{Input, Register, Step};
use super::integer::by_sign;
use super::{Selector, Verdict, commutative};
use crate::ir::{Node, Op, Value};
use crate::machine::VectorOp::*;

/// What `vxrm` holds to round halves up, and to round down.
const HALVES_UP: i8 = 0;
const DOWN: i8 = 2;

impl Selector<'_> {
    pub(super) fn shift_right(&mut self, node: &Node, count: u32, width: u32) -> Verdict<Register> {
        let (x, bits, signed) = (node.args[0], node.ty.bits(), node.op == Op::AShr);
        if count == 1
            && width < bits
            && let Some(average) = self.average(x, width)?
        {
            return Ok(average);
        }
        let facts = self.graph.facts(x);
        let holds_all = |wide| wide == bits || facts.range.fits(wide, false) || signed && facts.range.fits(wide, true);
        let serves =
            |&wide: &u32| wide >= width.max(facts.width) && count < wide && (count + width <= wide || holds_all(wide));
        let (wide, signed) = (WIDTHS.into_iter().find(serves).unwrap_or(bits), signed && facts.range.low < 0);
        let half = wide / 2;
        if let Some(product) = self.graph.sole(x, Op::Mul).filter(|_| count >= half && width <= half)
            && let Some(are_signed) = self.common_sign(&product.args[..2], half)
        {
            let step =
                self.binary(commutative(by_sign(are_signed, [Mulhu, Mulh])), product.args[0], product.args[1], half)?;
            let high = self.define(half, step);
            return Ok(self.narrow(high, half, signed, count - half, width));
        }
        let whole = self.vector(x, wide)?;
        Ok(self.narrow(whole, wide, signed, count, width))
    }

    /// The low `width` bits of elements of `wide` bits, after a shift by `count`.
    fn narrow(&mut self, mut register: Register, mut wide: u32, signed: bool, mut count: u32, width: u32) -> Register {
        while wide > width || count > 0 {
            let op = by_sign(signed, if wide > width { [Nsrl, Nsra] } else { [Srl, Sra] });
            let amount = self.graph.word(std::mem::take(&mut count).into());
            wide = width.max(wide / 2);
            register = self.define(wide, Step::new(op, wide, register, self.scalar(op, amount, u64::BITS)));
        }
        register
    }

    /// Half of a sum of two elements of `width` bits, and perhaps of one.
    fn average(&mut self, sum: Value, width: u32) -> Verdict<Option<Register>> {
        let terms = |value| self.graph.sole(value, Op::Add).map(|sum| [sum.args[0], sum.args[1]]);
        let Some([x, y]) = terms(sum) else { return Ok(None) };
        let with_one = |(inner, other): (Value, Value)| {
            let mut three = terms(inner).map(|[x, y]| [x, y, other])?;
            let one = three.iter().position(|&term| self.graph.as_constant(term) == Some(1))?;
            three.swap(one, 2);
            Some(([three[0], three[1]], HALVES_UP))
        };
        let ([x, y], rounding) = [(x, y), (y, x)].into_iter().find_map(with_one).unwrap_or(([x, y], DOWN));
        let Some(signed) = self.common_sign(&[x, y], width) else { return Ok(None) };
        // One rounding serves the whole program.
        match self.program.phases.iter().flatten().find(|step| step.op == FixedRounding) {
            Some(step) if step.input != Input::Immediate(rounding) => return Ok(None),
            Some(_) => {}
            None => self.program.add(self.once(), Step::with_input(FixedRounding, 0, Input::Immediate(rounding))),
        }
        let step = self.binary(commutative(by_sign(signed, [Aaddu, Aadd])), x, y, width)?;
        Ok(Some(self.define(width, step)))
    }
}
