//! One instruction and its operands.

use std::fmt;

use rvjit_abi::Register;
use rvjit_rt::canary::Routine;

use super::{Label, Opcode};
use crate::ir::{Line, Slot, Symbol};

/// A function of the C library that compiled code calls without the module naming it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Helper {
    Memcpy,
    Memmove,
    Memset,
    TlsGetAddr,
    Abort,
    /// The host's, and null if it has none.
    CanaryHandler,
}

impl Helper {
    pub const ALL: &[Self] =
        &[Self::Memcpy, Self::Memmove, Self::Memset, Self::TlsGetAddr, Self::Abort, Self::CanaryHandler];

    pub fn name(self) -> &'static str {
        match self {
            Self::Memcpy => "memcpy",
            Self::Memmove => "memmove",
            Self::Memset => "memset",
            Self::TlsGetAddr => "__tls_get_addr",
            Self::Abort => "abort",
            Self::CanaryHandler => "rvjit_canary_handler",
        }
    }
}

/// An address that is fixed later. It stands as `rs1` of a load, a store, `addi` or `jalr`, whose immediate
/// may then be any offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Slot(Slot),
    /// The same, for a call or a copy that cannot overflow it. Only its address is taken.
    Confined(Slot),
    /// A word of the frame that belongs to the register allocator.
    Spill(u32),
    /// The function's stack arguments: `sp` as it was on entry.
    Incoming,
    /// A symbol whose definition is final, or any symbol that is called.
    Symbol(Symbol),
    /// A word that holds the address of a symbol, however far it is. Only loaded.
    Got(Symbol),
    /// The argument of `__tls_get_addr` for a thread-local symbol. Only its address is taken.
    TlsIndex(Symbol),
    /// Only called.
    Helper(Helper),
    /// A word of the function's literals.
    Literal(u32),
    /// One of the function's jump tables.
    Table(u32),
    /// One of the function's canary secrets.
    Secret(u32),
    /// Only called.
    Routine(Routine),
}

/// A register, a virtual register or a [`Place`], in 32 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Operand(u32);

/// Below this bit is an index, and from it up the kind of place, or zero for a register.
const KIND_SHIFT: u32 = 28;

impl Operand {
    /// Also stands in the fields that an instruction does not have.
    pub const ZERO: Self = Self::of(Register::ZERO);
    const FIRST_VIRTUAL: u32 = 64;

    pub const fn of(register: Register) -> Self {
        Self(register.index() as u32)
    }

    #[inline]
    pub const fn virtual_register(index: usize) -> Self {
        Self(index as u32 + Self::FIRST_VIRTUAL)
    }

    #[inline]
    pub fn as_register(self) -> Option<Register> {
        (self.0 < Self::FIRST_VIRTUAL).then(|| Register::new(self.0))
    }

    /// The five bits that encode a register.
    #[inline]
    pub fn number(self) -> u32 {
        self.0 % 32
    }

    #[inline]
    pub fn as_virtual(self) -> Option<usize> {
        let index = self.0.wrapping_sub(Self::FIRST_VIRTUAL);
        (index < (1 << KIND_SHIFT) - Self::FIRST_VIRTUAL).then_some(index as usize)
    }

    /// Its index in a table of the real registers and then the virtual ones; for a place, that of `zero`.
    #[inline]
    pub fn table_index(self) -> usize {
        (if self.0 >> KIND_SHIFT == 0 { self.0 } else { 0 }) as usize
    }

    /// The operands at the start of such a table.
    pub fn real_registers() -> impl Iterator<Item = Self> {
        (0..Self::FIRST_VIRTUAL).map(Self)
    }

    /// The same index, but for a place one past the end of any such table.
    #[inline]
    pub fn raw(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn as_place(self) -> Option<Place> {
        let index = self.0 % (1 << KIND_SHIFT);
        Some(match self.0 >> KIND_SHIFT {
            0 => return None,
            1 => Place::Slot(Slot::from_raw(index)),
            2 => Place::Spill(index),
            3 => Place::Incoming,
            4 => Place::Confined(Slot::from_raw(index)),
            5 => Place::Got(Symbol::from_raw(index)),
            6 => Place::TlsIndex(Symbol::from_raw(index)),
            7 => Place::Helper(Helper::ALL[index as usize]),
            8 => Place::Literal(index),
            9 => Place::Table(index),
            10 => Place::Secret(index),
            11 => Place::Symbol(Symbol::from_raw(index)),
            _ => Place::Routine(Routine::ALL[index as usize]),
        })
    }

    /// Whether it is a place in the frame or just above it.
    #[inline]
    pub fn is_in_frame(self) -> bool {
        (1..=4).contains(&(self.0 >> KIND_SHIFT))
    }
}

impl From<Register> for Operand {
    #[inline]
    fn from(register: Register) -> Self {
        Self::of(register)
    }
}

impl From<Place> for Operand {
    #[inline]
    fn from(place: Place) -> Self {
        let (kind, index) = match place {
            Place::Slot(slot) => (1, slot.raw()),
            Place::Spill(index) => (2, index),
            Place::Incoming => (3, 0),
            Place::Confined(slot) => (4, slot.raw()),
            Place::Got(symbol) => (5, symbol.raw()),
            Place::TlsIndex(symbol) => (6, symbol.raw()),
            Place::Helper(helper) => (7, helper as u32),
            Place::Literal(index) => (8, index),
            Place::Table(index) => (9, index),
            Place::Secret(index) => (10, index),
            Place::Symbol(symbol) => (11, symbol.raw()),
            Place::Routine(routine) => (12, routine as u32),
        };
        Self(kind << KIND_SHIFT | index)
    }
}

impl fmt::Debug for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.as_place(), self.as_virtual()) {
            (Some(place), _) => write!(f, "{place:?}"),
            (_, Some(index)) => write!(f, "v{index}"),
            _ => write!(f, "{}", Register::new(self.0)),
        }
    }
}

/// An instruction. Its [`Format`](super::Format) says what each field means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Opcode,
    pub line: Line,
    pub rd: Operand,
    pub rs1: Operand,
    pub rs2: Operand,
    pub imm: i32,
}

const _: () = assert!(size_of::<Inst>() == 20);

impl Inst {
    #[inline]
    pub fn new(op: Opcode, rd: impl Into<Operand>, rs1: impl Into<Operand>, rs2: impl Into<Operand>, imm: i32) -> Self {
        Self { op, line: Line::NONE, rd: rd.into(), rs1: rs1.into(), rs2: rs2.into(), imm }
    }

    /// An instruction with no register operand.
    #[inline]
    pub fn bare(op: Opcode, imm: i32) -> Self {
        Self::new(op, Operand::ZERO, Operand::ZERO, Operand::ZERO, imm)
    }

    /// An instruction with two source registers.
    #[inline]
    pub fn binary(op: Opcode, rd: impl Into<Operand>, rs1: impl Into<Operand>, rs2: impl Into<Operand>) -> Self {
        Self::new(op, rd, rs1, rs2, 0)
    }

    /// An instruction with one source register and an immediate, such as a load.
    #[inline]
    pub fn immediate(op: Opcode, rd: impl Into<Operand>, rs1: impl Into<Operand>, imm: i32) -> Self {
        Self::new(op, rd, rs1, Operand::ZERO, imm)
    }

    #[inline]
    pub fn store(op: Opcode, value: impl Into<Operand>, base: impl Into<Operand>, offset: i32) -> Self {
        Self::new(op, Operand::ZERO, base, value, offset)
    }

    #[inline]
    pub fn branch(op: Opcode, rs1: impl Into<Operand>, rs2: impl Into<Operand>, target: Label) -> Self {
        Self::new(op, Operand::ZERO, rs1, rs2, target.raw() as i32)
    }

    #[inline]
    pub fn jump(target: Label) -> Self {
        Self::bare(Opcode::Jump, target.raw() as i32)
    }

    #[inline]
    pub fn label(label: Label) -> Self {
        Self::bare(Opcode::Label, label.raw() as i32)
    }

    /// Whether `rd`, `rs1` and `rs2` are all real registers.
    #[inline]
    pub fn has_only_registers(&self) -> bool {
        self.rd.0 | self.rs1.0 | self.rs2.0 < Operand::FIRST_VIRTUAL
    }

    /// The label of a branch, a jump or a `Label`.
    #[inline]
    pub fn target(&self) -> Label {
        Label::from_raw(self.imm as u32)
    }

    /// The third source of a fused multiply-add, which is kept in `imm`.
    #[inline]
    pub fn rs3(&self) -> Operand {
        Operand(self.imm as u32)
    }

    #[inline]
    pub fn with_rs3(self, rs3: Operand) -> Self {
        Self { imm: rs3.0 as i32, ..self }
    }
}
