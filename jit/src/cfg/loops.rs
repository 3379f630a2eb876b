//! The loop forest, after Havlak, "Nesting of reducible and irreducible loops", and the block order it implies.

use index_vec::IndexVec;

use super::Cfg;
use crate::index::Table;
use crate::ir::{Block, Span};
use crate::order::Order;

index_types! {
    /// A loop, or the whole function.
    pub struct Loop = "loop";
}

impl Loop {
    /// The whole function, around every real loop.
    pub const ROOT: Self = Self::from_raw_unchecked(0);
}

/// Deeper loops count as plain blocks of the loop around them, so that walking up the forest takes constant time.
const MAX_DEPTH: u32 = 24;

#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Loop,
    pub depth: u32,
    /// In `Cfg::order`.
    pub blocks: Span,
    /// Whether the header is the only way in, and so dominates the loop.
    pub natural: bool,
}

#[derive(Clone, Copy, Default)]
struct Member {
    /// The header of the innermost loop around the block, not counting one that it heads itself.
    header: Block,
    /// The same, compressed towards the outermost loop found so far.
    outermost: Block,
    /// How many blocks are in the loop that it heads, or zero.
    size: u32,
    /// The sources of edges that enter that loop past its header, in `Nesting::side_entries`.
    side_entries: Span,
}

#[derive(Default)]
pub struct Nesting {
    members: IndexVec<Block, Member>,
    side_entries: Vec<Block>,
    pending: Vec<Block>,
}

impl Nesting {
    fn outermost(&mut self, mut block: Block) -> Block {
        loop {
            let outer = self.members[block].outermost;
            if outer == Block::NONE {
                return block;
            }
            if self.members[outer].outermost != Block::NONE {
                self.members[block].outermost = self.members[outer].outermost;
            }
            block = outer;
        }
    }
}

impl Cfg {
    pub(super) fn find_loops(&mut self, block_count: usize) {
        let whole = Span::new(0..self.search.postorder.len());
        self.loops
            .reset(1, LoopData { header: Block::ENTRY, parent: Loop::NONE, depth: 0, blocks: whole, natural: true });
        self.loop_of.reset(block_count, Loop::ROOT);
        self.order.clear();
        self.order.extend(self.search.postorder.iter().rev());
        if self.search.headers.is_empty() {
            return;
        }
        let visits = &self.search.visits;
        self.search.headers.order_by_number(|&header| visits[header].number);
        self.search.headers.dedup();
        self.nesting.members.reset(block_count, Member::default());
        self.nesting.side_entries.clear();
        while let Some(header) = self.search.headers.pop() {
            self.gather_loop(header);
        }
        self.order_by_loop();
    }

    /// Walks backwards from the edges that return to `header`, passing over inner loops in one step.
    fn gather_loop(&mut self, header: Block) {
        let Self { nesting, search, predecessors, predecessor_spans, .. } = self;
        let sources = |block: Block| predecessors[predecessor_spans[block].range()].iter().map(|from| from.block);
        let (first_side_entry, mut size) = (nesting.side_entries.len(), 1);
        nesting.pending.extend(sources(header).filter(|&source| search.descends(source, header)));
        while let Some(source) = nesting.pending.pop() {
            let block = nesting.outermost(source);
            if !search.descends(block, header) {
                nesting.side_entries.push(source);
            } else if block != header {
                let member = &mut nesting.members[block];
                (member.header, member.outermost) = (header, header);
                size += member.size.max(1);
                nesting.pending.extend(sources(block));
                nesting.pending.extend_from_slice(&nesting.side_entries[member.side_entries.range()]);
            }
        }
        let member = &mut nesting.members[header];
        (member.size, member.side_entries) = (size, Span::new(first_side_entry..nesting.side_entries.len()));
    }

    /// Gives each loop a run of the order at its header's turn, and fills the runs in reverse postorder.
    fn order_by_loop(&mut self) {
        self.loops[Loop::ROOT].blocks.len = 0;
        for &block in self.search.postorder.iter().rev() {
            let member = self.nesting.members[block];
            let parent = if member.header == Block::NONE { Loop::ROOT } else { self.loop_of[member.header] };
            let outer = &mut self.loops[parent];
            let start = outer.blocks.start + outer.blocks.len;
            self.order[start as usize] = block;
            self.loop_of[block] = if member.size == 0 || outer.depth == MAX_DEPTH {
                outer.blocks.len += 1;
                parent
            } else {
                outer.blocks.len += member.size;
                let (depth, natural) = (outer.depth + 1, member.side_entries.is_empty());
                self.loops.push(LoopData { header: block, parent, depth, blocks: Span { start, len: 1 }, natural })
            };
        }
    }
}
