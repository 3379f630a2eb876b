//! The types that each operation takes and gives, as a table of sets of types.

use rvjit_abi::Location;

use crate::ir::Type::{self, *};
use crate::ir::{Node, Op, Signature};

/// A set of types, with a bit for each.
pub type Types = u16;

/// Stands for a word that is no operand. It is in every set that is found, and so matches whatever the word holds.
const IGNORED: Types = 1 << Type::ALL.len();

pub const fn only(ty: Type) -> Types {
    1 << ty as u8
}

/// Those from `first` to `last`.
const fn span(first: Type, last: Type) -> Types {
    only(last) * 2 - only(first)
}

/// What an operation takes to give one type.
#[derive(Clone, Copy)]
pub struct Rule {
    operands: [Types; 3],
    /// The types in which the first two operands must agree.
    tied: Types,
}

impl Rule {
    const NEVER: Self = Self { operands: [0; 3], tied: 0 };

    #[inline]
    pub fn of(node: &Node) -> Self {
        RULES[node.op as usize][node.ty as usize]
    }

    /// Whether it takes these operands: each the set of its type, or empty if it is not in scope.
    #[inline]
    pub fn takes(self, [x, y, z]: [Types; 3]) -> bool {
        let fits = |found: Types, index: usize| (found | IGNORED) & self.operands[index] != 0;
        fits(x, 0) & fits(y, 1) & fits(z, 2) & ((x ^ y) & self.tied == 0)
    }

    /// Nodes that refer to a signature, a symbol or a slot have checks of their own.
    const fn new(op: Op, ty: Type) -> Self {
        use Op::*;
        let (integer, wide, float, any) = (span(I8, I64), span(I32, I64), span(F32, F64), span(I1, F64));
        let (same, truth, word, address, none) = (only(ty), only(I1), only(I64), only(Ptr), only(Void));
        let (results, [x, y, z]) = match op {
            Const | Symbol | Slot | Alias | Param | Call | Result => return Self::NEVER,
            ThreadLocal | VarArgs | StackAllocate => return Self::NEVER,
            Add | Sub | Mul | SDiv | UDiv | SRem | URem => (integer, [same; 3]),
            Shl | LShr | AShr | SMin | SMax | UMin | UMax => (integer, [same; 3]),
            SMulHigh | UMulHigh => (word, [same; 3]),
            And | Or | Xor | Freeze => (truth | integer, [same; 3]),
            RotateLeft | RotateRight | LeadingZeros | TrailingZeros | CountOnes | ByteSwap => (wide, [same; 3]),
            Offset => (address, [address, word, 0]),
            Compare => (truth, [integer | address; 3]),
            Select => (any, [truth, same, same]),
            Trunc => (truth | integer, [integer & !span(Void, ty); 3]),
            ZExt | SExt => (integer, [(truth | integer) & (same - 1); 3]),
            Bitcast => match ty {
                I32 | F32 => (same, [(only(I32) | only(F32)) ^ same; 3]),
                I64 => (same, [address | only(F64); 3]),
                _ => (address | only(F64), [word; 3]),
            },
            FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign | FNeg | FAbs | FSqrt | Fma => (float, [same; 3]),
            FCompare => (truth, [float; 3]),
            FConvert => (float, [float & !same; 3]),
            FloatToSigned | FloatToUnsigned => (wide, [float; 3]),
            SignedToFloat | UnsignedToFloat => (float, [wide; 3]),
            FrameAddress | ReturnAddress | StackSave => (address, [0; 3]),
            Load => (any & !truth, [address; 3]),
            Store => (none, [address, any & !truth, 0]),
            MemCopy | MemMove => (none, [address, address, word]),
            MemSet => (none, [address, only(I8), word]),
            Atomic | CompareExchange => (wide, [address, same, same]),
            Opaque => (any, [same; 3]),
            Vector => (any | none, [any; 3]),
            Fence | StackRestore => (none, [address; 3]),
        };
        let (mut operands, mut index) = ([x, y, z], op.arity());
        while index < operands.len() {
            (operands[index], index) = (IGNORED, index + 1);
        }
        let tied = if matches!(op, Compare | FCompare) { any } else { 0 };
        if results & same == 0 { Self::NEVER } else { Self { operands, tied } }
    }
}

static RULES: [[Rule; Type::ALL.len()]; Op::ALL.len()] = {
    let (mut rules, mut cell) = ([[Rule::NEVER; Type::ALL.len()]; Op::ALL.len()], 0);
    while cell < Op::ALL.len() * Type::ALL.len() {
        let (op, ty) = (cell / Type::ALL.len(), cell % Type::ALL.len());
        (rules[op][ty], cell) = (Rule::new(Op::ALL[op], Type::ALL[ty]), cell + 1);
    }
    rules
};

/// Whether every result finds a register.
#[inline]
pub fn results_fit(signature: &Signature) -> bool {
    signature.results.len() <= 2 || signature.result_locations().all(|(_, at)| matches!(at, Location::Register(_)))
}
