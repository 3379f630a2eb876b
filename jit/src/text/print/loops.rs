//! The metadata that says which loops have independent iterations.
//!
//! Loop `n` has the nodes from `3 * n + 1` on: its list of properties, the group of its accesses, and the promise.

use std::cell::Cell;
use std::fmt::{self, Write};

use foldhash::HashMap;

use super::prepare::{Prepared, stores_varargs};
use crate::ir::{Block, ExitKind, Flags, Op, Value};
use crate::text::parallel::PROPERTY;

/// The number of the loop that each latch and each access belongs to.
#[derive(Default)]
pub struct Promises {
    latches: HashMap<Block, u32>,
    accesses: HashMap<Value, u32>,
}

impl Promises {
    /// Numbers a function's loops from `count` on. Only inner loops that can be vectorised gain by the promise, and
    /// it does not cover calls or atomics as LLVM's would.
    pub fn new(Prepared { function, cfg, .. }: &Prepared, count: &Cell<u32>) -> Self {
        let mut promises = Self::default();
        for (region, data) in cfg.loops.iter_enumerated().skip(1) {
            let blocks = cfg.blocks(region);
            if !function.blocks[data.header].independent || blocks.iter().any(|&block| cfg.loop_of[block] != region) {
                continue;
            }
            let latches = cfg.predecessors(data.header).iter().filter(|from| cfg.contains(region, from.block));
            let [latch] = latches.map(|from| from.block).collect::<Vec<_>>()[..] else { continue };
            let body = blocks.iter().flat_map(|&block| function.body(block));
            let accesses: Vec<_> = body.filter(|&&value| !function.nodes[value].op.is_pure()).collect();
            let is_plain = |&&value: &&Value| {
                let node = &function.nodes[value];
                matches!(node.op, Op::Load | Op::Store)
                    && !node.flags.contains(Flags::VOLATILE)
                    && !stores_varargs(function, node)
            };
            let branches = matches!(function.blocks[latch].exit.kind, ExitKind::Jump | ExitKind::Branch);
            if data.natural && branches && accesses.iter().all(is_plain) {
                let number = count.replace(count.get() + 1);
                promises.latches.insert(latch, number);
                promises.accesses.extend(accesses.into_iter().map(|&access| (access, number)));
            }
        }
        promises
    }

    /// The attachment of a block's terminator, if it needs one.
    pub fn of_latch(&self, block: Block) -> String {
        self.latches.get(&block).map(|number| format!(", !llvm.loop !{}", 3 * number + 1)).unwrap_or_default()
    }

    /// The same for a load or a store.
    pub fn of_access(&self, access: Value) -> String {
        self.accesses.get(&access).map(|number| format!(", !llvm.access.group !{}", 3 * number + 2)).unwrap_or_default()
    }
}

/// Defines the nodes of this many loops.
pub fn write_metadata(out: &mut impl Write, count: u32) -> fmt::Result {
    (0..count).map(|number| [1, 2, 3].map(|index| 3 * number + index)).try_for_each(|[own, group, promise]| {
        writeln!(out, "!{own} = distinct !{{!{own}, !{promise}}}\n!{group} = distinct !{{}}")?;
        writeln!(out, "!{promise} = !{{!\"{}\", !{group}}}", PROPERTY.escape_ascii())
    })
}
