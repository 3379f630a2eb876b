//! Estimates of how often each block and edge runs in one call of its function.
//!
//! Branch odds come from the front end's weights and from heuristics in the manner of Ball and Larus, "Branch
//! prediction for free". A loop runs as many times as it takes for all that enters it to leave.

use index_vec::IndexVec;

use super::{Cfg, Loop};
use crate::index::Table;
use crate::ir::{Block, Condition, Edge, ExitKind, FloatCondition, Function, Op, Type, Value};

/// The odds of leaving a loop, against staying in it.
const EXIT_ODDS: f32 = 1.0 / 15.0;
/// The odds of an edge that leads only to cold code.
const COLD_ODDS: f32 = 1.0 / 2048.0;
/// The odds of the outcome that a comparison's form suggests.
const LIKELY_ODDS: f32 = 5.0 / 3.0;
const MOST_TRIPS: f32 = 256.0;
const LEAST: f32 = 1.0 / 65536.0;
const MOST: f32 = 1e7;

#[derive(Default)]
pub struct Frequencies {
    pub blocks: IndexVec<Block, f32>,
    pub edges: IndexVec<Edge, f32>,
    /// How often each loop is entered from outside.
    pub entries: IndexVec<Loop, f32>,
    /// How often each loop's header runs: at first for each entry, and in the end for each call.
    headers: IndexVec<Loop, f32>,
    cold: IndexVec<Block, bool>,
    /// What leaves the loops that are open, and where in that list each one's share starts.
    exits: Vec<(Block, f32)>,
    first_exits: Vec<usize>,
}

impl Frequencies {
    /// `calls_cold` says whether a block calls a function that rarely runs.
    pub fn estimate(&mut self, function: &Function, cfg: &Cfg, calls_cold: impl Fn(Block) -> bool) {
        self.cold.reset(function.blocks.len(), false);
        self.edges.reset(function.edges.len(), 1.0);
        for &block in cfg.order.iter().rev() {
            let data = &function.blocks[block];
            self.cold[block] = data.cold
                || calls_cold(block)
                || data.exit.kind != ExitKind::Return && function.successors(block).all(|next| self.cold[next]);
        }
        self.blocks.reset(function.blocks.len(), 0.0);
        self.entries.reset(cfg.loops.len(), 1.0);
        self.headers.reset(cfg.loops.len(), 1.0);
        self.blocks[Block::ENTRY] = 1.0;
        self.spread(function, cfg);
        for (region, data) in cfg.loops.iter_enumerated().skip(1) {
            self.entries[region] = (self.entries[region] * self.headers[data.parent]).clamp(LEAST, MOST);
            self.headers[region] *= self.entries[region];
        }
        for &block in &cfg.order {
            let frequency = (self.blocks[block] * self.headers[cfg.loop_of[block]]).clamp(LEAST, MOST);
            self.blocks[block] = frequency;
            self.edges.raw[function.blocks[block].exit.edges.range()].iter_mut().for_each(|edge| *edge *= frequency);
        }
    }

    /// Finds how often each block runs for one run of the header of its innermost loop.
    fn spread(&mut self, function: &Function, cfg: &Cfg) {
        let mut open = Loop::ROOT;
        for (position, &block) in (0..).zip(&cfg.order) {
            while !cfg.contains(open, block) {
                open = self.close(cfg, open, position);
            }
            if cfg.loop_of[block] != open {
                open = cfg.loop_of[block];
                self.entries[open] = std::mem::replace(&mut self.blocks[block], 1.0);
                self.first_exits.push(self.exits.len());
            }
            self.weigh_edges(function, cfg, block);
            for edge in function.blocks[block].exit.edges() {
                let (target, share) = (function.edges[edge].target, self.blocks[block] * self.edges[edge]);
                if !self.deliver(cfg, open, position + 1, target, share) {
                    self.exits.push((target, share));
                }
            }
        }
        while open != Loop::ROOT {
            open = self.close(cfg, open, u32::MAX);
        }
    }

    /// Adds `share` to `target` if that is in `region`, at `position` or later. Gives whether it is in `region`.
    fn deliver(&mut self, cfg: &Cfg, region: Loop, position: u32, mut target: Block, share: f32) -> bool {
        if !cfg.contains(region, target) {
            return false;
        }
        let mut inner = cfg.loop_of[target];
        while inner != region {
            (target, inner) = (cfg.loops[inner].header, cfg.loops[inner].parent);
        }
        if cfg.positions[target] >= position {
            self.blocks[target] += share;
        }
        true
    }

    /// Scales what leaves a loop to what entered it, and gives the loop around it.
    fn close(&mut self, cfg: &Cfg, region: Loop, position: u32) -> Loop {
        let (first, parent) = (self.first_exits.pop().unwrap_or(0), cfg.loops[region].parent);
        let leaving = self.exits[first..].iter().map(|exit| exit.1).sum::<f32>().max(f32::MIN_POSITIVE);
        self.headers[region] = leaving.recip().min(MOST_TRIPS);
        let mut kept = first;
        for index in first..self.exits.len() {
            let (target, share) = self.exits[index];
            let share = share / leaving * self.entries[region];
            if !self.deliver(cfg, parent, position, target, share) {
                self.exits[kept] = (target, share);
                kept += 1;
            }
        }
        self.exits.truncate(kept);
        parent
    }

    /// Sets each edge of a block's exit to its probability.
    fn weigh_edges(&mut self, function: &Function, cfg: &Cfg, block: Block) {
        let exit = &function.blocks[block].exit;
        if exit.edges.len < 2 {
            return;
        }
        let mut unbiased = exit.kind == ExitKind::Branch;
        for edge in exit.edges() {
            let data = &function.edges[edge];
            let odds = match data.target {
                target if self.cold[target] => COLD_ODDS,
                target if !cfg.contains(cfg.loop_of[block], target) => EXIT_ODDS,
                _ => 1.0,
            };
            unbiased &= odds == 1.0 && data.weight == 0;
            self.edges[edge] = odds * data.weight.max(1) as f32;
        }
        if unbiased && let Some(outcome) = likely_outcome(function, exit.value) {
            self.edges[exit.edge(u32::from(!outcome))] = LIKELY_ODDS;
        }
        let odds = &mut self.edges.raw[exit.edges.range()];
        let scale = odds.iter().sum::<f32>().recip();
        odds.iter_mut().for_each(|odds| *odds *= scale);
    }
}

/// Values are seldom equal to one another, to zero or to -1, and seldom negative.
fn likely_outcome(function: &Function, condition: Value) -> Option<bool> {
    let node = &function.nodes[condition];
    match node.op {
        Op::FCompare => match node.float_condition() {
            FloatCondition::Oeq | FloatCondition::Ueq | FloatCondition::Uno => Some(false),
            FloatCondition::One | FloatCondition::Une | FloatCondition::Ord => Some(true),
            _ => None,
        },
        Op::Compare => {
            let constant = function.constant(node.args[1]);
            let special = function.ty(node.args[0]) == Type::Ptr || matches!(constant, Some(0 | -1));
            match (node.condition(), constant) {
                (Condition::Eq, _) if special => Some(false),
                (Condition::Ne, _) if special => Some(true),
                (Condition::Slt, Some(0 | 1)) | (Condition::Sle, Some(0 | -1)) => Some(false),
                (Condition::Sgt, Some(0 | -1)) | (Condition::Sge, Some(0 | 1)) => Some(true),
                _ => None,
            }
        }
        _ => None,
    }
}
