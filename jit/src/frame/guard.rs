//! The instructions that fill and check canaries.
//!
//! Each buffer of the fixed frame has its own secret, and dynamic allocations derive theirs from one more. A
//! secret is loaded afresh for every fill and check, and is never stored but as the canary itself.

use std::cell::LazyCell;
use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

use rvjit_abi::{Cpu, Register, WORD};
use rvjit_rt::canary::{Routine, Routines, SECRET_MASK, record};

use super::expand::Expander;
use super::layout::slot_name;
use super::{CanaryMode, Guard};
use crate::ir::Slot;
use crate::machine::Opcode::{self, *};
use crate::machine::{Inst, Label, Place};

/// The registers that the shared routines take.
const LINK: Register = Register::T0;
const LAST: Register = Register::T1;
pub(super) const SECRET: Register = Register::T5;
pub(super) const START: Register = Register::T6;
const VERDICT: Register = Register::T3;
/// Free between calls of a routine.
const SECRETS: Register = LINK;
const VALUE: Register = LAST;

const ZERO: Register = Register::ZERO;
const SP: Register = Register::SP;

impl Guard {
    fn is_one_word(&self) -> bool {
        self.end - self.start == WORD
    }

    fn words(&self) -> impl Iterator<Item = u32> + use<> {
        (self.start..self.end).step_by(WORD as usize)
    }
}

impl Expander<'_> {
    pub(super) fn declare_secrets(&mut self) {
        let secrets = &mut self.assembly.literals.secrets;
        secrets.clear();
        // The commonest canary is stored with its zero, which saves a shift.
        let mask = |guard: &Guard| if guard.is_one_word() { SECRET_MASK >> 8 } else { SECRET_MASK };
        secrets.extend(self.layout.guards.iter().map(mask));
        secrets.extend(self.layout.survey.guards_allocations.then_some(SECRET_MASK));
    }

    fn uses_vectors(&self, guard: &Guard) -> bool {
        self.cpu.contains(Cpu::V) && guard.suits_vectors()
    }

    /// `is_unit_free` says whether no vector register is in use.
    pub(super) fn fill_canaries(&mut self, is_unit_free: impl FnOnce() -> bool) {
        let is_unit_free = LazyCell::new(is_unit_free);
        for offset in self.layout.flags.clone().step_by(WORD as usize) {
            self.in_frame(Inst::store(Sd, ZERO, SP, 0), offset.into());
        }
        let mut reached = 0..0;
        for (index, guard) in self.layout.guards.iter().enumerate().filter(|(_, guard)| guard.flag.is_none()) {
            self.load_secret(index, &mut reached);
            if guard.is_inline() {
                self.fill(guard, SECRET);
            } else if self.uses_vectors(guard) && *is_unit_free {
                self.fill_with_vectors(guard);
            } else {
                self.call_on(guard, Routine::Fill);
            }
        }
    }

    /// Comes before an instruction that takes a slot's address, and uses only the register that it writes.
    pub(super) fn fill_if_deferred(&mut self, taking: Inst) {
        let (Some(Place::Slot(slot)), Some(spare)) = (taking.rs1.as_place(), taking.rd.as_register()) else { return };
        let Some(index) = self.layout.deferred[slot] else { return };
        let (guard, filled) = (&self.layout.guards[index as usize], self.new_label());
        let flag = guard.flag.expect("a deferred canary has a flag").into();
        self.in_frame(Inst::immediate(Lbu, spare, SP, 0), flag);
        self.push(Inst::branch(Bne, spare, ZERO, filled));
        self.push(Inst::immediate(Addi, spare, ZERO, 1));
        self.in_frame(Inst::store(Sb, spare, SP, 0), flag);
        self.push(Inst::immediate(Ld, spare, Place::Secret(index), 0));
        self.fill(guard, spare);
        self.push(Inst::label(filled));
    }

    fn fill(&mut self, guard: &Guard, secret: Register) {
        for offset in guard.words() {
            let word = self.expected(guard, offset, secret, secret);
            self.in_frame(Inst::store(Sd, word, SP, 0), offset.into());
        }
    }

    /// Checks from the lowest address up, so that the first damage found is where the overflow began.
    pub(super) fn check_canaries(&mut self) {
        if self.layout.survey.guards_allocations {
            self.check_allocations(None);
        }
        let flag_word = |guard: &Guard| guard.flag.map(|flag| flag / WORD * WORD);
        let (mut index, mut reached) = (0, 0..0);
        for run in self.layout.guards.chunk_by(|one, next| flag_word(one) == flag_word(next)) {
            let past_run = flag_word(&run[0]).filter(|_| run.len() > 1).map(|word| self.skip_if_zero(Ld, word));
            for guard in run {
                let past_guard = guard.flag.map(|flag| self.skip_if_zero(Lbu, flag));
                self.load_secret(index, &mut reached);
                self.check(guard, self.failures + index);
                self.assembly.insts.extend(past_guard.map(Inst::label));
                index += 1;
            }
            self.assembly.insts.extend(past_run.map(Inst::label));
        }
    }

    /// Returns the label that it branches to.
    fn skip_if_zero(&mut self, load: Opcode, offset: u32) -> Label {
        let past = self.new_label();
        self.in_frame(Inst::immediate(load, VALUE, SP, 0), offset.into());
        self.push(Inst::branch(Beq, VALUE, ZERO, past));
        past
    }

    fn check(&mut self, guard: &Guard, failure: Label) {
        if self.uses_vectors(guard) {
            return self.check_with_vectors(guard, failure);
        }
        if !guard.is_inline() {
            self.call_on(guard, Routine::Check);
            return self.push(Inst::branch(Bne, VERDICT, ZERO, failure));
        }
        for offset in guard.words() {
            self.in_frame(Inst::immediate(Ld, VALUE, SP, 0), offset.into());
            let word = self.expected(guard, offset, SECRET, VERDICT);
            self.push(Inst::branch(Bne, VALUE, word, failure));
        }
    }

    /// Puts a guard's secret in `SECRET`. `reached` tracks the secrets that can be loaded through `SECRETS`.
    fn load_secret(&mut self, index: usize, reached: &mut Range<usize>) {
        const IN_REACH: usize = 2048 / WORD as usize;
        let (guards, place) = (&self.layout.guards[index..], Place::Secret(index as u32));
        let is_plain = |guard: &Guard| guard.is_inline() && guard.flag.is_none();
        // Setting it pays from the third use.
        if !reached.contains(&index) && guards.get(..3).is_some_and(|run| run.iter().all(is_plain)) {
            self.push(Inst::immediate(Addi, SECRETS, place, 0));
            *reached = index..index + IN_REACH;
        }
        self.push(match reached.contains(&index) {
            true => Inst::immediate(Ld, SECRET, SECRETS, (index - reached.start) as i32 * WORD as i32),
            false => Inst::immediate(Ld, SECRET, place, 0),
        });
        if !guards[0].is_inline() {
            *reached = 0..0;
        }
    }

    /// The register that holds the canary's word at `offset`.
    fn expected(&mut self, guard: &Guard, offset: u32, secret: Register, scratch: Register) -> Register {
        if guard.is_one_word() || offset + WORD < guard.end {
            return secret;
        }
        self.push(Inst::immediate(Srli, scratch, secret, 8));
        scratch
    }

    fn call_on(&mut self, guard: &Guard, routine: Routine) {
        self.address(LAST, guard.end - WORD);
        self.address(START, guard.start);
        self.push(Inst::immediate(Jalr, LINK, Place::Routine(routine), 0));
    }

    /// The bytes that a dynamic allocation needs below and above its buffer.
    pub(super) fn allocation_margins(&self, slot: Slot) -> (i64, i64) {
        match CanaryMode::Auto.length(&self.function.slots[slot], true) {
            // The routines need a canary to span two words, wherever it starts.
            Some(length) if self.layout.survey.guards_allocations => {
                (record::BUFFER.into(), length.max(WORD + 1).into())
            }
            _ => (0, 0),
        }
    }

    /// Fills the record and the canary of the allocation just made.
    pub(super) fn guard_allocation(&mut self, slot: Slot, size: Register, top: Register) {
        self.add(START, SP, self.layout.outgoing.into());
        self.push(Inst::store(Sd, size, START, record::SIZE));
        self.push(Inst::store(Sd, top, START, record::NEXT));
        let descriptor = self.describe(slot, 0);
        self.push(Inst::immediate(Addi, VALUE, descriptor, 0));
        self.push(Inst::store(Sd, VALUE, START, record::DESCRIPTOR));
        self.call_on_allocation(Routine::FillAllocation);
    }

    /// Checks the dynamic allocations, newest first, up to the record at `limit`. That may have come from a spill
    /// which an overflow has reached, so the fixed frame ends the walk in any case.
    pub(super) fn check_allocations(&mut self, limit: Option<Register>) {
        let (again, done) = (self.new_label(), self.new_label());
        self.add(START, SP, self.layout.outgoing.into());
        self.push(Inst::label(again));
        self.assembly.insts.extend(limit.map(|limit| Inst::branch(Beq, START, limit, done)));
        self.address(VALUE, self.layout.outgoing);
        self.push(Inst::branch(Beq, START, VALUE, done));
        self.call_on_allocation(Routine::CheckAllocation);
        self.push(Inst::jump(again));
        self.push(Inst::label(done));
    }

    fn call_on_allocation(&mut self, routine: Routine) {
        self.push(Inst::immediate(Ld, SECRET, Place::Secret(self.layout.guards.len() as u32), 0));
        self.push(Inst::immediate(Jalr, LINK, Place::Routine(routine), 0));
    }

    /// Emits the cold code to which failed checks branch.
    pub(super) fn report_failures(&mut self) {
        for (index, guard) in self.layout.guards.iter().enumerate() {
            let descriptor = self.describe(guard.slot, guard.end - guard.start);
            self.push(Inst::label(self.failures + index));
            self.address(Register::A0, guard.start);
            self.push(Inst::immediate(Addi, Register::A1, descriptor, 0));
            self.push(Inst::immediate(Jalr, ZERO, Place::Routine(Routine::Fail), 0));
        }
    }

    /// Adds a buffer's descriptor to the literals.
    fn describe(&mut self, slot: Slot, canary_length: u32) -> Place {
        let words = &mut self.assembly.literals.words;
        let name = *self.name_literal.get_or_insert_with(|| add_text(words, &[], self.name.escape_debug()));
        let to_name = (name as u32).wrapping_sub(words.len() as u32).wrapping_mul(WORD);
        let numbers = [self.function.slots[slot].size as u32, canary_length, to_name].map(u32::to_le_bytes);
        Place::Literal(add_text(words, numbers.as_flattened(), slot_name(self.function, slot)) as u32)
    }
}

/// Packs a header, a name and a NUL into literals, and returns the index of the first.
fn add_text(words: &mut Vec<u64>, header: &[u8], name: impl Display) -> usize {
    let mut packed = [[0; WORD as usize]; Routines::MAX_NAME / WORD as usize + 3];
    let (head, rest) = packed.as_flattened_mut().split_at_mut(header.len());
    head.copy_from_slice(header);
    let mut room = &mut rest[..Routines::MAX_NAME];
    // A name that does not fit is cut short, after a whole character.
    let _ = write!(room, "{name}");
    let written = Routines::MAX_NAME - room.len();
    let length = rest[..written].utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
    rest[length] = 0;
    let first = words.len();
    words.extend(packed[..=(header.len() + length) / WORD as usize].iter().map(|&word| u64::from_le_bytes(word)));
    first
}
