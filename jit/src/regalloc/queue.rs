//! A priority queue that gets most of its entries before any is taken. Sorting those is quicker than a heap.

use std::collections::BinaryHeap;

#[derive(Default)]
pub struct Queue {
    early: Vec<u64>,
    late: BinaryHeap<u64>,
    is_settled: bool,
}

impl Queue {
    pub fn clear(&mut self) {
        self.early.clear();
        self.late.clear();
        self.is_settled = false;
    }

    #[inline]
    pub fn push(&mut self, entry: u64) {
        if self.is_settled { self.late.push(entry) } else { self.early.push(entry) }
    }

    /// Takes the greatest entry.
    #[inline]
    pub fn pop(&mut self) -> Option<u64> {
        if !std::mem::replace(&mut self.is_settled, true) {
            self.early.sort_unstable();
        }
        if self.late.peek() > self.early.last() { self.late.pop() } else { self.early.pop() }
    }
}
