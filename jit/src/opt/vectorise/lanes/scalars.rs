//! Which vectors are wanted outside their stretch's registers, and which of their lanes as scalars.

use index_vec::{IndexVec, index_vec};

use super::packs::{Kind, Pack, Packs};
use super::stretches::{Place, Stretches};
use crate::cfg::Cfg;
use crate::ir::{Block, ExitKind, Function, Op, Value};

/// When a vector is stored in its slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Export {
    Never,
    /// Once, on the way out of the loop that is its stretch.
    Afterwards,
    AtOnce,
}

/// How a value is had as a scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Unused,
    /// From the slot of its pack.
    Extracted,
    /// As it always was.
    Computed,
    /// It is a store or a reduction that vector code makes.
    Replaced,
}

pub struct Scalars {
    pub exports: IndexVec<Pack, Export>,
    pub fates: IndexVec<Value, Fate>,
}

struct Marker<'a> {
    function: &'a Function,
    stretches: &'a Stretches,
    packs: &'a Packs,
    scalars: Scalars,
    pending: Vec<Value>,
}

impl Scalars {
    pub fn find(function: &Function, cfg: &Cfg, stretches: &Stretches, packs: &Packs) -> Self {
        let (exports, fates) =
            (index_vec![Export::Never; packs.all.len()], index_vec![Fate::Unused; function.nodes.len()]);
        let mut marker = Marker { function, stretches, packs, scalars: Self { exports, fates }, pending: Vec::new() };
        for pack in &packs.all {
            match pack.kind {
                Kind::Store(_) => pack.lanes.iter().for_each(|&store| marker.scalars.fates[store] = Fate::Replaced),
                Kind::Reduction { root, .. } => marker.scalars.fates[root] = Fate::Replaced,
                _ => {}
            }
        }
        packs.all.indices().for_each(|pack| marker.mark_pack(pack));
        cfg.order.iter().for_each(|&block| marker.mark_block(block));
        while let Some(value) = marker.pending.pop() {
            marker.mark_operands(cfg, value);
        }
        marker.scalars
    }
}

impl Marker<'_> {
    fn mark_pack(&mut self, pack: Pack) {
        let data = &self.packs.all[pack];
        match data.kind {
            Kind::Load(layout) | Kind::Store(layout) => self.want(layout.base, data.place),
            Kind::Reduction { start, .. } => self.want(start, data.place),
            _ => {}
        }
        for source in &data.operands {
            source.scalars.iter().for_each(|&lane| self.want(lane, data.place));
            for &(part, _) in &source.parts {
                if self.packs.all[part].place.stretch != data.place.stretch {
                    self.export(part, data.place);
                }
            }
        }
    }

    fn mark_block(&mut self, block: Block) {
        for &value in self.function.body(block).iter().filter(|&&value| self.function.nodes[value].has_effect()) {
            self.want(value, self.stretches.place(value));
        }
        let (exit, place) = (&self.function.blocks[block].exit, self.stretches.exits[block]);
        match exit.kind {
            ExitKind::Return => self.function.lists[exit.list].iter().for_each(|&value| self.want(value, place)),
            ExitKind::Branch | ExitKind::Switch | ExitKind::Indirect => self.want(exit.value, place),
            _ => {}
        }
    }

    fn mark_operands(&mut self, cfg: &Cfg, value: Value) {
        let (node, place) = (&self.function.nodes[value], self.stretches.place(value));
        if node.op != Op::Param {
            return self.function.operands(value).iter().for_each(|&operand| self.want(operand, place));
        }
        for from in cfg.predecessors(self.function.homes[value]) {
            let mut user = self.stretches.exits[from.block];
            if self.stretches.all[user.stretch].circuit.is_some_and(|circuit| circuit.out == from.edge) {
                user = Place { stretch: user.stretch + 1, turn: 0 };
            }
            self.want(self.function.args(from.edge)[node.param_index()], user);
        }
    }

    fn want(&mut self, value: Value, user: Place) {
        if value == Value::NONE || matches!(self.scalars.fates[value], Fate::Computed | Fate::Replaced) {
            return;
        }
        self.scalars.fates[value] = match self.packs.owner(value) {
            Some((pack, _)) if self.packs.all[pack].place < user => {
                self.export(pack, user);
                Fate::Extracted
            }
            _ => {
                self.pending.push(value);
                Fate::Computed
            }
        };
    }

    fn export(&mut self, pack: Pack, user: Place) {
        let stretch = self.packs.all[pack].place.stretch;
        let waits = self.stretches.all[stretch].circuit.is_some() && user.stretch != stretch;
        let export = &mut self.scalars.exports[pack];
        *export = if waits { Export::Afterwards } else { Export::AtOnce }.max(*export);
    }
}
