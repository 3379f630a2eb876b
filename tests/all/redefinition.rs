//! Functions whose bodies come late or change.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use rvjit::builder::Attribute;
use rvjit::{Engine, ErrorKind, Function, Options, Result, Tools};

use crate::linking::{constant, load, successor};

type Nullary = Function<fn() -> i64>;

fn body(engine: &Engine, result: i64) -> Result<Nullary> {
    load(engine, &constant("body", result).replace("define", "define hidden"))?.function("body")
}

fn call(function: &Nullary) -> i64 {
    // SAFETY: the tests' functions are sound.
    unsafe { function.call() }
}

#[test]
fn a_lazy_function_is_compiled_once_and_gets_its_arguments() {
    type Wide = fn(i64, i64, i64, i64, i64, i64, i64, i64, i64, f64, f32) -> f64;
    let text = "define hidden double @f(i64 %a, i64, i64, i64, i64, i64, i64, i64 %h, i64 %i, double %x, float %y) {
        entry:
          %ah = sub i64 %h, %a
          %whole = mul i64 %ah, %i
          %real = sitofp i64 %whole to double
          %wide = fpext float %y to double
          %part = fsub double %x, %wide
          %sum = fadd double %real, %part
          ret double %sum
        }";
    let (engine, count) = (Engine::new().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = count.clone();
    let lazy = engine.lazy::<Wide>("lazy", move |engine| {
        counter.fetch_add(1, Relaxed);
        load(engine, text)?.function("f")
    });
    let lazy = lazy.unwrap();
    assert_eq!(count.load(Relaxed), 0);
    thread::scope(|scope| {
        for _ in 0..4 {
            // SAFETY: it only computes.
            scope.spawn(|| assert_eq!(unsafe { lazy.call(1, 2, 3, 4, 5, 6, 7, 8, 9, 0.75, 0.5) }, 63.25));
        }
    });
    assert_eq!(count.load(Relaxed), 1);
}

#[test]
fn preparing_returns_the_error_and_can_be_tried_again() {
    let engine = Engine::new().unwrap();
    let lazy = engine.lazy("lazy", |engine| load(engine, &successor("f", "later"))?.function("f")).unwrap();
    assert_eq!(lazy.prepare().unwrap_err().kind(), ErrorKind::Link);
    let _later = load(&engine, &constant("later", 4)).unwrap();
    let background = lazy.clone();
    let background = thread::spawn(move || background.prepare());
    assert_eq!(call(&lazy), 5);
    background.join().unwrap().unwrap();
}

#[test]
fn a_first_call_that_cannot_compile_panics_and_can_be_tried_again() {
    for tools in [Tools::empty(), Tools::UNWIND] {
        let engine = Engine::with_options(Options { tools, ..Options::default() }).unwrap();
        let mut entry = engine.lazy("late", |engine| load(engine, &successor("f", "gone"))?.function("f")).unwrap();
        if tools == Tools::UNWIND {
            entry = load(&engine, &successor("caller", "late")).unwrap().function("caller").unwrap();
        }
        let message = catch_unwind(AssertUnwindSafe(|| call(&entry))).unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("\"late\"") && message.contains("\"gone\""), "{message}");
        let _found = load(&engine, &constant("gone", 10)).unwrap();
        assert_eq!(call(&entry), 11 + i64::from(tools == Tools::UNWIND));
    }
}

#[test]
fn callers_see_each_new_body_in_order() {
    let (engine, stop) = (Engine::new().unwrap(), AtomicBool::new(false));
    let version = engine.lazy("version", |engine| body(engine, 0)).unwrap();
    let caller: Nullary = load(&engine, &successor("f", "version")).unwrap().function("f").unwrap();
    version.prepare().unwrap();
    let used = engine.memory_used();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut last = 0;
                while !stop.load(Relaxed) {
                    let seen = call(&caller);
                    assert!(std::mem::replace(&mut last, seen) <= seen && seen <= 201);
                }
            });
        }
        for result in 1..=200 {
            version.redefine(&body(&engine, result).unwrap()).unwrap();
            assert_eq!(call(&caller), result + 1);
        }
        stop.store(true, Relaxed);
    });
    drop(engine.retired());
    assert!(engine.memory_used() > used);
    // SAFETY: the threads have ended.
    unsafe { engine.retired().free() };
    assert_eq!((engine.memory_used(), call(&version)), (used, 200));
    drop((version, caller));
    assert_eq!(engine.memory_used(), 0);
}

#[test]
fn only_a_redefinable_function_is_redefined() {
    let (engine, other) = (Engine::new().unwrap(), Engine::new().unwrap());
    let (plain, lazy) = (body(&engine, 1).unwrap(), engine.lazy("lazy", |engine| body(engine, 2)).unwrap());
    assert!(plain.redefine(&lazy).unwrap_err().to_string().contains("not redefinable"));
    assert!(lazy.redefine(&body(&other, 3).unwrap()).unwrap_err().to_string().contains("another engine"));
    assert!(load(&engine, &constant("lazy", 4)).is_err());
    lazy.redefine(&lazy).unwrap();
    assert_eq!((call(&plain), call(&lazy)), (1, 2));
}

#[test]
fn a_cycle_of_lazy_functions_is_freed_with_its_engine() {
    let step = |own: &str, other: &str, last: i64| {
        format!(
            "@alive = external thread_local global i8
            declare i64 @{other}(i64)
            define hidden i64 @{own}(i64 %n) {{
              load volatile i8, ptr @alive
              %done = icmp eq i64 %n, 0
              br i1 %done, label %stop, label %go
            stop:
              ret i64 {last}
            go:
              %m = sub i64 %n, 1
              %result = call i64 @{other}(i64 %m)
              ret i64 %result
            }}"
        )
    };
    let (engine, token) = (Engine::new().unwrap(), Arc::new(0u8));
    // Each body keeps the variable alive, and so the token.
    let held = token.clone();
    engine.define_thread_local("alive", move || Arc::as_ptr(&held).cast_mut()).unwrap();
    let [even, odd] = [("even", "odd", 1), ("odd", "even", 0)].map(|(own, other, last)| {
        engine.lazy::<fn(i64) -> i64>(own, move |engine| load(engine, &step(own, other, last))?.function(own)).unwrap()
    });
    // SAFETY: they only count down.
    assert_eq!(unsafe { [even.call(10), even.call(7), odd.call(7)] }, [1, 0, 1]);
    drop((even, odd, engine));
    assert_eq!(Arc::strong_count(&token), 1);
}

#[test]
fn compiling_a_redefinable_name_again_replaces_it() {
    let engine = Engine::new().unwrap();
    // The module's own call must not be inlined or bound to the first body.
    let module = engine.module();
    let (version, caller) = (module.function::<fn() -> i64>("version"), module.function::<fn() -> i64>("caller"));
    let version = version.with(Attribute::Redefinable);
    version.ret(1);
    caller.ret(caller.call(version.callee(), ()));
    let module = module.compile().unwrap();
    let [version, caller]: [Nullary; 2] = ["version", "caller"].map(|name| module.function(name).unwrap());
    drop(module);
    assert_eq!((call(&version), call(&caller)), (1, 1));

    let again = engine.function::<fn() -> i64>("version").with(Attribute::Redefinable);
    again.ret(2);
    assert_eq!(again.compile().unwrap().address(), version.address());

    let other_type = engine.function::<fn() -> f64>("version").with(Attribute::Redefinable);
    other_type.ret(3);
    assert!(other_type.compile().unwrap_err().to_string().contains("cannot be redefined"));
    let unresolved = engine.function::<fn() -> i64>("version").with(Attribute::Redefinable);
    unresolved.ret(unresolved.call(unresolved.import::<fn() -> i64>("missing"), ()));
    assert_eq!(unresolved.compile().unwrap_err().kind(), ErrorKind::Link);
    drop(version);
    assert_eq!(call(&caller), 2);
}

#[test]
fn replaced_bodies_go_with_their_function() {
    let engine = Engine::new().unwrap();
    let function = engine.lazy("f", |engine| body(engine, 0)).unwrap();
    (1..4).for_each(|result| function.redefine(&body(&engine, result).unwrap()).unwrap());
    drop(function);
    assert_eq!(engine.memory_used(), 0);
}

/// A module whose plain function `caller` calls its redefinable one, which gives `result`.
fn hooked(engine: &Engine, [hook, caller]: [&str; 2], result: i64) -> Result<Nullary> {
    let module = engine.module();
    let (hook, plain) = (module.function::<fn() -> i64>(hook), module.function::<fn() -> i64>(caller));
    let hook = hook.with(Attribute::Redefinable);
    hook.ret(result);
    plain.ret(plain.call(hook.callee(), ()));
    module.compile()?.function(caller)
}

#[test]
fn a_cycle_is_retired_once_nothing_leads_to_it() {
    let engine = Engine::new().unwrap();
    // SAFETY: no call is under way.
    let collect = || unsafe { engine.retired().free() };
    for round in 0..3 {
        let caller = hooked(&engine, ["hook", "caller"], round).unwrap();
        collect();
        assert_eq!(call(&caller), round);
        let outer: Nullary = load(&engine, &successor("outer", "hook")).unwrap().function("outer").unwrap();
        drop(caller);
        collect();
        assert_eq!(call(&outer), round + 1);
        drop(outer);
        let retired = engine.retired();
        assert_eq!(load(&engine, &successor("late", "hook")).unwrap_err().kind(), ErrorKind::Link);
        drop(retired);
        collect();
        assert_eq!(engine.memory_used(), 0);
    }
}

#[test]
fn cycles_that_other_threads_hold_are_not_retired() {
    let engine = Engine::new().unwrap();
    thread::scope(|scope| {
        for thread in 0..3 {
            let engine = &engine;
            scope.spawn(move || {
                for round in 0..100 {
                    let names = ["hook", "caller"].map(|name| format!("{name}_{thread}_{round}"));
                    let caller = hooked(engine, [&names[0], &names[1]], round).unwrap();
                    // SAFETY: nothing is redefined, and each thread holds what it calls.
                    unsafe { engine.retired().free() };
                    let outer = load(engine, &successor("outer", &names[0]).replace("define", "define hidden"));
                    assert_eq!([call(&caller), call(&outer.unwrap().function("outer").unwrap())], [round, round + 1]);
                }
            });
        }
    });
    // SAFETY: no call is under way.
    unsafe { engine.retired().free() };
    assert_eq!(engine.memory_used(), 0);
}
