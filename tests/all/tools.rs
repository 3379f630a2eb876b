//! What unwinders, debuggers and profilers see of compiled code.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rvjit::internals::{Driver, text};
use rvjit::prelude::*;
use rvjit::{Compiled, Emit, Options, Tools};

use crate::harness::{Finish, Folder, emulated, in_own_process, rvjit};
use crate::linking::{constant, load, successor, value};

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
    assert_eq!((&*found.function, found.offset, &*found.to_string()), ("second", 2, "second at <text>:2"));
    assert_eq!(engine.locate(module.address("datum").unwrap()), None);
    drop(module);
    assert_eq!(engine.locate(address), None);
}

/// What a function of the host that is named `trace` has seen of its compiled callers.
#[derive(Default)]
struct Traces {
    engine: Option<Engine>,
    seen: Vec<String>,
}

thread_local!(static TRACES: RefCell<Traces> = RefCell::default());

fn tracing_engine() -> Engine {
    extern "C" fn trace() -> i64 {
        TRACES.with_borrow_mut(|Traces { engine, seen }| {
            let frames = engine.as_ref().unwrap().backtrace().unwrap();
            seen.push(frames.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "));
            frames.len() as i64
        })
    }
    let engine = engine(Tools::LOOKUP | Tools::UNWIND);
    engine.define_function("trace", trace as extern "C" fn() -> i64).unwrap();
    TRACES.set(Traces { engine: Some(engine.clone()), seen: Vec::new() });
    engine
}

#[test]
fn a_backtrace_has_the_lines_that_the_builder_was_given() {
    let module = tracing_engine().module();
    let inlined = module.function::<fn() -> i64>("inlined").with(Attribute::AlwaysInline);
    inlined.at("library.toy", 40);
    inlined.ret(inlined.call(inlined.import::<fn() -> i64>("trace"), ()));

    let f = module.function::<fn(i64) -> i64>("descend");
    let ([depth], total) = (f.params(), f.variable(I64, 0));
    f.at("main.toy", 2);
    f.if_then(f.gt(depth, 0), |f| {
        f.at("main.toy", 3);
        f.ret(f.shl(f.call(f.import::<fn(i64) -> i64>("descend"), f.sub(depth, 1)), depth));
    });
    f.at("main.toy", 5);
    f.for_range(0, 2, |f, _| f.set(total, f.add(total, f.call(inlined.callee(), ()))));
    f.at("main.toy", 6);
    f.ret(f.mul(total, f.call(f.import::<fn() -> i64>("trace"), ())));
    let descend = f.compile().unwrap();

    // SAFETY: it only computes, and calls `trace`.
    assert_eq!(unsafe { descend.call(1) }, 16);
    let [looped, last] =
        ["library.toy:40", "main.toy:6"].map(|line| format!("descend at {line}, descend at main.toy:3"));
    assert_eq!(TRACES.with_borrow(|traces| traces.seen.clone()), [looped.clone(), looped, last]);
    // SAFETY: as above.
    unsafe { descend.call(60) };
    assert_eq!(TRACES.take().seen.last().unwrap().matches("main.toy:3").count(), 60);
    assert!(engine(Tools::LOOKUP).backtrace().is_err());
}

#[test]
fn text_has_the_lines_of_its_debug_information_even_when_saved() {
    let folder = Folder::new();
    let header = folder
        .write("inner.h", "long trace(void);\n[[gnu::noinline]] static long inner(void) {\nreturn trace() * 3;\n}");
    let source =
        "#include \"inner.h\"\nlong outer(void) {\nlong x = inner();\n{\nlong y = trace();\nreturn x ^ y;\n}\n}";
    let source = folder.write("outer.c", source);
    for level in ["-O0", "-O2"] {
        let (engine, text) = (tracing_engine(), fs::read(folder.clang(&source, &["-g", "-std=c23", level])).unwrap());
        let compiled = Compiled::from_bytes(&engine.compile(text).unwrap().to_bytes(""), "").unwrap();
        // SAFETY: it has no constructors.
        assert_eq!(value(&unsafe { engine.link([compiled]) }.unwrap(), "outer"), 7);
        let (header, source) = (header.display(), source.display());
        assert_eq!(
            TRACES.take().seen,
            [format!("inner at {header}:3, outer at {source}:3"), format!("outer at {source}:5")]
        );
    }
}

#[test]
fn a_location_that_makes_no_sense_gives_no_line() {
    let file = "!1 = !DIFile(filename: \"\", directory: \"\")\n!2 = !DISubprogram(name: \"file: !2\", file: !1)";
    let nodes =
        ["line: 0, scope: !2", "line: 3, scope: !0", "line: 3", "line: 99999999999, scope: !2", "line: 3, scope: !9"];
    for (node, expected) in
        nodes.map(|node| (node, "f+0x0")).into_iter().chain([("scope: !2, line: 3", "f at <text>:3")])
    {
        let engine = engine(Tools::LOOKUP | Tools::GDB);
        let text = format!("define i64 @f() {{ ret i64 1, !dbg !0 }}\n!0 = !DILocation({node})\n{file}");
        let module = load(&engine, &text).unwrap();
        assert_eq!(engine.locate(module.address("f").unwrap()).unwrap().to_string(), expected, "{node}");
    }
}

#[test]
fn tools_leave_the_code_as_it_is() {
    let folder = Folder::new();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../bench/vectors/kernels.c");
    let text = fs::read(folder.clang(&source, &["-g", "-O0", "-Xclang", "-disable-O0-optnone"])).unwrap();
    let object = |mut module, tools| {
        let (options, mut object) =
            (Options { tools, cpu: "rva23u64".parse().unwrap(), ..Options::default() }, Vec::new());
        Driver::default().emit(&mut module, &options, Emit::Obj, &mut object).unwrap().unwrap();
        object
    };
    let with_lines = text::read_with_lines(&text).unwrap();
    assert!(with_lines.functions.iter().all(|function| !function.lines.is_empty()));
    assert!(object(text::read(&text).unwrap(), Tools::empty()) == object(with_lines, Tools::all()));
}

#[test]
fn a_panic_passes_through_compiled_frames_and_restores_registers() {
    extern "C-unwind" fn fail(code: i64) -> i64 {
        resume_unwind(Box::new(code))
    }
    let refused = engine(Tools::empty()).define_function("fail", fail as extern "C-unwind" fn(i64) -> i64);
    assert!(refused.unwrap_err().to_string().contains("UNWIND"));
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
fn a_cxx_exception_passes_through_compiled_frames_and_a_lazy_slot() {
    let folder = Folder::new();
    let source = r#"
        extern "C" long pitch(long number) { throw number; }
        extern "C" long field(long (*between)(long), long number) {
            try { return between(number); } catch (long caught) { return caught * 100 + number; }
        }"#;
    let library = folder.path("library.so");
    let mut compiler = Command::new("riscv64-linux-gnu-g++");
    compiler
        .args(["-O2", "-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(folder.write("library.cc", source))
        .stdout_text();
    let engine = engine(Tools::UNWIND);
    // SAFETY: the library has no constructors but those of C++.
    unsafe { engine.load_library(library) }.unwrap();
    let between = engine.lazy("between", |engine| {
        let f = engine.function::<fn(i64) -> i64>("body");
        let [number] = f.params();
        f.ret(f.mul(f.call(f.import::<fn(i64) -> i64>("pitch"), f.add(number, 1)), number));
        f.compile()
    });
    let f = engine.function::<fn(i64) -> i64>("outer");
    let ([number], between) = (f.params(), f.import_function(&between.unwrap()));
    f.ret(f.sub(f.call(f.import::<fn(*const u8, i64) -> i64>("field"), (between, number)), f.mul(number, 1000)));
    // SAFETY: the exception is caught before it reaches the host.
    assert_eq!(unsafe { f.compile().unwrap().call(6) }, 706 - 6000);
}

#[test]
fn gdb_gets_pages_in_which_it_can_set_breakpoints() {
    for (tools, is_private) in [(Tools::GDB, true), (Tools::UNWIND, false)] {
        let module = load(&engine(tools), &constant("f", 1)).unwrap();
        assert_eq!(lies_in_private_page(module.address("f").unwrap()), is_private);
    }
}

fn lies_in_private_page(address: *mut u8) -> bool {
    let end = |line: &str| usize::from_str_radix(line.split(['-', ' ']).nth(1).unwrap(), 16).unwrap();
    let mappings = fs::read_to_string("/proc/self/maps").unwrap();
    mappings.lines().find(|line| end(line) > address.addr()).unwrap().contains(" r-xp 00000000 00:00 0")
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

    assert!(lies_in_private_page(functions[0].1));

    let process = std::process::id();
    let map = fs::read_to_string(format!("/tmp/perf-{process}.map")).unwrap();
    fs::remove_file(format!("/tmp/perf-{process}.map")).unwrap();
    let dump = fs::read(format!("{}/jit-{process}.dump", std::env::var("JITDUMPDIR").unwrap())).unwrap();
    assert!(dump.starts_with(b"DTiJ") && map.lines().count() == 2);
    let mut records = &dump[40..];
    for (line, (name, address)) in map.lines().zip(functions) {
        let word = |record: &[u8], index: usize| usize::from_le_bytes(record[8 * index..][..8].try_into().unwrap());
        let lines;
        (lines, records) = records.split_at(word(records, 0) >> 32);
        let (entries, number) = (word(lines, 3), if name == "plain" { 2 } else { 1 });
        assert_eq!(
            [word(lines, 0) & 0xff, word(lines, 2), word(lines, 4), word(lines, 5)],
            [2, address.addr(), address.addr(), number]
        );
        assert!(lines[48..].starts_with(b"<text>\0") && lines.len() == 32 + entries * 23);
        let word = |index| word(records, index);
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
fn gdb_breaks_by_name_and_by_line_and_shows_the_callers() {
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
    gdb.args(["-nx", "-batch", "-iex", "set breakpoint pending on", "-iex", "set auto-solib-add off"]);
    let stub = emulated().then(|| {
        let socket = folder.path("stub");
        let stub = run.env("QEMU_GDB", &socket).stderr(Stdio::null()).spawn().unwrap();
        while !socket.exists() {
            thread::sleep(Duration::from_millis(10));
        }
        gdb.args(["-ex", &format!("target remote {}", socket.display())]);
        stub
    });
    let start = if emulated() { "continue" } else { "run" };
    let commands = ["break program.ll:4", "break leaf", start, "next", "continue", "backtrace 4"];
    gdb.args(commands.into_iter().flat_map(|command| ["-ex", command]));
    let arguments = run.get_args().skip(emulated().into());
    let outcome = gdb.args(["--args", env!("CARGO_BIN_EXE_rvjit-under-test")]).args(arguments).outcome();
    if let Some(mut stub) = stub {
        stub.kill().and_then(|()| stub.wait()).unwrap();
    }

    let frames: Vec<_> = outcome.stdout.lines().filter(|line| line.starts_with('#')).collect();
    let names = [" leaf (", " middle (", " main (", "rvjit"];
    let lines = ["program.ll:1", "program.ll:5", "program.ll:8"];
    assert!(frames.iter().zip(lines).all(|(frame, line)| frame.ends_with(line)), "{outcome:?}");
    let shown = ["\n4\t          store i32 0, ptr %buffer\n", "\n5\t          %x = call i32 @leaf"];
    assert!(shown.iter().all(|line| outcome.stdout.contains(line)), "{outcome:?}");
    assert!(frames.len() == 4 && frames.iter().zip(names).all(|(frame, name)| frame.contains(name)), "{outcome:?}");
}
