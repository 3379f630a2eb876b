//! The rules for floats. None changes a bit of any result.

use super::Walk;
use crate::ir::{Node, Op, Type, Value};

impl Walk<'_> {
    /// Rewrites arithmetic or a comparison, to which all NaNs are alike.
    pub(super) fn calculate(&mut self, node: &mut Node) -> Option<Value> {
        for operand in &mut node.args[..2] {
            *operand = self.as_binary(Op::FMin, *operand).filter(|(x, y)| x == y).map_or(*operand, |(x, _)| x);
        }
        match node.op {
            Op::FDiv => self.divide_floats(node),
            Op::FCompare => self.on_singles(*node),
            _ => None,
        }
    }

    /// Dividing by a power of two is multiplying by its reciprocal.
    fn divide_floats(&mut self, node: &Node) -> Option<Value> {
        let bits = node.ty.unsigned(self.constant(node.args[1])?);
        let (fraction, bias) = if node.ty == Type::F32 { (23, 127) } else { (52, 1023) };
        let exponent = bits >> fraction;
        let invertible = exponent << fraction == bits && (1..2 * bias).contains(&exponent);
        invertible
            .then(|| self.promising(node.flags, Op::FMul, node.args[0], ((2 * bias - exponent) << fraction) as i64))
    }

    /// C widens singles for one operation and narrows the result. A double has more than twice their precision, so
    /// rounding twice gives what the operation on singles does.
    pub(super) fn narrow_float(&mut self, node: &Node) -> Option<Value> {
        let inner = self.node(node.args[0]);
        match inner.op {
            _ if node.ty != Type::F32 => None,
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FSqrt => self.on_singles(Node { ty: Type::F32, ..inner }),
            // Converting would have made a NaN the canonical one. So does the minimum of a value and itself.
            Op::FNeg | Op::FAbs => {
                self.on_singles(Node { ty: Type::F32, ..inner }).map(|x| self.binary(Op::FMin, x, x))
            }
            _ => None,
        }
    }

    /// The operation on the singles that its operands, which are doubles, are equal to.
    fn on_singles(&mut self, mut node: Node) -> Option<Value> {
        for operand in &mut node.args[..node.op.arity()] {
            *operand = match self.node(*operand) {
                Node { ty: Type::F64, op: Op::FConvert, args, .. } => args[0],
                constant @ Node { ty: Type::F64, op: Op::Const, .. } => {
                    let double = f64::from_bits(constant.immediate() as u64);
                    let single = Some(double as f32).filter(|&single| f64::from(single) == double)?;
                    self.integer(Type::F32, single.to_bits().into())
                }
                _ => return None,
            };
        }
        Some(self.build(node))
    }
}
