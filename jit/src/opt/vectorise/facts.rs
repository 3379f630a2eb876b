//! What is known of each value of the graph: how it changes from one iteration to the next, and how few bits it needs.
//!
//! `loops::induction` cannot serve here. It proves linearity from flags, in the loop as it stands, where this assumes
//! it under guards: for indices that may wrap, and for pointers and bounds that the loop loads again each time.

use super::graph::{Graph, Widening};
use crate::ir::{Function, Node, Op, Type, Value};

pub const WIDTHS: [u32; 4] = [8, 16, 32, 64];

/// Bounds on an integer, read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    pub fn signed(bits: u32) -> Self {
        Self { low: i64::MIN >> (64 - bits), high: i64::MAX >> (64 - bits) }
    }

    pub fn unsigned(bits: u32) -> Self {
        Self { low: 0, high: (u64::MAX >> (64 - bits.min(63))) as i64 }
    }

    /// Whether extending the low `bits` gives the value back.
    pub fn fits(self, bits: u32, signed: bool) -> bool {
        let limits = if signed { Self::signed(bits) } else { Self::unsigned(bits) };
        limits.low <= self.low && self.high <= limits.high
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The range of a function that is monotonic in each operand, unless it can overflow.
    pub fn corners(self, other: Self, function: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let at = |x, y| function(x, y).map(|point| Self { low: point, high: point });
        let side = |x| Some(at(x, other.low)?.union(at(x, other.high)?));
        Some(side(self.low)?.union(side(self.high)?))
    }

    /// The range of a node, given those of its operands.
    fn of(function: &Function, node: &Node, operand: impl Fn(usize) -> Self) -> Self {
        let bits = node.ty.bits();
        let count = || function.constant(node.args[1]).filter(|count| (0..bits.into()).contains(count));
        let shifted = |Self { low, high }, count: i64| Self { low: low >> count, high: high >> count };
        let natural = |index| Some(operand(index)).filter(|range| range.low >= 0);
        let range = match node.op {
            Op::Const => Some(Self { low: node.immediate(), high: node.immediate() }),
            _ if !node.ty.is_integer() || node.ty == Type::I1 => None,
            Op::ZExt | Op::SExt if function.ty(node.args[0]) == Type::I1 => None,
            Op::ZExt => natural(0).or(Some(Self::unsigned(function.ty(node.args[0]).bits()))),
            Op::SExt | Op::Trunc => Some(operand(0)),
            Op::Add => operand(0).corners(operand(1), i64::checked_add),
            Op::Sub => operand(0).corners(operand(1), i64::checked_sub),
            Op::Mul => operand(0).corners(operand(1), i64::checked_mul),
            Op::SMin => operand(0).corners(operand(1), |x, y| Some(x.min(y))),
            Op::SMax => operand(0).corners(operand(1), |x, y| Some(x.max(y))),
            Op::And | Op::UMin => {
                let highs = [0, 1].into_iter().filter_map(natural).map(|range| range.high);
                highs.min().map(|high| Self { low: 0, high }).or(Some(operand(0).union(operand(1)).all_bits()))
            }
            Op::Or | Op::Xor => Some(operand(0).union(operand(1)).all_bits()),
            Op::UMax => Some(operand(0).union(operand(1))),
            Op::Select => Some(operand(1).union(operand(2))),
            Op::AShr => count().map(|count| shifted(operand(0), count)),
            Op::LShr => count().map(|count| match natural(0) {
                None if count > 0 => Self::unsigned(bits - count as u32),
                _ => shifted(operand(0), count),
            }),
            _ => None,
        };
        range.filter(|range| range.fits(bits, true)).unwrap_or(Self::signed(bits))
    }

    /// The range of all numbers with as many significant bits.
    fn all_bits(self) -> Self {
        let high = u64::MAX.checked_shr((self.high.max(0) | !self.low.min(-1)).leading_zeros()).unwrap_or(0) as i64;
        Self { low: if self.low < 0 { !high } else { 0 }, high }
    }
}

/// A value that is `start + step * n` in iteration `n`, wrapping around in its own type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Linear {
    pub start: Value,
    pub step: Value,
    /// The [`Graph::widenings`] on which that rests, a bit for each.
    pub assumes: u32,
}

#[derive(Clone, Copy)]
pub struct Facts {
    /// Whether it may differ between iterations.
    pub varies: bool,
    pub linear: Option<Linear>,
    /// The carried values that it depends on, a bit for each.
    pub carried: u32,
    pub range: Range,
    /// The least element width at which its low bits can be computed without narrowing any vector.
    pub width: u32,
    /// The length of its longest chain of operands that vary.
    pub height: u32,
    pub uses: u32,
}

impl Facts {
    pub fn unknown(ty: Type, varies: bool) -> Self {
        let (range, width) = (Range::signed(ty.bits().max(1)), if varies { ty.bits() } else { WIDTHS[0] });
        Self { varies, linear: None, carried: 0, range, width, height: 0, uses: 0 }
    }

    /// Of a value that is defined before the loop.
    pub fn of_outsider(function: &Function, value: Value) -> Self {
        let node = &function.nodes[value];
        let operand = |index: usize| match function.constant(node.args[index]) {
            Some(bits) => Range { low: bits, high: bits },
            None => Range::signed(function.ty(node.args[index]).bits()),
        };
        Self { range: Range::of(function, node, operand), ..Self::unknown(node.ty, false) }
    }

    /// Whether it is linear whatever the guards find, so that its vector needs no operands.
    pub fn is_counter(&self) -> bool {
        self.linear.is_some_and(|linear| linear.assumes == 0)
    }

    /// The width at which an integer is computed; a wider vector of it is an extension.
    pub fn full_width(&self) -> u32 {
        let holds = |bits| bits >= self.width && self.range.fits(bits, self.range.low < 0);
        WIDTHS.into_iter().find(|&bits| holds(bits)).unwrap_or(u64::BITS)
    }
}

impl Graph {
    pub(super) fn infer(&mut self, node: &Node) -> Facts {
        let mut facts = Facts::unknown(node.ty, false);
        let operands = &node.args[..node.op.arity()];
        facts.range = Range::of(&self.function, node, |index| self.facts(operands[index]).range);
        for operand in operands.iter().filter(|&&operand| self.varies(operand)).map(|&operand| self.facts(operand)) {
            facts.varies = true;
            facts.carried |= operand.carried;
            facts.height = facts.height.max(operand.height + 1);
        }
        if facts.varies {
            facts.linear = self.infer_linear(node);
            facts.width = if facts.is_counter() { WIDTHS[0] } else { self.infer_width(node) };
        }
        facts
    }

    fn infer_width(&self, node: &Node) -> u32 {
        let ([x, y, z], bits) = (node.args, node.ty.bits());
        let width = |value| self.facts(value).width;
        match node.op {
            _ if node.ty.is_float() => bits,
            Op::ZExt | Op::SExt | Op::Trunc => width(x).min(bits),
            Op::Add | Op::Offset | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor => width(x).max(width(y)),
            Op::Select => width(y).max(width(z)),
            Op::LShr | Op::AShr if self.as_constant(y).is_some() => width(x),
            Op::SMin | Op::SMax | Op::UMin | Op::UMax => self.ordering_width(x, y).0,
            _ => bits,
        }
    }

    /// The least width at which two integers keep their order, and whether both are then to be read as unsigned.
    pub fn ordering_width(&self, x: Value, y: Value) -> (u32, bool) {
        let (x, y) = (self.facts(x), self.facts(y));
        let (both, least) = (x.range.union(y.range), x.width.max(y.width));
        let width = Facts { range: both, width: least, ..x }.full_width();
        (width, both.low >= 0)
    }

    /// A value that is linear or does not vary, as a linear one.
    pub fn linear(&mut self, value: Value) -> Option<Linear> {
        if self.varies(value) {
            return self.facts(value).linear;
        }
        Some(Linear { start: value, step: self.constant(self.ty(value).min(Type::WORD), 0), assumes: 0 })
    }

    fn infer_linear(&mut self, node: &Node) -> Option<Linear> {
        let ([x, y, _], ty) = (node.args, node.ty);
        let is_linear = |&value: &Value| !self.varies(value) || self.facts(value).linear.is_some();
        if ty.is_float() || ty == Type::I1 || !node.args[..node.op.arity()].iter().all(is_linear) {
            return None;
        }
        match node.op {
            Op::Add | Op::Offset | Op::Sub => {
                let (x, y) = (self.linear(x)?, self.linear(y)?);
                let combine = if node.op == Op::Sub { Self::subtract } else { Self::add };
                let (start, step) = (combine(self, x.start, y.start), combine(self, x.step, y.step));
                Some(Linear { start, step, assumes: x.assumes | y.assumes })
            }
            Op::Mul if !self.varies(x) || !self.varies(y) => {
                let (x, factor) = if self.varies(x) { (self.linear(x)?, y) } else { (self.linear(y)?, x) };
                Some(Linear { start: self.multiply(x.start, factor), step: self.multiply(x.step, factor), ..x })
            }
            Op::Trunc | Op::Bitcast => {
                let x = self.linear(x)?;
                let step = self.convert(Op::Trunc, ty.min(Type::WORD), x.step);
                Some(Linear { start: self.convert(node.op, ty, x.start), step, ..x })
            }
            Op::ZExt | Op::SExt if self.ty(x) == Type::I32 && self.widenings.len() < u32::BITS as usize => {
                let x = self.linear(x)?;
                // The constant stays outermost, so that neighbouring indices have one base.
                let (base, offset) =
                    Some(self.split(x.start)).and_then(|(base, offset)| Some((base?, offset))).unwrap_or((x.start, 0));
                let (base, step) = (self.convert(node.op, ty, base), self.convert(Op::SExt, ty, x.step));
                let start = self.add_constant(base, offset);
                self.widenings.push(Widening { extend: node.op, start, step });
                Some(Linear { start, step, assumes: x.assumes | 1 << (self.widenings.len() - 1) })
            }
            _ => None,
        }
    }
}
