//! Jump threading: an edge whose arguments decide its target's branch goes to a copy of the target without one.
//!
//! Edges with the same outcome share a copy. Loop headers are left alone, since that would make loops irreducible.

use index_vec::IndexVec;

use super::edit::{chosen_edge, is_header, jump};
use super::ssa::Copier;
use crate::cfg::Cfg;
use crate::index::Table;
use crate::ir::eval::evaluate;
use crate::ir::{Block, Edge, ExitKind, Function, Op, Value};

/// The most nodes in a block that is copied.
const MAX_NODES: u32 = 6;
/// How many operations may lie between a parameter and the branch.
const MAX_DEPTH: u32 = 3;

#[derive(Default)]
pub struct Threader {
    /// The copy of an edge's block that jumps along it.
    copies: IndexVec<Edge, Block>,
}

impl Threader {
    /// About how many blocks `run` would copy.
    pub fn count(function: &Function, cfg: &Cfg) -> usize {
        let decided = |block| cfg.predecessors(block).iter().any(|from| outcome(function, from.edge).is_some());
        cfg.order.iter().filter(|&&block| is_candidate(function, cfg, block) && decided(block)).count()
    }

    /// Threads the edges of the blocks that are `present`, and says whether there were any. `cfg` may be stale.
    pub fn run(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        present: impl Fn(Block) -> bool,
        copier: &mut Copier,
    ) -> bool {
        self.copies.reset(function.edges.len(), Block::NONE);
        let (blocks, mut changed) = (function.blocks.len(), false);
        // Backwards, so that a copy takes over edges that are threaded already.
        for &block in cfg.order.iter().rev().filter(|&&block| present(block)) {
            let exit = function.blocks[block].exit;
            for edge in exit.edges() {
                let target = function.edges[edge].target;
                if target >= blocks || target == block || !is_candidate(function, cfg, target) {
                    continue;
                }
                function.edges[edge].target = if let Some(taken) = outcome(function, edge) {
                    if self.copies[taken] == Block::NONE {
                        self.copies[taken] = copier.copy(function, target, jump(taken));
                    }
                    self.copies[taken]
                } else if exit.kind == ExitKind::Jump && passes_comparison(function, edge) {
                    copier.copy(function, target, function.blocks[target].exit)
                } else {
                    continue;
                };
                changed = true;
            }
        }
        changed
    }
}

#[inline]
fn is_candidate(function: &Function, cfg: &Cfg, block: Block) -> bool {
    let data = &function.blocks[block];
    let copyable = |&value: &Value| !matches!(function.nodes[value].op, Op::Call | Op::StackAllocate);
    !data.params.is_empty()
        && data.body.len <= MAX_NODES
        && matches!(data.exit.kind, ExitKind::Branch | ExitKind::Switch)
        && !is_header(cfg, block)
        && function.body(block).iter().all(copyable)
}

/// The edge by which control leaves the target of `edge`, if the arguments decide it.
fn outcome(function: &Function, edge: Edge) -> Option<Edge> {
    let exit = &function.blocks[function.edges[edge].target].exit;
    Some(chosen_edge(function, exit, value_along(function, edge, exit.value, MAX_DEPTH)?))
}

fn value_along(function: &Function, edge: Edge, value: Value, depth: u32) -> Option<i64> {
    let value = function.resolve(value);
    let node = &function.nodes[value];
    match node.op {
        Op::Const => Some(node.immediate()),
        _ if function.homes[value] != function.edges[edge].target => None,
        Op::Param => function.constant(function.resolve(function.args(edge)[node.param_index()])),
        op if op.is_pure() && op.arity() > 0 && depth > 0 => {
            let mut operands = [0; 3];
            for (bits, &operand) in operands.iter_mut().zip(function.operands(value)) {
                *bits = value_along(function, edge, operand, depth - 1)?;
            }
            evaluate(node, function.ty(node.args[0]), operands)
        }
        _ => None,
    }
}

/// Whether the target only branches on a comparison that `edge` passes it, which is better branched on directly.
fn passes_comparison(function: &Function, edge: Edge) -> bool {
    let target = function.edges[edge].target;
    let data = &function.blocks[target];
    let light = data.exit.edges().all(|onward| function.edges[onward].args.len <= data.params.len + MAX_NODES);
    data.exit.kind == ExitKind::Branch && data.body.is_empty() && light && {
        let condition = function.resolve(data.exit.value);
        let given = || function.resolve(function.args(edge)[function.nodes[condition].param_index()]);
        function.homes[condition] == target && matches!(function.nodes[given()].op, Op::Compare | Op::FCompare)
    }
}
