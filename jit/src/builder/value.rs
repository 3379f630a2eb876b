//! What a front end holds and hands back: types, values, and the Rust literals that stand for them.

use rvjit_abi::{CType, Scalar};
use smallvec::SmallVec;

use super::{Callee, Global, Variable};
use crate::ir;

/// The type of a value. Integers have no sign; operations on them do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Type {
    /// What a call without a result gives. No operation takes it.
    #[default]
    Void,
    /// A truth value, which is one byte in memory.
    Bool,
    /// An 8-bit integer.
    I8,
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 128-bit integer.
    I128,
    /// An address.
    Ptr,
    /// C's `_Float16`.
    F16,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
    /// C's `long double`.
    F128,
}

impl Type {
    /// Its width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
            Self::I128 | Self::F128 => 128,
            Self::Ptr => rvjit_abi::XLEN,
        }
    }

    /// Its size in memory, which is also its alignment.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether it is one of `I8` to `I128`.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    /// Whether it is one of `F16` to `F128`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64 | Self::F128)
    }

    #[inline]
    pub(super) const fn of_core(ty: ir::Type) -> Self {
        use Type::*;
        [Void, Bool, I8, I16, I32, I64, Ptr, F32, F64][ty as usize]
    }

    pub(super) const fn of_scalar(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Bool => Self::Bool,
            Scalar::I8 | Scalar::U8 => Self::I8,
            Scalar::I16 | Scalar::U16 => Self::I16,
            Scalar::I32 => Self::I32,
            Scalar::I64 => Self::I64,
            Scalar::I128 => Self::I128,
            Scalar::Pointer => Self::Ptr,
            Scalar::F16 => Self::F16,
            Scalar::F32 => Self::F32,
            Scalar::F64 => Self::F64,
            Scalar::F128 => Self::F128,
        }
    }
}

/// `I8` and `I16` become the signed types, and `Void` an empty struct.
impl From<Type> for CType {
    fn from(ty: Type) -> Self {
        Self::from(match ty {
            Type::Void => return Self::array(Scalar::U8, 0),
            Type::Bool => Scalar::Bool,
            Type::I8 => Scalar::I8,
            Type::I16 => Scalar::I16,
            Type::I32 => Scalar::I32,
            Type::I64 => Scalar::I64,
            Type::I128 => Scalar::I128,
            Type::Ptr => Scalar::Pointer,
            Type::F16 => Scalar::F16,
            Type::F32 => Scalar::F32,
            Type::F64 => Scalar::F64,
            Type::F128 => Scalar::F128,
        })
    }
}

/// Tells one function's or module's handles from another's. The default is nobody.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(super) struct Owner(u32);

impl Owner {
    pub fn new() -> Self {
        use std::sync::atomic::{AtomicU32, Ordering};
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(2, Ordering::Relaxed) | 1)
    }
}

/// The result of an operation. It may be used wherever its definition dominates, in its own function and in the
/// parallel loops within that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Value {
    pub(super) owner: Owner,
    pub(super) parts: [ir::Value; 2],
    pub(super) ty: Type,
}

impl Value {
    /// Its type; `Void` if the operation that made it failed.
    pub const fn ty(self) -> Type {
        self.ty
    }
}

/// Anything that an operation takes: a [`Value`], the current value of a [`Variable`], the address of a [`Global`]
/// or a [`Callee`], or a Rust number, `bool` or raw pointer.
///
/// A number takes the type that its place demands, such as that of the other operand, and must fit it as a signed
/// or an unsigned number. Where nothing demands one it keeps its Rust type.
#[derive(Clone, Copy, Debug)]
pub struct Operand(pub(super) Kind);

/// After a tag of one byte the rest would be misaligned, and RISC-V would copy it by calling `memcpy`.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub(super) enum Kind {
    Value(Value),
    Variable(Variable),
    Global(Global),
    Integer(Type, i128),
    /// A `u128` that is no `i128`.
    Huge(u128),
    Float(f64, Type),
    /// A struct that is passed through an ellipsis.
    Aggregate {
        address: Value,
        align: u32,
        size: u64,
    },
}

impl Operand {
    /// The struct, union or complex number at `address`, as a variadic argument.
    pub fn by_value(ty: &CType, address: Value) -> Self {
        Self(Kind::Aggregate { address, size: ty.size(), align: ty.align() })
    }

    /// Its type where nothing demands another.
    #[inline]
    pub(super) fn ty(&self) -> Type {
        match self.0 {
            Kind::Value(Value { ty, .. }) | Kind::Integer(ty, _) | Kind::Float(_, ty) => ty,
            Kind::Huge(_) => Type::I128,
            Kind::Variable(variable) => variable.ty(),
            Kind::Global(_) | Kind::Aggregate { .. } => Type::Ptr,
        }
    }

    /// The type that this and `other` are both to have.
    #[inline]
    pub(super) fn common_type(&self, other: &Self) -> Type {
        match (self.0, other.0) {
            (Kind::Integer(mine, _), Kind::Integer(theirs, _)) if mine.bits() >= theirs.bits() => mine,
            (Kind::Float(_, mine), Kind::Integer(..)) => mine,
            (Kind::Integer(..) | Kind::Float(..), _) => other.ty(),
            _ => self.ty(),
        }
    }

    #[inline]
    pub(super) fn literal(&self) -> Option<i128> {
        if let Kind::Integer(_, number) = self.0 { Some(number) } else { None }
    }
}

macro_rules! operands {
    ($(|$name:ident: $($from:ty),*| $kind:expr;)*) => {$($(
        impl From<$from> for Operand {
            #[inline]
            fn from($name: $from) -> Self {
                Self($kind)
            }
        }
    )*)*};
}

operands! {
    |value: Value| Kind::Value(value);
    |variable: Variable| Kind::Variable(variable);
    |global: Global| Kind::Global(global);
    |callee: Callee| callee.address.0;
    |truth: bool| Kind::Integer(Type::Bool, truth.into());
    |number: i8, u8| Kind::Integer(Type::I8, number.into());
    |number: i16, u16| Kind::Integer(Type::I16, number.into());
    |number: i32, u32| Kind::Integer(Type::I32, number.into());
    |number: i64, u64, isize, usize| Kind::Integer(Type::I64, number as i128);
    |number: i128| Kind::Integer(Type::I128, number);
    |number: u128| number.try_into().map_or(Kind::Huge(number), |number| Kind::Integer(Type::I128, number));
    |number: f32| Kind::Float(number.into(), Type::F32);
    |number: f64| Kind::Float(number, Type::F64);
}

impl<T> From<*const T> for Operand {
    fn from(pointer: *const T) -> Self {
        Self(Kind::Integer(Type::Ptr, pointer.expose_provenance() as i128))
    }
}

impl<T> From<*mut T> for Operand {
    fn from(pointer: *mut T) -> Self {
        pointer.cast_const().into()
    }
}

pub(super) type List<T = Operand> = SmallVec<[T; 4]>;

/// Any number of operands: `()`, one alone, a tuple, an array, a slice or a vector.
pub trait Operands {
    /// As many values: `()`, one alone, an array or a vector.
    type Values;

    #[doc(hidden)]
    fn list(self) -> List;

    /// Any that are missing, after an error, are made up.
    #[doc(hidden)]
    fn values(values: &[Value]) -> Self::Values;
}

impl Operands for () {
    type Values = ();

    #[inline]
    fn list(self) -> List {
        List::new()
    }

    fn values(_: &[Value]) {}
}

impl<T: Into<Operand>> Operands for T {
    type Values = Value;

    #[inline]
    fn list(self) -> List {
        [self].list()
    }

    fn values(values: &[Value]) -> Value {
        values.first().copied().unwrap_or_default()
    }
}

impl<T: Into<Operand>, const N: usize> Operands for [T; N] {
    type Values = [Value; N];

    #[inline]
    fn list(self) -> List {
        let mut list = List::new();
        self.into_iter().for_each(|operand| list.push(operand.into()));
        list
    }

    fn values(values: &[Value]) -> [Value; N] {
        std::array::from_fn(|index| values.get(index).copied().unwrap_or_default())
    }
}

macro_rules! sequences {
    ($($sequence:ty),*) => {$(
        impl<T: Into<Operand> + Copy> Operands for $sequence {
            type Values = Vec<Value>;

            fn list(self) -> List {
                self.iter().map(|&operand| operand.into()).collect()
            }

            fn values(values: &[Value]) -> Vec<Value> {
                values.to_vec()
            }
        }
    )*};
}

sequences!(&[T], &Vec<T>, Vec<T>);

macro_rules! tuples {
    () => {};
    ($($name:ident: $ty:ident)+) => {
        impl<$($ty: Into<Operand>),*> Operands for ($($ty,)*) {
            type Values = [Value; <[&str]>::len(&[$(stringify!($name)),*])];

            #[inline]
            fn list(self) -> List {
                let ($($name,)*) = self;
                [$($name.into()),*].list()
            }

            fn values(values: &[Value]) -> Self::Values {
                <[Value; _]>::values(values)
            }
        }
    };
}

for_each_arity!(tuples);
