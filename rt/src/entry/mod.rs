//! The C interface: `__kmpc_*` as clang calls it, and `omp_*` as `omp.h` declares it.
//!
//! Every entry has one contract, which is that of the interface: its arguments are what a conforming
//! program, compiled by a conforming compiler, passes. The `unsafe` blocks in these modules rest on it.
//! The calling thread is found through thread-local storage, so the global thread number that most
//! entries take is ignored.

#![expect(clippy::undocumented_unsafe_blocks, reason = "the module's one contract covers them all")]

/// Defines entries with the C calling convention, and a `symbol` function that finds them by name.
macro_rules! entries {
    ($($(#[$attribute:meta])* fn $name:ident($($parameters:tt)*) $(-> $result:ty)? $body:block)*) => {
        $(
            $(#[$attribute])*
            #[cfg_attr(feature = "export", unsafe(no_mangle))]
            unsafe extern "C" fn $name($($parameters)*) $(-> $result)? $body
        )*

        pub fn symbol(name: &str) -> Option<*const ()> {
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}

/// Defines one entry whose name is pieced together, and yields that name with its address.
macro_rules! entry {
    ([$($piece:expr),*] fn($($parameters:tt)*) $(-> $result:ty)? $body:block) => {{
        #[cfg_attr(feature = "export", unsafe(export_name = concat!($($piece),*)))]
        unsafe extern "C" fn entry($($parameters)*) $(-> $result)? $body
        (concat!($($piece),*), entry as *const ())
    }};
}

mod atomics;
mod controls;
mod locks;
mod loops;
mod regions;
mod tasks;

/// Entries by name.
type Table = &'static [(&'static str, *const ())];

/// Where in the source a call comes from, of which only the flags matter here.
#[repr(C)]
struct Ident {
    reserved: i32,
    flags: u32,
}

type Location = *const Ident;

/// The address of a `__kmpc_*` or `omp_*` function or of the canaries' handler, for linking compiled code.
pub fn symbol(name: &str) -> Option<*const ()> {
    if name == "rvjit_canary_handler" {
        return Some(crate::canary::call_handler as *const ());
    }
    if !name.starts_with("__kmpc_") && !name.starts_with("omp_") {
        return None;
    }
    let modules = [regions::symbol, controls::symbol, locks::symbol, tasks::symbol];
    modules.iter().find_map(|symbol| symbol(name)).or_else(|| find(loops::TABLES, name))
}

/// The same for a `__kmpc_atomic_*` function. They are apart so that a host that never asks links none of the 250.
pub fn atomic_symbol(name: &str) -> Option<*const ()> {
    name.starts_with("__kmpc_atomic_").then(|| find(atomics::TABLES, name))?
}

fn find(tables: &[Table], name: &str) -> Option<*const ()> {
    tables.iter().copied().flatten().find(|entry| entry.0 == name).map(|entry| entry.1)
}

/// The feature that `name` belongs to, if it is an OpenMP entry that [`symbol`] does not have. Ask [`atomic_symbol`] first.
///
/// ```
/// assert_eq!(rvjit_rt::unsupported("__kmpc_fork_teams"), Some("OpenMP teams"));
/// assert_eq!(rvjit_rt::unsupported("__kmpc_barrier"), None);
/// assert_eq!(rvjit_rt::unsupported("printf"), None);
/// ```
pub fn unsupported(name: &str) -> Option<&'static str> {
    const FEATURES: &[(&[&str], &str)] = &[
        (&["__tgt_", "target", "device", "interop", "mapped_ptr"], "OpenMP offloading"),
        (&["teams", "_dist_", "distribute", "_team_static"], "OpenMP teams"),
        (&["alloc", "_free"], "OpenMP memory allocators"),
        (&["affinity", "place"], "OpenMP thread affinity"),
        (&["threadprivate"], "OpenMP threadprivate without thread-local storage"),
        (&["__kmpc_atomic_"], "OpenMP atomic calls from the builder, or on complex, extended or mixed types"),
        (&["ompt_", "control_tool"], "the OpenMP tool interface"),
        (&["GOMP_"], "GCC's OpenMP interface"),
    ];
    let prefixes = ["__kmpc_", "__tgt_", "omp_", "ompt_", "ompx_", "ompc_", "kmp_", "GOMP_"];
    if !prefixes.iter().any(|prefix| name.starts_with(prefix)) || symbol(name).is_some() {
        return None;
    }
    let feature = FEATURES.iter().find(|(words, _)| words.iter().any(|word| name.contains(word)));
    Some(feature.map_or("an OpenMP runtime extension", |feature| feature.1))
}

/// A C array, whose pointer may be anything when it is empty.
///
/// # Safety
/// A positive `length` of elements lie at `start`, and stay unchanged for `'a`.
unsafe fn array<'a, T>(start: *const T, length: i32) -> &'a [T] {
    if length <= 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, length as usize) } }
}
