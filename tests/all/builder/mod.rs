//! The builder, as a front end uses it. Any host builds and compiles each function; a RISC-V one also runs it.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each call is of code that its test has just built")]

mod calls;
mod control;
mod memory;
mod misuse;
mod parallel;
mod pitfalls;
mod script;

use rvjit::prelude::*;
use rvjit::{Compiled, Function, FunctionType};

use crate::harness::RISCV;

/// A new function in an engine of its own.
fn function<F: FunctionType>() -> FunctionBuilder<F> {
    Engine::new().unwrap().function("test")
}

/// Gives the compiled function where it can run. Elsewhere it checks that the printed IR compiles too.
#[track_caller]
fn finish<F: FunctionType>(f: FunctionBuilder<F>) -> Option<Function<F>> {
    if RISCV {
        return Some(f.compile().unwrap());
    }
    let ir = f.ir().unwrap();
    Compiled::new(&ir, &Default::default()).unwrap_or_else(|error| panic!("{error}\n{ir}"));
    f.listing().unwrap();
    None
}
