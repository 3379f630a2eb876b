//! Floats of every width. Halves are computed in a wider type and quads by libgcc, as LLVM does it.

use rvjit_abi::XLEN;

use super::{Legaliser, Scalar, ScalarType};
use crate::ir::{Access, Condition, FloatCondition, Node, Op, Rounding, Type, Value};
use crate::{Error, ErrorKind, Result};

const INT: ScalarType = ScalarType::Integer(32);

impl ScalarType {
    /// The stored bits of a float's significand.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Float => 23,
            Self::Double => 52,
            _ => 112,
        }
    }

    /// What a float's exponent field holds for 1.0.
    pub const fn bias(self) -> u32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    /// Its name within those of libgcc's functions.
    const fn mode(self) -> &'static str {
        match self {
            Self::Half => "hf",
            Self::Float => "sf",
            Self::Double => "df",
            Self::Quad => "tf",
            Self::Integer(32) => "si",
            Self::Integer(128) => "ti",
            _ => "di",
        }
    }
}

impl Rounding {
    /// The libm function that rounds this way.
    pub fn function(self) -> &'static str {
        ["roundeven", "trunc", "floor", "ceil", "round"][self as usize]
    }
}

/// The narrowest integer that holds `bits` and converts to and from floats.
fn convertible(bits: u32) -> Result<ScalarType> {
    if bits > 2 * XLEN {
        let message = format!("conversion between floats and i{bits}; convert through i128");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    Ok(ScalarType::Integer(bits.next_power_of_two().max(32)))
}

impl Legaliser<'_> {
    /// Two to the power of `exponent`, or infinity if that is too large.
    fn power_of_two(&mut self, ty: ScalarType, exponent: u32) -> Scalar {
        self.constant(ty, i128::from(ty.bias() + exponent.min(ty.bias() + 1)) << ty.fraction_bits())
    }

    /// A half as a float; anything else as it is.
    fn promote(&mut self, x: &Scalar) -> Scalar {
        if x.ty == ScalarType::Half { self.convert_float(ScalarType::Float, x) } else { x.clone() }
    }

    /// Any float operation of the core whose operands have its result's type.
    pub fn float(&mut self, op: Op, operands: &[Scalar]) -> Scalar {
        let ty = operands[0].ty;
        if let Some(core) = ty.core() {
            let mut node = Node::new(op, core, []);
            node.args.iter_mut().zip(operands).for_each(|(argument, operand)| *argument = operand.value());
            return Scalar::new(ty, self.cursor.push(node));
        }
        match op {
            Op::FNeg | Op::FAbs | Op::CopySign => self.change_sign(op, operands),
            _ if ty == ScalarType::Half => {
                // Rounding twice is harmless only from a type that is wide enough.
                let wide = if op == Op::Fma { ScalarType::Double } else { ScalarType::Float };
                let operands: Vec<_> = operands.iter().map(|operand| self.convert_float(wide, operand)).collect();
                let result = self.float(op, &operands);
                self.convert_float(ty, &result)
            }
            Op::FAdd => self.call("__addtf3", ty, operands),
            Op::FSub => self.call("__subtf3", ty, operands),
            Op::FMul => self.call("__multf3", ty, operands),
            Op::FDiv => self.call("__divtf3", ty, operands),
            Op::FMin => self.math("fmin", operands),
            Op::FMax => self.math("fmax", operands),
            Op::FSqrt => self.math("sqrt", operands),
            _ => self.math("fma", operands),
        }
    }

    fn change_sign(&mut self, op: Op, operands: &[Scalar]) -> Scalar {
        let x = self.to_bits(&operands[0]);
        let mut flip = self.sign_bit(x.ty);
        if op != Op::FNeg {
            let wanted = if op == Op::CopySign { self.to_bits(&operands[1]) } else { self.constant(x.ty, 0) };
            let difference = self.binary(Op::Xor, &x, &wanted);
            flip = self.binary(Op::And, &difference, &flip);
        }
        Scalar { ty: operands[0].ty, ..self.binary(Op::Xor, &x, &flip) }
    }

    /// Calls the variant of a libm function that suits its first operand, whose type the result has too.
    pub fn math(&mut self, name: &str, operands: &[Scalar]) -> Scalar {
        let ty = operands[0].ty;
        let result = self.math_to(name, if ty == ScalarType::Half { ScalarType::Float } else { ty }, operands);
        self.convert_float(ty, &result)
    }

    /// Calls the variant of a libm function that suits its first operand.
    pub fn math_to(&mut self, name: &str, result: ScalarType, operands: &[Scalar]) -> Scalar {
        let operands: Vec<_> = operands.iter().map(|operand| self.promote(operand)).collect();
        let suffix = match operands[0].ty {
            ScalarType::Float => "f",
            ScalarType::Quad => "l",
            _ => "",
        };
        self.call(&format!("{name}{suffix}"), result, &operands)
    }

    /// Calls a libm function that stores a second result, of type `second`, through its second parameter.
    pub fn math_pair(&mut self, name: &str, x: &Scalar, second: ScalarType) -> [Scalar; 2] {
        let stored = if second == ScalarType::Half { ScalarType::Float } else { second };
        let buffer = self.temporary(stored.bytes().into(), stored.bytes());
        let first = self.math(name, &[x.clone(), self.scalar(buffer)]);
        let loaded = self.load(stored, buffer, Access { offset: 0, align: stored.bytes(), volatile: false });
        [first, self.convert_float(second, &loaded)]
    }

    /// `x * y + z` in the quickest way: fused where the hardware has the type.
    pub fn multiply_add(&mut self, operands: &[Scalar]) -> Scalar {
        if operands[0].ty.core().is_some() {
            return self.float(Op::Fma, operands);
        }
        let product = self.float(Op::FMul, &operands[..2]);
        self.float(Op::FAdd, &[product, operands[2].clone()])
    }

    /// `x` to the power of a 32-bit integer.
    pub fn integer_power(&mut self, x: &Scalar, exponent: &Scalar) -> Scalar {
        let wide = self.promote(x);
        let result = self.call(&format!("__powi{}2", wide.ty.mode()), wide.ty, &[wide, exponent.clone()]);
        self.convert_float(x.ty, &result)
    }

    /// `FMin` or `FMax`, but NaN if either operand is.
    pub fn extreme(&mut self, op: Op, x: &Scalar, y: &Scalar) -> Scalar {
        let operands = [x.clone(), y.clone()];
        let [mut number, nan] = [op, Op::FAdd].map(|op| self.float(op, &operands));
        if x.ty == ScalarType::Quad {
            // libm does not order the zeros.
            let equal = self.compare_floats(FloatCondition::Oeq, x, y);
            let merged = self.binary(if op == Op::FMin { Op::Or } else { Op::And }, x, y);
            number = self.select(equal, &merged, &number);
        }
        let unordered = self.compare_floats(FloatCondition::Uno, x, y);
        self.select(unordered, &nan, &number)
    }

    /// A float rounded to a whole number.
    pub fn round(&mut self, rounding: Rounding, x: &Scalar) -> Scalar {
        let Some(core) = x.ty.core() else {
            return self.math(rounding.function(), std::slice::from_ref(x));
        };
        let whole = Node::new(Op::FloatToSigned, ScalarType::Integer(x.bits()).part(), [x.value()]);
        let whole = self.cursor.push(whole.with_detail(rounding.detail()));
        let rounded = self.cursor.convert(Op::SignedToFloat, core, whole);
        let rounded = self.cursor.binary(Op::CopySign, rounded, x.value());
        // From here on every float is whole, and some no longer fit the integer.
        let limit = self.power_of_two(x.ty, x.ty.fraction_bits());
        let magnitude = self.float(Op::FAbs, std::slice::from_ref(x));
        let small = self.compare_floats(FloatCondition::Olt, &magnitude, &limit);
        Scalar::new(x.ty, self.cursor.select(small, rounded, x.value()))
    }

    /// The operand and the rounding of [`Self::round`], if that is what gave `value`.
    fn before_rounding(&self, value: Value) -> Option<(Value, Rounding)> {
        let nodes = &self.cursor.function.nodes;
        let node = |value: Value, op| Some(&nodes[value]).filter(|node| node.op == op);
        let [small, rounded, x] = node(value, Op::Select)?.args;
        let (signed, test) = (node(rounded, Op::CopySign)?, node(small, Op::FCompare)?);
        let whole = node(node(signed.args[0], Op::SignedToFloat)?.args[0], Op::FloatToSigned)?;
        let ty = ScalarType::of(nodes[x].ty);
        let limit = i64::from(ty.bias() + ty.fraction_bits()) << ty.fraction_bits();
        let guarded =
            test.float_condition() == FloatCondition::Olt && node(test.args[1], Op::Const)?.immediate() == limit;
        let all_of_x = [whole.args[0], signed.args[1], node(test.args[0], Op::FAbs)?.args[0]] == [x; 3];
        (guarded && all_of_x && whole.ty.bits() == ty.bits()).then(|| (x, whole.rounding()))
    }

    pub fn compare_floats(&mut self, condition: FloatCondition, x: &Scalar, y: &Scalar) -> Value {
        use FloatCondition::*;
        let operands = [self.promote(x), self.promote(y)];
        if x.ty != ScalarType::Quad {
            let node = Node::new(Op::FCompare, Type::I1, operands.map(|operand| operand.value()));
            return self.cursor.push(node.with_detail(condition.detail()));
        }
        let (name, test) = match condition {
            False => return self.cursor.constant(Type::I1, 0),
            Oeq => ("__eqtf2", Condition::Eq),
            Ogt => ("__gttf2", Condition::Sgt),
            Oge => ("__getf2", Condition::Sge),
            Olt => ("__lttf2", Condition::Slt),
            Ole => ("__letf2", Condition::Sle),
            Ord => ("__unordtf2", Condition::Eq),
            One => {
                let [ordered, unequal] = [Ord, Une].map(|condition| self.compare_floats(condition, x, y));
                return self.cursor.binary(Op::And, ordered, unequal);
            }
            _ => {
                let opposite = self.compare_floats(condition.inverse(), x, y);
                return self.cursor.binary_with(Op::Xor, opposite, 1);
            }
        };
        let order = self.call(name, INT, &operands);
        self.compare_with(test, &order, 0)
    }

    /// Whether `x` is in one of `classes`, which has a bit each, lowest first, for: signalling and quiet NaN;
    /// negative infinity, normal, subnormal and zero; and the positive ones in the opposite order.
    pub fn is_in_classes(&mut self, x: &Scalar, classes: u32) -> Value {
        let magnitude = self.float(Op::FAbs, std::slice::from_ref(x));
        let [bits, magnitude] = [x, &magnitude].map(|float| self.to_bits(float));
        let normal = 1 << x.ty.fraction_bits();
        let infinity = i128::from(2 * x.ty.bias() + 1) * normal;
        let sign = -1 << (x.bits() - 1);
        let quiet = infinity + normal / 2;
        let ranges = [(0, 0), (1, normal - 1), (normal, infinity - 1), (infinity, infinity)];
        let mut tests = vec![];
        for (class, range) in [(infinity + 1, quiet - 1), (quiet, !sign)].into_iter().enumerate() {
            tests.extend((classes >> class & 1 == 1).then_some((&magnitude, range)));
        }
        for (index, (first, last)) in ranges.into_iter().enumerate() {
            tests.extend(match (classes >> (5 - index) & 1, classes >> (6 + index) & 1) {
                (1, 1) => Some((&magnitude, (first, last))),
                (1, 0) => Some((&bits, (sign | first, sign | last))),
                (0, 1) => Some((&bits, (first, last))),
                _ => None,
            });
        }
        tests.into_iter().fold(self.cursor.constant(Type::I1, 0), |any, (value, (first, last))| {
            let distance = self.binary_with(Op::Sub, value, first);
            let within = self.compare_with(Condition::Ule, &distance, last - first);
            self.cursor.binary(Op::Or, any, within)
        })
    }

    /// A float as another float type.
    pub fn convert_float(&mut self, ty: ScalarType, x: &Scalar) -> Scalar {
        match (x.ty.core(), ty.core()) {
            _ if x.ty == ty => x.clone(),
            (Some(_), Some(core)) => Scalar::new(ty, self.cursor.convert(Op::FConvert, core, x.value())),
            _ if x.ty == ScalarType::Half && ty != ScalarType::Float => {
                let single = self.promote(x);
                self.convert_float(ty, &single)
            }
            _ => {
                let verb = if ty.bits() > x.bits() { "extend" } else { "trunc" };
                self.call(&format!("__{verb}{}{}2", x.ty.mode(), ty.mode()), ty, std::slice::from_ref(x))
            }
        }
    }

    /// A float as an integer, rounded toward zero. Out of range it gives some value.
    pub fn float_to_integer(&mut self, signed: bool, bits: u32, x: &Scalar) -> Result<Scalar> {
        let (ty, x) = (convertible(bits)?, self.promote(x));
        let result = if let (Some(core), Some(_)) = (ty.core(), x.ty.core()) {
            let (float, rounding) = self.before_rounding(x.value()).unwrap_or((x.value(), Rounding::TowardZero));
            let node = Node::new(if signed { Op::FloatToSigned } else { Op::FloatToUnsigned }, core, [float]);
            Scalar::new(ty, self.cursor.push(node.with_detail(rounding.detail())))
        } else {
            self.call(&format!("__fix{}{}{}", if signed { "" } else { "uns" }, x.ty.mode(), ty.mode()), ty, &[x])
        };
        Ok(self.resize(Op::ZExt, bits, &result))
    }

    /// A float as an integer, rounded toward zero and clamped to its range. NaN gives zero.
    pub fn float_to_saturated(&mut self, signed: bool, bits: u32, x: &Scalar) -> Result<Scalar> {
        let x = self.promote(x);
        let mut result = self.float_to_integer(signed, bits, &x)?;
        let zero = self.constant(result.ty, 0);
        let above = self.power_of_two(x.ty, bits - u32::from(signed));
        let (below, minimum) = match signed {
            true => (self.float(Op::FNeg, std::slice::from_ref(&above)), self.sign_bit(result.ty)),
            false => (self.constant(x.ty, 0), zero.clone()),
        };
        let maximum = self.binary_with(Op::Xor, &minimum, -1);
        for (condition, bound, limit) in [
            (FloatCondition::Olt, &below, minimum),
            (FloatCondition::Oge, &above, maximum),
            (FloatCondition::Uno, &x, zero),
        ] {
            let outside = self.compare_floats(condition, &x, bound);
            result = self.select(outside, &limit, &result);
        }
        Ok(result)
    }

    pub fn integer_to_float(&mut self, signed: bool, ty: ScalarType, x: &Scalar) -> Result<Scalar> {
        let x = self.resize(if signed { Op::SExt } else { Op::ZExt }, convertible(x.bits())?.bits(), x);
        // An integer that a float cannot hold exactly is infinite as a half, so rounding twice is harmless.
        let wide = if ty == ScalarType::Half { ScalarType::Float } else { ty };
        let result = if let (Some(core), Some(_)) = (wide.core(), x.ty.core()) {
            let op = if signed { Op::SignedToFloat } else { Op::UnsignedToFloat };
            Scalar::new(wide, self.cursor.convert(op, core, x.value()))
        } else {
            self.call(&format!("__float{}{}{}", if signed { "" } else { "un" }, x.ty.mode(), wide.mode()), wide, &[x])
        };
        Ok(self.convert_float(ty, &result))
    }
}
