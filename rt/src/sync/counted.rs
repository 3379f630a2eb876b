//! A model of coherent caches, to show how the protocols scale without having the processors.
//!
//! Every access to shared state goes through here, under one lock. A thread *transfers* a line when
//! it reads one that it has no copy of, or writes one of which others have copies. Each thread also
//! keeps a clock in which a transfer takes one tick and starts no earlier than the line's last write,
//! and all else is free. The leader's clock therefore measures the critical path: the transfers that
//! must follow one another. Reads of one line overlap, and threads never sleep.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{self, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

const LINE_SIZE: usize = 64;

#[derive(Default)]
pub struct Caches {
    lines: HashMap<usize, Line>,
    transfers: u64,
}

#[derive(Default)]
struct Line {
    holders: Vec<ThreadId>,
    written_at: u64,
}

static CACHES: LazyLock<Mutex<Caches>> = LazyLock::new(Mutex::default);
thread_local!(static CLOCK: Cell<u64> = const { Cell::new(0) });

/// Records a read, which is to happen while the guard is held.
pub fn read<T>(place: &T) -> MutexGuard<'static, Caches> {
    access(std::ptr::from_ref(place).addr(), false)
}

/// Records a write, which is to happen while the guard is held.
pub fn write<T>(place: &T) -> MutexGuard<'static, Caches> {
    access(std::ptr::from_ref(place).addr(), true)
}

fn access(address: usize, writes: bool) -> MutexGuard<'static, Caches> {
    let mut caches = super::lock(&CACHES);
    let me = thread::current().id();
    let line = caches.lines.entry(address / LINE_SIZE).or_default();
    let hit = if writes { line.holders == [me] } else { line.holders.contains(&me) };
    if !hit {
        CLOCK.set(CLOCK.get().max(line.written_at) + 1);
        line.holders.push(me);
    }
    if writes {
        line.holders = vec![me];
        line.written_at = CLOCK.get();
    }
    caches.transfers += u64::from(!hit);
    caches
}

/// Reports the transfers of all threads so far, and the caller's clock.
#[unsafe(no_mangle)]
extern "C" fn rvjit_count_lines(transfers: &mut u64, clock: &mut u64) {
    (*transfers, *clock) = (super::lock(&CACHES).transfers, CLOCK.get());
}

macro_rules! counted {
    ($name:ident, $type:ty: $($operation:ident)*) => {
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name(atomic::$name);

        #[allow(dead_code, reason = "not every operation is used at every width")]
        impl $name {
            pub fn new(value: $type) -> Self {
                Self(value.into())
            }

            pub fn load(&self, order: Ordering) -> $type {
                let _access = read(self);
                self.0.load(order)
            }

            pub fn store(&self, value: $type, order: Ordering) {
                self.swap(value, order);
            }

            pub fn compare_exchange(&self, old: $type, new: $type, a: Ordering, b: Ordering) -> Result<$type, $type> {
                let _access = write(self);
                self.0.compare_exchange(old, new, a, b)
            }

            pub fn fetch_update(
                &self,
                a: Ordering,
                b: Ordering,
                change: impl FnMut($type) -> Option<$type>,
            ) -> Result<$type, $type> {
                let _access = write(self);
                self.0.fetch_update(a, b, change)
            }

            $(pub fn $operation(&self, value: $type, order: Ordering) -> $type {
                let _access = write(self);
                self.0.$operation(value, order)
            })*
        }
    };
}

counted!(AtomicU32, u32: swap fetch_add fetch_sub fetch_and fetch_or);
counted!(AtomicU64, u64: swap);
