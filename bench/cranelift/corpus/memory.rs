//! Loads, stores, copies and dynamic allocation.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, MemFlagsData, Signature};
use cranelift_codegen::isa::CallConv;
use rvjit::internals::ir::{Access, Node, Op, Type, Value};

use crate::translate::{Refusal, Translator, clif_type};

const TRUSTED: MemFlagsData = MemFlagsData::trusted();
/// The most stores that take the place of a call to `memcpy` or its kin, as in LLVM.
const INLINE_STORES: usize = 8;

impl Translator<'_> {
    pub fn memory(&mut self, value: Value) -> Result<Option<clif::Value>, Refusal> {
        let node = self.source.nodes[value];
        match (node.op, &self.values(self.source.operands(value))[..]) {
            (Op::Load, &[address]) => return Ok(Some(self.load(node.ty, address, node.access()))),
            (Op::Store, &[address, x]) => self.store(self.source.ty(node.args[1]), address, x, node.access()),
            (Op::MemCopy | Op::MemMove | Op::MemSet, &[to, from, length]) => self.bulk(node, to, from, length),
            (Op::Opaque, &[x]) => return Ok(Some(x)),
            (Op::StackSave, _) => return Ok(Some(self.stack_top())),
            (Op::StackRestore, &[top]) => self.set_stack_top(top),
            (Op::StackAllocate, &[size]) => {
                let (top, align) = (self.stack_top(), self.source.slots[node.slot()].align);
                let lowered = self.out.ins().isub(top, size);
                let top = self.out.ins().band_imm_s(lowered, -i64::from(align));
                self.set_stack_top(top);
                return Ok(Some(top));
            }
            (other, _) => return Err(format!("uses {other:?}")),
        }
        Ok(None)
    }

    pub fn stack_top(&mut self) -> clif::Value {
        let address = self.address(self.support.stack_top, 0);
        self.out.ins().load(I64, TRUSTED, address, 0)
    }

    pub fn set_stack_top(&mut self, top: clif::Value) {
        let address = self.address(self.support.stack_top, 0);
        self.out.ins().store(TRUSTED, top, address, 0);
    }

    /// Common cores trap on a misaligned access. LLVM and rvjit split one; Cranelift leaves that to its front end.
    fn load(&mut self, ty: Type, address: clif::Value, Access { offset, align, .. }: Access) -> clif::Value {
        if align >= ty.bytes() {
            return self.out.ins().load(clif_type(ty), TRUSTED, address, offset);
        }
        let (whole, mut sum) = (integer(ty.bytes()), None);
        for at in (0..ty.bytes() as i32).step_by(align as usize) {
            let part = self.out.ins().load(clif_type(integer(align)), TRUSTED, address, offset + at);
            let part = self.out.ins().uextend(clif_type(whole), part);
            sum = Some(sum.map_or(part, |sum| {
                let shifted = self.out.ins().ishl_imm_u(part, i64::from(8 * at));
                self.out.ins().bor(sum, shifted)
            }));
        }
        self.convert(Op::Bitcast, sum.expect("a value has bytes"), whole, ty)
    }

    fn store(&mut self, ty: Type, address: clif::Value, x: clif::Value, Access { offset, align, .. }: Access) {
        if align >= ty.bytes() {
            self.out.ins().store(TRUSTED, x, address, offset);
            return;
        }
        let bits = self.convert(Op::Bitcast, x, ty, integer(ty.bytes()));
        for at in (0..ty.bytes() as i32).step_by(align as usize) {
            let shifted = self.out.ins().ushr_imm_u(bits, i64::from(8 * at));
            let part = self.out.ins().ireduce(clif_type(integer(align)), shifted);
            self.out.ins().store(TRUSTED, part, address, offset + at);
        }
    }

    fn bulk(&mut self, node: Node, to: clif::Value, from: clif::Value, length: clif::Value) {
        let [to_align, from_align] = node.alignments();
        let constant = |index: usize| self.source.constant(self.source.resolve(node.args[index]));
        let align = if node.op == Op::MemSet { to_align } else { to_align.min(from_align) };
        let Some(pieces) = constant(2).and_then(|length| pieces(length as u64, align)) else {
            return self.call_library(node.op, to, from, length);
        };
        let mut part = |&(ty, at): &(Type, i32)| match node.op {
            Op::MemSet => {
                let byte = self.convert(Op::ZExt, from, Type::I8, ty);
                self.out.ins().imul_imm_u(byte, (ty.unsigned(-1) / 0xff) as i64)
            }
            _ => self.out.ins().load(clif_type(ty), TRUSTED, from, at),
        };
        let parts: Vec<_> = pieces.iter().map(&mut part).collect();
        for (part, (_, at)) in parts.into_iter().zip(pieces) {
            self.out.ins().store(TRUSTED, part, to, at);
        }
    }

    fn call_library(&mut self, op: Op, to: clif::Value, from: clif::Value, length: clif::Value) {
        let word = AbiParam::new(I64);
        let (symbol, second, from) = match op {
            Op::MemCopy => (self.support.memcpy, word, from),
            Op::MemMove => (self.support.memmove, word, from),
            _ => (self.support.memset, AbiParam::new(I32).sext(), self.out.ins().uextend(I32, from)),
        };
        let signature = Signature { params: vec![word, second, word], ..Signature::new(CallConv::SystemV) };
        self.call_symbol(symbol, signature, &[to, from, length]);
    }
}

fn integer(bytes: u32) -> Type {
    Type::integer(8 * bytes).expect("an access is 1, 2, 4 or 8 bytes wide")
}

/// The type and offset of each aligned access that covers `length` bytes, if a few do.
fn pieces(length: u64, align: u32) -> Option<Vec<(Type, i32)>> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    while at < length && pieces.len() < INLINE_STORES {
        let bytes = 1 << (length - at).min(align.min(8).into()).ilog2();
        pieces.push((integer(bytes), at as i32));
        at += u64::from(bytes);
    }
    (at == length).then_some(pieces)
}
