//! How many iterations the vector loop runs.
//!
//! The scalar loop takes over where the vector loop stops, so a count only has to be no greater than the true one.

use super::Verdict;
use super::graph::Graph;
use crate::ir::{Condition, Op, Type, Value};

pub const UNCOUNTED: &str = "its number of iterations is not known when it starts";

pub struct Trips {
    /// Whether the first test lets the loop go on, or `Value::NONE` if `count` says so.
    pub entered: Value,
    /// How many tests in a row surely let it go on, as a word.
    pub count: Value,
    /// Whether the next test surely ends it.
    pub is_exact: bool,
    /// As [`Linear::assumes`](super::facts::Linear).
    pub assumes: u32,
}

impl Trips {
    pub fn of(graph: &mut Graph, continues: Value) -> Verdict<Self> {
        let negated = graph.negation(continues);
        let test = Some(graph.node(negated.unwrap_or(continues))).filter(|test| test.op == Op::Compare);
        let test = test.ok_or(UNCOUNTED)?;
        let [mut counter, mut bound, _] = test.args;
        let mut condition = if negated.is_some() { test.condition().inverse() } else { test.condition() };
        if !graph.varies(counter) {
            (counter, bound, condition) = (bound, counter, condition.swapped());
        }
        let linear = graph.facts(counter).linear.filter(|_| !graph.varies(bound)).ok_or(UNCOUNTED)?;
        let step = graph.as_constant(linear.step).filter(|&step| step != 0).ok_or(UNCOUNTED)?;
        let is_strict = match if step > 0 { condition } else { condition.swapped() } {
            Condition::Slt | Condition::Ult => true,
            Condition::Sle | Condition::Ule | Condition::Ne => false,
            _ => return Err(UNCOUNTED),
        };
        let is_ordered = condition != Condition::Ne;
        let distance = if step > 0 { graph.subtract(bound, linear.start) } else { graph.subtract(linear.start, bound) };
        let distance = graph.convert(Op::ZExt, Type::WORD, distance);
        let distance = graph.add_constant(distance, -i64::from(is_strict));
        let steps = match step.unsigned_abs() {
            1 => distance,
            length if length.is_power_of_two() => graph.binary_with(Op::LShr, distance, length.ilog2().into()),
            length => graph.binary_with(Op::UDiv, distance, length as i64),
        };
        Ok(Self {
            entered: if is_ordered { graph.compare(condition, linear.start, bound) } else { Value::NONE },
            count: graph.add_constant(steps, is_ordered.into()),
            is_exact: step.unsigned_abs() == 1 && (is_strict || !is_ordered),
            assumes: linear.assumes,
        })
    }
}
