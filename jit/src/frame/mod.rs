//! Frame layout: where each buffer, spill and saved register lies, and the canaries between them.
//!
//! From `sp` upwards a frame holds outgoing arguments, saved registers, spills, the flags of deferred canaries, the
//! slots without a canary, the buffers with their canaries, the frame record and the variadic registers. An
//! overflow runs upwards, away from what the function still relies on, and crosses a canary before anything else.
//! What is used most is lowest, where compressed instructions reach it. Dynamic allocations go between the outgoing
//! arguments and the rest.

mod canary;
mod expand;
mod guard;
mod layout;
mod survey;
mod unwind;
mod vector;

pub use canary::CanaryMode;
pub use layout::{Guard, Layout};
#[cfg(feature = "debug")]
pub use unwind::Stage;
pub use unwind::{Stages, Unwind};

use rvjit_abi::Cpu;

use self::expand::Expander;
use crate::Result;
use crate::ir::{Declarations, Function};
use crate::machine::{Assembly, Inst};

/// The pass that gives a function its frame.
#[derive(Debug, Default)]
pub struct Frame {
    /// Of the last function.
    pub layout: Layout,
    spare: Vec<Inst>,
}

impl Frame {
    /// Leaves `assembly` with no place in the frame, and no pseudo-instruction but labels.
    pub fn run(
        &mut self,
        assembly: &mut Assembly,
        function: &Function,
        declarations: &Declarations,
        mode: CanaryMode,
        cpu: Cpu,
    ) -> Result<()> {
        let symbol = &declarations.symbols[function.symbol];
        self.layout
            .compute(assembly, function, mode.for_function(symbol.attributes))
            .map_err(|error| error.in_function(&symbol.name).at(symbol.origin))?;
        std::mem::swap(&mut assembly.insts, &mut self.spare);
        Expander::new(&self.layout, function, &symbol.name, cpu, assembly).expand(&self.spare);
        Ok(())
    }
}
