//! One forward walk that folds, numbers values, forwards loads, decides branches and hoists invariants.
//!
//! Blocks are visited in `Cfg::order`, so a node's operands are final when it is reached. A rule either adjusts its
//! node or gives a value to stand for it; the nodes that a rule builds go through the rules themselves. The walk only
//! ever removes edges, so the dominators that it started with stay true. No rule knows how often a value is used:
//! each must do no harm when the operands that it looks through stay alive.
//!
//! Afterwards no reachable operand is an alias, equal constants and addresses are one value, a constant is the
//! second operand, and a constant offset is the outermost part of an address.
//!
//! In code that came optimised, it follows neither memory nor the conditions of branches, and passes over the nodes
//! that are [`settled`].

mod address;
mod arithmetic;
mod bits;
mod compare;
mod control;
mod convert;
mod divide;
mod facts;
mod float;
mod hoist;
mod library;
mod memory;
mod numbers;
mod settled;

use index_vec::IndexVec;

use self::facts::Facts;
use self::hoist::Landing;
use self::memory::Memory;
use self::numbers::Numbers;
use super::Context;
use super::edit::{resolve, resolve_list, set_body};
use crate::cfg::{Cfg, Dominators, Loop, Predecessor};
use crate::index::Table;
use crate::ir::eval::evaluate;
use crate::ir::{Block, Flags, Function, Node, Op, Type, Value};

/// How deep rules may go in building nodes that other rules then rewrite.
const MAX_NESTING: u32 = 6;

/// What a walk did and saw, from which to tell whether other passes have work.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    /// How many branches became jumps. If any did, the `Cfg` is stale.
    pub decided: usize,
}

#[derive(Default)]
pub struct Rewriter {
    numbers: Numbers,
    facts: Facts,
    memory: Memory,
    landings: IndexVec<Loop, Landing>,
    /// Whether each block has been visited and found reachable.
    live: IndexVec<Block, bool>,
    /// The edges into the current block that may still be taken, those from visited blocks first.
    entries: Vec<Predecessor>,
    /// The new body of the current block.
    body: Vec<Value>,
}

struct Walk<'a> {
    function: &'a mut Function,
    context: Context<'a>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    tables: &'a mut Rewriter,
    block: Block,
    /// The innermost loop around the block if invariants are worth hoisting from it, or else the root.
    region: Loop,
    /// What holds for every call.
    call_flags: Flags,
    nesting: u32,
    outcome: Outcome,
}

impl Rewriter {
    pub fn run(&mut self, function: &mut Function, context: Context, cfg: &Cfg, dominators: &Dominators) -> Outcome {
        self.numbers.clear(function.nodes.len() / if context.naive { 2 } else { 3 });
        self.facts.clear(if context.naive { function.nodes.len() } else { 0 });
        if context.naive {
            self.memory.clear(function, cfg);
        }
        self.landings.reset(cfg.loops.len(), Landing::default());
        self.live.reset(function.blocks.len(), false);
        self.merge_floating_nodes(function);
        let call_flags = if context.shares_no_stack(function) { Flags::TAIL } else { Flags::empty() };
        let (block, region, outcome) = (Block::ENTRY, Loop::ROOT, Outcome::default());
        let mut walk =
            Walk { function, context, cfg, dominators, tables: self, block, region, call_flags, nesting: 0, outcome };
        for &block in &cfg.order {
            walk.block = block;
            if walk.enter() {
                walk.visit_body();
                walk.leave();
            }
        }
        walk.outcome
    }

    fn merge_floating_nodes(&mut self, function: &mut Function) {
        for value in function.nodes.indices() {
            let node = &function.nodes[value];
            if node.op < Op::Alias {
                match self.numbers.find(function, node) {
                    (_, Some(first)) => function.make_alias(value, first),
                    (bucket, None) => self.numbers.set(function, bucket, value),
                }
            }
        }
    }
}

impl Walk<'_> {
    fn visit_body(&mut self) {
        let body = self.function.blocks[self.block].body;
        self.tables.body.clear();
        let mut next = 0;
        loop {
            let rest = &self.function.bodies[body][next..];
            let settled = if self.context.naive { 0 } else { settled::count(self.function, rest) };
            if settled == body.len as usize {
                return;
            } else if settled > 0 {
                self.tables.body.extend_from_slice(&rest[..settled]);
            }
            let Some(&value) = rest.get(settled) else { break };
            next += settled + 1;
            let result = self.rewrite(self.node(value), value);
            if result != value && self.ty(value) != Type::Void {
                self.function.make_alias(value, result);
                self.function.credit(result, self.function.line(value));
            }
        }
        set_body(self.function, self.block, &self.tables.body);
    }

    /// Rewrites a node and gives the value that stands for it. If it stays, it keeps `name`, unless that is `NONE`.
    #[inline(always)]
    fn rewrite(&mut self, mut node: Node, name: Value) -> Value {
        match node.op {
            Op::Const | Op::Symbol | Op::Slot | Op::Alias => name,
            Op::Load => {
                self.resolve_operands(&mut node, 1);
                self.load(node, name)
            }
            Op::Store => {
                self.resolve_operands(&mut node, 2);
                self.store(node, name)
            }
            Op::Call => {
                resolve_list(self.function, node.call_operands());
                node.flags |= self.call_flags;
                self.library_call(&node).unwrap_or_else(|| self.effect(node, name))
            }
            Op::Offset => {
                self.resolve_operands(&mut node, 2);
                // Most end up within an access, so they are not worth numbering.
                let free = self.is_displacement(&node);
                self.simplify(&mut node)
                    .unwrap_or_else(|| if free { self.keep(node, name) } else { self.number(node, name) })
            }
            Op::Compare => {
                self.resolve_operands(&mut node, 2);
                // The same goes for these and branches.
                self.simplify(&mut node).unwrap_or_else(|| self.keep(node, name))
            }
            op => {
                self.resolve_operands(&mut node, op.arity());
                match op {
                    _ if op.is_pure() => self.simplify(&mut node).unwrap_or_else(|| self.number(node, name)),
                    Op::MemCopy | Op::MemMove | Op::MemSet if self.expand_bulk(&node) => Value::NONE,
                    _ => self.effect(node, name),
                }
            }
        }
    }

    #[inline(always)]
    fn resolve_operands(&mut self, node: &mut Node, arity: usize) {
        for operand in &mut node.args[..arity] {
            *operand = resolve(self.function, *operand);
        }
    }

    #[inline(always)]
    fn simplify(&mut self, node: &mut Node) -> Option<Value> {
        let arity = node.op.arity();
        if arity == 0 {
            return None;
        }
        if let Some(x) = self.constant(node.args[0]) {
            let operand = |index: usize| if index < arity { self.constant(node.args[index]) } else { Some(0) };
            if let (Some(y), Some(z)) = (operand(1), operand(2)) {
                let bits = evaluate(node, self.ty(node.args[0]), [x, y, z])?;
                return Some(self.integer(node.ty, bits));
            }
            if node.op.is_commutative() {
                node.args.swap(0, 1);
            }
        }
        // Promotion counts on finding no constant offset from a slot.
        if self.nesting >= MAX_NESTING
            && !(node.op == Op::Offset
                && self.node(node.args[0]).op == Op::Slot
                && self.constant(node.args[1]).is_some())
        {
            return None;
        }
        match node.op {
            Op::Offset => self.offset(node),
            Op::Compare => self.compare(node),
            Op::Select => self.select(node),
            Op::Trunc => self.truncate(node),
            Op::ZExt | Op::SExt => self.extend(node),
            Op::Bitcast => self.bitcast(node),
            Op::Freeze => self.freeze(node),
            Op::Add => self.add(node),
            Op::Sub => self.subtract(node),
            Op::Mul => self.multiply(node),
            Op::SDiv | Op::UDiv | Op::SRem | Op::URem => self.divide(node),
            Op::And => self.and(node),
            Op::Or => self.or(node),
            Op::Xor => self.xor(node),
            Op::Shl | Op::LShr | Op::AShr => self.shift(node),
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FCompare => self.calculate(node),
            Op::FConvert => self.narrow_float(node),
            _ => None,
        }
    }

    /// An equal pure node that is in scope, or else this one.
    #[inline]
    fn number(&mut self, mut node: Node, name: Value) -> Value {
        if node.op.is_commutative() && node.args[0] > node.args[1] && self.constant(node.args[1]).is_none() {
            node.args.swap(0, 1);
        }
        let (bucket, found) = self.tables.numbers.find(self.function, &node);
        if let Some(earlier) = found
            && self.dominators.dominates(self.function.homes[earlier], self.block)
        {
            self.function.nodes[earlier].flags &= node.flags;
            return earlier;
        }
        let value = self.keep(node, name);
        self.tables.numbers.set(self.function, bucket, value);
        value
    }

    /// Places a pure node, as far out of loops as pays.
    #[inline(always)]
    fn keep(&mut self, node: Node, name: Value) -> Value {
        let home = if self.region == Loop::ROOT { self.block } else { self.home_of_pure(&node) };
        self.place(node, name, home)
    }

    /// Puts a node at the end of `home`: the current block, or one that dominates it.
    #[inline(always)]
    fn place(&mut self, node: Node, name: Value, home: Block) -> Value {
        if name == Value::NONE || home != self.block {
            return self.place_anew(node, name, home);
        }
        self.function.nodes[name] = node;
        self.tables.body.push(name);
        name
    }

    fn place_anew(&mut self, node: Node, mut name: Value, home: Block) -> Value {
        if name == Value::NONE {
            name = self.function.add_node(node, home);
        } else {
            (self.function.nodes[name], self.function.homes[name]) = (node, home);
        }
        if home == self.block {
            self.tables.body.push(name);
        } else {
            self.function.bodies.push(&mut self.function.blocks[home].body, name);
        }
        name
    }

    /// The value of a new node, once it has been through the rules.
    #[inline(never)]
    fn build(&mut self, node: Node) -> Value {
        self.nesting += 1;
        let value = self.rewrite(node, Value::NONE);
        self.nesting -= 1;
        value
    }

    /// The one value of a constant or of an address.
    fn floating(&mut self, node: Node) -> Value {
        let (bucket, found) = self.tables.numbers.find(self.function, &node);
        found.unwrap_or_else(|| {
            let value = self.function.add_node(node, Block::NONE);
            self.tables.numbers.set(self.function, bucket, value);
            value
        })
    }

    fn integer(&mut self, ty: Type, bits: i64) -> Value {
        self.floating(Node::constant(ty, bits))
    }

    fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.build(Node::new(op, self.ty(x), [x, y]))
    }

    fn binary_with(&mut self, op: Op, x: Value, y: i64) -> Value {
        self.promising(Flags::empty(), op, x, y)
    }

    /// A binary operation with flags, whose second operand is a constant.
    fn promising(&mut self, flags: Flags, op: Op, x: Value, y: i64) -> Value {
        let y = self.integer(if op == Op::Offset { Type::WORD } else { self.ty(x) }, y);
        self.build(Node::new(op, self.ty(x), [x, y]).with_flags(flags))
    }

    /// A conversion, or `x` itself if it has that type.
    fn convert(&mut self, op: Op, ty: Type, x: Value) -> Value {
        if self.ty(x) == ty { x } else { self.build(Node::new(op, ty, [x])) }
    }

    #[inline]
    fn node(&self, value: Value) -> Node {
        self.function.nodes[value]
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    fn constant(&self, value: Value) -> Option<i64> {
        self.function.constant(value)
    }

    /// The operands of `value`, if it is this binary operation.
    #[inline]
    fn as_binary(&self, op: Op, value: Value) -> Option<(Value, Value)> {
        let node = &self.function.nodes[value];
        (node.op == op).then_some((node.args[0], node.args[1]))
    }

    /// The same, if the second is a constant.
    #[inline]
    fn as_binary_with(&self, op: Op, value: Value) -> Option<(Value, i64)> {
        let (x, y) = self.as_binary(op, value)?;
        Some((x, self.constant(y)?))
    }
}
