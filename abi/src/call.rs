//! Where LP64D puts each register-sized part of an argument or result.

use crate::{Register, STACK_ALIGNMENT, WORD};

const ARGUMENT_REGISTERS: u32 = 8;

/// How one register-sized part travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// In an integer register while they last, then on the stack.
    Integer,
    /// In a float register while they last, then as an integer.
    Float,
    /// The low half of an integer pair that is aligned to twice the register size.
    AlignedPair,
}

/// Where one part is at the moment of a call or return.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In a register; a float in an integer register is its bits.
    Register(Register),
    /// This many bytes above the stack pointer.
    Stack(u32),
}

/// Hands out the locations of one call's arguments, or of its results, in order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Assigner {
    integers: u32,
    floats: u32,
    stack: u32,
}

impl Assigner {
    /// The location of the next part; `variadic` says that it matches the callee's ellipsis.
    #[inline]
    pub fn assign(&mut self, passing: Passing, variadic: bool) -> Location {
        let nth = |first: Register, count: &mut u32| {
            *count += 1;
            Location::Register(Register::new(first.index() as u32 + *count - 1))
        };
        if passing == Passing::Float && !variadic && self.floats_left() > 0 {
            return nth(Register::FA0, &mut self.floats);
        }
        if passing == Passing::AlignedPair && variadic {
            self.integers = self.integers.next_multiple_of(2);
        }
        if self.integers_left() > 0 {
            return nth(Register::A0, &mut self.integers);
        }
        if passing == Passing::AlignedPair {
            self.stack = self.stack.next_multiple_of(STACK_ALIGNMENT);
        }
        self.stack += WORD;
        Location::Stack(self.stack - WORD)
    }

    /// How many integer argument registers are still free.
    pub const fn integers_left(&self) -> u32 {
        ARGUMENT_REGISTERS - self.integers
    }

    /// How many float argument registers are still free.
    pub(crate) const fn floats_left(&self) -> u32 {
        ARGUMENT_REGISTERS - self.floats
    }

    /// The bytes of stack handed out so far.
    pub const fn stack_size(&self) -> u32 {
        self.stack
    }
}
