//! What the `rvjit` command does. It is a library only so that the tests can build the command too.

mod arguments;
mod cpu;
mod failure;
mod heap;
mod input;
mod output;

use std::ffi::{CString, OsString, c_char, c_int};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use clap::Parser;
use rvjit::{Engine, Options, Source, Timings, Tools};

use arguments::{Command, Compile, Run};
use failure::Failure;
use input::Input;
use output::Output;

/// Does what the command line says, and gives the exit status.
pub fn main() -> c_int {
    let outcome = match Command::parse() {
        Command::Run(arguments) => run(arguments),
        Command::Compile(arguments) => compile(arguments),
        Command::Cpu => io::stdout().write_all(cpu::describe().as_bytes()).map_err(Failure::new),
    };
    outcome.map_or_else(Failure::report, |()| 0)
}

fn run(Run { files, libraries, code, jobs, tools, args }: Run) -> Result<(), Failure> {
    code.show_remarks(None);
    let tools = tools.into_iter().map(Tools::from).collect();
    let engine = Engine::with_options(Options { tools, share_pages: false, ..code.options(jobs) })?;
    engine.check_host()?;
    let inputs = files.iter().enumerate().map(|(index, path)| {
        let may_be_argument = index > 0 && path.extension() != Some("ll".as_ref());
        let hint = if may_be_argument { "note: the program's own arguments go after `--`\n" } else { "" };
        Input::open(path).map_err(|failure| Failure(failure.0 + hint))
    });
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let modules = inputs.iter().map(|input| {
        engine
            .compile(input.text())
            .map(|module| module.with_file_name(&input.name))
            .map_err(|error| input.blame(error))
    });
    let modules = modules.collect::<Result<Vec<_>, _>>()?;
    inputs.iter().for_each(Input::release);

    for library in libraries {
        // The dynamic linker would not look for a bare name here.
        let path = if library.is_file() { std::path::Path::new(".").join(library) } else { library };
        // SAFETY: running it is what the user asked for.
        unsafe { engine.load_library(path) }?;
    }
    let c_string = |word: OsString| CString::new(word.into_vec()).expect("an argument came from a C string");
    let args: Vec<_> = [files[0].clone().into()].into_iter().chain(args).map(c_string).collect();
    name_program(&args[0]);
    // SAFETY: running it is what the user asked for.
    let Err(error) = unsafe { engine.run(modules, args) };
    Err(inputs[error.module().unwrap_or(0)].blame(error))
}

/// Sets the name that `assert`, `err` and `error` print.
fn name_program(path: &CString) {
    unsafe extern "C" {
        static mut program_invocation_name: *const c_char;
        static mut program_invocation_short_name: *const c_char;
    }
    let last = path.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
    let name = path.clone().into_raw();
    // SAFETY: the name is never freed, `last` lies within it, and no other thread reads these.
    unsafe { (program_invocation_name, program_invocation_short_name) = (name, name.add(last)) };
}

fn compile(Compile { file, code, jobs, emit, output, time }: Compile) -> Result<(), Failure> {
    let start = Instant::now();
    code.show_remarks(Some(emit));
    let input = Input::open(&file)?;
    let mut output = Output::new(output, emit, &file)?;
    heap::prepare(input.text().len());
    let source = Source::read(input.text()).map_err(|error| input.blame(error))?.timed(time);
    input.release();
    let reading = start.elapsed();
    let written = source.write(emit.into(), &code.options(jobs), &mut output).map_err(|error| input.blame(error))?;
    let finishing = Instant::now();
    let mut timings = output.finish(written)?;
    // The rows at the two ends include the work on files.
    if let [(_, read), .., (_, write)] = &mut timings.passes[..] {
        (*read, *write) = (reading, *write + finishing.elapsed());
        _ = print_times(timings, start.elapsed());
    }
    Ok(())
}

fn print_times(Timings { passes, instructions, .. }: Timings, total: Duration) -> io::Result<()> {
    let mut table = Vec::new();
    for (name, time) in passes.into_iter().chain([("total", total)]) {
        let (milliseconds, share) = (time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total));
        let each = time.as_nanos() as f64 / instructions.max(1) as f64;
        writeln!(table, "{name:<10} {milliseconds:>10.3} ms {share:>6.1}% {each:>9.1} ns/instruction")?;
    }
    writeln!(table, "{instructions} IR instructions")?;
    io::stderr().write_all(&table)
}
