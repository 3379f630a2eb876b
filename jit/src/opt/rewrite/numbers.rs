//! The table that finds an earlier node equal to a new one.

use crate::index::Table;
use crate::ir::{Function, Node, Value};

/// Open addressing over the nodes themselves, which must not change while they are in it (their flags aside).
#[derive(Default)]
pub struct Numbers {
    buckets: Vec<Value>,
    spare: Vec<Value>,
    len: usize,
}

impl Numbers {
    pub fn clear(&mut self, expected: usize) {
        self.buckets.reset((2 * expected).next_power_of_two().max(16), Value::NONE);
        self.len = 0;
    }

    /// The bucket that holds a node like this one or has room for it, and what it holds.
    #[inline]
    pub fn find(&self, function: &Function, node: &Node) -> (usize, Option<Value>) {
        let mask = self.buckets.len() - 1;
        let mut bucket = hash(node) & mask;
        loop {
            let value = self.buckets[bucket];
            let Some(other) = function.nodes.get(value) else { return (bucket, None) };
            if other.with_flags(node.flags) == *node {
                return (bucket, Some(value));
            }
            bucket = (bucket + 1) & mask;
        }
    }

    /// Fills the bucket that `find` has just given.
    #[inline]
    pub fn set(&mut self, function: &Function, bucket: usize, value: Value) {
        self.buckets[bucket] = value;
        self.len += 1;
        if 2 * self.len > self.buckets.len() {
            self.grow(function);
        }
    }

    #[cold]
    fn grow(&mut self, function: &Function) {
        std::mem::swap(&mut self.buckets, &mut self.spare);
        self.buckets.reset(2 * self.spare.len(), Value::NONE);
        for &value in self.spare.iter().filter(|&&value| value != Value::NONE) {
            let (bucket, _) = self.find(function, &function.nodes[value]);
            self.buckets[bucket] = value;
        }
    }
}

#[inline]
fn hash(node: &Node) -> usize {
    let kind = node.op as u64 | (node.ty as u64) << 8 | u64::from(node.detail) << 16;
    mix(node.immediate() as u64, u64::from(node.args[2].raw()) << 32 | kind)
}

/// A hash of two words, good in its low bits.
#[inline]
pub fn mix(x: u64, y: u64) -> usize {
    let product = u128::from(x ^ 0x243f_6a88_85a3_08d3) * u128::from(y ^ 0x9e37_79b9_7f4a_7c15);
    ((product >> 64) as u64 ^ product as u64) as usize
}
