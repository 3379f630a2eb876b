//! Deciding how many threads a parallel region gets, and what its tasks inherit.

use std::sync::atomic::Ordering::Relaxed;

use crate::pool;
use crate::settings::{MAX_THREADS, fatal, report, settings};
use crate::sync::AtomicU32;
use crate::team::{Job, Member, Region};

/// What the clauses of a region ask for.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub threads: Option<u32>,
    /// Sizes for the regions nested in it. The list outlives the region.
    pub nested_threads: Option<*const [u32]>,
    pub strict: Option<Strict>,
}

/// What to do when a team comes out smaller than requested.
#[derive(Clone, Copy)]
pub struct Strict {
    pub fatal: bool,
    /// The program's own words, which outlive the region.
    pub message: Option<*const std::ffi::CStr>,
}

impl Request {
    pub const NONE: Self = Self { threads: None, nested_threads: None, strict: None };
}

/// Runs `job` as a region nested in that of `parent`.
#[inline]
pub fn fork(parent: &Member, request: Request, job: Job) {
    let controls = parent.task().controls.get();
    let region = nested_in(parent, request);
    let wanted = request.threads.unwrap_or(controls.threads);
    let most = match region.active_level < controls.max_active_levels {
        false => 1,
        true if controls.dynamic && request.strict.is_none() => settings().processors,
        true => MAX_THREADS,
    };
    let allowance = Allowance::take(parent, wanted.clamp(1, most) - 1);
    let admit = |size| match request.strict {
        Some(strict) if size < wanted => strict.complain(size, wanted),
        _ => {}
    };
    if allowance.workers > 0 {
        return pool::run(allowance.workers + 1, region, job, admit);
    }
    admit(1);
    pool::begin_alone(region);
    job.run(0);
    // SAFETY: the job has left the region just begun as the current one.
    unsafe { pool::end_alone(Member::current()) };
}

/// A region of one thread, nested in that of `parent`.
pub fn nested_in(parent: &Member, request: Request) -> Region {
    let mut controls = parent.task().controls.get();
    // SAFETY: either list outlives the region.
    if let [threads, rest @ ..] = unsafe { &*request.nested_threads.unwrap_or(controls.nested_threads) } {
        (controls.threads, controls.nested_threads) = (*threads, rest);
    }
    let outer = parent.region();
    Region { parent, level: outer.level + 1, active_level: outer.active_level, controls }
}

/// Workers counted against the thread limit of a host thread's nest of regions.
struct Allowance<'a> {
    workers: u32,
    busy: Option<&'a AtomicU32>,
}

impl<'a> Allowance<'a> {
    fn take(parent: &'a Member, wanted: u32) -> Self {
        let Some(limit) = settings().thread_limit else { return Self { workers: wanted, busy: None } };
        let busy = &*parent.ancestors().last().unwrap_or(parent).team().busy_workers;
        let granted = |busy: u32| wanted.min(limit - 1 - busy);
        let (Ok(before) | Err(before)) = busy.fetch_update(Relaxed, Relaxed, |busy| Some(busy + granted(busy)));
        Self { workers: granted(before), busy: Some(busy) }
    }
}

impl Drop for Allowance<'_> {
    fn drop(&mut self) {
        if let Some(busy) = self.busy {
            busy.fetch_sub(self.workers, Relaxed);
        }
    }
}

impl Strict {
    #[cold]
    fn complain(self, size: u32, wanted: u32) {
        // SAFETY: the message outlives the region.
        let words = self.message.map(|message| format!(": {}", unsafe { &*message }.to_string_lossy()));
        let message = format!("num_threads(strict: {wanted}) got {size} threads{}", words.unwrap_or_default());
        if self.fatal { fatal(&message) } else { report("warning", &message) }
    }
}
