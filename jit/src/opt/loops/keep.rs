//! Keeping a word of memory in a register through a loop that stores to it and reaches it in no other way.
//!
//! The word's accesses move to a new slot, which is filled on the way in and written back on each way out; slot
//! promotion does the rest. One of the stores runs before any exit, so no path gains a write or a fault.

use index_vec::IndexVec;

use super::edges::split;
use super::induction::Shape;
use crate::cfg::{Cfg, Loop};
use crate::index::Table;
use crate::ir::{Access, Block, Cursor, Declarations, Flags, Function, Node, Op, SlotData, Type, Value};
use crate::opt::alias::Location;

/// The most loads and stores in a loop that is looked at.
const MAX_ACCESSES: usize = 64;
/// The most words that are tried in one loop.
const MAX_WORDS: usize = 8;
/// The most blocks in a loop, since every exit needs the stores.
const MAX_BLOCKS: usize = 32;

#[derive(Clone, Copy)]
struct Word {
    shape: Shape,
    /// Its first store.
    store: Node,
    ty: Type,
    location: Location,
}

#[derive(Default)]
pub struct Keeper {
    words: Vec<Word>,
    /// Whether each loop, or one around it, keeps a word.
    claimed: IndexVec<Loop, bool>,
    accesses: Vec<Value>,
    blocks: Vec<(Block, bool)>,
}

impl Keeper {
    /// Finds the words to keep, and gives how many there are.
    pub fn choose(&mut self, function: &Function, declarations: &Declarations, cfg: &Cfg) -> usize {
        self.words.clear();
        self.claimed.reset(cfg.loops.len(), false);
        for (region, data) in cfg.loops.iter_enumerated().skip(1) {
            let (before, within) = (self.words.len(), self.claimed[data.parent]);
            if let Some(shape) = Shape::of(cfg, region).filter(|_| !within && cfg.blocks(region).len() <= MAX_BLOCKS)
                && self.gather_accesses(function, cfg, region)
            {
                self.choose_words(function, declarations, cfg, shape);
            }
            self.claimed[region] = within || self.words.len() > before;
        }
        self.words.len()
    }

    /// Gives whether a few plain loads and stores, one of them at a fixed address, are all that the loop does to memory.
    fn gather_accesses(&mut self, function: &Function, cfg: &Cfg, region: Loop) -> bool {
        self.accesses.clear();
        for &value in cfg.blocks(region).iter().flat_map(|&block| function.body(block)) {
            let node = &function.nodes[value];
            match node.op {
                op if op.is_pure() => {}
                Op::Load | Op::Store if !node.flags.contains(Flags::VOLATILE) && self.accesses.len() < MAX_ACCESSES => {
                    self.accesses.push(value);
                }
                _ => return false,
            }
        }
        self.accesses.iter().any(|&access| is_fixed_store(function, cfg, region, access))
    }

    fn choose_words(&mut self, function: &Function, declarations: &Declarations, cfg: &Cfg, shape: Shape) {
        let (region, first_word) = (shape.region, self.words.len());
        let leaves = |block: Block| function.successors(block).any(|next| !cfg.contains(region, next));
        let Some(&first_exit) = cfg.blocks(region).iter().find(|&&block| leaves(block)) else { return };
        shape.own_blocks(function, cfg, &mut self.blocks);
        let is_sure =
            |home: Block| self.blocks.contains(&(home, true)) && cfg.positions[home] <= cfg.positions[first_exit];
        let stores = self
            .accesses
            .iter()
            .filter(|&&store| is_fixed_store(function, cfg, region, store) && is_sure(function.homes[store]));
        for store in stores.take(MAX_WORDS).map(|&store| function.nodes[store]) {
            let word =
                Word { shape, store, ty: accessed_type(function, &store), location: Location::of(function, &store) };
            let is_harmless = |&access: &Value| {
                let node = &function.nodes[access];
                word.is_accessed_by(function, node)
                    || !word.location.may_overlap(&Location::of(function, node), function, declarations)
            };
            let known = self.words[first_word..].iter().any(|other| other.location == word.location);
            if !known && self.accesses.iter().all(is_harmless) {
                self.words.push(word);
            }
        }
    }

    /// Moves the chosen words to slots. The analyses and a promotion are then due.
    pub fn run(&self, function: &mut Function, cfg: &Cfg) {
        // Later loops go first, so that on an edge between two the store comes before the load.
        for word in self.words.iter().rev() {
            let Word { shape, store, ty, .. } = *word;
            let slot =
                function.slots.push(SlotData { size: ty.bytes().into(), align: ty.bytes(), ..SlotData::default() });
            let inner = (function.add_node(Node::slot_address(slot, 0), Block::NONE), Access::aligned(ty, 0));
            let outer = (store.args[0], store.access());
            let copy = |function: &mut Function, edge, (from, read), (to, write)| {
                let block = split(function, edge);
                let mut cursor = Cursor::new(function, block);
                let value = cursor.load(ty, from, read);
                cursor.store(to, value, write);
            };
            copy(function, shape.entry.edge, outer, inner);
            for &block in cfg.blocks(shape.region) {
                let data = function.blocks[block];
                for index in 0..data.body.len as usize {
                    let value = function.bodies[data.body][index];
                    let mut node = function.nodes[value];
                    if matches!(node.op, Op::Load | Op::Store) && word.is_accessed_by(function, &node) {
                        node.args[0] = inner.0;
                        function.nodes[value] = node.with_access(inner.1);
                    }
                }
                for edge in data.exit.edges() {
                    let target = function.edges[edge].target;
                    if target >= cfg.positions.len() || !cfg.contains(shape.region, target) {
                        copy(function, edge, inner, outer);
                    }
                }
            }
        }
    }
}

impl Word {
    fn is_accessed_by(&self, function: &Function, access: &Node) -> bool {
        accessed_type(function, access) == self.ty && Location::of(function, access) == self.location
    }
}

fn accessed_type(function: &Function, access: &Node) -> Type {
    if access.op == Op::Store { function.ty(access.args[1]) } else { access.ty }
}

fn is_fixed_store(function: &Function, cfg: &Cfg, region: Loop, access: Value) -> bool {
    let node = &function.nodes[access];
    let home = function.homes[node.args[0]];
    node.op == Op::Store && (home == Block::NONE || !cfg.contains(region, home))
}
