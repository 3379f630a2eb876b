//! What the parser hands to the interpreter and the JIT. Each variable and each intermediate result has a register
//! of its own, so that most registers only ever hold one type.

use std::cell::Cell;

pub type Register = usize;
/// A line number and a message.
pub type Result<T> = std::result::Result<T, String>;

pub const MOST_PARAMS: usize = 4;

pub enum Op {
    Number(f64),
    Text(String),
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Less,
    AtMost,
    Equal,
    Not,
    Sqrt,
    Floor,
    Len,
    Print,
    /// An array of the operands.
    List,
    /// An array of so many copies of a value.
    Fill,
    Get,
    Set,
    Global(usize),
    Define(usize),
    /// A function, with the operands as the values that it captures.
    Closure(&'static Function),
    Call,
    Jump(usize),
    JumpUnless(usize),
    Return,
    /// Sets each element of the operand, in parallel, to what the instructions up to `end` leave in `element`,
    /// given its position in `index`.
    Map {
        index: Register,
        element: Register,
        end: usize,
    },
}

pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Register>,
    pub result: Option<Register>,
    /// The registers that the interpreter needs if it takes over here.
    pub live: Vec<Register>,
    pub line: usize,
}

#[derive(Default)]
pub struct Function {
    /// The first registers.
    pub params: usize,
    pub captures: Vec<Register>,
    pub code: Vec<Instruction>,
    /// For each register, whether it has held anything but a number.
    pub mixed: Vec<Cell<bool>>,
    /// How many calls and rounds of loops have been interpreted since it was last compiled.
    pub heat: Cell<u32>,
    pub failed_guards: Cell<u32>,
    /// Where compiled code calls it.
    pub entry: Cell<usize>,
}

pub struct Program {
    pub main: &'static Function,
    pub globals: usize,
}
