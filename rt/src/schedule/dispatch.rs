//! Loops whose chunks are fetched one at a time, under any schedule.

use std::ops::Range;

use super::tickets::{Walk, Window};
use super::{Iterations, Loops, Schedule, part};
use crate::team::Member;

/// Up to this many chunks, one common counter moves fewer cache lines than a share per member.
const FEW_CHUNKS: u64 = if cfg!(loom) { 2 } else { 32 };
/// Chunks per member under `Schedule::Automatic`.
const AUTO_CHUNKS: u64 = 32;

/// A schedule with its modifiers.
#[derive(Clone, Copy)]
pub struct Plan {
    pub schedule: Schedule,
    /// Each member must get its chunks in increasing order.
    pub monotonic: bool,
    pub ordered: bool,
    /// Chunks must be multiples of this.
    pub vector_length: u64,
}

impl Plan {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, monotonic: false, ordered: false, vector_length: 1 }
    }

    /// The size of a chunk, or of the smallest for a guided loop. `None` means one even part each.
    pub fn chunk(&self, count: u64, members: u64) -> Option<u64> {
        let vectors = match self.schedule {
            Schedule::Static if self.vector_length == 1 => return None,
            Schedule::Static => count.div_ceil(members).div_ceil(self.vector_length),
            Schedule::Automatic => count / (members * AUTO_CHUNKS) / self.vector_length,
            Schedule::Chunked(chunk) | Schedule::Dynamic(chunk) | Schedule::Guided(chunk) => chunk,
        };
        Some(vectors.max(1).saturating_mul(self.vector_length).min(count).max(1))
    }
}

/// The loop that a member is in.
#[derive(Default)]
pub struct Dispatch {
    iterations: Iterations,
    chunk: u64,
    /// Iterations that this member has taken from the source, to be handed out chunk by chunk.
    held: Range<u64>,
    source: Source,
    ordered: bool,
}

enum Source {
    /// A chunk at `next`, and then one every `stride` iterations.
    Fixed { next: u64, stride: u64 },
    /// A ticket per chunk, from the team's common counter.
    Common(Window),
    /// A ticket per iteration, from the team's common counter.
    Guided(Window),
    /// A ticket per chunk, from the members' shares.
    Shares(Walk),
}

impl Default for Source {
    fn default() -> Self {
        Self::Fixed { next: u64::MAX, stride: 0 }
    }
}

impl Member {
    /// Enters a loop. All members must call this alike, and then `next_chunk` until it has no more.
    pub fn begin_loop(&self, iterations: Iterations, plan: Plan) {
        let (count, size, number) = (iterations.count, u64::from(self.size), u64::from(self.number));
        let (chunk, source) = match plan.chunk(count, size).filter(|_| size > 1) {
            Some(chunk) => (chunk, self.source(count, chunk, plan)),
            None => match part(count, size, number) {
                part if part.is_empty() => (0, Source::default()),
                part => (part.end - part.start, Source::Fixed { next: part.start, stride: u64::MAX }),
            },
        };
        let mut loops = self.loops.borrow_mut();
        loops.dispatch = Dispatch { iterations, chunk, held: 0..0, source, ordered: plan.ordered };
        if plan.ordered {
            loops.ordered.begin_loop(count);
        }
    }

    fn source(&self, count: u64, chunk: u64, plan: Plan) -> Source {
        let chunks = count.div_ceil(chunk);
        match plan.schedule {
            Schedule::Static | Schedule::Chunked(_) => Source::Fixed {
                next: chunk.saturating_mul(self.number.into()),
                stride: chunk.saturating_mul(self.size.into()),
            },
            Schedule::Guided(_) => Source::Guided(self.common_window(count)),
            _ if plan.monotonic || plan.ordered || chunks <= FEW_CHUNKS || self.loops.borrow().doacross.is_some() => {
                Source::Common(self.common_window(chunks))
            }
            _ => Source::Shares(Walk::new(self, chunks)),
        }
    }

    /// The numbers of the next iterations for this member, and the loop that they belong to.
    #[inline]
    pub fn next_chunk(&self) -> Option<(Range<u64>, Iterations)> {
        let loops = &mut *self.loops.borrow_mut();
        let range = if loops.dispatch.held.is_empty() { self.fetch(loops)? } else { loops.dispatch.cut() };
        Some((range, loops.dispatch.iterations))
    }

    #[inline(never)]
    fn fetch(&self, Loops { dispatch, ordered, .. }: &mut Loops) -> Option<Range<u64>> {
        let (count, chunk) = (dispatch.iterations.count, dispatch.chunk);
        let chunks = |tickets: Range<u64>| tickets.start * chunk..count.min(tickets.end.saturating_mul(chunk));
        let common = &self.team().progress.tickets;
        let range = match &mut dispatch.source {
            Source::Shares(walk) => {
                dispatch.held = chunks(walk.next(self)?);
                dispatch.cut()
            }
            Source::Common(window) => chunks(common.take(*window, |_, _| 1)?),
            Source::Guided(window) => {
                common.take(*window, |_, left| (left / (2 * u64::from(self.size))).div_ceil(chunk).max(1) * chunk)?
            }
            Source::Fixed { next, .. } if *next >= count => return None,
            Source::Fixed { next, stride } => {
                let start = std::mem::replace(next, next.saturating_add(*stride));
                start..start + chunk.min(count - start)
            }
        };
        if dispatch.ordered {
            ordered.begin_chunk(range.start);
        }
        Some(range)
    }
}

impl Dispatch {
    #[inline]
    fn cut(&mut self) -> Range<u64> {
        let start = self.held.start;
        self.held.start += self.chunk.min(self.held.end - start);
        start..self.held.start
    }
}
