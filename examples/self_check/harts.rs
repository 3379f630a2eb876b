//! Threads that each stay on one hart and meet without a system call, which would act as a fence.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};
use std::{hint, io, mem, thread};

/// The harts that this process may use.
pub fn allowed() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, and each call is given its size or an index within it.
    unsafe {
        let mut set = mem::zeroed();
        assert_eq!(libc::sched_getaffinity(0, size_of_val(&set), &mut set), 0, "{}", io::Error::last_os_error());
        (0..libc::CPU_SETSIZE as usize).filter(|&hart| libc::CPU_ISSET(hart, &set)).collect()
    }
}

fn stay_on(hart: usize) {
    // SAFETY: as in `allowed`.
    unsafe {
        let mut set = mem::zeroed();
        libc::CPU_SET(hart, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0, "{}", io::Error::last_os_error());
    }
}

/// A barrier that spins, and that lets everyone go once any member has left.
pub struct Meeting {
    members: usize,
    arrivals: AtomicUsize,
    over: AtomicBool,
}

impl Meeting {
    /// Waits for the others, and says whether they all came.
    pub fn meet(&self) -> bool {
        let goal = (self.arrivals.fetch_add(1, AcqRel) + 1).next_multiple_of(self.members);
        while self.arrivals.load(Acquire) < goal && self.goes_on() {
            hint::spin_loop();
        }
        self.arrivals.load(Acquire) >= goal
    }

    pub fn goes_on(&self) -> bool {
        !self.over.load(Acquire)
    }
}

/// Ends the meeting when a member returns or panics.
struct Member<'a>(&'a Meeting);

impl Drop for Member<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Release);
    }
}

/// Runs `lead` on the first of these harts, and `follow` on each of the others with its place in the list.
pub fn together<T: Send>(
    harts: &[usize],
    lead: impl FnOnce(&Meeting) -> T + Send,
    follow: impl Fn(&Meeting, usize) + Sync,
) -> T {
    let meeting = &Meeting { members: harts.len(), arrivals: 0.into(), over: false.into() };
    let join = |place: usize| {
        let member = Member(meeting);
        stay_on(harts[place]);
        meeting.meet();
        member
    };
    thread::scope(|scope| {
        let (join, follow) = (&join, &follow);
        for place in 1..harts.len() {
            scope.spawn(move || follow(join(place).0, place));
        }
        scope.spawn(move || lead(join(0).0)).join().expect("the leading thread panicked")
    })
}

/// Counts from one, at least that far, until `time` has passed.
pub fn rounds(time: Duration) -> impl Iterator<Item = u64> {
    let start = Instant::now();
    (1..).take_while(move |&round| round == 1 || start.elapsed() < time)
}
