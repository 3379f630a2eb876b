//! Rules for rotations, bit counts and byte swaps: one instruction with Zbb, and the usual tricks without.

use rvjit_abi::Cpu;

use super::{Form, Selected, Selector, binary, immediate, unary};
use crate::ir::{Node, Op, Type};
use crate::machine::Opcode::*;
use crate::machine::{Inst, Operand};

/// The mask that repeats `len` set bits and then as many clear ones, across `ty`.
fn stripes(ty: Type, len: u32) -> i64 {
    ty.unsigned((u64::MAX / ((1 << len) + 1)) as i64) as i64
}

impl Selector<'_> {
    pub(super) fn rotate(&mut self, node: &Node) -> Selected {
        let (x, bits, left) = (self.register(node.args[0]), node.ty.bits(), node.op == Op::RotateLeft);
        let pick = |wide, word| if node.ty == Type::WORD { wide } else { word };
        let inst = match self.shift_count(node).map(|count| if left { (bits - count) % bits } else { count }) {
            Some(right) if self.has(Cpu::ZBB) => immediate(pick(Rori, Roriw), x, right),
            Some(right) => {
                let low = self.temporary(immediate(pick(Srli, Srliw), x, right));
                binary(Or, low, self.temporary(immediate(pick(Slli, Slliw), x, (bits - right) % bits)))
            }
            None if self.has(Cpu::ZBB) => {
                binary(if left { pick(Rol, Rolw) } else { pick(Ror, Rorw) }, x, self.count_register(node))
            }
            None => {
                let count = self.count_register(node);
                let rest = self.temporary(binary(Sub, Operand::ZERO, count));
                let (up, down) = if left { (count, rest) } else { (rest, count) };
                let high = self.temporary(binary(pick(Sll, Sllw), x, up));
                binary(Or, high, self.temporary(binary(pick(Srl, Srlw), x, down)))
            }
        };
        (inst, Form::Sign)
    }

    pub(super) fn count_bits(&mut self, node: &Node) -> Inst {
        let (x, ty) = (node.args[0], node.ty);
        if self.has(Cpu::ZBB) {
            let [wide, word] = match node.op {
                Op::LeadingZeros => [Clz, Clzw],
                Op::TrailingZeros => [Ctz, Ctzw],
                _ => [Cpop, Cpopw],
            };
            return unary(if ty == Type::WORD { wide } else { word }, self.register(x));
        }
        let mut x = self.register(x);
        if node.op == Op::LeadingZeros {
            // Once the highest set bit is smeared downwards, the clear bits are the leading zeros.
            for step in 0..ty.bits().ilog2() {
                let lower = self.temporary(immediate(if ty == Type::WORD { Srli } else { Srliw }, x, 1 << step));
                x = self.temporary(binary(Or, x, lower));
            }
            x = self.temporary(immediate(Xori, x, -1));
        } else if node.op == Op::TrailingZeros {
            let [below, inverted] = [Addi, Xori].map(|op| self.temporary(immediate(op, x, -1)));
            x = self.temporary(binary(And, below, inverted));
        }
        self.count_ones(x, ty)
    }

    /// Sums neighbouring fields up to bytes, and the bytes with a multiplication. The masks drop stray upper bits.
    fn count_ones(&mut self, mut x: Operand, ty: Type) -> Inst {
        for len in [1, 2, 4] {
            let [even, odd] = self.alternate_fields(x, ty, len);
            x = self.temporary(binary(Add, even, odd));
        }
        let ones = self.integer((u64::MAX / 0xff) as i64);
        immediate(Srli, self.temporary(binary(Mul, x, ones)), 56)
    }

    /// The even and the odd fields of `len` bits, both in the even places.
    fn alternate_fields(&mut self, x: Operand, ty: Type, len: u32) -> [Operand; 2] {
        let mask = self.integer(stripes(ty, len));
        let lowered = self.temporary(immediate(Srli, x, len));
        [x, lowered].map(|fields| self.temporary(binary(And, fields, mask)))
    }

    pub(super) fn swap_bytes(&mut self, node: &Node) -> Selected {
        let (mut x, ty) = (self.register(node.args[0]), node.ty);
        if self.has(Cpu::ZBB) {
            let swapped = unary(Rev8, x);
            return (if ty == Type::WORD { swapped } else { immediate(Srai, self.temporary(swapped), 32) }, Form::Sign);
        }
        let mut len = 8;
        loop {
            let [even, odd] = self.alternate_fields(x, ty, len);
            let exchanged = binary(Or, self.temporary(immediate(Slli, even, len)), odd);
            len *= 2;
            if len == ty.bits() {
                return (exchanged, Form::Zero);
            }
            x = self.temporary(exchanged);
        }
    }
}
