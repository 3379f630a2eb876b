//! Starting and ending a region.
//!
//! The job travels down a tree of mailboxes and the news of its end travels back up, one cache line
//! each way per worker. The join is one-way: a worker that has reported goes back to its mailbox,
//! where it still helps with the tasks of those who have not.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Member, Region, Team};
use crate::sync::{Line, Plain, Signal};
use crate::task::Scope;
use crate::variadic;

/// The outlined body of a region. It takes pointers to the thread's global and local numbers, and
/// then any number of captured words.
pub type Microtask = unsafe extern "C" fn(*const i32, *const i32, ...);

/// What every member of a team is to run.
#[derive(Clone, Copy, Default)]
pub struct Job {
    body: Option<Microtask>,
    count: usize,
    /// The captured words if they fit, which saves each worker a cache miss; else their address.
    words: [usize; Job::INLINE_WORDS],
}

impl Job {
    const INLINE_WORDS: usize = 4;

    /// # Safety
    /// The job must not outlive `captured`, and each member must be able to call `body` with it.
    pub unsafe fn new(body: Microtask, captured: &[usize]) -> Self {
        let mut words = std::array::from_fn(|index| captured.get(index).copied().unwrap_or(0));
        if captured.len() > Self::INLINE_WORDS {
            words[0] = captured.as_ptr().expose_provenance();
        }
        Self { body: Some(body), count: captured.len(), words }
    }

    /// # Safety
    /// The job must not outlive `closure`.
    pub unsafe fn from_closure<F: Fn() + Sync>(closure: &F) -> Self {
        /// # Safety
        /// `closure` points to a live `F`.
        unsafe extern "C" fn call<F: Fn()>(_: *const i32, _: *const i32, closure: *const F) {
            // SAFETY: the closure outlives the job.
            unsafe { (*closure)() }
        }
        // SAFETY: `call` takes the one captured word, and words are passed alike with and without `...`.
        unsafe {
            let body = std::mem::transmute::<*const (), Microtask>(call::<F> as *const ());
            Self::new(body, &[ptr::from_ref(closure).expose_provenance()])
        }
    }

    pub fn run(&self, number: u32) {
        let Some(body) = self.body else { return };
        // No entry point relies on the global number, so the local one serves for both.
        let number = &(number as i32);
        let [first, second, third, fourth] = self.words;
        // SAFETY: `new` vouches for the call. Surplus arguments in registers do no harm.
        unsafe {
            if self.count <= Self::INLINE_WORDS {
                body(number, number, first, second, third, fourth);
            } else {
                variadic::call(number, number, ptr::with_exposed_provenance(first), self.count, body);
            }
        }
    }
}

/// How a worker gets jobs and reports on them. It is never freed.
#[derive(Default)]
pub struct Mailbox {
    inbox: Line<Inbox>,
    /// The number of the last job that this worker and all below it have finished.
    finished: Line<Signal>,
}

#[derive(Default)]
struct Inbox {
    /// The number of the last job posted.
    posted: Signal,
    team: Plain<*const Team>,
    job: Plain<Job>,
    number: Plain<u32>,
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Inbox>() <= 64, "a fork moves one cache line");

// SAFETY: the inbox is written only while its worker is known to have finished the previous job.
unsafe impl Sync for Mailbox {}

impl Team {
    /// Runs `job` on every member, the caller being member 0, and returns when all have finished.
    pub fn run(&self, region: Region, job: Job) {
        self.open(region);
        self.members[0].take_part(job);
        self.close();
    }

    /// Begins a region that the calling thread runs alone, in line, until `end_alone`.
    pub fn begin_alone(&self, region: Region) {
        self.open(region);
        self.members[0].enter();
    }

    pub fn end_alone(&self) {
        self.members[0].finish_tasks();
        self.close();
    }

    fn open(&self, region: Region) {
        // SAFETY: no member runs code between regions.
        unsafe {
            // It seldom changes, and left alone it stays in every worker's cache.
            if self.region.get() != region {
                self.region.set(region);
            }
        }
    }

    fn close(&self) {
        if self.has_tasks.load(Relaxed) != 0 {
            self.has_tasks.store(0, Relaxed);
        }
        Member::set_current(self.members[0].region().parent);
    }
}

impl Member {
    fn take_part(&self, job: Job) {
        let mailbox = |child: u32| self.team().mailboxes[child as usize - 1];
        for child in self.children() {
            let inbox = &mailbox(child).inbox;
            let sequence = Signal::after(inbox.posted.get());
            // SAFETY: the worker has finished its last job, and reads these only after the signal.
            unsafe {
                inbox.team.set(self.team);
                inbox.job.set(job);
                inbox.number.set(child);
            }
            inbox.posted.set(sequence);
        }
        self.enter();
        job.run(self.number);
        self.finish_tasks();
        for Mailbox { inbox, finished } in self.children().map(mailbox) {
            let sequence = inbox.posted.get();
            self.wait(finished, Scope::Team, |finished| finished == sequence);
        }
    }

    fn enter(&self) {
        self.phase.set(self.phase.get() + 1);
        self.implicit.controls.set(self.region().controls);
        Member::set_current(self);
    }
}

/// The state of a worker's thread between jobs.
pub struct Worker {
    mailbox: &'static Mailbox,
    sequence: u32,
    /// The team last served, kept alive for its tasks, and this worker's number in it.
    place: Option<(Arc<Team>, usize)>,
}

impl Worker {
    pub fn new(mailbox: &'static Mailbox) -> Self {
        Self { mailbox, sequence: 0, place: None }
    }

    /// Waits for one job and does it.
    pub fn serve(&mut self) {
        let Mailbox { inbox, finished } = self.mailbox;
        self.sequence = Signal::after(self.sequence);
        let posted = |sequence| sequence == self.sequence;
        match &self.place {
            Some((team, number)) => team.members[*number].wait(&inbox.posted, Scope::Team, posted),
            None => inbox.posted.wait(posted),
        }
        // SAFETY: they were written before the signal, and stay until we report.
        let (team, job, number) = unsafe { (inbox.team.get(), inbox.job.get(), inbox.number.get()) };
        let (team, number) = match &mut self.place {
            Some(place) if Arc::as_ptr(&place.0) == team => place,
            // SAFETY: every team lives in an `Arc`, which its leader holds throughout the region.
            place => unsafe {
                Arc::increment_strong_count(team);
                place.insert((Arc::from_raw(team), number as usize))
            },
        };
        team.members[*number].take_part(job);
        finished.set(self.sequence);
    }
}
