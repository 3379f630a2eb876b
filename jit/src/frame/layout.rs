//! The offset of everything in a frame.

use std::fmt;

use index_vec::IndexVec;
use rvjit_abi::{Register, RegisterSet, STACK_ALIGNMENT, WORD};

use super::CanaryMode;
use crate::index::Table;
use crate::ir::{Function, Slot, SlotData};
use crate::machine::{Assembly, FrameNeeds, Inst, Opcode, Place};
use crate::{Error, ErrorKind, Result};

/// The largest frame, in bytes, not counting dynamic allocations.
pub const MAX_FRAME: u32 = 1 << 30;

/// The canary of a buffer in the fixed frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub slot: Slot,
    /// Where the buffer ends.
    pub start: u32,
    /// A multiple of the word size.
    pub end: u32,
}

/// What the code does with a slot, from least to most dangerous.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Never,
    /// Loads and stores at constant offsets within it.
    InBounds,
    AtRisk,
}

/// A frame. Offsets count from `sp` as the prologue leaves it.
#[derive(Debug, Default)]
pub struct Layout {
    pub size: u32,
    /// The bytes for outgoing arguments, which stay at `sp` when it moves.
    pub outgoing: u32,
    /// The registers that the prologue saves and the epilogue restores.
    pub saved: Vec<(Register, u32)>,
    /// What `s0` points at, if it is the frame pointer.
    pub frame_pointer: Option<u32>,
    /// Whether `sp` moves after the prologue.
    pub dynamic: bool,
    /// In the order of their addresses.
    pub guards: Vec<Guard>,
    /// Whether dynamic allocations have canaries: either all do or none does.
    pub(super) guards_allocations: bool,
    needs: FrameNeeds,
    spills: u32,
    uses: IndexVec<Slot, Use>,
    offsets: IndexVec<Slot, u32>,
    /// The slots that take space, in the order of their addresses, each with its canary's least length.
    order: Vec<(Slot, Option<u32>)>,
}

impl Layout {
    pub(super) fn compute(&mut self, assembly: &Assembly, function: &Function, mode: CanaryMode) -> Result<()> {
        let needs = assembly.needs;
        self.needs = needs;
        self.survey(&assembly.insts, function, mode);

        let mut saved = needs.written & (RegisterSet::CALLEE_SAVED | RegisterSet::of(&[Register::RA]));
        if needs.frame_pointer {
            saved = saved - RegisterSet::of(&[Register::RA, Register::S0]);
        }
        self.outgoing = needs.outgoing.next_multiple_of(STACK_ALIGNMENT);
        self.saved.clear();
        self.saved.extend(saved.zip((self.outgoing..).step_by(WORD as usize)));
        self.spills = self.outgoing + saved.len() as u32 * WORD;

        let end = self.place_slots(u64::from(self.spills) + u64::from(needs.spills) * u64::from(WORD), function)?;
        let record = if needs.frame_pointer { 2 * WORD } else { 0 };
        let top = end.next_multiple_of(STACK_ALIGNMENT) + record;
        self.frame_pointer = needs.frame_pointer.then_some(top);
        if needs.frame_pointer {
            self.saved.extend([(Register::S0, top - 2 * WORD), (Register::RA, top - WORD)]);
        }
        self.size = top + (needs.variadic_registers * WORD).next_multiple_of(STACK_ALIGNMENT);
        Ok(())
    }

    /// Finds which slots take space, and which of them need a canary.
    fn survey(&mut self, insts: &[Inst], function: &Function, mode: CanaryMode) {
        (self.dynamic, self.guards_allocations) = (false, false);
        self.order.clear();
        self.uses.reset(function.slots.len(), Use::Never);
        if function.slots.is_empty() {
            return;
        }
        for inst in insts {
            if let Some(Place::Slot(slot)) = inst.rs1.as_place() {
                self.uses[slot] = self.uses[slot].max(use_of(inst, &function.slots[slot]));
            } else if inst.op == Opcode::Allocate {
                self.dynamic = true;
                self.guards_allocations |= mode.length(&function.slots[inst.imm as usize], true).is_some();
            }
        }
        let used = self.uses.iter_enumerated().filter(|(_, used)| **used != Use::Never);
        self.order.extend(used.map(|(slot, &used)| (slot, mode.length(&function.slots[slot], used == Use::AtRisk))));
        // Small slots first, so that as many as can be are in reach of one instruction.
        self.order.sort_unstable_by_key(|&(slot, canary)| (canary.is_some(), function.slots[slot].size, slot));
    }

    /// Returns where the last one ends.
    fn place_slots(&mut self, start: u64, function: &Function) -> Result<u32> {
        let within_limit = |offset: u64| {
            let limit = || Error::new(ErrorKind::Limit, format!("the frame is past the limit of {MAX_FRAME} bytes"));
            u32::try_from(offset).ok().filter(|&offset| offset <= MAX_FRAME).ok_or_else(limit)
        };
        self.guards.clear();
        self.offsets.reset(function.slots.len(), 0);
        let mut end = within_limit(start)?;
        for &(slot, canary) in &self.order {
            let (size, align) = (within_limit(function.slots[slot].size)?, function.slots[slot].align.max(1));
            debug_assert!(align <= STACK_ALIGNMENT);
            let mut offset = end.next_multiple_of(align);
            end = offset + size;
            if let Some(length) = canary {
                // A canary is cheapest if it starts on a word, so the padding goes below the buffer.
                offset += (end.next_multiple_of(WORD) - end) / align * align;
                let start = offset + size;
                end = (start + length).next_multiple_of(WORD);
                self.guards.push(Guard { slot, start, end });
            }
            self.offsets[slot] = offset;
            within_limit(end.into())?;
        }
        Ok(end)
    }

    /// Where a place in the frame is.
    #[inline]
    pub fn offset(&self, place: Place) -> u32 {
        match place {
            Place::Slot(slot) => self.offsets[slot],
            Place::Spill(index) => self.spills + index * WORD,
            Place::Incoming => self.size,
            _ => unreachable!("{place:?} is not in the frame"),
        }
    }

    /// The argument registers that the prologue stores for `va_arg`, with their offsets.
    pub(super) fn variadic(&self) -> impl Iterator<Item = (Register, u32)> {
        let past_last = Register::A7.index() as u32 + 1;
        (1..=self.needs.variadic_registers).map(move |nth| (Register::new(past_last - nth), self.size - nth * WORD))
    }

    /// Everything in the frame, from `sp` upwards: its offset, its size and what it is.
    pub fn contents(&self, function: &Function) -> Vec<(u32, u32, String)> {
        let name = |slot| slot_name(function, slot).to_string();
        let mut rows = vec![
            (0, self.needs.outgoing, "outgoing arguments".into()),
            (self.spills, self.needs.spills * WORD, "spills".into()),
        ];
        rows.extend(self.saved.iter().map(|&(register, offset)| (offset, WORD, format!("saved {register}"))));
        rows.extend(self.variadic().map(|(register, offset)| (offset, WORD, format!("variadic {register}"))));
        for &(slot, _) in &self.order {
            rows.push((self.offsets[slot], function.slots[slot].size as u32, format!("buffer '{}'", name(slot))));
        }
        for &Guard { slot, start, end } in &self.guards {
            rows.push((start, end - start, format!("canary of '{}'", name(slot))));
        }
        rows.retain(|&(_, size, _)| size > 0);
        rows.sort();
        rows
    }
}

/// A slot's name for people, with no control character.
pub(super) fn slot_name(function: &Function, slot: Slot) -> impl fmt::Display {
    fmt::from_fn(move |f| match &function.slots[slot].name {
        Some(name) => write!(f, "{}", name.escape_debug()),
        None => write!(f, "#{}", slot.raw()),
    })
}

fn use_of(inst: &Inst, slot: &SlotData) -> Use {
    // Every load and store has the logarithm of its width in the same two bits.
    let width = 1 << (inst.op.bits() >> 12 & 3);
    let in_bounds = u64::try_from(inst.imm).is_ok_and(|offset| offset + width <= slot.size);
    if in_bounds && !matches!(inst.op, Opcode::Addi | Opcode::Jalr) { Use::InBounds } else { Use::AtRisk }
}
