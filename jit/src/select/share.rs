//! Builds a costly constant once for all its uses between two calls in a block.
//!
//! In a loop the allocator does better, by hoisting it. Elsewhere it would build it again at most uses.

use super::Selector;
use crate::machine::{ADDRESS_SCRATCH, Format, Inst, Opcode, Operand};
use crate::order::Order;

#[derive(Default)]
pub struct Sharing {
    /// Whether the current block has asked twice for a costly constant.
    pub is_due: bool,
    /// For each use: how many calls follow it, the constant, and its instruction.
    uses: Vec<(u32, Operand, usize)>,
    /// For each first use: its instruction, the constant, and the register that now stands for it.
    firsts: Vec<(usize, Operand, Operand)>,
    insts: Vec<Inst>,
}

fn sources(inst: &Inst) -> [Operand; 3] {
    [inst.rs1, inst.rs2, if inst.op.format() == Format::Fused { inst.rs3() } else { Operand::ZERO }]
}

fn replace(inst: &mut Inst, old: Operand, new: Operand) {
    let [rs1, rs2, rs3] = sources(inst).map(|source| if source == old { new } else { source });
    (inst.rs1, inst.rs2) = (rs1, rs2);
    if rs3 == new {
        *inst = inst.with_rs3(new);
    }
}

impl Selector<'_> {
    pub(super) fn is_costly(&self, operand: Operand) -> bool {
        operand.as_virtual().is_some_and(|index| self.routine.recipe_cost(index) > 1)
    }

    /// Takes the instructions from `start` on, which are still last first.
    pub(super) fn share_constants(&mut self, start: usize) {
        let Sharing { mut uses, mut firsts, mut insts, .. } = std::mem::take(&mut self.state.sharing);
        insts.extend(self.routine.insts.drain(start..));
        let mut calls = 0;
        for (index, inst) in insts.iter().enumerate() {
            calls += u32::from(inst.op == Opcode::Jalr);
            let costly = sources(inst).into_iter().filter(|&source| self.is_costly(source));
            uses.extend(costly.map(|constant| (calls, constant, index)));
        }
        uses.order();
        for group in uses.chunk_by(|one, other| (one.0, one.1) == (other.0, other.1)) {
            if let [_, .., (_, constant, first)] = *group {
                let shared = self.new_register(self.routine.virtuals[constant.as_virtual().unwrap_or(0)].float);
                group.iter().for_each(|&(.., index)| replace(&mut insts[index], constant, shared));
                firsts.push((first, constant, shared));
            }
        }
        firsts.order();
        let mut copied = 0;
        for (first, constant, shared) in firsts.drain(..) {
            self.routine.insts.extend_from_slice(&insts[copied..=first]);
            copied = first + 1;
            self.follow_recipe(constant, shared);
        }
        self.routine.insts.extend_from_slice(&insts[copied..]);
        uses.clear();
        insts.clear();
        self.state.sharing = Sharing { is_due: false, uses, firsts, insts };
    }

    /// Writes the steps of a constant, last first, each to a register of its own.
    fn follow_recipe(&mut self, constant: Operand, mut rd: Operand) {
        for step in self.routine.virtuals[constant.as_virtual().unwrap_or(0)].recipe.range().rev() {
            let mut inst = Inst { rd, ..self.routine.recipes[step] };
            if inst.rs1 == constant || inst.rs1 == ADDRESS_SCRATCH.into() {
                rd = self.new_register(false);
                inst.rs1 = rd;
            }
            self.push(inst);
        }
    }
}
