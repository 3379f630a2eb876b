//! The code on links: the moves of block parameters, the moves between pieces, and the prologue.

use super::copies::Copies;
use super::rewrite::Rewriter;
use crate::index::Table;
use crate::ir::Span;
use crate::machine::{ADDRESS_SCRATCH, Ending, Inst, Label, Link, Move, Opcode, Operand, Routine};
use crate::order::Order;

/// A link's code is put before its branch only if it is this short.
const MOST_HOISTED: u32 = 2;

/// The cut bundles that may change place along links.
#[derive(Default)]
pub struct Crossings {
    /// Each end of each link at which pieces can end, as its point and the link.
    borders: Vec<(u32, u32)>,
    /// Links and bundles, sorted.
    crossings: Vec<(u32, u32)>,
    /// For each bundle, the last link on which a parameter defined it.
    defined_on: Vec<u32>,
}

/// The points at which a link that does not return starts and ends.
fn points(routine: &Routine, link: &Link) -> (u32, u32) {
    (routine.end(link.source) - 1, routine.start(link.target))
}

impl Rewriter<'_> {
    #[inline]
    fn is_border(&self, link: &Link) -> bool {
        link.changes_loop || !self.out.framed[link.source] && !link.returns() && self.out.framed[link.target]
    }

    /// Finds the crossings, and from them which bundles are better stored as they are defined.
    pub(super) fn find_crossings(&mut self) {
        let mut found = std::mem::take(&mut self.buffers.crossings);
        found.crossings.clear();
        if !self.assignment.segments.is_empty() {
            found.defined_on.reset(self.liveness.bundles.len(), u32::MAX);
            found.borders.clear();
            for (index, link) in (0..).zip(&self.routine.links).filter(|(_, link)| self.is_border(link)) {
                let (before, after) = points(self.routine, link);
                found.borders.extend([(before, index), (after, index)]);
            }
            found.borders.order_by_number(|border| border.0);
        }
        for segment in &self.assignment.segments {
            let first = found.borders.partition_point(|border| border.0 < segment.range.start);
            let borders = found.borders[first..].iter().take_while(|border| border.0 < segment.range.end);
            found.crossings.extend(borders.filter_map(|&(_, index)| {
                let (bundle, link) = (segment.bundle as usize, &self.routine.links[index as usize]);
                let (before, after) = points(self.routine, link);
                let is_live = |point| self.routine.is_constant(bundle) || self.liveness.is_live(bundle, point);
                let stays =
                    self.register_at(bundle, before) == self.register_at(bundle, after) && self.out.framed[link.source];
                (!stays && is_live(before) && is_live(after)).then_some((index, segment.bundle))
            }));
        }
        // They were found by bundle.
        found.crossings.order_by_number(|crossing| crossing.0);
        found.crossings.dedup();
        for &(index, bundle) in &found.crossings {
            let link = &self.routine.links[index as usize];
            if self.register_at(bundle as usize, points(self.routine, link).1).is_none() {
                self.assignment.homes[bundle as usize].stores += link.frequency;
            }
        }
        let rescued = self.assignment.rescues.iter().map(|rescue| rescue.bundle);
        for bundle in rescued.chain(found.crossings.iter().map(|crossing| crossing.1)) {
            let home = &mut self.assignment.homes[bundle as usize];
            home.writes_through =
                home.stores > 0.0 && home.stores >= self.liveness.bundles[bundle as usize].cost.definitions;
        }
        self.buffers.crossings = found;
    }

    /// Writes the code of a section's links, after the section's own.
    pub(super) fn links(&mut self, section: Label) {
        let links = self.routine.sections[section].links.range();
        let end = self.out.code.len();
        for index in links.clone() {
            if !self.routine.links[index].moves.is_empty() || self.is_border(&self.routine.links[index]) {
                self.link(index);
            }
        }
        if self.out.code.len() > end
            && self.routine.sections[section].ending == Ending::Branch
            && !self.hoist(section, links.start, links.start + 1)
        {
            self.hoist(section, links.start + 1, links.start);
        }
        if self.copies.registers.is_empty() {
            return;
        }
        for index in links {
            let link = &self.routine.links[index];
            let is_plain = link.moves.is_empty() && self.out.links[index].is_empty() && !self.is_border(link);
            if is_plain && !link.returns() && self.routine.predecessors(link.target).len() == 1 {
                self.buffers.inherited[link.target] = self.copies;
            }
        }
    }

    fn link(&mut self, index: usize) {
        let (link, start) = (&self.routine.links[index], self.out.code.len());
        let is_border = self.is_border(link);
        let before = (self.routine.end(link.source) - 1, self.out.framed[link.source]);
        let after =
            if link.returns() { before } else { (self.routine.start(link.target), self.out.framed[link.target]) };
        if after.1 && !before.1 {
            self.push(Inst::bare(Opcode::Prologue, 0));
        }
        let moves = &self.routine.moves[link.moves.range()];
        moves.iter().for_each(|&step| self.add_move(step, before, after));
        if is_border && !self.buffers.crossings.crossings.is_empty() {
            for step in moves {
                if let Some(bundle) = self.shortcut(step.to).as_virtual() {
                    self.buffers.crossings.defined_on[bundle] = index as u32;
                }
            }
            let mut next = self.buffers.crossings.crossings.partition_point(|crossing| (crossing.0 as usize) < index);
            while let Some(&(_, bundle)) =
                self.buffers.crossings.crossings.get(next).filter(|crossing| crossing.0 as usize == index)
            {
                if self.buffers.crossings.defined_on[bundle as usize] != index as u32 {
                    let value = Operand::virtual_register(bundle as usize);
                    self.add_move(Move { to: value, from: value }, before, after);
                }
                next += 1;
            }
        }
        self.flush();
        self.out.links[index] = Span::new(start..self.out.code.len());
    }

    /// Moves the code of one of a branch's links before the branch, if it does no harm on the `other` link and
    /// costs less there than a jump would. Gives whether it did.
    fn hoist(&mut self, section: Label, index: usize, other: usize) -> bool {
        let (link, code) = (&self.routine.links[index], self.out.links[index]);
        let joins = link.returns() || self.routine.predecessors(link.target).len() > 1;
        let waste = code.len as f32 * self.routine.links[other].frequency;
        if !(1..=MOST_HOISTED).contains(&code.len) || !joins || waste > link.frequency * 1.01 {
            return false;
        }
        let at = self.out.sections[section].range().end - 1;
        let (branch, point) = (self.out.code[at], self.routine.end(section) - 1);
        let is_harmless = |inst: &Inst| {
            inst.rd.as_register().is_some_and(|register| {
                inst.rd != Operand::ZERO
                    && ![branch.rs1, branch.rs2].iter().any(|&read| read == inst.rd || read == ADDRESS_SCRATCH.into())
                    && !self.assignment.occupancy.is_taken(register, point)
            })
        };
        if !self.out.code[code.range()].iter().all(is_harmless) {
            return false;
        }
        self.out.code[at..code.range().end].rotate_right(code.len as usize);
        self.out.sections[section].len += code.len;
        self.out.links[index].len = 0;
        if other < index && !self.out.links[other].is_empty() {
            self.out.links[other].start += code.len;
        }
        self.copies = Copies::NONE;
        true
    }
}
