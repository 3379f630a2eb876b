//! From IR to machine code: the order of the passes, and what measures them.

mod timer;

pub use timer::{Pass, Timer};
