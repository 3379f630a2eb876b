//! Full unrolling of small inner loops whose trip count is a constant.
//!
//! The counters become constants, so the rewrite that follows folds what depends on them, and an array that they
//! index can be promoted.

use super::induction::{Induction, Shape};
use super::limit::Limit;
use crate::cfg::Cfg;
use crate::ir::{Block, ExitKind, Function, Node, Op, Value};
use crate::opt::edit::jump;
use crate::opt::ssa::Copier;

const MAX_TRIPS: u64 = 32;
/// The most instructions that a loop may become.
const MAX_SIZE: u64 = 128;
/// The most nodes and blocks in a loop that is looked at.
const MAX_NODES: u32 = 160;
/// What a call counts for, since unrolling around one gains little.
const CALL_SIZE: u64 = 12;

#[derive(Default)]
pub struct Unroller {
    /// The loops to unroll, each with its limit and how often that is tested.
    chosen: Vec<(Shape, Limit, u64)>,
    blocks: Vec<(Block, bool)>,
    /// The values of the current loop that unrolling makes constant.
    folded: Vec<Value>,
}

impl Unroller {
    /// Finds the loops that suit, and gives how many there are.
    pub fn choose(&mut self, function: &mut Function, cfg: &Cfg) -> usize {
        self.chosen.clear();
        for shape in super::shapes(cfg) {
            let choice = self.consider(function, cfg, shape);
            self.chosen.extend(choice);
        }
        self.chosen.len()
    }

    /// Unrolls the chosen loops. The analyses and a repair are then due.
    pub fn run(&self, function: &mut Function, cfg: &Cfg, copier: &mut Copier) {
        // Later loops go first, so that an edge into one is redirected before it is copied.
        for (shape, limit, trips) in &self.chosen {
            unroll(function, cfg, copier, *shape, limit, *trips);
        }
    }

    fn consider(&mut self, function: &mut Function, cfg: &Cfg, shape: Shape) -> Option<(Shape, Limit, u64)> {
        let blocks = cfg.blocks(shape.region);
        if blocks.len() > MAX_NODES as usize || function.blocks[shape.header].cold {
            return None;
        }
        let induction = Induction::new(function, cfg, shape);
        let nodes = || blocks.iter().map(|&block| function.blocks[block].body.len + 1).sum::<u32>();
        if !induction.counters.iter().any(|counter| function.nodes[counter.first].op.floats())
            || blocks.iter().any(|&block| cfg.loop_of[block] != shape.region)
            || nodes() > MAX_NODES
        {
            return None;
        }
        super::promise::add_flags(function, &induction);
        shape.own_blocks(function, cfg, &mut self.blocks);
        let is_fixed = |test: &Node| test.args[..2].iter().any(|&side| function.nodes[side].op.floats());
        let mut limits = Limit::candidates(function, &induction, &self.blocks)
            .filter(|(_, test)| is_fixed(test))
            .filter_map(|(block, _)| Limit::of(function, &induction, block));
        let (limit, stays) = limits.find_map(|limit| limit.constant_stays().map(|stays| (limit, stays)))?;
        drop(limits);
        (stays < MAX_TRIPS && (stays + 1) * self.size(function, &induction)? <= MAX_SIZE).then_some((
            shape,
            limit,
            stays + 1,
        ))
    }

    /// About how many instructions an iteration takes once unrolled, or `None` if it cannot be copied.
    fn size(&mut self, function: &Function, induction: &Induction) -> Option<u64> {
        let known = induction.counters.iter().filter(|counter| function.constant(counter.first).is_some());
        self.folded.clear();
        self.folded.extend(known.map(|counter| counter.param));
        let mut size = 0;
        for &(block, _) in &self.blocks {
            for &value in function.body(block) {
                let node = &function.nodes[value];
                let is_constant =
                    |operand: &Value| function.nodes[*operand].op.floats() || self.folded.contains(operand);
                match node.op {
                    Op::StackAllocate => return None,
                    Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet => size += CALL_SIZE,
                    op if op.is_pure() && function.operands(value).iter().all(is_constant) => self.folded.push(value),
                    Op::Offset if is_constant(&node.args[1]) => {}
                    Op::Compare | Op::Trunc | Op::SExt | Op::ZExt | Op::Bitcast => {}
                    _ => size += 1,
                }
            }
            let exit = &function.blocks[block].exit;
            match exit.kind {
                ExitKind::Indirect => return None,
                _ if self.folded.contains(&exit.value) => {}
                _ => size += u64::from(exit.edges.len + exit.list.len).saturating_sub(1),
            }
        }
        Some(size)
    }
}

/// Puts a copy of the loop's blocks before it for each iteration but the last, which the loop itself becomes.
fn unroll(function: &mut Function, cfg: &Cfg, copier: &mut Copier, shape: Shape, limit: &Limit, trips: u64) {
    let (blocks, exit) = (cfg.blocks(shape.region), function.blocks[limit.block].exit);
    let [staying, leaving] = [!limit.stays_if, limit.stays_if].map(|second| jump(exit.edge(second.into())));
    let (mut way_in, start) = (shape.entry.edge, cfg.positions[shape.header]);
    for _ in 1..trips {
        let first = function.blocks.next_idx();
        function.edges[way_in].target = first;
        for &block in blocks {
            let exit = if block == limit.block { staying } else { function.blocks[block].exit };
            let copy = copier.copy(function, block, exit);
            for edge in function.blocks[copy].exit.edges() {
                let target = function.edges[edge].target;
                match cfg.positions.get(target).map(|position| position.wrapping_sub(start) as usize) {
                    Some(0) => way_in = edge,
                    Some(index) if index < blocks.len() => function.edges[edge].target = first + index,
                    _ => {}
                }
            }
        }
    }
    function.blocks[limit.block].exit = leaving;
}
