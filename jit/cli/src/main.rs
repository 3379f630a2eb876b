//! The `rvjit` command.
//!
//! It starts at C's `main` rather than Rust's, so that a program under `run` finds the signal handlers and
//! dispositions that it would find on its own.

#![no_main]

#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    rvjit_cli::main()
}
