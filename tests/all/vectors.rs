//! Vector loops through the builder and the command. `scripts/vector-loops` runs random ones.

use rvjit::prelude::*;
use rvjit::{Cpu, FunctionType, Options};

use crate::harness::{Finish, Folder, RISCV, rvjit};

fn function<F: FunctionType>(cpu: Cpu) -> FunctionBuilder<F> {
    Engine::with_options(Options { cpu, ..Options::default() }).unwrap().function("test")
}

fn can_run(cpu: Cpu) -> bool {
    RISCV && Cpu::native().contains(cpu)
}

#[test]
fn parallel_and_simd_loops_use_vectors_where_there_are_any() {
    for (cpu, parallel) in [(Cpu::V, true), (Cpu::V, false), (Cpu::empty(), false)] {
        let f = function::<fn(*mut f32, *const i32, i32) -> f32>(cpu);
        let [data, order, len] = f.params();
        // Only the promise rules out that two indices are equal.
        let body = |f: &Builder, i: Value| {
            let place = f.element(F32, data, f.load_at(I32, order, i));
            let root = f.sqrt(f.load(F32, place));
            f.store(F32, place, root);
            root
        };
        f.ret(if parallel { f.parallel_for(0, len).reduce(Add, body) } else { f.simd_for(0, len).reduce(Add, body) });
        let listing = f.listing().unwrap();
        for mnemonic in ["vluxei64.v", "vfsqrt.v", "vsoxei64.v", "vfredusum.vs"] {
            assert_eq!(listing.contains(mnemonic), cpu == Cpu::V, "{mnemonic} in\n{listing}");
        }
        if !can_run(cpu) {
            continue;
        }
        let roots = f.compile().unwrap();
        for len in [0, 1, 7, 100, 1000] {
            let mut data: Vec<_> = (0..len).map(|i| (i * i) as f32).collect();
            let order: Vec<_> = (0..len).rev().collect();
            // SAFETY: both arrays have `len` elements, and `order` holds each index once.
            assert_eq!(unsafe { roots.call(data.as_mut_ptr(), order.as_ptr(), len) }, (0..len).sum::<i32>() as f32);
            assert!(data.into_iter().eq((0..len).map(|i| i as f32)));
        }
    }
}

#[test]
fn the_promise_does_not_cover_an_inlined_callee() {
    let f = function::<fn(*mut f32, *const i32, i64)>(Cpu::V);
    let helper = f.module().function::<fn(*mut f32)>("root").with(Attribute::AlwaysInline);
    let [place] = helper.params();
    helper.store(F32, place, helper.sqrt(helper.load(F32, place)));
    helper.ret(());
    let [data, order, len] = f.params();
    f.simd_for(0, len).run(|f, i| _ = f.call(helper.callee(), [f.element(F32, data, f.load_at(I32, order, i))]));
    f.ret(());
    let listing = f.listing().unwrap();
    assert!(!listing.contains("call") && !listing.contains("vsetvli"), "{listing}");
}

#[test]
fn fixed_width_vectors_use_v_where_there_is_any() {
    for cpu in [Cpu::V, Cpu::empty()] {
        let f = function::<fn(*mut i32, i64) -> i32>(cpu);
        let [data, len] = f.params();
        let sums = f.vector_variable(&f.splat(I32.times(8), 0));
        f.for_range(0, len, |f, i| {
            let place = f.element(I32, data, f.mul(i, 8));
            let x = f.load_vector(I32.times(8), place);
            let mirrored = f.shuffle([&x], &[7, 6, 5, 4, 3, 2, 1, 0]);
            let is_less = f.lanewise([&x, &mirrored], |f, [x, y]| f.lt(x, y));
            let y = f.lanewise([&is_less, &x], |f, [is_less, x]| f.select(is_less, f.mul(x, x), -1));
            f.store_vector(place, &y);
            f.set_vector(&sums, &f.lanewise([&f.get_vector(&sums), &y], |f, [sum, y]| f.add(sum, y)));
        });
        f.ret(f.reduce_lanes(Add, &f.get_vector(&sums)));
        let listing = f.listing().unwrap();
        for mnemonic in ["vle32.v", "vrgather.vv", "vmul.vv", "vadd.vv", "vse32.v", "vredsum.vs"] {
            assert_eq!(listing.contains(mnemonic), cpu == Cpu::V, "{mnemonic} in\n{listing}");
        }
        if can_run(cpu) {
            let mut data: Vec<i32> = (0..24).collect();
            let expected: Vec<i32> = (0..24).map(|i| if i % 8 < 4 { i * i } else { -1 }).collect();
            // SAFETY: the array holds three vectors.
            assert_eq!(unsafe { f.compile().unwrap().call(data.as_mut_ptr(), 3) }, expected.iter().sum());
            assert_eq!(data, expected);
        }
    }
}

#[test]
fn a_misused_vector_is_an_error() {
    type Misuse = fn(&Builder, &Vector, &Vector);
    let misuses: [(Misuse, &str); 7] = [
        (|f, _, _| _ = f.splat(F32.times(0), 1), "1 to 1024 lanes, not 0"),
        (|f, _, _| _ = f.load_vector(F32.times(usize::MAX), 0), "1 to 1024 lanes"),
        (|f, _, _| _ = f.vector(I8, (1, 2.5)), "a float is no I8"),
        (|f, x, y| _ = f.lanewise([x, y], |_, [x, _]| x), "one vector has 2 lanes, and another 4"),
        (|f, x, _| _ = f.shuffle([x, x], &[0, 8]), "there is no lane 8 among 8"),
        (|f, x, y| f.set_vector(&f.vector_variable(x), y), "the variable has 4 lanes, and the vector 2"),
        (|f, x, _| _ = f.reduce_lanes(Xor, x), "`xor` does not take F32"),
    ];
    for (misuse, expected) in misuses {
        let f = function::<fn()>(Cpu::V);
        misuse(&f, &f.splat(F32.times(4), 1), &f.vector(F32, [1, 2]));
        f.ret(());
        let error = f.listing().unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("vectors.rs"), "{error}");
    }
}

#[test]
fn each_loop_gets_a_remark() {
    let folder = Folder::new();
    let source = "void f(long n, int *x) {
        for (long i = 0; i < n; i++) x[i] *= 5;
        for (long i = 0; i < n; i++) x[i + 2] = x[i] * 3;
    }";
    let ir = folder.clang(&folder.write("loops.c", source), &["-O1"]);
    let remarks = |cpu| rvjit().arg("compile").arg(&ir).args(["--remarks", "--emit=asm", cpu]).outcome().stderr;
    let lines = remarks("--cpu=rva23u64");
    let [first, second] = lines.lines().collect::<Vec<_>>()[..] else { panic!("{lines}") };
    assert!(first.starts_with("f: loop 1: vectorised with e32, m8, from "), "{first}");
    assert_eq!(second, "f: loop 2: not vectorised: an iteration depends on an earlier one through memory");
    assert_eq!(remarks("--cpu=rv64gc"), "no loop is vectorised: the CPU, rv64gc, has no V\n");
}
