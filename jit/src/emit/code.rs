//! One function as bytes, before it has an address.

use crate::ir::Symbol;
use crate::machine::Place;

/// The instructions that a [`Reference`] fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// A `jal` to code of the same module. It may be sent through a veneer that overwrites `t1`.
    Near,
    /// An `auipc` and a `jalr`.
    Call,
    /// An `auipc` and a load, a store or an `addi`.
    Pair,
}

/// A use of an address outside the function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub offset: u32,
    pub kind: ReferenceKind,
    /// Not in the frame. A `Place::Table` here indexes [`Code::targets`].
    pub place: Place,
    pub addend: i32,
}

/// A compiled function.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub symbol: Symbol,
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub references: Vec<Reference>,
    /// What `Place::Literal` indexes.
    pub words: Vec<u64>,
    /// The entries of all its jump tables, as offsets in `bytes`.
    pub targets: Vec<u32>,
    /// The labels that are symbols of the module, with their offsets.
    pub labels: Vec<(Symbol, u32)>,
}
