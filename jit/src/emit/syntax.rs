//! Instructions and names as an assembler reads them.

use std::fmt::{self, Display, Formatter};

use rvjit_abi::Register;

use super::code::pair_scratch;
use crate::machine::Opcode::*;
use crate::machine::{Format, Inst, Operand, Place, VectorInst};

/// Whether a name needs no quotes.
pub(super) fn is_plain(name: &str) -> bool {
    name.trim_start_matches('.').starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c))
}

/// A name as it stands between quotes. No name can hold a control character, so those are spelt out.
pub(super) fn escaped(name: &str) -> impl Display {
    fmt::from_fn(move |f| {
        name.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            _ if c.is_control() => write!(f, "%{:02x}", u32::from(c)),
            _ => write!(f, "{c}"),
        })
    })
}

/// The operand of `.ascii`.
pub(super) fn string(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str("\"")?;
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", byte as char)?,
                b' '..=b'~' => write!(f, "{}", byte as char)?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_str("\"")
    })
}

/// A signed offset to follow a name, or nothing for zero.
pub(super) fn addend(offset: i64) -> impl Display {
    fmt::from_fn(move |f| if offset == 0 { Ok(()) } else { write!(f, "{offset:+}") })
}

/// An instruction. `target` is the name of its label or place, if it has one.
pub(super) fn instruction(inst: Inst, target: impl Display) -> impl Display {
    fmt::from_fn(move |f| match inst.rs1.as_place() {
        Some(place) => with_place(f, &inst, place, &format_args!("{target}{}", addend(inst.imm.into()))),
        None => with_registers(f, &inst, &target),
    })
}

fn with_place(f: &mut Formatter, inst: &Inst, place: Place, target: &dyn Display) -> fmt::Result {
    let (mnemonic, rd, scratch) = (inst.op.mnemonic(), inst.rd, pair_scratch(inst));
    match (inst.op, place) {
        // `call` and `tail` take no name in quotes.
        (Jalr, _) if target.to_string().starts_with('"') => {
            write!(f, ".reloc\t., R_RISCV_CALL_PLT, {target}\n\tauipc\t{scratch}, 0\n")?;
            write!(f, "\t.insn\ti JALR, 0, {rd:?}, 0({scratch})")
        }
        (Jalr, _) if rd == Register::RA.into() => write!(f, "call\t{target}"),
        (Jalr, _) if rd == Operand::ZERO => write!(f, "tail\t{target}"),
        (Jalr, _) => write!(f, "call\t{rd:?}, {target}"),
        (_, Place::Got(_)) => write!(f, "la\t{rd:?}, {target}"),
        (_, Place::TlsIndex(_)) => write!(f, "la.tls.gd\t{rd:?}, {target}"),
        (Addi, _) => write!(f, "lla\t{rd:?}, {target}"),
        _ if inst.op.format() == Format::Store => write!(f, "{mnemonic}\t{:?}, {target}, {scratch}", inst.rs2),
        (Flw | Fld, _) => write!(f, "{mnemonic}\t{rd:?}, {target}, {scratch}"),
        _ => write!(f, "{mnemonic}\t{rd:?}, {target}"),
    }
}

fn with_registers(f: &mut Formatter, inst: &Inst, label: &dyn Display) -> fmt::Result {
    const ROUNDINGS: [&str; 8] = ["rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"];
    const ORDERINGS: [&str; 4] = ["", ".rl", ".aq", ".aqrl"];
    let &Inst { op, rd, rs1, rs2, imm, .. } = inst;
    let (mnemonic, zero, ra) = (op.mnemonic(), Operand::ZERO, Operand::of(Register::RA));
    match (op, op.format()) {
        (Addi, _) if rs1 == zero => write!(f, "li\t{rd:?}, {imm}"),
        (Addi, _) if imm == 0 => write!(f, "mv\t{rd:?}, {rs1:?}"),
        (Addiw, _) if imm == 0 => write!(f, "sext.w\t{rd:?}, {rs1:?}"),
        (FsgnjD, _) if rs1 == rs2 => write!(f, "fmv.d\t{rd:?}, {rs1:?}"),
        (Jalr, _) if (rd, rs1, imm) == (zero, ra, 0) => write!(f, "ret"),
        (Jalr, _) if (rd, imm) == (zero, 0) => write!(f, "jr\t{rs1:?}"),
        (Jalr, _) if (rd, imm) == (ra, 0) => write!(f, "jalr\t{rs1:?}"),
        (Beq | Bne | Blt | Bge, _) if rs2 == zero => write!(f, "{mnemonic}z\t{rs1:?}, {label}"),
        (LrW | LrD, _) => write!(f, "{mnemonic}{}\t{rd:?}, ({rs1:?})", ORDERINGS[imm as usize]),

        (_, Format::Binary) => write!(f, "{mnemonic}\t{rd:?}, {rs1:?}, {rs2:?}"),
        (_, Format::Unary) => write!(f, "{mnemonic}\t{rd:?}, {rs1:?}"),
        (_, Format::Immediate) => write!(f, "{mnemonic}\t{rd:?}, {rs1:?}, {imm}"),
        (_, Format::Upper) => write!(f, "{mnemonic}\t{rd:?}, {}", imm & 0xf_ffff),
        (_, Format::Load) => write!(f, "{mnemonic}\t{rd:?}, {imm}({rs1:?})"),
        (_, Format::Store) => write!(f, "{mnemonic}\t{rs2:?}, {imm}({rs1:?})"),
        (_, Format::Branch) => write!(f, "{mnemonic}\t{rs1:?}, {rs2:?}, {label}"),
        (_, Format::Jump) => write!(f, "{mnemonic}\t{label}"),
        (_, Format::Fused) => write!(f, "{mnemonic}\t{rd:?}, {rs1:?}, {rs2:?}, {:?}", inst.rs3()),
        (_, Format::Rounded) => write!(f, "{mnemonic}\t{rd:?}, {rs1:?}, {}", ROUNDINGS[imm as usize]),
        (_, Format::Atomic) => write!(f, "{mnemonic}{}\t{rd:?}, {rs2:?}, ({rs1:?})", ORDERINGS[imm as usize]),
        (_, Format::Fence) => write!(f, "{mnemonic}\t{}, {}", accesses(imm >> 4), accesses(imm)),
        (_, Format::Vector) => VectorInst::write(f, inst),
        (_, Format::Bare | Format::Pseudo) => f.write_str(mnemonic),
    }
}

/// One side of a fence.
fn accesses(set: i32) -> String {
    "iorw".chars().zip([8, 4, 2, 1]).filter(|(_, bit)| set & bit != 0).map(|(letter, _)| letter).collect()
}
