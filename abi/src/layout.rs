//! C's types as LP64D lays them out.
//!
//! A type keeps a summary of its members and not the members themselves, so nothing recurses on nesting. Sizes
//! saturate at `u64::MAX`, which no user of a type accepts.

use std::sync::Arc;

use crate::WORD;

/// A type of C that has no members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// `_Bool`.
    Bool,
    /// `signed char`.
    I8,
    /// `char` and `unsigned char`.
    U8,
    /// `short`.
    I16,
    /// `unsigned short`.
    U16,
    /// `int` and `unsigned`, which travel alike.
    I32,
    /// `long` and `unsigned long`.
    I64,
    /// `__int128` and `unsigned __int128`.
    I128,
    /// Any pointer.
    Pointer,
    /// `_Float16`.
    F16,
    /// `float`.
    F32,
    /// `double`.
    F64,
    /// `long double`.
    F128,
}

impl Scalar {
    /// Its size, which is also its alignment.
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
            Self::Pointer => WORD,
            Self::I128 | Self::F128 => 16,
        }
    }

    /// Whether it travels in a float register.
    pub(crate) const fn fits_float_register(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

/// The scalars in a type with their offsets, if the convention for float registers could apply to them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flattened {
    Empty,
    One((Scalar, u64)),
    Two([(Scalar, u64); 2]),
    Ineligible,
}

impl Flattened {
    /// These scalars, followed by those of a member at `offset`.
    fn and(self, member: Self, offset: u64) -> Self {
        let moved = |(scalar, inner): (Scalar, u64)| (scalar, inner.saturating_add(offset));
        match (self, member) {
            (_, Self::Empty) => self,
            (Self::Empty, Self::One(only)) => Self::One(moved(only)),
            (Self::Empty, Self::Two(both)) => Self::Two(both.map(moved)),
            (Self::One(first), Self::One(second)) => Self::Two([first, moved(second)]),
            _ => Self::Ineligible,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Shape {
    Scalar(Scalar),
    Array { stride: u64, len: u64 },
    Record { offsets: Arc<[u64]> },
}

/// A type of C: its size, its alignment, where its members lie and how it is passed.
///
/// ```
/// use rvjit_abi::{CType, Scalar};
///
/// let particle = CType::structure([Scalar::U8.into(), CType::array(Scalar::F64, 3)]);
/// assert_eq!((particle.size(), particle.align(), particle.offset(1)), (32, 8, Some(8)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CType {
    size: u64,
    align: u32,
    shape: Shape,
    pub(crate) flattened: Flattened,
}

impl From<Scalar> for CType {
    fn from(scalar: Scalar) -> Self {
        let eligible = scalar.bytes() <= WORD && scalar != Scalar::Pointer;
        let flattened = if eligible { Flattened::One((scalar, 0)) } else { Flattened::Ineligible };
        Self { size: scalar.bytes().into(), align: scalar.bytes(), shape: Shape::Scalar(scalar), flattened }
    }
}

impl From<&Self> for CType {
    fn from(ty: &Self) -> Self {
        ty.clone()
    }
}

fn round_up(size: u64, align: u32) -> u64 {
    size.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX)
}

impl CType {
    /// `element[len]`. As a parameter or result it is passed by value, like a struct that holds it.
    pub fn array(element: impl Into<Self>, len: u64) -> Self {
        let element = element.into();
        let stride = element.stride();
        let flattened = (0..len.min(3))
            .fold(Flattened::Empty, |before, index| before.and(element.flattened, stride.saturating_mul(index)));
        Self { size: stride.saturating_mul(len), align: element.align, shape: Shape::Array { stride, len }, flattened }
    }

    /// `_Complex part`: an array of the real part and the imaginary one.
    pub fn complex(part: impl Into<Self>) -> Self {
        Self::array(part, 2)
    }

    /// A `struct` with these members.
    pub fn structure(members: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::record(members.into_iter().map(Into::into))
    }

    /// A `struct` with `__attribute__((packed))`.
    pub fn packed(members: impl IntoIterator<Item: Into<Self>>) -> Self {
        Self::record(members.into_iter().map(|member| Self { align: 1, ..member.into() }))
    }

    fn record(members: impl Iterator<Item = Self>) -> Self {
        let (mut size, mut align, mut flattened) = (0, 1, Flattened::Empty);
        let place = |member: Self| {
            let offset = round_up(size, member.align);
            (size, align) = (offset.saturating_add(member.size), align.max(member.align));
            flattened = flattened.and(member.flattened, offset);
            offset
        };
        let offsets = members.map(place).collect();
        Self { size: round_up(size, align), align, shape: Shape::Record { offsets }, flattened }
    }

    /// A `union` of these members.
    pub fn union(members: impl IntoIterator<Item: Into<Self>>) -> Self {
        let (mut size, mut align) = (0, 1);
        let place = |member: Self| {
            (size, align) = (size.max(member.size), align.max(member.align));
            0
        };
        let offsets = members.into_iter().map(Into::into).map(place).collect();
        let flattened = if size == 0 { Flattened::Empty } else { Flattened::Ineligible };
        Self { size: round_up(size, align), align, shape: Shape::Record { offsets }, flattened }
    }

    /// The same type aligned to at least `bytes`, rounded up to a power of two. As in C, a struct or union grows
    /// to a multiple of that and other types keep their size.
    #[must_use]
    pub fn aligned(self, bytes: u32) -> Self {
        let align = self.align.max(bytes.min(1 << 31).next_power_of_two());
        let size = if matches!(self.shape, Shape::Record { .. }) { round_up(self.size, align) } else { self.size };
        Self { size, align, ..self }
    }

    /// `sizeof`.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// `_Alignof`.
    pub fn align(&self) -> u32 {
        self.align
    }

    /// The distance between two of these in an array.
    pub fn stride(&self) -> u64 {
        round_up(self.size, self.align)
    }

    /// Where a member or an element lies, if there is one of this index.
    pub fn offset(&self, index: usize) -> Option<u64> {
        match self.shape {
            Shape::Scalar(_) => None,
            Shape::Array { stride, len } => ((index as u64) < len).then(|| stride.saturating_mul(index as u64)),
            Shape::Record { ref offsets } => offsets.get(index).copied(),
        }
    }

    /// The distance between its elements, if it is an array.
    pub fn element_stride(&self) -> Option<u64> {
        if let Shape::Array { stride, .. } = self.shape { Some(stride) } else { None }
    }

    /// The scalar that it is, if it has no members.
    pub fn scalar(&self) -> Option<Scalar> {
        if let Shape::Scalar(scalar) = self.shape { Some(scalar) } else { None }
    }
}
