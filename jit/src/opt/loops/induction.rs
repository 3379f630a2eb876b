//! Induction variables: which values of a loop are `start + step * n` in its iteration `n`.
//!
//! A *counter* is a parameter of the header that grows by an invariant in each iteration. [`Induction::expand`]
//! writes any value as a [`Linear`] sum of counters and invariants, from which [`Induction::start`] and
//! [`Induction::step`] follow. Sums are 64 bits wide: an extension is looked through where flags promise that the
//! narrow arithmetic does not wrap, so no counter has to be widened first. Nothing here changes the function, and
//! each question takes a bounded number of steps.

use smallvec::SmallVec;

use super::linear::{Atom, Linear, Term};
use crate::cfg::{Cfg, Loop, Predecessor};
use crate::ir::{Block, Extension, Flags, Function, Node, Op, Type, Value};
use crate::opt::alias::Base;

/// How many nodes one expansion may visit.
const MAX_VISITS: u32 = 32;
/// How many parameters of a header are looked at.
const MAX_PARAMS: usize = 32;

/// A natural loop with one edge in and one edge back, whose source is in no inner loop.
#[derive(Clone, Copy)]
pub struct Shape {
    pub region: Loop,
    pub header: Block,
    pub entry: Predecessor,
    pub latch: Predecessor,
}

impl Shape {
    pub fn of(cfg: &Cfg, region: Loop) -> Option<Self> {
        let (data, last) = (&cfg.loops[region], *cfg.blocks(region).last()?);
        let &[entry, latch] = cfg.predecessors(data.header) else { return None };
        let simple = data.natural && latch.block == last && cfg.loop_of[last] == region;
        simple.then_some(Self { region, header: data.header, entry, latch })
    }

    /// The blocks that are in no inner loop, in order, each with whether every whole iteration runs it just once.
    pub fn own_blocks(self, function: &Function, cfg: &Cfg, blocks: &mut Vec<(Block, bool)>) {
        blocks.clear();
        // Past the depth at which loops are told apart, an edge may lead back to a block other than the header.
        let (mut furthest, mut cyclic) = (0, false);
        for &block in cfg.blocks(self.region) {
            let position = cfg.positions[block];
            if cfg.loop_of[block] == self.region {
                blocks.push((block, furthest <= position));
            }
            for next in function.successors(block).filter(|&next| cfg.contains(self.region, next)) {
                furthest = furthest.max(cfg.positions[next]);
                cyclic |= cfg.positions[next] <= position && next != self.header && cfg.loop_of[next] == self.region;
            }
        }
        if cyclic {
            blocks.iter_mut().for_each(|(_, always)| *always = false);
        }
    }
}

#[derive(Clone, Copy)]
pub struct Counter {
    pub param: Value,
    pub first: Value,
    /// What the edge back passes: an `Add`, `Sub` or `Offset` of `param` and `step`.
    pub next: Value,
    pub step: Value,
}

impl Counter {
    pub fn occurs_in(&self, linear: &Linear) -> bool {
        linear.terms.iter().any(|term| term.atom.base == Base::Value(self.param))
    }

    pub fn constant_step(&self, function: &Function) -> Option<i64> {
        function.constant(self.step).filter(|_| function.nodes[self.next].op != Op::Sub)
    }
}

/// How a value enters a sum: extended, then multiplied by `times` and `factor`.
#[derive(Clone, Copy)]
struct Scale {
    extension: Extension,
    times: Option<Atom>,
    factor: i64,
}

impl Scale {
    fn by(self, factor: i64) -> Self {
        Self { factor: self.factor.wrapping_mul(factor), ..self }
    }

    fn extended(self, extension: Extension) -> Self {
        Self { extension, ..self }
    }
}

pub struct Induction<'a> {
    pub cfg: &'a Cfg,
    pub shape: Shape,
    pub counters: SmallVec<[Counter; 8]>,
}

impl<'a> Induction<'a> {
    pub fn new(function: &Function, cfg: &'a Cfg, shape: Shape) -> Self {
        let mut induction = Self { cfg, shape, counters: SmallVec::new() };
        let args = function.args(shape.entry.edge).iter().zip(function.args(shape.latch.edge));
        for (&param, (&first, &next)) in function.params(shape.header).iter().zip(args).take(MAX_PARAMS) {
            let node = &function.nodes[next];
            let step = match node.op {
                Op::Add | Op::Sub | Op::Offset if node.args[0] == param => node.args[1],
                Op::Add if node.args[1] == param => node.args[0],
                _ => continue,
            };
            if induction.is_invariant(function, step) && induction.counters.len() < induction.counters.inline_size() {
                induction.counters.push(Counter { param, first, next, step });
            }
        }
        induction
    }

    #[inline]
    pub fn is_invariant(&self, function: &Function, value: Value) -> bool {
        let home = function.homes[value];
        home == Block::NONE || !self.cfg.contains(self.shape.region, home)
    }

    /// The counter that a term scales, if any.
    pub fn counter(&self, term: &Term) -> Option<&Counter> {
        self.counters.iter().find(|counter| term.atom.base == Base::Value(counter.param))
    }

    /// An integer or address as a sum of counters and invariants.
    pub fn expand(&self, function: &Function, value: Value, extension: Extension) -> Option<Linear> {
        let mut sum = Linear::default();
        self.add_to(&mut sum, function, value, Scale { extension, times: None, factor: 1 })?;
        Some(sum)
    }

    /// The value of a sum in the first iteration.
    pub fn start(&self, function: &Function, linear: &Linear) -> Option<Linear> {
        let mut sum = Linear { constant: linear.constant, ..Linear::default() };
        for term in &linear.terms {
            match self.counter(term) {
                Some(counter) => self.add_to(&mut sum, function, counter.first, scale_of(term))?,
                None => sum.add(*term)?,
            }
        }
        Some(sum)
    }

    /// What each iteration adds to a sum.
    pub fn step(&self, function: &Function, linear: &Linear) -> Option<Linear> {
        let mut sum = Linear::default();
        for (term, counter) in linear.terms.iter().filter_map(|term| Some((term, self.counter(term)?))) {
            let sign = if function.nodes[counter.next].op == Op::Sub { -1 } else { 1 };
            self.add_to(&mut sum, function, counter.step, scale_of(term).by(sign))?;
        }
        Some(sum)
    }

    fn add_to(&self, sum: &mut Linear, function: &Function, value: Value, scale: Scale) -> Option<()> {
        Expansion { induction: self, function, sum, visits: 0 }.add(value, scale)
    }
}

fn scale_of(term: &Term) -> Scale {
    Scale { extension: term.atom.extension, times: term.times, factor: term.factor }
}

/// Whether extending the result of `node` is the same as extending its operands first.
pub fn commutes(node: &Node, extension: Extension) -> bool {
    match extension {
        Extension::None => true,
        Extension::Sign => node.flags.contains(Flags::NSW),
        Extension::Zero => node.flags.contains(Flags::NUW),
    }
}

struct Expansion<'a> {
    induction: &'a Induction<'a>,
    function: &'a Function,
    sum: &'a mut Linear,
    visits: u32,
}

impl Expansion<'_> {
    fn add(&mut self, value: Value, mut scale: Scale) -> Option<()> {
        self.visits += 1;
        let node = &self.function.nodes[value];
        if node.ty >= Type::WORD {
            scale.extension = Extension::None;
        }
        if self.visits > MAX_VISITS || node.ty == Type::I1 || node.ty.is_float() {
            return None;
        }
        match node.op {
            Op::Const if scale.extension == Extension::Zero => {
                self.add_constant(node.ty.unsigned(node.immediate()) as i64, scale)
            }
            Op::Const => self.add_constant(node.immediate(), scale),
            Op::Slot | Op::Symbol => {
                let base = if node.op == Op::Slot { Base::Slot(node.slot()) } else { Base::Symbol(node.symbol()) };
                self.add_atom(base, scale)?;
                self.add_constant(node.immediate(), scale)
            }
            _ if self.induction.is_invariant(self.function, value) => {
                // An invariant is worth keeping whole, but for a constant that an access may absorb.
                let displaced =
                    matches!(node.op, Op::Add | Op::Offset) && self.function.constant(node.args[1]).is_some();
                if displaced && commutes(node, scale.extension) && self.visits < MAX_VISITS / 2 {
                    self.add_operation(node, scale)
                } else {
                    self.add_atom(Base::Value(value), scale)
                }
            }
            Op::Param => {
                let counter = self.induction.counters.iter().find(|counter| counter.param == value)?;
                commutes(&self.function.nodes[counter.next], scale.extension).then_some(())?;
                self.add_atom(Base::Value(value), scale)
            }
            _ => self.add_operation(node, scale),
        }
    }

    fn add_operation(&mut self, node: &Node, scale: Scale) -> Option<()> {
        let [x, y, _] = node.args;
        let exact = node.flags.contains(Flags::EXACT);
        match node.op {
            Op::Or if exact => self.add(x, scale).and_then(|()| self.add(y, scale)),
            Op::SExt if scale.extension != Extension::Zero => self.add(x, scale.extended(Extension::Sign)),
            // Either extension suits a value that is not negative.
            Op::ZExt if exact && self.function.nodes[x].flags != Flags::NUW => {
                self.add(x, scale.extended(Extension::Sign))
            }
            Op::ZExt => self.add(x, scale.extended(Extension::Zero)),
            _ if !commutes(node, scale.extension) => None,
            Op::Trunc => self.add(x, scale),
            Op::Add | Op::Offset => self.add(x, scale).and_then(|()| self.add(y, scale)),
            Op::Sub => self.add(x, scale).and_then(|()| self.add(y, scale.by(-1))),
            Op::Shl => {
                let count = self.function.constant(y).filter(|count| (0..node.ty.bits().into()).contains(count))?;
                self.add(x, scale.by(1 << count))
            }
            Op::Mul => {
                let (x, y) = if self.induction.is_invariant(self.function, y) { (x, y) } else { (y, x) };
                match self.function.constant(y) {
                    Some(bits) if scale.extension == Extension::Zero => {
                        self.add(x, scale.by(node.ty.unsigned(bits) as i64))
                    }
                    Some(bits) => self.add(x, scale.by(bits)),
                    None if scale.times.is_some() || !self.induction.is_invariant(self.function, y) => None,
                    None => self.add(x, Scale { times: Some(Atom::new(y, scale.extension)), ..scale }),
                }
            }
            _ => None,
        }
    }

    fn add_atom(&mut self, base: Base, Scale { extension, times, factor }: Scale) -> Option<()> {
        self.sum.add(Term { atom: Atom { base, extension }, times, factor })
    }

    fn add_constant(&mut self, constant: i64, scale: Scale) -> Option<()> {
        let factor = scale.factor.wrapping_mul(constant);
        match scale.times {
            Some(atom) => return self.sum.add(Term { atom, times: None, factor }),
            None => self.sum.constant = self.sum.constant.wrapping_add(factor),
        }
        Some(())
    }
}
