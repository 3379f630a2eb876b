//! What a front end needs in scope: `use rvjit::prelude::*`.

pub use crate::Engine;
pub use crate::builder::Reduction::*;
pub use crate::builder::Schedule::*;
pub use crate::builder::Type::*;
pub use crate::builder::*;
