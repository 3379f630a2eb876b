//! Logic and shifts, and which bits of a value can be set.

use super::Walk;
use crate::ir::{Flags, Node, Op, Value};

/// How many operations deep the bits of a value are traced.
const MAX_DEPTH: u32 = 3;

impl Walk<'_> {
    /// A mask of the bits that may be set in an integer, within its width.
    #[inline]
    pub(super) fn possible_bits(&self, value: Value) -> u64 {
        self.trace_bits(value, MAX_DEPTH)
    }

    pub(super) fn is_non_negative(&self, value: Value) -> bool {
        self.possible_bits(value) >> (self.ty(value).bits() - 1) == 0
    }

    fn trace_bits(&self, value: Value, depth: u32) -> u64 {
        let node = &self.function.nodes[value];
        let ([x, y, z], all) = (node.args, node.ty.unsigned(-1));
        let of = |operand| self.trace_bits(operand, depth - 1);
        let up_to = |most: u64| u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0);
        let count = || self.constant(y).filter(|count| (0..node.ty.bits().into()).contains(count));
        all & match node.op {
            Op::Const => node.immediate() as u64,
            Op::ZExt if depth == 0 => self.ty(x).unsigned(-1),
            _ if depth == 0 => all,
            Op::ZExt | Op::Trunc => of(x),
            Op::SExt => self.ty(x).signed(of(x) as i64) as u64,
            Op::And => of(x) & of(y),
            Op::Or | Op::Xor => of(x) | of(y),
            Op::Select => of(y) | of(z),
            Op::Shl => count().map_or(all, |count| of(x) << count),
            Op::LShr => count().map_or_else(|| up_to(of(x)), |count| of(x) >> count),
            Op::AShr => count().map_or(all, |count| (node.ty.signed(of(x) as i64) >> count) as u64),
            Op::Add => match of(x) {
                bits if bits == all => all,
                bits => up_to(bits.saturating_add(of(y))),
            },
            Op::UMin => up_to(of(x).min(of(y))),
            Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => up_to(node.ty.bits().into()),
            _ => all,
        }
    }

    /// A value that agrees with `x` in the bits of `mask` and is one of its operands.
    pub(super) fn bypass(&self, x: Value, mask: u64) -> Option<Value> {
        let node = self.node(x);
        let [a, b, _] = node.args;
        match node.op {
            Op::And if self.constant(b).is_some_and(|kept| mask & !kept as u64 == 0) => Some(a),
            Op::Or | Op::Xor if self.possible_bits(b) & mask == 0 => Some(a),
            Op::Or | Op::Xor if self.possible_bits(a) & mask == 0 => Some(b),
            _ => None,
        }
    }

    /// `(x op a) op b` as `x op (a op b)`, for constants.
    fn regroup(&mut self, node: &Node) -> Option<Value> {
        let (inner, first) = self.as_binary(node.op, node.args[0])?;
        self.constant(first)?;
        let both = self.binary(node.op, first, node.args[1]);
        Some(self.binary(node.op, inner, both))
    }

    pub(super) fn and(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        let Some(mask) = self.constant(y) else { return (x == y).then_some(x) };
        let (mask, bits) = (node.ty.unsigned(mask), self.possible_bits(x));
        match bits & mask {
            0 => Some(self.integer(node.ty, 0)),
            kept if kept == bits => Some(x),
            _ => self.regroup(node).or_else(|| self.bypass(x, mask).map(|x| self.binary(Op::And, x, y))),
        }
    }

    pub(super) fn or(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        match self.constant(y) {
            Some(0) => Some(x),
            Some(bits) if bits == node.ty.wrap(-1) => Some(y),
            Some(_) => self.regroup(node),
            None if x == y => Some(x),
            None => self.rotation(x, y).or_else(|| self.rotation(y, x)),
        }
    }

    /// `x << n | x >> (width - n)`.
    fn rotation(&mut self, high: Value, low: Value) -> Option<Value> {
        let ((x, left), (same, right)) = (self.as_binary(Op::Shl, high)?, self.as_binary(Op::LShr, low)?);
        let width = i64::from(self.ty(x).bits());
        if x != same || width < 32 {
            return None;
        }
        let counted = |count| {
            self.as_binary_with(Op::And, count).filter(|&(_, mask)| mask == width - 1).map_or(count, |(count, _)| count)
        };
        let (left, right) = (counted(left), counted(right));
        let complements = |count, other| {
            let difference = self.as_binary(Op::Sub, other).filter(|&(_, subtrahend)| subtrahend == count);
            difference.and_then(|(whole, _)| self.constant(whole)).is_some_and(|whole| whole % width == 0)
        };
        let constants = self.constant(left).zip(self.constant(right));
        if constants.is_some_and(|(left, right)| left.wrapping_add(right) == width) || complements(right, left) {
            Some(self.binary(Op::RotateRight, x, right))
        } else {
            complements(left, right).then(|| self.binary(Op::RotateLeft, x, left))
        }
    }

    pub(super) fn xor(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        let inner = self.node(x);
        match self.constant(y) {
            Some(0) => Some(x),
            Some(_) if inner.op == Op::Compare => {
                Some(self.build(inner.with_detail(inner.condition().inverse().detail())))
            }
            Some(_) => self.regroup(node),
            None => (x == y).then(|| self.integer(node.ty, 0)),
        }
    }

    pub(super) fn not(&mut self, truth: Value) -> Value {
        self.binary_with(Op::Xor, truth, 1)
    }

    pub(super) fn shift(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        let width = i64::from(node.ty.bits());
        let Some(count) = self.constant(y) else { return (self.constant(x)? == 0).then_some(x) };
        if count == 0 {
            return Some(x);
        }
        let in_range = |count: &i64| (1..width).contains(count);
        let count = Some(count).filter(in_range)?;
        let inner = self.node(x);
        if node.op != Op::Shl && self.possible_bits(x) >> count == 0 {
            return Some(self.integer(node.ty, 0));
        }
        if node.op == Op::LShr
            && let Some(simpler) = self.bypass(x, node.ty.unsigned(-1 << count))
        {
            return Some(self.binary(Op::LShr, simpler, y));
        }
        let (source, first) =
            matches!(inner.op, Op::Shl | Op::LShr | Op::AShr).then(|| self.as_binary_with(inner.op, x))??;
        let first = Some(first).filter(in_range)?;
        let undone = match (inner.op, node.op) {
            (Op::AShr, Op::AShr) => return Some(self.binary_with(Op::AShr, source, (first + count).min(width - 1))),
            (one, other) if one == other && first + count >= width => return Some(self.integer(node.ty, 0)),
            (one, other) if one == other => return Some(self.binary_with(one, source, first + count)),
            (_, Op::Shl) => inner.flags.contains(Flags::EXACT),
            (Op::Shl, Op::AShr) => inner.flags.contains(Flags::NSW),
            (Op::Shl, _) => inner.flags.contains(Flags::NUW) || self.possible_bits(source) >> (width - first) == 0,
            _ => false,
        };
        (undone && first == count).then_some(source)
    }
}
