//! An embeddable JIT compiler for 64-bit RISC-V Linux.

#[macro_use]
mod index;
#[macro_use]
mod engine;

#[doc(hidden)]
pub mod backend;
pub mod builder;
#[doc(hidden)]
pub mod cfg;
#[doc(hidden)]
pub mod emit;
mod error;
#[doc(hidden)]
pub mod frame;
#[doc(hidden)]
pub mod ir;
mod layout;
#[doc(hidden)]
pub mod legalise;
mod lower;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod opt;
#[doc(hidden)]
pub mod pipeline;
pub mod prelude;
mod regalloc;
mod schedule;
mod select;
#[doc(hidden)]
pub mod text;

pub use engine::{Engine, Function, FunctionType, HostFunction, HostResult, HostType, Location, Module, Retired};
pub use error::{Error, ErrorKind, Position, Result};
pub use frame::CanaryMode;
pub use pipeline::{Compiled, Emit, Options, Tools};
pub use rvjit_abi::{Cpu, ParseCpuError};
pub use rvjit_rt::canary;
