//! The vector instructions for one loop, before they have registers or a place in the function.

use index_vec::IndexVec;

use crate::ir::{Rounding, Value};
use crate::machine::VectorOp;

index_types! {
    /// A vector or a mask.
    pub struct Register = "vector";
}

/// The `bits` of a mask, and of a vector of which only the first element matters. Each takes one register.
pub const MASK: u32 = 1;
pub const SINGLE: u32 = 0;

#[derive(Clone, Copy)]
pub struct RegisterData {
    /// The width of its elements.
    pub bits: u32,
    /// The fields of a record are numbered in a row, and must get registers in a row. The first has their number here,
    /// the others have zero, and a vector that stands alone has one.
    pub fields: u32,
    /// The first of the machine's registers that it takes.
    pub number: u8,
}

/// The operand in the field of `vs1`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    None,
    Vector(Register),
    Scalar(Value),
    Immediate(i8),
}

/// An instruction. What it lacks is `NONE`.
#[derive(Clone, Copy)]
pub struct Step {
    pub op: VectorOp,
    /// The element width that `vtype` must have, or zero if it is all the same.
    pub width: u32,
    pub result: Register,
    /// What it reads in the field of `vd`: what a store writes, or the operand that `result` replaces.
    pub tied: Register,
    pub vs2: Register,
    pub input: Input,
    pub mask: Register,
    pub stride: Value,
    /// How many vectors an access moves.
    pub fields: u32,
    /// Whether it must leave the elements that it does not work on as they are.
    pub accumulates: bool,
    /// What `frm` holds for it alone.
    pub rounding: Option<Rounding>,
    /// The scalar that it defines.
    pub output: Value,
    /// For a fixed-width vector, the turn of the scalar node before which it runs.
    pub turn: u32,
}

impl Step {
    pub fn new(op: VectorOp, width: u32, vs2: Register, input: Input) -> Self {
        let (none, absent) = (Register::NONE, Value::NONE);
        Self {
            op,
            width,
            result: none,
            tied: none,
            vs2,
            input,
            mask: none,
            stride: absent,
            fields: 1,
            accumulates: false,
            rounding: None,
            output: absent,
            turn: 0,
        }
    }

    pub fn unary(op: VectorOp, width: u32, vs2: Register) -> Self {
        Self::new(op, width, vs2, Input::None)
    }

    pub fn with_input(op: VectorOp, width: u32, input: Input) -> Self {
        Self::new(op, width, Register::NONE, input)
    }

    fn run(&self, first: Register) -> impl Iterator<Item = Register> + use<> {
        (0..if first == Register::NONE { 0 } else { self.fields as usize }).map(move |field| first + field)
    }

    pub fn writes(&self) -> impl Iterator<Item = Register> + use<> {
        self.run(self.result)
    }

    pub fn reads(&self) -> impl Iterator<Item = Register> + use<> {
        let vs1 = if let Input::Vector(register) = self.input { register } else { Register::NONE };
        [self.vs2, vs1, self.mask].into_iter().filter(|&register| register != Register::NONE).chain(self.run(self.tied))
    }
}

/// A scalar that each strip hands to the next.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub param: Value,
    pub first: Value,
    /// What each element adds, or `Value::NONE` if it becomes `next`.
    pub step: Value,
    pub next: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Before,
    Strip,
    /// A loop that multiplies the upper half of each product's vector into its lower half, until one element is left.
    Fold,
    After,
}

#[derive(Default)]
pub struct Program {
    /// The steps of each [`Phase`]. Those before and after the loop work on as many elements as its longest strip.
    pub phases: [Vec<Step>; 4],
    pub registers: IndexVec<Register, RegisterData>,
    pub cursors: Vec<Cursor>,
    /// The registers that the strip opens by copying, and ends by overwriting with a copy.
    pub homes: Vec<Register>,
    /// What each carried value is after the loop, or `Value::NONE` if nothing needs it.
    pub finals: Vec<Value>,
    /// How many elements a round of the fold leaves.
    pub unfolded: Value,
    /// The binary logarithm of how many registers one of the widest vectors takes.
    pub grouping: u32,
}

impl Program {
    pub fn clear(&mut self) {
        self.phases.iter_mut().for_each(Vec::clear);
        self.registers.clear();
        self.cursors.clear();
        self.homes.clear();
        self.finals.clear();
        self.unfolded = Value::NONE;
    }

    pub fn steps(&self, phase: Phase) -> &[Step] {
        &self.phases[phase as usize]
    }

    /// Makes the registers for a record, and gives the first.
    pub fn add_registers(&mut self, bits: u32, fields: u32) -> Register {
        let first = self.registers.next_idx();
        let field = |index| RegisterData { bits, fields: if index == 0 { fields } else { 0 }, number: 0 };
        self.registers.extend((0..fields).map(field));
        first
    }

    pub fn add(&mut self, phase: Phase, step: Step) {
        self.phases[phase as usize].push(step);
    }

    /// Adds a step with a new result.
    pub fn define(&mut self, phase: Phase, bits: u32, step: Step) -> Register {
        let result = self.add_registers(bits, step.fields);
        self.add(phase, Step { result, ..step });
        result
    }

    pub fn widest(&self) -> u32 {
        self.registers.iter().map(|register| register.bits).fold(u8::BITS, u32::max)
    }
}
