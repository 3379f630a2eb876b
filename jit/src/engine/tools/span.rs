//! The pieces of loaded code, as every tool is told of them.
//!
//! Stubs and shared routines are among them, so that a profile names them and a debugger can step over a call.

use std::sync::Arc;

use foldhash::HashMap;
use rvjit_abi::Register;
use rvjit_rt::canary::{Routine, Routines};

use super::SourceLine;
use crate::emit::{Extent, Section};
use crate::engine::link::{Part, Placed};
use crate::engine::memory::{Area, Unsealed};
use crate::frame::Unwind;
use crate::ir::Definition;
use crate::order::Order;

/// A function or the like at its final address.
#[cfg_attr(not(feature = "debug"), expect(dead_code, reason = "only unwind tables describe frames"))]
pub struct Span {
    pub name: Arc<str>,
    pub address: usize,
    pub size: usize,
    /// The offset at which each line's run of code starts, in order. The first is zero.
    pub lines: Vec<(u32, SourceLine)>,
    /// Unless it was compiled without.
    pub unwind: Option<Unwind>,
    /// Holds the return address on entry.
    pub link: Register,
}

impl Span {
    /// Code that has no frame and no source.
    pub fn bare(name: impl Into<Arc<str>>, address: usize, size: usize) -> Self {
        let unwind = Some(Unwind { size: 0, anchor: None, saved: Vec::new(), stages: Vec::new() });
        Self { name: name.into(), address, size, lines: Vec::new(), unwind, link: Register::RA }
    }
}

/// The pieces of a batch that are not empty, in the order of their addresses.
pub fn spans_of(parts: &[Part], places: &[Placed], memory: &Unsealed) -> Vec<Span> {
    let mut spans = Vec::new();
    for (part @ Part { module, image, .. }, placed) in parts.iter().zip(places) {
        let start = |extent: Extent| placed.start(Section::Text, memory) + extent.address.offset as usize;
        let unwinds: HashMap<_, _> = image.unwinds.iter().map(|(symbol, unwind)| (*symbol, unwind)).collect();
        for (symbol, data) in module.declarations.symbols.iter_enumerated() {
            if let (Definition::Function(_), Some(extent)) = (&data.definition, image.symbols[symbol]) {
                let (lines, unwind) = (lines_of(part, extent), unwinds.get(&symbol).map(|&unwind| unwind.clone()));
                spans.push(Span {
                    lines,
                    unwind,
                    ..Span::bare(data.name.clone(), start(extent), extent.size as usize)
                });
            }
        }
        if let Some(routines) = image.routines {
            // Those from `Fail` on keep no link to their caller.
            let [first, end] = [Routine::Fill, Routine::Fail].map(|routine| Routines::get().entry(routine) as usize);
            spans.push(Span {
                link: Register::T0,
                ..Span::bare("rvjit.canaries", start(routines) + first, end - first)
            });
        }
        spans.push(Span::bare("rvjit.stubs", memory.start(Area::Code) + placed.stubs.start, placed.stubs.len()));
    }
    spans.retain(|span| span.size > 0);
    spans.order_by_key(|span| span.address);
    spans
}

fn lines_of(Part { module, image, .. }: &Part, function: Extent) -> Vec<(u32, SourceLine)> {
    let start = function.address.offset;
    let [first, end] = [start, start + function.size].map(|offset| image.lines.partition_point(|run| run.0 < offset));
    let runs = image.lines[first..end].iter().map(|&(offset, line)| {
        let (file, number) = module.declarations.lines.get(line);
        (offset - start, SourceLine { file: if file.is_empty() { "<text>".into() } else { file.clone() }, number })
    });
    runs.collect()
}
