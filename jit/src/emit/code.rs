//! One function as bytes, before it has an address.

use rvjit_abi::Register;

use super::branch::{Branches, Position, STRIDE};
use super::compress::compress;
use super::encode::{encode, encode_branch};
use crate::frame::Unwind;
use crate::ir::{Declarations, Definition, Line, Symbol};
use crate::machine::Opcode::*;
use crate::machine::{ADDRESS_SCRATCH, Assembly, Inst, Label, Operand, Place};
use crate::{Error, ErrorKind, Result};

/// The most instructions in a function: at their longest, they still span less than 2 GiB.
const MAX_INSTRUCTIONS: usize = 1 << 27;
/// The most instructions in a function that makes near calls: at their longest, and with a veneer for each after
/// them, they still span well under the 1 MiB of a `jal`.
const MAX_NEAR_INSTRUCTIONS: usize = 1 << 15;

/// What a tail call or a veneer overwrites to reach its target.
const CALL_SCRATCH: Register = Register::T1;

/// The instructions that a [`Reference`] fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReferenceKind {
    /// A `jal` to code of the same module. It may be sent through a veneer that overwrites `t1`.
    Near,
    /// An `auipc` and a `jalr`.
    Call,
    /// An `auipc` and a load, a store or an `addi`.
    Pair,
}

/// A use of an address outside the function's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub offset: u32,
    pub kind: ReferenceKind,
    /// Not in the frame. A `Place::Table` here indexes [`Code::targets`].
    pub place: Place,
    pub addend: i32,
}

/// A compiled function.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub symbol: Symbol,
    pub bytes: Vec<u8>,
    pub align: u32,
    /// Sorted by offset.
    pub references: Vec<Reference>,
    /// What `Place::Literal` indexes.
    pub words: Vec<u64>,
    /// What `Place::Secret` indexes: the mask of each secret.
    pub secrets: Vec<u64>,
    /// The entries of all its jump tables, as offsets in `bytes`.
    pub targets: Vec<u32>,
    /// The labels that are symbols of the module, with their offsets.
    pub labels: Vec<(Symbol, u32)>,
    /// Only if a tool has asked for it.
    pub unwind: Option<Box<Unwind>>,
    /// Likewise: the offset at which each line's run of code starts.
    pub lines: Vec<(u32, Line)>,
}

/// The pass that turns a function's final instructions into its [`Code`].
#[derive(Debug, Default)]
pub struct Encoder {
    /// Room for all instructions but branches.
    other: Vec<u8>,
    pub(super) branches: Branches,
    /// Where each reference is.
    positions: Vec<Position>,
}

impl Encoder {
    /// Overwrites `code`, keeping its memory.
    pub fn run(
        &mut self,
        assembly: &Assembly,
        symbol: Symbol,
        declarations: &Declarations,
        code: &mut Code,
    ) -> Result<()> {
        if assembly.insts.len() > MAX_INSTRUCTIONS {
            let message = format!("the function is past the limit of {MAX_INSTRUCTIONS} instructions");
            return Err(Error::new(ErrorKind::Limit, message).in_function(&declarations.symbols[symbol].name));
        }
        // Tools add labels, which must not change the code.
        let is_short = assembly.insts.len() <= MAX_NEAR_INSTRUCTIONS
            || assembly.insts.iter().filter(|inst| inst.op != Label).count() <= MAX_NEAR_INSTRUCTIONS;
        let is_near = |callee: Symbol| {
            let callee = &declarations.symbols[callee];
            is_short && callee.is_final() && matches!(callee.definition, Definition::Function(_))
        };
        self.write(assembly, is_near, code);

        let (literals, branches) = (&assembly.literals, &self.branches);
        (code.symbol, code.align) = (symbol, declarations.symbols[symbol].code_align.max(2));
        code.words.clone_from(&literals.words);
        code.secrets.clone_from(&literals.secrets);
        code.targets.clear();
        code.targets.extend(literals.targets.iter().map(|&label| branches.offset_of(label)));
        code.labels.clear();
        code.labels.extend(assembly.named_labels.iter().map(|&(symbol, label)| (symbol, branches.offset_of(label))));
        Ok(())
    }

    /// Where a label of the last function is.
    pub fn offset_of(&self, label: Label) -> u32 {
        self.branches.offset_of(label)
    }

    /// Makes the code's bytes and references.
    pub(super) fn write(&mut self, assembly: &Assembly, is_near: impl Fn(Symbol) -> bool, code: &mut Code) {
        code.references.clear();
        self.positions.clear();
        self.branches.reset(assembly.label_count);
        self.other.resize(self.other.len().max(8 * assembly.insts.len() + STRIDE), 0);
        let (other, mut end) = (self.other.as_mut_slice(), 0);
        for inst in &assembly.insts {
            if !inst.has_only_registers() {
                let (reference, bits) = refer(inst, assembly, &is_near);
                code.references.push(reference);
                self.positions.push(self.branches.position(end));
                end += put(other, end, bits.to_le_bytes()) - if reference.kind == ReferenceKind::Near { 4 } else { 0 };
                continue;
            }
            match inst.op {
                Label => self.branches.place(inst.target(), end),
                Jump | Beq | Bne | Blt | Bge | Bltu | Bgeu => self.branches.add(*inst, end),
                _ => {
                    end += match compress(inst) {
                        Some(half) => put(other, end, half.to_le_bytes()),
                        None => put(other, end, encode(inst).to_le_bytes()),
                    }
                }
            }
        }
        self.branches.weave(other, end, &mut code.bytes);
        for (reference, &position) in code.references.iter_mut().zip(&self.positions) {
            reference.offset = self.branches.offset(position);
        }
    }
}

/// Returns how many bytes it wrote.
#[inline(always)]
fn put<const N: usize>(buffer: &mut [u8], at: usize, bytes: [u8; N]) -> usize {
    *buffer[at..].first_chunk_mut().expect("there is room for every instruction at its longest") = bytes;
    N
}

/// The reference of an instruction that names a place, and its encoding with zero for the address.
fn refer(inst: &Inst, assembly: &Assembly, is_near: impl Fn(Symbol) -> bool) -> (Reference, u64) {
    let place = match inst.rs1.as_place().expect("registers are allocated") {
        Place::Table(table) => Place::Table(assembly.literals.tables[table as usize].start),
        place => place,
    };
    let (kind, bits) = match (inst.op, place) {
        (Jalr, Place::Symbol(callee)) if inst.imm == 0 && is_near(callee) => {
            (ReferenceKind::Near, encode_branch(&Inst::immediate(Jump, inst.rd, Operand::ZERO, 0)).into())
        }
        (Jalr, _) => (ReferenceKind::Call, encode_pair(inst)),
        _ => (ReferenceKind::Pair, encode_pair(inst)),
    };
    (Reference { offset: 0, kind, place, addend: inst.imm }, bits)
}

/// The register in which an instruction that names a place gets the upper part of its address.
pub(super) fn pair_scratch(inst: &Inst) -> Register {
    let otherwise = if inst.op == Jalr { CALL_SCRATCH } else { ADDRESS_SCRATCH };
    inst.rd.as_register().filter(|&rd| rd != Register::ZERO && !rd.is_float()).unwrap_or(otherwise)
}

/// An `auipc` and then `inst`, with zero for the address.
pub(super) fn encode_pair(inst: &Inst) -> u64 {
    let scratch = pair_scratch(inst);
    let first = encode(&Inst::immediate(Auipc, scratch, Operand::ZERO, 0));
    u64::from(encode(&Inst { rs1: scratch.into(), imm: 0, ..*inst })) << 32 | u64::from(first)
}
