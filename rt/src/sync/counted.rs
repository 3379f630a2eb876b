//! A simulation of coherent caches, to show how the protocols scale without having the processors.
//!
//! Every access to shared state comes through here. A thread *transfers* a line when it reads one
//! that it has no copy of, or writes one of which others have copies. A transfer takes one tick and
//! starts no earlier than the line's last write; reads of one line overlap, and all else is free.
//! The thread whose clock is furthest behind makes the next transfer, as if each had a processor, so the
//! leader's clock measures the critical path. A spinning thread rests until it loses a line.

use std::collections::HashMap;
use std::sync::atomic::{self, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::thread::{self, Thread};

use super::lock;

const LINE_SIZE: usize = 64;

#[derive(Default)]
pub struct Machine {
    processors: Vec<Processor>,
    lines: HashMap<usize, Line>,
    transfers: u64,
}

struct Processor {
    thread: Thread,
    clock: u64,
    /// Whether it has lost a line since it last paused.
    disturbed: bool,
    resting: bool,
}

#[derive(Default)]
struct Line {
    holders: Vec<usize>,
    written_at: u64,
}

type Guard = MutexGuard<'static, Machine>;

static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);

thread_local!(static ME: usize = {
    let processors = &mut lock(&MACHINE).processors;
    processors.push(Processor { thread: thread::current(), clock: 0, disturbed: false, resting: false });
    processors.len() - 1
});

/// Waits until no other thread is further behind.
fn take_turn() -> (usize, Guard) {
    let me = ME.with(|&me| me);
    loop {
        let machine = lock(&MACHINE);
        let active = machine.processors.iter().enumerate().filter(|(_, processor)| !processor.resting);
        match active.min_by_key(|(_, processor)| processor.clock) {
            Some((next, _)) if next == me => return (me, machine),
            Some((_, next)) => next.thread.unpark(),
            None => {}
        }
        drop(machine);
        thread::park();
    }
}

/// A spin that never gives up.
#[derive(Default)]
pub struct Spin {}

impl Spin {
    pub fn pause(&mut self) -> bool {
        let (me, mut machine) = take_turn();
        let processor = &mut machine.processors[me];
        processor.resting = !std::mem::take(&mut processor.disturbed);
        drop(machine);
        drop(take_turn());
        true
    }
}

/// Records a read, which is to happen while the guard is held.
pub fn read<T>(place: &T) -> Guard {
    access(std::ptr::from_ref(place).addr(), false)
}

/// Records a write, which is to happen while the guard is held.
pub fn write<T>(place: &T) -> Guard {
    access(std::ptr::from_ref(place).addr(), true)
}

fn access(address: usize, writes: bool) -> Guard {
    let me = ME.with(|&me| me);
    let mut machine = lock(&MACHINE);
    let holders = &machine.lines.entry(address / LINE_SIZE).or_default().holders;
    let hit = if writes { *holders == [me] } else { holders.contains(&me) };
    if !hit {
        drop(machine);
        machine = take_turn().1;
    }
    let Machine { processors, lines, transfers } = &mut *machine;
    let line = lines.entry(address / LINE_SIZE).or_default();
    if !hit {
        processors[me].clock = processors[me].clock.max(line.written_at) + 1;
        line.holders.push(me);
        *transfers += 1;
    }
    if writes {
        line.written_at = processors[me].clock;
        for holder in std::mem::replace(&mut line.holders, vec![me]).into_iter().filter(|&holder| holder != me) {
            let loser = &mut processors[holder];
            if std::mem::take(&mut loser.resting) {
                loser.clock = loser.clock.max(line.written_at);
            }
            loser.disturbed = true;
        }
    }
    machine
}

/// Lets `ticks` pass for the caller, and returns its clock.
#[unsafe(no_mangle)]
extern "C" fn rvjit_work(ticks: u64) -> u64 {
    let (me, mut machine) = take_turn();
    machine.processors[me].clock += ticks;
    drop(machine);
    take_turn().1.processors[me].clock
}

/// The transfers of all threads so far.
#[unsafe(no_mangle)]
extern "C" fn rvjit_transfers() -> u64 {
    lock(&MACHINE).transfers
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
