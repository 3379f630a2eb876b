//! What the pipeline refuses between its passes, and what `Options::check` makes sure of.

use std::fmt::Display;

use rvjit_abi::CONTEXT_REGISTER;

use super::Options;
use crate::ir::Function;
use crate::machine::{Assembly, Routine};
use crate::{Cpu, Error, ErrorKind, Result};

/// The most values, blocks or edges in one function.
const MAX_FUNCTION_SIZE: usize = 1 << 24;

pub fn size(function: &Function) -> Result<()> {
    if function.nodes.len().max(function.blocks.len()).max(function.edges.len()) > MAX_FUNCTION_SIZE {
        let message = format_args!("a function may have at most {MAX_FUNCTION_SIZE} values, blocks and edges");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}

/// Keeps the context's register from the allocator if it is pinned, and otherwise refuses code that reads it.
pub fn reserve_context(routine: &mut Routine, options: &Options) -> Result<()> {
    if options.pin_context {
        routine.reserved.insert(CONTEXT_REGISTER);
    } else if routine.reserved.contains(CONTEXT_REGISTER) {
        return Err(Error::new(ErrorKind::Invalid, "the code uses the context, which needs the option `pin_context`"));
    }
    Ok(())
}

pub fn extensions(assembly: &Assembly, cpu: Cpu) -> Result<(), String> {
    let foreign = assembly.insts.iter().find(|inst| !cpu.contains(inst.op.needs()));
    foreign.map_or(Ok(()), |inst| Err(format!("{cpu} lacks {}", inst.op.mnemonic())))
}

/// The error for a fault in one of our own `stage`s.
pub fn wrong(stage: &str, fault: impl Display) -> Error {
    Error::new(ErrorKind::System, format_args!("wrong {stage}: {fault}"))
}
