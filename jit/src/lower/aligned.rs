//! Slots aligned beyond the stack pointer become allocations on entry, so that no frame is ever realigned.

use index_vec::IndexVec;
use rvjit_abi::STACK_ALIGNMENT;

use crate::ir::Function;
use crate::ir::{Block, Cursor, Node, Op, Slot, Type, Value};

pub fn allocate_over_aligned_slots(function: &mut Function) {
    if function.slots.iter().all(|slot| slot.align <= STACK_ALIGNMENT) {
        return;
    }
    let body = std::mem::take(&mut function.blocks[Block::ENTRY].body);
    let mut addresses: IndexVec<Slot, Option<Value>> = function.slots.iter().map(|_| None).collect();
    let mut entry = Cursor::new(function, Block::ENTRY);
    for value in entry.function.nodes.indices() {
        let node = entry.function.nodes[value];
        if node.op != Op::Slot || entry.function.slots[node.slot()].align <= STACK_ALIGNMENT {
            continue;
        }
        let address = *addresses[node.slot()].get_or_insert_with(|| {
            let size = std::mem::take(&mut entry.function.slots[node.slot()].size);
            let size = entry.constant(Type::WORD, size as i64);
            entry.push(Node::stack_allocate(size, node.slot()))
        });
        let offset = entry.constant(Type::WORD, node.immediate());
        entry.function.nodes[value] = Node::new(Op::Offset, Type::Ptr, [address, offset]);
        entry.function.homes[value] = Block::ENTRY;
        entry.function.bodies.push(&mut entry.function.blocks[Block::ENTRY].body, value);
    }
    for index in 0..body.len as usize {
        let value = function.bodies[body][index];
        function.bodies.push(&mut function.blocks[Block::ENTRY].body, value);
    }
}
