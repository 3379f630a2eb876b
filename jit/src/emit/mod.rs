//! From instructions to bytes: one function's [`Code`], a module's [`Image`], and the files that show or save them.

mod branch;
mod calls;
mod code;
mod compress;
#[cfg(feature = "object")]
mod elf;
mod encode;
mod image;
mod lines;
mod listing;
#[cfg(feature = "object")]
mod object_file;
mod relocation;
mod section;
mod syntax;
#[cfg(test)]
mod tests;

pub use code::{Code, Encoder, Reference, ReferenceKind};
pub use image::{Destination, Image};
pub use lines::Runs;
pub use listing::Listing;
#[cfg(feature = "object")]
pub use object_file::write_object;
pub use relocation::{Import, Linker, Relocation, RelocationKind, Target};
pub use section::{Address, Extent, Section, SectionData};
