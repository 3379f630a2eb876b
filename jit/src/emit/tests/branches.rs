//! Each form of branch, on both sides of the edge of its range.

use fastrand::Rng;
use rvjit_abi::Register;

use super::{assemble, assembly_of, bytes_of};
use crate::emit::branch::Reach;
use crate::emit::syntax::instruction;
use crate::emit::{Code, Encoder};
use crate::machine::{Inst, Label, Opcode};

const MIB: usize = 1 << 20;
const TARGET: Label = Label::from_raw_unchecked(0);

fn zeros(bytes: usize) -> Vec<Inst> {
    vec![Inst::bare(Opcode::Unimp, 0); bytes / 2]
}

/// Each edge is the most bytes that a form can skip forwards and backwards. The forms are shortest first.
fn assert_forms(branch: Inst, forms: &[&str], edges: &[[usize; 2]]) {
    let (mut source, mut ours) = (String::from(".option exact\n"), Vec::new());
    for (index, edge) in edges.iter().enumerate() {
        for (backwards, beyond) in [(false, false), (false, true), (true, false), (true, true)] {
            let gap = edge[usize::from(backwards)] + 2 * usize::from(beyond);
            let mut text = [forms[index + usize::from(beyond)], &format!(".zero {gap}"), "1:"].map(String::from);
            let mut insts = [vec![branch], zeros(gap), vec![Inst::label(TARGET)]];
            if backwards {
                text.reverse();
                insts.reverse();
            }
            source += &(text.join("\n").replace("TO", if backwards { "1b" } else { "1f" }) + "\n");
            ours.extend(bytes_of(insts.concat()));
        }
    }
    assert!(ours == assemble(&source), "{source}");
}

#[test]
fn jumps() {
    assert_forms(Inst::jump(TARGET), &["c.j TO", "jal zero, TO", "jump TO, t6"], &[[2044, 2048], [MIB - 6, MIB]]);
}

#[test]
fn branches() {
    let forms = ["blt a0, t0, TO", "bge a0, t0, 8; jal zero, TO", "bge a0, t0, 12; jump TO, t6"];
    let branch = Inst::branch(Opcode::Blt, Register::A0, Register::T0, TARGET);
    assert_forms(branch, &forms, &[[4090, 4096], [MIB - 6, MIB - 4]]);
}

#[test]
fn branches_on_zero() {
    let forms = ["c.beqz a0, TO", "beq a0, zero, TO", "c.bnez a0, 6; jal zero, TO", "c.bnez a0, 10; jump TO, t6"];
    let branch = Inst::branch(Opcode::Beq, Register::A0, Register::ZERO, TARGET);
    assert_forms(branch, &forms, &[[252, 256], [4090, 4096], [MIB - 6, MIB - 2]]);
}

/// Branches that span each other, with the assembler computing every distance for the forms that we chose.
#[test]
fn tangles() {
    const LABELS: u32 = 400;
    let mut random = Rng::with_seed(2);
    let mut insts = Vec::new();
    for label in 0..LABELS {
        insts.push(Inst::label(Label::from_raw(label)));
        for _ in 0..4 {
            let target =
                Label::from_raw(label.saturating_add_signed(random.i32(-256..256) >> random.u32(0..7)).min(LABELS - 1));
            let on_zero = Inst::branch(Opcode::Bne, Register::A0, Register::ZERO, target);
            insts.push(if random.bool() { on_zero } else { Inst::jump(target) });
            insts.extend(zeros(random.usize(0..16)));
        }
    }
    let (mut encoder, mut code) = (Encoder::default(), Code::default());
    encoder.write(&assembly_of(insts.clone()), |_| false, &mut code);
    let mut reaches = encoder.branches.reaches();
    let lines = insts.iter().map(|inst| {
        let label = format!(".L{}", inst.imm);
        match inst.op {
            Opcode::Label => format!("{label}:\n"),
            Opcode::Unimp => ".zero 2\n".into(),
            _ => match reaches.next().unwrap() {
                Reach::Compressed => format!("c.{}\n", instruction(*inst, label)),
                Reach::Plain => format!("{}\n", instruction(*inst, label)),
                _ => format!("c.beqz a0, 6; j {label}\n"),
            },
        }
    });
    assert!(code.bytes == assemble(&format!(".option exact\n{}", lines.collect::<String>())));
    for reach in [Reach::Compressed, Reach::Plain, Reach::OverJump] {
        assert!(encoder.branches.reaches().any(|chosen| chosen == reach));
    }
}
