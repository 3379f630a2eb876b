//! Values, and a collector that copies the live objects to a new space (Cheney's algorithm).
//!
//! A value is a double, or else a tag and an address hidden among the NaNs. Every object is a length and then that
//! many values: an array's elements, a string's characters, or a closure's function and captures. A length or the
//! address of a function looks like a tiny number, so the collector passes over it.

use std::cell::Cell;

pub type Value = u64;

pub const TAG_SHIFT: u32 = 48;
/// Every value below this is a number.
pub const ARRAY: Value = 0xfff9 << TAG_SHIFT;
pub const TEXT: Value = 0xfffa << TAG_SHIFT;
pub const CLOSURE: Value = 0xfffb << TAG_SHIFT;
/// What compiled code returns in place of a value when the script has failed.
pub const FAILED: Value = 0xfffc << TAG_SHIFT;

const ADDRESS: Value = (1 << TAG_SHIFT) - 1;
const LEAST_WORDS: usize = 1 << 16;

pub fn number(value: Value) -> Option<f64> {
    (value < ARRAY).then(|| f64::from_bits(value))
}

pub fn tag(value: Value) -> Value {
    value & !ADDRESS
}

/// The values in an object, which are good until the next allocation.
pub fn fields<'a>(object: Value) -> &'a [Cell<Value>] {
    let start = (object & ADDRESS) as *const Cell<Value>;
    // SAFETY: every tagged value that the collector can see points at a whole object.
    unsafe { std::slice::from_raw_parts(start.add(1), (*start).get() as usize) }
}

/// Compiled code allocates by moving `next` towards `end`.
#[derive(Default)]
#[repr(C)]
pub struct Heap {
    pub next: Cell<usize>,
    pub end: Cell<usize>,
    space: Cell<Vec<Value>>,
}

impl Heap {
    pub fn has_room(&self, len: usize) -> bool {
        self.next.get() + size_of::<Value>() * (len + 1) <= self.end.get()
    }

    /// An object for which there is room.
    pub fn allocate(&self, tag: Value, values: impl ExactSizeIterator<Item = Value>) -> Value {
        let start = self.next.get() as *mut Value;
        self.next.set(self.next.get() + size_of::<Value>() * (values.len() + 1));
        // SAFETY: the words up to `end` are the heap's own.
        (0..)
            .zip([values.len() as Value].into_iter().chain(values))
            .for_each(|(at, value)| unsafe { start.add(at).write(value) });
        tag | start as Value
    }

    /// Makes room for an object of `len` values. `roots` shows the collector every value outside the heap.
    pub fn collect(&self, len: usize, roots: impl FnOnce(&dyn Fn(Value) -> Value)) {
        let old = self.space.take();
        let used = self.next.get().saturating_sub(old.as_ptr().addr()) / size_of::<Value>();
        let mut space = Vec::<Value>::with_capacity(LEAST_WORDS + 3 * used + len + 1);
        let start = space.as_mut_ptr();
        self.next.set(start.expose_provenance());
        roots(&|value| self.forward(value));
        let mut live = 0;
        while start.wrapping_add(live).addr() < self.next.get() {
            // SAFETY: the words up to `next` have been copied.
            unsafe { *start.add(live) = self.forward(*start.add(live)) };
            live += 1;
        }
        self.end.set(start.wrapping_add(LEAST_WORDS + 3 * live + len + 1).addr());
        self.space.set(space);
    }

    /// The value with its object moved. The old length is overwritten with that.
    fn forward(&self, value: Value) -> Value {
        if !(ARRAY..FAILED).contains(&value) {
            return value;
        }
        // SAFETY: it points into the old space, which lives until the collection ends.
        let header = unsafe { &*((value & ADDRESS) as *const Cell<Value>) };
        if header.get() < ARRAY {
            header.set(self.allocate(tag(value), fields(value).iter().map(Cell::get)));
        }
        header.get()
    }
}
