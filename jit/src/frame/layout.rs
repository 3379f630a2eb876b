//! The offset of everything in a frame.

use std::fmt;
use std::ops::Range;

use index_vec::IndexVec;
use rvjit_abi::{Register, RegisterSet, STACK_ALIGNMENT, WORD};

use super::CanaryMode;
use super::survey::{Need, Survey};
use crate::index::Table;
use crate::ir::{Function, MAX_FRAME, Slot};
use crate::machine::{Assembly, FrameNeeds, Place};
use crate::order::Order;
use crate::{Error, ErrorKind, Result};

const SMALL_SLOT: u64 = 256;

/// The canary of a buffer in the fixed frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    pub slot: Slot,
    /// Where the buffer ends.
    pub start: u32,
    /// A multiple of the word size.
    pub end: u32,
    /// If it is deferred, the byte that says whether it has been filled.
    pub flag: Option<u32>,
}

impl Guard {
    /// Whether it is whole words, and too few to be left to the shared routines.
    pub(super) fn is_inline(&self) -> bool {
        self.start.is_multiple_of(WORD) && self.end - self.start <= 4 * WORD
    }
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
    pub(super) survey: Survey,
    /// The flags of deferred canaries, in whole words.
    pub(super) flags: Range<u32>,
    /// The index of each slot's guard, if that is deferred.
    pub(super) deferred: IndexVec<Slot, Option<u32>>,
    needs: FrameNeeds,
    spills: u32,
    offsets: IndexVec<Slot, u32>,
}

impl Layout {
    pub(super) fn compute(&mut self, assembly: &Assembly, function: &Function, mode: CanaryMode) -> Result<()> {
        let needs = assembly.needs;
        self.needs = needs;
        self.survey.run(assembly, function, mode);
        self.dynamic = self.survey.allocates;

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
        self.settle_deferred(function);
        Ok(())
    }

    /// Returns where the last one ends.
    fn place_slots(&mut self, start: u64, function: &Function) -> Result<u32> {
        let within_limit = |offset: u64| {
            let limit = || Error::new(ErrorKind::Limit, format!("the frame is past the limit of {MAX_FRAME} bytes"));
            u32::try_from(offset).ok().filter(|&offset| offset <= MAX_FRAME).ok_or_else(limit)
        };
        self.guards.clear();
        self.offsets.reset(function.slots.len(), 0);
        let needs = &mut self.survey.needs;
        // Small slots first, so that many are in reach of one instruction; deferred ones together, to be skipped at once.
        needs.order_by_key(|&Need { slot, canary, defer }| {
            let size = function.slots[slot].size;
            (canary.is_some(), size > SMALL_SLOT, defer, size, slot)
        });
        let mut next_flag = within_limit(start)?;
        let mut end = next_flag + (needs.iter().filter(|need| need.defer).count() as u32).next_multiple_of(WORD);
        self.flags = next_flag..end;
        for &Need { slot, canary, defer } in &*needs {
            let (size, align) = (within_limit(function.slots[slot].size)?, function.slots[slot].align.max(1));
            debug_assert!(align <= STACK_ALIGNMENT);
            let mut offset = end.next_multiple_of(align);
            end = offset + size;
            if let Some(length) = canary {
                // A canary is cheapest if it starts on a word, so the padding goes below the buffer.
                offset += (end.next_multiple_of(WORD) - end) / align * align;
                let start = offset + size;
                end = (start + length).next_multiple_of(WORD);
                self.guards.push(Guard { slot, start, end, flag: defer.then_some(next_flag) });
                next_flag += u32::from(defer);
            }
            self.offsets[slot] = offset;
            within_limit(end.into())?;
        }
        Ok(end)
    }

    /// A deferred canary is filled with only one register to spare, which rules out routines and far offsets.
    fn settle_deferred(&mut self, function: &Function) {
        self.deferred.reset(function.slots.len(), None);
        for index in 0..self.guards.len() {
            let guard = self.guards[index];
            let is_near = |offset| (-2048..2048).contains(&self.base(offset).1);
            if guard.flag.is_some_and(|flag| guard.is_inline() && is_near(flag.into()) && is_near(guard.end.into())) {
                self.deferred[guard.slot] = Some(index as u32);
            } else {
                self.guards[index].flag = None;
            }
        }
        if self.guards.iter().all(|guard| guard.flag.is_none()) {
            self.flags = 0..0;
        }
    }

    /// The register through which the function's body reaches an offset, and the distance from it.
    #[inline]
    pub(super) fn base(&self, offset: i64) -> (Register, i64) {
        match self.frame_pointer {
            Some(pointer) if self.dynamic => (Register::S0, offset - i64::from(pointer)),
            _ => (Register::SP, offset),
        }
    }

    /// Where a place in the frame is.
    #[inline]
    pub fn offset(&self, place: Place) -> u32 {
        match place {
            Place::Slot(slot) | Place::Confined(slot) => self.offsets[slot],
            Place::Spill(index) => self.spills + index * WORD,
            Place::Incoming => self.size,
            _ => unreachable!("the place is not in the frame"),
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
            (self.flags.start, self.flags.len() as u32, "flags of deferred canaries".into()),
        ];
        rows.extend(self.saved.iter().map(|&(register, offset)| (offset, WORD, format!("saved {register}"))));
        rows.extend(self.variadic().map(|(register, offset)| (offset, WORD, format!("variadic {register}"))));
        for &Need { slot, .. } in &self.survey.needs {
            rows.push((self.offsets[slot], function.slots[slot].size as u32, format!("buffer '{}'", name(slot))));
        }
        for &Guard { slot, start, end, flag } in &self.guards {
            let deferred = if flag.is_some() { "deferred " } else { "" };
            rows.push((start, end - start, format!("{deferred}canary of '{}'", name(slot))));
        }
        rows.retain(|&(_, size, _)| size > 0);
        rows.order();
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
