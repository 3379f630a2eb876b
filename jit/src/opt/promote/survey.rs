//! Finding out how each slot is used.

use super::{Field, Promoter, SlotState, slot_address};
use crate::cfg::Cfg;
use crate::ir::{Block, Canary, Flags, Function, Node, Op, Slot, Span, Type, Value};
use crate::opt::edit::{for_exit_operands, resolve};
use crate::order::Order;

/// The most bytes that are copied or filled one field at a time.
const MAX_BULK: i64 = 128;

impl Promoter {
    /// Lists the accesses to slots that can be promoted. It stops as soon as there is no such slot.
    pub(super) fn survey(&mut self, function: &mut Function, cfg: &Cfg) {
        self.slots.clear();
        self.slots.extend(function.slots.iter().map(|slot| SlotState {
            promotable: slot.canary == Canary::Automatic && (1..=i32::MAX as u64).contains(&slot.size),
            latest: None,
            pieces: Span::default(),
        }));
        self.candidates = self.slots.iter().filter(|state| state.promotable).count();
        self.fields.clear();
        self.bulk_blocks.clear();
        for &block in &cfg.order {
            if self.candidates == 0 {
                return;
            }
            let body = function.blocks[block].body;
            for index in 0..body.len as usize {
                self.inspect(function, block, function.bodies[body][index]);
            }
            self.body.clear();
            for_exit_operands(function, block, |value| self.body.push(value));
            while let Some(value) = self.body.pop() {
                self.escape(function, value);
            }
        }
        self.fields.retain(|field| self.slots[field.slot].promotable);
        self.fields.order();
    }

    /// Gives up the slots that are copied or filled.
    pub(super) fn keep_copied_slots(&mut self, function: &mut Function) {
        while let Some(block) = self.bulk_blocks.pop() {
            for index in 0..function.body(block).len() {
                let node = function.nodes[function.body(block)[index]];
                if matches!(node.op, Op::MemCopy | Op::MemMove | Op::MemSet) {
                    node.args.into_iter().for_each(|operand| self.escape(function, operand));
                }
            }
        }
    }

    #[inline]
    fn inspect(&mut self, function: &mut Function, block: Block, value: Value) {
        let node = function.nodes[value];
        let [x, y, z] = node.args;
        let plain = !node.flags.contains(Flags::VOLATILE);
        match node.op {
            Op::Load if plain => self.access(function, value, node.ty),
            Op::Store if plain => {
                self.access(function, value, function.ty(y));
                self.escape(function, y);
            }
            Op::Offset => {
                let Some((slot, offset)) = slot_address(function, x) else { return };
                let step = resolve(function, y);
                let Some(step) = function.constant(step) else { return self.keep(slot) };
                function.nodes[value] = Node::slot_address(slot, offset.wrapping_add(step));
                function.homes[value] = Block::NONE;
            }
            Op::MemCopy | Op::MemMove | Op::MemSet if plain => {
                let length = resolve(function, z);
                let length = function.constant(length).filter(|length| (0..=MAX_BULK).contains(length));
                for (slot, offset) in [x, y].map(|address| slot_address(function, address)).into_iter().flatten() {
                    if !length.is_some_and(|length| within(function, slot, offset, length)) {
                        self.keep(slot);
                    } else if self.bulk_blocks.last() != Some(&block) {
                        self.bulk_blocks.push(block);
                    }
                }
            }
            _ => {
                for index in 0..function.operands(value).len() {
                    self.escape(function, function.operands(value)[index]);
                }
            }
        }
    }

    #[inline]
    fn access(&mut self, function: &mut Function, value: Value, ty: Type) {
        let address = resolve(function, function.nodes[value].args[0]);
        function.nodes[value].args[0] = address;
        let Some((slot, offset)) = slot_address(function, address) else { return };
        let offset = offset.wrapping_add(function.nodes[value].access().offset.into());
        if !within(function, slot, offset, ty.bytes().into()) {
            return self.keep(slot);
        }
        let field = Field { slot, offset: offset as u32, ty };
        if self.slots[slot].latest.replace(field) != Some(field) {
            self.fields.push(field);
        }
    }

    #[inline]
    fn escape(&mut self, function: &mut Function, value: Value) {
        if let Some((slot, _)) = slot_address(function, value) {
            self.keep(slot);
        }
    }

    fn keep(&mut self, slot: Slot) {
        self.candidates -= usize::from(std::mem::take(&mut self.slots[slot].promotable));
    }
}

#[inline]
fn within(function: &Function, slot: Slot, offset: i64, length: i64) -> bool {
    offset >= 0 && offset as u64 + length as u64 <= function.slots[slot].size
}
