//! A loop's linear accesses, grouped into *streams*: those whose addresses differ by a small constant.

use super::induction::{Counter, Induction};
use super::linear::Linear;
use crate::ir::{Block, Extension, Function, Op, Type, Value};

/// A set of streams, one bit each.
pub type StreamSet = u32;

/// How far an access may be from the first of its stream.
const REACH: i64 = 2040;
/// How many earlier accesses are searched for the same address, and streams for a leader.
const LOOK_BACK: usize = 4;
/// Into how many equal gaps streams may divide a step, as they do in an unrolled loop.
const GAPS: std::ops::RangeInclusive<i64> = 3..=32;

pub struct Stream {
    /// The address of the first access.
    pub linear: Linear,
    /// Its value in the first iteration, or that of `pointer` once there is one.
    pub start: Linear,
    pub step: Linear,
    /// The least and the greatest distance of an access from the first.
    reach: (i64, i64),
    /// The first access, if every iteration makes it.
    pub opening: Option<Value>,
    /// The first block that accesses it in every iteration.
    pub sure: Option<Block>,
    /// The counter that is its pointer, once there is one.
    pub pointer: Option<Counter>,
}

pub struct Member {
    pub access: Value,
    pub stream: usize,
    /// From the first access of the stream.
    pub offset: i64,
}

#[derive(Default)]
pub struct Streams {
    pub all: Vec<Stream>,
    pub members: Vec<Member>,
    /// Whether the loop's own blocks make calls.
    pub calls: bool,
}

impl Streams {
    /// Takes the loop's own blocks, each with whether it always runs.
    pub fn find(&mut self, function: &Function, induction: &Induction, blocks: &[(Block, bool)]) {
        self.all.clear();
        self.members.clear();
        self.calls = false;
        for &(block, always) in blocks {
            for &value in function.body(block) {
                match function.nodes[value].op {
                    Op::Load | Op::Store => _ = self.join(function, induction, value, always),
                    op => self.calls |= matches!(op, Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet),
                }
            }
        }
    }

    fn join(&mut self, function: &Function, induction: &Induction, access: Value, always: bool) -> Option<()> {
        let (address, own) = (function.nodes[access].args[0], i64::from(function.nodes[access].access().offset));
        let computed = matches!(function.nodes[address].op, Op::Offset | Op::Param);
        if !computed || induction.is_invariant(function, address) {
            return None;
        }
        let known = self.members.iter().rev().take(LOOK_BACK).find_map(|member| {
            let node = &function.nodes[member.access];
            let offset = member.offset + own - i64::from(node.access().offset);
            (node.args[0] == address && offset.abs() < REACH).then_some((member.stream, offset))
        });
        let (index, offset) = match known {
            Some(place) => place,
            None => {
                let mut linear = induction.expand(function, address, Extension::None)?;
                linear.constant = linear.constant.wrapping_add(own);
                self.place_of(function, induction, linear, always.then_some(access))?
            }
        };
        let stream = &mut self.all[index];
        stream.reach = (stream.reach.0.min(offset), stream.reach.1.max(offset));
        stream.sure = stream.sure.or(always.then(|| function.homes[access]));
        self.members.push(Member { access, stream: index, offset });
        Some(())
    }

    /// The stream of an address, which may be a new one, and the offset in it.
    fn place_of(
        &mut self,
        function: &Function,
        induction: &Induction,
        linear: Linear,
        opening: Option<Value>,
    ) -> Option<(usize, i64)> {
        for (index, stream) in self.all.iter().enumerate() {
            let offset = linear.constant.wrapping_sub(stream.linear.constant);
            if (-REACH..REACH).contains(&offset) && stream.linear.is_parallel(&linear) {
                return Some((index, offset));
            }
        }
        if self.all.len() == StreamSet::BITS as usize {
            return None;
        }
        let step = induction.step(function, &linear).filter(|step| step.as_constant() != Some(0))?;
        let pointer = match &linear.terms[..] {
            [term] if term.factor == 1 && term.times.is_none() => induction.counter(term).copied(),
            _ => None,
        };
        let pointer = pointer.filter(|counter| function.ty(counter.param) == Type::Ptr);
        let mut start = induction.start(function, &linear)?;
        if pointer.is_some() {
            start.constant = start.constant.wrapping_sub(i32::try_from(linear.constant).ok()?.into());
        }
        self.all.push(Stream { linear, start, step, reach: (0, 0), opening, sure: None, pointer });
        Some((self.all.len() - 1, 0))
    }

    /// An earlier stream of `set` from which this one is a fraction of their variable step away, and that gap.
    /// A run of such streams needs two registers, where each would otherwise have its own.
    pub fn leader(&self, index: usize, set: StreamSet) -> Option<(usize, Linear)> {
        let stream = &self.all[index];
        let whole = stream.step.terms.first().filter(|_| stream.opening.is_some())?;
        indices(set & ((1 << index) - 1)).rev().take(LOOK_BACK).find_map(|earlier| {
            let leader = Some(&self.all[earlier]).filter(|leader| leader.opening.is_some())?;
            let gap = stream.linear.clone().plus(-1, &leader.linear)?;
            let part = gap.terms.iter().find(|term| (term.atom, term.times) == (whole.atom, whole.times))?;
            let gaps = whole.factor.checked_div(part.factor).filter(|gaps| GAPS.contains(gaps))?;
            gap.clone().scaled(gaps).is_parallel(&stream.step).then_some((earlier, gap))
        })
    }
}

impl Stream {
    /// How far its new pointer is from the first access: at the base if that saves an addition, and otherwise at
    /// the lowest access, since only offsets that are not negative compress.
    pub fn bias(&self) -> i64 {
        let (base, (low, high)) = (self.start.constant.wrapping_neg(), self.reach);
        if (high - 2047..=low + 2048).contains(&base) { base } else { low.max(high - 2047) }
    }
}

pub fn indices(set: StreamSet) -> impl DoubleEndedIterator<Item = usize> {
    (0..(StreamSet::BITS - set.leading_zeros()) as usize).filter(move |index| set >> index & 1 == 1)
}
