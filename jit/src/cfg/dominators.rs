//! The dominator tree, by the Semi-NCA algorithm of Georgiadis, "Linear-time algorithms for dominators".

use index_vec::IndexVec;

use super::Cfg;
use crate::index::Table;
use crate::ir::{Block, Span};

/// A block's state during the search. Blocks are named by their preorder numbers.
#[derive(Clone, Copy)]
struct Vertex {
    ancestor: u32,
    /// The least semidominator between here and `ancestor`.
    least: u32,
    semi: u32,
    dominator: u32,
    /// A far dominator, placed so that any is reached in logarithmically many steps (Myers's skew-binary lists).
    leap: u32,
    depth: u32,
}

#[derive(Clone, Copy, Default)]
struct TreeNode {
    parent: Block,
    /// The block dominates those whose `first` is among the `size` numbers from its own.
    first: u32,
    size: u32,
}

#[derive(Default)]
pub struct Dominators {
    tree: IndexVec<Block, TreeNode>,
    vertices: Vec<Vertex>,
    path: Vec<usize>,
}

impl Dominators {
    pub fn analyse(&mut self, cfg: &Cfg) {
        self.find_semidominators(cfg);
        self.tree.reset(cfg.positions.len(), TreeNode::default());
        let preorder = &cfg.search.preorder;
        for (number, &block) in preorder.iter().enumerate().skip(1) {
            self.tree[block].parent = preorder[self.settle(number)];
        }
        for &block in preorder[1..].iter().rev() {
            let TreeNode { parent, size, .. } = self.tree[block];
            // For now `first` is relative to the parent, and `size` leaves out the block itself.
            self.tree[block].first = self.tree[parent].size + 1;
            self.tree[parent].size += size + 1;
        }
        self.tree[Block::ENTRY].size += 1;
        for &block in &preorder[1..] {
            self.tree[block].first += self.tree[self.tree[block].parent].first;
            self.tree[block].size += 1;
        }
    }

    fn find_semidominators(&mut self, cfg: &Cfg) {
        let search = &cfg.search;
        self.vertices.clear();
        self.vertices.extend((0..).zip(&search.preorder).map(|(number, &block)| {
            let parent = search.visits[block].parent;
            Vertex { ancestor: parent, least: number, semi: parent, dominator: parent, leap: 0, depth: 0 }
        }));
        for (number, &block) in search.preorder.iter().enumerate().skip(1).rev() {
            let mut semi = self.vertices[number].semi;
            for from in cfg.predecessors(block) {
                semi = semi.min(self.least_above(search.visits[from.block].number as usize, number));
            }
            (self.vertices[number].semi, self.vertices[number].least) = (semi, semi);
        }
    }

    /// The least semidominator on the way up from `start` through the vertices numbered above `limit`.
    fn least_above(&mut self, start: usize, limit: usize) -> u32 {
        let mut top = start;
        while self.vertices[top].ancestor as usize > limit {
            self.path.push(top);
            top = self.vertices[top].ancestor as usize;
        }
        while let Some(below) = self.path.pop() {
            let Vertex { ancestor, least, .. } = self.vertices[top];
            let vertex = &mut self.vertices[below];
            (vertex.ancestor, vertex.least) = (ancestor, least.min(vertex.least));
            top = below;
        }
        self.vertices[start].least
    }

    /// Finds a vertex's immediate dominator: the first above it that is not below its semidominator.
    fn settle(&mut self, number: usize) -> usize {
        let vertices = &mut self.vertices;
        let Vertex { semi, mut dominator, .. } = vertices[number];
        while dominator > semi {
            let above = &vertices[dominator as usize];
            dominator = if above.leap > semi { above.leap } else { above.dominator };
        }
        let parent = vertices[dominator as usize];
        let far = vertices[parent.leap as usize];
        let equal_leaps = parent.depth - far.depth == far.depth - vertices[far.leap as usize].depth;
        let leap = if equal_leaps { far.leap } else { dominator };
        vertices[number] = Vertex { dominator, leap, depth: parent.depth + 1, ..vertices[number] };
        dominator as usize
    }

    /// The immediate dominator; `Block::NONE` for the entry.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.tree[block].parent
    }

    /// The numbers of the blocks that `block` dominates, in a preorder of the tree: its own comes first.
    #[inline]
    pub fn subtree(&self, block: Block) -> Span {
        Span { start: self.tree[block].first, len: self.tree[block].size }
    }

    /// Whether every path to `block`, which the entry reaches, passes `dominator`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let dominator = &self.tree[dominator];
        self.tree[block].first.wrapping_sub(dominator.first) < dominator.size
    }
}
