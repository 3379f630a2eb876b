//! Register allocation, by priority and without eviction.
//!
//! Point `i` is the gap after instruction `i`, so a value defined by `i` and last used by `j` holds the points
//! `i..j`. Values joined by block parameters form one *bundle* where their points do not overlap. Each register
//! has a bitmap of the points at which it is taken, and bundles pick from those in order of what a register
//! would save them.
//!
//! Every bundle has a fallback, its *memory*: a spill slot, or for a constant its recipe. One that finds no
//! register is cut into *pieces* at the edges of the loops that mention it, and each piece tries again. A piece
//! that crosses only cold calls may keep a caller-saved register, which is *rescued* around them. Constants
//! start out cut, which is how they are hoisted.
//!
//! The rewrite then walks the code once. It loads what is in memory into registers that happen to be free, uses
//! those copies while they last, and puts the moves between pieces on the links.

mod assign;
mod check;
mod coalesce;
mod copies;
mod links;
mod liveness;
mod occupancy;
mod parallel;
mod queue;
mod registers;
mod rewrite;
mod split;
mod trace;
mod wrap;

use index_vec::IndexVec;

pub use check::check;
pub use liveness::Liveness;

use crate::ir::Span;
use crate::machine::{Format, FrameNeeds, Inst, Label, Opcode, Routine};

/// A routine's code on real registers. A section that ends with a jump lacks that instruction, and the code
/// of its link follows it directly.
#[derive(Default)]
pub struct Allocation {
    pub code: Vec<Inst>,
    pub sections: IndexVec<Label, Span>,
    /// What runs on each link.
    pub links: Vec<Span>,
    /// Whether each section runs within the frame.
    pub framed: IndexVec<Label, bool>,
    /// The code's own labels, which no branch reaches from another section, are those below this.
    pub label_count: u32,
    pub needs: FrameNeeds,
    /// For each of the routine's instructions, where the code of the next begins.
    ends: Vec<u32>,
}

#[derive(Default)]
pub struct Allocator {
    assignment: assign::Assignment,
    rewrite: rewrite::Buffers,
}

impl Allocator {
    #[inline(never)]
    pub fn run(&mut self, routine: &Routine, liveness: &mut Liveness, allocation: &mut Allocation) {
        let framed = &mut allocation.framed;
        wrap::shrink(routine, framed);
        if self.assignment.run(routine, liveness, framed).is_err() {
            framed.raw.fill(true);
            let outcome = self.assignment.run(routine, liveness, framed);
            debug_assert!(outcome.is_ok(), "within the frame, anything can be spilled");
        }
        rewrite::run(routine, liveness, &mut self.assignment, &mut self.rewrite, allocation);
    }
}

/// Whether an instruction does more to registers than read `rs1` and `rs2` and write `rd`.
#[inline]
fn is_special(op: Opcode) -> bool {
    matches!(op.format(), Format::Fused | Format::Pseudo) | (op == Opcode::Jalr)
}
