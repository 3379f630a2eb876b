//! What crosses the boundary: arguments that may be null or out of range, and errors and panics as values.

use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rvjit::ErrorKind;

/// `rvjit_error`.
pub struct Failure {
    kind: ErrorKind,
    pub message: CString,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    fn new(kind: ErrorKind, message: &str) -> Self {
        Self { kind, message: CString::new(message.replace('\0', "\\0")).unwrap_or_default() }
    }

    pub fn invalid(message: &str) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }
}

impl From<rvjit::Error> for Failure {
    fn from(error: rvjit::Error) -> Self {
        // The builder's caller is this library, whose source would mean nothing to a C program.
        Self::new(error.kind(), &if error.caller().is_some() { error.message() } else { error.to_string() })
    }
}

/// Does `work`, with a panic as one more way to fail.
#[inline]
pub fn guard<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Failure::new(ErrorKind::System, "a fault in rvjit")))
}

/// Does `work` for a function that returns an `rvjit_error *`.
pub fn attempt(work: impl FnOnce() -> Outcome) -> Option<Box<Failure>> {
    guard(work).err().map(Box::new)
}

pub fn given<T>(argument: Option<T>) -> Outcome<T> {
    argument.ok_or_else(|| Failure::invalid("an argument is null"))
}

/// Fills an output parameter with a new object, or with null if it cannot be made.
pub fn output<T>(place: Out<Option<Box<T>>>, make: impl FnOnce() -> Outcome<T>) -> Option<Box<Failure>> {
    attempt(|| {
        let place = given(place)?.write(None);
        *place = Some(Box::new(make()?));
        Ok(())
    })
}

/// A copy of `text` that the caller passes to `free`.
pub fn for_c(text: &[u8]) -> Outcome<*mut c_char> {
    // SAFETY: it reads no more than the bytes that are there.
    let copy = unsafe { libc::strndup(text.as_ptr().cast(), text.len()) };
    if copy.is_null() { Err(Failure::new(ErrorKind::System, "the text is too large for memory")) } else { Ok(copy) }
}

pub type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

/// A member of one of the header's enumerations.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Choice(pub u32);

impl Choice {
    /// Its meaning, given those of all the members in order.
    #[inline]
    pub fn of<T: Copy>(self, meanings: &[T]) -> Outcome<T> {
        let unknown = || Failure::invalid(&format!("{} is not in its enumeration", self.0));
        meanings.get(self.0 as usize).copied().ok_or_else(unknown)
    }

    /// The two flags of a set that has two.
    pub fn flags(self) -> Outcome<(bool, bool)> {
        self.of(&[(false, false), (true, false), (false, true), (true, true)])
    }
}

/// A `const char *`. Only C can make one, and so vouches for it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn bytes(&self) -> Outcome<&[u8]> {
        given((!self.is_null()).then_some(()))?;
        // SAFETY: the crate's contract.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn get(&self) -> Outcome<&str> {
        str::from_utf8(self.bytes()?).map_err(|_| Failure::invalid("a name is not UTF-8"))
    }
}

/// The start of an array. Only C can make one, and so vouches for the count that comes with it.
#[repr(transparent)]
pub struct Array<T>(*mut T);

impl<T> Array<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn first(&self, count: usize) -> Outcome<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        given((!self.is_null()).then_some(()))?;
        // SAFETY: the crate's contract.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    /// Writes `items` to it, unless it is null.
    pub fn fill(&self, items: &[T]) {
        if !self.is_null() {
            // SAFETY: the crate's contract.
            unsafe { self.0.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        }
    }
}

/// Exports functions under their own names.
macro_rules! export {
    ($(fn $name:ident($($argument:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $ty),*) $(-> $result)? $body
    )*};
}

/// Exports functions that take a builder first, and keep a failure as its error.
macro_rules! export_building {
    ($(fn $name:ident($f:ident $(, $argument:ident: $ty:ty)* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($f: Option<&crate::building::Handle> $(, $argument: $ty)*) $(-> $result)? {
            let Some($f) = $f else { return Default::default() };
            let work = || {
                let result = $body;
                Ok(result)
            };
            crate::boundary::guard(work).unwrap_or_else(|failure| $f.keep(stringify!($name), &failure))
        }
    )*};
}

export! {
    fn rvjit_error_kind(error: Option<&Failure>) -> Choice {
        use ErrorKind::*;
        let kind = error.and_then(|error| [Invalid, Unsupported, Limit, Link, System].iter().position(|&k| k == error.kind));
        Choice(kind.unwrap_or(0) as u32)
    }

    fn rvjit_error_message(error: Option<&Failure>) -> *const c_char {
        error.map_or(c"no error", |error| &error.message).as_ptr()
    }

    fn rvjit_error_free(_error: Option<Box<Failure>>) {}
}
