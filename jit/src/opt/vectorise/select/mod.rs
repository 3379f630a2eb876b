//! Chooses vector instructions for the graph, from its stores and reductions backwards.
//!
//! An integer is asked for at a width, and the answer holds its low bits. Each rule asks its operands for as few bits
//! as give the same result, so a value is computed at a narrow width and extended only where a user needs more.

mod access;
mod float;
mod integer;
mod mask;
mod reduce;
mod shift;
mod tasks;

use foldhash::HashMap;

pub use self::reduce::across;
pub use self::tasks::Task;
use super::Verdict;
use super::body::Body;
use super::carried::Roles;
use super::facts::Linear;
use super::graph::Graph;
use super::program::{Cursor, Input, Phase, Program, Register, Step};
use crate::ir::{Op, Type, Value};
use crate::machine::{Source, VectorOp};

/// How many rules may wait for their operands at once.
const MAX_DEPTH: u32 = 100;
const LACKING: &str = "an operation has no vector instruction";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// A value at a width.
    Value(Value, u32),
    /// The multiples of a step at a width.
    Multiples(Value, u32),
}

pub struct Selector<'a> {
    pub graph: &'a mut Graph,
    pub body: &'a Body,
    pub roles: &'a Roles,
    pub program: &'a mut Program,
    pub known: &'a mut HashMap<Key, Register>,
    /// How many elements a strip has, or `Value::NONE` if there is only one strip.
    pub length: Value,
    /// The turn of the next store, which no later load may pass.
    pub barrier: usize,
    pub depth: u32,
}

/// An instruction, and the one that does the same with its operands exchanged.
type Forms = [Option<VectorOp>; 2];

fn commutative(op: VectorOp) -> Forms {
    [Some(op); 2]
}

/// Whether an operation has a vector form.
pub fn has_rule(op: Op) -> bool {
    op.is_pure() && !matches!(op, Op::LeadingZeros | Op::TrailingZeros | Op::CountOnes | Op::ThreadLocal)
}

impl Selector<'_> {
    /// `fences` are the conditions under which a strip must be left to the scalar loop.
    pub fn run(&mut self, fences: &[Value]) -> Verdict {
        self.program.clear();
        self.known.clear();
        let stores = self.body.accesses.iter().filter(|access| access.is_store && !access.is_fixed());
        self.barrier = stores.map(|store| store.turn).min().unwrap_or(usize::MAX);
        for &fence in fences {
            let (mask, output) = (self.mask(fence)?, self.graph.unknown(Type::WORD, true));
            self.program.add(Phase::Strip, Step { output, ..Step::unary(VectorOp::First, 0, mask) });
        }
        for (index, access) in self.body.accesses.iter().enumerate() {
            if access.is_store && !access.is_fixed() && access.turn == index {
                self.store(index)?;
            }
        }
        self.barrier = usize::MAX;
        (0..self.body.carried.len()).try_for_each(|index| self.carry(index))?;
        if self.program.steps(Phase::Strip).is_empty() { Err("it has no work for vectors") } else { Ok(()) }
    }

    /// A vector with the low `width` bits of `value`. A float is asked for at its own width.
    fn vector(&mut self, value: Value, width: u32) -> Verdict<Register> {
        if let Some(&register) = self.known.get(&Key::Value(value, width)) {
            return Ok(register);
        }
        self.depth += 1;
        let (node, facts) = (self.graph.node(value), self.graph.facts(value));
        let register = match facts.linear.filter(|_| facts.is_counter()) {
            _ if self.depth > MAX_DEPTH => return Err("it is too large"),
            _ if node.ty == Type::I1 => self.compute_mask(value)?,
            _ if !facts.varies => self.splat(value, width),
            Some(linear) => self.counter(linear, width),
            None if node.ty.is_float() => self.float(value)?,
            None => self.integer(value, width)?,
        };
        self.depth -= 1;
        self.known.insert(Key::Value(value, width), register);
        Ok(register)
    }

    /// A value at the width of its type.
    fn whole(&mut self, value: Value) -> Verdict<Register> {
        self.vector(value, self.graph.ty(value).bits())
    }

    /// The operations that integers and floats share.
    fn common(&mut self, value: Value, width: u32) -> Verdict<Register> {
        let node = self.graph.node(value);
        match node.op {
            Op::Load => self.load(node.access().offset as usize),
            Op::Param => self.previous(node.param_index()),
            Op::Bitcast => self.whole(node.args[0]),
            Op::Select => self.merge(node.args, width),
            Op::Vector => {
                let step = self.binary([Some(VectorOp::Permute), None], node.args[0], node.args[1], width)?;
                Ok(self.define(width, step))
            }
            _ => Err(LACKING),
        }
    }

    fn define(&mut self, bits: u32, step: Step) -> Register {
        self.program.define(Phase::Strip, bits, step)
    }

    /// The phase for a step that does the same in every strip.
    fn once(&self) -> Phase {
        if self.length == Value::NONE { Phase::Strip } else { Phase::Before }
    }

    fn define_once(&mut self, bits: u32, step: Step) -> Register {
        self.program.define(self.once(), bits, step)
    }

    /// A scalar as the operand of `op`.
    fn scalar(&self, op: VectorOp, value: Value, width: u32) -> Input {
        let constant = self.graph.as_constant(value).map(|bits| bits << (64 - width) >> (64 - width));
        match constant.and_then(|bits| i8::try_from(bits).ok()) {
            Some(imm) if op.takes(Source::Immediate(imm)) => Input::Immediate(imm),
            _ => Input::Scalar(value),
        }
    }

    /// Any value as the operand of `op` that may be a scalar.
    fn input(&mut self, op: VectorOp, value: Value, width: u32) -> Verdict<Input> {
        Ok(if self.graph.varies(value) {
            Input::Vector(self.vector(value, width)?)
        } else {
            self.scalar(op, value, width)
        })
    }

    /// The step for `x op y`, with a scalar operand if it can have one.
    fn binary(&mut self, [forward, reverse]: Forms, x: Value, y: Value, width: u32) -> Verdict<Step> {
        let forms = [(forward, x, y), (reverse, y, x)].into_iter().filter_map(|(op, x, y)| Some((op?, x, y)));
        if let Some((op, x, y)) = forms.clone().find(|&(.., y)| !self.graph.varies(y)) {
            return Ok(Step::new(op, width, self.vector(x, width)?, self.scalar(op, y, width)));
        }
        let (op, x, y) = forms.clone().find(|(op, ..)| op.takes(Source::Vector(0))).ok_or(LACKING)?;
        // The longer chain goes first, so that fewer vectors wait for it.
        if self.graph.facts(y).height > self.graph.facts(x).height {
            self.vector(y, width)?;
        }
        Ok(Step::new(op, width, self.vector(x, width)?, Input::Vector(self.vector(y, width)?)))
    }

    /// The step that adds `x * y` to `addend` in place, or whatever else `op` does with them.
    fn multiply_into(&mut self, op: VectorOp, addend: Register, [x, y]: [Value; 2], width: u32) -> Verdict<Step> {
        Ok(Step { tied: addend, ..self.binary(commutative(op), x, y, width)? })
    }

    fn splat(&mut self, value: Value, width: u32) -> Register {
        let op = if self.graph.ty(value).is_float() { VectorOp::Fmove } else { VectorOp::Move };
        self.define_once(width, Step::with_input(op, width, self.scalar(op, value, width)))
    }

    /// A scalar that is `start + step * n` for the first iteration `n` of the strip.
    fn cursor(&mut self, start: Value, step: Value) -> Value {
        if self.length == Value::NONE || self.graph.as_constant(step) == Some(0) {
            return start;
        }
        let (base, offset) = self.graph.split(start);
        for cursor in &self.program.cursors {
            let (own_base, own_offset) = self.graph.split(cursor.first);
            if (own_base, cursor.step) == (base, step) {
                return self.graph.add_constant(cursor.param, offset.wrapping_sub(own_offset));
            }
        }
        let param = self.graph.unknown(self.graph.ty(start), true);
        self.program.cursors.push(Cursor { param, first: start, step, next: Value::NONE });
        param
    }

    fn counter(&mut self, Linear { start, step, .. }: Linear, width: u32) -> Register {
        let (multiples, first) = (self.multiples(step, width), self.cursor(start, step));
        if self.graph.as_constant(first) == Some(0) {
            return multiples;
        }
        self.define(width, Step::new(VectorOp::Add, width, multiples, self.scalar(VectorOp::Add, first, width)))
    }

    fn multiples(&mut self, step: Value, width: u32) -> Register {
        if let Some(&known) = self.known.get(&Key::Multiples(step, width)) {
            return known;
        }
        let mut multiples = self.define_once(width, Step::with_input(VectorOp::Index, width, Input::None));
        if self.graph.as_constant(step) != Some(1) {
            multiples = self.define_once(width, Step::new(VectorOp::Mul, width, multiples, Input::Scalar(step)));
        }
        self.known.insert(Key::Multiples(step, width), multiples);
        multiples
    }
}
