//! Parallel loops: every iteration runs once, whatever the schedule, the range and the number of threads.

use rvjit::prelude::*;

use super::control::values_of;
use super::{finish, function};

const SCHEDULES: [Schedule; 8] =
    [Static, Chunked(1), Chunked(3), Chunked(u64::MAX), Dynamic(2), Dynamic(u64::MAX), Guided(2), Automatic];

#[test]
fn the_first_program_works() {
    let engine = Engine::new().unwrap();
    let f = engine.function::<fn(*const f32, i64) -> f32>("sum");
    let [data, len] = f.params();
    let total = f.parallel_for(0, len).schedule(Dynamic(1024)).reduce(Add, |f, i| f.load_at(F32, data, i));
    f.ret(total);
    let ir = f.ir().unwrap();
    for name in ["@sum.parallel.1(", "@sum.combine.2(", "@__kmpc_fork_call(", "@__kmpc_dispatch_next_8u("] {
        assert!(ir.contains(name), "no {name} in\n{ir}");
    }
    let Some(sum) = finish(f) else { return };
    let values = vec![0.5; 100_000];
    assert_eq!([100_000, 1, 0, -1].map(|len| unsafe { sum.call(values.as_ptr(), len) }), [50_000.0, 0.5, 0.0, 0.0]);
}

#[test]
fn any_range_is_covered_by_any_schedule() {
    let (least, most) = (i64::MIN, i64::MAX);
    let ranges =
        [(0, 100, 1), (5, 5, 1), (5, 4, 1), (100, -7, -3), (0, 9, 0), (most - 9, most, 1), (most - 9, most, 4)];
    let extremes = [(least + 9, least, -1), (least, most, most), (most, least, least), (0, -1, 1 << 60), (-9, -1, 2)];
    for (number, schedule) in SCHEDULES.into_iter().enumerate() {
        for (unsigned, inclusive) in [(false, false), (false, true), (true, number % 2 == 0)] {
            let f = function::<fn(i64, i64, i64, i32) -> i64>();
            let [start, end, step, threads] = f.params();
            let range = Range::new(start, end).step(step);
            let range = if unsigned { range.unsigned() } else { range };
            let each = f.parallel_over(if inclusive { range.inclusive() } else { range }).schedule(schedule);
            let each = if number % 3 == 1 { each.reproducible() } else { each };
            f.ret(each.threads(threads).reduce(Add, |f, i| f.add(f.mul(i, f.xor(i, 77)), 1)));
            let Some(g) = finish(f) else { continue };
            for ((start, end, step), threads) in ranges.into_iter().chain(extremes).zip([3, 1, 0, 7, -1].iter().cycle())
            {
                let widen = |bound: i64| if unsigned { i128::from(bound as u64) } else { bound.into() };
                let values: Vec<_> = values_of(widen(start), widen(end), step.into(), inclusive).take(1000).collect();
                if values.len() < 1000 {
                    let terms = values.iter().map(|&i| (i as i64).wrapping_mul(i as i64 ^ 77).wrapping_add(1));
                    let (expected, result) =
                        (terms.fold(0, i64::wrapping_add), unsafe { g.call(start, end, step, *threads) });
                    assert_eq!(result, expected, "{schedule:?} {start} {end} {step} {unsigned} {inclusive}");
                }
            }
        }
    }
}

#[test]
fn a_collapsed_nest_visits_each_cell_once() {
    for schedule in SCHEDULES {
        let f = function::<fn(*mut i32, i64, i32)>();
        let [cells, planes, rows] = f.params();
        let nest = [Range::new(0, planes), Range::new(rows, 0).step(-1), Range::new(0_u8, 12).step(2).inclusive()];
        f.parallel_over(nest).schedule(schedule).threads(3).run(|f, [plane, row, column]| {
            let line = f.add(f.mul(f.convert(I32, plane), 5), f.sub(row, 1));
            let cell = f.element(I32, cells, f.add(f.mul(line, 7), f.convert(I32, f.shr(column, 1))));
            f.store(I32, cell, f.add(f.load(I32, cell), 1));
        });
        f.ret(());
        let Some(g) = finish(f) else { continue };
        let mut cells = [0; 4 * 5 * 7];
        for (planes, rows) in [(4, 5), (0, 5), (i64::MAX, 0)] {
            unsafe { g.call(cells.as_mut_ptr(), planes, rows) };
            assert_eq!(cells, [1; _], "{schedule:?}");
        }
    }
}

#[test]
fn values_of_every_type_are_captured_through_nested_loops() {
    let f = function::<fn(i64, f64) -> f64>();
    let [n, x] = f.params();
    let types = [I8, I16, I32, I64, I128, F16, F32, F64, F128];
    let (values, truth, scale) = (types.map(|ty| f.convert(ty, x)), f.lt(x, 0), f.variable(F64, 1));
    let cell = f.buffer("cell", F64);
    f.store(F64, cell, 0.5);
    f.set(scale, 2);
    f.ret(f.parallel_for(0, n).reduce(Add, |_, i| {
        // The outer handle builds the body too.
        f.parallel_for(0, i).reduce(Add, |f, _| {
            let sum = values.iter().fold(f.load(F64, cell), |sum, &value| f.add(sum, f.convert(F64, value)));
            f.select(truth, f.mul(sum, scale), 0)
        })
    }));
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { g.call(10, -3.0) }, 45.0 * 2.0 * (0.5 - 27.0));
}

#[test]
fn several_reductions_run_at_once_and_an_empty_loop_gives_their_identities() {
    let f = function::<fn(i32, i32, *mut f64)>();
    let [n, threads, out] = f.params();
    let kinds = [Add, Mul, Min, Max, MinUnsigned, MaxUnsigned, And, Or, Xor, Min, Max, Mul, And, Add];
    let results = f.parallel_for(0, n).threads(threads).reduce(kinds, |f, i| {
        f.if_then(f.eq(i, 0), |f| f.continue_loop());
        let (x, byte) = (f.sub(i, 4), f.convert(I8, f.sub(i, 4)));
        let float = f.convert(F32, x);
        vec![
            x,
            i,
            byte,
            byte,
            byte,
            byte,
            f.or(i, 16),
            i,
            i,
            float,
            float,
            f.convert(F64, i),
            f.lt(i, 9),
            f.convert(I128, i),
        ]
    });
    for (index, &result) in results.iter().enumerate() {
        f.store_at(F64, out, index, f.convert(F64, result));
    }
    f.ret(());
    let Some(g) = finish(f) else { return };
    let run = |n, threads| {
        let mut out = [0.0; 14];
        unsafe { g.call(n, threads, out.as_mut_ptr()) };
        out
    };
    for threads in [1, 2, 6, 12] {
        assert_eq!(run(10, threads), [9, 362_880, -3, 5, 0, -1, 16, 15, 1, -3, 5, 362_880, 0, 45].map(f64::from));
    }
    let infinity = f64::INFINITY;
    assert_eq!(run(0, 2), [0., 1., 127., -128., -1., 0., -1., 0., 0., infinity, -infinity, 1., 1., 0.]);
}

#[test]
fn a_reduction_of_ones_own_finds_where_the_least_value_is() {
    let f = function::<fn(*const f64, i64) -> i64>();
    let [data, len] = f.params();
    let lesser = |f: &Builder, a: [Value; 2], b: [Value; 2]| f.if_then(f.lt(b[0], a[0]), |_| b).otherwise(|_| a);
    let each = f.parallel_for(0, len).threads(7);
    let [_, place] = each.reduce_with((f64::INFINITY, -1), lesser, |f, i| (f.load_at(F64, data, i), i));
    f.ret(place);
    let Some(g) = finish(f) else { return };
    let values: Vec<_> = (0..1000).map(|i| f64::from(i - 613).abs()).collect();
    assert_eq!([1000, 100, 0].map(|len| unsafe { g.call(values.as_ptr(), len) }), [613, 99, -1]);
}

#[test]
fn a_reproducible_sum_is_the_same_for_any_team() {
    let term = |i: i32| 1.0 / (i as f32 + 0.3);
    let pieces = (0..10_000).step_by(40).map(|first| (first..first + 40).map(term).sum::<f32>());
    let expected = pieces.sum::<f32>();
    for schedule in [Static, Chunked(100), Dynamic(1), Guided(1)] {
        let f = function::<fn(i32) -> f32>();
        let each = f.parallel_for(0, 10_000).schedule(schedule).threads(f.params()[0]).reproducible();
        f.ret(each.reduce(Add, |f, i| f.div(1, f.add(f.convert(F32, i), 0.3))));
        let Some(g) = finish(f) else { continue };
        assert_eq!([1, 2, 3, 8].map(|threads| unsafe { g.call(threads) }), [expected; 4], "{schedule:?}");
    }
}

#[test]
fn the_team_has_the_size_asked_for_and_each_thread_its_own_buffers() {
    let f = function::<fn(i32) -> i32>();
    f.ret(f.parallel_for(0, 1000).threads(f.params()[0]).reduce(Or, |f, _| {
        let cell = f.buffer("cell", I32);
        f.store(I32.volatile(), cell, f.call(f.import::<fn() -> i32>("omp_get_thread_num"), ()));
        f.shl(1, f.load(I32.volatile(), cell))
    }));
    let Some(g) = finish(f) else { return };
    assert_eq!([1, 5, 2].map(|threads| unsafe { g.call(threads) }), [0b1, 0b11111, 0b11]);
}

#[test]
fn the_promise_does_not_cover_a_call_of_memcpy() {
    let f = function::<fn(*mut u8, i64)>();
    let [bytes, len] = f.params();
    let copy = f.import::<fn(*mut u8, *const u8, usize) -> *mut u8>("memcpy");
    f.simd_for(0, len).run(|f, i| _ = f.call(copy, (f.offset(bytes, f.add(i, 1)), f.offset(bytes, i), 1)));
    f.ret(());
    let Some(spread) = finish(f) else { return };
    let mut bytes = [0; 1001];
    bytes[0] = 9;
    unsafe { spread.call(bytes.as_mut_ptr(), 1000) };
    assert_eq!(bytes, [9; 1001]);
}
