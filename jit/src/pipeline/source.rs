//! From text to the compiler, and from the compiler's errors back to the text.

use std::time::{Duration, Instant};
use std::{fmt, io};

use super::{Compiled, Driver, Emit, Options};
use crate::cfg::{Cfg, Dominators};
use crate::error::Fault;
use crate::ir;
use crate::timer::{Pass, Timer};
use crate::verify::Verifier;
use crate::{Error, ErrorKind, Result, text};

/// A module of LLVM IR text that has been read, to be written in another form as `rvjit compile` does. It works on
/// any host.
///
/// ```
/// use rvjit::{Emit, Options, Source};
///
/// let mut listing = Vec::new();
/// Source::read("define i32 @answer() { ret i32 42 }")?.write(Emit::Asm, &Options::default(), &mut listing)??;
/// assert!(String::from_utf8(listing)?.contains("a0, 42"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Source<'text> {
    text: &'text [u8],
    module: ir::Module,
    reading: Duration,
    timed: bool,
}

/// Where the time of [`Source::write`] went. It is empty unless the source was [`timed`](Source::timed).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timings {
    /// The name and time of each pass that ran, from `read` to `write`, summed over all threads. The passes between
    /// those two may change in any release.
    pub passes: Vec<(&'static str, Duration)>,
    /// How many IR instructions were read.
    pub instructions: usize,
}

impl<'text> Source<'text> {
    /// Reads a module. The text is looked at again only to place an error.
    pub fn read(text: &'text (impl AsRef<[u8]> + ?Sized)) -> Result<Self> {
        let (text, start) = (text.as_ref(), Instant::now());
        let module = Timer::default().time(Pass::Read, || text::read(text)).map_err(|error| error.in_text(text))?;
        Ok(Self { text, module, reading: start.elapsed(), timed: false })
    }

    /// Says whether each pass is to be timed, which it is not by default.
    #[must_use]
    pub fn timed(self, timed: bool) -> Self {
        Self { timed, ..self }
    }

    /// Compiles the whole module, and only then writes it. The inner result is that of writing.
    pub fn write(mut self, form: Emit, options: &Options, out: &mut dyn io::Write) -> Result<io::Result<Timings>> {
        let (mut driver, mut timings) = (Driver::default(), Timings::default());
        if self.timed {
            *driver.timer() = Timer::new(true);
            timings.passes.push((Pass::Read.name(), self.reading));
            let blocks = self.module.functions.iter().flat_map(|function| &function.blocks);
            timings.instructions = blocks.map(|block| (block.params.len + block.body.len + 1) as usize).sum();
        }
        let written = driver.emit(&mut self.module, options, form, out).map_err(|error| locate(error, self.text))?;
        timings.passes.extend(driver.timer().totals().map(|(pass, time)| (pass.name(), time)));
        Ok(written.map(|()| timings))
    }

    /// Reads a module, with its lines if a tool wants them, and compiles it for an engine.
    pub(super) fn compile(text: &[u8], options: &Options) -> Result<Compiled> {
        let read = if options.tools().need_lines() { text::read_with_lines } else { text::read };
        let module = Timer::default().time(Pass::Read, || read(text)).map_err(|error| error.in_text(text))?;
        Driver::default().compile(module, options).map_err(|error| locate(error, text))
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Source").field("bytes", &self.text.len()).finish_non_exhaustive()
    }
}

/// Gives an error its line. Only an invalid module pays for knowing where each instruction stands: it is read again.
fn locate(error: Error, text: &[u8]) -> Error {
    let first_fault = || {
        let (module, positions) = text::read_with_positions(text).ok()?;
        let (mut verifier, mut cfg, mut dominators) = (Verifier::default(), Cfg::default(), Dominators::default());
        module.functions.iter().zip(&positions).find_map(|(function, positions)| {
            let fault = verifier.check(function, &module.declarations, &mut cfg, &mut dominators).err()?;
            let Fault { block, node, .. } = fault;
            let offset = positions.nodes.get(node).or(positions.exits.get(block)).copied();
            let symbol = &module.declarations.symbols[function.symbol];
            Some(Error::from(fault).in_function(&symbol.name).at(offset).at(symbol.origin))
        })
    };
    (error.kind() == ErrorKind::Invalid).then(first_fault).flatten().unwrap_or(error).in_text(text)
}
