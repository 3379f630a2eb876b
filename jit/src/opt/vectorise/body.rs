//! Turns the blocks of a loop into one graph: branches become masks, and what is carried around becomes a leaf.
//!
//! A load from a fixed address is taken out of the loop, and a fixed address that the loop writes is a *cell*,
//! carried like a parameter. Both rest on the guards, which make sure that no other access touches those bytes.

use index_vec::IndexVec;

use super::Verdict;
use super::carried::CARRIES;
use super::facts::{Facts, Linear};
use super::graph::Graph;
use super::memory::{Access, Address, is_readable};
use super::outline::Outline;
use crate::ir::{self, Block, Declarations, Edge, ExitKind, Node, Op, Type, Value};

const MAX_ACCESSES: usize = 64;

/// A value that one iteration leaves for the next, other than a counter.
#[derive(Clone, Copy)]
pub struct Carried {
    /// What it is when an iteration starts.
    pub leaf: Value,
    pub first: Value,
    /// What it is when the iteration ends.
    pub next: Value,
    pub cell: Option<Cell>,
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub address: Value,
    /// Whether every whole iteration writes it.
    pub written: bool,
    /// Whether an iteration can see what an earlier one left.
    pub read: bool,
}

#[derive(Default)]
pub struct Body {
    /// For each parameter of the header: its value on entry, and its value in the graph.
    pub params: Vec<(Value, Value)>,
    /// The leaf of each is a `Param` that has its index.
    pub carried: Vec<Carried>,
    /// In the order of the loop.
    pub accesses: Vec<Access>,
    /// Whether the loop goes on.
    pub continues: Value,
    /// The parameters that only ever take one new value, which does not vary, each with that value. A guard makes sure
    /// that they start with it. That is what becomes of a variable that is loaded again after each store.
    pub steady: Vec<(usize, Value)>,
    /// The graph's value for each of the loop's.
    copies: IndexVec<Value, Value>,
    /// When each block runs.
    masks: Vec<Value>,
}

impl Body {
    /// Counts the uses by the stores, and by whatever has been mentioned.
    pub fn count_uses(&self, graph: &mut Graph) {
        for store in self.accesses.iter().filter(|access| access.is_store) {
            graph.mention(store.value);
            store.mention_inputs(graph);
        }
        for value in graph.values().rev() {
            let (node, facts) = (graph.node(value), graph.facts(value));
            match node.op {
                _ if facts.uses == 0 || !facts.varies || facts.is_counter() => {}
                Op::Load => self.accesses[node.access().offset as usize].mention_inputs(graph),
                op => node.args[..op.arity()].iter().for_each(|&operand| graph.mention(operand)),
            }
        }
    }
}

/// The one value besides its own that a parameter can take, if it is a load that was taken out of the loop.
fn refreshed(graph: &Graph, carried: &Carried) -> Option<Value> {
    let (mut choice, mut load) = (carried.next, None);
    let mut accepts = |arm| arm == carried.leaf || !graph.varies(arm) && *load.get_or_insert(arm) == arm;
    while !accepts(choice) {
        let Node { op: Op::Select, args: [_, x, y], .. } = graph.node(choice) else { return None };
        choice = if accepts(x) { y } else { accepts(y).then_some(x)? };
    }
    load.filter(|&load| graph.index(load).is_some() && graph.node(load).op == Op::Load)
}

pub struct Reader<'a> {
    pub graph: &'a mut Graph,
    pub body: &'a mut Body,
    pub outline: Outline<'a>,
    pub declarations: &'a Declarations,
}

impl Reader<'_> {
    pub fn read(&mut self) -> Verdict {
        self.body.steady.clear();
        self.read_once()?;
        for (index, &(_, leaf)) in self.body.params.iter().enumerate().filter(|_| self.outline.tests_last()) {
            let carried = self.body.carried.iter().find(|carried| carried.leaf == leaf);
            self.body.steady.extend(carried.and_then(|carried| Some((index, refreshed(self.graph, carried)?))));
        }
        if !self.body.steady.is_empty() {
            self.read_once()?;
        }
        for place in 0..self.body.steady.len() {
            let (index, value) = self.body.steady[place];
            if self.copy(self.graph.function.args(self.outline.back)[index]) != value {
                return Err(CARRIES);
            }
        }
        Ok(())
    }

    fn read_once(&mut self) -> Verdict {
        let body = &mut *self.body;
        body.copies.resize(body.copies.len().max(self.graph.function.nodes.len()), Value::NONE);
        body.params.clear();
        body.carried.clear();
        body.accesses.clear();
        body.masks.clear();
        body.continues = Value::NONE;
        self.read_params()?;
        self.find_cells()?;
        let mut furthest = 0;
        for &block in self.outline.blocks {
            // Every path passes a block that no edge leaps over.
            self.read_block(block, furthest <= self.position(block))?;
            let inside = self.graph.function.successors(block).filter(|&next| self.outline.contains(next));
            furthest = inside.map(|next| self.position(next)).fold(furthest, usize::max);
        }
        for index in 0..self.body.params.len() {
            if let Some(carried) = self.body.carried.iter().position(|known| known.leaf == self.body.params[index].1) {
                self.body.carried[carried].next = self.copy(self.graph.function.args(self.outline.back)[index]);
            }
        }
        Ok(())
    }

    fn position(&self, block: Block) -> usize {
        (self.outline.cfg.positions[block] - self.outline.cfg.positions[self.outline.header]) as usize
    }

    fn is_inside(&self, value: Value) -> bool {
        self.outline.contains(self.graph.function.homes[value])
    }

    fn copy(&mut self, value: Value) -> Value {
        if self.is_inside(value) { self.body.copies[value] } else { self.graph.outsider(value) }
    }

    fn read_params(&mut self) -> Verdict {
        for index in 0..self.graph.function.params(self.outline.header).len() {
            let param = self.graph.function.params(self.outline.header)[index];
            let (ty, mut entries) = (self.graph.ty(param), self.outline.entries());
            let first = match (entries.next(), entries.next()) {
                (Some(only), None) => self.graph.outsider(self.graph.function.args(only)[index]),
                _ => self.graph.unknown(ty, false),
            };
            let value = match self.step(param, self.graph.function.args(self.outline.back)[index]) {
                Some(step) if self.graph.as_constant(step) == Some(0) => first,
                Some(step) => self.graph.counter(Linear { start: first, step, assumes: 0 }),
                None if let Some(&(_, value)) = self.body.steady.iter().find(|steady| steady.0 == index) => value,
                None => self.carry(first, None)?,
            };
            self.body.params.push((first, value));
            self.body.copies[param] = value;
        }
        Ok(())
    }

    /// What each iteration adds to a parameter, if that is always the same.
    fn step(&mut self, param: Value, mut next: Value) -> Option<Value> {
        let mut total = self.graph.constant(self.graph.ty(param).min(Type::WORD), 0);
        while next != param {
            let Node { op, args: [x, y, _], .. } = self.graph.node(next);
            if !self.is_inside(next) || !matches!(op, Op::Add | Op::Offset | Op::Sub) {
                return None;
            }
            let (rest, step) = if op == Op::Add && !self.is_inside(x) { (y, x) } else { (x, y) };
            let step = (!self.is_inside(step)).then(|| self.graph.outsider(step))?;
            total = if op == Op::Sub { self.graph.subtract(total, step) } else { self.graph.add(total, step) };
            next = rest;
        }
        Some(total)
    }

    fn carry(&mut self, first: Value, cell: Option<Cell>) -> Verdict<Value> {
        let (ty, index) = (self.graph.ty(first), self.body.carried.len());
        let carried = 1u32.checked_shl(index as u32).ok_or("it is too large")?;
        let leaf = self.graph.unique(Node::param(ty, index), Facts { carried, ..Facts::unknown(ty, true) });
        self.body.carried.push(Carried { leaf, first, next: leaf, cell });
        Ok(leaf)
    }

    fn find_cells(&mut self) -> Verdict {
        for &block in self.outline.blocks {
            for index in 0..self.graph.function.body(block).len() {
                let node = self.graph.node(self.graph.function.body(block)[index]);
                if node.op != Op::Store || self.is_inside(node.args[0]) {
                    continue;
                }
                let (ty, base) = (self.graph.ty(node.args[1]), self.graph.outsider(node.args[0]));
                let address = self.graph.add_constant(base, node.access().offset.into());
                if self.cell(address, ty).is_none() {
                    let first = self.graph.make(Node::load(ty, address, ir::Access::aligned(ty, 0)));
                    self.carry(first, Some(Cell { address, written: false, read: false }))?;
                    self.add_access(Access::new(Op::Store, ty, Address::Fixed(address), Value::NONE))?;
                }
            }
        }
        Ok(())
    }

    fn cell(&self, address: Value, ty: Type) -> Option<usize> {
        let is_there = |carried: &Carried| carried.cell.is_some_and(|cell| cell.address == address);
        self.body.carried.iter().position(|carried| is_there(carried) && self.graph.ty(carried.leaf) == ty)
    }

    fn read_block(&mut self, block: Block, unconditional: bool) -> Verdict {
        let mut mask = Value::NONE;
        if block != self.outline.header {
            for (index, from) in self.outline.cfg.predecessors(block).iter().enumerate() {
                let taken = self.edge_mask(from.block, from.edge);
                for place in 0..self.graph.function.params(block).len() {
                    let param = self.graph.function.params(block)[place];
                    let arg = self.copy(self.graph.function.args(from.edge)[place]);
                    self.body.copies[param] =
                        if index == 0 { arg } else { self.graph.select(taken, arg, self.body.copies[param]) };
                }
                if !unconditional {
                    mask = if index == 0 { taken } else { self.graph.binary(Op::Or, mask, taken) };
                }
            }
        }
        self.body.masks.push(mask);
        for index in 0..self.graph.function.body(block).len() {
            let value = self.graph.function.body(block)[index];
            let mut node = self.graph.node(value);
            (0..node.op.arity()).for_each(|operand| node.args[operand] = self.copy(node.args[operand]));
            self.body.copies[value] =
                if node.op.is_pure() { self.graph.simplify(node) } else { self.access(node, mask)? };
        }
        if block == self.outline.test {
            if !unconditional {
                return Err("some iterations do not test whether to leave");
            }
            let leaves = self.condition(block, self.outline.out);
            self.body.continues = self.graph.not(leaves);
        }
        Ok(())
    }

    /// When the branch that ends `block` chooses `edge`.
    fn condition(&mut self, block: Block, edge: Edge) -> Value {
        let exit = self.graph.function.blocks[block].exit;
        let condition = self.copy(exit.value);
        if edge == exit.edge(0) { condition } else { self.graph.not(condition) }
    }

    /// When a whole iteration takes `edge`.
    fn edge_mask(&mut self, block: Block, edge: Edge) -> Value {
        let mask = self.body.masks[self.position(block)];
        if block == self.outline.test || self.graph.function.blocks[block].exit.kind == ExitKind::Jump {
            return mask;
        }
        let condition = self.condition(block, edge);
        self.graph.both(mask, condition)
    }

    fn access(&mut self, node: Node, mask: Value) -> Verdict<Value> {
        let ty = if node.op == Op::Load { node.ty } else { self.graph.ty(node.args[1]) };
        if node.access().align < ty.bytes() {
            return Err("an access may be misaligned");
        }
        if let Some((condition, [x, y])) = self.graph.choice_of_arrays(node.args[0]) {
            let (otherwise, [_, stored, rest]) = (self.graph.not(condition), node.args);
            let [first, second] = [condition, otherwise].map(|condition| self.graph.both(mask, condition));
            let x = self.access(Node { args: [x, stored, rest], ..node }, first)?;
            let y = self.access(Node { args: [y, stored, rest], ..node }, second)?;
            return Ok(self.graph.select(condition, x, y));
        }
        let address = Address::of(self.graph, node.args[0], node.access().offset.into());
        let mut access = Access::new(node.op, ty, address, mask);
        if let Address::Fixed(address) = address {
            if let Some(index) = self.cell(address, ty) {
                return Ok(self.access_cell(index, node, mask));
            }
            if node.op == Op::Store {
                return Err("it computes a fixed address to store at");
            }
            if self.can_hoist(address, ty, mask) {
                access.value = self.graph.make(Node::load(ty, address, ir::Access::aligned(ty, 0)));
                return self.add_access(access);
            }
            access.address = Address::Strided { start: address, step: self.graph.word(0), assumes: 0 };
        }
        access.value = node.args[1];
        if node.op == Op::Load {
            let carried = [node.args[0], mask].into_iter().filter(|&input| input != Value::NONE);
            let carried = carried.fold(0, |all, input| all | self.graph.facts(input).carried);
            access.value = self.graph.load(ty, node.args[0], self.body.accesses.len(), carried);
        }
        self.add_access(access)
    }

    fn add_access(&mut self, access: Access) -> Verdict<Value> {
        self.body.accesses.push(access.alone(self.body.accesses.len()));
        if self.body.accesses.len() > MAX_ACCESSES { Err("it is too large") } else { Ok(access.value) }
    }

    fn access_cell(&mut self, index: usize, node: Node, mask: Value) -> Value {
        let Carried { next, cell: Some(cell), .. } = &mut self.body.carried[index] else {
            unreachable!("it is a cell")
        };
        if node.op == Op::Store {
            *next = self.graph.select(mask, node.args[1], *next);
            cell.written |= mask == Value::NONE;
        } else {
            cell.read |= !cell.written;
        }
        *next
    }

    /// Whether a load can run before the guards: the loop would surely make it, and from this very address.
    fn can_hoist(&self, address: Value, ty: Type, mask: Value) -> bool {
        let function = &self.graph.function;
        // What is loaded after a store may be stale until the guards have passed.
        let after_store = self.body.accesses.iter().skip_while(|access| !access.is_store);
        let may_be_stale = |value| after_store.clone().any(|load| !load.is_store && load.value == value);
        let is_sure = |value| !self.graph.depends_on(value, may_be_stale);
        // Past the test, it rests on a count that no guard has yet confirmed.
        let is_reached =
            self.body.continues == Value::NONE || is_sure(self.body.continues) && self.graph.widenings.is_empty();
        mask == Value::NONE && is_reached && is_sure(address) || is_readable(function, self.declarations, address, ty)
    }
}
