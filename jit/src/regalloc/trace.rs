//! The ranges of a value that leaves its section.
//!
//! A definition dominates its uses, so a value is live in exactly those sections after its home from which forward
//! links lead to a use, and throughout the loops that such sections head (Boissinot and others, "Fast liveness
//! checking for SSA-form programs"). Sections are taken in *groups* of 64, one bit each. Within a group the answer
//! is looked up; only links between groups, and cycles that are no natural loops, are followed one by one.
//!
//! That can still cost sections times values. Past a budget, a value gets one generous range.

use std::hint::select_unpredictable;

use index_vec::IndexVec;

use super::liveness::{Mention, Range};
use crate::index::Table;
use crate::ir::Span;
use crate::machine::{Label, Routine};

const GROUP: usize = u64::BITS as usize;
/// How many steps the tracing may take for each instruction, and for each value once that is spent.
const STEPS_PER_INSTRUCTION: usize = 24;
const STEPS_PER_VALUE: usize = 8;

#[derive(Clone, Copy, Default)]
struct Place {
    /// The sections of its group from which forward links lead to it.
    ancestors: u64,
    /// In `Tracer::doors`.
    doors: Span,
    /// The end of the current value's last use here, if it has one.
    last_use: u32,
}

/// Predecessors of one section that its ancestors leave out.
#[derive(Clone, Copy)]
struct Door {
    group: usize,
    sections: u64,
}

#[derive(Clone, Copy, Default)]
struct Group {
    headers: u64,
    with_doors: u64,
    /// The latest value to come by: where it is live on entry, where on exit, and where it is known to be wanted.
    value: u32,
    live_in: u64,
    live_out: u64,
    wanted: u64,
}

impl Group {
    /// Forgets any other value.
    #[inline]
    fn for_value(&mut self, value: u32) -> &mut Self {
        let kept = u64::from(std::mem::replace(&mut self.value, value) == value).wrapping_neg();
        (self.live_in, self.live_out, self.wanted) = (self.live_in & kept, self.live_out & kept, self.wanted & kept);
        self
    }
}

#[derive(Default)]
pub struct Tracer {
    places: IndexVec<Label, Place>,
    groups: Vec<Group>,
    doors: Vec<Door>,
    budget: usize,
    /// Counts the values traced.
    value: u32,
    /// For each section, the last one from which links lead back to it or before it.
    horizons: IndexVec<Label, Label>,
}

/// A section's group, and its bit there.
#[inline]
fn locate(section: Label) -> (usize, u64) {
    (section.index() / GROUP, 1 << (section.index() % GROUP))
}

/// The sections of `group` that come before the one numbered `end`.
#[inline]
fn before(end: usize, group: usize) -> u64 {
    !u64::MAX.unbounded_shl(end.saturating_sub(group * GROUP) as u32)
}

#[inline]
fn first_of(sections: u64, group: usize) -> Label {
    Label::new(group * GROUP + sections.trailing_zeros() as usize)
}

impl Tracer {
    pub fn prepare(&mut self, routine: &Routine) {
        self.places.clear();
        self.groups.reset(routine.sections.len().div_ceil(GROUP), Group::default());
        self.doors.clear();
        self.horizons.clear();
        (self.budget, self.value) = (STEPS_PER_INSTRUCTION * routine.insts.len(), 0);
        for (section, data) in routine.sections.iter_enumerated() {
            let ((group, bit), region) = (locate(section), &routine.loops[data.region]);
            let is_header = region.natural & (region.blocks.start == section.raw());
            let (mut ancestors, first_door) = (0, self.doors.len());
            for &from in routine.predecessors(section) {
                let (from_group, from_bit) = locate(from);
                if from < section && from_group == group {
                    ancestors |= self.places[from].ancestors | from_bit;
                } else if !(is_header && routine.contains(data.region, from)) {
                    match self.doors[first_door..].last_mut() {
                        Some(door) if door.group == from_group => door.sections |= from_bit,
                        _ => self.doors.push(Door { group: from_group, sections: from_bit }),
                    }
                }
            }
            let doors = Span::new(first_door..self.doors.len());
            self.groups[group].headers |= bit * u64::from(is_header);
            self.groups[group].with_doors |= bit * u64::from(!doors.is_empty());
            self.places.push(Place { ancestors, doors, last_use: 0 });
        }
    }

    /// Adds the ranges of a value that is defined in `home` at `start`. Its mentions come last first.
    #[inline]
    pub fn trace(
        &mut self,
        routine: &Routine,
        (home, start): (Label, u32),
        mentions: impl Iterator<Item = Mention>,
        ranges: &mut Vec<Range>,
    ) {
        self.value += 1;
        let mut last = home;
        for mention in mentions {
            let (group, bit) = locate(mention.section);
            let wanted = &mut self.groups[group].for_value(self.value).wanted;
            let last_use = &mut self.places[mention.section].last_use;
            *last_use = select_unpredictable(*wanted & bit == 0, mention.position, *last_use);
            *wanted |= bit;
            last = last.max(mention.section);
        }
        let first_range = ranges.len();
        match self.follow_links(home, locate(last).0) {
            Some(last_group) => self.add_ranges(routine, (home, start), last_group, ranges),
            None => ranges.push(Range { start, end: routine.end(self.horizon(routine, last)) }),
        }
        self.budget = self.budget.saturating_sub(ranges.len() - first_range);
    }

    /// Finds where the value is live, but for loops. Gives the last group that it reached, if the budget held.
    #[inline]
    fn follow_links(&mut self, home: Label, mut last: usize) -> Option<usize> {
        let (first, mut end, mut steps) = (locate(home).0, last + 1, 0);
        while end > first && steps <= self.budget + STEPS_PER_VALUE {
            end -= 1;
            let (at, after_home) = (end, !before(home.index() + 1, end));
            let group = self.groups[at].for_value(self.value);
            let (known, wanted) = (group.live_in, group.wanted & after_home);
            while let Some(latest) = (wanted & !group.live_in).checked_ilog2() {
                let ancestors = self.places[at * GROUP + latest as usize].ancestors & after_home;
                group.live_out |= ancestors;
                group.live_in |= ancestors | 1 << latest;
            }
            let mut entered = group.live_in & !known & group.with_doors;
            while entered != 0 {
                let doors = self.places[first_of(entered, at)].doors;
                for door in &self.doors[doors.range()] {
                    let group = self.groups[door.group].for_value(self.value);
                    (group.wanted, group.live_out) = (group.wanted | door.sections, group.live_out | door.sections);
                    (end, last) = (end.max(door.group + 1), last.max(door.group));
                }
                steps += doors.len as usize;
                entered &= entered - 1;
            }
            steps += 1;
        }
        self.budget = self.budget.saturating_sub(steps);
        (end == first).then_some(last)
    }

    /// Fills in the loops, and adds a range for each run of sections.
    #[inline]
    fn add_ranges(&self, routine: &Routine, (home, start): (Label, u32), last: usize, ranges: &mut Vec<Range>) {
        let (first, mut range, mut loop_end) = (locate(home).0, Range { start, end: start }, 0);
        for (at, group) in (first..).zip(&self.groups[first..=last]) {
            let mut whole = before(loop_end, at) | select_unpredictable(at == first, locate(home).1, 0);
            while group.live_in & group.headers & !whole != 0 {
                let header = first_of(group.live_in & group.headers & !whole, at);
                loop_end = routine.loops[routine.sections[header].region].blocks.range().end;
                whole |= before(loop_end, at) & !before(header.index(), at);
            }
            let (live_in, live_out) = (group.live_in | whole, group.live_out | whole);
            let continued = live_in & live_out & live_in >> 1;
            let (mut starts, mut stops) = (live_in & !(continued << 1), live_in & !continued);
            while starts != 0 {
                let (start, stop) = (routine.start(first_of(starts, at)), first_of(stops, at));
                if start > range.end {
                    ranges.push(range);
                    range.start = start;
                }
                let passes = live_out & locate(stop).1 != 0;
                range.end = select_unpredictable(passes, routine.end(stop), self.places[stop].last_use);
                (starts, stops) = (starts & (starts - 1), stops & (stops - 1));
            }
        }
        if loop_end > (last + 1) * GROUP {
            range.end = routine.end(Label::new(loop_end - 1));
        }
        ranges.push(range);
    }

    /// The last section from which `section`, or one before it, can be reached.
    fn horizon(&mut self, routine: &Routine, section: Label) -> Label {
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
        self.horizons[section]
    }
}
