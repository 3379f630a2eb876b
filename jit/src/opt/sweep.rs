//! Removing the nodes and block parameters that nothing needs, so that other passes see blocks at their true size.

use index_vec::IndexVec;

use super::edit::{for_exit_operands, retain_params};
use crate::cfg::Cfg;
use crate::index::Table;
use crate::ir::{Block, ExitKind, Function, Op, Value};

#[derive(Default)]
pub struct Sweeper {
    /// How often each value is an operand, as of the last run.
    pub uses: IndexVec<Value, u32>,
    pending: Vec<Value>,
}

impl Sweeper {
    /// Sweeps a function whose reachable operands are no aliases. `cfg` stays valid.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg) {
        self.uses.reset(function.nodes.len(), 0);
        for &block in &cfg.order {
            self.mark_from(function, cfg, block);
        }
        for &block in &cfg.order {
            let (body, mut kept) = (function.blocks[block].body, 0);
            let values = &mut function.bodies[body];
            for index in 0..values.len() {
                let value = values[index];
                values[kept] = value;
                kept += usize::from(self.uses[value] > 0 || is_root(&function.nodes[value]));
            }
            function.blocks[block].body.len = kept as u32;
            if block != Block::ENTRY {
                retain_params(function, block, cfg.predecessors(block), |_, param, _| self.uses[param] > 0);
            }
        }
    }

    /// Counts the uses that a block's effects and exit lead to. An argument counts once its parameter is used.
    fn mark_from(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        for &value in function.body(block).iter().filter(|&&value| is_root(&function.nodes[value])) {
            function.operands(value).iter().for_each(|&operand| self.count(function, operand));
        }
        let exit = &function.blocks[block].exit;
        match exit.kind {
            ExitKind::Return => for_exit_operands(function, block, |value| self.count(function, value)),
            ExitKind::Branch | ExitKind::Switch | ExitKind::Indirect => self.count(function, exit.value),
            _ => {}
        }
        while let Some(value) = self.pending.pop() {
            let node = &function.nodes[value];
            if node.op == Op::Param {
                for from in cfg.predecessors(function.homes[value]) {
                    self.count(function, function.args(from.edge)[node.param_index()]);
                }
            } else {
                node.args[..node.op.arity()].iter().for_each(|&operand| self.count(function, operand));
            }
        }
    }

    #[inline]
    fn count(&mut self, function: &Function, value: Value) {
        self.uses[value] += 1;
        if self.uses[value] == 1 && !function.nodes[value].op.floats() && !is_root(&function.nodes[value]) {
            self.pending.push(value);
        }
    }
}

/// A call keeps all its results.
#[inline]
fn is_root(node: &crate::ir::Node) -> bool {
    node.has_effect() || node.op == Op::Result
}
