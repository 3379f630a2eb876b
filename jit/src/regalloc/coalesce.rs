//! Joins the two sides of each move into one bundle where their ranges do not overlap, hottest move first.

use std::hint::select_unpredictable;

use super::liveness::{Copy, Cost, Liveness, Range};
use crate::ir::Span;
use crate::machine::Routine;

/// How many ranges all the joins together may copy for each instruction. Past that, moves only give hints.
const RANGES_PER_INSTRUCTION: usize = 16;
const RANGES_FOR_FREE: usize = 1 << 16;
const FEW_RANGES: u32 = 8;
const PAST_THE_END: Range = Range { start: u32::MAX, end: u32::MAX };

impl Liveness {
    pub(super) fn coalesce(&mut self, routine: &Routine) {
        let (copies, mut ranking) = (std::mem::take(&mut self.copies), std::mem::take(&mut self.ranking));
        ranking.clear();
        ranking.extend((0..).zip(&copies).map(|(index, copy)| u64::from(!copy.weight.to_bits()) << 32 | index));
        ranking.sort_unstable();
        let copy = |rank: u64| &copies[rank as u32 as usize];
        // After a second return from `setjmp`, a slot must still hold the value that it was given first.
        let mut budget =
            if routine.resumes { 0 } else { RANGES_FOR_FREE + RANGES_PER_INSTRUCTION * routine.insts.len() };
        self.followers.clear();
        ranking.retain(|&rank| !self.join(copy(rank), &mut budget));
        // Each has joined one that was still a leader then.
        for &follower in self.followers.iter().rev() {
            let above = self.bundles[follower].leader;
            self.bundles[follower].leader = self.bundles[above as usize].leader;
        }
        for copy in ranking.iter().rev().map(|&rank| copy(rank)) {
            let [to, from] = [copy.to, copy.from].map(|index| self.bundles[index as usize].leader);
            (self.bundles[to as usize].friend, self.bundles[from as usize].friend) = (from, to);
        }
        (self.copies, self.ranking) = (copies, ranking);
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
            let follower = &mut self.bundles[from];
            (follower.leader, follower.next_member, follower.ranges) = (to as u32, kept.next_member, Span::default());
            self.followers.push(from);
            let bundle = &mut self.bundles[to];
            (bundle.ranges, bundle.next_member, bundle.friend) = (ranges, other.next_member, to as u32);
            bundle.cost += other.cost;
            bundle.in_loop |= other.in_loop;
            bundle.suggest(other.hint, other.hint_weight);
        }
        self.bundles[to].cost += Cost { accesses: -2.0 * copy.weight, transfers: 0.0, definitions: -copy.weight };
        self.mentions[copy.mentions as usize..][..2].iter_mut().for_each(|mention| mention.weight = 0.0);
        true
    }

    /// The union of two lists of ranges, unless they overlap.
    fn merged(&mut self, first: Span, second: Span) -> Option<Span> {
        let (long, short) = if first.len < second.len { (second, first) } else { (first, second) };
        let start = self.ranges.len();
        // Only part of a long list lies among the ranges of a short one.
        let mut middle = long.range();
        if long.len > FEW_RANGES
            && let [first, .., last] | [first @ last] = self.ranges[short.range()]
        {
            let list = &self.ranges[long.range()];
            middle.end = middle.start + list.partition_point(|range| range.start <= last.end);
            middle.start += list.partition_point(|range| range.end < first.start);
            self.ranges.extend_from_within(long.range().start..middle.start);
        }
        if self.interleave(Span::new(middle.clone()), short).is_none() {
            self.ranges.truncate(start);
            return None;
        }
        if middle.end < long.range().end {
            self.ranges.extend_from_within(middle.end..long.range().end);
        }
        Some(Span::new(start..self.ranges.len()))
    }

    /// Adds the union of two lists of ranges, or gives up if they overlap.
    #[inline]
    fn interleave(&mut self, first: Span, second: Span) -> Option<()> {
        let (start, count) = (self.ranges.len(), (first.len + second.len) as usize);
        self.ranges.resize(start + count, PAST_THE_END);
        let (lists, union) = self.ranges.split_at_mut(start);
        let lists = [first, second].map(|list| &lists[list.range()]);
        let (mut taken, mut len, mut open) = ([0; 2], 0, Range { start: 0, end: 0 });
        // Which list comes next cannot be predicted, so nothing branches on it.
        for step in 0..count {
            let [one, other] = [0, 1].map(|side| *lists[side].get(taken[side]).unwrap_or(&PAST_THE_END));
            let is_first = one.start < other.start;
            let next = select_unpredictable(is_first, one, other);
            taken = [taken[0] + usize::from(is_first), taken[1] + usize::from(!is_first)];
            if open.end > next.start {
                return None;
            }
            let continues = (step > 0) & (open.end == next.start);
            open = Range { start: select_unpredictable(continues, open.start, next.start), end: next.end };
            len += usize::from(!continues);
            union[len - 1] = open;
        }
        self.ranges.truncate(start + len);
        Some(())
    }
}
