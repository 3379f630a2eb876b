//! Conversions between floats, and between floats and integers. Each rounds once.
//!
//! Short floats are converted inline, since libgcc has routines for them only from GCC 13 on.

use rvjit_abi::XLEN;

use super::{Legaliser, Scalar, ScalarType};
use crate::ir::{Condition, FloatCondition, Node, Op, Rounding};

/// The widest integer that libgcc converts.
const WIDEST: u32 = 2 * XLEN;

/// The narrowest integer that holds `bits` and that the hardware or libgcc converts.
fn convertible(bits: u32) -> ScalarType {
    ScalarType::Integer(bits.next_power_of_two().max(32))
}

impl Legaliser<'_> {
    /// A float as another float type.
    pub fn convert_float(&mut self, ty: ScalarType, x: &Scalar) -> Scalar {
        match (x.ty.core(), ty.core()) {
            _ if x.ty == ty => x.clone(),
            (Some(_), Some(core)) => Scalar::new(ty, self.cursor.convert(Op::FConvert, core, x.value())),
            _ if x.ty.is_short() => {
                let single = self.lengthen(x);
                self.convert_float(ty, &single)
            }
            _ if ty.is_short() => self.shorten(ty, x),
            _ => {
                let verb = if ty.bits() > x.bits() { "extend" } else { "trunc" };
                self.call(&format!("__{verb}{}{}2", x.ty.mode(), ty.mode()), ty, std::slice::from_ref(x))
            }
        }
    }

    /// A short float as a `Float`.
    fn lengthen(&mut self, x: &Scalar) -> Scalar {
        let (single, bits) = (ScalarType::Float, self.to_bits(x));
        let bits = self.resize(Op::SExt, single.bits(), &bits);
        let raised = self.binary_with(Op::Shl, &bits, (single.fraction_bits() - x.ty.fraction_bits()).into());
        if x.ty.bias() == single.bias() {
            return self.reinterpret(single, &raised);
        }
        // Scaling moves the exponent to its new bias, and normalises a subnormal number.
        let spare = single.infinity() ^ x.ty.infinity() << (single.fraction_bits() - x.ty.fraction_bits());
        let [finite, special] = [(Op::And, !spare), (Op::Or, spare)].map(|(op, mask)| {
            let bits = self.binary_with(op, &raised, mask);
            self.reinterpret(single, &bits)
        });
        let exponent = self.binary_with(Op::And, &bits, x.ty.infinity());
        let is_special = self.compare_with(Condition::Eq, &exponent, x.ty.infinity());
        let (unscaled, scale) =
            (self.select(is_special, &special, &finite), self.power_of_two(single, single.bias() - x.ty.bias()));
        self.float(Op::FMul, &[unscaled, scale])
    }

    /// A longer float as the nearest short one, or the even one of two.
    fn shorten(&mut self, ty: ScalarType, x: &Scalar) -> Scalar {
        let (fraction, bits) = (i128::from(x.ty.fraction_bits()), self.to_bits(x));
        let dropped = fraction - i128::from(ty.fraction_bits());
        let magnitude = self.binary_with(Op::And, &bits, !(-1 << (x.bits() - 1)));

        // Below the least normal exponent, the leading one stays and more bits are dropped.
        let least_normal = i128::from(x.ty.bias() - ty.bias());
        let (mut kept, mut count) = (magnitude.clone(), self.constant(bits.ty, dropped));
        if least_normal > 0 {
            let exponent = self.binary_with(Op::LShr, &magnitude, fraction);
            let exponent = self.binary_with(Op::Sub, &exponent, 1);
            let exponent = self.binary_with(Op::SMax, &exponent, 0);
            let removed = self.binary_with(Op::SMin, &exponent, least_normal);
            let field = self.binary_with(Op::Shl, &removed, fraction);
            kept = self.binary(Op::Sub, &magnitude, &field);
            let most = self.constant(bits.ty, dropped + least_normal);
            count = self.binary(Op::Sub, &most, &removed);
            count = self.binary_with(Op::SMin, &count, fraction + 2);
        }
        let rounded = self.shift_to_nearest(&kept, &count);
        let number = self.binary_with(Op::UMin, &rounded, ty.infinity());

        let payload = self.binary_with(Op::LShr, &magnitude, dropped);
        let nan = self.binary_with(Op::Or, &payload, ty.infinity() | 1 << (ty.fraction_bits() - 1));
        let is_nan = self.compare_with(Condition::Ugt, &magnitude, x.ty.infinity());
        let chosen = self.select(is_nan, &nan, &number);
        let top = self.binary_with(Op::LShr, &bits, (x.bits() - ty.bits()).into());
        let [chosen, top] = [chosen, top].map(|wide| Scalar { ty, ..self.resize(Op::ZExt, ty.bits(), &wide) });
        self.float(Op::CopySign, &[chosen, top])
    }

    /// `x` shifted right by at least one bit, rounded to nearest and to even in a tie.
    fn shift_to_nearest(&mut self, x: &Scalar, count: &Scalar) -> Scalar {
        let (truncated, ones) = (self.binary(Op::LShr, x, count), self.constant(x.ty, -1));
        let odd = self.binary_with(Op::And, &truncated, 1);
        let upper = self.binary(Op::Shl, &ones, count);
        let lower = self.binary(Op::Xor, &upper, &ones);
        let nearly_half = self.binary_with(Op::LShr, &lower, 1);
        let nudge = self.binary(Op::Add, &nearly_half, &odd);
        let sum = self.binary(Op::Add, x, &nudge);
        self.binary(Op::LShr, &sum, count)
    }

    /// A float as an integer, rounded toward zero. Out of range it gives some value.
    pub fn float_to_integer(&mut self, signed: bool, bits: u32, x: &Scalar) -> Scalar {
        let (ty, x) = (convertible(bits), self.promote(x));
        let result = if bits > WIDEST {
            self.float_to_wide(bits, &x)
        } else if let (Some(core), Some(_)) = (ty.core(), x.ty.core()) {
            let (float, rounding) = self.before_rounding(x.value()).unwrap_or((x.value(), Rounding::TowardZero));
            let node = Node::new(if signed { Op::FloatToSigned } else { Op::FloatToUnsigned }, core, [float]);
            Scalar::new(ty, self.cursor.push(node.with_detail(rounding.detail())))
        } else {
            self.call(&format!("__fix{}{}{}", if signed { "" } else { "uns" }, x.ty.mode(), ty.mode()), ty, &[x])
        };
        self.resize(Op::ZExt, bits, &result)
    }

    /// Shifts the significand into place, in an integer with room for its fraction below the result.
    fn float_to_wide(&mut self, bits: u32, x: &Scalar) -> Scalar {
        let (fraction, float) = (x.ty.fraction_bits(), self.to_bits(x));
        let field = self.binary_with(Op::And, &float, x.ty.infinity());
        let exponent = self.binary_with(Op::LShr, &field, fraction.into());
        let exponent = self.binary_with(Op::Sub, &exponent, x.ty.bias().into());
        let significand = self.binary_with(Op::And, &float, !(-1 << fraction));
        let significand = self.binary_with(Op::Or, &significand, 1 << fraction);
        let [significand, count] = [&significand, &exponent].map(|part| self.resize(Op::ZExt, bits + fraction, part));
        let fixed_point = self.binary(Op::Shl, &significand, &count);
        let whole = self.binary_with(Op::LShr, &fixed_point, fraction.into());
        let (is_small, zero) = (self.compare_with(Condition::Slt, &exponent, 0), self.constant(whole.ty, 0));
        let magnitude = self.select(is_small, &zero, &whole);
        let (is_negative, negated) = (self.compare_with(Condition::Slt, &float, 0), self.negate(&magnitude));
        self.select(is_negative, &negated, &magnitude)
    }

    /// A float as an integer, rounded toward zero and clamped to its range. NaN gives zero.
    pub fn float_to_saturated(&mut self, signed: bool, bits: u32, x: &Scalar) -> Scalar {
        let x = self.promote(x);
        let mut result = self.float_to_integer(signed, bits, &x);
        let zero = self.constant(result.ty, 0);
        let above = self.power_of_two(x.ty, bits - u32::from(signed));
        let (below, minimum) = match signed {
            true => (self.float(Op::FNeg, std::slice::from_ref(&above)), self.sign_bit(result.ty)),
            false => (self.constant(x.ty, 0), zero.clone()),
        };
        let maximum = self.binary_with(Op::Xor, &minimum, -1);
        for (condition, bound, limit) in [
            (FloatCondition::Ole, &below, minimum),
            (FloatCondition::Oge, &above, maximum),
            (FloatCondition::Uno, &x, zero),
        ] {
            let outside = self.compare_floats(condition, &x, bound);
            result = self.select(outside, &limit, &result);
        }
        result
    }

    /// An integer as the nearest float.
    pub fn integer_to_float(&mut self, signed: bool, ty: ScalarType, x: &Scalar) -> Scalar {
        let (wide, extend) = (ty.promoted(), if signed { Op::SExt } else { Op::ZExt });
        // An integer that a `Float` cannot hold is infinite as a `Half`, but as a `Brain` it would be rounded twice.
        let most = if ty == ScalarType::Brain { wide.fraction_bits() + 1 } else { WIDEST };
        let result = if x.bits() > most {
            self.wide_to_float(signed, wide, most.min(wide.bits()), x)
        } else {
            let x = self.resize(extend, convertible(x.bits()).bits(), x);
            if let (Some(core), Some(_)) = (wide.core(), x.ty.core()) {
                let op = if signed { Op::SignedToFloat } else { Op::UnsignedToFloat };
                Scalar::new(wide, self.cursor.convert(op, core, x.value()))
            } else {
                let name = format!("__float{}{}{}", if signed { "" } else { "un" }, x.ty.mode(), wide.mode());
                self.call(&name, wide, &[x])
            }
        };
        self.convert_float(ty, &result)
    }

    /// Converts the leading bits as a signed integer of `kept` bits, and scales that. Its lowest bit stands for all
    /// that were dropped, so it rounds as `x` would.
    fn wide_to_float(&mut self, signed: bool, ty: ScalarType, kept: u32, x: &Scalar) -> Scalar {
        let magnitude = if signed { self.absolute(x) } else { x.clone() };
        let (zeros, most) = (self.count(Op::LeadingZeros, &magnitude), i128::from(x.bits() - kept) + 1);
        let most = self.constant(x.ty, most);
        let count = self.saturating(Op::Sub, false, &most, &zeros);
        let leading = self.binary(if signed { Op::AShr } else { Op::LShr }, x, &count);
        let restored = self.binary(Op::Shl, &leading, &count);
        let inexact = self.compare(Condition::Ne, &restored, x);
        let [leading, inexact] = [leading, self.scalar(inexact)].map(|part| self.resize(Op::ZExt, kept, &part));
        let leading = self.binary(Op::Or, &leading, &inexact);
        let unscaled = self.integer_to_float(true, ty, &leading);

        let count = self.resize(Op::ZExt, ty.bits(), &count);
        let count = self.binary_with(Op::UMin, &count, ty.bias().into());
        let exponent = self.binary_with(Op::Add, &count, ty.bias().into());
        let scale = self.binary_with(Op::Shl, &exponent, ty.fraction_bits().into());
        let scale = self.reinterpret(ty, &scale);
        self.float(Op::FMul, &[unscaled, scale])
    }
}
