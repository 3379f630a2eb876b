//! Where ready tasks wait, and which of them a member may take.
//!
//! Each member has a queue. It takes its own newest task, whose data is still in its cache, and
//! steals the oldest of another, which tends to be the largest.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use super::Handle;
use crate::sync::{AtomicU32, Mutex, lock};
use crate::team::Member;

/// With this many tasks waiting, a member runs its next one itself, which bounds memory.
const CAPACITY: u32 = 256;

#[derive(Default)]
pub struct Queue {
    tasks: Mutex<VecDeque<Handle>>,
    /// A copy of the length, to be read without the lock.
    length: AtomicU32,
}

/// Which tasks a waiting member may start.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Any, as at a barrier.
    Team,
    /// Only those that descend from its current task. Another might need a lock that this one holds.
    Descendants,
}

/// How far into other members' queues to look.
#[derive(Clone, Copy, PartialEq)]
pub enum Search {
    /// At the oldest task, so that a spinning thief does not keep the owner from its queue.
    Quick,
    /// At every task, as a member must before it sleeps.
    Thorough,
}

impl Queue {
    pub fn is_full(&self) -> bool {
        self.length.load(Relaxed) >= CAPACITY
    }

    fn change<T>(&self, action: impl FnOnce(&mut VecDeque<Handle>) -> T) -> T {
        let mut tasks = lock(&self.tasks);
        let result = action(&mut tasks);
        self.length.store(tasks.len() as u32, Relaxed);
        result
    }

    fn take(&self, choose: impl FnOnce(&VecDeque<Handle>) -> Option<usize>) -> Option<Handle> {
        if self.length.load(Relaxed) == 0 {
            return None;
        }
        self.change(|tasks| tasks.remove(choose(tasks)?))
    }
}

impl Member {
    /// Puts a ready task in this member's queue. Any thread may call this.
    pub(super) fn enqueue(&self, task: Handle) {
        let team = self.team();
        match task.priority() {
            0 => self.queue.change(|tasks| tasks.push_back(task)),
            priority => team.urgent.change(|tasks| {
                tasks.insert(tasks.partition_point(|queued| queued.priority() >= priority), task);
            }),
        }
        if team.has_tasks.load(Relaxed) == 0 {
            team.has_tasks.store(1, Relaxed);
        }
        team.rouse();
    }

    /// Takes a task out of the team's queues.
    #[inline]
    pub fn find_task(&self, scope: Scope, search: Search) -> Option<Handle> {
        if self.team().has_tasks.load(Relaxed) == 0 { None } else { self.search_queues(scope, search) }
    }

    #[inline(never)]
    fn search_queues(&self, scope: Scope, search: Search) -> Option<Handle> {
        let team = self.team();
        // A task from beyond the barrier or fork at which we wait would keep us from passing the word on.
        let allowed =
            |task: &Handle| task.phase == self.phase.get() && (scope == Scope::Team || task.descends_from(self.task()));
        let depth = if search == Search::Quick { 1 } else { usize::MAX };
        let (before, rest) = team.members.split_at(self.number as usize);
        let mut others = rest[1..].iter().chain(before);
        (team.urgent.take(|tasks| tasks.iter().position(allowed)))
            .or_else(|| self.queue.take(|tasks| tasks.iter().rposition(allowed)))
            .or_else(|| others.find_map(|other| other.queue.take(|tasks| tasks.iter().take(depth).position(allowed))))
    }
}
