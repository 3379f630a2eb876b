//! The barrier, and what hangs on it: broadcasts and cancellation.
//!
//! It is the dissemination barrier of Hensgen, Finkel and Manber. In round `k` each member tells
//! the one `2^k` places on that it has come so far, so after `log2(size)` rounds each has heard from
//! all. A member sets out only when the tasks that descend from it are complete, which makes a count
//! of the team's tasks unnecessary.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Member, Team};
use crate::sync::Signal;
use crate::task::Scope;

impl Member {
    /// Waits for all members and all their tasks, or until the region is cancelled.
    pub fn barrier(&self) {
        self.finish_tasks();
        let team = self.team();
        let passed = self.barriers.get();
        let reached = Signal::after(passed);
        for round in 0..self.rounds.len() {
            let ahead = self.number + (1 << round);
            let partner = if ahead < self.size { ahead } else { ahead - self.size };
            team.arrivals(partner, round).set(reached);
            // Our own partner may be a whole barrier further on.
            self.wait(team.arrivals(self.number, round), Scope::Team, |count| count != passed || team.is_cancelled());
        }
        self.barriers.set(reached);
        self.phase.set(self.phase.get() + 1);
    }

    /// Hands one member's `data` to all others, who `receive` it while it is still valid.
    pub fn broadcast(&self, data: Option<usize>, receive: impl FnOnce(usize)) {
        let team = self.team();
        if let Some(data) = data.filter(|_| !team.is_cancelled()) {
            // SAFETY: only one member has data, and barriers keep its write apart from the reads.
            unsafe { team.broadcast.set(data) };
        }
        self.barrier();
        if data.is_none() && !team.is_cancelled() {
            // SAFETY: as above.
            receive(unsafe { team.broadcast.get() });
        }
        self.barrier();
    }

    /// Cancels the loop or `sections` at hand. The barrier that ends it also ends the cancellation.
    pub fn cancel_construct(&self) {
        self.team().cancelled_phase.store(self.phase.get() + 1, Release);
    }

    pub fn construct_is_cancelled(&self) -> bool {
        self.team().cancelled_phase.load(Acquire) == self.phase.get() + 1
    }
}

impl Team {
    /// How many barriers a member's partner in `round` has reached.
    fn arrivals(&self, number: u32, round: usize) -> &Signal {
        if self.members.len() == 2 { &self.pair[number as usize] } else { &self.members[number as usize].rounds[round] }
    }

    /// Cancels the region. From now on its barriers hold no one back.
    pub fn cancel(&self) {
        self.cancelled.store(1, Release);
        self.rouse();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Acquire) != 0
    }
}
