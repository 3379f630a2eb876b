//! Entries for critical sections and locks. All live in the program's own memory. Hints are ignored.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::Relaxed};

use super::Location;
use crate::pool::with_member;
use crate::sync::Lock;
use crate::task::Task;

/// A lock that the task which holds it may take again. An `omp_nest_lock_t` points to one.
#[derive(Default)]
struct NestLock {
    lock: Lock,
    owner: AtomicPtr<Task>,
    depth: AtomicU32,
}

impl NestLock {
    /// The new depth, or 0 if the lock is another task's and `acquire` gives up.
    fn enter(&self, acquire: impl FnOnce(&Lock) -> bool) -> u32 {
        let task = with_member(|member| ptr::from_ref(member.task()).cast_mut());
        if self.owner.load(Relaxed) != task && !acquire(&self.lock) {
            return 0;
        }
        self.owner.store(task, Relaxed);
        self.depth.fetch_add(1, Relaxed) + 1
    }
}

entries!(
    fn __kmpc_critical(_: Location, _: i32, lock: &Lock) {
        lock.acquire();
    }

    fn __kmpc_critical_with_hint(_: Location, _: i32, lock: &Lock, _hint: u32) {
        lock.acquire();
    }

    fn __kmpc_end_critical(_: Location, _: i32, lock: &Lock) {
        lock.release();
    }

    fn omp_init_lock(lock: *mut Lock) {
        unsafe { lock.write(Lock::default()) }
    }

    fn omp_init_lock_with_hint(lock: *mut Lock, _hint: u32) {
        unsafe { omp_init_lock(lock) }
    }

    fn omp_destroy_lock(_: *mut Lock) {}

    fn omp_set_lock(lock: &Lock) {
        lock.acquire();
    }

    fn omp_test_lock(lock: &Lock) -> i32 {
        lock.try_acquire().into()
    }

    fn omp_unset_lock(lock: &Lock) {
        lock.release();
    }

    fn omp_init_nest_lock(lock: *mut Option<Box<NestLock>>) {
        unsafe { lock.write(Some(Box::default())) }
    }

    fn omp_init_nest_lock_with_hint(lock: *mut Option<Box<NestLock>>, _hint: u32) {
        unsafe { omp_init_nest_lock(lock) }
    }

    fn omp_destroy_nest_lock(lock: &mut Option<Box<NestLock>>) {
        *lock = None;
    }

    fn omp_set_nest_lock(nest: &&NestLock) {
        nest.enter(|lock| {
            lock.acquire();
            true
        });
    }

    fn omp_test_nest_lock(nest: &&NestLock) -> i32 {
        nest.enter(Lock::try_acquire) as i32
    }

    fn omp_unset_nest_lock(nest: &&NestLock) {
        if nest.depth.fetch_sub(1, Relaxed) == 1 {
            nest.owner.store(ptr::null_mut(), Relaxed);
            nest.lock.release();
        }
    }
);
