//! Loops whose iterations the front end promises to be independent, as `#pragma omp simd` does.
//!
//! `llvm.loop.parallel_accesses` names groups of accesses, and holds only if every access in the loop is in one
//! of them: inlining may have brought in others.

use foldhash::{HashMap, HashSet};

use super::Reader;
use crate::Result;
use crate::cfg::{Cfg, Loop};
use crate::ir::{Block, Op, Value};

pub const PROPERTY: &[u8] = b"llvm.loop.parallel_accesses";

/// The places of the metadata that one function's instructions name.
#[derive(Default)]
pub struct Promises {
    /// Whether the module has such loops at all. Nothing is recorded if it has none.
    pub present: bool,
    /// Where the nodes of the instruction being read start.
    pub first_node: usize,
    accesses: HashMap<Value, u32>,
    latches: Vec<(Block, u32)>,
}

impl Reader<'_> {
    /// Takes note of an attachment of the instruction that has just been read.
    pub(super) fn note_promise(&mut self, name: &[u8], node: u32) {
        let promises = &mut self.promises;
        match name {
            b"llvm.loop" => promises.latches.push((self.block, node)),
            b"llvm.access.group" => {
                let values = (promises.first_node..self.function.nodes.len()).map(Value::new);
                promises.accesses.extend(values.map(|value| (value, node)));
            }
            _ => {}
        }
    }

    /// Marks the headers of the finished function's independent loops.
    pub(super) fn mark_independent_loops(&mut self) -> Result<()> {
        let Promises { accesses, latches, .. } = std::mem::take(&mut self.promises);
        self.promises.present = true;
        let mut cfg = Cfg::default();
        cfg.analyse(&self.function);
        for (latch, node) in latches.into_iter().filter(|&(latch, _)| cfg.reaches(latch)) {
            let headed = |block: Block| Some(cfg.loop_of[block]).filter(|&region| cfg.loops[region].header == block);
            let closed = |&region: &Loop| region != Loop::ROOT && cfg.contains(region, latch);
            let region = self.function.successors(latch).filter_map(headed).find(closed);
            let (Some(region), groups) = (region, self.parallel_groups(node)?) else { continue };
            // With another latch, this may be one of two loops that share a header.
            let header = cfg.loops[region].header;
            let latches = cfg.predecessors(header).iter().filter(|from| cfg.contains(region, from.block));
            let mut independent = !groups.is_empty() && latches.take(2).count() == 1;
            for &block in cfg.blocks(region) {
                for index in 0..if independent { self.function.body(block).len() } else { 0 } {
                    let value = self.function.body(block)[index];
                    let node = self.function.nodes[value];
                    if node.op == Op::Load || node.has_effect() {
                        let own = accesses.get(&value).map(|&place| self.access_groups(place)).transpose()?;
                        independent &= own.into_iter().flatten().any(|group| groups.contains(&group));
                    }
                }
                self.spend(1 + self.function.body(block).len() / 4)?;
            }
            self.function.blocks[header].independent = independent;
        }
        Ok(())
    }

    /// The groups that a loop's properties declare parallel.
    fn parallel_groups(&mut self, node: u32) -> Result<HashSet<u32>> {
        let mut groups = HashSet::default();
        for property in self.tuple(node)?.into_iter().flat_map(|tuple| tuple.nodes) {
            let property = self.tuple(property)?.filter(|tuple| tuple.is_tagged(PROPERTY));
            groups.extend(property.into_iter().flat_map(|tuple| tuple.nodes).filter_map(|node| self.definition(node)));
        }
        Ok(groups)
    }

    /// The groups of an access, which names one or a list of them.
    fn access_groups(&mut self, node: u32) -> Result<Vec<u32>> {
        let listed = self.tuple(node)?.into_iter().flat_map(|tuple| tuple.nodes);
        Ok(listed.chain([node]).filter_map(|node| self.definition(node)).collect())
    }
}
