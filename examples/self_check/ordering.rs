//! Litmus tests: two harts run compiled code against each other, and look for an outcome that its orderings forbid.
//! The same tests with relaxed accesses show how often this machine reorders, and so what a pass is worth.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering as Host;
use std::time::Duration;

use rvjit::Function;
use rvjit::builder::Ordering::*;
use rvjit::prelude::*;

use crate::harts::{self, Meeting, rounds, together};
use crate::{Trial, Verdict};
use Step::*;

pub const TRIALS: &[Trial] = &[
    ("ordering: message, relaxed", |time| message(Store(Relaxed), None, Load(Relaxed)).observe(time)),
    ("ordering: message, release and acquire", |time| message(Store(Release), None, Load(Acquire)).forbid(time)),
    ("ordering: message, swap and acquire", |time| message(Swap(Release), None, Load(Acquire)).forbid(time)),
    ("ordering: message, fences", |time| message(Store(Relaxed), Some(AcquireRelease), Load(Relaxed)).forbid(time)),
    ("ordering: store buffer, relaxed", |time| store_buffer(Relaxed, None).observe(time)),
    ("ordering: store buffer, sequential", |time| store_buffer(Sequential, None).forbid(time)),
    ("ordering: store buffer, fences", |time| store_buffer(Relaxed, Some(Sequential)).forbid(time)),
    ("ordering: atomics on neighbouring bytes", neighbours),
    ("ordering: parallel loops in a chain", parallel_loops),
];

/// An access to a word that starts as zero. What is written is one.
#[derive(Clone, Copy)]
enum Step {
    Load(Ordering),
    Store(Ordering),
    Swap(Ordering),
}

/// One hart takes its first step on `x` and its second on `y`, and the other the other way round.
struct Litmus {
    sides: [[Step; 2]; 2],
    /// What comes between the two steps.
    fence: Option<Ordering>,
    /// What each side has loaded, a bit for each step, if some steps were reordered.
    reordered: [u64; 2],
}

/// The flag is seen, but not the data that was written before it.
fn message(send: Step, fence: Option<Ordering>, receive: Step) -> Litmus {
    Litmus { sides: [[Store(Relaxed), send], [receive, Load(Relaxed)]], fence, reordered: [0b00, 0b01] }
}

/// Each writes its word and then reads the other's, and neither sees a write.
fn store_buffer(ordering: Ordering, fence: Option<Ordering>) -> Litmus {
    Litmus { sides: [[Store(ordering), Load(ordering)]; 2], fence, reordered: [0b00, 0b00] }
}

/// A word on a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Line(AtomicU64);

type Side = fn(*mut u64, *mut u64) -> u64;

impl Litmus {
    fn forbid(&self, time: Duration) -> rvjit::Result<Verdict> {
        Ok(self.run(time)?.map_or(Verdict::Skipped, |[seen, tries]| Verdict::of(seen, tries, "races")))
    }

    fn observe(&self, time: Duration) -> rvjit::Result<Verdict> {
        let report =
            |[seen, tries]: [u64; 2]| Verdict::Measured(format!("{seen} reordered in {tries} races, as is allowed"));
        Ok(self.run(time)?.map_or(Verdict::Skipped, report))
    }

    fn compile(&self, [first, second]: [Step; 2]) -> rvjit::Result<Function<Side>> {
        let f = Engine::new()?.function::<Side>("side");
        let take = |step, address| {
            match step {
                Load(ordering) => return f.atomic_load(I64, address, ordering),
                Store(ordering) => f.atomic_store(I64, address, 1, ordering),
                Swap(ordering) => _ = f.atomic(AtomicOp::Swap, I64, address, 1, ordering),
            }
            f.constant(I64, 0)
        };
        let [x, y] = f.params();
        let low = take(first, x);
        self.fence.into_iter().for_each(|ordering| f.fence(ordering));
        f.ret(f.or(low, f.shl(take(second, y), 1)));
        f.compile()
    }

    /// Races the first hart against each other in turn. Gives the number of reorderings, and of races.
    fn run(&self, time: Duration) -> rvjit::Result<Option<[u64; 2]>> {
        let [first, others @ ..] = &harts::allowed()[..] else { return Ok(None) };
        let sides = [self.compile(self.sides[0])?, self.compile(self.sides[1])?];
        let races = others.iter().map(|&other| self.race(&sides, [*first, other], time / others.len() as u32));
        Ok(races.reduce(|total, next| [total[0] + next[0], total[1] + next[1]]))
    }

    fn race(&self, sides: &[Function<Side>; 2], harts: [usize; 2], time: Duration) -> [u64; 2] {
        // Several races follow each meeting, so that the harts drift past each other.
        let [words, loaded] = <[[[Line; 2]; 16]; 2]>::default();
        let play = |side: usize| {
            for (words, loaded) in words.iter().zip(&loaded) {
                // SAFETY: it makes atomic accesses to the two words.
                let bits = unsafe { sides[side].call(words[side].0.as_ptr(), words[1 - side].0.as_ptr()) };
                loaded[side].0.store(bits, Host::Relaxed);
            }
        };
        let lead = |meeting: &Meeting| {
            rounds(time).fold([0, 0], |[seen, tries], _| {
                words.iter().flatten().for_each(|word| word.0.store(0, Host::Relaxed));
                meeting.meet();
                play(0);
                meeting.meet();
                let outcomes = loaded.iter().map(|pair| pair.each_ref().map(|bits| bits.0.load(Host::Relaxed)));
                [
                    seen + outcomes.filter(|&outcome| outcome == self.reordered).count() as u64,
                    tries + words.len() as u64,
                ]
            })
        };
        together(&harts, lead, |meeting, _| {
            while meeting.meet() {
                play(1);
                meeting.meet();
            }
        })
    }
}

/// Every hart counts in each byte of one word, which takes reserved loads that the others keep breaking.
fn neighbours(time: Duration) -> rvjit::Result<Verdict> {
    let harts @ [_, _, ..] = &harts::allowed()[..] else { return Ok(Verdict::Skipped) };
    const STEPS: usize = 101;
    let f = Engine::new()?.function::<fn(*mut u64)>("count");
    let [word] = f.params();
    f.for_range(0, 8 * STEPS, |f, i| _ = f.atomic(AtomicOp::Add, I8, f.offset(word, f.and(i, 7)), 1, Relaxed));
    f.ret(());
    let (count, word) = (f.compile()?, AtomicU64::new(0));
    // SAFETY: it makes atomic accesses within the word, and the host looks only between meetings.
    let play = || unsafe { count.call(word.as_ptr()) };
    let lead = |meeting: &Meeting| {
        rounds(time).fold([0, 0], |[wrong, _], round| {
            meeting.meet();
            play();
            meeting.meet();
            [wrong + u64::from(word.swap(0, Host::Relaxed).to_ne_bytes() != [(STEPS * harts.len()) as u8; 8]), round]
        })
    };
    let [wrong, tries] = together(harts, lead, |meeting, _| {
        while meeting.meet() {
            play();
            meeting.meet();
        }
    });
    Ok(Verdict::of(wrong, tries, "rounds"))
}

/// Each loop reads, from the far end, the plain stores that other threads made in the loop before it.
fn parallel_loops(time: Duration) -> rvjit::Result<Verdict> {
    const LEN: usize = 4096;
    if harts::allowed().len() < 2 {
        return Ok(Verdict::Skipped);
    }
    let f = Engine::new()?.function::<fn(*mut u64, u64) -> u64>("chain");
    let [data, round] = f.params();
    f.parallel_for(0, LEN).run(|f, i| f.store_at(I64, data, i, round));
    let is_stale = |f: &Builder, i| f.convert_unsigned(I64, f.ne(f.load_at(I64, data, f.sub(LEN - 1, i)), round));
    f.ret(f.parallel_for(0, LEN).schedule(Dynamic(64)).reduce(Add, is_stale));
    let (chain, mut data) = (f.compile()?, vec![0; LEN]);
    // SAFETY: it stays within `LEN` words.
    let step = |[wrong, _]: [u64; 2], round| [wrong + unsafe { chain.call(data.as_mut_ptr(), round) }, round];
    let [wrong, tries] = rounds(time).fold([0, 0], step);
    Ok(Verdict::of(wrong, tries * LEN as u64, "loads"))
}
