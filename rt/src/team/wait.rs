//! Waiting in a team: run tasks while there are any, spin a little, then sleep.
//!
//! A sleeper's signal wakes it when the awaited value comes. It must also wake for new tasks and
//! for cancellation, which arrive elsewhere. So it records its signal, counts itself, fences, and
//! looks once more; and the bringer of news publishes it, fences, and looks at the count. Of two
//! such fences one comes first, so the sleeper sees the news or the bringer sees the sleeper.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::{Member, Team};
use crate::sync::{Signal, Spin, fence, lock};
use crate::task::{Scope, Search};

impl Member {
    /// Runs tasks within `scope` until `done` accepts the value of `signal`, which has no other waiter.
    #[inline]
    pub fn wait(&self, signal: &Signal, scope: Scope, done: impl Fn(u32) -> bool) {
        let mut spin = Spin::default();
        while !done(signal.get()) {
            if let Some(task) = self.find_task(scope, Search::Quick) {
                self.run_task(task);
            } else if spin.pause() {
                continue;
            } else {
                self.sleep(signal, scope, &done);
            }
            spin = Spin::default();
        }
    }

    #[cold]
    fn sleep(&self, signal: &Signal, scope: Scope, done: &dyn Fn(u32) -> bool) {
        let sleepers = &self.team().sleepers;
        let armed = signal.arm();
        let mut bed = lock(&self.bed);
        *bed = Some(signal);
        sleepers.fetch_add(1, Release);
        drop(bed);
        fence(SeqCst);

        let task = self.find_task(scope, Search::Thorough);
        if task.is_none() && !done(armed.value()) {
            signal.sleep(armed);
        }

        if lock(&self.bed).take().is_some() {
            sleepers.fetch_sub(1, Relaxed);
        }
        signal.disarm();
        if let Some(task) = task {
            self.run_task(task);
        }
    }
}

impl Team {
    /// Wakes the members that sleep in `wait`, to look at what the caller has just published.
    pub fn rouse(&self) {
        fence(SeqCst);
        if self.sleepers.load(Acquire) == 0 {
            return;
        }
        for member in &self.members {
            let mut bed = lock(&member.bed);
            if let Some(signal) = bed.take() {
                self.sleepers.fetch_sub(1, Relaxed);
                // SAFETY: the sleeper cannot leave its wait while we hold its bed.
                unsafe { (*signal).rouse() };
            }
        }
    }
}
