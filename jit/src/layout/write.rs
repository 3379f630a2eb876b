//! Writes the nodes out in order, with the branches, jumps and copies that join them.

use rvjit_abi::{Register, RegisterSet};

use super::{Exit, Layout, NodeId};
use crate::index::Table;
use crate::machine::{Assembly, Inst, Label, Opcode, Routine};
use crate::regalloc::Allocation;

/// How many instructions may be copied to save a jump that runs once in each call, and at most.
const COPIED_PER_RUN: f32 = 8.0;
const MOST_COPIED: usize = 8;
/// Each copy of an indirect jump is predicted by itself, which is worth more.
const MOST_COPIED_FOR_DISPATCH: usize = 12;

struct Writer<'a> {
    layout: &'a Layout,
    allocation: &'a Allocation,
    insts: &'a mut Vec<Inst>,
    epilogue_len: usize,
    /// The node that will be written next.
    next: NodeId,
}

impl Layout {
    pub(super) fn write(&self, routine: &Routine, allocation: &Allocation, assembly: &mut Assembly) {
        let needs = allocation.needs;
        let saved = needs.written & (RegisterSet::CALLEE_SAVED | RegisterSet::of(&[Register::RA]));
        let has_frame =
            !saved.is_empty() || needs.spills > 0 || routine.sections.iter().any(|section| section.needs_frame);
        assembly.insts.clear();
        let epilogue_len = saved.len() + usize::from(has_frame);
        let mut writer =
            Writer { layout: self, allocation, insts: &mut assembly.insts, epilogue_len, next: NodeId::NONE };
        for (index, &id) in self.order.iter().enumerate() {
            writer.next = self.order.get(index + 1).copied().unwrap_or(NodeId::NONE);
            writer.insts.push(Inst::label(label(allocation, id)));
            writer.node(id, self.nodes[id].frequency, MOST_COPIED_FOR_DISPATCH);
        }
        assembly.needs = needs;
        assembly.label_count = label(allocation, self.nodes.next_idx()).raw();
        assembly.frequencies.reset(allocation.label_count as usize, None);
        assembly.frequencies.extend(self.nodes.iter().map(|node| Some(node.frequency)));
        let target = |link: u32| label(allocation, self.link_targets[link as usize]);
        let literals = &mut assembly.literals;
        literals.words.clone_from(&routine.literals);
        literals.tables.clone_from(&routine.tables);
        literals.targets.clear();
        literals.targets.extend(routine.table_links.iter().map(|&link| target(link)));
        assembly.named_labels.clear();
        assembly.named_labels.extend(routine.named_links.iter().map(|&(symbol, link)| (symbol, target(link))));
    }
}

fn label(allocation: &Allocation, id: NodeId) -> Label {
    Label::from_raw(allocation.label_count + id.raw())
}

impl Writer<'_> {
    /// Writes a node, or a copy of it, that runs `frequency` times; `allowance` more instructions may be copied.
    fn node(&mut self, id: NodeId, frequency: f32, allowance: usize) {
        let node = &self.layout.nodes[id];
        self.insts.extend_from_slice(&self.allocation.code[node.code.range()]);
        match node.exit {
            Exit::Goto(target) => self.goto(target, frequency, allowance),
            Exit::Branch(inst, [taken, other]) => {
                let invert = taken.0 == self.next || other.0 != self.next && other.1 > taken.1;
                let (op, taken, other) =
                    if invert { (inst.op.inverse(), other, taken) } else { (inst.op, taken, other) };
                self.insts.push(Inst { op, imm: label(self.allocation, taken.0).raw() as i32, ..inst });
                self.goto(other.0, frequency * other.1 / (taken.1 + other.1), allowance);
            }
            Exit::End => {}
        }
    }

    fn goto(&mut self, target: NodeId, frequency: f32, allowance: usize) {
        if target == self.next {
            return;
        }
        match self.copy_size(target, frequency).and_then(|size| allowance.checked_sub(size.max(1))) {
            Some(left) => self.node(target, frequency, left),
            None => self.insts.push(Inst::jump(label(self.allocation, target))),
        }
    }

    /// The size of `target`, if a copy of it is better than a jump to it.
    fn copy_size(&self, target: NodeId, frequency: f32) -> Option<usize> {
        let node = &self.layout.nodes[target];
        let code = &self.allocation.code[node.code.range()];
        if code.len() > MOST_COPIED_FOR_DISPATCH
            || code.iter().any(|inst| matches!(inst.op, Opcode::Label | Opcode::Prologue))
        {
            return None;
        }
        let size =
            code.iter().map(|inst| if inst.op == Opcode::Epilogue { self.epilogue_len } else { 1 }).sum::<usize>();
        let (size, saved_jumps) = match node.exit {
            Exit::End => {
                let dispatches = code.last().is_some_and(|last| {
                    last.op == Opcode::Jalr && last.rs1 != Register::RA.into() && last.rs1.as_place().is_none()
                });
                if dispatches {
                    return Some(size);
                }
                (size, frequency)
            }
            Exit::Branch(_, ways) if ways.iter().any(|way| way.0 == self.next) => (size + 1, frequency),
            // The copy ends with a jump of its own, but on its colder way only.
            Exit::Branch(_, [(_, one), (_, other)]) => (size + 2, frequency * one.max(other) / (one + other)),
            Exit::Goto(_) => return None,
        };
        (size <= MOST_COPIED && (size as f32 - 1.0) <= saved_jumps * COPIED_PER_RUN).then_some(size)
    }
}
