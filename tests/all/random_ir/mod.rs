//! Random IR against a reference interpreter: after optimisation, after printing and reading, and as machine code.
//!
//! A failure is shrunk, and reported with its seed as LLVM IR.

mod constants;
mod control;
mod generate;
mod interpret;
mod loops;
mod operations;
mod run;
mod shrink;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, slice};

use fastrand::Rng;
use rvjit::internals::Verifier;
use rvjit::internals::ir::{self, Access, Flags, Op};
use rvjit::internals::{Cfg, Dominators, Driver, Product, text};
use rvjit::{Cpu, Options};

use interpret::{Interpreter, Memory, Outcome};

use crate::harness::{CPUS, RISCV, emulated};
use crate::seeded::seeds;

type Verdict<T = ()> = Result<T, String>;

/// A module whose promises hold on some inputs, and what it gives for them.
#[derive(Clone)]
struct Program {
    seed: u64,
    module: ir::Module,
    inputs: Vec<Memory>,
    expected: Vec<Outcome>,
}

impl Program {
    fn random(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let make = if seed % 3 == 2 { loops::module } else { generate::module };
        let mut attempt = || {
            let (module, inputs) = (make(&mut rng), (0..3).map(|_| generate::input(&mut rng)).collect());
            verify(&module).unwrap_or_else(|fault| panic!("seed {seed} makes invalid IR: {fault}"));
            Self::new(seed, module, inputs)
        };
        (0..100).find_map(|_| attempt()).expect("most programs are defined")
    }

    /// Takes back the module's broken promises. `None` if it has no defined outcome even so.
    fn new(seed: u64, mut module: ir::Module, inputs: Vec<Memory>) -> Option<Self> {
        let mut interpreter = Interpreter::new(&module, 64);
        let expected = interpreter.run(&inputs).ok()?;
        for (function, value) in interpreter.lies {
            let node = &mut module.functions[function].nodes[value];
            match node.op {
                Op::Load | Op::Store => *node = node.with_access(Access { align: 1, ..node.access() }),
                Op::MemCopy | Op::MemMove | Op::MemSet => node.detail = 0,
                _ => node.flags = Flags::empty(),
            }
        }
        Some(Self { seed, module, inputs, expected })
    }

    /// Interprets a module that should mean the same.
    fn agrees_with(&self, other: &ir::Module) -> Verdict {
        verify(other)?;
        let mut interpreter = Interpreter::new(other, 64);
        interpreter.lenient = true;
        let outcomes = interpreter.run(&self.inputs)?;
        if outcomes == self.expected { Ok(()) } else { Err(format!("it means something else as\n{}", print(other))) }
    }
}

fn verify(module: &ir::Module) -> Verdict {
    let (mut verifier, mut cfg, mut dominators) = (Verifier::default(), Cfg::default(), Dominators::default());
    let mut check = |function| verifier.check(function, &module.declarations, &mut cfg, &mut dominators);
    module.functions.iter().try_for_each(&mut check).map_err(|fault| format!("{fault:?}"))
}

fn print(module: &ir::Module) -> String {
    fmt::from_fn(|f| text::print(module, f)).to_string()
}

fn for_all_programs(count: u64, property: impl Fn(&Program) -> Verdict) {
    for_all_batches(count, |programs| programs.iter().try_for_each(&property));
}

/// For a property that is cheaper to check on many programs at once.
fn for_all_batches(count: u64, property: impl Fn(&[Program]) -> Verdict) {
    let judge =
        |programs: &[Program]| catch_unwind(AssertUnwindSafe(|| property(programs))).unwrap_or(Err("a panic".into()));
    let mut programs = seeds(count).map(Program::random).peekable();
    while programs.peek().is_some() {
        let batch: Vec<_> = programs.by_ref().take(200).collect();
        let Err(complaint) = judge(&batch) else { continue };
        let culprit = Vec::from_iter(1..batch.len()).partition_point(|&end| judge(&batch[..end]).is_ok());
        let (small, complaint) = shrink::shrink(batch[culprit].clone(), complaint, |one| judge(slice::from_ref(one)));
        let (seed, module, results) =
            (small.seed, print(&small.module), Vec::from_iter(small.expected.iter().map(|o| o.result)));
        panic!("seed {seed}, shrunk:\n{module}\nshould give {results:x?} on {:x?}\nbut {complaint}", small.inputs);
    }
}

#[test]
fn optimising_keeps_the_meaning() {
    for_all_programs(if RISCV { 20 } else { 1000 }, |program| {
        let mut module = program.module.clone();
        Driver::default().run(&mut module, &Options::default(), Product::Ir).map_err(|error| error.to_string())?;
        program.agrees_with(&module)
    });
}

#[test]
fn printing_and_reading_keep_the_meaning_and_reach_a_fixed_point() {
    let read = |text: &str| text::read(text.as_bytes()).map_err(|error| error.in_text(text.as_bytes()).to_string());
    for_all_programs(if RISCV { 10 } else { 300 }, |program| {
        let module = read(&print(&program.module))?;
        program.agrees_with(&module)?;
        let first = print(&module);
        let second = print(&read(&first)?);
        match first.lines().zip(second.lines()).find(|(first, second)| first != second) {
            _ if first == second => Ok(()),
            change => Err(format!("printing it again changes it: {change:?}")),
        }
    });
}

/// With the allocator's checker, and on a model of each CPU that has no other extensions.
#[test]
fn objects_keep_the_meaning() {
    for_all_batches(if RISCV { 5 } else { 400 }, |programs| {
        for_each_cpu(|cpu, model| run::linked(programs, cpu, model))
    });
}

#[test]
#[cfg(target_arch = "riscv64")]
fn loaded_code_keeps_the_meaning() {
    for_all_programs(20, |program| crate::harness::runnable_cpus().try_for_each(|cpu| run::loaded(program, cpu)));
}

fn for_each_cpu(check: impl Fn(Cpu, &str) -> Verdict) -> Verdict {
    let on_board = RISCV && !emulated();
    CPUS.iter().try_for_each(|(name, model)| match name.parse().unwrap() {
        cpu if on_board && !Cpu::native().contains(cpu) => Ok(()),
        cpu => check(cpu, model).map_err(|complaint| format!("for {name}, {complaint}")),
    })
}
