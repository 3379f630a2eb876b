//! Makes the nodes, passing over empty ones and sharing short ones that do the same.

use rvjit_abi::Register;

use super::{Exit, Layout, Node, NodeId, links};
use crate::index::Table;
use crate::ir::Span;
use crate::machine::{Ending, Inst, Label, Opcode, Routine};
use crate::regalloc::Allocation;

/// Nodes of up to this many instructions are compared with the latest few that go to the same place.
const LONGEST_STUB: u32 = 8;
const STUBS_COMPARED: usize = 8;
/// An empty loop has no end to find.
const MOST_HOPS: usize = 16;

impl Layout {
    pub(super) fn build_graph(&mut self, routine: &Routine, allocation: &mut Allocation) {
        self.nodes.clear();
        self.link_targets.reset(routine.links.len(), NodeId::NONE);
        for (label, section) in routine.sections.iter_enumerated() {
            self.add_node(allocation.sections[label], Exit::End, section.frequency, label);
        }
        let start = allocation.code.len();
        allocation
            .code
            .extend([Inst::bare(Opcode::Epilogue, 0), Inst::immediate(Opcode::Jalr, Register::ZERO, Register::RA, 0)]);
        let last = Label::new(routine.sections.len());
        let returns = [start + 1, start].map(|first| self.add_node(Span::new(first..start + 2), Exit::End, 1.0, last));
        for label in routine.sections.indices().rev() {
            self.connect(routine, allocation, label, returns[usize::from(allocation.framed[label])]);
        }
        self.skip_replaced(routine);
    }

    fn add_node(&mut self, code: Span, exit: Exit, frequency: f32, origin: Label) -> NodeId {
        let none = NodeId::NONE;
        self.nodes.push(Node {
            code,
            exit,
            frequency,
            origin,
            replacement: none,
            latest_stub: none,
            earlier_stub: none,
            next: none,
            follows: false,
            other_end: self.nodes.next_idx(),
        })
    }

    fn connect(&mut self, routine: &Routine, allocation: &Allocation, label: Label, exit: NodeId) {
        let (section, id) = (&routine.sections[label], NodeId::new(label.index()));
        for index in section.links.range() {
            let (link, code) = (&routine.links[index], allocation.links[index]);
            let mut target = if link.returns() { exit } else { self.resolve(NodeId::new(link.target.index())) };
            if section.ending == Ending::Jump {
                self.nodes[id].code.len += code.len;
                self.nodes[id].exit = Exit::Goto(target);
                self.simplify(id, target, &allocation.code);
            } else if !code.is_empty() {
                let stub = self.add_node(code, Exit::Goto(target), link.frequency, label);
                self.simplify(stub, target, &allocation.code);
                target = stub;
            }
            self.link_targets[index] = target;
        }
        if section.ending == Ending::Branch {
            let node = &mut self.nodes[id];
            node.code.len -= 1;
            let ways = [0, 1].map(|way| section.links.range().start + way);
            let ways = ways.map(|index| (self.link_targets[index], routine.links[index].frequency));
            node.exit = Exit::Branch(allocation.code[node.code.range().end], ways);
        }
    }

    /// Replaces a node that goes to `target` with that, or with a node just like it.
    fn simplify(&mut self, id: NodeId, target: NodeId, code: &[Inst]) {
        let own = self.nodes[id].code;
        if id == 0 || id == target || own.len > LONGEST_STUB {
            return;
        }
        if own.is_empty() {
            return self.nodes[id].replacement = target;
        }
        let known = |stub: NodeId| (stub != NodeId::NONE).then_some(stub);
        let stubs =
            std::iter::successors(known(self.nodes[target].latest_stub), |&stub| known(self.nodes[stub].earlier_stub));
        match stubs.take(STUBS_COMPARED).find(|&stub| code[self.nodes[stub].code.range()] == code[own.range()]) {
            Some(twin) => {
                self.nodes[id].replacement = twin;
                self.nodes[twin].frequency += self.nodes[id].frequency;
            }
            None => self.nodes[id].earlier_stub = std::mem::replace(&mut self.nodes[target].latest_stub, id),
        }
    }

    fn resolve(&self, mut id: NodeId) -> NodeId {
        for _ in 0..MOST_HOPS {
            match self.nodes[id].replacement {
                NodeId::NONE => break,
                next => id = next,
            }
        }
        id
    }

    /// Points every edge past the nodes that were replaced.
    fn skip_replaced(&mut self, routine: &Routine) {
        for id in self.nodes.indices() {
            match self.nodes[id].exit {
                Exit::Goto(target) => self.nodes[id].exit = Exit::Goto(self.resolve(target)),
                Exit::Branch(inst, ways) => {
                    self.nodes[id].exit = match ways.map(|(target, frequency)| (self.resolve(target), frequency)) {
                        [(taken, _), (other, _)] if taken == other => Exit::Goto(taken),
                        ways => Exit::Branch(inst, ways),
                    }
                }
                Exit::End => {
                    links(routine, id).for_each(|link| self.link_targets[link] = self.resolve(self.link_targets[link]))
                }
            }
        }
    }
}
