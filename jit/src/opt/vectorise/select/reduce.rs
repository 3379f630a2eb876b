//! Rules for what is carried from one iteration to the next.

use super::super::carried::{CARRIES, Role, Update};
use super::super::program::{Cursor, Input, Phase, Register, SINGLE, Step};
use super::integer::plain;
use super::{LACKING, Selector, Verdict};
use crate::ir::{Condition, Node, Op, Type, Value};
use crate::machine::VectorOp::{self, *};

/// The instruction that combines the elements of a vector by `op`.
pub fn across(op: Op) -> Option<VectorOp> {
    Some(match op {
        Op::Add => RedSum,
        Op::And => RedAnd,
        Op::Or => RedOr,
        Op::Xor => RedXor,
        Op::SMin => RedMin,
        Op::SMax => RedMax,
        Op::UMin => RedMinu,
        Op::UMax => RedMaxu,
        Op::FAdd => FredSum,
        Op::FMin => FredMin,
        Op::FMax => FredMax,
        _ => return None,
    })
}

impl Selector<'_> {
    /// Selects all that a carried value needs, and notes what it is after the loop.
    pub(super) fn carry(&mut self, index: usize) -> Verdict {
        let carried = self.body.carried[index];
        let (ty, width) = (self.graph.ty(carried.leaf), self.graph.ty(carried.leaf).bits());
        let last = match self.roles.roles[index] {
            Role::Reduction { op, updates } => self.reduce(op, &self.roles.updates[updates.range()], carried.first)?,
            Role::OrderedSum { term, mask } => {
                let total = self.insert(Phase::Before, carried.first);
                let step = Step::new(FredOrderedSum, width, self.whole(term)?, Input::Vector(total));
                let mask = self.mask(mask)?;
                self.program.add(Phase::Strip, Step { result: total, mask, ..step });
                self.extract(Phase::After, total, ty)
            }
            Role::Flag { value, mask } => {
                let [zero, one] = [0, 1].map(|bits| self.graph.constant(Type::I8, bits));
                let seen =
                    self.reduce(Op::Or, &[Update { node: Node::new(Op::Or, Type::I8, [zero, one]), mask }], zero)?;
                let is_seen = self.graph.compare(Condition::Ne, seen, zero);
                self.graph.select(is_seen, value, carried.first)
            }
            Role::Previous => {
                let last = Input::Scalar(self.graph.add_constant(self.length, -1));
                let step = Step::new(SlideDown, width, self.whole(carried.next)?, last);
                let slid = self.define(width, step);
                let next = self.extract(Phase::Strip, slid, ty);
                self.program.cursors.push(Cursor {
                    param: carried.leaf,
                    first: carried.first,
                    step: Value::NONE,
                    next,
                });
                next
            }
            Role::Mirror(param, _) => self.program.finals[param],
            Role::Overwritten => Value::NONE,
        };
        self.program.finals.push(last);
        Ok(())
    }

    /// The vector of a carried value: the one that it comes from, a place later. As a scalar, its leaf is what the
    /// strip before left.
    pub(super) fn previous(&mut self, index: usize) -> Verdict<Register> {
        let carried = self.body.carried[index];
        if self.roles.roles[index] != Role::Previous {
            return Err(CARRIES);
        }
        let ty = self.graph.ty(carried.leaf);
        let op = if ty.is_float() { FslideUp } else { SlideUp };
        let step = Step::new(op, ty.bits(), self.whole(carried.next)?, Input::Scalar(carried.leaf));
        Ok(self.define(ty.bits(), step))
    }

    fn reduce(&mut self, op: Op, updates: &[Update], first: Value) -> Verdict<Value> {
        let (ty, width) = (self.graph.ty(first), self.graph.ty(first).bits());
        let neutral = self.neutral(op, ty).unwrap_or(first);
        let total = self.splat(neutral, width);
        let each = match op {
            Op::FAdd => Fadd,
            Op::FMul => Fmul,
            Op::FMin => Fmin,
            Op::FMax => Fmax,
            _ => plain(op, false)?[0].ok_or(LACKING)?,
        };
        for Update { node, mask } in updates.iter().rev() {
            let [x, y, _] = node.args;
            let step = match node.op {
                Op::Add | Op::Sub => self.add_to(total, node.op == Op::Sub, y, width)?,
                Op::FAdd | Op::FSub => self.float_add_to(total, node)?,
                Op::Fma => self.fuse(total, [x, y], false, false)?,
                _ => Step::new(each, width, total, self.input(each, y, width)?),
            };
            let mask = self.mask(*mask)?;
            self.program.add(Phase::Strip, Step { accumulates: true, result: total, mask, ..step });
        }
        let Some(combine) = across(op) else {
            let product = self.fold(each, total, ty);
            return Ok(self.graph.binary(op, first, product));
        };
        let result = self.insert(Phase::After, first);
        self.program.add(Phase::After, Step { result, ..Step::new(combine, width, total, Input::Vector(result)) });
        Ok(self.extract(Phase::After, result, ty))
    }

    /// Combines the elements of a vector by an instruction that has no form for doing so.
    fn fold(&mut self, op: VectorOp, total: Register, ty: Type) -> Value {
        if self.program.unfolded == Value::NONE {
            self.program.unfolded = self.graph.unknown(Type::WORD, true);
        }
        let slide = Step::new(SlideDown, ty.bits(), total, Input::Scalar(self.program.unfolded));
        let upper = Input::Vector(self.program.define(Phase::Fold, ty.bits(), slide));
        let step = Step::new(op, ty.bits(), total, upper);
        self.program.add(Phase::Fold, Step { accumulates: true, result: total, ..step });
        self.extract(Phase::After, total, ty)
    }

    /// What `op` leaves any value alone with, unless it may as well take one value many times.
    pub(super) fn neutral(&mut self, op: Op, ty: Type) -> Option<Value> {
        let bits = match (op, ty) {
            (Op::Add | Op::Xor, _) => 0,
            (Op::Mul, _) => 1,
            // Negative zero.
            (Op::FAdd, _) => 1 << (ty.bits() - 1),
            (Op::FMul, Type::F32) => 1f32.to_bits().into(),
            (Op::FMul, _) => 1f64.to_bits() as i64,
            _ => return None,
        };
        Some(self.graph.constant(ty, bits))
    }

    pub(super) fn insert(&mut self, phase: Phase, value: Value) -> Register {
        let ty = self.graph.ty(value);
        let op = if ty.is_float() { Finsert } else { Insert };
        self.program.define(phase, SINGLE, Step::with_input(op, ty.bits(), Input::Scalar(value)))
    }

    /// The first element of a vector.
    fn extract(&mut self, phase: Phase, vector: Register, ty: Type) -> Value {
        let (op, whole) = if ty.is_float() { (Fextract, ty) } else { (Extract, Type::WORD) };
        let output = self.graph.unknown(whole, true);
        self.program.add(phase, Step { output, ..Step::unary(op, ty.bits(), vector) });
        self.graph.convert(if ty == Type::Ptr { Op::Bitcast } else { Op::Trunc }, ty, output)
    }
}
