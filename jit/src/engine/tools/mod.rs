//! Telling unwinders, debuggers and profilers about loaded code. None of this runs unless [`Tools`] asks for it.

#[cfg(feature = "debug")]
mod gdb;
mod perf;
#[cfg(feature = "debug")]
mod unwind;

use std::sync::Arc;

use super::Engine;
use super::lock::Lock;
use super::unit::Names;
use crate::frame::Unwind;
use crate::{Error, ErrorKind, Result, Tools};

/// The compiled function in which an address lies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// Its name. A function that was inlined is part of its caller.
    pub function: Arc<str>,
    /// The bytes from its entry to the address.
    pub offset: usize,
    /// The byte offset of its definition, if it was read from text.
    pub origin: Option<usize>,
}

/// A function at its final address.
#[derive(Clone)]
pub struct Span {
    pub name: Arc<str>,
    pub origin: Option<u32>,
    pub address: usize,
    pub size: usize,
}

/// What the tools know of one unit. Dropping it makes them forget.
pub struct Registration {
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
        let span = self.0.names.with(|names| Some(names.spans.range(..=address.addr()).next_back()?.1.clone()))?;
        let (offset, origin) = (address.addr() - span.address, span.origin.map(|origin| origin as usize));
        (offset < span.size).then_some(Location { function: span.name, offset, origin })
    }

    /// Announces functions that are executable, in the order of their addresses.
    pub(super) fn announce(&self, functions: &[(Span, Option<&Unwind>)]) -> Result<Registration> {
        let (tools, spans) = (self.options().tools, functions.iter().map(|(span, _)| span));
        if tools.contains(Tools::PERF_MAP) {
            perf::add_to_map(spans.clone()).map_err(|cause| failed("the perf map", cause))?;
        }
        if tools.contains(Tools::JITDUMP) {
            perf::add_to_dump(spans.clone()).map_err(|cause| failed("the jitdump file", cause))?;
        }
        #[cfg(feature = "debug")]
        let unwinder = tools.need_frames().then(|| unwind::Table::register(functions)).transpose()?;
        let spans = spans.filter(|span| span.size > 0 && tools.contains(Tools::LOOKUP));
        self.0.names.with(|names| names.spans.extend(spans.clone().map(|span| (span.address, span.clone()))));
        Ok(Registration {
            names: self.0.names.clone(),
            addresses: spans.map(|span| span.address).collect(),
            #[cfg(feature = "debug")]
            _debugger: unwinder
                .as_ref()
                .filter(|_| tools.contains(Tools::GDB))
                .and_then(|table| gdb::Entry::register(functions, table)),
            #[cfg(feature = "debug")]
            _unwinder: unwinder,
        })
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

impl Span {
    /// Its name, with what would end a line or a C string spelt out.
    fn printable_name(&self) -> String {
        self.name.chars().map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) }).collect()
    }
}
