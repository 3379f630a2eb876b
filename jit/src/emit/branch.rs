//! Branch relaxation: the shortest form of each branch that reaches its label.
//!
//! Branches start in a form that reaches the whole function, and shrink. Shrinking one never moves another out
//! of reach, so the code is right after any number of rounds, and a few are enough: the time is linear.

use index_vec::IndexVec;

use super::compress::compress;
use super::encode::{encode, fits};
use crate::index::Table;
use crate::machine::{ADDRESS_SCRATCH, Inst, Label, Opcode, Operand};

const MAX_ROUNDS: usize = 4;

/// The forms of a branch or jump, shortest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        match reach {
            Reach::Compressed => 2,
            Reach::Plain => 4,
            Reach::OverJump => u32::from(self.skip) + 4,
            Reach::Far => u32::from(self.skip) + 8,
        }
    }

    /// The shortest form, if the label is now this far from its start.
    #[inline]
    fn shortest(&self, distance: i32) -> Reach {
        let shrunk =
            |reach| distance - if distance > 0 { (self.size(self.reach) - self.size(reach)) as i32 } else { 0 };
        let is_jump = self.skip == 0;
        if self.skip < 4 && fits(shrunk(Reach::Compressed), if is_jump { 12 } else { 9 }) {
            Reach::Compressed
        } else if fits(shrunk(Reach::Plain), if is_jump { 21 } else { 13 }) {
            Reach::Plain
        } else if fits(shrunk(Reach::OverJump) - i32::from(self.skip), 21) {
            Reach::OverJump
        } else {
            Reach::Far
        }
    }

    #[inline]
    fn write(&self, distance: i32, bytes: &mut Vec<u8>) {
        let word = |inst: Inst, bytes: &mut Vec<u8>| bytes.extend_from_slice(&encode(&inst).to_le_bytes());
        let half = |inst: Inst, bytes: &mut Vec<u8>| {
            bytes.extend_from_slice(&compress(&inst).expect("it was found to compress").to_le_bytes());
        };
        match self.reach {
            Reach::Compressed => return half(Inst { imm: distance, ..self.inst }, bytes),
            Reach::Plain => return word(Inst { imm: distance, ..self.inst }, bytes),
            _ if self.skip == 0 => {}
            _ => {
                let skip = Inst { op: self.inst.op.inverse(), imm: self.size(self.reach) as i32, ..self.inst };
                if self.skip == 2 { half(skip, bytes) } else { word(skip, bytes) }
            }
        }
        let distance = distance - i32::from(self.skip);
        if self.reach == Reach::OverJump {
            word(Inst::bare(Opcode::Jump, distance), bytes);
        } else {
            word(Inst::immediate(Opcode::Auipc, ADDRESS_SCRATCH, Operand::ZERO, (distance + 0x800) >> 12), bytes);
            word(Inst::immediate(Opcode::Jalr, Operand::ZERO, ADDRESS_SCRATCH, distance << 20 >> 20), bytes);
        }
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
            _ if compress(&Inst { imm: 0, ..inst }).is_some() => 2,
            _ => 4,
        };
        self.branches.push(Branch { inst, at: at as u32, reach: Reach::Plain, skip });
    }

    /// Chooses every branch's form, and writes them among the `other` instructions.
    pub fn weave(&mut self, other: &[u8], bytes: &mut Vec<u8>) {
        self.relax(other.len());
        let mut copied = 0;
        for branch in &self.branches {
            bytes.extend_from_slice(&other[copied..branch.at as usize]);
            copied = branch.at as usize;
            branch.write(self.offset_of(branch.inst.target()) as i32 - bytes.len() as i32, bytes);
        }
        bytes.extend_from_slice(&other[copied..]);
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
