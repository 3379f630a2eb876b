//! For each register, the points at which it is taken.

use rvjit_abi::Register;

use super::liveness::Range;
use crate::index::Table;

#[derive(Default)]
pub struct Occupancy {
    /// For each 64 points, a word for each register.
    words: Vec<[u64; 64]>,
}

/// The first and the last word that a range touches, each with the range's bits in it.
#[inline]
fn ends(range: Range) -> [(usize, u64); 2] {
    let last = range.end - 1;
    [(range.start as usize / 64, u64::MAX << (range.start % 64)), (last as usize / 64, u64::MAX >> (63 - last % 64))]
}

impl Occupancy {
    pub fn reset(&mut self, points: usize) {
        self.words.reset(points / 64 + 1, [0; 64]);
    }

    #[inline]
    pub fn is_taken(&self, register: Register, point: u32) -> bool {
        self.words[point as usize / 64][register.index()] >> (point % 64) & 1 != 0
    }

    #[inline]
    pub fn is_free(&self, register: Register, ranges: &[Range]) -> bool {
        let word = |words: &[u64; 64]| words[register.index()];
        ranges.iter().all(|&range| {
            let [(first, head), (last, tail)] = ends(range);
            if first == last {
                return word(&self.words[first]) & head & tail == 0;
            }
            word(&self.words[first]) & head == 0
                && word(&self.words[last]) & tail == 0
                && self.words[first + 1..last].iter().all(|words| word(words) == 0)
        })
    }

    #[inline]
    pub fn take(&mut self, register: Register, ranges: &[Range]) {
        for &range in ranges {
            let [(first, head), (last, tail)] = ends(range);
            if first == last {
                self.words[first][register.index()] |= head & tail;
            } else {
                self.words[first][register.index()] |= head;
                self.words[first + 1..last].iter_mut().for_each(|words| words[register.index()] = u64::MAX);
                self.words[last][register.index()] |= tail;
            }
        }
    }

    /// Takes `preferred`, or else the first of `candidates`, that is free over a range of at most 64 points.
    #[inline]
    pub fn take_first(
        &mut self,
        preferred: Option<Register>,
        candidates: &[Register],
        range: Range,
    ) -> Option<Register> {
        let [(first, mut head), (last, mut tail)] = ends(range);
        if first == last {
            (head, tail) = (head & tail, 0);
        }
        let (low, high) = (&self.words[first], &self.words[last]);
        let is_free = |register: &Register| low[register.index()] & head | high[register.index()] & tail == 0;
        let register = preferred.filter(is_free).or_else(|| candidates.iter().copied().find(is_free))?;
        self.words[first][register.index()] |= head;
        self.words[last][register.index()] |= tail;
        Some(register)
    }
}
