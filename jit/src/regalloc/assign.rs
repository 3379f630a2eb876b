//! Gives each bundle, or each piece of it, a register or none.

use index_vec::IndexVec;
use rvjit_abi::{Register, RegisterSet};

use super::liveness::{Bundle, Cost, Liveness, Mention, Range};
use super::occupancy::Occupancy;
use super::queue::Queue;
use super::registers;
use crate::cfg::Loop;
use crate::index::{Sieve, Table};
use crate::ir::Span;
use crate::machine::{FRAME_SCRATCH, Label, Routine};
use crate::order::Order;

/// Values with one range of at most this many points are served first, and need no priority.
const SHORT: u32 = 24;
/// A value that waits for more instructions between its uses gets its hint only if busier ones leave it free.
const MOST_IDLE: f32 = 128.0;
/// What turning a move into a load or store costs, beside a whole instruction, where no hint can save the move.
const TRANSFER_COST: f32 = 0.3;
/// How much of the cost of saving a register falls on its first user; later ones get it for nothing.
const FIRST_USER_SHARE: f32 = 0.7;
/// A piece is cut rather than rescued if rescuing would eat more than this much of its gain.
const MOST_RESCUE_SHARE: f32 = 0.25;

/// Where a piece lies, and so how it can be cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// It is a whole bundle.
    Whole,
    /// Within the frame and this loop.
    Within(Loop),
    /// Between loops that were cut out.
    Remainder,
    /// Before the frame is built, where it cannot do without a register.
    Unframed,
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub bundle: usize,
    pub scope: Scope,
    pub ranges: Span,
    /// In `Assignment::mentions`, by section; empty for a whole bundle.
    pub mentions: Span,
    pub cost: Cost,
    /// How often it would be loaded or stored at its borders.
    pub toll: f32,
}

/// A range of a piece that has a register.
#[derive(Clone, Copy)]
pub struct Segment {
    pub bundle: u32,
    pub range: Range,
    pub register: Register,
}

/// A caller-saved register that is live across a call.
#[derive(Clone, Copy)]
pub struct Rescue {
    pub call: u32,
    pub register: Register,
    pub bundle: u32,
    /// The end of the range.
    pub until: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Home {
    /// The register of the whole bundle or, if it is cut, of its latest piece.
    pub register: Option<Register>,
    pub is_cut: bool,
    pub is_rescued: bool,
    /// Whether each definition also writes its slot, so that leaving a register needs no store.
    pub writes_through: bool,
    /// In `Assignment::segments`, if it is cut.
    pub segments: Span,
    /// How often it would be stored if it did not write through.
    pub stores: f32,
    pub slot: Option<u32>,
}

/// A value found no register before the frame.
pub struct Crowded;

#[derive(Default)]
pub struct Assignment {
    pub homes: Vec<Home>,
    pub occupancy: Occupancy,
    pub segments: Vec<Segment>,
    pub rescues: Vec<Rescue>,
    pub written: RegisterSet,
    pub(super) mentions: Vec<Mention>,
    /// The points before the frame.
    pub(super) unframed: Vec<Range>,
    /// The points of the loops that are being cut out of a piece.
    pub(super) holes: Vec<Range>,
    pieces: Vec<Piece>,
    /// Indices of `pieces`, under their priorities.
    queue: Queue,
    /// Pieces that were not worth saving another register for.
    waiting: Vec<Piece>,
}

pub struct Assigner<'a> {
    pub routine: &'a Routine,
    pub liveness: &'a mut Liveness,
    pub framed: &'a IndexVec<Label, bool>,
    pub state: &'a mut Assignment,
    /// What saving and restoring one more register costs.
    saving_cost: f32,
}

/// Never allocated, and taken at exactly the points before the frame.
const UNFRAMED: Register = Register::GP;

impl Assignment {
    pub fn run(
        &mut self,
        routine: &Routine,
        liveness: &mut Liveness,
        framed: &IndexVec<Label, bool>,
    ) -> Result<(), Crowded> {
        self.homes.reset(routine.virtuals.len(), Home::default());
        self.segments.clear();
        self.rescues.clear();
        self.mentions.clear();
        self.pieces.clear();
        self.queue.clear();
        self.waiting.clear();
        self.written = routine.needs.written;
        self.reserve(routine, liveness, framed);
        let into_frame =
            routine.links.iter().filter(|link| !framed[link.source] && !link.returns() && framed[link.target]);
        let prologues = if framed[0] { 1.0 } else { into_frame.map(|link| link.frequency).sum() };
        Assigner { routine, liveness, framed, state: self, saving_cost: 2.0 * prologues }.assign()?;

        self.rescues.order_by_number(|rescue| rescue.call);
        self.segments.order_by_number(|segment| segment.bundle);
        let mut start = 0;
        for segments in self.segments.chunk_by_mut(|one, other| one.bundle == other.bundle) {
            if !segments.is_sorted_by_key(|segment| segment.range.start) {
                segments.order_by_number(|segment| segment.range.start);
            }
            self.homes[segments[0].bundle as usize].segments = Span::new(start..start + segments.len());
            start += segments.len();
        }
        Ok(())
    }

    /// Takes the registers that are spoken for.
    fn reserve(&mut self, routine: &Routine, liveness: &Liveness, framed: &IndexVec<Label, bool>) {
        self.occupancy.reset(routine.insts.len());
        self.unframed.clear();
        if !framed[0] {
            for section in routine.sections.indices().filter(|&section| !framed[section]) {
                match self.unframed.last_mut() {
                    Some(last) if last.end == routine.start(section) => last.end = routine.end(section),
                    _ => self.unframed.push(Range { start: routine.start(section), end: routine.end(section) }),
                }
            }
            let others = RegisterSet::of(&FRAME_SCRATCH) | RegisterSet::of(&[Register::RA, UNFRAMED]);
            (RegisterSet::CALLEE_SAVED | others).for_each(|register| self.occupancy.take(register, &self.unframed));
        }
        let frame_pointer = routine.needs.frame_pointer.then_some(Register::S0);
        for register in routine.reserved.chain(frame_pointer) {
            self.occupancy.take(register, &[Range { start: 0, end: routine.insts.len() as u32 }]);
        }
        for &position in &liveness.fixed {
            for register in registers::fixed(routine.insts[position as usize].op) {
                self.occupancy.take(register, &[Range { start: position - 1, end: position + 1 }]);
            }
        }
    }
}

impl Assigner<'_> {
    fn assign(&mut self) -> Result<(), Crowded> {
        let (count, mut hinted, mut open) = (self.liveness.bundles.len(), Sieve::default(), Sieve::default());
        while let Some(index) = hinted.next(count, |index| self.has_hint(index)) {
            self.follow_hint(index);
        }
        // Selection numbers registers from the last instruction backwards.
        while let Some(turn) = open.next(count, |turn| self.wants_register(count - 1 - turn)) {
            let index = count - 1 - turn;
            if self.routine.is_constant(index) {
                self.hoist_constant(self.whole(index));
            } else if !self.assign_short(index) {
                self.enqueue(self.whole(index));
            }
        }

        while let Some(entry) = self.state.queue.pop() {
            self.assign_piece(self.state.pieces[!entry as u32 as usize])?;
        }
        for index in 0..self.state.waiting.len() {
            let piece = self.state.waiting[index];
            if let Some(register) = self.first_free(&piece, self.class(&piece).saved & self.state.written) {
                self.give(&piece, register);
            }
        }
        Ok(())
    }

    fn whole(&self, bundle: usize) -> Piece {
        let Bundle { ranges, cost, .. } = self.liveness.bundles[bundle];
        Piece { bundle, scope: Scope::Whole, ranges, mentions: Span::default(), cost, toll: 0.0 }
    }

    #[inline]
    fn wants_register(&self, index: usize) -> bool {
        let bundle = &self.liveness.bundles[index];
        !bundle.ranges.is_empty() & self.state.homes[index].register.is_none()
            | bundle.in_loop & self.routine.is_constant(index)
    }

    #[inline]
    fn has_hint(&self, index: usize) -> bool {
        let bundle = &self.liveness.bundles[index];
        (bundle.hint != Register::ZERO) & (bundle.hint != Register::RA) & !bundle.ranges.is_empty()
    }

    #[inline]
    fn follow_hint(&mut self, index: usize) {
        let bundle = &self.liveness.bundles[index];
        let ranges = &self.liveness.ranges[bundle.ranges.range()];
        if ranges.iter().all(|&range| self.calls(range).is_empty())
            && self.time(ranges) <= MOST_IDLE * (bundle.cost.accesses + bundle.cost.transfers)
            && self.state.occupancy.is_free(bundle.hint, ranges)
        {
            self.state.occupancy.take(bundle.hint, ranges);
            self.state.homes[index].register = Some(bundle.hint);
        }
    }

    #[inline]
    fn assign_short(&mut self, index: usize) -> bool {
        let bundle = &self.liveness.bundles[index];
        let &[range] = &self.liveness.ranges[bundle.ranges.range()] else { return false };
        if range.end - range.start > SHORT || !self.calls(range).is_empty() {
            return false;
        }
        let first = if self.routine.virtuals[index].float { Register::FA0 } else { Register::A0 };
        let friend = self.friend_register(index).unwrap_or(Register::ZERO);
        self.state.homes[index].register = self.state.occupancy.take_compressible(friend, first, range);
        self.state.homes[index].register.is_some()
    }

    #[inline]
    fn friend_register(&self, index: usize) -> Option<Register> {
        let friend = &self.liveness.bundles[self.liveness.bundles[index].friend as usize];
        self.state.homes[friend.leader as usize].register
    }

    /// The calls within a range, as indices of `Liveness::calls`.
    #[inline]
    fn calls(&self, range: Range) -> std::ops::Range<usize> {
        let tallies = &self.liveness.tallies;
        tallies[range.start as usize].calls as usize..tallies[range.end as usize].calls as usize
    }

    /// How many instructions run within these ranges.
    #[inline]
    fn time(&self, ranges: &[Range]) -> f32 {
        let tallies = &self.liveness.tallies;
        ranges.iter().map(|range| tallies[range.end as usize].time - tallies[range.start as usize].time).sum::<f64>()
            as f32
    }

    pub(super) fn ranges(&self, piece: &Piece) -> &[Range] {
        &self.liveness.ranges[piece.ranges.range()]
    }

    fn class(&self, piece: &Piece) -> &'static registers::Class {
        registers::class(self.routine.virtuals[piece.bundle].float)
    }

    /// How many instructions a register would save.
    fn gain(&self, piece: &Piece, transfer_cost: f32) -> f32 {
        (piece.cost.accesses + transfer_cost * piece.cost.transfers - piece.toll) * self.reload_cost(piece)
    }

    #[inline(always)]
    fn reload_cost(&self, piece: &Piece) -> f32 {
        self.routine.recipe_cost(piece.bundle).max(1) as f32
    }

    /// Queues a piece by its gain over the root of the time for which it would hold a register. Gain alone would
    /// let one long value push out many short ones, and gain over time would let cold values push out hot ones.
    pub(super) fn enqueue(&mut self, piece: Piece) {
        let priority = match piece.scope {
            Scope::Unframed => f32::INFINITY,
            _ => {
                self.gain(&piece, TRANSFER_COST).max(0.0) / self.time(self.ranges(&piece)).max(f32::MIN_POSITIVE).sqrt()
            }
        };
        self.state.queue.push(u64::from(priority.to_bits()) << 32 | u64::from(!(self.state.pieces.len() as u32)));
        self.state.pieces.push(piece);
    }

    fn assign_piece(&mut self, piece: Piece) -> Result<(), Crowded> {
        let crossed = self.ranges(&piece).iter().map(|&range| self.calls(range)).filter(|calls| !calls.is_empty());
        let weights = &self.liveness.calls;
        let crossed =
            crossed.map(|calls| (weights[calls.end].1 - weights[calls.start].1) as f32).reduce(|sum, more| sum + more);
        let starts_unframed = piece.scope == Scope::Whole
            && !self.framed[0]
            && !self.state.occupancy.is_free(UNFRAMED, self.ranges(&piece));
        let register = match crossed {
            None => self.choose_without_calls(&piece),
            Some(_) if starts_unframed => None,
            Some(weight) => self.choose_across_calls(&piece, weight),
        };
        match (register, piece.scope) {
            (Some(register), _) => self.give(&piece, register),
            (None, Scope::Unframed) => return Err(Crowded),
            (None, _) if starts_unframed => self.cut_at_frame(&piece),
            (None, _) => {
                if !self.cut_at_loops(&piece) && self.gain(&piece, TRANSFER_COST) > 0.0 {
                    self.state.waiting.push(piece);
                }
            }
        }
        Ok(())
    }

    /// The registers that would save a move.
    fn preferences(&self, piece: &Piece) -> impl Iterator<Item = Register> + use<> {
        let hint = Some(self.liveness.bundles[piece.bundle].hint).filter(|&hint| hint != Register::ZERO);
        let float = self.routine.virtuals[piece.bundle].float;
        let usable = (RegisterSet::CALLER_SAVED - RegisterSet::of(&[Register::RA])) | self.state.written;
        [self.state.homes[piece.bundle].register, hint, self.friend_register(piece.bundle)]
            .into_iter()
            .flatten()
            .filter(move |&register| register.is_float() == float && usable.contains(register))
    }

    fn first_free(&self, piece: &Piece, candidates: impl IntoIterator<Item = Register>) -> Option<Register> {
        self.state.occupancy.first_free(candidates, self.ranges(piece))
    }

    fn choose_without_calls(&self, piece: &Piece) -> Option<Register> {
        let (class, gain) = (self.class(piece), self.gain(piece, 1.0));
        if gain <= 0.0 && !matches!(piece.scope, Scope::Whole | Scope::Unframed) {
            return None;
        }
        let link = if self.routine.virtuals[piece.bundle].float { &[][..] } else { &[Register::RA] };
        let costly = class.saved | RegisterSet::of(link);
        let unsaved =
            if gain > FIRST_USER_SHARE * self.saving_cost { costly - self.state.written } else { RegisterSet::EMPTY };
        self.first_free(piece, self.preferences(piece))
            .or_else(|| self.first_free(piece, class.volatile.iter().copied()))
            .or_else(|| self.first_free(piece, costly & self.state.written))
            .or_else(|| self.first_free(piece, unsaved))
    }

    /// `crossed` is how often a call is made while the piece is live.
    fn choose_across_calls(&self, piece: &Piece, crossed: f32) -> Option<Register> {
        let (class, gain) = (self.class(piece), self.gain(piece, TRANSFER_COST));
        if gain <= 0.0 {
            return None;
        }
        let stores = crossed.min(self.liveness.bundles[piece.bundle].cost.definitions);
        let rescue_cost = crossed * self.reload_cost(piece) + stores;
        let rescue_gain = self.gain(piece, 1.0) - rescue_cost;
        let saved = class.saved & self.state.written;
        let already_saved = || {
            self.first_free(piece, self.preferences(piece).filter(|&register| saved.contains(register)).chain(saved))
        };
        let rescued = || {
            let volatile = self.preferences(piece).filter(|&register| !saved.contains(register));
            self.first_free(piece, volatile.chain(class.volatile.iter().copied()))
        };
        let newly_saved = || self.first_free(piece, class.saved - saved);
        let saving_gain = gain - FIRST_USER_SHARE * self.saving_cost;
        let can_cut = matches!(piece.scope, Scope::Whole | Scope::Within(_)) && self.routine.loops.len() > 1;
        let rescue_pays = rescue_gain > 0.0
            && (rescue_cost < MOST_RESCUE_SHARE * gain || !can_cut || !self.is_mentioned_in_inner_loop(piece));
        (rescue_gain > gain || rescue_cost < gain / 64.0)
            .then(rescued)
            .flatten()
            .or_else(already_saved)
            .or_else(|| (rescue_pays && rescue_gain > saving_gain).then(rescued).flatten())
            .or_else(|| (saving_gain > 0.0).then(newly_saved).flatten())
            .or_else(|| (rescue_pays && rescue_gain <= saving_gain).then(rescued).flatten())
    }

    fn give(&mut self, piece: &Piece, register: Register) {
        let (bundle, state) = (piece.bundle as u32, &mut *self.state);
        let ranges = &self.liveness.ranges[piece.ranges.range()];
        state.occupancy.take(register, ranges);
        state.written.insert(register);
        let home = &mut state.homes[piece.bundle];
        home.register = Some(register);
        if home.is_cut {
            state.segments.extend(ranges.iter().map(|&range| Segment { bundle, range, register }));
        }
        if RegisterSet::CALLEE_SAVED.contains(register) {
            return;
        }
        for range in ranges {
            let [first, end] =
                [range.start, range.end].map(|point| self.liveness.tallies[point as usize].calls as usize);
            let calls = &self.liveness.calls;
            state.rescues.extend(calls[first..end].iter().map(|&(call, _)| Rescue {
                call,
                register,
                bundle,
                until: range.end,
            }));
            home.is_rescued |= first < end;
            home.stores += (calls[end].1 - calls[first].1) as f32;
        }
    }
}
