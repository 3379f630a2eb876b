//! Kinds of fault that other RISC-V back ends have had. Those of struct passing are in `signatures`.

use std::sync::atomic::AtomicU64;

use rvjit::prelude::*;
use rvjit::{Function, Options};

use super::{finish, function};
use crate::harness::runnable_cpus;

type Operation = fn(&Builder, Value, Value) -> Value;

/// Values at the edges of a width, sign-extended.
fn edges(bits: u32) -> Vec<i128> {
    let (top, half) = (i128::MIN >> (128 - bits), 1 << (bits / 2));
    [0, 1, 2, 514, -1, -2, top, top + 1, !top, !top - 1, half, half - 1, -half, top / 2, top / 3]
        .map(|x| wrap(x, bits))
        .into()
}

fn wrap(x: i128, bits: u32) -> i128 {
    x << (128 - bits) >> (128 - bits)
}

fn unsigned(x: i128, bits: u32) -> u128 {
    x as u128 & u128::MAX >> (128 - bits)
}

/// Checks an operation on each CPU: its result both extended ways, and compared with zero.
#[track_caller]
fn check(ty: Type, seconds: &[i128], operation: Operation, expected: impl Fn(i128, i128) -> i128) {
    for cpu in runnable_cpus() {
        let f =
            Engine::with_options(Options { cpu, ..Options::default() }).unwrap().function::<fn(*mut i128) -> bool>("f");
        let [cells] = f.params();
        let [x, y] = [0, 1].map(|index| f.convert(ty, f.load_at(I128, cells, index)));
        let result = operation(&f, x, y);
        f.store_at(I128, cells, 0, f.convert(I128, result));
        f.store_at(I128, cells, 1, f.convert_unsigned(I128, result));
        f.ret(f.eq(result, 0));
        let (Some(g), bits) = (finish(f), result.ty().bits().max(2)) else { return };
        for (x, &y) in edges(ty.bits()).into_iter().flat_map(|x| seconds.iter().map(move |y| (x, y))) {
            // What lies above the operands' own bits must not matter.
            let mut cells = [x, y].map(|bits| bits ^ 0x5555_i128.checked_shl(ty.bits()).unwrap_or(0));
            let (zero, expected) = (unsafe { g.call(cells.as_mut_ptr()) }, wrap(expected(x, y), bits));
            assert_eq!(
                (cells, zero),
                ([expected, unsigned(expected, bits) as i128], expected == 0),
                "{ty:?} {x} {y} {cpu}"
            );
        }
    }
}

#[test]
fn narrow_integers_keep_no_stale_upper_bits() {
    for ty in [I8, I16, I32, I128] {
        let (bits, all) = (ty.bits(), &edges(ty.bits()));
        let (plain, divisors) = (|x| unsigned(x, bits), &all[1..]);
        check(ty, all, |f, x, y| f.add(x, y), i128::wrapping_add);
        check(ty, all, |f, x, y| f.mul(x, y), i128::wrapping_mul);
        check(ty, all, |f, x, y| f.min_unsigned(f.sub(x, y), y), |x, y| plain(x.wrapping_sub(y)).min(plain(y)) as i128);
        check(ty, divisors, |f, x, y| f.div(x, y), i128::wrapping_div);
        check(ty, divisors, |f, x, y| f.rem_unsigned(x, y), |x, y| (plain(x) % plain(y)) as i128);
        check(ty, &[0], |f, x, y| f.div_unsigned(x, y), |_, _| -1);
        check(ty, &[0], |f, x, y| f.rem(x, y), |x, _| x);
        check(ty, &[0], |f, x, _| f.abs(x), |x, _| x.wrapping_abs());
        check(ty, &[0], |f, x, _| f.leading_zeros(x), |x, _| (plain(x).leading_zeros() + bits - 128).into());
        check(ty, &[0], |f, x, _| f.trailing_zeros(x), |x, _| x.trailing_zeros().min(bits).into());
        check(ty, &[0], |f, x, _| f.count_ones(x), |x, _| plain(x).count_ones().into());
        check(ty, &[0], |f, x, _| f.swap_bytes(x), |x, _| x.swap_bytes() >> (128 - bits));
    }
}

#[test]
fn shifts_and_rotations_are_right_at_every_count() {
    for ty in [I8, I16, I32, I64, I128] {
        let (bits, counts) = (ty.bits(), &Vec::from_iter(-2..=i128::from(ty.bits()) + 1));
        let (plain, count) = (|x| unsigned(x, bits), |y| y as u32 % bits);
        let rotated = |x, count: u32| (plain(x) << count | plain(x) >> ((bits - count) % bits)) as i128;
        check(ty, counts, |f, x, y| f.shl(x, y), |x, y| x << count(y));
        check(ty, counts, |f, x, y| f.shr(x, y), |x, y| x >> count(y));
        check(ty, counts, |f, x, y| f.shr_unsigned(x, y), |x, y| (plain(x) >> count(y)) as i128);
        check(ty, counts, |f, x, y| f.rotate_left(x, y), |x, y| rotated(x, count(y)));
        check(ty, counts, |f, x, y| f.rotate_right(x, y), |x, y| rotated(x, count(-y)));
    }
}

#[test]
fn overflow_is_seen_in_sign_extended_values() {
    for ty in [I8, I16, I32, I64, I128] {
        let (bits, all) = (ty.bits(), &edges(ty.bits()));
        let (plain, greatest) = (|x| unsigned(x, bits), i128::MAX >> (128 - bits));
        let beyond = |exact: Option<i128>| exact.is_none_or(|exact| exact != wrap(exact, bits)).into();
        let above = |exact: Option<u128>| exact.is_none_or(|exact| exact > plain(-1)).into();
        check(ty, all, |f, x, y| f.overflowing_add(x, y).1, |x, y| beyond(x.checked_add(y)));
        check(ty, all, |f, x, y| f.overflowing_sub(x, y).1, |x, y| beyond(x.checked_sub(y)));
        check(ty, all, |f, x, y| f.overflowing_mul(x, y).1, |x, y| beyond(x.checked_mul(y)));
        check(ty, all, |f, x, y| f.overflowing_mul(x, y).0, i128::wrapping_mul);
        check(ty, all, |f, x, y| f.overflowing_add_unsigned(x, y).1, |x, y| above(plain(x).checked_add(plain(y))));
        check(ty, all, |f, x, y| f.overflowing_sub_unsigned(x, y).1, |x, y| above(plain(x).checked_sub(plain(y))));
        check(ty, all, |f, x, y| f.overflowing_mul_unsigned(x, y).1, |x, y| above(plain(x).checked_mul(plain(y))));
        check(ty, all, |f, x, y| f.saturating_add(x, y), |x, y| x.saturating_add(y).clamp(!greatest, greatest));
        check(ty, all, |f, x, y| f.saturating_sub(x, y), |x, y| x.saturating_sub(y).clamp(!greatest, greatest));
        check(
            ty,
            all,
            |f, x, y| f.saturating_add_unsigned(x, y),
            |x, y| plain(x).saturating_add(plain(y)).min(plain(-1)) as i128,
        );
        check(ty, all, |f, x, y| f.saturating_sub_unsigned(x, y), |x, y| plain(x).saturating_sub(plain(y)) as i128);
    }
}

#[test]
fn arguments_and_results_are_extended() {
    extern "C" fn whole_register(x: i64) -> i64 {
        x
    }
    let cases: [(Scalar, Type, i64); 6] = [
        (Scalar::I32, I32, -0x7f7f_7f7f),
        (Scalar::I16, I16, -0x7f7f),
        (Scalar::U16, I16, 0x8081),
        (Scalar::I8, I8, -0x7f),
        (Scalar::U8, I8, 0x81),
        (Scalar::Bool, Bool, 1),
    ];
    for (scalar, ty, expected) in cases {
        let f = function::<fn(i64, *mut i64) -> i64>();
        let narrow = f.function_with("narrow", &Signature::new().param(I64).result(scalar));
        narrow.ret(narrow.convert(ty, narrow.params()[0]));
        let ([x, out], host) = (f.params(), whole_register as *const u8);
        let unseen = f.opaque(narrow.callee());
        f.store(I64, out, f.call(f.callee_at(unseen, &Signature::of::<fn(i64) -> i64>()), x));
        f.ret(f.call(f.callee_at(host, &Signature::new().param(scalar).result(I64)), f.convert(ty, x)));
        let (Some(g), mut returned) = (finish(f), 0) else { continue };
        assert_eq!([unsafe { g.call(0x1234_5678_8080_8081, &mut returned) }, returned], [expected; 2], "{scalar:?}");
    }
}

#[test]
fn conversions_to_integers_saturate() {
    let inputs = [0.0, -0.9, 1.5, 127.0, 128.0, -129.0, 256.0, 32768.0, -32800.0, 65504.0, 4.3e9, -1e19, 1e30, -3e38];
    for (float, ty) in
        [F16, F32, F64, F128].into_iter().flat_map(|float| [I8, I16, I32, I64, I128].map(|ty| (float, ty)))
    {
        let f = function::<fn(f32, *mut i128)>();
        let ([x, out], bits) = (f.params(), ty.bits());
        f.store_at(I128, out, 0, f.convert(I128, f.convert(ty, f.convert(float, x))));
        f.store_at(I128, out, 1, f.convert_unsigned(I128, f.convert_unsigned(ty, f.convert(float, x))));
        f.ret(());
        let (Some(g), greatest) = (finish(f), i128::MAX >> (128 - bits)) else { continue };
        for x in inputs[..if float == F16 { 10 } else { 14 }].iter().copied().chain([
            f32::NAN,
            f32::INFINITY,
            -f32::INFINITY,
        ]) {
            let mut out = [0; 2];
            unsafe { g.call(x, out.as_mut_ptr()) };
            let expected = [(x as i128).clamp(!greatest, greatest), (x as u128).min(unsigned(-1, bits)) as i128];
            assert_eq!(out, expected, "{x} from {float:?} to {ty:?}");
        }
    }
}

#[test]
fn atomics_on_neighbouring_bytes_leave_each_other_alone() {
    const ROUNDS: u64 = 100_001;
    let f = function::<fn(*const AtomicU64, i64)>();
    let [word, lane] = f.params();
    let (byte, half) = (f.offset(word, lane), f.element(I16, word, f.add(lane, 2)));
    f.for_range(0, ROUNDS, |f, _| {
        f.atomic(AtomicOp::Add, I8, byte, 1, Ordering::Relaxed);
        f.atomic(AtomicOp::UMax, I8, f.offset(byte, 2), f.atomic_load(I8, byte, Ordering::Acquire), Ordering::Release);
        f.repeat(|f| {
            let old = f.atomic_load(I16, half, Ordering::Relaxed);
            f.break_if(f.compare_exchange(I16, half, old, f.sub(old, 1), Ordering::Sequential).1);
        });
    });
    f.ret(());
    let (Some(g), word) = (finish(f), AtomicU64::new(0)) else { return };
    let work = |lane| unsafe { g.call(&word, lane) };
    std::thread::scope(|scope| [0, 1].map(|lane| drop(scope.spawn(move || work(lane)))));
    let (byte, half) = (ROUNDS % 256, ROUNDS.wrapping_neg() % 65536);
    assert_eq!(word.into_inner(), byte * 0x0101 + 0xffff_0000 + half * 0x0001_0001_0000_0000);
}

type Padded = fn(*mut i64, i64) -> i64;

/// A loop around a choice whose arms have this many two-byte stores each.
fn long_arms(stores: usize) -> Option<Function<Padded>> {
    let f = function::<Padded>();
    let ([cell, count], odd) = (f.params(), f.variable(I64, 0));
    let pad = |f: &Builder, value| (0..stores).for_each(|_| f.store(I64.volatile(), cell, value));
    f.for_range(0, count, |f, i| {
        f.if_then(f.eq(f.and(i, 1), 0), |f| pad(f, count)).otherwise(|f| {
            pad(f, i);
            f.set(odd, f.add(odd, i));
        });
    });
    f.ret(odd);
    finish(f)
}

/// The encoder's own tests go on to the range of a mebibyte.
#[test]
fn branches_work_at_the_edges_of_their_ranges() {
    for stores in [64, 128, 512, 1024, 2048].into_iter().flat_map(|edge| edge - 8..=edge) {
        let (Some(g), mut cell) = (long_arms(stores), 0) else { continue };
        assert_eq!((unsafe { g.call(&mut cell, 4) }, cell), (4, 3), "{stores}");
    }
}

#[test]
fn a_huge_jump_table_works_beside_code_that_is_out_of_line() {
    let f = function::<fn(i64, *mut i64)>();
    let [key, out] = f.params();
    f.trap_if(f.lt(key, -1));
    let arm = |f: &Builder, case: i64| {
        f.trap_if(f.eq(f.load(I64, out), case));
        f.store_at(I64, out, 1 + case % 2, case * case + 7);
    };
    (0..5000).fold(f.switch(key), |switch, case| switch.case(case, |f| arm(f, case))).default(|_| {});
    f.ret(());
    let Some(g) = finish(f) else { return };
    for key in -1..=5000 {
        let mut out = [-1, 0, 0];
        unsafe { g.call(key, out.as_mut_ptr()) };
        assert_eq!(out[1] + out[2], if (0..5000).contains(&key) { key * key + 7 } else { 0 });
    }
}

#[test]
fn float_constants_keep_their_bits_and_are_boxed() {
    for bits in [0, 1, 0x8000_0000, 0x3f80_0000, 0x3f80_0800, 0x7f80_0000, 0x7f80_0001, 0xffff_f800, 0xffff_ffff_u32] {
        let f = function::<fn(f32) -> f32>();
        // The hardware reads an operand that is not boxed as the canonical NaN.
        f.ret(f.copy_sign(f.constant_bits(F32, bits.into()), f.params()[0]));
        let Some(g) = finish(f) else { continue };
        assert_eq!(unsafe { g.call(-1.0) }.to_bits(), bits | 1 << 31);
    }
}

#[test]
fn constants_are_right_where_a_carry_ripples() {
    let near = |shift: u32| {
        [-0x8000_0001, -0x8000_0000, -0x801, -0x800, -1, 0, 0x7ff, 0x800]
            .map(|delta| (1_i64 << shift).wrapping_add(delta))
    };
    let constants: Vec<_> = (11..64).flat_map(near).flat_map(|constant| [constant, !constant]).collect();
    for cpu in runnable_cpus() {
        let f = Engine::with_options(Options { cpu, ..Options::default() }).unwrap().function::<fn(*mut i64)>("f");
        constants.iter().enumerate().for_each(|(index, &constant)| f.store_at(I64, f.params()[0], index, constant));
        f.ret(());
        let (Some(g), mut out) = (finish(f), vec![0; constants.len()]) else { return };
        unsafe { g.call(out.as_mut_ptr()) };
        assert_eq!(out, constants);
    }
}
