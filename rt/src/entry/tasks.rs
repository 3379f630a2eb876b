//! Entries for tasks.

use std::ffi::c_void;

use super::{Location, array};
use crate::pool::with_member;
use crate::task::{Dependence, Duplicate, Grain, Handle, Payload, ReductionItem, Routine, Taskloop};
use crate::team::Member;

entries!(
    fn __kmpc_omp_task_alloc(
        _: Location,
        _: i32,
        flags: u32,
        size: usize,
        shareds_size: usize,
        routine: Option<Routine>,
    ) -> *mut Payload {
        with_member(|member| member.new_task(flags, size, shareds_size, routine)).payload()
    }

    fn __kmpc_omp_task(_: Location, _: i32, task: *mut Payload) -> i32 {
        with_member(|member| member.submit(unsafe { Handle::from_payload(task) }));
        0
    }

    fn __kmpc_omp_task_with_deps(
        _: Location,
        _: i32,
        task: *mut Payload,
        count: i32,
        list: *const Dependence,
        unaliased_count: i32,
        unaliased: *const Dependence,
    ) -> i32 {
        let dependences = unsafe { array(list, count).iter().chain(array(unaliased, unaliased_count)) };
        with_member(|member| member.submit_after(unsafe { Handle::from_payload(task) }, dependences));
        0
    }

    fn __kmpc_omp_task_begin_if0(_: Location, _: i32, task: *mut Payload) {
        with_member(|member| member.begin_undeferred(unsafe { Handle::from_payload(task) }));
    }

    fn __kmpc_omp_task_complete_if0(_: Location, _: i32, task: *mut Payload) {
        with_member(|member| member.end_undeferred(unsafe { Handle::from_payload(task) }));
    }

    /// The `affinity` clause is a hint.
    fn __kmpc_omp_reg_task_with_affinity(_: Location, _: i32, _: *mut Payload, _count: i32, _list: *mut c_void) -> i32 {
        0
    }

    fn __kmpc_task_allow_completion_event(_: Location, _: i32, task: *mut Payload) -> *mut Payload {
        unsafe { Handle::from_payload(task) }.add_event();
        task
    }

    fn omp_fulfill_event(event: *mut Payload) {
        unsafe { Handle::from_payload(event) }.finish();
        with_member(Member::run_serial_tasks);
    }

    /// Clang keeps a `depobj` here. Only predefined allocators can be named, and all mean the heap.
    fn __kmpc_alloc(_: i32, size: usize, _allocator: usize) -> *mut c_void {
        unsafe { libc::malloc(size) }
    }

    fn __kmpc_free(_: i32, memory: *mut c_void, _allocator: usize) {
        unsafe { libc::free(memory) }
    }

    fn __kmpc_omp_taskwait(_: Location, _: i32) -> i32 {
        with_member(Member::taskwait);
        0
    }

    fn __kmpc_omp_taskyield(_: Location, _: i32, _end_part: i32) -> i32 {
        with_member(Member::taskyield);
        0
    }

    fn __kmpc_omp_wait_deps(
        _: Location,
        _: i32,
        count: i32,
        list: *const Dependence,
        unaliased_count: i32,
        unaliased: *const Dependence,
    ) {
        let dependences = unsafe { array(list, count).iter().chain(array(unaliased, unaliased_count)) };
        with_member(|member| member.await_dependences(dependences));
    }

    fn __kmpc_omp_taskwait_deps_51(
        location: Location,
        thread: i32,
        count: i32,
        list: *const Dependence,
        unaliased_count: i32,
        unaliased: *const Dependence,
        nowait: i32,
    ) {
        unsafe {
            if nowait == 0 {
                return __kmpc_omp_wait_deps(location, thread, count, list, unaliased_count, unaliased);
            }
            let empty = __kmpc_omp_task_alloc(location, thread, 0, size_of::<Payload>(), 0, None);
            __kmpc_omp_task_with_deps(location, thread, empty, count, list, unaliased_count, unaliased);
        }
    }

    fn __kmpc_taskgroup(_: Location, _: i32) {
        with_member(Member::begin_group);
    }

    fn __kmpc_end_taskgroup(_: Location, _: i32) {
        with_member(Member::end_group);
    }

    fn __kmpc_taskred_init(_: i32, count: i32, items: *const ReductionItem) -> *const c_void {
        with_member(|member| unsafe { member.add_reductions(array(items, count)) })
    }

    /// Each thread's tasks reduce into that thread's private variable, which the construct's
    /// ordinary reduction then takes care of.
    fn __kmpc_taskred_modifier_init(
        _: Location,
        thread: i32,
        _worksharing: i32,
        count: i32,
        items: *const ReductionItem,
    ) -> *const c_void {
        with_member(Member::begin_group);
        unsafe { __kmpc_taskred_init(thread, count, items) }
    }

    fn __kmpc_task_reduction_modifier_fini(_: Location, _: i32, _worksharing: i32) {
        with_member(Member::end_group);
    }

    fn __kmpc_task_reduction_get_th_data(_: i32, _group: *const c_void, variable: *mut c_void) -> *mut c_void {
        with_member(|member| member.reduction_copy(variable))
    }

    fn __kmpc_taskloop(
        location: Location,
        thread: i32,
        task: *mut Payload,
        deferred: i32,
        lower: *mut u64,
        upper: *mut u64,
        step: i64,
        no_group: i32,
        clause: i32,
        value: u64,
        duplicate: Option<Duplicate>,
    ) {
        unsafe {
            __kmpc_taskloop_5(
                location, thread, task, deferred, lower, upper, step, no_group, clause, value, 0, duplicate,
            )
        }
    }

    fn __kmpc_taskloop_5(
        _: Location,
        _: i32,
        task: *mut Payload,
        deferred: i32,
        lower: *mut u64,
        upper: *mut u64,
        step: i64,
        no_group: i32,
        clause: i32,
        value: u64,
        strict: i32,
        duplicate: Option<Duplicate>,
    ) {
        let grain = match clause {
            1 if strict != 0 => Grain::StrictSize(value),
            1 => Grain::Size(value),
            2 => Grain::Tasks(value),
            _ => Grain::Default,
        };
        let pattern = unsafe { Handle::from_payload(task) };
        let taskloop = Taskloop { pattern, bounds: [lower, upper], step, grain, deferred: deferred != 0, duplicate };
        with_member(|member| {
            if no_group == 0 {
                member.begin_group();
            }
            unsafe { member.taskloop(taskloop) };
            if no_group == 0 {
                member.end_group();
            }
        });
    }
);
