//! One function through all the passes.

use tracing::debug_span;

use super::{Options, Pass, Product, Timer};
use crate::backend::Backend;
use crate::cfg::{Cfg, Dominators};
use crate::emit::{Code, Encoder, Runs};
use crate::frame::{Frame, Stages};
use crate::ir::{Block, Declarations, Function, Verifier};
use crate::machine::Assembly;
use crate::opt::{Callees, Optimiser, Summary};
use crate::{Cpu, Error, ErrorKind, Result};

/// The most values, blocks or edges in one function.
const MAX_FUNCTION_SIZE: usize = 1 << 24;

/// What the functions of a module are compiled against.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub declarations: &'a Declarations,
    pub callees: &'a Callees,
    pub options: &'a Options,
}

/// The passes. Each keeps its buffers, so that a warm compiler allocates nothing.
#[derive(Default)]
pub struct Compiler {
    verifier: Verifier,
    cfg: Cfg,
    dominators: Dominators,
    optimiser: Optimiser,
    backend: Backend,
    frame: Frame,
    stages: Stages,
    runs: Runs,
    encoder: Encoder,
    pub timer: Timer,
}

impl Compiler {
    pub fn new(timer: Timer) -> Self {
        Self { timer, ..Self::default() }
    }

    /// The first half: from any function to one that is valid and optimised.
    pub fn optimise(&mut self, function: &mut Function, context: Context) -> Result<Summary> {
        let _span = debug_span!("optimise", function = context.name(function)).entered();
        self.verify(function, context)?;
        let Self { optimiser, cfg, dominators, timer, .. } = self;
        let summary = optimiser.run(function, context.declarations, context.callees, cfg, dominators, timer);
        self.check_optimised(function, context)?;
        Ok(summary)
    }

    fn check_optimised(&mut self, function: &Function, context: Context) -> Result<()> {
        if !context.options.check {
            return Ok(());
        }
        let Self { verifier, cfg, dominators, timer, .. } = self;
        let verdict = timer.time(Pass::Check, || verifier.check(function, context.declarations, cfg, dominators));
        verdict.map_err(|fault| Error::new(ErrorKind::System, format_args!("wrong optimisation: {}", fault.message)))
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
        let (Self { cfg, backend, frame, stages, runs, encoder, timer, .. }, Context { declarations, options, .. }) =
            (self, context);
        check_size(function)?;
        match product {
            Product::Ir => return Ok(()),
            Product::Graphs(out) => {
                backend.draw(function, declarations, cfg, options.cpu, out).expect("a string takes any text");
                return Ok(());
            }
            _ => {}
        }

        let assembly = backend.run(function, declarations, cfg, options, timer)?;
        let unwinds = options.tools.need_frames();
        if unwinds {
            timer.time(Pass::Frame, || stages.mark(assembly));
        }
        timer.time(Pass::Frame, || frame.run(assembly, function, declarations, options.canaries))?;
        if options.check {
            timer.time(Pass::Check, || check_extensions(assembly, options.cpu))?;
        }
        if let Product::Listing(listing) = product {
            timer.time(Pass::Write, || listing.add(assembly, frame, function, declarations));
            return Ok(());
        }

        let has_lines = !function.lines.is_empty();
        if has_lines {
            timer.time(Pass::Emit, || runs.mark(assembly));
        }
        timer.time(Pass::Emit, || encoder.run(assembly, function.symbol, declarations, code))?;
        code.unwind =
            unwinds.then(|| stages.finish(&frame.layout, &code.bytes, |label| encoder.offset_of(label)).into());
        code.lines.clear();
        if has_lines {
            code.lines.extend(runs.finish(function.blocks[Block::ENTRY].exit.line, |label| encoder.offset_of(label)));
        }
        if let Product::Image(image) = product {
            timer.time(Pass::Link, || image.add(code))?;
        }
        Ok(())
    }

    pub fn verify(&mut self, function: &Function, context: Context) -> Result<()> {
        let Self { verifier, cfg, dominators, timer, .. } = self;
        check_size(function)?;
        Ok(timer.time(Pass::Verify, || verifier.check(function, context.declarations, cfg, dominators))?)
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

fn check_size(function: &Function) -> Result<()> {
    if function.nodes.len().max(function.blocks.len()).max(function.edges.len()) > MAX_FUNCTION_SIZE {
        let message = format_args!("a function may have at most {MAX_FUNCTION_SIZE} values, blocks and edges");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

fn check_extensions(assembly: &Assembly, cpu: Cpu) -> Result<()> {
    match assembly.insts.iter().find(|inst| !cpu.contains(inst.op.needs())) {
        Some(inst) => Err(Error::new(ErrorKind::System, format_args!("{cpu} lacks {}", inst.op.mnemonic()))),
        None => Ok(()),
    }
}
