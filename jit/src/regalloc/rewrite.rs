//! Writes the routine again on real registers, with the loads, stores and moves that the assignment implies.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use index_vec::IndexVec;
use rvjit_abi::{Register, RegisterSet};

use super::assign::{Assignment, Rescue};
use super::copies::Copies;
use super::links::Crossings;
use super::parallel::{ParallelMoves, emit_move};
use super::registers::{self, COMPRESSIBLE};
use super::{Allocation, Liveness, is_special};
use crate::index::Table;
use crate::ir::{Ordering, Span};
use crate::machine::Opcode::*;
use crate::machine::{ADDRESS_SCRATCH, Ending, Format, Inst, Label, Move, Operand, Place, Routine};

/// How many instructions a reload may be ahead of its use.
const RELOAD_LEAD: usize = 5;

#[derive(Default)]
pub struct Buffers {
    /// For each register: its one real register if that is all there is to know, or else its leader.
    shortcuts: Vec<Operand>,
    /// What each section inherits from its one predecessor.
    pub inherited: IndexVec<Label, Copies>,
    /// Each spill slot, under the end of the last bundle that has it.
    slots: BinaryHeap<Reverse<(u32, u32)>>,
    pub parallel: ParallelMoves,
    pub crossings: Crossings,
}

pub struct Rewriter<'a> {
    pub routine: &'a Routine,
    pub liveness: &'a Liveness,
    pub assignment: &'a mut Assignment,
    pub buffers: &'a mut Buffers,
    pub out: &'a mut Allocation,
    pub copies: Copies,
    /// Rescued registers that a call has overwritten, and those whose slots are up to date.
    stale: RegisterSet,
    saved: RegisterSet,
    /// For each stale register, the rescue that says what belongs in it.
    rescued: [usize; 64],
    next_rescue: usize,
    framed: bool,
}

pub fn run(
    routine: &Routine,
    liveness: &Liveness,
    assignment: &mut Assignment,
    buffers: &mut Buffers,
    out: &mut Allocation,
) {
    out.code.clear();
    out.sections.clear();
    out.ends.resize(routine.insts.len(), 0);
    out.links.reset(routine.links.len(), Span::default());
    (out.label_count, out.needs) = (0, routine.needs);
    out.needs.written = assignment.written;
    buffers.inherited.reset(routine.sections.len(), Copies::NONE);
    buffers.slots.clear();
    buffers.shortcuts.clear();
    buffers.shortcuts.extend(Operand::real_registers());
    buffers.shortcuts.extend(liveness.bundles.iter().map(|bundle| {
        let home = &assignment.homes[bundle.leader as usize];
        let only = home.register.filter(|_| !home.is_cut && !home.is_rescued);
        only.map_or(Operand::virtual_register(bundle.leader as usize), Operand::of)
    }));
    let (stale, saved, copies) = (RegisterSet::EMPTY, RegisterSet::EMPTY, Copies::NONE);
    let mut rewriter = Rewriter {
        routine,
        liveness,
        assignment,
        buffers,
        out,
        copies,
        stale,
        saved,
        rescued: [0; 64],
        next_rescue: 0,
        framed: true,
    };
    rewriter.find_crossings();
    routine.sections.indices().for_each(|section| rewriter.section(section));
}

impl Rewriter<'_> {
    #[inline(never)]
    fn section(&mut self, label: Label) {
        let (section, start) = (&self.routine.sections[label], self.out.code.len());
        (self.copies, self.framed, self.saved) =
            (self.buffers.inherited[label], self.out.framed[label], RegisterSet::EMPTY);
        let last = self.routine.end(label) - 1;
        if label == 0 && self.framed {
            self.push(Inst::bare(Prologue, 0));
        }
        self.out.ends[section.insts.range().start] = self.out.code.len() as u32;
        for (position, inst) in
            (section.insts.start + 1..).zip(&self.routine.insts[section.insts.range().start + 1..last as usize])
        {
            let [rd, rs1, rs2] = [inst.rd, inst.rs1, inst.rs2].map(|operand| self.shortcut(operand));
            if is_special(inst.op)
                | [rd, rs1, rs2].iter().fold(false, |any, operand| any | operand.as_virtual().is_some())
            {
                self.look_closer(position, inst);
            } else {
                self.overwrite(rd.as_register().unwrap_or(Register::ZERO));
                self.push(Inst { rd, rs1, rs2, ..*inst });
            }
            self.out.ends[position as usize] = self.out.code.len() as u32;
        }
        for register in self.stale {
            if self.assignment.rescues[self.rescued[register.index()]].until > last {
                self.refresh(register);
            }
        }
        self.terminator(section.ending, last);
        self.stale = RegisterSet::EMPTY;

        self.out.sections.push(Span::new(start..self.out.code.len()));
        self.links(label);
    }

    #[inline(never)]
    fn look_closer(&mut self, position: u32, inst: &Inst) {
        match inst.op {
            Moves => self.moves(position, self.routine.group(inst)),
            Choose => self.choose(position, inst),
            Jalr => self.call(position, *inst),
            CompareExchangeW | CompareExchangeD => self.compare_exchange(inst),
            _ => self.instruction(position, *inst),
        }
    }

    fn terminator(&mut self, ending: Ending, position: u32) {
        if ending == Ending::Jump {
            return;
        }
        let mut inst = self.routine.insts[position as usize];
        self.read_operands(position, &mut inst);
        match ending {
            Ending::TailCall if self.framed => self.push(Inst::bare(Epilogue, 0)),
            // A jump through a link register would be predicted as a return.
            Ending::Computed if [Register::RA, Register::T0].map(Operand::of).contains(&inst.rs1) => {
                self.emit_move(ADDRESS_SCRATCH.into(), inst.rs1);
                inst.rs1 = ADDRESS_SCRATCH.into();
            }
            _ => {}
        }
        self.push(inst);
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) {
        self.out.code.push(inst);
    }

    fn emit_move(&mut self, to: Operand, from: Operand) {
        emit_move(self.routine, &mut self.out.code, Move { to, from });
    }

    /// A real operand, or the leader of a bundle that needs a closer look.
    #[inline]
    pub fn shortcut(&self, operand: Operand) -> Operand {
        self.buffers.shortcuts.get(operand.raw()).copied().unwrap_or(operand)
    }

    /// The register of a bundle at `point`.
    pub fn register_at(&self, bundle: usize, point: u32) -> Option<Register> {
        let home = &self.assignment.homes[bundle];
        if !home.is_cut {
            return home.register;
        }
        let segments = &self.assignment.segments[home.segments.range()];
        let segment = segments.get(segments.partition_point(|segment| segment.range.end <= point))?;
        (segment.range.start <= point).then_some(segment.register)
    }

    /// A bundle's spill slot or, for a constant, the constant.
    fn memory(&mut self, bundle: usize) -> Operand {
        if self.routine.is_constant(bundle) {
            return Operand::virtual_register(bundle);
        }
        let slot = self.assignment.homes[bundle].slot.unwrap_or_else(|| self.find_slot(bundle));
        Place::Spill(slot).into()
    }

    /// Gives a bundle the slot of one that ends before it starts, or else a new one.
    fn find_slot(&mut self, bundle: usize) -> u32 {
        let ranges = &self.liveness.ranges[self.liveness.bundles[bundle].ranges.range()];
        let (start, end) = (ranges[0].start, ranges[ranges.len() - 1].end);
        let slot = match self.buffers.slots.peek_mut() {
            // After a second return from `setjmp`, a value that had ended may be read again.
            Some(earliest) if earliest.0.0 < start && !self.routine.resumes => PeekMut::pop(earliest).0.1,
            _ => self.out.needs.spills,
        };
        self.out.needs.spills = self.out.needs.spills.max(slot + 1);
        self.buffers.slots.push(Reverse((end, slot)));
        *self.assignment.homes[bundle].slot.insert(slot)
    }

    /// Notes that `register` is about to get a new value.
    #[inline]
    pub fn overwrite(&mut self, register: Register) {
        self.stale.remove(register);
        self.saved.remove(register);
        self.copies.registers.remove(register);
    }

    /// Loads a stale register again.
    fn refresh(&mut self, register: Register) {
        let memory = self.memory(self.assignment.rescues[self.rescued[register.index()]].bundle as usize);
        self.emit_move(register.into(), memory);
        self.stale.remove(register);
    }

    /// A register that is free at `point` and not in `busy`.
    fn spare(&self, bundle: usize, point: u32, busy: RegisterSet) -> Register {
        let class = registers::class(self.routine.virtuals[bundle].float);
        // Short values take these from the other end.
        let free = || {
            let candidates = class.volatile[..COMPRESSIBLE].iter().rev().chain(&class.volatile[COMPRESSIBLE..]);
            candidates
                .copied()
                .filter(|&register| !busy.contains(register) && !self.assignment.occupancy.is_taken(register, point))
        };
        let scratch = || class.scratch.iter().copied().find(|&register| !busy.contains(register));
        let unused = free().find(|&register| !self.copies.registers.contains(register));
        unused
            .or_else(|| free().next())
            .or_else(scratch)
            .unwrap_or_else(|| unreachable!("each operand has a scratch register"))
    }

    #[inline]
    fn instruction(&mut self, position: u32, mut inst: Inst) {
        self.read_operands(position, &mut inst);
        inst.rd = self.shortcut(inst.rd);
        if let Some(bundle) = inst.rd.as_virtual() {
            return self.define(position, bundle, inst);
        }
        self.overwrite(inst.rd.as_register().unwrap_or(Register::ZERO));
        if matches!(inst.op, Allocate | SetStack) {
            self.copies = Copies::NONE;
        }
        self.push(inst);
    }

    #[inline(always)]
    fn read_operands(&mut self, position: u32, inst: &mut Inst) {
        (inst.rs1, inst.rs2) = (self.shortcut(inst.rs1), self.shortcut(inst.rs2));
        if inst.rs1.as_virtual().is_some() | inst.rs2.as_virtual().is_some() | (inst.op.format() == Format::Fused) {
            self.fetch_operands(position, inst);
        }
    }

    #[inline(never)]
    fn fetch_operands(&mut self, position: u32, inst: &mut Inst) {
        let (mut busy, format) = (RegisterSet::EMPTY, inst.op.format());
        // A float comes first, since loading one may overwrite an integer scratch register.
        inst.rs2 = self.fetch(position, inst.rs2, &mut busy);
        if let Some(bundle) = inst.rs1.as_virtual()
            && matches!(format, Format::Load | Format::Store)
            && inst.op != Jalr
            && let &[Inst { op: Addi, rs1: place, imm, .. }] = self.routine.recipe(bundle)
            && place.as_place().is_some()
            && self.register_at(bundle, position - 1).or_else(|| self.copies.find(bundle)).is_none()
        {
            (inst.rs1, inst.imm) = (place, inst.imm + imm);
        }
        inst.rs1 = self.fetch(position, inst.rs1, &mut busy);
        if format == Format::Fused {
            *inst = inst.with_rs3(self.fetch(position, self.shortcut(inst.rs3()), &mut busy));
        }
    }

    /// Has an operand in a register for the instruction at `position`, sparing the `busy` ones.
    fn fetch(&mut self, position: u32, operand: Operand, busy: &mut RegisterSet) -> Operand {
        let Some(bundle) = operand.as_virtual() else { return operand };
        let register = if let Some(register) = self.register_at(bundle, position - 1) {
            if self.stale.contains(register) {
                self.refresh(register);
                self.raise_reload(position);
            }
            register
        } else if let Some(register) = self.copies.find(bundle) {
            register
        } else {
            let (register, memory) = (self.spare(bundle, position - 1, *busy), self.memory(bundle));
            self.overwrite(register);
            self.emit_move(register.into(), memory);
            self.raise_reload(position);
            self.keep_copy(register, bundle);
            register
        };
        busy.insert(register);
        register.into()
    }

    /// If the last thing written is a reload for the instruction at `position`, moves it up so that it ends in time.
    fn raise_reload(&mut self, position: u32) {
        let (code, position) = (&mut self.out.code[..], position as usize);
        let Some((&load, earlier)) = code.split_last() else { return };
        if !matches!(load.rs1.as_place(), Some(Place::Spill(_))) || load.rd == ADDRESS_SCRATCH.into() {
            return;
        }
        let conflicts = |inst: &Inst| [inst.rd, inst.rs1, inst.rs2].contains(&load.rd) || inst.rs1 == load.rs1;
        let (mut owner, mut at) = (position, earlier.len());
        for candidate in (position.saturating_sub(RELOAD_LEAD)..=position).rev() {
            if candidate < position && is_special(self.routine.insts[candidate].op) {
                break;
            }
            let start = self.out.ends[candidate - 1] as usize;
            if earlier[start..at].iter().any(conflicts) {
                break;
            }
            (owner, at) = (candidate, start);
        }
        code[at..].rotate_right(1);
        self.out.ends[owner..position].iter_mut().for_each(|end| *end += 1);
    }

    fn keep_copy(&mut self, register: Register, bundle: usize) {
        if register != ADDRESS_SCRATCH && register != Register::ZERO {
            self.copies.add(register, bundle);
        }
    }

    fn define(&mut self, position: u32, bundle: usize, inst: Inst) {
        let own = self.register_at(bundle, position);
        let register = own.unwrap_or_else(|| self.spare(bundle, position, RegisterSet::EMPTY));
        self.overwrite(register);
        self.copies.forget_bundle(bundle);
        self.push(Inst { rd: register.into(), ..inst });
        if own.is_none() || self.framed && self.assignment.homes[bundle].writes_through {
            let memory = self.memory(bundle);
            self.emit_move(memory, register.into());
        }
        if own.is_none() {
            self.keep_copy(register, bundle);
        }
    }

    /// Where a move finds its source, which is live at `point`.
    #[inline]
    pub fn source(&mut self, from: Operand, point: u32) -> Operand {
        let Some(bundle) = self.shortcut(from).as_virtual() else { return self.shortcut(from) };
        match self.register_at(bundle, point).filter(|&register| !self.stale.contains(register)) {
            Some(register) => register.into(),
            None => self.memory(bundle),
        }
    }

    /// Adds the moves that make `step` happen between two points, each given with whether it is within the frame.
    #[inline(always)]
    pub fn add_move(&mut self, step: Move, (before, was_framed): (u32, bool), (after, is_framed): (u32, bool)) {
        let (to, source) = (self.shortcut(step.to), self.source(step.from, before));
        let Some(bundle) = to.as_virtual() else { return self.buffers.parallel.add(to, source) };
        let own = self.register_at(bundle, after);
        if let Some(register) = own {
            self.buffers.parallel.add(register.into(), source);
        }
        let writes_through = self.assignment.homes[bundle].writes_through;
        let is_in_memory =
            self.routine.is_constant(bundle) || writes_through && was_framed && self.shortcut(step.from) == to;
        if !is_in_memory && (own.is_none() || writes_through && is_framed) {
            let memory = self.memory(bundle);
            self.buffers.parallel.add(memory, source);
        }
    }

    /// Writes out the moves added so far.
    #[inline]
    pub fn flush(&mut self) {
        self.buffers.parallel.flush(self.routine, &mut self.out.code);
    }

    /// Notes what the instructions from `start` on have overwritten, and that `defined` has a new value.
    fn note_moves(&mut self, start: usize, defined: impl IntoIterator<Item = Operand>, point: u32) {
        for index in start..self.out.code.len() {
            self.overwrite(self.out.code[index].rd.as_register().unwrap_or(Register::ZERO));
        }
        for operand in defined {
            let operand = self.shortcut(operand);
            let own = operand.as_virtual().map_or(operand.as_register(), |bundle| {
                self.copies.forget_bundle(bundle);
                self.register_at(bundle, point)
            });
            self.overwrite(own.unwrap_or(Register::ZERO));
        }
    }

    fn moves(&mut self, position: u32, moves: &[Move]) {
        let rescues =
            self.assignment.rescues[self.next_rescue..].iter().take_while(|rescue| rescue.call == position + 1).count();
        for index in self.next_rescue..self.next_rescue + rescues {
            let Rescue { register, bundle, .. } = self.assignment.rescues[index];
            let (bundle, is_saved) = (bundle as usize, self.saved.contains(register));
            if !is_saved && !self.routine.is_constant(bundle) && !self.assignment.homes[bundle].writes_through {
                let memory = self.memory(bundle);
                self.emit_move(memory, register.into());
            }
        }
        let start = self.out.code.len();
        moves.iter().for_each(|&step| self.add_move(step, (position - 1, self.framed), (position, self.framed)));
        self.flush();
        if matches!(self.routine.insts[position as usize + 1], Inst { op: Jalr, rd, .. } if rd != Operand::ZERO) {
            // The call leaves nothing to keep track of.
            return;
        }
        self.note_moves(start, moves.iter().map(|step| step.to), position);
        // What came in a register and went to memory is still there.
        for step in moves {
            if let (Some(bundle), Some(register)) = (self.shortcut(step.to).as_virtual(), step.from.as_register())
                && !self.assignment.occupancy.is_taken(register, position)
                && self.register_at(bundle, position).is_none()
            {
                self.keep_copy(register, bundle);
            }
        }
    }

    fn call(&mut self, position: u32, inst: Inst) {
        (self.copies, self.stale) = (Copies::NONE, RegisterSet::EMPTY);
        while let Some(rescue) = self.assignment.rescues.get(self.next_rescue).filter(|rescue| rescue.call == position)
        {
            self.stale.insert(rescue.register);
            self.rescued[rescue.register.index()] = self.next_rescue;
            self.next_rescue += 1;
        }
        self.saved = self.stale;
        self.push(inst);
    }

    fn new_label(&mut self) -> Label {
        self.out.label_count += 1;
        Label::from_raw(self.out.label_count - 1)
    }

    /// Branches over the arm that is not wanted. One arm needs no code, or goes first, whenever that is safe.
    fn choose(&mut self, position: u32, inst: &Inst) {
        let (choice, mut test) = (self.routine.choices[inst.imm as usize], *inst);
        self.read_operands(position, &mut test);
        let start = self.out.code.len();
        let [first, second] = choice.arms.map(|from| {
            let start = self.out.code.len();
            self.add_move(Move { to: inst.rd, from }, (position - 1, self.framed), (position, self.framed));
            self.flush();
            self.out.code.len() - start
        });
        let spoils = |arm: &[Inst], other: &[Inst]| {
            arm.iter().any(|inst| {
                let read = |other: &Inst| other.rs1 == inst.rd || other.rs2 == inst.rd;
                inst.rd == Operand::ZERO || inst.rs1.as_place().is_some() || read(&test) || other.iter().any(read)
            })
        };
        let (first_arm, second_arm) = self.out.code[start..].split_at(first);
        let (first_spoils, second_spoils) = (spoils(first_arm, second_arm), spoils(second_arm, first_arm));
        let end = self.new_label();
        let branch = |op, target| Inst::branch(op, test.rs1, test.rs2, target);
        if second == 0 || first > 0 && first_spoils && !second_spoils {
            self.out.code[start..].rotate_left(first);
            self.out.code.insert(start + second, branch(choice.branch.inverse(), end));
        } else if !first_spoils {
            self.out.code.insert(start + first, branch(choice.branch, end));
        } else {
            let other = self.new_label();
            self.out.code.splice(start + first..start + first, [Inst::jump(end), Inst::label(other)]);
            self.out.code.insert(start, branch(choice.branch.inverse(), other));
        }
        self.push(Inst::label(end));
        self.note_moves(start, [inst.rd], position);
    }

    /// The loop has no spill in it, and at most sixteen instructions, so it is sure to make progress.
    fn compare_exchange(&mut self, inst: &Inst) {
        let (load, store) = if inst.op == CompareExchangeW { (LrW, ScW) } else { (LrD, ScD) };
        let (acquire, release) = match Ordering::ALL[inst.imm as usize] {
            Ordering::Relaxed => (0b00, 0b00),
            Ordering::Acquire => (0b10, 0b00),
            Ordering::Release => (0b00, 0b01),
            Ordering::AcquireRelease => (0b10, 0b01),
            Ordering::Sequential => (0b11, 0b01),
        };
        let (again, done) = (self.new_label(), self.new_label());
        self.out.code.extend([
            Inst::label(again),
            Inst::new(load, Register::T3, Register::T0, Register::ZERO, acquire),
            Inst::branch(Bne, Register::T3, Register::T1, done),
            Inst::new(store, ADDRESS_SCRATCH, Register::T0, Register::T2, release),
            Inst::branch(Bne, ADDRESS_SCRATCH, Register::ZERO, again),
            Inst::label(done),
        ]);
        self.copies = Copies::NONE;
    }
}
