//! What the register of a narrow integer holds above the integer's own bits.
//!
//! Each value has one form, chosen from its users' wishes. Its definition delivers that form, extending its
//! result if its rule does not; a user that needs another form extends a copy. An `I1` is always 0 or 1.

use rvjit_abi::Cpu;

use super::demand::Wishes;
use super::{Selected, Selector, binary, immediate, unary};
use crate::ir::{Block, Extension, Flags, Node, Op, Type, Value};
use crate::machine::Opcode::*;
use crate::machine::{Inst, Operand};

/// How far [`Selector::width`] looks through operands.
const WIDTH_DEPTH: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Any,
    Sign,
    Zero,
}

impl From<Extension> for Form {
    fn from(extension: Extension) -> Self {
        match extension {
            Extension::None => Self::Any,
            Extension::Sign => Self::Sign,
            Extension::Zero => Self::Zero,
        }
    }
}

impl Form {
    /// A constant of type `ty`, as a register of this form holds it.
    pub fn apply(self, ty: Type, bits: i64) -> i64 {
        match self {
            Self::Any => bits,
            Self::Sign => ty.signed(bits),
            Self::Zero => ty.unsigned(bits) as i64,
        }
    }
}

/// The form of a result, given its users' wishes, where nothing else decides it.
const fn usual_form(op: Op, ty: Type, wishes: Wishes) -> Option<Form> {
    let (word, only_zero) = (matches!(ty, Type::I32), wishes.bits() == Wishes::ZERO.bits());
    Some(match op {
        _ if matches!(ty, Type::I1) => Form::Zero,
        _ if !matches!(ty, Type::I8 | Type::I16 | Type::I32) => Form::Any,
        Op::Const | Op::SExt | Op::Atomic | Op::CompareExchange => Form::Sign,
        Op::ZExt => Form::Zero,
        Op::Call | Op::Result => return None,
        Op::Load if word && only_zero => Form::Zero,
        Op::Load if word => Form::Sign,
        Op::Load if wishes.is_empty() => Form::Zero,
        _ if wishes.is_empty() => Form::Any,
        _ if word && only_zero => return None,
        _ if word || wishes.difference(Wishes::EITHER).bits() == Wishes::SIGN.bits() => Form::Sign,
        _ => Form::Zero,
    })
}

/// The same as a table, since it is asked for most operands and its branches cannot be predicted.
static USUAL_FORMS: [[[Option<Form>; 8]; Type::ALL.len()]; Op::ALL.len()] = {
    let (mut forms, mut index) = ([[[None; 8]; Type::ALL.len()]; Op::ALL.len()], 0);
    while index < 8 * Type::ALL.len() * Op::ALL.len() {
        let (op, ty, wishes) = (index / 8 / Type::ALL.len(), index / 8 % Type::ALL.len(), index % 8);
        forms[op][ty][wishes] = usual_form(Op::ALL[op], Type::ALL[ty], Wishes::from_bits_retain(wishes as u8));
        index += 1;
    }
    forms
};

impl Selector<'_> {
    #[inline(always)]
    pub(super) fn form(&self, value: Value) -> Form {
        let (node, wishes) = (self.node(value), self.state.demand.wishes(value));
        let usual = USUAL_FORMS[node.op as usize][node.ty as usize][usize::from(wishes.bits() % 8)];
        usual.filter(|_| value >= self.state.demand.end_of_params).unwrap_or_else(|| self.unusual_form(value, usual))
    }

    fn unusual_form(&self, value: Value, usual: Option<Form>) -> Form {
        let (node, signatures) = (self.node(value), &self.declarations.signatures);
        match node.op {
            Op::Param if self.function.homes[value] == Block::ENTRY && (Type::I8..=Type::I32).contains(&node.ty) => {
                signatures[self.function.signature].params[node.param_index()].extension.into()
            }
            _ if let Some(usual) = usual => usual,
            Op::Call => signatures[node.signature()].results[0].extension.into(),
            Op::Result => {
                signatures[self.node(node.args[0]).signature()].results[usize::from(node.detail)].extension.into()
            }
            _ if self.is_non_negative(value) => Form::Sign,
            _ => Form::Any,
        }
    }

    /// Whether a register that holds `value` in the form `given` also holds it in the form `wanted`.
    #[inline]
    pub(super) fn satisfies(&self, value: Value, given: Form, wanted: Form) -> bool {
        wanted == Form::Any || given == wanted || given != Form::Any && self.is_non_negative(value)
    }

    /// Whether `value` is at hand in `form`, at no cost.
    #[inline]
    pub(super) fn has_form(&self, value: Value, form: Form) -> bool {
        let node = self.node(value);
        node.ty > Type::I32 || node.op == Op::Const || self.satisfies(value, self.form(value), form)
    }

    /// A register that holds `value` in `form`.
    #[inline]
    pub(super) fn extended(&mut self, value: Value, form: Form) -> Operand {
        let node = self.node(value);
        if node.ty > Type::I32 || form == Form::Any {
            return self.register(value);
        }
        if node.op == Op::Const {
            return self.integer(form.apply(node.ty, node.immediate()));
        }
        let register = self.register(value);
        if self.satisfies(value, self.form(value), form) {
            return register;
        }
        let inst = self.extension(register, node.ty, form);
        self.temporary(inst)
    }

    /// The form in which two values are cheapest to compare without regard to sign.
    pub(super) fn common_form(&self, x: Value, y: Value) -> Form {
        let (usual, other) =
            if self.function.ty(x) >= Type::I32 { (Form::Sign, Form::Zero) } else { (Form::Zero, Form::Sign) };
        let both = |form| self.has_form(x, form) && self.has_form(y, form);
        if !both(usual) && both(other) { other } else { usual }
    }

    /// Extends the low bits of `x`. The truth value that `Form::Sign` extends must be 0 or 1.
    pub(super) fn extension(&mut self, x: Operand, ty: Type, form: Form) -> Inst {
        match (ty, form) {
            (Type::I1, Form::Sign) => binary(Sub, Operand::ZERO, x),
            (Type::I1 | Type::I8, Form::Zero) => immediate(Andi, x, ty.unsigned(-1) as i32),
            (Type::I32, Form::Sign) => unary(Addiw, x),
            (Type::I32, Form::Zero) if self.has(Cpu::ZBA) => binary(AddUw, x, Operand::ZERO),
            (Type::I8, Form::Sign) if self.has(Cpu::ZBB) => unary(SextB, x),
            (Type::I16, Form::Sign) if self.has(Cpu::ZBB) => unary(SextH, x),
            (Type::I16, Form::Zero) if self.has(Cpu::ZBB) => unary(ZextH, x),
            _ => self.field(x, 0, ty.bits(), form),
        }
    }

    /// Extracts `len` bits of `x`, from bit `start` up.
    pub(super) fn field(&mut self, x: Operand, start: u32, len: u32, form: Form) -> Inst {
        let raised = self.temporary(immediate(Slli, x, 64 - start - len));
        immediate(if form == Form::Sign { Srai } else { Srli }, raised, 64 - len)
    }

    /// The operand whose register already holds `value` in its form.
    #[inline(always)]
    pub(super) fn same_register(&self, value: Value) -> Option<Value> {
        let node = self.node(value);
        let x = node.args[0];
        let same = match node.op {
            Op::Bitcast => node.ty.is_float() == self.function.ty(x).is_float(),
            Op::SExt => self.function.ty(x) != Type::I1 && self.has_form(x, Form::Sign) && self.node(x).op != Op::Const,
            Op::ZExt if node.flags.contains(Flags::EXACT) => self.form(x) != Form::Any,
            Op::ZExt => self.satisfies(x, self.form(x), Form::Zero),
            Op::Trunc => self.truncation_is_free(node, self.form(value)),
            // Any other operand may owe its form to a broken promise.
            Op::Freeze => match self.form(value) {
                form if self.node(x).op == Op::Load => self.has_form(x, form),
                form => form == Form::Any || node.ty == Type::I1,
            },
            _ => false,
        };
        same.then_some(x)
    }

    fn truncation_is_free(&self, node: &Node, form: Form) -> bool {
        let (x, bits) = (node.args[0], node.ty.bits());
        let given = if self.function.ty(x) == Type::WORD { form } else { self.form(x) };
        match form {
            Form::Any => true,
            _ if given == Form::Any => false,
            // Logic can absorb a truth value whose promise is broken, but only if that is still 0 or 1.
            _ if node.ty == Type::I1 => self.width(x) <= bits,
            Form::Zero => node.flags.contains(Flags::NUW) || self.width(x) <= bits,
            Form::Sign => {
                given == Form::Sign && (node.flags.contains(Flags::NSW) || self.is_sign_extended(x, bits))
                    || node.flags.contains(Flags::NSW | Flags::NUW)
                    || self.width(x) < bits
            }
        }
    }

    /// Whether `value` equals the sign extension of its low `bits`.
    fn is_sign_extended(&self, value: Value, bits: u32) -> bool {
        let node = self.node(value);
        match node.op {
            Op::SExt => self.function.ty(node.args[0]).bits() <= bits,
            Op::AShr => self.shift_count(node).is_some_and(|count| count + bits >= node.ty.bits()),
            _ => false,
        }
    }

    pub(super) fn is_non_negative(&self, value: Value) -> bool {
        self.width(value) < self.function.ty(value).bits()
    }

    /// How many low bits of an integer may be set.
    pub(super) fn width(&self, value: Value) -> u32 {
        self.width_within(value, WIDTH_DEPTH)
    }

    fn width_within(&self, value: Value, depth: u32) -> u32 {
        let node = self.node(value);
        let bits = node.ty.bits();
        let of = |index: usize| self.width_within(node.args[index], depth - 1);
        let width = match node.op {
            Op::Const => u64::BITS - node.ty.unsigned(node.immediate()).leading_zeros(),
            Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes => 7,
            _ if depth == 0 => bits,
            Op::ZExt | Op::Trunc => of(0),
            Op::And | Op::UMin => of(1).min(of(0)),
            Op::Or | Op::Xor | Op::UMax => of(0).max(of(1)),
            Op::Select => of(1).max(of(2)),
            Op::Add => of(0).max(of(1)) + 1,
            Op::LShr => of(0).saturating_sub(self.shift_count(node).unwrap_or(0)),
            Op::Shl => self.shift_count(node).map_or(bits, |count| of(0) + count),
            Op::URem if self.function.constant(node.args[1]).is_some_and(|divisor| divisor != 0) => of(1),
            _ => bits,
        };
        width.min(bits)
    }

    pub(super) fn truncate(&mut self, node: &Node, form: Form) -> Selected {
        let (x, inner) = (node.args[0], self.node(node.args[0]));
        if self.sole(x, inner.op).is_some() {
            match (inner.op, node.ty) {
                (Op::Add | Op::Sub | Op::Mul, Type::I32) => return self.ring_operation(inner, Type::I32, form),
                (Op::LShr | Op::AShr, Type::I16 | Type::I32) => {
                    if let Some(count) = self.shift_count(inner).filter(|count| count + node.ty.bits() == 64) {
                        let op = if form == Form::Sign { Srai } else { Srli };
                        return (immediate(op, self.register(inner.args[0]), count), form);
                    }
                }
                _ => {}
            }
        }
        let x = self.register(x);
        (self.extension(x, node.ty, form), form)
    }

    pub(super) fn extend(&mut self, node: &Node) -> Selected {
        let (x, from) = (self.register(node.args[0]), self.function.ty(node.args[0]));
        let form = if node.op == Op::SExt { Form::Sign } else { Form::Zero };
        // Either extension serves a non-negative `I32`, and this one compresses.
        let cheapest = if from == Type::I32 && node.flags.contains(Flags::EXACT) { Form::Sign } else { form };
        (self.extension(x, from, cheapest), form)
    }
}
