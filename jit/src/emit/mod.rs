//! From instructions to bytes: one function's [`Code`], and a module's [`Image`].

mod code;
mod image;
mod relocation;

pub use code::{Code, Reference, ReferenceKind};
pub use image::{Address, Destination, Extent, Image, Section, SectionData};
pub use relocation::{Import, Linker, Relocation, RelocationKind, Target};
