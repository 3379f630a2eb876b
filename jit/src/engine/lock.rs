//! The engine's one kind of lock, which `fork` never copies while it is held.
//!
//! Holders share a gate that a forking thread closes. A section must therefore be short, take no other lock, and
//! drop nothing that takes one.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, Once, PoisonError, RwLock, RwLockWriteGuard};

use super::heap;

static GATE: RwLock<()> = RwLock::new(());

thread_local! {
    /// Held from just before a fork until just after it. Without a destructor it is there during `exit` too.
    static CLOSED: Cell<ManuallyDrop<Option<RwLockWriteGuard<'static, ()>>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

#[derive(Default)]
pub struct Lock<T>(Mutex<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub fn with<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        let _open = GATE.read().unwrap_or_else(PoisonError::into_inner);
        section(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// For the thread that has closed the gate.
    pub fn with_gate_closed<R>(&self, section: impl FnOnce(&mut T) -> R) -> R {
        section(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Makes every later `fork` safe for the engine.
pub fn watch_forks() {
    extern "C" fn prepare() {
        CLOSED.set(ManuallyDrop::new(Some(GATE.write().unwrap_or_else(PoisonError::into_inner))));
    }
    extern "C" fn parent() {
        heap::forked_parent();
        drop(ManuallyDrop::into_inner(CLOSED.take()));
    }
    extern "C" fn child() {
        heap::forked_child();
        drop(ManuallyDrop::into_inner(CLOSED.take()));
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handlers are plain functions, which the C library forgets if this library is unloaded.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(Some(prepare), Some(parent), Some(child)) });
}
