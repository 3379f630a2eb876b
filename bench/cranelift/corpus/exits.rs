//! Jumps, branches, switches and returns.

use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{self as clif, BlockArg, BlockCall, InstBuilder, JumpTableData, TrapCode};
use cranelift_frontend::Switch;
use rvjit::internals::ir::{Case, Edge, Exit, ExitKind, Op, Type};

use crate::translate::Translator;

/// A switch becomes one table if it has this many cases, and at most this many entries for each, as in LLVM.
const TABLE_CASES: usize = 5;
const TABLE_SPARSENESS: u64 = 10;

type Target = (clif::Block, Vec<BlockArg>);

impl Translator<'_> {
    pub fn exit(&mut self, exit: Exit) {
        let targets: Vec<_> = exit.edges().map(|edge| self.target(edge)).collect();
        match exit.kind {
            ExitKind::Jump => _ = self.out.ins().jump(targets[0].0, &targets[0].1),
            ExitKind::Branch => {
                let test = self.value(exit.value);
                self.out.ins().brif(test, targets[0].0, &targets[0].1, targets[1].0, &targets[1].1);
            }
            ExitKind::Switch => self.switch(exit, &targets),
            ExitKind::Indirect if !targets.is_empty() => {
                let label = self.value(exit.value);
                let index = self.out.ins().ireduce(I32, label);
                self.table(index, &targets, 0..targets.len());
            }
            ExitKind::Return => {
                let results = self.values(&self.source.lists[exit.list]);
                if let Some(top) = self.saved_top {
                    self.set_stack_top(top);
                }
                self.out.ins().return_(&results);
            }
            _ => _ = self.out.ins().trap(TrapCode::unwrap_user(1)),
        }
    }

    fn target(&mut self, edge: Edge) -> Target {
        let args = self.values(self.source.args(edge));
        (self.blocks[&self.source.edges[edge].target], args.into_iter().map(BlockArg::from).collect())
    }

    fn switch(&mut self, exit: Exit, targets: &[Target]) {
        let (cases, ty) = (&self.source.cases[exit.list.range()], self.source.ty(exit.value));
        let value = self.value(exit.value);
        if cases.len() < TABLE_CASES {
            return self.search(value, ty, cases, targets);
        }
        let (low, high) = (cases[0].key, cases[cases.len() - 1].key);
        if high.abs_diff(low) >= TABLE_SPARSENESS * cases.len() as u64 {
            return self.search(value, ty, cases, targets);
        }
        let mut entries = vec![0; (high - low + 1) as usize];
        for case in cases {
            entries[(case.key - low) as usize] = case.edge as usize;
        }
        let offset = self.out.ins().iadd_imm_s(value, low.wrapping_neg());
        let index = if ty == Type::I64 {
            let end = self.out.ins().iconst(clif::types::I64, entries.len() as i64);
            let clamped = self.out.ins().umin(offset, end);
            self.out.ins().ireduce(I32, clamped)
        } else {
            self.convert(Op::ZExt, offset, ty, Type::I32)
        };
        self.table(index, targets, entries.into_iter());
    }

    /// An index past the entries leads to the first target.
    fn table(&mut self, index: clif::Value, targets: &[Target], entries: impl Iterator<Item = usize>) {
        let mut call = |entry: usize| self.out.func.dfg.block_call(targets[entry].0, &targets[entry].1);
        let (default, entries): (_, Vec<BlockCall>) = (call(0), entries.map(call).collect());
        let table = self.out.create_jump_table(JumpTableData::new(default, &entries));
        self.out.ins().br_table(index, table);
    }

    /// Cranelift's own search passes no arguments, so an edge that has some gets a block.
    fn search(&mut self, value: clif::Value, ty: Type, cases: &[Case], targets: &[Target]) {
        let entrance = |(block, args): &Target| if args.is_empty() { *block } else { self.out.create_block() };
        let entrances: Vec<_> = targets.iter().map(entrance).collect();
        let mut switch = Switch::new();
        for case in cases {
            switch.set_entry(ty.unsigned(case.key).into(), entrances[case.edge as usize]);
        }
        switch.emit(&mut self.out, value, entrances[0]);
        for (entrance, (block, args)) in entrances.into_iter().zip(targets).filter(|(_, (_, args))| !args.is_empty()) {
            self.out.switch_to_block(entrance);
            self.out.ins().jump(*block, args);
        }
    }
}
