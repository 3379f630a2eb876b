//! The sections of an image, and what goes in each.

use crate::ir::{Attributes, Data};

/// The parts of an image, which differ in how they are mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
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

    pub(super) fn of(data: &Data, attributes: Attributes) -> Self {
        match (attributes.contains(Attributes::READ_ONLY), data.pointers.is_empty()) {
            _ if attributes.contains(Attributes::THREAD_LOCAL) => Self::ThreadLocal,
            (true, true) => Self::ReadOnly,
            (true, false) => Self::Relocated,
            (false, true) if data.bytes.iter().all(|&byte| byte == 0) => Self::Zero,
            (false, _) => Self::Data,
        }
    }

    /// Its name in ELF.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Text => ".text",
            Self::ReadOnly => ".rodata",
            Self::Relocated => ".data.rel.ro",
            Self::Data => ".data",
            Self::Zero => ".bss",
            Self::ThreadLocal => ".tdata",
        }
    }
}

/// The name in ELF of the list of constructors (`"init"`) or destructors (`"fini"`) of one priority.
pub(super) fn list_name(kind: &str, priority: u32) -> String {
    const DEFAULT_PRIORITY: u32 = 65535;
    if priority >= DEFAULT_PRIORITY { format!(".{kind}_array") } else { format!(".{kind}_array.{priority:05}") }
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct SectionData {
    /// The first bytes; the rest are zero.
    #[cfg_attr(feature = "save", serde(with = "serde_bytes"))]
    pub bytes: Vec<u8>,
    pub size: u32,
    pub align: u32,
}

impl SectionData {
    /// Adds `size` bytes that start with `bytes`, and returns their offset.
    pub(super) fn append(&mut self, bytes: &[u8], size: u32, align: u32) -> u32 {
        let offset = self.size.next_multiple_of(align);
        self.size = offset + size;
        self.align = self.align.max(align);
        if !bytes.is_empty() {
            self.bytes.resize(offset as usize, 0);
            self.bytes.extend_from_slice(bytes);
        }
        offset
    }

    /// Bytes to edit, even among the zeros at the end.
    pub(super) fn edit(&mut self, offset: u32, size: u32) -> &mut [u8] {
        let end = (offset + size) as usize;
        self.bytes.resize(self.bytes.len().max(end), 0);
        &mut self.bytes[offset as usize..end]
    }
}

/// A place in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Address {
    pub section: Section,
    pub offset: u32,
}

/// Where the module's own definition of a symbol lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Extent {
    pub address: Address,
    pub size: u32,
}
