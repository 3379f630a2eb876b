//! Every misuse is an error that names its cause and the line of the call, and harms nothing else.

use rvjit::prelude::*;

use super::{finish, function};
use crate::seeded::seeds;

/// Builds a `fn(i64, f64, *mut u8) -> i64` that is wrong on the line where this is used.
macro_rules! refused {
    ($cause:literal, $build:expr) => {
        check($cause, line!(), $build)
    };
}

#[track_caller]
fn check<T>(cause: &str, line: u32, build: impl FnOnce(&Builder, [Value; 3]) -> T) {
    let engine = Engine::new().unwrap();
    let f = engine.function::<fn(i64, f64, *mut u8) -> i64>("test");
    build(&f, f.params());
    f.ret(0);
    let errors = [f.ir().unwrap_err(), f.listing().unwrap_err(), f.compile().unwrap_err()];
    for message in errors.map(|error| error.to_string()) {
        assert!(message.contains(cause) && message.contains(&format!("{}:{line}:", file!())), "{message}");
    }
    let f = engine.function::<fn() -> i32>("test");
    f.ret(7);
    finish(f).inspect(|g| assert_eq!(unsafe { g.call() }, 7));
}

#[test]
fn wrong_types() {
    refused!("has type F64 where I64 is needed", |f, [n, x, _]| f.add(n, x));
    refused!("`add` does not take Ptr", |f, [_, _, p]| f.add(p, p));
    refused!("`shl` does not take F64", |f, [_, x, _]| f.shl(x, x));
    refused!("256 does not fit I8", |f, [n, ..]| f.add(f.convert(I8, n), 256));
    refused!("has type I128 where F64 is needed", |f, [_, x, _]| f.add(x, u128::MAX));
    refused!("a float is no I64", |f, [n, ..]| f.mul(n, 0.5));
    refused!("the condition has type I64", |f, [n, ..]| _ = f.if_then(n, |_| ()));
    refused!("the address has type I64", |f, [n, ..]| f.load(I8, n));
    refused!("cannot convert Ptr to F64", |f, [_, _, p]| f.convert(F64, p));
    refused!("the result has type F64", |f, [_, x, _]| f.ret(x));
    refused!("returns 1 values, not 0", |f, _| f.ret(()));
    refused!("no value has type Void", |f, _| f.variable(Void, 0));
    refused!("its call has no result", |f, _| f.neg(f.call(f.import::<fn()>("abort"), ())));
    refused!("where I64 is needed", |f, [n, x, _]| f.if_then(true, |_| n).otherwise(|_| x));
    refused!("no member 1", |f, [_, _, p]| f.field(&CType::structure([I8]), p, 1));
}

#[test]
fn handles_of_another_function() {
    let other = function::<fn(i64)>();
    let ([value], variable, block) = (other.params(), other.variable(I64, 0), other.block());
    refused!("another function", |f, [n, ..]| f.add(n, value));
    refused!("another function", |f, _| f.set(variable, 1));
    refused!("another function", |f, _| f.jump(block));
    refused!("another module", |f, _| f.call(other.callee(), 1));
    refused!("another module", |f, _| f.load(I8, other.string("text")));
    other.ret(());
    other.check().unwrap();
}

fn from_one_arm(f: &Builder, n: Value) -> Value {
    let mut inner = n;
    f.if_then(f.gt(n, 0), |f| inner = f.mul(n, n));
    inner
}

#[test]
fn broken_control_flow() {
    refused!("does not dominate", |f, [n, ..]| f.add(from_one_arm(f, n), 1));
    refused!("does not dominate", |f, [n, ..]| f.ret(from_one_arm(f, n)));
    refused!("does not dominate", |f, [n, ..]| f.parallel_for(0, from_one_arm(f, n)).run(|_, _| {}));
    refused!("unfinished", |f, _| f.jump(f.block()));
    refused!("unfinished", |f, [n, ..]| drop(f.switch(n)));
    refused!("has its exit already", |f, _| [f.current_block()].map(|entry| (f.ret(0), f.switch_to(entry))));
    refused!("entry block", |f, _| f.jump(f.current_block()));
    refused!("takes 1 arguments, not 0", |f, _| f.jump(f.block_with([I64]).0));
    refused!("no loop to break", |f, _| f.break_loop());
    refused!("steps of 0", |f, [n, ..]| f.for_each(Range::new(0, n).step(0), |_, _| {}));
    refused!("two cases for -1", |f, _| f.switch(1_i8).cases([255, -1], |_| {}).default(|_| {}));
}

#[test]
fn wrong_calls_and_names() {
    let variadic = Signature::new().variadic();
    let many = Signature::new().params([I64; 9]).result(I64);
    refused!("takes 1 arguments, not 2", |f, [n, ..]| f.call(f.import::<fn(i64)>("g"), (n, n)));
    refused!("\"g\" is a", |f, _| (f.import::<fn(i64)>("g"), f.import::<fn(i32)>("g")));
    refused!("defined twice", |f, _| f.function::<fn(i64, f64, *mut u8) -> i64>("test"));
    refused!("a function already", |f, _| f.import_data("test"));
    refused!("cannot be a name", |f, _| f.import_data(""));
    refused!("widen", |f, [n, ..]| f.call(f.import_with("g", &variadic), f.convert(I8, n)));
    refused!("no ellipsis", |f, _| f.variadic_arguments());
    refused!("its caller's results", |f, _| f.tail_call(f.import::<fn()>("g"), ()));
    refused!("more arguments on the stack", |f, [n, ..]| f.tail_call(f.import_with("g", &many), [n; 9]));
    refused!("overlaps", |f, _| f.data("d", Data::new([0; 9]).pointer(2, f.string(""))));
}

#[test]
fn wrong_buffers() {
    refused!("a canary's size", |f, _| f.buffer_with("b", I64, Canary::Size(1)));
    refused!("does not fit a buffer", |f, _| f.buffer_with("b", CType::array(I8, 7), Canary::Shape(&[2, 3])));
    refused!("at most", |f, _| f.buffer("b", CType::array(CType::array(I64, 1 << 40), 1 << 40)));
    refused!("not from `save_stack`", |f, [_, _, p]| f.restore_stack(p));
}

#[test]
fn wrong_parallel_loops() {
    refused!("cannot return", |f, [n, ..]| f.parallel_for(0, n).run(|f, i| f.ret(i)));
    refused!("cannot be left early", |f, [n, ..]| f.parallel_for(0, n).run(|f, _| f.break_loop()));
    check("use a reduction", line!() + 2, |f, [n, ..]| {
        let outer = f.variable(I64, 0);
        f.parallel_for(0, n).run(|f, i| f.set(outer, i));
    });
    refused!("`xor` does not take F64", |f, [n, x, _]| f.parallel_for(0, n).reduce(Xor, |_, _| x));
    refused!("gives 2 values", |f, [n, ..]| f.parallel_for(0, n).reduce(Add, |_, i| (i, i)));
    refused!("no other values", |f, [n, ..]| f.parallel_for(0, 9_i64).reduce_with(0, |f, a, _| f.add(a, n), |_, i| i));
    refused!("at least one iteration", |f, [n, ..]| f.parallel_for(0, n).schedule(Dynamic(0)).run(|_, _| {}));
    refused!("needs a range", |f, _| f.parallel_over(vec![]).run(|_, _| {}));
}

#[test]
fn a_spent_builder_only_says_so() {
    let f = function::<fn(i64) -> i64>();
    let (kept, [n]) = (Builder::clone(&f), f.params());
    f.ret(n);
    drop(f.compile());
    kept.ret(kept.parallel_for(0, n).reduce(Add, |_, i| i));
    assert!(kept.ir().unwrap_err().to_string().contains("compiled already"));
}

/// Makes calls at random, with operands that fit only most of the time.
fn flail(f: &Builder, rng: &mut fastrand::Rng, values: &mut Vec<Value>, blocks: &mut Vec<Block>, depth: u32) {
    for _ in 0..rng.u32(1..5) {
        let ty = [Bool, I8, I16, I32, I64, I128, Ptr, F16, F32, F64, F128][rng.usize(0..11)];
        let x = values[rng.usize(0..values.len())];
        let fitting = values.iter().filter(|value| value.ty() == x.ty() || rng.u8(0..50) == 0).copied();
        let (y, block) = (fitting.last().unwrap_or(x), blocks[rng.usize(0..blocks.len())]);
        let (choice, n, p) = (rng.u8(0..if depth < 3 { 24 } else { 19 }), values[0], values[1]);
        let mut nested = |f: &Builder| flail(f, rng, values, blocks, depth + 1);
        let value = match choice {
            0 => f.mul(x, y),
            1 => f.rotate_left(x, y),
            2 => f.max(x, y),
            3 => f.select(f.lt(x, y), x, y),
            4 | 5 => f.convert(ty, x),
            6 => f.convert_unsigned(ty, x),
            7 => f.bitcast(ty, x),
            8 => f.overflowing_mul(x, y).1,
            9 => f.leading_zeros(x),
            10 | 11 => f.load(ty, p),
            12 => f.atomic(AtomicOp::SMax, x.ty(), p, x, Ordering::Acquire),
            13 => f.compare_exchange(x.ty(), p, x, y, Ordering::Sequential).0,
            14 => f.get(f.variable(x.ty(), y)),
            15 => f.call(f.callee_at(p, &Signature::new().param(x.ty()).result(ty).variadic()), (x, y)),
            16 => f.sqrt(x),
            19 => f.if_then(f.ne(n, 0), |f| (nested(f), x).1).otherwise(|_| y),
            20 => f.parallel_for(0, n).reproducible().reduce(Max, |f, _| (nested(f), x).1),
            _ => {
                match choice {
                    17 => f.branch(f.eq(x, y), block, f.block()),
                    18 => f.switch_to(block),
                    21 => f.for_range(x, y, |f, _| nested(f)),
                    22 => f.parallel_for(0, n).run(|f, _| (nested(f), drop(f.ir())).0),
                    _ => blocks.push(f.block()),
                }
                x
            }
        };
        values.push(value);
    }
}

#[test]
fn no_sequence_of_calls_panics() {
    let mut accepted = 0;
    let seeds = seeds(if crate::harness::RISCV { 200 } else { 5000 });
    for seed in seeds.clone() {
        let f = function::<fn(i64, *mut u8, f64, i32)>();
        let mut values = f.params().to_vec();
        flail(&f, &mut fastrand::Rng::with_seed(seed), &mut values, &mut vec![f.block()], 0);
        values.iter().skip(4).take(2).for_each(|&value| f.store(value.ty(), values[1], value));
        f.ret(());
        match f.listing() {
            Ok(_) => accepted += 1,
            Err(error) => {
                assert!(error.caller().is_some_and(|call| call.file().contains("tests")), "seed {seed}: {error}")
            }
        }
    }
    assert!(accepted >= seeds.count() / 20, "only {accepted} were valid");
}
