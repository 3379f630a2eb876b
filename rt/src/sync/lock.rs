//! A mutex in one zeroed word, to fit the storage that compiled code sets aside for locks.
//!
//! It is the three-state mutex of Drepper's "Futexes Are Tricky", with a spin before the sleep.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Spin;
use super::platform::{AtomicU32, sleep, wake};

const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;

#[derive(Default)]
#[repr(transparent)]
pub struct Lock(AtomicU32);

impl Lock {
    pub fn try_acquire(&self) -> bool {
        self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
    }

    pub fn acquire(&self) {
        if !self.try_acquire() {
            self.contend();
        }
    }

    pub fn release(&self) {
        if self.0.swap(FREE, Release) == CONTENDED {
            wake(&raw const self.0, 1);
        }
    }

    #[cold]
    fn contend(&self) {
        let mut spin = Spin::default();
        // Looking ever less often leaves the line with the holder, who may want the lock again.
        let mut pauses = 1;
        while (0..pauses).all(|_| spin.pause()) {
            if self.0.load(Relaxed) == FREE && self.try_acquire() {
                return;
            }
            pauses = (pauses * 2).min(64);
        }
        while self.0.swap(CONTENDED, Acquire) != FREE {
            sleep(&self.0, CONTENDED);
        }
    }
}
