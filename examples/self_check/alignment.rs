//! Accesses that promise no alignment, at every offset around the end of a page. Some cores answer a misaligned
//! vector element with SIGBUS, so these are loops that the vectoriser might take.

use rvjit::prelude::*;

use crate::{Trial, Verdict};

pub const TRIALS: &[Trial] = &[
    ("alignment: loops of loads and stores", |_| loops()),
    ("alignment: copies and fills of fixed size", |_| copies()),
];

const PAGE: usize = 4096;
/// How many bytes a loop moves.
const LEN: usize = 256;

#[derive(Clone, PartialEq)]
#[repr(align(4096))]
struct Pages([u8; 2 * PAGE]);

/// Takes a target, a source, and a number of bytes.
type Move = fn(*mut u8, *const u8, usize);

/// Compiles `body`, and compares it with `model` at each offset. Gives the numbers of wrong cases and of all.
fn compare(
    len: usize,
    body: impl FnOnce(&Builder, [Value; 3]),
    model: impl Fn(&mut [u8], &[u8]),
) -> rvjit::Result<[u64; 2]> {
    let f = Engine::new()?.function::<Move>("move");
    body(&f, f.params());
    f.ret(());
    let function = f.compile()?;
    let source = Pages(std::array::from_fn(|index| (index * 37 % 61) as u8));
    let mut tally = [0, 0];
    for (to, from) in (PAGE - 16..PAGE).flat_map(|to| (PAGE - 16..PAGE).map(move |from| (to, from))) {
        let (mut found, mut expected) = (Pages([0xaa; _]), Pages([0xaa; _]));
        // SAFETY: it stays within `len` bytes of each.
        unsafe { function.call(found.0[to..].as_mut_ptr(), source.0[from..].as_ptr(), len) };
        model(&mut expected.0[to..][..len], &source.0[from..][..len]);
        tally = [tally[0] + u64::from(found != expected), tally[1] + 1];
    }
    Ok(tally)
}

fn verdict(mut tallies: impl Iterator<Item = rvjit::Result<[u64; 2]>>) -> rvjit::Result<Verdict> {
    let total = tallies.try_fold([0, 0], |total, next| next.map(|next| [total[0] + next[0], total[1] + next[1]]));
    total.map(|[wrong, tries]| Verdict::of(wrong, tries, "cases"))
}

/// Each loop flips the top bit of each element, so that it is no mere copy.
fn loops() -> rvjit::Result<Verdict> {
    verdict([(I16, 2), (I32, 4), (I64, 8), (F32, 4), (F64, 8)].into_iter().map(|(ty, size): (_, usize)| {
        let body = |f: &Builder, [target, source, len]: [Value; 3]| {
            f.for_range(0, f.div_unsigned(len, size), |f, i| {
                let x = f.load_at(ty.unaligned(), source, i);
                let flipped =
                    if matches!(ty, F32 | F64) { f.neg(x) } else { f.xor(x, f.constant_bits(ty, 1 << (8 * size - 1))) };
                f.store_at(ty.unaligned(), target, i, flipped);
            });
        };
        compare(LEN, body, |target, source| {
            target.copy_from_slice(source);
            target.chunks_mut(size).for_each(|element| element[size - 1] ^= 0x80);
        })
    }))
}

fn copies() -> rvjit::Result<Verdict> {
    verdict([2, 3, 4, 7, 8, 16, 24, 33, 64, 200].into_iter().flat_map(|len: usize| {
        let copy = compare(len, |f, [target, source, _]| f.copy_memory(target, source, len), <[u8]>::copy_from_slice);
        [copy, compare(len, |f, [target, ..]| f.fill_memory(target, 7, len), |target, _| target.fill(7))]
    }))
}
