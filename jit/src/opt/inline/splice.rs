//! Copying a callee's blocks into its caller.

use super::Inliner;
use crate::ir::{Block, EdgeData, Exit, ExitKind, Flags, Function, List, Node, Op, Span, Value};

impl Inliner {
    /// Continues `block` with the body of `callee`, in place of the call that starts `nodes`, and gives the block
    /// in which the caller goes on. The call and its further results become aliases.
    pub(super) fn splice(
        &mut self,
        function: &mut Function,
        block: Block,
        nodes: List,
        results: usize,
        callee: &Function,
    ) -> Block {
        let call = function.bodies[nodes][0];
        self.values.resize(self.values.len().max(callee.nodes.len()), Value::NONE);
        self.blocks.resize(self.blocks.len().max(callee.blocks.len()), Block::NONE);
        for (&param, &arg) in callee.params(Block::ENTRY).iter().zip(&function.operands(call)[1..]) {
            self.values[param] = function.resolve(arg);
        }
        // The callee's tail calls leave the caller's stack alone only if the callee does.
        let allowed = function.nodes[call].flags | !Flags::TAIL;
        let cold = function.blocks[block].cold;
        self.blocks[Block::ENTRY] = block;
        self.found.push(Block::ENTRY);
        // A block is found by way of its dominators, so its operands have been copied by then.
        let mut next = 0;
        while let Some(&source) = self.found.get(next) {
            self.copy_body(function, callee, source, allowed);
            self.copy_exit(function, callee, source);
            function.blocks[self.blocks[source]].cold = cold || callee.blocks[source].cold;
            next += 1;
        }
        self.found.drain(..).for_each(|source| self.blocks[source] = Block::NONE);
        let (tail, returned) = self.join_returns(function, List { len: results as u32, ..nodes });
        function.blocks[tail].cold = cold;
        for index in 0..results {
            function.make_alias(function.bodies[nodes][index], function.lists[returned][index]);
        }
        tail
    }

    /// The block in which all returns meet, and the values returned there.
    fn join_returns(&mut self, function: &mut Function, results: List) -> (Block, List) {
        if let [only] = self.returns[..] {
            self.returns.clear();
            return (only, function.blocks[only].exit.list);
        }
        let tail = function.add_block();
        for index in 0..results.len as usize {
            function.add_param(tail, function.ty(function.bodies[results][index]));
        }
        for block in self.returns.drain(..) {
            let edges = function.add_edges([EdgeData::new(tail, function.blocks[block].exit.list)]);
            function.blocks[block].exit = Exit { kind: ExitKind::Jump, edges, ..Exit::default() };
        }
        (tail, function.blocks[tail].params)
    }

    fn copy_body(&mut self, function: &mut Function, callee: &Function, source: Block, allowed: Flags) {
        for &value in callee.body(source) {
            let mut node = callee.nodes[value];
            if node.op == Op::Call {
                let operands = self.copy_list(function, callee, node.call_operands());
                node = Node::call(node.ty, node.signature(), operands).with_flags(node.flags & allowed);
            }
            for operand in &mut node.args[..node.op.arity()] {
                *operand = self.operand(function, callee, *operand);
            }
            self.values[value] = function.append(self.blocks[source], node);
            function.credit(self.values[value], callee.line(value));
        }
    }

    fn copy_exit(&mut self, function: &mut Function, callee: &Function, source: Block) {
        let mut exit = callee.blocks[source].exit;
        let first_edge = function.edges.len();
        for edge in &callee.edges.raw[exit.edges.range()] {
            let args = self.copy_list(function, callee, edge.args);
            let target = self.block(function, callee, edge.target);
            function.edges.push(EdgeData { target, args, ..*edge });
        }
        exit.edges = Span::new(first_edge..function.edges.len());
        if matches!(exit.kind, ExitKind::Branch | ExitKind::Switch) {
            exit.value = self.operand(function, callee, exit.value);
        }
        if exit.kind == ExitKind::Switch {
            let first_case = function.cases.len();
            function.cases.extend_from_slice(&callee.cases[exit.list.range()]);
            exit.list = Span::new(first_case..function.cases.len());
        } else if exit.kind == ExitKind::Return {
            exit.list = self.copy_list(function, callee, exit.list);
            self.returns.push(self.blocks[source]);
        }
        function.blocks[self.blocks[source]].exit = exit;
    }

    /// The copy of a block, which is started if this is the first edge to it.
    fn block(&mut self, function: &mut Function, callee: &Function, source: Block) -> Block {
        if self.blocks[source] == Block::NONE {
            let block = function.add_block();
            function.blocks[block].independent = callee.blocks[source].independent;
            for &param in callee.params(source) {
                self.values[param] = function.add_param(block, callee.ty(param));
            }
            self.blocks[source] = block;
            self.found.push(source);
        }
        self.blocks[source]
    }

    #[inline]
    fn operand(&self, function: &mut Function, callee: &Function, value: Value) -> Value {
        let node = callee.nodes[value];
        if node.op.floats() { function.add_node(node, Block::NONE) } else { self.values[value] }
    }

    fn copy_list(&self, function: &mut Function, callee: &Function, list: List) -> List {
        let copy = function.lists.add(callee.lists[list].iter().copied());
        for index in 0..copy.len as usize {
            function.lists[copy][index] = self.operand(function, callee, function.lists[copy][index]);
        }
        copy
    }
}
