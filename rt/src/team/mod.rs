//! Teams of threads, and how their members meet.
//!
//! A team has a fixed size and is used again for region after region. All members pass the same
//! constructs in the same order, so each can count them for itself, and no shared state needs
//! resetting in between. A cancelled region breaks that rule, and its team is thrown away.

mod barrier;
mod fork;
mod reduce;
mod wait;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;

pub use fork::{Job, Mailbox, Microtask, Worker};
pub use reduce::{Combine, Reduction};

use crate::schedule::{Loops, Progress, Share};
use crate::settings::Controls;
use crate::sync::{AtomicU32, AtomicU64, Line, Mutex, Plain, Signal, lock, per_thread};
use crate::task::{Queue, Task};

/// How many children a member has in the trees that fork, join and reduce. The models have
/// few threads, and need a narrow tree to get a deep one.
const FAN_OUT: u32 = if cfg!(loom) { 1 } else { 4 };

per_thread!(CURRENT: Cell<*const Member> = Cell::new(ptr::null()));

/// Where a region stands in the nest of regions, and what its implicit tasks inherit.
#[derive(Clone, Copy, PartialEq)]
pub struct Region {
    /// Who met the region. Null for a host thread's outermost, implicit one.
    pub parent: *const Member,
    pub level: u32,
    /// How many of the enclosing regions, this one included, have more than one thread.
    pub active_level: u32,
    pub controls: Controls,
}

pub struct Team {
    pub members: Box<[Member]>,
    /// Of members 1 and up.
    mailboxes: Box<[&'static Mailbox]>,
    region: Plain<Region>,
    /// Nonzero once the region is cancelled.
    cancelled: AtomicU32,
    /// The phase, plus one, in which a loop or `sections` was last cancelled.
    cancelled_phase: AtomicU64,
    /// Nonzero once a task has been queued in this region. Until then no one looks at the queues.
    pub has_tasks: AtomicU32,
    /// Tasks that have a priority.
    pub urgent: Line<Queue>,
    pub progress: Progress,
    /// Stands in for `Member::rounds` in a team of two. On one line, the later to arrive learns of the other as it writes.
    pair: Line<[Signal; 2]>,
    /// How many members have gone to bed.
    sleepers: Line<AtomicU32>,
    /// The data of `copyprivate`.
    broadcast: Line<Plain<usize>>,
    shared: Line<Mutex<Vec<Shared>>>,
    /// In an outermost team: how many workers the nest uses, if there is a thread limit.
    pub busy_workers: Line<AtomicU32>,
}

// SAFETY: each member's cells are touched by that member's thread alone. The rest is atomic,
// locked, or ordered by signals.
unsafe impl Sync for Team {}
// SAFETY: as above; nothing in a team is tied to the thread that made it.
unsafe impl Send for Team {}

/// An object that some members have yet to collect.
struct Shared {
    number: u64,
    uncollected: u32,
    object: Arc<dyn Any + Send + Sync>,
}

/// One thread's place in a team. Other members touch only the fields that have their own line.
pub struct Member {
    team: *const Team,
    pub number: u32,
    /// The size of the team.
    pub size: u32,
    /// How many regions and barriers this member has begun and passed.
    pub phase: Cell<u64>,
    /// The explicit task that is running, or null.
    pub running: Cell<*const Task>,
    pub implicit: Task,
    pub loops: RefCell<Loops>,
    barriers: Cell<u32>,
    reductions: Cell<u32>,
    /// How this member takes part in the reduction under way.
    reducing: Cell<Reduction>,
    collected: Cell<u64>,

    pub share: Line<Share>,
    pub queue: Line<Queue>,
    /// For each round of the barrier, how many barriers the partner of that round has reached.
    rounds: Box<[Line<Signal>]>,
    offer: Line<reduce::Offer>,
    /// The signal on which this member sleeps.
    bed: Line<Mutex<Option<*const Signal>>>,
}

impl Team {
    /// A team of the calling thread and the workers behind `mailboxes`.
    pub fn new(mailboxes: &[&'static Mailbox], region: Region) -> Arc<Self> {
        let size = mailboxes.len() as u32 + 1;
        Arc::new_cyclic(|team| Self {
            members: (0..size).map(|number| Member::new(team.as_ptr(), number, size, region.controls)).collect(),
            mailboxes: mailboxes.into(),
            region: Plain::new(region),
            cancelled: Default::default(),
            cancelled_phase: Default::default(),
            has_tasks: Default::default(),
            urgent: Default::default(),
            progress: Default::default(),
            pair: Default::default(),
            sleepers: Default::default(),
            broadcast: Default::default(),
            shared: Default::default(),
            busy_workers: Default::default(),
        })
    }
}

impl Member {
    fn new(team: *const Team, number: u32, size: u32, controls: Controls) -> Self {
        Self {
            team,
            number,
            size,
            phase: Cell::new(0),
            running: Cell::new(ptr::null()),
            implicit: Task::implicit(controls),
            loops: Default::default(),
            barriers: Cell::new(0),
            reductions: Cell::new(0),
            reducing: Cell::new(Reduction::Done),
            collected: Cell::new(0),
            share: Default::default(),
            queue: Default::default(),
            rounds: (0..size.next_power_of_two().ilog2()).map(|_| Default::default()).collect(),
            offer: Default::default(),
            bed: Default::default(),
        }
    }

    /// The calling thread's place in its innermost team, or null if it has never used the runtime.
    #[inline]
    pub fn current() -> *const Member {
        CURRENT.with(Cell::get)
    }

    pub fn set_current(member: *const Member) {
        CURRENT.with(|current| current.set(member));
    }

    pub fn team(&self) -> &Team {
        // SAFETY: the team owns its members.
        unsafe { &*self.team }
    }

    pub fn region(&self) -> Region {
        // SAFETY: it is written only between regions, when no member runs code.
        unsafe { self.team().region.get() }
    }

    /// This member, the member that met its region, and so on outwards.
    pub fn ancestors(&self) -> impl Iterator<Item = &Member> {
        // SAFETY: a region's parent waits for it to end.
        std::iter::successors(Some(self), |member| unsafe { member.region().parent.as_ref() })
    }

    /// The object that the team shares for the construct at hand. The first to ask makes it.
    pub fn collect<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let number = self.collected.replace(self.collected.get() + 1);
        let mut shared = lock(&self.team().shared);
        let index = shared.partition_point(|entry| entry.number < number);
        if index == shared.len() {
            shared.push(Shared { number, uncollected: self.size, object: Arc::new(make()) });
        }
        shared[index].uncollected -= 1;
        let object = match shared[index].uncollected {
            0 => shared.remove(index).object,
            _ => shared[index].object.clone(),
        };
        object.downcast().expect("all members meet the same constructs")
    }

    /// The numbers of this member's children in the tree.
    fn children(&self) -> std::ops::Range<u32> {
        let first = self.number * FAN_OUT + 1;
        first..self.size.min(first + FAN_OUT)
    }
}
