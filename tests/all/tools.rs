//! What unwinders, debuggers and profilers see of compiled code.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rvjit::{Compiled, Engine, Options, Tools};

use crate::harness::{Finish, Folder, emulated, in_own_process, rvjit};
use crate::linking::{constant, load, successor};

fn engine(tools: Tools) -> Engine {
    Engine::with_options(Options { tools, ..Options::default() }).unwrap()
}

#[test]
fn an_address_leads_to_its_function_while_that_lives() {
    let engine = engine(Tools::LOOKUP);
    let text = constant("first", 1) + &constant("second", 2) + "@datum = constant i8 1";
    let module = load(&engine, &text).unwrap();
    let address = module.address("second").unwrap().wrapping_add(2);
    let found = engine.locate(address).unwrap();
    assert_eq!((&*found.function, found.offset), ("second", 2));
    assert_eq!(text[..found.origin.unwrap()].matches('\n').count(), 1);
    assert_eq!(engine.locate(module.address("datum").unwrap()), None);
    drop(module);
    assert_eq!(engine.locate(address), None);
}

#[test]
fn a_panic_passes_through_compiled_frames_and_restores_registers() {
    extern "C-unwind" fn fail(code: i64) -> i64 {
        resume_unwind(Box::new(code))
    }
    let engine = engine(Tools::UNWIND);
    engine.define_function("fail", fail as extern "C-unwind" fn(i64) -> i64).unwrap();
    // What lives across the calls is in preserved registers, which the catcher needs back.
    let text = "declare i64 @fail(i64)
        define double @descend(i64 %depth, double %x) {
          %deep = icmp eq i64 %depth, 0
          br i1 %deep, label %stop, label %go
        stop:
          call i64 @fail(i64 42)
          ret double %x
        go:
          %next = sub i64 %depth, 1
          %half = fmul double %x, 0.5
          %inner = call double @descend(i64 %next, double %half)
          %real = sitofp i64 %depth to double
          %product = fmul double %inner, %x
          %sum = fadd double %product, %real
          ret double %sum
        }";
    let mut total = (0, 0.0);
    for round in 1..=3 {
        let descend = load(&engine, text).unwrap().function::<fn(i64, f64) -> f64>("descend").unwrap();
        // SAFETY: it only computes, and calls `fail`.
        let caught = catch_unwind(AssertUnwindSafe(|| unsafe { descend.call(5, 3.0) })).unwrap_err();
        total = (total.0 + round * *caught.downcast::<i64>().unwrap(), total.1 + round as f64);
    }
    assert_eq!(total, (252, 6.0));

    let bare = Compiled::new(constant("f", 1), &Options::default()).unwrap();
    // SAFETY: it has no constructors.
    assert!(unsafe { engine.link([bare]) }.unwrap_err().to_string().contains("unwind information"));
}

#[test]
fn perf_gets_a_map_and_a_dump() {
    let folder = Folder::new();
    if let Some(outcome) = in_own_process(&[("JITDUMPDIR", folder.path("").to_str().unwrap())]) {
        return assert_eq!(outcome.status, Some(0), "{outcome:?}");
    }
    let engine = engine(Tools::PERF_MAP | Tools::JITDUMP);
    let odd = load(&engine, &constant("\"two\\0Alines\"", 1)).unwrap();
    let plain = load(&engine, &successor("plain", "\"two\\0Alines\"")).unwrap();
    let functions = [("two\\nlines", odd.address("two\nlines").unwrap()), ("plain", plain.address("plain").unwrap())];

    let process = std::process::id();
    let map = fs::read_to_string(format!("/tmp/perf-{process}.map")).unwrap();
    fs::remove_file(format!("/tmp/perf-{process}.map")).unwrap();
    let dump = fs::read(format!("{}/jit-{process}.dump", std::env::var("JITDUMPDIR").unwrap())).unwrap();
    assert!(dump.starts_with(b"DTiJ") && map.lines().count() == 2);
    let mut records = &dump[40..];
    for (line, (name, address)) in map.lines().zip(functions) {
        let word = |index: usize| usize::from_le_bytes(records[8 * index..][..8].try_into().unwrap());
        let (record_size, code_size) = (word(0) >> 32, word(5));
        assert_eq!((line, word(4)), (&*format!("{:x} {code_size:x} {name}", address.addr()), address.addr()));
        // SAFETY: the module is loaded.
        let code = unsafe { std::slice::from_raw_parts(address, code_size) };
        assert_eq!(records[56..record_size], [name.as_bytes(), b"\0", code].concat());
        records = &records[record_size..];
    }
    assert!(records.is_empty());
}

#[test]
fn gdb_breaks_by_name_and_shows_the_callers() {
    let folder = Folder::new();
    let text = "define internal i32 @leaf(ptr %p) noinline { %x = load volatile i32, ptr %p ret i32 %x }
        define internal i32 @middle(i64 %size) noinline {
          %buffer = alloca i32, i64 %size
          store i32 0, ptr %buffer
          %x = call i32 @leaf(ptr %buffer)
          ret i32 %x
        }
        define i32 @main(i32 %count) { %size = sext i32 %count to i64 %x = call i32 @middle(i64 %size) %y = add i32 %x, 1 ret i32 %y }";
    let mut run = rvjit();
    run.arg("run").arg(folder.write("program.ll", text)).args(["--tool", "gdb"]);

    // The debugger of a program under QEMU is the host's, and reaches it through QEMU's stub.
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-nx", "-batch", "-iex", "set breakpoint pending on", "--readnever"]);
    let stub = emulated().then(|| {
        let socket = folder.path("stub");
        let stub = run.env("QEMU_GDB", &socket).stderr(Stdio::null()).spawn().unwrap();
        while !socket.exists() {
            thread::sleep(Duration::from_millis(10));
        }
        gdb.args(["-ex", &format!("target remote {}", socket.display())]);
        stub
    });
    gdb.args(["-ex", "break leaf", "-ex", if emulated() { "continue" } else { "run" }, "-ex", "backtrace 4"]);
    let arguments = run.get_args().skip(emulated().into());
    let outcome = gdb.args(["--args", env!("CARGO_BIN_EXE_rvjit-under-test")]).args(arguments).outcome();
    if let Some(mut stub) = stub {
        stub.kill().and_then(|()| stub.wait()).unwrap();
    }

    let frames: Vec<_> = outcome.stdout.lines().filter(|line| line.starts_with('#')).collect();
    let names = [" leaf (", " middle (", " main (", "rvjit"];
    assert!(frames.len() == 4 && frames.iter().zip(names).all(|(frame, name)| frame.contains(name)), "{outcome:?}");
}
