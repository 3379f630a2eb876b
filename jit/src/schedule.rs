//! Scheduling for cores that issue two instructions a cycle, in order.
//!
//! It runs before allocation, on runs of instructions within a section. Each instruction in turn takes the first
//! cycle at which its operands and its unit are ready, and overtakes only a few others, so few more registers are
//! needed. In loops the same is first done from the end, which puts the longest chains in front.

use std::num::NonZero;

use crate::cfg::Loop;
use crate::index::Table;
use crate::machine::Opcode::{self, *};
use crate::machine::{Choice, Format, Inst, Operand, Place, Routine};

/// The most instructions in a run, and the most cycles: one for each bit of a mask.
const RUN: usize = 64;
/// An instruction overtakes fewer others than this.
const WINDOW: usize = 16;
/// Colder sections outside loops are left as they are.
const LEAST_FREQUENCY: f32 = 1.0 / 8.0;
/// Fewer instructions than this gain little from being ordered from the end too.
const FEWEST_FROM_END: usize = 5;

#[derive(Clone, Copy)]
struct Timing {
    /// Zero if it may not move.
    latency: u8,
    /// All ones or none, for whether it needs the one unit for complex operations or the one for memory, and
    /// whether it stores.
    complex: i8,
    memory: i8,
    store: i8,
    has_more_sources: bool,
}

const FIXED: Timing = Timing { latency: 0, complex: 0, memory: 0, store: 0, has_more_sources: false };
const COMPLEX: Timing = Timing { complex: -1, ..FIXED };

static TIMINGS: [Timing; 256] = {
    let mut timings = [FIXED; 256];
    timings[Choose as usize] = Timing { latency: 2, has_more_sources: true, ..COMPLEX };
    let mut rest = Opcode::REAL;
    while let [op, others @ ..] = rest {
        (timings[*op as usize], rest) = (timing(*op), others);
    }
    timings
};

const fn timing(op: Opcode) -> Timing {
    match (op.format(), op) {
        (_, Jalr) => FIXED,
        (Format::Load, _) => Timing { latency: 3, memory: -1, ..FIXED },
        (Format::Store, _) => Timing { latency: 1, memory: -1, store: -1, ..FIXED },
        (_, Mul | Mulw | Mulh | Mulhu) => Timing { latency: 3, ..COMPLEX },
        (_, Div | Divu | Divw | Divuw | Rem | Remu | Remw | Remuw | FdivS | FdivD | FsqrtS | FsqrtD) => {
            Timing { latency: 12, ..COMPLEX }
        }
        (Format::Fused, _) => Timing { latency: 5, has_more_sources: true, ..COMPLEX },
        (Format::Binary | Format::Unary | Format::Rounded, _) if op.mnemonic().as_bytes()[0] == b'f' => {
            Timing { latency: 5, ..COMPLEX }
        }
        (Format::Binary | Format::Unary | Format::Immediate, _) => Timing { latency: 1, ..FIXED },
        _ => FIXED,
    }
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

#[inline]
fn may_move(inst: &&Inst) -> bool {
    TIMINGS[inst.op as usize].latency > 0
}

/// Visits the table index of each operand that an instruction reads.
#[inline(always)]
fn for_sources(inst: &Inst, choices: &[Choice], mut visit: impl FnMut(usize)) {
    visit(inst.rs1.table_index());
    visit(inst.rs2.raw());
    if TIMINGS[inst.op as usize].has_more_sources {
        let more = if inst.op == Choose { choices[inst.imm as usize].arms } else { [inst.rs3(); 2] };
        more.into_iter().for_each(|source| visit(source.raw()));
    }
}

/// The cycles of one run that are taken, a bit for each.
#[derive(Default)]
struct Cycles {
    begun: u64,
    full: u64,
    complex: u64,
    memory: u64,
    stores: u64,
    /// Those that are too far back to be offered any more.
    closed: u64,
}

/// What has been put where, in one run.
struct Timeline {
    /// The one or two instructions of each cycle.
    insts: [[Inst; 2]; RUN],
    /// For each of the latest turns, the cycles before its own.
    earlier: [u64; WINDOW],
}

impl Default for Timeline {
    fn default() -> Self {
        Self { insts: [[Inst::bare(Unimp, 0); 2]; RUN], earlier: [0; WINDOW] }
    }
}

impl Timeline {
    /// Gives `inst` the first cycle from `earliest` on that has room for it, if the run has one.
    #[inline(always)]
    fn place(&mut self, taken: &mut Cycles, turn: usize, inst: &Inst, earliest: u32) -> Option<u32> {
        let timing = &TIMINGS[inst.op as usize];
        let [complex, memory, store] = [timing.complex, timing.memory, timing.store].map(|mask| mask as u64);
        let busy = taken.closed | taken.full | taken.complex & complex | taken.memory & memory;
        let mut free = !busy & u64::MAX.unbounded_shl(earliest);
        let rivals = taken.stores & memory | taken.memory & store;
        let overtaken = rivals & (free | free.wrapping_neg());
        if overtaken != 0 {
            free &= self.after_overlaps(overtaken, inst);
        }
        let (cycle, bit) = (NonZero::new(free)?.trailing_zeros(), free & free.wrapping_neg());
        let shared = taken.begun & bit;
        (taken.begun, taken.full) = (taken.begun | bit, taken.full | shared);
        taken.complex |= bit & complex;
        taken.memory |= bit & memory;
        taken.stores |= bit & store;
        self.insts[cycle as usize][usize::from(shared != 0)] = *inst;
        self.earlier[turn % WINDOW] = bit - 1;
        if turn + 1 >= WINDOW {
            taken.closed |= self.earlier[(turn + 1) % WINDOW];
        }
        Some(cycle)
    }

    /// The cycles after the last of `cycles` whose access may touch the same bytes as `inst`.
    fn after_overlaps(&self, mut cycles: u64, inst: &Inst) -> u64 {
        while let Some(cycle) = cycles.checked_ilog2() {
            let [first, second] = &self.insts[cycle as usize];
            if !are_apart(inst, if TIMINGS[first.op as usize].memory != 0 { first } else { second }) {
                return u64::MAX << cycle;
            }
            cycles ^= 1 << cycle;
        }
        u64::MAX
    }

    /// Writes the instructions in the order of their cycles.
    #[inline(always)]
    fn write<'a>(&self, taken: &Cycles, out: impl Iterator<Item = &'a mut Inst>) {
        let (mut cycles, mut second) = (taken.begun, false);
        for inst in out {
            let bit = cycles & cycles.wrapping_neg();
            *inst = self.insts[cycles.trailing_zeros() as usize % RUN][usize::from(second)];
            second = !second & (taken.full & bit != 0);
            cycles ^= bit * u64::from(!second);
        }
    }
}

/// What is known of a register. Times count up through the routine, so that those of earlier runs are past.
#[derive(Clone, Copy)]
struct Usage {
    /// When its value is ready or, from the end, needed.
    time: u32,
    /// When it was last read or, from the end, replaced.
    busy: u32,
    /// A parameter whose place it takes in the next round of a loop, or `zero`. If it overtook a use of that, the
    /// two could not share a register.
    replaces: Operand,
}

#[derive(Default)]
pub struct Scheduler {
    registers: Vec<Usage>,
    /// The time at which the current run starts.
    clock: u32,
    timeline: Timeline,
}

impl Scheduler {
    #[inline(never)]
    pub fn run(&mut self, routine: &mut Routine) {
        let count = Operand::virtual_register(routine.virtuals.len()).table_index();
        self.registers.reset(count, Usage { time: 0, busy: 0, replaces: Operand::ZERO });
        self.clock = 0;
        for link in routine.links.iter().filter(|link| link.target <= link.source) {
            for step in routine.moves[link.moves.range()].iter().filter(|step| step.from.as_virtual().is_some()) {
                self.registers[step.from.table_index()].replaces = step.to;
            }
        }
        for section in &routine.sections {
            let in_loop = section.region != Loop::ROOT;
            if (section.insts.len < 4) | !in_loop & (section.frequency < LEAST_FREQUENCY) {
                continue;
            }

            let mut rest = &mut routine.insts[section.insts.range()][1..];
            let mut end = if in_loop { rest.len() - 1 } else { 0 };
            while end >= FEWEST_FROM_END {
                end -= self.order_from_end(&mut rest[..end], &routine.choices).max(1);
            }
            while rest.len() > 2 {
                let len = if in_loop {
                    self.order::<true>(rest, &routine.choices)
                } else {
                    self.order::<false>(rest, &routine.choices)
                };
                rest = &mut rest[len.max(1)..];
            }
        }
    }

    /// Orders as many of `insts` as make one run, and says how many.
    #[inline(never)]
    fn order<const IN_LOOP: bool>(&mut self, insts: &mut [Inst], choices: &[Choice]) -> usize {
        let (registers, clock, mut taken) = (&mut self.registers[..], self.clock, Cycles::default());
        let (mut len, mut last, mut in_order) = (0, 0, true);
        for inst in insts.iter().take(RUN).take_while(may_move) {
            let (result, mut earliest) = (inst.rd.raw(), clock);
            for_sources(inst, choices, |source| earliest = earliest.max(registers[source].time));
            if IN_LOOP && registers[result].replaces != Operand::ZERO {
                earliest = earliest.max(registers[registers[result].replaces.raw()].busy);
            }
            let Some(cycle) = self.timeline.place(&mut taken, len, inst, earliest - clock) else { break };
            if IN_LOOP {
                for_sources(inst, choices, |source| registers[source].busy = registers[source].busy.max(clock + cycle));
            }
            registers[result].time = clock + cycle + u32::from(TIMINGS[inst.op as usize].latency);
            registers[Operand::ZERO.table_index()].time = 0;
            (len, last, in_order) = (len + 1, last.max(cycle), in_order & (cycle >= last));
        }
        self.clock += last + 1;
        if !in_order {
            self.timeline.write(&taken, insts[..len].iter_mut());
        }
        len
    }

    /// The same for the last of `insts`, with time running backwards.
    #[inline(never)]
    fn order_from_end(&mut self, insts: &mut [Inst], choices: &[Choice]) -> usize {
        let (registers, clock, mut taken) = (&mut self.registers[..], self.clock, Cycles::default());
        let mut len = 0;
        for inst in insts.iter().rev().take(RUN).take_while(may_move) {
            let result = registers[inst.rd.raw()];
            let mut earliest = result.time.max(clock) + u32::from(TIMINGS[inst.op as usize].latency);
            for_sources(inst, choices, |source| earliest = earliest.max(registers[source].busy));
            let Some(cycle) = self.timeline.place(&mut taken, len, inst, earliest - clock) else { break };
            for_sources(inst, choices, |source| registers[source].time = registers[source].time.max(clock + cycle));
            registers[result.replaces.raw()].busy = clock + cycle;
            registers[Operand::ZERO.table_index()] = Usage { time: 0, busy: 0, replaces: Operand::ZERO };
            len += 1;
        }
        self.clock += taken.begun.checked_ilog2().unwrap_or(0) + 1;
        self.timeline.write(&taken, insts.iter_mut().rev().take(len));
        len
    }
}
