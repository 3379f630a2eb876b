//! The 32-bit encodings: the table's bits for an opcode, with its operands put in place.

use crate::machine::{Format, Inst, Opcode, VectorInst};

/// Whether `value` fits in this many bits with its sign.
#[inline]
pub(super) fn fits(value: i32, bits: u32) -> bool {
    (value as u32).wrapping_add(1 << (bits - 1)) < 1 << bits
}

/// Spreads the bits of an immediate: each `high..=low => to` moves those bits up from bit `to`.
macro_rules! scatter {
    ($imm:expr, $($high:literal..=$low:literal => $to:literal),+) => {{
        let imm = $imm as u32;
        $((imm >> $low & ((2 << ($high - $low)) - 1)) << $to)|+
    }};
}
pub(super) use scatter;

#[inline]
pub(super) fn store_offset(offset: i32) -> u32 {
    scatter!(offset, 11..=5 => 25, 4..=0 => 7)
}

#[inline]
pub(super) fn jump_offset(distance: i32) -> u32 {
    scatter!(distance, 20..=20 => 31, 10..=1 => 21, 11..=11 => 20, 19..=12 => 12)
}

/// An opcode's bits and where its immediate goes, so that encoding it takes no branch.
#[derive(Clone, Copy)]
struct Row {
    bits: u32,
    /// The least immediate, and how many there are.
    least: i32,
    count: u32,
    shift: u8,
    /// The low bits of the immediate that go where `rd` would.
    low_mask: u8,
}

static ROWS: [Row; 256] = {
    // No immediate is in range for a pseudo-instruction, a branch, a jump or a vector instruction.
    let mut rows = [Row { bits: 0, least: 0, count: 0, shift: 0, low_mask: 0 }; 256];
    let mut index = 0;
    while index < Opcode::REAL.len() {
        let op = Opcode::REAL[index];
        let (least, count, shift) = match op.format() {
            Format::Binary | Format::Unary | Format::Bare => (0, 1, 0),
            Format::Immediate | Format::Load | Format::Store => (-2048, 4096, 20),
            Format::Upper => (-1 << 19, 1 << 20, 12),
            // A float register, whose number is all that is left after the shift.
            Format::Fused => (32, 32, 27),
            Format::Rounded => (0, 8, 12),
            Format::Atomic => (0, 4, 25),
            Format::Fence => (0, 256, 20),
            Format::Branch | Format::Jump | Format::Vector | Format::Pseudo => (0, 0, 0),
        };
        let low_mask = if matches!(op.format(), Format::Store) { 31 } else { 0 };
        rows[op as usize] = Row { bits: op.bits(), least, count, shift, low_mask };
        index += 1;
    }
    rows
};

#[inline(always)]
fn registers(inst: &Inst) -> u32 {
    inst.rd.number() << 7 | inst.rs1.number() << 15 | inst.rs2.number() << 20
}

/// Anything but a branch or a jump. A field that the instruction lacks must be `Operand::ZERO`.
#[inline(always)]
pub(super) fn encode(inst: &Inst) -> u32 {
    let row = &ROWS[inst.op as usize];
    if inst.imm.wrapping_sub(row.least) as u32 >= row.count {
        return encode_vector(inst);
    }
    let low = inst.imm as u32 & u32::from(row.low_mask);
    row.bits | (inst.imm as u32 ^ low) << row.shift | low << 7 | registers(inst)
}

#[cold]
fn encode_vector(inst: &Inst) -> u32 {
    assert!(inst.op == Opcode::Vector, "{} has no such encoding", inst.op.mnemonic());
    VectorInst::unpack(inst.imm as u32).bits() | registers(inst)
}

/// A branch, or a jump that may link, with its distance in `imm`.
#[inline]
pub(super) fn encode_branch(inst: &Inst) -> u32 {
    let (field, width) = match inst.op {
        Opcode::Jump => (jump_offset(inst.imm), 21),
        _ => (scatter!(inst.imm, 12..=12 => 31, 10..=5 => 25, 4..=1 => 8, 11..=11 => 7), 13),
    };
    assert!(fits(inst.imm, width), "a branch is out of range");
    ROWS[inst.op as usize].bits | field | registers(inst)
}
