//! List scheduling for cores that issue two instructions a cycle, in order.
//!
//! It runs before allocation, on short runs of instructions within a section. An instruction moves ahead of only
//! a few others, so few more registers are needed.

use crate::index::Table;
use crate::machine::Opcode::*;
use crate::machine::{Format, Inst, Operand, Place, Routine};

/// The most instructions in a run: one for each bit of a mask.
const RUN: usize = 64;
/// How far past the oldest waiting instruction the next may be taken from.
const WINDOW: u32 = 10;
/// Colder sections are left as they are.
const LEAST_FREQUENCY: f32 = 1.0 / 64.0;
const ISSUE_WIDTH: u8 = 2;

/// The unit that an instruction needs, of which there is one each; as a bit.
#[derive(Clone, Copy, Default)]
enum Port {
    #[default]
    Any = 0,
    Memory = 1,
    Complex = 2,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The instructions that must come before it, and those that wait for its result.
    after: u64,
    users: u64,
    latency: u8,
    port: Port,
    /// The cycles from its issue to the end of the run.
    height: u16,
    /// The cycle at which the operands issued so far are ready.
    earliest: u16,
}

#[derive(Default)]
pub struct Scheduler {
    /// For each virtual register, the index of the instruction that defines it, once that has been seen.
    definitions: Vec<u32>,
    /// For each virtual register, a parameter whose place it takes on some link, or `zero`.
    replaces: Vec<Operand>,
    entries: Vec<Entry>,
    original: Vec<Inst>,
}

/// The latency and port of an instruction that may move.
#[inline]
fn timing(inst: &Inst) -> Option<(u8, Port)> {
    Some(match (inst.op.format(), inst.op) {
        (_, Jalr) => return None,
        (Format::Load, _) => (3, Port::Memory),
        (Format::Store, _) => (1, Port::Memory),
        (_, Mul | Mulw | Mulh | Mulhu) => (3, Port::Complex),
        (_, Div | Divu | Divw | Divuw | Rem | Remu | Remw | Remuw | FdivS | FdivD | FsqrtS | FsqrtD) => {
            (20, Port::Complex)
        }
        (Format::Fused, _) => (5, Port::Complex),
        (Format::Binary | Format::Unary | Format::Rounded, op) if op.mnemonic().starts_with('f') => (4, Port::Complex),
        (Format::Binary | Format::Unary | Format::Immediate, _) => (1, Port::Any),
        (_, Choose) => (2, Port::Complex),
        _ => return None,
    })
}

/// Whether two accesses surely touch different bytes.
fn are_apart(one: &Inst, other: &Inst) -> bool {
    let end = |inst: &Inst| i64::from(inst.imm) + (1 << (inst.op.bits() >> 12 & 3));
    if one.rs1 == other.rs1 {
        return end(one) <= other.imm.into() || end(other) <= one.imm.into();
    }
    matches!(
        (one.rs1.as_place(), other.rs1.as_place()),
        (Some(Place::Slot(_)), Some(Place::Slot(_) | Place::Symbol(_)))
    )
}

fn members(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(first)
    })
}

impl Scheduler {
    pub fn run(&mut self, routine: &mut Routine) {
        self.definitions.reset(routine.virtuals.len(), u32::MAX);
        self.replaces.reset(routine.virtuals.len(), Operand::ZERO);
        for link in routine.links.iter().filter(|link| !link.returns()) {
            for step in &routine.moves[link.moves.range()] {
                step.from.as_virtual().into_iter().for_each(|index| self.replaces[index] = step.to);
            }
        }
        for label in routine.sections.indices() {
            let section = routine.sections[label];
            if section.frequency < LEAST_FREQUENCY {
                continue;
            }
            let mut start = section.insts.range().start + 1;
            while start + 2 < section.insts.range().end {
                self.describe_run(routine, start);
                if self.entries.len() > 1 {
                    self.reorder(&mut routine.insts[start..start + self.entries.len()]);
                }
                start += self.entries.len().max(1);
            }
        }
    }

    /// Makes an entry for each instruction from `start` up to one that must stay where it is.
    fn describe_run(&mut self, routine: &Routine, start: usize) {
        self.entries.clear();
        let insts = &routine.insts[start..];
        let (mut loads, mut stores) = (0, 0);
        for (index, inst) in insts.iter().take(RUN).enumerate() {
            let Some((latency, port)) = timing(inst) else { break };
            let (mut after, format) = (0, inst.op.format());
            let others = match format {
                Format::Fused => [inst.rs3(), Operand::ZERO],
                Format::Pseudo => routine.choices[inst.imm as usize].arms,
                _ => [Operand::ZERO; 2],
            };
            for source in [inst.rs1, inst.rs2, others[0], others[1]].into_iter().filter_map(Operand::as_virtual) {
                let definition = (self.definitions[source] as usize).wrapping_sub(start);
                if let Some(entry) = self.entries.get_mut(definition) {
                    entry.users |= 1 << index;
                    after |= 1 << definition;
                }
            }
            if matches!(format, Format::Load | Format::Store) {
                let earlier = if format == Format::Load { stores } else { loads | stores };
                after |= members(earlier)
                    .filter(|&other| !are_apart(inst, &insts[other]))
                    .fold(0, |mask, other| mask | 1 << other);
                *(if format == Format::Load { &mut loads } else { &mut stores }) |= 1 << index;
            }
            if let Some(result) = inst.rd.as_virtual() {
                self.definitions[result] = (start + index) as u32;
                // If it overtook a use of the value that it replaces, the two could not share a register.
                let old = self.replaces[result];
                if old != Operand::ZERO {
                    after |= (0..index)
                        .filter(|&other| [insts[other].rs1, insts[other].rs2].contains(&old))
                        .fold(0, |mask, other| mask | 1 << other);
                }
            }
            self.entries.push(Entry { after, users: 0, latency, port, height: 0, earliest: 0 });
        }
        // What the branch reads is needed at once, and other results only later.
        let next = &insts[self.entries.len()];
        for source in [next.rs1, next.rs2].into_iter().filter_map(Operand::as_virtual) {
            if let Some(entry) = self.entries.get_mut((self.definitions[source] as usize).wrapping_sub(start)) {
                entry.height = 2;
            }
        }
    }

    fn reorder(&mut self, insts: &mut [Inst]) {
        let entries = &mut self.entries[..];
        for index in (0..entries.len()).rev() {
            let later = members(entries[index].users).map(|user| entries[user].height).max().unwrap_or(0);
            entries[index].height = later.max(entries[index].height) + u16::from(entries[index].latency);
        }
        self.original.clear();
        self.original.extend_from_slice(insts);
        let mut waiting = u64::MAX >> (RUN - insts.len());
        let (mut cycle, mut issued, mut ports) = (0, 0, 0);
        for slot in insts {
            let window = waiting & ((1u64 << WINDOW) - 1) << waiting.trailing_zeros();
            let rank = |index: usize| {
                let entry = &entries[index];
                let blocked = issued == ISSUE_WIDTH || ports & entry.port as u8 != 0;
                u64::from(entry.earliest.max(cycle + u16::from(blocked))) << 32
                    | u64::from(!entry.height) << 16
                    | index as u64
            };
            let best =
                members(window).filter(|&index| entries[index].after & waiting == 0).map(rank).min().unwrap_or(0);
            let (at, index) = ((best >> 32) as u16, best as u16 as usize);
            if at > cycle {
                (cycle, issued, ports) = (at, 0, 0);
            }
            let entry = entries[index];
            (issued, ports) = (issued + 1, ports | entry.port as u8);
            members(entry.users)
                .for_each(|user| entries[user].earliest = entries[user].earliest.max(at + u16::from(entry.latency)));
            waiting &= !(1 << index);
            *slot = self.original[index];
        }
    }
}
