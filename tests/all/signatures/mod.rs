//! Random C signatures, called in both directions between a C compiler's code and rvjit's, from the builder and from
//! clang's IR.
//!
//! Each signature has a caller and a callee from all three. The caller passes what is in `sent`, and the callee
//! copies its parameters to `received`; the result goes the other way. Each value has a cell in both. A narrow integer
//! is received as a `long`, which shows whether its register was extended.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each call is of code that this test has just built")]

mod types;

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use rvjit::Module;
use rvjit::prelude::*;
use types::{Sample, Types};

use crate::harness::{Finish, Folder};
use crate::seeded::seeds;

const CELL: usize = 256;
const CELLS: usize = 24;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Cell([u8; CELL]);

/// `sent`, and then `received`.
type Cells = [[Cell; CELLS]; 2];

struct Case {
    /// The result, and then the parameters.
    values: Vec<Sample>,
    /// How many of those come before the ellipsis, if there is one.
    fixed: Option<usize>,
}

impl Case {
    fn random(types: &mut Types) -> Self {
        let count = types.rng.usize(2..CELLS);
        let fixed = (types.rng.u8(0..3) == 0).then(|| types.rng.usize(2..=count));
        let mut values = vec![];
        while values.len() < count {
            let sample = types.random(0);
            // C promotes these after an ellipsis, and so does not let one come just before it.
            let promoted = matches!(sample.value_type(), Some(Bool | I8 | I16 | F32));
            if sample.ty.size() <= CELL as u64 && !(promoted && fixed.is_some_and(|fixed| values.len() + 1 >= fixed)) {
                values.push(sample);
            }
        }
        Self { values, fixed }
    }

    fn named(&self) -> &[Sample] {
        &self.values[1..self.fixed.unwrap_or(self.values.len())]
    }

    fn write_c(&self, number: usize, out: &mut String) -> std::fmt::Result {
        let sent = |index: usize| format!("*({} *)cells[0][{index}]", self.values[index].name);
        let receive = |index: usize| match &self.values[index] {
            value if value.name == "unsigned" => format!("*(long *)cells[1][{index}] = (int)p{index};"),
            value if value.is_narrow() => format!("*(long *)cells[1][{index}] = p{index};"),
            _ => format!("__builtin_memcpy(cells[1][{index}], &p{index}, sizeof p{index});"),
        };
        let params = (1..).zip(self.named()).map(|(index, param)| format!("{} p{index}", param.name));
        let params = params.chain(self.fixed.map(|_| "...".into())).collect::<Vec<_>>().join(", ");
        let result = &self.values[0].name;
        writeln!(out, "{result} NAME(callee{number})({params}) {{")?;
        if let Some(fixed) = self.fixed {
            writeln!(out, "  __builtin_va_list rest; __builtin_va_start(rest, p{});", fixed - 1)?;
            for (index, Sample { name, .. }) in self.values.iter().enumerate().skip(fixed) {
                writeln!(out, "  {name} p{index} = __builtin_va_arg(rest, {name});")?;
            }
        }
        (1..self.values.len()).try_for_each(|index| writeln!(out, "  {}", receive(index)))?;
        writeln!(out, "  return {};\n}}", sent(0))?;
        let args = (1..self.values.len()).map(sent).collect::<Vec<_>>().join(", ");
        writeln!(out, "void NAME(caller{number})({result} (*callee)({params})) {{")?;
        writeln!(out, "  {result} p0 = callee({args});\n  {}\n}}", receive(0))
    }

    fn build(&self, number: usize, module: &ModuleBuilder) {
        let signature = Signature::new().params(self.named().iter().map(|param| &param.ty)).result(&self.values[0].ty);
        let signature = if self.fixed.is_some() { signature.variadic() } else { signature };
        let cell =
            |f: &Builder, side: usize, index: usize| f.offset(f.import_data("cells"), (side * CELLS + index) * CELL);
        let sent = |f: &Builder, index: usize| match self.values[index].value_type() {
            Some(ty) => f.load(ty, cell(f, 0, index)).into(),
            None if index > self.named().len() => Operand::by_value(&self.values[index].ty, cell(f, 0, index)),
            None => cell(f, 0, index).into(),
        };
        let receive = |f: &Builder, index: usize, value: Value| match (&self.values[index], cell(f, 1, index)) {
            (sample, cell) if sample.is_unsigned() => f.store(I64, cell, f.convert_unsigned(I64, value)),
            (sample, cell) if sample.is_narrow() => f.store(I64, cell, f.convert(I64, value)),
            (sample, cell) if sample.value_type().is_some() => f.store(value.ty(), cell, value),
            (sample, cell) => f.copy_memory(cell, value, sample.ty.size()),
        };

        let f = module.function_with(&format!("built_callee{number}"), &signature);
        (1..).zip(f.params()).for_each(|(index, &param)| receive(&f, index, param));
        if let Some(fixed) = self.fixed {
            let rest = f.variadic_arguments();
            (fixed..self.values.len())
                .for_each(|index| receive(&f, index, f.next_argument(rest, &self.values[index].ty)));
        }
        f.ret(sent(&f, 0));

        let f = module.function::<fn(*const u8)>(&format!("built_caller{number}"));
        let args: Vec<_> = (1..self.values.len()).map(|index| sent(&f, index)).collect();
        receive(&f, 0, f.call(f.callee_at(f.params()[0], &signature), args));
        f.ret(());
    }

    /// Makes one call with random values, and gives the index of the first that does not arrive.
    fn lost_value(&self, rng: &mut Rng, cells: *mut Cells, caller: *mut u8, callee: *mut u8) -> Option<usize> {
        let mut before = [[Cell([0; CELL]); CELLS]; 2];
        for (sample, Cell(bytes)) in self.values.iter().zip(&mut before[0]) {
            rng.fill(bytes);
            sample.leaves.iter().filter(|leaf| leaf.1 == Scalar::Bool).for_each(|leaf| bytes[leaf.0 as usize] &= 1);
        }
        let after = unsafe {
            cells.write(before);
            std::mem::transmute::<*mut u8, extern "C" fn(*mut u8)>(caller)(callee);
            cells.read()
        };
        self.values.iter().zip(before[0]).zip(after[1]).position(|((sample, Cell(mut sent)), Cell(received))| {
            let size = sample.ty.size() as usize;
            if sample.is_narrow() {
                let negative = !sample.is_unsigned() && sent[size - 1] >= 0x80;
                sent[size..8].fill(if negative { 0xff } else { 0 });
                return sent[..8] != received[..8];
            }
            let mut bytes =
                sample.leaves.iter().flat_map(|&(offset, scalar)| offset..offset + u64::from(scalar.bytes()));
            bytes.any(|byte| sent[byte as usize] != received[byte as usize])
        })
    }
}

/// Checks a batch of signatures against GCC, or against clang if they may have a `_Float16`.
fn check(seed: u64, half: bool, make_cases: impl FnOnce(&mut Types) -> Vec<Case>) {
    let header = format!("extern _Alignas(64) char cells[2][{CELLS}][{CELL}];\n");
    let mut types = Types { rng: Rng::with_seed(seed), source: header, half };
    let (cases, folder) = (make_cases(&mut types), Folder::new());
    cases.iter().enumerate().for_each(|(number, case)| case.write_c(number, &mut types.source).unwrap());
    let source = folder.write("signatures.c", &types.source);

    let engine = Engine::new().unwrap();
    let (object, flags) = (folder.path("native.o"), ["-O1", "-w", "-fPIC", "-c", "-DNAME(x)=native_##x"]);
    let mut compiler = Command::new(if half { "clang-22" } else { "riscv64-linux-gnu-gcc" });
    compiler.args(half.then_some("--target=riscv64-linux-gnu")).args(flags).arg(&source).arg("-o").arg(&object);
    compiler.stdout_text();
    let storage = folder.write("cells.c", format!("_Alignas(64) char cells[{}];", size_of::<Cells>()));
    unsafe { engine.load_library(folder.gcc("native.so", &[&object, &storage], &["-shared", "-fPIC"])) }.unwrap();
    let ir = folder.clang(&source, &[["-O1", "-O0"][seed as usize % 2], "-w", "-DNAME(x)=text_##x"]);
    let _text = unsafe { engine.load(std::fs::read(ir).unwrap()) }.unwrap();
    let module = engine.module();
    cases.iter().enumerate().for_each(|(number, case)| case.build(number, &module));
    let _built: Module = module.compile().unwrap();

    let cells = address_of(&engine, "cells").cast();
    for (number, case) in cases.iter().enumerate() {
        for ours in ["built", "text"] {
            for (from, to) in [("native", ours), (ours, "native")] {
                let [caller, callee] = [format!("{from}_caller{number}"), format!("{to}_callee{number}")];
                let lost =
                    case.lost_value(&mut types.rng, cells, address_of(&engine, &caller), address_of(&engine, &callee));
                assert!(lost.is_none(), "{}\nseed {seed}: from {caller} to {callee}, p{lost:?} is lost", types.source);
            }
        }
    }
}

/// What a name means to the engine's code.
fn address_of(engine: &Engine, name: &str) -> *mut u8 {
    let f = engine.function::<fn() -> *mut u8>("address_of");
    f.ret(f.import_data(name));
    unsafe { f.compile().unwrap().call() }
}

#[test]
fn random_signatures_agree_with_gcc() {
    seeds(2).for_each(|seed| check(seed, false, |types| (0..60).map(|_| Case::random(types)).collect()));
}

#[test]
fn random_signatures_with_half_precision_agree_with_clang() {
    seeds(1).for_each(|seed| check(seed, true, |types| (0..60).map(|_| Case::random(types)).collect()));
}

#[test]
fn structs_that_others_have_passed_wrongly_arrive() {
    check(0, false, |types| {
        let [byte, int, long, float, double] = ["char", "int", "long", "float", "double"].map(Sample::scalar);
        let mixed = types.structure(&[int.clone(), int.clone(), float.clone()]);
        let bytes = types.array(byte, 129);
        let (large, pair) = (types.structure(&[bytes]), types.structure(&[float.clone(), int.clone()]));
        let after = |count, first: &Sample, last: &Sample| {
            [vec![last.clone()], vec![first.clone(); count], vec![last.clone()]].concat()
        };
        let lists = [vec![large.clone(), int.clone(), int.clone(), int, double.clone(), large]].into_iter();
        // Each struct also meets the end of the registers.
        let ends = (0..=8)
            .flat_map(|count| [after(count, &long, &mixed), after(count, &long, &pair), after(count, &double, &pair)]);
        lists.chain(ends).map(|values| Case { values, fixed: None }).collect()
    });
}
