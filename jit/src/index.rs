//! Typed `u32` indices, and the reuse of the tables that they index.

use index_vec::{Idx, IndexVec};

/// Defines index types, each with a `NONE` that indexes nothing.
macro_rules! index_types {
    ($($(#[$doc:meta])* $visibility:vis struct $name:ident = $prefix:literal;)*) => {$(
        index_vec::define_index_type! {
            $(#[$doc])*
            $visibility struct $name = u32;
            DISABLE_MAX_INDEX_CHECK = true;
            DEFAULT = Self::NONE;
            DEBUG_FORMAT = concat!($prefix, "{}");
        }

        impl $name {
            /// Stands where there is none.
            pub const NONE: Self = Self::from_raw_unchecked(u32::MAX);
        }
    )*};
}

/// A table that keeps its memory from one function to the next.
pub trait Table<T> {
    /// Makes it `len` copies of `value`.
    fn reset(&mut self, len: usize, value: T);
}

impl<T: Clone> Table<T> for Vec<T> {
    #[inline]
    fn reset(&mut self, len: usize, value: T) {
        self.clear();
        self.resize(len, value);
    }
}

impl<I: Idx, T: Clone> Table<T> for IndexVec<I, T> {
    #[inline]
    fn reset(&mut self, len: usize, value: T) {
        self.raw.reset(len, value);
    }
}

/// Finds the indices that pass a test, in order. It tests 64 at a time, so that no branch depends on a single one.
#[derive(Default)]
pub struct Sieve {
    tested: usize,
    passed: u64,
}

impl Sieve {
    const BATCH: usize = u64::BITS as usize;

    #[inline(always)]
    pub fn next(&mut self, len: usize, test: impl Fn(usize) -> bool) -> Option<usize> {
        while self.passed == 0 {
            if self.tested >= len {
                return None;
            }
            let batch = self.tested..len.min(self.tested + Self::BATCH);
            self.passed = batch.rev().fold(0, |passed, index| passed << 1 | u64::from(test(index)));
            self.tested += Self::BATCH;
        }
        let index = self.tested - Self::BATCH + self.passed.trailing_zeros() as usize;
        self.passed &= self.passed - 1;
        Some(index)
    }
}

#[test]
fn a_sieve_agrees_with_a_filter() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in 0..300 {
        let (items, mut sieve) = ((0..len).map(|_| random.usize(..=len % 100)).collect::<Vec<_>>(), Sieve::default());
        let sieved = std::iter::from_fn(|| sieve.next(len, |index| items[index] == 0));
        assert!(sieved.eq((0..len).filter(|&index| items[index] == 0)));
    }
}
