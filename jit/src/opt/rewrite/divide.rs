//! Division by constants, after Granlund and Montgomery, "Division by invariant integers using multiplication".

use super::Walk;
use crate::ir::{Flags, Node, Op, Type, Value};

/// The least `shift`, from `least` up, and the `factor` for which `x * factor >> shift` is `x / divisor` for every
/// `x` up to `1 << bits`. The divisor is no power of two, and is less than `1 << 63`.
fn reciprocal(divisor: u64, bits: u32, least: u32) -> (u128, u32) {
    let (divisor, mut shift) = (u128::from(divisor), least.max(bits));
    loop {
        let factor = (1 << shift) / divisor + 1;
        if factor * divisor - (1 << shift) < 1 << (shift - bits) {
            return (factor, shift);
        }
        shift += 1;
    }
}

/// The number whose product with `odd` is one, by Newton's method.
fn inverse(odd: i64) -> i64 {
    (0..5).fold(odd, |guess, _| guess.wrapping_mul(2_i64.wrapping_sub(odd.wrapping_mul(guess))))
}

impl Walk<'_> {
    pub(super) fn divide(&mut self, node: &Node) -> Option<Value> {
        let (ty, [x, y, _]) = (node.ty, node.args);
        let divisor = self.constant(y).filter(|&divisor| divisor != 0)?;
        let signed = matches!(node.op, Op::SDiv | Op::SRem) && !(divisor > 0 && self.is_non_negative(x));
        let size = if signed { divisor.unsigned_abs() } else { ty.unsigned(divisor) };
        let remainder = matches!(node.op, Op::SRem | Op::URem);
        if remainder && (size == 1 || !signed && size.is_power_of_two()) {
            return Some(self.binary_with(Op::And, x, (size - 1) as i64));
        }
        let zeros = i64::from(size.trailing_zeros());
        let quotient = if node.flags.contains(Flags::EXACT) && !remainder {
            let shifted = self.promising(Flags::EXACT, if signed { Op::AShr } else { Op::LShr }, x, zeros);
            self.binary_with(Op::Mul, shifted, inverse((size >> zeros) as i64))
        } else if size.is_power_of_two() {
            if signed { self.shift_towards_zero(x, zeros) } else { self.binary_with(Op::LShr, x, zeros) }
        } else if self.function.blocks[self.block].cold || size > i64::MAX as u64 {
            return None;
        } else if signed {
            self.signed_quotient(x, size)
        } else {
            self.unsigned_quotient(x, size)
        };
        if remainder {
            let product = self.binary_with(Op::Mul, quotient, size as i64);
            return Some(self.binary(Op::Sub, x, product));
        }
        Some(if signed && divisor < 0 { self.negate(quotient) } else { quotient })
    }

    fn shift_towards_zero(&mut self, x: Value, count: i64) -> Value {
        let width = i64::from(self.ty(x).bits());
        if count == 0 {
            return x;
        }
        let sign = if count == 1 { x } else { self.binary_with(Op::AShr, x, width - 1) };
        let bias = self.binary_with(Op::LShr, sign, width - count);
        let biased = self.binary(Op::Add, x, bias);
        self.binary_with(Op::AShr, biased, count)
    }

    fn signed_quotient(&mut self, x: Value, divisor: u64) -> Value {
        let ty = self.ty(x);
        let floor = if ty == Type::I64 {
            let (factor, shift) = reciprocal(divisor, 63, 64);
            let mut high = self.binary_with(Op::SMulHigh, x, factor as i64);
            if (factor as i64) < 0 {
                high = self.binary(Op::Add, high, x);
            }
            self.binary_with(Op::AShr, high, (shift - 64).into())
        } else {
            let (factor, shift) = reciprocal(divisor, ty.bits() - 1, 0);
            let wide = self.convert(Op::SExt, Type::I64, x);
            let product = self.binary_with(Op::Mul, wide, factor as i64);
            let shifted = self.binary_with(Op::AShr, product, shift.into());
            self.build(Node::new(Op::Trunc, ty, [shifted]).with_flags(Flags::NSW))
        };
        let negative = self.binary_with(Op::LShr, x, (ty.bits() - 1).into());
        self.binary(Op::Add, floor, negative)
    }

    fn unsigned_quotient(&mut self, x: Value, divisor: u64) -> Value {
        let (ty, bits) = (self.ty(x), 64 - self.possible_bits(x).leading_zeros());
        let wide = self.convert(Op::ZExt, Type::I64, x);
        let (small, shift) = reciprocal(divisor, bits, 0);
        let quotient = if shift < 64 && small << bits <= 1 << 64 {
            let product = self.binary_with(Op::Mul, wide, small as i64);
            self.binary_with(Op::LShr, product, shift.into())
        } else {
            let (factor, shift) = reciprocal(divisor, bits, 64);
            let high = self.binary_with(Op::UMulHigh, wide, factor as i64);
            if factor >> 64 == 0 {
                self.binary_with(Op::LShr, high, (shift - 64).into())
            } else {
                // The factor has 65 bits, so `x` is added in a way that cannot overflow.
                let excess = self.binary(Op::Sub, wide, high);
                let half = self.binary_with(Op::LShr, excess, 1);
                let sum = self.binary(Op::Add, half, high);
                self.binary_with(Op::LShr, sum, (shift - 65).into())
            }
        };
        if ty == Type::I64 {
            quotient
        } else {
            self.build(Node::new(Op::Trunc, ty, [quotient]).with_flags(Flags::NSW | Flags::NUW))
        }
    }
}
