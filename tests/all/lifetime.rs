//! Code that comes and goes: freeing, limits, fork, and the memory that holds it.

use std::arch::asm;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::{fs, thread};

use rvjit::{Compiled, Engine, ErrorKind, Module, Options};

use crate::harness::{alone, in_own_process};
use crate::linking::{constant, load, successor, value};

/// A function that takes about 8 KB, so that a few hundred fill a chunk of the heap.
fn bulky(engine: &Engine, result: i64) -> Compiled {
    let padding = "@padding = hidden constant [8000 x i8] zeroinitializer\n";
    engine.compile(constant("f", result).replace("define", "define hidden") + padding).unwrap()
}

fn link(engine: &Engine, module: &Compiled) -> Module {
    // SAFETY: it has no constructors.
    unsafe { engine.link([module.clone()]) }.unwrap()
}

fn mappings() -> String {
    fs::read_to_string("/proc/self/maps").unwrap()
}

#[test]
fn code_lives_while_a_handle_or_a_caller_does() {
    let engine = Engine::new().unwrap();
    let callee = load(&engine, &constant("callee", 1)).unwrap();
    let caller = load(&engine, &successor("caller", "callee")).unwrap().function::<fn() -> i64>("caller").unwrap();
    let used = engine.memory_used();
    drop(callee);
    // SAFETY: it only adds.
    assert_eq!((unsafe { caller.call() }, engine.memory_used()), (2, used));
    drop(caller);
    assert_eq!(engine.memory_used(), 0);

    let again = load(&engine, &constant("callee", 5)).unwrap();
    drop(engine);
    assert_eq!(value(&again, "callee"), 5);
}

#[test]
fn a_long_chain_is_freed_on_a_small_stack() {
    let engine = Engine::new().unwrap();
    let mut last = load(&engine, &constant("f0", 0)).unwrap();
    for index in 1..=1500 {
        last = load(&engine, &successor(&format!("f{index}"), &format!("f{}", index - 1))).unwrap();
    }
    assert_eq!(value(&last, "f1500"), 1500);
    thread::Builder::new().stack_size(16 << 10).spawn(|| drop(last)).unwrap().join().unwrap();
    assert_eq!(engine.memory_used(), 0);
}

#[test]
fn unloading_runs_destructors_and_resets_thread_locals() {
    static LOG: AtomicI64 = AtomicI64::new(0);
    extern "C" fn log(digit: i64) {
        LOG.store(LOG.load(Relaxed) * 10 + digit, Relaxed);
    }
    let engine = Engine::new().unwrap();
    engine.define_function("log", log as extern "C" fn(i64)).unwrap();
    let text =
        "@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @in, ptr null }]
        @llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @out, ptr null }]
        @digit = thread_local global i64 1
        declare void @log(i64)
        declare i32 @atexit(ptr)
        define internal void @in() {
          %digit = load i64, ptr @digit
          store i64 9, ptr @digit
          call void @log(i64 %digit)
          call i32 @atexit(ptr @handler)
          ret void
        }
        define internal void @handler() { call void @log(i64 2) ret void }
        define internal void @out() { call void @log(i64 3) ret void }";
    for _ in 0..2 {
        let module = load(&engine, text).unwrap();
        assert_eq!(LOG.load(Relaxed), 1);
        drop(module);
        assert_eq!(LOG.swap(0, Relaxed), 123);
    }
}

#[test]
fn freed_memory_is_used_again_and_never_runs_stale() {
    alone(|| {
        let engine = Engine::new().unwrap();
        let versions: Vec<_> = (0..7).map(|result| bulky(&engine, result)).collect();
        let mut addresses = std::collections::HashSet::new();
        for round in 0..2000 {
            let module = link(&engine, &versions[round % 7]);
            assert_eq!(value(&module, "f"), round as i64 % 7);
            addresses.insert(module.address("f").unwrap());
        }
        assert!(addresses.len() < 200, "{}", addresses.len());
        assert_eq!(mappings().matches("memfd:rvjit").count(), 2);
    });
}

#[test]
fn no_address_is_writable_and_executable() {
    for share_pages in [true, false] {
        let engine = Engine::with_options(Options { share_pages, ..Options::default() }).unwrap();
        let module = load(&engine, &(constant("f", 1) + "@datum = global i8 1")).unwrap();
        let mappings = mappings();
        let protection = |name| {
            let address = module.address(name).unwrap().addr();
            let ends_after =
                |line: &&str| usize::from_str_radix(line.split([' ', '-']).nth(1).unwrap(), 16).unwrap() > address;
            &mappings.lines().find(ends_after).unwrap().split(' ').nth(1).unwrap()[..3]
        };
        assert_eq!([protection("f"), protection("datum")], ["r-x", "rw-"]);
        assert!(!mappings.contains(" rwx"), "{mappings}");
    }
}

thread_local! {
    /// The start, end and flags of each flush of the instruction caches.
    static FLUSHES: RefCell<Vec<[usize; 3]>> = const { RefCell::new(Vec::new()) };
}

/// Stands in for the C library's, since QEMU runs code that was never flushed and keeps no record of a flush.
///
/// # Safety
/// As for the C library's.
#[unsafe(no_mangle)]
unsafe extern "C" fn syscall(number: usize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
    if number == 259 {
        FLUSHES.with_borrow_mut(|flushes| flushes.push([a, b, c]));
    }
    let result: isize;
    // SAFETY: it is the call that the caller asked for, and `errno` is this thread's.
    unsafe {
        asm!("ecall", in("a7") number, inlateout("a0") a => result, in("a1") b, in("a2") c, in("a3") d, in("a4") e, in("a5") f);
        if (-4095..0).contains(&result) {
            *libc::__errno_location() = -result as i32;
            return -1;
        }
    }
    result
}

#[test]
fn each_batch_flushes_the_caches_of_all_harts_once() {
    for share_pages in [true, false] {
        let engine = Engine::with_options(Options { share_pages, ..Options::default() }).unwrap();
        let batch = [constant("f", 1) + &constant("g", 2), successor("h", "f")];
        // SAFETY: they have no constructors.
        let module = unsafe { engine.link(batch.map(|text| engine.compile(text).unwrap())) }.unwrap();
        let [[start, end, flags]] = FLUSHES.take()[..] else { panic!("not exactly one flush") };
        assert_eq!(flags, 0);
        assert!(["f", "g", "h"].iter().all(|name| (start..end).contains(&module.address(name).unwrap().addr())));
    }
}

#[test]
fn a_memory_limit_is_an_error_that_passes() {
    let engine = Engine::with_options(Options { memory_limit: 20_000, ..Options::default() }).unwrap();
    let compiled = bulky(&engine, 4);
    let (first, _second) = (link(&engine, &compiled), link(&engine, &compiled));
    // SAFETY: it has no constructors.
    assert_eq!(unsafe { engine.link([compiled.clone()]) }.unwrap_err().kind(), ErrorKind::Limit);
    drop(first);
    assert_eq!(value(&link(&engine, &compiled), "f"), 4);
}

#[test]
fn a_failed_mapping_is_an_error_that_passes() {
    if let Some(outcome) = in_own_process(&[("QEMU_RESERVED_VA", "0x70000000")]) {
        return assert_eq!(outcome.status, Some(0), "{outcome:?}");
    }
    // QEMU ignores this limit, and has been given its own.
    // SAFETY: the process is this test's alone.
    unsafe { libc::setrlimit(libc::RLIMIT_AS, &libc::rlimit { rlim_cur: 0x7000_0000, rlim_max: 0x7000_0000 }) };
    let engine = Engine::new().unwrap();
    let error = load(&engine, "@huge = global [2000000000 x i8] zeroinitializer").unwrap_err();
    assert_eq!((error.kind(), engine.memory_used()), (ErrorKind::System, 0), "{error}");
    assert_eq!(value(&load(&engine, &constant("f", 6)).unwrap(), "f"), 6);
}

/// Does `child` in a forked process, and gives its number.
fn fork(child: impl FnOnce()) -> libc::pid_t {
    // SAFETY: the child only compiles and calls, and then leaves without running anything of the parent's.
    let process = unsafe { libc::fork() };
    if process == 0 {
        let failed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).is_err();
        // SAFETY: see above.
        unsafe { libc::_exit(failed.into()) };
    }
    process
}

fn await_success(process: libc::pid_t) {
    let mut status = -1;
    // SAFETY: `status` is there to be written.
    unsafe { libc::waitpid(process, &mut status, 0) };
    assert_eq!(status, 0);
}

#[test]
fn parent_and_child_keep_their_own_code() {
    use std::io::{Read, Write};
    alone(|| {
        let engine = Engine::new().unwrap();
        let [old, ours, theirs] = [1, 2, 3].map(|result| bulky(&engine, result));
        let (freed_by_parent, freed_by_child) = (link(&engine, &old), link(&engine, &old));
        let churn = |compiled, result| (0..400).for_each(|_| assert_eq!(value(&link(&engine, compiled), "f"), result));
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        let mut freed_by_child = Some(freed_by_child);

        let child = fork(|| {
            let new = link(&engine, &theirs);
            freed_by_child = None;
            churn(&theirs, 3);
            reader.read_exact(&mut [0]).unwrap();
            assert_eq!((value(&freed_by_parent, "f"), value(&new, "f")), (1, 3));
        });
        let new = link(&engine, &ours);
        drop(freed_by_parent);
        churn(&ours, 2);
        writer.write_all(&[0]).unwrap();
        await_success(child);
        assert_eq!((value(&freed_by_child.unwrap(), "f"), value(&new, "f")), (1, 2));
    });
}

#[test]
fn a_fork_finds_no_lock_held() {
    alone(|| {
        let (engine, stop) = (Engine::new().unwrap(), AtomicBool::new(false));
        let compiled = engine.compile(constant("f", 8).replace("define", "define weak")).unwrap();
        let work = || assert_eq!(value(&link(&engine, &compiled), "f"), 8);
        work();
        thread::scope(|scope| {
            scope.spawn(|| std::iter::from_fn(|| (!stop.load(Relaxed)).then(work)).count());
            (0..20).for_each(|_| await_success(fork(work)));
            stop.store(true, Relaxed);
        });
    });
}
