//! The `rvjit` command, built once more for the tests to run.

#![no_main]

#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    rvjit_cli::main()
}
