//! Block layout: puts allocated code in the order in which the fewest jumps run.
//!
//! Sections, and links that have code, become nodes. The heaviest edges between nodes are made to fall through,
//! as in Pettis and Hansen, "Profile guided code positioning". A jump that is left is replaced by a copy of its
//! target if that is short, or hot and not too long.

mod chains;
mod graph;
mod write;

use index_vec::IndexVec;

use crate::ir::Span;
use crate::machine::{Assembly, Inst, Label, Routine};
use crate::regalloc::Allocation;

index_types! {
    /// A run of code with one way in. The first nodes are the routine's sections.
    struct NodeId = "node";
}

#[derive(Clone, Copy)]
enum Exit {
    Goto(NodeId),
    /// The instruction, and where it leads if taken and if not, with how often.
    Branch(Inst, [(NodeId, f32); 2]),
    /// The last instruction of the code leaves.
    End,
}

#[derive(Clone, Copy)]
struct Node {
    code: Span,
    exit: Exit,
    frequency: f32,
    /// The section at or after which it would stand in the routine.
    origin: Label,
    /// The node that does its work, if that is another.
    replacement: NodeId,
    /// The latest short node that goes here, and the one before this that goes where this does.
    latest_stub: NodeId,
    earlier_stub: NodeId,

    /// The node that it falls into.
    next: NodeId,
    /// Whether another falls into it or, for the head of a chain, whether that chain has been listed.
    follows: bool,
    /// If it is at one end of a chain, the other; once the chains are whole, its chain's head.
    other_end: NodeId,
}

#[derive(Default)]
pub struct Layout {
    nodes: IndexVec<NodeId, Node>,
    /// Where each link of the routine leads.
    link_targets: Vec<NodeId>,

    /// Edges that could fall through.
    candidates: Vec<(NodeId, NodeId)>,
    chains: Vec<chains::Chain>,
    /// Indices of `candidates` under their gains, and later those of `chains` under the sizes of their subtrees.
    ranking: Vec<u64>,
    order: Vec<NodeId>,
}

/// The links by which a node leaves if its exit is `End`.
fn links(routine: &Routine, id: NodeId) -> std::ops::Range<usize> {
    routine.sections.raw.get(id.index()).map_or(0..0, |section| section.links.range())
}

impl Layout {
    #[inline(never)]
    pub fn run(&mut self, routine: &Routine, allocation: &mut Allocation, assembly: &mut Assembly) {
        self.build_graph(routine, allocation);
        self.choose_order(routine);
        self.write(routine, allocation, assembly);
    }
}
