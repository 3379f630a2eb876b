//! Rules for loads, stores and atomics, over one address matcher.

use rvjit_abi::Register;

use super::{Form, Selected, Selector, binary, fits_12_bits, immediate, unary};
use crate::ir::{AtomicOp, Node, Op, Ordering, Type, Value};
use crate::machine::Opcode::{self, *};
use crate::machine::{Inst, Operand, Place};

/// A pointer plus a multiple of 4096, computed once for the accesses that twelve bits would not reach.
#[derive(Clone, Copy)]
pub struct Anchor {
    base: Value,
    distance: i64,
    register: Operand,
}

const MOST_ANCHORS: usize = 32;
/// A pointer gets anchors if it has this many far accesses, or one in a loop.
const FEWEST_ANCHORED: u8 = 3;
/// The parts of a load wait for its store in registers, so only a few loads may be waiting.
const MOST_PIECEMEAL: usize = 2;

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
        // An access that is left on a shared sum is there so that the sum's operand can die.
        if let Some((base, more)) = self.sole(address, Op::Offset).and_then(|node| self.with_constant(node)) {
            (address, offset, node) = (base, offset.wrapping_add(more), self.node(base));
        }
        let place = match node.op {
            Op::Slot => Place::Slot(node.slot()),
            Op::Symbol => match self.symbol_register(node.symbol()) {
                Some(base) => return self.displaced(base, offset.wrapping_add(node.immediate()), slack),
                None => self.symbol_place(node.symbol()),
            },
            _ => {
                let base = self.register(address);
                return self.anchored(address, offset, slack).unwrap_or_else(|| self.displaced(base, offset, slack));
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

    /// An anchor of `base` and a 12-bit offset from it, if one is needed and pays.
    #[inline]
    fn anchored(&mut self, base: Value, offset: i64, slack: u32) -> Option<(Operand, i32)> {
        let low = offset << 52 >> 52;
        if low == offset
            || !fits_12_bits(low + i64::from(slack))
            || !matches!(self.node(base).op, Op::Param | Op::Load | Op::Call)
        {
            return None;
        }
        let distance = offset.wrapping_sub(low);
        if let Some(known) = self.state.anchors.iter().find(|anchor| (anchor.base, anchor.distance) == (base, distance))
        {
            return Some((known.register, low as i32));
        }
        let is_invariant = !self.cfg.contains(self.region, self.function.homes[base]);
        let pays = is_invariant || self.state.demand.far_accesses(base) >= FEWEST_ANCHORED;
        (pays && self.state.anchors.len() < MOST_ANCHORS).then(|| {
            let register = self.new_register(false);
            self.state.anchors.push(Anchor { base, distance, register });
            (register, low as i32)
        })
    }

    /// Computes the anchors of a value whose definition is selected next.
    #[inline]
    pub(super) fn define_anchors(&mut self, base: Value) {
        while let Some(index) = self.state.anchors.iter().position(|anchor| anchor.base == base) {
            let Anchor { distance, register, .. } = self.state.anchors.swap_remove(index);
            let inst = Inst::binary(Add, register, self.own_register(base), self.integer(distance));
            self.push(inst);
        }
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
        if access.align < bytes
            && let Some(first) = self.piecemeal(node.args[1], access.align)
        {
            for (index, at) in (first..).zip(parts) {
                self.push(Inst::store(store_opcode(part), Operand::virtual_register(index), base, offset + at as i32));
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

    /// If `value` is loaded in parts of `align` bytes just to be stored, the first of the registers for them.
    fn piecemeal(&mut self, value: Value, align: u32) -> Option<usize> {
        let load = self.sole(value, Op::Load).filter(|load| load.access().align == align && !load.access().volatile)?;
        if self.function.homes[value] != self.block || self.state.piecemeal.len() == MOST_PIECEMEAL {
            return None;
        }
        let first = self.routine.virtuals.len();
        for _ in 0..load.ty.bytes() / align {
            self.state.registers[value] = self.new_register(false);
        }
        self.state.piecemeal.push((value, first));
        Some(first)
    }

    /// Loads the parts of `value` if a store has asked for them, and gives whether one has.
    #[inline]
    pub(super) fn load_piecemeal(&mut self, value: Value) -> bool {
        let Some(index) = self.state.piecemeal.iter().position(|waiting| waiting.0 == value) else { return false };
        let (first, node) = (self.state.piecemeal.swap_remove(index).1, self.node(value));
        let (access, bytes) = (node.access(), node.ty.bytes());
        let (base, offset) = self.address(node.args[0], access.offset, bytes - access.align);
        for (index, at) in (first..).zip((0..bytes).step_by(access.align as usize)) {
            let op = load_opcode(integer_of(access.align), Form::Zero);
            self.push(Inst::immediate(op, Operand::virtual_register(index), base, offset + at as i32));
        }
        true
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
