//! Turning the copies and fills of promotable slots into loads and stores, cut along the slots' fields.

use smallvec::SmallVec;

use super::{Field, Promoter, bits_of, reinterpret, slot_address};
use crate::ir::{Access, Cursor, Function, Node, Op, Slot, Type};
use crate::opt::edit::align_at;

impl Promoter {
    /// Says whether it split any.
    pub(super) fn split_bulk_operations(&mut self, function: &mut Function) -> bool {
        let mut changed = false;
        for &block in &self.bulk_blocks {
            let old = std::mem::take(&mut function.blocks[block].body);
            for index in 0..old.len as usize {
                let value = function.bodies[old][index];
                let node = function.nodes[value];
                let bulk = matches!(node.op, Op::MemCopy | Op::MemMove | Op::MemSet);
                if bulk && self.split(&mut Cursor::new(function, block), &node) {
                    changed = true;
                } else {
                    function.bodies.push(&mut function.blocks[block].body, value);
                }
            }
        }
        changed
    }

    fn split(&self, cursor: &mut Cursor, node: &Node) -> bool {
        let [target, source, length] = node.args;
        let sides = [target, source]
            .map(|address| slot_address(cursor.function, address).filter(|&(slot, _)| self.slots[slot].promotable));
        let length = cursor.function.constant(cursor.function.resolve(length));
        let Some(length) = length.filter(|_| sides != [None, None]) else { return false };
        let [target_align, source_align] = node.alignments();
        let access = |align, at| Access { offset: at as i32, align: align_at(align, at), volatile: false };
        // Every load comes before the first store, since the two sides may overlap.
        let mut parts = SmallVec::<[_; 16]>::new();
        let mut at = 0;
        while at < length {
            let ty = self.next_type(sides, at, length - at);
            let part = if node.op == Op::MemSet {
                let byte = cursor.convert(Op::ZExt, bits_of(ty), source);
                let repeated = cursor.binary_with(Op::Mul, byte, 0x0101_0101_0101_0101);
                reinterpret(cursor, repeated, ty)
            } else {
                cursor.load(ty, source, access(source_align, at))
            };
            parts.push((at, part));
            at += i64::from(ty.bytes());
        }
        for (at, part) in parts {
            cursor.store(target, part, access(target_align, at));
        }
        true
    }

    /// The type in which to move the bytes from `at` on: that of a field there, or an integer that reaches no field.
    fn next_type(&self, sides: [Option<(Slot, i64)>; 2], at: i64, left: i64) -> Type {
        let mut room = left.min(Type::WORD.bytes().into()) as u32;
        for (slot, start) in sides.into_iter().flatten() {
            let offset = (start + at) as u32;
            let after = self.fields.partition_point(|field| (field.slot, field.offset) <= (slot, offset));
            let of_slot = |field: &&Field| field.slot == slot;
            if let Some(field) = self.fields[..after].last().filter(of_slot)
                && field.offset == offset
                && field.ty.bytes() <= room
            {
                return field.ty;
            }
            let next = self.fields.get(after).filter(of_slot).map_or(u32::MAX, |field| field.offset - offset);
            room = room.min(next).min(align_at(room.next_power_of_two(), offset.into()));
        }
        Type::integer(8 << room.ilog2()).unwrap_or(Type::I8)
    }
}
