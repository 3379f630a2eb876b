//! Chains of conversions.

use super::Walk;
use crate::ir::{Flags, Node, Op, Type, Value};

impl Walk<'_> {
    pub(super) fn truncate(&mut self, node: &Node) -> Option<Value> {
        let (ty, x) = (node.ty, node.args[0]);
        let inner = self.node(x);
        let [a, b, _] = inner.args;
        let widened = |value| match self.node(value) {
            Node { op: Op::ZExt | Op::SExt, args, .. } => self.ty(args[0]) == ty,
            Node { op, .. } => op == Op::Const,
        };
        match inner.op {
            Op::ZExt | Op::SExt => Some(self.convert(if self.ty(a) < ty { inner.op } else { Op::Trunc }, ty, a)),
            Op::Trunc => Some(self.build(Node::new(Op::Trunc, ty, [a]).with_flags(node.flags & inner.flags))),
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor if ty == Type::I32 && widened(a) && widened(b) => {
                let [a, b] = [a, b].map(|operand| self.convert(Op::Trunc, ty, operand));
                Some(self.binary(inner.op, a, b))
            }
            _ if !node.flags.is_empty() => None,
            _ => self.bypass(x, ty.unsigned(-1)).map(|x| self.convert(Op::Trunc, ty, x)),
        }
    }

    pub(super) fn extend(&mut self, node: &mut Node) -> Option<Value> {
        let (ty, x) = (node.ty, node.args[0]);
        let inner = self.node(x);
        let source = inner.args[0];
        match (node.op, inner.op) {
            (_, Op::ZExt) | (Op::SExt, Op::SExt) => return Some(self.build(Node { ty, ..inner })),
            (_, Op::Trunc) => {
                let signed = node.op == Op::SExt;
                let promised = inner.flags.contains(if signed { Flags::NSW } else { Flags::NUW });
                if promised || self.possible_bits(source) >> (inner.ty.bits() - u32::from(signed)) == 0 {
                    return Some(self.convert(if self.ty(source) < ty { node.op } else { Op::Trunc }, ty, source));
                }
            }
            _ => {}
        }
        // An `I32` is kept sign-extended, so widening one that is not negative is free.
        if node.op == Op::ZExt && inner.ty == Type::I32 && node.flags.is_empty() && self.is_non_negative(x) {
            node.flags = Flags::EXACT;
        }
        None
    }

    /// A comparison has one outcome for all its users, whatever its operands promised.
    pub(super) fn freeze(&self, node: &Node) -> Option<Value> {
        Some(node.args[0]).filter(|&x| matches!(self.node(x).op, Op::Compare | Op::FCompare | Op::Freeze))
    }

    pub(super) fn bitcast(&self, node: &Node) -> Option<Value> {
        let inner = self.node(node.args[0]);
        (inner.op == Op::Bitcast && self.ty(inner.args[0]) == node.ty).then_some(inner.args[0])
    }
}
