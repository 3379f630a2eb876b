//! Nodes that belong on an edge. They wait in the edge's source, so that the `Cfg` stays valid until the end.

use crate::cfg::Predecessor;
use crate::ir::{Block, Cursor, Edge, EdgeData, ExitKind, Function, List, Value};
use crate::order::Order;

#[derive(Default)]
pub struct Deferred {
    nodes: Vec<(Block, Edge, Value)>,
}

impl Deferred {
    /// Notes that only what lies along an edge uses `value`, a node in its source.
    pub fn add(&mut self, from: Predecessor, value: Value) {
        self.nodes.push((from.block, from.edge, value));
    }

    /// Moves the nodes to new blocks on their edges.
    pub fn split_edges(&mut self, function: &mut Function) {
        self.nodes.retain(|&(block, _, value)| {
            function.homes[value] == block && function.blocks[block].exit.kind != ExitKind::Jump
        });
        self.nodes.order();
        for from_block in self.nodes.chunk_by(|one, other| one.0 == other.0) {
            for on_edge in from_block.chunk_by(|one, other| one.1 == other.1) {
                let middle = split(function, on_edge[0].1);
                on_edge.iter().for_each(|&(.., value)| function.homes[value] = middle);
            }
            evict(function, from_block[0].0);
        }
        self.nodes.clear();
    }
}

/// Moves each node of `block` that has been given another home to the end of that, and drops those with none.
pub fn evict(function: &mut Function, block: Block) {
    let (body, mut kept) = (function.blocks[block].body, 0);
    for index in 0..body.len as usize {
        let value = function.bodies[body][index];
        if function.homes[value] == block {
            function.bodies[body][kept] = value;
            kept += 1;
        } else if let Some(home) = function.blocks.get_mut(function.homes[value]) {
            function.bodies.push(&mut home.body, value);
        }
    }
    function.blocks[block].body.len = kept as u32;
}

/// Puts an empty block on an edge.
pub fn split(function: &mut Function, edge: Edge) -> Block {
    let (middle, data) = (function.add_block(), function.edges[edge]);
    function.blocks[middle].cold = function.blocks[data.target].cold;
    function.edges[edge] = EdgeData { target: middle, args: List::default(), ..data };
    let onward = EdgeData::new(data.target, data.args);
    Cursor::new(function, middle).exit(ExitKind::Jump, Value::NONE, [onward], List::default());
    middle
}
