//! Short sums of scaled values, modulo 2⁶⁴, and the code that computes them.

use smallvec::SmallVec;

use crate::ir::eval::evaluate;
use crate::ir::{Block, Extension, Function, Node, Op, Type, Value};
use crate::opt::alias::Base;

/// The most terms in one sum.
const MAX_TERMS: usize = 6;

/// A value as a 64-bit number. Where a narrow one has no extension, only its own bits of the sum mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atom {
    pub base: Base,
    pub extension: Extension,
}

impl Atom {
    pub fn new(value: Value, extension: Extension) -> Self {
        Self { base: Base::Value(value), extension }
    }

    fn is_address(self, function: &Function) -> bool {
        !matches!(self.base, Base::Value(value) if function.ty(value) != Type::Ptr)
    }

    /// Whether it has at most 32 bits, besides its sign.
    fn is_small(self, function: &Function) -> bool {
        let Base::Value(value) = self.base else { return false };
        let node = &function.nodes[value];
        let constant = || function.constant(node.args[1]);
        match node.op {
            _ if node.ty < Type::WORD => self.extension != Extension::None,
            Op::ZExt | Op::SExt => true,
            Op::And => constant().is_some_and(|mask| u32::try_from(mask).is_ok()),
            Op::LShr | Op::AShr => constant().is_some_and(|count| (32..64).contains(&count)),
            _ => false,
        }
    }
}

/// `atom * times * factor`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub atom: Atom,
    pub times: Option<Atom>,
    pub factor: i64,
}

/// No two terms have the same atoms, and no factor is zero.
#[derive(Debug, Default)]
pub struct Linear {
    pub terms: SmallVec<[Term; MAX_TERMS]>,
    pub constant: i64,
}

impl Clone for Linear {
    /// Unlike the derived one, this copies the terms in one piece.
    fn clone(&self) -> Self {
        Self { terms: SmallVec::from_slice(&self.terms), constant: self.constant }
    }
}

impl Linear {
    /// Adds a term, unless there is no room for it.
    pub fn add(&mut self, term: Term) -> Option<()> {
        match self.terms.iter().position(|known| known.atom == term.atom && known.times == term.times) {
            Some(index) => match self.terms[index].factor.wrapping_add(term.factor) {
                0 => _ = self.terms.remove(index),
                factor => self.terms[index].factor = factor,
            },
            None if term.factor == 0 => {}
            None if self.terms.len() == MAX_TERMS => return None,
            None => self.terms.push(term),
        }
        Some(())
    }

    /// This sum plus `factor` times another.
    pub fn plus(mut self, factor: i64, other: &Self) -> Option<Self> {
        self.constant = self.constant.wrapping_add(factor.wrapping_mul(other.constant));
        for term in &other.terms {
            self.add(Term { factor: term.factor.wrapping_mul(factor), ..*term })?;
        }
        Some(self)
    }

    /// The sum of one word or address.
    pub fn of(function: &Function, value: Value) -> Self {
        let term = Term { atom: Atom::new(value, Extension::None), times: None, factor: 1 };
        match function.constant(value) {
            Some(constant) => Self { constant, ..Self::default() },
            None => Self { terms: SmallVec::from_slice(&[term]), constant: 0 },
        }
    }

    pub fn scaled(mut self, factor: i64) -> Self {
        self.constant = self.constant.wrapping_mul(factor);
        self.terms.iter_mut().for_each(|term| term.factor = term.factor.wrapping_mul(factor));
        self.terms.retain(|term| term.factor != 0);
        self
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Whether the two differ by a constant.
    pub fn is_parallel(&self, other: &Self) -> bool {
        self.terms.len() == other.terms.len() && self.terms.iter().all(|term| other.terms.contains(term))
    }

    /// Whether a small sum is surely not negative.
    pub fn is_positive(&self, function: &Function) -> bool {
        let unsigned = |atom: Atom| {
            let widened = matches!(atom.base, Base::Value(value) if function.nodes[value].op == Op::ZExt && function.ty(value) == Type::WORD);
            widened || atom.extension == Extension::Zero
        };
        self.constant >= 0 && self.terms.iter().all(|term| term.factor > 0 && unsigned(term.atom))
    }

    /// Whether its magnitude is surely below 2⁴⁰.
    pub fn is_small(&self, function: &Function) -> bool {
        let small = |term: &Term| term.times.is_none() && term.factor.unsigned_abs() <= 16;
        self.constant.unsigned_abs() >> 36 == 0
            && self.terms.iter().all(|term| small(term) && term.atom.is_small(function))
    }
}

/// Appends flagless nodes to a block, folding what is constant.
pub struct Writer<'a> {
    pub function: &'a mut Function,
    pub block: Block,
}

impl Writer<'_> {
    /// The value of a sum as type `ty`: an integer or an address.
    pub fn sum(&mut self, linear: &Linear, ty: Type) -> Value {
        let is_base = |term: &Term| term.factor == 1 && term.times.is_none() && term.atom.is_address(self.function);
        let base = linear.terms.iter().position(is_base).filter(|_| ty == Type::Ptr);
        let mut constant = linear.constant;
        let mut total = base.map(|index| match linear.terms[index].atom.base {
            Base::Value(value) => value,
            fixed => self.address(fixed, std::mem::take(&mut constant)),
        });
        // Unscaled terms go first, since an addition can scale only one operand.
        for unscaled in [true, false] {
            for (index, term) in linear.terms.iter().enumerate() {
                if Some(index) != base && (term.factor == 1) == unscaled {
                    total = Some(self.accumulate(total, term));
                }
            }
        }
        let total = match total {
            Some(total) => self.add_constant(total, constant),
            None => self.function.add_constant(Type::WORD, constant),
        };
        self.convert(if ty < Type::WORD { Op::Trunc } else { Op::Bitcast }, ty, total)
    }

    fn accumulate(&mut self, total: Option<Value>, term: &Term) -> Value {
        let mut product = self.word(term.atom);
        if let Some(times) = term.times {
            let times = self.word(times);
            product = self.binary(Op::Mul, product, times);
        }
        let magnitude = term.factor.wrapping_abs();
        if magnitude != 1 {
            let shifts = magnitude.count_ones() == 1;
            let operand = if shifts { magnitude.trailing_zeros().into() } else { magnitude };
            let operand = self.function.add_constant(Type::WORD, operand);
            product = self.binary(if shifts { Op::Shl } else { Op::Mul }, product, operand);
        }
        if term.factor < 0 {
            let zero = self.function.add_constant(Type::WORD, 0);
            product = self.binary(Op::Sub, zero, product);
        }
        total.map_or(product, |total| self.add(total, product))
    }

    fn word(&mut self, atom: Atom) -> Value {
        let value = match atom.base {
            Base::Value(value) => value,
            fixed => self.address(fixed, 0),
        };
        let op = match atom.extension {
            _ if self.function.ty(value) == Type::Ptr => Op::Bitcast,
            Extension::Zero => Op::ZExt,
            Extension::Sign | Extension::None => Op::SExt,
        };
        self.convert(op, Type::WORD, value)
    }

    fn address(&mut self, base: Base, offset: i64) -> Value {
        let node = match base {
            Base::Slot(slot) => Node::slot_address(slot, offset),
            Base::Symbol(symbol) => Node::symbol_address(symbol, offset),
            Base::Value(value) => return self.add_constant(value, offset),
        };
        self.function.add_node(node, Block::NONE)
    }

    pub fn add(&mut self, x: Value, y: Value) -> Value {
        self.binary(if self.function.ty(x) == Type::Ptr { Op::Offset } else { Op::Add }, x, y)
    }

    pub fn add_constant(&mut self, x: Value, constant: i64) -> Value {
        if constant == 0 {
            return x;
        }
        let constant = self.function.add_constant(self.function.ty(x).min(Type::WORD), constant);
        self.add(x, constant)
    }

    pub fn subtract(&mut self, x: Value, y: Value) -> Value {
        match self.function.constant(y) {
            Some(constant) => self.add_constant(x, constant.wrapping_neg()),
            None => self.binary(Op::Sub, x, y),
        }
    }

    pub fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.push(Node::new(op, self.function.ty(x), [x, y]))
    }

    pub fn convert(&mut self, op: Op, ty: Type, x: Value) -> Value {
        if self.function.ty(x) == ty { x } else { self.push(Node::new(op, ty, [x])) }
    }

    fn push(&mut self, node: Node) -> Value {
        let function = &mut *self.function;
        let operand = |index: usize| function.constant(node.args[index.min(node.op.arity() - 1)]);
        let folded =
            operand(0).zip(operand(1)).and_then(|(x, y)| evaluate(&node, function.ty(node.args[0]), [x, y, 0]));
        match folded {
            Some(bits) => function.add_constant(node.ty, bits),
            None => function.append(self.block, node),
        }
    }
}
