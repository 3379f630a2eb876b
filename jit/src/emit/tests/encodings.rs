//! Every instruction of the table, long and short.

use std::collections::HashSet;

use fastrand::Rng;
use rvjit_abi::Register;

use super::{assemble, bytes_of};
use crate::emit::compress::{compress_branch, is_short_test};
use crate::emit::encode::{encode_branch, fits};
use crate::emit::syntax::instruction;
use crate::machine::Opcode::{self, *};
use crate::machine::{Format, Inst, Operand, Source, Syntax, VectorInst, VectorOp};

/// Whether the result and the sources are in float registers.
fn register_files(op: Opcode) -> (bool, bool) {
    let is_float = |part| matches!(part, "s" | "d");
    match op.mnemonic().split('.').collect::<Vec<_>>()[..] {
        ["fcvt", to, from] => (is_float(to), is_float(from)),
        ["fmv", to, from] => (to != "x", from != "x"),
        ["feq" | "flt" | "fle", _] => (false, true),
        [name, ..] => (name.starts_with('f'), name.starts_with('f')),
        [] => unreachable!(),
    }
}

/// Leans towards the operands that compressed forms single out, and their neighbours.
fn random_inst(op: Opcode, random: &mut Rng) -> Inst {
    let (float_result, float_sources) = register_files(op);
    let mut number = || if random.bool() { random.choice([0, 1, 2, 7, 8, 15, 16]).unwrap() } else { random.u32(0..32) };
    let [a, b, c, d] = [number(), number(), number(), number()];
    let [b, c] = random.choice([[b, c], [a, c], [b, a]]).unwrap();
    let register = |number: u32, float: bool| Operand::of(Register::new(number + 32 * u32::from(float)));
    let (rd, rs1, rs2) = (register(a, float_result), register(b, float_sources), register(c, float_sources));
    let mut signed = |bits: u32| random.i32(..) >> random.u32(32 - bits..32);
    let base = register(b, false);
    match (op, op.format()) {
        (Slli | Srli | Srai | SlliUw | Rori | Bclri | Bexti | Binvi | Bseti, _) => {
            Inst::immediate(op, rd, rs1, random.i32(0..64))
        }
        (Slliw | Srliw | Sraiw | Roriw, _) => Inst::immediate(op, rd, rs1, random.i32(0..32)),
        (LrW | LrD, _) => Inst::immediate(op, rd, rs1, random.i32(0..4)),
        (_, Format::Binary) => Inst::binary(op, rd, rs1, rs2),
        (_, Format::Unary) => Inst::immediate(op, rd, rs1, 0),
        (_, Format::Immediate | Format::Load) => Inst::immediate(op, rd, base, signed(12)),
        (_, Format::Store) => Inst::store(op, rs2, base, signed(12)),
        (_, Format::Upper) => Inst::immediate(op, rd, Operand::ZERO, signed(20)),
        (_, Format::Branch) => Inst::new(op, Operand::ZERO, rs1, rs2, signed(12) * 2),
        (_, Format::Jump) => Inst::bare(op, signed(20) * 2),
        (_, Format::Fused) => Inst::binary(op, rd, rs1, rs2).with_rs3(register(d, true)),
        (_, Format::Rounded) => Inst::immediate(op, rd, rs1, random.choice([0, 1, 2, 3, 4, 7]).unwrap()),
        (_, Format::Atomic) => Inst::new(op, rd, rs1, rs2, random.i32(0..4)),
        (_, Format::Fence) => Inst::bare(op, random.i32(1..16) << 4 | random.i32(1..16)),
        (_, Format::Vector) => random_vector_inst(random.choice(VectorOp::ALL).copied().unwrap(), random),
        (_, Format::Bare | Format::Pseudo) => Inst::bare(op, 0),
    }
}

/// Its vector registers differ and are not `v0`, since the assembler refuses some overlaps.
fn random_vector_inst(op: VectorOp, random: &mut Rng) -> Inst {
    let mut vectors: Vec<u8> = (1..32).collect();
    random.shuffle(&mut vectors);
    let sources = [Source::None, Source::Vector(vectors[2]), Source::Scalar, Source::Immediate(random.i8(-16..32))];
    let source = random.choice(sources.into_iter().filter(|&source| op.takes(source)).collect::<Vec<_>>()).unwrap();
    let mut inst = VectorInst { masked: random.bool(), ..VectorInst::new(op, vectors[0], vectors[1], source) };
    let mut scalar = || Operand::of(Register::new(random.u32(0..32) + 32 * u32::from(op.is_float())));
    let (mut rd, rs1, mut rs2) =
        (Operand::ZERO, if source == Source::Scalar { scalar() } else { Operand::ZERO }, Operand::ZERO);
    match op.syntax() {
        Syntax::Configure => (rd, inst) = (scalar(), VectorInst::configure(8, 0, inst.masked)),
        Syntax::Control => (rd, inst) = (scalar(), VectorInst::new(op, 0, 0, source)),
        Syntax::Strided => (rs2, inst.vs2) = (scalar(), 0),
        Syntax::Unit | Syntax::Index => inst.vs2 = 0,
        Syntax::Extract => (rd, inst.vd, inst.masked) = (scalar(), 0, false),
        Syntax::Move => (inst.vs2, inst.masked) = (0, false),
        Syntax::Merge => inst.masked = true,
        _ if matches!(op, VectorOp::MaskAnd | VectorOp::MaskOr | VectorOp::MaskXor | VectorOp::MaskNand) => {
            inst.masked = false
        }
        _ => {}
    }
    match op.syntax() {
        Syntax::Configure => {
            // A wider element needs a larger part of a register.
            let size = random.i8(0..4);
            (inst.width, inst.count) = (8 << size, random.i8(size - 3..4));
        }
        Syntax::Unit | Syntax::Strided => (inst.width, inst.count) = (8 << random.u32(0..4), random.i8(0..8)),
        Syntax::Indexed => inst.width = 8 << random.u32(0..4),
        _ => {}
    }
    assert_eq!(VectorInst::unpack(inst.pack()), inst);
    Inst::new(Vector, rd, rs1, rs2, inst.pack() as i32)
}

/// A branch has its distance in `imm` here, which the encoder takes only from itself.
fn encoding(inst: Inst) -> Vec<u8> {
    match inst.op.format() {
        Format::Branch if is_short_test(&inst) && fits(inst.imm, 9) => compress_branch(&inst).to_le_bytes().into(),
        Format::Jump if fits(inst.imm, 12) => compress_branch(&inst).to_le_bytes().into(),
        Format::Branch | Format::Jump => encode_branch(&inst).to_le_bytes().into(),
        _ => bytes_of(vec![inst]),
    }
}

/// Returns the opcodes that were compressed at least once.
fn assert_llvm_agrees(insts: impl IntoIterator<Item = Inst>) -> HashSet<Opcode> {
    let lines: Vec<_> = insts.into_iter().map(|inst| (inst, format!("{}\n", instruction(inst, inst.imm)))).collect();
    let theirs = assemble(&lines.iter().map(|(_, line)| line.as_str()).collect::<String>());
    let (mut theirs, mut compressed) = (theirs.as_slice(), HashSet::new());
    for (inst, line) in lines {
        let expected = theirs.split_off(..if theirs[0] & 3 == 3 { 4 } else { 2 }).unwrap();
        assert_eq!(encoding(inst), expected, "{line}");
        compressed.extend((expected.len() == 2).then_some(inst.op));
    }
    assert!(theirs.is_empty());
    compressed
}

#[test]
fn every_opcode_matches_llvm() {
    let mut random = Rng::with_seed(1);
    let insts = Opcode::REAL.iter().flat_map(|&op| [op; 300]).map(|op| random_inst(op, &mut random));
    let expected = [
        Lui, Jump, Jalr, Beq, Bne, Lw, Ld, Fld, Sw, Sd, Fsd, Addi, Andi, Addiw, Slli, Srli, Srai, Add, Sub, Xor, Or,
        And, Addw, Subw, Unimp,
    ];
    assert_eq!(assert_llvm_agrees(insts), HashSet::from(expected));
}

#[test]
fn every_vector_instruction_matches_llvm() {
    let mut random = Rng::with_seed(2);
    let insts = VectorOp::ALL.iter().flat_map(|&op| [op; 200]).map(|op| random_vector_inst(op, &mut random));
    assert_eq!(assert_llvm_agrees(insts), HashSet::new());
}

#[test]
fn every_compressed_immediate_matches_llvm() {
    let (sp, a5, zero) = (Register::SP, Register::A5, Register::ZERO);
    let insts = (-1030..1030).flat_map(|imm| {
        let accesses = [sp, Register::S0].into_iter().flat_map(move |base| {
            let loads = [(Lw, a5), (Ld, a5), (Fld, Register::FA5)].map(|(op, rd)| Inst::immediate(op, rd, base, imm));
            let stores = [(Sw, a5), (Sd, a5), (Fsd, Register::FA5)].map(|(op, rs2)| Inst::store(op, rs2, base, imm));
            loads.into_iter().chain(stores)
        });
        let sums = [(sp, sp), (a5, sp), (a5, a5), (a5, zero)].map(|(rd, rs1)| Inst::immediate(Addi, rd, rs1, imm));
        accesses.chain(sums).chain([Inst::bare(Jump, imm * 2), Inst::new(Bne, zero, a5, zero, imm * 2)])
    });
    assert_llvm_agrees(insts);
}
