//! Stack maps. Around each call, the roots that are live across it are copied into a frame on the context's list,
//! and read back from there.
//!
//! This is done to the IR before any pass sees it. The frame escapes, so no pass can carry a root's old value, or
//! anything derived from it, past the call; and inlining, saving and printing need to know nothing of roots.

use std::mem::offset_of;

use index_vec::IndexVec;
use rvjit_abi::{CONTEXT_SYMBOL, ContextHeader, RootFrame, WORD};

use super::script::engine_slot;
use crate::cfg::Cfg;
use crate::ir::{Access, Attributes, Block, Cursor, Declarations, Function, Op, Slot, Type, Value};

/// A root variable: the address of its slot, and its type.
pub(super) type Root = (Value, Type);

/// A set of indices of roots.
type Live = Vec<u64>;

struct Mapper<'a> {
    declarations: &'a Declarations,
    roots: &'a [Root],
    index_of: IndexVec<Slot, Option<usize>>,
}

pub(super) fn list_at_calls(function: &mut Function, declarations: &Declarations, roots: &[Root]) {
    let Some(context) = roots.first().and_then(|_| declarations.find(CONTEXT_SYMBOL)) else { return };
    let mut index_of: IndexVec<Slot, Option<usize>> = function.slots.iter().map(|_| None).collect();
    roots.iter().enumerate().for_each(|(index, root)| index_of[function.nodes[root.0].slot()] = Some(index));
    let mapper = Mapper { declarations, roots, index_of };
    let mut cfg = Cfg::default();
    cfg.analyse(function);
    let live_in = mapper.liveness(function, &cfg);

    let slot = function.slots.push(engine_slot("roots"));
    let mut cursor = Cursor::new(function, Block::ENTRY);
    let list = cursor.symbol_address(context, ContextHeader::reach(offset_of!(ContextHeader, roots)).into());
    for &block in &cfg.order {
        let mut maps = Vec::new();
        mapper.walk(cursor.function, block, &live_in, |call, live| maps.push((call, live.clone())));
        let body = cursor.function.body(block).to_vec();
        (cursor.block, cursor.function.blocks[block].body) = (block, Default::default());
        // A root that some path leaves unset must not show the collector whatever was there.
        for (address, ty) in mapper.members(&live_in[block]).filter(|_| block == Block::ENTRY) {
            let null = cursor.constant(ty, 0);
            cursor.store(address, null, Access::aligned(ty, 0));
        }
        let mut rest = &body[..];
        while let [first, others @ ..] = rest {
            let results = others.iter().take_while(|&&value| cursor.function.nodes[value].op == Op::Result).count();
            let group = rest.split_off(..=results).unwrap_or_default();
            let live: Vec<Root> =
                maps.pop_if(|map| map.0 == *first).iter().flat_map(|map| mapper.members(&map.1)).collect();
            append_listing(&mut cursor, group, &live, list, slot);
        }
    }
}

/// Appends a node with its results, and has `live` in the frame `slot` at the head of `list` while it runs.
fn append_listing(cursor: &mut Cursor, group: &[Value], live: &[Root], list: Value, slot: Slot) {
    let append = |cursor: &mut Cursor| {
        let Function { bodies, blocks, .. } = cursor.function;
        group.iter().for_each(|&value| bodies.push(&mut blocks[cursor.block].body, value));
    };
    if live.is_empty() {
        return append(cursor);
    }
    let at = |offset: usize| Access::aligned(Type::WORD, offset as i32);
    let word = |index: usize| size_of::<RootFrame>() + index * WORD as usize;
    let size = &mut cursor.function.slots[slot].size;
    *size = (*size).max(word(live.len()) as u64);
    let (frame, count) = (cursor.slot_address(slot, 0), cursor.constant(Type::WORD, live.len() as i64));
    let outer = cursor.load(Type::Ptr, list, at(0));
    cursor.store(frame, outer, at(offset_of!(RootFrame, outer)));
    cursor.store(frame, count, at(offset_of!(RootFrame, count)));
    for (index, &(address, ty)) in live.iter().enumerate() {
        let value = cursor.load(ty, address, at(0));
        cursor.store(frame, value, at(word(index)));
    }
    cursor.store(list, frame, at(0));
    append(cursor);
    let outer = cursor.load(Type::Ptr, frame, at(offset_of!(RootFrame, outer)));
    for (index, &(address, ty)) in live.iter().enumerate() {
        let value = cursor.load(ty, frame, at(word(index)));
        cursor.store(address, value, at(0));
    }
    cursor.store(list, outer, at(0));
}

impl Mapper<'_> {
    /// The roots that are live at the start of each block.
    fn liveness(&self, function: &Function, cfg: &Cfg) -> IndexVec<Block, Live> {
        let mut live_in: IndexVec<Block, Live> =
            function.blocks.iter().map(|_| vec![0; self.roots.len().div_ceil(64)]).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in cfg.order.iter().rev() {
                let live = self.walk(function, block, &live_in, |_, _| {});
                changed |= live != live_in[block];
                live_in[block] = live;
            }
        }
        live_in
    }

    /// Goes backwards through a block, shows each call that may collect, and gives what is live at the start.
    fn walk(
        &self,
        function: &Function,
        block: Block,
        live_in: &IndexVec<Block, Live>,
        mut at_call: impl FnMut(Value, &Live),
    ) -> Live {
        let mut live = vec![0; self.roots.len().div_ceil(64)];
        for next in function.successors(block) {
            live.iter_mut().zip(&live_in[next]).for_each(|(word, more)| *word |= more);
        }
        for &value in function.body(block).iter().rev() {
            let op = function.nodes[value].op;
            let Some(first) = function.operands(value).first().map(|&first| &function.nodes[first]) else { continue };
            let root = (first.op == Op::Slot).then(|| self.index_of.get(first.slot()).copied().flatten()).flatten();
            let only_reads = || {
                first.op == Op::Symbol
                    && self.declarations.symbols[first.symbol()].attributes.contains(Attributes::READ_ONLY)
            };
            match (op, root) {
                (Op::Load, Some(index)) => live[index / 64] |= 1 << (index % 64),
                (Op::Store, Some(index)) => live[index / 64] &= !(1 << (index % 64)),
                (Op::Call, _) if !only_reads() => at_call(value, &live),
                _ => {}
            }
        }
        live
    }

    fn members(&self, live: &Live) -> impl Iterator<Item = Root> {
        self.roots
            .iter()
            .enumerate()
            .filter(|(index, _)| live[index / 64] >> (index % 64) & 1 != 0)
            .map(|(_, &root)| root)
    }
}
