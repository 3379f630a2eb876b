//! Rules for the V extension: the vectoriser's instructions, and short copies and fills.

use rvjit_abi::Cpu;

use super::Selector;
use crate::ir::{Flags, Node, Op, Type, Value};
use crate::machine::{Inst, Opcode, Operand, Source, VectorInst, VectorOp};

/// The bytes that one register is sure to hold, and the most registers in a group.
const LEAST_BYTES: u64 = 16;
const MAX_GROUP: u64 = 8;

impl Selector<'_> {
    pub(super) fn vector(&mut self, value: Value, node: &Node) {
        let rd = if node.ty == Type::Void { Operand::ZERO } else { self.own_register(value) };
        let [rs1, rs2] = [0, 1].map(|index| self.register(node.args[index]));
        self.push(Inst::new(Opcode::Vector, rd, rs1, rs2, node.args[2].raw() as i32));
    }

    /// Makes a copy or a fill with one group of registers, and says whether it did. No vector is live across one.
    pub(super) fn short_bulk(&mut self, node: &Node) -> bool {
        let [target, source, length] = node.args;
        let bytes = self.function.constant(length).map_or(0, |bytes| bytes as u64);
        // The largest group is mostly empty on most machines, so the loops of `frame` are sooner done.
        let group = if node.op == Op::MemMove { MAX_GROUP } else { MAX_GROUP / 2 };
        if !self.has(Cpu::V) || !(1..=group * LEAST_BYTES).contains(&bytes) || node.flags.contains(Flags::VOLATILE) {
            return false;
        }
        let grouping = bytes.div_ceil(LEAST_BYTES).next_power_of_two().ilog2() as i8;
        let first = if node.op == Op::MemSet { VectorOp::Move } else { VectorOp::Load };
        let [first, second] = [first, VectorOp::Store].map(|op| VectorInst::new(op, 0, 0, Source::Scalar));
        let steps = [(VectorInst::configure(u8::BITS, grouping, false), length), (first, source), (second, target)];
        for (inst, operand) in steps.map(|(inst, operand)| (inst, self.register(operand))) {
            self.push(Inst::immediate(Opcode::Vector, Operand::ZERO, operand, inst.pack() as i32));
        }
        true
    }
}
