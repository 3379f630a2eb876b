//! Turns the packs of one stretch into a graph, and into the tasks that ask for its values in turn.

use foldhash::HashMap;
use index_vec::IndexVec;

use super::super::body::Body;
use super::super::facts::Linear;
use super::super::graph::Graph;
use super::super::memory::{Access, Address};
use super::super::program::Phase;
use super::super::select::Task;
use super::packs::{Kind, Layout, Pack, PackData, Packs, Source, progression};
use super::scalars::{Export, Fate, Scalars};
use super::stretches::{Stretch, Stretches};
use super::{Lanes, MAX_BYTES};
use crate::ir::{self, Block, Canary, Condition, Node, Op, SlotData, Type, Value};
use crate::order::Order;

/// A value is selected in its own turn at each such height, so that no rule waits for a long chain.
const HEIGHT_STEP: u32 = 16;

/// Scalar code that goes with a stretch. It runs in its turn if its phase is the strip.
pub struct Chore {
    pub phase: Phase,
    pub turn: u32,
    /// A store, which comes before the vector code of its turn, or else the value that stands for `replaces` after it.
    pub value: Value,
    pub replaces: Value,
}

/// The addresses of the slots through which packs pass, or `Value::NONE` until they are needed.
#[derive(Clone, Copy, Default)]
pub struct Slots {
    /// For the users of its value.
    value: Value,
    /// For the arguments of a parameter.
    arguments: Value,
}

#[derive(Default)]
pub struct Translation {
    pub tasks: Vec<(u32, Task)>,
    pub chores: Vec<Chore>,
    /// The slots that the stretch reads and never writes.
    pub steady: Vec<Value>,
    /// How many scalar instructions the vector code saves.
    pub saved: usize,
}

pub struct Translator<'a> {
    pub graph: &'a mut Graph,
    pub body: &'a mut Body,
    pub stretches: &'a Stretches,
    pub packs: &'a Packs,
    pub scalars: &'a Scalars,
    pub slots: &'a mut IndexVec<Pack, Slots>,
    /// The most lanes in the function, for which every slot has room, and in this stretch, which is `vl`.
    pub room: usize,
    pub count: usize,
    pub stretch: Stretch,
    pub turn: u32,
    pub values: HashMap<Pack, Value>,
    pub result: Translation,
}

/// Memory and permutations take a truth value as a byte.
fn stored(ty: Type) -> Type {
    ty.max(Type::I8)
}

impl Translator<'_> {
    /// Takes the packs of the stretch in order.
    pub fn run(mut self, packs: &[Pack]) -> Option<Translation> {
        for &pack in packs {
            let data = &self.packs.all[pack];
            self.turn = data.place.turn;
            match data.kind {
                Kind::Argument(edge, params) => self.pass(edge, params, &data.operands[0]),
                _ => self.translate(pack, data)?,
            }
        }
        self.result.tasks.order_by_key(|(turn, task)| (*turn, task.rank()));
        (self.body.accesses.len() <= usize::from(u16::MAX)).then_some(self.result)
    }

    fn translate(&mut self, pack: Pack, data: &PackData) -> Option<()> {
        let operands: Vec<Value> = data.operands.iter().map(|source| self.source(source)).collect();
        let (ty, count) = (data.ty, data.lanes.len());
        self.result.saved += count;
        let value = match data.kind {
            Kind::Param => self.receive(pack),
            Kind::Load(layout) => {
                let address = self.address(layout);
                self.load_in_time(data, address)
            }
            Kind::Gather(offset) => match Address::of(self.graph, operands[0], offset) {
                address @ Address::Indexed { .. } => self.load_in_time(data, address),
                _ => return None,
            },
            Kind::Operation(mut node) => {
                node.args[..operands.len()].copy_from_slice(&operands);
                let value = self.graph.simplify(node);
                if self.graph.facts(value).height % HEIGHT_STEP == HEIGHT_STEP - 1 {
                    self.task(Task::Compute(value));
                }
                value
            }
            Kind::Store(layout) => {
                let (address, mask) = (self.address(layout), self.first_lanes(count));
                self.store(address, operands[0], mask, Phase::Strip);
                return Some(());
            }
            Kind::Reduction { root, start, is_ordered } => {
                self.reduce(root, start, is_ordered, operands[0], count);
                return Some(());
            }
            Kind::Argument(..) => unreachable!("it is passed"),
        };
        self.values.insert(pack, value);
        self.export(pack, ty, value);
        Some(())
    }

    fn task(&mut self, task: Task) {
        self.result.tasks.push((self.turn, task));
    }

    fn is_loop(&self) -> bool {
        self.stretches.all[self.stretch].circuit.is_some()
    }

    fn convert(&mut self, op: Op, ty: Type, value: Value) -> Value {
        if self.graph.ty(value) == ty { value } else { self.graph.simplify(Node::new(op, ty, [value])) }
    }

    fn widen(&mut self, value: Value) -> Value {
        self.convert(Op::ZExt, stored(self.graph.ty(value)), value)
    }

    /// The mask for a vector that is shorter than others in its stretch.
    fn first_lanes(&mut self, count: usize) -> Value {
        if count == self.count {
            return Value::NONE;
        }
        let indices = self.counter(Type::I8, 0, 1);
        self.graph.compare_with(Condition::Ult, indices, count as i64)
    }

    fn counter(&mut self, ty: Type, start: i64, step: i64) -> Value {
        let [start, step] = [start, step].map(|bits| self.graph.constant(ty, bits));
        self.graph.counter(Linear { start, step, assumes: 0 })
    }

    fn address(&mut self, Layout { base, offset, step }: Layout) -> Address {
        let base = self.graph.outsider(base);
        Address::Strided { start: self.graph.add_constant(base, offset), step: self.graph.word(step), assumes: 0 }
    }

    fn in_slot(&mut self, slot: Value, ty: Type) -> Address {
        Address::Strided { start: slot, step: self.graph.word(ty.bytes().into()), assumes: 0 }
    }

    /// Makes the slot at `known` if there is none yet.
    fn slot(&mut self, known: Value, ty: Type) -> Value {
        if known != Value::NONE {
            return known;
        }
        let size = (self.room as u32 * ty.bytes()).min(MAX_BYTES).next_multiple_of(Type::WORD.bytes()).into();
        let data = SlotData { size, align: Type::WORD.bytes(), canary: Canary::Exempt, ..SlotData::default() };
        let slot = self.graph.function.slots.push(data);
        self.graph.make(Node::slot_address(slot, 0))
    }

    fn slot_of(&mut self, pack: Pack, field: fn(&mut Slots) -> &mut Value) -> Value {
        let known = *field(&mut self.slots[pack]);
        let slot = self.slot(known, self.packs.all[pack].ty);
        *field(&mut self.slots[pack]) = slot;
        slot
    }

    fn load(&mut self, ty: Type, address: Address, mask: Value) -> Value {
        let (mut load, index) = (Access::new(Op::Load, ty, address, mask), self.body.accesses.len());
        load.value = self.graph.load(ty, address.start(), index, 0);
        self.body.accesses.push(load.alone(index));
        load.value
    }

    fn load_slot(&mut self, slot: Value, ty: Type) -> Value {
        let address = self.in_slot(slot, ty);
        self.load(stored(ty), address, Value::NONE)
    }

    fn load_in_time(&mut self, data: &PackData, address: Address) -> Value {
        let mask = self.first_lanes(data.lanes.len());
        let value = self.load(data.ty, address, mask);
        self.result.tasks.push((self.stretches.deadlines[data.lanes[0]], Task::Load(value)));
        value
    }

    fn store(&mut self, address: Address, value: Value, mask: Value, phase: Phase) {
        let (value, index) = (self.widen(value), self.body.accesses.len());
        let mut store = Access::new(Op::Store, self.graph.ty(value), address, mask);
        store.value = value;
        self.body.accesses.push(store.alone(index));
        self.task(Task::Compute(value));
        self.task(Task::Store(index, phase));
    }

    fn receive(&mut self, params: Pack) -> Value {
        let (slot, ty) = (self.slot_of(params, |slots| &mut slots.arguments), self.packs.all[params].ty);
        let mut value = self.load_slot(slot, ty);
        if self.is_loop() {
            let first = std::mem::replace(&mut value, self.graph.unknown(stored(ty), true));
            self.graph.mention(first);
            self.task(Task::Receive { key: params.index(), first, leaf: value });
        } else {
            // The exit's turn begins by filling slots for its edges, of which one may lead back here.
            self.result.tasks.push((self.stretches.all[self.stretch].turns.end - 2, Task::Load(value)));
        }
        self.convert(Op::Trunc, ty, value)
    }

    fn pass(&mut self, edge: ir::Edge, params: Pack, source: &Source) {
        let (slot, data) = (self.slot_of(params, |slots| &mut slots.arguments), &self.stretches.all[self.stretch]);
        let is_back = data.circuit.is_some_and(|circuit| circuit.back == edge);
        let phase = if data.circuit.is_some() { Phase::After } else { Phase::Strip };
        if !is_back && source.parts.is_empty() && (data.is_refused || self.uniform(&source.scalars).is_none()) {
            return self.fill(slot, &source.scalars, Phase::Strip);
        }
        let value = self.source(source);
        if is_back {
            let next = self.widen(value);
            self.graph.mention(next);
            self.task(Task::Compute(next));
            self.task(Task::Carry { key: params.index(), next });
        } else {
            let address = self.in_slot(slot, source.ty);
            self.store(address, value, Value::NONE, phase);
        }
    }

    fn reduce(&mut self, root: Value, start: Value, is_ordered: bool, terms: Value, count: usize) {
        let (Node { op, ty, .. }, terms, mask) =
            (self.graph.function.nodes[root], self.widen(terms), self.first_lanes(count));
        [terms, mask].into_iter().for_each(|input| self.graph.mention(input));
        let output = self.graph.unknown(if ty.is_float() { ty } else { Type::WORD }, true);
        self.task(Task::Reduce { op, is_ordered, terms, mask, start, output });
        let value = self.graph.convert(Op::Trunc, ty, output);
        self.result.chores.push(Chore { phase: Phase::Strip, turn: self.turn, value, replaces: root });
    }

    fn export(&mut self, pack: Pack, ty: Type, value: Value) {
        let phase = match self.scalars.exports[pack] {
            Export::Never => return,
            Export::Afterwards => Phase::After,
            Export::AtOnce => Phase::Strip,
        };
        let slot = self.slot_of(pack, |slots| &mut slots.value);
        let address = self.in_slot(slot, ty);
        self.store(address, value, Value::NONE, phase);
        for (index, &lane) in (0..).zip(&self.packs.all[pack].lanes) {
            if self.scalars.fates[lane] == Fate::Extracted && self.packs.owner(lane) == Some((pack, index)) {
                let access = ir::Access::aligned(ty, i32::from(index) * ty.bytes() as i32);
                let loaded = self.graph.make(Node::load(stored(ty), slot, access));
                let value = self.graph.convert(Op::Trunc, ty, loaded);
                self.result.chores.push(Chore { phase, turn: self.turn, value, replaces: lane });
            }
        }
    }

    fn source(&mut self, source: &Source) -> Value {
        let has_scalars = source.scalars.iter().any(|&lane| lane != Value::NONE);
        let mut whole = has_scalars.then(|| self.build(source.ty, &source.scalars));
        for (pack, picks) in &source.parts {
            let mut part = self.value(*pack);
            if self.graph.varies(part) && (0..).zip(picks).any(|(place, pick)| pick.is_some_and(|pick| pick != place)) {
                part = self.permute(part, picks);
            }
            if let Some(others) = whole {
                let chosen = self.integers(Type::I8, picks.iter().map(|pick| pick.is_some().into()));
                let mask = self.graph.compare_with(Condition::Ne, chosen, 0);
                part = self.graph.select(mask, part, others);
            }
            whole = Some(part);
        }
        whole.expect("a vector has lanes")
    }

    fn value(&mut self, pack: Pack) -> Value {
        if let Some(&known) = self.values.get(&pack) {
            return known;
        }
        let (slot, data) = (self.slot_of(pack, |slots| &mut slots.value), &self.packs.all[pack]);
        self.result.steady.push(slot);
        self.result.saved += if self.is_loop() { 0 } else { data.lanes.len() };
        let loaded = self.load_slot(slot, data.ty);
        let value = self.convert(Op::Trunc, data.ty, loaded);
        self.values.insert(pack, value);
        value
    }

    fn permute(&mut self, value: Value, picks: &[Option<u8>]) -> Value {
        let (ty, lanes) = (self.graph.ty(value), self.widen(value));
        let index = Type::integer(stored(ty).bits()).unwrap_or(Type::WORD);
        let indices = self.integers(index, picks.iter().map(|pick| pick.unwrap_or(0).into()));
        let permuted = self.graph.permute(lanes, indices);
        self.convert(Op::Trunc, ty, permuted)
    }

    fn integers(&mut self, ty: Type, numbers: impl Iterator<Item = i64>) -> Value {
        let lanes: Lanes = numbers.map(|number| self.graph.constant(ty, number)).collect();
        self.build(ty, &lanes)
    }

    /// The one scalar that all the lanes hold.
    fn uniform(&mut self, lanes: &[Value]) -> Option<Value> {
        let mut given = lanes.iter().filter(|&&lane| lane != Value::NONE).map(|&lane| self.graph.outsider(lane));
        given.next().filter(|&first| given.all(|lane| lane == first))
    }

    /// A vector of scalars, where `Value::NONE` stands for any.
    fn build(&mut self, ty: Type, lanes: &[Value]) -> Value {
        if let Some(scalar) = self.uniform(lanes) {
            return scalar;
        }
        if let Some(numbers) = self.constants(lanes).filter(|_| ty.is_integer() && ty != Type::I1) {
            if let Some(step) = progression(numbers.iter().copied()) {
                return self.counter(ty, numbers[0], step);
            }
            if ty != Type::I8 && numbers.iter().all(|&number| i8::try_from(number).is_ok()) {
                let bytes = self.integers(Type::I8, numbers.into_iter());
                return self.convert(Op::SExt, ty, bytes);
            }
        }
        let (slot, block) = (self.slot(Value::NONE, ty), self.stretches.all[self.stretch].block);
        let home = |lane: &Value| self.graph.function.homes.get(*lane).copied().unwrap_or(Block::NONE);
        let is_steady = self.is_loop() && lanes.iter().all(|lane| home(lane) != block);
        self.result.steady.extend(is_steady.then_some(slot));
        self.fill(slot, lanes, if is_steady { Phase::Before } else { Phase::Strip });
        let loaded = self.load_slot(slot, ty);
        self.convert(Op::Trunc, ty, loaded)
    }

    fn constants(&self, lanes: &[Value]) -> Option<Vec<i64>> {
        lanes.iter().map(|&lane| if lane == Value::NONE { Some(0) } else { self.graph.as_constant(lane) }).collect()
    }

    /// Stores scalars in a slot: constants a word at a time.
    fn fill(&mut self, slot: Value, lanes: &[Value], phase: Phase) {
        let ty = lanes.iter().find(|&&lane| lane != Value::NONE).map_or(Type::I8, |&lane| stored(self.graph.ty(lane)));
        let (ty, parts): (_, Lanes) = match self.constants(lanes) {
            Some(numbers) => {
                let join = |word: u64, &bits: &i64| word.unbounded_shl(ty.bits()) | ty.unsigned(bits);
                let words = numbers.chunks((u64::BITS / ty.bits()) as usize).map(|word| word.iter().rfold(0, join));
                (Type::WORD, words.map(|word| self.graph.word(word as i64)).collect())
            }
            None => (ty, lanes.into()),
        };
        for (index, part) in (0..).zip(parts).filter(|&(_, part)| part != Value::NONE) {
            let part = self.graph.convert(Op::ZExt, ty, part);
            let node = Node::store(slot, part, ir::Access::aligned(ty, index * ty.bytes() as i32));
            let value = self.graph.effect(node);
            self.result.chores.push(Chore { phase, turn: self.turn, value, replaces: Value::NONE });
        }
    }
}
