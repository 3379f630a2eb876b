//! A loop that only fills consecutive memory with one byte becomes a `MemSet`.
//!
//! Its block stays, and runs once as the last iteration would, for the sake of the values that are used later.

use super::edges::{evict, split};
use super::induction::{Induction, Shape};
use super::limit::Limit;
use super::linear::{Linear, Writer};
use crate::cfg::Cfg;
use crate::ir::{Block, Declarations, Definition, Extension, Flags, Function, Node, Op, Symbol, Type, Value};
use crate::opt::edit::jump;

/// The most nodes in a loop that is looked at, unused ones included.
const MAX_NODES: u32 = 16;

struct Fill {
    shape: Shape,
    store: Value,
    /// The first address.
    start: Linear,
    limit: Limit,
}

#[derive(Default)]
pub struct Filler {
    chosen: Vec<Fill>,
}

impl Filler {
    /// Finds the loops that fill, and gives how many there are.
    pub fn choose(&mut self, function: &Function, declarations: &Declarations, cfg: &Cfg) -> usize {
        self.chosen.clear();
        self.chosen.extend(super::shapes(cfg).filter_map(|shape| recognise(function, cfg, shape)));
        // This might be the very loop that a `MemSet` calls.
        let is_defined = |symbol: Symbol| !matches!(declarations.symbols[symbol].definition, Definition::External);
        if !self.chosen.is_empty() && declarations.find("memset").is_some_and(is_defined) {
            self.chosen.clear();
        }
        self.chosen.len()
    }

    /// Replaces the chosen loops. The analyses and a rewrite are then due.
    pub fn run(&self, function: &mut Function, cfg: &Cfg) {
        for Fill { shape, store, start, limit } in &self.chosen {
            let (node, counters) = (function.nodes[*store], Induction::new(function, cfg, *shape).counters);
            let size = i64::from(function.ty(node.args[1]).bytes());
            let byte =
                function.constant(node.args[1]).map_or(node.args[1], |bits| function.add_constant(Type::I8, bits));
            let block = split(function, shape.entry.edge);
            let onward = function.edges[function.blocks[block].exit.edge(0)].args;
            let mut writer = Writer { function, block };
            let distance = limit.distance(&mut writer);
            let mut length = distance.clone().scaled(size / limit.step);
            length.constant = length.constant.wrapping_add(size);
            let operands = [writer.sum(start, Type::Ptr), byte, writer.sum(&length, Type::WORD)];
            for counter in &counters {
                let step = counter.constant_step(writer.function).unwrap_or_default();
                let gone = writer.sum(&distance.clone().scaled(step / limit.step), writer.function.ty(counter.step));
                let place = writer.function.nodes[counter.param].param_index();
                writer.function.lists[onward][place] = writer.add(counter.first, gone);
            }
            function.append(block, Node::bulk(Op::MemSet, operands, [node.access().align.min(size as u32), 1]));
            function.homes[*store] = Block::NONE;
            evict(function, shape.header);
            let exit = &mut function.blocks[shape.header].exit;
            *exit = jump(exit.edge(limit.stays_if.into()));
        }
    }
}

fn recognise(function: &Function, cfg: &Cfg, shape: Shape) -> Option<Fill> {
    let data = &function.blocks[shape.header];
    if shape.latch.block != shape.header || data.body.len > MAX_NODES {
        return None;
    }
    let mut accesses = function.body(shape.header).iter().filter(|&&value| !function.nodes[value].op.is_pure());
    let (Some(&store), None) = (accesses.next(), accesses.next()) else { return None };
    let node =
        Some(&function.nodes[store]).filter(|node| node.op == Op::Store && !node.flags.contains(Flags::VOLATILE))?;
    let (induction, stored) = (Induction::new(function, cfg, shape), node.args[1]);
    let ty = function.ty(stored);
    let repeats = |bits: i64| bits == ty.wrap(i64::from_le_bytes([bits as u8; 8]));
    let is_byte =
        ty == Type::I8 && induction.is_invariant(function, stored) || function.constant(stored).is_some_and(repeats);
    if !is_byte || induction.counters.len() != data.params.len as usize {
        return None;
    }
    Limit::candidates(function, &induction, &[(shape.header, true)]).next()?;
    let limit = Limit::of(function, &induction, shape.header).filter(|limit| !limit.overshoots)?;
    let mut address = induction.expand(function, node.args[0], Extension::None)?;
    address.constant = address.constant.wrapping_add(node.access().offset.into());
    let step = induction.step(function, &address)?.as_constant().filter(|&step| step == ty.bytes().into())?;
    let mut steps = induction.counters.iter().map(|counter| counter.constant_step(function)).chain([Some(step)]);
    let in_step = steps.all(|step| step.is_some_and(|step| step.checked_rem(limit.step) == Some(0)));
    in_step.then_some(Fill { shape, store, start: induction.start(function, &address)?, limit })
}
