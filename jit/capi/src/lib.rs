//! The C API. `include/rvjit.h` is its documentation and its contract.
//!
//! # Safety
//! Every function trusts its caller for this much: a pointer is null or points to what the header says, a handle came
//! from this library or is all zeros, and a callback returns normally. All else is checked, enumerations included, and
//! no panic leaves.

#[macro_use]
mod boundary;

mod building;
mod control;
mod engine;
mod loops;
mod memory;
mod operations;
mod types;
