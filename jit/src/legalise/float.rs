//! Floats of every width. Short ones are computed in a wider type and quads by libgcc, as LLVM does it.

use super::{Legaliser, Scalar, ScalarType};
use crate::ir::{Access, Condition, Cursor, FloatCondition, Node, Op, Rounding, Type, Value};

const INT: ScalarType = ScalarType::Integer(32);
const NAN_CLASSES: u32 = 0b11;

impl ScalarType {
    /// The stored bits of a float's significand.
    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::Half => 10,
            Self::Brain => 7,
            Self::Float => 23,
            Self::Double => 52,
            _ => 112,
        }
    }

    /// What a float's exponent field holds for 1.0.
    pub const fn bias(self) -> u32 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }

    /// The bits of a float's positive infinity.
    pub(super) const fn infinity(self) -> i128 {
        (2 * self.bias() as i128 + 1) << self.fraction_bits()
    }

    /// The type that it is computed in.
    pub(super) const fn promoted(self) -> Self {
        if self.is_short() { Self::Float } else { self }
    }

    /// Its name within those of libgcc's functions.
    pub(super) const fn mode(self) -> &'static str {
        match self {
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

impl Legaliser<'_> {
    /// Two to the power of `exponent`, or infinity if that is too large.
    pub(super) fn power_of_two(&mut self, ty: ScalarType, exponent: u32) -> Scalar {
        self.constant(ty, i128::from(ty.bias() + exponent.min(ty.bias() + 1)) << ty.fraction_bits())
    }

    pub(super) fn promote(&mut self, x: &Scalar) -> Scalar {
        self.convert_float(x.ty.promoted(), x)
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
            _ if ty.is_short() => {
                // Rounding twice is harmless only from a type that is wide enough.
                let wide = if op == Op::Fma { ScalarType::Double } else { ScalarType::Float };
                let mut operands: Vec<_> = operands.iter().map(|operand| self.convert_float(wide, operand)).collect();
                if op == Op::Fma && ty == ScalarType::Brain {
                    operands[2] = self.audible_addend(&operands);
                }
                let result = self.float(op, &operands);
                self.convert_float(ty, &result)
            }
            Op::FAdd => self.call("__addtf3", ty, operands),
            Op::FSub => self.call("__subtf3", ty, operands),
            Op::FMul => self.call("__multf3", ty, operands),
            Op::FDiv => self.call("__divtf3", ty, operands),
            Op::FMin | Op::FMax => self.choose_quad(op, &operands[0], &operands[1]),
            Op::FSqrt => self.math("sqrt", operands),
            _ => self.math("fma", operands),
        }
    }

    /// The addend of a fused operation on `Brain`s in doubles, raised if the sum would lose it: it still breaks ties.
    fn audible_addend(&mut self, operands: &[Scalar]) -> Scalar {
        let (addend, zero) = (&operands[2], self.constant(ScalarType::Double, 0));
        let (product, ratio) = (self.float(Op::FMul, &operands[..2]), self.power_of_two(ScalarType::Double, 32));
        let least = self.float(Op::FDiv, &[product, ratio]);
        let [least, own] = [least, addend.clone()].map(|x| self.float(Op::FAbs, &[x]));
        let tests = [(&zero, &own), (&own, &least)].map(|(x, y)| self.compare_floats(FloatCondition::Olt, x, y));
        let lost = self.cursor.binary(Op::And, tests[0], tests[1]);
        // An infinite product needs no help, and an infinite addend could cancel it.
        let most = self.power_of_two(ScalarType::Double, 512);
        let least = self.float(Op::FMin, &[least, most]);
        let raised = self.float(Op::CopySign, &[least, addend.clone()]);
        self.select(lost, &raised, addend)
    }

    /// `FMin` or `FMax` as the hardware has them. libm neither orders the zeros nor passes over a signalling NaN.
    fn choose_quad(&mut self, op: Op, x: &Scalar, y: &Scalar) -> Scalar {
        // As integers, negative floats are in the opposite order.
        let [first, second] = [x, y].map(|float| {
            let bits = self.to_bits(float);
            let sign = self.binary_with(Op::AShr, &bits, 127);
            let flips = self.binary_with(Op::LShr, &sign, 1);
            self.binary(Op::Xor, &bits, &flips)
        });
        let wins = self.compare(if op == Op::FMin { Condition::Slt } else { Condition::Sgt }, &first, &second);
        let number = self.select(wins, x, y);
        let [x_is_nan, y_is_nan] = [x, y].map(|float| self.is_in_classes(float, NAN_CLASSES));
        let bits = self.to_bits(x);
        let quiet = Scalar { ty: x.ty, ..self.binary_with(Op::Or, &bits, 1 << (x.ty.fraction_bits() - 1)) };
        let (without_y, without_x) = (self.select(x_is_nan, &quiet, x), self.select(x_is_nan, y, &number));
        self.select(y_is_nan, &without_y, &without_x)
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
        let result = self.math_to(name, ty.promoted(), operands);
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
        let stored = second.promoted();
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
        let [number, nan] = [op, Op::FAdd].map(|op| self.float(op, &operands));
        let unordered = self.compare_floats(FloatCondition::Uno, x, y);
        self.select(unordered, &nan, &number)
    }

    /// A float rounded to a whole number.
    pub fn round(&mut self, rounding: Rounding, x: &Scalar) -> Scalar {
        self.round_with(rounding.function(), x, |cursor, x, _| {
            let whole = Node::new(Op::FloatToSigned, ScalarType::Integer(cursor.ty(x).bits()).part(), [x]);
            let whole = cursor.push(whole.with_detail(rounding.detail()));
            cursor.convert(Op::SignedToFloat, cursor.ty(x), whole)
        })
    }

    /// The same, in the current rounding mode.
    pub fn round_by_mode(&mut self, x: &Scalar) -> Scalar {
        self.round_with("rint", x, |cursor, x, limit| {
            let limit = cursor.binary(Op::CopySign, limit, x);
            let sum = cursor.binary(Op::FAdd, x, limit);
            cursor.binary(Op::FSub, sum, limit)
        })
    }

    /// `small` rounds a float whose magnitude is below a limit, from which on every float is whole.
    fn round_with(&mut self, name: &str, x: &Scalar, small: impl Fn(&mut Cursor, Value, Value) -> Value) -> Scalar {
        if x.ty == ScalarType::Quad {
            return self.math(name, std::slice::from_ref(x));
        }
        let (ty, x) = (x.ty, self.promote(x));
        let limit = self.power_of_two(x.ty, x.ty.fraction_bits());
        let rounded = small(&mut self.cursor, x.value(), limit.value());
        let rounded = self.cursor.binary(Op::CopySign, rounded, x.value());
        let magnitude = self.float(Op::FAbs, std::slice::from_ref(&x));
        let is_small = self.compare_floats(FloatCondition::Olt, &magnitude, &limit);
        let whole = self.cursor.select(is_small, rounded, x.value());
        self.convert_float(ty, &self.scalar(whole))
    }

    /// The operand and the rounding of [`Self::round`], if that is what gave `value`.
    pub(super) fn before_rounding(&self, value: Value) -> Option<(Value, Rounding)> {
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
        let infinity = x.ty.infinity();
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
}
