//! Rules for sums, products and quotients.

use rvjit_abi::Cpu;

use super::{Form, Selected, Selector, binary, fits_12_bits, immediate};
use crate::ir::{Node, Op, Type, Value};
use crate::machine::Opcode::{self, *};
use crate::machine::{Inst, Operand};

/// The additions that shift their first operand left by their index.
const SHIFTING_ADDS: [Opcode; 4] = [Add, Sh1add, Sh2add, Sh3add];
/// The same, after zero-extending it from 32 bits.
const EXTENDING_ADDS: [Opcode; 4] = [AddUw, Sh1addUw, Sh2addUw, Sh3addUw];

/// The `n` from 1 to 3 for which `factor` is `(1 << n) + 1`.
fn shifting_factor(factor: i64) -> Option<usize> {
    [3, 5, 9].iter().position(|&known| known == factor).map(|index| index + 1)
}

impl Selector<'_> {
    /// A sum, difference or product, of which only as many low bits are wanted as `ty` has.
    pub(super) fn ring_operation(&mut self, node: &Node, ty: Type, form: Form) -> Selected {
        let word = ty == Type::I32 && form != Form::Any;
        let [x, y, _] = node.args;
        let inst = match node.op {
            Op::Sub => binary(if word { Subw } else { Sub }, self.register(x), self.register(y)),
            Op::Mul => self.multiply(x, y, word),
            _ => self.add(x, y, word),
        };
        (inst, if word { Form::Sign } else { Form::Any })
    }

    fn add(&mut self, x: Value, y: Value, word: bool) -> Inst {
        let (add, addi, sub) = if word { (Addw, Addiw, Subw) } else { (Add, Addi, Sub) };
        if let Some(addend) = self.function.constant(y) {
            let first = addend.clamp(-2048, 2047);
            if first == addend {
                return immediate(addi, self.register(x), addend);
            }
            if fits_12_bits(addend - first) && addend & 0xfff != 0 {
                let part = immediate(Addi, self.register(x), first);
                return immediate(addi, self.temporary(part), addend - first);
            }
        }
        for (base, other) in [(x, y), (y, x)] {
            if let Some(negated) = self.negated(other) {
                return binary(sub, self.register(base), self.register(negated));
            }
            if !word && let Some((op, index)) = self.scaled(other) {
                return binary(op, index, self.register(base));
            }
        }
        binary(add, self.register(x), self.register(y))
    }

    fn negated(&self, value: Value) -> Option<Value> {
        let node = self.near(value, Op::Sub)?;
        (self.function.constant(node.args[0]) == Some(0)).then_some(node.args[1])
    }

    /// An addition of Zba, and its first operand, that together add `value` to something.
    fn scaled(&mut self, value: Value) -> Option<(Opcode, Operand)> {
        let node = self.node(value);
        if !matches!(node.op, Op::Shl | Op::Mul | Op::And | Op::ZExt) || !self.has(Cpu::ZBA) {
            return None;
        }
        self.near(value, node.op)?;
        if let Some(narrow) = self.zero_extended_word(value) {
            return Some((AddUw, self.register(narrow)));
        }
        let (x, constant) = self.with_constant(node.op.arity().eq(&2).then_some(node)?)?;
        match node.op {
            Op::Shl if (1..=3).contains(&constant) => Some(match self.zero_extended_word(x) {
                Some(narrow) => (EXTENDING_ADDS[constant as usize], self.register(narrow)),
                None => (SHIFTING_ADDS[constant as usize], self.register(x)),
            }),
            Op::Mul if self.used_once(value) => {
                let shift = constant.trailing_zeros() as usize;
                let (&outer, inner) = (SHIFTING_ADDS.get(shift)?, shifting_factor(constant >> (shift % 64))?);
                let x = self.register(x);
                Some((outer, self.temporary(binary(SHIFTING_ADDS[inner], x, x))))
            }
            Op::And if self.used_once(value) => self.scaled_field(node, x, constant),
            _ => None,
        }
    }

    /// `(x >> count) & mask`, where the mask keeps all that the shift leaves but for up to three low bits.
    fn scaled_field(&mut self, node: &Node, shifted: Value, mask: i64) -> Option<(Opcode, Operand)> {
        let shift = self.sole(shifted, Op::LShr).filter(|_| node.ty == Type::WORD)?;
        let (count, scale) = (self.shift_count(shift)?, mask.trailing_zeros());
        let kept = (u64::MAX >> count).checked_shr(scale)? << scale;
        (scale <= 3 && count + scale < 64 && mask as u64 & u64::MAX >> count == kept).then(|| {
            let field = immediate(Srli, self.register(shift.args[0]), count + scale);
            (SHIFTING_ADDS[scale as usize], self.temporary(field))
        })
    }

    /// The value whose low 32 bits `value` zero-extends, if that would take an instruction.
    pub(super) fn zero_extended_word(&self, value: Value) -> Option<Value> {
        let node = self.node(value);
        let x = node.args[0];
        let extends = match node.op {
            Op::ZExt => self.function.ty(x) == Type::I32 && self.same_register(value).is_none(),
            Op::And => self.function.constant(node.args[1]) == Some(u32::MAX.into()),
            _ => false,
        };
        (extends && self.near(value, node.op).is_some()).then_some(x)
    }

    fn multiply(&mut self, x: Value, y: Value, word: bool) -> Inst {
        let x = self.register(x);
        if let Some(factor @ 3..) = self.function.constant(y) {
            let shift = factor.trailing_zeros();
            let shifting = shifting_factor(factor >> shift).filter(|_| self.has(Cpu::ZBA) && shift < 32);
            match shifting.map(|scale| binary(SHIFTING_ADDS[scale], x, x)) {
                Some(odd) if shift == 0 && !word => return odd,
                Some(odd) => return immediate(if word { Slliw } else { Slli }, self.temporary(odd), shift),
                None => {}
            }
            for (power, op, word_op) in [(factor as u64 - 1, Add, Addw), (factor as u64 + 1, Sub, Subw)] {
                if power.is_power_of_two() {
                    let shifted = self.temporary(immediate(Slli, x, power.trailing_zeros()));
                    return binary(if word { word_op } else { op }, shifted, x);
                }
            }
        }
        binary(if word { Mulw } else { Mul }, x, self.register(y))
    }

    /// A quotient, a remainder or the upper half of a product.
    pub(super) fn long_operation(&mut self, node: &Node) -> Selected {
        let (wide, word, form) = match node.op {
            Op::SMulHigh => (Mulh, Mulh, Form::Sign),
            Op::UMulHigh => (Mulhu, Mulhu, Form::Zero),
            Op::SDiv => (Div, Divw, Form::Sign),
            Op::UDiv => (Divu, Divuw, Form::Zero),
            Op::SRem => (Rem, Remw, Form::Sign),
            _ => (Remu, Remuw, Form::Zero),
        };
        let (operands, result) = match node.op {
            _ if node.ty >= Type::I32 => (Form::Any, Form::Sign),
            Op::SRem | Op::URem => (form, form),
            // A narrow quotient can overflow, or be all ones.
            _ => (form, Form::Any),
        };
        let [x, y] = [0, 1].map(|index| self.extended(node.args[index], operands));
        (binary(if node.ty == Type::WORD { wide } else { word }, x, y), result)
    }
}
