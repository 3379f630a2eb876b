//! Reductions.
//!
//! The members of a small team each update the result themselves and wait for no one. In a larger
//! team that would be serial, so partial results are combined up the tree, and only the root updates
//! the result. A partial result lives on its owner's stack, so the owner waits until it is taken.

use std::ffi::c_void;

use super::{FAN_OUT, Member};
use crate::settings::settings;
use crate::sync::{Lock, Plain, Signal};

/// Combines the variables of the second list into those of the first.
pub type Combine = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// What is left for a member to do with its partial result.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Reduction {
    /// Nothing: another member has taken it.
    Done,
    /// Update the result, as the only member that does.
    Alone,
    /// Update the result, under the lock that is now held.
    Locked,
    /// Update the result atomically.
    Atomic,
}

/// A partial result on its way to the parent. The signals count reductions.
#[derive(Default)]
pub(super) struct Offer {
    made: Signal,
    taken: Signal,
    data: Plain<*mut c_void>,
}

impl Member {
    /// Contributes `data`. `atomic` says whether the caller is able to update the result atomically.
    ///
    /// # Safety
    /// `combine` must accept the data of any two members.
    pub unsafe fn reduce(&self, data: *mut c_void, combine: Option<Combine>, atomic: bool, lock: &Lock) -> Reduction {
        let reduction = match combine {
            _ if self.size == 1 => Reduction::Alone,
            // After a cancellation some members never arrive, and a tree would wait for them.
            // SAFETY: the caller's promise.
            Some(combine) if self.size > FAN_OUT && !settings().cancellation => unsafe { self.gather(data, combine) },
            _ if atomic => Reduction::Atomic,
            _ => {
                lock.acquire();
                Reduction::Locked
            }
        };
        self.reducing.set(reduction);
        reduction
    }

    /// Follows the update of the result.
    pub fn end_reduce(&self, lock: &Lock) {
        if self.reducing.get() == Reduction::Locked {
            lock.release();
        }
    }

    /// Combines the partial results up the tree.
    ///
    /// # Safety
    /// As for `reduce`.
    pub unsafe fn gather(&self, data: *mut c_void, combine: Combine) -> Reduction {
        let number = Signal::after(self.reductions.get());
        self.reductions.set(number);
        for child in self.children() {
            let offer = &self.team().members[child as usize].offer;
            offer.made.wait(|made| made == number);
            // SAFETY: the child leaves its offer and its data alone until they are taken.
            unsafe { combine(data, offer.data.get()) };
            offer.taken.set(number);
        }
        if self.number == 0 {
            return Reduction::Alone;
        }
        // SAFETY: the previous offer has been taken.
        unsafe { self.offer.data.set(data) };
        self.offer.made.set(number);
        self.offer.taken.wait(|taken| taken == number);
        Reduction::Done
    }
}
