//! The iterations of a nest of loops, numbered in the order that a serial nest would run them.

use smallvec::SmallVec;

use crate::builder::emitter::invalid;
use crate::builder::range::Axis;
use crate::builder::value::List;
use crate::builder::{Builder, Range, Type, Value};

pub struct Space {
    /// Outermost first.
    outer: SmallVec<[Axis; 1]>,
    inner: Axis,
    /// Whether there are any iterations.
    pub occupied: Value,
    /// If there are, how many.
    pub count: Value,
}

impl Space {
    /// Emits the code that counts the iterations, and traps at 2^64 or more: they would run for centuries.
    pub fn measure(f: &Builder, ranges: &[Range]) -> Self {
        let mut outer: SmallVec<[Axis; 1]> = ranges.iter().map(|range| range.measure(f)).collect();
        let inner = outer.pop().unwrap_or_else(|| f.emit(|_| Err(invalid("a parallel loop needs a range"))));
        let mut overflows = List::new();
        overflows.extend(outer.iter().chain([&inner]).filter(|axis| axis.may_be_full).map(|axis| f.eq(axis.count, 0)));
        let (mut occupied, mut count) = (inner.occupied, inner.count);
        for axis in &outer {
            let (product, overflow) = f.overflowing_mul_unsigned(count, axis.count);
            (occupied, count) = (f.and(occupied, axis.occupied), product);
            overflows.push(overflow);
        }
        if let Some(overflow) = overflows.into_iter().reduce(|x, y| f.or(x, y)) {
            f.trap_if(f.and(occupied, overflow));
        }
        Self { outer, inner, occupied, count }
    }

    /// Runs `count` iterations, at least one, from number `first` on.
    pub fn walk(&self, f: &Builder, first: Value, count: Value, body: impl FnOnce(&[Value])) {
        if self.outer.is_empty() {
            return self.walk_row(f, List::new(), first, count, body);
        }
        // Dividing once for each row leaves a plain counted loop inside.
        let (next, stop) = (f.variable(Type::I64, first), f.add(first, count));
        f.repeat(|_| {
            let (mut row, column) = (f.div_unsigned(next, self.inner.count), f.rem_unsigned(next, self.inner.count));
            let mut indices = List::new();
            for axis in self.outer[1..].iter().rev() {
                indices.push(axis.nth(f, f.rem_unsigned(row, axis.count)));
                row = f.div_unsigned(row, axis.count);
            }
            indices.push(self.outer[0].nth(f, row));
            indices.reverse();
            let run = f.min_unsigned(f.sub(self.inner.count, column), f.sub(stop, next));
            self.walk_row(f, indices, column, run, body);
            f.set(next, f.add(next, run));
            f.break_if(f.eq(next, stop));
        });
    }

    fn walk_row(&self, f: &Builder, mut indices: List<Value>, first: Value, count: Value, body: impl FnOnce(&[Value])) {
        let private_uses = || f.emit(|e| Ok(e.body.private_uses));
        let (bounds, before) = ([first, f.add(first, count)].map(|number| self.inner.nth(f, number)), private_uses());
        let header = self.inner.walk(f, bounds, None, |index| {
            indices.push(index);
            body(&indices);
        });
        // The iterations of one thread share its buffers and its thread-local data.
        let independent = private_uses() == before;
        f.emit(|e| e.own(header).map(|header| e.function().blocks[header].independent = independent));
    }
}
