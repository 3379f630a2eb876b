//! What a loop shares with the rest of its function. Finding out takes a walk over all of it, so that is done only
//! for a function with a loop that gets far enough to ask.

use index_vec::IndexVec;

use crate::cfg::{Cfg, Loop};
use crate::index::Table;
use crate::ir::{Attributes, Block, Declarations, Function, Node, Op, Slot, Value};
use crate::opt::edit::{callee, for_exit_operands};

#[derive(Default)]
pub struct Escapes {
    /// Whether a value of each loop is used outside it. It is empty before the walk.
    values: IndexVec<Loop, bool>,
    /// The first place in `Cfg::order` at which each slot's address is used for more than a load or a store.
    slots: IndexVec<Slot, u32>,
    resumes: Option<bool>,
}

impl Escapes {
    pub fn forget(&mut self) {
        self.values.clear();
        self.resumes = None;
    }

    /// Whether the function uses a value of an innermost loop after it.
    pub fn has_results(&mut self, function: &Function, declarations: &Declarations, cfg: &Cfg, region: Loop) -> bool {
        self.find(function, declarations, cfg);
        self.values[region]
    }

    /// Whether a pointer that a loop is given can point into a slot.
    pub fn is_exposed(
        &mut self,
        function: &Function,
        declarations: &Declarations,
        cfg: &Cfg,
        slot: Slot,
        mut region: Loop,
    ) -> bool {
        self.find(function, declarations, cfg);
        while cfg.loops[region].parent != Loop::ROOT {
            region = cfg.loops[region].parent;
        }
        // A function like `setjmp` comes back along an edge that is not in the graph.
        let resumes = |node: &Node| {
            node.op == Op::Symbol
                && declarations
                    .symbols
                    .get(node.symbol())
                    .is_some_and(|symbol| symbol.attributes.contains(Attributes::RETURNS_TWICE))
        };
        *self.resumes.get_or_insert_with(|| function.nodes.iter().any(resumes))
            || (self.slots[slot] as usize) < cfg.loops[region].blocks.range().end
    }

    /// Blocks newer than `cfg` only repeat what the loops that they serve do.
    fn find(&mut self, function: &Function, declarations: &Declarations, cfg: &Cfg) {
        if !self.values.is_empty() {
            return;
        }
        self.values.reset(cfg.loops.len(), false);
        self.slots.reset(function.slots.len(), u32::MAX);
        for (block, data) in
            function.blocks.iter_enumerated().filter(|(block, _)| cfg.positions.get(*block) != Some(&u32::MAX))
        {
            let position = cfg.positions.get(block).copied().unwrap_or(u32::MAX);
            let mut note = |value: Value, user: Block, is_accessed: bool| match cfg.loop_of.get(function.homes[value]) {
                Some(home) => self.values[*home] |= cfg.loop_of.get(user) != Some(home),
                None if function.nodes[value].op == Op::Slot && !is_accessed => {
                    let first = &mut self.slots[function.nodes[value].slot()];
                    *first = position.min(*first);
                }
                None => {}
            };
            for &user in function.body(block) {
                let is_access = matches!(function.nodes[user].op, Op::Load | Op::Store);
                let is_lent = hands_out_bounds(function, declarations, user);
                for (index, &value) in function.operands(user).iter().enumerate() {
                    note(value, block, is_lent || is_access && index == 0);
                }
            }
            for_exit_operands(function, block, |value| note(value, block, false));
            for edge in data.exit.edges() {
                function.args(edge).iter().for_each(|&value| note(value, function.edges[edge].target, false));
            }
        }
    }
}

/// Whether `user` asks the OpenMP runtime for a loop's bounds. It writes them through pointers that it does not keep.
fn hands_out_bounds(function: &Function, declarations: &Declarations, user: Value) -> bool {
    let symbol = (function.nodes[user].op == Op::Call).then(|| callee(function, user)).flatten();
    symbol.and_then(|symbol| declarations.symbols.get(symbol)).is_some_and(|symbol| {
        symbol.may_be_builtin()
            && ["__kmpc_for_static_init_", "__kmpc_dispatch_next_"].iter().any(|entry| symbol.name.starts_with(entry))
    })
}
