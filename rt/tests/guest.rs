//! The runtime as a guest in someone's process. Each test has a process to itself.

mod common;

use std::process::Command;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use common::parallel;
use rvjit_rt::{Schedule, parallel_for};

/// Runs the calling test again with `variables` set, where it runs `body`. Returns what that run
/// wrote to the standard error stream, to the first run only.
fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    if std::env::var_os("ISOLATED").is_some() {
        body();
        return None;
    }
    let program = std::env::current_exe().unwrap().into_os_string();
    let mut words = std::env::var_os("RVJIT_RUNNER").into_iter().chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OMP_")) {
        command.env_remove(name);
    }
    let output = command.env("ISOLATED", "1").envs(variables.iter().copied()).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{errors}");
    Some(errors)
}

fn threads_in_process() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// Runs a loop, checks its result, and returns how many threads had a part.
fn sum_on(threads: usize) -> usize {
    let sums = parallel_for(0..1000).threads(threads).fold(|| 0, |sum, index| *sum += index);
    assert_eq!(sums.iter().sum::<usize>(), 499_500);
    sums.len()
}

#[test]
fn no_thread_starts_before_the_first_loop() {
    isolated(&[("OMP_NUM_THREADS", "3")], || {
        let before = threads_in_process();
        call!(__kmpc_begin(..));
        assert_eq!(call!(omp_get_max_threads() -> i32), 3);
        assert_eq!((sum_on(1), threads_in_process()), (1, before));
        assert_eq!((sum_on(0), threads_in_process()), (3, before + 2));
    });
}

#[test]
fn idle_workers_fall_asleep() {
    isolated(&[], || {
        let workers = parallel_for(0..4).threads(4).fold(|| 0, |id, _| *id = thread_id());
        let statistics = |id| std::fs::read_to_string(format!("/proc/self/task/{id}/status")).unwrap();
        let snapshot = || -> Vec<String> {
            thread::sleep(Duration::from_millis(20));
            let wanted = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
            workers[1..].iter().map(|id| statistics(id).lines().filter(wanted).collect()).collect()
        };
        // Asleep, and not scheduled once between two looks.
        let at_rest = |_| {
            let first = snapshot();
            first.iter().all(|worker| worker.contains("sleeping")) && first == snapshot()
        };
        assert!((0..1000).any(at_rest));
        assert_eq!(sum_on(4), 4);
    });
}

fn thread_id() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}

#[test]
fn the_default_team_respects_affinity() {
    isolated(&[], || {
        // SAFETY: the set is plain data of the size given.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
            assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
        }
        assert_eq!((sum_on(0), sum_on(16)), (1, 16));
    });
}

#[test]
fn host_threads_run_loops_at_once_and_hand_their_workers_on() {
    isolated(&[], || {
        let (before, together) = (threads_in_process(), Barrier::new(6));
        for _ in 0..5 {
            let host = || {
                (0..50).for_each(|_| assert_eq!(sum_on(3), 3));
                together.wait();
            };
            thread::scope(|scope| [(); 6].map(|()| scope.spawn(host)).map(|host| host.join().unwrap()));
        }
        // The last hosts may still be listed.
        assert!((12..=12 + 6).contains(&(threads_in_process() - before)));
    });
}

#[test]
fn nested_loops_get_teams_only_when_enabled() {
    isolated(&[], || {
        let nest = |inner| parallel_for(0..3).threads(3).for_each(|_| assert_eq!(sum_on(4), inner));
        nest(1);
        call!(omp_set_max_active_levels(2));
        nest(4);
    });
}

#[test]
fn a_nest_stays_within_the_thread_limit() {
    isolated(&[("OMP_THREAD_LIMIT", "5"), ("OMP_NESTED", "true")], || {
        parallel(3, |number| assert!(number != 1 || sum_on(8) == 3));
        assert_eq!(sum_on(8), 5);
    });
}

#[test]
fn a_forked_child_starts_afresh() {
    isolated(&[], || {
        let (_, host) = thread::spawn(|| (sum_on(3), thread_id())).join().unwrap();
        // Forking while a thread is still ending leaves one of QEMU's own locks held in the child.
        while std::fs::exists(format!("/proc/self/task/{host}")).unwrap() {
            thread::yield_now();
        }
        assert_eq!(sum_on(2), 2);
        // SAFETY: the child only runs a loop and exits.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // SAFETY: as above.
            unsafe { libc::_exit(sum_on(5) as i32) };
        }
        let mut status = 0;
        // SAFETY: `status` is valid.
        assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
        assert_eq!((libc::WEXITSTATUS(status), sum_on(4)), (5, 4));
    });
}

#[test]
fn a_loop_runs_when_no_thread_can_start() {
    isolated(&[("OMP_STACKSIZE", "60000000G")], || assert_eq!((sum_on(4), sum_on(2)), (1, 1)));
}

#[test]
fn a_bad_value_is_reported_once() {
    if let Some(errors) = isolated(&[("OMP_NUM_THREADS", "many")], || _ = (sum_on(0), sum_on(3))) {
        let warning = "rvjit: warning: ignoring OMP_NUM_THREADS=\"many\": expected a list of positive numbers\n";
        assert_eq!(errors, warning);
    }
}

#[test]
fn a_cancelled_region_leaves_the_next_one_whole() {
    isolated(&[("OMP_CANCELLATION", "true")], || {
        for canceller in 0..5 {
            let stopped = AtomicU32::new(0);
            parallel(5, |number| {
                let cancelled = if number == canceller {
                    call!(__kmpc_cancel(.., 1) -> i32)
                } else {
                    call!(__kmpc_single(..) -> i32);
                    call!(__kmpc_cancel_barrier(..) -> i32)
                };
                stopped.fetch_add(cancelled as u32, Relaxed);
            });
            assert_eq!(stopped.into_inner(), 5);
            let counts =
                parallel_for(0..9).threads(5).schedule(Schedule::Dynamic(1)).fold(|| 0, |count, _| *count += 1);
            assert_eq!(counts.iter().sum::<u32>(), 9);
        }
    });
}
