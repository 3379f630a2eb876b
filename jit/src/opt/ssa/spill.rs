//! Keeping a variable in a slot, where SSA form would be too large.

use super::{Variable, Variables, history};
use crate::ir::{Access, Block, Cursor, Function, Node, Op, SlotData, Type};
use crate::order::Order;

impl Variables {
    /// Stores each of a variable's writes at the end of its block, and prepares a load for each read.
    pub(super) fn spill(&mut self, function: &mut Function, variable: Variable) {
        let ty = self.variables[variable].ty;
        let stored = ty.max(Type::I8);
        let slot =
            function.slots.push(SlotData { size: stored.bytes().into(), align: stored.bytes(), ..SlotData::default() });
        let address = function.add_node(Node::slot_address(slot, 0), Block::NONE);
        // Being volatile keeps the slot from being promoted again.
        let access = Access { volatile: true, ..Access::aligned(stored, 0) };
        for event in history(&self.events, self.variables[variable].newest) {
            if !event.writes {
                let mut value = function.add_node(Node::load(stored, address, access), event.block);
                self.reloads.push((event.block, value));
                if ty != stored {
                    value = function.add_node(Node::new(Op::Trunc, ty, [value]), event.block);
                    self.reloads.push((event.block, value));
                }
                function.make_alias(event.value, value);
            } else if !function.blocks[event.block].exit.edges.is_empty() {
                let mut cursor = Cursor::new(function, event.block);
                let value = cursor.convert(Op::ZExt, stored, event.value);
                cursor.store(address, value, access);
            }
        }
    }

    pub(super) fn place_reloads(&mut self, function: &mut Function) {
        self.reloads.order();
        for reloads in self.reloads.chunk_by(|a, b| a.0 == b.0) {
            let body = &mut function.blocks[reloads[0].0].body;
            let rest = std::mem::replace(body, function.bodies.add(reloads.iter().map(|&(_, value)| value)));
            for index in 0..rest.len as usize {
                function.bodies.push(body, function.bodies[rest][index]);
            }
        }
        self.reloads.clear();
    }
}
