//! Dominance frontiers, found on demand, because all of them together can be quadratic in size.
//!
//! The edges into joins are sorted by their source's number in the dominator tree, so those that leave a subtree
//! are one run. An edge's key is the number of the previous source with the same target, or else that of the
//! target's dominator. The edges of a block's run whose key is less than its own number then name each block of its
//! frontier once (Muthukrishnan's document listing), and a tree of minima finds each in logarithmic time.

use index_vec::IndexVec;

use crate::cfg::{Cfg, Dominators};
use crate::index::Table;
use crate::ir::{Block, Function, Span};

#[derive(Default)]
pub struct Frontiers {
    /// The target and the key of each edge.
    edges: Vec<(Block, u32)>,
    /// Where the edges of each block start, by its number.
    starts: Vec<u32>,
    /// An implicit binary tree whose second half is the keys.
    minima: Vec<u32>,
    taken: Vec<usize>,
    pending: Vec<usize>,
    preorder: Vec<Block>,
    last_sources: IndexVec<Block, u32>,
}

impl Frontiers {
    pub fn analyse(&mut self, function: &Function, cfg: &Cfg, dominators: &Dominators) {
        self.preorder.reset(cfg.order.len(), Block::NONE);
        for &block in &cfg.order {
            self.preorder[dominators.subtree(block).start as usize] = block;
        }
        self.last_sources.reset(function.blocks.len(), 0);
        self.edges.clear();
        self.starts.clear();
        for (number, &block) in (0..).zip(&self.preorder) {
            self.starts.push(self.edges.len() as u32);
            for target in function.successors(block).filter(|&target| dominators.parent(target) != block) {
                let previous = std::mem::replace(&mut self.last_sources[target], number);
                self.edges.push((target, previous.max(dominators.subtree(dominators.parent(target)).start)));
            }
        }
        self.starts.push(self.edges.len() as u32);
        self.minima.reset(self.edges.len(), 0);
        self.minima.extend(self.edges.iter().map(|&(_, key)| key));
        for node in (1..self.edges.len()).rev() {
            self.minima[node] = self.minima[2 * node].min(self.minima[2 * node + 1]);
        }
    }

    /// Gives the frontier of a subtree's root, less some blocks that were given since the last `restore`, for as
    /// long as `found` asks for more.
    pub fn take(&mut self, subtree: Span, mut found: impl FnMut(Block) -> bool) {
        let leaves = self.edges.len();
        let [mut low, mut high] =
            [subtree.range().start, subtree.range().end].map(|at| self.starts[at] as usize + leaves);
        while low < high {
            self.pending.extend([low].into_iter().filter(|_| low % 2 == 1));
            self.pending.extend([high - 1].into_iter().filter(|_| high % 2 == 1));
            (low, high) = (low.div_ceil(2), high / 2);
        }
        while let Some(node) = self.pending.pop() {
            if self.minima[node] >= subtree.start {
                continue;
            }
            if let Some(edge) = node.checked_sub(leaves) {
                if !found(self.edges[edge].0) {
                    return self.pending.clear();
                }
                self.taken.push(edge);
                self.set_key(edge, u32::MAX);
            } else {
                self.pending.extend([2 * node, 2 * node + 1]);
            }
        }
    }

    pub fn restore(&mut self) {
        while let Some(edge) = self.taken.pop() {
            self.set_key(edge, self.edges[edge].1);
        }
    }

    fn set_key(&mut self, edge: usize, mut key: u32) {
        let mut node = edge + self.edges.len();
        while std::mem::replace(&mut self.minima[node], key) != key && node > 1 {
            key = key.min(self.minima[node ^ 1]);
            node /= 2;
        }
    }
}
