//! The seeds of the property tests.
//!
//! `RVJIT_TEST_SCALE=100` runs a hundred times as many cases, and `RVJIT_TEST_SEED=N` starts at case `N`. A scale of
//! zero runs that one case.

use std::ops::Range;

/// The seeds for a test that runs `count` cases by default.
pub fn seeds(count: u64) -> Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = setting("RVJIT_TEST_SEED", 0);
    first..first + (count * setting("RVJIT_TEST_SCALE", 1)).max(1)
}
