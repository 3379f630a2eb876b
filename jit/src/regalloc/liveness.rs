//! Where each value is live, where it is mentioned, and what keeping it in memory would cost.

use std::ops::AddAssign;

use rvjit_abi::Register;

use super::is_special;
use super::trace::Tracer;
use crate::cfg::Loop;
use crate::index::Sieve;
use crate::ir::Span;
use crate::machine::{Format, Inst, Label, Move, Opcode, Operand, Routine};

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
    pub in_loop: bool,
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

/// A virtual register. Once values are coalesced, only a leader has ranges, and only its cost and hints count.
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
    /// A value whose register would save a move or let an instruction compress, or else itself.
    pub friend: u32,
    /// Whether any loop mentions it.
    pub in_loop: bool,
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

#[derive(Default)]
pub struct Liveness {
    pub(super) bundles: Vec<Bundle>,
    pub(super) mentions: Vec<Mention>,
    pub(super) ranges: Vec<Range>,
    pub(super) copies: Vec<Copy>,
    /// Indices of `copies`, under their weights.
    pub(super) ranking: Vec<u64>,
    /// The bundles that are no longer leaders, in the order they joined others.
    pub(super) followers: Vec<usize>,
    pub(super) tallies: Vec<Tally>,
    /// The position of each call, and the sum of the frequencies of those before it; one more entry ends it.
    pub(super) calls: Vec<(u32, f64)>,
    /// The positions of the instructions with fixed registers.
    pub(super) fixed: Vec<u32>,
    tracer: Tracer,
}

impl Liveness {
    pub fn analyse(&mut self, routine: &Routine) {
        self.scan(routine);
        self.ranges.clear();
        self.tracer.prepare(routine);
        // Each value that is defined gets its range at home, which is all for most.
        self.ranges.extend((0..).zip(&mut self.bundles).map(|(index, bundle)| {
            let Range { start, end } = bundle.extent;
            bundle.ranges = Span { start: index, len: u32::from(start != NO_INDEX) };
            Range { start, end: end.max(start.wrapping_add(1)) }
        }));
        let (bundles, mut sieve) = (&mut self.bundles[..], Sieve::default());
        let leaves_home = |bundle: &Bundle| bundle.leaves_home & !bundle.ranges.is_empty();
        while let Some(index) = sieve.next(bundles.len(), |index| leaves_home(&bundles[index])) {
            let (bundle, first) = (&mut bundles[index], self.ranges.len());
            let mentions = listed_mentions(&self.mentions, bundle);
            self.tracer.trace(routine, (bundle.home, bundle.extent.start), mentions, &mut self.ranges);
            bundle.ranges = Span::new(first..self.ranges.len());
        }
        self.coalesce(routine);
    }

    #[inline(never)]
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
            friend: index,
            home: Label::NONE,
            extent: Range { start: NO_INDEX, end: 0 },
            leaves_home: false,
            in_loop: false,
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
            let (weight, in_loop) = (data.frequency, data.region != Loop::ROOT);
            let mut at = Mention { section, position: 0, weight, role: Role::Use, in_loop, next: NO_INDEX };
            self.tallies.push(Tally { calls: self.calls.len() as u32, time });
            time += f64::from(data.frequency);
            // The label has nothing to say.
            for (position, inst) in (data.insts.start + 1..).zip(&routine.insts[data.insts.range()][1..]) {
                at.position = position;
                self.tallies.push(Tally { calls: self.calls.len() as u32, time });
                time += f64::from(data.frequency);
                if !is_special(inst.op) {
                    self.read(inst.rs1, at);
                    self.read(inst.rs2, at);
                    self.write(inst, at);
                } else if inst.op == Opcode::Jalr && inst.rd != Operand::ZERO {
                    self.calls.push((position, call_time));
                    call_time += f64::from(data.frequency);
                } else {
                    self.scan_special(routine, inst, at);
                }
            }
            for link in routine.links(section).iter().filter(|link| !link.moves.is_empty()) {
                let from = Mention { position: routine.end(section), weight: link.frequency, ..at };
                for &step in &routine.moves[link.moves.range()] {
                    let to = if link.returns() {
                        from
                    } else {
                        let (section, target) = (link.target, &routine.sections[link.target]);
                        Mention { section, position: target.insts.start, in_loop: target.region != Loop::ROOT, ..from }
                    };
                    self.scan_move(routine, step, from, to);
                }
            }
        }
        self.tallies.push(Tally { calls: self.calls.len() as u32, time });
        self.calls.push((NO_INDEX, call_time));
    }

    fn scan_special(&mut self, routine: &Routine, inst: &Inst, at: Mention) {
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
        self.write(inst, at);
    }

    #[inline(always)]
    fn write(&mut self, inst: &Inst, at: Mention) {
        if let Some(index) = inst.rd.as_virtual() {
            let bundle = &mut self.bundles[index];
            (bundle.home, bundle.extent.start, bundle.defined_at_home) = (at.section, at.position, at.weight);
            bundle.in_loop = at.in_loop;
            bundle.cost = Mention { role: Role::Definition, ..at }.cost();
            bundle.friend = inst.rs1.as_virtual().unwrap_or(index) as u32;
        }
    }

    #[inline(always)]
    fn read(&mut self, operand: Operand, at: Mention) {
        let Some(index) = operand.as_virtual() else { return };
        let bundle = &mut self.bundles[index];
        if at.section != bundle.home {
            // Only loops can keep a constant, which has no home.
            if at.in_loop || bundle.home != Label::NONE {
                self.mention(operand, at);
            }
            return;
        }
        bundle.extent.end = at.position;
        bundle.used_at_home += at.weight;
        bundle.cost.accesses += at.weight;
    }

    #[inline(always)]
    fn scan_move(&mut self, routine: &Routine, step: Move, from: Mention, to: Mention) {
        // A constant is built where it is wanted.
        let source = step.from.as_virtual().filter(|&index| self.bundles[index].home != Label::NONE);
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

    #[inline(always)]
    fn transfer(&mut self, index: usize, register: Register, at: Mention) {
        self.mention(Operand::virtual_register(index), at);
        self.bundles[index].suggest(register, at.weight);
    }

    #[inline(always)]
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
        bundle.in_loop |= at.in_loop;
        let next = std::mem::replace(&mut bundle.last_mention, self.mentions.len() as u32);
        self.mentions.push(Mention { next, ..at });
    }

    /// Adds one value's mentions, last first, with those at home summed up.
    pub(super) fn list_mentions(&self, index: usize, list: &mut Vec<Mention>) {
        let value @ &Bundle { home: section, in_loop, .. } = &self.bundles[index];
        listed_mentions(&self.mentions, value).for_each(|mention| list.push(mention));
        for (role, weight) in [(Role::Use, value.used_at_home), (Role::Definition, value.defined_at_home)] {
            if weight > 0.0 {
                list.push(Mention { section, position: value.extent.start, weight, role, in_loop, next: NO_INDEX });
            }
        }
    }

    /// Whether `bundle`, a leader, holds `point`.
    pub(super) fn is_live(&self, bundle: usize, point: u32) -> bool {
        let ranges = &self.ranges[self.bundles[bundle].ranges.range()];
        ranges.get(ranges.partition_point(|range| range.end <= point)).is_some_and(|range| range.start <= point)
    }
}

/// The mentions that a value has in the list, last first.
#[inline]
fn listed_mentions<'a>(mentions: &'a [Mention], value: &Bundle) -> impl Iterator<Item = Mention> + use<'a> {
    let at = |index: u32| mentions.get(index as usize).copied();
    std::iter::successors(at(value.last_mention), move |mention| at(mention.next))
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
