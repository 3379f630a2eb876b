//! Sharing the iterations of a loop among the members of a team.
//!
//! Whatever its bounds, step and type, a loop is a count of iterations numbered from zero.

mod dispatch;
mod order;
mod tickets;

use std::ops::Range;

pub use dispatch::Plan;
pub use order::Dimension;
pub use tickets::Share;

use crate::sync::Line;

/// How a loop's iterations are dealt out. A chunk size of 0 counts as 1 here, and the builder refuses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// One block of consecutive iterations per thread. The cheapest, when all take equally long.
    #[default]
    Static,
    /// Chunks of this size, dealt to the threads in turn.
    Chunked(u64),
    /// Chunks of this size, each to a thread that has run out of work.
    Dynamic(u64),
    /// Like `Dynamic`, with chunks that start large and shrink to this size.
    Guided(u64),
    /// Like `Dynamic`, with a chunk size to suit the loop and the team.
    Automatic,
}

impl Schedule {
    /// From an `omp_sched_t` and a chunk size, which is 0 if none was given.
    pub(crate) fn from_kind(kind: u32, chunk: u64) -> Option<Self> {
        match kind {
            1 if chunk == 0 => Some(Self::Static),
            1 => Some(Self::Chunked(chunk)),
            2 => Some(Self::Dynamic(chunk.max(1))),
            3 => Some(Self::Guided(chunk.max(1))),
            4 => Some(Self::Automatic),
            _ => None,
        }
    }

    /// The inverse of `from_kind`.
    pub(crate) fn to_kind(self) -> (u32, u64) {
        match self {
            Self::Static => (1, 0),
            Self::Chunked(chunk) => (1, chunk),
            Self::Dynamic(chunk) => (2, chunk),
            Self::Guided(chunk) => (3, chunk),
            Self::Automatic => (4, 1),
        }
    }
}

/// The values that a loop's variable takes, as bit patterns with wrapping arithmetic.
#[derive(Clone, Copy, Default)]
pub struct Iterations {
    pub first: u64,
    pub step: i64,
    pub count: u64,
}

impl Iterations {
    /// From `first` to `last` inclusive. The wide type holds signed and unsigned bounds alike.
    #[inline]
    pub fn new(first: i128, last: i128, step: i64) -> Self {
        let count = match u64::try_from(if step < 0 { first - last } else { last - first }) {
            Err(_) => 0,
            Ok(distance) if step.unsigned_abs() <= 1 => distance.saturating_add(1),
            Ok(distance) => distance / step.unsigned_abs() + 1,
        };
        Self { first: first as u64, step, count }
    }

    pub fn value(&self, iteration: u64) -> u64 {
        self.first.wrapping_add(iteration.wrapping_mul(self.step as u64))
    }
}

/// Part `index` of `count` things cut into `parts` that differ by at most one, the larger first.
#[inline]
pub fn part(count: u64, parts: u64, index: u64) -> Range<u64> {
    let (small, extra) = (count / parts, count % parts);
    let start = index * small + index.min(extra);
    start..start + small + u64::from(index < extra)
}

/// What the members of a team share about its loops.
#[derive(Default)]
pub struct Progress {
    tickets: Line<tickets::Counter>,
    turn: Line<order::Turn>,
}

/// What one member knows about its team's loops.
#[derive(Default)]
pub struct Loops {
    windows: tickets::Windows,
    dispatch: dispatch::Dispatch,
    ordered: order::Ordered,
    doacross: Option<std::sync::Arc<order::Doacross>>,
}
