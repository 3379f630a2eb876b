//! The `__kmpc_atomic_*` calls that older compilers emit for `omp atomic`, on integers and floats.
//!
//! Each is a loop around a compare-and-swap, so it agrees with atomic instructions on the same variable.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use super::{Location, Table};

/// A type that the hardware can compare and swap.
trait Scalar: Copy {
    /// # Safety
    /// `place` is valid and aligned, and other threads access it only atomically.
    unsafe fn read(place: *mut Self) -> Self;

    /// Replaces the value by `change` of it, and returns the old one.
    ///
    /// # Safety
    /// As for `read`.
    unsafe fn update(place: *mut Self, change: impl Fn(Self) -> Self) -> Self;
}

macro_rules! scalars {
    ($($atomic:ty, $bits:ty: $($type:ty)*;)*) => {$($(
        impl Scalar for $type {
            unsafe fn read(place: *mut Self) -> Self {
                Self::from_ne_bytes(unsafe { <$atomic>::from_ptr(place.cast()) }.load(SeqCst).to_ne_bytes())
            }

            unsafe fn update(place: *mut Self, change: impl Fn(Self) -> Self) -> Self {
                let value = |bits: $bits| Self::from_ne_bytes(bits.to_ne_bytes());
                let changed = |bits| Some(<$bits>::from_ne_bytes(change(value(bits)).to_ne_bytes()));
                let atomic = unsafe { <$atomic>::from_ptr(place.cast()) };
                let (Ok(old) | Err(old)) = atomic.fetch_update(SeqCst, SeqCst, changed);
                value(old)
            }
        }
    )*)*};
}

scalars! {
    AtomicU8, u8: i8 u8;
    AtomicU16, u16: i16 u16;
    AtomicU32, u32: i32 u32 f32;
    AtomicU64, u64: i64 u64 f64;
}

/// For each operation, the plain entry and the one that captures the old or the new value. A
/// `_rev` operation has the variable on the right.
macro_rules! operations {
    ($name:literal, $type:ty, |$x:ident, $y:ident| $($operation:literal $($reversed:literal)? => $result:expr,)*) => {
        &[$(
            entry!(["__kmpc_atomic_", $name, "_", $operation $(, $reversed)?]
                fn(_: Location, _: i32, place: *mut $type, $y: $type) {
                    unsafe { Scalar::update(place, |$x| $result) };
                }
            ),
            entry!(["__kmpc_atomic_", $name, "_", $operation, "_cpt" $(, $reversed)?]
                fn(_: Location, _: i32, place: *mut $type, $y: $type, wants_new: i32) -> $type {
                    let $x = unsafe { Scalar::update(place, |$x| $result) };
                    if wants_new != 0 { $result } else { $x }
                }
            ),
        )*]
    };
}

macro_rules! accesses {
    ($name:literal, $type:ty) => {
        &[
            entry!(["__kmpc_atomic_", $name, "_rd"] fn(_: Location, _: i32, place: *mut $type) -> $type {
                unsafe { Scalar::read(place) }
            }),
            entry!(["__kmpc_atomic_", $name, "_wr"] fn(_: Location, _: i32, place: *mut $type, value: $type) {
                unsafe { Scalar::update(place, |_| value) };
            }),
            entry!(["__kmpc_atomic_", $name, "_swp"] fn(_: Location, _: i32, place: *mut $type, value: $type) -> $type {
                unsafe { Scalar::update(place, |_| value) }
            }),
        ]
    };
}

/// The operations in which signed and unsigned differ. Division by zero gives what RISC-V gives.
macro_rules! sign_dependent {
    ($name:literal, $type:ty) => {
        operations!($name, $type, |x, y|
            "div" => if y == 0 { !0 } else { x.wrapping_div(y) },
            "div" "_rev" => if x == 0 { !0 } else { y.wrapping_div(x) },
            "shr" => x.wrapping_shr(y as u32),
            "shr" "_rev" => y.wrapping_shr(x as u32),
        )
    };
}

macro_rules! integer {
    ($name:literal, $type:ty) => {
        operations!($name, $type, |x, y|
            "add" => x.wrapping_add(y),
            "sub" => x.wrapping_sub(y),
            "sub" "_rev" => y.wrapping_sub(x),
            "mul" => x.wrapping_mul(y),
            "andb" => x & y,
            "orb" => x | y,
            "xor" => x ^ y,
            "neqv" => x ^ y,
            "eqv" => !(x ^ y),
            "andl" => (x != 0 && y != 0).into(),
            "orl" => (x != 0 || y != 0).into(),
            "shl" => x.wrapping_shl(y as u32),
            "shl" "_rev" => y.wrapping_shl(x as u32),
            "min" => x.min(y),
            "max" => x.max(y),
        )
    };
}

macro_rules! float {
    ($name:literal, $type:ty) => {
        operations!($name, $type, |x, y|
            "add" => x + y,
            "sub" => x - y,
            "sub" "_rev" => y - x,
            "mul" => x * y,
            "div" => x / y,
            "div" "_rev" => y / x,
            "min" => if y < x { y } else { x },
            "max" => if y > x { y } else { x },
        )
    };
}

/// The forms of `atomic compare`. Those with a `capture` store what they found if it was not
/// `expected`, except that `val` stores the variable's new value either way.
macro_rules! comparisons {
    ($size:literal, $type:ty) => {{
        /// # Safety
        /// As for `Scalar::read`.
        unsafe fn swap_if(place: *mut $type, expected: $type, new: $type) -> $type {
            unsafe { Scalar::update(place, |old| if old == expected { new } else { old }) }
        }
        &[
            entry!(["__kmpc_atomic_val_", $size, "_cas"]
                fn(_: Location, _: i32, place: *mut $type, expected: $type, new: $type) -> $type {
                    unsafe { swap_if(place, expected, new) }
                }
            ),
            entry!(["__kmpc_atomic_bool_", $size, "_cas"]
                fn(_: Location, _: i32, place: *mut $type, expected: $type, new: $type) -> bool {
                    unsafe { swap_if(place, expected, new) == expected }
                }
            ),
            entry!(["__kmpc_atomic_val_", $size, "_cas_cpt"]
                fn(_: Location, _: i32, place: *mut $type, expected: $type, new: $type, capture: *mut $type) -> $type {
                    let old = unsafe { swap_if(place, expected, new) };
                    unsafe { *capture = if old == expected { new } else { old } };
                    old
                }
            ),
            entry!(["__kmpc_atomic_bool_", $size, "_cas_cpt"]
                fn(_: Location, _: i32, place: *mut $type, expected: $type, new: $type, capture: *mut $type) -> bool {
                    let old = unsafe { swap_if(place, expected, new) };
                    if old != expected {
                        unsafe { *capture = old };
                    }
                    old == expected
                }
            ),
        ]
    }};
}

macro_rules! tables {
    ($($name:literal $type:ty: $($kind:ident)*;)*) => { &[$($($kind!($name, $type),)*)*] };
}

pub const TABLES: &[Table] = tables! {
    "fixed1" i8: accesses integer sign_dependent;
    "fixed2" i16: accesses integer sign_dependent;
    "fixed4" i32: accesses integer sign_dependent;
    "fixed8" i64: accesses integer sign_dependent;
    "fixed1u" u8: sign_dependent;
    "fixed2u" u16: sign_dependent;
    "fixed4u" u32: sign_dependent;
    "fixed8u" u64: sign_dependent;
    "float4" f32: accesses float;
    "float8" f64: accesses float;
    "1" i8: comparisons;
    "2" i16: comparisons;
    "4" i32: comparisons;
    "8" i64: comparisons;
};
