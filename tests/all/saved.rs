//! Compiled modules in files.

use std::fs;

use rvjit::{Compiled, Cpu, ErrorKind, Options};

use crate::harness::Folder;

const TEXT: &str = r#"
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @start, ptr null }]
    @format = private constant [4 x i8] c"%ld\00"
    @number = thread_local global i64 1000
    @length = alias i64 (), ptr @digits
    declare i32 @sprintf(ptr, ptr, ...)
    define internal void @start() {
      store i64 123456, ptr @number
      ret void
    }
    define i64 @digits() {
      %buffer = alloca [32 x i8]
      %number = load i64, ptr @number
      %count = call i32 (ptr, ptr, ...) @sprintf(ptr %buffer, ptr @format, i64 %number)
      %wide = sext i32 %count to i64
      ret i64 %wide
    }"#;

fn compile(cpu: Cpu) -> Compiled {
    Compiled::new(TEXT, &Options { cpu, ..Options::default() }).unwrap()
}

#[test]
fn a_file_reads_back_as_it_was_saved() {
    let (folder, compiled) = (Folder::new(), compile(Cpu::ZBA));
    let path = folder.write("module", "an older file");
    compiled.save(&path, TEXT).unwrap();
    let read = Compiled::open(&path, TEXT).unwrap();
    assert_eq!((read.cpu(), read.to_bytes("key")), (Cpu::ZBA, compiled.to_bytes("key")));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
    assert_eq!(compiled.save(folder.path("no/such"), TEXT).unwrap_err().kind(), ErrorKind::System);
}

#[test]
fn a_stale_foreign_or_damaged_file_is_refused() {
    let bytes = compile(Cpu::empty()).to_bytes("key");
    let reason = |bytes: &[u8], key| Compiled::from_bytes(bytes, key).unwrap_err().to_string();
    assert!(reason(&bytes, "other").contains("stale"));
    assert!(reason(TEXT.as_bytes(), "key").contains("other kind of file"));
    assert!(reason(&[&bytes[..], b"more"].concat(), "key").contains("corrupt"));
    for index in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[index] ^= 1 << (index % 8);
        let expected = ["other kind of file", "other kind of file", "version", "corrupt"][(index / 4).min(3)];
        assert!(reason(&flipped, "key").contains(expected), "{index}");
        assert!(reason(&bytes[..index], "key").contains("cannot use"), "{index}");
    }
}

#[test]
#[cfg(target_arch = "riscv64")]
fn another_process_runs_a_saved_module_if_its_cpu_can() {
    use crate::harness::in_own_process;

    let folder = Folder::new();
    compile(Cpu::empty()).save(folder.path("plain"), TEXT).unwrap();
    compile(Cpu::all()).save(folder.path("rich"), TEXT).unwrap();
    let path = folder.path("");
    if let Some(outcome) = in_own_process(&[("SAVED", path.to_str().unwrap()), ("QEMU_CPU", "sifive-u54")]) {
        return assert_eq!(outcome.status, Some(0), "{outcome:?}");
    }
    let engine = rvjit::Engine::new().unwrap();
    let load = |name| {
        let compiled = Compiled::open(std::env::var("SAVED").unwrap() + name, TEXT).unwrap();
        // SAFETY: its constructor only stores.
        unsafe { engine.link([compiled]) }
    };
    assert_eq!(crate::linking::value(&load("plain").unwrap(), "length"), 6);
    assert_eq!(load("rich").is_err(), Cpu::detect().is_some_and(|cpu| !cpu.is_all()));
}

#[test]
fn a_built_module_is_saved_too() {
    let engine = rvjit::Engine::new().unwrap();
    let f = engine.function::<fn() -> i64>("f");
    f.ret(f.call(f.import::<fn(i64) -> i64>("labs"), -7));
    let compiled = Compiled::from_bytes(&f.module().to_compiled().unwrap().to_bytes(""), "").unwrap();
    assert_eq!(compiled.cpu(), engine.options().cpu);
    #[cfg(target_arch = "riscv64")]
    {
        // SAFETY: it has no constructors.
        let module = unsafe { engine.link([compiled]) }.unwrap();
        assert_eq!(crate::linking::value(&module, "f"), 7);
        let g = engine.function::<fn() -> i64>("g");
        g.ret(g.call(g.import_function(&module.function::<fn() -> i64>("f").unwrap()), ()));
        assert!(g.module().to_compiled().unwrap_err().to_string().contains("by name"));
    }
}
