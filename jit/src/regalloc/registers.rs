//! The registers that the allocator may use, in the order it prefers them.

use rvjit_abi::{Register as R, RegisterSet};

use crate::machine::{ADDRESS_SCRATCH, Opcode, SPILL_SCRATCH};

pub struct Class {
    /// Those that compress come first, and of them those least likely to be wanted for an argument.
    pub volatile: &'static [R],
    pub saved: RegisterSet,
    /// Never allocated: one for each operand that an instruction can have.
    pub scratch: &'static [R],
}

/// How many of a class's volatile registers compressed instructions can name.
pub const COMPRESSIBLE: usize = 6;
/// Carries a word from one spill slot to another.
pub const SHUTTLE: R = R::FT11;

const INTEGER: Class = Class {
    volatile: &[R::A5, R::A4, R::A3, R::A2, R::A1, R::A0, R::A6, R::A7, R::T2, R::T3, R::T4, R::T1, R::T0],
    saved: RegisterSet::of(&[R::S0, R::S1, R::S2, R::S3, R::S4, R::S5, R::S6, R::S7, R::S8, R::S9, R::S10, R::S11]),
    scratch: &[SPILL_SCRATCH, ADDRESS_SCRATCH],
};

#[rustfmt::skip]
const FLOAT: Class = Class {
    volatile: &[
        R::FA5, R::FA4, R::FA3, R::FA2, R::FA1, R::FA0, R::FA6, R::FA7,
        R::FT0, R::FT1, R::FT2, R::FT3, R::FT4, R::FT5, R::FT6, R::FT7, R::FT8,
    ],
    saved: RegisterSet::of(&[
        R::FS0, R::FS1, R::FS2, R::FS3, R::FS4, R::FS5, R::FS6, R::FS7, R::FS8, R::FS9, R::FS10, R::FS11,
    ]),
    scratch: &[R::FT9, R::FT10, SHUTTLE],
};

#[inline]
pub fn class(float: bool) -> &'static Class {
    if float { &FLOAT } else { &INTEGER }
}

/// The registers that a pseudo-instruction with fixed operands reads or overwrites.
#[inline]
pub fn fixed(op: Opcode) -> RegisterSet {
    match op {
        Opcode::CompareExchangeW | Opcode::CompareExchangeD => RegisterSet::of(&[R::T0, R::T1, R::T2, R::T3]),
        Opcode::Allocate | Opcode::SetStack => RegisterSet::of(&crate::machine::ALLOCATION_SCRATCH),
        _ => RegisterSet::EMPTY,
    }
}
