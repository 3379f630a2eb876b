//! Turning mutable variables into SSA values, for slot promotion and for repairs after blocks are copied.
//!
//! The caller reports each block's reads and writes in the order they run, one block after another. Then, one
//! variable at a time, the iterated dominance frontier of its writes gives the joins where values may meet (Cytron
//! and others), and a read finds the nearest write or join above it by binary search. A join gets a parameter only
//! when a read reaches it, so none is dead, and no step walks the blocks between a write and a read.
//!
//! SSA form can still be quadratic in size, as with many variables and many ways to one exit. Once a function has
//! used up its allowance, each further variable that would cost more than its own share lives in memory instead.

mod copier;
mod frontiers;
mod spill;

pub use copier::Copier;
use index_vec::IndexVec;

use self::frontiers::Frontiers;
use super::edit;
use crate::cfg::{Cfg, Dominators};
use crate::index::Table;
use crate::ir::{Block, Function, Node, Op, Type, Value};
use crate::order::Order;

index_types! {
    /// Something that holds different values at different times.
    pub struct Variable = "variable";
    struct EventId = "event";
}

/// How many joins and arguments a function may cost: so many, and so many more for each edge.
const ALLOWANCE: (usize, usize) = (100_000, 16);
/// How many a variable may cost after that, for each of its events.
const SHARE: usize = 16;
/// How far above a write the common dominator of all writes is looked for.
const MAX_CLIMB: usize = 64;

#[derive(Clone, Copy)]
struct VariableData {
    ty: Type,
    /// Whether every path to a read passes a write.
    initialised: bool,
    newest: EventId,
}

/// The first read of a variable in a block that has not written it, or a block's last write.
#[derive(Clone, Copy)]
struct Event {
    block: Block,
    value: Value,
    writes: bool,
    older: EventId,
}

/// A write or a join. Block number `n` of the dominator tree starts at point `2n` and ends at `2n + 1`.
#[derive(Clone, Copy)]
struct Source {
    start: u32,
    end: u32,
    block: Block,
    /// `Value::NONE` for a join that nothing has needed yet.
    value: Value,
}

#[derive(Default)]
pub struct Variables {
    variables: IndexVec<Variable, VariableData>,
    events: IndexVec<EventId, Event>,
    frontiers: Frontiers,
    /// The last variable for which each block was a join; empty until `frontiers` is ready.
    joined: IndexVec<Block, Variable>,
    sources: Vec<Source>,
    /// From which point on each source is the nearest.
    reaches: Vec<(u32, u32)>,
    open: Vec<u32>,
    /// Blocks whose new parameter has no arguments yet.
    unfilled: Vec<Block>,
    /// What is left of the allowance.
    allowance: usize,
    /// The nodes that must start each block, for the variables in memory.
    reloads: Vec<(Block, Value)>,
}

impl Variables {
    /// A new variable. Unless it is `initialised`, a read that no write reaches gives zero.
    pub fn declare(&mut self, ty: Type, initialised: bool) -> Variable {
        self.variables.push(VariableData { ty, initialised, newest: EventId::NONE })
    }

    #[inline]
    pub fn write(&mut self, variable: Variable, block: Block, value: Value) {
        match self.events.get_mut(self.variables[variable].newest) {
            Some(event) if event.block == block && event.writes => event.value = value,
            _ => self.record(variable, block, value, true),
        }
    }

    /// The variable's value at this point. It may be an alias that leads nowhere until [`Self::resolve`].
    #[inline]
    pub fn read(&mut self, function: &mut Function, variable: Variable, block: Block) -> Value {
        let VariableData { ty, newest, .. } = self.variables[variable];
        match self.events.get(newest) {
            Some(event) if event.block == block => event.value,
            _ => {
                let value = function.add_node(Node::new(Op::Alias, ty, [Value::NONE]), Block::NONE);
                self.record(variable, block, value, false);
                value
            }
        }
    }

    #[inline]
    fn record(&mut self, variable: Variable, block: Block, value: Value, writes: bool) {
        let newest = &mut self.variables[variable].newest;
        *newest = self.events.push(Event { block, value, writes, older: *newest });
    }

    /// Gives every read its value, adding block parameters where needed, and forgets the variables.
    pub fn resolve(&mut self, function: &mut Function, cfg: &Cfg, dominators: &Dominators) {
        self.joined.clear();
        self.allowance = ALLOWANCE.0 + ALLOWANCE.1 * function.edges.len();
        for variable in self.variables.indices() {
            if history(&self.events, self.variables[variable].newest).all(|event| event.writes) {
                continue;
            }
            if !self.find_sources(variable, function, cfg, dominators) {
                self.spill(function, variable);
                continue;
            }
            self.find_reaches();
            let VariableData { ty, newest, .. } = self.variables[variable];
            let mut next = newest;
            while let Some(&Event { block, value, writes, older }) = self.events.get(next) {
                if !writes {
                    function.nodes[value].args[0] = self.value_at(function, ty, 2 * dominators.subtree(block).start);
                }
                next = older;
            }
            while let Some(join) = self.unfilled.pop() {
                self.allowance = self.allowance.saturating_sub(cfg.predecessors(join).len());
                for from in cfg.predecessors(join) {
                    let value = self.value_at(function, ty, 2 * dominators.subtree(from.block).start + 1);
                    function.lists.push(&mut function.edges[from.edge].args, value);
                }
            }
        }
        self.place_reloads(function);
        // A value that is copied from variable to variable has left a chain of aliases.
        for read in self.events.iter().filter(|event| !event.writes) {
            edit::resolve(function, read.value);
        }
        self.variables.clear();
        self.events.clear();
    }

    /// A block from which every path to a read passes a write, so that only the joins below it matter.
    fn scope(&self, variable: Variable, dominators: &Dominators) -> Block {
        let events = history(&self.events, self.variables[variable].newest);
        let mut writes = events.clone().filter(|event| event.writes).map(|event| event.block);
        if self.variables[variable].initialised {
            let common = |start, block| {
                let above = std::iter::successors(Some(start), |&above| {
                    Some(dominators.parent(above)).filter(|&parent| parent != Block::NONE)
                });
                above.take(MAX_CLIMB).find(|&above| dominators.dominates(above, block)).unwrap_or(Block::ENTRY)
            };
            return writes.reduce(common).unwrap_or(Block::ENTRY);
        }
        let covers =
            |first, event: &Event| event.writes || event.block != first && dominators.dominates(first, event.block);
        writes.by_ref().last().filter(|&first| events.clone().all(|event| covers(first, event))).unwrap_or(Block::ENTRY)
    }

    /// Lists a variable's writes and joins, unless they would cost too much.
    fn find_sources(&mut self, variable: Variable, function: &Function, cfg: &Cfg, dominators: &Dominators) -> bool {
        let events = history(&self.events, self.variables[variable].newest);
        let (limit, mut cost) = (if self.allowance > 0 { usize::MAX } else { SHARE * events.clone().count() }, 0);
        let scope = self.scope(variable, dominators);
        let source = |block, value| {
            let numbers = dominators.subtree(block);
            let start = 2 * numbers.start + u32::from(value != Value::NONE);
            Source { start, end: 2 * (numbers.start + numbers.len), block, value }
        };
        let writes = events.filter(|event| event.writes);
        self.sources.clear();
        self.sources.extend(writes.map(|event| source(event.block, event.value)));
        let below = |block| block != scope && dominators.dominates(scope, block);
        let mut next = 0;
        while let Some(&Source { block, .. }) = self.sources.get(next).filter(|_| cost <= limit) {
            next += 1;
            if !below(block) {
                continue;
            }
            if self.joined.is_empty() {
                self.joined.reset(function.blocks.len(), Variable::NONE);
                self.frontiers.analyse(function, cfg, dominators);
            }
            self.frontiers.take(dominators.subtree(block), |join| {
                if below(join) && std::mem::replace(&mut self.joined[join], variable) != variable {
                    self.sources.push(source(join, Value::NONE));
                    cost += cfg.predecessors(join).len();
                }
                (self.allowance, cost) = (self.allowance.saturating_sub(1), cost + 1);
                cost <= limit
            });
        }
        self.frontiers.restore();
        // What a read sees before any write.
        self.sources.push(Source { start: 0, end: u32::MAX, block: Block::NONE, value: Value::NONE });
        self.sources.order_by_key(|source| source.start);
        cost <= limit
    }

    /// Flattens the nested ranges of the sources.
    fn find_reaches(&mut self) {
        self.reaches.clear();
        self.open.clear();
        let starts = self.sources.iter().map(|source| source.start).chain([u32::MAX - 1]);
        for (index, start) in (0..).zip(starts) {
            while let [.., outer, inner] = self.open[..]
                && self.sources[inner as usize].end <= start
            {
                self.reaches.push((self.sources[inner as usize].end, outer));
                self.open.pop();
            }
            self.reaches.push((start, index));
            self.open.push(index);
        }
    }

    fn value_at(&mut self, function: &mut Function, ty: Type, point: u32) -> Value {
        let (_, nearest) = self.reaches[self.reaches.partition_point(|&(start, _)| start <= point) - 1];
        let source = &mut self.sources[nearest as usize];
        if source.value == Value::NONE {
            source.value = if source.block == Block::NONE {
                function.add_constant(ty, 0)
            } else {
                self.unfilled.push(source.block);
                function.add_param(source.block, ty)
            };
        }
        source.value
    }
}

/// The events of one variable, newest first.
fn history(events: &IndexVec<EventId, Event>, newest: EventId) -> impl Iterator<Item = &Event> + Clone {
    std::iter::successors(events.get(newest), |event| events.get(event.older))
}
