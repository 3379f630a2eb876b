//! Sums, differences and products of integers.

use super::Walk;
use crate::ir::{Flags, Node, Op, Value};

impl Walk<'_> {
    pub(super) fn add(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        let Some(constant) = self.constant(y) else {
            return self.add_difference(x, y).or_else(|| self.add_difference(y, x));
        };
        if constant == 0 {
            return Some(x);
        }
        if let Some((inner, first)) = self.as_binary_with(Op::Add, x) {
            let exact = first.checked_add(constant).is_some_and(|sum| node.ty.wrap(sum) == sum);
            let flags = if exact { node.flags & self.node(x).flags & Flags::NSW } else { Flags::empty() };
            return Some(self.promising(flags, Op::Add, inner, first.wrapping_add(constant)));
        }
        let (minuend, subtrahend) = self.as_binary(Op::Sub, x)?;
        let minuend = self.integer(node.ty, self.constant(minuend)?.wrapping_add(constant));
        Some(self.binary(Op::Sub, minuend, subtrahend))
    }

    /// `x + (a - x)` and `x + (0 - b)`.
    fn add_difference(&mut self, x: Value, difference: Value) -> Option<Value> {
        let (a, b) = self.as_binary(Op::Sub, difference)?;
        if b == x { Some(a) } else { (self.constant(a)? == 0).then(|| self.binary(Op::Sub, x, b)) }
    }

    pub(super) fn subtract(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        if let Some(constant) = self.constant(y) {
            let negated = node.ty.wrap(constant.wrapping_neg());
            let flags = if negated == constant { Flags::empty() } else { node.flags & Flags::NSW };
            return Some(self.promising(flags, Op::Add, x, negated));
        }
        let (left, right) = (self.node(x), self.node(y));
        match (left.op, right.op) {
            _ if x == y => Some(self.integer(node.ty, 0)),
            (Op::Add, _) if left.args[0] == y => Some(left.args[1]),
            (Op::Add, _) if left.args[1] == y => Some(left.args[0]),
            (_, Op::Sub) if right.args[0] == x => Some(right.args[1]),
            (_, Op::Sub) if self.constant(right.args[0]) == Some(0) => Some(self.binary(Op::Add, x, right.args[1])),
            (Op::Const, Op::Add) => {
                let minuend = self.integer(node.ty, left.immediate().wrapping_sub(self.constant(right.args[1])?));
                Some(self.binary(Op::Sub, minuend, right.args[0]))
            }
            (Op::Bitcast, Op::Bitcast) => self
                .as_binary(Op::Offset, left.args[0])
                .filter(|&(base, _)| base == right.args[0])
                .map(|(_, step)| step),
            _ => None,
        }
    }

    pub(super) fn multiply(&mut self, node: &Node) -> Option<Value> {
        let [x, y, _] = node.args;
        let factor = self.constant(y)?;
        if let Some((inner, first)) = self.as_binary_with(Op::Mul, x) {
            return Some(self.binary_with(Op::Mul, inner, first.wrapping_mul(factor)));
        }
        match node.ty.unsigned(factor) {
            0 => Some(y),
            _ if factor == -1 => Some(self.negate(x)),
            power if power.is_power_of_two() => {
                let flags = if factor > 0 { node.flags } else { Flags::empty() };
                Some(self.promising(flags, Op::Shl, x, power.ilog2().into()))
            }
            _ => None,
        }
    }

    pub(super) fn negate(&mut self, x: Value) -> Value {
        let zero = self.integer(self.ty(x), 0);
        self.binary(Op::Sub, zero, x)
    }
}
