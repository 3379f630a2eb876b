//! One operation: sixteen bytes that hold its operands and its immediates.

use super::{List, SignatureId, Slot, Symbol, Type, Value};

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($arity:literal),)*) => {
        /// What a node does. Operands have the result's type unless a variant says otherwise. Integer
        /// operations take `I8` to `I64`; only logic, selection and conversions take `I1`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// How many of a node's three words are operands. Those of a call are in a list.
            #[inline]
            pub const fn arity(self) -> usize {
                const ARITIES: &[u8] = &[$($arity,)*];
                ARITIES[self as usize] as usize
            }
        }
    };
}

operations! {
    // These float: they belong to no block, and may be used anywhere.
    /// An integer, an address or a float's bits, in the form of [`Type::wrap`].
    Const(0),
    /// The address of a symbol that is not thread-local, plus an offset.
    Symbol(0),
    /// The address of a stack slot, plus an offset.
    Slot(0),
    /// Another name for its operand, left by a forward reference or a rewrite.
    Alias(1),

    /// A parameter of a block.
    Param(0),

    // These are pure: they may be merged, moved and dropped.
    Add(2),
    Sub(2),
    Mul(2),
    /// The upper half of the signed product of two `I64`.
    SMulHigh(2),
    UMulHigh(2),
    /// Dividing by zero gives all ones, and the minimum divided by -1 is the minimum.
    SDiv(2),
    UDiv(2),
    /// The remainder after dividing by zero is the dividend.
    SRem(2),
    URem(2),
    And(2),
    Or(2),
    Xor(2),
    /// Shifts take their count modulo 64 for `I64`, and modulo 32 for every narrower type.
    Shl(2),
    LShr(2),
    AShr(2),
    /// Rotations take `I32` and `I64`.
    RotateLeft(2),
    RotateRight(2),
    SMin(2),
    SMax(2),
    UMin(2),
    UMax(2),
    /// The bit counts and `ByteSwap` take `I32` and `I64`. Zero has as many zeros as bits.
    LeadingZeros(1),
    TrailingZeros(1),
    CountOnes(1),
    ByteSwap(1),
    /// A `Ptr` plus an `I64` count of bytes.
    Offset(2),
    /// Whether a [`Condition`] holds between two integers wider than `I1`, or two addresses.
    Compare(2),
    /// The second operand if the first, an `I1`, is true, and otherwise the third.
    Select(3),
    Trunc(1),
    ZExt(1),
    SExt(1),
    /// Its integer operand, as one well-formed value even if a flag that led to it has broken its promise.
    Freeze(1),
    /// The same bits as another type: `I32` and `F32`, `I64` and `F64`, or `I64` and `Ptr`.
    Bitcast(1),
    FAdd(2),
    FSub(2),
    FMul(2),
    FDiv(2),
    /// If one operand is NaN, the other; -0 is less than +0. The oldest cores give NaN for a signalling one.
    FMin(2),
    FMax(2),
    CopySign(2),
    FNeg(1),
    FAbs(1),
    FSqrt(1),
    /// `x * y + z`, rounded once.
    Fma(3),
    /// Whether a [`FloatCondition`] holds.
    FCompare(2),
    /// From one float type to the other.
    FConvert(1),
    /// To `I32` or `I64`, with a [`Rounding`]. It saturates, and NaN gives the maximum.
    FloatToSigned(1),
    FloatToUnsigned(1),
    /// From `I32` or `I64`.
    SignedToFloat(1),
    UnsignedToFloat(1),
    /// The address of this thread's copy of a symbol.
    ThreadLocal(0),

    // These may be dropped when unused (a volatile load aside), but keep their place.
    /// Reads any type but `I1` at its operand plus an offset; see [`Access`].
    Load(1),
    /// A result of a call, other than the first. It follows the call and its earlier results directly.
    Result(1),
    /// The address of the first variadic argument; the others follow it.
    VarArgs(0),
    /// The value of the frame pointer, which this makes the function keep.
    FrameAddress(0),
    ReturnAddress(0),
    StackSave(0),

    // These have effects.
    /// Writes the second operand at the first plus an offset.
    Store(2),
    /// Its operands are the callee and the arguments. Its value is the first result.
    Call(0),
    /// Copies to the first address from the second; the third operand is an `I64` length.
    MemCopy(3),
    MemMove(3),
    /// Fills at an address with an `I8`, for an `I64` length.
    MemSet(3),
    /// Applies an [`AtomicOp`] to the `I32` or `I64` at an address, and gives the old value.
    Atomic(2),
    /// Takes an address, the expected `I32` or `I64` and its replacement, and gives the old value.
    CompareExchange(3),
    /// An atomic load or store is a volatile one with the fences of the psABI around it.
    Fence(0),
    /// Its operand, of which nothing may be assumed. It also stands for any access to memory.
    Opaque(1),
    /// Takes an `I64` count of bytes from the stack. Its slot gives the name, alignment and canary.
    StackAllocate(1),
    /// Frees all that was allocated since its operand was given by `StackSave`.
    StackRestore(1),
    /// One vector instruction, with its scalar operands and result. Only the vectoriser makes these.
    Vector(2),
}

impl Op {
    /// Whether its nodes belong to no block.
    #[inline]
    pub fn floats(self) -> bool {
        self <= Self::Alias
    }

    /// Whether its value depends on its operands alone.
    #[inline]
    pub fn is_pure(self) -> bool {
        self < Self::Load && self != Self::Param
    }

    #[inline]
    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | SMulHigh | UMulHigh | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul)
    }
}

bitflags::bitflags! {
    /// The front end's promises about a node, and its demands.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// No signed overflow; on `Trunc`, sign-extending gives the operand back.
        const NSW = 1 << 0;
        /// No unsigned overflow; on `Trunc`, zero-extending gives the operand back.
        const NUW = 1 << 1;
        /// `ZExt` has a non-negative operand, `Compare` operands of one sign, `Or` operands with no bit in
        /// common; a division or right shift drops no set bit; `Offset` stays within its object. A `Param`
        /// of the entry is `noalias`: no other pointer reaches what changes among the bytes that it reaches.
        const EXACT = 1 << 2;
        /// A float operation may be fused with its neighbour.
        const CONTRACT = 1 << 3;
        /// A float operation may be reordered with others of its kind.
        const REASSOCIATE = 1 << 4;
        /// The access happens exactly as written.
        const VOLATILE = 1 << 5;
        /// The callee does not touch the caller's stack, so a call in tail position may reuse it.
        const TAIL = 1 << 6;
        /// The call is in tail position and must not grow the stack.
        const MUST_TAIL = 1 << 7;
        /// A hint on any node but a call: it computes or stores a lane of a vector, other than the first.
        const LANE = Self::TAIL.bits();
        /// A hint on any node but a call: it is a step in combining the lanes of a vector.
        const ACROSS = Self::MUST_TAIL.bits();
    }
}

/// Defines an enum that fits a node's `detail`, and the method that reads it from there.
macro_rules! detail {
    ($(#[$doc:meta])* $name:ident, $reader:ident & $mask:literal >> $shift:literal:
     $($(#[$variant_doc:meta])* $variant:ident),* $(,)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            /// Every variant.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[doc(hidden)]
            #[inline]
            pub const fn detail(self) -> u8 {
                (self as u8) << $shift
            }
        }

        impl Node {
            #[inline]
            pub fn $reader(&self) -> $name {
                $name::ALL[usize::from((self.detail & $mask) >> $shift)]
            }
        }
    };
}

detail! {
    /// A relation between two integers or addresses.
    Condition, condition & 0xff >> 0:
    /** Equal. */ Eq,
    /** Not equal. */ Ne,
    /** Less, signed. */ Slt,
    /** Greater or equal, signed. */ Sge,
    /** Greater, signed. */ Sgt,
    /** Less or equal, signed. */ Sle,
    /** Less, unsigned. */ Ult,
    /** Greater or equal, unsigned. */ Uge,
    /** Greater, unsigned. */ Ugt,
    /** Less or equal, unsigned. */ Ule,
}

impl Condition {
    /// The relation that holds when this one does not.
    #[inline]
    pub const fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The same relation with its operands exchanged.
    #[inline]
    pub const fn swapped(self) -> Self {
        use Condition::*;
        [Eq, Ne, Sgt, Sle, Slt, Sge, Ugt, Ule, Ult, Uge][self as usize]
    }

    /// The same relation between unsigned numbers.
    #[inline]
    pub const fn unsigned(self) -> Self {
        if self.is_signed() { Self::ALL[self as usize + 4] } else { self }
    }

    /// Whether it orders its operands as signed numbers.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sge | Self::Sgt | Self::Sle)
    }
}

detail! {
    /// A relation between two floats. The `O` forms are false when either is NaN, and the `U` forms true.
    /// A variant's number has one bit each for equal, greater, less and unordered.
    FloatCondition, float_condition & 0xff >> 0:
    /** Never. */ False,
    /** Equal. */ Oeq,
    /** Greater. */ Ogt,
    /** Greater or equal. */ Oge,
    /** Less. */ Olt,
    /** Less or equal. */ Ole,
    /** Less or greater. */ One,
    /** Neither is NaN. */ Ord,
    /** Either is NaN. */ Uno,
    /** Equal or unordered. */ Ueq,
    /** Greater or unordered. */ Ugt,
    /** Not less. */ Uge,
    /** Less or unordered. */ Ult,
    /** Not greater. */ Ule,
    /** Not equal. */ Une,
    /** Always. */ True,
}

impl FloatCondition {
    /// The relation that holds when this one does not.
    pub const fn inverse(self) -> Self {
        Self::ALL[self as usize ^ 15]
    }
}

detail! {
    /// How a float becomes an integer, numbered as the hardware numbers it.
    Rounding, rounding & 0xff >> 0:
    /** To the nearest, and a tie to the even one. */ NearestEven,
    /** By dropping the fraction, as C does. */ TowardZero,
    /** Toward minus infinity. */ Down,
    /** Toward plus infinity. */ Up,
    /** To the nearest, and a tie away from zero. */ NearestAway,
}

detail! {
    /// What an atomic operation does to the value in memory.
    AtomicOp, atomic_op & 0xf0 >> 4:
    /** Replaces it. */ Swap,
    /** Adds to it, wrapping. */ Add,
    /** Bitwise and. */ And,
    /** Bitwise or. */ Or,
    /** Bitwise exclusive or. */ Xor,
    /** Keeps the lesser, signed. */ SMin,
    /** Keeps the greater, signed. */ SMax,
    /** Keeps the lesser, unsigned. */ UMin,
    /** Keeps the greater, unsigned. */ UMax,
}

detail! {
    /// How an atomic operation or a fence orders other accesses.
    Ordering, ordering & 0x0f >> 0:
    /** Not at all. */ Relaxed,
    /** Later accesses stay after it. */ Acquire,
    /** Earlier accesses stay before it. */ Release,
    /** Both. */ AcquireRelease,
    /** Both, and all threads see such operations in one order. */ Sequential,
}

/// What a load or store knows of its address, beyond the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub offset: i32,
    /// The alignment of operand plus offset, in bytes: a power of two.
    pub align: u32,
    pub volatile: bool,
}

impl Access {
    /// A plain, naturally aligned access.
    pub const fn aligned(ty: Type, offset: i32) -> Self {
        Self { offset, align: ty.bytes(), volatile: false }
    }
}

/// An operation. Words that are not operands hold immediates or zero, so equal nodes compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub flags: Flags,
    /// A condition, rounding, ordering or alignment, or the index of a result.
    pub detail: u8,
    pub args: [Value; 3],
}

const fn word(bits: u32) -> Value {
    Value::from_raw_unchecked(bits)
}

/// An alignment as four bits; the largest ones are understated.
fn pack_alignment(align: u32) -> u8 {
    align.trailing_zeros().min(15) as u8
}

impl Node {
    /// The detail of a `Slot` whose one user neither keeps the address nor writes outside the slot.
    pub const CONFINED: u8 = 1;

    #[inline]
    pub fn new<const N: usize>(op: Op, ty: Type, operands: [Value; N]) -> Self {
        let mut args = [word(0); 3];
        args[..N].copy_from_slice(&operands);
        Self { op, ty, flags: Flags::empty(), detail: 0, args }
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Self {
        Self { flags, ..self }
    }

    #[inline]
    pub fn with_detail(self, detail: u8) -> Self {
        Self { detail, ..self }
    }

    #[inline]
    fn wide(op: Op, ty: Type, bits: i64, last: u32) -> Self {
        Self::new(op, ty, [word(bits as u32), word((bits >> 32) as u32), word(last)])
    }

    #[inline(always)]
    pub fn constant(ty: Type, bits: i64) -> Self {
        Self::wide(Op::Const, ty, ty.wrap(bits), 0)
    }

    #[inline]
    pub fn symbol_address(symbol: Symbol, offset: i64) -> Self {
        Self::wide(Op::Symbol, Type::Ptr, offset, symbol.raw())
    }

    #[inline]
    pub fn slot_address(slot: Slot, offset: i64) -> Self {
        Self::wide(Op::Slot, Type::Ptr, offset, slot.raw())
    }

    pub fn thread_local(symbol: Symbol) -> Self {
        Self::wide(Op::ThreadLocal, Type::Ptr, 0, symbol.raw())
    }

    pub fn stack_allocate(size: Value, slot: Slot) -> Self {
        Self::new(Op::StackAllocate, Type::Ptr, [size, word(0), word(slot.raw())])
    }

    /// `inst` is a packed [`VectorInst`](crate::machine::VectorInst).
    pub fn vector(ty: Type, [x, y]: [Value; 2], inst: u32) -> Self {
        Self::new(Op::Vector, ty, [x, y, word(inst)])
    }

    #[inline]
    pub fn param(ty: Type, index: usize) -> Self {
        Self::new(Op::Param, ty, [word(index as u32)])
    }

    #[inline]
    pub fn compare(condition: Condition, x: Value, y: Value) -> Self {
        Self::new(Op::Compare, Type::I1, [x, y]).with_detail(condition.detail())
    }

    #[inline]
    pub fn load(ty: Type, address: Value, access: Access) -> Self {
        Self::new(Op::Load, ty, [address]).with_access(access)
    }

    #[inline]
    pub fn store(address: Value, value: Value, access: Access) -> Self {
        Self::new(Op::Store, Type::Void, [address, value]).with_access(access)
    }

    #[inline]
    pub fn with_access(mut self, access: Access) -> Self {
        self.args[2] = word(access.offset as u32);
        self.flags.set(Flags::VOLATILE, access.volatile);
        self.with_detail(pack_alignment(access.align))
    }

    /// A `MemCopy`, `MemMove` or `MemSet`, with the alignments of its target and its source.
    pub fn bulk(op: Op, operands: [Value; 3], [target, source]: [u32; 2]) -> Self {
        Self::new(op, Type::Void, operands).with_detail(pack_alignment(target) | pack_alignment(source) << 4)
    }

    /// A call whose first result has type `ty`; `operands` holds the callee and then the arguments.
    #[inline]
    pub fn call(ty: Type, signature: SignatureId, operands: List) -> Self {
        Self::new(Op::Call, ty, [word(operands.start), word(operands.len), word(signature.raw())])
    }

    /// The bits of a `Const`, or the offset of a `Symbol` or `Slot`.
    #[inline]
    pub fn immediate(&self) -> i64 {
        i64::from(self.args[0].raw()) | i64::from(self.args[1].raw()) << 32
    }

    /// Of a `Symbol` or `ThreadLocal`.
    #[inline]
    pub fn symbol(&self) -> Symbol {
        Symbol::from_raw(self.args[2].raw())
    }

    /// Of a `Slot` or `StackAllocate`.
    #[inline]
    pub fn slot(&self) -> Slot {
        Slot::from_raw(self.args[2].raw())
    }

    /// The place of a `Param` among its block's parameters.
    #[inline]
    pub fn param_index(&self) -> usize {
        self.args[0].index()
    }

    /// How many bytes can be read at a function's `Param` throughout the call, if the front end said.
    pub fn readable_bytes(&self) -> u32 {
        self.args[1].raw()
    }

    pub fn set_readable_bytes(&mut self, bytes: u32) {
        self.args[1] = word(bytes);
    }

    /// Of a `Load` or `Store`.
    #[inline]
    pub fn access(&self) -> Access {
        let volatile = self.flags.contains(Flags::VOLATILE);
        Access { offset: self.args[2].raw() as i32, align: 1 << self.detail, volatile }
    }

    /// Of the target and the source of a `MemCopy`, `MemMove` or `MemSet`.
    pub fn alignments(&self) -> [u32; 2] {
        [1 << (self.detail & 15), 1 << (self.detail >> 4)]
    }

    /// Of a `Call`.
    #[inline]
    pub fn signature(&self) -> SignatureId {
        SignatureId::from_raw(self.args[2].raw())
    }

    /// The callee and the arguments of a `Call`.
    #[inline]
    pub fn call_operands(&self) -> List {
        List { start: self.args[0].raw(), len: self.args[1].raw() }
    }

    /// Whether it must run even if nothing uses its value.
    #[inline]
    pub fn has_effect(&self) -> bool {
        self.op >= Op::Store || self.flags.contains(Flags::VOLATILE)
    }
}
