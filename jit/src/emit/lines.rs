//! Which line of source each run of a function's code came from.
//!
//! Selection stamps its instructions. One that a later pass added, such as a move or a reload, is taken to serve the
//! next stamped instruction of its block, or else to continue the line before it.

use crate::ir::Line;
use crate::machine::{Assembly, Inst, Label, Opcode};

/// Marks the runs with labels before the code is encoded, and finds the labels afterwards.
#[derive(Debug, Default)]
pub struct Runs {
    marks: Vec<(Label, Line)>,
    spare: Vec<Inst>,
}

impl Runs {
    pub fn mark(&mut self, assembly: &mut Assembly) {
        self.marks.clear();
        std::mem::swap(&mut assembly.insts, &mut self.spare);
        assembly.insts.clear();
        for run in self.spare.split_inclusive(|inst| inst.line != Line::NONE || inst.op == Opcode::Label) {
            let Inst { op, line, .. } = run[run.len() - 1];
            if op != Opcode::Label && line != Line::NONE && self.marks.last().is_none_or(|last| last.1 != line) {
                let label = Label::from_raw(assembly.label_count);
                assembly.label_count += 1;
                assembly.insts.push(Inst::label(label));
                self.marks.push((label, line));
            }
            assembly.insts.extend_from_slice(run);
        }
    }

    /// The offset at which each run starts, from zero. A function with no stamp is all one run, of line `otherwise`.
    pub fn finish(&self, otherwise: Line, offset_of: impl Fn(Label) -> u32) -> impl Iterator<Item = (u32, Line)> {
        let first = self.marks.first().map_or(otherwise, |first| first.1);
        let rest = self.marks.iter().skip(1).map(move |&(label, line)| (offset_of(label), line));
        (first != Line::NONE).then_some((0, first)).into_iter().chain(rest)
    }
}
