//! Parallel loops for Rust callers, on the same threads that compiled code uses.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use crate::Schedule;
use crate::pool::with_member;
use crate::region::{self, Request};
use crate::schedule::{Iterations, Plan};
use crate::team::{Job, Member};

/// Describes a loop over `range`, to be run by [`ParallelFor::for_each`] or [`ParallelFor::fold`].
///
/// ```
/// use rvjit_rt::{Schedule, parallel_for};
///
/// let sums = parallel_for(0..1000).schedule(Schedule::Dynamic(16)).fold(|| 0, |sum, index| *sum += index);
/// assert_eq!(sums.iter().sum::<usize>(), 499_500);
/// ```
pub fn parallel_for(range: Range<usize>) -> ParallelFor {
    ParallelFor { range, schedule: Schedule::Static, threads: 0 }
}

/// A loop that is ready to run. The calling thread takes part in it.
///
/// A loop inside another runs on one thread, unless `OMP_MAX_ACTIVE_LEVELS` allows more. If the body
/// panics, the other threads finish their work and the panic then continues in the caller.
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `for_each` or `fold` is called"]
pub struct ParallelFor {
    range: Range<usize>,
    schedule: Schedule,
    threads: usize,
}

impl ParallelFor {
    /// Chooses how iterations are dealt out. The default is [`Schedule::Static`].
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Uses at most this many threads. The default, 0, means `OMP_NUM_THREADS` or one per processor.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Calls `body` once for each index.
    pub fn for_each(self, body: impl Fn(usize) + Sync) {
        with_member(|parent| self.run(parent, |member| self.iterate(member, &body)));
    }

    /// Gives each thread a state from `start`, passes it to `body` with each of that thread's
    /// indices, and returns the states in the order of the threads.
    pub fn fold<S: Send>(self, start: impl Fn() -> S + Sync, body: impl Fn(&mut S, usize) + Sync) -> Vec<S> {
        with_member(|parent| {
            let slots: Vec<_> = (0..self.team_size(parent)).map(|_| Mutex::new(None)).collect();
            self.run(parent, |member| {
                let mut state = None;
                self.iterate(member, |index| body(state.get_or_insert_with(&start), index));
                *slots[member.number as usize].lock().unwrap_or_else(PoisonError::into_inner) = state;
            });
            slots.into_iter().filter_map(|slot| slot.into_inner().ok()?).collect()
        })
    }

    fn team_size(&self, parent: &Member) -> u32 {
        let threads = if self.threads == 0 { parent.task().controls.get().threads as usize } else { self.threads };
        threads.min(self.range.len()).clamp(1, crate::settings::MAX_THREADS as usize) as u32
    }

    fn iterate(&self, member: &Member, mut body: impl FnMut(usize)) {
        let iterations = Iterations { first: self.range.start as u64, step: 1, count: self.range.len() as u64 };
        member.begin_loop(iterations, Plan::new(self.schedule));
        while let Some((chunk, _)) = member.next_chunk() {
            (self.range.start + chunk.start as usize..self.range.start + chunk.end as usize).for_each(&mut body);
        }
    }

    fn run(&self, parent: &Member, work: impl Fn(&Member) + Sync) {
        let panic = Mutex::new(None);
        let guarded = || {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| with_member(&work))) {
                *panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        };
        let request = Request { threads: Some(self.team_size(parent)), ..Request::NONE };
        // SAFETY: the region ends before the closure does.
        region::fork(parent, request, unsafe { Job::from_closure(&guarded) });
        if let Ok(Some(payload)) = panic.into_inner() {
            resume_unwind(payload);
        }
    }
}
