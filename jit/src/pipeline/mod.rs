//! From IR to machine code: `compiler` takes one function through the passes, and `driver` a whole module through
//! the compiler. All of it runs on any host.

mod checks;
mod compiled;
mod compiler;
mod driver;
mod options;
#[cfg(feature = "save")]
mod saved;
mod source;

pub use compiled::{Compiled, Emit};
pub use driver::{Driver, Product};
pub use options::{Options, Tools};
pub use source::{Source, Timings};
