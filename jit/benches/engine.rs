//! Measures the life of code on a warm engine: installing, redefining, lazy entry, guards, and loading saved modules.
//!
//! `cargo bench -p rvjit --all-features --bench engine -- [FILE.ll...]` runs on any host. Only a RISC-V one flushes
//! instruction caches, and only there are calls measured. With `--count` it marks spans for `bench/rvcount` instead of
//! timing them, as `bench/run engine` asks.

use std::cell::Cell;
use std::fs;
use std::time::Duration;

use rvjit::prelude::*;
use rvjit::{Compiled, Context, Function, Options, Result};

type Sample = fn(*const i64, i64) -> i64;
type Unary = fn(i64) -> i64;
type Exit = fn(*const u64, usize) -> i64;

/// How often a compiled loop repeats what is measured.
const ROUNDS: u32 = 1000;

struct Meter {
    counting: bool,
    /// How many times each piece of work is done.
    runs: usize,
}

impl Meter {
    /// Measures `work`, which does something `times` times, but not `prepare` or the dropping of what it gives.
    fn row<T, U>(&self, name: &str, times: u32, mut prepare: impl FnMut() -> T, mut work: impl FnMut(T) -> U) -> f64 {
        let label = format!("{times} {name}");
        let once = |_| {
            let input = prepare();
            let start = self.mark("-");
            let _output = work(input);
            self.mark(&label) - start
        };
        let mut spans: Vec<_> = (0..self.runs).map(once).collect();
        spans.sort();
        let median = spans[self.runs / 2].as_nanos() as f64 / f64::from(times);
        if !self.counting {
            println!("{name:<52} {median:>12.1} ns");
        }
        median
    }

    /// Ends a span of `bench/rvcount`, or else gives the processor time of this thread.
    fn mark(&self, label: &str) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: each call gets the memory that it is told of.
        unsafe {
            if self.counting {
                libc::write(-1, label.as_ptr().cast(), label.len());
            } else {
                libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
            }
        }
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

fn engine(options: Options) -> Result<Engine> {
    Engine::with_options(Options { link_anywhere: true, jobs: 1, ..options })
}

/// A loop of about twenty instructions. `builder.c` builds the same.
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

fn lifetime(meter: &Meter) -> Result<()> {
    let engine = &engine(Options::default())?;
    let compile = |f: FunctionBuilder<Sample>| f.compile().unwrap();
    // Compiling is what hands a builder's buffers on to the next.
    let built = Cell::new(None);
    meter.row("Build a small loop", 1, || drop(built.take().map(compile)), |()| built.set(Some(sample(engine, "a"))));
    meter.row("Compile and install it", 1, || sample(engine, "a"), compile);
    meter.row("Drop it", 1, || compile(sample(engine, "a")), drop);

    let (slot, body) =
        (sample(engine, "slot").with(Attribute::Redefinable).compile()?, sample(engine, "body").compile()?);
    meter.row(
        "Compile it as a new body of its name",
        1,
        || sample(engine, "slot").with(Attribute::Redefinable),
        compile,
    );
    meter.row("Redefine with a compiled body", 1, || (), |()| slot.redefine(&body).unwrap());

    let lazy = |body: Function<Sample>| engine.lazy("lazy", move |_| Ok(body.clone())).unwrap();
    meter.row("Declare a lazy function", 1, || body.clone(), lazy);
    if cfg!(target_arch = "riscv64") {
        // SAFETY: with no elements it reads nothing.
        let call = |function: Function<Sample>| (unsafe { function.call(std::ptr::null(), 0) }, function);
        meter.row("Its first call, without compiling", 1, || lazy(body.clone()), call);
    }
    Ok(())
}

/// What one round of a compiled loop costs, with each of several things in it.
fn loops(meter: &Meter) -> Result<()> {
    extern "C" fn leave(_words: *const u64, count: usize) -> i64 {
        count as i64
    }
    let engine = engine(Options { pin_context: true, ..Options::default() })?;
    let row = |name: &str, step: &dyn Fn(&Builder, Value) -> Value| {
        let f = engine.function::<Unary>("rounds");
        let total = f.variable(I64, 0);
        f.for_range(0, f.params()[0], |f, i| f.set(total, step(f, f.opaque(f.xor(total, i)))));
        f.ret(total);
        let (rounds, context) = (f.compile()?, Context::new(()));
        // SAFETY: it only computes.
        meter.row(name, ROUNDS, || (), |()| unsafe { rounds.call_in(&context, ROUNDS.into()) }.unwrap());
        Ok(())
    };
    let exit = engine.exit("exit", leave as extern "C" fn(_, _) -> _)?;
    let guard = |f: &Builder, holds: Value, x: Value| f.guard(holds, f.import::<Exit>("exit"), [x; 4]);

    row("A round of a loop", &|_, x| x)?;
    row("  with a guard that holds", &|f, x| (guard(f, f.ge(x, 0), x), x).1)?;
    row("  with a poll", &|f, x| (f.poll(), x).1)?;
    let identity = engine.function::<Unary>("plain");
    identity.ret(identity.params());
    let plain = identity.compile()?;
    let slot = engine.lazy("slot", {
        let plain = plain.clone();
        move |_| Ok(plain.clone())
    })?;
    row("  with a call", &|f, x| f.call(f.import_function(&plain), x))?;
    row("  with a call through a slot", &|f, x| f.call(f.import_function(&slot), x))?;

    let failing = engine.function::<Unary>("failing");
    let [x] = failing.params();
    guard(&failing, failing.lt(x, 0), x);
    failing.ret(x);
    let failing = failing.compile()?;
    row("  with a call whose guard hands the host four values", &|f, x| f.call(f.import_function(&failing), x))?;
    let linked = engine.function::<Exit>("linked");
    linked.ret(linked.params()[1]);
    exit.redefine(&linked.compile()?)?;
    row("  the same, with its exit linked to compiled code", &|f, x| f.call(f.import_function(&failing), x))
}

fn footprints() -> Result<()> {
    let engine = engine(Options::default())?;
    for cycles in [100_000, 1_000_000] {
        (0..cycles).try_for_each(|_| sample(&engine, "sample").compile().map(drop))?;
        let [memory, mappings] = ["/proc/self/statm", "/proc/self/maps"].map(|path| fs::read_to_string(path).unwrap());
        let (pages, mappings) = (memory.split(' ').nth(1).unwrap(), mappings.lines().count());
        println!("after {cycles:>7} more compile-and-drop cycles: {pages} resident pages, {mappings} mappings");
    }
    Ok(())
}

/// Both ways start from a file, and end with a module that is linked.
fn saved(meter: &Meter, path: &str) -> Result<()> {
    let (engine, file) = (engine(Options::default())?, tempfile::NamedTempFile::new().unwrap());
    let compile = || engine.compile(fs::read(path).unwrap());
    compile()?.save(file.path(), "key")?;
    // SAFETY: whoever names a file vouches for its constructors.
    let link = |compiled: Result<Compiled>| unsafe { engine.link([compiled.unwrap()]) }.unwrap();
    let name = path.rsplit('/').next().unwrap_or(path);
    let compiling = meter.row(&format!("{name} from text"), 1, || (), |()| link(compile()));
    let loading = meter.row(&format!("{name} saved"), 1, || (), |()| link(Compiled::open(file.path(), "key")));
    if !meter.counting {
        println!("{:>65.1} times faster", compiling / loading);
    }
    Ok(())
}

fn main() -> Result<()> {
    let counting = std::env::args().any(|argument| argument == "--count");
    let files: Vec<_> = std::env::args().filter(|argument| argument.ends_with(".ll")).collect();
    if !files.is_empty() {
        return files.iter().try_for_each(|path| saved(&Meter { counting, runs: if counting { 1 } else { 7 } }, path));
    }
    let meter = Meter { counting, runs: if counting { 21 } else { 10_001 } };
    lifetime(&meter)?;
    if cfg!(target_arch = "riscv64") {
        loops(&meter)?;
    }
    if counting { Ok(()) } else { footprints() }
}
