//! Whether vectors pay, and from how many iterations on.
//!
//! The estimates are cycles of a dual-issue in-order core with 256-bit registers, whose vector unit takes two cycles
//! for each register of a group, however few elements are in use. They decide speed only: the code suits any length.

use super::Verdict;
use super::allocate::MAX_GROUPING;
use super::outline::Outline;
use super::program::{Phase, Program, Register, Step};
use crate::ir::{Function, Op, Value};
use crate::machine::VectorOp::*;

const REGISTER_BITS: u32 = 256;
/// For the count, the first `vsetvli`, and the way back into the scalar code.
const SETUP_CYCLES: u32 = 10;
const GUARD_CYCLES: u32 = 3;
/// Guards rest on there being two iterations.
const LEAST_COUNT: u32 = 4;
/// How much less the grouping of a tail is.
pub const TAIL_SHRINK: u32 = 2;

/// The least grouping at which one strip covers `count` iterations, or else the greatest.
pub fn useful_grouping(program: &Program, count: Option<i64>) -> u32 {
    let covers = |&grouping: &u32| count.is_some_and(|count| count as u64 <= elements(program, grouping).into());
    (0..MAX_GROUPING).find(covers).unwrap_or(MAX_GROUPING)
}

/// Whether to write the strip again with smaller groups, for the end of each run. An inner loop has many ends.
pub fn pays_for_tail(program: &Program, is_inner: bool) -> bool {
    // The fields of a record lie a group apart, and a scalar can have only one definition.
    let can_shrink = |step: &Step| step.fields == 1 && step.output == Value::NONE;
    is_inner && program.grouping >= TAIL_SHRINK && program.steps(Phase::Strip).iter().all(can_shrink)
}

fn elements(program: &Program, grouping: u32) -> u32 {
    (REGISTER_BITS << grouping) / program.widest()
}

/// The least count at which the vector loop wins.
pub fn threshold(function: &Function, outline: &Outline, program: &Program, guards: usize) -> Verdict<u32> {
    let widest = program.widest();
    let cycles = |phase| program.steps(phase).iter().map(|step| vector_cycles(program, widest, step)).sum::<u32>();
    let (strip, iteration) = (cycles(Phase::Strip), scalar_half_cycles(function, outline));
    if 2 * strip >= iteration * elements(program, program.grouping) {
        return Err("vectors would be no faster");
    }
    let folds = elements(program, program.grouping).ilog2() * cycles(Phase::Fold);
    let once = SETUP_CYCLES + GUARD_CYCLES * guards as u32 + cycles(Phase::Before) + cycles(Phase::After) + folds;
    Ok((2 * (once + strip)).div_ceil(iteration).max(LEAST_COUNT))
}

fn vector_cycles(program: &Program, widest: u32, step: &Step) -> u32 {
    let bits = |register: Register| program.registers[register].bits;
    let width = step.reads().chain(step.writes()).map(bits).max().unwrap_or(0);
    let each = match step.op {
        Gather | Scatter | Div | Divu | Rem | Remu | Fdiv | Frdiv | Fsqrt | FredOrderedSum => 8,
        // Cores move long records an element at a time.
        _ if step.fields > 4 => REGISTER_BITS / width,
        LoadStrided | StoreStrided => 4,
        _ => 2,
    };
    each * step.fields * ((width << program.grouping) / widest).max(1)
}

fn scalar_half_cycles(function: &Function, outline: &Outline) -> u32 {
    let half_cycles = |op| match op {
        Op::Trunc | Op::ZExt | Op::SExt | Op::Bitcast | Op::Compare | Op::Offset => 0,
        Op::SDiv | Op::UDiv | Op::SRem | Op::URem | Op::FDiv | Op::FSqrt => 40,
        Op::Load | Op::Mul | Op::Select => 3,
        _ if op > Op::Bitcast && op.is_pure() => 4,
        _ => 1,
    };
    let (mut total, mut furthest) = (0, 0);
    for &block in outline.blocks {
        let own = 2 + function.body(block).iter().map(|&value| half_cycles(function.nodes[value].op)).sum::<u32>();
        // A block that an edge leaps over is taken to run half of the time.
        total += if furthest > outline.cfg.positions[block] { own / 2 } else { own };
        let inside = function.successors(block).filter(|&next| outline.contains(next));
        furthest = inside.map(|next| outline.cfg.positions[next]).fold(furthest, u32::max);
    }
    total
}
