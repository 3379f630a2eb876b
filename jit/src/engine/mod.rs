//! Compiled code in executable memory: the code heap, linking, and handles.

#[macro_use]
mod types;

pub use types::{FunctionType, HostFunction, HostResult, HostType};
