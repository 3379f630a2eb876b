//! Where each value is live, where it is mentioned, and what keeping it in memory would cost.
//!
//! A value that leaves its section is traced back from its uses to its definition, passing over each loop in one
//! step. That is exact, but can cost sections times values; past a budget, values get one generous range.

use std::ops::AddAssign;

use index_vec::IndexVec;
use rvjit_abi::Register;

use crate::index::Table;
use crate::ir::Span;
use crate::machine::{Format, Inst, Label, Move, Opcode, Operand, Routine};

/// How many sections the tracing may visit for each instruction, and for each value once that is spent.
const VISITS_PER_INSTRUCTION: usize = 24;
const VISITS_PER_VALUE: usize = 8;
pub const NO_INDEX: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub start: u32,
    pub end: u32,
}

/// Frequencies, summed over mentions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// Of the mentions that would each need a load or store.
    pub accesses: f32,
    /// Of the moves to and from real registers, which would turn into loads and stores.
    pub transfers: f32,
    /// Of the definitions, which are counted above too.
    pub definitions: f32,
}

impl AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.accesses += other.accesses;
        self.transfers += other.transfers;
        self.definitions += other.definitions;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Use,
    Definition,
    /// A move to a real register.
    Export,
    /// A move from a real register.
    Import,
}

#[derive(Clone, Copy)]
pub struct Mention {
    pub section: Label,
    /// For a use, the end of the points that it needs.
    pub position: u32,
    pub weight: f32,
    pub role: Role,
    /// The value's previous mention.
    pub next: u32,
}

impl Mention {
    #[inline]
    pub fn cost(&self) -> Cost {
        let weight_if = |condition: bool| if condition { self.weight } else { 0.0 };
        let transfer = matches!(self.role, Role::Export | Role::Import);
        Cost { accesses: weight_if(!transfer), transfers: weight_if(transfer), definitions: weight_if(self.defines()) }
    }

    #[inline]
    fn defines(&self) -> bool {
        matches!(self.role, Role::Definition | Role::Import)
    }
}

/// A virtual register. Once values are coalesced, only a leader's ranges, cost and hints count.
#[derive(Clone, Copy)]
pub struct Bundle {
    pub leader: u32,
    /// The members of a bundle form a ring.
    pub next_member: u32,
    pub last_mention: u32,
    pub ranges: Span,
    pub cost: Cost,
    /// The real register that would save most moves, or `zero`.
    pub hint: Register,
    pub hint_weight: f32,
    /// A value whose register would save a move or let an instruction compress.
    pub friend: u32,
    /// The section of its definition, and the points from there to its last use in that section.
    home: Label,
    extent: Range,
    leaves_home: bool,
    /// The frequencies of its instruction and of those beside it that read it, which have no mentions in the list.
    defined_at_home: f32,
    used_at_home: f32,
}

/// A move between virtual registers, with the first of its two mentions.
#[derive(Clone, Copy)]
pub struct Copy {
    pub to: u32,
    pub from: u32,
    pub mentions: u32,
    pub weight: f32,
}

/// What comes before a point.
#[derive(Clone, Copy)]
pub struct Tally {
    pub calls: u32,
    /// The sum of the frequencies of the instructions.
    pub time: f64,
}

#[derive(Clone, Copy, Default)]
struct Visit {
    /// One more than the last value to come by.
    stamp: u32,
    end: u32,
}

#[derive(Default)]
pub struct Liveness {
    pub(super) bundles: Vec<Bundle>,
    pub(super) mentions: Vec<Mention>,
    pub(super) ranges: Vec<Range>,
    pub(super) copies: Vec<Copy>,
    pub(super) tallies: Vec<Tally>,
    /// The position of each call, and the sum of the frequencies of those before it; one more entry ends it.
    pub(super) calls: Vec<(u32, f64)>,
    /// The positions of the instructions with fixed registers.
    pub(super) fixed: Vec<u32>,
    visits: IndexVec<Label, Visit>,
    visited: Vec<Label>,
    /// For each section, the last one from which links lead back to it or before it.
    horizons: IndexVec<Label, Label>,
}

impl Liveness {
    pub fn analyse(&mut self, routine: &Routine) {
        self.scan(routine);
        self.ranges.clear();
        self.horizons.clear();
        self.visits.reset(routine.sections.len(), Visit::default());
        let mut budget = VISITS_PER_INSTRUCTION * routine.insts.len();
        for index in 0..self.bundles.len() {
            let (first, Bundle { extent, leaves_home, .. }) = (self.ranges.len(), self.bundles[index]);
            if routine.is_constant(index) || extent.start == NO_INDEX {
                continue;
            }
            if !leaves_home {
                self.ranges.push(Range { end: extent.end.max(extent.start + 1), ..extent });
            } else if self.trace(routine, index, budget + VISITS_PER_VALUE) {
                budget = budget.saturating_sub(self.visited.len());
            } else {
                budget = 0;
                self.add_generous_range(routine, index);
            }
            self.bundles[index].ranges = Span::new(first..self.ranges.len());
        }
        self.coalesce(routine);
    }

    fn scan(&mut self, routine: &Routine) {
        self.bundles.clear();
        self.bundles.extend((0..routine.virtuals.len() as u32).map(|index| Bundle {
            leader: index,
            next_member: index,
            last_mention: NO_INDEX,
            ranges: Span::default(),
            cost: Cost::default(),
            hint: Register::ZERO,
            hint_weight: 0.0,
            friend: NO_INDEX,
            home: Label::NONE,
            extent: Range { start: NO_INDEX, end: 0 },
            leaves_home: false,
            defined_at_home: 0.0,
            used_at_home: 0.0,
        }));
        self.mentions.clear();
        self.copies.clear();
        self.tallies.clear();
        self.calls.clear();
        self.fixed.clear();
        let (mut time, mut call_time) = (0.0, 0.0);
        for (section, data) in routine.sections.iter_enumerated() {
            let mut at = Mention { section, position: 0, weight: data.frequency, role: Role::Use, next: NO_INDEX };
            self.tallies.push(Tally { calls: self.calls.len() as u32, time });
            time += f64::from(data.frequency);
            // The label has nothing to say.
            for (position, inst) in (data.insts.start + 1..).zip(&routine.insts[data.insts.range()][1..]) {
                at.position = position;
                self.tallies.push(Tally { calls: self.calls.len() as u32, time });
                time += f64::from(data.frequency);
                if inst.op == Opcode::Jalr && inst.rd != Operand::ZERO {
                    self.calls.push((position, call_time));
                    call_time += f64::from(data.frequency);
                } else {
                    self.scan_instruction(routine, inst, at);
                }
            }
            for link in routine.links(section).iter().filter(|link| !link.moves.is_empty()) {
                let from = Mention { position: routine.end(section), weight: link.frequency, ..at };
                for &step in &routine.moves[link.moves.range()] {
                    let to = if link.returns() {
                        from
                    } else {
                        Mention { section: link.target, position: routine.start(link.target), ..from }
                    };
                    self.scan_move(routine, step, from, to);
                }
            }
        }
        self.tallies.push(Tally { calls: self.calls.len() as u32, time });
        self.calls.push((NO_INDEX, call_time));
    }

    #[inline]
    fn scan_instruction(&mut self, routine: &Routine, inst: &Inst, at: Mention) {
        self.read(inst.rs1, at);
        self.read(inst.rs2, at);
        match inst.op.format() {
            Format::Fused => self.read(inst.rs3(), at),
            Format::Pseudo => match inst.op {
                Opcode::Moves => routine.group(inst).iter().for_each(|&step| self.scan_move(routine, step, at, at)),
                Opcode::Choose => {
                    let half = Mention { weight: at.weight / 2.0, ..at };
                    for from in routine.choices[inst.imm as usize].arms {
                        self.scan_move(routine, Move { to: inst.rd, from }, half, half);
                    }
                    return;
                }
                op if !super::registers::fixed(op).is_empty() => self.fixed.push(at.position),
                _ => {}
            },
            _ => {}
        }
        if let Some(index) = inst.rd.as_virtual() {
            let bundle = &mut self.bundles[index];
            (bundle.home, bundle.extent.start, bundle.defined_at_home) = (at.section, at.position, at.weight);
            bundle.cost = Mention { role: Role::Definition, ..at }.cost();
            bundle.friend = inst.rs1.as_virtual().map_or(NO_INDEX, |source| source as u32);
        }
    }

    #[inline(always)]
    fn read(&mut self, operand: Operand, at: Mention) {
        let Some(index) = operand.as_virtual() else { return };
        let bundle = &mut self.bundles[index];
        if at.section != bundle.home {
            return self.mention(operand, at);
        }
        bundle.extent.end = at.position;
        bundle.used_at_home += at.weight;
        bundle.cost.accesses += at.weight;
    }

    fn scan_move(&mut self, routine: &Routine, step: Move, from: Mention, to: Mention) {
        // A constant is built where it is wanted.
        let source = step.from.as_virtual().filter(|&index| !routine.is_constant(index));
        match (step.to.as_virtual(), source) {
            (Some(index), Some(source)) => {
                let mentions = self.mentions.len() as u32;
                self.copies.push(Copy { to: index as u32, from: source as u32, mentions, weight: from.weight });
                self.mention(step.to, Mention { role: Role::Definition, ..to });
                self.mention(step.from, from);
            }
            (Some(index), None) => match step.from.as_register().filter(|&register| register != Register::ZERO) {
                Some(register) => self.transfer(index, register, Mention { role: Role::Import, ..to }),
                None => self.mention(step.to, Mention { role: Role::Definition, ..to }),
            },
            (None, Some(source)) => {
                let register = step.to.as_register().unwrap_or(Register::ZERO);
                let same_class = register.is_float() == routine.virtuals[source].float;
                self.transfer(
                    source,
                    if same_class { register } else { Register::ZERO },
                    Mention { role: Role::Export, ..from },
                );
            }
            (None, None) => {}
        }
    }

    fn transfer(&mut self, index: usize, register: Register, at: Mention) {
        self.mention(Operand::virtual_register(index), at);
        self.bundles[index].suggest(register, at.weight);
    }

    #[inline]
    fn mention(&mut self, operand: Operand, at: Mention) {
        let Some(index) = operand.as_virtual() else { return };
        let bundle = &mut self.bundles[index];
        if at.defines() {
            (bundle.home, bundle.extent.start) = (at.section, at.position);
        } else if at.section == bundle.home {
            bundle.extent.end = at.position;
        } else {
            bundle.leaves_home = true;
        }
        bundle.cost += at.cost();
        let next = std::mem::replace(&mut bundle.last_mention, self.mentions.len() as u32);
        self.mentions.push(Mention { next, ..at });
    }

    /// One value's mentions, with those at home summed up.
    #[inline]
    pub(super) fn mentions_of(&self, index: usize) -> impl Iterator<Item = Mention> {
        let Bundle { home, extent, last_mention, defined_at_home, used_at_home, .. } = self.bundles[index];
        let at_home =
            [(Role::Definition, defined_at_home), (Role::Use, used_at_home)].into_iter().filter(|sum| sum.1 > 0.0);
        let at_home = at_home.map(move |(role, weight)| Mention {
            section: home,
            position: extent.start,
            weight,
            role,
            next: NO_INDEX,
        });
        let at = |index: u32| self.mentions.get(index as usize).copied();
        std::iter::successors(at(last_mention), move |mention| at(mention.next)).chain(at_home)
    }

    /// Adds the exact ranges of a value, unless that takes more than `limit` visits.
    fn trace(&mut self, routine: &Routine, index: usize, limit: usize) -> bool {
        let Bundle { home, extent, last_mention, .. } = self.bundles[index];
        let Self { visits, visited, mentions, ranges, .. } = self;
        let (stamp, home_region) = (index as u32 + 1, routine.sections[home].region);
        visited.clear();
        visited.push(home);
        visits[home] = Visit { stamp, end: extent.end.max(extent.start + 1) };
        let mut reach = |mut section: Label, mut end: u32, visited: &mut Vec<Label>| {
            let mut region = routine.sections[section].region;
            while region != home_region && !routine.contains(region, home) {
                if routine.loops[region].natural {
                    let (header, last) = routine.bounds(region);
                    (section, end) = (header, routine.end(last));
                }
                region = routine.loops[region].parent;
            }
            let visit = &mut visits[section];
            if visit.stamp == stamp {
                visit.end = visit.end.max(end);
            } else {
                *visit = Visit { stamp, end };
                visited.push(section);
            }
        };
        let mut next = last_mention;
        while let Some(mention) = mentions.get(next as usize) {
            if mention.section != home {
                reach(mention.section, mention.position, visited);
            }
            next = mention.next;
        }
        let (mut done, mut work) = (1, 0);
        while let Some(&section) = visited.get(done) {
            work += routine.predecessors(section).len();
            if work > limit {
                return false;
            }
            routine.predecessors(section).iter().for_each(|&from| reach(from, routine.end(from), visited));
            done += 1;
        }
        visited.sort_unstable();
        let mut range = Range { start: extent.start, end: visits[home].end };
        for &section in &visited[1..] {
            let start = routine.start(section);
            if start > range.end {
                ranges.push(range);
                range.start = start;
            }
            range.end = range.end.max(visits[section].end);
        }
        ranges.push(range);
        true
    }

    /// Adds one range, from the definition to the last point from which a use can be reached.
    fn add_generous_range(&mut self, routine: &Routine, index: usize) {
        if self.horizons.is_empty() {
            let mut horizon = Label::new(0);
            for section in routine.sections.indices() {
                horizon = routine.predecessors(section).iter().fold(horizon.max(section), |last, &from| last.max(from));
                self.horizons.push(horizon);
            }
            for section in routine.sections.indices().rev() {
                self.horizons[section] = self.horizons[self.horizons[section]];
            }
        }
        let last_use = self.mentions_of(index).map(|mention| mention.section).max().unwrap_or(Label::new(0));
        self.ranges.push(Range { start: self.bundles[index].extent.start, end: routine.end(self.horizons[last_use]) });
    }

    /// Whether `bundle`, a leader, holds `point`.
    pub(super) fn is_live(&self, bundle: usize, point: u32) -> bool {
        let ranges = &self.ranges[self.bundles[bundle].ranges.range()];
        ranges.get(ranges.partition_point(|range| range.end <= point)).is_some_and(|range| range.start <= point)
    }
}

impl Bundle {
    #[inline]
    pub fn suggest(&mut self, register: Register, weight: f32) {
        if register == self.hint {
            self.hint_weight += weight;
        } else if weight > self.hint_weight {
            (self.hint, self.hint_weight) = (register, weight);
        }
    }
}
