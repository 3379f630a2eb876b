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
    assert_eq!(remarks("--cpu=rv64gc"), "");
}
