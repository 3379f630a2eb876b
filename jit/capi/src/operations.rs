//! Constants, arithmetic, conversions and variables.

use rvjit::builder::{Builder, Rounding, Value, Variable};

use crate::boundary::Choice;

/// In the order of `rvjit_unary_op`.
const UNARY: [fn(&Builder, Value) -> Value; 13] = [
    Builder::not,
    Builder::neg,
    Builder::abs,
    Builder::sqrt,
    Builder::leading_zeros,
    Builder::trailing_zeros,
    Builder::count_ones,
    Builder::swap_bytes,
    |f, x| f.round(Rounding::NearestEven, x),
    |f, x| f.round(Rounding::TowardZero, x),
    |f, x| f.round(Rounding::Down, x),
    |f, x| f.round(Rounding::Up, x),
    |f, x| f.round(Rounding::NearestAway, x),
];

macro_rules! binary_operations {
    ($($plain:ident)*; $($checked:ident)*) => {
        &[$(Builder::$plain,)* $(|f, x, y| f.$checked(x, y).1,)*]
    };
}

/// In the order of `rvjit_binary_op`.
const BINARY: &[fn(&Builder, Value, Value) -> Value] = binary_operations! {
    add sub mul div div_unsigned rem rem_unsigned
    min max min_unsigned max_unsigned and or xor copy_sign
    shl shr shr_unsigned rotate_left rotate_right
    saturating_add saturating_sub saturating_add_unsigned saturating_sub_unsigned
    eq ne lt le gt ge
    lt_unsigned le_unsigned gt_unsigned ge_unsigned;
    overflowing_add overflowing_sub overflowing_mul
    overflowing_add_unsigned overflowing_sub_unsigned overflowing_mul_unsigned
};

export_building! {
    fn rvjit_integer(f, ty: Choice, number: i64) -> Value {
        f.constant(ty.ty()?, number)
    }

    fn rvjit_real(f, ty: Choice, number: f64) -> Value {
        f.constant(ty.ty()?, number)
    }

    fn rvjit_bits(f, ty: Choice, low: u64, high: u64) -> Value {
        f.constant_bits(ty.ty()?, u128::from(high) << 64 | u128::from(low))
    }

    fn rvjit_unary(f, op: Choice, x: Value) -> Value {
        op.of(&UNARY)?(f, x)
    }

    fn rvjit_binary(f, op: Choice, x: Value, y: Value) -> Value {
        op.of(BINARY)?(f, x, y)
    }

    fn rvjit_fma(f, x: Value, y: Value, z: Value) -> Value {
        f.fma(x, y, z)
    }

    fn rvjit_select(f, condition: Value, then: Value, otherwise: Value) -> Value {
        f.select(condition, then, otherwise)
    }

    fn rvjit_convert(f, ty: Choice, x: Value) -> Value {
        f.convert(ty.ty()?, x)
    }

    fn rvjit_convert_unsigned(f, ty: Choice, x: Value) -> Value {
        f.convert_unsigned(ty.ty()?, x)
    }

    fn rvjit_bitcast(f, ty: Choice, x: Value) -> Value {
        f.bitcast(ty.ty()?, x)
    }

    fn rvjit_declare(f, initial: Value) -> Variable {
        f.variable(initial.ty(), initial)
    }

    fn rvjit_get(f, variable: Variable) -> Value {
        f.get(variable)
    }

    fn rvjit_set(f, variable: Variable, value: Value) {
        f.set(variable, value);
    }
}
