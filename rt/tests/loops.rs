//! Every schedule gives every iteration to exactly one thread, whatever the bounds.

mod common;

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use common::parallel;
use rvjit_rt::{Schedule, parallel_for};

const NONMONOTONIC: i32 = 1 << 30;

/// A chunk's inclusive bounds, and whether it was marked as the last.
type Chunk = (i128, i128, bool);

fn assert_partition(mut chunks: Vec<Chunk>, (first, last, step): (i128, i128, i128), context: &str) {
    chunks.sort_by_key(|chunk| chunk.0 * step.signum());
    let beyond = |value: i128| (value - last) * step.signum() > 0;
    let mut next = first;
    for (lower, upper, is_last) in chunks {
        assert!(lower == next && !beyond(upper) && (upper - lower) % step == 0, "{lower}..={upper} in {context}");
        next = upper + step;
        assert_eq!(is_last, beyond(next), "{context}");
    }
    assert!(beyond(next), "stopped at {next} in {context}");
}

/// Loops at both ends of a type's range and across all of it, in both directions, with a chunk size.
fn loops(min: i128, max: i128) -> Vec<((i128, i128, i128), i128)> {
    let mut loops = Vec::new();
    let huge = (max - min) / 2;
    for length in [-3, 0, 1, 6, 150] {
        for (step, chunk) in [(1, 1), (1, 4), (7, 0), (3, huge)] {
            for (low, high) in [(min + 3, min + 3 + length), (max - 3 - length, max - 3)] {
                loops.extend([((low, high, step), chunk), ((high, low, -step), chunk)]);
            }
        }
    }
    loops.extend([((max - 1, max, 1), 1), ((min + 1, min, -1), 1), ((min, max, huge), 1)]);
    loops.extend([((min, max - 1, 1), huge / 50), ((max, min + 1, -1), huge)]);
    loops
}

macro_rules! schedules_partition {
    ($test:ident, $index:ty, $step:ty, $static_init:ident, $init:ident, $next:ident) => {
        #[test]
        fn $test() {
            let loops = loops(<$index>::MIN.into(), <$index>::MAX.into());
            let dispatched = [33, 34, 35, 35 | NONMONOTONIC, 36, 37, 38 | NONMONOTONIC].map(Some);
            for threads in [1, 2, 5] {
                for schedule in dispatched.into_iter().chain([None]) {
                    let taken: Vec<_> = loops.iter().map(|_| Mutex::new(Vec::new())).collect();
                    // All in one region and without barriers, so that threads run ahead of each other.
                    parallel(threads, |_| {
                        for (&((first, last, step), chunk), taken) in loops.iter().zip(&taken) {
                            let (mut lower, mut upper, step) = (first as $index, last as $index, step as $step);
                            let (mut is_last, mut stride): (i32, $step) = (0, 0);
                            let record = |lower: $index, upper: $index, is_last| {
                                taken.lock().unwrap().push((lower.into(), upper.into(), is_last != 0));
                            };
                            let Some(schedule) = schedule else {
                                call!($static_init(.., 34, &mut is_last, &mut lower, &mut upper, &mut stride, step, step));
                                if if step > 0 { lower <= upper } else { lower >= upper } {
                                    record(lower, upper, is_last);
                                }
                                continue;
                            };
                            call!($init(.., schedule, lower, upper, step, chunk as $step));
                            while call!($next(.., &mut is_last, &mut lower, &mut upper, &mut stride) -> i32) != 0 {
                                record(lower, upper, is_last);
                            }
                        }
                    });
                    for (&(bounds, chunk), taken) in loops.iter().zip(taken) {
                        let context = format!("{bounds:?} by {chunk}, schedule {schedule:?}, {threads} threads");
                        assert_partition(taken.into_inner().unwrap(), bounds, &context);
                    }
                }
            }
        }
    };
}

schedules_partition!(signed_32, i32, i32, __kmpc_for_static_init_4, __kmpc_dispatch_init_4, __kmpc_dispatch_next_4);
schedules_partition!(
    unsigned_32,
    u32,
    i32,
    __kmpc_for_static_init_4u,
    __kmpc_dispatch_init_4u,
    __kmpc_dispatch_next_4u
);
schedules_partition!(signed_64, i64, i64, __kmpc_for_static_init_8, __kmpc_dispatch_init_8, __kmpc_dispatch_next_8);
schedules_partition!(
    unsigned_64,
    u64,
    i64,
    __kmpc_for_static_init_8u,
    __kmpc_dispatch_init_8u,
    __kmpc_dispatch_next_8u
);

#[test]
fn static_chunks_are_dealt_in_turn() {
    for (count, chunk, threads) in [(100, 7, 3), (3, 1, 5), (10, i32::MAX, 4), (i32::MAX, 1 << 30, 3)] {
        let taken = Mutex::new(Vec::new());
        parallel(threads, |number| {
            let (mut is_last, mut lower, mut upper, mut stride) = (0, 0, count - 1, 0);
            call!(__kmpc_for_static_init_4(.., 33, &mut is_last, &mut lower, &mut upper, &mut stride, 1, chunk));
            while lower <= upper.min(count - 1) {
                assert_eq!(lower / chunk % threads, number);
                let end = upper.min(count - 1);
                taken.lock().unwrap().push((lower.into(), end.into(), is_last != 0 && end == count - 1));
                (lower, upper) = (lower + stride, upper.wrapping_add(stride));
            }
        });
        assert_partition(taken.into_inner().unwrap(), (0, (count - 1).into(), 1), &format!("{count} by {chunk}"));
    }
}

#[test]
fn rust_loops_visit_each_index_once() {
    let schedules =
        [Schedule::Static, Schedule::Chunked(3), Schedule::Dynamic(0), Schedule::Guided(2), Schedule::Automatic];
    for schedule in schedules {
        for range in [5..5, 7..8, 0..1000, usize::MAX - 99..usize::MAX] {
            let parts = parallel_for(range.clone()).schedule(schedule).threads(3).fold(Vec::new, Vec::push);
            let mut indices = parts.concat();
            indices.sort_unstable();
            assert!(indices.into_iter().eq(range), "{schedule:?}");
        }
    }
}

#[test]
fn others_take_over_from_a_thread_that_is_stuck() {
    let done = AtomicU32::new(0);
    parallel_for(0..500).schedule(Schedule::Dynamic(1)).threads(4).for_each(|index| {
        // The last iteration is exempt, as it is held back.
        while index == 0 && done.load(Relaxed) < 498 {
            std::thread::yield_now();
        }
        done.fetch_add(1, Relaxed);
    });
    assert_eq!(done.into_inner(), 500);
}

#[test]
fn a_panic_reaches_the_caller_and_the_team_survives() {
    let dynamic = || parallel_for(0..100).schedule(Schedule::Dynamic(1)).threads(3);
    let panic = std::panic::catch_unwind(|| dynamic().for_each(|index| assert!(index < 40, "too far")));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"too far"));
    assert_eq!(dynamic().fold(|| 0, |count, _| *count += 1).iter().sum::<u32>(), 100);
}
