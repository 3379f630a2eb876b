//! Rotation: a loop that tests at its top gets a copy of that test before it, and the original ends each iteration.
//!
//! The body is then sure to run once the loop is entered, so its loads can be hoisted, and its exit test follows the
//! increment. This runs first, while a simple front end's variables are still in slots and copying needs no repair.

use super::edges::split;
use crate::cfg::{Cfg, Loop};
use crate::ir::{Block, ExitKind, Function, Op, Value};
use crate::opt::ssa::Copier;

/// The most nodes in a header that is copied, loads from slots included.
const MAX_NODES: u32 = 16;

#[derive(Default)]
pub struct Rotator {
    /// The loops to rotate, each with the edge of its header that stays in it.
    chosen: Vec<(Loop, u32)>,
}

impl Rotator {
    /// Finds the loops that suit, and gives their headers.
    pub fn choose(&mut self, function: &Function, cfg: &Cfg) -> impl ExactSizeIterator<Item = Block> {
        self.chosen.clear();
        let regions = cfg.loops.indices().skip(1);
        self.chosen.extend(regions.filter_map(|region| Some((region, staying_edge(function, cfg, region)?))));
        self.chosen.iter().map(|&(region, _)| cfg.loops[region].header)
    }

    /// Rotates the chosen loops. The analyses and a repair are then due.
    pub fn run(&self, function: &mut Function, cfg: &Cfg, copier: &mut Copier) {
        // An edge out of one header may enter a later one, and must be redirected before it is copied.
        for &(region, staying) in self.chosen.iter().rev() {
            let header = cfg.loops[region].header;
            let exit = function.blocks[header].exit;
            let top = split(function, exit.edge(staying));
            let independent = std::mem::take(&mut function.blocks[header].independent);
            function.blocks[top].independent = independent && can_change_iteration(function, header);
            let guard = copier.copy(function, header, exit);
            split(function, function.blocks[guard].exit.edge(staying));
            for from in cfg.predecessors(header).iter().filter(|from| !cfg.contains(region, from.block)) {
                function.edges[from.edge].target = guard;
            }
        }
    }
}

/// Whether independent iterations stay so when a block of each moves to the one before: all that it may do to memory
/// is read at fixed addresses, which every iteration does and so none writes.
fn can_change_iteration(function: &Function, block: Block) -> bool {
    let mut nodes = function.body(block).iter().map(|&value| &function.nodes[value]);
    nodes.all(|node| match node.op {
        Op::Load => matches!(function.nodes[node.args[0]].op, Op::Slot | Op::Symbol),
        _ => !node.has_effect(),
    })
}

/// If a loop is worth rotating, which edge of its header stays in it.
fn staying_edge(function: &Function, cfg: &Cfg, region: Loop) -> Option<u32> {
    let header = cfg.loops[region].header;
    let data = &function.blocks[header];
    if !cfg.loops[region].natural || data.exit.kind != ExitKind::Branch || data.body.len > MAX_NODES || data.cold {
        return None;
    }
    let stays = |target| cfg.contains(region, target);
    let leaves = |block| function.successors(block).any(|target| !stays(target));
    let mut latches = cfg.predecessors(header).iter().filter(|from| cfg.contains(region, from.block));
    let copyable = |&value: &Value| !matches!(function.nodes[value].op, Op::Call | Op::StackAllocate);
    let suits = leaves(header) && !latches.any(|from| leaves(from.block)) && function.body(header).iter().all(copyable);
    function.successors(header).position(stays).filter(|_| suits).map(|index| index as u32)
}
