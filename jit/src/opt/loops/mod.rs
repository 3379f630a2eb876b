//! Loop optimisations.
//!
//! [`induction`] and [`limit`] say what is linear in a loop and how often it runs. The passes built on them come
//! last in the middle end, since they choose the registers that the loop will step.

mod edges;
mod increments;
mod induction;
mod limit;
mod linear;
mod promise;
mod reduce;
mod rotate;
mod unroll;
mod uses;

pub use self::rotate::Rotator;
pub use self::unroll::Unroller;

use self::edges::Deferred;
use self::increments::Increments;
use self::induction::{Induction, Shape};
use self::reduce::Reducer;
use self::uses::Uses;
use super::sweep::Sweeper;
use crate::cfg::Cfg;
use crate::index::Table;
use crate::ir::{Function, Value};

#[derive(Default)]
pub struct Loops {
    uses: Uses,
    reducer: Reducer,
    increments: Increments,
    deferred: Deferred,
}

/// The loops of a simple shape, inner ones first.
fn shapes(cfg: &Cfg) -> impl Iterator<Item = Shape> {
    cfg.loops.indices().skip(1).rev().filter_map(|region| Shape::of(cfg, region))
}

impl Loops {
    /// Reduces strength and places increments, given a valid `cfg` and no aliases. Gives whether it added blocks.
    pub fn reduce(&mut self, function: &mut Function, cfg: &Cfg, sweeper: &mut Sweeper) -> bool {
        if shapes(cfg).all(|shape| Induction::new(function, cfg, shape).counters.is_empty()) {
            return false;
        }
        self.uses.always.reset(function.blocks.len(), false);
        self.count_uses(function, cfg, sweeper);
        let nodes = function.nodes.len();
        self.for_counted(function, cfg, |loops, function, induction| {
            promise::add_flags(function, induction);
            loops.reducer.run(function, induction, &mut loops.uses);
        });
        if function.nodes.len() > nodes {
            self.count_uses(function, cfg, sweeper);
        }
        self.for_counted(function, cfg, |Self { increments, uses, deferred, .. }, function, induction| {
            for &counter in &induction.counters {
                increments.place(function, induction, counter, &uses.counts, deferred);
                uses.catch_up(function);
            }
        });
        self.increments.finish(function, cfg);
        self.deferred.split_edges(function)
    }

    fn count_uses(&mut self, function: &mut Function, cfg: &Cfg, sweeper: &mut Sweeper) {
        sweeper.run(function, cfg);
        std::mem::swap(&mut self.uses.counts, &mut sweeper.uses);
    }

    /// Visits each loop that has counters. What `visit` adds to the block before a loop ends up on the way in.
    fn for_counted(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        visit: impl Fn(&mut Self, &mut Function, &Induction),
    ) {
        for shape in shapes(cfg) {
            let (induction, first_new) = (Induction::new(function, cfg, shape), function.nodes.len());
            if !induction.counters.is_empty() {
                visit(self, function, &induction);
            }
            let added = (first_new..function.nodes.len()).map(Value::new);
            for value in added.filter(|&value| function.homes[value] == shape.entry.block) {
                self.deferred.add(shape.entry, value);
            }
        }
    }
}
