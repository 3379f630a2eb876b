//! Rules for fixed-width vectors, whose one strip is interleaved with scalar code.

use foldhash::HashMap;

use super::super::program::{Input, Phase, Register, SINGLE, Step};
use super::reduce::across;
use super::{Key, LACKING, Selector, Verdict};
use crate::ir::{Op, Value};
use crate::machine::VectorOp::*;

/// What has to be done by some turn. Everything else waits for its first use.
#[derive(Clone, Copy)]
pub enum Task {
    /// Gives `leaf` a register for the whole loop, which starts as the load `first`.
    Receive {
        key: usize,
        first: Value,
        leaf: Value,
    },
    Compute(Value),
    /// A load that is about to be overwritten.
    Load(Value),
    /// The access with this index, in the loop or after it.
    Store(usize, Phase),
    Reduce {
        op: Op,
        is_ordered: bool,
        terms: Value,
        mask: Value,
        start: Value,
        output: Value,
    },
    /// Leaves `next` for the `Receive` with the same key.
    Carry {
        key: usize,
        next: Value,
    },
}

impl Task {
    /// Its place among those of one turn.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Receive { .. } => 0,
            Self::Compute(_) => 1,
            Self::Load(_) => 2,
            Self::Store(..) | Self::Reduce { .. } => 3,
            Self::Carry { .. } => 4,
        }
    }
}

impl Selector<'_> {
    /// Takes tasks in order, and gives each step the turn of its task.
    pub fn run_tasks(&mut self, tasks: &[(u32, Task)]) -> Verdict {
        self.known.clear();
        let mut homes = HashMap::default();
        for &(turn, task) in tasks {
            let done = self.program.steps(Phase::Strip).len();
            match task {
                Task::Receive { key, first, leaf } => _ = homes.insert(key, self.receive(first, leaf)?),
                Task::Compute(value) | Task::Load(value) if self.is_unused(value) => {}
                Task::Compute(value) | Task::Load(value) => _ = self.whole(value)?,
                Task::Store(index, phase) => self.write(index, phase)?,
                Task::Reduce { op, is_ordered, terms, mask, start, output } => {
                    let (ty, terms) = (self.graph.ty(terms), self.whole(terms)?);
                    let start = if start == Value::NONE { self.neutral(op, ty) } else { Some(start) };
                    // The others may take the first lane twice.
                    let start = start.map_or(terms, |start| self.insert(Phase::Strip, start));
                    let op = if is_ordered { FredOrderedSum } else { across(op).ok_or(LACKING)? };
                    let step = Step { mask: self.mask(mask)?, ..Step::new(op, ty.bits(), terms, Input::Vector(start)) };
                    let result = self.define(SINGLE, step);
                    let extract = Step::unary(if ty.is_float() { Fextract } else { Extract }, ty.bits(), result);
                    self.program.add(Phase::Strip, Step { output, ..extract });
                }
                Task::Carry { key, next } => {
                    let copy = Step::with_input(Move, self.graph.ty(next).bits(), Input::Vector(self.whole(next)?));
                    self.program.add(Phase::Strip, Step { result: homes[&key], ..copy });
                }
            }
            self.program.phases[Phase::Strip as usize][done..].iter_mut().for_each(|step| step.turn = turn);
        }
        Ok(())
    }

    fn is_unused(&self, value: Value) -> bool {
        self.graph.varies(value) && self.graph.facts(value).uses == 0
    }

    fn receive(&mut self, first: Value, leaf: Value) -> Verdict<Register> {
        let (home, bits) = (self.whole(first)?, self.graph.ty(first).bits());
        let [before, strip, ..] = &mut self.program.phases;
        before.extend(strip.pop());
        self.program.homes.push(home);
        let copy = self.define(bits, Step::with_input(Move, bits, Input::Vector(home)));
        self.known.insert(Key::Value(leaf, bits), copy);
        Ok(home)
    }
}
