//! The depth-first search that the other analyses share.

use index_vec::IndexVec;

use crate::ir::{Block, Function, Span};

#[derive(Clone, Copy)]
pub struct Visit {
    /// The block's place in preorder, or `u32::MAX`.
    pub number: u32,
    /// One past the number of its last descendant; `u32::MAX` while it is being searched.
    end: u32,
    /// The number of the block from which it was found.
    pub parent: u32,
    pub edges_in: u32,
    /// The edges out, copied in one sweep since a function is seldom in the cache when it is first searched.
    edges: Span,
}

#[derive(Default)]
pub struct Search {
    pub visits: IndexVec<Block, Visit>,
    pub preorder: Vec<Block>,
    pub postorder: Vec<Block>,
    /// The targets of edges that close a cycle, once for each such edge.
    pub headers: Vec<Block>,
    stack: Vec<(Block, Span)>,
}

impl Search {
    pub fn run(&mut self, function: &Function) {
        let unvisited = |edges| Visit { number: u32::MAX, end: u32::MAX, parent: 0, edges_in: 0, edges };
        self.visits.clear();
        self.visits.extend(function.blocks.iter().map(|block| unvisited(block.exit.edges)));
        self.preorder.clear();
        self.postorder.clear();
        self.headers.clear();
        self.visits[Block::ENTRY].number = 0;
        self.preorder.push(Block::ENTRY);
        let (mut block, mut edges) = (Block::ENTRY, function.blocks[Block::ENTRY].exit.edges);
        loop {
            if edges.is_empty() {
                self.visits[block].end = self.preorder.len() as u32;
                self.postorder.push(block);
                let Some(outer) = self.stack.pop() else { return };
                (block, edges) = outer;
                continue;
            }
            // Taking the last edge first puts the first edge's target first in reverse postorder.
            edges.len -= 1;
            let target = function.edges[edges.range().end].target;
            let parent = self.visits[block].number;
            let visit = &mut self.visits[target];
            visit.edges_in += 1;
            if visit.number == u32::MAX {
                (visit.number, visit.parent) = (self.preorder.len() as u32, parent);
                self.preorder.push(target);
                self.stack.push((block, edges));
                (block, edges) = (target, visit.edges);
            } else if visit.end == u32::MAX {
                self.headers.push(target);
            }
        }
    }

    /// Whether `block` is `ancestor`, or was found by way of it.
    pub fn descends(&self, block: Block, ancestor: Block) -> bool {
        let ancestor = &self.visits[ancestor];
        (ancestor.number..ancestor.end).contains(&self.visits[block].number)
    }
}
