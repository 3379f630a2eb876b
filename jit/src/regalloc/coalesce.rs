//! Joins the two sides of each move into one bundle where their ranges do not overlap, hottest move first.

use super::liveness::{Copy, Cost, Liveness, NO_INDEX, Range};
use crate::ir::Span;
use crate::machine::Routine;

/// How many ranges all the joins together may copy for each instruction. Past that, moves only give hints.
const RANGES_PER_INSTRUCTION: usize = 16;
const RANGES_FOR_FREE: usize = 1 << 16;

impl Liveness {
    pub(super) fn coalesce(&mut self, routine: &Routine) {
        let mut copies = std::mem::take(&mut self.copies);
        copies.sort_unstable_by_key(|copy| u64::from(!copy.weight.to_bits()) << 32 | u64::from(copy.mentions));
        // After a second return from `setjmp`, a slot must still hold the value that it was given first.
        let mut budget =
            if routine.resumes { 0 } else { RANGES_FOR_FREE + RANGES_PER_INSTRUCTION * routine.insts.len() };
        copies.retain(|copy| !self.join(copy, &mut budget));
        for index in 0..self.bundles.len() {
            self.bundles[index].leader = self.leader(index as u32) as u32;
        }
        for copy in copies.iter().rev() {
            let [to, from] = [copy.to, copy.from].map(|index| self.bundles[index as usize].leader);
            (self.bundles[to as usize].friend, self.bundles[from as usize].friend) = (from, to);
        }
        self.copies = copies;
    }

    #[inline]
    fn leader(&mut self, mut index: u32) -> usize {
        loop {
            let above = self.bundles[index as usize].leader;
            if above == index {
                return index as usize;
            }
            self.bundles[index as usize].leader = self.bundles[above as usize].leader;
            index = above;
        }
    }

    /// Gives whether the move is gone.
    fn join(&mut self, copy: &Copy, budget: &mut usize) -> bool {
        let (to, from) = (self.leader(copy.to), self.leader(copy.from));
        if to != from {
            let (kept, other) = (self.bundles[to], self.bundles[from]);
            let Some(left) = budget.checked_sub((kept.ranges.len + other.ranges.len) as usize) else { return false };
            *budget = left;
            let Some(ranges) = self.merged(kept.ranges, other.ranges) else { return false };
            (self.bundles[from].leader, self.bundles[from].next_member) = (to as u32, kept.next_member);
            let bundle = &mut self.bundles[to];
            (bundle.ranges, bundle.next_member, bundle.friend) = (ranges, other.next_member, NO_INDEX);
            bundle.cost += other.cost;
            bundle.suggest(other.hint, other.hint_weight);
        }
        self.bundles[to].cost += Cost { accesses: -2.0 * copy.weight, transfers: 0.0, definitions: -copy.weight };
        self.mentions[copy.mentions as usize..][..2].iter_mut().for_each(|mention| mention.weight = 0.0);
        true
    }

    /// The union of two lists of ranges, unless they overlap.
    fn merged(&mut self, first: Span, second: Span) -> Option<Span> {
        let (start, mut first, mut second) = (self.ranges.len(), first.range(), second.range());
        let mut open: Option<Range> = None;
        loop {
            let first_is_next = second.is_empty()
                || !first.is_empty() && self.ranges[first.start].start < self.ranges[second.start].start;
            let Some(next) = if first_is_next { &mut first } else { &mut second }.next() else { break };
            let next = self.ranges[next];
            match &mut open {
                Some(range) if range.end > next.start => {
                    self.ranges.truncate(start);
                    return None;
                }
                Some(range) if range.end == next.start => range.end = next.end,
                _ => self.ranges.extend(open.replace(next)),
            }
        }
        self.ranges.extend(open);
        Some(Span::new(start..self.ranges.len()))
    }
}
