//! The types that each operation takes and gives.

use rvjit_abi::Location;

use crate::ir::Type::{self, *};
use crate::ir::{Node, Op, Signature};

/// Whether `node` can stand in a block with operands of these types. Calls are checked by their signatures.
#[inline]
pub fn accepts(node: &Node, [x, y, z]: [Type; 3]) -> bool {
    use Op::*;
    let ty = node.ty;
    let (unary, binary) = (x == ty, x == ty && y == ty);
    let integer = |ty| matches!(ty, I8 | I16 | I32 | I64);
    let wide = |ty| matches!(ty, I32 | I64);
    match node.op {
        Const | Symbol | Slot | Alias | Param | Call | Result => false,
        Add | Sub | Mul | SDiv | UDiv | SRem | URem | Shl | LShr | AShr | SMin | SMax | UMin | UMax => {
            binary && integer(ty)
        }
        SMulHigh | UMulHigh => binary && ty == I64,
        And | Or | Xor => binary && ty.is_integer(),
        RotateLeft | RotateRight => binary && wide(ty),
        LeadingZeros | TrailingZeros | CountOnes | ByteSwap => unary && wide(ty),
        Offset => (ty, x, y) == (Ptr, Ptr, I64),
        Compare => ty == I1 && x == y && (integer(x) || x == Ptr),
        Select => x == I1 && y == ty && z == ty && ty != Void,
        Trunc => ty.is_integer() && x.is_integer() && ty < x,
        ZExt | SExt => ty.is_integer() && x.is_integer() && ty > x,
        Bitcast => matches!((x.min(ty), x.max(ty)), (I32, F32) | (I64, F64 | Ptr)),
        FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign => binary && ty.is_float(),
        FNeg | FAbs | FSqrt => unary && ty.is_float(),
        Fma => binary && z == ty && ty.is_float(),
        FCompare => ty == I1 && x == y && x.is_float(),
        FConvert => matches!((x, ty), (F32, F64) | (F64, F32)),
        FloatToSigned | FloatToUnsigned => x.is_float() && wide(ty),
        SignedToFloat | UnsignedToFloat => wide(x) && ty.is_float(),
        ThreadLocal | VarArgs | FrameAddress | ReturnAddress | StackSave => ty == Ptr,
        Load => x == Ptr && ty > I1,
        Store => ty == Void && x == Ptr && y > I1,
        MemCopy | MemMove => (ty, x, y, z) == (Void, Ptr, Ptr, I64),
        MemSet => (ty, x, y, z) == (Void, Ptr, I8, I64),
        Atomic => x == Ptr && y == ty && wide(ty),
        CompareExchange => x == Ptr && y == ty && z == ty && wide(ty),
        Fence => ty == Void,
        Vector => x != Void && y != Void,
        Opaque => unary && ty != Void,
        StackAllocate => (ty, x) == (Ptr, I64),
        StackRestore => (ty, x) == (Void, Ptr),
    }
}

/// Whether every result finds a register.
#[inline]
pub fn results_fit(signature: &Signature) -> bool {
    signature.results.len() <= 2 || signature.result_locations().all(|(_, at)| matches!(at, Location::Register(_)))
}
