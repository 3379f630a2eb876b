//! Fixed-width vectors, which are scalar lanes with hints for the pass that joins them again.

use super::{Legaliser, Scalar};
use crate::ir::{Flags, Op, Value};

impl Legaliser<'_> {
    fn hint(&mut self, value: Value, flags: Flags) {
        let node = &mut self.cursor.function.nodes[value];
        if node.op.is_pure() && !node.op.floats() || node.op == Op::Store {
            node.flags |= flags;
        }
    }

    /// Notes that `value` is lane `index` of a vector.
    pub fn mark_lane(&mut self, index: usize, value: Value) {
        if index > 0 {
            self.hint(value, Flags::LANE);
        }
    }

    /// Notes that the last node stores lane `index` of a vector.
    pub fn mark_stored_lane(&mut self, index: usize) {
        self.mark_lane(index, self.cursor.function.nodes.last_idx());
    }

    /// Notes that `total` adds one more lane to those before it, which may be regrouped if they are not floats or
    /// if `reorders`.
    pub fn mark_total(&mut self, total: &Scalar, reorders: bool) {
        let is_sum = self.cursor.function.nodes[total.value()].op == Op::FAdd;
        self.hint(total.value(), if reorders && is_sum { Flags::ACROSS | Flags::REASSOCIATE } else { Flags::ACROSS });
    }
}
