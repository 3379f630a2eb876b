//! One iteration as a graph of values without control flow, and the scalar arithmetic around the vector loop.
//!
//! The graph's nodes are in the function's own table, from `first` on, but in no block. Those that the new code
//! needs as scalars are placed later, and all are dropped if the loop stays as it is. Equal nodes are one value,
//! and operands come before their users. No node has a flag that speculation could make false.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::facts::{Facts, Linear, WIDTHS};
use crate::ir::eval::evaluate;
use crate::ir::{Access, Block, Condition, Flags, Function, Node, Op, Type, Value};

/// A 32-bit counter that is taken to be as linear in 64 bits, which a guard has to make sure of.
#[derive(Clone, Copy)]
pub struct Widening {
    pub extend: Op,
    pub start: Value,
    pub step: Value,
}

/// Whether a rule may look through a value from outside the graph, and use its operands.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Outsiders {
    #[default]
    Open,
    /// No: those may be lanes that are no longer computed as scalars.
    Sealed,
}

#[derive(Default)]
pub struct Graph {
    /// On loan while its loops are looked at.
    pub function: Function,
    pub widenings: Vec<Widening>,
    first: usize,
    outsiders: Outsiders,
    facts: Vec<Facts>,
    /// By the bits of each node, which hash faster than its fields.
    known: HashMap<u128, Value>,
    /// Recent constants by their low bits, since most nodes that are asked for are the same few.
    constants: [Value; 32],
}

impl Graph {
    pub fn begin(&mut self, outsiders: Outsiders) {
        (self.first, self.outsiders) = (self.function.nodes.len(), outsiders);
        self.facts.clear();
        self.known.clear();
        self.widenings.clear();
    }

    /// Drops every node made since [`Self::begin`].
    pub fn abandon(&mut self) {
        self.function.nodes.truncate(self.first);
        self.function.homes.truncate(self.first);
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (self.first..self.function.nodes.len()).map(Value::new)
    }

    /// The place of a value among [`Self::values`].
    pub fn index(&self, value: Value) -> Option<usize> {
        value.index().checked_sub(self.first)
    }

    /// A sealed value shows as a parameter.
    pub fn node(&self, value: Value) -> Node {
        let node = self.function.nodes[value];
        let is_sealed = self.outsiders == Outsiders::Sealed && self.index(value).is_none() && !node.op.floats();
        if is_sealed { Node::param(node.ty, 0) } else { node }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    pub fn as_constant(&self, value: Value) -> Option<i64> {
        self.function.constant(value)
    }

    pub fn facts(&self, value: Value) -> Facts {
        self.index(value).map_or_else(|| Facts::of_outsider(&self.function, value), |index| self.facts[index])
    }

    pub fn facts_mut(&mut self, value: Value) -> &mut Facts {
        &mut self.facts[value.index() - self.first]
    }

    pub fn varies(&self, value: Value) -> bool {
        self.index(value).is_some_and(|index| self.facts[index].varies)
    }

    /// Adds a node that equals no other.
    pub fn unique(&mut self, node: Node, facts: Facts) -> Value {
        self.facts.push(facts);
        self.function.add_node(node, Block::NONE)
    }

    /// A value that is defined when the code is written: a parameter, or the result of a vector instruction.
    pub fn unknown(&mut self, ty: Type, varies: bool) -> Value {
        self.unique(Node::param(ty, 0), Facts::unknown(ty, varies))
    }

    pub fn counter(&mut self, linear: Linear) -> Value {
        let ty = self.ty(linear.start);
        self.unique(Node::param(ty, 0), Facts { linear: Some(linear), width: WIDTHS[0], ..Facts::unknown(ty, true) })
    }

    /// A load that varies. Its node has the index of its access as its offset.
    pub fn load(&mut self, ty: Type, address: Value, index: usize, carried: u32) -> Value {
        let node = Node::load(ty, address, Access::aligned(ty, index as i32));
        self.unique(node, Facts { carried, ..Facts::unknown(ty, true) })
    }

    /// A scalar store, to be placed like a value.
    pub fn effect(&mut self, node: Node) -> Value {
        self.unique(node, Facts::unknown(node.ty, false))
    }

    /// The elements of one vector at the indices in another, whose elements are as wide. No scalar operation does
    /// that, so it takes the name of `Op::Vector`.
    pub fn permute(&mut self, x: Value, indices: Value) -> Value {
        self.make(Node::new(Op::Vector, self.ty(x), [x, indices]))
    }

    /// The value of a node, folded if it is constant.
    pub fn make(&mut self, mut node: Node) -> Value {
        node.flags &= Flags::CONTRACT | Flags::REASSOCIATE;
        let head = u32::from_le_bytes([node.op as u8, node.ty as u8, node.flags.bits(), node.detail]);
        let key = node.args.iter().fold(u128::from(head), |key, word| key << 32 | u128::from(word.raw()));
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let operand = |index: usize| if index < node.op.arity() { self.as_constant(node.args[index]) } else { Some(0) };
        if !node.op.floats()
            && let (Some(x), Some(y), Some(z)) = (operand(0), operand(1), operand(2))
            && let Some(bits) = evaluate(&node, self.ty(node.args[0]), [x, y, z])
        {
            return self.constant(node.ty, bits);
        }
        let facts = self.infer(&node);
        let value = self.unique(node, facts);
        self.known.insert(key, value);
        value
    }

    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let (node, place) = (Node::constant(ty, bits), (bits ^ bits >> 5) as usize % self.constants.len());
        let recent = self.constants[place];
        if recent.index() < self.first || self.function.nodes.get(recent) != Some(&node) {
            self.constants[place] = self.make(node);
        }
        self.constants[place]
    }

    pub fn word(&mut self, bits: i64) -> Value {
        self.constant(Type::WORD, bits)
    }

    /// A value from before the loop. Constants and fixed addresses are made again, so that equal ones are one.
    pub fn outsider(&mut self, value: Value) -> Value {
        let node = self.node(value);
        match node.op {
            Op::Const => self.constant(node.ty, node.immediate()),
            op if op.floats() => self.make(node),
            _ => value,
        }
    }

    pub fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.make(Node::new(op, self.ty(x), [x, y]))
    }

    pub fn binary_with(&mut self, op: Op, x: Value, y: i64) -> Value {
        let y = self.constant(self.ty(x), y);
        self.binary(op, x, y)
    }

    pub fn convert(&mut self, op: Op, ty: Type, x: Value) -> Value {
        let inner = self.node(x);
        match (op, inner.op) {
            _ if inner.ty == ty => x,
            (Op::Trunc, Op::ZExt | Op::SExt) if self.ty(inner.args[0]) == ty => self.outsider(inner.args[0]),
            _ => self.make(Node::new(op, ty, [x])),
        }
    }

    /// An address as an integer; an integer stays as it is.
    pub fn number(&mut self, x: Value) -> Value {
        self.convert(Op::Bitcast, self.ty(x).min(Type::WORD), x)
    }

    pub fn compare(&mut self, condition: Condition, x: Value, y: Value) -> Value {
        self.make(Node::compare(condition, x, y))
    }

    pub fn compare_with(&mut self, condition: Condition, x: Value, y: i64) -> Value {
        let y = self.constant(self.ty(x), y);
        self.compare(condition, x, y)
    }

    /// Compares two values of any type by their bits.
    pub fn compare_bits(&mut self, condition: Condition, x: Value, y: Value) -> Value {
        let ty = Type::integer(self.ty(x).bits()).unwrap_or(Type::WORD);
        let [x, y] = [x, y].map(|value| self.convert(Op::Bitcast, ty, value));
        self.compare(condition, x, y)
    }

    /// An integer or address as a base, unless it is constant, plus a constant.
    pub fn split(&mut self, value: Value) -> (Option<Value>, i64) {
        let node = self.node(value);
        match node.op {
            Op::Const if node.ty != Type::Ptr => (None, node.immediate()),
            Op::Symbol => (Some(self.make(Node::symbol_address(node.symbol(), 0))), node.immediate()),
            Op::Slot => (Some(self.make(Node::slot_address(node.slot(), 0))), node.immediate()),
            Op::Add | Op::Offset if let Some(offset) = self.as_constant(node.args[1]) => {
                (Some(self.outsider(node.args[0])), offset)
            }
            _ => (Some(value), 0),
        }
    }

    /// A sum with its constant outermost, so that neighbouring addresses have one base. Only `x` may be an address.
    pub fn add(&mut self, x: Value, y: Value) -> Value {
        let y = self.split(y);
        self.add_parts(x, y)
    }

    pub fn add_constant(&mut self, x: Value, constant: i64) -> Value {
        self.add_parts(x, (None, constant))
    }

    fn add_parts(&mut self, x: Value, (other, second): (Option<Value>, i64)) -> Value {
        let (op, ty) = if self.ty(x) == Type::Ptr { (Op::Offset, Type::WORD) } else { (Op::Add, self.ty(x)) };
        let (one, first) = self.split(x);
        let offset = ty.wrap(first.wrapping_add(second));
        let base = match (one, other) {
            (Some(one), Some(other)) => self.binary(op, one, other),
            (Some(base), None) | (None, Some(base)) => base,
            (None, None) => return self.constant(ty, offset),
        };
        if offset == 0 {
            return base;
        }
        let offset = self.constant(ty, offset);
        self.binary(op, base, offset)
    }

    /// The difference of two integers or two addresses, as an integer.
    pub fn subtract(&mut self, x: Value, y: Value) -> Value {
        let (ty, (one, first), (other, second)) = (self.ty(x).min(Type::WORD), self.split(x), self.split(y));
        let zero = self.constant(ty, 0);
        let [one, other] = [one, other].map(|base| base.map_or(zero, |base| self.number(base)));
        let base = match other {
            _ if one == other => zero,
            _ if other == zero => one,
            _ => self.binary(Op::Sub, one, other),
        };
        self.add_constant(base, first.wrapping_sub(second))
    }

    pub fn multiply(&mut self, x: Value, y: Value) -> Value {
        let (x, y) = if self.as_constant(x).is_some() { (y, x) } else { (x, y) };
        match (self.split(x), self.as_constant(y)) {
            (_, Some(0)) => y,
            (_, Some(1)) => x,
            ((Some(base), offset), Some(factor)) => {
                let inner = Some(self.node(base)).filter(|node| node.op == Op::Mul && self.index(base).is_some());
                let scaled = inner.and_then(|node| Some((node.args[0], self.as_constant(node.args[1])?)));
                let (base, scale) = scaled.unwrap_or((base, 1));
                let product = self.binary_with(Op::Mul, base, scale.wrapping_mul(factor));
                self.add_constant(product, offset.wrapping_mul(factor))
            }
            _ => self.binary(Op::Mul, x, y),
        }
    }

    /// `start + step * count`, where `count` is a word.
    pub fn advance(&mut self, start: Value, step: Value, count: Value) -> Value {
        let count = self.convert(Op::Trunc, self.ty(step), count);
        let distance = self.multiply(count, step);
        self.add(start, distance)
    }

    /// Counts a use of `value`, if it is in the graph.
    pub fn mention(&mut self, value: Value) {
        if let Some(index) = self.index(value).filter(|_| value != Value::NONE) {
            self.facts[index].uses += 1;
        }
    }

    /// Whether `value` is computed from one that is `wanted`, or is one itself.
    pub fn depends_on(&self, value: Value, wanted: impl Fn(Value) -> bool) -> bool {
        let mut reached = SmallVec::<[Value; 16]>::from_slice(&[value]);
        let mut visited = 0;
        while let Some(&value) = reached.get(visited) {
            for operand in self.function.operands(value).iter().filter(|_| self.index(value).is_some()) {
                if !reached.contains(operand) {
                    reached.push(*operand);
                }
            }
            visited += 1;
        }
        reached.into_iter().any(wanted)
    }

    /// The node of a value that varies, does `op` and has one use.
    pub fn sole(&self, value: Value, op: Op) -> Option<Node> {
        let (node, facts) = (self.node(value), self.facts(value));
        (node.op == op && facts.varies && facts.uses == 1 && !facts.is_counter()).then_some(node)
    }
}
