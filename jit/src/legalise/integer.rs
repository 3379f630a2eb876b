//! Integer arithmetic at any width, on chains of words.

use rvjit_abi::XLEN;
use smallvec::smallvec;

use super::{Gather, Legaliser, Parts, Scalar, ScalarType};
use crate::ir::{Condition, Op, Type, Value};

const TOP_BIT: i64 = XLEN as i64 - 1;

/// How many bits of its highest word an integer leaves unused.
pub(super) fn spare_bits(bits: u32) -> u32 {
    bits.next_multiple_of(XLEN) - bits
}

impl Legaliser<'_> {
    /// The constant whose bits are those of `word(0)`, `word(1)` and so on.
    pub fn constant_from(&mut self, ty: ScalarType, word: impl Fn(usize) -> u64) -> Scalar {
        let parts = (0..ty.part_count()).map(|index| {
            let spare = if index + 1 == ty.part_count() { spare_bits(ty.bits()) } else { 0 };
            self.cursor.constant(ty.part(), (word(index) & u64::MAX >> spare) as i64)
        });
        Scalar { ty, parts: parts.gather() }
    }

    /// The constant whose bits are `bits`, sign-extended or truncated.
    pub fn constant(&mut self, ty: ScalarType, bits: i128) -> Scalar {
        self.constant_from(ty, |index| (bits >> (index as u32 * XLEN).min(127)) as u64)
    }

    /// The constant with only its highest bit set.
    pub fn sign_bit(&mut self, ty: ScalarType) -> Scalar {
        self.constant_from(ty, |index| u64::from(index + 1 == ty.part_count()) << ((ty.bits() - 1) % XLEN))
    }

    /// An integer as whole words, the highest filled by `ZExt` or `SExt`.
    pub fn words(&mut self, extend: Op, x: &Scalar) -> Parts {
        if x.ty.core().is_some() {
            return smallvec![self.cursor.convert(extend, Type::WORD, x.value())];
        }
        let mut words = x.parts.clone();
        let spare = i64::from(spare_bits(x.bits()));
        if let (Op::SExt, 1.., Some(top)) = (extend, spare, words.last_mut()) {
            let raised = self.cursor.binary_with(Op::Shl, *top, spare);
            *top = self.cursor.binary_with(Op::AShr, raised, spare);
        }
        words
    }

    /// The integer in the low `bits` of `words`.
    pub fn join(&mut self, bits: u32, mut words: Parts) -> Scalar {
        let ty = ScalarType::Integer(bits);
        if let Some(core) = ty.core() {
            return Scalar::new(ty, self.cursor.convert(Op::Trunc, core, words[0]));
        }
        words.truncate(ty.part_count());
        if let (spare @ 1.., Some(top)) = (spare_bits(bits), words.last_mut()) {
            *top = self.cursor.binary_with(Op::And, *top, (u64::MAX >> spare) as i64);
        }
        Scalar { ty, parts: words }
    }

    /// The word that continues `words` upwards.
    fn fill(&mut self, extend: Op, words: &[Value]) -> Value {
        match extend {
            Op::SExt => self.cursor.binary_with(Op::AShr, words[words.len() - 1], TOP_BIT),
            _ => self.cursor.constant(Type::WORD, 0),
        }
    }

    /// An integer at another width: truncated, or widened by `ZExt` or `SExt`.
    pub fn resize(&mut self, extend: Op, bits: u32, x: &Scalar) -> Scalar {
        let ty = ScalarType::Integer(bits);
        if let (Some(core), Some(_)) = (ty.core(), x.ty.core()) {
            return Scalar::new(ty, self.cursor.resize(extend, core, x.value()));
        }
        let extend = if bits > x.bits() { extend } else { Op::ZExt };
        let mut words = self.words(extend, x);
        if words.len() < ty.part_count() {
            let fill = self.fill(extend, &words);
            words.resize(ty.part_count(), fill);
        }
        let clean = bits >= x.bits() && extend == Op::ZExt && ty.core().is_none();
        if clean { Scalar { ty, parts: words } } else { self.join(bits, words) }
    }

    /// Arithmetic, logic, a shift, a minimum or a maximum. A shift by the width or more gives some value.
    pub fn binary(&mut self, op: Op, x: &Scalar, y: &Scalar) -> Scalar {
        let native = x.ty.core().is_some_and(|ty| ty != Type::I1);
        if native || matches!(op, Op::And | Op::Or | Op::Xor) {
            let parts = x.parts.iter().zip(&y.parts).map(|(&x, &y)| self.cursor.binary(op, x, y));
            return Scalar { ty: x.ty, parts: parts.gather() };
        }
        let condition = match op {
            Op::SMin => Condition::Slt,
            Op::SMax => Condition::Sgt,
            Op::UMin => Condition::Ult,
            Op::UMax => Condition::Ugt,
            _ => return self.arithmetic(op, x, y),
        };
        let first = self.compare(condition, x, y);
        self.select(first, x, y)
    }

    /// A binary operation whose second operand is a constant.
    pub fn binary_with(&mut self, op: Op, x: &Scalar, y: i128) -> Scalar {
        let y = self.constant(x.ty, y);
        self.binary(op, x, &y)
    }

    pub fn negate(&mut self, x: &Scalar) -> Scalar {
        let zero = self.constant(x.ty, 0);
        self.binary(Op::Sub, &zero, x)
    }

    /// The magnitude; that of the minimum is the minimum.
    pub fn absolute(&mut self, x: &Scalar) -> Scalar {
        let negated = self.negate(x);
        self.binary(Op::SMax, x, &negated)
    }

    fn arithmetic(&mut self, op: Op, x: &Scalar, y: &Scalar) -> Scalar {
        let extend = if matches!(op, Op::SDiv | Op::SRem | Op::AShr) { Op::SExt } else { Op::ZExt };
        let mut left = self.words(extend, x);
        let right = self.words(if op == Op::AShr { Op::ZExt } else { extend }, y);
        match op {
            _ if left.len() == 1 => left[0] = self.cursor.binary(op, left[0], right[0]),
            Op::Add | Op::Sub => self.accumulate(op, &mut left, &right),
            Op::Mul => left = self.multiply(&left, &right),
            Op::Shl | Op::LShr | Op::AShr => left = self.shift(op, left, right[0]),
            _ => left = self.divide(op, left, right),
        }
        self.join(x.bits(), left)
    }

    /// Adds `words` to `total`, or subtracts them, as far as `total` reaches.
    fn accumulate(&mut self, op: Op, total: &mut [Value], words: &[Value]) {
        let (mut carry, count) = (None, total.len().min(words.len()));
        for (index, (total, &word)) in total.iter_mut().zip(words).enumerate() {
            let mut carries = smallvec![] as Parts;
            for operand in [word].into_iter().chain(carry) {
                let before = std::mem::replace(total, self.cursor.binary(op, *total, operand));
                let (x, y) = if op == Op::Add { (*total, before) } else { (before, operand) };
                if index + 1 < count {
                    carries.push(self.cursor.compare(Condition::Ult, x, y));
                }
            }
            let any = carries.into_iter().reduce(|x, y| self.cursor.binary(Op::Or, x, y));
            carry = any.map(|any| self.cursor.convert(Op::ZExt, Type::WORD, any));
        }
    }

    /// Whether `words` is one word, sign-extended to two.
    fn is_widened(&self, words: &[Value]) -> bool {
        let function = &self.cursor.function;
        let &[low, high] = words else { return false };
        let node = function.nodes[high];
        match function.constant(high) {
            Some(high) => function.constant(low).is_some_and(|low| high == low >> TOP_BIT),
            None => node.op == Op::AShr && node.args[0] == low && function.constant(node.args[1]) == Some(TOP_BIT),
        }
    }

    fn multiply(&mut self, x: &[Value], y: &[Value]) -> Parts {
        let is_one_word =
            |words: &[Value]| matches!(*words, [_, high] if self.cursor.function.constant(high) == Some(0));
        let unsigned = is_one_word(x) && is_one_word(y);
        if unsigned || self.is_widened(x) && self.is_widened(y) {
            return [Op::Mul, if unsigned { Op::UMulHigh } else { Op::SMulHigh }]
                .into_iter()
                .map(|op| self.cursor.binary(op, x[0], y[0]))
                .gather();
        }
        let mut product: Parts = y.iter().map(|&word| self.cursor.binary(Op::Mul, x[0], word)).gather();
        let rows = (0..x.len()).flat_map(|index| [(Op::Mul, index, index), (Op::UMulHigh, index, index + 1)]);
        for (op, index, place) in rows.skip(1) {
            let row: Parts = y[..x.len() - place].iter().map(|&word| self.cursor.binary(op, x[index], word)).gather();
            self.accumulate(Op::Add, &mut product[place..], &row);
        }
        product
    }

    /// The word that starts at bit `offset` of `words`, which have zeros below them and `fill` above.
    pub(super) fn word_at(&mut self, words: &[Value], offset: i64, fill: Value) -> Value {
        let (index, shift) = (offset.div_euclid(XLEN.into()), offset.rem_euclid(XLEN.into()));
        let [low, high] = [index, index + 1].map(|index| match usize::try_from(index) {
            Ok(index) => words.get(index).copied().unwrap_or(fill),
            Err(_) => self.cursor.constant(Type::WORD, 0),
        });
        if shift == 0 || index >= words.len() as i64 {
            return low;
        }
        if high == fill && self.is_widened(&[low, high]) {
            return self.cursor.binary_with(Op::AShr, low, shift);
        }
        let low = self.cursor.binary_with(Op::LShr, low, shift);
        let high = self.cursor.binary_with(Op::Shl, high, i64::from(XLEN) - shift);
        self.cursor.binary(Op::Or, low, high)
    }

    fn shift(&mut self, op: Op, mut words: Parts, count: Value) -> Parts {
        let fill = self.fill(if op == Op::AShr { Op::SExt } else { Op::ZExt }, &words);
        if let Some(count) = self.cursor.function.constant(count) {
            let offset = i64::from(count as u32) * if op == Op::Shl { -1 } else { 1 };
            let starts = (offset..).step_by(XLEN as usize).take(words.len());
            return starts.map(|start| self.word_at(&words, start, fill)).gather();
        }
        // With the words in the order that bits leave them, both directions are the same code.
        let (within, across) = if op == Op::Shl { (Op::Shl, Op::LShr) } else { (Op::LShr, Op::Shl) };
        if op == Op::Shl {
            words.reverse();
        }
        let near = self.cursor.binary_with(Op::And, count, TOP_BIT);
        let far = self.cursor.binary_with(Op::Xor, near, TOP_BIT);
        for index in 0..words.len() {
            let next = words.get(index + 1).copied();
            words[index] = self.cursor.binary(if next.is_some() { within } else { op }, words[index], near);
            if let Some(next) = next {
                // In two steps, since a count of zero must carry nothing over.
                let next = self.cursor.binary_with(across, next, 1);
                let carried = self.cursor.binary(across, next, far);
                words[index] = self.cursor.binary(Op::Or, words[index], carried);
            }
        }
        for step in (0..words.len().next_power_of_two().ilog2()).map(|stage| 1 << stage) {
            let bit = self.cursor.binary_with(Op::And, count, step as i64 * i64::from(XLEN));
            let moves = self.cursor.compare_with(Condition::Ne, bit, 0);
            for index in 0..words.len() {
                words[index] =
                    self.cursor.select(moves, words.get(index + step).copied().unwrap_or(fill), words[index]);
            }
        }
        if op == Op::Shl {
            words.reverse();
        }
        words
    }

    fn divide(&mut self, op: Op, x: Parts, y: Parts) -> Parts {
        let ty = ScalarType::Integer(x.len() as u32 * XLEN);
        let [x, y] = [x, y].map(|parts| Scalar { ty, parts });
        if ty.part_count() == 2 {
            let name = match op {
                Op::SDiv => "__divti3",
                Op::UDiv => "__udivti3",
                Op::SRem => "__modti3",
                _ => "__umodti3",
            };
            return self.call(name, ty, &[x, y]).parts;
        }
        let signed = matches!(op, Op::SDiv | Op::SRem);
        let [dividend, divisor] = [&x, &y].map(|n| if signed { self.absolute(n) } else { n.clone() });
        let [quotient, remainder] = self.long_division(&dividend, &divisor);
        let (magnitude, sign) = match op {
            Op::UDiv => return quotient.parts,
            Op::URem => return remainder.parts,
            Op::SDiv => (quotient, self.binary(Op::Xor, &x, &y)),
            _ => (remainder, x),
        };
        let negative = self.compare_with(Condition::Slt, &sign, 0);
        let negated = self.negate(&magnitude);
        self.select(negative, &negated, &magnitude).parts
    }

    /// The unsigned quotient and remainder, by a loop that finds one bit in each turn.
    fn long_division(&mut self, x: &Scalar, y: &Scalar) -> [Scalar; 2] {
        let (ty, count) = (x.ty, x.parts.len());
        let mut state = x.parts.clone();
        state.extend(self.constant(ty, 0).parts);
        state.push(self.cursor.constant(Type::WORD, ty.bits().into()));
        let (header, state) = self.begin_loop(&state);
        // The dividend's bits move up into the remainder, and the quotient's take their place.
        let pair = Scalar { ty: ScalarType::Integer(2 * ty.bits()), parts: state[..2 * count].into() };
        let pair = self.binary_with(Op::Shl, &pair, 1).parts;
        let [mut quotient, remainder] =
            [&pair[..count], &pair[count..]].map(|parts| Scalar { ty, parts: parts.into() });
        let fits = self.compare(Condition::Uge, &remainder, y);
        let reduced = self.binary(Op::Sub, &remainder, y);
        let remainder = self.select(fits, &reduced, &remainder);
        let bit = self.cursor.convert(Op::ZExt, Type::WORD, fits);
        quotient.parts[0] = self.cursor.binary(Op::Or, quotient.parts[0], bit);
        let turns = self.cursor.binary_with(Op::Add, state[2 * count], -1);
        let done = self.cursor.compare_with(Condition::Eq, turns, 0);
        self.end_loop(header, done, &[&quotient.parts[..], &remainder.parts, &[turns]].concat());
        [quotient, remainder]
    }

    /// Whether a condition holds between two integers or addresses.
    pub fn compare(&mut self, condition: Condition, x: &Scalar, y: &Scalar) -> Value {
        if x.ty.core().is_some_and(|ty| ty != Type::I1) {
            return self.cursor.compare(condition, x.value(), y.value());
        }
        let extend = if condition.is_signed() { Op::SExt } else { Op::ZExt };
        let (x, y) = (self.words(extend, x), self.words(extend, y));
        if matches!(condition, Condition::Eq | Condition::Ne) && x.len() > 1 {
            let mut differences = self.cursor.binary(Op::Xor, x[0], y[0]);
            for index in 1..x.len() {
                let difference = self.cursor.binary(Op::Xor, x[index], y[index]);
                differences = self.cursor.binary(Op::Or, differences, difference);
            }
            return self.cursor.compare_with(condition, differences, 0);
        }
        let at = |index| if index + 1 == x.len() { condition } else { condition.unsigned() };
        (1..x.len()).fold(self.cursor.compare(at(0), x[0], y[0]), |below, index| {
            let tied = self.cursor.compare(Condition::Eq, x[index], y[index]);
            let here = self.cursor.compare(at(index), x[index], y[index]);
            self.cursor.select(tied, below, here)
        })
    }

    /// A comparison with a constant.
    pub fn compare_with(&mut self, condition: Condition, x: &Scalar, y: i128) -> Value {
        let y = self.constant(x.ty, y);
        self.compare(condition, x, &y)
    }
}
