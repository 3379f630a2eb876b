//! The 16-bit encodings of the C extension.

use super::encode::{fits, scatter};
use crate::machine::Inst;
use crate::machine::Opcode::*;

const ZERO: u32 = 0;
const RA: u32 = 1;
const SP: u32 = 2;

/// Whether three bits can name this register.
#[inline]
fn is_popular(register: u32) -> bool {
    register >> 3 == 1
}

/// Whether `imm` is a multiple of `scale`, from zero to below `count` of them.
#[inline]
fn is_scaled(imm: i32, scale: i32, count: i32) -> bool {
    imm & !((count - 1) * scale) == 0
}

/// The short form of anything but a branch or a jump, if it has one.
#[inline(always)]
pub(super) fn compress(inst: &Inst) -> Option<u16> {
    let (rd, rs1, rs2, imm) = (inst.rd.number(), inst.rs1.number(), inst.rs2.number(), inst.imm);
    let small = |bits: u32| bits | scatter!(imm, 5..=5 => 12, 4..=0 => 2);
    let whole = |bits: u32| bits | rd << 7;
    let popular = |bits: u32| bits | (rd & 7) << 7;
    let in_place = rd == rs1 && rd != ZERO;
    // The source that is not also the destination, for an operation that commutes.
    let other = || if rd == rs1 { Some(rs2) } else { (rd == rs2).then_some(rs1) };
    let arithmetic =
        |bits: u32, source: u32| (is_popular(rd) && is_popular(source)).then(|| popular(bits) | (source & 7) << 2);
    let bits = match inst.op {
        Addi if rd == ZERO => (rs1 == ZERO && imm == 0).then_some(0x0001)?,
        Addi if rs1 == ZERO && fits(imm, 6) => small(whole(0x4001)),
        Addi if imm == 0 => whole(0x8002) | rs1 << 2,
        Addi if in_place && fits(imm, 6) => small(whole(0x0001)),
        Addi if rs1 == SP && rd == SP && imm % 16 == 0 && fits(imm, 10) => {
            0x6101 | scatter!(imm, 9..=9 => 12, 4..=4 => 6, 6..=6 => 5, 8..=7 => 3, 5..=5 => 2)
        }
        Addi if rs1 == SP && is_popular(rd) && is_scaled(imm, 4, 256) => {
            (rd & 7) << 2 | scatter!(imm, 5..=4 => 11, 9..=6 => 7, 2..=2 => 6, 3..=3 => 5)
        }
        Addiw if in_place && fits(imm, 6) => small(whole(0x2001)),
        Addiw if rd != ZERO && rs1 == ZERO && fits(imm, 6) => small(whole(0x4001)),
        Lui if rd != ZERO && rd != SP && imm != 0 && fits(imm, 6) => small(whole(0x6001)),
        Slli if in_place && imm != 0 => small(whole(0x0002)),
        Srli if in_place && is_popular(rd) && imm != 0 => small(popular(0x8001)),
        Srai if in_place && is_popular(rd) && imm != 0 => small(popular(0x8401)),
        Andi if in_place && is_popular(rd) && fits(imm, 6) => small(popular(0x8801)),

        Add if rd == ZERO || rs1 | rs2 == ZERO => return None,
        Add if rs1 == ZERO || rs2 == ZERO => whole(0x8002) | (rs1 | rs2) << 2,
        Add => whole(0x9002) | other()? << 2,
        Sub if in_place => arithmetic(0x8c01, rs2)?,
        Subw if in_place => arithmetic(0x9c01, rs2)?,
        Xor => arithmetic(0x8c21, other()?)?,
        Or => arithmetic(0x8c41, other()?)?,
        And => arithmetic(0x8c61, other()?)?,
        Addw => arithmetic(0x9c21, other()?)?,

        Lw if rd != ZERO => load(0x4000, 4, rd, rs1, imm)?,
        Ld if rd != ZERO => load(0x6000, 8, rd, rs1, imm)?,
        Fld => load(0x2000, 8, rd, rs1, imm)?,
        Sw => store(0xc000, 4, rs2, rs1, imm)?,
        Sd => store(0xe000, 8, rs2, rs1, imm)?,
        Fsd => store(0xa000, 8, rs2, rs1, imm)?,

        Jalr if rd <= RA && rs1 != ZERO && imm == 0 => 0x8002 | rd << 12 | rs1 << 7,
        Unimp => 0,
        _ => return None,
    };
    Some(bits as u16)
}

/// Whether a branch has a short form, if its label is near.
#[inline]
pub(super) fn is_short_test(branch: &Inst) -> bool {
    let (rs1, rs2) = (branch.rs1.number(), branch.rs2.number());
    (branch.op == Beq || branch.op == Bne) & (rs1 == ZERO || rs2 == ZERO) & is_popular(rs1 | rs2)
}

/// A jump, or a branch with a short test, with its distance in `imm`.
#[inline]
pub(super) fn compress_branch(inst: &Inst) -> u16 {
    let (imm, tested) = (inst.imm, inst.rs1.number() | inst.rs2.number());
    let (bits, field, width) = match inst.op {
        Jump => {
            let high = scatter!(imm, 11..=11 => 12, 4..=4 => 11, 9..=8 => 9, 10..=10 => 8);
            (0xa001, high | scatter!(imm, 6..=6 => 7, 7..=7 => 6, 3..=1 => 3, 5..=5 => 2), 12)
        }
        op => {
            let bits = if op == Beq { 0xc001 } else { 0xe001 };
            (bits | (tested & 7) << 7, scatter!(imm, 8..=8 => 12, 4..=3 => 10, 7..=6 => 5, 2..=1 => 3, 5..=5 => 2), 9)
        }
    };
    assert!(fits(imm, width), "a branch is out of range");
    (bits | field) as u16
}

// In every offset of a load or store, the high bits take the place of the low ones that scaling leaves zero.

#[inline(always)]
fn load(bits: u32, scale: i32, rd: u32, base: u32, offset: i32) -> Option<u32> {
    if base != SP {
        return popular_access(bits, scale, rd, base, offset);
    }
    is_scaled(offset, scale, 64).then(|| bits | 2 | rd << 7 | scatter!(offset | offset >> 6, 5..=5 => 12, 4..=0 => 2))
}

#[inline(always)]
fn store(bits: u32, scale: i32, value: u32, base: u32, offset: i32) -> Option<u32> {
    if base != SP {
        return popular_access(bits, scale, value, base, offset);
    }
    is_scaled(offset, scale, 64).then(|| bits | 2 | value << 2 | scatter!(offset | offset >> 6, 5..=0 => 7))
}

#[inline(always)]
fn popular_access(bits: u32, scale: i32, register: u32, base: u32, offset: i32) -> Option<u32> {
    (is_popular(register) && is_popular(base) && is_scaled(offset, scale, 32))
        .then(|| bits | (base & 7) << 7 | (register & 7) << 2 | scatter!(offset, 5..=3 => 10, 2..=2 => 6, 7..=6 => 5))
}
