//! How much of its frame a function has at each instruction, for unwinders and debuggers.
//!
//! It is exact at every call. Between calls it is too, except within the prologue of a frame that needs probes, and
//! for the few instructions around those that set and restore a frame pointer.

use index_vec::IndexVec;

use super::Layout;
use crate::index::Table;
use crate::machine::{Assembly, Format, Inst, Label, Opcode, Operand};

/// How much of the frame there is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Stage {
    /// None: `sp` and the preserved registers are the caller's.
    Bare,
    /// `sp` has moved, and the other registers are still the caller's.
    Grown,
    /// All of it.
    Built,
}

/// The way from any instruction of one function to its caller.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(not(feature = "debug"), allow(dead_code, reason = "only the tools read it"))]
pub struct Unwind {
    pub size: u32,
    /// How far `s0` is below the caller's `sp`, if `sp` moves in the function's body.
    pub anchor: Option<u32>,
    /// The index of each saved register, and how far it is below the caller's `sp`.
    pub saved: Vec<(u8, u32)>,
    /// The offsets in the code at which the stage changes. It starts bare.
    pub stages: Vec<(u32, Stage)>,
}

/// Marks the stages with labels before the frame is laid out, and finds the labels once the code is encoded.
#[derive(Debug, Default)]
pub struct Stages {
    marks: Vec<(Label, Stage)>,
    /// Where each label is, until a path from a prologue is found to reach it.
    unreached: IndexVec<Label, Option<usize>>,
    pending: Vec<usize>,
    spare: Vec<Inst>,
}

impl Stages {
    pub fn mark(&mut self, assembly: &mut Assembly) {
        self.follow_prologues(assembly);
        self.marks.clear();
        std::mem::swap(&mut assembly.insts, &mut self.spare);
        assembly.insts.clear();
        let mark = |marks: &mut Vec<_>, assembly: &mut Assembly, stage| {
            let label = Label::from_raw(assembly.label_count);
            assembly.label_count += 1;
            assembly.insts.push(Inst::label(label));
            marks.push((label, stage));
        };
        for &inst in &self.spare {
            if inst.op == Opcode::Prologue {
                mark(&mut self.marks, assembly, Stage::Grown);
            }
            assembly.insts.push(inst);
            match inst.op {
                Opcode::Prologue => mark(&mut self.marks, assembly, Stage::Built),
                Opcode::Epilogue => mark(&mut self.marks, assembly, Stage::Bare),
                Opcode::Label => {
                    let stage = if self.unreached[inst.target()].is_some() { Stage::Bare } else { Stage::Built };
                    self.marks.push((inst.target(), stage));
                }
                _ => {}
            }
        }
        // The reports of overwritten canaries come last.
        mark(&mut self.marks, assembly, Stage::Built);
    }

    /// Follows every path from a prologue to an epilogue, and where it cannot tell, more paths than there are.
    fn follow_prologues(&mut self, assembly: &Assembly) {
        self.unreached.reset(assembly.label_count as usize, None);
        for (index, inst) in assembly.insts.iter().enumerate() {
            match inst.op {
                Opcode::Label => self.unreached[inst.target()] = Some(index),
                Opcode::Prologue => self.pending.push(index),
                _ => {}
            }
        }
        let named = assembly.named_labels.iter().map(|&(_, label)| label);
        let mut indirect = assembly.literals.targets.iter().copied().chain(named);
        while let Some(start) = self.pending.pop() {
            for inst in &assembly.insts[start + 1..] {
                let mut reach = |label: Label| self.pending.extend(self.unreached[label].take());
                let jumps_indirectly = inst.op == Opcode::Jalr && inst.rd == Operand::ZERO;
                if jumps_indirectly {
                    indirect.by_ref().for_each(reach);
                } else if inst.op == Opcode::Label || matches!(inst.op.format(), Format::Branch | Format::Jump) {
                    reach(inst.target());
                }
                if jumps_indirectly
                    || matches!(inst.op, Opcode::Label | Opcode::Jump | Opcode::Prologue | Opcode::Epilogue)
                {
                    break;
                }
            }
        }
    }

    /// Describes the function that was marked last, given its code and the offset of each label there.
    pub fn finish(&self, layout: &Layout, code: &[u8], offset_of: impl Fn(Label) -> u32) -> Unwind {
        let mut stages: Vec<(u32, Stage)> = Vec::new();
        for &(label, stage) in self.marks.iter().filter(|_| layout.size > 0) {
            let start = offset_of(label);
            let Some(first_byte) = code.get(start as usize) else { break };
            // A prologue's first instruction moves `sp`.
            let first_size = if first_byte & 3 == 3 { 4 } else { 2 };
            let grows = stage == Stage::Grown;
            let before = grows.then_some((start, Stage::Bare));
            for (offset, stage) in before.into_iter().chain([(start + u32::from(grows) * first_size, stage)]) {
                stages.pop_if(|last| last.0 == offset);
                if stages.last().map_or(Stage::Bare, |last| last.1) != stage {
                    stages.push((offset, stage));
                }
            }
        }
        Unwind {
            size: layout.size,
            anchor: layout.frame_pointer.filter(|_| layout.dynamic).map(|offset| layout.size - offset),
            saved: layout
                .saved
                .iter()
                .map(|&(register, offset)| (register.index() as u8, layout.size - offset))
                .collect(),
            stages,
        }
    }
}
