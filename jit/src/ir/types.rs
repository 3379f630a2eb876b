//! The types of values.

use rvjit_abi::XLEN;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Type {
    /// No value.
    Void,
    /// A truth value.
    I1,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// An address.
    Ptr,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
}

impl Type {
    pub(crate) const ALL: [Self; 9] =
        [Self::Void, Self::I1, Self::I8, Self::I16, Self::I32, Self::I64, Self::Ptr, Self::F32, Self::F64];
    /// The integer type that fills a register.
    pub const WORD: Self = Self::I64;

    /// The integer type of this width, if there is one.
    pub const fn integer(bits: u32) -> Option<Self> {
        match bits {
            1 => Some(Self::I1),
            8 => Some(Self::I8),
            16 => Some(Self::I16),
            32 => Some(Self::I32),
            64 => Some(Self::I64),
            _ => None,
        }
    }

    /// Its width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        const BITS: &[u32] = &[0, 1, 8, 16, 32, 64, XLEN, 32, 64];
        BITS[self as usize]
    }

    /// Its size in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether it is one of `I1` to `I64`.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I1 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it is `F32` or `F64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The low bits of `bits` that a value of this type holds, as an unsigned number.
    #[inline]
    pub const fn unsigned(self, bits: i64) -> u64 {
        bits as u64 & u64::MAX.wrapping_shr(64 - self.bits())
    }

    /// The low bits of `bits` that a value of this type holds, as a signed number.
    #[inline]
    pub const fn signed(self, bits: i64) -> i64 {
        bits.wrapping_shl(64 - self.bits()).wrapping_shr(64 - self.bits())
    }

    /// The form in which constants are kept: 0 or 1 for `I1`, and otherwise sign-extended.
    #[inline]
    pub const fn wrap(self, bits: i64) -> i64 {
        if matches!(self, Self::I1) { bits & 1 } else { self.signed(bits) }
    }
}
