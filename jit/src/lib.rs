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

pub use engine::{
    Context, Engine, Function, FunctionType, HostFunction, HostResult, HostType, Interrupter, Location, Module,
    Retired, Stop,
};
pub use error::{Error, ErrorKind, Position, Result};
pub use frame::CanaryMode;
pub use pipeline::{Compiled, Emit, Options, Tools};
pub use rvjit_abi::{Cpu, ParseCpuError};
pub use rvjit_rt::canary;

#[cfg(all(doctest, target_arch = "riscv64", feature = "save"))]
#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/tutorial.md")]
#[doc = include_str!("../../docs/languages.md")]
struct Manual;
