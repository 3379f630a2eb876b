//! Rules for what is carried from one iteration to the next.

use super::super::carried::{CARRIES, Role, Update};
use super::super::program::{Cursor, Input, Phase, Register, SINGLE, Step};
use super::integer::plain;
use super::{LACKING, Selector, Verdict};
use crate::ir::{Op, Type, Value};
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
        for Update { node, mask } in updates.iter().rev() {
            let [x, y, _] = node.args;
            let step = match node.op {
                Op::Add | Op::Sub => self.add_to(total, node.op == Op::Sub, y, width)?,
                Op::FAdd | Op::FSub => self.float_add_to(total, node)?,
                Op::Fma => self.fuse(total, [x, y], false, false)?,
                _ => {
                    let op = match op {
                        Op::FMin => Fmin,
                        Op::FMax => Fmax,
                        _ => plain(op, false)?[0].ok_or(LACKING)?,
                    };
                    Step::new(op, width, total, self.input(op, y, width)?)
                }
            };
            let mask = self.mask(*mask)?;
            self.program.add(Phase::Strip, Step { accumulates: true, result: total, mask, ..step });
        }
        let combine = across(op).ok_or(LACKING)?;
        let result = self.insert(Phase::After, first);
        self.program.add(Phase::After, Step { result, ..Step::new(combine, width, total, Input::Vector(result)) });
        Ok(self.extract(Phase::After, result, ty))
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
