//! Loads and stores, buffers and their canaries, data, and the wide and half-precision types.

use rvjit::prelude::*;

use super::{finish, function};
use crate::harness::{RISCV, in_own_process};

#[test]
fn fields_and_elements_lie_where_rust_puts_them() {
    #[repr(C)]
    struct Item(bool, f64, [i16; 3]);
    let item = CType::structure([Bool.into(), F64.into(), CType::array(I16, 3)]);
    let f = function::<fn(*mut Item, i32)>();
    let [items, count] = f.params();
    f.for_range(0, count, |f, i| {
        let [flag, weight, parts] = [0, 1, 2].map(|index| f.field(&item, f.element(&item, items, i), index));
        f.store(F64, weight, f.convert(F64, f.load_at(I16, parts, 2)));
        f.store(Bool, flag, f.not(f.load(Bool, flag)));
        f.store(I32.unaligned(), f.offset(parts, 1), 0x0403_0201);
    });
    f.ret(());
    let Some(g) = finish(f) else { return };
    let mut items = [Item(true, 0.0, [0, 0, -7]), Item(false, 0.0, [0, 0, 9])];
    unsafe { g.call(items.as_mut_ptr(), 2) };
    let expected = [(false, -7.0, [0x100, 0x302, -252]), (true, 9.0, [0x100, 0x302, 4])];
    assert_eq!(items.map(|Item(flag, weight, parts)| (flag, weight, parts)), expected);
}

#[test]
fn allocations_in_a_loop_are_freed() {
    let f = function::<fn(i64) -> i64>();
    let ([len], total) = (f.params(), f.variable(I64, 0));
    f.for_range(0, 2000, |f, round| {
        let mark = f.save_stack();
        let row = f.allocate("row", CType::array(I64, 1).aligned(64), len);
        f.fill_memory(row, f.convert(I8, round), 8);
        f.move_memory(f.offset(row, 1), row, 8);
        f.set(total, f.add(total, f.add(f.and(f.bitcast(I64, row), 63), f.and(f.load_at(I64, row, 1), 1))));
        f.restore_stack(mark);
    });
    f.ret(total);
    let Some(g) = finish(f) else { return };
    assert_eq!(unsafe { g.call(1000) }, 1000);
}

/// Writes one byte at an index into the middle one of three buffers.
fn overflow(canary: Canary, index: i64, report: bool) {
    let f = function::<fn(i64)>();
    let matrix = CType::array(CType::array(I32, 3), 2);
    for (name, index) in [("before", 0.into()), ("matrix", Operand::from(f.params()[0])), ("after", 0.into())] {
        let buffer = f.buffer_with(name, &matrix, canary);
        f.store_at(I8, buffer, index, 0);
        f.call(f.import::<fn(*const u8, i32, usize) -> *const u8>("memchr"), (buffer, 0, 1));
    }
    f.ret(());
    let Some(g) = finish(f) else { return };
    match RISCV.then(|| in_own_process(&[])).flatten() {
        Some(outcome) if report => assert!(outcome.stderr.contains("canary") && outcome.stderr.contains("matrix")),
        Some(outcome) => assert_eq!(outcome.status, Some(0)),
        None => unsafe { g.call(index) },
    }
}

#[test]
fn the_last_byte_of_a_buffer_is_its_own() {
    overflow(Canary::Automatic, 23, false);
}

#[test]
fn an_automatic_canary_starts_right_after_its_buffer() {
    overflow(Canary::Automatic, 24, true);
}

#[test]
fn a_sized_canary_reaches_as_far_as_it_says() {
    overflow(Canary::Size(200), 24 + 194, true);
}

#[test]
fn a_shaped_canary_covers_one_past_the_end_of_every_dimension() {
    overflow(Canary::Shape(&[2, 3]), (2 * 3 + 3) * 4 + 2, true);
}

#[test]
fn each_thread_has_its_own_thread_local_data() {
    let f = function::<fn() -> i64>();
    let own = f.data("own", Data::new(100_i64.to_le_bytes()).thread_local());
    f.store(I64, own, f.add(f.load(I64, own), 1));
    f.ret(f.load(I64, own));
    let Some(g) = finish(f) else { return };
    let twice = || unsafe { [g.call(), g.call()] };
    assert_eq!(twice(), [101, 102]);
    assert_eq!(std::thread::scope(|scope| scope.spawn(twice).join().unwrap()), [101, 102]);
    assert_eq!(twice(), [103, 104]);
}

#[test]
fn long_double_and_half_precision_round_as_they_should() {
    let f = function::<fn(f64, f64, *mut f64)>();
    let [x, y, out] = f.params();
    for (index, ty) in [F16, F32, F64, F128].into_iter().enumerate() {
        let (x, cell) = (f.convert(ty, x), f.buffer("cell", ty));
        f.store(ty.volatile(), cell, f.add(x, f.convert(ty, y)));
        let difference = f.abs(f.sub(x, f.load(ty.volatile(), cell)));
        f.store_at(F64, out, index, f.convert(F64, f.select(f.gt(difference, 0), f.mul(difference, 2), -1.5)));
    }
    f.ret(());
    let Some(g) = finish(f) else { return };
    for (exponent, kept_from) in [(-10, 0), (-11, 1), (-24, 2), (-53, 3), (-113, 4)] {
        let (mut out, small) = ([0.0; 4], 2_f64.powi(exponent));
        unsafe { g.call(1.0, small, out.as_mut_ptr()) };
        assert_eq!(out, [0, 1, 2, 3].map(|index| if index < kept_from { -1.5 } else { 2.0 * small }));
    }
}
