//! For each register, the points at which it is taken.

use std::hint::select_unpredictable;

use rvjit_abi::Register;

use super::liveness::Range;
use super::registers::COMPRESSIBLE;
use crate::index::Table;

/// Below this many points, scanning the words is as quick as keeping a summary of them.
const FEWEST_SUMMARISED: usize = 4096;

#[derive(Default)]
pub struct Occupancy {
    /// For each 64 points, a word for each register.
    words: Vec<[u64; 64]>,
    /// In a large routine, the same with a bit for each of those words, set unless the word is zero.
    summary: Vec<[u64; 64]>,
}

/// The first and the last word that a range touches, each with the range's bits in it.
#[inline]
fn ends(range: Range) -> [(usize, u64); 2] {
    let last = range.end - 1;
    [(range.start as usize / 64, u64::MAX << (range.start % 64)), (last as usize / 64, u64::MAX >> (63 - last % 64))]
}

/// Whether a register's bits are clear over a range, given a way to test the whole words within it.
#[inline]
fn is_clear(words: &[[u64; 64]], register: Register, range: Range, middle: impl FnOnce(Range) -> bool) -> bool {
    let [(first, head), (last, tail)] = ends(range);
    if first == last {
        return words[first][register.index()] & head & tail == 0;
    }
    words[first][register.index()] & head | words[last][register.index()] & tail == 0
        && (first + 1 == last || middle(Range { start: first as u32 + 1, end: last as u32 }))
}

fn are_zero(words: &[[u64; 64]], register: Register, indices: Range) -> bool {
    words[indices.start as usize..indices.end as usize].iter().all(|words| words[register.index()] == 0)
}

#[inline]
fn set(words: &mut [[u64; 64]], register: Register, range: Range) {
    let [(first, head), (last, tail)] = ends(range);
    if first == last {
        words[first][register.index()] |= head & tail;
    } else {
        words[first][register.index()] |= head;
        words[first + 1..last].iter_mut().for_each(|words| words[register.index()] = u64::MAX);
        words[last][register.index()] |= tail;
    }
}

impl Occupancy {
    pub fn reset(&mut self, points: usize) {
        self.words.reset(points / 64 + 1, [0; 64]);
        self.summary.reset(if points < FEWEST_SUMMARISED { 0 } else { points / (64 * 64) + 1 }, [0; 64]);
    }

    #[inline]
    pub fn is_taken(&self, register: Register, point: u32) -> bool {
        self.words[point as usize / 64][register.index()] >> (point % 64) & 1 != 0
    }

    /// The first of `candidates` that is free over `ranges`.
    #[inline]
    pub fn first_free(&self, candidates: impl IntoIterator<Item = Register>, ranges: &[Range]) -> Option<Register> {
        // The first word alone rules most of them out.
        let [(first, head), (last, tail)] = ends(ranges[0]);
        let (words, mask) = (&self.words[first], select_unpredictable(first == last, head & tail, head));
        candidates.into_iter().find(|&register| words[register.index()] & mask == 0 && self.is_free(register, ranges))
    }

    #[inline]
    pub fn is_free(&self, register: Register, ranges: &[Range]) -> bool {
        let middle = |words: Range| match &self.summary[..] {
            [] => are_zero(&self.words, register, words),
            summary => is_clear(summary, register, words, |groups| are_zero(summary, register, groups)),
        };
        ranges.iter().all(|&range| is_clear(&self.words, register, range, middle))
    }

    #[inline]
    pub fn take(&mut self, register: Register, ranges: &[Range]) {
        for &range in ranges {
            set(&mut self.words, register, range);
            self.summarise(register, range);
        }
    }

    #[inline]
    fn summarise(&mut self, register: Register, range: Range) {
        if !self.summary.is_empty() {
            set(&mut self.summary, register, Range { start: range.start / 64, end: range.end.div_ceil(64) });
        }
    }

    /// Takes one of the compressible registers from `lowest` up that is free over a range of at most 64 points:
    /// `preferred` if that is one, and otherwise the highest.
    #[inline]
    pub fn take_compressible(&mut self, preferred: Register, lowest: Register, range: Range) -> Option<Register> {
        let [(first, head), (last, tail)] = ends(range);
        let (head, tail) = select_unpredictable(first == last, (head & tail, 0), (head, tail));
        let [low, high] = [first, last].map(|word| &self.words[word][lowest.index()..][..COMPRESSIBLE]);
        let free = (0..COMPRESSIBLE).map(|index| u64::from(low[index] & head | high[index] & tail == 0) << index);
        let free = free.sum::<u64>() << lowest.index();
        let is_kept = free >> preferred.index() & 1 != 0;
        let register = select_unpredictable(is_kept, preferred, Register::new(free.checked_ilog2()?));
        self.words[first][register.index()] |= head;
        self.words[last][register.index()] |= tail;
        self.summarise(register, range);
        Some(register)
    }
}
