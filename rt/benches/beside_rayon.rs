//! What a parallel loop from Rust costs, beside the same loop in rayon. Nanoseconds per loop.

use std::hint::black_box;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rvjit_rt::{Schedule, parallel_for};

const ROUNDS: usize = 15;

fn time(repeats: u32, work: &dyn Fn()) -> f64 {
    // Lets the other pool's threads stop spinning, and then wakes this one's.
    std::thread::sleep(Duration::from_millis(5));
    work();
    let start = Instant::now();
    (0..repeats).for_each(|_| work());
    start.elapsed().as_nanos() as f64 / f64::from(repeats)
}

fn compare(name: &str, repeats: u32, ours: impl Fn(), rayon: impl Fn() + Sync) {
    let round = || {
        // From one of its own threads rayon need not hand the loop over, which is its best case.
        [time(repeats, &ours), time(repeats, &rayon), rayon::scope(|_| time(repeats, &rayon))]
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    let [ours, outside, inside] = [0, 1, 2].map(|column| {
        rounds.sort_by(|a, b| a[column].total_cmp(&b[column]));
        rounds[ROUNDS / 2][column]
    });
    println!("{name:<28}{ours:>12.0}{outside:>12.0}{inside:>18.0}");
}

fn main() {
    println!("{:<28}{:>12}{:>12}{:>18}", "median ns per loop", "rvjit", "rayon", "rayon, in pool");
    let threads = rayon::current_num_threads();
    let touch = |index| _ = black_box(index);
    compare(
        "one empty item per thread",
        5000,
        || parallel_for(0..threads).for_each(touch),
        || (0..threads).into_par_iter().for_each(touch),
    );
    for (count, repeats) in [(10_000, 2000), (1_000_000, 50)] {
        let add = |sum: &mut usize, index| *sum += black_box(index);
        let check = |sum: usize| assert_eq!(sum, count * (count - 1) / 2);
        compare(
            &format!("sum of {count} items"),
            repeats,
            || check(parallel_for(0..count).schedule(Schedule::Automatic).fold(|| 0, add).iter().sum()),
            || check((0..count).into_par_iter().map(black_box).sum()),
        );
    }
}
