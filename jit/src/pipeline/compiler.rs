//! One function through all the passes.

use tracing::debug_span;

use super::{Options, Product, checks};
use crate::cfg::{Cfg, Dominators};
use crate::emit::{Code, Encoder, Listing, Runs};
use crate::frame::{Frame, Stages};
use crate::ir::{Block, Declarations, Function};
use crate::layout::Layout;
use crate::lower::Lowering;
use crate::machine::{Assembly, Routine};
use crate::opt::{Callees, Optimiser, Summary};
use crate::regalloc::{self, Allocation, Allocator, Liveness};
use crate::schedule::Scheduler;
use crate::select::Selection;
use crate::timer::{Pass, Timer};
use crate::verify::Verifier;
use crate::{Cpu, Error, Result};

/// What the functions of a module are compiled against.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub declarations: &'a Declarations,
    pub callees: &'a Callees,
    pub options: &'a Options,
}

/// The passes, and what each hands to the next. All keep their buffers, so that a warm compiler allocates nothing.
#[derive(Default)]
pub struct Compiler {
    verifier: Verifier,
    cfg: Cfg,
    dominators: Dominators,
    optimiser: Optimiser,
    lowering: Lowering,
    selection: Selection,
    routine: Routine,
    scheduler: Scheduler,
    liveness: Liveness,
    allocator: Allocator,
    allocation: Allocation,
    layout: Layout,
    assembly: Assembly,
    stages: Stages,
    frame: Frame,
    runs: Runs,
    encoder: Encoder,
    pub timer: Timer,
}

impl Compiler {
    pub fn new(timer: Timer) -> Self {
        Self { timer, ..Self::default() }
    }

    /// The first half: from any function to one that is valid and optimised, and that its callers may inline.
    pub fn optimise(&mut self, function: &mut Function, context: Context) -> Result<Summary> {
        let _span = debug_span!("optimise", function = context.name(function)).entered();
        self.verify(function, context)?;
        let Self { optimiser, cfg, dominators, timer, .. } = self;
        let summary = optimiser.run(function, context.declarations, context.callees, cfg, dominators, timer);
        self.check_optimised(function, context).map(|()| summary)
    }

    /// The second half, for the function that was optimised or resumed last.
    pub fn generate(
        &mut self,
        function: &mut Function,
        context: Context,
        product: &mut Product,
        code: &mut Code,
    ) -> Result<()> {
        let _span = debug_span!("generate", function = context.name(function)).entered();
        // LLVM IR has no words for vector instructions.
        let cpu = if matches!(product, Product::Ir) { context.options.cpu - Cpu::V } else { context.options.cpu };
        self.optimiser.finish(function, context.declarations, cpu, &mut self.cfg, &mut self.timer);
        self.check_optimised(function, context)?;
        checks::size(function)?;
        match product {
            Product::Ir => Ok(()),
            Product::Shown(show) => show(self, function, context),
            Product::Code => self.assemble(function, context).and_then(|()| self.encode(function, context, code)),
            Product::Image(image) => {
                self.assemble(function, context)?;
                self.encode(function, context, code)?;
                self.timer.time(Pass::Link, || image.add(code))
            }
        }
    }

    /// From optimised IR to instructions on real registers, in their final order and with a frame.
    fn assemble(&mut self, function: &mut Function, Context { declarations, options, .. }: Context) -> Result<()> {
        let Self { cfg, routine, liveness, allocation, assembly, timer, .. } = self;
        timer.time(Pass::Lower, || self.lowering.run(function, cfg));
        timer.time(Pass::Select, || self.selection.run(function, declarations, cfg, options.cpu, routine));
        checks::reserve_context(routine, options)?;
        timer.time(Pass::Schedule, || self.scheduler.run(routine));
        timer.time(Pass::Liveness, || liveness.analyse(routine));
        timer.time(Pass::Allocate, || self.allocator.run(routine, liveness, allocation));
        if options.checks() {
            let verdict = timer.time(Pass::Check, || regalloc::check(routine, liveness, allocation));
            verdict.map_err(|fault| checks::wrong("register allocation", fault))?;
        }
        timer.time(Pass::Layout, || self.layout.run(routine, allocation, assembly));
        if options.tools().need_frames() {
            timer.time(Pass::Frame, || self.stages.mark(assembly));
        }
        timer.time(Pass::Frame, || self.frame.run(assembly, function, declarations, options.canaries, options.cpu))?;
        if options.checks() {
            let verdict = timer.time(Pass::Check, || checks::extensions(assembly, options.cpu));
            verdict.map_err(|fault| checks::wrong("selection", fault))?;
        }
        Ok(())
    }

    /// From those instructions to bytes, with what the tools need to know of them.
    fn encode(&mut self, function: &Function, context: Context, code: &mut Code) -> Result<()> {
        let Self { assembly, frame, stages, runs, encoder, timer, .. } = self;
        let has_lines = context.options.tools().need_lines() && !function.lines.is_empty();
        if has_lines {
            timer.time(Pass::Emit, || runs.mark(assembly));
        }
        timer.time(Pass::Emit, || encoder.run(assembly, function.symbol, context.declarations, code))?;
        let (offset_of, unwinds) = (|label| encoder.offset_of(label), context.options.tools().need_frames());
        code.unwind = unwinds.then(|| stages.finish(&frame.layout, &code.bytes, offset_of).into());
        code.lines.clear();
        if has_lines {
            code.lines.extend(runs.finish(function.blocks[Block::ENTRY].exit.line, offset_of));
        }
        Ok(())
    }

    /// Goes as far as selection, and writes its outcome as a Graphviz subgraph.
    pub fn draw(&mut self, function: &mut Function, context: Context, out: &mut String) -> Result<()> {
        self.lowering.run(function, &mut self.cfg);
        self.selection.record_tiles();
        self.selection.run(function, context.declarations, &self.cfg, context.options.cpu, &mut self.routine);
        self.selection.draw(function, context.declarations, &self.routine, out).expect("a string takes any text");
        Ok(())
    }

    pub fn list(&mut self, function: &mut Function, context: Context, listing: &mut Listing) -> Result<()> {
        self.assemble(function, context)?;
        self.timer.time(Pass::Write, || listing.add(&self.assembly, &self.frame, function, context.declarations));
        Ok(())
    }

    pub fn verify(&mut self, function: &Function, context: Context) -> Result<()> {
        let Self { verifier, cfg, dominators, timer, .. } = self;
        checks::size(function)?;
        Ok(timer.time(Pass::Verify, || verifier.check(function, context.declarations, cfg, dominators))?)
    }

    fn check_optimised(&mut self, function: &Function, context: Context) -> Result<()> {
        if !context.options.checks() {
            return Ok(());
        }
        let Self { verifier, cfg, dominators, timer, .. } = self;
        let verdict = timer.time(Pass::Check, || verifier.check(function, context.declarations, cfg, dominators));
        verdict.map_err(|fault| checks::wrong("optimisation", fault.message))
    }

    /// Takes up a function that was optimised earlier.
    pub fn resume(&mut self, function: &Function) {
        self.timer.time(Pass::Cfg, || self.cfg.analyse(function));
    }
}

impl Context<'_> {
    pub fn name(&self, function: &Function) -> &str {
        &self.declarations.symbols[function.symbol].name
    }

    /// Names the function that an error arose in.
    pub fn blame(&self, function: &Function, error: Error) -> Error {
        error.in_function(self.name(function)).at(self.declarations.symbols[function.symbol].origin)
    }
}
