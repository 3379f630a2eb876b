//! The shape of a function's control flow: block order, predecessors, loops and dominators.
//!
//! Any graph is accepted, irreducible ones included. Blocks that the entry does not reach are left out.

mod dominators;
mod frequency;
mod loops;
mod search;
#[cfg(test)]
mod tests;

use index_vec::IndexVec;

pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use loops::{Loop, LoopData};

use crate::index::Table;
use crate::ir::{Block, Edge, Function, Span};

/// An edge, seen from its target.
#[derive(Clone, Copy, Debug, Default)]
pub struct Predecessor {
    pub block: Block,
    pub edge: Edge,
}

#[derive(Default)]
pub struct Cfg {
    /// The blocks, each after its dominators, with every loop in one run that starts at its header. Where
    /// all cycles are natural loops, only an edge to a header leads backwards.
    pub order: Vec<Block>,
    /// The place of each block in `order`, or `u32::MAX` if it is not reached.
    pub positions: IndexVec<Block, u32>,
    /// Outer loops come before the loops within them, and the first is [`Loop::ROOT`].
    pub loops: IndexVec<Loop, LoopData>,
    /// The innermost loop around each block.
    pub loop_of: IndexVec<Block, Loop>,
    predecessor_spans: IndexVec<Block, Span>,
    predecessors: Vec<Predecessor>,
    search: search::Search,
    nesting: loops::Nesting,
}

impl Cfg {
    /// Analyses a function whose edges all lead to blocks that exist.
    pub fn analyse(&mut self, function: &Function) {
        self.search.run(function);
        self.find_predecessors(function);
        self.find_loops(function.blocks.len());
        self.positions.reset(function.blocks.len(), u32::MAX);
        for (position, &block) in (0..).zip(&self.order) {
            self.positions[block] = position;
        }
    }

    fn find_predecessors(&mut self, function: &Function) {
        let mut total = 0;
        self.predecessor_spans.clear();
        self.predecessor_spans.extend(self.search.visits.iter().map(|visit| {
            total += visit.edges_in;
            Span { start: total - visit.edges_in, len: 0 }
        }));
        self.predecessors.reset(total as usize, Predecessor::default());
        for &block in self.search.postorder.iter().rev() {
            for edge in function.blocks[block].exit.edges() {
                let span = &mut self.predecessor_spans[function.edges[edge].target];
                self.predecessors[span.range().end] = Predecessor { block, edge };
                span.len += 1;
            }
        }
    }

    /// The edges into `block` from blocks that are reached.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[self.predecessor_spans[block].range()]
    }

    #[inline]
    pub fn reaches(&self, block: Block) -> bool {
        self.positions[block] != u32::MAX
    }

    /// Whether `block` is in `region` or in a loop within it.
    #[inline]
    pub fn contains(&self, region: Loop, block: Block) -> bool {
        let blocks = self.loops[region].blocks;
        self.positions[block].wrapping_sub(blocks.start) < blocks.len
    }

    /// The blocks of a loop, header first.
    #[inline]
    pub fn blocks(&self, region: Loop) -> &[Block] {
        &self.order[self.loops[region].blocks.range()]
    }
}
