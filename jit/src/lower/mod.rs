//! The last changes to the IR: those that selection needs and that add blocks or move nodes.

mod aligned;
mod condition;
mod switch;

use crate::cfg::Cfg;
use crate::ir::{ExitKind, Function};

#[derive(Default)]
pub struct Lowering {
    switches: switch::Switches,
}

impl Lowering {
    /// Leaves every `Switch` a jump table: its value is an `I64` known to be the index of one of its cases.
    pub fn run(&mut self, function: &mut Function, cfg: &mut Cfg) {
        aligned::allocate_over_aligned_slots(function);
        // The loop passes add blocks, and leave their analysis to this step, which often needs one anyway.
        let mut changed = function.blocks.len() > cfg.positions.len();
        for &block in &cfg.order {
            match function.blocks[block].exit.kind {
                ExitKind::Switch => {
                    self.switches.lower(function, block);
                    changed = true;
                }
                ExitKind::Branch => changed |= condition::split(function, block),
                _ => {}
            }
        }
        if changed {
            cfg.analyse(function);
        }
    }
}
