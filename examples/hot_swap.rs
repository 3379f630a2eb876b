//! Redefines a function thousands of times while other threads call it, and frees the old bodies as it goes.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use rvjit::Function;
use rvjit::prelude::*;

const VERSIONS: i64 = 3000;
const BATCH: i64 = 1000;

type Unary = fn(i64) -> i64;

/// Compiles `scale`, or replaces it if it exists.
fn define_scale(engine: &Engine, factor: i64) -> rvjit::Result<Function<Unary>> {
    let f = engine.function::<Unary>("scale").with(Attribute::Redefinable);
    f.ret(f.mul(f.params()[0], factor));
    f.compile()
}

/// Compiled once: the sum of `scale(1)`, so many times over.
fn define_sum(engine: &Engine) -> rvjit::Result<Function<Unary>> {
    let f = engine.function::<Unary>("sum");
    let (scale, total) = (f.import::<Unary>("scale"), f.variable(I64, 0));
    f.for_range(0, f.params()[0], |f, _| f.set(total, f.add(total, f.call(scale, 1))));
    f.ret(total);
    f.compile()
}

/// Calls `sum` until it is told to stop, and counts each time that it is back outside compiled code.
fn work(sum: &Function<Unary>, returns: &AtomicU64, stop: &AtomicBool) {
    let mut last = 0;
    while !stop.load(Acquire) {
        // SAFETY: it only computes.
        let total = unsafe { sum.call(100) };
        assert!((last..=100 * VERSIONS).contains(&total), "versions only go up");
        last = total;
        returns.fetch_add(1, AcqRel);
    }
}

/// Frees the bodies that have been replaced so far.
fn reclaim(engine: &Engine, workers: &[AtomicU64]) {
    let retired = engine.retired();
    for returns in workers {
        // Unlike a load, this orders the redefinitions before the worker's next call.
        let before = returns.fetch_add(0, AcqRel);
        while returns.load(Acquire) == before {
            thread::yield_now();
        }
    }
    // SAFETY: each worker has been outside compiled code since the bodies were taken.
    unsafe { retired.free() };
}

fn main() -> rvjit::Result<()> {
    let engine = Engine::new()?;
    let (_scale, sum) = (define_scale(&engine, 0)?, define_sum(&engine)?);
    let (workers, stop) = ([const { AtomicU64::new(0) }; 2], AtomicBool::new(false));
    let redefine = |version| {
        drop(define_scale(&engine, version)?);
        if version % BATCH == 0 {
            let before = engine.memory_used();
            reclaim(&engine, &workers);
            println!("version {version}: {before} bytes of code, and {} without the old bodies", engine.memory_used());
        }
        Ok::<(), rvjit::Error>(())
    };
    thread::scope(|scope| {
        for returns in &workers {
            scope.spawn(|| work(&sum, returns, &stop));
        }
        let outcome = (1..=VERSIONS).try_for_each(redefine);
        stop.store(true, Release);
        outcome
    })?;

    let calls: u64 = workers.iter().map(|returns| 100 * returns.load(Acquire)).sum();
    // SAFETY: it only computes.
    println!("the workers made {calls} calls meanwhile; the last version gives {}", unsafe { sum.call(1) });
    Ok(())
}
