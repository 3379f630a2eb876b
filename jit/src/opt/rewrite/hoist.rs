//! Where an invariant goes.
//!
//! A hoisted value holds a register through its whole loop, so only those on a loop's common path are moved, and
//! only so many. Pure nodes cannot trap, and their flags promise something only where their value is used.

use super::Walk;
use crate::cfg::Loop;
use crate::ir::{Block, ExitKind, Node, Op, Value};

/// In a loop of no more blocks than this, all count as common.
const SMALL_LOOP: u32 = 10;
/// How many computations may leave one loop.
const MAX_HOISTED: u32 = 20;

/// Where the invariants of a loop land.
#[derive(Clone, Copy, Default)]
pub struct Landing {
    /// The one block before the loop, which leads nowhere else; or `Block::NONE`.
    preheader: Block,
    /// The source of the last edge back to the header.
    latch: Block,
    /// The last of the blocks, from the header on, that are sure to run once the loop is entered.
    certain: Block,
    hoisted: u32,
}

impl Walk<'_> {
    /// Finds the loop from which the current block may hoist. The first `visited` entries lead forwards.
    #[inline]
    pub(super) fn enter_region(&mut self, visited: usize) {
        let region = self.cfg.loop_of[self.block];
        self.region = Loop::ROOT;
        if region == Loop::ROOT {
            return;
        }
        let (data, landing) = (&self.cfg.loops[region], &mut self.tables.landings[region]);
        let jumps = |block: Block| self.function.blocks[block].exit.kind == ExitKind::Jump;
        match self.tables.entries[..] {
            [first, .., last] if self.block == data.header && data.natural && visited == 1 && jumps(first.block) => {
                *landing = Landing { preheader: first.block, latch: last.block, certain: self.block, hoisted: 0 };
            }
            [only] if only.block == landing.certain && jumps(only.block) => landing.certain = self.block,
            _ => {}
        }
        if self.is_common(self.block, region) {
            self.region = region;
        }
    }

    /// Notes that what follows in the current block may never run.
    #[inline]
    pub(super) fn may_stop(&mut self) {
        self.tables.landings[self.region].certain = Block::NONE;
    }

    fn is_common(&self, block: Block, region: Loop) -> bool {
        let landing = &self.tables.landings[region];
        let small = self.cfg.loops[region].blocks.len <= SMALL_LOOP && !self.function.blocks[block].cold;
        landing.preheader != Block::NONE && (small || self.dominators.dominates(block, landing.latch))
    }

    /// The preheader of `region`, if it has room for a node with these operands.
    #[inline]
    fn landing_for(&self, region: Loop, operands: &[Value]) -> Option<Block> {
        let landing = &self.tables.landings[region];
        let outside = |&operand: &Value| {
            let home = self.function.homes[operand];
            home == Block::NONE || !self.cfg.contains(region, home)
        };
        (operands.iter().all(outside) && landing.hoisted < MAX_HOISTED).then_some(landing.preheader)
    }

    #[inline]
    pub(super) fn home_of_pure(&mut self, node: &Node) -> Block {
        let (mut home, mut region) = (self.block, self.region);
        while let Some(preheader) = self.landing_for(region, &node.args[..node.op.arity()]) {
            let free =
                matches!(node.op, Op::Compare | Op::Trunc | Op::SExt | Op::Bitcast) || self.is_displacement(node);
            self.tables.landings[region].hoisted += u32::from(!free);
            (home, region) = (preheader, self.cfg.loop_of[preheader]);
            if !self.is_common(home, region) {
                break;
            }
        }
        home
    }

    /// The block for a load. It leaves a loop if it cannot fault there (`safe`) or would have run anyway, and
    /// `unchanged` says that nothing has written its bytes since the end of the preheader.
    #[inline]
    pub(super) fn home_of_load(
        &mut self,
        address: Value,
        safe: impl Fn(&Self) -> bool,
        mut unchanged: impl FnMut(&mut Self, Block) -> bool,
    ) -> Block {
        let (mut home, mut region) = (self.block, self.region);
        while region != Loop::ROOT
            && let Some(preheader) = self.landing_for(region, &[address])
            && (self.tables.landings[region].certain == home || safe(self))
            && unchanged(self, preheader)
        {
            self.tables.landings[region].hoisted += 1;
            (home, region) = (preheader, self.cfg.loop_of[preheader]);
            if !self.is_common(home, region) {
                break;
            }
        }
        home
    }
}
