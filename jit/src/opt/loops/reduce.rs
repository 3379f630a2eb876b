//! Strength reduction: each stream of accesses gets a pointer that steps, and an exit test moves to one of those.
//!
//! A pointer costs an addition in each iteration, as Zba's scaled addition does, so most streams only pay when the
//! counter dies with them. Each plan is therefore tried on the use counts first: all of a counter's streams with its
//! exit test, then all without the test, then each alone.

use super::edges::evict;
use super::induction::{Counter, Induction};
use super::limit::Limit;
use super::linear::{Linear, Writer};
use super::stream::{Stream, StreamSet, Streams, indices};
use super::uses::{INSTRUCTION, Uses};
use crate::ir::{Access, Block, Condition, Cursor, Extension, Function, Node, Op, Type, Value};
use crate::opt::edit::retain_params;

/// The most new pointers in a loop.
const MAX_POINTERS: usize = 12;
/// The same for one that makes calls, across which few registers live.
const MAX_POINTERS_WITH_CALLS: usize = 2;
/// A pointer with a larger step is not tested.
const MAX_STEP: u64 = 1 << 20;

#[derive(Default)]
pub struct Reducer {
    blocks: Vec<(Block, bool)>,
    streams: Streams,
    /// The steps and gaps that have been computed before the loop.
    strides: Vec<(Linear, Value)>,
    /// For each stream with a new address, that value and its distance from the stream's first access.
    addresses: Vec<(Value, i64)>,
    dead: Vec<Value>,
}

struct Reduction<'a> {
    function: &'a mut Function,
    induction: &'a Induction<'a>,
    uses: &'a mut Uses,
    tables: &'a mut Reducer,
    /// The streams that have been given addresses.
    done: StreamSet,
    pointers: usize,
}

impl Reducer {
    /// Reduces one loop, and gives whether that changed it. New invariants go to the end of the block before it.
    pub fn run(&mut self, function: &mut Function, induction: &Induction, uses: &mut Uses) -> bool {
        let (shape, nodes) = (induction.shape, function.nodes.len());
        shape.own_blocks(function, induction.cfg, &mut self.blocks);
        self.streams.find(function, induction, &self.blocks);
        if self.streams.all.is_empty() {
            return false;
        }
        self.blocks.iter().for_each(|&(block, always)| uses.always[block] = always);
        self.strides.clear();
        self.dead.clear();
        self.addresses.resize(self.streams.all.len(), (Value::NONE, 0));
        let mut reduction = Reduction { function, induction, uses, tables: self, done: 0, pointers: 0 };
        induction.counters.iter().for_each(|&counter| reduction.reduce_counter(counter));
        let changed = function.nodes.len() > nodes;
        if changed {
            self.blocks.iter().for_each(|&(block, _)| evict(function, block));
            retain_params(function, shape.header, &[shape.entry, shape.latch], |_, param, _| {
                !self.dead.contains(&param)
            });
        }
        changed
    }
}

impl Reduction<'_> {
    fn reduce_counter(&mut self, counter: Counter) {
        let (mut family, mut others) = (0, 0);
        for (index, stream) in self.tables.streams.all.iter().enumerate() {
            match stream.pointer {
                Some(pointer) => others |= StreamSet::from(pointer.param != counter.param) << index,
                None => family |= StreamSet::from(counter.occurs_in(&stream.linear)) << index,
            }
        }
        family &= !self.done;
        if family | others != 0
            && let Some(limit) = self.find_limit(counter)
            && let Some(tested) = self.choose_tested(&limit, family | others)
            && self.try_plan(counter, family, Some(&limit))
        {
            return self.replace_test(&limit, tested);
        }
        if family != 0 && !self.try_plan(counter, family, None) && family.count_ones() > 1 {
            indices(family).for_each(|index| _ = self.try_plan(counter, 1 << index, None));
        }
    }

    /// The last exit that depends on `counter`.
    fn find_limit(&self, counter: Counter) -> Option<Limit> {
        let (function, induction) = (&*self.function, self.induction);
        let depends =
            |value| induction.expand(function, value, Extension::None).is_some_and(|sum| counter.occurs_in(&sum));
        Limit::candidates(function, induction, &self.tables.blocks)
            .filter(|(_, test)| {
                test.args[..2].iter().any(|&side| !induction.is_invariant(function, side) && depends(side))
            })
            .find_map(|(block, _)| Limit::of(function, induction, block))
    }

    /// A stream whose pointer can stand in for the counter in its exit test.
    fn choose_tested(&self, limit: &Limit, among: StreamSet) -> Option<usize> {
        let (streams, cfg, region) = (&self.tables.streams, self.induction.cfg, self.induction.shape.region);
        let leaves = |block| self.function.successors(block).any(|next| !cfg.contains(region, next));
        let straight = || {
            let blocks = &self.tables.blocks;
            blocks.len() == cfg.blocks(region).len()
                && blocks.iter().all(|&(block, _)| block == limit.block || !leaves(block))
        };
        let suits = |stream: &Stream| {
            let step =
                stream.step.as_constant().filter(|step| step.unsigned_abs() <= MAX_STEP && step % limit.step == 0)?;
            // A loop that must walk the whole way cannot wrap around the address space.
            let walks = || stream.sure.is_some() && !streams.calls && straight();
            Some(if limit.overshoots {
                limit.small && self.is_proven(stream, limit) || walks()
            } else {
                limit.small || step / limit.step % 2 != 0 || walks()
            })
        };
        let cost = |stream: &Stream| (!self.is_proven(stream, limit), stream.start.terms.len());
        indices(among)
            .filter(|&index| suits(&streams.all[index]) == Some(true))
            .min_by_key(|&index| cost(&streams.all[index]))
    }

    /// Whether the stream is accessed before each test, so that its pointer is a real address there.
    fn is_proven(&self, stream: &Stream, limit: &Limit) -> bool {
        let positions = &self.induction.cfg.positions;
        stream.sure.is_some_and(|block| positions[block] <= positions[limit.block])
    }

    /// Gives the streams of `set` their addresses, if that pays together with dropping the test of `limit`.
    fn try_plan(&mut self, counter: Counter, set: StreamSet, limit: Option<&Limit>) -> bool {
        let (function, induction, uses, streams) =
            (&mut *self.function, self.induction, &mut *self.uses, &self.tables.streams);
        let pointers = self.pointers + indices(set).filter(|&index| streams.leader(index, set).is_none()).count();
        if pointers > if streams.calls { MAX_POINTERS_WITH_CALLS } else { MAX_POINTERS } {
            return false;
        }
        let members = streams.members.iter().filter(|member| set >> member.stream & 1 == 1);
        let addresses = members.map(|member| function.nodes[member.access].args[0]);
        let test = limit.map(|limit| function.blocks[limit.block].exit.value);
        let saved: i32 = addresses.chain(test).map(|value| uses.release(function, induction, value)).sum();
        let dies = uses.counts[counter.param] == 1
            && uses.counts[counter.next] == 1
            && induction.cfg.loop_of[function.homes[counter.next]] == induction.shape.region;
        let gain = saved + (i32::from(dies) - set.count_ones() as i32) * INSTRUCTION;
        if gain <= 0 || limit.is_some() && !dies {
            uses.roll_back();
            return false;
        }
        if dies {
            uses.release(function, induction, counter.next);
            self.tables.dead.push(counter.param);
        }
        uses.commit(function, induction);
        (self.pointers, self.done) = (pointers, self.done | set);
        for index in indices(set) {
            self.tables.addresses[index] = match self.tables.streams.leader(index, set) {
                Some((leader, gap)) => self.follow(index, leader, gap),
                None => self.add_pointer(index),
            };
            self.redirect(index);
        }
        true
    }

    /// The value of a step or a gap, computed once before the loop.
    fn stride(&mut self, linear: Linear) -> Value {
        let same = |known: &Linear| known.constant == linear.constant && known.is_parallel(&linear);
        if let Some(&(_, value)) = self.tables.strides.iter().find(|(known, _)| same(known)) {
            return value;
        }
        let value =
            Writer { function: self.function, block: self.induction.shape.entry.block }.sum(&linear, Type::WORD);
        self.tables.strides.push((linear, value));
        value
    }

    fn add_pointer(&mut self, index: usize) -> (Value, i64) {
        let step = self.stride(self.tables.streams.all[index].step.clone());
        let (shape, function, stream) =
            (self.induction.shape, &mut *self.function, &mut self.tables.streams.all[index]);
        let bias = stream.bias();
        stream.start.constant = stream.start.constant.wrapping_add(bias);
        let first = Writer { function, block: shape.entry.block }.sum(&stream.start, Type::Ptr);
        let param = function.add_param(shape.header, Type::Ptr);
        let next = Cursor::new(function, shape.latch.block).binary(Op::Offset, param, step);
        self.uses.catch_up(function);
        for (edge, arg) in [(shape.entry.edge, first), (shape.latch.edge, next)] {
            function.lists.push(&mut function.edges[edge].args, arg);
            self.uses.counts[arg] += 1;
        }
        stream.pointer = Some(Counter { param, first, next, step });
        (param, bias)
    }

    /// Computes a stream's address from its leader's, just before its first access.
    fn follow(&mut self, index: usize, leader: usize, gap: Linear) -> (Value, i64) {
        let ((base, bias), gap) = (self.tables.addresses[leader], self.stride(gap));
        let (function, opening) = (&mut *self.function, self.tables.streams.all[index].opening.unwrap_or_default());
        let address = Cursor::new(function, function.homes[opening]).binary(Op::Offset, base, gap);
        let body = &mut function.bodies[function.blocks[function.homes[opening]].body];
        let place = body.iter().position(|&value| value == opening).unwrap_or_default();
        body[place..].rotate_right(1);
        self.uses.catch_up(function);
        (address, bias)
    }

    fn redirect(&mut self, index: usize) {
        let (address, bias) = self.tables.addresses[index];
        for member in self.tables.streams.members.iter().filter(|member| member.stream == index) {
            let node = &mut self.function.nodes[member.access];
            node.args[0] = address;
            *node = node.with_access(Access { offset: (member.offset - bias) as i32, ..node.access() });
            self.uses.counts[address] += 1;
        }
    }

    fn replace_test(&mut self, limit: &Limit, tested: usize) {
        let (induction, stream) = (self.induction, &self.tables.streams.all[tested]);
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
        self.uses.counts[test] += 1;
    }
}
