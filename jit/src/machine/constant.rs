//! The shortest known way to build an integer in a register.

use rvjit_abi::Cpu;
use smallvec::{SmallVec, smallvec};

use super::Opcode::{self, *};

/// Instructions with their immediates. The first reads `zero`, and each later one the result so far.
/// Eight build any value, and a candidate has one more.
pub type Steps = SmallVec<[(Opcode, i32); 9]>;

/// The steps that build `value`, using no other register.
pub fn materialise(value: i64, cpu: Cpu) -> Steps {
    let mut best = from_low_end(value, cpu);
    let mut consider = |start: i64, last: (Opcode, i32)| {
        if best.len() > 2 {
            let mut steps = from_low_end(start, cpu);
            steps.push(last);
            if steps.len() < best.len() {
                best = steps;
            }
        }
    };
    if value > 0 {
        let zeros = value.leading_zeros();
        consider(value << zeros | ((1u64 << zeros) - 1) as i64, (Srli, zeros as i32));
        consider(value << zeros, (Srli, zeros as i32));
        if zeros == 32 && cpu.contains(Cpu::ZBA) {
            consider(i64::from(value as i32), (SlliUw, 0));
        }
    }
    best
}

/// Peels off twelve bits and the zeros above them until the rest fits 32 bits.
fn from_low_end(value: i64, cpu: Cpu) -> Steps {
    let low = value << 52 >> 52;
    let high = value.wrapping_sub(low);
    if high == 0 {
        return smallvec![(Addi, low as i32)];
    }
    let fits = |value: i64| i32::try_from(value).is_ok();
    if cpu.contains(Cpu::ZBS) && value.count_ones() == 1 && (low != 0 || !fits(value)) {
        return smallvec![(Bseti, value.trailing_zeros() as i32)];
    }
    let (mut steps, add) = if fits(value) {
        // The rounding in `high` can carry into bit 31, which `addiw` undoes.
        (smallvec![(Lui, high as i32 >> 12)], if fits(high) { Addi } else { Addiw })
    } else {
        let mut shift = high.trailing_zeros();
        if !(-2048..2048).contains(&(high >> shift)) && shift > 12 && fits(high >> (shift - 12)) {
            shift -= 12;
        }
        let mut steps = from_low_end(high >> shift, cpu);
        steps.push((Slli, shift as i32));
        (steps, Addi)
    };
    if low != 0 {
        steps.push((add, low as i32));
    }
    steps
}
