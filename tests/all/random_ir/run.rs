//! Runs programs as machine code, always in another process, since wrong code may crash or hang.

use std::fs::File;

use rvjit::internals::Driver;
use rvjit::internals::ir::Definition;
use rvjit::{CanaryMode, Cpu, Emit, Options};

use super::interpret::ENTRY;
use super::{Program, Verdict};
use crate::harness::Folder;
use crate::objects::{project_file, riscv_program};

fn options(program: &Program, cpu: Cpu) -> Options {
    let canaries = [CanaryMode::Auto, CanaryMode::Off][program.seed as usize % 2];
    Options { cpu, canaries, check: true, ..Options::default() }
}

/// Compiles on this host and links all the objects into one program, which leaves QEMU little to do.
pub fn linked(programs: &[Program], cpu: Cpu, model: &str) -> Verdict {
    let (folder, mut driver) = (Folder::new(), Driver::default());
    let (mut files, mut inputs, mut outputs) = (vec![project_file("tests/all/random_ir/driver.c")], vec![], vec![]);
    for (number, program) in (0..).zip(programs) {
        let (mut module, mut object) = (program.module.clone(), vec![]);
        for symbol in module.declarations.symbols.iter_mut().filter(|symbol| symbol.definition != Definition::External)
        {
            symbol.name = format!("{}_{number}", symbol.name).into();
        }
        driver
            .emit(&mut module, &options(program, cpu), Emit::Obj, &mut object)
            .map_err(|error| error.to_string())?
            .unwrap();
        files.push(folder.write(&format!("{number}.o"), object));
        inputs.extend(program.inputs.iter().flat_map(|&memory| [number].into_iter().chain(memory)));
        outputs.extend(
            program.expected.iter().flat_map(|outcome| [outcome.result as u64].into_iter().chain(outcome.memory)),
        );
    }
    let table: String = (0..programs.len()).map(|number| format!(".quad {ENTRY}_{number}\n")).collect();
    files.push(folder.write("entries.s", format!(".data\n.globl entries\n.balign 8\nentries:\n{table}")));
    let seconds = format!("-DSECONDS={}", 2 + programs.len() / 20);
    let executable = folder.gcc("driver", &Vec::from_iter(files.iter().map(AsRef::as_ref)), &[&seconds]);

    let bytes = |words: Vec<u64>| Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes));
    let input = File::open(folder.write("input", bytes(inputs))).unwrap();
    let output = riscv_program(&executable).env("QEMU_CPU", model).stdin(input).output().unwrap();
    match output.status.success() {
        true if output.stdout == bytes(outputs) => Ok(()),
        true => Err("it gives something else".into()),
        false => Err(format!("it ends with {}: {}", output.status, String::from_utf8_lossy(&output.stderr))),
    }
}

/// Loads the program into an engine, and calls it in a forked child.
#[cfg(target_arch = "riscv64")]
pub fn loaded(program: &Program, cpu: Cpu) -> Verdict {
    use super::interpret::{HOST, Memory, Outcome, scramble};

    let engine = rvjit::Engine::with_options(options(program, cpu)).unwrap();
    engine.define_function(HOST, scramble as extern "C" fn(i64) -> i64).unwrap();
    let compiled =
        Driver::default().compile(program.module.clone(), engine.options()).map_err(|error| error.to_string())?;
    // SAFETY: the module has no constructors.
    let module = unsafe { engine.link([compiled]) }.map_err(|error| error.to_string())?;
    let entry = module.function::<fn(*mut Memory) -> i64>(ENTRY).unwrap();
    let agrees = |(&(mut memory), expected): (&Memory, &Outcome)| {
        // SAFETY: the interpreter found the program defined on this input.
        Outcome { result: unsafe { entry.call(&mut memory) }, memory } == *expected
    };
    let mut status = -1;
    // SAFETY: the child leaves without running the parent's exit handlers.
    unsafe {
        match libc::fork() {
            0 => {
                libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
                libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: 3, rlim_max: 3 });
                libc::_exit((!program.inputs.iter().zip(&program.expected).all(agrees)).into())
            }
            child => assert!(child > 0 && libc::waitpid(child, &mut status, 0) == child),
        }
    }
    if status == 0 { Ok(()) } else { Err(format!("for {cpu}, the process that calls it ends with status {status:#x}")) }
}
