//! Tries on a board what an emulator cannot show, and prints a report to send to rvjit's maintainers.
//!
//! `self_check [SECONDS]` spends so long on each trial, by default one second.
//!
//! | File | Tries |
//! |---|---|
//! | `flush.rs` | That every hart runs new code, and never what its instruction cache held |
//! | `ordering.rs` | That atomics, fences and parallel loops order memory |
//! | `alignment.rs` | That accesses at any address give the right bytes |
//! | `timings.rs` | What compiling, parallel loops, canaries, vectors and misalignment cost |

mod alignment;
mod flush;
mod harts;
mod ordering;
mod timings;

use std::collections::BTreeSet;
use std::error::Error;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs, io};

use rvjit::{Cpu, Engine};

/// What a trial found, for its line of the report.
enum Verdict {
    Passed(String),
    Failed(String),
    Measured(String),
    /// It needs two harts.
    Skipped,
}

impl Verdict {
    fn of(wrong: u64, tries: u64, what: &str) -> Self {
        let tally = format!("{wrong} wrong in {tries} {what}");
        if wrong == 0 && tries > 0 { Self::Passed(tally) } else { Self::Failed(tally) }
    }
}

/// A name, and what to do for about so long.
type Trial = (&'static str, fn(Duration) -> rvjit::Result<Verdict>);

fn describe_machine() -> io::Result<()> {
    println!("rvjit {}{}", env!("CARGO_PKG_VERSION"), if cfg!(debug_assertions) { ", a debug build" } else { "" });
    println!("Linux {}", fs::read_to_string("/proc/sys/kernel/osrelease")?.trim());
    let cpuinfo = fs::read_to_string("/proc/cpuinfo")?;
    let telling =
        |line: &&str| ["isa", "uarch", "model name", "mvendorid", "marchid"].iter().any(|key| line.starts_with(key));
    for line in cpuinfo.lines().filter(telling).collect::<BTreeSet<_>>() {
        println!("{}", line.replace('\t', ""));
    }
    let guess = if Cpu::detect().is_none() { ", since the kernel cannot tell" } else { "" };
    println!("compiling for {}{guess}; harts: {}\n", Cpu::native(), harts::allowed().len());
    Ok(())
}

/// Gives the number of trials that failed.
fn run() -> Result<usize, Box<dyn Error>> {
    let time = match &Vec::from_iter(env::args().skip(1))[..] {
        [] => Some(Duration::from_secs(1)),
        [seconds] => seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        _ => None,
    };
    let time = time.ok_or("usage: self_check [SECONDS]")?;
    Engine::new()?.check_host()?;
    describe_machine()?;

    let mut failures = 0;
    for (name, trial) in [flush::TRIALS, ordering::TRIALS, alignment::TRIALS, timings::TRIALS].concat() {
        // The name comes first, so that it is there to see if the trial ends in a signal.
        print!("{name:<44}");
        io::stdout().flush()?;
        match trial(time)? {
            Verdict::Passed(tally) => println!("passed: {tally}"),
            Verdict::Measured(figures) => println!("{figures}"),
            Verdict::Skipped => println!("skipped: it needs two harts"),
            Verdict::Failed(tally) => {
                println!("FAILED: {tally}");
                failures += 1;
            }
        }
    }
    Ok(failures)
}

fn main() -> ExitCode {
    match run() {
        Ok(0) => {
            println!("\nNo trial failed.");
            return ExitCode::SUCCESS;
        }
        Ok(failures) => println!("\nTrials that FAILED: {failures}."),
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}
