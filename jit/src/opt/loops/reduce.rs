//! Strength reduction: linear addresses become pointers that step, and an exit test moves to one of those.
//!
//! Accesses whose addresses differ by a constant form a *stream*, which one pointer serves. A pointer costs an
//! addition in each iteration, as Zba's scaled addition does, so most streams only pay when the counter dies with
//! them. Each plan is therefore tried on the use counts first: all of a counter's streams with its exit test, then
//! all without the test, then each alone.

use super::induction::{Counter, Induction};
use super::limit::Limit;
use super::linear::{Linear, Writer};
use super::uses::{INSTRUCTION, Uses};
use crate::ir::{Access, Block, Condition, Cursor, ExitKind, Extension, Function, Node, Op, Type, Value};

/// The most new pointers in a loop.
const MAX_STREAMS: usize = 12;
/// The same for one that makes calls, across which few registers live.
const MAX_STREAMS_WITH_CALLS: usize = 2;
/// How many exits are considered for a limit.
const MAX_EXITS: usize = 4;
/// A pointer with a larger step is not tested.
const MAX_STEP: u64 = 1 << 20;

/// A set of streams, one bit each.
type Streams = u32;

struct Stream {
    /// The address of the first access.
    linear: Linear,
    /// Its value in the first iteration, or that of `pointer` once there is one.
    start: Linear,
    step: Linear,
    /// The least and the greatest distance of an access from the first.
    reach: (i64, i64),
    /// The first block that accesses it in every iteration.
    sure: Option<Block>,
    /// The counter that is its pointer, once there is one.
    pointer: Option<Counter>,
}

struct Member {
    access: Value,
    stream: usize,
    offset: i64,
}

#[derive(Default)]
pub struct Reducer {
    blocks: Vec<(Block, bool)>,
    streams: Vec<Stream>,
    members: Vec<Member>,
    calls: bool,
    /// How many edges leave the loop from its own blocks; more than one if there are inner loops.
    exits: usize,
}

struct Reduction<'a> {
    function: &'a mut Function,
    induction: &'a Induction<'a>,
    uses: &'a mut Uses,
    tables: &'a mut Reducer,
    pointers: usize,
}

impl Reducer {
    /// Reduces one loop. New invariants go to the end of the block that enters it.
    pub fn run(&mut self, function: &mut Function, induction: &Induction, uses: &mut Uses) {
        induction.shape.own_blocks(function, induction.cfg, &mut self.blocks);
        self.blocks.iter().for_each(|&(block, always)| uses.always[block] = always);
        self.find_streams(function, induction);
        if self.streams.is_empty() {
            return;
        }
        let mut reduction = Reduction { function, induction, uses, tables: self, pointers: 0 };
        induction.counters.iter().for_each(|&counter| reduction.reduce_counter(counter));
    }

    fn find_streams(&mut self, function: &Function, induction: &Induction) {
        self.streams.clear();
        self.members.clear();
        let (cfg, region) = (induction.cfg, induction.shape.region);
        (self.calls, self.exits) = (false, 2 * (cfg.blocks(region).len() - self.blocks.len()));
        for index in 0..self.blocks.len() {
            let (block, always) = self.blocks[index];
            self.exits += function.successors(block).filter(|&next| !cfg.contains(region, next)).count();
            for &value in function.body(block) {
                match function.nodes[value].op {
                    Op::Load | Op::Store => _ = self.join_stream(function, induction, value, always.then_some(block)),
                    op => self.calls |= matches!(op, Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet),
                }
            }
        }
    }

    fn join_stream(
        &mut self,
        function: &Function,
        induction: &Induction,
        access: Value,
        sure: Option<Block>,
    ) -> Option<()> {
        let node = &function.nodes[access];
        if induction.is_invariant(function, node.args[0]) {
            return None;
        }
        let mut linear = induction.expand(function, node.args[0], Extension::None)?;
        linear.constant = linear.constant.wrapping_add(node.access().offset.into());
        let distance = |stream: &Stream| linear.constant.wrapping_sub(stream.linear.constant);
        let near = |stream: &Stream| (-2040..2040).contains(&distance(stream)) && stream.linear.is_parallel(&linear);
        let index = match self.streams.iter().position(near) {
            Some(index) => index,
            None if self.streams.len() == Streams::BITS as usize => return None,
            None => {
                self.streams.push(Stream::new(function, induction, linear.clone())?);
                self.streams.len() - 1
            }
        };
        let stream = &mut self.streams[index];
        let offset = distance(stream);
        stream.reach = (stream.reach.0.min(offset), stream.reach.1.max(offset));
        stream.sure = stream.sure.or(sure);
        self.members.push(Member { access, stream: index, offset });
        Some(())
    }
}

impl Stream {
    fn new(function: &Function, induction: &Induction, linear: Linear) -> Option<Self> {
        let step = induction.step(function, &linear).filter(|step| step.as_constant() != Some(0))?;
        let pointer = match &linear.terms[..] {
            [term] if term.factor == 1 && term.times.is_none() => induction.counter(term).copied(),
            _ => None,
        };
        let pointer = pointer.filter(|counter| function.ty(counter.param) == Type::Ptr);
        let mut start = induction.start(function, &linear)?;
        if pointer.is_some() {
            let offset = i32::try_from(linear.constant).ok()?;
            start.constant = start.constant.wrapping_sub(offset.into());
        }
        Some(Self { start, linear, step, reach: (0, 0), sure: None, pointer })
    }

    /// How far its new pointer is from the first access: at the base if that saves an addition, and otherwise at
    /// the lowest access, since only offsets that are not negative compress.
    fn bias(&self) -> i64 {
        let (base, (low, high)) = (self.start.constant.wrapping_neg(), self.reach);
        if (high - 2047..=low + 2048).contains(&base) { base } else { low.max(high - 2047) }
    }
}

impl Reduction<'_> {
    fn reduce_counter(&mut self, counter: Counter) {
        let uses_counter = |stream: &Stream| {
            let mut counters = stream.linear.terms.iter().filter_map(|term| self.induction.counter(term));
            stream.pointer.is_none() && counters.any(|other| other.param == counter.param)
        };
        let streams = self.tables.streams.iter().enumerate().filter(|(_, stream)| uses_counter(stream));
        let family: Streams = streams.map(|(index, _)| 1 << index).sum();
        if let Some(limit) = self.find_limit(counter)
            && let Some(tested) = self.choose_tested(&limit, counter, family)
            && self.try_plan(counter, family, Some(&limit))
        {
            return self.replace_test(&limit, tested);
        }
        if family != 0 && !self.try_plan(counter, family, None) && family.count_ones() > 1 {
            for index in indices(family) {
                self.try_plan(counter, 1 << index, None);
            }
        }
    }

    /// The last exit that depends on `counter`.
    fn find_limit(&self, counter: Counter) -> Option<Limit> {
        let (function, induction) = (&*self.function, self.induction);
        let (cfg, region) = (induction.cfg, induction.shape.region);
        let exits = self.tables.blocks.iter().rev().filter(|&&(block, always)| {
            always
                && function.blocks[block].exit.kind == ExitKind::Branch
                && function.successors(block).any(|next| !cfg.contains(region, next))
        });
        exits.take(MAX_EXITS).filter_map(|&(block, _)| Limit::of(function, induction, block)).find(|limit| {
            let linear = induction.expand(function, limit.moving, Extension::None).unwrap_or_default();
            linear.terms.iter().any(|term| induction.counter(term).is_some_and(|other| other.param == counter.param))
        })
    }

    /// A stream whose pointer can stand in for the counter in its exit test.
    fn choose_tested(&self, limit: &Limit, counter: Counter, family: Streams) -> Option<usize> {
        let suits = |&(index, stream): &(usize, &Stream)| {
            let present = family >> index & 1 == 1 || stream.pointer.is_some_and(|own| own.param != counter.param);
            let Some(step) = stream.step.as_constant().filter(|step| step.unsigned_abs() <= MAX_STEP) else {
                return false;
            };
            // A loop that must walk the whole way cannot wrap around the address space.
            let walks = stream.sure.is_some() && self.tables.exits == 1 && !self.tables.calls;
            let faithful = if limit.overshoots {
                walks || limit.small && self.is_proven(stream, limit)
            } else {
                walks || limit.small || step / limit.step % 2 != 0
            };
            present && step % limit.step == 0 && faithful
        };
        let candidates = self.tables.streams.iter().enumerate().filter(suits);
        let cost = |stream: &Stream| (!self.is_proven(stream, limit), stream.start.terms.len());
        candidates.min_by_key(|(_, stream)| cost(stream)).map(|(index, _)| index)
    }

    /// Whether the stream is accessed before each test, so that its pointer is a real address there.
    fn is_proven(&self, stream: &Stream, limit: &Limit) -> bool {
        let positions = &self.induction.cfg.positions;
        stream.sure.is_some_and(|block| positions[block] <= positions[limit.block])
    }

    /// Gives the streams their pointers, if that pays together with dropping the test of `limit`.
    fn try_plan(&mut self, counter: Counter, streams: Streams, limit: Option<&Limit>) -> bool {
        let (function, induction, uses) = (&*self.function, self.induction, &mut *self.uses);
        let count = streams.count_ones() as usize;
        if self.pointers + count > if self.tables.calls { MAX_STREAMS_WITH_CALLS } else { MAX_STREAMS } {
            return false;
        }
        let members = self.tables.members.iter().filter(|member| streams >> member.stream & 1 == 1);
        let addresses = members.map(|member| function.nodes[member.access].args[0]);
        let test = limit.map(|limit| function.blocks[limit.block].exit.value);
        let saved: i32 = addresses.chain(test).map(|value| uses.release(function, induction, value)).sum();
        let dies = uses.counts[counter.param] == 1 && uses.counts[counter.next] == 1;
        if saved + if dies { INSTRUCTION } else { 0 } <= count as i32 * INSTRUCTION || limit.is_some() && !dies {
            uses.roll_back();
            return false;
        }
        if dies {
            uses.release(function, induction, counter.first);
            uses.release(function, induction, counter.next);
        }
        uses.commit();
        self.pointers += count;
        indices(streams).for_each(|index| self.add_pointer(index));
        true
    }

    fn add_pointer(&mut self, index: usize) {
        let (shape, function, stream) = (self.induction.shape, &mut *self.function, &mut self.tables.streams[index]);
        let bias = stream.bias();
        stream.start.constant = stream.start.constant.wrapping_add(bias);
        let mut before = Writer { function, block: shape.entry.block };
        let (first, step) = (before.sum(&stream.start, Type::Ptr), before.sum(&stream.step, Type::WORD));
        let param = function.add_param(shape.header, Type::Ptr);
        let next = Cursor::new(function, shape.latch.block).binary(Op::Offset, param, step);
        self.uses.catch_up(function);
        for (edge, arg) in [(shape.entry.edge, first), (shape.latch.edge, next)] {
            function.lists.push(&mut function.edges[edge].args, arg);
            self.uses.acquire(arg);
        }
        for member in self.tables.members.iter().filter(|member| member.stream == index) {
            let node = &mut function.nodes[member.access];
            node.args[0] = param;
            *node = node.with_access(Access { offset: (member.offset - bias) as i32, ..node.access() });
            self.uses.acquire(param);
        }
        stream.pointer = Some(Counter { param, first, next, step });
    }

    fn replace_test(&mut self, limit: &Limit, tested: usize) {
        let (induction, stream) = (self.induction, &self.tables.streams[tested]);
        let (Some(pointer), Some(step)) = (stream.pointer, stream.step.as_constant()) else { return };
        let signed = limit.signed_distance().filter(|_| self.is_proven(stream, limit));
        let (function, positions) = (&mut *self.function, &induction.cfg.positions);
        let home = function.homes[pointer.next];
        let stepped =
            induction.cfg.loop_of[home] == induction.shape.region && positions[home] <= positions[limit.block];
        let mut before = Writer { function, block: induction.shape.entry.block };
        let distance = signed.cloned().unwrap_or_else(|| limit.distance(&mut before));
        let mut length = distance.scaled(step / limit.step);
        length.constant = length.constant.wrapping_add(if stepped { step } else { 0 });
        // The end is the pointer's start plus the length, from whichever form of the start leaves less to compute.
        let starts = [Linear::of(before.function, pointer.first), stream.start.clone()];
        let ends = starts.into_iter().filter_map(|start| start.plus(1, &length));
        let end = match ends.min_by_key(|end| end.terms.len() + usize::from(end.constant != 0)) {
            Some(end) => before.sum(&end, Type::Ptr),
            None => {
                let length = before.sum(&length, Type::WORD);
                before.add(pointer.first, length)
            }
        };
        let stay = match step {
            _ if signed.is_none() && !limit.overshoots => Condition::Ne,
            1.. => Condition::Slt,
            _ => Condition::Sgt,
        };
        let condition = if limit.stays_if { stay } else { stay.inverse() };
        let moving = if stepped { pointer.next } else { pointer.param };
        let test = function.append(limit.block, Node::compare(condition, moving, end));
        function.blocks[limit.block].exit.value = test;
        self.uses.catch_up(function);
        self.uses.acquire(test);
    }
}

fn indices(streams: Streams) -> impl Iterator<Item = usize> {
    (0..(Streams::BITS - streams.leading_zeros()) as usize).filter(move |index| streams >> index & 1 == 1)
}
