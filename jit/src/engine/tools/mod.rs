//! Telling unwinders, debuggers and profilers about loaded code. None of this runs unless [`Tools`] asks for it.

#[cfg(feature = "debug")]
mod dwarf;
#[cfg(feature = "debug")]
mod gdb;
mod perf;
mod span;
#[cfg(feature = "debug")]
mod unwind;

use std::fmt;
use std::sync::Arc;

pub use self::span::{Span, spans_of};
use super::Engine;
use super::lock::Lock;
use super::unit::Names;
use crate::{Error, ErrorKind, Result, Tools};

/// The compiled function in which an address lies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Its name. A function that was inlined is part of its caller.
    pub function: Arc<str>,
    /// The bytes from its entry to the address.
    pub offset: usize,
    /// What the instruction there was compiled from, if that is known.
    pub line: Option<SourceLine>,
}

/// A line as [`Builder::at`](crate::builder::Builder::at) or a `!dbg` location gave it, or else a line of IR text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// For IR text, it is `<text>` unless [`Compiled::with_file_name`](crate::Compiled::with_file_name) says otherwise.
    pub file: Arc<str>,
    /// Counted from one.
    pub number: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.line {
            Some(SourceLine { file, number }) => write!(f, "{} at {file}:{number}", self.function),
            None => write!(f, "{}+{:#x}", self.function, self.offset),
        }
    }
}

/// What the tools know of one unit. Dropping it makes them forget.
struct Registration {
    names: Arc<Lock<Names>>,
    /// The keys that it has in [`Names::spans`].
    addresses: Vec<usize>,
    #[cfg(feature = "debug")]
    _debugger: Option<gdb::Entry>,
    #[cfg(feature = "debug")]
    _unwinder: Option<unwind::Table>,
}

impl Engine {
    /// The function that holds an address. It knows none unless the engine has [`Tools::LOOKUP`].
    ///
    /// It takes a lock, and so is not for signal handlers.
    pub fn locate(&self, address: *const u8) -> Option<Location> {
        self.0.names.with(|names| {
            let (_, span) = names.spans.range(..=address.addr()).next_back()?;
            let offset = Some(address.addr() - span.address).filter(|&offset| offset < span.size)?;
            let begun = &span.lines[..span.lines.partition_point(|run| run.0 as usize <= offset)];
            Some(Location { function: span.name.clone(), offset, line: begun.last().map(|run| run.1.clone()) })
        })
    }

    /// The compiled frames of this thread's stack, innermost first, each at its call. The host's own frames are left
    /// out. It is an error unless the engine has [`Tools::LOOKUP`] and [`Tools::UNWIND`].
    pub fn backtrace(&self) -> Result<Vec<Location>> {
        let tools = self.options().tools;
        if !tools.contains(Tools::LOOKUP) || !tools.need_frames() {
            return Err(Error::new(ErrorKind::Invalid, "a backtrace needs the tools `LOOKUP` and `UNWIND`"));
        }
        let mut returns = Vec::new();
        while returns.len() == returns.capacity() {
            returns = Vec::with_capacity(4 * returns.len().max(64));
            let room = returns.capacity().try_into().unwrap_or(libc::c_int::MAX);
            // SAFETY: it writes as many addresses as it says, and no more than there is room for.
            unsafe {
                let count = libc::backtrace(returns.as_mut_ptr(), room);
                returns.set_len(count as usize);
            }
        }
        Ok(returns.into_iter().filter_map(|after| self.locate(after.cast::<u8>().wrapping_sub(1))).collect())
    }

    /// Announces code that is executable, in the order of its addresses.
    pub(super) fn announce(&self, mut spans: Vec<Span>) -> Result<Box<dyn Send + Sync>> {
        let tools = self.options().tools;
        if tools.contains(Tools::PERF_MAP) {
            perf::add_to_map(&spans).map_err(|cause| failed("the perf map", cause))?;
        }
        if tools.contains(Tools::JITDUMP) {
            perf::add_to_dump(&spans).map_err(|cause| failed("the jitdump file", cause))?;
        }
        #[cfg(feature = "debug")]
        let _unwinder = tools.need_frames().then(|| unwind::Table::register(&spans)).transpose()?;
        #[cfg(feature = "debug")]
        let _debugger = _unwinder
            .iter()
            .filter(|_| tools.contains(Tools::GDB))
            .find_map(|table| gdb::Entry::register(&spans, table));
        spans.retain(|_| tools.contains(Tools::LOOKUP));
        let addresses = spans.iter().map(|span| span.address).collect();
        self.0.names.with(|names| names.spans.extend(spans.into_iter().map(|span| (span.address, span))));
        Ok(Box::new(Registration {
            names: self.0.names.clone(),
            addresses,
            #[cfg(feature = "debug")]
            _debugger,
            #[cfg(feature = "debug")]
            _unwinder,
        }))
    }
}

fn failed(file: &str, cause: std::io::Error) -> Error {
    Error::new(ErrorKind::System, format_args!("cannot write {file}: {cause}"))
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.names.with(|names| self.addresses.iter().for_each(|address| drop(names.spans.remove(address))));
    }
}

/// A name, with what would end a line or a C string spelt out.
fn printable(name: &str) -> String {
    if !name.contains(char::is_control) {
        return name.into();
    }
    name.chars().map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) }).collect()
}
