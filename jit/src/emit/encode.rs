//! The 32-bit encodings: the table's bits for an opcode, with its operands put in place.

use crate::machine::{Format, Inst, Operand};

/// The five-bit number of a register.
#[inline]
pub(super) fn number(operand: Operand) -> u32 {
    operand.as_register().expect("registers are allocated and places resolved").number()
}

/// Whether `value` fits in this many bits with its sign.
#[inline]
pub(super) fn fits(value: i32, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value)
}

/// Spreads the bits of an immediate: each `(high, low, to)` moves those from `high` to `low` up from bit `to`.
#[inline(always)]
pub(super) fn scatter<const N: usize>(imm: i32, runs: [(u32, u32, u32); N]) -> u32 {
    runs.into_iter().fold(0, |bits, (high, low, to)| bits | (imm as u32 >> low & ((2 << (high - low)) - 1)) << to)
}

#[inline]
pub(super) fn store_offset(offset: i32) -> u32 {
    scatter(offset, [(11, 5, 25), (4, 0, 7)])
}

#[inline]
pub(super) fn jump_offset(distance: i32) -> u32 {
    scatter(distance, [(20, 20, 31), (10, 1, 21), (11, 11, 20), (19, 12, 12)])
}

/// A branch or jump has its distance in `imm`. A field that the instruction lacks must be `Operand::ZERO`.
#[inline]
pub(super) fn encode(inst: &Inst) -> u32 {
    let imm = inst.imm;
    let (field, width) = match inst.op.format() {
        Format::Binary | Format::Unary | Format::Bare => (0, 1),
        Format::Immediate | Format::Load => ((imm as u32) << 20, 12),
        Format::Store => (store_offset(imm), 12),
        Format::Upper => ((imm as u32) << 12, 20),
        Format::Branch => (scatter(imm, [(12, 12, 31), (10, 5, 25), (4, 1, 8), (11, 11, 7)]), 13),
        Format::Jump => (jump_offset(imm), 21),
        Format::Fused => (number(inst.rs3()) << 27, 7),
        Format::Rounded => ((imm as u32) << 12, 4),
        Format::Atomic => ((imm as u32) << 25, 3),
        Format::Fence => ((imm as u32) << 20, 9),
        Format::Pseudo => unreachable!("{inst:?} was not expanded"),
    };
    assert!(fits(imm, width), "the immediate of {inst:?} is out of range");
    inst.op.bits() | field | number(inst.rd) << 7 | number(inst.rs1) << 15 | number(inst.rs2) << 20
}
