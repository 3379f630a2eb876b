//! The instructions that fill and check canaries.
//!
//! Each buffer of the fixed frame has its own secret, and dynamic allocations derive theirs from one more. A
//! secret is loaded afresh for every fill and check, and is never stored but as the canary itself.

use std::fmt::Display;
use std::io::Write;

use rvjit_abi::{Register, WORD};
use rvjit_rt::canary::{Routine, Routines, SECRET_MASK, record};

use super::expand::Expander;
use super::layout::slot_name;
use super::{CanaryMode, Guard};
use crate::ir::Slot;
use crate::machine::Opcode::*;
use crate::machine::{Inst, Place};

/// The registers that the shared routines take.
const LINK: Register = Register::T0;
const LIMIT: Register = Register::T1;
const SECRET: Register = Register::T5;
const START: Register = Register::T6;
/// Free only at an epilogue.
const VERDICT: Register = Register::T3;
/// Free between calls of a routine.
const SECRETS: Register = LINK;
const VALUE: Register = LIMIT;

/// A longer canary is left to the shared routines.
const INLINE_BYTES: u32 = 4 * WORD;

impl Guard {
    fn is_inline(&self) -> bool {
        self.start.is_multiple_of(WORD) && self.end - self.start <= INLINE_BYTES
    }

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
        secrets.extend(self.layout.guards_allocations.then_some(SECRET_MASK));
    }

    pub(super) fn fill_canaries(&mut self) {
        self.for_each_guard(|this, _, guard| {
            if !guard.is_inline() {
                return this.call_on(guard, Routine::Fill);
            }
            for offset in guard.words() {
                let word = this.expected(guard, offset, VALUE);
                this.in_frame(Inst::store(Sd, word, Register::SP, 0), offset.into());
            }
        });
    }

    /// Checks from the lowest address up, so that the first damage found is where the overflow began.
    pub(super) fn check_canaries(&mut self) {
        if self.layout.guards_allocations {
            self.address(LIMIT, self.layout.outgoing);
            self.check_allocations();
        }
        self.for_each_guard(|this, index, guard| {
            let failure = this.failures + index;
            if !guard.is_inline() {
                this.call_on(guard, Routine::Check);
                return this.push(Inst::branch(Bne, VERDICT, Register::ZERO, failure));
            }
            for offset in guard.words() {
                this.in_frame(Inst::immediate(Ld, VALUE, Register::SP, 0), offset.into());
                let word = this.expected(guard, offset, VERDICT);
                this.push(Inst::branch(Bne, VALUE, word, failure));
            }
        });
    }

    /// Visits each guard with its secret in `SECRET`.
    fn for_each_guard(&mut self, mut visit: impl FnMut(&mut Self, usize, &Guard)) {
        const IN_REACH: usize = 2048 / WORD as usize;
        let guards = &self.layout.guards;
        // The secrets that `SECRETS` reaches. Setting it pays from the third use.
        let mut reached = 0..0;
        for (index, guard) in guards.iter().enumerate() {
            let place = Place::Secret(index as u32);
            if !reached.contains(&index)
                && guards.get(index..index + 3).is_some_and(|run| run.iter().all(Guard::is_inline))
            {
                self.push(Inst::immediate(Addi, SECRETS, place, 0));
                reached = index..index + IN_REACH;
            }
            self.push(match reached.contains(&index) {
                true => Inst::immediate(Ld, SECRET, SECRETS, (index - reached.start) as i32 * WORD as i32),
                false => Inst::immediate(Ld, SECRET, place, 0),
            });
            visit(self, index, guard);
            if !guard.is_inline() {
                reached = 0..0;
            }
        }
    }

    /// The register that holds the canary's word at `offset`.
    fn expected(&mut self, guard: &Guard, offset: u32, scratch: Register) -> Register {
        if guard.is_one_word() || offset + WORD < guard.end {
            return SECRET;
        }
        self.push(Inst::immediate(Srli, scratch, SECRET, 8));
        scratch
    }

    fn call_on(&mut self, guard: &Guard, routine: Routine) {
        self.address(LIMIT, guard.end - WORD);
        self.address(START, guard.start);
        self.push(Inst::immediate(Jalr, LINK, Place::Routine(routine), 0));
    }

    /// The bytes that a dynamic allocation needs below and above its buffer.
    pub(super) fn allocation_margins(&self, slot: Slot) -> (i64, i64) {
        match CanaryMode::Auto.length(&self.function.slots[slot], true) {
            // The routines need a canary to span two words, wherever it starts.
            Some(length) if self.layout.guards_allocations => (record::BUFFER.into(), length.max(WORD + 1).into()),
            _ => (0, 0),
        }
    }

    /// Fills the record and the canary of the allocation just made, and leaves its address in `t0`.
    pub(super) fn guard_allocation(&mut self, slot: Slot, size: Register, top: Register) {
        self.add(START, Register::SP, self.layout.outgoing.into());
        self.push(Inst::store(Sd, size, START, record::SIZE));
        self.push(Inst::store(Sd, top, START, record::NEXT));
        self.address(VALUE, self.layout.outgoing);
        self.push(Inst::store(Sd, VALUE, START, record::LAST));
        let descriptor = self.describe(slot, 0);
        self.push(Inst::immediate(Addi, VALUE, descriptor, 0));
        self.push(Inst::store(Sd, VALUE, START, record::DESCRIPTOR));
        self.call_on_allocations(Routine::FillAllocation);
        self.add(Register::T0, START, 0);
    }

    /// Checks the dynamic allocations below `t1`, which it keeps.
    pub(super) fn check_allocations(&mut self) {
        self.add(START, Register::SP, self.layout.outgoing.into());
        self.call_on_allocations(Routine::CheckAllocations);
    }

    fn call_on_allocations(&mut self, routine: Routine) {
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
            self.push(Inst::immediate(Jalr, Register::ZERO, Place::Routine(Routine::Fail), 0));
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
