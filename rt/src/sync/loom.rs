//! The platform under `loom`, which explores every interleaving and weak ordering.

use loom::cell::UnsafeCell;
use loom::sync::Condvar;
pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
pub use loom::sync::{Mutex, MutexGuard};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

macro_rules! per_thread {
    ($name:ident: $type:ty = $value:expr) => {
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use per_thread;

loom::lazy_static! {
    /// The kernel's futex queue: each sleeper's address, and how to wake it.
    static ref SLEEPERS: Mutex<Vec<(usize, Arc<Condvar>)>> = Mutex::new(Vec::new());
}

/// Never returns early, so a lost wake-up shows as a deadlock.
pub fn sleep(word: &AtomicU32, expected: u32) {
    let mut sleepers = super::lock(&SLEEPERS);
    if word.load(Relaxed) == expected {
        let alarm = Arc::new(Condvar::new());
        sleepers.push((std::ptr::from_ref(word).addr(), alarm.clone()));
        drop(alarm.wait(sleepers));
    }
}

pub fn wake(word: *const AtomicU32, count: i32) {
    let mut sleepers = super::lock(&SLEEPERS);
    for (_, alarm) in sleepers.extract_if(.., |sleeper| sleeper.0 == word.addr()).take(count as usize) {
        alarm.notify_one();
    }
}

/// Spinning only repeats a check that every wait makes anyway, so the model goes straight to sleep.
#[derive(Default)]
pub struct Spin {}

impl Spin {
    pub fn pause(&mut self) -> bool {
        false
    }
}

/// A cell whose contract `loom` checks.
#[derive(Default)]
pub struct Plain<T>(UnsafeCell<T>);

impl<T: Copy> Plain<T> {
    pub fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// # Safety
    /// No other thread is writing it.
    pub unsafe fn get(&self) -> T {
        // SAFETY: `loom` panics on a race.
        self.0.with(|value| unsafe { *value })
    }

    /// # Safety
    /// No other thread is using it.
    pub unsafe fn set(&self, value: T) {
        // SAFETY: `loom` panics on a race.
        self.0.with_mut(|slot| unsafe { *slot = value });
    }
}
