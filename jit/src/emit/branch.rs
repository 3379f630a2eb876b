//! Branch relaxation: the shortest form of each branch that reaches its label.
//!
//! Branches start in a form that reaches the whole function, and shrink. Shrinking one never moves another out
//! of reach, so the code is right after any number of rounds, and a few are enough: the time is linear.

use std::hint::select_unpredictable;

use index_vec::IndexVec;

use super::compress::{compress_branch, is_short_test};
use super::encode::{encode, encode_branch, fits};
use crate::index::Table;
use crate::machine::{ADDRESS_SCRATCH, Inst, Label, Opcode, Operand};

const MAX_ROUNDS: usize = 4;
/// The runs between branches are short, so they are copied in whole strides, and the excess is overwritten.
pub(super) const STRIDE: usize = 32;

/// The forms of a branch or jump, shortest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Compressed,
    Plain,
    /// The inverse branch, over a jump. For a jump this is `Plain`.
    OverJump,
    /// An `auipc` and a `jalr`, with the inverse of a branch before them.
    Far,
}

/// A point in the code, while the branches' sizes are open.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    /// The bytes of other instructions before it.
    pub bytes: u32,
    /// The number of branches before it.
    pub branches: u32,
}

#[derive(Clone, Copy, Debug)]
struct Branch {
    inst: Inst,
    /// The bytes of other instructions before it.
    at: u32,
    reach: Reach,
    /// The size of the branch that skips a jump, or zero if this is itself a jump.
    skip: u8,
}

impl Branch {
    #[inline]
    fn size(&self, reach: Reach) -> u32 {
        let skip = if reach >= Reach::OverJump { self.skip } else { 0 };
        u32::from(skip + [2, 4, 4, 8][reach as usize])
    }

    /// The shortest form, if the label is now this far from its start.
    #[inline]
    fn shortest(&self, distance: i32) -> Reach {
        let shrunk = |reach| distance - i32::from(distance > 0) * (self.size(self.reach) - self.size(reach)) as i32;
        let is_jump = self.skip == 0;
        let compresses = (self.skip < 4) & fits(shrunk(Reach::Compressed), if is_jump { 12 } else { 9 });
        if fits(shrunk(Reach::Plain), if is_jump { 21 } else { 13 }) {
            select_unpredictable(compresses, Reach::Compressed, Reach::Plain)
        } else if fits(shrunk(Reach::OverJump) - i32::from(self.skip), 21) {
            Reach::OverJump
        } else {
            Reach::Far
        }
    }

    /// Its instructions, first in the low bits.
    #[inline]
    fn bits(&self, distance: i32) -> u128 {
        match self.reach {
            Reach::Compressed => compress_branch(&Inst { imm: distance, ..self.inst }).into(),
            Reach::Plain => encode_branch(&Inst { imm: distance, ..self.inst }).into(),
            _ => self.long_bits(distance - i32::from(self.skip)),
        }
    }

    fn long_bits(&self, distance: i32) -> u128 {
        let inverse = || Inst { op: self.inst.op.inverse(), imm: self.size(self.reach) as i32, ..self.inst };
        let skip = match self.skip {
            0 => 0,
            2 => compress_branch(&inverse()).into(),
            _ => encode_branch(&inverse()),
        };
        let jump = if self.reach == Reach::OverJump {
            encode_branch(&Inst::bare(Opcode::Jump, distance)).into()
        } else {
            let high = Inst::immediate(Opcode::Auipc, ADDRESS_SCRATCH, Operand::ZERO, (distance + 0x800) >> 12);
            let low = Inst::immediate(Opcode::Jalr, Operand::ZERO, ADDRESS_SCRATCH, distance << 20 >> 20);
            u128::from(encode(&low)) << 32 | u128::from(encode(&high))
        };
        jump << (8 * self.skip) | u128::from(skip)
    }
}

/// The branches and labels of one function.
#[derive(Debug, Default)]
pub(super) struct Branches {
    branches: Vec<Branch>,
    labels: IndexVec<Label, Position>,
    /// The bytes that the first so many branches take.
    totals: Vec<u32>,
}

impl Branches {
    /// A label that is never placed stands at the function's start.
    pub fn reset(&mut self, label_count: u32) {
        self.branches.clear();
        self.labels.reset(label_count as usize, Position::default());
    }

    #[inline]
    pub fn position(&self, bytes: usize) -> Position {
        Position { bytes: bytes as u32, branches: self.branches.len() as u32 }
    }

    #[inline]
    pub fn place(&mut self, label: Label, at: usize) {
        self.labels[label] = self.position(at);
    }

    #[inline]
    pub fn add(&mut self, inst: Inst, at: usize) {
        let skip = match inst.op {
            Opcode::Jump => 0,
            _ if is_short_test(&inst) => 2,
            _ => 4,
        };
        self.branches.push(Branch { inst, at: at as u32, reach: Reach::Plain, skip });
    }

    /// Chooses every branch's form, and writes them among the first `length` bytes of `other`, which has [`STRIDE`] more.
    pub fn weave(&mut self, other: &[u8], length: usize, bytes: &mut Vec<u8>) {
        self.relax(length);
        let size = self.offset(self.position(length)) as usize;
        bytes.reset(size + STRIDE, 0);
        let (mut from, mut to) = (0, 0);
        for (branch, &before) in self.branches.iter().zip(&self.totals) {
            let at = (branch.at + before) as usize;
            while to < at {
                bytes[to..to + STRIDE].copy_from_slice(&other[from..from + STRIDE]);
                (from, to) = (from + STRIDE, to + STRIDE);
            }
            let bits = branch.bits(self.offset_of(branch.inst.target()) as i32 - at as i32).to_le_bytes();
            bytes[at..at + bits.len()].copy_from_slice(&bits);
            (from, to) = (branch.at as usize, at + branch.size(branch.reach) as usize);
        }
        bytes.truncate(size);
        bytes[to..].copy_from_slice(&other[from..length]);
    }

    fn relax(&mut self, other_bytes: usize) {
        let all_reach = |size: usize, range: usize| other_bytes + size * self.branches.len() < range;
        if !all_reach(4, 1 << 12) {
            let reach = if all_reach(8, 1 << 20) { Reach::OverJump } else { Reach::Far };
            self.branches.iter_mut().for_each(|branch| branch.reach = reach);
        }
        self.add_up();
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for index in 0..self.branches.len() {
                let branch = self.branches[index];
                if branch.reach != Reach::Compressed {
                    let distance =
                        self.offset_of(branch.inst.target()) as i32 - (branch.at + self.totals[index]) as i32;
                    self.branches[index].reach = branch.shortest(distance);
                    changed |= self.branches[index].reach != branch.reach;
                }
            }
            if !changed {
                break;
            }
            self.add_up();
        }
    }

    fn add_up(&mut self) {
        let mut total = 0;
        self.totals.reset(1, total);
        self.totals.extend(self.branches.iter().map(|branch| {
            total += branch.size(branch.reach);
            total
        }));
    }

    #[inline]
    pub fn offset(&self, position: Position) -> u32 {
        position.bytes + self.totals[position.branches as usize]
    }

    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        self.offset(self.labels[label])
    }

    /// The form of each branch and jump, in order.
    pub fn reaches(&self) -> impl Iterator<Item = Reach> {
        self.branches.iter().map(|branch| branch.reach)
    }
}
