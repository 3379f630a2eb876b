//! Rules for floats. Each gives exactly the scalar result, fusing only where the IR allows it.

use super::super::program::{Register, Step};
use super::{Selector, Verdict, commutative};
use crate::ir::{Flags, Node, Op, Rounding, Type, Value};
use crate::machine::VectorOp::{self, *};

/// The width of the operands of a widening instruction.
const HALF: u32 = 32;

impl Selector<'_> {
    pub(super) fn float(&mut self, value: Value) -> Verdict<Register> {
        let node = self.graph.node(value);
        let ([x, y, z], width) = (node.args, node.ty.bits());
        let step = match node.op {
            Op::FAdd | Op::FSub => self.float_sum(&node)?,
            Op::FMul => match self.halves([x, y]) {
                Some([x, y]) => self.binary(commutative(Fwmul), x, y, HALF)?,
                None => self.binary(commutative(Fmul), x, y, width)?,
            },
            Op::Fma => {
                let (z, is_negated) = self.negated(z);
                self.whole(z).and_then(|addend| self.fuse(addend, [x, y], false, is_negated))?
            }
            Op::FDiv => self.binary([Some(Fdiv), Some(Frdiv)], x, y, width)?,
            Op::FMin => self.binary(commutative(Fmin), x, y, width)?,
            Op::FMax => self.binary(commutative(Fmax), x, y, width)?,
            Op::CopySign => self.binary([Some(Fsgnj), None], x, y, width)?,
            Op::FNeg => self.binary(commutative(Fsgnjn), x, x, width)?,
            Op::FAbs => self.binary(commutative(Fsgnjx), x, x, width)?,
            Op::FSqrt => Step::unary(Fsqrt, width, self.whole(x)?),
            Op::FConvert => {
                Step::unary(if node.ty == Type::F64 { WidenFloat } else { NarrowFloat }, HALF, self.whole(x)?)
            }
            Op::SignedToFloat | Op::UnsignedToFloat => {
                let signed = node.op == Op::SignedToFloat && self.graph.facts(x).range.low < 0;
                let least = [width / 2, width].into_iter().find(|&from| self.extends(x, from, signed));
                let from = least.unwrap_or(u64::BITS).min(self.graph.ty(x).bits());
                let ops = match signed {
                    true => [FromSigned, WidenFromSigned, NarrowFromSigned],
                    false => [FromUnsigned, WidenFromUnsigned, NarrowFromUnsigned],
                };
                self.conversion(ops, x, from, width)?
            }
            _ => return self.common(value, width),
        };
        Ok(self.define(width, step))
    }

    /// A conversion between an integer and a float whose widths are equal, or a factor of two apart.
    fn conversion(&mut self, ops: [VectorOp; 3], x: Value, from: u32, to: u32) -> Verdict<Step> {
        let [same, widen, narrow] = ops;
        let op = if from == to {
            same
        } else if from < to {
            widen
        } else {
            narrow
        };
        Ok(Step::unary(op, from.min(to), self.vector(x, from)?))
    }

    /// A float as an integer. Only rounding towards zero has instructions of its own.
    pub(super) fn round(&mut self, node: &Node, width: u32) -> Verdict<Register> {
        let rounding = Some(node.rounding()).filter(|&rounding| rounding != Rounding::TowardZero);
        let ops = match (node.op == Op::FloatToSigned, rounding) {
            (true, None) => [ToSigned, WidenToSigned, NarrowToSigned],
            (false, None) => [ToUnsigned, WidenToUnsigned, NarrowToUnsigned],
            (true, Some(_)) => [RoundToSigned, WidenRoundToSigned, NarrowRoundToSigned],
            (false, Some(_)) => [RoundToUnsigned, WidenRoundToUnsigned, NarrowRoundToUnsigned],
        };
        let step = self.conversion(ops, node.args[0], self.graph.ty(node.args[0]).bits(), width)?;
        Ok(self.define(width, Step { rounding, ..step }))
    }

    /// The value under any negation, and whether there was one.
    fn negated(&self, value: Value) -> (Value, bool) {
        self.graph.sole(value, Op::FNeg).map_or((value, false), |node| (node.args[0], true))
    }

    /// The `F32` that an `F64` was converted from.
    fn half(&self, value: Value) -> Option<Value> {
        let node = self.graph.node(value);
        (node.op == Op::FConvert && node.ty == Type::F64).then_some(node.args[0])
    }

    fn halves(&self, [x, y]: [Value; 2]) -> Option<[Value; 2]> {
        Some([self.half(x)?, self.half(y)?])
    }

    /// The factors of a product that may be fused with a sum that has these flags.
    fn fusible(&self, value: Value, flags: Flags) -> Option<[Value; 2]> {
        let product = self.graph.sole(value, Op::FMul)?;
        (product.flags & flags).contains(Flags::CONTRACT).then_some([product.args[0], product.args[1]])
    }

    fn float_sum(&mut self, node: &Node) -> Verdict<Step> {
        let ([x, y, _], subtracts) = (node.args, node.op == Op::FSub);
        let forms = |add, subtract: [Option<VectorOp>; 2]| if subtracts { subtract } else { commutative(add) };
        if let Some([x, y]) = self.halves([x, y]) {
            return self.binary(forms(Fwadd, [Some(Fwsub), None]), x, y, HALF);
        }
        if self.fusible(y, node.flags).is_some() || self.graph.varies(x) && self.half(y).is_some() {
            return self.whole(x).and_then(|total| self.float_add_to(total, node));
        }
        match self.fusible(x, node.flags) {
            Some(factors) => self.whole(y).and_then(|addend| self.fuse(addend, factors, false, subtracts)),
            None => self.binary(forms(Fadd, [Some(Fsub), Some(Frsub)]), x, y, node.ty.bits()),
        }
    }

    /// The step for an `FAdd` or `FSub` whose first operand is in `total`.
    pub(super) fn float_add_to(&mut self, total: Register, node: &Node) -> Verdict<Step> {
        let (term, subtracts) = (node.args[1], node.op == Op::FSub);
        if let Some(factors) = self.fusible(term, node.flags) {
            return self.fuse(total, factors, subtracts, false);
        }
        let (ops, term, width) = match self.half(term) {
            Some(half) => ([FwaddW, FwsubW], half, HALF),
            None => ([Fadd, Fsub], term, node.ty.bits()),
        };
        let op = ops[usize::from(subtracts)];
        Ok(Step::new(op, width, total, self.input(op, term, width)?))
    }

    pub(super) fn fuse(
        &mut self,
        addend: Register,
        factors: [Value; 2],
        subtracts: bool,
        negates: bool,
    ) -> Verdict<Step> {
        let [(x, first), (y, second)] = factors.map(|factor| self.negated(factor));
        let op = match (subtracts ^ first ^ second, negates) {
            (false, false) if let Some(halves) = self.halves([x, y]) => {
                return self.multiply_into(Fwmacc, addend, halves, HALF);
            }
            (false, false) => Fmacc,
            (false, true) => Fmsac,
            (true, false) => Fnmsac,
            (true, true) => Fnmacc,
        };
        self.multiply_into(op, addend, [x, y], self.graph.ty(x).bits())
    }
}
