//! Loads and stores: reusing what memory is known to hold, and dropping a store that is overwritten unread.
//!
//! Every write, and every join of different writes, makes a new *state* that points to those before it. An access
//! leaves a record of its location, its value and its state. A later load may take that value if the record's block
//! dominates it and a short search back to the record's state meets no write that overlaps.

use index_vec::IndexVec;

use super::Walk;
use super::numbers::mix;
use crate::cfg::{Cfg, Loop};
use crate::index::Table;
use crate::ir::{Block, Flags, Function, Node, Op, Span, Type, Value};
use crate::opt::alias::{Base, Location, Writes};

index_types! {
    struct State = "state";
    struct RecordId = "record";
}

/// How many writes one search may pass.
const MAX_WRITES: usize = 48;
/// How many records of one bucket are looked at.
const MAX_RECORDS: usize = 6;

/// How many stores, and how many nodes back, one is dropped when its bytes are overwritten.
const MAX_UNREAD: usize = 8;
const MAX_DISTANCE: usize = 256;

#[derive(Clone, Copy)]
enum Cause {
    /// Anything may have changed.
    Unknown,
    Write(Value, State),
    /// The states in this span of `Memory::joined` meet, at the header of a loop unless that is the root.
    Join(Span, Loop),
}

#[derive(Clone, Copy)]
struct StateData {
    cause: Cause,
    /// The newest unknown state on any path here: no search gets past it.
    barrier: State,
    /// The last search that came by.
    search: u32,
}

#[derive(Clone, Copy)]
struct Record {
    location: Location,
    value: Value,
    block: Block,
    state: State,
    older: RecordId,
}

/// What a loop writes.
#[derive(Clone, Copy)]
enum LoopWrites {
    Unexamined,
    /// A span of `Memory::loop_writes`.
    Only(Span),
    Anything,
}

#[derive(Default)]
pub struct Memory {
    states: IndexVec<State, StateData>,
    current: State,
    /// The state at the end of each visited block.
    ends: IndexVec<Block, State>,
    joined: Vec<State>,
    records: IndexVec<RecordId, Record>,
    buckets: Vec<RecordId>,
    loops: IndexVec<Loop, LoopWrites>,
    loop_writes: Vec<Value>,
    /// The last stores of the current block that nothing can have read yet.
    unread: Vec<(Location, Value)>,
    searches: u32,
    pending: Vec<State>,
}

impl Memory {
    pub fn clear(&mut self, function: &Function, cfg: &Cfg) {
        self.states.clear();
        self.ends.reset(function.blocks.len(), State::NONE);
        self.joined.clear();
        self.records.clear();
        self.buckets.reset((function.nodes.len() / 4).next_power_of_two().min(1024), RecordId::NONE);
        self.loops.reset(cfg.loops.len(), LoopWrites::Unexamined);
        self.loop_writes.clear();
        self.searches = 0;
    }

    #[inline]
    pub fn leave(&mut self, block: Block) {
        self.ends[block] = self.current;
        self.unread.clear();
    }

    /// Starts a block that only `block` leads to.
    #[inline]
    pub fn follow(&mut self, block: Block) {
        self.current = self.ends[block];
    }

    #[inline]
    fn advance(&mut self, cause: Cause, barrier: State) {
        self.current = self.states.push(StateData { cause, barrier, search: 0 });
    }

    #[inline]
    fn forget(&mut self) {
        self.advance(Cause::Unknown, self.states.next_idx());
    }

    #[inline]
    fn write(&mut self, value: Value) {
        self.advance(Cause::Write(value, self.current), self.states[self.current].barrier);
    }

    #[inline]
    fn bucket(&self, location: &Location) -> usize {
        let base = match location.base {
            Base::Value(value) => value.raw(),
            Base::Slot(slot) => !slot.raw(),
            Base::Symbol(symbol) => symbol.raw() ^ 1 << 30,
        };
        mix(location.offset as u64, base.into()) & (self.buckets.len() - 1)
    }

    #[inline]
    fn record(&mut self, location: Location, value: Value, block: Block, state: State) {
        let bucket = self.bucket(&location);
        self.buckets[bucket] = self.records.push(Record { location, value, block, state, older: self.buckets[bucket] });
    }
}

impl Walk<'_> {
    /// Finds the state at the start of the current block. The first `visited` entries lead forwards.
    #[inline]
    pub(super) fn merge_memory(&mut self, visited: usize) {
        let (memory, entries) = (&mut self.tables.memory, &self.tables.entries);
        let region = if visited == entries.len() { Loop::ROOT } else { self.cfg.loop_of[self.block] };
        let data = &self.cfg.loops[region];
        if visited == 0 || visited < entries.len() && !(data.natural && data.header == self.block) {
            return memory.forget();
        }
        memory.current = memory.ends[entries[0].block];
        if region == Loop::ROOT && entries[1..].iter().all(|from| memory.ends[from.block] == memory.current) {
            return;
        }
        let start = memory.joined.len();
        memory.joined.extend(entries[..visited].iter().map(|from| memory.ends[from.block]));
        let barrier = memory.joined[start..].iter().map(|&state| memory.states[state].barrier).max();
        memory.advance(Cause::Join(Span::new(start..memory.joined.len()), region), barrier.unwrap_or_default());
    }

    /// Keeps a node that is not pure, and notes what it writes.
    #[inline]
    pub(super) fn effect(&mut self, node: Node, name: Value) -> Value {
        let value = self.place(node, name, self.block);
        if !self.context.naive {
            return value;
        }
        self.may_stop();
        self.tables.memory.unread.clear();
        match self.context.writes(self.function, value) {
            Writes::Nothing => {}
            Writes::Location => self.tables.memory.write(value),
            Writes::Anything => self.tables.memory.forget(),
        }
        value
    }

    pub(super) fn load(&mut self, mut node: Node, name: Value) -> Value {
        self.absorb_offset(&mut node);
        if node.flags.contains(Flags::VOLATILE) {
            return self.effect(node, name);
        }
        let location = Location::of(self.function, &node);
        if let Base::Symbol(symbol) = location.base
            && let Some(value) = self.read_constant(symbol, location.offset, node.ty)
        {
            return value;
        }
        if !self.context.naive {
            return self.place(node, name, self.block);
        }
        if let Some(value) = self.recall(&location, |_| true).and_then(|held| self.low_part(held, node.ty)) {
            return value;
        }
        let home = self.home_of_load(
            node.args[0],
            |walk| location.is_in_bounds(walk.function, walk.context.declarations),
            |walk, preheader| walk.is_unchanged(&location, walk.tables.memory.ends[preheader]),
        );
        let value = self.place(node, name, home);
        let memory = &mut self.tables.memory;
        memory.unread.retain(|(written, _)| !written.may_overlap(&location, self.function, self.context.declarations));
        memory.record(location, value, home, if home == self.block { memory.current } else { memory.ends[home] });
        value
    }

    pub(super) fn store(&mut self, mut node: Node, name: Value) -> Value {
        self.absorb_offset(&mut node);
        if node.flags.contains(Flags::VOLATILE) || !self.context.naive {
            return self.effect(node, name);
        }
        let (location, stored) = (Location::of(self.function, &node), node.args[1]);
        if self.recall(&location, |held| held == stored).is_some() {
            return Value::NONE;
        }
        let value = self.place(node, name, self.block);
        let memory = &mut self.tables.memory;
        if let Some(index) = memory.unread.iter().position(|(written, _)| *written == location) {
            let (_, dead) = memory.unread.remove(index);
            let near = self.tables.body.iter().rev().take(MAX_DISTANCE).position(|&kept| kept == dead);
            if let Some(distance) = near {
                self.tables.body.remove(self.tables.body.len() - 1 - distance);
            }
        } else if memory.unread.len() == MAX_UNREAD {
            memory.unread.remove(0);
        }
        memory.unread.push((location, value));
        memory.write(value);
        memory.record(location, stored, self.block, memory.current);
        value
    }

    /// A value that memory holds from the start of `location` on, if it is `wanted`.
    #[inline]
    fn recall(&mut self, location: &Location, wanted: impl Fn(Value) -> bool) -> Option<Value> {
        let memory = &self.tables.memory;
        let barrier = memory.states[memory.current].barrier;
        let mut next = memory.buckets[memory.bucket(location)];
        for _ in 0..MAX_RECORDS {
            let record = memory.records.get(next).filter(|record| record.state >= barrier)?;
            if (record.location.base, record.location.offset) == (location.base, location.offset)
                && self.dominators.dominates(record.block, self.block)
            {
                let Record { value, state, .. } = *record;
                let fits = record.location.size >= location.size && wanted(value);
                return (fits && self.is_unchanged(location, state)).then_some(value);
            }
            next = record.older;
        }
        None
    }

    /// The first bytes of `held` as a `ty`, if one conversion gives them.
    fn low_part(&mut self, held: Value, ty: Type) -> Option<Value> {
        match self.ty(held) {
            from if from == ty => Some(held),
            from if from.is_integer() && ty.is_integer() => Some(self.convert(Op::Trunc, ty, held)),
            from if from.bits() == ty.bits() && (from.is_integer() || ty.is_integer()) => {
                Some(self.convert(Op::Bitcast, ty, held))
            }
            _ => None,
        }
    }

    /// Whether `location` still holds what it did in `since`, a state that every path here has passed.
    fn is_unchanged(&mut self, location: &Location, since: State) -> bool {
        let memory = &mut self.tables.memory;
        if memory.states[memory.current].barrier > since {
            return false;
        }
        if memory.current == since || location.is_read_only(self.function, self.context.declarations) {
            return true;
        }
        memory.searches += 1;
        memory.pending.clear();
        memory.pending.push(memory.current);
        let mut steps = 0;
        while let Some(state) = self.tables.memory.pending.pop() {
            let memory = &mut self.tables.memory;
            if state <= since || std::mem::replace(&mut memory.states[state].search, memory.searches) == memory.searches
            {
                continue;
            }
            let clear = match memory.states[state].cause {
                Cause::Unknown => false,
                Cause::Write(write, before) => {
                    steps += 1;
                    memory.pending.push(before);
                    !self.overwrites(write, location)
                }
                Cause::Join(states, _) if states.len as usize > MAX_WRITES => false,
                Cause::Join(states, region) => {
                    steps += states.len as usize;
                    memory.pending.extend_from_slice(&memory.joined[states.range()]);
                    region == Loop::ROOT || self.loop_preserves(region, location)
                }
            };
            if !clear || steps > MAX_WRITES {
                return false;
            }
        }
        true
    }

    fn overwrites(&self, write: Value, location: &Location) -> bool {
        let written = Location::of(self.function, &self.function.nodes[write]);
        written.may_overlap(location, self.function, self.context.declarations)
    }

    fn loop_preserves(&mut self, region: Loop, location: &Location) -> bool {
        if matches!(self.tables.memory.loops[region], LoopWrites::Unexamined) {
            self.tables.memory.loops[region] = self.examine_loop(region);
        }
        let memory = &self.tables.memory;
        matches!(memory.loops[region], LoopWrites::Only(writes)
            if !memory.loop_writes[writes.range()].iter().any(|&write| self.overwrites(write, location)))
    }

    fn examine_loop(&mut self, region: Loop) -> LoopWrites {
        let writes = &mut self.tables.memory.loop_writes;
        let start = writes.len();
        for &value in self.cfg.blocks(region).iter().flat_map(|&block| self.function.body(block)) {
            match self.context.writes(self.function, value) {
                Writes::Nothing => {}
                Writes::Location if writes.len() - start < MAX_WRITES => writes.push(value),
                _ => return LoopWrites::Anything,
            }
        }
        LoopWrites::Only(Span::new(start..writes.len()))
    }
}
