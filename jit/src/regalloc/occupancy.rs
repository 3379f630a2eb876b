//! For each register, the points at which it is taken.

use rvjit_abi::Register;

use super::liveness::Range;
use crate::index::Table;

#[derive(Default)]
pub struct Occupancy {
    /// One bitmap of `stride` words after another.
    words: Vec<u64>,
    stride: usize,
}

/// The first and the last word that a range touches, each with the range's bits in it.
#[inline]
fn ends(range: Range) -> [(usize, u64); 2] {
    let last = range.end - 1;
    [(range.start as usize / 64, u64::MAX << (range.start % 64)), (last as usize / 64, u64::MAX >> (63 - last % 64))]
}

impl Occupancy {
    pub fn reset(&mut self, points: usize) {
        self.stride = points / 64 + 1;
        self.words.reset(64 * self.stride, 0);
    }

    #[inline]
    pub fn is_taken(&self, register: Register, point: u32) -> bool {
        self.words[register.index() * self.stride + point as usize / 64] >> (point % 64) & 1 != 0
    }

    #[inline]
    pub fn is_free(&self, register: Register, ranges: &[Range]) -> bool {
        let words = &self.words[register.index() * self.stride..];
        ranges.iter().all(|&range| {
            let [(first, head), (last, tail)] = ends(range);
            if first == last {
                return words[first] & head & tail == 0;
            }
            words[first] & head == 0 && words[last] & tail == 0 && words[first + 1..last].iter().all(|&word| word == 0)
        })
    }

    #[inline]
    pub fn take(&mut self, register: Register, ranges: &[Range]) {
        let words = &mut self.words[register.index() * self.stride..];
        for &range in ranges {
            let [(first, head), (last, tail)] = ends(range);
            if first == last {
                words[first] |= head & tail;
            } else {
                words[first] |= head;
                words[first + 1..last].fill(u64::MAX);
                words[last] |= tail;
            }
        }
    }
}
