//! The `omp_*` calls that ask about the program's threads and set control variables.

use std::time::Instant;

use once_cell::race::OnceBox;

use crate::Schedule;
use crate::pool::with_member;
use crate::settings::{Controls, MAX_ACTIVE_LEVELS, report, settings};
use crate::team::Member;

/// In an `omp_sched_t`.
const MONOTONIC: u32 = 1 << 31;
/// There are no other devices, and the host's number is their count.
const HOST_DEVICE: i32 = 0;

fn controls() -> Controls {
    with_member(|member| member.task().controls.get())
}

fn change(action: impl FnOnce(&mut Controls)) {
    let mut changed = controls();
    action(&mut changed);
    with_member(|member| member.task().controls.set(changed));
}

/// Something about the calling thread's ancestor at `level`, or -1 if there is none.
fn ancestor(level: i32, query: fn(&Member) -> u32) -> i32 {
    with_member(|member| {
        let ancestor = member.ancestors().find(|ancestor| ancestor.region().level as i32 == level);
        ancestor.map_or(-1, |ancestor| query(ancestor) as i32)
    })
}

entries!(
    fn omp_get_thread_num() -> i32 {
        with_member(|member| member.number as i32)
    }

    fn omp_get_num_threads() -> i32 {
        with_member(|member| member.size as i32)
    }

    fn omp_get_num_procs() -> i32 {
        settings().processors as i32
    }

    fn omp_get_thread_limit() -> i32 {
        settings().thread_limit.map_or(i32::MAX, |limit| limit as i32)
    }

    fn omp_get_max_threads() -> i32 {
        controls().threads as i32
    }

    fn omp_set_num_threads(threads: i32) {
        change(|controls| controls.threads = threads.max(1) as u32);
    }

    fn omp_get_dynamic() -> i32 {
        controls().dynamic.into()
    }

    fn omp_set_dynamic(dynamic: i32) {
        change(|controls| controls.dynamic = dynamic != 0);
    }

    fn omp_get_nested() -> i32 {
        (controls().max_active_levels > 1).into()
    }

    fn omp_set_nested(nested: i32) {
        let levels = if nested != 0 { MAX_ACTIVE_LEVELS } else { controls().max_active_levels.min(1) };
        change(|controls| controls.max_active_levels = levels);
    }

    fn omp_get_max_active_levels() -> i32 {
        controls().max_active_levels as i32
    }

    fn omp_set_max_active_levels(levels: i32) {
        if let Ok(levels) = u32::try_from(levels) {
            change(|controls| controls.max_active_levels = levels.min(MAX_ACTIVE_LEVELS));
        }
    }

    fn omp_get_supported_active_levels() -> i32 {
        MAX_ACTIVE_LEVELS as i32
    }

    fn omp_get_schedule(kind: *mut u32, chunk: *mut i32) {
        let Controls { schedule, monotonic, .. } = controls();
        let (code, size) = schedule.to_kind();
        unsafe { (*kind, *chunk) = (if monotonic { code | MONOTONIC } else { code }, size as i32) }
    }

    fn omp_set_schedule(kind: u32, chunk: i32) {
        match Schedule::from_kind(kind & !MONOTONIC, chunk.max(0) as u64) {
            Some(schedule) => {
                change(|controls| (controls.schedule, controls.monotonic) = (schedule, kind & MONOTONIC != 0));
            }
            None => report("warning", &format!("omp_set_schedule: ignoring the unknown kind {kind}")),
        }
    }

    fn omp_in_parallel() -> i32 {
        with_member(|member| member.region().active_level > 0).into()
    }

    fn omp_get_level() -> i32 {
        with_member(|member| member.region().level as i32)
    }

    fn omp_get_active_level() -> i32 {
        with_member(|member| member.region().active_level as i32)
    }

    fn omp_get_ancestor_thread_num(level: i32) -> i32 {
        ancestor(level, |member| member.number)
    }

    fn omp_get_team_size(level: i32) -> i32 {
        ancestor(level, |member| member.size)
    }

    fn omp_in_final() -> i32 {
        with_member(|member| member.task().is_final()).into()
    }

    fn omp_in_explicit_task() -> i32 {
        with_member(|member| member.task().is_explicit()).into()
    }

    fn omp_get_max_task_priority() -> i32 {
        settings().max_task_priority as i32
    }

    fn omp_get_cancellation() -> i32 {
        settings().cancellation.into()
    }

    fn omp_display_env(_verbose: i32) {
        settings().display();
    }

    fn omp_get_wtime() -> f64 {
        static ORIGIN: OnceBox<Instant> = OnceBox::new();
        ORIGIN.get_or_init(|| Box::new(Instant::now())).elapsed().as_secs_f64()
    }

    fn omp_get_wtick() -> f64 {
        let mut resolution = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC, &mut resolution) };
        resolution.tv_sec as f64 + resolution.tv_nsec as f64 * 1e-9
    }

    /// Idle workers sleep by themselves, which is all that a pause has to achieve.
    fn omp_pause_resource_all(_kind: i32) -> i32 {
        with_member(|member| member.region().level > 0).into()
    }

    fn omp_pause_resource(kind: i32, device: i32) -> i32 {
        if matches!(device, HOST_DEVICE | -1) { unsafe { omp_pause_resource_all(kind) } } else { 1 }
    }

    // Programs ask the rest to learn whether there are places, devices or teams. There are none.

    fn omp_get_proc_bind() -> i32 {
        0
    }

    fn omp_get_num_places() -> i32 {
        0
    }

    fn omp_get_place_num() -> i32 {
        -1
    }

    fn omp_get_partition_num_places() -> i32 {
        0
    }

    fn omp_get_num_devices() -> i32 {
        0
    }

    fn omp_get_device_num() -> i32 {
        HOST_DEVICE
    }

    fn omp_get_initial_device() -> i32 {
        HOST_DEVICE
    }

    fn omp_get_default_device() -> i32 {
        HOST_DEVICE
    }

    fn omp_is_initial_device() -> i32 {
        1
    }

    fn omp_get_num_teams() -> i32 {
        1
    }

    fn omp_get_team_num() -> i32 {
        0
    }
);
