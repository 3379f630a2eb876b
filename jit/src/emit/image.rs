//! A module's code and data, laid out in sections.

use std::ops::Index;

use index_vec::IndexVec;

use super::Relocation;
use crate::ir::Symbol;

/// The parts of an image, which differ in how they are mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Text,
    ReadOnly,
    /// Read-only once it is relocated.
    Relocated,
    Data,
    /// Writable, and all zero at first.
    Zero,
    /// What each thread's copy of the thread-local data starts as.
    ThreadLocal,
}

impl Section {
    pub const ALL: [Self; 6] = [Self::Text, Self::ReadOnly, Self::Relocated, Self::Data, Self::Zero, Self::ThreadLocal];
}

#[derive(Clone, Debug, Default)]
pub struct SectionData {
    /// The first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    pub size: u32,
    pub align: u32,
}

/// A place in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub section: Section,
    pub offset: u32,
}

/// Where the module's own definition of a symbol lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub address: Address,
    pub size: u32,
}

/// What an image is laid out for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Destination {
    #[default]
    Memory,
    Object,
}

/// A module as bytes.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub sections: [SectionData; Section::ALL.len()],
    /// `None` for an external symbol.
    pub symbols: IndexVec<Symbol, Option<Extent>>,
    pub relocations: Vec<Relocation>,
}

impl Index<Section> for Image {
    type Output = SectionData;

    fn index(&self, section: Section) -> &SectionData {
        &self.sections[section as usize]
    }
}
