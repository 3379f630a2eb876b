//! Terminators and `phi`.
//!
//! A `phi` becomes a block parameter, and its entries become the arguments of edges once the whole function is
//! read. One block has at most one edge to another. An expansion may split a block, so entries are matched with
//! the block in which the text of a terminator started.

use std::ops::Range;

use index_vec::IndexVec;

use super::Reader;
use super::call::not_in_tail_position;
use super::convention::Argument;
use super::lexer::{invalid, unsupported};
use super::operand::Operand;
use super::types::{Kind, Ty};
use crate::Result;
use crate::ir::{
    Access, Block, Case, Condition, Definition, Edge, EdgeData, Exit, ExitKind, List, Op, Span, Type, Value,
};
use crate::legalise::{Parts, ScalarType};

#[derive(Clone, Copy, Default)]
struct Label {
    /// How often terminators name it.
    ways_in: u32,
    /// The last of the edges into it.
    last_edge: Edge,
    /// While the phis of a successor are filled in: that block, the edge to it, and the last entry for this block,
    /// counted from one.
    successor: Block,
    edge: Edge,
    entry: u32,
}

/// Where an edge comes from, and the one before it that has the same target.
#[derive(Clone, Copy, Default)]
struct Link {
    source: Block,
    previous: Edge,
}

#[derive(Clone)]
struct Phi {
    block: Block,
    first_param: u32,
    entries: Range<usize>,
    at: u32,
}

#[derive(Clone)]
struct Entry {
    source: Block,
    operand: Operand,
    /// The text of the value.
    text: Range<u32>,
}

#[derive(Default)]
pub struct Flow {
    /// The block whose text is being read, or `Block::NONE` before the first.
    pub current: Block,
    /// Whether it has had nothing but phis.
    pub takes_phis: bool,
    labels: IndexVec<Block, Label>,
    links: IndexVec<Edge, Link>,
    phis: Vec<Phi>,
    entries: Vec<Entry>,
    /// The edge of each label of the terminator being read.
    successors: Vec<Edge>,
    /// The blocks that end in `indirectbr`.
    indirect: Vec<Block>,
}

impl Flow {
    pub fn clear(&mut self) {
        self.current = Block::NONE;
        self.labels.clear();
        self.links.clear();
        self.phis.clear();
        self.entries.clear();
        self.indirect.clear();
    }

    #[inline]
    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// Adds an entry to the `phi` being read.
    #[inline]
    pub fn add_entry(&mut self, source: Block, operand: Operand, text: Range<u32>) {
        self.entries.push(Entry { source, operand, text });
    }

    /// Forgets the entries from `first` on.
    pub fn drop_entries(&mut self, first: usize) {
        self.entries.truncate(first);
    }

    #[inline]
    pub fn enter(&mut self, block: Block) {
        (self.current, self.takes_phis) = (block, true);
        self.successors.clear();
    }
}

impl Reader<'_> {
    /// Reads a `phi`; `leads` tells whether only others came before it in its block.
    pub(super) fn phi(&mut self, leads: bool, at: u32) -> Result<Operand> {
        let block = self.flow.current;
        if !leads || block == Block::ENTRY {
            return Err(invalid(at, "a `phi` must come first in its block, which cannot be the entry"));
        }
        self.flow.takes_phis = true;
        self.flags();
        let ty = self.ty()?;
        let first = self.flow.entry_count();
        // The nodes of a constant expression must dominate the edge, and those of the entry block do.
        self.block = Block::ENTRY;
        let mut more = self.lexer.peek() == b'[';
        while more {
            self.lexer.expect(b'[')?;
            let (start, operand) = (self.lexer.at(), self.value(ty)?);
            let text = start..self.lexer.at();
            self.lexer.expect(b',')?;
            let source = self.block_name()?;
            self.lexer.expect(b']')?;
            self.flow.add_entry(source, operand, text);
            more = self.comma();
        }
        if std::mem::replace(&mut self.block, block) != Block::ENTRY {
            return Err(unsupported(at, "wide division in a constant operand of `phi`"));
        }
        self.add_phi(first, at);
        if let Some(core) = ty.core() {
            return Ok(Operand { ty, value: self.function.add_param(block, core) });
        }
        let params: Parts = self.part_types(ty, at)?.into_iter().map(|ty| self.function.add_param(block, ty)).collect();
        Ok(self.gather(ty, &params))
    }

    /// Records a `phi` whose entries start at `first` and whose parameters are about to be added.
    #[inline]
    pub(super) fn add_phi(&mut self, first: usize, at: u32) {
        let (block, first_param) = (self.block, self.function.blocks[self.block].params.len);
        self.flow.phis.push(Phi { block, first_param, entries: first..self.flow.entries.len(), at });
    }

    /// Takes `label %name`, and gives the edge to it.
    fn successor(&mut self) -> Result<Edge> {
        self.lexer.expect_keyword("label")?;
        let (at, target) = (self.lexer.at(), self.block_name()?);
        if target == Block::ENTRY {
            return Err(invalid(at, "the entry block cannot be the target of a branch"));
        }
        let edge = self.link(target);
        self.flow.successors.push(edge);
        Ok(edge)
    }

    /// The edge from the current block to `target`, which its terminator names once more.
    #[inline(always)]
    pub(super) fn link(&mut self, target: Block) -> Edge {
        let flow = &mut self.flow;
        if target.index() >= flow.labels.len() {
            flow.labels.resize(target.index() + 16, Label::default());
        }
        let label = &mut flow.labels[target];
        label.ways_in += 1;
        match flow.links.get(label.last_edge) {
            Some(link) if link.source == flow.current => label.last_edge,
            _ => {
                // Expansions add edges of their own, which no label reaches.
                if flow.links.len() < self.function.edges.len() {
                    flow.links.resize(self.function.edges.len(), Link::default());
                }
                label.last_edge = flow.links.push(Link { source: flow.current, previous: label.last_edge });
                self.function.edges.push(EdgeData::new(target, List::default()))
            }
        }
    }

    /// Ends the block with a branch along its two edges, or with a jump if they are one.
    #[inline(always)]
    pub(super) fn end_with_branch(&mut self, condition: Value, [then, otherwise]: [Edge; 2]) {
        let (kind, value) =
            if then == otherwise { (ExitKind::Jump, Value::NONE) } else { (ExitKind::Branch, condition) };
        self.end_block(kind, value, then, Span::default());
    }

    /// Ends the block with the edges from `first` on.
    #[inline(always)]
    fn end_block(&mut self, kind: ExitKind, value: Value, first: Edge, list: Span) {
        let edges = Span::new(first.index()..self.function.edges.len());
        self.function.blocks[self.block].exit = Exit { kind, value, edges, list, ..Exit::default() };
    }

    /// Takes the attachments of a terminator, and weighs its edges by them.
    fn terminator_attachments(&mut self) -> Result<()> {
        if let Some(profile) = self.attachments()?
            && let Some(tuple) = self.tuple(profile)?
            && tuple.is_tagged(b"branch_weights")
            && tuple.numbers.len() == self.flow.successors.len()
        {
            for (&edge, weight) in self.flow.successors.iter().zip(tuple.numbers) {
                let total = &mut self.function.edges[edge].weight;
                *total = total.saturating_add(weight as u32).max(1);
            }
        }
        Ok(())
    }

    pub(super) fn branch(&mut self) -> Result<()> {
        if self.lexer.peek() == b'l' {
            let only = self.successor()?;
            self.end_with_branch(Value::NONE, [only; 2]);
        } else {
            let condition = self.operand_as(Ty::I1)?.value;
            let then = self.lexer.expect(b',').and_then(|()| self.successor())?;
            let otherwise = self.lexer.expect(b',').and_then(|()| self.successor())?;
            self.end_with_branch(condition, [then, otherwise]);
        }
        self.terminator_attachments()
    }

    pub(super) fn switch(&mut self, at: u32) -> Result<()> {
        let operand = self.operand()?;
        let Kind::Scalar(ScalarType::Integer(bits)) = *self.types.kind(operand.ty) else {
            return Err(self.wrong_type(at, "an integer", operand.ty));
        };
        self.lexer.expect(b',')?;
        let first = self.successor()?;
        self.lexer.expect(b'[')?;
        let (start, mut wide_keys) = (self.function.cases.len(), vec![]);
        while !self.lexer.eat(b']') {
            let (at, key) = (self.lexer.at(), self.operand_as(operand.ty)?);
            let words: Option<smallvec::SmallVec<[i64; 2]>> =
                self.parts_of(key)?.iter().map(|&part| self.function.constant(part)).collect();
            let words = words.ok_or_else(|| invalid(at, "a case must be an integer constant"))?;
            self.lexer.expect(b',')?;
            let edge = self.successor()?.raw() - first.raw();
            // Keys wider than a register are numbered, and the switch is on that number.
            let number = if words.len() > 1 { wide_keys.len() as i64 } else { words[0] };
            wide_keys.extend((words.len() > 1).then_some((words, key)));
            self.function.cases.push(Case { key: number, edge });
        }
        let cases = Span::new(start..self.function.cases.len());
        let mut value = self.parts_of(operand)?[0];
        if bits == 1 {
            value = self.cursor().convert(Op::ZExt, Type::I8, value);
        } else if !wide_keys.is_empty() {
            value = self.case_number(operand, wide_keys.iter().map(|&(_, key)| key), at)?;
        }
        let sorted = &mut self.function.cases[cases.range()];
        sorted.sort_unstable_by_key(|case| case.key);
        wide_keys.sort_unstable_by(|(x, _), (y, _)| x.cmp(y));
        if !sorted.is_sorted_by(|x, y| x.key != y.key) || !wide_keys.is_sorted_by(|(x, _), (y, _)| x != y) {
            return Err(invalid(at, "two cases of this `switch` have the same value"));
        }
        self.end_block(ExitKind::Switch, value, first, cases);
        self.terminator_attachments()
    }

    /// The place among `keys` of the one that equals `operand`, or -1.
    fn case_number(&mut self, operand: Operand, keys: impl Iterator<Item = Operand>, at: u32) -> Result<Value> {
        let x = self.lanes(operand, at)?.remove(0);
        let mut found = self.function.add_constant(Type::WORD, -1);
        for (number, key) in (0..).zip(keys) {
            let key = self.lanes(key, at)?.remove(0);
            let equal = self.legalise(|legaliser| legaliser.compare(Condition::Eq, &x, &key));
            let number = self.function.add_constant(Type::WORD, number);
            found = self.cursor().select(equal, number, found);
        }
        Ok(found)
    }

    pub(super) fn indirect_branch(&mut self) -> Result<()> {
        let address = self.operand_as(Ty::PTR)?.value;
        self.lexer.expect(b',')?;
        self.lexer.expect(b'[')?;
        let (start, first) = (self.function.cases.len(), self.function.edges.len());
        while self.lexer.more(b']', self.flow.successors.is_empty())? {
            let (mut name, known) = (self.lexer, self.function.edges.len());
            let edge = self.successor()?.index();
            if edge == known {
                name.word();
                let at = name.at();
                let label = self.label_symbol(self.function.symbol, name.name(1)?, at)?;
                self.function.cases.push(Case { key: label.raw().into(), edge: (edge - first) as u32 });
            }
        }
        if self.flow.successors.is_empty() {
            self.cursor().stop(ExitKind::Unreachable);
            return Ok(());
        }
        self.flow.indirect.push(self.block);
        self.end_block(ExitKind::Indirect, address, Edge::new(first), Span::new(start..self.function.cases.len()));
        self.terminator_attachments()
    }

    pub(super) fn ret(&mut self, at: u32) -> Result<()> {
        let (result, type_at, ty) = (self.result.result, self.lexer.at(), self.ty()?);
        if ty != result.ty {
            return Err(self.wrong_type(type_at, self.types.show(result.ty), ty));
        }
        let operand = if ty == Ty::VOID { Operand::VOID } else { self.value(ty)? };
        self.values.clear();
        match (self.tail_call.take(), self.result.address) {
            (Some((call, result)), _) if result == operand.value => self.return_as_received(call),
            (Some(_), _) => return Err(not_in_tail_position(at)),
            (None, Some(address)) => {
                let align = self.types.layout(ty, at)?.align;
                self.store_value(address, operand, Access { offset: 0, align, volatile: false }, at)?;
            }
            (None, None) if ty == Ty::VOID => {}
            (None, None) => self.send(Argument { operand, passing: result.passing }, at)?,
        }
        let results = self.function.lists.add(self.values.iter().copied());
        self.cursor().exit(ExitKind::Return, Value::NONE, [], results);
        Ok(())
    }

    /// Returns the results of a `musttail` call as they came, and drops what converted or loaded them.
    fn return_as_received(&mut self, call: Value) {
        let count = self.module.declarations.signatures[self.function.nodes[call].signature()].results.len();
        let after = self.function.body(self.block).iter().rev().take_while(|&&value| value >= call + count.max(1));
        self.function.blocks[self.block].body.len -= after.count() as u32;
        self.values.extend((0..count).map(|index| call + index));
    }

    /// Finishes the control flow of a function that has been read to its end.
    pub(super) fn connect(&mut self) -> Result<()> {
        self.flow.labels.resize(self.function.blocks.len(), Label::default());
        let phis = std::mem::take(&mut self.flow.phis);
        phis.chunk_by(|x, y| x.block == y.block).try_for_each(|phis| self.pass_arguments(phis))?;
        self.flow.phis = phis;
        self.check_labels()?;
        if self.flow.indirect.len() > 1 {
            self.number_labels();
        }
        Ok(())
    }

    /// Gives the edges into one block their arguments.
    fn pass_arguments(&mut self, phis: &[Phi]) -> Result<()> {
        let block = phis[0].block;
        let Label { ways_in, last_edge: mut edge, .. } = self.flow.labels[block];
        if let Some(phi) = phis.iter().find(|phi| phi.entries.len() != ways_in as usize) {
            let message =
                format_args!("this `phi` has {} entries, but {ways_in} branches lead here", phi.entries.len());
            return Err(invalid(phi.at, message));
        }
        let (params, mut predecessors) = (self.function.blocks[block].params.len as usize, 0);
        while let Some(&Link { source, previous }) = self.flow.links.get(edge) {
            self.spend(params)?;
            self.function.edges[edge].args = self.function.lists.add(std::iter::repeat_n(Value::NONE, params));
            self.flow.labels[source] = Label { successor: block, edge, entry: 0, ..self.flow.labels[source] };
            (edge, predecessors) = (previous, predecessors + 1);
        }
        for phi in phis {
            let mut missing = predecessors;
            for index in phi.entries.clone() {
                let Entry { source, operand, ref text } = self.flow.entries[index];
                let label = &mut self.flow.labels[source];
                if label.successor != block {
                    return Err(invalid(text.start, "the block of this entry does not branch to the `phi`"));
                }
                let (edge, earlier) = (label.edge, std::mem::replace(&mut label.entry, index as u32 + 1) as usize);
                if earlier > phi.entries.start {
                    if self.text_of(text) != self.text_of(&self.flow.entries[earlier - 1].text) {
                        return Err(invalid(text.start, "this `phi` has another value for the same block"));
                    }
                    continue;
                }
                missing -= 1;
                let (args, first) = (self.function.edges[edge].args, phi.first_param as usize);
                if operand.ty.core().is_some() {
                    self.function.lists[args][first] = operand.value;
                } else {
                    let parts = self.parts_of(operand)?;
                    self.function.lists[args][first..][..parts.len()].copy_from_slice(&parts);
                }
            }
            if missing > 0 {
                return Err(invalid(phi.at, "this `phi` has no entry for one of the blocks that branch here"));
            }
        }
        Ok(())
    }

    fn text_of(&self, text: &Range<u32>) -> &[u8] {
        self.lexer.moved_to(text.start).rest()[..text.len()].trim_ascii()
    }

    /// Checks that the blocks whose addresses have been taken exist.
    fn check_labels(&mut self) -> Result<()> {
        let labels = self.labels.get(&self.function.symbol).into_iter().flatten();
        let missing =
            labels.filter(|&(name, _)| self.locals.block(name.clone()).is_none_or(|block| block == Block::ENTRY));
        match missing.filter_map(|(_, &label)| self.module.declarations.symbols[label].origin).min() {
            Some(at) => Err(invalid(at, format_args!("{} is not a block that can be branched to", self.name_at(at)))),
            None => Ok(()),
        }
    }

    /// Turns several `indirectbr` into switches. The core allows one, and sharing it would break dominance.
    /// Each label becomes the function's address plus a number of its own.
    fn number_labels(&mut self) {
        let (owner, symbols) = (self.function.symbol, &mut self.module.declarations.symbols);
        let mut labels: Vec<_> =
            self.labels.get(&owner).into_iter().flat_map(|labels| labels.values().copied()).collect();
        labels.sort_unstable();
        for (number, &label) in (0..).zip(&labels) {
            symbols[label].definition = Definition::Alias(owner, number);
        }
        for index in 0..self.flow.indirect.len() {
            self.block = self.flow.indirect[index];
            let exit = self.function.blocks[self.block].exit;
            let cases = &mut self.function.cases[exit.list.range()];
            cases
                .iter_mut()
                .for_each(|case| case.key = labels.partition_point(|label| i64::from(label.raw()) < case.key) as i64);
            cases.sort_unstable_by_key(|case| case.key);
            let mut cursor = self.cursor();
            let base = cursor.symbol_address(labels[0], 0);
            let [address, base] = [exit.value, base].map(|address| cursor.convert(Op::Bitcast, Type::WORD, address));
            let value = cursor.binary(Op::Sub, address, base);
            self.function.blocks[self.block].exit = Exit { kind: ExitKind::Switch, value, ..exit };
        }
    }
}
