//! Near calls: each is one `jal`, to its callee if that is in reach and otherwise to a veneer.
//!
//! Functions are placed one after another and never move. A call waits until its callee is placed; before the
//! text outgrows its reach, it gets a veneer between two functions instead.

use foldhash::HashMap;

use super::code::encode_pair;
use super::encode::{fits, jump_offset};
use super::relocation::add;
use super::{Code, Image, Reference, ReferenceKind, Section};
use crate::ir::Symbol;
use crate::machine::{Inst, Opcode, Operand, Place};

const REACH: usize = 1 << 20;
const VENEER_SIZE: usize = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Calls {
    /// Oldest first: the offset of each `jal` that is not yet filled in, and its callee.
    pub waiting: Vec<(u32, Symbol)>,
    /// The latest veneer for each callee.
    pub veneers: HashMap<Operand, u32>,
}

impl Image {
    /// Sees to it that every waiting call, and each of `next`'s, can still reach a veneer after `next`.
    pub(super) fn make_way_for(&mut self, next: &Code) {
        let Some(&(oldest, _)) = self.calls.waiting.first() else { return };
        let veneers = VENEER_SIZE * (self.calls.waiting.len() + next.references.len());
        let end = self[Section::Text].size as usize + next.align as usize + next.bytes.len() + veneers;
        if end - oldest as usize >= REACH {
            // Making way for a good deal more at once keeps the time linear.
            self.settle_calls(end - REACH / 2);
        }
    }

    /// Fills in the waiting calls that reach their callees, and all others before `offset`.
    pub(super) fn settle_calls(&mut self, offset: usize) {
        let mut waiting = std::mem::take(&mut self.calls.waiting);
        waiting.retain(|&(call, callee)| !self.settle(call, callee, (call as usize) < offset));
        self.calls.waiting = waiting;
    }

    /// Fills in one call if it can, or if it `must`.
    pub(super) fn settle(&mut self, call: u32, callee: Symbol, must: bool) -> bool {
        let in_reach = |target: &u32| fits(*target as i32 - call as i32, 21);
        let direct = self.symbols.get(callee).copied().flatten().map(|extent| extent.address.offset).filter(in_reach);
        let target = match direct {
            Some(target) => target,
            None if !must => return false,
            None => {
                let latest = self.calls.veneers.get(&Place::Symbol(callee).into()).copied();
                latest.filter(in_reach).unwrap_or_else(|| self.veneer(callee))
            }
        };
        assert!(in_reach(&target), "veneers are made in time");
        add(self[Section::Text].edit(call, 4), jump_offset(target as i32 - call as i32).into());
        true
    }

    fn veneer(&mut self, callee: Symbol) -> u32 {
        let place = Place::Symbol(callee);
        let jump = encode_pair(&Inst::immediate(Opcode::Jalr, Operand::ZERO, place, 0));
        let offset = self[Section::Text].append(&jump.to_le_bytes(), VENEER_SIZE as u32, 2);
        self.references.push(Reference { offset, kind: ReferenceKind::Call, place, addend: 0 });
        self.calls.veneers.insert(Place::Symbol(callee).into(), offset);
        offset
    }
}
