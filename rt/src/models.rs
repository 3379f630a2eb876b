//! `loom` models of the protocols, run on the real code by `scripts/runtime-check`.
//!
//! Payloads are cells that `loom` checks for races, so a missing ordering fails a model. Every wait
//! sleeps at once, so a lost wake-up is a deadlock.

use std::ffi::c_void;
use std::ptr;

use crate::Schedule;
use crate::schedule::{Iterations, Plan};
use crate::settings::settings;
use crate::sync::{Lock, Plain, Signal};
use crate::task::{Dependence, Handle, Payload};
use crate::team::{Job, Mailbox, Member, Reduction, Region, Team, Worker};

#[derive(Default)]
struct Data(Plain<u64>);

// SAFETY: `loom` reports any race.
unsafe impl Sync for Data {}

impl Data {
    fn get(&self) -> u64 {
        // SAFETY: as above.
        unsafe { self.0.get() }
    }

    fn add(&self, amount: u64) {
        // SAFETY: as above.
        unsafe { self.0.set(self.get() + amount) }
    }
}

type Run<'a> = &'a dyn Fn(&(dyn Fn(&Member) + Sync));

/// Explores `scenario` up to so many `preemptions`, with the mailboxes for a team of `size`.
fn explore(size: usize, preemptions: usize, scenario: impl Fn(&[&'static Mailbox], Region) + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    settings();
    builder.check(move || {
        let owned: Vec<_> = (1..size).map(|_| Mailbox::default()).collect();
        // SAFETY: each scenario joins its threads.
        let mailboxes: Vec<_> = owned.iter().map(|mailbox| unsafe { &*ptr::from_ref(mailbox) }).collect();
        scenario(
            &mailboxes,
            Region { parent: ptr::null(), level: 1, active_level: 1, controls: settings().controls() },
        );
    });
}

/// Explores `scenario`, which forks and joins `regions` times.
fn model(size: usize, regions: usize, preemptions: usize, scenario: impl Fn(Run) + Send + Sync + 'static) {
    explore(size, preemptions, move |mailboxes, region| {
        let serve = move |mailbox| serve_regions(mailbox, regions);
        let workers: Vec<_> = mailboxes.iter().map(|&mailbox| loom::thread::spawn(move || serve(mailbox))).collect();
        let team = Team::new(mailboxes, region);
        let level = std::cell::Cell::new(0);
        scenario(&|body| {
            // SAFETY: the job runs only within the region, where there is a current member.
            let closure = || body(unsafe { &*Member::current() });
            // A new level each time has the region's description written, and so checked.
            level.set(level.get() + 1);
            // SAFETY: the region ends before the closure does.
            team.run(Region { level: level.get(), ..region }, unsafe { Job::from_closure(&closure) });
        });
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}

fn serve_regions(mailbox: &'static Mailbox, regions: usize) {
    let mut worker = Worker::new(mailbox);
    (0..regions).for_each(|_| worker.serve());
}

/// A task that calls `body`, which must outlive it.
fn task<F: Fn()>(member: &Member, body: &F) -> Handle {
    /// # Safety
    /// The payload's shared variables are one reference to an `F`.
    unsafe extern "C" fn call<F: Fn()>(_: i32, payload: *mut Payload) -> i32 {
        // SAFETY: a payload begins with the address of its shared variables, here one reference.
        unsafe { (**payload.cast::<*const &F>())() };
        0
    }
    let task = member.new_task(0, size_of::<Payload>(), size_of::<&F>(), Some(call::<F>));
    // SAFETY: as above.
    unsafe { (*task.payload().cast::<*mut &F>()).write(body) };
    task
}

fn iterations(count: u64) -> Iterations {
    Iterations { first: 0, step: 1, count }
}

#[test]
fn fork_and_join_carry_data_both_ways() {
    for (size, regions, preemptions) in [(2, 2, 3), (3, 1, 2)] {
        model(size, regions, preemptions, move |run| {
            let cells: Vec<_> = (0..size).map(|_| Data::default()).collect();
            for region in 1..=regions as u64 {
                cells.iter().for_each(|cell| cell.add(1));
                run(&|member| cells[member.number as usize].add(10));
                assert!(cells.iter().all(|cell| cell.get() == 11 * region));
            }
        });
    }
}

#[test]
fn a_barrier_orders_everyone_with_everyone() {
    for (size, rounds, preemptions) in [(2, 2, 3), (3, 1, 2)] {
        model(size, 1, preemptions, move |run| {
            let cells: Vec<_> = (0..size * rounds).map(|_| Data::default()).collect();
            run(&|member| {
                for cells in cells.chunks(size) {
                    cells[member.number as usize].add(1);
                    member.barrier();
                    assert!(cells.iter().all(|cell| cell.get() == 1));
                }
            });
        });
    }
}

#[test]
fn cancellation_frees_a_barrier() {
    model(3, 1, 2, |run| run(&|member| if member.number == 1 { member.team().cancel() } else { member.barrier() }));
}

#[test]
fn stealing_gives_each_chunk_once_across_nowait_loops() {
    fn take_chunks(member: &Member, counts: &[u64]) -> Vec<(usize, u64)> {
        let mut taken = Vec::new();
        for (index, &count) in counts.iter().enumerate() {
            member.begin_loop(iterations(count), Plan::new(Schedule::Dynamic(1)));
            while let Some((chunk, _)) = member.next_chunk() {
                assert_ne!(taken.last(), Some(&(index, count - 1)), "a chunk after the last");
                taken.push((index, chunk.start));
            }
        }
        taken
    }
    // Without the fork and the join, whose interleavings would only multiply these.
    for (size, counts, preemptions) in [(2, &[3][..], 4), (2, &[2, 1, 2], 3), (2, &[3, 3], 1), (3, &[3], 1)] {
        explore(size, preemptions, move |mailboxes, region| {
            let team = Team::new(mailboxes, region);
            let start = |number: usize| {
                let team = team.clone();
                loom::thread::spawn(move || take_chunks(&team.members[number], counts))
            };
            let others: Vec<_> = (1..size).map(start).collect();
            let mut taken = take_chunks(&team.members[0], counts);
            taken.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
            taken.sort_unstable();
            let all = counts.iter().enumerate().flat_map(|(index, &count)| (0..count).map(move |chunk| (index, chunk)));
            assert!(taken.iter().copied().eq(all), "{taken:?}");
        });
    }
}

#[test]
fn ordered_regions_run_in_order() {
    model(2, 1, 3, |run| {
        let next = Data::default();
        run(&|member| {
            member.begin_loop(iterations(3), Plan { ordered: true, ..Plan::new(Schedule::Chunked(1)) });
            while let Some((chunk, _)) = member.next_chunk() {
                member.begin_ordered();
                assert_eq!(next.get(), chunk.start);
                next.add(1);
                member.end_ordered();
                member.end_ordered_iteration();
            }
        });
    });
}

#[test]
fn reductions_combine_every_part_once() {
    /// # Safety
    /// Both point to a `Data`.
    unsafe extern "C" fn add(sum: *mut c_void, part: *mut c_void) {
        // SAFETY: both are `Data`.
        unsafe { (*sum.cast::<Data>()).add((*part.cast::<Data>()).get()) }
    }
    for combine in [Some(add as _), None] {
        model(3, 1, 2, move |run| {
            let (total, lock) = (Data::default(), Lock::default());
            run(&|member| {
                let mut part = Data::default();
                part.add(1 << member.number);
                // SAFETY: `add` suits the data.
                if unsafe { member.reduce((&raw mut part).cast(), combine, false, &lock) } != Reduction::Done {
                    total.add(part.get());
                    member.end_reduce(&lock);
                }
                part.add(100);
            });
            assert_eq!(total.get(), 7);
        });
    }
}

#[test]
fn a_new_task_wakes_a_worker_that_has_already_joined() {
    model(2, 3, 2, |run| {
        let data = Data::default();
        for _ in 0..2 {
            let ran = Signal::default();
            let body = || {
                data.add(1);
                ran.set(1);
            };
            run(&|member| {
                if member.number == 0 {
                    member.submit(task(member, &body));
                    // This wait runs no tasks, so only the worker can end it.
                    ran.wait(|ran| ran == 1);
                }
            });
        }
        // The model's worker would have ended with the last region.
        run(&|_| ());
        assert_eq!(data.get(), 2);
    });
}

#[test]
fn dependent_tasks_finish_in_order_before_the_barrier() {
    model(2, 1, 2, |run| {
        let data = Data::default();
        let (first, second) = (|| data.add(1), || data.add(10 * data.get()));
        run(&|member| {
            if member.number == 1 {
                let inout = [Dependence { address: 8, length: 8, kind: 3 }];
                member.submit_after(task(member, &first), inout.iter());
                member.submit_after(task(member, &second), inout.iter());
            }
            member.barrier();
            assert_eq!(data.get(), 11);
        });
    });
}
