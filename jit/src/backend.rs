//! From optimised IR to instructions on real registers, in their final order.

use std::fmt;

use rvjit_abi::{CONTEXT_REGISTER, Cpu};

use crate::cfg::Cfg;
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Declarations, Function};
use crate::layout::Layout;
use crate::lower::Lowering;
use crate::machine::{Assembly, Routine};
use crate::pipeline::{Options, Pass, Timer};
use crate::regalloc::{self, Allocation, Allocator, Liveness};
use crate::schedule::Scheduler;
use crate::select::Selection;

#[derive(Default)]
pub struct Backend {
    lowering: Lowering,
    selection: Selection,
    scheduler: Scheduler,
    routine: Routine,
    liveness: Liveness,
    allocator: Allocator,
    allocation: Allocation,
    layout: Layout,
    assembly: Assembly,
}

impl Backend {
    /// Takes a verified function in which no operand is an alias.
    pub fn run(
        &mut self,
        function: &mut Function,
        declarations: &Declarations,
        cfg: &mut Cfg,
        options: &Options,
        timer: &mut Timer,
    ) -> Result<&mut Assembly> {
        let Self { lowering, selection, scheduler, routine, liveness, allocator, allocation, layout, assembly } = self;
        timer.time(Pass::Lower, || lowering.run(function, cfg));
        timer.time(Pass::Select, || selection.run(function, declarations, cfg, options.cpu, routine));
        if options.pin_context {
            routine.reserved.insert(CONTEXT_REGISTER);
        } else if routine.reserved.contains(CONTEXT_REGISTER) {
            return Err(Error::new(
                ErrorKind::Invalid,
                "the code uses the context, which needs the option `pin_context`",
            ));
        }
        timer.time(Pass::Schedule, || scheduler.run(routine));
        timer.time(Pass::Liveness, || liveness.analyse(routine));
        timer.time(Pass::Allocate, || allocator.run(routine, liveness, allocation));
        if options.check {
            let verdict = timer.time(Pass::Check, || regalloc::check(routine, liveness, allocation));
            verdict
                .map_err(|fault| Error::new(ErrorKind::System, format_args!("wrong register allocation {fault}")))?;
        }
        timer.time(Pass::Layout, || layout.run(routine, allocation, assembly));
        Ok(assembly)
    }

    /// Goes as far as selection, and writes its outcome as a Graphviz subgraph.
    pub fn draw(
        &mut self,
        function: &mut Function,
        declarations: &Declarations,
        cfg: &mut Cfg,
        cpu: Cpu,
        out: &mut impl fmt::Write,
    ) -> fmt::Result {
        self.lowering.run(function, cfg);
        self.selection.record_tiles();
        self.selection.run(function, declarations, cfg, cpu, &mut self.routine);
        self.selection.draw(function, declarations, &self.routine, out)
    }
}
