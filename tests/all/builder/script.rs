//! Guards, the pinned context, polls and roots.

use std::cell::{Cell, RefCell};

use rvjit::prelude::*;
use rvjit::{Context, ErrorKind, Function, Options, Stop};

use crate::harness::RISCV;

fn pinned() -> Engine {
    Engine::with_options(Options { pin_context: true, ..Options::default() }).unwrap()
}

/// The compiled function where it can run. Elsewhere it checks that the printed IR compiles too.
fn finish<F: rvjit::FunctionType>(f: FunctionBuilder<F>) -> Option<Function<F>> {
    rvjit::Compiled::new(f.ir().unwrap(), pinned().options()).unwrap();
    RISCV.then(|| f.compile().unwrap())
}

#[test]
fn a_guard_is_one_branch_and_its_exit_can_be_linked() {
    extern "C" fn handler(words: *const u64, count: usize) -> i64 {
        let words = unsafe { std::slice::from_raw_parts(words, count) };
        assert_eq!(words[1..], [-7i64 as u64, 1, 2.5f64.to_bits(), 1.5f32.to_bits().into()]);
        -(words[0] as i64)
    }
    let engine = Engine::new().unwrap();
    let handler = handler as extern "C" fn(*const u64, usize) -> i64;
    let exit = RISCV.then(|| engine.exit("exit", handler).unwrap());
    let f = engine.function::<fn(i64, i64) -> i64>("add");
    let [x, y] = f.params();
    let (sum, overflow) = f.overflowing_add(x, y);
    let callee =
        exit.as_ref().map_or_else(|| f.import::<fn(*const u64, usize) -> i64>("exit"), |exit| f.import_function(exit));
    f.guard(f.not(overflow), callee, (y, -7i8, true, 2.5f64, 1.5f32));
    f.ret(sum);
    let listing = f.listing().unwrap();
    let hot = listing.split("\tret").next().unwrap();
    assert_eq!(hot.matches("\n\tb").count(), 1, "{listing}");
    assert!(!hot.contains("sp"), "{listing}");

    let Some((add, exit)) = finish(f).zip(exit) else { return };
    assert_eq!(unsafe { [add.call(2, 3), add.call(i64::MAX, 3)] }, [5, -3]);
    let g = engine.function::<fn(*const u64, usize) -> i64>("linked");
    let [words, count] = g.params();
    g.ret(g.mul(g.load(I64, words), count));
    exit.redefine(&g.compile().unwrap()).unwrap();
    assert_eq!(unsafe { [add.call(2, 3), add.call(i64::MAX, 3)] }, [5, 15]);
}

#[test]
fn the_context_keeps_its_register_under_pressure() {
    let f = pinned().function::<fn(*const i64, f64) -> f64>("busy");
    let [numbers, scale] = f.params();
    let values: Vec<_> = (0..40).map(|index| f.load_at(I64.volatile(), numbers, index)).collect();
    f.call(f.import::<fn() -> i32>("getpid"), ());
    f.store(I64, f.context(), values.into_iter().fold(f.load(I64, f.context()), |sum, value| f.add(sum, value)));
    f.ret(f.mul(scale, 2.0));
    let Some(busy) = finish(f) else { return };
    let (context, numbers) = (Context::new(Cell::new(1000i64)), Vec::from_iter(0..40i64));
    assert_eq!(unsafe { busy.call_in(&context, numbers.as_ptr(), 1.25) }, Ok(2.5));
    assert_eq!(context.get(), 1780);
}

#[test]
fn the_context_needs_its_option_and_its_thread() {
    let f = Engine::new().unwrap().function::<fn()>("unpinned");
    f.poll();
    f.ret(());
    assert!(f.listing().unwrap_err().to_string().contains("pin_context"));

    let f = pinned().function::<fn()>("parallel");
    f.parallel_for(0, 10).run(|f, _| f.poll());
    assert_eq!(f.check().unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
#[cfg(target_arch = "riscv64")]
fn code_that_may_use_the_context_is_never_run_without_one() {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    let engine = pinned();
    let define = |name, body: fn(&Builder) -> Value| {
        let f = engine.function::<fn() -> i64>(name);
        f.ret(body(&f));
        f.compile().unwrap()
    };
    let reader = define("reader", |f| f.load(I64, f.context()));
    let caller = define("caller", |f| f.call(f.import::<fn() -> i64>("reader"), ()));
    let lazy = engine
        .lazy("lazy", {
            let reader = reader.clone();
            move |_| Ok(reader.clone())
        })
        .unwrap();
    for function in [reader, caller, lazy] {
        assert!(catch_unwind(AssertUnwindSafe(|| unsafe { function.call() })).is_err());
        assert_eq!(unsafe { function.call_in(&Context::new(7i64)) }, Ok(7));
    }
    assert_eq!(unsafe { define("plain", |f| f.constant(I64, 3)).call() }, 3);

    let unpinned = Engine::new().unwrap();
    for (from, to) in [(&unpinned, &engine), (&engine, &unpinned)] {
        let saved = from.compile("define void @f() { ret void }").unwrap().to_bytes("");
        let refused = unsafe { to.link([rvjit::Compiled::from_bytes(&saved, "").unwrap()]) }.unwrap_err();
        assert!(refused.to_string().contains("pin_context"));
    }
}

#[test]
#[cfg(target_arch = "riscv64")]
fn the_reserve_of_the_stack_holds_a_lazy_compilation() {
    let compile = || {
        let f = pinned().function::<fn(*mut f64, i64)>("scale");
        let [data, len] = f.params();
        f.for_range(0, len, |f, i| f.store_at(F64, data, i, f.sqrt(f.div(f.load_at(F64, data, i), 3))));
        f.ret(());
        f.compile().map(drop)
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(compile).unwrap().join().unwrap().unwrap();
}

#[test]
fn runaway_recursion_comes_back_as_an_error() {
    let f = pinned().function::<fn(i64) -> f64>("depth");
    let [levels] = f.params();
    f.poll();
    f.if_then(f.lt(levels, 0), |f| f.stop(-2));
    f.if_then(f.eq(levels, 0), |f| f.ret(0.0));
    let inner = f.call(f.callee(), f.sub(levels, 1));
    f.ret(f.add(f.sqrt(f.mul(inner, inner)), 1.0));
    let Some(depth) = finish(f) else { return };
    let (roomy, tight) = (Context::new(()), Context::new(()).with_stack_limit(4096));
    for _ in 0..2 {
        assert_eq!(unsafe { depth.call_in(&roomy, i64::MAX) }, Err(Stop::StackOverflow));
        assert_eq!(unsafe { depth.call_in(&roomy, 5000) }, Ok(5000.0));
        assert_eq!(unsafe { depth.call_in(&tight, 5000) }, Err(Stop::StackOverflow));
        assert_eq!(unsafe { depth.call_in(&tight, 10) }, Ok(10.0));
        assert_eq!(unsafe { depth.call_in(&tight, -1) }, Err(Stop::Code(-2i32 as u32)));
    }
}

#[test]
fn recursion_that_polls_does_not_become_a_loop() {
    for added in [0, 1] {
        let f = pinned().function::<fn(i64) -> i64>("count");
        let [levels] = f.params();
        f.poll();
        f.if_then(f.eq(levels, 0), |f| f.ret(0));
        f.ret(f.add(f.call(f.callee(), f.sub(levels, 1)), added));
        let Some(count) = finish(f) else { continue };
        let tight = Context::new(()).with_stack_limit(4096);
        assert_eq!(unsafe { count.call_in(&tight, 10) }, Ok(10 * added));
        assert_eq!(unsafe { count.call_in(&tight, 5000) }, Err(Stop::StackOverflow));
    }
}

#[test]
fn a_second_return_is_refused_where_it_could_lose_roots() {
    let f = pinned().function::<fn()>("test");
    f.mark(f.import::<fn(*mut u8) -> i32>("_setjmp"), Attribute::ReturnsTwice);
    assert!(f.check().unwrap_err().to_string().contains("use `stop`"));
}

#[test]
fn an_endless_loop_can_be_interrupted() {
    let f = pinned().function::<fn(bool) -> i32>("spin");
    let [forever] = f.params();
    f.repeat(|f| {
        f.poll();
        f.break_unless(forever);
    });
    f.ret(7);
    let Some(spin) = finish(f) else { return };
    let context = Context::new(());
    let interrupter = context.interrupter();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            interrupter.interrupt();
        });
        assert_eq!(unsafe { spin.call_in(&context, true) }, Err(Stop::Interrupted));
    });
    assert_eq!(unsafe { spin.call_in(&context, false) }, Ok(7));
    interrupter.interrupt();
    assert_eq!(unsafe { spin.call_in(&context, false) }, Err(Stop::Interrupted));
}

#[test]
fn a_collector_sees_exactly_the_live_roots_and_can_move_them() {
    type Seen = RefCell<Vec<Vec<u64>>>;
    extern "C" fn collect(data: *const Seen) {
        let context = unsafe { Context::around(data) };
        context.visit_roots(|roots| {
            context.borrow_mut().push(roots.to_vec());
            roots.iter_mut().for_each(|root| *root += 1000);
        });
    }
    let engine = pinned();
    engine.define_function("collect", collect as extern "C" fn(*const Seen)).unwrap();
    let f = engine.function::<fn(i64) -> i64>("nest");
    let [depth] = f.params();
    let (kept, dead) = (f.root(I64, f.mul(depth, 10)), f.root(I64, 5));
    let before = f.add(dead, 0);
    f.if_then(f.eq(depth, 0), |f| {
        let many: Vec<_> = (0..70).map(|index| f.root(I64, index)).collect();
        f.call(f.import::<fn(*const Seen)>("collect"), f.context());
        f.ret(f.add(many[1], many[69]));
    });
    let inner = f.call(f.callee(), f.sub(depth, 1));
    f.ret(f.add(f.add(inner, kept), before));
    let Some(nest) = finish(f) else { return };
    let context = Context::new(Seen::default());
    assert_eq!(unsafe { nest.call_in(&context, 2) }, Ok((1001 + 1069) + (1010 + 5) + (1020 + 5)));
    assert_eq!(*context.borrow(), [vec![1, 69], vec![10], vec![20]]);
    context.visit_roots(|roots| panic!("{roots:?} outlived their call"));
}
