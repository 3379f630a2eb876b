//! The emitter beside `llvm-mc`, on instructions made by hand.

mod branches;
mod calls;
mod encodings;

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Code, Encoder};
use crate::ir::{Declarations, Symbol};
use crate::machine::{Assembly, Inst, Opcode};

fn assembly_of(insts: Vec<Inst>) -> Assembly {
    let label_count = insts.iter().filter(|inst| inst.op == Opcode::Label).count() as u32;
    Assembly { insts, label_count, ..Assembly::default() }
}

fn encode(assembly: &Assembly, symbol: Symbol, declarations: &Declarations) -> Code {
    let mut code = Code::default();
    Encoder::default().run(assembly, symbol, declarations, &mut code).unwrap();
    code
}

fn bytes_of(insts: Vec<Inst>) -> Vec<u8> {
    let mut declarations = Declarations::default();
    encode(&assembly_of(insts), declarations.symbol("function"), &declarations).bytes
}

/// The text section that `llvm-mc` makes of `source`.
fn assemble(source: &str) -> Vec<u8> {
    let mut assembler = Command::new("llvm-mc-22")
        .args(["--triple=riscv64", "--mattr=+m,+a,+f,+d,+c,+v,+zba,+zbb,+zbs,+zicond", "--filetype=obj"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("scripts/test installs llvm-mc-22");
    assembler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let text = Command::new("llvm-objcopy-22")
        .args(["--output-target=binary", "--only-section=.text", "-", "-"])
        .stdin(assembler.stdout.take().unwrap())
        .output()
        .unwrap();
    assert!(assembler.wait().unwrap().success() && text.status.success());
    text.stdout
}
