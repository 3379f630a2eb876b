//! What code compiled by rvjit and its host agree on: LP64D, CPU features and layouts.

mod call;
mod classify;
mod context;
mod cpu;
mod layout;
mod register;

pub use call::{Assigner, Location, Passing};
pub use classify::{Class, Part};
pub use context::{
    CONTEXT_REGISTER, CONTEXT_SYMBOL, ContextHeader, RootFrame, STACK_POINTER_SYMBOL, THREAD_POINTER_SYMBOL,
};
pub use cpu::{Cpu, ParseCpuError};
pub use layout::{CType, Scalar};
pub use register::{Register, RegisterSet};

/// The width of an integer register, in bits.
pub const XLEN: u32 = 64;
/// The size of an integer register or a pointer, in bytes.
pub const WORD: u32 = XLEN / 8;
/// The alignment of the stack pointer, in bytes.
pub const STACK_ALIGNMENT: u32 = 16;
