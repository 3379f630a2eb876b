//! Cutting a piece that found no register: at the start of the frame, or at the edges of loops.

use super::assign::{Assigner, Piece, Scope};
use super::liveness::{Cost, Mention, Range};
use crate::cfg::Loop;
use crate::ir::Span;
use crate::order::Order;

impl Assigner<'_> {
    /// Queues a piece for each outermost loop that uses a constant.
    pub(super) fn hoist_constant(&mut self, whole: Piece) {
        let ranges = Span { start: self.liveness.ranges.len() as u32, len: 1 };
        self.liveness.ranges.push(Range { start: 0, end: self.routine.insts.len() as u32 });
        self.cut_at_loops(&Piece { ranges, ..whole });
    }

    pub(super) fn cut_at_frame(&mut self, whole: &Piece) {
        let mentions = self.gather_mentions(whole, true);
        self.state.homes[whole.bundle].is_cut = true;
        let (ranges, unframed) = (&mut self.liveness.ranges, &self.state.unframed);
        let (before, after) = (clip(ranges, whole.ranges, unframed, true), clip(ranges, whole.ranges, unframed, false));
        self.enqueue(Piece { scope: Scope::Unframed, ranges: before, ..*whole });
        // Entering the frame takes a move or a store, whichever way it goes.
        self.enqueue_part(Piece { scope: Scope::Within(Loop::ROOT), ranges: after, mentions, ..*whole });
    }

    /// Cuts out the loops, one level down, that mention a piece. Gives whether there were any.
    pub(super) fn cut_at_loops(&mut self, piece: &Piece) -> bool {
        if !self.is_mentioned_in_inner_loop(piece) {
            return false;
        }
        let (outer, mentions) = match piece.scope {
            Scope::Within(outer) => (outer, piece.mentions),
            _ => (Loop::ROOT, self.gather_mentions(piece, false)),
        };
        self.state.homes[piece.bundle].is_cut = true;
        self.state.holes.clear();
        let (mut next, mut remainder) = (mentions.range().start, Cost::default());
        while next < mentions.range().end {
            let first = self.state.mentions[next];
            let Some(inner) = self.child(outer, &first) else {
                remainder += first.cost();
                next += 1;
                continue;
            };
            let rest = &self.state.mentions[next..mentions.range().end];
            let count = rest.partition_point(|mention| self.routine.contains(inner, mention.section));
            self.cut_out(piece, inner, Span::new(next..next + count));
            next += count;
        }
        if !self.routine.is_constant(piece.bundle) {
            let ranges = clip(&mut self.liveness.ranges, piece.ranges, &self.state.holes, false);
            if !ranges.is_empty() {
                self.enqueue(Piece { scope: Scope::Remainder, ranges, cost: remainder, ..*piece });
            }
        }
        true
    }

    fn cut_out(&mut self, piece: &Piece, inner: Loop, mentions: Span) {
        let (header, last) = self.routine.bounds(inner);
        let hole = Range { start: self.routine.start(header), end: self.routine.end(last) };
        self.state.holes.push(hole);
        let ranges = clip(&mut self.liveness.ranges, piece.ranges, &[hole], true);
        let (Some(first), Some(last)) = (self.liveness.ranges[ranges.range()].first(), self.ranges(piece).last())
        else {
            return;
        };
        let changes = self.state.mentions[mentions.range()].iter().any(|mention| mention.cost().definitions > 0.0);
        let borders = u8::from(first.start == hole.start) + u8::from(changes && last.end > hole.end);
        let toll = f32::from(borders) * self.routine.loop_entries[inner];
        self.enqueue_part(Piece { scope: Scope::Within(inner), ranges, mentions, toll, ..*piece });
    }

    fn enqueue_part(&mut self, mut piece: Piece) {
        piece.cost = Cost::default();
        self.state.mentions[piece.mentions.range()].iter().for_each(|mention| piece.cost += mention.cost());
        if !piece.ranges.is_empty() {
            self.enqueue(piece);
        }
    }

    pub(super) fn is_mentioned_in_inner_loop(&self, piece: &Piece) -> bool {
        let is_deeper = |mention: &Mention, outer: Loop| self.routine.sections[mention.section].region != outer;
        match piece.scope {
            Scope::Whole => self.liveness.bundles[piece.bundle].in_loop,
            Scope::Within(outer) => {
                self.state.mentions[piece.mentions.range()].iter().any(|mention| is_deeper(mention, outer))
            }
            Scope::Remainder | Scope::Unframed => false,
        }
    }

    /// The loop directly within `outer` that holds a mention.
    fn child(&self, outer: Loop, mention: &Mention) -> Option<Loop> {
        let innermost = self.routine.sections[mention.section].region;
        let around = std::iter::successors(Some(innermost), |&inner| {
            Some(self.routine.loops[inner].parent).filter(|&next| next != Loop::NONE)
        });
        around.take_while(|&inner| inner != outer).last()
    }

    /// Lists the mentions of a whole bundle by section.
    fn gather_mentions(&mut self, whole: &Piece, only_framed: bool) -> Span {
        let (mentions, mut member) = (&mut self.state.mentions, whole.bundle);
        let start = mentions.len();
        loop {
            self.liveness.list_mentions(member, mentions);
            member = self.liveness.bundles[member].next_member as usize;
            if member == whole.bundle {
                break;
            }
        }
        if only_framed {
            mentions.extract_if(start.., |mention| !self.framed[mention.section]).for_each(drop);
        }
        mentions[start..].reverse();
        if !mentions[start..].is_sorted_by_key(|mention| mention.section) {
            mentions[start..].order_by_number(|mention| mention.section.raw());
        }
        Span::new(start..mentions.len())
    }
}

/// Adds to `ranges` the parts of `list` that lie inside `windows`, or those that lie outside them.
fn clip(ranges: &mut Vec<Range>, list: Span, windows: &[Range], inside: bool) -> Span {
    let (first, mut list) = (ranges.len(), list.range());
    if let (true, [first, .., last] | [first @ last]) = (inside, windows) {
        let all = &ranges[list.clone()];
        let (skipped, kept) = (
            all.partition_point(|range| range.end <= first.start),
            all.partition_point(|range| range.start < last.end),
        );
        list = list.start + skipped..list.start + kept;
    }
    for index in list {
        let Range { mut start, end } = ranges[index];
        let overlapping = &windows[windows.partition_point(|window| window.end <= start)..];
        for window in overlapping.iter().take_while(|window| window.start < end) {
            let part = if inside {
                Range { start: start.max(window.start), end: end.min(window.end) }
            } else {
                Range { start, end: window.start }
            };
            if part.start < part.end {
                ranges.push(part);
            }
            start = window.end;
        }
        if !inside && start < end {
            ranges.push(Range { start, end });
        }
    }
    Span::new(first..ranges.len())
}
