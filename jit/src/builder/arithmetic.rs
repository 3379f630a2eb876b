//! Arithmetic, logic and comparison, at every type.

use super::emitter::{Emitter, invalid};
use super::{Builder, Condition, FloatCondition, Operand, Rounding, Type, Value};
use crate::Result;
use crate::ir::{self, Flags, Node, Op};

/// What a front end may know about the operation that made a value, and the optimiser can use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Promise {
    /// An integer `add`, `sub`, `mul` or `shl` does not overflow as a signed operation.
    NoSignedWrap,
    /// It does not overflow as an unsigned one.
    NoUnsignedWrap,
    /// A float operation may be fused with its neighbour, and so rounded once.
    Contract,
    /// A float operation may be regrouped with others of its kind.
    Reassociate,
}

/// A method of the builder, with what it means for integers and for floats.
#[derive(Clone, Copy)]
struct Meaning {
    name: &'static str,
    integer: Option<Op>,
    float: Option<Op>,
}

impl Meaning {
    #[inline]
    fn at(self, ty: Type) -> Result<Op> {
        let op = match ty {
            Type::Bool => self.integer.filter(|op| matches!(op, Op::And | Op::Or | Op::Xor)),
            _ if ty.is_integer() => self.integer,
            _ if ty.is_float() => self.float,
            _ => None,
        };
        op.ok_or_else(|| refusal(self.name, ty))
    }
}

fn refusal(name: &str, ty: Type) -> crate::Error {
    let hint = if ty == Type::Ptr { "; use `offset`, or `bitcast` it" } else { "" };
    invalid(format_args!("`{name}` does not take {ty:?}{hint}"))
}

/// Defines methods that convert their operands and pass them, with a [`Meaning`], to the method that does the work.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) -> $result:ty
        = $how:ident($integer:tt, $float:tt $(, $extra:expr)*);)*) => {$(
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $name(&self, $($operand: impl Into<Operand>),*) -> $result {
            let (integer, float) = (operations!(@op $integer), operations!(@op $float));
            self.$how(&Meaning { name: stringify!($name), integer, float }, $($extra,)* [$(&$operand.into()),*])
        }
    )*};
    (@op _) => { None };
    (@op $op:ident) => { Some(Op::$op) };
}

/// # Arithmetic
///
/// Operands have one type, which the result has too. Every operation is defined for all of them: integers wrap, and
/// a count is an integer of any type, taken modulo the width.
impl Builder {
    operations! {
        /// The sum of integers or floats.
        add(x, y) -> Value = binary(Add, FAdd);
        /// The difference of integers or floats.
        sub(x, y) -> Value = binary(Sub, FSub);
        /// The product of integers or floats.
        mul(x, y) -> Value = binary(Mul, FMul);
        /// The quotient of floats, or that of signed integers rounded toward zero; -1 if an integer `y` is zero.
        div(x, y) -> Value = binary(SDiv, FDiv);
        /// The quotient of unsigned integers; all ones if `y` is zero.
        div_unsigned(x, y) -> Value = binary(UDiv, _);
        /// The remainder of signed integers, with the sign of `x`; `x` if `y` is zero.
        rem(x, y) -> Value = binary(SRem, _);
        /// The remainder of unsigned integers; `x` if `y` is zero.
        rem_unsigned(x, y) -> Value = binary(URem, _);
        /// The lesser of signed integers, or of floats. NaN loses to a number.
        min(x, y) -> Value = binary(SMin, FMin);
        /// The greater of signed integers, or of floats. NaN loses to a number.
        max(x, y) -> Value = binary(SMax, FMax);
        /// The lesser of unsigned integers.
        min_unsigned(x, y) -> Value = binary(UMin, _);
        /// The greater of unsigned integers.
        max_unsigned(x, y) -> Value = binary(UMax, _);
        /// The bits that both integers or truth values have.
        and(x, y) -> Value = binary(And, _);
        /// The bits that either has.
        or(x, y) -> Value = binary(Or, _);
        /// The bits that just one has.
        xor(x, y) -> Value = binary(Xor, _);
        /// The float `x` with the sign of `y`.
        copy_sign(x, y) -> Value = binary(_, CopySign);

        /// An integer shifted left.
        shl(x, count) -> Value = shift(Shl, _);
        /// An integer shifted right, with copies of its sign coming in.
        shr(x, count) -> Value = shift(AShr, _);
        /// An integer shifted right, with zeros coming in.
        shr_unsigned(x, count) -> Value = shift(LShr, _);
        /// An integer rotated left.
        rotate_left(x, count) -> Value = shift(RotateLeft, _);
        /// An integer rotated right.
        rotate_right(x, count) -> Value = shift(RotateRight, _);

        /// An integer or truth value with every bit flipped.
        not(x) -> Value = unary(Xor, _);
        /// An integer or float with the other sign.
        neg(x) -> Value = unary(Sub, FNeg);
        /// The magnitude of a signed integer or a float.
        abs(x) -> Value = unary(SMax, FAbs);
        /// The square root of a float.
        sqrt(x) -> Value = unary(_, FSqrt);
        /// How many zeros an integer has above its highest one.
        leading_zeros(x) -> Value = unary(LeadingZeros, _);
        /// How many zeros an integer has below its lowest one.
        trailing_zeros(x) -> Value = unary(TrailingZeros, _);
        /// How many ones an integer has.
        count_ones(x) -> Value = unary(CountOnes, _);
        /// An integer with its bytes in the other order.
        swap_bytes(x) -> Value = unary(ByteSwap, _);

        /// The wrapped sum of signed integers, and whether it overflowed.
        overflowing_add(x, y) -> (Value, Value) = overflowing(Add, _, true);
        /// The wrapped difference of signed integers, and whether it overflowed.
        overflowing_sub(x, y) -> (Value, Value) = overflowing(Sub, _, true);
        /// The wrapped product of signed integers, and whether it overflowed.
        overflowing_mul(x, y) -> (Value, Value) = overflowing(Mul, _, true);
        /// The wrapped sum of unsigned integers, and whether it overflowed.
        overflowing_add_unsigned(x, y) -> (Value, Value) = overflowing(Add, _, false);
        /// The wrapped difference of unsigned integers, and whether it overflowed.
        overflowing_sub_unsigned(x, y) -> (Value, Value) = overflowing(Sub, _, false);
        /// The wrapped product of unsigned integers, and whether it overflowed.
        overflowing_mul_unsigned(x, y) -> (Value, Value) = overflowing(Mul, _, false);
        /// The sum of signed integers, clamped to their range.
        saturating_add(x, y) -> Value = saturating(Add, _, true);
        /// The difference of signed integers, clamped to their range.
        saturating_sub(x, y) -> Value = saturating(Sub, _, true);
        /// The sum of unsigned integers, clamped to their range.
        saturating_add_unsigned(x, y) -> Value = saturating(Add, _, false);
        /// The difference of unsigned integers, clamped to their range.
        saturating_sub_unsigned(x, y) -> Value = saturating(Sub, _, false);
    }

    /// The floats `x * y + z`, rounded once.
    #[track_caller]
    pub fn fma(&self, x: impl Into<Operand>, y: impl Into<Operand>, z: impl Into<Operand>) -> Value {
        let (x, y, z) = (x.into(), y.into(), z.into());
        self.emit(|e| {
            let [x, y] = e.pair(&x, &y)?;
            let op = Meaning { name: "fma", integer: None, float: Some(Op::Fma) }.at(x.ty)?;
            let operands = [x, y, e.typed("the third operand", &z, x.ty)?].map(Value::scalar);
            Ok(e.computed(|legaliser| legaliser.float(op, &operands)))
        })
    }

    /// A float rounded to a whole number.
    #[track_caller]
    pub fn round(&self, rounding: Rounding, x: impl Into<Operand>) -> Value {
        let x = x.into();
        self.emit(|e| match e.operand(&x)? {
            x if x.ty.is_float() => Ok(e.computed(|legaliser| legaliser.round(rounding, &x.scalar()))),
            x => Err(refusal("round", x.ty)),
        })
    }

    /// `then` if `condition` is true, and `otherwise` if not. Both are computed.
    #[track_caller]
    pub fn select(
        &self,
        condition: impl Into<Operand>,
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
    ) -> Value {
        let (condition, then, otherwise) = (condition.into(), then.into(), otherwise.into());
        self.emit(|e| {
            let (condition, [x, y]) = (e.typed("the condition", &condition, Type::Bool)?, e.pair(&then, &otherwise)?);
            e.assemble(x.ty, |e, index, _| e.cursor().select(condition.parts[0], x.parts[index], y.parts[index]))
        })
    }

    /// Gives back `value`, with a promise about its operation. Code that breaks one has no defined meaning.
    #[track_caller]
    pub fn promise(&self, value: Value, promise: Promise) -> Value {
        self.emit(|e| {
            let part = e.operand(&value.into())?.parts[0];
            let node = &mut e.function().nodes[part];
            let (integer, float) = (matches!(node.op, Op::Add | Op::Sub | Op::Mul | Op::Shl), value.ty.is_float());
            node.flags |= match promise {
                _ if value.ty.core().is_none() => Flags::empty(),
                Promise::NoSignedWrap if integer => Flags::NSW,
                Promise::NoUnsignedWrap if integer => Flags::NUW,
                Promise::Contract if float && (Op::FAdd..=Op::FMul).contains(&node.op) => Flags::CONTRACT,
                Promise::Reassociate if float && (Op::FAdd..=Op::FMul).contains(&node.op) => Flags::REASSOCIATE,
                _ => Flags::empty(),
            };
            Ok(value)
        })
    }

    #[track_caller]
    fn binary(&self, meaning: &Meaning, [x, y]: [&Operand; 2]) -> Value {
        self.emit(|e| {
            let [x, y] = e.pair(x, y)?;
            e.binary(meaning.at(x.ty)?, x, y)
        })
    }

    #[track_caller]
    fn shift(&self, meaning: &Meaning, [x, count]: [&Operand; 2]) -> Value {
        self.emit(|e| {
            let x = e.operand(x)?;
            let (op, count) = (meaning.at(x.ty)?, e.count(x.ty, count)?);
            if matches!(op, Op::RotateLeft | Op::RotateRight) {
                return Ok(
                    e.computed(|legaliser| legaliser.funnel_shift(op, &x.scalar(), &x.scalar(), &count.scalar()))
                );
            }
            e.binary(op, x, count)
        })
    }

    #[track_caller]
    fn unary(&self, meaning: &Meaning, [x]: [&Operand; 1]) -> Value {
        self.emit(|e| {
            let x = e.operand(x)?;
            let (op, x) = (meaning.at(x.ty)?, x.scalar());
            Ok(e.computed(|legaliser| match op {
                Op::Xor => legaliser.binary_with(op, &x, -1),
                Op::Sub => legaliser.negate(&x),
                Op::SMax => legaliser.absolute(&x),
                Op::ByteSwap => legaliser.swap_bytes(&x),
                Op::FNeg | Op::FAbs | Op::FSqrt => legaliser.float(op, &[x]),
                _ => legaliser.count(op, &x),
            }))
        })
    }

    #[track_caller]
    fn overflowing(&self, meaning: &Meaning, signed: bool, [x, y]: [&Operand; 2]) -> (Value, Value) {
        self.emit(|e| {
            let [x, y] = e.pair(x, y)?;
            let op = meaning.at(x.ty)?;
            let (result, overflow) = e.expand(|legaliser| legaliser.overflowing(op, signed, &x.scalar(), &y.scalar()));
            Ok((e.adopt(&result), e.single(overflow)))
        })
    }

    #[track_caller]
    fn saturating(&self, meaning: &Meaning, signed: bool, [x, y]: [&Operand; 2]) -> Value {
        self.emit(|e| {
            let [x, y] = e.pair(x, y)?;
            let op = meaning.at(x.ty)?;
            Ok(e.computed(|legaliser| legaliser.saturating(op, signed, &x.scalar(), &y.scalar())))
        })
    }
}

impl Emitter<'_> {
    #[inline(always)]
    fn binary(&mut self, op: Op, x: Value, y: Value) -> Result<Value> {
        match x.ty.core() {
            Some(ty) => Ok(self.push(Node::new(op, ty, [x.parts[0], y.parts[0]]))),
            None => Ok(self.wide_binary(op, x, y)),
        }
    }

    fn wide_binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        let [x, y] = [x, y].map(Value::scalar);
        self.computed(|legaliser| match op {
            _ if x.ty.is_float() => legaliser.float(op, &[x, y]),
            // The library's division is not defined for zero.
            Op::SDiv | Op::UDiv | Op::SRem | Op::URem => {
                let (by_zero, all_ones) = (legaliser.compare_with(Condition::Eq, &y, 0), legaliser.constant(x.ty, -1));
                let divisor = legaliser.select(by_zero, &all_ones, &y);
                let result = legaliser.binary(op, &x, &divisor);
                legaliser.select(by_zero, if matches!(op, Op::SDiv | Op::UDiv) { &all_ones } else { &x }, &result)
            }
            _ => legaliser.binary(op, &x, &y),
        })
    }

    /// A count as a `ty`, such that the core's shifts take it modulo that width.
    fn count(&mut self, ty: Type, count: &Operand) -> Result<Value> {
        let mask = i128::from(ty.bits() - 1);
        if let Some(count) = count.literal() {
            return self.constant(ty, count & mask);
        }
        if !count.ty().is_integer() {
            return Err(invalid(format_args!("the count has type {:?} where an integer is needed", count.ty())));
        }
        let count = self.convert(ty, count, false)?;
        if matches!(ty, Type::I32 | Type::I64) {
            return Ok(count);
        }
        let mask = self.constant(ty, mask)?;
        self.binary(Op::And, count, mask)
    }
}

/// Defines the methods that compare.
macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident = $condition:ident, $float:expr;)*) => {$(
        $(#[$doc])*
        #[inline]
        #[track_caller]
        pub fn $name(&self, x: impl Into<Operand>, y: impl Into<Operand>) -> Value {
            self.relate(stringify!($name), Some(Condition::$condition), $float, [&x.into(), &y.into()])
        }
    )*};
}

/// # Comparisons
///
/// Each gives a `Bool`. Addresses and truth values compare as unsigned numbers by any of them. With a NaN only `ne`
/// is true.
impl Builder {
    comparisons! {
        /// Whether `x` equals `y`.
        eq = Eq, Some(FloatCondition::Oeq);
        /// Whether `x` differs from `y`.
        ne = Ne, Some(FloatCondition::Une);
        /// Whether `x` is less than `y`, as signed integers or floats.
        lt = Slt, Some(FloatCondition::Olt);
        /// Whether `x` is at most `y`, as signed integers or floats.
        le = Sle, Some(FloatCondition::Ole);
        /// Whether `x` is greater than `y`, as signed integers or floats.
        gt = Sgt, Some(FloatCondition::Ogt);
        /// Whether `x` is at least `y`, as signed integers or floats.
        ge = Sge, Some(FloatCondition::Oge);
        /// Whether `x` is less than `y`, as unsigned integers.
        lt_unsigned = Ult, None;
        /// Whether `x` is at most `y`, as unsigned integers.
        le_unsigned = Ule, None;
        /// Whether `x` is greater than `y`, as unsigned integers.
        gt_unsigned = Ugt, None;
        /// Whether `x` is at least `y`, as unsigned integers.
        ge_unsigned = Uge, None;
    }

    /// Whether a relation holds between two integers.
    #[track_caller]
    pub fn compare(&self, condition: Condition, x: impl Into<Operand>, y: impl Into<Operand>) -> Value {
        self.relate("compare", Some(condition), None, [&x.into(), &y.into()])
    }

    /// Whether a relation holds between two floats.
    #[track_caller]
    pub fn compare_floats(&self, condition: FloatCondition, x: impl Into<Operand>, y: impl Into<Operand>) -> Value {
        self.relate("compare_floats", None, Some(condition), [&x.into(), &y.into()])
    }

    #[track_caller]
    fn relate(
        &self,
        name: &str,
        integer: Option<Condition>,
        float: Option<FloatCondition>,
        [x, y]: [&Operand; 2],
    ) -> Value {
        self.emit(|e| {
            let [x, y] = e.pair(x, y)?;
            let holds = if x.ty.is_float() {
                let condition = float.ok_or_else(|| refusal(name, x.ty))?;
                e.expand(|legaliser| legaliser.compare_floats(condition, &x.scalar(), &y.scalar()))
            } else {
                let condition = integer.ok_or_else(|| refusal(name, x.ty))?;
                let condition = if x.ty.is_integer() { condition } else { condition.unsigned() };
                match x.ty.core() {
                    Some(ir::Type::I1) | None => {
                        e.expand(|legaliser| legaliser.compare(condition, &x.scalar(), &y.scalar()))
                    }
                    Some(_) => e.cursor().compare(condition, x.parts[0], y.parts[0]),
                }
            };
            Ok(e.single(holds))
        })
    }
}
