//! List scheduling for cores that issue two instructions a cycle, in order.
//!
//! It runs before allocation, on short runs of instructions within a section. An instruction moves ahead of only
//! a few others, so few more registers are needed.

use crate::cfg::Loop;
use crate::index::Table;
use crate::machine::Opcode::{self, *};
use crate::machine::{Format, Inst, Operand, Place, Routine};

/// The most instructions in a run: one for each bit of a mask.
const RUN: usize = 64;
/// How far past the oldest waiting instruction the next may be taken from.
const WINDOW: u32 = 10;
/// Colder sections outside loops are left as they are.
const LEAST_FREQUENCY: f32 = 1.0 / 8.0;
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
    /// For each register, the index of the instruction that defines it, once that has been seen.
    definitions: Vec<u32>,
    /// For each virtual register, a parameter whose place it takes in the next round of a loop, or `zero`.
    replaces: Vec<Operand>,
    entries: Vec<Entry>,
    original: Vec<Inst>,
}

/// The latency and port of each instruction that may move.
const TIMINGS: [Option<(u8, Port)>; 256] = {
    let mut timings = [None; 256];
    timings[Choose as usize] = Some((2, Port::Complex));
    let mut rest = Opcode::REAL;
    while let [op, others @ ..] = rest {
        (timings[*op as usize], rest) = (timing(*op), others);
    }
    timings
};

const fn timing(op: Opcode) -> Option<(u8, Port)> {
    Some(match (op.format(), op) {
        (_, Jalr) => return None,
        (Format::Load, _) => (3, Port::Memory),
        (Format::Store, _) => (1, Port::Memory),
        (_, Mul | Mulw | Mulh | Mulhu) => (3, Port::Complex),
        (_, Div | Divu | Divw | Divuw | Rem | Remu | Remw | Remuw | FdivS | FdivD | FsqrtS | FsqrtD) => {
            (20, Port::Complex)
        }
        (Format::Binary | Format::Unary | Format::Rounded | Format::Fused, _)
            if op.mnemonic().as_bytes()[0] == b'f' =>
        {
            (5, Port::Complex)
        }
        (Format::Binary | Format::Unary | Format::Immediate, _) => (1, Port::Any),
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
        self.definitions.reset(Operand::virtual_register(routine.virtuals.len()).table_index(), u32::MAX);
        self.replaces.reset(routine.virtuals.len(), Operand::ZERO);
        for link in routine.links.iter().filter(|link| link.target <= link.source) {
            for step in &routine.moves[link.moves.range()] {
                step.from.as_virtual().into_iter().for_each(|index| self.replaces[index] = step.to);
            }
        }
        for label in routine.sections.indices() {
            let section = routine.sections[label];
            if section.region == Loop::ROOT && section.frequency < LEAST_FREQUENCY {
                continue;
            }
            let mut start = section.insts.range().start + 1;
            while start + 2 < section.insts.range().end {
                let len = routine.insts[start..]
                    .iter()
                    .take(RUN)
                    .take_while(|inst| TIMINGS[inst.op as usize].is_some())
                    .count();
                if len > 1 && self.describe_run(routine, start, len) {
                    self.reorder(&mut routine.insts[start..start + len]);
                }
                start += len.max(1);
            }
        }
    }

    /// Makes an entry for each of `len` instructions from `start`. Gives whether they could go in another order.
    fn describe_run(&mut self, routine: &Routine, start: usize, len: usize) -> bool {
        self.entries.clear();
        let insts = &routine.insts[start..];
        let (mut loads, mut stores, mut is_chain) = (0, 0, true);
        for (index, inst) in insts[..len].iter().enumerate() {
            let ((latency, port), format) = (TIMINGS[inst.op as usize].unwrap_or_default(), inst.op.format());
            let mut after = self.producer(inst.rs1, start) | self.producer(inst.rs2, start);
            match format {
                Format::Fused => after |= self.producer(inst.rs3(), start),
                Format::Pseudo => {
                    routine.choices[inst.imm as usize].arms.iter().for_each(|&arm| after |= self.producer(arm, start))
                }
                _ => {}
            }
            members(after).for_each(|producer| self.entries[producer].users |= 1 << index);
            if matches!(format, Format::Load | Format::Store) {
                let earlier = if format == Format::Load { stores } else { loads | stores };
                after |= members(earlier)
                    .filter(|&other| !are_apart(inst, &insts[other]))
                    .fold(0, |mask, other| mask | 1 << other);
                *(if format == Format::Load { &mut loads } else { &mut stores }) |= 1 << index;
            }
            if let Some(result) = inst.rd.as_virtual() {
                self.definitions[inst.rd.table_index()] = (start + index) as u32;
                // If it overtook a use of the value that it replaces, the two could not share a register.
                let old = self.replaces[result];
                if old != Operand::ZERO {
                    after |= (0..index)
                        .filter(|&other| [insts[other].rs1, insts[other].rs2].contains(&old))
                        .fold(0, |mask, other| mask | 1 << other);
                }
            }
            is_chain &= index == 0 || after >> (index - 1) != 0;
            self.entries.push(Entry { after, users: 0, latency, port, height: 0, earliest: 0 });
        }
        // What the branch reads is needed at once, and other results only later.
        let urgent = self.producer(insts[len].rs1, start) | self.producer(insts[len].rs2, start);
        members(urgent).for_each(|producer| self.entries[producer].height = 2);
        !is_chain
    }

    /// The bit of the instruction, in the run from `start`, that defines `operand`; or none.
    #[inline]
    fn producer(&self, operand: Operand, start: usize) -> u64 {
        1u64.unbounded_shl(self.definitions[operand.table_index()].wrapping_sub(start as u32))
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
