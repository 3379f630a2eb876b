//! One hart compiles and all the others call at once. A new function shares a cache line with the last, or takes
//! an old one's place, so a missed flush gives an old answer or an illegal instruction.

use std::collections::HashSet;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::Duration;

use rvjit::prelude::*;
use rvjit::{Function, Options};

use crate::harts::{self, rounds, together};
use crate::{Trial, Verdict};

pub const TRIALS: &[Trial] = &[
    ("flush: new code on shared pages", |time| new_code(time, true)),
    ("flush: new code on its own pages", |time| new_code(time, false)),
    ("flush: redefinition during calls", redefinition),
];

fn constant(engine: &Engine, number: u64, attribute: Attribute) -> rvjit::Result<Function<fn() -> u64>> {
    let f = engine.function::<fn() -> u64>("constant").with(attribute);
    f.ret(number);
    f.compile()
}

/// Uses up space in the heap without running anything, so that it comes round to code that the caches still hold.
fn fill(engine: &Engine) -> rvjit::Result<()> {
    let module = engine.module();
    module.data("filler", Data::new(vec![1; 15 << 10]));
    module.compile().map(drop)
}

fn new_code(time: Duration, share_pages: bool) -> rvjit::Result<Verdict> {
    let harts @ [_, _, ..] = &harts::allowed()[..] else { return Ok(Verdict::Skipped) };
    let engine = Engine::with_options(Options { share_pages, ..Options::default() })?;
    let (entry, wrong, mut addresses) = (AtomicPtr::default(), AtomicU64::new(0), HashSet::new());
    let call = |expected| {
        // SAFETY: the function has this type, and lives until all have met again.
        let function: extern "C" fn() -> u64 = unsafe { std::mem::transmute::<*mut u8, _>(entry.load(Acquire)) };
        wrong.fetch_add((function() != expected).into(), Relaxed);
    };
    let lead = |meeting: &harts::Meeting| {
        rounds(time).try_fold(0, |_, round| {
            if round % 4 == 0 {
                fill(&engine)?;
            }
            let function = constant(&engine, round, Attribute::Private)?;
            addresses.insert(function.address() as usize);
            entry.store(function.address().cast_mut(), Release);
            meeting.meet();
            call(round);
            meeting.meet();
            Ok::<_, rvjit::Error>(round)
        })
    };
    let count = together(harts, lead, |meeting, _| {
        for round in (1..).take_while(|_| meeting.meet()) {
            call(round);
            meeting.meet();
        }
    })?;
    Ok(Verdict::of(wrong.into_inner(), count, &format!("functions at {} addresses", addresses.len())))
}

fn redefinition(time: Duration) -> rvjit::Result<Verdict> {
    let harts @ [_, _, ..] = &harts::allowed()[..] else { return Ok(Verdict::Skipped) };
    let engine = Engine::new()?;
    let function = constant(&engine, 0, Attribute::Redefinable)?;
    let (published, wrong) = (AtomicU64::new(0), AtomicU64::new(0));
    let redefine =
        |version| constant(&engine, version, Attribute::Redefinable).map(|_| published.store(version, Release));
    let lead = |_: &_| rounds(time).try_for_each(redefine);
    together(harts, lead, |meeting, _| {
        while meeting.goes_on() {
            let least = published.load(Acquire);
            // SAFETY: it only gives a number, and no old body is freed.
            if unsafe { function.call() } < least {
                wrong.fetch_add(1, Relaxed);
            }
        }
    })?;
    Ok(Verdict::of(wrong.into_inner(), published.into_inner(), "versions"))
}
