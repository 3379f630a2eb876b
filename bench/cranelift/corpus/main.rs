//! Compiles a module of LLVM IR with Cranelift, and times that beside rvjit on the same functions.
//!
//! `corpus INPUT.ll OUTPUT.s ROUNDS` writes the whole program as assembly, in which rvjit supplies the data and the
//! functions that Cranelift cannot take. It prints those functions, and each compiler's best CPU time on the others.

mod exits;
mod memory;
mod operations;
mod program;
mod translate;

use std::error::Error;
use std::hint::black_box;
use std::time::Duration;
use std::{env, fs};

use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{Context, ir as clif};
use rvjit::internals::{Driver, ir, text};
use rvjit::{CanaryMode, Options};

use program::Program;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Cranelift at its best, for the CPU that rvjit is given.
fn target() -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", "false")?;
    flags.set("unwind_info", "false")?;
    let mut target = isa::lookup_by_name("riscv64gc-unknown-linux-gnu")?;
    for extension in ["has_zca", "has_zcd", "has_zba", "has_zbb"] {
        target.enable(extension)?;
    }
    Ok(target.finish(settings::Flags::new(flags))?)
}

fn thread_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` may be written.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn time_rvjit(module: ir::Module, options: &Options) -> Result<Duration> {
    let start = thread_time();
    black_box(Driver::default().compile(module, options)?);
    Ok(thread_time() - start)
}

fn time_cranelift(functions: Vec<clif::Function>, target: &dyn TargetIsa) -> Result<Duration> {
    let (start, mut context) = (thread_time(), Context::new());
    for function in functions {
        context.clear();
        context.func = function;
        black_box(context.compile(target, &mut Default::default()).map_err(|error| error.inner)?);
    }
    Ok(thread_time() - start)
}

fn main() -> Result<()> {
    let [_, input, output, rounds] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: corpus INPUT.ll OUTPUT.s ROUNDS".into());
    };
    let (target, cpu) = (target()?, "rv64gc_zba_zbb".parse()?);
    let options = Options { cpu, canaries: CanaryMode::Off, jobs: 1, ..Options::default() };
    let program = Program::new(text::read(&fs::read(input)?)?, &*target)?;
    fs::write(output, program.assembly(&options)?)?;

    println!("functions {}", program.functions.len());
    for (name, reason) in program.left_out() {
        println!("left out {name}: {reason}");
    }
    let (module, mut best) = (program.shared_part(), [Duration::MAX; 2]);
    for _ in 0..rounds.parse::<std::num::NonZeroU32>()?.get() {
        best[0] = best[0].min(time_rvjit(module.clone(), &options)?);
        best[1] = best[1].min(time_cranelift(program.functions.clone(), &*target)?);
    }
    println!("rvjit {} ns\ncranelift {} ns", best[0].as_nanos(), best[1].as_nanos());
    Ok(())
}
