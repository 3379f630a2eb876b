//! Comparisons and selections.

use super::Walk;
use super::facts::Range;
use crate::ir::eval::holds;
use crate::ir::{Condition, Linkage, Node, Op, Type, Value};

impl Walk<'_> {
    pub(super) fn compare(&mut self, node: &mut Node) -> Option<Value> {
        if self.constant(node.args[0]).is_some() {
            node.args.swap(0, 1);
            node.detail = node.condition().swapped().detail();
        }
        let ([x, y, _], condition) = (node.args, node.condition());
        if let Some(truth) = if x == y { Some(holds(condition, 0, 0)) } else { self.known_relation(condition, x, y) } {
            return Some(self.truth(truth));
        }
        if let Some(bound) = self.constant(y) {
            return self.compare_with(condition, x, bound);
        }
        let (left, right) = (self.node(x), self.node(y));
        let [a, b] = [left.args[0], right.args[0]];
        if left.op == right.op && matches!(left.op, Op::ZExt | Op::SExt) && [self.ty(a), self.ty(b)] == [Type::I32; 2] {
            return Some(self.build(Node::compare(narrowed(left.op, condition), a, b)));
        }
        let same_object =
            left.op == right.op && matches!(left.op, Op::Slot | Op::Symbol) && left.args[2] == right.args[2];
        (same_object && is_equality(condition)).then(|| self.truth(condition == Condition::Ne))
    }

    fn compare_with(&mut self, condition: Condition, x: Value, bound: i64) -> Option<Value> {
        let inner = self.node(x);
        let [a, b, c] = inner.args;
        if let Some(truth) = self.range(x).decides(condition, bound) {
            return Some(self.truth(truth));
        }
        let with_zero = bound == 0 && is_equality(condition);
        let (condition, x, bound) = match (inner.op, condition, bound) {
            (Op::ZExt | Op::SExt, ..) if self.ty(a) == Type::I1 => {
                let set = if inner.op == Op::ZExt { 1 } else { -1 };
                return Some(self.follow(a, holds(condition, set, bound), holds(condition, 0, bound)));
            }
            (Op::Select, ..) => {
                let (then, otherwise) = (self.constant(b)?, self.constant(c)?);
                return Some(self.follow(a, holds(condition, then, bound), holds(condition, otherwise, bound)));
            }
            (Op::Sub | Op::Xor, ..) if with_zero => return Some(self.build(Node::compare(condition, a, b))),
            (Op::Slot | Op::Symbol, ..) if with_zero && inner.immediate() == 0 => {
                let weak = inner.op == Op::Symbol
                    && self.context.declarations.symbols[inner.symbol()].linkage == Linkage::Weak;
                return (!weak).then(|| self.truth(condition == Condition::Ne));
            }
            (Op::SExt, ..) if self.ty(a) == Type::I32 && i32::try_from(bound).is_ok() => (condition, a, bound),
            (Op::ZExt, ..) if self.ty(a) == Type::I32 && u32::try_from(bound).is_ok() => {
                (narrowed(Op::ZExt, condition), a, bound)
            }
            (_, Condition::Ult, 1) | (_, Condition::Ule, 0) => (Condition::Eq, x, 0),
            (_, Condition::Uge, 1) | (_, Condition::Ugt, 0) => (Condition::Ne, x, 0),
            _ => return None,
        };
        let bound = self.integer(self.ty(x), bound);
        Some(self.build(Node::compare(condition, x, bound)))
    }

    #[inline]
    fn range(&self, x: Value) -> Range {
        let (bits, most) = (self.possible_bits(x), self.ty(x).unsigned(-1) >> 1);
        if bits <= most { Range { low: 0, high: bits as i64 } } else { Range { low: !most as i64, high: most as i64 } }
    }

    fn truth(&mut self, truth: bool) -> Value {
        self.integer(Type::I1, truth.into())
    }

    /// The `I1` that is `then` where `condition` holds, and `otherwise` elsewhere.
    fn follow(&mut self, condition: Value, then: bool, otherwise: bool) -> Value {
        match (then, otherwise) {
            (true, false) => condition,
            (false, true) => self.not(condition),
            _ => self.truth(then),
        }
    }

    pub(super) fn select(&mut self, node: &Node) -> Option<Value> {
        let [condition, then, otherwise] = node.args;
        if let Some(truth) = if then == otherwise { Some(true) } else { self.known_truth(condition) } {
            return Some(if truth { then } else { otherwise });
        }
        if let Some((opposite, _)) = self.as_binary_with(Op::Xor, condition) {
            return Some(self.build(Node::new(Op::Select, node.ty, [opposite, otherwise, then])));
        }
        if !node.ty.is_integer() {
            return None;
        }
        let logical = node.ty == Type::I1;
        match (self.constant(then), self.constant(otherwise)) {
            (Some(1), Some(0)) => Some(self.convert(Op::ZExt, node.ty, condition)),
            (Some(0), Some(1)) => {
                let opposite = self.not(condition);
                Some(self.convert(Op::ZExt, node.ty, opposite))
            }
            (Some(1), _) if logical => Some(self.binary(Op::Or, condition, otherwise)),
            (_, Some(0)) if logical => Some(self.binary(Op::And, condition, then)),
            _ => self
                .extremum(condition, then, otherwise)
                .or_else(|| self.difference(condition, true, then, otherwise))
                .or_else(|| self.difference(condition, false, otherwise, then)),
        }
    }

    /// `x < 0 ? -x : x` and `a > b ? a - b : 0`, where `difference` is chosen if `condition` is `truth`.
    fn difference(&mut self, condition: Value, truth: bool, difference: Value, otherwise: Value) -> Option<Value> {
        let (a, b) = self.as_binary(Op::Sub, difference)?;
        let relation = self.relation(condition, a, b)?;
        let relation = if truth { relation } else { relation.inverse() };
        let larger = match relation {
            Condition::Sgt | Condition::Sge => Op::SMax,
            Condition::Ugt | Condition::Uge => Op::UMax,
            _ => return None,
        };
        if larger == Op::SMax && self.constant(a) == Some(0) && otherwise == b {
            return Some(self.binary(Op::SMax, b, difference));
        }
        (self.constant(otherwise)? == 0).then(|| {
            let clamped = self.binary(larger, a, b);
            self.binary(Op::Sub, clamped, b)
        })
    }

    /// What `condition` asks of `x` and `y` in that order, if it compares them.
    fn relation(&self, condition: Value, x: Value, y: Value) -> Option<Condition> {
        match self.as_binary(Op::Compare, condition)? {
            operands if operands == (x, y) => Some(self.node(condition).condition()),
            operands if operands == (y, x) => Some(self.node(condition).condition().swapped()),
            _ => None,
        }
    }

    /// A choice between the two operands of its own comparison.
    fn extremum(&mut self, condition: Value, then: Value, otherwise: Value) -> Option<Value> {
        let op = match self.relation(condition, then, otherwise)? {
            Condition::Eq => return Some(otherwise),
            Condition::Ne => return Some(then),
            Condition::Slt | Condition::Sle => Op::SMin,
            Condition::Sgt | Condition::Sge => Op::SMax,
            Condition::Ult | Condition::Ule => Op::UMin,
            Condition::Ugt | Condition::Uge => Op::UMax,
        };
        Some(self.binary(op, then, otherwise))
    }
}

fn is_equality(condition: Condition) -> bool {
    matches!(condition, Condition::Eq | Condition::Ne)
}

/// The relation between two integers that `condition` between their extensions stands for.
fn narrowed(extension: Op, condition: Condition) -> Condition {
    match (extension, condition) {
        (Op::ZExt, Condition::Slt) => Condition::Ult,
        (Op::ZExt, Condition::Sle) => Condition::Ule,
        (Op::ZExt, Condition::Sgt) => Condition::Ugt,
        (Op::ZExt, Condition::Sge) => Condition::Uge,
        _ => condition,
    }
}
