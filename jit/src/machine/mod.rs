//! RISC-V instructions as the back end handles them, from selection to encoding.

mod constant;
mod inst;
mod opcode;
mod routine;
mod vector;

use index_vec::IndexVec;
use rvjit_abi::{Register, RegisterSet};

pub use constant::materialise;
pub use inst::{Helper, Inst, Operand, Place};
pub use opcode::{Format, Opcode};
pub use routine::{Choice, Ending, Link, Move, Routine, Section, Virtual};
pub use vector::{Source, Syntax, VectorInst, VectorOp};

use crate::ir::{Span, Symbol};

index_types! {
    /// A place in a function's code.
    pub struct Label = "label";
}

/// Never allocated. Frame layout and emission overwrite it to reach a far offset, symbol or label for one
/// instruction, except that a load or `addi` into an integer register uses that register.
pub const ADDRESS_SCRATCH: Register = Register::T6;
/// Never allocated: it holds a spilled operand for the length of one instruction.
pub const SPILL_SCRATCH: Register = Register::T5;
/// Free, like the two above, at `Prologue`.
pub const FRAME_SCRATCH: [Register; 2] = [Register::T0, Register::T1];
/// Free at `Allocate` and `SetStack`, but for their operands. All but `t2` are free at `Epilogue` too.
pub const ALLOCATION_SCRATCH: [Register; 5] = [Register::T0, Register::T1, Register::T2, Register::T3, Register::T4];

/// What a function's code asks of its frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// The registers that its instructions write, with `ra` if it calls.
    pub written: RegisterSet,
    /// How many words `Place::Spill` indexes.
    pub spills: u32,
    /// The bytes of stack arguments that it passes, upwards from `sp`.
    pub outgoing: u32,
    /// Whether `s0` is the frame pointer, as it is wherever `sp` moves.
    pub frame_pointer: bool,
    /// In a function that uses `VarArgs`, how many argument registers, counted back from `a7`, the prologue
    /// stores directly below `Place::Incoming`.
    pub variadic_registers: u32,
}

/// The constants beside a function's code.
#[derive(Clone, Debug, Default)]
pub struct Literals {
    /// What `Place::Literal` indexes.
    pub words: Vec<u64>,
    /// What `Place::Table` indexes: runs of `targets`, each target an absolute address of eight bytes.
    pub tables: Vec<Span>,
    pub targets: Vec<Label>,
    /// What `Place::Secret` indexes: the mask of each secret. Frame layout makes them.
    pub secrets: Vec<u64>,
}

/// A function's instructions in their final order, with real registers.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    pub insts: Vec<Inst>,
    /// One more than the highest label.
    pub label_count: u32,
    /// How often the code after a label is expected to run in one call, where that is known.
    pub frequencies: IndexVec<Label, Option<f32>>,
    pub literals: Literals,
    /// The labels that are symbols of the module.
    pub named_labels: Vec<(Symbol, Label)>,
    pub needs: FrameNeeds,
}
