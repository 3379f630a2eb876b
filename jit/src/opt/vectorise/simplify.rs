//! Brings the operations of a loop into the few forms that selection knows.

use super::graph::Graph;
use crate::ir::{Condition, Flags, FloatCondition, Node, Op, Type, Value};

impl Graph {
    /// The value of a pure node of the loop, whose operands are already those of the graph.
    pub fn simplify(&mut self, node: Node) -> Value {
        let ([x, y, z], ty) = (node.args, node.ty);
        let varies = node.args[..node.op.arity()].iter().any(|&operand| self.varies(operand));
        match node.op {
            Op::Add | Op::Offset if !varies => self.add(x, y),
            _ if !varies => self.make(node),
            Op::Or if node.flags.contains(Flags::EXACT) && self.facts(x).linear.is_some() => self.binary(Op::Add, x, y),
            Op::Freeze => x,
            Op::And
                if ty == Type::I64
                    && self.as_constant(y).map(|mask| mask | self.low_zeros(x)) == Some(u32::MAX.into()) =>
            {
                let low = self.convert(Op::Trunc, Type::I32, x);
                self.convert(Op::ZExt, ty, low)
            }
            Op::Xor if self.as_constant(y) == Some(-1) && self.facts(x).linear.is_some() => self.binary(Op::Sub, y, x),
            Op::Fma if let Some(addend) = self.negation_last(z) => self.make(Node { args: [x, y, addend], ..node }),
            Op::Shl | Op::LShr | Op::AShr => self.shift(node.op, x, y),
            Op::RotateLeft => self.rotate([Op::Shl, Op::LShr], x, y),
            Op::RotateRight => self.rotate([Op::LShr, Op::Shl], x, y),
            Op::SMax if let Some(difference) = self.absolute_difference(x, y) => difference,
            Op::ZExt | Op::SExt => self.extend(node.op, ty, x),
            Op::Trunc if ty == Type::I1 => {
                let bit = self.binary_with(Op::And, x, 1);
                self.compare_with(Condition::Ne, bit, 0)
            }
            Op::Trunc if let Some(narrow) = self.narrow_conversion(&node) => self.convert(Op::Trunc, ty, narrow),
            Op::ByteSwap => self.swap_bytes(x),
            Op::Select if let Some(op) = self.float_extreme(x, y, z) => self.binary(op, y, z),
            Op::Select => self.select(x, y, z),
            Op::FCompare => self.float_compare(node.float_condition(), x, y),
            _ => self.make(node),
        }
    }

    /// The operand of a negated truth value.
    pub fn negation(&self, value: Value) -> Option<Value> {
        let node = self.node(value);
        (node.op == Op::Xor && node.ty == Type::I1 && self.as_constant(node.args[1]) == Some(1)).then_some(node.args[0])
    }

    pub fn not(&mut self, condition: Value) -> Value {
        self.negation(condition).unwrap_or_else(|| self.binary_with(Op::Xor, condition, 1))
    }

    /// Two conditions at once, of which `Value::NONE` is the one that always holds.
    pub fn both(&mut self, x: Value, y: Value) -> Value {
        if x == Value::NONE || y == Value::NONE { x.min(y) } else { self.binary(Op::And, x, y) }
    }

    pub fn select(&mut self, condition: Value, x: Value, y: Value) -> Value {
        if condition == Value::NONE || x == y {
            return x;
        }
        let (condition, x, y) = self.negation(condition).map_or((condition, x, y), |opposite| (opposite, y, x));
        if self.ty(x) != Type::I1 {
            return self.make(Node::new(Op::Select, self.ty(x), [condition, x, y]));
        }
        let otherwise = self.not(condition);
        match (self.as_constant(x), self.as_constant(y)) {
            (_, Some(0)) => self.both(condition, x),
            (Some(0), _) => self.both(otherwise, y),
            (_, Some(_)) => self.binary(Op::Or, otherwise, x),
            (Some(_), _) => self.binary(Op::Or, condition, y),
            (None, None) => {
                let (x, y) = (self.both(condition, x), self.both(otherwise, y));
                self.binary(Op::Or, x, y)
            }
        }
    }

    /// The condition and the two addresses, for one element of either of two arrays.
    pub fn choice_of_arrays(&mut self, address: Value) -> Option<(Value, [Value; 2])> {
        let Node { op: Op::Offset, args: [base, index, _], .. } = self.node(address) else { return None };
        let Node { op: Op::Select, args: [condition, x, y], .. } = self.node(base) else { return None };
        let is_plain = self.varies(condition) && !self.varies(x) && !self.varies(y) && self.varies(index);
        is_plain.then(|| (condition, [x, y].map(|array| self.binary(Op::Offset, array, index))))
    }

    /// A choice of zero goes outermost, where a sum can take it as a mask.
    fn extend(&mut self, op: Op, ty: Type, x: Value) -> Value {
        let (inner, zero) = (self.node(x), self.constant(ty, 0));
        if inner.ty == Type::I1 {
            let one = self.constant(ty, if op == Op::ZExt { 1 } else { -1 });
            return self.select(x, one, zero);
        }
        if inner.op == Op::Select && inner.args[1..].iter().any(|&arm| self.as_constant(arm) == Some(0)) {
            let [x, y] = [1, 2].map(|arm| self.convert(op, ty, inner.args[arm]));
            return self.select(inner.args[0], x, y);
        }
        self.convert(op, ty, x)
    }

    /// Leaves a constant count only on a shift to the right, and none that vectors would take modulo another width.
    fn shift(&mut self, op: Op, x: Value, count: Value) -> Value {
        let (ty, range) = (self.ty(x), self.facts(count).range);
        if ty < Type::I32 && (range.low < 0 || range.high >= ty.bits().into()) {
            let x = self.convert(if op == Op::AShr { Op::SExt } else { Op::ZExt }, Type::I32, x);
            let count = self.convert(Op::ZExt, Type::I32, count);
            let shifted = self.shift(op, x, count);
            return self.convert(Op::Trunc, ty, shifted);
        }
        match self.as_constant(count).map(|count| count & i64::from(ty.bits() - 1)) {
            Some(0) => x,
            Some(count) if op == Op::Shl => self.binary_with(Op::Mul, x, 1 << count),
            Some(count @ ..=32)
                if op == Op::AShr
                    && let Some(low) = self.raised_counter(x) =>
            {
                let extended = self.convert(Op::SExt, ty, low);
                self.binary_with(Op::Mul, extended, 1 << (32 - count))
            }
            Some(count) => self.binary_with(op, x, count),
            None => self.binary(op, x, count),
        }
    }

    /// The `I32` that a counter holds in its upper half, if its lower half is zero. That is how LLVM extends an index.
    fn raised_counter(&mut self, x: Value) -> Option<Value> {
        if self.ty(x) != Type::I64 || !self.facts(x).is_counter() {
            return None;
        }
        let (raised, offset) = self.split(x);
        let product = self.node(raised?);
        let factor = (product.op == Op::Mul).then(|| self.as_constant(product.args[1]))??;
        ((factor | offset) as u32 == 0).then(|| {
            let low = self.convert(Op::Trunc, Type::I32, product.args[0]);
            let scaled = self.binary_with(Op::Mul, low, factor >> 32);
            self.binary_with(Op::Add, scaled, offset >> 32)
        })
    }

    /// The low bits that a product with a constant is sure to lack.
    fn low_zeros(&self, x: Value) -> i64 {
        let node = self.node(x);
        (node.op == Op::Mul)
            .then(|| self.as_constant(node.args[1]))
            .flatten()
            .map_or(0, |factor| !factor & factor.wrapping_sub(1))
    }

    /// An `F32` converted straight to 16 bits, for a truncation that promises to lose nothing.
    fn narrow_conversion(&mut self, node: &Node) -> Option<Value> {
        let whole = self.node(node.args[0]);
        let promise = match whole.op {
            Op::FloatToSigned => Flags::NSW,
            Op::FloatToUnsigned => Flags::NUW,
            _ => return None,
        };
        let fits = node.flags.contains(promise) && node.ty <= Type::I16 && self.ty(whole.args[0]) == Type::F32;
        fits.then(|| self.make(Node { ty: Type::I16, ..whole }))
    }

    /// The `FMax` for `x > limit ? x : limit`, or the `FMin` for `<`, where the sign of a zero cannot tell them apart.
    fn float_extreme(&self, condition: Value, x: Value, limit: Value) -> Option<Op> {
        let (test, ty) = (Some(self.node(condition)).filter(|test| test.op == Op::FCompare)?, self.ty(x));
        let bits = self.as_constant(limit).filter(|_| test.args[..2] == [x, limit])?;
        let limit = if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) };
        match test.float_condition() {
            FloatCondition::Ogt if limit < 0.0 || limit >= 0.0 && limit.is_sign_positive() => Some(Op::FMax),
            FloatCondition::Olt if limit > 0.0 || limit <= 0.0 && limit.is_sign_negative() => Some(Op::FMin),
            _ => None,
        }
    }

    /// Exchanges neighbouring bytes, then pairs of them, and so on.
    fn swap_bytes(&mut self, mut x: Value) -> Value {
        let half = i64::from(self.ty(x).bits() / 2);
        for (count, mask) in [(8, 0x00ff_00ff_00ff_00ff), (16, 0x0000_ffff_0000_ffff)] {
            if count < half {
                let (low, high) = (self.binary_with(Op::And, x, mask), self.binary_with(Op::LShr, x, count));
                let (raised, lowered) =
                    (self.binary_with(Op::Mul, low, 1 << count), self.binary_with(Op::And, high, mask));
                x = self.binary(Op::Or, raised, lowered);
            }
        }
        let half = self.constant(self.ty(x), half);
        self.rotate([Op::Shl, Op::LShr], x, half)
    }

    /// `-(x * y)` for `-x * y`. They differ in the sign of a NaN, which no sum passes on.
    fn negation_last(&mut self, value: Value) -> Option<Value> {
        let mut product = Some(self.node(value)).filter(|node| node.op == Op::FMul && self.varies(value))?;
        let factor = product.args[..2].iter_mut().find(|x| self.node(**x).op == Op::FNeg && self.varies(**x))?;
        *factor = self.node(*factor).args[0];
        let positive = self.make(product);
        Some(self.make(Node::new(Op::FNeg, product.ty, [positive])))
    }

    fn rotate(&mut self, [forwards, backwards]: [Op; 2], x: Value, count: Value) -> Value {
        let zero = self.constant(self.ty(x), 0);
        let rest = self.binary(Op::Sub, zero, count);
        let (one, other) = (self.shift(forwards, x, count), self.shift(backwards, x, rest));
        self.binary(Op::Or, one, other)
    }

    /// `max(a - b, b - a)` as `max(a, b) - min(a, b)`, which needs no bit for a sign.
    fn absolute_difference(&mut self, x: Value, y: Value) -> Option<Value> {
        let negates = |x, y| self.node(y).op == Op::Sub && self.node(y).args[1] == x;
        let (x, negated) = if negates(x, y) { (x, y) } else { negates(y, x).then_some((y, x))? };
        let Node { op: Op::Sub, args: [a, b, _], ty, .. } = self.node(x) else { return None };
        let range = self.facts(a).range.corners(self.facts(b).range, i64::checked_sub)?;
        if self.as_constant(self.node(negated).args[0]) != Some(0) || !range.fits(ty.bits() - 1, true) {
            return None;
        }
        let (larger, smaller) = (self.binary(Op::SMax, a, b), self.binary(Op::SMin, a, b));
        let difference = self.binary(Op::Sub, larger, smaller);
        self.facts_mut(difference).range.low = 0;
        Some(difference)
    }

    fn float_compare(&mut self, condition: FloatCondition, x: Value, y: Value) -> Value {
        use FloatCondition::*;
        let (op, first, second) = match condition {
            Oeq | Ogt | Oge | Olt | Ole | Une => {
                return self.make(Node::new(Op::FCompare, Type::I1, [x, y]).with_detail(condition.detail()));
            }
            False => return self.constant(Type::I1, 0),
            One => (Op::Or, self.float_compare(Olt, x, y), self.float_compare(Ogt, x, y)),
            Ord => (Op::And, self.float_compare(Oeq, x, x), self.float_compare(Oeq, y, y)),
            _ => {
                let opposite = self.float_compare(condition.inverse(), x, y);
                return self.not(opposite);
            }
        };
        self.binary(op, first, second)
    }
}
