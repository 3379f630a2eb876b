//! What a function's code does with its slots: which take space, which are at risk, and on how many of its calls.
//!
//! Many a buffer serves only a rare path. Its canary is *deferred*: filled where its address is first taken, which
//! sets a flag in the frame, and checked only if the flag is set.

use index_vec::IndexVec;

use super::CanaryMode;
use crate::index::Table;
use crate::ir::{Function, Slot, SlotData};
use crate::machine::{Assembly, Inst, Opcode, Place};

/// A canary is deferred if its buffer's address is expected to be taken less often than this in each frame,
const RARELY: f32 = 0.95;
/// and in no more places than this, since each gets the code to fill it.
const FEW_PLACES: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
struct Uses {
    any: bool,
    /// Whether a constant offset leaves the slot.
    out_of_bounds: bool,
    /// The runs of code between labels that take its address: how many, how often they run, and the latest.
    places: u32,
    frequency: f32,
    latest_run: u32,
}

/// A slot that takes space.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub slot: Slot,
    /// The least length of its canary, if it has one.
    pub canary: Option<u32>,
    pub defer: bool,
}

#[derive(Debug, Default)]
pub(super) struct Survey {
    pub needs: Vec<Need>,
    /// The index of the first instruction in each run of code that takes a slot's address, in order.
    pub first_takings: Vec<u32>,
    pub allocates: bool,
    /// Either all of a function's dynamic allocations have canaries or none does.
    pub guards_allocations: bool,
    uses: IndexVec<Slot, Uses>,
}

impl Survey {
    pub fn run(&mut self, assembly: &Assembly, function: &Function, mode: CanaryMode) {
        (self.allocates, self.guards_allocations) = (false, false);
        self.needs.clear();
        self.first_takings.clear();
        if function.slots.is_empty() {
            return;
        }
        self.uses.reset(function.slots.len(), Uses::default());
        let (mut run, mut frequency, mut frames) = (1, 1.0, 0.0);
        for (index, inst) in assembly.insts.iter().enumerate() {
            match inst.op {
                Opcode::Label => {
                    run += 1;
                    frequency = assembly.frequencies.get(inst.target()).copied().flatten().unwrap_or(frequency);
                }
                Opcode::Prologue => frames += frequency,
                Opcode::Allocate => {
                    self.allocates = true;
                    self.guards_allocations |= mode.length(&function.slots[inst.imm as usize], true).is_some();
                }
                _ if inst.rs1.is_in_frame() => {
                    if let Some(Place::Confined(slot)) = inst.rs1.as_place() {
                        self.uses[slot].any = true;
                    }
                    let Some(Place::Slot(slot)) = inst.rs1.as_place() else { continue };
                    let uses = &mut self.uses[slot];
                    uses.any = true;
                    if inst.op != Opcode::Addi {
                        uses.out_of_bounds |= !is_in_bounds(inst, &function.slots[slot]);
                    } else if uses.latest_run != run {
                        *uses = Uses {
                            places: uses.places + 1,
                            frequency: uses.frequency + frequency,
                            latest_run: run,
                            ..*uses
                        };
                        self.first_takings.push(index as u32);
                    }
                }
                _ => {}
            }
        }
        self.needs.extend(self.uses.iter_enumerated().filter(|(_, uses)| uses.any).map(|(slot, uses)| {
            let canary = mode.length(&function.slots[slot], uses.out_of_bounds || uses.places > 0);
            let is_rare = (1..=FEW_PLACES).contains(&uses.places) && uses.frequency < RARELY * frames;
            Need { slot, canary, defer: canary.is_some() && is_rare && !uses.out_of_bounds }
        }));
    }
}

fn is_in_bounds(access: &Inst, slot: &SlotData) -> bool {
    // Every load and store has the logarithm of its width in the same two bits.
    let width = 1 << (access.op.bits() >> 12 & 3);
    u64::try_from(access.imm).is_ok_and(|offset| offset + width <= slot.size)
}
