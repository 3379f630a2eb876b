//! Raw control flow: blocks, their parameters, and the exits that end them.

use super::emitter::{Emitter, invalid};
use super::value::{List, Owner};
use super::{Builder, Operand, Operands, Type, Value};
use crate::Result;
use crate::ir::{self, Case, EdgeData, ExitKind, Span};
use crate::order::Order;

/// A run of operations with one way in, at its start, and one exit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Block {
    pub(super) owner: Owner,
    pub(super) index: ir::Block,
}

impl Block {
    /// This block as a target, with an argument for each of its parameters.
    pub fn with(self, args: impl Operands) -> Target {
        Target { block: self, args: args.list() }
    }
}

/// Where an exit leads: a [`Block`] alone, or [`with`](Block::with) arguments.
#[derive(Clone, Debug)]
pub struct Target {
    block: Block,
    args: List,
}

impl From<Block> for Target {
    #[inline]
    fn from(block: Block) -> Self {
        Self { block, args: List::new() }
    }
}

/// # Blocks
///
/// Operations go at the end of the current block. After an exit, and until the next `switch_to`, they are checked
/// and dropped, so a front end need not ask whether the code after a `return` or `break` is reachable.
impl Builder {
    /// A new block. If anything leads to it, it must be given an exit.
    #[track_caller]
    pub fn block(&self) -> Block {
        self.emit(|e| Ok(e.add_block()))
    }

    /// A new block with parameters.
    #[track_caller]
    pub fn block_with<const N: usize>(&self, types: [Type; N]) -> (Block, [Value; N]) {
        let block = self.block();
        let f = self.here();
        (block, types.map(|ty| f.add_param(block, ty)))
    }

    /// Gives `block` one more parameter, before anything leads to it.
    #[track_caller]
    pub fn add_param(&self, block: Block, ty: Type) -> Value {
        self.emit(|e| match e.own(block)? {
            ir::Block::ENTRY => Err(invalid("the entry block's parameters are those of the signature")),
            block => e.add_param(block, ty),
        })
    }

    /// The block that operations go to.
    #[track_caller]
    pub fn current_block(&self) -> Block {
        self.emit(|e| Ok(Block { owner: e.body.owner, index: e.cursor().block }))
    }

    /// Makes `block`, which has no exit yet, the current block.
    #[track_caller]
    pub fn switch_to(&self, block: Block) {
        self.emit(|e| e.switch_to(block));
    }

    /// Says that the current block seldom runs, so that it is laid out apart and gives way in register allocation.
    #[track_caller]
    pub fn mark_cold(&self) {
        self.emit(|e| {
            e.current().cold = true;
            Ok(())
        });
    }

    /// Ends the block by going to `target`.
    #[track_caller]
    #[inline]
    pub fn jump(&self, target: impl Into<Target>) {
        let target = target.into();
        self.emit(|e| {
            let edge = e.edge(&target)?;
            e.exit(ExitKind::Jump, ir::Value::NONE, &[edge], Span::default())
        });
    }

    /// Ends the block by going to `then` if `condition` is true, and to `otherwise` if not.
    #[track_caller]
    pub fn branch(&self, condition: impl Into<Operand>, then: impl Into<Target>, otherwise: impl Into<Target>) {
        let (condition, then, otherwise) = (condition.into(), then.into(), otherwise.into());
        self.emit(|e| {
            let condition = e.typed("the condition", &condition, Type::Bool)?.parts[0];
            let edges = [e.edge(&then)?, e.edge(&otherwise)?];
            e.exit(ExitKind::Branch, condition, &edges, Span::default())
        });
    }

    /// Ends the block by going to the case whose key equals `value`, an integer of up to 64 bits, or to `default`.
    #[track_caller]
    pub fn branch_on(
        &self,
        value: impl Into<Operand>,
        cases: impl IntoIterator<Item = (impl Into<i128>, Block)>,
        default: impl Into<Target>,
    ) {
        let cases: Vec<_> = cases.into_iter().map(|(key, block)| (key.into(), block)).collect();
        let (value, default) = (value.into(), default.into());
        self.emit(|e| e.switch(&value, cases, &default));
    }

    /// Ends the block by stopping the program with a signal.
    #[track_caller]
    pub fn trap(&self) {
        self.emit(|e| e.exit(ExitKind::Trap, ir::Value::NONE, &[], Span::default()));
    }

    /// Ends the block with the promise that control never gets here.
    #[track_caller]
    pub fn unreachable(&self) {
        self.emit(|e| e.exit(ExitKind::Unreachable, ir::Value::NONE, &[], Span::default()));
    }
}

impl Emitter<'_> {
    #[inline]
    pub fn add_block(&mut self) -> Block {
        let index = self.function().add_block();
        self.body.block_places.push((index, self.place));
        Block { owner: self.body.owner, index }
    }

    pub fn add_param(&mut self, block: ir::Block, ty: Type) -> Result<Value> {
        let value = self.assemble(ty, |e, _, part| e.function().add_param(block, part))?;
        if block >= self.body.param_types.len() {
            self.body.param_types.resize(block.index() + 1, Default::default());
        }
        self.body.param_types[block].push(ty);
        Ok(value)
    }

    #[inline]
    pub fn own(&mut self, block: Block) -> Result<ir::Block> {
        if block.owner == self.body.owner && block.index < self.function().blocks.len() {
            return Ok(block.index);
        }
        Err(invalid("the block belongs to another function, or lies across the boundary of a parallel loop"))
    }

    #[inline]
    pub fn current(&mut self) -> &mut ir::BlockData {
        let cursor = self.cursor();
        &mut cursor.function.blocks[cursor.block]
    }

    #[inline]
    pub fn switch_to(&mut self, block: Block) -> Result<()> {
        let block = self.own(block)?;
        self.move_to(block);
        if self.current().exit.kind == ExitKind::Open { Ok(()) } else { Err(invalid("the block has its exit already")) }
    }

    fn edge(&mut self, target: &Target) -> Result<EdgeData> {
        let block = self.own(target.block)?;
        if block == ir::Block::ENTRY {
            return Err(invalid("nothing may lead to the entry block"));
        }
        let (given, needed) = (target.args.len(), self.body.param_types.get(block).map_or(0, |types| types.len()));
        if given != needed {
            return Err(invalid(format_args!("the block takes {needed} arguments, not {given}")));
        }
        let mut args = ir::List::default();
        for (index, arg) in target.args.iter().enumerate() {
            let value = self.typed("an argument for the block", arg, self.body.param_types[block][index])?;
            value.parts().iter().for_each(|&part| self.function().lists.push(&mut args, part));
        }
        Ok(EdgeData::new(block, args))
    }

    /// Ends the current block, unless it is the one that takes unreachable code, and moves on to that one.
    #[inline]
    pub fn exit(&mut self, kind: ExitKind, value: ir::Value, edges: &[EdgeData], list: Span) -> Result<()> {
        let (block, nowhere) = (self.cursor().block, self.body.nowhere);
        if block != nowhere {
            self.cursor().exit(kind, value, edges.iter().copied(), list);
            self.function().blocks[block].exit.line = self.body.line;
            self.body.block_places.push((block, self.place));
            self.move_to(nowhere);
        }
        Ok(())
    }

    fn switch(&mut self, value: &Operand, mut keys: Vec<(i128, Block)>, default: &Target) -> Result<()> {
        let value = self.word_or_less("a switch's value", value)?;
        let (mut edges, start) = (vec![self.edge(default)?], self.function().cases.len());
        // Cases with one target share an edge.
        keys.order_by_key(|(_, block)| block.index);
        for group in keys.chunk_by(|a, b| a.1 == b.1) {
            let edge = edges.len() as u32;
            edges.push(self.edge(&group[0].1.into())?);
            for &(key, _) in group {
                let key = self.function().ty(value.parts[0]).wrap(value.ty.fit(key)? as i64);
                self.function().cases.push(Case { key, edge });
            }
        }
        let cases = &mut self.function().cases[start..];
        cases.order_by_key(|case| case.key);
        if let Some(pair) = cases.windows(2).find(|pair| pair[0].key == pair[1].key) {
            return Err(invalid(format_args!("the switch has two cases for {}", pair[0].key)));
        }
        let list = Span::new(start..start + cases.len());
        self.exit(ExitKind::Switch, value.parts[0], &edges, list)
    }
}
