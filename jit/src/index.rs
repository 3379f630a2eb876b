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
