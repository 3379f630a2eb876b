//! A 31-bit value that threads can wait on.
//!
//! The lowest bit of the word says that someone may be asleep on it. A waiter sets that bit and
//! sleeps only if the word is still what it saw; a writer changes the word with one
//! read-modify-write, which also tells it whether to wake anyone. Both act on the same word, so one
//! of them sees the other and no wake-up is lost. A writer touches no memory after that operation,
//! so the waiter may free the signal as soon as it has seen the value.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Spin;
use super::platform::{AtomicU32, sleep, wake};

const ARMED: u32 = 1;
const ONE: u32 = 2;

/// Writing a value publishes all that the writer did before to whoever reads it.
#[derive(Default)]
pub struct Signal(AtomicU32);

/// The word as a waiter left it when it prepared to sleep.
#[derive(Clone, Copy)]
pub struct Armed(u32);

impl Armed {
    pub fn value(self) -> u32 {
        self.0 / ONE
    }
}

impl Signal {
    /// How many bits a value has.
    pub const BITS: u32 = 31;

    pub fn new(value: u32) -> Self {
        Self(AtomicU32::new(value * ONE))
    }

    /// The value after `value`, for signals that count events without end.
    pub fn after(value: u32) -> u32 {
        (value + 1) % (1 << Self::BITS)
    }

    pub fn get(&self) -> u32 {
        self.0.load(Acquire) / ONE
    }

    pub fn set(&self, value: u32) {
        self.wake_if_armed(self.0.swap(value * ONE, Release));
    }

    /// Replaces the value by a different one, where there are several writers.
    pub fn update(&self, change: impl Fn(u32) -> u32) {
        let (Ok(word) | Err(word)) = self.0.fetch_update(Release, Relaxed, |word| Some(change(word / ONE) * ONE));
        self.wake_if_armed(word);
    }

    /// Adds one to a count whose waiter waits for zero.
    pub fn increment(&self) {
        self.0.fetch_add(ONE, Relaxed);
    }

    /// Takes one from a count, and says whether that made it zero.
    pub fn decrement(&self) -> bool {
        let word = self.0.fetch_sub(ONE, AcqRel);
        let zero = word / ONE == 1;
        if zero {
            self.wake_if_armed(word);
        }
        zero
    }

    /// Returns once `done` accepts the value.
    pub fn wait(&self, done: impl Fn(u32) -> bool) {
        let mut spin = Spin::default();
        while !done(self.get()) {
            if !spin.pause() {
                let armed = self.arm();
                if !done(armed.value()) {
                    self.sleep(armed);
                }
            }
        }
    }

    /// Announces a sleeper, who must check its condition once more before it sleeps.
    pub fn arm(&self) -> Armed {
        Armed(self.0.fetch_or(ARMED, Acquire) | ARMED)
    }

    /// Sleeps unless the signal was written or roused since it was armed.
    pub fn sleep(&self, armed: Armed) {
        sleep(&self.0, armed.0);
    }

    /// Withdraws the announcement of a signal's only waiter, which spares the writer a system call.
    pub fn disarm(&self) {
        self.0.fetch_and(!ARMED, Relaxed);
    }

    /// Wakes a signal's only waiter and leaves the value alone.
    pub fn rouse(&self) {
        self.wake_if_armed(self.0.fetch_and(!ARMED, Release));
    }

    fn wake_if_armed(&self, word: u32) {
        if word & ARMED != 0 {
            wake(&raw const self.0, i32::MAX);
        }
    }
}
