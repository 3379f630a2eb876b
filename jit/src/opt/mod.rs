//! The middle end: passes from IR to better IR, and the order in which they run.
//!
//! Each pass costs little where it has nothing to do, and says what it changed, so that code which is already
//! optimised takes about one walk. None recurses on the input's depth, or takes more than `n log n` steps.

mod alias;
mod callees;
mod confine;
mod edit;
mod inline;
mod loops;
mod promote;
mod rewrite;
mod simplify;
mod ssa;
mod sweep;
mod tail;
mod thread;
mod vectorise;

pub use callees::{Callees, Summary};
pub use vectorise::REMARKS;

use rvjit_abi::{Cpu, STACK_POINTER_SYMBOL};

use self::inline::Inliner;
use self::loops::{Filler, Keeper, Loops, Rotator, Unroller};
use self::promote::Promoter;
use self::rewrite::Rewriter;
use self::simplify::{Change, Simplifier};
use self::ssa::{Copier, Variables};
use self::sweep::Sweeper;
use self::thread::Threader;
use self::vectorise::Vectoriser;
use crate::cfg::{Cfg, Dominators};
use crate::ir::{Attributes, Declarations, Function, Op, Symbol};
use crate::timer::{Pass, Timer};

/// How often the graph is tidied and rewritten again, while that finds more to do.
const MAX_ROUNDS: usize = 3;

/// How sparse the places to improve may be, for a function to be tidied.
const BLOCKS_PER_PLACE: usize = 16;

/// What the passes know beyond the function's blocks.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    declarations: &'a Declarations,
    callees: &'a Callees,
    /// No optimiser has been over the function. The facts below are found only then.
    naive: bool,
    /// It calls one like `setjmp`, which comes back along an edge that is not in the graph.
    returns_twice: bool,
    /// It takes addresses in its frame, other than those of fixed slots.
    exposes_frame: bool,
    calls_itself: bool,
}

impl<'a> Context<'a> {
    fn new(declarations: &'a Declarations, callees: &'a Callees) -> Self {
        Self { declarations, callees, naive: false, returns_twice: false, exposes_frame: false, calls_itself: false }
    }

    fn examine_naive(&mut self, function: &Function) {
        self.naive = true;
        for node in &function.nodes {
            match node.op {
                Op::Symbol => {
                    let Some(symbol) = self.declarations.symbols.get(node.symbol()) else { continue };
                    self.returns_twice |= symbol.attributes.contains(Attributes::RETURNS_TWICE);
                    // A poll is there to find runaway recursion, which must not become an endless loop.
                    self.exposes_frame |= &*symbol.name == STACK_POINTER_SYMBOL;
                    self.calls_itself |= node.symbol() == function.symbol;
                }
                Op::VarArgs | Op::FrameAddress | Op::ReturnAddress | Op::StackSave | Op::StackAllocate => {
                    self.exposes_frame = true;
                }
                _ => {}
            }
        }
    }

    /// Whether calling `symbol` leaves memory as it is.
    #[inline]
    fn only_reads(&self, symbol: Symbol) -> bool {
        self.declarations.symbols[symbol].attributes.contains(Attributes::READ_ONLY)
            || self.callees.get(self.declarations, symbol).is_some_and(|callee| callee.summary.only_reads)
    }

    /// Whether nothing that the function calls can need its frame.
    fn shares_no_stack(&self, function: &Function) -> bool {
        self.naive && !self.returns_twice && !self.exposes_frame && function.slots.iter().all(|slot| slot.size == 0)
    }
}

/// A function with its analyses, on its way through the passes.
struct Job<'a> {
    function: &'a mut Function,
    context: Context<'a>,
    cfg: &'a mut Cfg,
    dominators: &'a mut Dominators,
    timer: &'a mut Timer,
}

impl Job<'_> {
    /// Whether any slot is left that promotion may look at.
    fn has_slots(&self) -> bool {
        !self.context.returns_twice && self.function.slots.iter().any(|slot| slot.size > 0)
    }

    /// Whether so many places to improve are worth another walk over the whole function.
    fn is_much(&self, places: usize) -> bool {
        places * BLOCKS_PER_PLACE >= self.cfg.order.len()
    }

    /// Runs `choose`, which counts loops to change, and gives whether there are any.
    fn finds_loops(&mut self, choose: impl FnOnce(&mut Function, &Declarations, &Cfg) -> usize) -> bool {
        self.cfg.loops.len() > 1
            && !self.context.returns_twice
            && self.timer.time(Pass::Loops, || choose(self.function, self.context.declarations, self.cfg)) > 0
    }

    fn analyse_cfg(&mut self) {
        self.timer.time(Pass::Cfg, || self.cfg.analyse(self.function));
    }

    fn analyse_dominators(&mut self) {
        self.timer.time(Pass::Cfg, || self.dominators.analyse(self.cfg));
    }
}

/// The passes, with the buffers that they keep from one function to the next.
#[derive(Default)]
pub struct Optimiser {
    inliner: Inliner,
    promoter: Promoter,
    rewriter: Rewriter,
    sweeper: Sweeper,
    simplifier: Simplifier,
    threader: Threader,
    rotator: Rotator,
    unroller: Unroller,
    filler: Filler,
    keeper: Keeper,
    vectoriser: Vectoriser,
    loops: Loops,
    variables: Variables,
    copier: Copier,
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
        let attributes = declarations.symbols[function.symbol].attributes;
        let job = &mut Job { function, context: Context::new(declarations, callees), cfg, dominators, timer };
        // Optimised and naive code may have been linked into one module.
        let optimised = attributes.contains(Attributes::OPTIMISED) || callees.optimised && !self.can_promote(job);
        let released = if optimised { self.adapt(job) } else { self.improve(job) };
        let context = job.context;
        job.timer.time(Pass::Inline, || {
            if job.function.slots.iter().any(|slot| slot.size > 0) {
                confine::mark_slots(job.function, context);
            }
            let mut summary = inline::summarise(job.function, context, job.cfg, &mut self.sweeper);
            summary.references = released.then(|| inline::references(job.function, context, job.cfg));
            summary
        })
    }

    /// The passes for code that came optimised. Like `improve`, it gives what `inline` does.
    fn adapt(&mut self, job: &mut Job) -> bool {
        let released = self.inline(job);
        self.rewrite(job);
        released
    }

    /// The passes for naive code.
    fn improve(&mut self, job: &mut Job) -> bool {
        job.context.examine_naive(job.function);
        let rotated = self.rotate(job);
        let released = self.inline(job);
        if self.rewrite(job) || job.is_much(rotated + Threader::count(job.function, job.cfg)) {
            self.settle(job);
        }
        if self.loop_tail_calls(job) {
            self.rewrite(job);
        }
        self.unroll(job);
        self.sink_stores(job);
        released
    }

    /// Fits the loops of an optimised function to the machine. No caller should inline it after that, since the
    /// other passes see less in it. It takes a valid `cfg`, which will lack the plain blocks that this adds.
    pub fn finish(
        &mut self,
        function: &mut Function,
        declarations: &Declarations,
        cpu: Cpu,
        cfg: &mut Cfg,
        timer: &mut Timer,
    ) {
        if cpu.contains(Cpu::V) {
            timer.time(Pass::Vectorise, || self.vectoriser.join_lanes(function, declarations, cfg));
            if timer.time(Pass::Vectorise, || self.vectoriser.run(function, declarations, cfg)) {
                timer.time(Pass::Cfg, || cfg.analyse(function));
            }
        }
        if cfg.loops.len() > 1 {
            timer.time(Pass::Loops, || self.loops.finish(function, declarations, cfg));
        }
    }

    /// Gives how many loops it rotated.
    fn rotate(&mut self, job: &mut Job) -> usize {
        if job.cfg.loops.len() == 1 || job.context.returns_twice {
            return 0;
        }
        let (count, in_slots) = job.timer.time(Pass::Loops, || {
            let mut headers = self.rotator.choose(job.function, job.cfg);
            (headers.len(), headers.any(|header| job.function.params(header).is_empty()))
        });
        if !in_slots && !job.is_much(count) {
            return 0;
        }
        job.timer.time(Pass::Loops, || self.rotator.run(job.function, job.cfg, &mut self.copier));
        self.repair_copies(job);
        count
    }

    /// Unrolls inner loops, and then those that this makes inner.
    fn unroll(&mut self, job: &mut Job) {
        for _ in 0..MAX_ROUNDS {
            if !job.finds_loops(|function, _, cfg| self.unroller.choose(function, cfg)) {
                return;
            }
            job.timer.time(Pass::Loops, || self.unroller.run(job.function, job.cfg, &mut self.copier));
            self.repair_copies(job);
            self.rewrite(job);
            self.settle(job);
        }
    }

    /// Takes stores out of loops: those that fill memory, and then those to a fixed address.
    fn sink_stores(&mut self, job: &mut Job) {
        if job.finds_loops(|function, declarations, cfg| self.filler.choose(function, declarations, cfg)) {
            job.timer.time(Pass::Loops, || self.filler.run(job.function, job.cfg));
            job.analyse_cfg();
            job.analyse_dominators();
            self.rewrite(job);
        }
        if job.finds_loops(|function, declarations, cfg| self.keeper.choose(function, declarations, cfg)) {
            job.timer.time(Pass::Loops, || self.keeper.run(job.function, job.cfg));
            job.analyse_cfg();
            job.analyse_dominators();
            self.rewrite(job);
        }
    }

    /// Makes the analyses and SSA form valid again, after blocks were copied.
    fn repair_copies(&mut self, job: &mut Job) {
        job.analyse_cfg();
        job.analyse_dominators();
        job.timer
            .time(Pass::Simplify, || self.copier.repair(job.function, job.cfg, job.dominators, &mut self.variables));
    }

    /// Says whether an internal function has lost a call, and so may not need compiling.
    fn inline(&mut self, job: &mut Job) -> bool {
        let context = job.context;
        let inlined = job.timer.time(Pass::Inline, || self.inliner.run(job.function, context, job.cfg));
        if inlined.any {
            job.analyse_cfg();
            job.analyse_dominators();
        }
        inlined.internal
    }

    /// Promotes slots and rewrites, given both analyses. It leaves `cfg` valid, and says whether the graph is
    /// likely to need tidying.
    fn rewrite(&mut self, job: &mut Job) -> bool {
        let promoted = job.context.naive
            && job.has_slots()
            && job
                .timer
                .time(Pass::Promote, || self.promoter.run(job.function, job.cfg, job.dominators, &mut self.variables));
        let outcome =
            job.timer.time(Pass::Rewrite, || self.rewriter.run(job.function, job.context, job.cfg, job.dominators));
        if outcome.decided > 0 {
            job.analyse_cfg();
        }
        promoted || job.is_much(outcome.decided)
    }

    /// Tidies the graph and rewrites in turn, until little changes. It takes and leaves a valid `cfg` and no aliases.
    fn settle(&mut self, job: &mut Job) {
        if job.cfg.order.len() == 1 && !job.has_slots() {
            return;
        }
        for _ in 0..MAX_ROUNDS {
            let change = job.timer.time(Pass::Simplify, || {
                self.sweeper.run(job.function, job.cfg);
                let change = self.simplifier.run(job.function, job.cfg, &self.sweeper.uses);
                let present = |block| self.simplifier.keeps(block);
                if self.threader.run(job.function, job.cfg, present, &mut self.copier) {
                    Change::Values
                } else {
                    change
                }
            });
            if change != Change::None {
                job.analyse_cfg();
            }
            if change != Change::Values && !self.can_promote(job) {
                return;
            }
            job.analyse_dominators();
            job.timer.time(Pass::Simplify, || {
                self.copier.repair(job.function, job.cfg, job.dominators, &mut self.variables)
            });
            self.rewrite(job);
        }
    }

    /// Whether some slot does not escape: rewriting may free one whose address was passed around.
    fn can_promote(&mut self, job: &mut Job) -> bool {
        job.has_slots() && job.timer.time(Pass::Promote, || self.promoter.has_work(job.function, job.cfg))
    }

    fn loop_tail_calls(&mut self, job: &mut Job) -> bool {
        let looped = job.context.calls_itself && job.context.shares_no_stack(job.function) && {
            self.sweeper.run(job.function, job.cfg);
            tail::run(job.function, job.context, job.cfg)
        };
        if looped {
            job.analyse_cfg();
            job.analyse_dominators();
        }
        looped
    }
}
