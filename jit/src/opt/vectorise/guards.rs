//! Proves that a strip of iterations may make each access at once, or finds the conditions on which it may.
//!
//! Within a strip, all of one access happens before any of the next. That is wrong only where the later access, in
//! an earlier iteration, shares a byte with the earlier one, and one of them is a store.
//!
//! An index without known bounds is kept short of the other accesses by a *fence*, which each strip tests before it
//! changes anything.

use super::Verdict;
use super::escapes::Escapes;
use super::graph::{Graph, Widening};
use super::memory::{Access, Address};
use super::outline::Outline;
use crate::ir::{Block, Condition, Declarations, Node, Op, Type, Value};
use crate::opt::alias::{Base, Location};
use crate::order::Order;

/// With any guard, the count is below this and strides have 32 bits, so that no extent overflows.
pub const MAX_GUARDED_COUNT: i64 = 0x7fff_f000;
const MAX_PAIRS: usize = 24;
/// A dependence over fewer iterations is not worth a guard.
const LEAST_DISTANCE: i64 = 16;
/// A wider range of indices is taken for no bound at all.
const MAX_TABLE: i64 = 1 << 24;

const WRAPS: &str = "an index wraps around";
pub const UNBOUNDED: &str = "an indexed access may overlap another";
const TOO_MANY: &str = "too many of its arrays may overlap";
const DEPENDS: &str = "an iteration depends on an earlier one through memory";

/// The bytes `low..high` from `base + step * n`, in iteration `n`.
#[derive(Clone, Copy)]
struct Stream {
    base: Value,
    step: Value,
    low: i64,
    high: i64,
}

impl Stream {
    fn is_parallel(&self, other: &Self) -> bool {
        (self.base, self.step) == (other.base, other.step)
    }

    fn size(&self) -> i64 {
        self.high - self.low
    }

    fn include(&mut self, other: &Self) {
        (self.low, self.high) = (self.low.min(other.low), self.high.max(other.high));
    }
}

/// Where an access goes.
#[derive(Clone, Copy)]
struct Place {
    object: Base,
    /// None for an index without known bounds.
    stream: Option<Stream>,
    /// The index of the access.
    index: usize,
    is_cell: bool,
    /// Whether only a fence keeps an indexed access away from it.
    is_fenced: bool,
}

/// Two streams that only a guard can tell apart.
#[derive(Clone, Copy)]
struct Pair {
    first: Stream,
    second: Stream,
    /// Whether all of `first` comes before all of `second`, in both loops.
    is_ordered: bool,
}

#[derive(Default)]
pub struct Guards {
    /// What must hold, in the order of testing.
    pub conditions: Vec<Value>,
    /// What must hold for no element of a strip, in the order of testing.
    pub fences: Vec<Value>,
    pairs: Vec<Pair>,
    /// The accesses without known bounds, each with a stream that it must miss.
    strays: Vec<(usize, Stream)>,
    /// For each access.
    places: Vec<Place>,
}

pub struct Prover<'a> {
    pub graph: &'a mut Graph,
    pub guards: &'a mut Guards,
    pub escapes: &'a mut Escapes,
    pub outline: &'a Outline<'a>,
    pub declarations: &'a Declarations,
    /// The iterations of the vector loop: at least two.
    pub count: Value,
}

impl Prover<'_> {
    /// `promised` says that iterations are independent, and `assumes` which widenings the count rests on.
    pub fn prove(&mut self, accesses: &[Access], promised: bool, mut assumes: u32) -> Verdict {
        self.guards.conditions.clear();
        self.guards.fences.clear();
        self.guards.pairs.clear();
        self.guards.strays.clear();
        self.guards.places.clear();
        for (index, access) in accesses.iter().enumerate() {
            let function = &self.graph.function;
            let object = Location::new(function, access.address.start(), 0, 0).object(function);
            let stream = self.stream(access);
            let is_cell = access.is_store && access.is_fixed();
            self.guards.places.push(Place { object, stream, index, is_cell, is_fenced: false });
        }
        // The promise does not cover a variable that the iterations share only because they run in turn.
        let is_private = |(access, place): (&Access, &Place)| {
            access.is_store && (access.is_fixed() || self.may_be_on_stack(place.object))
        };
        let promised = promised && !accesses.iter().zip(&self.guards.places).any(is_private);
        // The last iteration, which is scalar, makes even the loads that vectors do without, and may find a cell stale.
        let has_cells = self.guards.places.iter().any(|place| place.is_cell);
        for (index, later) in accesses.iter().enumerate() {
            if !has_cells && !later.is_needed(self.graph) {
                continue;
            }
            if let Address::Strided { step, assumes: own, .. } = later.address {
                assumes |= own;
                // The elements of a strided store are written in any order.
                if later.is_store && !promised {
                    self.require_stride(step, later.ty.bytes().into())?;
                }
            }
            for (before, earlier) in accesses[..index].iter().enumerate() {
                let is_swapped = later.turn < earlier.turn;
                let matters = (earlier.is_store || later.is_store) && earlier.turn != later.turn;
                // The promise says nothing of the order within an iteration.
                let is_moved = is_swapped || earlier.is_speculated() || later.is_speculated();
                if matters && (is_moved || !promised) && (has_cells || earlier.is_needed(self.graph)) {
                    let (first, second) = if is_swapped { (index, before) } else { (before, index) };
                    self.order(self.guards.places[first], self.guards.places[second], is_swapped)?;
                }
            }
        }
        (0..self.graph.widenings.len()).filter(|index| assumes >> index & 1 != 0).try_for_each(|i| self.widen(i))?;
        (0..self.guards.pairs.len()).try_for_each(|index| self.separate(self.guards.pairs[index]))?;
        // An index may itself be loaded at an index, whose fence then comes first.
        self.guards.strays.order_by_key(|stray| stray.0);
        let strays = self.guards.strays.clone();
        for strays in strays.chunk_by(|one, next| one.0 == next.0) {
            self.fence(&accesses[strays[0].0], strays)?;
        }
        if self.may_fault_before_fences(accesses) { Err(UNBOUNDED) } else { Ok(()) }
    }

    /// Whether a fence needs a load whose place, mask or length comes from one that is stale if a fence fails.
    fn may_fault_before_fences(&self, accesses: &[Access]) -> bool {
        let loads = accesses.iter().zip(&self.guards.places).filter(|(access, _)| !access.is_store);
        let may_be_stale = |value| loads.clone().any(|(load, place)| place.is_fenced && load.value == value);
        let mut needed = self.guards.fences.clone();
        for (load, _) in loads.clone().rev().filter(|(load, _)| !load.is_fixed()) {
            if needed.iter().any(|&root| self.graph.depends_on(root, |value| value == load.value)) {
                let mut inputs = load.inputs().chain([self.count]);
                if inputs.any(|input| self.graph.depends_on(input, may_be_stale)) {
                    return true;
                }
                needed.extend(load.inputs());
            }
        }
        false
    }

    fn require(&mut self, condition: Value, otherwise: &'static str) -> Verdict {
        match self.graph.as_constant(condition) {
            Some(0) => return Err(otherwise),
            None if !self.guards.conditions.contains(&condition) => self.guards.conditions.push(condition),
            _ => {}
        }
        Ok(())
    }

    /// Requires a step to be at least `size` long, in either direction.
    fn require_stride(&mut self, step: Value, size: i64) -> Verdict {
        let shifted = self.graph.add_constant(step, size - 1);
        let is_long = self.graph.compare_with(Condition::Uge, shifted, 2 * size - 1);
        self.require(is_long, DEPENDS)
    }

    fn require_32_bits(&mut self, extend: Op, value: Value, otherwise: &'static str) -> Verdict {
        let low = self.graph.convert(Op::Trunc, Type::I32, value);
        let extended = self.graph.convert(extend, Type::WORD, low);
        let is_same = self.graph.compare(Condition::Eq, extended, value);
        if extended == value { Ok(()) } else { self.require(is_same, otherwise) }
    }

    fn widen(&mut self, index: usize) -> Verdict {
        let Widening { extend, start, step } = self.graph.widenings[index];
        // A start that is out of range in the direction of travel takes the end with it.
        let offset = self.graph.split(start).1;
        if offset != 0 && self.graph.as_constant(step).is_none_or(|step| step.signum() != offset.signum()) {
            self.require_32_bits(extend, start, WRAPS)?;
        }
        let last = self.graph.advance(start, step, self.count);
        self.require_32_bits(extend, last, WRAPS)
    }

    fn may_be_on_stack(&self, object: Base) -> bool {
        let function = &self.graph.function;
        match object {
            Base::Slot(_) => true,
            Base::Symbol(_) => false,
            Base::Value(value) => {
                let op = function.nodes[value].op;
                let is_argument = op == Op::Param && function.homes[value] == Block::ENTRY;
                !is_argument && !matches!(op, Op::Load | Op::Call) && !function.slots.is_empty()
            }
        }
    }

    fn stream(&mut self, access: &Access) -> Option<Stream> {
        let start = access.address.start();
        let (base, offset) = match self.graph.split(start) {
            (Some(base), offset) if offset.unsigned_abs() < 1 << 32 => (base, offset),
            _ => (start, 0),
        };
        let (zero, size) = (self.graph.word(0), i64::from(access.ty.bytes()));
        let (step, low, high) = match access.address {
            Address::Fixed(_) => (zero, 0, 0),
            Address::Strided { step, .. } => (step, 0, 0),
            Address::Indexed { offset, .. } => match self.graph.facts(offset).range {
                range if -MAX_TABLE < range.low && range.high < MAX_TABLE => (zero, range.low, range.high),
                _ => return None,
            },
        };
        Some(Stream { base, step, low: offset + low, high: offset + high + size })
    }

    /// Whether the objects of two accesses, one of them a store, surely differ.
    fn are_apart(&mut self, objects: [Base; 2]) -> bool {
        let (function, declarations) = (&self.graph.function, self.declarations);
        let whole = |base| Location { base, offset: 0, size: u64::MAX };
        match objects {
            [Base::Value(_), Base::Value(_)] => false,
            [one, other] if !whole(one).may_overlap(&whole(other), function, declarations) => true,
            _ if objects.iter().any(|&object| whole(object).is_read_only(function, declarations)) => true,
            [Base::Slot(slot), Base::Value(_)] | [Base::Value(_), Base::Slot(slot)] => {
                !self.escapes.is_exposed(function, self.declarations, self.outline.cfg, slot, self.outline.region)
            }
            _ => false,
        }
    }

    /// Lets a strip make all of `first` before `second`. `is_swapped` says that the scalar loop has them the other way.
    fn order(&mut self, first: Place, second: Place, is_swapped: bool) -> Verdict {
        if self.are_apart([first.object, second.object]) {
            return Ok(());
        }
        let (first, second) = match (first.stream, second.stream) {
            (Some(first), Some(second)) => (first, second),
            (None, _) => return self.stray(first.index, second),
            (_, None) => return self.stray(second.index, first),
        };
        if first.is_parallel(&second) {
            return self.order_parallel(first, second, is_swapped);
        }
        let joins = |pair: &Pair, one, other| pair.first.is_parallel(one) && pair.second.is_parallel(other);
        let pairs = &mut self.guards.pairs;
        if let Some(pair) = pairs.iter_mut().find(|pair| joins(pair, &first, &second) || joins(pair, &second, &first)) {
            let is_same_way = pair.first.is_parallel(&first);
            pair.first.include(if is_same_way { &first } else { &second });
            pair.second.include(if is_same_way { &second } else { &first });
            pair.is_ordered &= is_same_way && !is_swapped;
        } else {
            pairs.push(Pair { first, second, is_ordered: !is_swapped });
        }
        if pairs.len() > MAX_PAIRS { Err(TOO_MANY) } else { Ok(()) }
    }

    fn stray(&mut self, index: usize, other: Place) -> Verdict {
        // A cell is not up to date in memory, where the scalar loop would look for it.
        let stream = other.stream.filter(|_| !other.is_cell).ok_or(UNBOUNDED)?;
        self.guards.places[other.index].is_fenced = true;
        let strays = &mut self.guards.strays;
        match strays.iter_mut().find(|known| known.0 == index && known.1.is_parallel(&stream)) {
            Some((_, known)) => known.include(&stream),
            None => strays.push((index, stream)),
        }
        if strays.len() > MAX_PAIRS { Err(TOO_MANY) } else { Ok(()) }
    }

    /// Lets one access go from its base up to the nearest of these streams, modulo 2⁶⁴.
    fn fence(&mut self, access: &Access, strays: &[(usize, Stream)]) -> Verdict {
        let Address::Indexed { base, mut offset } = access.address else { unreachable!("the others are streams") };
        let (mut limit, size) = (Value::NONE, i64::from(access.ty.bytes()));
        for &(_, stream) in strays {
            self.require_32_bits(Op::SExt, stream.step, "a stride is too long")?;
            let graph = &mut *self.graph;
            let ((start, length), end) = (extent(graph, stream, self.count), graph.add_constant(base, size));
            let (room, position, width) =
                (graph.subtract(start, end), graph.subtract(end, start), graph.add_constant(length, size));
            limit = if limit == Value::NONE { room } else { graph.binary(Op::UMin, limit, room) };
            let is_outside = graph.compare(Condition::Uge, position, width);
            self.require(is_outside, UNBOUNDED)?;
        }
        // A narrow index takes fewer registers to test than its offset. A negative one is past any limit.
        let graph = &mut *self.graph;
        if let Node { op: Op::Mul, args: [index, scale, _], .. } = graph.node(offset)
            && let Some(scale) = graph.as_constant(scale).filter(|&scale| scale > 0 && scale.count_ones() == 1)
        {
            (offset, limit) = (index, graph.binary_with(Op::LShr, limit, scale.ilog2().into()));
        }
        if let Node { op: Op::SExt | Op::ZExt, args: [index, ..], .. } = graph.node(offset) {
            let ty = graph.ty(index);
            limit = graph.binary_with(Op::UMin, limit, (1 << (ty.bits() - 1)) - 1);
            (offset, limit) = (index, graph.convert(Op::Trunc, ty, limit));
        }
        let is_past = graph.compare(Condition::Ugt, offset, limit);
        self.guards.fences.push(graph.both(access.mask, is_past));
        Ok(())
    }

    fn order_parallel(&mut self, mut first: Stream, second: Stream, is_swapped: bool) -> Verdict {
        let overlaps = first.low < second.high && second.low < first.high;
        let step = match self.graph.as_constant(first.step) {
            _ if overlaps && is_swapped => return Err(DEPENDS),
            Some(0) => return if overlaps { Err(DEPENDS) } else { Ok(()) },
            Some(step) if i32::try_from(step).is_ok() => step,
            _ => {
                first.include(&second);
                return self.require_stride(first.step, first.size());
            }
        };
        // After how many iterations `first` reaches the bytes of `second`, unless it steps over them.
        let lead = if step > 0 { second.low - first.low } else { first.high - second.high };
        let distance = ((lead - first.size()).div_euclid(step.abs()) + 1).max(1);
        if step.abs() * distance >= lead + second.size() {
            return Ok(());
        }
        let ends_sooner = self.graph.compare_with(Condition::Ule, self.count, distance);
        if distance < LEAST_DISTANCE { Err(DEPENDS) } else { self.require(ends_sooner, DEPENDS) }
    }

    /// Adds the guard for a pair: that a difference of addresses lies outside a range, modulo 2⁶⁴.
    fn separate(&mut self, Pair { first, second, is_ordered }: Pair) -> Verdict {
        self.require_32_bits(Op::SExt, first.step, "a stride is too long")?;
        self.require_32_bits(Op::SExt, second.step, "a stride is too long")?;
        let graph = &mut *self.graph;
        let step = graph.as_constant(first.step).filter(|&step| is_ordered && step != 0 && first.step == second.step);
        let (position, width) = if let Some(step) = step {
            // As above: `second` may trail `first`, or lead it by the whole loop.
            let (ahead, behind, lead) = match step > 0 {
                true => (second.base, first.base, second.low - first.low),
                false => (first.base, second.base, first.high - second.high),
            };
            let (bases, length) = (graph.subtract(ahead, behind), graph.word(step.abs()));
            let extent = graph.multiply(self.count, length);
            let margin = first.size() + second.size() - 2 * step.abs() - 1;
            (graph.add_constant(bases, lead + second.size() - step.abs() - 1), graph.add_constant(extent, margin))
        } else {
            let [(start, length), (other_start, other_length)] =
                [first, second].map(|one| extent(graph, one, self.count));
            let (lead, last) = (graph.subtract(other_start, start), graph.add_constant(other_length, -1));
            (graph.add(lead, last), graph.add(length, last))
        };
        let is_apart = graph.compare(Condition::Uge, position, width);
        self.require(is_apart, DEPENDS)
    }
}

/// The lowest address of a stream over `count` iterations, and the length from there.
fn extent(graph: &mut Graph, stream: Stream, count: Value) -> (Value, Value) {
    let (last, zero) = (graph.add_constant(count, -1), graph.word(0));
    let travel = graph.multiply(last, stream.step);
    let (below, above) = match graph.as_constant(stream.step) {
        Some(0..) => (zero, travel),
        Some(_) => (travel, zero),
        None => (graph.binary(Op::SMin, travel, zero), graph.binary(Op::SMax, travel, zero)),
    };
    let (start, length) = (graph.add(stream.base, below), graph.subtract(above, below));
    (graph.add_constant(start, stream.low), graph.add_constant(length, stream.size()))
}
