//! The checks on how control leaves a block.

use rvjit_abi::Assigner;

use super::{Checked, Walk};
use crate::ir::{Block, Exit, ExitKind, Op, Signature, Type, Value};

impl Walk<'_> {
    pub(super) fn exit(&mut self) -> Checked {
        let function = self.function;
        let exit = &function.blocks[self.block].exit;
        let edges_fit = match exit.kind {
            ExitKind::Open => return Err(self.fault("a block is unfinished: it ends in no jump, branch or return")),
            ExitKind::Jump => exit.edges.len == 1,
            ExitKind::Branch => {
                self.expect("a branch's condition", exit.value, Type::I1).map(|()| exit.edges.len == 2)?
            }
            ExitKind::Switch => self.switch(exit).map(|()| exit.edges.len > 0)?,
            ExitKind::Indirect => self.indirect(exit).map(|()| exit.edges.len == exit.list.len)?,
            ExitKind::Return => {
                let types = self.signature.results.iter().map(|result| result.ty);
                self.expect_all("a returned value", &function.lists[exit.list], types)
                    .map(|()| exit.edges.is_empty())?
            }
            ExitKind::Trap | ExitKind::Unreachable => exit.edges.is_empty(),
        };
        self.require(edges_fit, "an exit has the wrong number of edges")?;
        for edge in exit.edges() {
            let target = function.edges[edge].target;
            self.require(target != Block::ENTRY, "a branch leads to the entry block")?;
            let types = function.params(target).iter().map(|&param| function.ty(param));
            self.expect_all("an argument for a block", function.args(edge), types)?;
        }
        Ok(())
    }

    fn switch(&mut self, exit: &Exit) -> Checked {
        let ty = self.operand(exit.value)?;
        self.require(ty.is_integer() && ty != Type::I1, "a switch needs an integer of 8 to 64 bits")?;
        let cases = &self.function.cases[exit.list.range()];
        self.require(cases.is_sorted_by(|a, b| a.key < b.key), "a switch has a case twice, or out of order")?;
        let sound = cases.iter().all(|case| ty.wrap(case.key) == case.key && case.edge < exit.edges.len);
        self.require(sound, "a case of a switch does not fit its type, or has no edge")
    }

    fn indirect(&mut self, exit: &Exit) -> Checked {
        self.expect("the address of an indirect jump", exit.value, Type::Ptr)?;
        self.require(!self.indirect, "a function has more than one indirect jump")?;
        self.indirect = true;
        let symbols = 0..self.declarations.symbols.len() as i64;
        let cases = &self.function.cases[exit.list.range()];
        let sound = cases.iter().all(|case| symbols.contains(&case.key) && case.edge < exit.edges.len);
        self.require(sound, "a label of an indirect jump is undeclared, or has no edge")
    }

    /// Checks that the current node, a call followed by `rest`, can take over the function's frame.
    pub(super) fn tail_call(&self, callee: &Signature, rest: &[Value]) -> Checked {
        let (function, caller) = (self.function, self.signature);
        let exit = &function.blocks[self.block].exit;
        let results = [self.node].into_iter().chain(rest.iter().copied()).take(callee.results.len());
        let last = exit.kind == ExitKind::Return
            && rest.iter().all(|&value| function.nodes.get(value).is_some_and(|node| node.op == Op::Result))
            && function.lists[exit.list].iter().copied().eq(results);
        self.require(last, "a guaranteed tail call must be followed directly by a return of its results")?;
        self.require(callee.results == caller.results, "a guaranteed tail call must have its caller's results")?;
        let fits = stack_size(callee) <= stack_size(caller);
        self.require(fits, "a guaranteed tail call has more arguments on the stack than its caller was given")
    }
}

fn stack_size(signature: &Signature) -> u32 {
    let mut assigner = Assigner::default();
    signature.param_locations(&mut assigner).for_each(drop);
    assigner.stack_size()
}
