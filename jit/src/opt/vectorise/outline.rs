//! The first look at a loop, which turns most away: its shape, its size and the kinds of its operations.

use super::Verdict;
use super::trips::UNCOUNTED;
use crate::cfg::{Cfg, Loop};
use crate::ir::{Block, Edge, ExitKind, Function, Op, Value};

/// These bound the time that one loop takes, and the depth of every walk over its graph.
const MAX_NODES: usize = 400;
const MAX_BLOCKS: usize = 32;
const MAX_PARAMS: usize = 16;
/// How far from the exit's test a counter is looked for, before the loop is taken to have one.
const MAX_STEPS: u32 = 4;
/// A loop with this many accesses and a counter that takes this many steps at once has been unrolled.
const UNROLLED: i64 = 8;

/// An innermost loop with one edge back and one edge out, in which nothing but stores has an effect.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub cfg: &'a Cfg,
    pub region: Loop,
    pub header: Block,
    /// The header comes first, the source of `back` last, and every other edge leads forwards.
    pub blocks: &'a [Block],
    pub back: Edge,
    /// The block that `out` leaves.
    pub test: Block,
    pub out: Edge,
}

impl<'a> Outline<'a> {
    pub fn of(function: &Function, cfg: &'a Cfg, region: Loop) -> Verdict<Self> {
        let (header, blocks) = (cfg.loops[region].header, cfg.blocks(region));
        let (back, out) = (Edge::NONE, Edge::NONE);
        let mut outline = Self { cfg, region, header, blocks, back, test: Block::NONE, out };
        if blocks.len() > MAX_BLOCKS || function.params(header).len() > MAX_PARAMS {
            return Err("it is too large");
        }
        if !cfg.loops[region].natural {
            return Err("it has more than one way in");
        }
        let (mut size, mut accesses) = (0, 0);
        for &block in blocks {
            outline.follow_exit(function, block)?;
            size += function.body(block).len() + function.params(block).len();
            if size > MAX_NODES {
                return Err("it is too large");
            }
            for node in function.body(block).iter().map(|&value| &function.nodes[value]) {
                match node.op {
                    Op::Load | Op::Store if node.access().volatile => return Err("it has a volatile or atomic access"),
                    Op::Load | Op::Store => accesses += 1,
                    Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet | Op::ThreadLocal => {
                        return Err("it calls a function");
                    }
                    Op::Vector => return Err("it has fixed-width vectors"),
                    op if op.is_pure() => {}
                    _ => return Err("it has an effect other than a store"),
                }
            }
        }
        if outline.out == Edge::NONE {
            return Err("it never ends");
        }
        let leaps = |(&param, &next): (&Value, &Value)| {
            let node = &function.nodes[next];
            node.op == Op::Add
                && node.args[0] == param
                && function.constant(node.args[1]).is_some_and(|step| step % UNROLLED == 0)
        };
        // Its accesses would be long strides or long records, which gain little and take long to prove apart.
        if accesses >= UNROLLED && function.params(header).iter().zip(function.args(outline.back)).any(leaps) {
            return Err("it has been unrolled");
        }
        let test = function.blocks[outline.test].exit.value;
        if outline.may_count(function, test, MAX_STEPS) { Ok(outline) } else { Err(UNCOUNTED) }
    }

    /// Whether a value may follow from a counter by arithmetic alone.
    fn may_count(&self, function: &Function, value: Value, steps: u32) -> bool {
        let node = &function.nodes[value];
        match node.op {
            _ if !self.contains(function.homes[value]) => false,
            Op::Param if function.homes[value] == self.header => {
                let next = function.args(self.back)[node.param_index()];
                matches!(function.nodes[next].op, Op::Add | Op::Sub | Op::Offset)
            }
            Op::Load | Op::Param => false,
            _ => {
                steps == 0
                    || function.operands(value).iter().any(|&operand| self.may_count(function, operand, steps - 1))
            }
        }
    }

    fn follow_exit(&mut self, function: &Function, block: Block) -> Verdict {
        let exit = &function.blocks[block].exit;
        if !matches!(exit.kind, ExitKind::Jump | ExitKind::Branch) {
            return Err("it has a switch");
        }
        for edge in exit.edges() {
            let target = function.edges[edge].target;
            if !self.contains(target) {
                if self.out != Edge::NONE {
                    return Err("it has more than one way out");
                }
                (self.test, self.out) = (block, edge);
            } else if self.cfg.positions[target] <= self.cfg.positions[block] {
                if target != self.header || self.back != Edge::NONE {
                    return Err("it has more than one way back");
                }
                self.back = edge;
            }
        }
        Ok(())
    }

    /// Whether `block`, which may be `Block::NONE` or newer than the analysis, is in the loop.
    pub fn contains(&self, block: Block) -> bool {
        block.index() < self.cfg.positions.len() && self.cfg.contains(self.region, block)
    }

    /// The edges into the loop.
    pub fn entries(&self) -> impl Iterator<Item = Edge> + use<'a> {
        let back = self.back;
        self.cfg.predecessors(self.header).iter().map(|from| from.edge).filter(move |&edge| edge != back)
    }

    /// Whether the iteration that leaves the loop is a whole one.
    pub fn tests_last(&self) -> bool {
        self.blocks.last() == Some(&self.test)
    }
}
