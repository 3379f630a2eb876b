//! Handing out numbered tickets, each exactly once, from counters that are never reset.
//!
//! Every construct gets the next *window* of a counter's values. All members compute the same
//! windows for themselves, and a member moves on only when it has seen its window used up. So a
//! counter below a window means that nothing is taken yet, one beyond it means that all is, and a
//! member may be any number of `nowait` constructs ahead of another.
//!
//! A team has one counter for all, and a counter per member for nonmonotonic loops. There each
//! member first draws on its own share, without contention, and then steals from the others' in
//! turn. Shares only shrink, so a member can tell the others which shares it found empty, and they
//! skip those. That pointer jumping keeps the last search from reading every share.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::part;
use crate::sync::AtomicU64;
use crate::team::Member;

/// In the middle of a long share, tickets are drawn this many at a time, since the atomic operation
/// costs more than all else that a chunk needs.
const BATCH: u64 = 4;
/// This near either end of a share, where balance is decided, they are drawn singly.
const MARGIN: u64 = 256;

#[derive(Default)]
pub struct Counter(AtomicU64);

/// The values of a counter that belong to one construct.
#[derive(Clone, Copy, Default)]
pub struct Window {
    base: u64,
    length: u64,
}

/// One member's part of the tickets of a nonmonotonic loop.
#[derive(Default)]
pub struct Share {
    counter: Counter,
    /// How many shares the owner has found empty, from its own onwards, over all such loops.
    emptied: AtomicU64,
}

/// Where the next windows begin.
#[derive(Default)]
pub struct Windows {
    common: u64,
    shares: u64,
    /// What `Share::emptied` is once the owner has left the last loop.
    emptied: u64,
}

impl Counter {
    fn rewind(&self) {
        self.0.store(0, Relaxed);
    }

    /// Takes as many tickets as `wanted` makes of the numbers taken and left. It asks for at least one.
    #[inline]
    pub fn take(&self, window: Window, wanted: impl Fn(u64, u64) -> u64) -> Option<Range<u64>> {
        let mut seen = self.0.load(Relaxed);
        loop {
            let start = seen.saturating_sub(window.base);
            if start >= window.length {
                return None;
            }
            let left = window.length - start;
            let end = start + wanted(start, left).min(left);
            match self.0.compare_exchange(seen, window.base + end, Relaxed, Relaxed) {
                Ok(_) => return Some(start..end),
                Err(now) => seen = now,
            }
        }
    }
}

/// One member's walk round the shares of a loop.
#[derive(Clone, Copy)]
pub struct Walk {
    tickets: u64,
    /// The share that is being drawn on, its window, and its first ticket.
    counter: *const Counter,
    window: Window,
    first: u64,
    /// `Share::emptied` at the start of this loop.
    origin: u64,
    /// How many shares are known to be empty.
    distance: u64,
    /// The last ticket is held back until all others are gone, because `lastprivate` expects its
    /// taker to run nothing after it.
    holds_last: bool,
}

impl Walk {
    pub fn new(member: &Member, tickets: u64) -> Self {
        let size = u64::from(member.size);
        let base = member.reserve(tickets.div_ceil(size), |windows| &mut windows.shares);
        let emptied = &mut member.loops.borrow_mut().windows.emptied;
        let origin = std::mem::replace(emptied, *emptied + size);
        let window = Window { base, length: 0 };
        let mut walk =
            Self { tickets, counter: std::ptr::null(), window, first: 0, origin, distance: 0, holds_last: false };
        walk.visit(member, member.number.into());
        walk
    }

    #[inline]
    pub fn next(&mut self, member: &Member) -> Option<Range<u64>> {
        self.draw().or_else(|| self.steal(member))
    }

    /// Tickets from the share at hand, unless that is empty now.
    #[inline]
    fn draw(&mut self) -> Option<Range<u64>> {
        let wanted = |taken: u64, left: u64| if taken.min(left) < MARGIN { 1 } else { BATCH };
        // SAFETY: the counter belongs to the team that holds this walk.
        let drawn = unsafe { &*self.counter }.take(self.window, wanted)?;
        if self.first + drawn.end == self.tickets {
            self.holds_last = true;
            return None;
        }
        Some(self.first + drawn.start..self.first + drawn.end)
    }

    #[cold]
    fn steal(&mut self, member: &Member) -> Option<Range<u64>> {
        let size = u64::from(member.size);
        let victim = |distance| (u64::from(member.number) + distance) % size;
        while self.distance < size {
            let share = &member.team().members[victim(self.distance) as usize].share;
            // Acquiring the owner's finding orders the takes it saw before ours in the next window.
            let skip = share.emptied.load(Acquire).saturating_sub(self.origin).max(1);
            self.distance = size.min(self.distance + skip);
            member.share.emptied.store(self.origin + self.distance, Release);
            if self.distance < size {
                self.visit(member, victim(self.distance));
                if let Some(tickets) = self.draw() {
                    return Some(tickets);
                }
            }
        }
        std::mem::take(&mut self.holds_last).then(|| self.tickets - 1..self.tickets)
    }

    fn visit(&mut self, member: &Member, owner: u64) {
        let share = part(self.tickets, member.size.into(), owner);
        self.counter = &member.team().members[owner as usize].share.counter;
        self.window.length = share.end - share.start;
        self.first = share.start;
    }
}

impl Member {
    /// The next window of the team's common counter.
    pub(super) fn common_window(&self, length: u64) -> Window {
        Window { base: self.reserve(length, |windows| &mut windows.common), length }
    }

    /// Whether this member is the one to run the `single` construct at hand.
    pub fn single(&self) -> bool {
        self.size == 1 || self.team().progress.tickets.take(self.common_window(1), |_, _| 1).is_some()
    }

    fn reserve(&self, length: u64, next: impl Fn(&mut Windows) -> &mut u64) -> u64 {
        if next(&mut self.loops.borrow_mut().windows).checked_add(length).is_none() {
            self.rewind();
        }
        let windows = &mut self.loops.borrow_mut().windows;
        let base = next(windows);
        std::mem::replace(base, *base + length)
    }

    /// Sets all counters back to zero, which only loops of nearly 2^64 iterations make necessary.
    #[cold]
    fn rewind(&self) {
        self.barrier();
        if !self.team().is_cancelled() {
            self.share.counter.rewind();
            self.team().progress.tickets.rewind();
        }
        self.barrier();
        let windows = &mut self.loops.borrow_mut().windows;
        (windows.common, windows.shares) = (0, 0);
    }
}
