//! Calls of every kind, and modules of several functions. `signatures` tests the C types against a C compiler.

use std::ffi::CStr;

use rvjit::prelude::*;

use super::{finish, function};
use crate::harness::RISCV;

#[test]
fn host_functions_and_data_are_found_by_name() {
    extern "C" fn weigh(x: f64, count: u8) -> f64 {
        x * f64::from(count)
    }
    static BIAS: f64 = 0.25;
    let engine = Engine::new().unwrap();
    engine.define_function("weigh", weigh as extern "C" fn(f64, u8) -> f64).unwrap();
    engine.define_data("bias", &BIAS).unwrap();
    let f = engine.function::<fn(f64) -> f64>("test");
    let root = f.call(f.import::<fn(f64) -> f64>("cbrt"), f.params());
    let weighed = f.call(f.import::<fn(f64, u8) -> f64>("weigh"), (root, 200));
    f.ret(f.add(weighed, f.load(F64, f.import_data("bias"))));
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { g.call(8.0) }, 400.25);
}

#[test]
fn tail_calls_between_functions_do_not_grow_the_stack() {
    let module = Engine::new().unwrap().module();
    let [even, odd] = ["even", "odd"].map(|name| module.function::<fn(u64) -> bool>(name).with(Attribute::NeverInline));
    for (f, other, answer) in [(&even, &odd, true), (&odd, &even, false)] {
        let [n] = f.params();
        f.if_then(f.eq(n, 0), |f| f.ret(answer));
        f.tail_call(other.callee(), f.sub(n, 1));
    }
    let Some(even) = finish(even) else { return };
    assert_eq!(unsafe { [even.call(3_000_000), even.call(3_000_001)] }, [true, false]);
}

#[test]
fn tail_calls_pass_large_aggregates_in_those_they_were_given() {
    let f = function::<fn(i64) -> i64>();
    let triple = CType::array(I64, 3);
    let signature = Signature::new().param(I128).params([&triple, &triple]).result(I64);
    let swap = f.function_with("swap", &signature).with(Attribute::NeverInline);
    let &[turns, first, second] = swap.params() else { panic!("three parameters") };
    swap.if_then(swap.eq(turns, 0), |swap| swap.ret(swap.load_at(I64, first, 2)));
    swap.tail_call(swap.callee(), (swap.sub(turns, 1), second, first));
    let [first, second] = [10i64, 20].map(|last| {
        let buffer = f.buffer("triple", &triple);
        f.store(I64, f.element(I64, buffer, 2), last);
        buffer
    });
    f.ret(f.call(swap.callee(), (f.convert(I128, f.params()[0]), first, second)));
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { [g.call(3_000_000), g.call(3_000_001)] }, [10, 20]);
}

#[test]
fn a_function_of_the_engine_is_not_taken_for_the_c_library_s() {
    extern "C" fn saturating(x: i32) -> i32 {
        x.saturating_abs()
    }
    let engine = Engine::new().unwrap();
    engine.define_function("abs", saturating as extern "C" fn(i32) -> i32).unwrap();
    let f = engine.function::<fn(i32) -> i32>("test");
    f.ret(f.call(f.import::<fn(i32) -> i32>("abs"), f.params()));
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { g.call(i32::MIN) }, i32::MAX);
}

#[test]
fn functions_give_several_results_and_are_called_through_tables() {
    let f = function::<fn(i64, i64) -> f64>();
    let signature = Signature::new().param(I64).result(I128).result(F64).result(Bool);
    let [first, second] = [("first", 2), ("second", 3)].map(|(name, factor)| {
        let g = f.function_with(name, &signature).with(Attribute::Internal);
        let x = g.params()[0];
        g.ret((g.shl(g.convert(I128, x), 64), g.convert(F64, g.mul(x, factor)), g.gt(x, 0)));
        g.callee()
    });
    let table = f.data("table", Data::zeroed(CType::array(Ptr, 2)).pointer(8, second).pointer(0, first).read_only());
    let [index, x] = f.params();
    let [wide, scaled, positive] = f.call_many(f.callee_at(f.load_at(Ptr, table, index), &signature), x);
    f.ret(f.select(positive, f.add(scaled, f.convert(F64, f.shr(wide, 64))), -1));
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { [g.call(0, 5), g.call(1, 5), g.call(1, -5)] }, [15.0, 20.0, -1.0]);
}

#[test]
fn variadic_calls_promote_and_a_va_list_can_be_passed_on() {
    let f = function::<fn(*mut u8, f32) -> i32>();
    let format = f.function_with("format", &Signature::of::<fn(*mut u8, *const u8) -> i32>().variadic());
    let vsprintf = format.import::<fn(*mut u8, *const u8, *mut u8) -> i32>("vsprintf");
    let rest = format.variadic_arguments();
    let skipped = format.next_argument(rest, F32);
    format.call(vsprintf, (format.params()[0], format.params()[1], rest));
    format.ret(format.convert(I32, skipped));
    let [out, x] = f.params();
    let args =
        (out, f.string("%s %d %d %.1f %.2Lf %ld"), x, f.string("é"), 200_u8, -2_i8, x, f.constant(F128, 0.25), -1_i64);
    f.ret(f.call(format.callee(), args));
    let Some(g) = finish(f) else { return };
    let mut text = [0; 64];
    assert_eq!(unsafe { g.call(text.as_mut_ptr(), 7.5) }, 7);
    assert_eq!(CStr::from_bytes_until_nul(&text).unwrap(), c"é 200 -2 7.5 0.25 -1");
}

#[test]
fn variables_keep_their_last_values_across_a_longjmp() {
    let f = function::<fn() -> i32>();
    let (setjmp, longjmp) = (f.import::<fn(*mut u8) -> i32>("_setjmp"), f.import::<fn(*mut u8, i32)>("longjmp"));
    f.mark(setjmp, Attribute::ReturnsTwice);
    let (context, count) = (f.buffer("context", CType::array(I64, 64)), f.variable(I32, 0));
    f.call(setjmp, context);
    f.set(count, f.add(count, 1));
    f.if_then(f.lt(count, 5), |f| _ = f.call(longjmp, (context, 1)));
    f.ret(count);
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { g.call() }, 5);
}

#[test]
fn a_private_function_is_called_by_its_handle_and_outlives_it() {
    let engine = Engine::new().unwrap();
    let constant = |value: i64| {
        let f = engine.function::<fn() -> i64>("constant").with(Attribute::Private);
        f.ret(value);
        finish(f)
    };
    let (Some(one), Some(ten)) = (constant(1), constant(10)) else { return };
    let f = engine.function::<fn() -> i64>("sum");
    f.ret(f.add(f.call(f.import_function(&one), ()), f.call(f.import_function(&ten), ())));
    drop((one, ten));
    assert_eq!(unsafe { f.compile().unwrap().call() }, 11);
}

#[test]
fn only_loading_needs_a_risc_v_host() {
    let f = function::<fn(i64, i64) -> i64>();
    let [x, y] = f.params();
    f.ret(f.mul(x, y));
    assert!(f.ir().unwrap().contains("mul i64"));
    assert!(f.listing().unwrap().contains("mul"));
    match f.compile() {
        Ok(product) => assert_eq!(unsafe { product.call(6, 7) }, 42),
        Err(error) => assert!(!RISCV && error.to_string().contains("cannot run RISC-V code"), "{error}"),
    }
}

#[test]
fn a_read_only_function_still_writes_its_large_result() {
    let (f, four) = (function::<fn(i64) -> i64>(), CType::structure([I64; 4]));
    let repeat = f.function_with("repeat", &Signature::new().param(I64).result(&four));
    let repeat = repeat.with(Attribute::ReadOnly).with(Attribute::NeverInline);
    let result = repeat.buffer("result", &four);
    (0..4).for_each(|index| repeat.store_at(I64, result, index, repeat.params()[0]));
    repeat.ret(result);
    let total = f.variable(I64, 0);
    f.for_range(0, f.params()[0], |f, i| f.set(total, f.add(total, f.load(I64, f.call(repeat.callee(), i)))));
    f.ret(total);
    finish(f).inspect(|sum| assert_eq!(unsafe { sum.call(100) }, 4950));
}
