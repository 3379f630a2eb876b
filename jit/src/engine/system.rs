//! The symbols that the process supplies: the parallel runtime, shared libraries, and what those leave to a static
//! linker.

use std::ffi::{CStr, CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use once_cell::sync::Lazy;

use super::thread_local;
use crate::machine::Helper;
use crate::{Error, ErrorKind, Result};

/// A handle of the dynamic linker. It is never closed, since its code may have left handlers anywhere.
#[derive(Clone, Copy)]
pub struct Library(usize);

/// The program and all that it links, which includes libc, as the program itself sees them.
const PROCESS: Library = Library(0);

static LIBC: Lazy<Option<Library>> = Lazy::new(|| Library::open_by_name(c"libc.so.6"));

/// Opened one by one, when a symbol is in none before it.
static STANDARD: [Lazy<Option<Library>>; 3] = [
    Lazy::new(|| Library::open_by_name(c"libm.so.6")),
    Lazy::new(|| Library::open_by_name(c"libgcc_s.so.1")),
    Lazy::new(|| Library::open_by_name(c"libatomic.so.1")),
];

impl Library {
    /// # Safety
    /// The library's constructors run.
    pub unsafe fn open(path: &Path) -> Result<Self> {
        let refused = |cause: &str| Error::new(ErrorKind::Link, format_args!("cannot load a library: {cause}"));
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| refused("its name contains a zero byte"))?;
        // SAFETY: a failure of `dlopen` leaves a message for this thread.
        Self::open_by_name(&name).ok_or_else(|| refused(&unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy()))
    }

    fn open_by_name(name: &CStr) -> Option<Self> {
        // SAFETY: the library is one of the system's, or the caller of `open` vouches for it.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
        (!handle.is_null()).then_some(Self(handle as usize))
    }

    fn find(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open, or is `RTLD_DEFAULT`.
        let address = unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) };
        (!address.is_null()).then_some(address as usize)
    }
}

/// Finds a symbol in the runtime, then in `libraries`, and then in the system's own.
pub fn find(name: &str, libraries: &[Library]) -> Result<Option<usize>> {
    if let Some(address) = rvjit_rt::symbol(name) {
        return Ok(Some(address as usize));
    }
    let Ok(c_name) = CString::new(name) else { return Ok(None) };
    // Another OpenMP runtime may have it, but would know nothing of our threads.
    if let Some(feature) = rvjit_rt::unsupported(name) {
        let is_runtime =
            |library: &&Library| library.find(c"__kmpc_fork_call").or(library.find(c"GOMP_parallel")).is_some();
        let namesake =
            libraries.iter().filter(|library| !is_runtime(library)).find_map(|library| library.find(&c_name));
        return namesake
            .map(Some)
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, format_args!("{feature} ({name:?})")));
    }
    let standard = STANDARD.iter().filter_map(|library| **library);
    // A library also answers for its libc, past any later library and past a `malloc` that the process has replaced.
    let is_own = |&address: &usize| LIBC.and_then(|libc| libc.find(&c_name)) != Some(address);
    let in_libraries = libraries.iter().find_map(|library| library.find(&c_name).filter(is_own));
    let in_system = || [PROCESS].into_iter().chain(standard).find_map(|library| library.find(&c_name));
    Ok(in_libraries.or_else(in_system))
}

/// The address of a helper. A module's own function of that name never stands in for it.
pub fn helper(helper: Helper) -> usize {
    let function = match helper {
        Helper::Memcpy => libc::memcpy as *const (),
        Helper::Memmove => libc::memmove as *const (),
        Helper::Memset => libc::memset as *const (),
        Helper::Abort => libc::abort as *const (),
        Helper::TlsGetAddr => thread_local::address as *const (),
        Helper::CanaryHandler => rvjit_rt::symbol(helper.name()).unwrap_or_default(),
    };
    function as usize
}

/// The name of the symbol whose address stands for a unit, when it registers handlers with the C library.
pub const HANDLE: &str = "__dso_handle";

unsafe extern "C" {
    fn __cxa_atexit(handler: usize, argument: usize, handle: usize) -> c_int;
    fn __cxa_at_quick_exit(handler: usize, handle: usize) -> c_int;
    fn __register_atfork(prepare: usize, parent: usize, child: usize, handle: usize) -> c_int;
    fn __cxa_finalize(handle: usize);
}

/// A function that registers handlers, if this names one. It takes the unit's handle as its fourth argument.
pub fn registrar(name: &str) -> Option<usize> {
    /// # Safety
    /// As for `at_exit`.
    unsafe extern "C" fn at_quick_exit(handler: usize, _: usize, _: usize, handle: usize) -> c_int {
        // SAFETY: as for `at_exit`.
        unsafe { __cxa_at_quick_exit(handler, handle) }
    }
    let function = match name {
        "atexit" => at_exit as *const (),
        "at_quick_exit" => at_quick_exit as *const (),
        "pthread_atfork" => __register_atfork as *const (),
        _ => return None,
    };
    Some(function as usize)
}

/// # Safety
/// `handler` is a function that can be called until [`finalise`] is given `handle`.
pub unsafe extern "C" fn at_exit(handler: usize, _: usize, _: usize, handle: usize) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { __cxa_atexit(handler, 0, handle) }
}

/// Runs the exit handlers of a unit, newest first, and forgets its other handlers.
///
/// # Safety
/// The unit's code is still there.
pub unsafe fn finalise(handle: usize) {
    // SAFETY: the caller's promise.
    unsafe { __cxa_finalize(handle) }
}
