//! Lists of values that share one allocation.

use std::ops::{Index, IndexMut, Range};

use super::Value;

/// A run of consecutive entries in some table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, len: (range.end - range.start) as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// A list in a [`Pool`]. To shorten one, lower its `len`.
pub type List = Span;

/// The storage of many lists. Nothing is freed until the whole pool is cleared.
#[derive(Clone, Debug, Default)]
pub struct Pool(Vec<Value>);

/// Marks the room that follows a list which has had to move.
const VACANT: Value = Value::from_raw_unchecked(u32::MAX - 1);

impl Pool {
    #[inline]
    pub fn add(&mut self, values: impl IntoIterator<Item = Value>) -> List {
        let start = self.0.len();
        self.0.extend(values);
        List::new(start..self.0.len())
    }

    /// A new list with the same values as `list`.
    #[inline]
    pub fn duplicate(&mut self, list: List) -> List {
        let start = self.0.len();
        self.0.extend_from_within(list.range());
        List::new(start..self.0.len())
    }

    /// Appends to `list`, in amortised constant time.
    #[inline]
    pub fn push(&mut self, list: &mut List, value: Value) {
        if list.is_empty() {
            list.start = self.0.len() as u32;
        }
        match self.0.get_mut(list.range().end) {
            None => self.0.push(value),
            Some(room) if *room == VACANT => *room = value,
            Some(_) => self.move_and_push(list, value),
        }
        list.len += 1;
    }

    #[cold]
    fn move_and_push(&mut self, list: &mut List, value: Value) {
        *list = self.duplicate(*list);
        self.0.push(value);
        self.0.resize(self.0.len() + list.len as usize, VACANT);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl Index<List> for Pool {
    type Output = [Value];

    #[inline]
    fn index(&self, list: List) -> &[Value] {
        &self.0[list.range()]
    }
}

impl IndexMut<List> for Pool {
    #[inline]
    fn index_mut(&mut self, list: List) -> &mut [Value] {
        &mut self.0[list.range()]
    }
}
