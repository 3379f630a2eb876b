//! Gives each vector its registers, with the largest grouping at which all fit. Nothing is ever spilled.
//!
//! A step reads at point `2 * index` and writes at the point after. A result shares registers only with an operand
//! of its own width, which keeps clear of the specification's rules on partial overlap.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};

use index_vec::IndexVec;

use super::Verdict;
use super::program::{Input, MASK, Phase, Program, Register, Step};
use crate::index::Table;
use crate::machine::VectorOp::{self, *};
use crate::order::Order;

pub const MAX_GROUPING: u32 = 3;

#[derive(Default)]
pub struct Allocator {
    /// The points that each register holds; none once it has been renamed.
    lives: IndexVec<Register, Range<usize>>,
    names: IndexVec<Register, Register>,
    /// The machine's registers that are taken at each point.
    taken: Vec<u32>,
    order: Vec<Register>,
    steps: Vec<Step>,
}

/// The form of a multiply-add that overwrites a factor and not the addend.
fn twin(op: VectorOp) -> Option<VectorOp> {
    let pairs = [(Macc, Madd), (Nmsac, Nmsub), (Fmacc, Fmadd), (Fnmacc, Fnmadd), (Fmsac, Fmsub), (Fnmsac, Fnmsub)];
    pairs.into_iter().find_map(|(one, other)| (one == op).then_some(other))
}

impl Allocator {
    pub fn run(&mut self, program: &mut Program, groupings: RangeInclusive<u32>) -> Verdict {
        self.find_lives(program);
        self.untie(program);
        self.rename(program);
        if !program.homes.is_empty() {
            self.coalesce_homes(program);
            self.rename(program);
        }
        self.order.clear();
        let is_first = |register: &Register| program.registers[*register].fields > 0;
        self.order.extend(program.registers.indices().filter(is_first));
        self.order.order_by_key(|&register| {
            let data = program.registers[register];
            (Reverse((data.bits == MASK, data.bits * data.fields)), self.lives[register].start)
        });
        let fitting = groupings.rev().find(|&grouping| self.assign(program, grouping).is_some());
        program.grouping = fitting.ok_or("it needs more than 32 vector registers")?;
        Ok(())
    }

    fn find_lives(&mut self, program: &Program) {
        self.lives.reset(program.registers.len(), 0..0);
        let strip_start = 2 * program.steps(Phase::Before).len();
        let strip_end = strip_start + 2 * program.steps(Phase::Strip).len();
        for (point, step) in (0..).step_by(2).zip(program.phases.iter().flatten()) {
            let bits = |register: Register| program.registers.get(register).map(|data| data.bits);
            for register in step.reads() {
                let may_share = !matches!(step.op, SlideUp | FslideUp | Gather | Permute)
                    && (register == step.mask || bits(step.result).is_none_or(|own| Some(own) == bits(register)));
                let life = &mut self.lives[register];
                let is_reused = life.start < strip_start && point >= strip_start;
                life.end = life.end.max(point + 2 - usize::from(may_share)).max(if is_reused { strip_end } else { 0 });
            }
            for register in step.writes() {
                let life = &mut self.lives[register];
                *life = if life.end == 0 { point + 1 } else { life.start }..life.end.max(point + 2);
            }
        }
    }

    /// Makes each result one with the operand that it overwrites, and each field of a record one with its value.
    /// Where that would lose a value, there is a copy.
    fn untie(&mut self, program: &mut Program) {
        self.names.clear();
        self.names.extend(program.registers.indices());
        let first_point = 2 * program.steps(Phase::Before).len();
        std::mem::swap(&mut self.steps, &mut program.phases[Phase::Strip as usize]);
        for (point, mut step) in (first_point..).step_by(2).zip(self.steps.drain(..)) {
            if let (Move, Input::Vector(value)) = (step.op, step.input)
                && program.registers[step.result].fields != 1
                && program.registers[name(&self.names, value)].fields == 1
            {
                let value = name(&self.names, value);
                self.names[value] = step.result;
                continue;
            }
            if step.tied != Register::NONE && step.result != Register::NONE && step.tied != step.result {
                let dies = |register: Register| self.lives[register].end == point + 1;
                if let Input::Vector(vs1) = step.input
                    && twin(step.op).is_some()
                    && dies(vs1)
                {
                    (step.input, step.vs2) = (Input::Vector(step.vs2), vs1);
                }
                if let Some(op) = twin(step.op).filter(|_| !dies(step.tied) && dies(step.vs2)) {
                    (step.op, step.tied, step.vs2) = (op, step.vs2, step.tied);
                }
                if dies(step.tied) {
                    self.names[step.result] = step.tied;
                } else {
                    let copy = Step::with_input(Move, program.registers[step.result].bits, Input::Vector(step.tied));
                    program.add(Phase::Strip, Step { result: step.result, turn: step.turn, ..copy });
                    step.tied = step.result;
                }
            }
            program.add(Phase::Strip, step);
        }
    }

    /// Keeps the values that a loop carries in their homes throughout, where no two would be there at once.
    fn coalesce_homes(&mut self, program: &Program) {
        let (first_point, strip) = (2 * program.steps(Phase::Before).len(), program.steps(Phase::Strip));
        let opened = first_point + 2 * program.homes.len();
        for (&home, opening) in program.homes.iter().zip(strip) {
            let closing = (first_point..).step_by(2).zip(strip).find(|(_, step)| step.result == home);
            let Some((point, &Step { input: Input::Vector(next), .. })) = closing else { continue };
            let (current, mut free_from) = (opening.result, opened);
            if next == current || self.lives[current].end <= point + 1 {
                self.names[current] = home;
                free_from = free_from.max(self.lives[current].end);
            }
            if self.names[next] == next && self.lives[next].start >= free_from {
                self.names[next] = home;
            }
        }
    }

    fn rename(&mut self, program: &mut Program) {
        for step in program.phases.iter_mut().flatten() {
            let vs1 = if let Input::Vector(register) = &mut step.input { Some(register) } else { None };
            for register in [&mut step.result, &mut step.tied, &mut step.vs2].into_iter().chain(vs1) {
                *register = name(&self.names, *register);
            }
        }
        program.phases[Phase::Strip as usize]
            .retain(|step| step.op != Move || step.input != Input::Vector(step.result));
        self.find_lives(program);
    }

    fn assign(&mut self, program: &mut Program, grouping: u32) -> Option<()> {
        let (widest, masks) = (program.widest(), program.phases.iter().flatten().map(|step| step.mask));
        let has_masks = masks.clone().any(|mask| mask != Register::NONE);
        self.taken.reset(2 * masks.clone().count(), 0);
        for &first in &self.order {
            let data = program.registers[first];
            let size = ((data.bits << grouping) / widest).max(1);
            let length = Some(size * data.fields).filter(|&length| length <= 1 << MAX_GROUPING)?;
            let fields = (0..data.fields).map(|field| (first + field as usize, field * size));
            // A mask lives in `v0` if no other is needed there meanwhile; otherwise it is copied there for each use.
            let needs_other = |(index, mask): (usize, Register)| {
                mask != Register::NONE && mask != first && self.lives[first].contains(&(2 * index))
            };
            let takes_v0 = !has_masks || data.bits == MASK && !masks.clone().enumerate().any(needs_other);
            let group = |start: u32| ((1 << size) - 1) << start;
            let taken = |field: Register| self.taken[self.lives[field].clone()].iter().fold(0, |all, set| all | set);
            let blocked = fields.clone().fold(0, |all, (field, at)| all | taken(field) >> at);
            let base = (0..=32 - length)
                .step_by(size as usize)
                .skip(usize::from(!takes_v0))
                .find(|&base| blocked & group(base) == 0)?;
            for (field, at) in fields {
                self.taken[self.lives[field].clone()].iter_mut().for_each(|set| *set |= group(base + at));
                program.registers[field].number = (base + at) as u8;
            }
        }
        Some(())
    }
}

fn name(names: &IndexVec<Register, Register>, mut register: Register) -> Register {
    while register != Register::NONE && names[register] != register {
        register = names[register];
    }
    register
}
