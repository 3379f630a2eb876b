//! The middle end: passes from IR to better IR, and the order in which they run.
//!
//! Each pass costs little where it has nothing to do, and says what it changed, so that code which is already
//! optimised takes about one walk. None recurses on the input's depth, or takes more than `n log n` steps.

mod alias;
mod callees;
mod edit;
mod promote;
mod rewrite;
mod ssa;

pub use callees::{Callees, Summary};

use self::promote::Promoter;
use self::rewrite::Rewriter;
use self::ssa::Variables;
use crate::cfg::{Cfg, Dominators};
use crate::ir::{Attributes, Declarations, Function, Symbol};
use crate::pipeline::{Pass, Timer};

/// What a pass knows of the world outside its function.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    declarations: &'a Declarations,
    callees: &'a Callees,
}

impl Context<'_> {
    /// Whether calling `symbol` leaves memory as it is.
    #[inline]
    fn only_reads(&self, symbol: Symbol) -> bool {
        self.declarations.symbols[symbol].attributes.contains(Attributes::READ_ONLY)
            || self.callees.get(self.declarations, symbol).is_some_and(|callee| callee.summary.only_reads)
    }
}

/// The passes, with the buffers that they keep from one function to the next.
#[derive(Default)]
pub struct Optimiser {
    variables: Variables,
    promoter: Promoter,
    rewriter: Rewriter,
}

impl Optimiser {
    /// Optimises a verified function, for which `cfg` and `dominators` are valid.
    ///
    /// Afterwards `cfg` is valid and no reachable operand is an alias, but unused pure nodes may remain.
    pub fn run(
        &mut self,
        function: &mut Function,
        declarations: &Declarations,
        callees: &Callees,
        cfg: &mut Cfg,
        dominators: &mut Dominators,
        timer: &mut Timer,
    ) -> Summary {
        let context = Context { declarations, callees };
        if !function.slots.is_empty() && !edit::may_return_twice(function, declarations) {
            timer.time(Pass::Promote, || self.promoter.run(function, cfg, dominators, &mut self.variables));
        }
        let outcome = timer.time(Pass::Rewrite, || self.rewriter.run(function, context, cfg, dominators));
        if outcome.cut_edges {
            timer.time(Pass::Cfg, || cfg.analyse(function));
        }
        Summary::default()
    }
}
