//! Rules for the ways out of a block.

use rvjit_abi::{Cpu, Location};

use super::{Selector, binary, immediate, unary};
use crate::ir::{Block, Edge, Exit, ExitKind, Op, Span, Symbol, Value};
use crate::machine::Opcode::*;
use crate::machine::{Ending, Inst, Label, Link, Move, Operand, Place};

impl<'a> Selector<'a> {
    /// Selects the current block's exit, which may take a tail call off the end of its `body`.
    pub(super) fn select_exit(&mut self, body: &mut &[Value]) -> Ending {
        let exit = &self.function.blocks[self.block].exit;
        if self.only_returns(self.block) || matches!(exit.kind, ExitKind::Trap | ExitKind::Unreachable | ExitKind::Open)
        {
            self.push(Inst::bare(Unimp, 0));
            return Ending::Trap;
        }
        if exit.edges.len < 2 && self.tail_call(body) {
            return Ending::TailCall;
        }
        let first_link = self.routine.links.len() as u32;
        exit.edges().for_each(|edge| self.link(edge));
        let (inst, ending) = match exit.kind {
            ExitKind::Branch => {
                let test = self.test(exit.value);
                (Inst::branch(test.op, test.x, test.y, Label::NONE), Ending::Branch)
            }
            ExitKind::Switch => (unary(Jalr, self.table_entry(exit, first_link)), Ending::Computed),
            ExitKind::Indirect => {
                let cases = &self.function.cases[exit.list.range()];
                self.routine
                    .named_links
                    .extend(cases.iter().map(|case| (Symbol::new(case.key as usize), first_link + case.edge)));
                (unary(Jalr, self.register(exit.value)), Ending::Computed)
            }
            kind => {
                if kind == ExitKind::Return {
                    self.return_link(self.block, &[], self.state.frequencies.blocks[self.block]);
                }
                (Inst::jump(Label::NONE), Ending::Jump)
            }
        };
        self.push(inst);
        ending
    }

    /// Whether a block does nothing but return. Each edge to it then returns by itself, which saves moves and
    /// lets the paths that need no frame stay apart from those that do.
    pub(super) fn only_returns(&self, block: Block) -> bool {
        let data = &self.function.blocks[block];
        data.exit.kind == ExitKind::Return && data.body.is_empty() && block != Block::ENTRY
    }

    /// The results of a block that returns, with `args`, if any, in place of its parameters.
    pub(super) fn returned(&self, block: Block, args: &'a [Value]) -> impl Iterator<Item = Value> + use<'a> {
        let function = self.function;
        function.lists[function.blocks[block].exit.list].iter().map(move |&value| {
            let node = &function.nodes[value];
            let replaced = node.op == Op::Param && function.homes[value] == block && !args.is_empty();
            if replaced { args[node.param_index()] } else { value }
        })
    }

    fn link(&mut self, edge: Edge) {
        let (target, args) = (self.function.edges[edge].target, self.function.args(edge));
        let frequency = self.state.frequencies.edges[edge];
        if self.only_returns(target) {
            return self.return_link(target, args, frequency);
        }
        let start = self.routine.moves.len();
        for (&param, &arg) in self.function.params(target).iter().zip(args) {
            if self.state.demand.uses(param) > 0 {
                let (to, from) = (self.own_register(param), self.extended(arg, self.form(param)));
                self.routine.moves.push(Move { to, from });
            }
        }
        self.add_link(self.label(target), start, frequency, self.cfg.loop_of[target] != self.region);
    }

    fn return_link(&mut self, block: Block, args: &'a [Value], frequency: f32) {
        let start = self.routine.moves.len();
        for (value, (result, location)) in self.returned(block, args).zip(self.own_signature().result_locations()) {
            let Location::Register(register) = location else { unreachable!("the verifier refuses such a signature") };
            let from = self.extended(value, result.extension.into());
            self.routine.moves.push(Move { to: register.into(), from });
        }
        self.add_link(Label::NONE, start, frequency, false);
    }

    fn add_link(&mut self, target: Label, first_move: usize, frequency: f32, changes_loop: bool) {
        let moves = Span::new(first_move..self.routine.moves.len());
        self.routine.links.push(Link { source: self.label(self.block), target, moves, frequency, changes_loop });
    }

    /// Loads the address that a jump table holds for the exit's value.
    fn table_entry(&mut self, exit: &Exit, first_link: u32) -> Operand {
        let table = self.place_address(Place::Table(self.routine.tables.len() as u32), 0);
        let start = self.routine.table_links.len();
        self.routine
            .table_links
            .extend(self.function.cases[exit.list.range()].iter().map(|case| first_link + case.edge));
        self.routine.tables.push(Span::new(start..self.routine.table_links.len()));
        let index = self.register(exit.value);
        let entry = if self.has(Cpu::ZBA) {
            binary(Sh3add, index, table)
        } else {
            binary(Add, self.temporary(immediate(Slli, index, 3)), table)
        };
        let entry = self.temporary(entry);
        self.temporary(unary(Ld, entry))
    }
}
