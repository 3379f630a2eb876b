//! Canaries in whole programs: as objects and listings on any host, and in memory on RISC-V.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Finish, Folder, RISCV, emulated, rvjit};
use crate::objects::{objects, project_file, riscv_program};

/// One way to run a C file of `tests/canaries`.
enum Build {
    Linked(PathBuf),
    InMemory(PathBuf),
}

impl Build {
    fn all(folder: &Folder, name: &str, flags: &[&str]) -> Vec<Self> {
        let include = format!("-I{}", project_file("include").display());
        let ir = folder.clang(&project_file("tests/canaries").join(name), &[flags, &[&include]].concat());
        let mut builds = Vec::new();
        if !emulated() {
            for (object, name) in objects(folder, &ir, &[]).iter().zip(["direct", "listing"]) {
                builds.push(Self::Linked(folder.gcc(name, &[object], &[])));
            }
        }
        builds.extend(RISCV.then_some(Self::InMemory(ir)));
        builds
    }

    fn command(&self) -> Command {
        match self {
            Self::Linked(program) => riscv_program(program),
            Self::InMemory(ir) => {
                let mut run = rvjit();
                run.arg("run").arg(ir).arg("--");
                run
            }
        }
    }
}

#[test]
fn every_kind_of_overflow_is_caught_and_named() {
    for level in ["-O0", "-O2"] {
        let folder = Folder::new();
        for build in Build::all(&folder, "overflows.c", &[level, "-g"]) {
            let kinds = build.command().stdout_text();
            assert_eq!(kinds.lines().count(), 16);
            for (kind, _) in kinds.lines().filter_map(|line| line.split_once('\t')) {
                build.command().args([kind, "0"]).stdout_text();
                let outcome = build.command().args([kind, "1"]).outcome();
                assert_eq!(outcome.signal, Some(libc::SIGABRT), "{kind} at {level}: {outcome:?}");
                // What `alloca` gives is no variable, and so has only its number.
                let buffer = if kind == "alloca_in_loop" { "'%" } else { "'victim'" };
                let report = format!("canary overwritten in function '{kind}': {buffer}");
                assert!(outcome.stderr.starts_with(&report), "{kind} at {level}: {outcome:?}");
            }
        }
    }
}

#[test]
fn every_byte_of_every_size_is_guarded() {
    let folder = Folder::new();
    for build in Build::all(&folder, "sizes.c", &["-O2", "-fno-discard-value-names"]) {
        assert_eq!(build.command().stdout_text(), "730 caught\n");
    }
}

#[test]
fn values_differ_between_buffers_and_runs() {
    let folder = Folder::new();
    for build in Build::all(&folder, "values.c", &["-O2"]) {
        let two_runs = build.command().stdout_text() + &build.command().stdout_text();
        assert_eq!(two_runs.lines().collect::<HashSet<_>>().len(), 14, "{two_runs}");
        for canary in two_runs.lines() {
            let bytes: Vec<_> = canary.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
            let (_zero, random) = bytes.split_last().unwrap();
            assert!(
                (7..32).contains(&random.len()) && random.iter().all(|byte| (0x80..0xff).contains(byte)),
                "{canary}"
            );
        }
    }
}

#[cfg(target_arch = "riscv64")]
#[test]
fn the_hosts_handler_runs_before_the_report() {
    const SOURCE: &str = "
        define void @store(i64 %index) {
          %line = alloca [24 x i8], align 16, multicanary_size 256
          %byte = getelementptr i8, ptr %line, i64 %index
          store volatile i8 0, ptr %byte
          ret void
        }";
    let Some(outcome) = crate::harness::in_own_process(&[]) else {
        rvjit::canary::set_handler(Some(|overflow| eprintln!("{overflow:?}")));
        let engine = rvjit::Engine::new().unwrap();
        // SAFETY: the module has no constructor, its store lands in the canary, and the process ends there.
        return unsafe { engine.load(SOURCE).unwrap().function::<fn(i64)>("store").unwrap().call(123) };
    };
    assert_eq!(outcome.signal, Some(libc::SIGABRT));
    let expected = "\
        Overflow { function: \"store\", buffer: \"line\", size: 24, reach: 100, may_reach_further: false }\n\
        canary overwritten in function 'store': 'line' (24 bytes) overflowed by 100 bytes\n";
    assert!(outcome.stderr.starts_with(expected), "{outcome:?}");
}
