//! What things cost on this machine. Under an emulator these figures say nothing about a board.

use std::time::{Duration, Instant};

use rvjit::prelude::*;
use rvjit::{CanaryMode, Cpu, Function, Options};

use crate::harts::rounds;
use crate::{Trial, Verdict};

pub const TRIALS: &[Trial] = &[
    ("time: compile and load a small loop", compiling),
    ("time: an empty parallel loop", parallel_loop),
    ("time: a call that fills a buffer", canaries),
    ("time: hashing, for each word", |time| on_each_cpu(time, hash)),
    ("time: x = a * x + b, for each float", |time| on_each_cpu(time, scale)),
    ("time: a load of eight bytes", loads),
];

/// How many elements a kernel takes; they fit in any first-level cache.
const LEN: usize = 1024;

type Kernel = fn(*mut u64, usize) -> u64;

/// The nanoseconds that `work` takes, in the best of many batches.
fn nanoseconds(time: Duration, mut work: impl FnMut()) -> f64 {
    const BATCH: u32 = 20;
    let batch = |_| {
        let start = Instant::now();
        (0..BATCH).for_each(|_| work());
        start.elapsed().as_nanos() as f64 / f64::from(BATCH)
    };
    rounds(time).map(batch).fold(f64::INFINITY, f64::min)
}

fn kernel(engine: &Engine, body: impl FnOnce(&Builder, Value, Value) -> Value) -> rvjit::Result<Function<Kernel>> {
    let f = engine.function::<Kernel>("kernel");
    let [data, len] = f.params();
    f.ret(body(&f, data, len));
    f.compile()
}

/// The nanoseconds that a kernel takes for each of `len` elements.
fn each(time: Duration, kernel: &Function<Kernel>, len: usize) -> f64 {
    let mut data = vec![0; LEN + 1];
    // SAFETY: every kernel stays within `len + 1` words.
    nanoseconds(time, || _ = unsafe { kernel.call(data.as_mut_ptr(), len) }) / len as f64
}

/// Times each case, with an equal share of the time.
fn row<T>(
    time: Duration,
    cases: &[(impl AsRef<str>, T)],
    measure: impl Fn(Duration, &T) -> rvjit::Result<f64>,
) -> rvjit::Result<Verdict> {
    let share = time / cases.len() as u32;
    let cell = |(name, case): &(_, T)| {
        let figure = measure(share, case)?;
        let (figure, unit) = if figure < 1e3 { (figure, "ns") } else { (figure / 1e3, "us") };
        Ok(format!("{figure:.2} {unit} {}", AsRef::<str>::as_ref(name)))
    };
    Ok(Verdict::Measured(cases.iter().map(cell).collect::<rvjit::Result<Vec<_>>>()?.join(", ")))
}

fn hash(f: &Builder, data: Value, len: Value) -> Value {
    let hash = f.variable(I64, 17);
    f.for_range(0, len, |f, i| f.set(hash, f.add(f.mul(f.rotate_left(hash, 13), 5), f.load_at(I64, data, i))));
    f.get(hash)
}

fn scale(f: &Builder, data: Value, len: Value) -> Value {
    f.for_range(0, len, |f, i| f.store_at(F32, data, i, f.fma(f.load_at(F32, data, i), 0.5, 1.0)));
    len
}

fn compiling(time: Duration) -> rvjit::Result<Verdict> {
    row(time, &[("on shared pages", true), ("on its own", false)], |time, &share_pages| {
        let (engine, mut outcome) = (Engine::with_options(Options { share_pages, ..Options::default() })?, Ok(()));
        let figure = nanoseconds(time, || outcome = outcome.clone().and(kernel(&engine, hash).map(drop)));
        outcome.map(|()| figure)
    })
}

fn parallel_loop(time: Duration) -> rvjit::Result<Verdict> {
    row(time, &[("static", Static), ("dynamic", Dynamic(1))], |time, &schedule| {
        let body = |f: &Builder, _, _| f.parallel_for(0, 64_i64).schedule(schedule).reduce(Add, |_, i| i);
        Ok(each(time, &kernel(&Engine::new()?, body)?, 1))
    })
}

fn canaries(time: Duration) -> rvjit::Result<Verdict> {
    row(time, &[("with a canary", CanaryMode::Auto), ("without", CanaryMode::Off)], |time, &canaries| {
        let engine = Engine::with_options(Options { canaries, ..Options::default() })?;
        let callee = engine.function::<fn(u64) -> u64>("callee");
        let (buffer, [index]) = (callee.buffer("buffer", CType::array(I64, 8)), callee.params());
        callee.store_at(I64.volatile(), buffer, index, index);
        callee.ret(callee.load_at(I64.volatile(), buffer, index));
        let callee = callee.compile()?;
        let caller = kernel(&engine, |f, _, len| {
            f.for_range(0, len, |f, i| _ = f.call(f.import_function(&callee), f.and(i, 7)));
            len
        })?;
        Ok(each(time, &caller, LEN))
    })
}

fn on_each_cpu(time: Duration, body: fn(&Builder, Value, Value) -> Value) -> rvjit::Result<Verdict> {
    let mut cpus = vec![Cpu::empty(), Cpu::native() - Cpu::V, Cpu::native()];
    cpus.dedup();
    row(time, &Vec::from_iter(cpus.into_iter().map(|cpu| (cpu.to_string(), cpu))), |time, &cpu| {
        Ok(each(time, &kernel(&Engine::with_options(Options { cpu, ..Options::default() })?, body)?, LEN))
    })
}

/// The last case claims an alignment that it lacks, to time what the core or the kernel does about that.
fn loads(time: Duration) -> rvjit::Result<Verdict> {
    let cases = [
        ("aligned", (0, I64.volatile())),
        ("in pieces", (1, I64.unaligned().volatile())),
        ("misaligned", (1, I64.volatile())),
    ];
    row(time, &cases, |time, &(offset, memory)| {
        let body = |f: &Builder, data, len| {
            let sum = f.variable(I64, 0);
            f.for_range(0, len, |f, i| f.set(sum, f.add(sum, f.load_at(memory, f.offset(data, offset), i))));
            f.get(sum)
        };
        Ok(each(time, &kernel(&Engine::new()?, body)?, LEN))
    })
}
