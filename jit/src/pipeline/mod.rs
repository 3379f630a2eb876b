//! From IR to machine code: `compiler` takes one function through the passes, and `driver` a whole module through
//! the compiler. All of it runs on any host.

mod compiled;
mod compiler;
mod driver;
mod options;
#[cfg(feature = "save")]
mod saved;
mod source;
mod timer;

pub use compiled::{Compiled, Emit};
pub use driver::{Driver, Product};
pub use options::{Options, Tools};
pub use source::{Source, Timings};
pub use timer::{Pass, Timer};
