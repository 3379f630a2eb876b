//! Use counts, which can be lowered on trial to learn what a rewrite would save.
//!
//! From the first counted loop on, a value's count is no less than its uses by exits and by nodes in blocks.

use index_vec::IndexVec;

use super::induction::Induction;
use crate::index::Table;
use crate::ir::{Block, Function, Node, Op, Type, Value};
use crate::opt::edit::for_exit_operands;

/// The cost of one instruction in every iteration.
pub const INSTRUCTION: i32 = 4;

#[derive(Default)]
pub struct Uses {
    pub counts: IndexVec<Value, u32>,
    /// Whether something after each `Add`, `Sub` or `Offset` uses its first operand too.
    pub outlived: IndexVec<Value, bool>,
    /// Whether each block runs in every iteration of its innermost loop.
    pub always: IndexVec<Block, bool>,
    /// The values whose counts the current trial has lowered.
    journal: Vec<Value>,
}

impl Uses {
    /// Counts the uses in `blocks`, the tail of the block order, and drops their unused nodes. Unlike a sweep it is
    /// one pass backwards, since it takes every parameter to be needed.
    pub fn count(&mut self, function: &mut Function, blocks: &[Block]) {
        self.counts.reset(function.nodes.len(), 0);
        self.outlived.reset(function.nodes.len(), false);
        self.always.reset(function.blocks.len(), false);
        for &block in blocks.iter().rev() {
            for_exit_operands(function, block, |operand| self.counts[operand] += 1);
            let (nodes, body) = (&function.nodes, &mut function.blocks[block].body);
            let values = &mut function.bodies[*body];
            let mut first_kept = values.len();
            for index in (0..values.len()).rev() {
                let (value, node) = (values[index], &nodes[values[index]]);
                let operands = match node.op {
                    Op::Call => &function.lists[node.call_operands()],
                    _ if self.is_unused(node, value) => continue,
                    Op::Add | Op::Sub | Op::Offset => {
                        self.outlived[value] = self.counts[node.args[0]] > 0;
                        &node.args[..2]
                    }
                    op => &node.args[..op.arity()],
                };
                operands.iter().for_each(|&operand| self.counts[operand] += 1);
                first_kept -= 1;
                values[first_kept] = value;
            }
            (body.start, body.len) = (body.start + first_kept as u32, body.len - first_kept as u32);
        }
    }

    #[inline]
    fn is_unused(&self, node: &Node, value: Value) -> bool {
        self.counts[value] == 0 && !node.has_effect() && node.op != Op::Result
    }

    /// Takes one use from `value`, and from the operands of what dies with it in the loop's own blocks. Gives the
    /// cost of all that died.
    pub fn release(&mut self, function: &Function, induction: &Induction, value: Value) -> i32 {
        let (mut saved, mut next) = (0, self.journal.len());
        self.journal.push(value);
        while let Some(&value) = self.journal.get(next) {
            next += 1;
            self.counts[value] -= 1;
            if self.has_died(function, induction, value) {
                let weight = if self.always[function.homes[value]] { INSTRUCTION } else { INSTRUCTION / 2 };
                saved += weight * instructions(function, value);
                self.journal.extend(function.operands(value));
            }
        }
        saved
    }

    fn has_died(&self, function: &Function, induction: &Induction, value: Value) -> bool {
        self.counts[value] == 0
            && function.nodes[value].op.is_pure()
            && induction.cfg.loop_of.get(function.homes[value]) == Some(&induction.shape.region)
    }

    /// Undoes the releases of the current trial.
    pub fn roll_back(&mut self) {
        self.journal.drain(..).for_each(|value| self.counts[value] += 1);
    }

    /// Ends the current trial. What died loses its home, and is left for the caller to take out of its block.
    pub fn commit(&mut self, function: &mut Function, induction: &Induction) {
        while let Some(value) = self.journal.pop() {
            if self.has_died(function, induction, value) {
                function.homes[value] = Block::NONE;
            }
        }
    }

    /// Counts the operands of the nodes that were added since the last call.
    pub fn catch_up(&mut self, function: &Function) {
        let first = self.counts.len();
        self.counts.resize(function.nodes.len(), 0);
        self.outlived.resize(function.nodes.len(), false);
        for value in (first..function.nodes.len()).map(Value::new) {
            function.operands(value).iter().for_each(|&operand| self.counts[operand] += 1);
        }
    }
}

/// What a node of an address or an exit test costs, with Zba.
fn instructions(function: &Function, value: Value) -> i32 {
    let node = &function.nodes[value];
    let constant = || function.constant(node.args[1]);
    match node.op {
        Op::Compare | Op::Bitcast => 0,
        Op::Trunc => node.flags.is_empty().into(),
        Op::SExt | Op::ZExt => (function.ty(node.args[0]) != Type::I32).into(),
        Op::Shl if node.ty == Type::WORD && matches!(constant(), Some(1..=3)) => 0,
        Op::Mul => 2,
        _ => 1,
    }
}
