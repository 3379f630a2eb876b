//! Dependences between iterations: `ordered` regions and doacross loops.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::Iterations;
use crate::settings::fatal;
use crate::sync::{AtomicU64, Signal};
use crate::team::Member;

/// Which iteration may enter its `ordered` region, counted through all of a team's ordered loops.
#[derive(Default)]
pub struct Turn {
    iteration: AtomicU64,
    /// Changes after `iteration`, which is too wide to be a signal itself.
    moved: Signal,
}

/// Where a member is in that count.
#[derive(Default)]
pub struct Ordered {
    loop_start: u64,
    loop_end: u64,
    iteration: u64,
    /// Whether this iteration has passed the turn on.
    passed: bool,
}

impl Ordered {
    pub fn begin_loop(&mut self, count: u64) {
        self.loop_start = self.loop_end;
        self.loop_end = self.loop_start.wrapping_add(count);
    }

    pub fn begin_chunk(&mut self, first: u64) {
        self.iteration = self.loop_start.wrapping_add(first);
    }
}

/// One loop of a doacross nest, with inclusive bounds.
#[repr(C)]
pub struct Dimension {
    lower: i64,
    upper: i64,
    step: i64,
}

/// A bit for each iteration of a doacross nest, set when the iteration has posted.
pub struct Doacross {
    loops: Vec<Iterations>,
    posted: Vec<Signal>,
}

impl Doacross {
    fn new(dimensions: &[Dimension]) -> Self {
        let iterations = |bounds: &Dimension| Iterations::new(bounds.lower.into(), bounds.upper.into(), bounds.step);
        let loops: Vec<_> = dimensions.iter().map(iterations).collect();
        let total = loops.iter().fold(1, |total: u64, iterations| total.saturating_mul(iterations.count));
        let words = total.div_ceil(Signal::BITS.into()) as usize;
        let mut posted = Vec::new();
        if posted.try_reserve_exact(words).is_err() {
            fatal(&format!("no memory to track the {total} iterations of a doacross loop"));
        }
        posted.resize_with(words, Signal::default);
        Self { loops, posted }
    }

    /// The word and the bit of an iteration, unless that lies outside the nest.
    ///
    /// # Safety
    /// `vector` holds a value for each loop.
    unsafe fn locate(&self, vector: *const i64) -> Option<(&Signal, u32)> {
        // SAFETY: the caller's promise.
        let vector = unsafe { std::slice::from_raw_parts(vector, self.loops.len()) };
        let mut index = 0;
        for (iterations, &value) in self.loops.iter().zip(vector) {
            let first = iterations.first as i64;
            let position = Iterations::new(first.into(), value.into(), iterations.step).count.checked_sub(1);
            index = index * iterations.count + position.filter(|&position| position < iterations.count)?;
        }
        let bits = u64::from(Signal::BITS);
        Some((&self.posted[(index / bits) as usize], 1 << (index % bits)))
    }
}

impl Member {
    /// Waits until all earlier iterations have left their `ordered` regions.
    pub fn begin_ordered(&self) {
        let (turn, iteration) = (&self.team().progress.turn, self.loops.borrow().ordered.iteration);
        if self.size > 1 {
            turn.moved.wait(|_| turn.iteration.load(Acquire) == iteration);
        }
    }

    pub fn end_ordered(&self) {
        let (turn, ordered) = (&self.team().progress.turn, &mut self.loops.borrow_mut().ordered);
        ordered.passed = true;
        turn.iteration.store(ordered.iteration.wrapping_add(1), Release);
        turn.moved.update(Signal::after);
    }

    /// Ends an iteration of an ordered loop, which takes its turn even if it skipped the region.
    pub fn end_ordered_iteration(&self) {
        if !self.loops.borrow().ordered.passed {
            self.begin_ordered();
            self.end_ordered();
        }
        let ordered = &mut self.loops.borrow_mut().ordered;
        ordered.passed = false;
        ordered.iteration = ordered.iteration.wrapping_add(1);
    }

    pub fn begin_doacross(&self, dimensions: &[Dimension]) {
        self.loops.borrow_mut().doacross = (self.size > 1).then(|| self.collect(|| Doacross::new(dimensions)));
    }

    pub fn end_doacross(&self) {
        self.loops.borrow_mut().doacross = None;
    }

    /// Waits until an iteration has posted.
    ///
    /// # Safety
    /// `vector` holds a value for each loop of the nest.
    pub unsafe fn await_iteration(&self, vector: *const i64) {
        // SAFETY: the caller's promise.
        if let Some((word, bit)) = self.loops.borrow().doacross.as_ref().and_then(|nest| unsafe { nest.locate(vector) })
        {
            word.wait(|bits| bits & bit != 0);
        }
    }

    /// # Safety
    /// As for `await_iteration`.
    pub unsafe fn post_iteration(&self, vector: *const i64) {
        // SAFETY: the caller's promise.
        if let Some((word, bit)) = self.loops.borrow().doacross.as_ref().and_then(|nest| unsafe { nest.locate(vector) })
        {
            word.update(|bits| bits | bit);
        }
    }
}
