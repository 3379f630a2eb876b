//! Tidying the graph: skipping empty blocks, merging blocks that always run together, and turning a branch that
//! only chooses a value into a `Select`.
//!
//! A branch around real work is left alone: without conditional moves a `Select` is itself a branch.

use index_vec::IndexVec;

use super::edit::{is_header, jump};
use crate::cfg::Cfg;
use crate::index::Table;
use crate::ir::{Block, Edge, ExitKind, Function, Node, Op, Type, Value};

/// How many empty blocks one edge is led past.
const MAX_SKIPPED: usize = 4;

/// What a pass did to the graph, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    #[default]
    None,
    /// The analyses are stale.
    Shape,
    /// There are also aliases or new nodes for the rewrite.
    Values,
}

#[derive(Default)]
pub struct Simplifier {
    /// No fewer than the edges that now enter each block.
    entries: IndexVec<Block, u32>,
    change: Change,
}

impl Simplifier {
    /// Takes a valid `cfg` and the counts of a fresh sweep.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg, uses: &IndexVec<Value, u32>) -> Change {
        self.change = Change::None;
        self.entries.reset(function.blocks.len(), 0);
        for &block in &cfg.order {
            self.entries[block] = cfg.predecessors(block).len().max(1) as u32;
        }
        for &block in &cfg.order {
            while self.entries[block] > 0 {
                self.speculate_difference(function, block);
                for edge in function.blocks[block].exit.edges() {
                    (0..MAX_SKIPPED).all(|_| self.skip_target(function, cfg, uses, block, edge));
                }
                self.straighten_branch(function, block);
                if !self.absorb_successor(function, block) {
                    break;
                }
            }
        }
        self.change
    }

    /// Whether `block` is still there.
    pub fn keeps(&self, block: Block) -> bool {
        self.entries[block] > 0
    }

    /// Moves a lone subtraction of the values that were just compared above the branch, if its result is all that
    /// the arm gives: the rewrite knows such choices as absolute values and saturating differences.
    fn speculate_difference(&mut self, function: &mut Function, block: Block) {
        let exit = function.blocks[block].exit;
        let Some(test) = function.nodes.get(exit.value).copied().filter(|node| node.op == Op::Compare) else { return };
        for edge in exit.edges() {
            let arm = function.edges[edge].target;
            let (data, [x, y, _]) = (function.blocks[arm], test.args);
            if let &[value] = function.body(arm)
                && let Node { op: Op::Sub, args: [a, b, _], .. } = function.nodes[value]
                && ((a, b) == (x, y) || (a, b) == (y, x))
                && (self.entries[arm], data.exit.kind) == (1, ExitKind::Jump)
                && function.args(data.exit.edge(0)) == [value]
            {
                function.blocks[arm].body.len = 0;
                function.homes[value] = block;
                function.bodies.push(&mut function.blocks[block].body, value);
            }
        }
    }

    /// Leads an edge past its target, if that only jumps on.
    fn skip_target(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        uses: &IndexVec<Value, u32>,
        from: Block,
        edge: Edge,
    ) -> bool {
        let block = function.edges[edge].target;
        let data = function.blocks[block];
        if !data.body.is_empty() || data.exit.kind != ExitKind::Jump || cfg.positions[block] <= cfg.positions[from] {
            return false;
        }
        let (onward, shared) = (function.edges[data.exit.edge(0)], self.entries[block] > 1);
        // A loop keeps its header, its preheader and its one latch.
        let frames_loop = is_header(cfg, block)
            || is_header(cfg, onward.target) && (shared || !cfg.contains(cfg.loop_of[onward.target], block));
        if frames_loop
            || data.cold && !function.blocks[onward.target].cold
            || shared && onward.args.len > data.params.len
        {
            return false;
        }
        let own = |function: &Function, value: Value| function.homes[value] == block;
        let passed_on = function.lists[onward.args].iter().filter(|&&arg| own(function, arg)).count();
        if function.params(block).iter().map(|&param| uses[param] as usize).sum::<usize>() != passed_on {
            return false;
        }
        let args = function.lists.duplicate(onward.args);
        for index in 0..args.len as usize {
            let arg = function.lists[args][index];
            if own(function, arg) {
                function.lists[args][index] = function.args(edge)[function.nodes[arg].param_index()];
            }
        }
        (function.edges[edge].target, function.edges[edge].args) = (onward.target, args);
        self.entries[block] -= 1;
        self.entries[onward.target] += u32::from(shared);
        self.change = self.change.max(Change::Shape);
        true
    }

    /// Turns a branch into a jump, if one side is never taken or the sides differ in one argument at most.
    fn straighten_branch(&mut self, function: &mut Function, block: Block) {
        let exit = function.blocks[block].exit;
        if exit.kind != ExitKind::Branch {
            return;
        }
        let [mut kept, mut dropped] = [0, 1].map(|index| exit.edge(index));
        let impossible = |edge: Edge| {
            let target = &function.blocks[function.edges[edge].target];
            target.exit.kind == ExitKind::Unreachable && target.body.is_empty()
        };
        if impossible(kept) {
            std::mem::swap(&mut kept, &mut dropped);
        } else if !impossible(dropped) {
            if function.edges[kept].target != function.edges[dropped].target {
                return;
            }
            let pairs = function.args(kept).iter().copied().zip(function.args(dropped).iter().copied());
            let mut differing = pairs.enumerate().filter(|(_, (then, otherwise))| then != otherwise);
            let choice = differing.next();
            if differing.next().is_some() {
                return;
            }
            if let Some((index, (then, otherwise))) = choice {
                // A truth value is usually branched on next, which threading makes better use of.
                let ty = function.ty(then);
                if ty == Type::I1 && function.constant(then).and(function.constant(otherwise)).is_none() {
                    return;
                }
                let chosen = function.append(block, Node::new(Op::Select, ty, [exit.value, then, otherwise]));
                function.lists[function.edges[kept].args][index] = chosen;
            }
        }
        self.entries[function.edges[dropped].target] -= 1;
        function.blocks[block].exit = jump(kept);
        self.change = Change::Values;
    }

    /// Appends the block that `block` jumps to, if nothing else leads there.
    fn absorb_successor(&mut self, function: &mut Function, block: Block) -> bool {
        let exit = function.blocks[block].exit;
        let Some(edge) = (exit.kind == ExitKind::Jump).then(|| function.edges[exit.edge(0)]) else { return false };
        if self.entries[edge.target] != 1 || edge.target == block {
            return false;
        }
        let next = std::mem::take(&mut function.blocks[edge.target]);
        function.blocks[edge.target].exit.kind = ExitKind::Unreachable;
        for index in 0..next.params.len as usize {
            function.make_alias(function.lists[next.params][index], function.lists[edge.args][index]);
        }
        for index in 0..next.body.len as usize {
            let value = function.bodies[next.body][index];
            function.homes[value] = block;
            function.bodies.push(&mut function.blocks[block].body, value);
        }
        function.blocks[block].exit = next.exit;
        function.blocks[block].cold |= next.cold;
        self.entries[edge.target] = 0;
        self.change = self.change.max(if next.params.is_empty() { Change::Shape } else { Change::Values });
        true
    }
}
