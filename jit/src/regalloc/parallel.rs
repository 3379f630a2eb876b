//! Turns moves that happen all at once into instructions, in linear time.
//!
//! A move goes from a register, a spill slot or a constant to a register or a spill slot.

use rvjit_abi::{Register, RegisterSet};

use super::registers::{self, SHUTTLE};
use crate::machine::Opcode::*;
use crate::machine::{Inst, Move, Operand, Place, Routine, SPILL_SCRATCH};

#[derive(Clone, Copy, Default)]
struct Traffic {
    readers: u32,
    /// The pending move that writes here.
    writer: Option<u32>,
}

#[derive(Default)]
pub struct ParallelMoves {
    pub moves: Vec<Move>,
    /// For each register and then each spill slot; all default between uses.
    traffic: Vec<Traffic>,
}

fn location_index(operand: Operand) -> Option<usize> {
    match operand.as_place() {
        Some(Place::Spill(slot)) => Some(64 + slot as usize),
        _ => operand.as_register().map(Register::index),
    }
}

impl ParallelMoves {
    #[inline]
    pub fn add(&mut self, to: Operand, from: Operand) {
        if to != from {
            self.moves.push(Move { to, from });
        }
    }

    /// Writes out the moves added so far.
    #[inline]
    pub fn flush(&mut self, routine: &Routine, code: &mut Vec<Inst>) {
        if self.are_in_order() {
            self.moves.iter().for_each(|&step| emit_move(routine, code, step));
        } else {
            self.sequence(routine, code);
        }
        self.moves.clear();
    }

    /// Whether it is plain that no move overwrites the source of a later one.
    #[inline]
    fn are_in_order(&self) -> bool {
        // All spill slots count as `zero`, which is never overwritten.
        let register = |operand: Operand| operand.as_register().unwrap_or(Register::ZERO);
        let mut written = RegisterSet::EMPTY;
        self.moves.iter().all(|step| {
            let is_intact = step.from.as_virtual().is_some() || !written.contains(register(step.from));
            written.insert(register(step.to));
            is_intact
        })
    }

    fn traffic(&mut self, location: usize) -> &mut Traffic {
        if location >= self.traffic.len() {
            self.traffic.resize(location + 1, Traffic::default());
        }
        &mut self.traffic[location]
    }

    fn ends(&self, index: usize) -> Option<(usize, usize)> {
        location_index(self.moves[index].to).zip(location_index(self.moves[index].from))
    }

    fn sequence(&mut self, routine: &Routine, code: &mut Vec<Inst>) {
        let count = self.moves.len();
        for index in 0..count {
            if let Some((to, from)) = self.ends(index) {
                self.traffic(from).readers += 1;
                self.traffic(to).writer = Some(index as u32);
            }
        }
        for index in 0..count {
            if let Some((to, _)) = self.ends(index) {
                self.drain(routine, code, to);
            }
        }
        // Only cycles are left. Each is opened by setting one source aside.
        for index in 0..count {
            let Some((to, from)) = self.ends(index).filter(|&(to, _)| self.traffic[to].writer.is_some()) else {
                continue;
            };
            let Move { to: destination, from: source } = self.moves[index];
            let aside = registers::class(source.as_register().is_some_and(Register::is_float)).scratch[0].into();
            emit_move(routine, code, Move { to: aside, from: source });
            self.traffic[to].writer = None;
            self.traffic[from].readers -= 1;
            self.drain(routine, code, from);
            emit_move(routine, code, Move { to: destination, from: aside });
        }
        for &step in self.moves.iter().filter(|step| step.from.as_virtual().is_some()) {
            emit_move(routine, code, step);
        }
    }

    /// Writes `location` if nothing still reads it, and then whatever that sets free.
    fn drain(&mut self, routine: &Routine, code: &mut Vec<Inst>, mut location: usize) {
        while self.traffic[location].readers == 0
            && let Some(index) = self.traffic[location].writer.take()
            && let Some((_, from)) = self.ends(index as usize)
        {
            emit_move(routine, code, self.moves[index as usize]);
            self.traffic[from].readers -= 1;
            location = from;
        }
    }
}

pub fn emit_move(routine: &Routine, code: &mut Vec<Inst>, Move { to, from }: Move) {
    let mut by_way_of = |register: Register| {
        emit_move(routine, code, Move { to: register.into(), from });
        emit_move(routine, code, Move { to, from: register.into() });
    };
    let inst = match (to.as_register(), from.as_register(), from.as_virtual()) {
        (Some(to), Some(from), _) => match (to.is_float(), from.is_float()) {
            (false, false) => Inst::immediate(Addi, to, from, 0),
            (false, true) => Inst::immediate(FmvXD, to, from, 0),
            (true, false) => Inst::immediate(FmvDX, to, from, 0),
            (true, true) => Inst::binary(FsgnjD, to, from, from),
        },
        (Some(register), None, Some(constant)) if register.is_float() == routine.virtuals[constant].float => {
            let place = |operand: Operand| if operand == from { to } else { operand };
            return code.extend(routine.recipe(constant).iter().map(|inst| Inst {
                rd: place(inst.rd),
                rs1: place(inst.rs1),
                ..*inst
            }));
        }
        (_, None, Some(constant)) => {
            return by_way_of(if routine.virtuals[constant].float { SHUTTLE } else { SPILL_SCRATCH });
        }
        (Some(to), None, None) => Inst::immediate(if to.is_float() { Fld } else { Ld }, to, from, 0),
        (None, Some(from), _) => Inst::store(if from.is_float() { Fsd } else { Sd }, from, to, 0),
        (None, None, None) => return by_way_of(SHUTTLE),
    };
    code.push(inst);
}
