//! The command line.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};
use rvjit::{CanaryMode, Cpu, Emit, Options, Tools};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Compiles LLVM IR for 64-bit RISC-V Linux.
#[derive(Parser)]
#[command(name = "rvjit", version)]
pub enum Command {
    /// Compile modules, link them by name, and run their `main`
    Run(Run),
    /// Compile a module, and show or save the result
    Compile(Compile),
    /// Show what this machine has, and what `--cpu native` will use
    Cpu,
}

#[derive(Args)]
pub struct Run {
    /// LLVM IR text; `-` is standard input
    #[arg(required = true, value_name = "FILE.ll")]
    pub files: Vec<PathBuf>,
    /// Also take symbols from this shared library
    #[arg(long = "library", value_name = "LIBRARY")]
    pub libraries: Vec<PathBuf>,
    #[command(flatten)]
    pub code: Code,
    /// Compile on this many threads, which then stay in the program; 0 is one per processor
    #[arg(long, short, value_name = "N", default_value_t = 1)]
    pub jobs: usize,
    /// Tell these tools about the code
    #[arg(long = "tool", value_name = "TOOL", value_delimiter = ',')]
    pub tools: Vec<Tool>,
    /// The program's arguments
    #[arg(last = true)]
    pub args: Vec<OsString>,
}

#[derive(Args)]
pub struct Compile {
    /// LLVM IR text; `-` is standard input
    #[arg(value_name = "FILE.ll")]
    pub file: PathBuf,
    #[command(flatten)]
    pub code: Code,
    /// Compile on this many threads; 0 is one per processor
    #[arg(long, short, value_name = "N", default_value_t = 0)]
    pub jobs: usize,
    /// What to write
    #[arg(long, value_name = "FORM")]
    pub emit: Form,
    /// Where to write it [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Print the time of each pass on standard error
    #[arg(long)]
    pub time: bool,
}

/// What decides the code.
#[derive(Args)]
pub struct Code {
    /// An ISA string (rv64gc_zba_zbb), a profile (rva22u64, rva23u64) or `native`
    #[arg(long, default_value = "native")]
    cpu: Cpu,
    /// Which stack buffers get canaries
    #[arg(long, value_name = "MODE", default_value = "auto")]
    canary: Canary,
    /// Verify the optimised IR and every register allocation
    #[arg(long)]
    check: bool,
    /// Say on standard error whether each loop was vectorised, or why not
    #[arg(long)]
    remarks: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Canary {
    /// None
    Off,
    /// Those that the input asks to protect
    Marked,
    /// All that could overflow
    Auto,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Tool {
    /// The unwinder, for `backtrace` and exceptions
    Unwind,
    /// GDB, through its JIT interface
    Gdb,
    /// perf, through /tmp/perf-PID.map
    PerfMap,
    /// perf, through jit-PID.dump
    Jitdump,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Form {
    /// LLVM IR, after optimisation
    Ir,
    /// Graphviz, showing the nodes that each instruction covers
    Dag,
    /// Assembly
    Asm,
    /// An ELF object
    Obj,
}

impl Code {
    /// Has the vectoriser's remarks printed, if they were asked for.
    pub fn show_remarks(&self, form: Option<Form>) {
        if !self.remarks {
            return;
        }
        if !self.cpu.contains(Cpu::V) {
            _ = writeln!(io::stderr(), "no loop is vectorised: the CPU, {}, has no V", self.cpu);
        } else if form == Some(Form::Ir) {
            _ = writeln!(io::stderr(), "no loop is vectorised: `--emit ir` shows the scalar code");
        } else {
            let lines = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
            let lines = lines.with_max_level(LevelFilter::DEBUG).with_writer(io::stderr).finish();
            lines.with(Targets::new().with_target(rvjit::REMARKS, LevelFilter::DEBUG)).init();
        }
    }

    pub fn options(&self, jobs: usize) -> Options {
        let canaries = match self.canary {
            Canary::Off => CanaryMode::Off,
            Canary::Marked => CanaryMode::Marked,
            Canary::Auto => CanaryMode::Auto,
        };
        let defaults = Options::default();
        Options { cpu: self.cpu, canaries, jobs, check: self.check || defaults.check, ..defaults }
    }
}

impl From<Tool> for Tools {
    fn from(tool: Tool) -> Self {
        match tool {
            Tool::Unwind => Self::UNWIND,
            Tool::Gdb => Self::GDB,
            Tool::PerfMap => Self::PERF_MAP,
            Tool::Jitdump => Self::JITDUMP,
        }
    }
}

impl From<Form> for Emit {
    fn from(form: Form) -> Self {
        match form {
            Form::Ir => Self::Ir,
            Form::Dag => Self::Dag,
            Form::Asm => Self::Asm,
            Form::Obj => Self::Obj,
        }
    }
}
