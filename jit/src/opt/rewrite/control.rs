//! The two ends of a block: which edges still enter it, which parameters it needs, and where it leads.

use super::Walk;
use crate::ir::{Block, ExitKind};
use crate::opt::edit::{chosen_edge, jump, resolve, resolve_list, retain_params};

impl Walk<'_> {
    /// Prepares to visit the current block, unless nothing reaches it any more.
    #[inline]
    pub(super) fn enter(&mut self) -> bool {
        let &[from] = self.cfg.predecessors(self.block) else { return self.enter_join() };
        if !self.tables.live[from.block]
            || !self.function.blocks[from.block].exit.edges.range().contains(&from.edge.index())
        {
            return false;
        }
        self.tables.live[self.block] = true;
        self.tables.entries.clear();
        self.tables.entries.push(from);
        if !self.function.blocks[self.block].params.is_empty() {
            self.drop_redundant_params();
        }
        self.enter_region(1);
        if self.context.naive {
            self.learn_from(from);
            self.tables.memory.follow(from.block);
        }
        true
    }

    fn enter_join(&mut self) -> bool {
        let (block, cfg) = (self.block, self.cfg);
        let (live, entries) = (&mut self.tables.live, &mut self.tables.entries);
        let position = cfg.positions[block];
        let mut returning = false;
        entries.clear();
        for &from in cfg.predecessors(block) {
            if live[from.block] {
                if self.function.blocks[from.block].exit.edges.range().contains(&from.edge.index()) {
                    entries.push(from);
                }
            } else {
                returning |= cfg.positions[from.block] >= position;
            }
        }
        let visited = entries.len();
        if returning {
            entries.extend(cfg.predecessors(block).iter().filter(|from| cfg.positions[from.block] >= position));
        }
        // In an irreducible graph, the only way in may be from a block that comes later.
        let irreducible = entries[visited..].iter().any(|from| !self.dominators.dominates(block, from.block));
        if block != Block::ENTRY && !((visited > 0 || irreducible) && live[self.dominators.parent(block)]) {
            return false;
        }
        live[block] = true;
        if visited > 0 && !self.function.blocks[block].params.is_empty() {
            self.drop_redundant_params();
        }
        self.enter_region(visited);
        if self.context.naive {
            if let ([from], false) = (&self.tables.entries[..visited], irreducible) {
                self.learn_from(*from);
            }
            self.merge_memory(visited);
        }
        true
    }

    /// Replaces each parameter that is only ever given one value.
    fn drop_redundant_params(&mut self) {
        let (function, entries) = (&mut *self.function, &self.tables.entries);
        retain_params(function, self.block, entries, |function, param, index| {
            let only = function.args(entries[0].edge)[index];
            let differs = entries[1..].iter().any(|from| {
                let given = resolve(function, function.args(from.edge)[index]);
                given != only && given != param
            });
            if !differs {
                function.make_alias(param, only);
            }
            differs
        });
    }

    pub(super) fn leave(&mut self) {
        if self.context.naive {
            self.tables.memory.leave(self.block);
        }
        let mut exit = self.function.blocks[self.block].exit;
        for edge in exit.edges() {
            resolve_list(self.function, self.function.edges[edge].args);
        }
        match exit.kind {
            ExitKind::Return => return resolve_list(self.function, exit.list),
            ExitKind::Branch | ExitKind::Switch | ExitKind::Indirect => exit.value = resolve(self.function, exit.value),
            _ => return,
        }
        let key = match exit.kind {
            ExitKind::Branch => {
                let [then, otherwise] = [0, 1].map(|index| exit.edge(index));
                let same = self.function.edges[then].target == self.function.edges[otherwise].target
                    && self.function.args(then) == self.function.args(otherwise);
                if same { Some(1) } else { self.known_truth(exit.value).map(i64::from) }
            }
            ExitKind::Switch => self.known_value(exit.value),
            _ => None,
        };
        if let Some(key) = key {
            exit = jump(chosen_edge(self.function, &exit, key));
            self.outcome.decided += 1;
        }
        self.function.blocks[self.block].exit = exit;
    }
}
