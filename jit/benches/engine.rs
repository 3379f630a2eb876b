//! Times the life of code on a warm engine: installing, redefining, lazy entry, and loading saved modules.
//!
//! `cargo bench -p rvjit --all-features --bench engine -- [FILE.ll...]` runs on any host. Only a RISC-V one flushes
//! instruction caches, and only there are calls timed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rvjit::prelude::*;
use rvjit::{Compiled, Function, Options};

type Sample = fn(*const i64, i64) -> i64;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.store(ALLOCATIONS.load(Relaxed) + 1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A loop of about twenty instructions.
fn sample(engine: &Engine, name: &str) -> FunctionBuilder<Sample> {
    let f = engine.function::<Sample>(name);
    let ([data, len], hash) = (f.params(), f.variable(I64, 17));
    f.for_range(0, len, |f, i| {
        let x = f.load_at(I64, data, i);
        let mixed = f.xor(f.mul(hash, 31), f.add(x, f.shr_unsigned(hash, 7)));
        f.set(hash, f.select(f.lt(x, 0), f.sub(mixed, i), f.or(mixed, 1)));
    });
    f.ret(f.and(hash, 0xffff));
    f
}

/// The mean time of `work` in the best of several batches, which other work on the machine disturbs least.
fn best(batches: u32, size: u32, mut work: impl FnMut()) -> Duration {
    let batch = |_| {
        let start = Instant::now();
        (0..size).for_each(|_| work());
        start.elapsed() / size
    };
    (0..batches).map(batch).min().unwrap_or_default()
}

fn row(name: &str, mut work: impl FnMut()) {
    let time = best(200, 100, &mut work);
    let before = ALLOCATIONS.load(Relaxed);
    work();
    println!("{name:<44} {:>8} ns {:>4} allocations", time.as_nanos(), ALLOCATIONS.load(Relaxed) - before);
}

fn footprint() -> String {
    let pages = fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().to_owned();
    format!("{pages} resident pages, {} mappings", fs::read_to_string("/proc/self/maps").unwrap().lines().count())
}

fn lifetime(engine: &Engine) -> rvjit::Result<()> {
    let cycle = || drop(sample(engine, "sample").compile().unwrap());
    row("build, compile, install and drop", cycle);

    let first = sample(engine, "slot").with(Attribute::Redefinable).compile()?;
    let body = sample(engine, "body").compile()?;
    row("build, compile and redefine", || drop(sample(engine, "slot").with(Attribute::Redefinable).compile().unwrap()));
    row("redefine with a compiled body", || first.redefine(&body).unwrap());
    // SAFETY: nothing has been called.
    unsafe { engine.retired().free() };

    let lazy = || {
        let body = body.clone();
        engine.lazy("lazy", move |_| Ok(body.clone())).unwrap()
    };
    row("declare a lazy function and drop it", || drop(lazy()));
    row("the same, and give it a compiled body", || lazy().prepare().unwrap());
    if cfg!(target_arch = "riscv64") {
        // SAFETY: with no elements it reads nothing.
        let call = |function: &Function<Sample>| _ = unsafe { function.call(std::ptr::null(), 0) };
        row("the same, through its first call", || call(&lazy()));
        row("call", || call(&body));
        row("call through a slot", || call(&first));
    }

    for cycles in [100_000, 1_000_000] {
        (0..cycles).for_each(|_| cycle());
        println!("after {cycles:>7} more cycles: {}", footprint());
    }
    Ok(())
}

fn saved(engine: &Engine, path: &str) -> rvjit::Result<()> {
    let (text, file) = (fs::read(path).unwrap(), tempfile::NamedTempFile::new().unwrap());
    engine.compile(&text)?.save(file.path(), "key")?;
    // SAFETY: whoever names a file vouches for its constructors.
    let link = |compiled: rvjit::Result<Compiled>| drop(unsafe { engine.link([compiled.unwrap()]) }.unwrap());
    let compiling = best(5, 1, || link(engine.compile(&text)));
    let loading = best(20, 1, || link(Compiled::open(file.path(), "key")));
    let ratio = compiling.div_duration_f64(loading);
    println!("{path}: {compiling:.2?} from text, {loading:.2?} from a saved module, {ratio:.0} times faster");
    Ok(())
}

fn main() -> rvjit::Result<()> {
    let engine = Engine::with_options(Options { link_anywhere: true, jobs: 1, ..Options::default() })?;
    let files: Vec<_> = std::env::args().filter(|argument| argument.ends_with(".ll")).collect();
    if files.is_empty() { lifetime(&engine) } else { files.iter().try_for_each(|path| saved(&engine, path)) }
}
