//! Copying blocks, and then repairing SSA form for all the copies at once.
//!
//! Between the first copy and the repair, a value and its copies are several definitions of one thing. Edges may be
//! redirected in that time, but nodes must stay in their blocks, and a copy must not itself be copied.

use index_vec::IndexVec;

use super::{Variable, Variables};
use crate::cfg::{Cfg, Dominators};
use crate::index::Table;
use crate::ir::{Block, EdgeData, Exit, ExitKind, Function, List, Node, Op, Span, Value};
use crate::opt::edit::{resolve, update_operands};

#[derive(Default)]
pub struct Copier {
    /// Each value that was copied, with its copy.
    copies: Vec<(Value, Value)>,
    /// The newest copy of each value in `copies`, and otherwise `Value::NONE`.
    newest: IndexVec<Value, Value>,
    variables: IndexVec<Value, Variable>,
}

impl Copier {
    /// A new block with the parameters and the body of `block`, and with `exit`: its own, or a jump along one of
    /// its edges. The exit must not be `Indirect`. Nothing leads to the copy yet.
    pub fn copy(&mut self, function: &mut Function, block: Block, mut exit: Exit) -> Block {
        self.newest.resize(function.nodes.len(), Value::NONE);
        let (source, copy) = (function.blocks[block], function.add_block());
        function.blocks[copy].cold = source.cold;
        for index in 0..source.params.len as usize {
            let param = function.lists[source.params][index];
            self.note(param, function.add_param(copy, function.ty(param)));
        }
        for index in 0..source.body.len as usize {
            let value = function.bodies[source.body][index];
            let mut node = function.nodes[value];
            if node.op.floats() {
                continue;
            }
            if node.op == Op::Call {
                let operands = function.lists.duplicate(node.call_operands());
                node = Node::call(node.ty, node.signature(), operands).with_flags(node.flags);
            }
            self.note(value, function.append(copy, node));
            function.credit(self.newest[value], function.line(value));
        }
        let first_edge = function.edges.len();
        for edge in exit.edges() {
            let args = function.lists.duplicate(function.edges[edge].args);
            function.edges.push(EdgeData { args, ..function.edges[edge] });
        }
        exit.edges = Span::new(first_edge..function.edges.len());
        exit.list = match exit.kind {
            ExitKind::Return => function.lists.duplicate(exit.list),
            ExitKind::Switch => {
                function.cases.extend_from_within(exit.list.range());
                Span::new(function.cases.len() - exit.list.len as usize..function.cases.len())
            }
            _ => List::default(),
        };
        function.blocks[copy].exit = exit;
        update_operands(function, copy, |function, operand| {
            let operand = resolve(function, operand);
            if function.homes[operand] == block { self.newest[operand] } else { operand }
        });
        copy
    }

    fn note(&mut self, value: Value, copy: Value) {
        self.newest[value] = copy;
        self.copies.push((value, copy));
    }

    /// Gives each use of a copied value the definition that reaches it. It takes valid analyses, and leaves aliases.
    pub fn repair(&mut self, function: &mut Function, cfg: &Cfg, dominators: &Dominators, variables: &mut Variables) {
        if self.copies.is_empty() {
            return;
        }
        self.variables.reset(self.newest.len(), Variable::NONE);
        for &block in &cfg.order {
            update_operands(function, block, |function, operand| {
                let operand = resolve(function, operand);
                if self.newest.get(operand).is_none_or(|&copy| copy == Value::NONE) || function.homes[operand] == block
                {
                    return operand;
                }
                if self.variables[operand] == Variable::NONE {
                    self.variables[operand] = variables.declare(function.ty(operand), true);
                }
                variables.read(function, self.variables[operand], block)
            });
        }
        for (value, copy) in self.copies.drain(..).filter(|&(value, _)| self.variables[value] != Variable::NONE) {
            let original = (self.newest[value] == copy).then_some(value);
            for definition in original.into_iter().chain([copy]).filter(|&value| cfg.reaches(function.homes[value])) {
                variables.write(self.variables[value], function.homes[definition], definition);
            }
        }
        self.newest.clear();
        variables.resolve(function, cfg, dominators);
    }
}
