//! The free registers that happen to hold a bundle whose place is memory.

use rvjit_abi::{Register, RegisterSet};

/// Newest first. An unused entry has the register `zero`.
#[derive(Clone, Copy)]
pub struct Copies {
    entries: [(Register, u32); 4],
    pub registers: RegisterSet,
}

impl Copies {
    pub const NONE: Self = Self { entries: [(Register::ZERO, u32::MAX); 4], registers: RegisterSet::EMPTY };

    #[inline]
    pub fn find(&self, bundle: usize) -> Option<Register> {
        let holds =
            |&&(register, held): &&(Register, u32)| held as usize == bundle && self.registers.contains(register);
        self.entries.iter().find(holds).map(|entry| entry.0)
    }

    pub fn add(&mut self, register: Register, bundle: usize) {
        self.forget_bundle(bundle);
        let reused = self.entries.iter().position(|entry| entry.0 == register);
        let unused = || self.entries.iter().position(|entry| !self.registers.contains(entry.0));
        let victim = reused.or_else(unused).unwrap_or(self.entries.len() - 1);
        self.registers.remove(self.entries[victim].0);
        self.entries[..=victim].rotate_right(1);
        self.entries[0] = (register, bundle as u32);
        self.registers.insert(register);
    }

    #[inline]
    pub fn forget_bundle(&mut self, bundle: usize) {
        if let Some(register) = self.find(bundle) {
            self.registers.remove(register);
        }
    }
}
