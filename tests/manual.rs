//! The README and the pages of `docs`, whose Rust snippets are this crate's doctests. They run code, and so are
//! tested on riscv64.

#[cfg(all(doctest, target_arch = "riscv64"))]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
