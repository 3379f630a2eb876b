//! Rules for loads, stores and atomics, over one address matcher.

use rvjit_abi::Register;

use super::{Form, Selected, Selector, binary, fits_12_bits, immediate, unary};
use crate::ir::{AtomicOp, Node, Op, Ordering, Type, Value};
use crate::machine::Opcode::{self, *};
use crate::machine::{Inst, Operand, Place};

fn load_opcode(ty: Type, form: Form) -> Opcode {
    match (ty, form) {
        (Type::F32, _) => Flw,
        (Type::F64, _) => Fld,
        (Type::I8, Form::Sign) => Lb,
        (Type::I1 | Type::I8, _) => Lbu,
        (Type::I16, Form::Sign) => Lh,
        (Type::I16, _) => Lhu,
        (Type::I32, Form::Zero) => Lwu,
        (Type::I32, _) => Lw,
        _ => Ld,
    }
}

pub fn store_opcode(ty: Type) -> Opcode {
    match ty {
        Type::F32 => Fsw,
        Type::F64 => Fsd,
        Type::I8 => Sb,
        Type::I16 => Sh,
        Type::I32 => Sw,
        _ => Sd,
    }
}

fn integer_of(bytes: u32) -> Type {
    Type::integer(8 * bytes).unwrap_or(Type::WORD)
}

/// The `aq` and `rl` bits.
fn ordering_bits(ordering: Ordering) -> i32 {
    match ordering {
        Ordering::Relaxed => 0b00,
        Ordering::Acquire => 0b10,
        Ordering::Release => 0b01,
        Ordering::AcquireRelease | Ordering::Sequential => 0b11,
    }
}

impl Selector<'_> {
    /// A base and an offset for `address + offset`. The offset leaves room to add `slack`.
    fn address(&mut self, mut address: Value, offset: i32, slack: u32) -> (Operand, i32) {
        let mut offset = i64::from(offset);
        let mut node = self.node(address);
        if node.op == Op::Offset
            && let Some((base, more)) = self.with_constant(node)
            && (fits_12_bits(offset.wrapping_add(more)) || self.sole(address, Op::Offset).is_some())
        {
            (address, offset, node) = (base, offset.wrapping_add(more), self.node(base));
        }
        let place = match node.op {
            Op::Slot => Place::Slot(node.slot()),
            Op::Symbol => self.symbol_place(node.symbol()),
            _ => {
                let base = self.register(address);
                return self.displaced(base, offset, slack);
            }
        };
        let offset = offset.wrapping_add(node.immediate());
        // In a loop, and for the parts of a misaligned access, a symbol's address can stay in a register.
        if Self::reaches(place, offset) && (node.op == Op::Slot || !self.in_loop() && slack == 0) {
            self.needs_frame |= node.op == Op::Slot;
            return (place.into(), offset as i32);
        }
        let near = if fits_12_bits(offset) && fits_12_bits(offset + i64::from(slack)) { offset } else { 0 };
        (self.place_address(place, offset - near), near as i32)
    }

    /// A base and a 12-bit offset for `base + offset`.
    pub(super) fn displaced(&mut self, base: Operand, offset: i64, slack: u32) -> (Operand, i32) {
        let fits = |low: i64| fits_12_bits(low) && fits_12_bits(low + i64::from(slack));
        if fits(offset) {
            return (base, offset as i32);
        }
        let first = offset.clamp(-2048, 2040);
        let (inst, low) = if fits(offset - first) {
            (immediate(Addi, base, first), offset - first)
        } else {
            let low = Some(offset << 52 >> 52).filter(|&low| fits(low)).unwrap_or(0);
            (binary(Add, base, self.integer(offset.wrapping_sub(low))), low)
        };
        (self.temporary(inst), low as i32)
    }

    pub(super) fn load(&mut self, node: &Node, form: Form) -> Selected {
        let (access, bytes) = (node.access(), node.ty.bytes());
        let (base, offset) = self.address(node.args[0], access.offset, bytes.saturating_sub(access.align));
        if access.align >= bytes {
            return (immediate(load_opcode(node.ty, form), base, offset), form);
        }
        // Some cores trap on a misaligned access, so it is made in aligned parts.
        let (part, last) = (integer_of(access.align), bytes - access.align);
        let mut whole = immediate(load_opcode(part, Form::Zero), base, offset);
        for at in (access.align..bytes).step_by(access.align as usize) {
            let so_far = self.temporary(whole);
            let op = load_opcode(part, if at == last && form == Form::Sign { Form::Sign } else { Form::Zero });
            let loaded = self.temporary(immediate(op, base, offset + at as i32));
            whole = binary(Or, self.temporary(immediate(Slli, loaded, 8 * at)), so_far);
        }
        match node.ty {
            Type::F32 => (unary(FmvWX, self.temporary(whole)), form),
            Type::F64 => (unary(FmvDX, self.temporary(whole)), form),
            _ => (whole, form),
        }
    }

    pub(super) fn store(&mut self, node: &Node) {
        let (access, stored) = (node.access(), self.node(node.args[1]));
        let bytes = stored.ty.bytes();
        let (base, offset) = self.address(node.args[0], access.offset, bytes.saturating_sub(access.align));
        let part = integer_of(bytes.min(access.align));
        let parts = (0..bytes).step_by(part.bytes() as usize);
        if stored.op == Op::Const {
            for at in parts {
                let bits = self.integer(part.signed(stored.immediate() >> (8 * at)));
                self.push(Inst::store(store_opcode(part), bits, base, offset + at as i32));
            }
            return;
        }
        let mut whole = self.register(node.args[1]);
        if access.align >= bytes {
            return self.push(Inst::store(store_opcode(stored.ty), whole, base, offset));
        }
        if stored.ty.is_float() {
            whole = self.temporary(unary(FmvXD, whole));
        }
        for at in parts {
            let bits = if at == 0 { whole } else { self.temporary(immediate(Srli, whole, 8 * at)) };
            self.push(Inst::store(store_opcode(part), bits, base, offset + at as i32));
        }
    }

    pub(super) fn atomic(&mut self, node: &Node, rd: Operand) {
        let [word, wide] = match node.atomic_op() {
            AtomicOp::Swap => [AmoswapW, AmoswapD],
            AtomicOp::Add => [AmoaddW, AmoaddD],
            AtomicOp::And => [AmoandW, AmoandD],
            AtomicOp::Or => [AmoorW, AmoorD],
            AtomicOp::Xor => [AmoxorW, AmoxorD],
            AtomicOp::SMin => [AmominW, AmominD],
            AtomicOp::SMax => [AmomaxW, AmomaxD],
            AtomicOp::UMin => [AmominuW, AmominuD],
            AtomicOp::UMax => [AmomaxuW, AmomaxuD],
        };
        let [address, operand] = [0, 1].map(|index| self.register(node.args[index]));
        let op = if node.ty == Type::I32 { word } else { wide };
        self.push(Inst::new(op, rd, address, operand, ordering_bits(node.ordering())));
    }

    pub(super) fn compare_exchange(&mut self, node: &Node, rd: Operand) {
        let [address, expected, replacement] = node.args;
        let operands = [self.register(address), self.extended(expected, Form::Sign), self.register(replacement)];
        self.moves([Register::T0, Register::T1, Register::T2].map(Operand::of).into_iter().zip(operands));
        let op = if node.ty == Type::I32 { CompareExchangeW } else { CompareExchangeD };
        self.push(Inst::bare(op, node.ordering() as i32));
        self.moves([(rd, Register::T3.into())]);
    }

    pub(super) fn fence(&mut self, ordering: Ordering) {
        const READS: i32 = 0b10;
        const WRITES: i32 = 0b01;
        // Acquire-release could be `fence.tso`, which traps on some cores.
        let (before, after) = match ordering {
            Ordering::Relaxed => return,
            Ordering::Acquire => (READS, READS | WRITES),
            Ordering::Release => (READS | WRITES, WRITES),
            Ordering::AcquireRelease | Ordering::Sequential => (READS | WRITES, READS | WRITES),
        };
        self.push(Inst::bare(Fence, before << 4 | after));
    }

    pub(super) fn opaque(&mut self, value: Value, rd: Operand) {
        if self.state.demand.uses(value) > 0 {
            let from = self.extended(self.node(value).args[0], self.form(value));
            self.moves([(rd, from)]);
        } else {
            // The operand is still computed, which is the point of such a node.
            self.register(self.node(value).args[0]);
        }
    }
}
