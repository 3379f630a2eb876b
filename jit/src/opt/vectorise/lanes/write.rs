//! Selects each stretch, and weaves its vector instructions in among the scalar nodes.

use index_vec::{IndexVec, index_vec};

use super::super::Vectoriser;
use super::super::emit::Emitter;
use super::super::graph::Outsiders;
use super::super::program::{Input, Phase, Register, Step};
use super::super::select::Selector;
use super::LEAST_BYTES;
use super::packs::{Kind, Pack, Packs};
use super::scalars::{Fate, Scalars};
use super::stretches::{Stretch, Stretches};
use super::translate::{Chore, Slots, Translation, Translator};
use crate::cfg::Cfg;
use crate::ir::{Block, Cursor, Edge, Function, Op, Value};
use crate::machine::VectorOp;
use crate::opt::edit::update_operands;
use crate::order::Order;

/// How many registers may hold what a loop would otherwise make again in each iteration.
const MAX_HOISTED: u32 = 14;
/// The instructions that set `vl`.
const SETUP: usize = 2;

pub struct Writer<'a> {
    vectoriser: &'a mut Vectoriser,
    cfg: &'a Cfg,
    stretches: &'a Stretches,
    packs: &'a Packs,
    scalars: &'a Scalars,
    slots: IndexVec<Pack, Slots>,
    room: usize,
    /// The nodes that the current block had.
    nodes: Vec<Value>,
    replacements: IndexVec<Value, Value>,
    /// For each edge that has been split, the one that now passes its arguments.
    onward: IndexVec<Edge, Edge>,
}

impl<'a> Writer<'a> {
    pub fn new(
        vectoriser: &'a mut Vectoriser,
        cfg: &'a Cfg,
        stretches: &'a Stretches,
        packs: &'a Packs,
        scalars: &'a Scalars,
    ) -> Self {
        let slots = index_vec![Slots::default(); packs.all.len()];
        let room = packs.all.iter().map(|pack| pack.lanes.len()).max().unwrap_or(0);
        let function = &vectoriser.graph.function;
        let (nodes, replacements, onward) =
            (Default::default(), function.nodes.indices().collect(), function.edges.indices().collect());
        Self { vectoriser, cfg, stretches, packs, scalars, slots, room, nodes, replacements, onward }
    }

    /// Gives the stretches that it refuses. If there are any, the function is left in pieces.
    pub fn run(mut self) -> Vec<Stretch> {
        let mut order: Vec<Pack> = self.packs.all.indices().collect();
        order.order_by_key(|&pack| self.packs.all[pack].place);
        let (mut rest, mut refused, old_blocks) = (&order[..], Vec::new(), self.function().blocks.len());
        for (stretch, data) in self.stretches.all.iter_enumerated() {
            if data.turns.start == 0 {
                self.nodes = self.function().body(data.block).to_vec();
                self.function().blocks[data.block].body.len = 0;
            }
            let packs;
            (packs, rest) = rest.split_at(rest.partition_point(|&pack| self.packs.all[pack].place.stretch == stretch));
            let count = packs.iter().map(|&pack| self.packs.reach(pack)).max().unwrap_or(0);
            match self.select(stretch, packs, count) {
                Some(chores) => self.weave(stretch, count, &chores),
                None => refused.push(stretch),
            }
        }
        let function = &mut self.vectoriser.graph.function;
        for block in self.cfg.order.iter().copied().chain((old_blocks..function.blocks.len()).map(Block::new)) {
            update_operands(function, block, |_, value| self.replacements.get(value).copied().unwrap_or(value));
        }
        refused
    }

    fn function(&mut self) -> &mut Function {
        &mut self.vectoriser.graph.function
    }

    /// Makes a program whose one strip holds `count` lanes on any machine.
    fn select(&mut self, stretch: Stretch, own: &[Pack], count: usize) -> Option<Vec<Chore>> {
        let Vectoriser { graph, body, roles, program, known, .. } = self.vectoriser;
        program.clear();
        if own.is_empty() {
            return Some(Vec::new());
        }
        graph.begin(Outsiders::Sealed);
        body.accesses.clear();
        let (stretches, packs, scalars, room) = (self.stretches, self.packs, self.scalars, self.room);
        let slots = &mut self.slots;
        let (values, result) = Default::default();
        let Translation { tasks, mut chores, steady, saved } =
            Translator { graph, body, stretches, packs, scalars, slots, room, count, stretch, turn: 0, values, result }
                .run(own)?;
        body.count_uses(graph);
        Selector { graph, body, roles, program, known, length: Value::NONE, barrier: usize::MAX, depth: 0 }
            .run_tasks(&tasks)
            .ok()?;
        let grouping = (count as u32 * program.widest() / u8::BITS).div_ceil(LEAST_BYTES).next_power_of_two().ilog2();
        let data = &stretches.all[stretch];
        if data.circuit.is_some() {
            self.hoist(data.block, &steady, grouping);
        }
        let Vectoriser { program, allocator, .. } = self.vectoriser;
        allocator.run(program, grouping..=grouping).ok()?;

        let spent = program.steps(Phase::Strip).len()
            + chores.iter().filter(|chore| chore.phase == Phase::Strip).count()
            + if data.circuit.is_some() { 0 } else { SETUP };
        let only_passes = own.iter().all(|&pack| matches!(packs.all[pack].kind, Kind::Argument(..)));
        chores.order_by_key(|chore| (chore.phase, chore.turn, chore.replaces != Value::NONE));
        (only_passes || spent <= saved).then_some(chores)
    }

    /// Moves steps that give the same result in each iteration out of a loop.
    fn hoist(&mut self, block: Block, steady: &[Value], grouping: u32) {
        let Vectoriser { graph, program, .. } = self.vectoriser;
        let (widest, mut hoisted, mut taken) = (program.widest(), Vec::new(), 0);
        let is_inside = |value: Value| graph.index(value).is_none() && graph.function.homes[value] == block;
        let [before, strip, ..] = &mut program.phases;
        before.extend(strip.extract_if(.., |step: &mut Step| {
            let is_steady = match (step.op, step.input) {
                (VectorOp::Load | VectorOp::LoadStrided | VectorOp::Gather, Input::Scalar(at)) => steady.contains(&at),
                // The average needs `vxrm`, which is set within the loop.
                (VectorOp::Move, Input::Vector(_)) | (VectorOp::Aadd | VectorOp::Aaddu, _) => false,
                (_, Input::Scalar(value)) => !graph.depends_on(value, is_inside),
                _ => true,
            };
            let is_plain = step.result != Register::NONE && step.tied == Register::NONE;
            let moves =
                is_steady && is_plain && taken < MAX_HOISTED && step.reads().all(|read| hoisted.contains(&read));
            if moves {
                taken += ((program.registers[step.result].bits << grouping) / widest).max(1);
                hoisted.push(step.result);
            }
            moves
        }));
    }

    /// Puts a new block on an edge.
    fn split(&mut self, edge: Edge) -> Block {
        let last = self.onward[edge];
        let function = self.function();
        let (block, target) = (function.add_block(), function.edges[last].target);
        let args = function.args(last).to_vec();
        Cursor::new(function, block).jump(target, &args);
        (function.edges[last].target, function.edges[last].args) = (block, Default::default());
        let next = function.blocks[block].exit.edge(0);
        self.onward[edge] = next;
        block
    }

    fn weave(&mut self, stretch: Stretch, count: usize, mut chores: &[Chore]) {
        let data = &self.stretches.all[stretch];
        let around = data
            .circuit
            .filter(|_| count > 0 && !data.is_refused)
            .map(|circuit| [circuit.entry, circuit.out].map(|edge| self.split(edge)));
        let Vectoriser { graph, program, .. } = self.vectoriser;
        let count = if count > 0 { graph.word(count as i64) } else { Value::NONE };
        let mut emitter = Emitter::new(graph, program, data.block);
        let mut attend = |emitter: &mut Emitter, is_due: &dyn Fn(&Chore) -> bool| {
            while let Some(chore) = chores.first().filter(|chore| is_due(chore)) {
                emitter.place(chore.value);
                if chore.replaces != Value::NONE {
                    self.replacements[chore.replaces] = chore.value;
                }
                chores = &chores[1..];
            }
        };
        let strip = program.steps(Phase::Strip);
        if let Some([before, _]) = around {
            emitter.move_to(before);
            attend(&mut emitter, &|chore| chore.phase == Phase::Before);
            emitter.open(
                if program.steps(Phase::Before).is_empty() { strip } else { program.steps(Phase::Before) },
                count,
            );
            emitter.steps(program.steps(Phase::Before), usize::MAX);
            emitter.suit(strip);
            emitter.move_to(data.block);
        }
        let mut done = 0;
        for turn in data.turns.clone() {
            attend(&mut emitter, &|chore| {
                (chore.phase, chore.turn, chore.replaces) == (Phase::Strip, turn, Value::NONE)
            });
            let due = strip[done..].iter().take_while(|step| step.turn == turn).count();
            if done == 0 && due > 0 && around.is_none() {
                emitter.open(strip, count);
            }
            emitter.steps(&strip[done..], due);
            done += due;
            attend(&mut emitter, &|chore| (chore.phase, chore.turn) == (Phase::Strip, turn));
            if let Some(&value) = self.nodes.get((turn as usize).wrapping_sub(1)) {
                let node = emitter.graph.function.nodes[value];
                if node.op != Op::Store || self.scalars.fates[value] != Fate::Replaced {
                    emitter.append(value, node, data.block);
                }
            }
        }
        if let Some([_, after]) = around {
            emitter.suit(strip);
            emitter.move_to(after);
            emitter.steps(program.steps(Phase::After), usize::MAX);
            attend(&mut emitter, &|_| true);
        }
    }
}
