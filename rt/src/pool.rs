//! The process's workers, and the teams that each thread keeps ready.
//!
//! A thread that leads a team keeps its workers as a crew, one crew per level of nesting, so that
//! the next region takes no lock and finds each worker's thread-local data in the same place. When
//! the thread ends, its crews return to the pool. Workers never end, and between regions they hold
//! no pointer that they would follow into compiled code.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{mem, ptr, thread};

use once_cell::race::OnceBox;

use crate::settings::{fatal, settings};
use crate::sync::{self, per_thread};
use crate::team::{Job, Mailbox, Member, Region, Team, Worker};

/// How many teams of different sizes a crew remembers.
const KEPT_TEAMS: usize = 4;
/// How many teams of one a thread keeps for reuse.
const KEPT_SOLO_TEAMS: usize = 32;
/// Room on a worker's stack for the runtime itself.
const STACK_RESERVE: usize = 64 << 10;

struct Pool {
    /// Has `release_thread` called when a thread ends. Unlike a `thread_local!` destructor it does
    /// not run ahead of `atexit` handlers, which may still start regions.
    exit_key: libc::pthread_key_t,
    /// Workers in no crew. A forked child swaps in a new list, since the old one may be locked.
    idle: AtomicPtr<Mutex<Vec<&'static Mailbox>>>,
}

static POOL: OnceBox<Pool> = OnceBox::new();
per_thread!(THREAD: Cell<*mut Thread> = Cell::new(ptr::null_mut()));

/// What a thread owns.
#[derive(Default)]
struct Thread {
    /// The team of one in which a host thread runs outside all regions.
    outermost: Cell<Option<Arc<Team>>>,
    /// Indexed by active level. A crew is taken out while it works.
    crews: RefCell<Vec<Option<Box<Crew>>>>,
    solo_teams: RefCell<Vec<Arc<Team>>>,
}

#[derive(Default)]
struct Crew {
    workers: Vec<&'static Mailbox>,
    /// Most recently used first. Each has a prefix of `workers`.
    teams: Vec<Arc<Team>>,
}

/// Calls `action` with the calling thread's place in its innermost team.
#[inline]
pub fn with_member<T>(action: impl FnOnce(&Member) -> T) -> T {
    let current = Member::current();
    // SAFETY: a team outlives the time for which one of its members is current.
    action(unsafe { &*if current.is_null() { adopt_host_thread() } else { current } })
}

#[cold]
fn adopt_host_thread() -> *const Member {
    let region = Region { parent: ptr::null(), level: 0, active_level: 0, controls: settings().controls() };
    let team = Team::new(&[], region);
    Member::set_current(&team.members[0]);
    with_thread(|thread| thread.outermost.set(Some(team)));
    Member::current()
}

/// Runs `job` on a team of `size`, or of as many as could be started. `admit` is told how many.
pub fn run(size: u32, region: Region, job: Job, admit: impl FnOnce(u32)) {
    let level = region.active_level as usize;
    let mut crew = with_thread(|thread| thread.crews.borrow_mut().get_mut(level).and_then(Option::take));
    let hired = crew.get_or_insert_default();
    let size = hired.grow(size as usize - 1) + 1;
    admit(size as u32);
    let region = Region { active_level: region.active_level + u32::from(size > 1), ..region };
    let team = hired.team(size, region);
    team.run(region, job);
    if team.is_cancelled() {
        hired.teams.remove(0);
    }
    with_thread(|thread| {
        let mut crews = thread.crews.borrow_mut();
        if crews.len() <= level {
            crews.resize_with(level + 1, || None);
        }
        crews[level] = crew;
    });
}

/// Makes the calling thread the only member of a new region.
pub fn begin_alone(region: Region) {
    let team = with_thread(|thread| thread.solo_teams.borrow_mut().pop()).unwrap_or_else(|| Team::new(&[], region));
    team.begin_alone(region);
    _ = Arc::into_raw(team);
}

/// Ends the region of `member`.
///
/// # Safety
/// `member` is current, and its region came from `begin_alone`.
pub unsafe fn end_alone(member: *const Member) {
    // SAFETY: this takes back the reference that `begin_alone` gave up.
    let team = unsafe { Arc::from_raw((*member).team()) };
    team.end_alone();
    with_thread(|thread| {
        let mut spare = thread.solo_teams.borrow_mut();
        if !team.is_cancelled() && spare.len() < KEPT_SOLO_TEAMS {
            spare.push(team);
        }
    });
}

impl Crew {
    /// Hires up to `wanted` workers, and says how many of them there are.
    fn grow(&mut self, wanted: usize) -> usize {
        while self.workers.len() < wanted {
            let Some(worker) = with_idle(Vec::pop).or_else(start_worker) else { return self.workers.len() };
            self.workers.push(worker);
        }
        wanted
    }

    fn team(&mut self, size: usize, region: Region) -> &Team {
        match self.teams.iter().position(|team| team.members.len() == size) {
            Some(0) => {}
            Some(index) => self.teams[..=index].rotate_right(1),
            None => {
                self.teams.truncate(KEPT_TEAMS - 1);
                self.teams.insert(0, Team::new(&self.workers[..size - 1], region));
            }
        }
        &self.teams[0]
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        with_idle(|idle| idle.append(&mut self.workers));
    }
}

#[cold]
fn start_worker() -> Option<&'static Mailbox> {
    let mailbox = Box::into_raw(Box::<Mailbox>::default());
    // SAFETY: it is freed only if the thread, and with it this reference, never came to be.
    let shared = unsafe { &*mailbox };
    let builder = thread::Builder::new().name("rvjit-worker".into()).stack_size(settings().stack_size + STACK_RESERVE);
    let started = builder.spawn(move || {
        sync::count_as_worker();
        let mut worker = Worker::new(shared);
        loop {
            worker.serve();
        }
    });
    if started.is_err() {
        // SAFETY: as above.
        drop(unsafe { Box::from_raw(mailbox) });
        return None;
    }
    Some(shared)
}

fn pool() -> &'static Pool {
    POOL.get_or_init(|| {
        let mut exit_key = 0;
        // SAFETY: both handlers suit these calls. Threads that race here register theirs twice, harmlessly.
        let failed = unsafe {
            libc::pthread_key_create(&mut exit_key, Some(release_thread)) != 0
                || libc::pthread_atfork(None, None, Some(start_afresh)) != 0
        };
        if failed {
            fatal("the parallel runtime could not register its thread-exit and fork handlers");
        }
        Box::new(Pool { exit_key, idle: AtomicPtr::new(Box::into_raw(Box::default())) })
    })
}

fn with_idle<T>(action: impl FnOnce(&mut Vec<&'static Mailbox>) -> T) -> T {
    // SAFETY: no list is ever freed.
    let idle = unsafe { &*pool().idle.load(Ordering::Acquire) };
    action(&mut idle.lock().unwrap_or_else(PoisonError::into_inner))
}

#[inline]
fn with_thread<T>(action: impl FnOnce(&Thread) -> T) -> T {
    let mut thread = THREAD.get();
    if thread.is_null() {
        thread = Box::into_raw(Box::default());
        THREAD.set(thread);
        // SAFETY: the key is valid. Should this fail, the thread's workers are merely not reused.
        unsafe { libc::pthread_setspecific(pool().exit_key, thread.cast()) };
    }
    // SAFETY: it lives until the thread ends.
    action(unsafe { &*thread })
}

/// # Safety
/// Only the key's destructor calls it, with the box that `with_thread` stored.
unsafe extern "C" fn release_thread(thread: *mut c_void) {
    THREAD.set(ptr::null_mut());
    Member::set_current(ptr::null());
    // SAFETY: `with_thread` stored this box under the key.
    drop(unsafe { Box::from_raw(thread.cast::<Thread>()) });
}

/// Runs in a forked child, which has none of the workers.
extern "C" fn start_afresh() {
    sync::forget_workers();
    if let Some(pool) = POOL.get() {
        pool.idle.store(Box::into_raw(Box::default()), Ordering::Release);
    }
    // SAFETY: it lives until the thread ends.
    if let Some(thread) = unsafe { THREAD.get().as_ref() } {
        mem::forget(thread.crews.take());
    }
}
