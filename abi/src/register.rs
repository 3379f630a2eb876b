//! The scalar registers and their roles in LP64D.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// An integer register (indices 0 to 31) or a float register (32 to 63).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u8);

macro_rules! registers {
    ($($name:ident)*) => {
        #[allow(clippy::upper_case_acronyms)]
        enum Index { $($name),* }
        const NAMES: [&str; 64] = [$(stringify!($name)),*];
        impl Register {
            $(#[doc = concat!("Register ", stringify!($name), ".")]
            pub const $name: Self = Self(Index::$name as u8);)*
        }
    };
}

registers! {
    ZERO RA SP GP TP T0 T1 T2 S0 S1 A0 A1 A2 A3 A4 A5 A6 A7 S2 S3 S4 S5 S6 S7 S8 S9 S10 S11 T3 T4 T5 T6
    FT0 FT1 FT2 FT3 FT4 FT5 FT6 FT7 FS0 FS1 FA0 FA1 FA2 FA3 FA4 FA5 FA6 FA7
    FS2 FS3 FS4 FS5 FS6 FS7 FS8 FS9 FS10 FS11 FT8 FT9 FT10 FT11
}

impl Register {
    /// The register with this index, taken modulo 64.
    pub const fn new(index: u32) -> Self {
        Self(index as u8 % 64)
    }

    /// Its place among all 64 registers.
    pub const fn index(self) -> usize {
        self.0 as usize % 64
    }

    /// Its five-bit encoding.
    pub const fn number(self) -> u32 {
        self.0 as u32 % 32
    }

    /// Whether it belongs to the float register file.
    pub const fn is_float(self) -> bool {
        self.0 >= 32
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&NAMES[self.index()].to_ascii_lowercase())
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A set of registers, which iterates in index order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet(u64);

impl RegisterSet {
    /// No register.
    pub const EMPTY: Self = Self(0);
    /// The integer register file.
    pub const INTEGER: Self = Self(0xffff_ffff);
    /// The float register file.
    pub const FLOAT: Self = Self(!Self::INTEGER.0);
    /// `s0` to `s11` and `fs0` to `fs11`, which a call preserves.
    pub const CALLEE_SAVED: Self = Self(0x0ffc_0300_0ffc_0300);
    /// The registers that a call may overwrite.
    pub const CALLER_SAVED: Self =
        Self(!Self::CALLEE_SAVED.0 & !Self::of(&[Register::ZERO, Register::SP, Register::GP, Register::TP]).0);

    /// The set of these registers.
    pub const fn of(mut registers: &[Register]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = registers {
            bits |= 1 << first.index();
            registers = rest;
        }
        Self(bits)
    }

    /// Whether `register` is a member.
    pub const fn contains(self, register: Register) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    /// Whether it has no member.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of members.
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Adds `register`.
    pub const fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.index();
    }

    /// Takes `register` out.
    pub const fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.index());
    }
}

impl Iterator for RegisterSet {
    type Item = Register;

    #[inline]
    fn next(&mut self) -> Option<Register> {
        let first = (self.0 != 0).then(|| Register::new(self.0.trailing_zeros()))?;
        self.0 &= self.0 - 1;
        Some(first)
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
