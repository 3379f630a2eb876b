//! The instructions that build a frame, reach into it and take it down.

use rvjit_abi::{Cpu, Register, STACK_ALIGNMENT, WORD};

use super::Layout;
use crate::ir::{Function, Slot};
use crate::machine::Opcode::*;
use crate::machine::{ADDRESS_SCRATCH, Assembly, Helper, Inst, Label, Operand, Place, materialise};

const SP: Register = Register::SP;

/// `sp` never drops further than this without touching the stack. A frame and its callee's together then stay
/// within a page, and cannot step over the stack's guard.
const PROBE_INTERVAL: u32 = 2048;
/// Beyond this many probes, a loop makes them.
const UNROLLED_PROBES: u32 = 8;

/// Writes one function's final instructions.
pub(super) struct Expander<'a> {
    pub(super) layout: &'a Layout,
    pub(super) function: &'a Function,
    pub(super) name: &'a str,
    pub(super) cpu: Cpu,
    pub(super) assembly: &'a mut Assembly,
    /// The first of the labels, one for each guard, where a failed check goes.
    pub(super) failures: Label,
    /// The literal that holds the function's name, once a descriptor has needed it.
    pub(super) name_literal: Option<usize>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(
        layout: &'a Layout,
        function: &'a Function,
        name: &'a str,
        cpu: Cpu,
        assembly: &'a mut Assembly,
    ) -> Self {
        let failures = Label::from_raw(assembly.label_count);
        assembly.label_count += layout.guards.len() as u32;
        assembly.insts.clear();
        Self { layout, function, name, cpu, assembly, failures, name_literal: None }
    }

    pub(super) fn expand(mut self, insts: &[Inst]) {
        self.declare_secrets();
        let (mut copied, mut first_takings) = (0, self.layout.survey.first_takings.iter().peekable());
        let has_vectors = self.cpu.contains(Cpu::V);
        let [copy, fill] = [Helper::Memcpy, Helper::Memset].map(|helper| Operand::from(Place::Helper(helper)));
        let expands = |inst: &Inst| {
            inst.rs1.is_in_frame() | matches!(inst.op, Prologue | Epilogue | Allocate | GetStack | SetStack)
                || has_vectors && (inst.rs1 == copy || inst.rs1 == fill)
        };
        while let Some(run) = insts[copied..].iter().position(expands) {
            let (index, inst) = (copied + run, insts[copied + run]);
            self.assembly.insts.extend_from_slice(&insts[copied..index]);
            copied = index + 1;
            if first_takings.next_if(|&&taking| taking as usize == index).is_some() {
                self.fill_if_deferred(inst);
            }
            match (inst.op, inst.rs1.as_place()) {
                _ if inst.rs1 == copy => self.copy_bytes(),
                _ if inst.rs1 == fill => self.fill_bytes(),
                (_, Some(place)) => self.in_frame(inst, i64::from(self.layout.offset(place)) + i64::from(inst.imm)),
                (Prologue, _) => self.prologue(insts, index),
                (Epilogue, _) => self.epilogue(),
                (Allocate, _) => self.allocate(Slot::from_raw(inst.imm as u32)),
                (GetStack, _) => self.push(Inst::immediate(Addi, inst.rd, SP, 0)),
                _ => self.set_stack(),
            }
        }
        self.assembly.insts.extend_from_slice(&insts[copied..]);
        self.report_failures();
    }

    fn prologue(&mut self, insts: &[Inst], index: usize) {
        let layout = self.layout;
        self.grow_stack(layout.size);
        for (register, offset) in layout.saved.iter().copied().chain(layout.variadic()) {
            let op = if register.is_float() { Fsd } else { Sd };
            self.at(Inst::store(op, register, SP, 0), SP, offset.into());
        }
        if let Some(offset) = layout.frame_pointer {
            self.add(Register::S0, SP, offset.into());
        }
        // A frame that is built late may be built between two vector instructions.
        let is_first = || insts[..index].iter().all(|inst| inst.op == Label);
        self.fill_canaries(|| is_first() || insts.iter().all(|inst| inst.op != Vector));
    }

    fn grow_stack(&mut self, size: u32) {
        let probes = size.saturating_sub(1) / PROBE_INTERVAL;
        if probes <= UNROLLED_PROBES {
            (0..probes).for_each(|_| self.probe());
        } else {
            let again = self.new_label();
            self.add(Register::T0, SP, -i64::from(probes * PROBE_INTERVAL));
            self.push(Inst::label(again));
            self.probe();
            self.push(Inst::branch(Bne, SP, Register::T0, again));
        }
        self.add(SP, SP, -i64::from(size - probes * PROBE_INTERVAL));
    }

    fn probe(&mut self) {
        self.add(SP, SP, -i64::from(PROBE_INTERVAL));
        self.push(Inst::store(Sd, Register::ZERO, SP, 0));
    }

    fn epilogue(&mut self) {
        let layout = self.layout;
        self.check_canaries();
        if layout.dynamic {
            self.address(SP, 0);
        }
        for &(register, offset) in &layout.saved {
            let op = if register.is_float() { Fld } else { Ld };
            self.at(Inst::immediate(op, register, SP, 0), SP, offset.into());
        }
        self.add(SP, SP, layout.size.into());
    }

    /// Takes `t0` bytes from the stack, and leaves their address in `t0`.
    fn allocate(&mut self, slot: Slot) {
        let (size, top, bottom) = (Register::T0, Register::T1, Register::T5);
        let (below, above) = self.allocation_margins(slot);
        let outgoing = i64::from(self.layout.outgoing);
        let align = i64::from(self.function.slots[slot].align.max(STACK_ALIGNMENT));
        self.add(top, SP, outgoing);
        self.push(Inst::binary(Sub, bottom, top, size));
        self.add(bottom, bottom, -above);
        if align <= 2048 {
            self.push(Inst::immediate(Andi, bottom, bottom, -align as i32));
        } else {
            let shift = align.trailing_zeros() as i32;
            self.push(Inst::immediate(Srli, bottom, bottom, shift));
            self.push(Inst::immediate(Slli, bottom, bottom, shift));
        }
        self.add(bottom, bottom, -below - outgoing);
        self.descend_to(bottom);
        if self.layout.survey.guards_allocations {
            self.guard_allocation(slot, size, top);
        }
        self.add(Register::T0, SP, outgoing + below);
    }

    /// Probes by distance and not by address, so that a size that wraps around meets the stack's guard too.
    fn descend_to(&mut self, bottom: Register) {
        let (again, test, distance) = (self.new_label(), self.new_label(), ADDRESS_SCRATCH);
        self.push(Inst::jump(test));
        self.push(Inst::label(again));
        self.probe();
        self.push(Inst::label(test));
        self.push(Inst::binary(Sub, distance, SP, bottom));
        self.push(Inst::immediate(Srli, distance, distance, PROBE_INTERVAL.ilog2() as i32));
        self.push(Inst::branch(Bne, distance, Register::ZERO, again));
        self.add(SP, bottom, 0);
        // A load, since an empty allocation leaves `sp` at live data.
        self.push(Inst::immediate(Ld, distance, SP, 0));
    }

    fn set_stack(&mut self) {
        if self.layout.survey.guards_allocations {
            let (limit, outgoing) = (Register::T2, i64::from(self.layout.outgoing));
            self.add(limit, Register::T0, outgoing);
            self.check_allocations(Some(limit));
            self.add(SP, limit, -outgoing);
        } else {
            self.add(SP, Register::T0, 0);
        }
    }

    #[inline(never)]
    pub(super) fn push(&mut self, inst: Inst) {
        self.assembly.insts.push(inst);
    }

    pub(super) fn new_label(&mut self) -> Label {
        self.assembly.label_count += 1;
        Label::from_raw(self.assembly.label_count - 1)
    }

    pub(super) fn add(&mut self, rd: Register, base: Register, offset: i64) {
        if rd != base || offset != 0 {
            self.at(Inst::immediate(Addi, rd, base, 0), base, offset);
        }
    }

    /// Takes the address of an offset in the frame.
    pub(super) fn address(&mut self, rd: Register, offset: u32) {
        self.in_frame(Inst::immediate(Addi, rd, SP, 0), offset.into());
    }

    /// Emits a load, a store or an `addi` for an offset in the frame.
    #[inline]
    pub(super) fn in_frame(&mut self, inst: Inst, offset: i64) {
        let (base, distance) = self.layout.base(offset);
        self.at(inst, base, distance);
    }

    /// Emits a load, a store or an `addi` for any distance from `base`.
    #[inline]
    fn at(&mut self, inst: Inst, base: Register, offset: i64) {
        match offset {
            -2048..2048 => self.push(Inst { rs1: base.into(), imm: offset as i32, ..inst }),
            _ => self.far_from(inst, base, offset),
        }
    }

    fn far_from(&mut self, inst: Inst, base: Register, offset: i64) {
        // `sp` never holds a half-made address, below which a signal's frame would go.
        let own = inst.rd.as_register().filter(|&rd| !rd.is_float() && ![Register::ZERO, SP, base].contains(&rd));
        let scratch = own.unwrap_or(ADDRESS_SCRATCH);
        let step = offset.clamp(-2048, 2048 - i64::from(WORD));
        let rest = if (-2048..2048).contains(&(offset - step)) {
            self.push(Inst::immediate(Addi, scratch, base, step as i32));
            offset - step
        } else {
            let low = offset << 52 >> 52;
            self.constant(scratch, offset - low);
            self.push(Inst::binary(Add, scratch, scratch, base));
            low
        };
        self.push(Inst { rs1: scratch.into(), imm: rest as i32, ..inst });
    }

    pub(super) fn constant(&mut self, rd: Register, value: i64) {
        let mut source = Operand::ZERO;
        for (op, imm) in materialise(value, Cpu::empty()) {
            self.push(Inst::immediate(op, rd, source, imm));
            source = rd.into();
        }
    }
}
