//! The runs of a function within which vector registers and `vtype` keep their contents.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};

use crate::cfg::Cfg;
use crate::ir::{Block, Edge, ExitKind, Function, Op, Value};

index_types! {
    /// A part of a block that ends with it, or with an effect other than a store.
    pub struct Stretch = "stretch";
}

/// This bounds the time that selection and allocation take.
const MAX_TURNS: u32 = 4096;

/// A point in the function. One that dominates another is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub stretch: Stretch,
    /// Zero for a block's parameters, then one for each node, and last its exit.
    pub turn: u32,
}

/// The edges of a stretch that is a whole loop.
#[derive(Clone, Copy)]
pub struct Circuit {
    pub entry: Edge,
    pub back: Edge,
    pub out: Edge,
}

pub struct StretchData {
    pub block: Block,
    pub turns: Range<u32>,
    pub circuit: Option<Circuit>,
    /// Whether it is to stay scalar.
    pub is_refused: bool,
}

pub struct Stretches {
    /// In the order of `Cfg::order`.
    pub all: IndexVec<Stretch, StretchData>,
    /// A value that floats is at the very start.
    pub places: IndexVec<Value, Place>,
    /// For each node, the turn of the next effect or of the exit. A load may wait until then.
    pub deadlines: IndexVec<Value, u32>,
    pub exits: IndexVec<Block, Place>,
}

impl Stretches {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let start = Place { stretch: Stretch::new(0), turn: 0 };
        let mut stretches = Self {
            all: IndexVec::new(),
            places: index_vec![start; function.nodes.len()],
            deadlines: index_vec![0; function.nodes.len()],
            exits: index_vec![start; function.blocks.len()],
        };
        cfg.order.iter().for_each(|&block| stretches.cut(function, cfg, block));
        stretches
    }

    pub fn place(&self, value: Value) -> Place {
        self.places.get(value).copied().unwrap_or(Place { stretch: Stretch::new(0), turn: 0 })
    }

    fn cut(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        let (body, mut first, mut waiting) = (function.body(block), 0, 0);
        for &param in function.params(block) {
            self.places[param] = Place { stretch: self.all.next_idx(), turn: 0 };
        }
        for (turn, &value) in (1..).zip(body) {
            let node = &function.nodes[value];
            self.places[value] = Place { stretch: self.all.next_idx(), turn };
            let ends =
                node.has_effect() && node.op != Op::Store || node.op == Op::ThreadLocal || turn - first >= MAX_TURNS;
            if ends || node.has_effect() {
                body[waiting..turn as usize].iter().for_each(|&value| self.deadlines[value] = turn);
                waiting = turn as usize;
            }
            if ends {
                self.all.push(StretchData { block, turns: first..turn + 1, circuit: None, is_refused: false });
                first = turn + 1;
            }
        }
        let turn = body.len() as u32 + 1;
        body[waiting..].iter().for_each(|&value| self.deadlines[value] = turn);
        let circuit = circuit(function, cfg, block).filter(|_| first == 0);
        let stretch = self.all.push(StretchData { block, turns: first..turn + 1, circuit, is_refused: false });
        self.exits[block] = Place { stretch, turn };
    }
}

fn circuit(function: &Function, cfg: &Cfg, block: Block) -> Option<Circuit> {
    let (exit, &[entry, latch]) = (&function.blocks[block].exit, cfg.predecessors(block)) else { return None };
    let is_plain = exit.kind == ExitKind::Branch && latch.block == block && entry.block != block;
    let out = exit.edges().find(|&edge| edge != latch.edge).filter(|_| is_plain)?;
    Some(Circuit { entry: entry.edge, back: latch.edge, out })
}
