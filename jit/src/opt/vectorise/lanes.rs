//! Puts fixed-width vectors together again, after the reader has split them into lanes.
//!
//! The stores of one vector are like a loop with an iteration for each lane. Where the lanes are computed alike,
//! from loads, shared scalars and constants, they become a graph that is selected as one strip. What only the scalar
//! lanes used is left unused.

use smallvec::SmallVec;

use super::Vectoriser;
use super::allocate::MAX_GROUPING;
use super::body::Body;
use super::emit::Emitter;
use super::facts::Linear;
use super::graph::Graph;
use super::memory::{Access, Address};
use super::program::Phase;
use super::select::Selector;
use crate::cfg::Cfg;
use crate::ir::{Block, Declarations, Flags, Function, Node, Op, Value};
use crate::opt::alias::Location;
use crate::opt::edit::set_body;

/// The bits that one register is sure to hold.
const LEAST_BITS: u32 = 128;
/// Fewer lanes are as quick one by one.
const LEAST_LANES: usize = 4;
const MAX_LANES: usize = 128;
const MAX_VECTORS: usize = 48;
/// How far before its store a vector's loads are looked for.
const MAX_DISTANCE: usize = 1024;

type Lanes = SmallVec<[Value; 16]>;

fn is_later_lane(node: &Node) -> bool {
    node.op == Op::Store && node.flags.contains(Flags::LANE)
}

impl Vectoriser {
    /// Takes a valid `cfg` and no aliases, and changes only the bodies of blocks.
    pub(super) fn join_lanes(&mut self, function: &mut Function, declarations: &Declarations, cfg: &Cfg) {
        if !function.nodes.iter().any(is_later_lane) {
            return;
        }
        std::mem::swap(function, &mut self.graph.function);
        let scratch = self.graph.function.add_block();
        for &block in &cfg.order {
            // Later vectors go first, while the stores that they may load again are still scalar.
            let (mut rest, mut reversed) = (self.graph.function.body(block).to_vec(), Vec::new());
            while !rest.is_empty() {
                let later = rest.iter().rev().take_while(|&&value| is_later_lane(&self.graph.node(value))).count();
                let start = rest.len().saturating_sub(later + 1);
                let (before, stores) = rest.split_at(start);
                if (LEAST_LANES..=MAX_LANES).contains(&stores.len()) {
                    self.graph.begin();
                    self.join(declarations, &before[start.saturating_sub(MAX_DISTANCE)..], stores, scratch);
                }
                let joined = std::mem::take(&mut self.graph.function.blocks[scratch].body);
                let function = &mut self.graph.function;
                function.bodies[joined].iter().for_each(|&value| function.homes[value] = block);
                reversed.extend(if joined.is_empty() { stores } else { &function.bodies[joined] }.iter().rev());
                rest.truncate(start);
            }
            reversed.reverse();
            set_body(&mut self.graph.function, block, &reversed);
        }
        self.graph.function.blocks.pop();
        std::mem::swap(function, &mut self.graph.function);
    }

    /// Writes what replaces `stores` into `block`, if anything can.
    fn join(&mut self, declarations: &Declarations, before: &[Value], stores: &[Value], block: Block) {
        if self.select_lanes(declarations, before, stores).is_none() {
            return self.graph.abandon();
        }
        let [first, strip, _] = &mut self.program.phases;
        strip.splice(0..0, first.drain(..));
        let count = self.graph.word(stores.len() as i64);
        Emitter::new(&mut self.graph, &self.program, block).phase(Phase::Strip, count, Value::NONE);
    }

    /// Makes a program whose one strip holds all the lanes on any machine.
    fn select_lanes(&mut self, declarations: &Declarations, before: &[Value], stores: &[Value]) -> Option<()> {
        let Self { graph, body, roles, program, known, allocator, .. } = self;
        body.carried.clear();
        body.accesses.clear();
        let mut joiner = Joiner { graph, body, declarations, before, vectors: Vec::new(), visits: 0 };
        let mut store = joiner.access(stores, Op::Store)?;
        store.value = joiner.vector(stores.iter().map(|&store| joiner.graph.node(store).args[1]).collect())?;
        body.accesses.push(store.alone(body.accesses.len()));
        body.count_uses(graph);
        Selector { graph, body, roles, program, known, length: Value::NONE, barrier: 0, depth: 0 }.run().ok()?;
        let grouping = (stores.len() as u32 * program.widest()).div_ceil(LEAST_BITS).next_power_of_two().ilog2();
        allocator.run(program, grouping.min(MAX_GROUPING)).ok().filter(|()| program.grouping == grouping)
    }
}

struct Joiner<'a> {
    graph: &'a mut Graph,
    body: &'a mut Body,
    declarations: &'a Declarations,
    /// The nodes that run just before the stores.
    before: &'a [Value],
    /// The graph's value for the lanes that have been met.
    vectors: Vec<(Lanes, Value)>,
    visits: usize,
}

impl Joiner<'_> {
    fn vector(&mut self, lanes: Lanes) -> Option<Value> {
        if let Some(&(_, known)) = self.vectors.iter().find(|(known, _)| *known == lanes) {
            return Some(known);
        }
        self.visits += 1;
        let nodes: SmallVec<[Node; 16]> = lanes.iter().map(|&lane| self.graph.node(lane)).collect();
        let mut node = nodes[0];
        let value = match node.op {
            _ if self.visits > MAX_VECTORS => return None,
            op if lanes.iter().all(|&lane| lane == lanes[0]) || op.floats() && nodes.iter().all(|&own| own == node) => {
                self.graph.outsider(lanes[0])
            }
            _ if let Some(stores) = self.stores_of(&lanes) => self.load(&stores, Op::Store)?,
            _ if nodes.iter().any(|own| (own.op, own.ty) != (node.op, node.ty)) => return None,
            Op::Const if node.ty.is_integer() && node.ty.bits() > 1 => {
                let step = progression(nodes.iter().map(Node::immediate))?;
                let [start, step] = [node.immediate(), step].map(|bits| self.graph.constant(node.ty, bits));
                self.graph.counter(Linear { start, step, assumes: 0 })
            }
            Op::Load => self.load(&lanes, Op::Load)?,
            op if op.is_pure() && op.arity() > 0 && nodes.iter().all(|own| own.detail == node.detail) => {
                for index in 0..op.arity() {
                    node.args[index] = self.vector(nodes.iter().map(|own| own.args[index]).collect())?;
                }
                node.flags = nodes.iter().fold(node.flags, |flags, own| flags & own.flags);
                self.graph.simplify(node)
            }
            _ => return None,
        };
        self.vectors.push((lanes, value));
        Some(value)
    }

    /// The stores of an earlier vector with these lanes, from which later loads took them.
    fn stores_of(&self, lanes: &[Value]) -> Option<Lanes> {
        let stores = |(&store, &lane): (&Value, &Value)| {
            let node = self.graph.node(store);
            node.op == Op::Store && node.args[1] == lane
        };
        self.before.windows(lanes.len()).rfind(|run| run.iter().zip(lanes).all(stores)).map(Lanes::from_slice)
    }

    /// The one access that plain loads or stores of one type make up, at even steps from one base.
    fn access(&mut self, lanes: &[Value], op: Op) -> Option<Access> {
        let function = &self.graph.function;
        let nodes = || lanes.iter().map(|&lane| &function.nodes[lane]);
        let moved = |node: &Node| if op == Op::Load { node.ty } else { function.ty(node.args[1]) };
        let first = nodes().next().filter(|first| first.op == op)?;
        let (base, ty) = (first.args[0], moved(first));
        let is_plain = |node: &Node| !node.access().volatile && node.access().align >= ty.bytes();
        let is_alike = nodes().all(|node| (node.op, node.args[0]) == (op, base) && moved(node) == ty && is_plain(node));
        let step =
            progression(nodes().map(|node| node.access().offset.into())).filter(|&step| is_alike && step != 0)?;
        let (offset, base) = (first.access().offset, self.graph.outsider(base));
        let (start, step) = (self.graph.add_constant(base, offset.into()), self.graph.word(step));
        Some(Access::new(op, ty, Address::Strided { start, step, assumes: 0 }, Value::NONE))
    }

    /// Loads what these loads or stores moved, if memory still holds it.
    fn load(&mut self, lanes: &[Value], op: Op) -> Option<Value> {
        let Access { ty, address, .. } = self.access(lanes, op)?;
        let function = &self.graph.function;
        let places: SmallVec<[Location; 16]> =
            lanes.iter().map(|&lane| Location::of(function, &function.nodes[lane])).collect();
        let mut missing = lanes.len();
        for value in self.before.iter().rev() {
            let node = &function.nodes[*value];
            let spares =
                |place: &Location| !Location::of(function, node).may_overlap(place, function, self.declarations);
            if lanes.contains(value) {
                missing -= 1;
            } else if node.has_effect()
                && !(node.op == Op::Store && !node.access().volatile && places.iter().all(spares))
            {
                return None;
            }
            if missing == 0 {
                let (mut load, index) = (Access::new(Op::Load, ty, address, Value::NONE), self.body.accesses.len());
                load.value = self.graph.load(ty, address.start(), index, 0);
                self.body.accesses.push(load.alone(index));
                return Some(load.value);
            }
        }
        None
    }
}

/// The difference between each number and the next, if there is only one.
fn progression(numbers: impl Iterator<Item = i64> + Clone) -> Option<i64> {
    let mut steps = numbers.clone().zip(numbers.skip(1)).map(|(one, next)| next.wrapping_sub(one));
    steps.next().filter(|&first| steps.all(|step| step == first))
}
