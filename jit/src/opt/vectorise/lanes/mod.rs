//! Puts fixed-width vectors together again. The reader and the builder split them into scalar lanes, which is all
//! that the optimiser and a CPU without V ever see.
//!
//! 1. [`stretches`] cuts the blocks at calls, since vector registers survive none.
//! 2. [`packs`] follows stores and reductions back to the lanes that are computed alike.
//! 3. [`scalars`] finds the lanes that something still wants alone.
//! 4. [`translate`] makes each stretch a graph for the loop vectoriser's selector, and [`write`] adds its code.
//!
//! Within a stretch a vector is in registers, and it stays there around a loop that is one stretch. To any other
//! stretch, and to and from scalar code, it goes through a stack slot. So any lanes at all may be left scalar: a
//! stretch that does not fit the registers or gains nothing is refused, and the function is done again without it.

mod packs;
mod scalars;
mod stretches;
mod translate;
mod write;

use tracing::debug;

use self::packs::Packs;
use self::scalars::Scalars;
use self::stretches::{Stretch, Stretches};
use self::write::Writer;
use super::{REMARKS, Vectoriser};
use crate::cfg::Cfg;
use crate::ir::{Declarations, Flags, Function, Node, Op, Value};
use crate::opt::sweep::Sweeper;

/// The bytes that one register is sure to hold, and that the largest group is.
const LEAST_BYTES: u32 = 16;
const MAX_BYTES: u32 = 128;
/// Each refusal changes what its neighbours gain. After this many rounds, the whole function stays scalar.
const MAX_ROUNDS: usize = 5;

type Lanes = Vec<Value>;

/// Whether a node has one of the hints that front ends leave on vectors.
fn is_marked(node: &Node, hint: Flags) -> bool {
    node.flags.intersects(hint) && node.op != Op::Call
}

impl Vectoriser {
    /// Takes and leaves a valid `cfg` and no aliases.
    pub fn join_lanes(&mut self, function: &mut Function, declarations: &Declarations, cfg: &mut Cfg) {
        if function.nodes.iter().any(|node| is_marked(node, Flags::LANE | Flags::ACROSS)) {
            let name = declarations.symbols[function.symbol].name.escape_debug();
            let outcome = if self.join(function, cfg) { "use V" } else { "stay scalar" };
            debug!(target: REMARKS, "{name}: fixed-width vectors {outcome}");
        }
    }

    fn join(&mut self, function: &mut Function, cfg: &mut Cfg) -> bool {
        let mut sweeper = Sweeper::default();
        sweeper.run(function, cfg);
        let mut stretches = Stretches::new(function, cfg);
        for _ in 0..MAX_ROUNDS {
            self.graph.function.clone_from(function);
            let packs = Packs::find(&mut self.graph.function, cfg, &stretches);
            if packs.all.is_empty() {
                break;
            }
            let scalars = Scalars::find(&self.graph.function, cfg, &stretches, &packs);
            let refused: Vec<Stretch> = Writer::new(self, cfg, &stretches, &packs, &scalars).run();
            if refused.is_empty() {
                std::mem::swap(function, &mut self.graph.function);
                cfg.analyse(function);
                sweeper.run(function, cfg);
                return true;
            }
            refused.into_iter().for_each(|stretch| stretches.all[stretch].is_refused = true);
        }
        false
    }
}
