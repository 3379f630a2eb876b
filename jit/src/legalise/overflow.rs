//! Arithmetic that reports overflow or saturates, at any width.

use rvjit_abi::XLEN;

use super::{Legaliser, Scalar};
use crate::ir::{Condition, Op, Value};

impl Legaliser<'_> {
    /// The wrapped result of `Add`, `Sub`, `Mul` or `Shl`, and whether it differs from the true one.
    pub fn overflowing(&mut self, op: Op, signed: bool, x: &Scalar, y: &Scalar) -> (Scalar, Value) {
        if op == Op::Mul {
            let extend = if signed { Op::SExt } else { Op::ZExt };
            let bits = (2 * x.bits()).next_multiple_of(XLEN);
            let [wide_x, wide_y] = [x, y].map(|operand| self.resize(extend, bits, operand));
            let product = self.binary(op, &wide_x, &wide_y);
            let result = self.resize(extend, x.bits(), &product);
            let restored = self.resize(extend, bits, &result);
            return (result, self.compare(Condition::Ne, &restored, &product));
        }
        let result = self.binary(op, x, y);
        let overflow = match op {
            Op::Shl => {
                let restored = self.binary(if signed { Op::AShr } else { Op::LShr }, &result, y);
                self.compare(Condition::Ne, &restored, x)
            }
            _ if signed => {
                let fell = self.compare(Condition::Slt, &result, x);
                let should_fall = self.compare_with(if op == Op::Add { Condition::Slt } else { Condition::Sgt }, y, 0);
                self.cursor.binary(Op::Xor, fell, should_fall)
            }
            Op::Add => self.compare(Condition::Ult, &result, x),
            _ => self.compare(Condition::Ult, x, y),
        };
        (result, overflow)
    }

    /// The result of `Add`, `Sub` or `Shl`, clamped to the range of its type.
    pub fn saturating(&mut self, op: Op, signed: bool, x: &Scalar, y: &Scalar) -> Scalar {
        if !signed && op != Op::Shl {
            let (clamp, bound) =
                if op == Op::Add { (Op::UMin, self.binary_with(Op::Xor, y, -1)) } else { (Op::UMax, y.clone()) };
            let clamped = self.binary(clamp, x, &bound);
            return self.binary(op, &clamped, y);
        }
        if op != Op::Shl && x.bits() < XLEN {
            // A whole word holds the exact result.
            let [wide_x, wide_y] = [x, y].map(|operand| self.resize(Op::SExt, XLEN, operand));
            let (exact, limit) = (self.binary(op, &wide_x, &wide_y), 1 << (x.bits() - 1));
            let raised = self.binary_with(Op::SMax, &exact, -limit);
            let clamped = self.binary_with(Op::SMin, &raised, limit - 1);
            return self.resize(Op::SExt, x.bits(), &clamped);
        }
        let (result, overflow) = self.overflowing(op, signed, x, y);
        let mut limit = self.constant(x.ty, -1);
        if signed {
            // All three overflow only on the side of `x`.
            let minimum = self.sign_bit(x.ty);
            let maximum = self.binary(Op::Xor, &minimum, &limit);
            let sign = self.binary_with(Op::AShr, x, i128::from(x.bits()) - 1);
            limit = self.binary(Op::Xor, &sign, &maximum);
        }
        self.select(overflow, &limit, &result)
    }
}
