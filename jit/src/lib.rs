#![doc = include_str!("../README.md")]
//!
//! # Where to start
//!
//! An [`Engine`] takes code from the [`builder`] or as LLVM IR text, and gives back a [`Function`] or a [`Module`].
//! [`Options`] say how, and every failure is an [`Error`]. [`Source`] turns text into a listing or an object file.
//!
//! Each function has a `tracing` span at the debug level, and each pass one at the trace level.

#![cfg_attr(feature = "internals", allow(missing_docs, reason = "a build without the feature checks the API"))]

#[macro_use]
mod index;
#[macro_use]
mod engine;

pub mod builder;
mod cfg;
mod emit;
mod error;
mod frame;
mod ir;
mod layout;
mod legalise;
mod lower;
mod machine;
mod opt;
mod order;
mod pipeline;
pub mod prelude;
mod regalloc;
mod schedule;
mod select;
mod text;
mod timer;
mod verify;

pub use engine::{
    Context, Engine, Function, FunctionType, HostFunction, HostResult, HostType, Interrupter, Location, Module,
    Retired, SourceLine, Stop,
};
pub use error::{Error, ErrorKind, Position, Result};
pub use frame::CanaryMode;
pub use opt::REMARKS;
pub use pipeline::{Compiled, Emit, Options, Source, Timings, Tools};
pub use rvjit_abi::{Cpu, ParseCpuError};

/// What the host is told when a stack buffer overflows into its canary.
pub mod canary {
    pub use rvjit_rt::canary::{Overflow, set_handler};
}

/// What the project's own tests, fuzzer and benchmarks reach into. Any release may change any of it.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::cfg::{Cfg, Dominators};
    pub use crate::pipeline::{Driver, Product};
    pub use crate::verify::Verifier;

    pub mod ir {
        pub use crate::ir::*;
    }

    pub mod text {
        pub use crate::text::{print, read, read_with_lines};
    }
}
