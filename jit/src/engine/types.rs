//! Rust's types as LP64D sees them, so that a signature can be checked before any call is made.

use smallvec::SmallVec;

use crate::ir::{Extension, Param, Signature, Type};

mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

/// A type that travels between the host and compiled code in one register.
pub trait HostType: Copy + Sealed {
    #[doc(hidden)]
    const PARAM: Param;
}

/// What a function can return to the host: nothing, or a [`HostType`].
pub trait HostResult: Sealed {
    #[doc(hidden)]
    const RESULT: Option<Param>;

    /// The whole register. IR need not extend a narrow result, while Rust would assume that it had.
    #[doc(hidden)]
    type Register;

    #[doc(hidden)]
    fn from_register(register: Self::Register) -> Self;
}

impl Sealed for () {}

impl HostResult for () {
    const RESULT: Option<Param> = None;
    type Register = ();
    fn from_register((): ()) {}
}

macro_rules! host_types {
    ($($host:ty: $ty:ident, $extension:ident, |$bits:ident: $register:ty| $value:expr;)*) => {$(
        impl Sealed for $host {}

        impl HostType for $host {
            const PARAM: Param = Param::new(Type::$ty, Extension::$extension);
        }

        impl HostResult for $host {
            const RESULT: Option<Param> = Some(Self::PARAM);
            type Register = $register;

            #[inline]
            fn from_register($bits: $register) -> Self {
                $value
            }
        }
    )*};
}

host_types! {
    bool: I1, Zero, |bits: u64| bits & 1 != 0;
    i8: I8, Sign, |bits: u64| bits as i8;
    u8: I8, Zero, |bits: u64| bits as u8;
    i16: I16, Sign, |bits: u64| bits as i16;
    u16: I16, Zero, |bits: u64| bits as u16;
    i32: I32, Sign, |bits: u64| bits as i32;
    u32: I32, Sign, |bits: u64| bits as u32;
    i64: I64, None, |bits: i64| bits;
    u64: I64, None, |bits: u64| bits;
    isize: I64, None, |bits: isize| bits;
    usize: I64, None, |bits: usize| bits;
    f32: F32, None, |bits: f32| bits;
    f64: F64, None, |bits: f64| bits;
}

macro_rules! pointer_types {
    ($($pointer:ty),*) => {$(
        impl<T> Sealed for $pointer {}

        impl<T> HostType for $pointer {
            const PARAM: Param = Param::new(Type::Ptr, Extension::None);
        }

        impl<T> HostResult for $pointer {
            const RESULT: Option<Param> = Some(Self::PARAM);
            type Register = Self;

            #[inline]
            fn from_register(pointer: Self) -> Self {
                pointer
            }
        }
    )*};
}

pointer_types!(*const T, *mut T);

/// The type of a compiled function, written as in `fn(*const f32, i64) -> f32`, with up to twelve parameters.
pub trait FunctionType: Sealed + Send + Sync {
    /// An array with one `T` for each parameter.
    type Params<T>;

    #[doc(hidden)]
    fn params<T>(each: impl FnMut(usize) -> T) -> Self::Params<T>;

    #[doc(hidden)]
    fn signature() -> Signature;
}

/// A pointer to a function of the host that compiled code can call, such as `extern "C" fn(i64) -> f64`.
///
/// A panic can leave one that is `extern "C-unwind"`.
pub trait HostFunction: Copy + Sealed {
    /// Its parameters and result.
    type Type: FunctionType;

    #[doc(hidden)]
    const UNWINDS: bool;

    #[doc(hidden)]
    fn address(self) -> usize;
}

/// Applies a macro to each list of parameters.
macro_rules! for_each_arity {
    ($apply:ident) => {
        for_each_arity!($apply [] a: A b: B c: C d: D e: E f: F g: G h: H i: I j: J k: K l: L);
    };
    ($apply:ident [$($done:tt)*]) => {
        $apply!($($done)*);
    };
    ($apply:ident [$($done:tt)*] $name:ident: $ty:ident $($rest:tt)*) => {
        $apply!($($done)*);
        for_each_arity!($apply [$($done)* $name: $ty] $($rest)*);
    };
}

macro_rules! function_types {
    ($($name:ident: $ty:ident)*) => {
        impl<$($ty: HostType,)* R: HostResult> Sealed for fn($($ty),*) -> R {}

        impl<$($ty: HostType,)* R: HostResult> FunctionType for fn($($ty),*) -> R {
            type Params<T> = [T; <[&str]>::len(&[$(stringify!($name)),*])];

            fn params<T>(each: impl FnMut(usize) -> T) -> Self::Params<T> {
                std::array::from_fn(each)
            }

            #[inline]
            fn signature() -> Signature {
                let (params, results) = (SmallVec::from_slice(&[$($ty::PARAM),*]), R::RESULT.into_iter().collect());
                Signature { params, results, fixed: None }
            }
        }

        function_types!(@host [$($ty)*] false extern "C");
        function_types!(@host [$($ty)*] true extern "C-unwind");
        function_types!(@host [$($ty)*] false unsafe extern "C");
        function_types!(@host [$($ty)*] true unsafe extern "C-unwind");
    };
    (@host [$($ty:ident)*] $unwinds:literal $($qualifier:tt)*) => {
        impl<$($ty: HostType,)* R: HostResult> Sealed for $($qualifier)* fn($($ty),*) -> R {}

        impl<$($ty: HostType,)* R: HostResult> HostFunction for $($qualifier)* fn($($ty),*) -> R {
            type Type = fn($($ty),*) -> R;
            const UNWINDS: bool = $unwinds;

            fn address(self) -> usize {
                self as usize
            }
        }
    };
}

for_each_arity!(function_types);
