//! The real platform: hardware atomics, futexes, and a spin that adapts to the load.

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

#[cfg(not(count_lines))]
pub use std::sync::atomic::{AtomicU32, AtomicU64};
pub use std::sync::{Mutex, MutexGuard, atomic::fence};

use super::Line;
#[cfg(count_lines)]
pub use super::counted::{AtomicU32, AtomicU64};
use crate::settings::settings;

/// Declares a thread-local variable that needs neither lazy initialisation nor a destructor.
macro_rules! per_thread {
    ($name:ident: $type:ty = $value:expr) => {
        thread_local!(static $name: $type = const { $value });
    };
}
pub(crate) use per_thread;

/// Workers that are running or spinning, as opposed to asleep in the runtime.
static AWAKE_WORKERS: Line<AtomicUsize> = Line(AtomicUsize::new(0));
per_thread!(IS_WORKER: Cell<bool> = Cell::new(false));

/// Counts the calling thread among those that compete for processors.
pub fn count_as_worker() {
    IS_WORKER.set(true);
    AWAKE_WORKERS.fetch_add(1, Relaxed);
}

/// Starts the count afresh, in a forked child.
pub fn forget_workers() {
    IS_WORKER.set(false);
    AWAKE_WORKERS.store(0, Relaxed);
}

/// Sleeps while `word` holds `expected`. May return for no reason.
pub fn sleep(word: &AtomicU32, expected: u32) {
    let workers = usize::from(IS_WORKER.get());
    AWAKE_WORKERS.fetch_sub(workers, Relaxed);
    futex(word, libc::FUTEX_WAIT, expected);
    AWAKE_WORKERS.fetch_add(workers, Relaxed);
}

/// Wakes up to `count` threads that sleep on `word`, which may have been freed by now.
#[cold]
pub fn wake(word: *const AtomicU32, count: i32) {
    futex(word, libc::FUTEX_WAKE, count as u32);
}

fn futex(word: *const AtomicU32, operation: i32, value: u32) {
    let no_timeout = std::ptr::null::<libc::timespec>();
    // SAFETY: neither operation writes memory, and the kernel checks the address.
    unsafe { libc::syscall(libc::SYS_futex, word, operation | libc::FUTEX_PRIVATE_FLAG, value, no_timeout) };
}

/// The busy part of a wait.
#[derive(Default)]
pub struct Spin {
    rounds: u32,
    started: Option<Instant>,
}

impl Spin {
    /// Rounds between looks at the clock, each of which also offers the processor to others.
    const BURST: u32 = 256;

    /// Lets a moment pass. False once it is time to sleep.
    #[inline]
    pub fn pause(&mut self) -> bool {
        self.rounds = self.rounds.wrapping_add(1);
        // With more threads than processors, whoever we wait for may need this one.
        let crowded = AWAKE_WORKERS.load(Relaxed) >= settings().processors as usize;
        if crowded || self.rounds.is_multiple_of(Self::BURST) {
            return self.give_way();
        }
        std::hint::spin_loop();
        true
    }

    #[cold]
    fn give_way(&mut self) -> bool {
        let patient = self.started.get_or_insert_with(Instant::now).elapsed() < settings().patience;
        if patient {
            std::thread::yield_now();
        }
        patient
    }
}

/// Shared data without atomicity: signals order every write against every other access.
#[derive(Default)]
pub struct Plain<T>(UnsafeCell<T>);

impl<T: Copy> Plain<T> {
    pub fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// # Safety
    /// The last `set` happened before this call, and the next happens after it.
    pub unsafe fn get(&self) -> T {
        #[cfg(count_lines)]
        let _access = super::counted::read(self);
        // SAFETY: the contract rules out a race.
        unsafe { *self.0.get() }
    }

    /// # Safety
    /// Every other access happens before or after this call.
    pub unsafe fn set(&self, value: T) {
        #[cfg(count_lines)]
        let _access = super::counted::write(self);
        // SAFETY: the contract rules out a race.
        unsafe { *self.0.get() = value }
    }
}
