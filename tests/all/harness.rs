//! What the tests share: running the command and other programs, on a board or under QEMU.

#![allow(dead_code, reason = "each host builds only some of the tests")]

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rvjit::Cpu;
use tempfile::TempDir;

/// The CPUs that tests compile for, each with a model of QEMU that has little or nothing more.
pub const CPUS: [(&str, &str); 3] = [
    ("rv64gc", "sifive-u54"),
    ("rv64gc_zba_zbb", "rv64,zbs=false,zbc=false,zfa=false,zawrs=false,zicbom=false,zicboz=false,zihintntl=false"),
    ("rva23u64", "rva23u64,rvv_ta_all_1s=true,rvv_ma_all_1s=true,rvv_vl_half_avl=true"),
];

/// Whether these tests were built for RISC-V, and so can run compiled code.
pub const RISCV: bool = cfg!(target_arch = "riscv64");

/// Whether they run under QEMU.
pub fn emulated() -> bool {
    env::var_os("RVJIT_RUNNER").is_some()
}

/// Those of [`CPUS`] whose code can be called in this process.
pub fn runnable_cpus() -> impl Iterator<Item = Cpu> {
    CPUS.iter().map(|(name, _)| name.parse().unwrap()).filter(|&cpu| Cpu::native().contains(cpu))
}

/// Starts a program that was built for the same machine as these tests.
pub fn program(path: impl AsRef<OsStr>) -> Command {
    let Some(runner) = env::var_os("RVJIT_RUNNER") else { return Command::new(path) };
    let mut command = Command::new(runner);
    command.arg(path);
    command
}

/// The `rvjit` command.
pub fn rvjit() -> Command {
    program(env!("CARGO_BIN_EXE_rvjit-under-test"))
}

/// What a program left behind.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub trait Finish {
    /// Runs it to its end.
    fn outcome(&mut self) -> Outcome;

    /// Runs it, requires success, and gives what it printed.
    fn stdout_text(&mut self) -> String;
}

impl Finish for Command {
    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap_or_else(|error| panic!("cannot start {self:?}: {error}"));
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Outcome { status: output.status.code(), signal: output.status.signal(), stdout, stderr }
    }

    #[track_caller]
    fn stdout_text(&mut self) -> String {
        let Outcome { status, signal, stdout, stderr } = self.outcome();
        assert_eq!(status, Some(0), "{self:?} failed (signal {signal:?}):\n{stdout}{stderr}");
        stdout
    }
}

/// A folder that lasts as long as a test.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Turns a C file into IR.
    pub fn clang(&self, source: &Path, flags: &[&str]) -> PathBuf {
        let ir = self.path(source.file_name().unwrap().to_str().unwrap()).with_extension("ll");
        let mut clang = Command::new("clang-22");
        clang.args(["--target=riscv64-linux-gnu", "-march=rv64gc", "-S", "-emit-llvm"]).args(flags);
        clang.arg(source).arg("-o").arg(&ir).stdout_text();
        ir
    }

    /// Builds a RISC-V program or library with GCC.
    pub fn gcc(&self, name: &str, inputs: &[&Path], flags: &[&str]) -> PathBuf {
        Command::new("riscv64-linux-gnu-gcc").args(inputs).args(flags).arg("-o").arg(self.path(name)).stdout_text();
        self.path(name)
    }
}

/// Runs the calling test again in a process of its own, for one that forks, exits or measures the whole process.
///
/// Gives the outcome of that process in the first, and `None` in the second, which is to do the work.
pub fn in_own_process(environment: &[(&str, &str)]) -> Option<Outcome> {
    const MARK: &str = "RVJIT_TEST_ALONE";
    let thread = std::thread::current();
    env::var_os(MARK).is_none().then(|| {
        let mut command = program(env::current_exe().unwrap());
        command.args([thread.name().unwrap(), "--exact", "--nocapture"]).env(MARK, "1");
        command.envs(environment.iter().copied()).outcome()
    })
}

/// Does `test` in a process of its own.
pub fn alone(test: impl FnOnce()) {
    match in_own_process(&[]) {
        Some(outcome) => assert!(outcome.stdout.contains("1 passed"), "{}{}", outcome.stdout, outcome.stderr),
        None => test(),
    }
}
