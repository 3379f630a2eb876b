//! Loading text into an engine: names, signatures, and the host's symbols.

use std::cell::Cell;
use std::thread;

use rvjit::{Engine, ErrorKind, Module, Position, Result};

pub fn load(engine: &Engine, text: &str) -> Result<Module> {
    // SAFETY: the tests' modules have sound constructors, or none.
    unsafe { engine.load(text) }
}

/// Calls a function that takes nothing.
pub fn value(module: &Module, name: &str) -> i64 {
    // SAFETY: the tests' functions are sound.
    unsafe { module.function::<fn() -> i64>(name).unwrap().call() }
}

pub fn constant(name: &str, value: i64) -> String {
    format!("define i64 @{name}() {{ ret i64 {value} }}\n")
}

/// A function that returns one more than another does.
pub fn successor(name: &str, other: &str) -> String {
    format!(
        "declare i64 @{other}()\ndefine i64 @{name}() {{ %x = call i64 @{other}() %y = add i64 %x, 1 ret i64 %y }}\n"
    )
}

#[test]
fn a_handle_has_the_right_signature() {
    let engine = Engine::new().unwrap();
    let text = "@datum = global i8 5
        define i8 @f(i8 signext %x, ptr %p, float %y) { %z = mul i8 %x, 100 ret i8 %z }
        define internal void @own() { ret void }";
    let module = load(&engine, text).unwrap();
    let f = module.function::<fn(i8, *const u8, f32) -> u8>("f").unwrap();
    // SAFETY: it touches no memory, and `datum` is a byte.
    unsafe { assert_eq!((i64::from(f.call(3, std::ptr::null(), 0.0)), *module.address("datum").unwrap()), (44, 5)) };

    let wrong = module.function::<fn(u8, *const u8, f32) -> u8>("f").unwrap_err().to_string();
    assert_eq!(wrong, "\"f\" is a fn(i8 signext, ptr, f32) -> i8, not a fn(i8 zeroext, ptr, f32) -> i8 zeroext");
    assert!(module.function::<fn(i8, *const u8, f64) -> u8>("f").is_err());
    assert!(module.function::<fn(i8, *const u8, f32)>("f").is_err());
    for name in ["datum", "own", "absent"] {
        assert_eq!(module.function::<fn()>(name).unwrap_err().kind(), ErrorKind::Link);
    }
}

#[test]
fn the_host_supplies_functions_data_and_thread_locals() {
    extern "C" fn scale(x: i64, by: f64) -> i64 {
        (x as f64 * by) as i64
    }
    static BASE: i64 = 20;
    thread_local!(static COUNT: Cell<i64> = const { Cell::new(1) });

    let engine = Engine::new().unwrap();
    // The host's definition comes before libc's.
    engine.define_function("labs", scale as extern "C" fn(i64, f64) -> i64).unwrap();
    engine.define_data("base", &BASE).unwrap();
    engine.define_thread_local("count", || COUNT.with(Cell::as_ptr)).unwrap();
    assert_eq!(engine.define_data("base", &BASE).unwrap_err().kind(), ErrorKind::Link);

    let text = "@base = external global i64
        @count = external thread_local global i64
        declare i64 @labs(i64, double)
        define i64 @f() {
          %base = load i64, ptr @base
          %count = load i64, ptr @count
          %scaled = call i64 @labs(i64 %base, double 2.5)
          %sum = add i64 %scaled, %count
          ret i64 %sum
        }";
    let module = load(&engine, text).unwrap();
    COUNT.set(2);
    assert_eq!(value(&module, "f"), 52);
    assert_eq!(thread::spawn(move || value(&module, "f")).join().unwrap(), 51);

    let misdeclared = load(&engine, &successor("g", "labs")).unwrap_err().to_string();
    assert!(misdeclared.contains("declared as fn() -> i64 but defined as fn(i64, f64) -> i64"), "{misdeclared}");
    for global in [
        "@count = external global i8 @use = global ptr @count",
        &text.replace("= external global", "= external thread_local global"),
    ] {
        assert!(load(&engine, global).unwrap_err().to_string().contains("thread-local"));
    }
}

#[test]
fn calls_reach_any_distance() {
    let engine = Engine::new().unwrap();
    let first = load(&engine, &(constant("first", 1) + "@own_pages = global [99999 x i8] zeroinitializer")).unwrap();
    // Each takes address space but no memory, and the last lies too far from the first for a direct call.
    let spacer =
        |index| successor(&format!("f{index}"), "first") + "@room = hidden global [1500000000 x i8] zeroinitializer";
    let modules: Vec<_> = (0..3).map(|index| load(&engine, &spacer(index)).unwrap()).collect();
    let distance = |name| modules[2].address(name).unwrap().addr().abs_diff(first.address("first").unwrap().addr());
    assert!(distance("f2") > 1 << 31);
    assert_eq!([0, 1, 2].map(|index| value(&modules[index], &format!("f{index}"))), [2; 3]);
}

#[test]
fn a_failed_load_leaves_no_trace() {
    let engine = Engine::new().unwrap();
    let error = load(&engine, &(constant("good", 1) + &successor("bad", "missing"))).unwrap_err();
    assert_eq!((error.kind(), error.position().map(|Position { line, .. }| line)), (ErrorKind::Link, Some(2)));
    assert_eq!(engine.memory_used(), 0);

    let good = load(&engine, &constant("good", 2)).unwrap();
    let twice = load(&engine, &(constant("also", 1) + &constant("good", 3))).unwrap_err();
    assert!(twice.to_string().starts_with("line 2, ") && twice.message() == "\"good\" is defined twice", "{twice}");
    assert!(load(&engine, &successor("f", "also")).is_err());
    assert_eq!(value(&load(&engine, &successor("f", "good")).unwrap(), "f"), 3);
    drop(good);
}

#[test]
fn weak_definitions_yield_and_hidden_ones_stay_in_their_batch() {
    let engine = Engine::new().unwrap();
    let with = |word: &str, name, value| constant(name, value).replace("define", &format!("define {word}"));
    let first = load(&engine, &with("weak", "f", 1)).unwrap();
    let second = load(&engine, &with("weak", "f", 2)).unwrap();
    let strong = load(&engine, &constant("f", 3)).unwrap();
    let caller = load(&engine, &successor("g", "f")).unwrap();
    assert_eq!([&first, &second, &strong].map(|module| value(module, "f")), [1, 1, 3]);
    assert_eq!(value(&caller, "g"), 4);

    let batch = [successor("h", "secret"), with("hidden", "secret", 7)].map(|text| engine.compile(text).unwrap());
    // SAFETY: they have no constructors.
    let batch = unsafe { engine.link(batch) }.unwrap();
    assert_eq!((value(&batch, "h"), value(&batch, "secret")), (8, 7));
    assert!(load(&engine, &successor("i", "secret")).is_err());
}

#[test]
fn threads_share_an_engine() {
    let engine = Engine::new().unwrap();
    let _base = load(&engine, &constant("base", 10)).unwrap();
    thread::scope(|scope| {
        for thread in 0..4 {
            let engine = &engine;
            scope.spawn(move || {
                let (own, caller) = (format!("own{thread}"), format!("caller{thread}"));
                for round in 0..100 {
                    let first = load(engine, &(constant(&own, round) + &successor(&caller, "base"))).unwrap();
                    let second = load(engine, &successor("f", &own).replace("define", "define hidden")).unwrap();
                    assert_eq!((value(&first, &caller), value(&second, "f")), (11, round + 1));
                }
            });
        }
    });
}
