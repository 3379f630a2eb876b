//! Loop optimisations.
//!
//! [`induction`] and [`limit`] say what is linear in a loop and how often it runs. The passes run in this order:
//!
//! | When | Pass | What for |
//! |---|---|---|
//! | Before promotion | [`rotate`] | A body that is sure to run, with its test at the end |
//! | After the rewrite | [`unroll`] | Constants in place of counters |
//! | Next | [`fill`], [`keep`] | Fewer stores |
//! | Last, when inlining is over | [`reduce`], [`increments`], [`stretch`], [`overlap`] | Few instructions for each iteration |
//!
//! The last ones share one count of uses and one `Cfg`, and leave code that no rewrite has to tidy.

mod edges;
mod fill;
mod increments;
mod induction;
mod keep;
mod limit;
mod linear;
mod overlap;
mod promise;
mod reduce;
mod rotate;
mod stream;
mod stretch;
mod unroll;
mod uses;

pub use self::fill::Filler;
pub use self::keep::Keeper;
pub use self::rotate::Rotator;
pub use self::unroll::Unroller;

use self::edges::Deferred;
use self::increments::Increments;
use self::induction::{Induction, Shape};
use self::reduce::Reducer;
use self::stretch::Stretcher;
use self::uses::Uses;
use crate::cfg::Cfg;
use crate::ir::{Declarations, Function, Value};

#[derive(Default)]
pub struct Loops {
    /// The loops that have counters, inner ones first.
    counted: Vec<Shape>,
    uses: Uses,
    reducer: Reducer,
    increments: Increments,
    stretcher: Stretcher,
    deferred: Deferred,
}

/// The loops of a simple shape, inner ones first.
fn shapes(cfg: &Cfg) -> impl Iterator<Item = Shape> {
    cfg.loops.indices().skip(1).rev().filter_map(|region| Shape::of(cfg, region))
}

impl Loops {
    /// Gives counted loops their final form. It takes a valid `cfg` and no aliases, and may add blocks.
    pub fn finish(&mut self, function: &mut Function, declarations: &Declarations, cfg: &Cfg) {
        self.counted.clear();
        self.counted.extend(shapes(cfg).filter(|&shape| !Induction::new(function, cfg, shape).counters.is_empty()));
        let Some(first) = self.counted.iter().map(|shape| cfg.positions[shape.entry.block]).min() else { return };
        self.uses.count(function, &cfg.order[first as usize..]);
        for index in 0..self.counted.len() {
            self.reduce(function, cfg, self.counted[index]);
        }
        self.increments.finish(function, cfg);
        for &shape in self.counted.iter().filter(|shape| shape.header == shape.latch.block) {
            let induction = Induction::new(function, cfg, shape);
            let unrolled = self.stretcher.run(function, &induction).unwrap_or(shape.header);
            overlap::raise_loads(function, declarations, &induction, unrolled);
        }
        self.deferred.split_edges(function);
    }

    fn reduce(&mut self, function: &mut Function, cfg: &Cfg, shape: Shape) {
        let (mut induction, first_new) = (Induction::new(function, cfg, shape), function.nodes.len());
        promise::add_flags(function, &induction);
        if self.reducer.run(function, &induction, &mut self.uses) {
            induction = Induction::new(function, cfg, shape);
        }
        for &counter in &induction.counters {
            self.increments.place(function, &induction, counter, &self.uses, &mut self.deferred);
            self.uses.catch_up(function);
        }
        let added = (first_new..function.nodes.len()).map(Value::new);
        for setup in added.filter(|&value| function.homes[value] == shape.entry.block) {
            self.deferred.add(shape.entry, setup);
        }
    }
}
