//! Entries for parallel regions and the constructs that synchronise their threads.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::{Location, array};
use crate::pool::{self, with_member};
use crate::region::{self, Request, Strict};
use crate::schedule::Dimension;
use crate::settings::{fatal, report, settings};
use crate::sync::{Lock, per_thread};
use crate::team::{Combine, Job, Member, Microtask, Reduction};
use crate::variadic;

// The clauses of the next region, which arrive in calls of their own.
per_thread!(REQUEST: Cell<Request> = Cell::new(Request::NONE));

/// In a location's flags: the caller has code to combine a reduction atomically.
const ATOMIC_REDUCE: u32 = 0x10;
const SEVERITY_WARNING: i32 = 1;

const CANCEL_PARALLEL: i32 = 1;
const CANCEL_TASKGROUP: i32 = 4;

entries!(
    fn __kmpc_begin(_: Location, _flags: i32) {
        with_member(|_| ());
    }

    /// Workers belong to the process, so there is nothing to shut down.
    fn __kmpc_end(_: Location) {}

    fn __kmpc_global_thread_num(_: Location) -> i32 {
        with_member(|member| member.number as i32)
    }

    fn __kmpc_bound_thread_num(_: Location) -> i32 {
        with_member(|member| member.number as i32)
    }

    fn __kmpc_bound_num_threads(_: Location) -> i32 {
        with_member(|member| member.size as i32)
    }

    fn __kmpc_in_parallel(_: Location) -> i32 {
        with_member(|member| member.region().active_level > 0).into()
    }

    fn __kmpc_ok_to_fork(_: Location) -> i32 {
        1
    }

    fn __kmpc_push_num_threads(_: Location, _: i32, threads: i32) {
        REQUEST.set(request(threads, &[], None));
    }

    fn __kmpc_push_num_threads_strict(_: Location, _: i32, threads: i32, severity: i32, message: *const c_char) {
        REQUEST.set(request(threads, &[], Some(unsafe { strict(severity, message) })));
    }

    fn __kmpc_push_num_threads_list(_: Location, _: i32, length: i32, list: *const u32) {
        if let [threads, nested @ ..] = unsafe { array(list, length) } {
            REQUEST.set(request(*threads as i32, nested, None));
        }
    }

    fn __kmpc_push_num_threads_list_strict(
        _: Location,
        _: i32,
        length: i32,
        list: *const u32,
        severity: i32,
        message: *const c_char,
    ) {
        if let [threads, nested @ ..] = unsafe { array(list, length) } {
            REQUEST.set(request(*threads as i32, nested, Some(unsafe { strict(severity, message) })));
        }
    }

    /// Thread binding is off, and OpenMP then has the clause ignored.
    fn __kmpc_push_proc_bind(_: Location, _: i32, _policy: i32) {}

    #[unsafe(naked)]
    fn __kmpc_fork_call(_: Location, _count: i32, _body: Microtask) {
        variadic::receive!(fork)
    }

    fn __kmpc_fork_call_if(location: Location, _count: i32, body: Microtask, parallel: i32, argument: usize) {
        if parallel == 0 {
            REQUEST.set(request(1, &[], None));
        }
        unsafe { fork(location, 1, body, &argument) }
    }

    fn __kmpc_serialized_parallel(_: Location, _: i32) {
        pool::begin_alone(with_member(|parent| region::nested_in(parent, REQUEST.take())));
    }

    fn __kmpc_end_serialized_parallel(_: Location, _: i32) {
        unsafe { pool::end_alone(Member::current()) }
    }

    fn __kmpc_barrier(_: Location, _: i32) {
        with_member(Member::barrier);
    }

    fn __kmpc_flush(_: Location) {
        fence(SeqCst);
    }

    fn __kmpc_master(_: Location, _: i32) -> i32 {
        with_member(|member| member.number == 0).into()
    }

    fn __kmpc_end_master(_: Location, _: i32) {}

    fn __kmpc_masked(_: Location, _: i32, filter: i32) -> i32 {
        with_member(|member| member.number as i32 == filter).into()
    }

    fn __kmpc_end_masked(_: Location, _: i32) {}

    fn __kmpc_single(_: Location, _: i32) -> i32 {
        with_member(Member::single).into()
    }

    fn __kmpc_end_single(_: Location, _: i32) {}

    fn __kmpc_scope(_: Location, _: i32, _reserved: *mut c_void) {}

    fn __kmpc_end_scope(_: Location, _: i32, _reserved: *mut c_void) {}

    fn __kmpc_copyprivate(_: Location, _: i32, _size: usize, data: *mut c_void, copy: Combine, is_source: i32) {
        let receive = |source| unsafe { copy(data, ptr::with_exposed_provenance_mut(source)) };
        with_member(|member| member.broadcast((is_source != 0).then(|| data.expose_provenance()), receive));
    }

    fn __kmpc_reduce_nowait(
        location: Location,
        _: i32,
        _variables: i32,
        _size: usize,
        data: *mut c_void,
        combine: Option<Combine>,
        lock: &Lock,
    ) -> i32 {
        let atomic = unsafe { location.as_ref() }.is_some_and(|location| location.flags & ATOMIC_REDUCE != 0);
        match with_member(|member| unsafe { member.reduce(data, combine, atomic, lock) }) {
            Reduction::Done => 0,
            Reduction::Alone | Reduction::Locked => 1,
            Reduction::Atomic => 2,
        }
    }

    fn __kmpc_end_reduce_nowait(_: Location, _: i32, lock: &Lock) {
        with_member(|member| member.end_reduce(lock));
    }

    fn __kmpc_reduce(
        location: Location,
        thread: i32,
        variables: i32,
        size: usize,
        data: *mut c_void,
        combine: Option<Combine>,
        lock: &Lock,
    ) -> i32 {
        let remaining = unsafe { __kmpc_reduce_nowait(location, thread, variables, size, data, combine, lock) };
        if remaining == 0 {
            with_member(Member::barrier);
        }
        remaining
    }

    fn __kmpc_end_reduce(_: Location, _: i32, lock: &Lock) {
        with_member(|member| {
            member.end_reduce(lock);
            member.barrier();
        });
    }

    fn __kmpc_for_static_fini(_: Location, _: i32) {}

    fn __kmpc_dispatch_deinit(_: Location, _: i32) {}

    fn __kmpc_ordered(_: Location, _: i32) {
        with_member(Member::begin_ordered);
    }

    fn __kmpc_end_ordered(_: Location, _: i32) {
        with_member(Member::end_ordered);
    }

    fn __kmpc_doacross_init(_: Location, _: i32, count: i32, dimensions: *const Dimension) {
        with_member(|member| member.begin_doacross(unsafe { array(dimensions, count) }));
    }

    fn __kmpc_doacross_wait(_: Location, _: i32, vector: *const i64) {
        with_member(|member| unsafe { member.await_iteration(vector) });
    }

    fn __kmpc_doacross_post(_: Location, _: i32, vector: *const i64) {
        with_member(|member| unsafe { member.post_iteration(vector) });
    }

    fn __kmpc_doacross_fini(_: Location, _: i32) {
        with_member(Member::end_doacross);
    }

    fn __kmpc_cancel(_: Location, _: i32, kind: i32) -> i32 {
        if settings().cancellation {
            with_member(|member| match kind {
                CANCEL_PARALLEL => member.team().cancel(),
                CANCEL_TASKGROUP => member.task().cancel_group(),
                _ => member.cancel_construct(),
            });
        }
        settings().cancellation.into()
    }

    fn __kmpc_cancellationpoint(_: Location, _: i32, kind: i32) -> i32 {
        with_member(|member| match kind {
            CANCEL_PARALLEL => member.team().is_cancelled(),
            CANCEL_TASKGROUP => member.is_cancelled(member.task()),
            _ => member.construct_is_cancelled(),
        })
        .into()
    }

    fn __kmpc_cancel_barrier(_: Location, _: i32) -> i32 {
        with_member(|member| {
            member.barrier();
            member.team().is_cancelled().into()
        })
    }

    fn __kmpc_error(_: Location, severity: i32, message: *const c_char) {
        let message = if message.is_null() { c"`omp error` reached" } else { unsafe { CStr::from_ptr(message) } };
        match severity {
            SEVERITY_WARNING => report("warning", &message.to_string_lossy()),
            _ => fatal(&message.to_string_lossy()),
        }
    }
);

/// # Safety
/// `words` holds `count` words, which are what `body` takes after its two thread numbers.
unsafe extern "C" fn fork(_: Location, count: i32, body: Microtask, words: *const usize) {
    let job = unsafe { Job::new(body, array(words, count)) };
    with_member(|parent| region::fork(parent, REQUEST.take(), job));
}

fn request(threads: i32, nested: &[u32], strict: Option<Strict>) -> Request {
    let nested_threads = (!nested.is_empty()).then_some(ptr::from_ref(nested));
    Request { threads: (threads > 0).then_some(threads as u32), nested_threads, strict }
}

/// # Safety
/// `message` is null, or a C string that lasts until the next region has started.
unsafe fn strict(severity: i32, message: *const c_char) -> Strict {
    let message = (!message.is_null()).then(|| ptr::from_ref(unsafe { CStr::from_ptr(message) }));
    Strict { fatal: severity != SEVERITY_WARNING, message }
}
