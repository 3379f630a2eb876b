//! What threads of the runtime use to meet: signals, locks and plain shared cells.
//!
//! All shared state is built from the types that `platform` provides. There are three platforms,
//! so that the same protocols run on the machine, under `loom`, and in a model of the caches.

mod lock;
mod signal;

#[cfg_attr(not(loom), path = "linux.rs")]
#[cfg_attr(loom, path = "loom.rs")]
mod platform;

#[cfg(count_lines)]
pub mod counted;

#[cfg(count_lines)]
pub use counted::Spin;
pub use lock::Lock;
#[cfg(not(count_lines))]
pub use platform::Spin;
pub(crate) use platform::per_thread;
pub use platform::{AtomicU32, AtomicU64, Mutex, MutexGuard, Plain, fence};
#[cfg(not(loom))]
pub use platform::{count_as_worker, forget_workers};
pub use signal::Signal;

/// Gives a value cache lines of its own. Two, because processors fetch lines in pairs.
#[derive(Default)]
#[repr(align(128))]
pub struct Line<T>(pub T);

impl<T> std::ops::Deref for Line<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Locks one of the runtime's own mutexes, under which nothing panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
