//! The context of a script: what compiled code finds through its pinned register.

use std::sync::atomic::AtomicUsize;

use crate::Register;

/// Points just past a [`ContextHeader`], at the host's own data, in all the code of an engine that pins it.
pub const CONTEXT_REGISTER: Register = Register::S11;
/// The symbol whose address is the value of that register.
pub const CONTEXT_SYMBOL: &str = "rvjit.context";
/// The symbol whose address is the value of the stack pointer.
pub const STACK_POINTER_SYMBOL: &str = "rvjit.stack_pointer";
/// The symbol whose address is the value of the thread pointer.
pub const THREAD_POINTER_SYMBOL: &str = "rvjit.thread_pointer";

/// The part of a context that the engine owns.
#[derive(Debug, Default)]
#[repr(C, align(16))]
pub struct ContextHeader {
    /// A poll stops the code if the stack pointer is below this. An interrupt sets it to the maximum.
    pub limit: AtomicUsize,
    /// The address of the innermost [`RootFrame`], or zero.
    pub roots: AtomicUsize,
    /// The address of an `extern "C" fn(reason: u64) -> !` that ends the host's call.
    pub stop: AtomicUsize,
    /// The stack pointer to which it returns.
    pub landing: AtomicUsize,
}

impl ContextHeader {
    /// The reason that a poll gives. Those of the front end fit 32 bits.
    pub const POLLED: u64 = 1 << 32;

    /// The distance from the context register to the field at `offset` in the header.
    pub const fn reach(offset: usize) -> i32 {
        offset as i32 - size_of::<Self>() as i32
    }
}

/// The stack map of one call: the roots that are live across it, which follow as `count` words.
#[derive(Debug)]
#[repr(C)]
pub struct RootFrame {
    /// That of the next call outwards with any live root, or null.
    pub outer: *mut RootFrame,
    /// How many roots follow.
    pub count: usize,
}
