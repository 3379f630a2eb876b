//! Random IR against a reference interpreter: after optimisation, after printing and reading, and as machine code.
//!
//! A failure is shrunk, and reported with its seed as LLVM IR.

mod constants;
mod control;
mod generate;
mod interpret;
mod loops;
mod operations;
mod shrink;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use rvjit::cfg::{Cfg, Dominators};
use rvjit::ir::{self, Access, Flags, Op, Verifier};
use rvjit::pipeline::{Driver, Product};
use rvjit::{CanaryMode, Compiled, Cpu, Engine, Options, text};

use interpret::{ENTRY, HOST, Interpreter, Memory, Outcome};

use crate::harness::{CPUS, RISCV};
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
    let judge =
        |program: &Program| catch_unwind(AssertUnwindSafe(|| property(program))).unwrap_or(Err("a panic".into()));
    for program in seeds(count).map(Program::random) {
        if let Err(complaint) = judge(&program) {
            let (small, complaint) = shrink::shrink(program, complaint, judge);
            let (seed, module, results) = (small.seed, print(&small.module), small.expected.iter().map(|o| o.result));
            let results: Vec<_> = results.collect();
            panic!("seed {seed}, shrunk:\n{module}\nshould give {results:x?} on {:x?}\nbut {complaint}", small.inputs);
        }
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

/// Any host checks the register allocation; one that can also runs the code.
#[test]
fn machine_code_keeps_the_meaning() {
    for_all_programs(if RISCV { 60 } else { 300 }, |program| {
        let canaries = [CanaryMode::Auto, CanaryMode::Off][program.seed as usize % 2];
        CPUS.iter().try_for_each(|(name, _)| {
            let options = Options { cpu: name.parse().unwrap(), canaries, check: true, ..Options::default() };
            compile_and_run(program, options).map_err(|complaint| format!("for {name}, {complaint}"))
        })
    });
}

fn compile_and_run(program: &Program, options: Options) -> Verdict {
    let compiled = Compiled::of_module(program.module.clone(), &options).map_err(|error| error.to_string())?;
    if !RISCV || !Cpu::native().contains(options.cpu) {
        return Ok(());
    }
    let engine = Engine::with_options(options).unwrap();
    engine.define_function(HOST, scramble as extern "C" fn(i64) -> i64).unwrap();
    // SAFETY: the module has no constructors.
    let module = unsafe { engine.link([compiled]) }.map_err(|error| error.to_string())?;
    let entry = module.function::<fn(*mut Memory) -> i64>(ENTRY).unwrap();
    in_child(|| {
        program.inputs.iter().zip(&program.expected).all(|(&input, expected)| {
            let mut memory = input;
            // SAFETY: the interpreter found the program defined on this input.
            let result = unsafe { entry.call(&mut memory) };
            Outcome { result, memory } == *expected
        })
    })
}

/// It overwrites every register that a callee may.
extern "C" fn scramble(x: i64) -> i64 {
    #[cfg(target_arch = "riscv64")]
    // SAFETY: only registers that are declared clobbered change.
    unsafe {
        std::arch::asm!(
            ".irp n, 1,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31",
            "li x\\n, -1234",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,10,11,12,13,14,15,16,17,28,29,30,31",
            "fmv.d.x f\\n, t0",
            ".endr",
            clobber_abi("C"),
        );
    }
    interpret::scramble(x)
}

/// Runs code that may crash or hang in a process of its own.
fn in_child(agrees: impl FnOnce() -> bool) -> Verdict {
    let mut status = 0;
    // SAFETY: the child runs only the closure, and leaves without running the parent's exit handlers.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: 3, rlim_max: 3 });
            libc::_exit((!agrees()).into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    match status {
        0 => Ok(()),
        _ if libc::WIFSIGNALED(status) => Err(format!("it dies of signal {}", libc::WTERMSIG(status))),
        _ => Err("it gives something else".into()),
    }
}
