//! Counting, reordering and packing the bits of integers of any width.

use rvjit_abi::XLEN;
use smallvec::smallvec;

use super::integer::spare_bits;
use super::{Gather, Legaliser, Parts, Scalar, ScalarType};
use crate::ir::{Condition, Op, Type, Value};

/// Whether the core counts, swaps and rotates at this type.
fn is_native(ty: ScalarType) -> bool {
    matches!(ty.core(), Some(Type::I32 | Type::I64))
}

impl Legaliser<'_> {
    /// `LeadingZeros`, `TrailingZeros` or `CountOnes`. Zero has as many zeros as bits.
    pub fn count(&mut self, op: Op, x: &Scalar) -> Scalar {
        if is_native(x.ty) {
            return Scalar::new(x.ty, self.cursor.unary(op, x.value()));
        }
        let spare = spare_bits(x.bits());
        let mut words = self.words(Op::ZExt, x);
        if op == Op::TrailingZeros {
            words.reverse();
            if spare > 0 {
                words[0] = self.cursor.binary_with(Op::Or, words[0], 1 << (XLEN - spare));
            }
        }
        let mut total = self.cursor.unary(op, words[0]);
        for &word in &words[1..] {
            let here = self.cursor.unary(op, word);
            total = self.cursor.binary(Op::Add, total, here);
            if op != Op::CountOnes {
                let empty = self.cursor.compare_with(Condition::Eq, word, 0);
                total = self.cursor.select(empty, total, here);
            }
        }
        if op == Op::LeadingZeros {
            total = self.cursor.binary_with(Op::Add, total, -i64::from(spare));
        }
        self.resize(Op::ZExt, x.bits(), &self.scalar(total))
    }

    fn swapped_words(&mut self, x: &Scalar) -> Parts {
        self.words(Op::ZExt, x).iter().rev().map(|&word| self.cursor.unary(Op::ByteSwap, word)).gather()
    }

    pub fn swap_bytes(&mut self, x: &Scalar) -> Scalar {
        if is_native(x.ty) {
            return Scalar::new(x.ty, self.cursor.unary(Op::ByteSwap, x.value()));
        }
        let words = self.swapped_words(x);
        self.field(&words, spare_bits(x.bits()), x.bits())
    }

    pub fn reverse_bits(&mut self, x: &Scalar) -> Scalar {
        let mut words = self.swapped_words(x);
        for word in &mut words {
            for (distance, mask) in [(4, 0x0f), (2, 0x33), (1, 0x55)] {
                let mask = i64::from_le_bytes([mask; 8]);
                let low = self.cursor.binary_with(Op::And, *word, mask);
                let raised = self.cursor.binary_with(Op::Shl, low, distance);
                let high = self.cursor.binary_with(Op::LShr, *word, distance);
                let lowered = self.cursor.binary_with(Op::And, high, mask);
                *word = self.cursor.binary(Op::Or, raised, lowered);
            }
        }
        self.field(&words, spare_bits(x.bits()), x.bits())
    }

    /// Shifts `high` and `low` as one number, by `count` modulo their width. `RotateLeft` gives the upper half
    /// and `RotateRight` the lower, so with equal halves it is that rotation.
    pub fn funnel_shift(&mut self, op: Op, high: &Scalar, low: &Scalar, count: &Scalar) -> Scalar {
        if high == low && is_native(high.ty) {
            return Scalar::new(high.ty, self.cursor.binary(op, high.value(), count.value()));
        }
        let bits = i128::from(high.bits());
        let near = match bits.count_ones() {
            1 => self.binary_with(Op::And, count, bits - 1),
            _ => self.binary_with(Op::URem, count, bits),
        };
        let last = self.constant(count.ty, bits - 1);
        let far = self.binary(Op::Sub, &last, &near);
        let (kept, within, other, across) =
            if op == Op::RotateLeft { (high, Op::Shl, low, Op::LShr) } else { (low, Op::LShr, high, Op::Shl) };
        let kept = self.binary(within, kept, &near);
        let other = self.binary_with(across, other, 1);
        let other = self.binary(across, &other, &far);
        self.binary(Op::Or, &kept, &other)
    }

    /// The integer in the `bits` of `words` that start at `offset`.
    fn field(&mut self, words: &[Value], offset: u32, bits: u32) -> Scalar {
        let zero = self.cursor.constant(Type::WORD, 0);
        let starts = (offset..offset + bits).step_by(XLEN as usize);
        let field = starts.map(|start| self.word_at(words, start.into(), zero)).gather();
        self.join(bits, field)
    }

    /// The bits of all `lanes` as one integer, the first lowest.
    pub fn pack(&mut self, lanes: &[Scalar]) -> Scalar {
        if let [lane] = lanes {
            return self.to_bits(lane);
        }
        let bits = lanes.iter().map(Scalar::bits).sum();
        let zero = self.cursor.constant(Type::WORD, 0);
        let mut packed: Parts = smallvec![zero; ScalarType::Integer(bits).part_count()];
        let mut offset = 0;
        for lane in lanes {
            let lane = self.to_bits(lane);
            let words = self.words(Op::ZExt, &lane);
            for index in offset / XLEN..(offset + lane.bits()).div_ceil(XLEN) {
                let share = self.word_at(&words, i64::from(index * XLEN) - i64::from(offset), zero);
                let word = &mut packed[index as usize];
                *word = if *word == zero { share } else { self.cursor.binary(Op::Or, *word, share) };
            }
            if lane.bits() == 1 && offset > 0 && bits <= XLEN {
                self.mark_total(&self.scalar(packed[0]), false);
            }
            offset += lane.bits();
        }
        self.join(bits, packed)
    }

    /// The inverse of [`Self::pack`].
    pub fn unpack(&mut self, lane: ScalarType, packed: &Scalar) -> Vec<Scalar> {
        if lane.bits() == packed.bits() {
            return vec![self.reinterpret(lane, packed)];
        }
        let words = self.words(Op::ZExt, packed);
        let lanes = (0..packed.bits()).step_by(lane.bits() as usize).map(|offset| {
            let field = self.field(&words, offset, lane.bits());
            self.reinterpret(lane, &field)
        });
        lanes.collect()
    }
}
