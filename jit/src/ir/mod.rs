//! The IR: typed SSA with block parameters, in flat tables.
//!
//! Every value fits one register; wider and odder types are split before they get here. Without flags every
//! operation is defined. A flag is the front end's promise, to be dropped when a rewrite would widen it.

mod cursor;
pub mod eval;
mod function;
mod line;
mod list;
mod module;
mod node;
mod signature;
mod types;

pub use cursor::Cursor;
pub use function::{BlockData, Canary, Case, EdgeData, Exit, ExitKind, Function, MAX_FRAME, SlotData};
pub use line::{Line, Lines};
pub use list::{List, Pool, Span};
pub use module::{Attributes, Data, Declarations, Definition, Linkage, Module, Pointer, SymbolData};
pub use node::{Access, AtomicOp, Condition, Flags, FloatCondition, Node, Op, Ordering, Rounding};
pub use signature::{Extension, Param, Signature};
pub use types::Type;

index_types! {
    /// A node, and the value that it computes.
    pub struct Value = "v";
    /// A basic block.
    pub struct Block = "block";
    /// A way from one block to another, with the arguments for the target's parameters.
    pub struct Edge = "edge";
    /// A buffer on the stack.
    pub struct Slot = "slot";
    /// A named function or datum, defined in the module or outside it.
    pub struct Symbol = "symbol";
    /// A signature in the module's table.
    pub struct SignatureId = "signature";
    /// The body of a function that the module defines.
    pub struct FunctionId = "function";
}

impl Block {
    /// Where a function starts. Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: Self = Self::from_raw_unchecked(0);
}
