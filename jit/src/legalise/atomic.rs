//! Atomic operations of every width, on types that fill whole bytes.
//!
//! The hardware has them for aligned words of 32 and 64 bits. Narrower ones loop on the word around them; wider
//! and misaligned ones go to libatomic, whose locks all other code in the process takes for them too.

use rvjit_abi::WORD;

use super::{Legaliser, Scalar, ScalarType};
use crate::ir::{Access, AtomicOp, Condition, Node, Op, Ordering, Type, Value};

/// What an atomic update does to the value in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Basic(AtomicOp),
    Sub,
    Nand,
    /// `FAdd`, `FSub`, `FMin` or `FMax`.
    Float(Op),
    /// `FMin` or `FMax`, but NaN if either operand is.
    Extreme(Op),
    /// Adds one, or wraps to zero from the operand or above.
    IncrementWrap,
    /// Subtracts one, or wraps to the operand from zero or from above it.
    DecrementWrap,
    /// Subtracts unless the result would be negative.
    SubIfPossible,
    SubSaturating,
}

impl Ordering {
    /// What is left of it for a comparison that fails, and so only loads.
    pub fn on_failure(self) -> Self {
        match self {
            Self::Release => Self::Relaxed,
            Self::AcquireRelease => Self::Acquire,
            _ => self,
        }
    }
}

fn is_lock_free(ty: ScalarType, align: u32) -> bool {
    ty.bytes() <= WORD.min(align)
}

fn volatile(align: u32) -> Access {
    Access { offset: 0, align, volatile: true }
}

/// Where a narrow value lies in the aligned 32-bit word around it.
struct Field {
    word: Value,
    shift: Value,
    /// The word's other bits.
    others: Value,
}

impl Legaliser<'_> {
    pub fn fence(&mut self, ordering: Ordering) {
        if ordering != Ordering::Relaxed {
            self.cursor.push(Node::new(Op::Fence, Type::Void, []).with_detail(ordering.detail()));
        }
    }

    pub fn atomic_load(&mut self, ty: ScalarType, address: Value, align: u32, ordering: Ordering) -> Scalar {
        if !is_lock_free(ty, align) {
            let zero = self.constant(ty, 0);
            return self.locked("__atomic_load", address, &[zero], &[ordering]);
        }
        self.fence(if ordering == Ordering::Sequential { ordering } else { Ordering::Relaxed });
        let value = self.load(ty, address, volatile(align));
        self.fence(if ordering == Ordering::Relaxed { ordering } else { Ordering::Acquire });
        value
    }

    pub fn atomic_store(&mut self, address: Value, x: &Scalar, align: u32, ordering: Ordering) {
        if !is_lock_free(x.ty, align) {
            self.locked("__atomic_store", address, std::slice::from_ref(x), &[ordering]);
            return;
        }
        self.fence(if ordering == Ordering::Relaxed { ordering } else { Ordering::Release });
        self.store(address, x, volatile(align));
        self.fence(if ordering == Ordering::Sequential { ordering } else { Ordering::Relaxed });
    }

    /// Stores `new` if memory holds the bits of `expected`. Gives the old value, and whether it was replaced.
    pub fn compare_exchange(
        &mut self,
        address: Value,
        [expected, new]: [&Scalar; 2],
        align: u32,
        ordering: Ordering,
    ) -> (Scalar, Value) {
        let ty = expected.ty;
        let [expected, new] = [expected, new].map(|operand| self.to_bits(operand));
        let old = if !is_lock_free(ty, align) {
            self.locked(
                "__atomic_compare_exchange",
                address,
                &[expected.clone(), new],
                &[ordering, ordering.on_failure()],
            )
        } else if ty.bits() >= 32 {
            Scalar::new(expected.ty, self.exchange_word(address, expected.value(), new.value(), ordering))
        } else {
            // Only a change to the neighbours is a reason to try again.
            let field = self.locate_field(address, ty);
            let initial = self.cursor.load(Type::I32, field.word, volatile(4));
            let (header, word) = self.begin_loop(&[initial]);
            let [before, after] = [&expected, &new].map(|value| self.insert_field(&field, word[0], value));
            let seen = self.exchange_word(field.word, before, after, ordering);
            let changes = self.cursor.binary(Op::Xor, seen, before);
            let changes = self.cursor.binary(Op::And, changes, field.others);
            let done = self.cursor.compare_with(Condition::Eq, changes, 0);
            self.end_loop(header, done, &[seen]);
            self.extract_field(&field, seen, expected.ty)
        };
        (self.reinterpret(ty, &old), self.compare(Condition::Eq, &old, &expected))
    }

    /// Combines the value in memory with `x`, and gives the old value.
    pub fn atomic_update(
        &mut self,
        update: Update,
        address: Value,
        x: &Scalar,
        align: u32,
        ordering: Ordering,
    ) -> Scalar {
        let lock_free = is_lock_free(x.ty, align);
        match update {
            Update::Sub => {
                let negated = self.negate(x);
                self.atomic_update(Update::Basic(AtomicOp::Add), address, &negated, align, ordering)
            }
            _ if lock_free && x.bits() < 32 => {
                let field = self.locate_field(address, x.ty);
                let word = self.retry(field.word, ScalarType::Integer(32), 4, ordering, |this, word| {
                    let old = this.extract_field(&field, word.value(), x.ty);
                    let new = this.updated(update, &old, x);
                    Scalar::new(word.ty, this.insert_field(&field, word.value(), &new))
                });
                self.extract_field(&field, word.value(), x.ty)
            }
            Update::Basic(op) if lock_free => {
                let bits = self.to_bits(x);
                let node = Node::new(Op::Atomic, bits.ty.part(), [address, bits.value()]);
                let old = self.cursor.push(node.with_detail(op.detail() | ordering.detail()));
                self.reinterpret(x.ty, &self.scalar(old))
            }
            _ => self.retry(address, x.ty, align, ordering, |this, old| this.updated(update, old, x)),
        }
    }

    /// Replaces the value in memory by `change` of it, until no other thread has come between. Gives the old one.
    fn retry(
        &mut self,
        address: Value,
        ty: ScalarType,
        align: u32,
        ordering: Ordering,
        change: impl FnOnce(&mut Self, &Scalar) -> Scalar,
    ) -> Scalar {
        let guess = self.load(ty, address, volatile(align));
        let (header, parts) = self.begin_loop(&guess.parts);
        let old = Scalar { ty, parts };
        let new = change(self, &old);
        let (seen, done) = self.compare_exchange(address, [&old, &new], align, ordering);
        self.end_loop(header, done, &seen.parts);
        seen
    }

    fn updated(&mut self, update: Update, old: &Scalar, x: &Scalar) -> Scalar {
        match update {
            Update::Basic(AtomicOp::Swap) => x.clone(),
            Update::Basic(op) => {
                let ops = [Op::Add, Op::And, Op::Or, Op::Xor, Op::SMin, Op::SMax, Op::UMin, Op::UMax];
                self.binary(ops[op as usize - AtomicOp::Add as usize], old, x)
            }
            Update::Sub => self.binary(Op::Sub, old, x),
            Update::Nand => {
                let both = self.binary(Op::And, old, x);
                self.binary_with(Op::Xor, &both, -1)
            }
            Update::Float(op) => self.float(op, &[old.clone(), x.clone()]),
            Update::Extreme(op) => self.extreme(op, old, x),
            Update::IncrementWrap => {
                let (next, zero) = (self.binary_with(Op::Add, old, 1), self.constant(x.ty, 0));
                let below = self.compare(Condition::Ult, old, x);
                self.select(below, &next, &zero)
            }
            Update::DecrementWrap => {
                let next = self.binary_with(Op::Sub, old, 1);
                self.binary(Op::UMin, &next, x)
            }
            Update::SubIfPossible => {
                let (difference, borrows) = self.overflowing(Op::Sub, false, old, x);
                self.select(borrows, old, &difference)
            }
            Update::SubSaturating => self.saturating(Op::Sub, false, old, x),
        }
    }

    fn exchange_word(&mut self, address: Value, expected: Value, new: Value, ordering: Ordering) -> Value {
        let node = Node::new(Op::CompareExchange, self.cursor.ty(new), [address, expected, new]);
        self.cursor.push(node.with_detail(ordering.detail()))
    }

    fn locate_field(&mut self, address: Value, ty: ScalarType) -> Field {
        let bits = self.cursor.convert(Op::Bitcast, Type::WORD, address);
        let aligned = self.cursor.binary_with(Op::And, bits, -4);
        let word = self.cursor.convert(Op::Bitcast, Type::Ptr, aligned);
        let low = self.cursor.convert(Op::Trunc, Type::I32, bits);
        let byte = self.cursor.binary_with(Op::And, low, 3);
        let shift = self.cursor.binary_with(Op::Shl, byte, 3);
        let mask = self.cursor.constant(Type::I32, (1 << ty.bits()) - 1);
        let mask = self.cursor.binary(Op::Shl, mask, shift);
        Field { word, shift, others: self.cursor.binary_with(Op::Xor, mask, -1) }
    }

    fn extract_field(&mut self, field: &Field, word: Value, ty: ScalarType) -> Scalar {
        let lowered = self.cursor.binary(Op::LShr, word, field.shift);
        Scalar::new(ty, self.cursor.convert(Op::Trunc, ty.part(), lowered))
    }

    fn insert_field(&mut self, field: &Field, word: Value, x: &Scalar) -> Value {
        let wide = self.cursor.convert(Op::ZExt, Type::I32, x.value());
        let raised = self.cursor.binary(Op::Shl, wide, field.shift);
        let others = self.cursor.binary(Op::And, word, field.others);
        self.cursor.binary(Op::Or, others, raised)
    }

    /// Calls a function of libatomic, which takes its values in buffers. Gives what the first holds afterwards.
    fn locked(&mut self, name: &str, address: Value, values: &[Scalar], orderings: &[Ordering]) -> Scalar {
        let ty = values[0].ty;
        let access = Access::aligned(Type::WORD, 0);
        let mut operands = vec![self.constant(ScalarType::of(Type::WORD), ty.bytes().into()), self.scalar(address)];
        for value in values {
            let buffer = self.temporary(ty.bytes().into(), WORD);
            self.store(buffer, value, access);
            operands.push(self.scalar(buffer));
        }
        let numbers = orderings.iter().map(|&ordering| [0, 2, 3, 4, 5][ordering as usize]);
        operands.extend(numbers.map(|number| self.constant(ScalarType::Integer(32), number)));
        self.call_void(name, &operands);
        self.load(ty, operands[2].value(), access)
    }
}
