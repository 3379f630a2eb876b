//! What stack canaries need at run time: their secrets, their shared routines and the host's handler.
//!
//! A canary runs from its buffer's end to a word boundary. Each of its words holds the buffer's secret, whose
//! bytes are even and above 0x7f, so that no NUL, ASCII or 0xff byte can pass for one. Its last byte is zero.

mod routines;

use std::ffi::{CStr, c_char};
use std::sync::{PoisonError, RwLock};
use std::{fmt, io};

pub use routines::{Routine, Routines, record};

/// The bits that a secret may have. A secret starts as its mask.
#[doc(hidden)]
pub const SECRET_MASK: u64 = 0xfefe_fefe_fefe_fefe;

/// The bits that a secret has wherever its mask does.
const ALWAYS_SET: u8 = 0x80;

/// Turns masks into secrets, with the operating system's randomness.
#[doc(hidden)]
pub fn seed(masks: &mut [u8]) -> io::Result<()> {
    // The kernel never cuts a request of this size short.
    let mut random = [0u8; 256];
    for masks in masks.chunks_mut(random.len()) {
        // SAFETY: the kernel writes no more than `random` holds.
        while unsafe { libc::getrandom(random.as_mut_ptr().cast(), masks.len(), 0) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        masks.iter_mut().zip(random).for_each(|(mask, random)| *mask &= random | ALWAYS_SET);
    }
    Ok(())
}

/// A write past the end of a stack buffer. C knows it as `struct rvjit_overflow`.
#[repr(C)]
pub struct Overflow {
    function: *const c_char,
    buffer: *const c_char,
    size: usize,
    reach: usize,
    may_reach_further: bool,
}

impl Overflow {
    /// The function whose frame holds the buffer.
    pub fn function(&self) -> &str {
        self.text(self.function)
    }

    /// The buffer's name, or `#` and its number in the function if it has none.
    pub fn buffer(&self) -> &str {
        self.text(self.buffer)
    }

    /// The buffer's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// How many bytes past the buffer's end the damage to its canary reaches.
    pub fn reach(&self) -> usize {
        self.reach
    }

    /// Whether the damage reaches the end of the canary, and so may go on beyond it.
    pub fn may_reach_further(&self) -> bool {
        self.may_reach_further
    }

    fn text(&self, name: *const c_char) -> &str {
        // SAFETY: only the failure routine makes an `Overflow`, from names in the read-only data of running code.
        unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default()
    }
}

impl fmt::Debug for Overflow {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Overflow")
            .field("function", &self.function())
            .field("buffer", &self.buffer())
            .field("size", &self.size)
            .field("reach", &self.reach)
            .field("may_reach_further", &self.may_reach_further)
            .finish()
    }
}

static HANDLER: RwLock<Option<fn(&Overflow)>> = RwLock::new(None);

/// Has `handler` called when any canary in the process fails, or no handler for `None`.
///
/// It runs on the damaged thread, below the damaged frame, which never returns: if the handler does not end
/// the process, the usual report is printed and the process aborts.
pub fn set_handler(handler: Option<fn(&Overflow)>) {
    *HANDLER.write().unwrap_or_else(PoisonError::into_inner) = handler;
}

/// What compiled code finds as `rvjit_canary_handler`.
#[doc(hidden)]
pub extern "C" fn call_handler(overflow: &Overflow) {
    let handler = *HANDLER.read().unwrap_or_else(PoisonError::into_inner);
    if let Some(handler) = handler {
        handler(overflow);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn secrets_differ_and_hold_no_byte_of_text() {
        let mut secrets = [(SECRET_MASK >> 8).to_le_bytes(); 100];
        seed(secrets.as_flattened_mut()).unwrap();
        assert_eq!(HashSet::from(secrets).len(), secrets.len());
        for [random @ .., last] in secrets {
            assert!(random.iter().all(|byte| (0x80..0xff).contains(byte)) && last == 0);
        }
    }
}
