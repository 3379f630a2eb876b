//! Address arithmetic. Constant offsets move outwards, to where a load or store takes them for free.

use super::Walk;
use crate::ir::{Access, Flags, Node, Op, Type, Value};

/// Whether a load or store can hold this offset.
fn is_near(offset: i64) -> bool {
    (-2048..2048).contains(&offset)
}

impl Walk<'_> {
    #[inline]
    pub(super) fn offset(&mut self, node: &Node) -> Option<Value> {
        let [base, step, _] = node.args;
        let inner = self.node(base);
        if let Some(step) = self.constant(step) {
            let moved = inner.immediate().wrapping_add(step);
            return match inner.op {
                _ if step == 0 => Some(base),
                Op::Slot => Some(self.floating(Node::slot_address(inner.slot(), moved))),
                Op::Symbol => Some(self.floating(Node::symbol_address(inner.symbol(), moved))),
                _ => {
                    let (origin, first) = self.as_binary_with(Op::Offset, base)?;
                    // A far base is worth keeping for the near offsets that share it.
                    let total = Some(first.wrapping_add(step)).filter(|&total| is_near(total) || !is_near(step))?;
                    Some(self.promising(node.flags & inner.flags & Flags::EXACT, Op::Offset, origin, total))
                }
            };
        }
        if let Some((origin, first)) = self.as_binary_with(Op::Offset, base).filter(|&(_, first)| is_near(first)) {
            let moved = self.binary(Op::Offset, origin, step);
            return Some(self.binary_with(Op::Offset, moved, first));
        }
        let (variable, constant) = self.split_index(step)?;
        let moved = self.binary(Op::Offset, base, variable);
        Some(self.binary_with(Op::Offset, moved, constant))
    }

    /// Whether it is an offset that a load or store can absorb.
    #[inline]
    pub(super) fn is_displacement(&self, node: &Node) -> bool {
        node.op == Op::Offset && self.constant(node.args[1]).is_some_and(is_near)
    }

    /// A count of bytes as a variable part plus a near constant, looking through scaling and sign extension.
    fn split_index(&mut self, step: Value) -> Option<(Value, i64)> {
        let (index, shift) = self.as_binary_with(Op::Shl, step).unwrap_or((step, 0));
        let extension = self.node(index);
        let sum = if extension.op == Op::SExt { extension.args[0] } else { index };
        let (variable, constant) = self.as_binary_with(Op::Add, sum)?;
        let bytes = constant.wrapping_shl(shift as u32);
        if !is_near(bytes) || sum != index && !self.node(sum).flags.contains(Flags::NSW) {
            return None;
        }
        let wide = self.convert(Op::SExt, Type::WORD, variable);
        Some((self.binary_with(Op::Shl, wide, shift), bytes))
    }

    /// Moves a constant offset from the address of a load or store into its `Access`.
    #[inline]
    pub(super) fn absorb_offset(&self, node: &mut Node) {
        if let Some((base, step)) = self.as_binary_with(Op::Offset, node.args[0]) {
            let access = node.access();
            let offset = step.wrapping_add(access.offset.into());
            if is_near(offset) {
                node.args[0] = base;
                *node = node.with_access(Access { offset: offset as i32, ..access });
            }
        }
    }
}
