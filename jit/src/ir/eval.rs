//! The meaning of each pure operation, on constants. Folding and the tests' interpreter both rest on it.
//!
//! Results are the hardware's on every host: float arithmetic gives the one canonical NaN, and flags are ignored.

use super::{Condition, FloatCondition, Node, Op, Rounding, Type};

/// The value of `node` on these operands, or `None` if it is not pure or is an address.
///
/// `operand_type` is the type of the first operand. Operands and result are in the form of [`Type::wrap`].
pub fn evaluate(node: &Node, operand_type: Type, operands: [i64; 3]) -> Option<i64> {
    let (ty, from, [x, y, z]) = (node.ty, operand_type, operands);
    let count = y as u32 & (ty.bits().max(32) - 1);
    let unused_bits = 64 - ty.bits();
    let bits = match node.op {
        Op::Const => node.immediate(),
        Op::Alias | Op::Trunc | Op::Bitcast | Op::Freeze => x,
        Op::Add | Op::Offset => x.wrapping_add(y),
        Op::Sub => x.wrapping_sub(y),
        Op::Mul => x.wrapping_mul(y),
        Op::SMulHigh => ((i128::from(x) * i128::from(y)) >> 64) as i64,
        Op::UMulHigh => ((u128::from(x as u64) * u128::from(y as u64)) >> 64) as i64,
        Op::SDiv | Op::UDiv if y == 0 => -1,
        Op::SRem | Op::URem if y == 0 => x,
        Op::SDiv => x.wrapping_div(y),
        Op::SRem => x.wrapping_rem(y),
        Op::UDiv => (ty.unsigned(x) / ty.unsigned(y)) as i64,
        Op::URem => (ty.unsigned(x) % ty.unsigned(y)) as i64,
        Op::And => x & y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::Shl => x << count,
        Op::LShr => (ty.unsigned(x) >> count) as i64,
        Op::AShr => x >> count,
        Op::RotateLeft if ty == Type::I32 => (x as i32).rotate_left(count).into(),
        Op::RotateRight if ty == Type::I32 => (x as i32).rotate_right(count).into(),
        Op::RotateLeft => x.rotate_left(count),
        Op::RotateRight => x.rotate_right(count),
        Op::SMin => x.min(y),
        Op::SMax => x.max(y),
        Op::UMin => ty.unsigned(x).min(ty.unsigned(y)) as i64,
        Op::UMax => ty.unsigned(x).max(ty.unsigned(y)) as i64,
        Op::LeadingZeros => (ty.unsigned(x).leading_zeros() - unused_bits).into(),
        Op::TrailingZeros => x.trailing_zeros().min(ty.bits()).into(),
        Op::CountOnes => ty.unsigned(x).count_ones().into(),
        Op::ByteSwap => x.swap_bytes() >> unused_bits,
        Op::Compare => holds(node.condition(), x, y).into(),
        Op::Select => [z, y][usize::from(x != 0)],
        Op::ZExt => from.unsigned(x) as i64,
        Op::SExt => from.signed(x),
        Op::FNeg => x ^ sign_bit(ty),
        Op::FAbs => x & !sign_bit(ty),
        Op::CopySign => x & !sign_bit(ty) | y & sign_bit(ty),
        _ => evaluate_float(node, from, operands)?,
    };
    Some(ty.wrap(bits))
}

/// Whether a relation holds between two constants of one type. Sign extension keeps unsigned order too.
pub fn holds(condition: Condition, x: i64, y: i64) -> bool {
    match condition {
        Condition::Eq => x == y,
        Condition::Ne => x != y,
        Condition::Slt => x < y,
        Condition::Sge => x >= y,
        Condition::Sgt => x > y,
        Condition::Sle => x <= y,
        Condition::Ult => (x as u64) < y as u64,
        Condition::Uge => x as u64 >= y as u64,
        Condition::Ugt => x as u64 > y as u64,
        Condition::Ule => x as u64 <= y as u64,
    }
}

/// A double has more than twice a single's precision, so rounding twice harms only `Fma` and integers.
fn evaluate_float(node: &Node, from: Type, operands: [i64; 3]) -> Option<i64> {
    let single = node.ty == Type::F32;
    let (signed, unsigned) = (operands[0], from.unsigned(operands[0]));
    let [x, y, z] = operands.map(|bits| to_double(from, bits));
    let result = match node.op {
        Op::FAdd => x + y,
        Op::FSub => x - y,
        Op::FMul => x * y,
        Op::FDiv => x / y,
        Op::FSqrt => x.sqrt(),
        Op::FMin | Op::FMax if x.is_nan() => y,
        Op::FMin | Op::FMax if y.is_nan() => x,
        Op::FMin => std::cmp::min_by(x, y, f64::total_cmp),
        Op::FMax => std::cmp::max_by(x, y, f64::total_cmp),
        Op::Fma if single => (x as f32).mul_add(y as f32, z as f32).into(),
        Op::Fma => x.mul_add(y, z),
        Op::FConvert => x,
        Op::SignedToFloat if single => (signed as f32).into(),
        Op::SignedToFloat => signed as f64,
        Op::UnsignedToFloat if single => (unsigned as f32).into(),
        Op::UnsignedToFloat => unsigned as f64,
        Op::FCompare => return Some(float_holds(node.float_condition(), x, y).into()),
        Op::FloatToSigned | Op::FloatToUnsigned => return Some(to_integer(node, x)),
        _ => return None,
    };
    Some(match (single, result.is_nan()) {
        (true, true) => 0x7fc0_0000,
        (true, false) => (result as f32).to_bits().into(),
        (false, true) => 0x7ff8 << 48,
        (false, false) => result.to_bits() as i64,
    })
}

fn sign_bit(ty: Type) -> i64 {
    1 << (ty.bits() - 1)
}

fn to_double(ty: Type, bits: i64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn float_holds(condition: FloatCondition, x: f64, y: f64) -> bool {
    let outcome = match x.partial_cmp(&y) {
        Some(std::cmp::Ordering::Equal) => FloatCondition::Oeq,
        Some(std::cmp::Ordering::Greater) => FloatCondition::Ogt,
        Some(std::cmp::Ordering::Less) => FloatCondition::Olt,
        None => FloatCondition::Uno,
    };
    condition as u8 & outcome as u8 != 0
}

fn to_integer(node: &Node, x: f64) -> i64 {
    let whole = match node.rounding() {
        _ if x.is_nan() => f64::INFINITY,
        Rounding::NearestEven => x.round_ties_even(),
        Rounding::TowardZero => x.trunc(),
        Rounding::Down => x.floor(),
        Rounding::Up => x.ceil(),
        Rounding::NearestAway => x.round(),
    };
    match (node.op, node.ty) {
        (Op::FloatToSigned, Type::I32) => (whole as i32).into(),
        (Op::FloatToSigned, _) => whole as i64,
        (_, Type::I32) => (whole as u32).into(),
        _ => whole as u64 as i64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Type::*;

    fn run(op: Op, ty: Type, from: Type, [x, y]: [i64; 2]) -> i64 {
        evaluate(&Node::new(op, ty, []), from, [x, y, 0]).unwrap()
    }

    #[test]
    fn integers_are_defined_at_their_edges() {
        for (op, ty, operands, expected) in [
            (Op::SDiv, I8, [-128, -1], -128),
            (Op::SDiv, I64, [i64::MIN, -1], i64::MIN),
            (Op::UDiv, I16, [5, 0], -1),
            (Op::UDiv, I8, [-2, 2], 127),
            (Op::URem, I32, [-7, 0], -7),
            (Op::Shl, I16, [514, 15], 0),
            (Op::Shl, I8, [1, 33], 2),
            (Op::LShr, I8, [-1, 9], 0),
            (Op::AShr, I8, [-128, 9], -1),
            (Op::RotateRight, I32, [1, 33], i32::MIN.into()),
            (Op::LeadingZeros, I32, [0, 0], 32),
            (Op::TrailingZeros, I32, [0, 0], 32),
            (Op::ByteSwap, I32, [0x80, 0], i32::MIN.into()),
            (Op::UMulHigh, I64, [-1, -1], -2),
        ] {
            assert_eq!(run(op, ty, ty, operands), expected, "{op:?} {ty:?} {operands:?}");
        }
        assert_eq!(run(Op::SExt, I32, I1, [1, 0]), -1);
    }

    #[test]
    fn floats_behave_as_the_hardware_does() {
        let (nan, infinity) = (-1, f64::INFINITY.to_bits() as i64);
        assert_eq!(run(Op::FSub, F64, F64, [infinity, infinity]), 0x7ff8 << 48);
        assert_eq!(run(Op::FMin, F64, F64, [0, i64::MIN]), i64::MIN);
        assert_eq!(run(Op::FMax, F32, F32, [nan, 1]), 1);
        assert_eq!(run(Op::FNeg, F32, F32, [nan, 0]), i32::MAX.into());
        assert_eq!(run(Op::FloatToSigned, I32, F32, [nan, 0]), i32::MAX.into());
        // Rounding by way of a double would give 0x5e80_0000.
        assert_eq!(run(Op::SignedToFloat, F32, I64, [(1 << 62) + (1 << 38) + 1, 0]), 0x5e80_0001);
    }
}
