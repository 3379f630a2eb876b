//! Use counts that can be lowered on trial, to learn what a rewrite would save. Only profit depends on them.

use index_vec::IndexVec;

use super::induction::Induction;
use crate::ir::{Block, Function, Op, Type, Value};

/// The cost of one instruction in every iteration.
pub const INSTRUCTION: i32 = 4;

#[derive(Default)]
pub struct Uses {
    pub counts: IndexVec<Value, u32>,
    /// Whether each block runs in every iteration of its innermost loop.
    pub always: IndexVec<Block, bool>,
    /// The values whose counts the current trial has lowered.
    journal: Vec<Value>,
}

impl Uses {
    /// Takes one use from `value`, and from the operands of what dies with it. Gives the cost of all that died.
    pub fn release(&mut self, function: &Function, induction: &Induction, value: Value) -> i32 {
        let (mut saved, mut next) = (0, self.journal.len());
        self.journal.push(value);
        while let Some(&value) = self.journal.get(next) {
            next += 1;
            self.counts[value] = self.counts[value].wrapping_sub(1);
            let pure = function.nodes[value].op.is_pure();
            if self.counts[value] == 0 && pure && !induction.is_invariant(function, value) {
                let weight = if self.always[function.homes[value]] { INSTRUCTION } else { INSTRUCTION / 2 };
                saved += weight * instructions(function, value);
                self.journal.extend(function.operands(value));
            }
        }
        saved
    }

    /// Undoes the releases since the last `commit`.
    pub fn roll_back(&mut self) {
        for value in self.journal.drain(..) {
            self.counts[value] = self.counts[value].wrapping_add(1);
        }
    }

    pub fn commit(&mut self) {
        self.journal.clear();
    }

    /// Counts the operands of the nodes that were added since the last call.
    pub fn catch_up(&mut self, function: &Function) {
        let first = self.counts.len();
        self.counts.resize(function.nodes.len(), 0);
        for value in (first..function.nodes.len()).map(Value::new) {
            function.operands(value).iter().for_each(|&operand| self.acquire(operand));
        }
    }

    pub fn acquire(&mut self, value: Value) {
        self.counts[value] = self.counts[value].wrapping_add(1);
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
