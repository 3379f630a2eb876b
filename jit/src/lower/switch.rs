//! A switch becomes a search tree whose leaves are jump tables, bit tests and comparisons.

use crate::ir::{Block, Case, Condition, Cursor, EdgeData, ExitKind, Function, List, Op, Span, Type, Value};
use crate::order::Order;

const FEWEST_TABLE_RUNS: usize = 5;
/// A table has at most this many entries for each run of cases.
const TABLE_SPARSENESS: u64 = 10;
const MOST_CHAINED_RUNS: usize = 3;

/// Consecutive keys that share an edge.
#[derive(Clone, Copy)]
struct Run {
    low: i64,
    high: i64,
    edge: u32,
    weight: u32,
}

#[derive(Default)]
pub struct Switches {
    runs: Vec<Run>,
    /// The switch's edges; the first is the default.
    edges: Vec<EdgeData>,
    /// For each of them, how many runs it has, and later its place among the edges of a table.
    marks: Vec<u32>,
    table_edges: Vec<(u32, EdgeData)>,
}

/// The switch being lowered.
struct Search<'a> {
    cursor: Cursor<'a>,
    value: Value,
    /// Whether the value is promised to match a case.
    exhaustive: bool,
    edges: &'a [EdgeData],
    marks: &'a mut [u32],
    table_edges: &'a mut Vec<(u32, EdgeData)>,
}

impl Switches {
    pub fn lower(&mut self, function: &mut Function, block: Block) {
        let exit = function.blocks[block].exit;
        self.edges.clear();
        self.edges.extend_from_slice(&function.edges.raw[exit.edges.range()]);
        let default = function.blocks[self.edges[0].target];
        let mut exhaustive = default.body.is_empty() && default.exit.kind == ExitKind::Unreachable;
        self.runs.clear();
        self.marks.clear();
        self.marks.resize(self.edges.len(), 0);
        for &Case { key, edge } in function.cases[exit.list.range()].iter().filter(|case| case.edge != 0) {
            match self.runs.last_mut() {
                Some(run) if run.edge == edge && run.high + 1 == key => run.high = key,
                _ => {
                    self.runs.push(Run { low: key, high: key, edge, weight: 0 });
                    self.marks[edge as usize] += 1;
                }
            }
        }
        exhaustive &= !self.runs.is_empty();
        for run in &mut self.runs {
            let edge = run.edge as usize;
            run.weight = (self.edges[edge].weight.clamp(1, 1 << 16) / self.marks[edge]).max(1);
        }
        self.marks.fill(u32::MAX);
        // An edge may be needed many times, so its arguments move to a block of their own.
        for edge in self.edges.iter_mut().filter(|edge| !edge.args.is_empty()) {
            let relay = function.add_block();
            Cursor::new(function, relay).exit(ExitKind::Jump, Value::NONE, [*edge], List::default());
            (edge.target, edge.args) = (relay, List::default());
        }
        let mut cursor = Cursor::new(function, block);
        let value =
            if cursor.ty(exit.value) == Type::I1 { cursor.convert(Op::ZExt, Type::I8, exit.value) } else { exit.value };
        let stray = self.edges[0].weight.clamp(1, 1 << 16);
        let Self { runs, edges, marks, table_edges } = self;
        Search { cursor, value, exhaustive, edges, marks, table_edges }.decide(runs, stray);
    }
}

fn weight(runs: &[Run]) -> u32 {
    runs.iter().fold(0, |sum: u32, run| sum.saturating_add(run.weight))
}

impl Search<'_> {
    /// Ends the current block with the choice among `runs`; `stray` is the weight of matching none.
    fn decide(&mut self, runs: &mut [Run], stray: u32) {
        let (Some(&first), Some(&last)) = (runs.first(), runs.last()) else { return self.jump(0) };
        let width = last.high.abs_diff(first.low);
        if width < u64::from(Type::WORD.bits()) && runs.len() > MOST_CHAINED_RUNS && self.test_bits(runs, stray) {
            return;
        }
        if runs.len() >= FEWEST_TABLE_RUNS && width / TABLE_SPARSENESS < runs.len() as u64 {
            return self.table(runs, stray);
        }
        if runs.len() <= MOST_CHAINED_RUNS {
            return self.chain(runs, stray);
        }
        // The widest gap near the middle keeps dense groups whole and the tree shallow.
        let (margin, middle) = (runs.len().div_ceil(8).max(2), runs.len() / 2);
        let gap = |at: usize| (runs[at].low.abs_diff(runs[at - 1].high) / TABLE_SPARSENESS, !at.abs_diff(middle));
        let pivot = (margin..=runs.len() - margin).max_by_key(|&at| gap(at)).unwrap_or(middle);
        let (below, above) = runs.split_at_mut(pivot);
        let stray = stray.div_ceil(2);
        let is_below = self.cursor.compare_with(Condition::Slt, self.value, above[0].low);
        let [low, high] = [&below, &above].map(|runs| self.new_edge(weight(runs).saturating_add(stray)));
        self.cursor.branch(is_below, low, high);
        for (edge, runs) in [(low, below), (high, above)] {
            self.cursor.block = edge.target;
            self.decide(runs, stray);
        }
    }

    fn new_edge(&mut self, weight: u32) -> EdgeData {
        EdgeData { weight, ..EdgeData::new(self.cursor.function.add_block(), List::default()) }
    }

    fn jump(&mut self, edge: u32) {
        self.cursor.jump(self.edges[edge as usize].target, &[]);
    }

    /// Leaves by `edge` if `condition` holds, and goes on in a new block.
    fn leave_if(&mut self, condition: Value, edge: u32, weight: u32, rest: u32) {
        let onward = self.new_edge(rest);
        self.cursor.branch(condition, EdgeData { weight, ..self.edges[edge as usize] }, onward);
        self.cursor.block = onward.target;
    }

    fn minus(&mut self, low: i64) -> Value {
        if low == 0 { self.value } else { self.cursor.binary_with(Op::Add, self.value, low.wrapping_neg()) }
    }

    fn chain(&mut self, runs: &mut [Run], stray: u32) {
        runs.order_by_key(|run| !run.weight);
        for (index, run) in runs.iter().enumerate() {
            if self.exhaustive && index + 1 == runs.len() {
                return self.jump(run.edge);
            }
            let matches = if run.low == run.high {
                self.cursor.compare_with(Condition::Eq, self.value, run.low)
            } else {
                let offset = self.minus(run.low);
                self.cursor.compare_with(Condition::Ule, offset, run.high.wrapping_sub(run.low))
            };
            self.leave_if(matches, run.edge, run.weight, weight(&runs[index + 1..]).saturating_add(stray));
        }
        self.jump(0);
    }

    /// Leaves for the default unless the value is from `low` to the last key, and gives its distance from `low`.
    fn index(&mut self, runs: &[Run], low: i64, stray: u32) -> Value {
        let offset = self.minus(low);
        if !self.exhaustive {
            let outside = self.cursor.compare_with(Condition::Ugt, offset, runs[runs.len() - 1].high.wrapping_sub(low));
            self.leave_if(outside, 0, stray, weight(runs));
        }
        // Past the check, the sign of an `I32` offset is clear, and that extension is free.
        let extend = if self.cursor.ty(offset) == Type::I32 { Op::SExt } else { Op::ZExt };
        self.cursor.convert(extend, Type::WORD, offset)
    }

    /// Tests a mask for each edge, if there are few enough edges for that to pay.
    fn test_bits(&mut self, runs: &[Run], stray: u32) -> bool {
        let fits_unshifted = runs[0].low >= 0 && runs[runs.len() - 1].high < Type::WORD.bits().into();
        let low = if fits_unshifted { 0 } else { runs[0].low };
        let mut masks = smallvec::SmallVec::<[(u32, u64, u32); 2]>::new();
        for run in runs {
            let bits = u64::MAX >> (63 - (run.high - run.low)) << (run.low - low);
            match masks.iter().position(|mask| mask.0 == run.edge) {
                Some(at) => masks[at] = (run.edge, masks[at].1 | bits, masks[at].2 + run.weight),
                None if masks.len() < masks.inline_size() => masks.push((run.edge, bits, run.weight)),
                None => return false,
            }
        }
        let index = self.index(runs, low, stray);
        let mut rest = weight(runs);
        for (edge, mask, weight) in masks {
            let mask = self.cursor.constant(Type::WORD, mask as i64);
            let shifted = self.cursor.binary(Op::LShr, mask, index);
            let bit = self.cursor.binary_with(Op::And, shifted, 1);
            let matches = self.cursor.compare_with(Condition::Ne, bit, 0);
            rest -= weight;
            self.leave_if(matches, edge, weight, rest + stray);
        }
        self.jump(0);
        true
    }

    fn table(&mut self, runs: &[Run], stray: u32) {
        // A few more entries save the subtraction.
        let low = if (1..=8).contains(&runs[0].low) { 0 } else { runs[0].low };
        let index = self.index(runs, low, stray);
        let first_case = self.cursor.function.cases.len();
        let mut next = 0;
        for run in runs {
            let (start, end) = (run.low.wrapping_sub(low), run.high.wrapping_sub(low) + 1);
            self.add_entries(next..start, 0, 0);
            self.add_entries(start..end, run.edge, run.weight);
            next = end;
        }
        let cases = Span::new(first_case..self.cursor.function.cases.len());
        let edges = self.table_edges.drain(..).map(|(edge, data)| {
            self.marks[edge as usize] = u32::MAX;
            data
        });
        self.cursor.exit(ExitKind::Switch, index, edges, cases);
    }

    fn add_entries(&mut self, keys: std::ops::Range<i64>, edge: u32, weight: u32) {
        if keys.is_empty() {
            return;
        }
        let place = &mut self.marks[edge as usize];
        if *place == u32::MAX {
            *place = self.table_edges.len() as u32;
            self.table_edges.push((edge, EdgeData { weight: 0, ..self.edges[edge as usize] }));
        }
        let total = &mut self.table_edges[*place as usize].1.weight;
        *total = total.saturating_add(weight);
        self.cursor.function.cases.extend(keys.map(|key| Case { key, edge: *place }));
    }
}
