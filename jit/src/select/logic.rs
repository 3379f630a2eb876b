//! Rules for bitwise logic and shifts.

use rvjit_abi::Cpu;

use super::{Form, Selected, Selector, binary, fits_12_bits, immediate};
use crate::ir::{Node, Op, Type, Value};
use crate::machine::Opcode::*;
use crate::machine::{Inst, Operand};

/// The counts of a shift of `ty` are taken modulo this.
fn count_modulus(ty: Type) -> u32 {
    ty.bits().max(32)
}

impl Selector<'_> {
    pub(super) fn logic(&mut self, node: &Node, form: Form) -> Selected {
        let [x, y, _] = node.args;
        let constant = self.function.constant(y);
        if let (Op::And, Some(mask @ 0..)) = (node.op, constant) {
            return (self.mask(x, mask, self.in_loop() || self.recurs_in_block(y)), Form::Zero);
        }
        if let (Op::Xor, Type::I1, Some(1)) = (node.op, node.ty, constant)
            && let Some(inst) = self.negated_truth(x)
        {
            return (inst, Form::Zero);
        }
        // Operands of one form give a result of that form.
        let form = if self.has_form(x, form) && self.has_form(y, form) { form } else { Form::Any };
        let (plain, with_immediate, inverting, single_bit) = match node.op {
            Op::And => (And, Andi, Andn, Bclri),
            Op::Or => (Or, Ori, Orn, Bseti),
            _ => (Xor, Xori, Xnor, Binvi),
        };
        if let Some(bits) = constant.map(|bits| form.apply(node.ty, bits)) {
            let (x, changed) = (self.register(x), if node.op == Op::And { !bits } else { bits });
            let inst = match changed.trailing_zeros() {
                _ if fits_12_bits(bits) => immediate(with_immediate, x, bits),
                bit if changed.count_ones() == 1 && self.has(Cpu::ZBS) => immediate(single_bit, x, bit),
                _ => binary(plain, x, self.integer(bits)),
            };
            return (inst, form);
        }
        for (kept, other) in [(x, y), (y, x)] {
            if let Some(inverted) = self.inverted(other).filter(|_| self.has(Cpu::ZBB)) {
                let form = if form == Form::Sign && self.has_form(inverted, form) { form } else { Form::Any };
                return (binary(inverting, self.extended(kept, form), self.extended(inverted, form)), form);
            }
            if let Some(bit) = self.single_bit(other).filter(|_| node.op != Op::And) {
                return (
                    binary(if node.op == Op::Or { Bset } else { Binv }, self.register(kept), self.register(bit)),
                    form,
                );
            }
        }
        (binary(plain, self.extended(x, form), self.extended(y, form)), form)
    }

    /// The `x` of `x ^ -1`.
    fn inverted(&self, value: Value) -> Option<Value> {
        self.with_constant(self.near(value, Op::Xor)?).and_then(|(x, bits)| (bits == -1).then_some(x))
    }

    /// The `n` of `1 << n`, if Zbs can use it.
    fn single_bit(&self, value: Value) -> Option<Value> {
        let node = self.near(value, Op::Shl).filter(|node| node.ty == Type::WORD && self.has(Cpu::ZBS))?;
        (self.function.constant(node.args[0]) == Some(1)).then_some(node.args[1])
    }

    /// Whether a constant is likely to be used several times in this block, going by the block's share of the code.
    fn recurs_in_block(&self, constant: Value) -> bool {
        usize::from(self.state.demand.uses(constant)) * self.function.body(self.block).len()
            >= 2 * self.function.nodes.len()
    }

    /// `x & mask`, for a mask without the sign bit that may be `kept` in a register. All bits above it come out zero.
    fn mask(&mut self, x: Value, mask: i64, kept: bool) -> Inst {
        let (len, ty) = (mask.trailing_ones(), self.function.ty(x));
        let low_bits = mask >> len == 0 && len > 0;
        if let Some(shift) = self.sole(x, Op::LShr).or_else(|| self.sole(x, Op::AShr)).filter(|_| low_bits) {
            let bit_test = len == 1 && self.has(Cpu::ZBS);
            match self.shift_count(shift).filter(|count| count + len <= ty.bits()) {
                Some(count) if bit_test => return immediate(Bexti, self.register(shift.args[0]), count),
                Some(count) => {
                    let source = self.register(shift.args[0]);
                    return self.field(source, count, len, Form::Zero);
                }
                None if bit_test && ty == Type::WORD => {
                    return binary(Bext, self.register(shift.args[0]), self.register(shift.args[1]));
                }
                None => {}
            }
        }
        let x = self.register(x);
        match len {
            _ if fits_12_bits(mask) => immediate(Andi, x, mask),
            16 if low_bits && self.has(Cpu::ZBB) => self.extension(x, Type::I16, Form::Zero),
            32 if low_bits && self.has(Cpu::ZBA) => self.extension(x, Type::I32, Form::Zero),
            _ if low_bits && !kept => self.field(x, 0, len, Form::Zero),
            _ => binary(And, x, self.integer(mask)),
        }
    }

    /// The count of a shift or rotation by a constant.
    pub(super) fn shift_count(&self, node: &Node) -> Option<u32> {
        self.function.constant(node.args[1]).map(|count| count as u32 % count_modulus(node.ty))
    }

    /// The register of a variable count, without the masks and extensions that the hardware makes needless.
    pub(super) fn count_register(&mut self, node: &Node) -> Operand {
        let (mut count, used) = (node.args[1], i64::from(count_modulus(node.ty) - 1));
        for _ in 0..3 {
            let inner = self.node(count);
            let keeps_low_bits = match inner.op {
                Op::ZExt | Op::SExt => self.function.ty(inner.args[0]) != Type::I1,
                Op::And => self.function.constant(inner.args[1]).is_some_and(|mask| mask & used == used),
                _ => false,
            };
            if !keeps_low_bits || !self.used_once(count) {
                break;
            }
            count = inner.args[0];
        }
        self.register(count)
    }

    pub(super) fn shift(&mut self, node: &Node, form: Form) -> Selected {
        let (x, ty) = (node.args[0], node.ty);
        let (wide, word, needed) = match node.op {
            Op::Shl => (Sll, Sllw, Form::Any),
            Op::LShr => (Srl, Srlw, Form::Zero),
            _ => (Sra, Sraw, Form::Sign),
        };
        match self.shift_count(node) {
            Some(count) if node.op == Op::Shl => self.shift_left(x, count, ty == Type::I32 && form != Form::Any),
            Some(count) => self.shift_right(x, count, needed),
            None if ty == Type::WORD
                && node.op == Op::Shl
                && self.has(Cpu::ZBS)
                && self.function.constant(x) == Some(1) =>
            {
                (binary(Bset, Operand::ZERO, self.count_register(node)), Form::Any)
            }
            None if ty == Type::WORD => (binary(wide, self.register(x), self.count_register(node)), Form::Any),
            None if ty == Type::I32 => (binary(word, self.register(x), self.count_register(node)), Form::Sign),
            None => (binary(word, self.extended(x, needed), self.count_register(node)), needed),
        }
    }

    fn shift_left(&mut self, x: Value, count: u32, word: bool) -> Selected {
        if word {
            return (immediate(Slliw, self.register(x), count), Form::Sign);
        }
        let inst = match self.zero_extended_word(x) {
            Some(narrow) if self.has(Cpu::ZBA) => immediate(SlliUw, self.register(narrow), count),
            Some(narrow) if count >= 32 => immediate(Slli, self.register(narrow), count),
            Some(narrow) if self.used_once(x) => {
                let raised = immediate(Slli, self.register(narrow), 32);
                immediate(Srli, self.temporary(raised), 32 - count)
            }
            _ => immediate(Slli, self.register(x), count),
        };
        (inst, Form::Any)
    }

    /// Shifts in the bits that `form` puts above `x`.
    fn shift_right(&mut self, x: Value, count: u32, form: Form) -> Selected {
        let ty = self.function.ty(x);
        let (wide, word) = if form == Form::Sign { (Srai, Sraiw) } else { (Srli, Srliw) };
        if let Some(left) = self.sole(x, Op::Shl).filter(|left| self.shift_count(left) == Some(count))
            && let Some(narrow @ (Type::I8 | Type::I16 | Type::I32)) = Type::integer(ty.bits().wrapping_sub(count))
        {
            let source = self.register(left.args[0]);
            return (self.extension(source, narrow, form), form);
        }
        if self.has_form(x, form) || count >= ty.bits() {
            return (immediate(wide, self.extended(x, form), count), form);
        }
        let x = self.register(x);
        match ty {
            Type::I32 if count > 0 => (immediate(word, x, count), form),
            _ => (self.field(x, count, ty.bits() - count, form), form),
        }
    }
}
