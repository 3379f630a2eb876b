//! A small dynamically typed language with a JIT: `script [--interpret | --gdb] [FILE]`.
//!
//! | File | Job |
//! |---|---|
//! | `parser.rs` | Text to register bytecode |
//! | `heap.rs` | Values, and a moving collector |
//! | `interpreter.rs` | Runs bytecode, and notes which registers have held anything but numbers |
//! | `jit.rs` | Compiles hot functions and loops on those notes, with guards that fall back to the interpreter |
//!
//! `programs/demo.script` shows the whole language.

mod bytecode;
mod heap;
mod interpreter;
mod jit;
mod parser;

use std::error::Error;
use std::process::ExitCode;

use rvjit::Tools;

const DEMO: &str = include_str!("programs/demo.script");
/// The interpreter's frames are large.
const STACK: usize = 256 << 20;

fn run() -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut arguments = std::env::args().skip(1).peekable();
    let mode = arguments.next_if(|argument| argument == "--interpret" || argument == "--gdb").unwrap_or_default();
    let (name, text) = match &Vec::from_iter(arguments)[..] {
        [] => ("demo.script".into(), DEMO.into()),
        [file] if !file.starts_with('-') => {
            (file.clone(), std::fs::read_to_string(file).map_err(|cause| format!("{file}: {cause}"))?)
        }
        _ => return Err("usage: script [--interpret | --gdb] [FILE]".into()),
    };
    let tools = if mode == "--gdb" { Tools::GDB } else { Tools::empty() };
    let jit = (mode != "--interpret").then(|| jit::Jit::new(&name, tools)).transpose()?;
    let outcome = parser::parse(&text).and_then(|program| interpreter::run(program, jit));
    Ok(outcome.map_err(|fault| format!("{name}:{fault}"))?)
}

fn main() -> std::io::Result<ExitCode> {
    let outcome =
        std::thread::Builder::new().stack_size(STACK).spawn(run)?.join().expect("the script's thread panicked");
    Ok(outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
