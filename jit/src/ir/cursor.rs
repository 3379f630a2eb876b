//! Appending to a function, one operation at a time. Nothing is checked here; the verifier does that.
//!
//! Hundreds of cold places use it, so what grows a table is never inlined.

use super::{
    Access, Block, Condition, EdgeData, Exit, ExitKind, Flags, Function, Line, List, Node, Op, Signature, SignatureId,
    Slot, Symbol, Type, Value,
};

/// The end of a block's body.
pub struct Cursor<'f> {
    pub function: &'f mut Function,
    pub block: Block,
}

impl<'f> Cursor<'f> {
    #[inline]
    pub fn new(function: &'f mut Function, block: Block) -> Self {
        Self { function, block }
    }

    #[inline(never)]
    pub fn push(&mut self, node: Node) -> Value {
        self.function.append(self.block, node)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function.ty(value)
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: i64) -> Value {
        self.function.add_constant(ty, bits)
    }

    #[inline(never)]
    pub fn symbol_address(&mut self, symbol: Symbol, offset: i64) -> Value {
        self.function.add_node(Node::symbol_address(symbol, offset), Block::NONE)
    }

    #[inline(never)]
    pub fn slot_address(&mut self, slot: Slot, offset: i64) -> Value {
        self.function.add_node(Node::slot_address(slot, offset), Block::NONE)
    }

    #[inline]
    pub fn unary(&mut self, op: Op, x: Value) -> Value {
        self.push(Node::new(op, self.ty(x), [x]))
    }

    #[inline]
    pub fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.push(Node::new(op, self.ty(x), [x, y]))
    }

    /// A binary operation whose second operand is a constant.
    #[inline]
    pub fn binary_with(&mut self, op: Op, x: Value, y: i64) -> Value {
        let y = self.constant(if op == Op::Offset { Type::WORD } else { self.ty(x) }, y);
        self.binary(op, x, y)
    }

    /// A conversion, or `x` itself if it has that type.
    #[inline]
    pub fn convert(&mut self, op: Op, ty: Type, x: Value) -> Value {
        if self.ty(x) == ty { x } else { self.push(Node::new(op, ty, [x])) }
    }

    /// An integer as another integer type: truncated, or widened by `extend`.
    #[inline]
    pub fn resize(&mut self, extend: Op, ty: Type, x: Value) -> Value {
        self.convert(if ty < self.ty(x) { Op::Trunc } else { extend }, ty, x)
    }

    #[inline]
    pub fn compare(&mut self, condition: Condition, x: Value, y: Value) -> Value {
        self.push(Node::compare(condition, x, y))
    }

    /// A comparison with a constant.
    #[inline]
    pub fn compare_with(&mut self, condition: Condition, x: Value, y: i64) -> Value {
        let y = self.constant(self.ty(x), y);
        self.compare(condition, x, y)
    }

    #[inline]
    pub fn select(&mut self, condition: Value, x: Value, y: Value) -> Value {
        self.push(Node::new(Op::Select, self.ty(x), [condition, x, y]))
    }

    #[inline]
    pub fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.push(Node::load(ty, address, access))
    }

    #[inline]
    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        self.push(Node::store(address, value, access));
    }

    /// Calls `callee`. Its results are the value given back and those numbered directly after it.
    #[inline(never)]
    pub fn call(
        &mut self,
        (id, signature): (SignatureId, &Signature),
        callee: Value,
        args: &[Value],
        flags: Flags,
    ) -> Value {
        let operands = self.function.lists.add([callee].into_iter().chain(args.iter().copied()));
        let ty = signature.results.first().map_or(Type::Void, |result| result.ty);
        let call = self.push(Node::call(ty, id, operands).with_flags(flags));
        for (index, result) in signature.results.iter().enumerate().skip(1) {
            self.push(Node::new(Op::Result, result.ty, [call]).with_detail(index as u8));
        }
        call
    }

    /// Ends the block. The methods below are its common cases.
    #[inline(never)]
    pub fn exit(&mut self, kind: ExitKind, value: Value, edges: impl IntoIterator<Item = EdgeData>, list: List) {
        let edges = self.function.add_edges(edges);
        self.function.blocks[self.block].exit = Exit { kind, line: Line::NONE, value, edges, list };
    }

    #[inline(never)]
    pub fn edge(&mut self, target: Block, args: &[Value]) -> EdgeData {
        EdgeData::new(target, self.function.lists.add(args.iter().copied()))
    }

    #[inline]
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        let edge = self.edge(target, args);
        self.exit(ExitKind::Jump, Value::NONE, [edge], List::default());
    }

    #[inline]
    pub fn branch(&mut self, condition: Value, then: EdgeData, otherwise: EdgeData) {
        self.exit(ExitKind::Branch, condition, [then, otherwise], List::default());
    }

    #[inline]
    pub fn ret(&mut self, results: &[Value]) {
        let results = self.function.lists.add(results.iter().copied());
        self.exit(ExitKind::Return, Value::NONE, [], results);
    }

    /// Ends the block with `Trap` or `Unreachable`.
    pub fn stop(&mut self, kind: ExitKind) {
        self.exit(kind, Value::NONE, [], List::default());
    }
}
