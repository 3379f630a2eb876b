//! Constants near the places where an encoding, a rounding or a carry changes.

use fastrand::Rng;
use rvjit::internals::ir::Type;

/// A constant in the form of `Type::wrap`.
pub fn constant(rng: &mut Rng, ty: Type) -> i64 {
    ty.wrap(if ty.is_float() { float(rng, ty) } else { integer(rng, ty.bits()) })
}

fn integer(rng: &mut Rng, bits: u32) -> i64 {
    let power = 1_i64 << rng.u32(0..bits);
    let edge = 1_i64 << [5, 7, 8, 11, 12, 15, 16, 31, 32, 63, bits - 1][rng.usize(0..11)];
    let value = match rng.u8(0..14) {
        0 | 1 => rng.i64(0..3),
        2 | 3 => rng.i64(0..11),
        4 => rng.i64(0..70),
        5 => power,
        6 => power.wrapping_sub(1),
        7 => power.wrapping_sub(1) << rng.u32(0..bits),
        8 | 9 => edge.wrapping_add(rng.i64(-2..3)),
        10 => power.wrapping_sub(edge).wrapping_add(rng.i64(-2049..2049)),
        11 => rng.i64(-4200..4200),
        12 => rng.i64(..) >> rng.u32(0..64),
        _ => rng.i64(..),
    };
    [value, value, value, value, value.wrapping_neg(), !value][rng.usize(0..6)]
}

fn float(rng: &mut Rng, ty: Type) -> i64 {
    let magnitude = match rng.u8(0..10) {
        0 => return integer(rng, ty.bits()),
        1 => [0.0, f64::INFINITY, f64::NAN, f64::MAX, f32::MAX.into(), f64::MIN_POSITIVE, 1e-40][rng.usize(0..7)],
        2 | 3 => [0.0, 1.0, 2.0, 0.5][rng.usize(0..4)],
        4 | 5 => f64::from(rng.u8(0..20)) / 2.0,
        6 => 2_f64.powi([23, 24, 31, 32, 52, 53, 63, 64][rng.usize(0..8)]) + f64::from(rng.i8(-2..3)) / 2.0,
        _ => rng.f64() * 1000.0,
    };
    let value = if rng.u8(0..3) == 0 { -magnitude } else { magnitude };
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}
