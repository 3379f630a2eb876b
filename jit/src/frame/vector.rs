//! Short loops over memory with the V extension: copies, fills, and long canaries.
//!
//! Each takes the place of a call, and overwrites no more than that could. The allocator sees the call, since it
//! saves registers around a rare one, where it would keep a loop's fixed registers free on every path.

use rvjit_abi::{Register, WORD};

use super::Guard;
use super::expand::Expander;
use super::guard::{SECRET, START};
use crate::machine::Opcode::*;
use crate::machine::{Inst, Label, Source, VectorInst, VectorOp};

/// The binary logarithm of the registers in a group. Larger groups move long runs no faster, and short ones slower.
const GROUPING: i8 = 1;
/// The shortest canary that vectors fill and check sooner than the shared routines do.
const LEAST_CANARY: u32 = 5 * WORD;

const ZERO: Register = Register::ZERO;

/// A loop over elements of `bytes` each.
#[derive(Clone, Copy)]
struct Strips {
    bytes: u32,
    /// How many elements are left, and how many the strip has.
    left: Register,
    length: Register,
}

/// The arguments of `memcpy` and `memset`.
const TARGET: Register = Register::A0;
const SOURCE: Register = Register::A1;
const BULK: Strips = Strips { bytes: 1, left: Register::A2, length: Register::A3 };
/// Only registers that the canary routines take.
const CANARY: Strips = Strips { bytes: WORD, left: Register::T1, length: Register::T0 };
const VERDICT: Register = Register::T3;

impl Guard {
    pub(super) fn suits_vectors(&self) -> bool {
        self.end - self.start >= LEAST_CANARY
    }
}

impl Expander<'_> {
    pub(super) fn copy_bytes(&mut self) {
        self.each_strip(BULK, &[SOURCE, TARGET], |this| {
            this.vector(BULK, VectorOp::Load, SOURCE);
            this.vector(BULK, VectorOp::Store, TARGET);
        });
    }

    pub(super) fn fill_bytes(&mut self) {
        self.fill_strips(BULK, TARGET, SOURCE);
    }

    /// Does what `Routine::Fill` does.
    pub(super) fn fill_with_vectors(&mut self, guard: &Guard) {
        self.point_at_words(guard, guard.start / WORD * WORD);
        self.fill_strips(CANARY, START, SECRET);
        self.push(Inst::immediate(Srli, SECRET, SECRET, 8));
        self.push(Inst::store(Sd, SECRET, START, 0));
    }

    pub(super) fn check_with_vectors(&mut self, guard: &Guard, failure: Label) {
        self.point_at_words(guard, guard.start.next_multiple_of(WORD));
        // The low bytes of the first word may be the buffer's.
        if let shared @ 1.. = guard.start % WORD {
            self.push(Inst::immediate(Ld, VERDICT, START, -(WORD as i32)));
            self.push(Inst::binary(Xor, VERDICT, VERDICT, SECRET));
            self.push(Inst::immediate(Srli, VERDICT, VERDICT, 8 * shared as i32));
            self.push(Inst::branch(Bne, VERDICT, ZERO, failure));
        }
        self.each_strip(CANARY, &[START], |this| {
            this.vector(CANARY, VectorOp::Load, START);
            this.vector(CANARY, VectorOp::Sne, SECRET);
            let first = VectorInst::new(VectorOp::First, 0, 0, Source::None);
            this.push(Inst::immediate(Vector, VERDICT, ZERO, first.pack() as i32));
            this.push(Inst::branch(Bge, VERDICT, ZERO, failure));
        });
        self.push(Inst::immediate(Ld, VERDICT, START, 0));
        self.push(Inst::immediate(Srli, CANARY.left, SECRET, 8));
        self.push(Inst::branch(Bne, VERDICT, CANARY.left, failure));
    }

    /// Prepares for the words of a canary from `first` on, but for the last.
    fn point_at_words(&mut self, guard: &Guard, first: u32) {
        self.address(START, first);
        self.constant(CANARY.left, ((guard.end - first) / WORD - 1).into());
    }

    fn fill_strips(&mut self, strips: Strips, target: Register, value: Register) {
        self.configure(strips);
        self.vector(strips, VectorOp::Move, value);
        self.each_strip(strips, &[target], |this| this.vector(strips, VectorOp::Store, target));
    }

    /// Leaves `pointers` at the end.
    fn each_strip(&mut self, strips: Strips, pointers: &[Register], body: impl FnOnce(&mut Self)) {
        let (Strips { bytes, left, length }, again) = (strips, self.new_label());
        self.push(Inst::label(again));
        self.configure(strips);
        body(self);
        self.push(Inst::binary(Sub, left, left, length));
        if bytes > 1 {
            self.push(Inst::immediate(Slli, length, length, bytes.ilog2() as i32));
        }
        pointers.iter().for_each(|&pointer| self.push(Inst::binary(Add, pointer, pointer, length)));
        self.push(Inst::branch(Bne, left, ZERO, again));
    }

    fn configure(&mut self, Strips { bytes, left, length }: Strips) {
        let inst = VectorInst::configure(8 * bytes, GROUPING, false);
        self.push(Inst::immediate(Vector, length, left, inst.pack() as i32));
    }

    fn vector(&mut self, strips: Strips, op: VectorOp, scalar: Register) {
        let inst = VectorInst { width: 8 * strips.bytes, ..VectorInst::new(op, 0, 0, Source::Scalar) };
        self.push(Inst::immediate(Vector, ZERO, scalar, inst.pack() as i32));
    }
}
