//! The check that every function passes before it is compiled, so that later passes may trust their input.
//!
//! Only blocks that the entry reaches are checked. They are walked once, each after its dominators; an operand is
//! in scope if the walk has passed its definition and that block dominates this one. Most nodes pass one test without
//! branches, on two table entries and a rule; any other is looked at again, operand by operand.

mod exits;
#[cfg(test)]
mod tests;
mod typing;

use std::fmt;

use self::typing::{Rule, Types, only};
use crate::cfg::{Cfg, Dominators};
use crate::error::Fault;
use crate::ir::{Attributes, Block, Declarations, Flags, Function, Node, Op, Signature, Span, Type, Value};

type Checked<T = ()> = Result<T, Box<Fault>>;

/// What the walk knows of a value.
#[derive(Clone, Copy, Default)]
struct Entry {
    /// The blocks in which it is in scope, as the dominator tree numbers them; none before its definition.
    scope: Span,
    ty: Types,
}

const EVERYWHERE: Span = Span { start: 0, len: u32::MAX };

impl Entry {
    /// The set of its type if it is in scope in the block of this number, and otherwise the empty one.
    #[inline]
    fn seen_from(&self, block: u32) -> Types {
        self.ty * Types::from(block.wrapping_sub(self.scope.start) < self.scope.len)
    }
}

#[derive(Default)]
pub struct Verifier {
    /// One for each value, and then one that stands for every other index.
    entries: Vec<Entry>,
}

impl Verifier {
    /// Checks `function`, and leaves `cfg` and `dominators` valid for it if it passes.
    pub fn check(
        &mut self,
        function: &Function,
        declarations: &Declarations,
        cfg: &mut Cfg,
        dominators: &mut Dominators,
    ) -> Result<(), Fault> {
        let signature = outline(function, declarations)?;
        cfg.analyse(function);
        dominators.analyse(cfg);
        self.entries.clear();
        self.entries.extend(function.nodes.iter().map(|node| {
            debug_assert!(node.op != Op::Const || node.ty.wrap(node.immediate()) == node.immediate());
            Entry { scope: if node.op == Op::Const { EVERYWHERE } else { Span::default() }, ty: only(node.ty) }
        }));
        self.entries.push(Entry::default());
        let (entries, block, here, node) = (&mut self.entries[..], Block::ENTRY, EVERYWHERE, Value::NONE);
        let mut walk =
            Walk { function, declarations, signature, dominators, entries, block, here, node, indirect: false };
        cfg.order.iter().try_for_each(|&block| walk.block(block)).map_err(|fault| *fault)
    }
}

/// Checks what the analyses take for granted, and gives the function's signature.
fn outline<'a>(function: &Function, declarations: &'a Declarations) -> Result<&'a Signature, Fault> {
    let fault =
        |block, message: &str| Fault { message: message.into(), block, node: Value::NONE, operand: Value::NONE };
    let whole = |message| fault(Block::ENTRY, message);
    let signature = declarations.signatures.get(function.signature).ok_or_else(|| whole("it has no signature"))?;
    if function.blocks.is_empty() {
        return Err(whole("the function has no blocks"));
    }
    if !function.params(Block::ENTRY).iter().map(|&param| function.ty(param)).eq(signature.params.iter().map(|p| p.ty))
    {
        return Err(whole("the entry block's parameters are not those of the signature"));
    }
    if !typing::results_fit(signature) {
        return Err(whole("the function has more results than there are registers for them"));
    }
    if function.edges.iter().fold(Block::ENTRY, |last, edge| last.max(edge.target)) < function.blocks.len() {
        return Ok(signature);
    }
    // An edge that no exit has may lead anywhere.
    match function.blocks.indices().find(|&block| function.successors(block).any(|to| to >= function.blocks.len())) {
        Some(block) => Err(fault(block, "a branch leads to a block that does not exist")),
        None => Ok(signature),
    }
}

struct Walk<'a> {
    function: &'a Function,
    declarations: &'a Declarations,
    signature: &'a Signature,
    dominators: &'a Dominators,
    entries: &'a mut [Entry],
    block: Block,
    /// The blocks that `block` dominates.
    here: Span,
    node: Value,
    /// Whether an `Indirect` exit has been passed.
    indirect: bool,
}

impl<'a> Walk<'a> {
    #[cold]
    fn fault(&self, message: impl fmt::Display) -> Box<Fault> {
        Box::new(Fault {
            message: message.to_string().into(),
            block: self.block,
            node: self.node,
            operand: Value::NONE,
        })
    }

    #[inline]
    fn require(&self, holds: bool, message: &str) -> Checked {
        if holds { Ok(()) } else { Err(self.fault(message)) }
    }

    fn block(&mut self, block: Block) -> Checked {
        let (function, here) = (self.function, self.dominators.subtree(block));
        (self.block, self.here) = (block, here);
        for (index, &param) in function.params(block).iter().enumerate() {
            let node = self.visit(param)?;
            let sound = node.op == Op::Param && node.param_index() == index && node.ty != Type::Void;
            self.require(sound, "a block's parameter is malformed")?;
            self.entries[param.index()].scope = here;
        }
        let body = function.body(block);
        let mut next = self.pass_plain_nodes(body);
        while let Some(&value) = body.get(next) {
            let node = self.visit(value)?;
            match node.op {
                Op::Call => self.call(node, &body[next + 1..])?,
                Op::Result => self.result(node, &body[..next])?,
                Op::ThreadLocal | Op::VarArgs | Op::StackAllocate => self.address(node)?,
                _ => self.operation(node)?,
            }
            self.entries[value.index()].scope = here;
            next += 1 + self.pass_plain_nodes(&body[next + 1..]);
        }
        self.node = Value::NONE;
        self.exit()
    }

    /// Passes nodes for as long as the table alone shows them to be sound, and says how many.
    #[inline]
    fn pass_plain_nodes(&mut self, values: &[Value]) -> usize {
        let (nodes, block, here) = (&self.function.nodes.raw[..], self.block, self.here);
        let (homes, entries) = (&self.function.homes.raw[..nodes.len()], &mut self.entries[..=nodes.len()]);
        let mut pass = |index: usize| {
            let Some(node) = nodes.get(index) else { return false };
            let found = |word: usize| entries[node.args[word].index().min(nodes.len())].seen_from(here.start);
            let sound = Rule::of(node).takes([found(0), found(1), 0]);
            let passes = sound & (homes[index] == block) & entries[index].scope.is_empty();
            if passes {
                entries[index].scope = here;
            }
            passes
        };
        values.iter().take_while(|value| pass(value.index())).count()
    }

    /// Moves on to a parameter or a node of the current block.
    #[inline]
    fn visit(&mut self, value: Value) -> Checked<&'a Node> {
        self.node = value;
        let placed =
            self.function.homes.get(value) == Some(&self.block) && self.entries[value.index()].scope.is_empty();
        self.require(placed, "a node is listed twice, or in a block that is not its home")?;
        Ok(&self.function.nodes[value])
    }

    #[inline]
    fn found(&self, value: Value) -> Types {
        self.entries.get(value.index()).map_or(0, |entry| entry.seen_from(self.here.start))
    }

    /// The type of an operand that is in scope.
    #[inline]
    fn operand(&mut self, value: Value) -> Checked<Type> {
        if self.found(value) == 0 {
            self.first_use(value)?;
        }
        Ok(self.function.ty(value))
    }

    #[inline]
    fn expect(&mut self, what: &str, value: Value, expected: Type) -> Checked {
        if self.found(value) == only(expected) { Ok(()) } else { self.expect_again(what, value, expected) }
    }

    #[inline(never)]
    fn expect_again(&mut self, what: &str, value: Value, expected: Type) -> Checked {
        match self.operand(value)? {
            ty if ty == expected => Ok(()),
            ty => Err(self.fault(format_args!("{what} has type {ty:?} where {expected:?} is needed"))),
        }
    }

    #[inline]
    fn expect_all(&mut self, what: &str, values: &[Value], types: impl ExactSizeIterator<Item = Type>) -> Checked {
        if values.len() != types.len() {
            let (given, needed) = (values.len(), types.len());
            return Err(self.fault(format_args!("{what} is missing or left over: {given} given, {needed} needed")));
        }
        values.iter().zip(types).try_for_each(|(&value, ty)| self.expect(what, value, ty))
    }

    #[cold]
    fn out_of_scope(&self, operand: Value) -> Box<Fault> {
        Box::new(Fault { operand, ..*self.fault("a value is used where its definition does not dominate the use") })
    }

    /// Finds the scope of a node that floats, and records it for every alias on the way there.
    fn first_use(&mut self, value: Value) -> Checked {
        let nodes = &self.function.nodes;
        let (mut end, mut steps) = (value, 0);
        let scope = loop {
            let node = nodes.get(end).ok_or_else(|| self.fault("a value is used but never defined"))?;
            self.require(node.ty == nodes[value].ty, "a value is used with another type than it is defined with")?;
            match node.op {
                _ if self.found(end) != 0 => break self.entries[end.index()].scope,
                Op::Alias if steps < nodes.len() => (end, steps) = (node.args[0], steps + 1),
                Op::Symbol | Op::Slot => break self.address(node).map(|()| EVERYWHERE)?,
                _ => return Err(self.out_of_scope(value)),
            }
        };
        let mut alias = value;
        for _ in 0..=steps {
            self.entries[alias.index()].scope = scope;
            alias = nodes[alias].args[0];
        }
        Ok(())
    }

    /// Checks a node that gives the address of a symbol, a slot or the variadic arguments.
    fn address(&mut self, node: &Node) -> Checked {
        self.require(node.ty == Type::Ptr, "an address has another type than Ptr")?;
        if node.op == Op::StackAllocate {
            self.expect("the size to allocate", node.args[0], Type::WORD)?;
        }
        match node.op {
            Op::Symbol | Op::ThreadLocal => {
                let symbol = self.declarations.symbols.get(node.symbol());
                let local = symbol.map(|symbol| symbol.attributes.contains(Attributes::THREAD_LOCAL));
                let sound = local == Some(node.op == Op::ThreadLocal);
                self.require(sound, "a symbol is undeclared, or is thread-local in one place and not in another")
            }
            Op::Slot | Op::StackAllocate => {
                let sound = self.function.slots.get(node.slot()).is_some_and(|slot| slot.align.is_power_of_two());
                self.require(sound, "a stack slot is undeclared, or its alignment is no power of two")
            }
            _ => self.require(self.signature.fixed.is_some(), "a function with no ellipsis reads variadic arguments"),
        }
    }

    fn operation(&mut self, node: &Node) -> Checked {
        let (mut types, arity) = ([Type::Void; 3], node.op.arity());
        for (ty, &operand) in types.iter_mut().zip(&node.args[..arity]) {
            *ty = self.operand(operand)?;
        }
        if Rule::of(node).takes(types.map(only)) {
            return Ok(());
        }
        let (op, ty, types) = (node.op, node.ty, &types[..arity]);
        Err(self.fault(format_args!("{op:?} cannot take {types:?} and give {ty:?}")))
    }

    fn call(&mut self, node: &Node, rest: &[Value]) -> Checked {
        let signature = self.declarations.signatures.get(node.signature());
        let operands = self.function.lists[node.call_operands()].split_first();
        let (signature, (&callee, args)) = signature.zip(operands).ok_or_else(|| self.fault("a call is malformed"))?;
        self.expect("the callee", callee, Type::Ptr)?;
        self.expect_all("an argument of a call", args, signature.params.iter().map(|param| param.ty))?;
        let first = signature.results.first().map_or(Type::Void, |result| result.ty);
        self.require(node.ty == first, "a call's type is not that of its first result")?;
        self.require(typing::results_fit(signature), "a call has more results than there are registers for them")?;
        if node.flags.contains(Flags::MUST_TAIL) { self.tail_call(signature, rest) } else { Ok(()) }
    }

    fn result(&mut self, node: &Node, earlier: &[Value]) -> Checked {
        let (nodes, call) = (&self.function.nodes, node.args[0]);
        let follows = earlier.last().is_some_and(|&last| match nodes[last].op {
            Op::Call => last == call && node.detail > 0,
            Op::Result => nodes[last].args[0] == call && nodes[last].detail < node.detail,
            _ => false,
        });
        self.require(follows, "a result does not follow its call")?;
        let result = self.declarations.signatures[nodes[call].signature()].results.get(usize::from(node.detail));
        self.require(result.is_some_and(|result| result.ty == node.ty), "a result is not in its call's signature")
    }
}
