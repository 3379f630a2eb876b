//! Constants and fixed addresses. Each is a virtual register with a recipe in place of a definition; the
//! allocator decides where to build it and whether to keep it.

use rvjit_abi::{CONTEXT_REGISTER, CONTEXT_SYMBOL, Register, STACK_POINTER_SYMBOL, THREAD_POINTER_SYMBOL};

use super::{Selector, binary, fits_12_bits, immediate};
use crate::ir::{Node, Op, Span, Symbol, Type};
use crate::machine::Opcode::{self, *};
use crate::machine::{ADDRESS_SCRATCH, Inst, Operand, Place, materialise};

/// A constant that takes more steps than this is loaded from the literals.
const MOST_STEPS: usize = 3;
/// A larger offset could take a symbol's address out of reach of the code.
const MOST_OFFSET: u64 = 1 << 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Number(Type, i64),
    Address(Operand, i32),
}

impl Selector<'_> {
    /// The register of a node that belongs to no block.
    pub(super) fn floating(&mut self, node: &Node) -> Operand {
        let (place, offset) = match node.op {
            Op::Const if node.ty.is_float() => return self.constant(Key::Number(node.ty, node.immediate())),
            Op::Const => return self.integer(node.immediate()),
            Op::Slot if node.detail == Node::CONFINED => (Place::Confined(node.slot()), node.immediate()),
            Op::Slot => (Place::Slot(node.slot()), node.immediate()),
            _ => match self.symbol_register(node.symbol()) {
                Some(register) => return self.plus(register, node.immediate()),
                None => (self.symbol_place(node.symbol()), node.immediate()),
            },
        };
        self.place_address(place, offset)
    }

    /// The register that a reserved symbol stands for.
    #[inline]
    pub(super) fn symbol_register(&mut self, symbol: Symbol) -> Option<Operand> {
        let register = match &*self.declarations.symbols[symbol].name {
            CONTEXT_SYMBOL => CONTEXT_REGISTER,
            STACK_POINTER_SYMBOL => Register::SP,
            THREAD_POINTER_SYMBOL => Register::TP,
            _ => return None,
        };
        self.routine.reserved.insert(register);
        Some(register.into())
    }

    pub(super) fn symbol_place(&self, symbol: Symbol) -> Place {
        if self.declarations.symbols[symbol].is_final() { Place::Symbol(symbol) } else { Place::Got(symbol) }
    }

    /// Whether an instruction may name `place` plus `offset` as one operand.
    pub(super) fn reaches(place: Place, offset: i64) -> bool {
        match place {
            Place::Got(_) => false,
            _ => offset.unsigned_abs() < MOST_OFFSET,
        }
    }

    /// The address of a place, or for `Place::Got` the address that it holds, plus an offset.
    pub(super) fn place_address(&mut self, place: Place, offset: i64) -> Operand {
        self.needs_frame |= Operand::from(place).is_in_frame();
        if offset == 0 || Self::reaches(place, offset) {
            return self.constant(Key::Address(place.into(), offset as i32));
        }
        let base = self.constant(Key::Address(place.into(), 0));
        self.plus(base, offset)
    }

    fn plus(&mut self, base: Operand, offset: i64) -> Operand {
        if offset == 0 {
            return base;
        }
        let inst =
            if fits_12_bits(offset) { immediate(Addi, base, offset) } else { binary(Add, base, self.integer(offset)) };
        self.temporary(inst)
    }

    #[inline]
    pub(super) fn integer(&mut self, bits: i64) -> Operand {
        if bits == 0 { Operand::ZERO } else { self.constant(Key::Number(Type::WORD, bits)) }
    }

    fn constant(&mut self, key: Key) -> Operand {
        let rd = Operand::virtual_register(self.routine.virtuals.len());
        let (known, asker) = self.state.constants.entry(key).or_insert((rd, self.block));
        let (known, asker) = (*known, std::mem::replace(asker, self.block));
        if known != rd {
            self.state.sharing.is_due |= asker == self.block && !self.in_loop() && self.is_costly(known);
            return known;
        }
        let start = self.routine.recipes.len();
        match key {
            Key::Number(Type::F32, bits) => self.float_recipe(rd, bits, FmvWX, Flw),
            Key::Number(Type::F64, bits) => self.float_recipe(rd, bits, FmvDX, Fld),
            Key::Number(_, bits) => self.integer_recipe(rd, bits),
            Key::Address(place, offset) => {
                let op = if matches!(place.as_place(), Some(Place::Got(_))) { Ld } else { Addi };
                self.routine.recipes.push(Inst::immediate(op, rd, place, offset));
            }
        }
        let float = matches!(key, Key::Number(ty, _) if ty.is_float());
        self.routine
            .virtuals
            .push(crate::machine::Virtual { float, recipe: Span::new(start..self.routine.recipes.len()) });
        rd
    }

    fn integer_recipe(&mut self, rd: Operand, bits: i64) {
        if fits_12_bits(bits) {
            return self.routine.recipes.push(Inst::immediate(Addi, rd, Operand::ZERO, bits as i32));
        }
        let steps = materialise(bits, self.cpu);
        if steps.len() > MOST_STEPS {
            return self.literal_recipe(Ld, rd, bits);
        }
        let mut so_far = Operand::ZERO;
        for (op, imm) in steps {
            self.routine.recipes.push(Inst::immediate(op, rd, std::mem::replace(&mut so_far, rd), imm));
        }
    }

    fn float_recipe(&mut self, rd: Operand, bits: i64, transfer: Opcode, load: Opcode) {
        match materialise(bits, self.cpu)[..] {
            _ if bits == 0 => self.routine.recipes.push(Inst::immediate(transfer, rd, Operand::ZERO, 0)),
            [(op, imm)] => self.routine.recipes.extend([
                Inst::immediate(op, ADDRESS_SCRATCH, Operand::ZERO, imm),
                Inst::immediate(transfer, rd, ADDRESS_SCRATCH, 0),
            ]),
            _ => self.literal_recipe(load, rd, bits),
        }
    }

    fn literal_recipe(&mut self, load: Opcode, rd: Operand, bits: i64) {
        let place = Place::Literal(self.routine.literals.len() as u32);
        self.routine.literals.push(bits as u64);
        self.routine.recipes.push(Inst::immediate(load, rd, place, 0));
    }
}
