//! An embeddable JIT compiler for 64-bit RISC-V Linux.
//!
//! An [`Engine`] takes code from the [`builder`] or as LLVM IR text, and gives back typed [`Function`] handles that
//! keep their code alive. Compiling works on any Linux host; loading and calling need a RISC-V one.
//!
//! ```
//! use rvjit::prelude::*;
//!
//! let engine = Engine::new()?;
//! let f = engine.function::<fn(i64) -> i64>("square");
//! let [x] = f.params();
//! f.ret(f.mul(x, x));
//! if cfg!(target_arch = "riscv64") {
//!     let square = f.compile()?;
//!     assert_eq!(unsafe { square.call(12) }, 144);
//! }
//! # Ok::<(), rvjit::Error>(())
//! ```
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `debug` | Unwind tables and GDB's JIT interface; see [`Tools`] |
//! | `object` | ELF object files |
//! | `save` | Saving a [`Compiled`] module, to load it in another process |
//!
//! Each function has a `tracing` span at the debug level, and each pass one at the trace level.

#![cfg_attr(feature = "internals", allow(missing_docs, reason = "a build without the feature checks the API"))]

#[macro_use]
mod index;
#[macro_use]
mod engine;

mod backend;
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
mod pipeline;
pub mod prelude;
mod regalloc;
mod schedule;
mod select;
mod text;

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

    pub mod ir {
        pub use crate::ir::*;
    }

    pub mod text {
        pub use crate::text::{print, read, read_with_lines};
    }
}
