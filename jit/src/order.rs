//! Sorting that shares its code. The standard library's sort is compiled anew for each type and comparison, at about
//! 7 kB each; here it is compiled once, to sort indices. Only the sorts that show in a profile call it directly.

use std::cell::Cell;
use std::cmp::Ordering;

/// Stable sorts, which allocate nothing once the thread is warm.
pub trait Order<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|x, y| key(x).cmp(&key(y)));
    }

    /// The quickest of these.
    fn order_by_number(&mut self, number: impl Fn(&T) -> u32);

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Order<T> for [T] {
    #[inline]
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        if self.len() > 1 {
            sort(self.len(), &mut (self, compare));
        }
    }

    #[inline]
    fn order_by_number(&mut self, number: impl Fn(&T) -> u32) {
        if self.len() > 1 {
            let mut sources = spare();
            sources.extend((0..).zip(&*self).map(|(index, item)| u64::from(number(item)) << 32 | index));
            sources.sort_unstable();
            permute(sources, &mut |x, y| self.swap(x, y));
        }
    }
}

/// A slice and its comparison, without their types.
trait Items {
    fn compare(&self, x: usize, y: usize) -> Ordering;
    fn swap(&mut self, x: usize, y: usize);
}

impl<T, F: Fn(&T, &T) -> Ordering> Items for (&mut [T], F) {
    fn compare(&self, x: usize, y: usize) -> Ordering {
        self.1(&self.0[x], &self.0[y])
    }

    fn swap(&mut self, x: usize, y: usize) {
        self.0.swap(x, y);
    }
}

#[inline(never)]
fn sort(len: usize, items: &mut dyn Items) {
    let mut sources = spare();
    sources.extend(0..len as u64);
    sources.sort_unstable_by(|&x, &y| items.compare(x as usize, y as usize).then(x.cmp(&y)));
    permute(sources, &mut |x, y| items.swap(x, y));
}

thread_local!(static SPARE: Cell<Vec<u64>> = const { Cell::new(Vec::new()) });

#[inline(never)]
fn spare() -> Vec<u64> {
    SPARE.try_with(Cell::take).unwrap_or_default()
}

/// The low half of each of `sources` says where its place's item is to come from. The list becomes the spare one.
#[inline(never)]
fn permute(mut sources: Vec<u64>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        // The item from `start` is swapped along its cycle, and leaves each place settled.
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place as u64) as u32 as usize;
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
    sources.clear();
    _ = SPARE.try_with(|spare| spare.set(sources));
}

#[test]
fn it_agrees_with_the_standard_stable_sort() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in 0..200 {
        let mut ours: Vec<_> = (0..len).map(|index| (random.u8(..20), index)).collect();
        let (mut numbered, mut theirs) = (ours.clone(), ours.clone());
        ours.order_by_key(|pair| pair.0);
        numbered.order_by_number(|pair| pair.0.into());
        theirs.sort_by_key(|pair| pair.0);
        assert_eq!([&ours, &numbered], [&theirs; 2]);
    }
}
