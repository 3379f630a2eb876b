//! Variables, blocks and structured control flow.

use rvjit::prelude::*;

use super::{finish, function};

#[test]
fn variables_flow_through_loops_and_choices() {
    let f = function::<fn(i64) -> i64>();
    let (n, steps, odd) = (f.variable(I64, f.params()[0]), f.variable(I64, 0), f.variable(Bool, false));
    f.while_loop(
        |f| f.gt(n, 1),
        |f| {
            f.set(odd, f.ne(f.and(n, 1), 0));
            f.set(steps, f.add(steps, 1));
            f.if_then(odd, |f| f.set(n, f.add(f.mul(n, 3), 1))).otherwise(|f| f.set(n, f.div(n, 2)));
        },
    );
    f.ret(steps);
    let Some(collatz) = finish(f) else { return };
    assert_eq!([1, 6, 27].map(|n| unsafe { collatz.call(n) }), [0, 8, 111]);
}

#[test]
fn choices_give_values_and_literals_take_the_other_arms_type() {
    let f = function::<fn(i64, f64) -> f64>();
    let [n, x] = f.params();
    let total = f.variable(F64, x);
    let [count, scale] = f.if_then(f.lt(n, 0), |_| (7, total)).otherwise(|f| {
        f.set(total, 100);
        (n, f.if_then(f.eq(n, 0), |_| 0.5).otherwise(|f| f.neg(x)))
    });
    f.ret(f.add(total, f.mul(f.convert(F64, count), scale)));
    let Some(g) = finish(f) else { return };
    assert_eq!([-1, 0, 3].map(|n| unsafe { g.call(n, 2.0) }), [16.0, 100.0, 94.0]);
}

#[test]
fn code_after_an_exit_is_dropped() {
    let f = function::<fn(i32) -> i32>();
    let [x] = f.params();
    f.if_then(f.gt(x, 0), |f| {
        f.ret(1);
        f.for_range(0, x, |f, i| f.ret(i));
        f.ret(2);
    })
    .otherwise(|f| f.ret(3));
    let Some(g) = finish(f) else { return };
    assert_eq!([5, -5].map(|x| unsafe { g.call(x) }), [1, 3]);
}

#[test]
fn loops_break_and_continue_at_any_depth() {
    let f = function::<fn(i32) -> i32>();
    let ([limit], total) = (f.params(), f.variable(I32, 0));
    f.for_range(0, 10, |f, row| {
        let done = f.break_target();
        f.for_range(0, 10, |f, column| {
            f.if_then(f.eq(column, 2), |f| f.continue_loop());
            f.break_if(f.gt(column, row));
            f.if_then(f.gt(total, limit), |f| f.jump(done));
            f.set(total, f.add(total, column));
        });
    });
    f.ret(total);
    let Some(g) = finish(f) else { return };
    assert_eq!([1000, 10].map(|limit| unsafe { g.call(limit) }), [149, 14]);
}

/// The values of a range, by its definition.
pub fn values_of(start: i128, end: i128, step: i128, inclusive: bool) -> impl Iterator<Item = i128> {
    let within = move |&i: &i128| step != 0 && ((end - i) * step.signum() > 0 || inclusive && i == end);
    std::iter::successors(Some(start), move |i| Some(i + step)).take_while(within)
}

#[test]
fn ranges_never_overflow() {
    for (unsigned, inclusive) in [(false, false), (false, true), (true, false), (true, true)] {
        for fixed_step in [None, Some(1), Some(-1), Some(200)] {
            let f = function::<fn(i8, i8, i32) -> i64>();
            let ([start, end, step], hash) = (f.params(), f.variable(I64, 1));
            let range = Range::new(start, end).step(fixed_step.map_or(step.into(), Operand::from));
            let range = if unsigned { range.unsigned() } else { range };
            let range = if inclusive { range.inclusive() } else { range };
            f.for_each(range, |f, i| f.set(hash, f.add(f.mul(hash, 31), f.convert(I64, i))));
            f.ret(hash);
            let Some(g) = finish(f) else { continue };
            let edges = [-128, -127, -1, 0, 1, 5, 126, 127];
            for (start, end) in edges.into_iter().flat_map(|start| edges.map(|end| (start, end))) {
                for step in fixed_step.map_or(vec![-300, -128, -3, -1, 0, 1, 2, 127, 255, 256], |step| vec![step]) {
                    let widen = |bound: i8| if unsigned { i128::from(bound as u8) } else { bound.into() };
                    let values = values_of(widen(start), widen(end), step.into(), inclusive);
                    let expected = values.fold(1_i64, |hash, i| hash.wrapping_mul(31).wrapping_add((i as i8).into()));
                    assert_eq!(unsafe { g.call(start, end, step) }, expected, "{start} {end} {step} {range:?}");
                }
            }
        }
    }
}

#[test]
fn a_switch_chooses_one_case() {
    let f = function::<fn(u8) -> i32>();
    let result = f.variable(I32, -1);
    f.switch(f.params()[0])
        .case(0, |f| f.set(result, 10))
        .cases(b'a'..=b'z', |f| f.set(result, 20))
        .case(255, |f| f.ret(30))
        .default(|_| {});
    f.ret(result);
    let Some(g) = finish(f) else { return };
    assert_eq!([0, 1, b'a', b'z', b'{', 255].map(|key| unsafe { g.call(key) }), [10, -1, 20, 20, -1, 30]);
}

#[test]
fn raw_blocks_make_irreducible_loops_with_wide_parameters() {
    let f = function::<fn(i64, bool) -> i64>();
    let ([n, start_odd], turns) = (f.params(), f.variable(I64, 0));
    let ((even, [a]), (odd, [b]), (exit, [c])) = (f.block_with([I128]), f.block_with([I128]), f.block_with([I128]));
    f.branch(start_odd, odd.with(1), even.with(1));
    for (block, value, factor, next) in [(even, a, 1 << 20, odd), (odd, b, 3, even)] {
        f.switch_to(block);
        f.set(turns, f.add(turns, 1));
        f.branch(f.gt(turns, n), exit.with(value), next.with(f.mul(value, factor)));
    }
    f.switch_to(exit);
    f.ret(f.convert(I64, f.shr(c, 64)));
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { [g.call(7, false), g.call(9, true)] }, [27 << 16, 243 << 16]);
}

#[test]
fn thousands_of_variables_and_blocks_are_no_trouble() {
    let f = function::<fn(i64) -> i64>();
    let ([x], total) = (f.params(), f.variable(I64, 0));
    for index in 0..5000_i64 {
        let local = f.variable(I64, index);
        f.if_then(f.gt(x, index), |f| f.set(local, 1));
        f.set(total, f.add(total, local));
    }
    f.ret(total);
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { g.call(4998) }, 4998 + 4998 + 4999);
}

/// So many values cross so many blocks that liveness gives up tracing them exactly.
#[test]
fn hundreds_of_values_live_across_hundreds_of_blocks() {
    const COUNT: i64 = 300;
    let f = function::<fn(*const i64) -> i64>();
    let [numbers] = f.params();
    let total = f.variable(I64, 0);
    f.for_range(0, f.load(I64, numbers), |f, round| {
        let values: Vec<_> = (0..COUNT).map(|index| f.add(f.load_at(I64.volatile(), numbers, index), round)).collect();
        for index in 0..COUNT {
            f.if_then(f.gt(total, index), |f| f.set(total, f.add(total, f.load_at(I64.volatile(), numbers, index))));
        }
        values.into_iter().for_each(|value| f.set(total, f.add(total, value)));
    });
    f.ret(total);
    let Some(sum) = finish(f) else { return };
    let numbers = Vec::from_iter(2..COUNT + 2);
    assert_eq!(unsafe { sum.call(numbers.as_ptr()) }, 3 * numbers.iter().sum::<i64>() + COUNT);
}
