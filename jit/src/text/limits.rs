//! The reader's limits, which keep its stack shallow and its memory in proportion to the text.

/// How deeply types, constants and metadata may nest.
pub const NESTING: u32 = 128;
/// The width of the widest integer.
pub const INTEGER_BITS: u32 = 4096;
/// How many registers' worth a value may hold. Types that stay in memory have no such limit.
pub const VALUE_PARTS: u32 = 4096;
/// How many nodes and parts a module may expand to, beyond one for each byte of its text.
pub const EXPANSION: usize = 1 << 22;
/// The bytes of a module's data, not counting the zeros at the end of each datum.
pub const INITIALISED_BYTES: u64 = 1 << 30;
/// The largest alignment.
pub const ALIGNMENT: u64 = 1 << 30;
