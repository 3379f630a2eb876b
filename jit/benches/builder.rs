//! Times the builder, the verifier and a whole compile of built code, per IR instruction, on a warm engine.
//!
//! `cargo bench -p rvjit --all-features --bench builder` runs on any host: it loads the code but never calls it.

use std::time::{Duration, Instant};

use rvjit::Options;
use rvjit::internals::Verifier;
use rvjit::internals::{Cfg, Dominators, text};
use rvjit::prelude::*;

/// What a front end might make of a function with this many loops.
fn build(engine: &Engine, loops: i64) -> FunctionBuilder<fn(*mut i32, i64) -> i64> {
    let f = engine.function::<fn(*mut i32, i64) -> i64>("sample");
    let ([data, len], total) = (f.params(), f.variable(I64, 0));
    let report = f.import::<fn(i64) -> i64>("labs");
    for number in 0..loops {
        let hash = f.variable(I32, number as i32);
        f.for_range(0, len, |f, i| {
            let x = f.load_at(I32, data, i);
            f.set(hash, f.xor(f.mul(hash, 31), f.add(x, f.shr_unsigned(hash, 7))));
            f.if_then(f.lt(x, 0), |f| f.store_at(I32, data, i, f.and(f.sub(hash, x), 0xffff)))
                .otherwise(|f| f.set(total, f.add(total, f.convert(I64, x))));
        });
        f.set(total, f.call(report, f.add(total, f.convert_unsigned(I64, hash))));
    }
    f.ret(total);
    f
}

/// The least of many times, which other work on the machine disturbs least.
fn least<const N: usize>(rounds: i64, mut measure: impl FnMut() -> [Duration; N]) -> [Duration; N] {
    let lesser = |best: [Duration; N], next: [Duration; N]| std::array::from_fn(|index| best[index].min(next[index]));
    (0..rounds).map(|_| measure()).fold([Duration::MAX; N], lesser)
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn main() -> rvjit::Result<()> {
    let engine = Engine::with_options(Options { link_anywhere: true, ..Options::default() })?;
    println!("instructions  build  verify  compile and load  (ns per instruction)");
    for loops in [1, 10, 100, 10_000] {
        let module = text::read(build(&engine, loops).ir()?.as_bytes())?;
        let function = &module.functions.raw[0];
        let count: u32 = function.blocks.iter().map(|block| block.params.len + block.body.len + 1).sum();
        let (mut verifier, mut cfg, mut dominators) = (Verifier::default(), Cfg::default(), Dominators::default());
        let [building, compiling, verifying, analysing] = least(5 + 20_000 / loops, || {
            let mut built = None;
            [
                time(|| built = Some(build(&engine, loops))),
                time(|| drop(built.map(|f| f.compile().unwrap()))),
                time(|| verifier.check(function, &module.declarations, &mut cfg, &mut dominators).unwrap()),
                time(|| {
                    cfg.analyse(function);
                    dominators.analyse(&cfg);
                }),
            ]
        });
        let times = [building, verifying.saturating_sub(analysing), compiling];
        let [build, verify, compile] = times.map(|time| time.as_nanos() as f64 / f64::from(count));
        println!("{count:12} {build:6.1} {verify:7.1} {compile:17.1}");
    }
    Ok(())
}
