//! What the branches above a block say of values within it.

use index_vec::IndexVec;

use super::Walk;
use crate::cfg::Predecessor;
use crate::index::Table;
use crate::ir::{Block, Condition, ExitKind, Op, Value};

index_types! {
    struct FactId = "fact";
}

/// How many of a value's newest facts are looked at.
const MAX_FACTS: usize = 6;

/// In the blocks that `block` dominates, the value that owns this stands in `condition` to `other`.
#[derive(Clone, Copy)]
struct Fact {
    block: Block,
    condition: Condition,
    /// `Value::NONE` is the false of an `I1`.
    other: Value,
    older: FactId,
}

#[derive(Default)]
pub struct Facts {
    newest: IndexVec<Value, FactId>,
    facts: IndexVec<FactId, Fact>,
}

impl Facts {
    pub fn clear(&mut self, values: usize) {
        self.newest.reset(values, FactId::NONE);
        self.facts.clear();
    }

    #[inline]
    fn add(&mut self, block: Block, value: Value, condition: Condition, other: Value) {
        if value >= self.newest.len() {
            self.newest.resize(value.index() + 1, FactId::NONE);
        }
        self.newest[value] = self.facts.push(Fact { block, condition, other, older: self.newest[value] });
    }
}

/// The constants from `low` up to `high`, wrapping around.
#[derive(Clone, Copy)]
pub struct Range {
    pub low: i64,
    pub high: i64,
}

impl Range {
    /// Those in `condition` to `bound`, unless there is none.
    #[inline]
    fn of(condition: Condition, bound: i64) -> Option<Self> {
        let (below, above) = (bound.wrapping_sub(1), bound.wrapping_add(1));
        let (low, high) = match condition {
            Condition::Eq => (bound, bound),
            Condition::Ne => (above, below),
            Condition::Slt => (i64::MIN, bound.checked_sub(1)?),
            Condition::Sle => (i64::MIN, bound),
            Condition::Sgt => (bound.checked_add(1)?, i64::MAX),
            Condition::Sge => (bound, i64::MAX),
            Condition::Ult => (0, (bound != 0).then_some(below)?),
            Condition::Ule => (0, bound),
            Condition::Ugt => ((bound != -1).then_some(above)?, -1),
            Condition::Uge => (bound, -1),
        };
        Some(Self { low, high })
    }

    /// Whether all of the range is in `condition` to `bound`, or none of it.
    #[inline]
    pub fn decides(self, condition: Condition, bound: i64) -> Option<bool> {
        let Some(holding) = Self::of(condition, bound) else { return Some(false) };
        let [low, high, limit] = [self.low, self.high, holding.high].map(|end| end.wrapping_sub(holding.low) as u64);
        match () {
            () if limit == u64::MAX || low <= high && high <= limit => Some(true),
            () if low <= high && low > limit => Some(false),
            () => None,
        }
    }
}

/// Whether `known` between two values makes `asked` between them true, or false.
fn implies(known: Condition, asked: Condition) -> Option<bool> {
    // One bit for each way two values can stand: equal, or less or greater in each of the two orders.
    let cases = |condition| {
        [0b00001, 0b11110, 0b00110, 0b11001, 0b11000, 0b00111, 0b01010, 0b10101, 0b10100, 0b01011][condition as usize]
    };
    let (known, asked): (u8, u8) = (cases(known), cases(asked));
    (known & !asked == 0 || known & asked == 0).then_some(known & asked != 0)
}

impl Walk<'_> {
    /// Records what holds because the current block is only entered along this edge.
    #[inline]
    pub(super) fn learn_from(&mut self, from: Predecessor) {
        let exit = &self.function.blocks[from.block].exit;
        if exit.kind == ExitKind::Branch {
            self.learn(exit.value, from.edge == exit.edge(0), 2);
        }
    }

    fn learn(&mut self, value: Value, truth: bool, depth: u32) {
        let node = self.node(value);
        let [x, y, _] = node.args;
        if node.op == Op::Compare {
            let condition = if truth { node.condition() } else { node.condition().inverse() };
            return self.tables.facts.add(self.block, x, condition, y);
        }
        self.tables.facts.add(self.block, value, if truth { Condition::Ne } else { Condition::Eq }, Value::NONE);
        if depth > 0 && node.op == if truth { Op::And } else { Op::Or } {
            self.learn(x, truth, depth - 1);
            self.learn(y, truth, depth - 1);
        }
    }

    #[inline]
    fn facts_of(&self, value: Value) -> impl Iterator<Item = &Fact> {
        let Facts { newest, facts } = &self.tables.facts;
        let first = newest.get(value).and_then(|&id| facts.get(id));
        let all = std::iter::successors(first, |fact| facts.get(fact.older));
        all.take(MAX_FACTS).filter(|fact| self.dominators.dominates(fact.block, self.block))
    }

    #[inline]
    pub(super) fn known_relation(&self, condition: Condition, x: Value, y: Value) -> Option<bool> {
        if let Some(bound) = self.constant(y) {
            let decide = |fact: &Fact| Range::of(fact.condition, self.constant(fact.other)?)?.decides(condition, bound);
            return self.facts_of(x).find_map(decide);
        }
        let between = |x, y, asked| {
            self.facts_of(x).filter(|fact| fact.other == y).find_map(|fact| implies(fact.condition, asked))
        };
        between(x, y, condition).or_else(|| between(y, x, condition.swapped()))
    }

    /// The value of an `I1`.
    #[inline]
    pub(super) fn known_truth(&self, value: Value) -> Option<bool> {
        let node = self.node(value);
        match node.op {
            Op::Const => Some(node.immediate() != 0),
            // It was asked when the walk passed it.
            _ if self.function.homes[value] == self.block => None,
            Op::Compare => self.known_relation(node.condition(), node.args[0], node.args[1]),
            _ => self.facts_of(value).next().map(|fact| fact.condition == Condition::Ne),
        }
    }

    /// The value of a wider integer.
    pub(super) fn known_value(&self, value: Value) -> Option<i64> {
        let equal = |fact: &Fact| self.constant(fact.other).filter(|_| fact.condition == Condition::Eq);
        self.constant(value).or_else(|| self.facts_of(value).find_map(equal))
    }
}
