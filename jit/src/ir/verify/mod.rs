//! The check that every function passes before it is compiled, so that later passes may trust their input.
//!
//! Only blocks that the entry reaches are checked. They are walked once, each after its dominators; an operand is
//! in scope if the walk has passed its definition and that block dominates this one.

mod exits;
mod typing;

use std::fmt;

use index_vec::IndexVec;

use super::{Attributes, Block, Declarations, Flags, Function, Node, Op, Signature, Type, Value};
use crate::cfg::{Cfg, Dominators};
use crate::index::Table;

/// What is wrong with a function, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: Box<str>,
    pub block: Block,
    /// The node at fault, or `Value::NONE` if it is the block's exit.
    pub node: Value,
    /// The operand that is out of scope, or `Value::NONE` if the fault is of another kind.
    pub operand: Value,
}

type Checked<T = ()> = Result<T, Box<Fault>>;

#[derive(Default)]
pub struct Verifier {
    /// The block from which each value is in scope, once the walk has passed its definition.
    scopes: IndexVec<Value, Block>,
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
        self.scopes.reset(function.nodes.len(), Block::NONE);
        let (scopes, block, node) = (&mut self.scopes, Block::ENTRY, Value::NONE);
        let mut walk = Walk { function, declarations, signature, dominators, scopes, block, node, indirect: false };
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
    scopes: &'a mut IndexVec<Value, Block>,
    block: Block,
    node: Value,
    /// Whether an `Indirect` exit has been passed.
    indirect: bool,
}

impl Walk<'_> {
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
        let function = self.function;
        self.block = block;
        for (index, &param) in function.params(block).iter().enumerate() {
            let node = self.visit(param)?;
            let sound = node.op == Op::Param && node.param_index() == index && node.ty != Type::Void;
            self.require(sound, "a block's parameter is malformed")?;
            self.scopes[param] = block;
        }
        let body = function.body(block);
        for (index, &value) in body.iter().enumerate() {
            let node = self.visit(value)?;
            match node.op {
                Op::Call => self.call(&node, &body[index + 1..])?,
                Op::Result => self.result(&node, &body[..index])?,
                _ => self.operation(&node)?,
            }
            self.scopes[value] = block;
        }
        self.node = Value::NONE;
        self.exit()
    }

    /// Moves on to a parameter or a node of the current block.
    #[inline]
    fn visit(&mut self, value: Value) -> Checked<Node> {
        self.node = value;
        let placed = self.function.homes.get(value) == Some(&self.block) && self.scopes[value] == Block::NONE;
        self.require(placed, "a node is listed twice, or in a block that is not its home")?;
        Ok(self.function.nodes[value])
    }

    /// The type of an operand that is in scope.
    #[inline]
    fn operand(&mut self, value: Value) -> Checked<Type> {
        let scope = match self.scopes.get(value) {
            Some(&scope) if scope != Block::NONE => scope,
            _ => self.first_use(value)?,
        };
        if scope != self.block && !self.dominators.dominates(scope, self.block) {
            return Err(self.out_of_scope(value));
        }
        Ok(self.function.ty(value))
    }

    #[inline]
    fn expect(&mut self, what: &str, value: Value, expected: Type) -> Checked {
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
    fn first_use(&mut self, value: Value) -> Checked<Block> {
        let nodes = &self.function.nodes;
        let (mut end, mut steps) = (value, 0);
        let scope = loop {
            let node = nodes.get(end).ok_or_else(|| self.fault("a value is used but never defined"))?;
            self.require(node.ty == nodes[value].ty, "a value is used with another type than it is defined with")?;
            match node.op {
                _ if self.scopes[end] != Block::NONE => break self.scopes[end],
                Op::Alias if steps < nodes.len() => (end, steps) = (node.args[0], steps + 1),
                Op::Const | Op::Symbol | Op::Slot => break self.immediates(node).map(|()| Block::ENTRY)?,
                _ => return Err(self.out_of_scope(value)),
            }
        };
        let mut alias = value;
        for _ in 0..=steps {
            self.scopes[alias] = scope;
            alias = nodes[alias].args[0];
        }
        Ok(scope)
    }

    /// Checks what a node refers to besides its operands.
    fn immediates(&self, node: &Node) -> Checked {
        match node.op {
            Op::Const => {
                let sound = node.ty != Type::Void && node.ty.wrap(node.immediate()) == node.immediate();
                self.require(sound, "a constant does not fit its type")
            }
            Op::Symbol | Op::ThreadLocal => {
                let symbol = self.declarations.symbols.get(node.symbol());
                let local = symbol.map(|symbol| symbol.attributes.contains(Attributes::THREAD_LOCAL));
                let sound = node.ty == Type::Ptr && local == Some(node.op == Op::ThreadLocal);
                self.require(sound, "a symbol is undeclared, or is thread-local in one place and not in another")
            }
            Op::Slot | Op::StackAllocate => {
                let slot = self.function.slots.get(node.slot());
                let sound = node.ty == Type::Ptr && slot.is_some_and(|slot| slot.align.is_power_of_two());
                self.require(sound, "a stack slot is undeclared, or its alignment is no power of two")
            }
            _ => self.require(self.signature.fixed.is_some(), "a function with no ellipsis reads variadic arguments"),
        }
    }

    #[inline]
    fn operation(&mut self, node: &Node) -> Checked {
        let mut types = [Type::Void; 3];
        let arity = node.op.arity();
        for (ty, &operand) in types.iter_mut().zip(&node.args[..arity]) {
            *ty = self.operand(operand)?;
        }
        if !typing::accepts(node, types) {
            let (op, ty, types) = (node.op, node.ty, &types[..arity]);
            return Err(self.fault(format_args!("{op:?} cannot take {types:?} and give {ty:?}")));
        }
        if matches!(node.op, Op::ThreadLocal | Op::StackAllocate | Op::VarArgs) {
            self.immediates(node)
        } else {
            Ok(())
        }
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
