//! A function as selection leaves it: instructions on virtual registers, still in SSA form.
//!
//! Real registers appear only as `zero`, `sp` and the reserved ones, or between a group of moves and the one instruction
//! that it serves.

use index_vec::IndexVec;
use rvjit_abi::RegisterSet;

use super::{FrameNeeds, Inst, Label, Opcode, Operand};
use crate::cfg::{Loop, LoopData};
use crate::ir::{Span, Symbol};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub to: Operand,
    pub from: Operand,
}

/// What a `Choose` chooses between: the first arm if `branch` would be taken, and otherwise the second.
#[derive(Clone, Copy, Debug)]
pub struct Choice {
    pub branch: Opcode,
    pub arms: [Operand; 2],
}

#[derive(Clone, Copy, Debug)]
pub struct Virtual {
    pub float: bool,
    /// For a constant, which no instruction defines: the instructions in `Routine::recipes` that build it.
    pub recipe: Span,
}

/// What the last instruction of a section is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// A jump along the one link.
    Jump,
    /// A branch along the first link, or else the second.
    Branch,
    /// A jump through a register, along any link.
    Computed,
    TailCall,
    #[default]
    Trap,
}

/// A basic block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Section {
    /// It starts with a `Label`, at which its parameters are defined.
    pub insts: Span,
    pub ending: Ending,
    pub links: Span,
    /// In `Routine::predecessors`.
    pub predecessors: Span,
    pub frequency: f32,
    pub region: Loop,
    /// Whether it can run only within the frame.
    pub needs_frame: bool,
}

/// An edge. Its moves set the parameters of its target or, if it returns, the result registers.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub source: Label,
    /// `Label::NONE` if it returns.
    pub target: Label,
    pub moves: Span,
    pub frequency: f32,
    /// Whether it enters or leaves a loop.
    pub changes_loop: bool,
}

impl Link {
    #[inline]
    pub fn returns(&self) -> bool {
        self.target == Label::NONE
    }
}

#[derive(Debug, Default)]
pub struct Routine {
    /// In the order of `sections`.
    pub insts: Vec<Inst>,
    /// In the order of `Cfg::order`.
    pub sections: IndexVec<Label, Section>,
    pub links: Vec<Link>,
    pub predecessors: Vec<Label>,
    pub loops: IndexVec<Loop, LoopData>,
    /// How often each loop is entered.
    pub loop_entries: IndexVec<Loop, f32>,
    pub moves: Vec<Move>,
    /// The runs of `moves` that `Moves` instructions index.
    pub groups: Vec<Span>,
    pub choices: Vec<Choice>,
    pub virtuals: Vec<Virtual>,
    /// Each writes its constant's virtual register, or the address scratch register.
    pub recipes: Vec<Inst>,
    pub literals: Vec<u64>,
    /// Runs of `table_links`, which index `links`.
    pub tables: Vec<Span>,
    pub table_links: Vec<u32>,
    pub named_links: Vec<(Symbol, u32)>,
    /// All but what allocation adds.
    pub needs: FrameNeeds,
    /// The registers that hold one thing throughout, and are not allocated.
    pub reserved: RegisterSet,
    /// Whether it calls a function like `setjmp`.
    pub resumes: bool,
}

impl Routine {
    pub fn clear(&mut self) {
        self.insts.clear();
        self.sections.clear();
        self.links.clear();
        self.predecessors.clear();
        self.moves.clear();
        self.groups.clear();
        self.choices.clear();
        self.virtuals.clear();
        self.recipes.clear();
        self.literals.clear();
        self.tables.clear();
        self.table_links.clear();
        self.named_links.clear();
        self.needs = FrameNeeds::default();
        self.reserved = RegisterSet::EMPTY;
        self.resumes = false;
    }

    /// The moves of a `Moves` instruction.
    #[inline]
    pub fn group(&self, inst: &Inst) -> &[Move] {
        &self.moves[self.groups[inst.imm as usize].range()]
    }

    #[inline]
    pub fn links(&self, section: Label) -> &[Link] {
        &self.links[self.sections[section].links.range()]
    }

    #[inline]
    pub fn predecessors(&self, section: Label) -> &[Label] {
        &self.predecessors[self.sections[section].predecessors.range()]
    }

    /// The index of a section's first instruction.
    #[inline]
    pub fn start(&self, section: Label) -> u32 {
        self.sections[section].insts.start
    }

    /// One past the index of a section's last instruction.
    #[inline]
    pub fn end(&self, section: Label) -> u32 {
        self.sections[section].insts.range().end as u32
    }

    /// Whether `section` is in `region` or a loop within it.
    #[inline]
    pub fn contains(&self, region: Loop, section: Label) -> bool {
        let sections = self.loops[region].blocks;
        section.raw().wrapping_sub(sections.start) < sections.len
    }

    /// The first and the last section of a loop.
    #[inline]
    pub fn bounds(&self, region: Loop) -> (Label, Label) {
        let sections = self.loops[region].blocks.range();
        (Label::new(sections.start), Label::new(sections.end - 1))
    }

    #[inline]
    pub fn is_constant(&self, index: usize) -> bool {
        !self.virtuals[index].recipe.is_empty()
    }

    /// How many instructions build a constant; none for any other register.
    #[inline]
    pub fn recipe_cost(&self, index: usize) -> usize {
        let recipe = self.recipe(index);
        let pc_relative = recipe.first().is_some_and(|inst| inst.rs1.as_place().is_some() && !inst.rs1.is_in_frame());
        recipe.len() + usize::from(pc_relative)
    }

    #[inline]
    pub fn recipe(&self, index: usize) -> &[Inst] {
        &self.recipes[self.virtuals[index].recipe.range()]
    }
}
