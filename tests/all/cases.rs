//! The one-file tests: each `.ll` or `.c` file in a folder of `tests/cases` says in comments what is to come of it.
//!
//! A case is compiled for each CPU, with the allocator's checker, and on riscv64 it is also run if it has a `main`.
//! A C file goes through clang at `-O0` and at `-O2` first. A comment `; KEY: TEXT` or `// KEY: TEXT` means:
//!
//! | Key | Meaning |
//! |---|---|
//! | `status`, `signal` | How the program ends; by default, with status 0 |
//! | `stdout` | The next line that it prints; it prints no others |
//! | `stderr` | Something that it prints there; by default, nothing |
//! | `error` | Compiling fails with this in its message, at the comment's line if that has code on it |
//! | `link-error` | The same, but only when it is run |
//! | `asm`, `ir` | The next text to be found in that output, with each run of blanks as one space |
//! | `asm-not`, `ir-not` | Text that is nowhere in it |
//! | `cpu` | The CPU to use, in place of all of them |
//! | `flags` | More options for `rvjit` |
//! | `run-flags` | The same, for `rvjit run` alone |
//! | `args` | The program's arguments |
//! | `env` | `NAME=VALUE` for the program |
//! | `clang` | More options for clang; one that starts with `-O` replaces the two levels |

use std::fs;
use std::path::Path;
use std::process::Command;

use rvjit::Cpu;

use crate::harness::{CPUS, Finish, Folder, Outcome, RISCV, emulated, rvjit};

include!(concat!(env!("OUT_DIR"), "/cases.rs"));

struct Case<'a> {
    source: &'a str,
    /// What starts a comment.
    marker: &'a str,
}

fn check(path: &str) {
    let (path, source) = (Path::new(path), String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
    if path.extension().is_some_and(|extension| extension == "ll") {
        return Case { source: &source, marker: ";" }.check(path);
    }
    let (case, folder) = (Case { source: &source, marker: "//" }, Folder::new());
    let flags: Vec<_> = case.words("clang").collect();
    let levels: &[_] = if flags.iter().any(|flag| flag.starts_with("-O")) { &["-O0"] } else { &["-O0", "-O2"] };
    for level in levels {
        println!("clang {level} {}", flags.join(" "));
        case.check(&folder.clang(path, &[&[*level], &flags[..]].concat()));
    }
}

impl Case<'_> {
    /// The text of each comment with this key, and its line if that has code on it.
    fn comments(&self, key: &str) -> impl Iterator<Item = (&str, Option<usize>)> {
        let prefix = format!("{} {key}:", self.marker);
        (1..).zip(self.source.lines()).filter_map(move |(number, line)| {
            let (code, text) = line.split_once(&prefix)?;
            Some((text.strip_prefix(' ').unwrap_or(text), (!code.trim().is_empty()).then_some(number)))
        })
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.comments(key).map(|(text, _)| text)
    }

    fn has(&self, key: &str) -> bool {
        self.all(key).next().is_some()
    }

    fn words(&self, key: &str) -> impl Iterator<Item = &str> {
        self.all(key).flat_map(str::split_whitespace)
    }

    fn check(&self, ir: &Path) {
        let has_main = fs::read(ir).unwrap().windows(6).any(|word| word == b"@main(");
        let shapes = ["asm", "ir", "asm-not", "ir-not", "error"];
        assert!(has_main || shapes.iter().any(|key| self.has(key)), "the case checks nothing");

        let named: Vec<_> = self.words("cpu").map(|cpu| (cpu, "max")).collect();
        for &(cpu, model) in if named.is_empty() { &CPUS[..] } else { &named } {
            let command = |verb| {
                let mut command = rvjit();
                command.arg(verb).arg(ir).args(["--check", "--cpu", cpu]).args(self.words("flags"));
                command.env("QEMU_CPU", model);
                command
            };
            // Compiling is the same on every host, so it is not checked again under emulation.
            if !emulated() {
                self.check_compiling(|form| {
                    let mut compile = command("compile");
                    compile.args(["--emit", form]);
                    compile
                });
            }
            let can_run = emulated() || Cpu::native().contains(cpu.parse().unwrap());
            if RISCV && can_run && has_main && !self.has("error") {
                let mut run = command("run");
                run.args(self.words("run-flags"));
                self.check_running(run);
            }
        }
    }

    fn check_compiling(&self, compile: impl Fn(&str) -> Command) {
        if self.has("error") {
            return self.check_error("error", &compile("obj").outcome());
        }
        compile("obj").stdout_text();
        for (form, negative) in [("asm", "asm-not"), ("ir", "ir-not")] {
            if !self.has(form) && !self.has(negative) {
                continue;
            }
            let squeeze = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            let (command, output) = (compile(form), compile(form).stdout_text());
            let whole = squeeze(&output);
            self.all(form).fold(&*whole, |rest, wanted| {
                let found = rest.split_once(&squeeze(wanted));
                found.unwrap_or_else(|| panic!("no {wanted:?} in its place from {command:?}:\n{output}")).1
            });
            for unwanted in self.all(negative) {
                assert!(!whole.contains(&squeeze(unwanted)), "{unwanted:?} from {command:?}:\n{output}");
            }
        }
    }

    fn check_running(&self, mut run: Command) {
        run.arg("--").args(self.words("args")).envs(self.all("env").filter_map(|pair| pair.split_once('=')));
        let outcome = run.outcome();
        if self.has("link-error") {
            return self.check_error("link-error", &outcome);
        }
        let number = |key| self.words(key).next().map(|word| word.parse::<i32>().unwrap());
        let ending = (number("status").or(number("signal").is_none().then_some(0)), number("signal"));
        assert_eq!((outcome.status, outcome.signal), ending, "{run:?}:\n{}{}", outcome.stdout, outcome.stderr);
        assert_eq!(outcome.stdout.lines().collect::<Vec<_>>(), self.all("stdout").collect::<Vec<_>>(), "{run:?}");
        assert!(self.all("stderr").all(|text| outcome.stderr.contains(text)), "{run:?}:\n{}", outcome.stderr);
        assert!(self.has("stderr") || self.has("signal") || outcome.stderr.is_empty(), "{run:?}:\n{}", outcome.stderr);
    }

    fn check_error(&self, key: &str, outcome: &Outcome) {
        assert_eq!(outcome.status, Some(1), "{outcome:?}");
        // Later lines quote the source, and so the comment itself.
        let report = outcome.stderr.lines().next().unwrap_or_default();
        let (place, message) = report.split_once("error: ").unwrap_or_default();
        for (text, line) in self.comments(key) {
            assert!(message.contains(text), "no {text:?} in:\n{}", outcome.stderr);
            if let Some(line) = line.filter(|_| self.marker == ";") {
                assert!(place.contains(&format!(".ll:{line}:")), "not at line {line}:\n{}", outcome.stderr);
            }
        }
    }
}
