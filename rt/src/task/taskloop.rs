//! Cutting a loop into tasks, each a copy of a pattern with bounds of its own.

use super::{Handle, PAYLOAD_OFFSET, Payload};
use crate::schedule::{Iterations, part};
use crate::team::Member;

/// Tasks per member, where the program does not say.
const DEFAULT_TASKS: u64 = 8;

/// Finishes a copy (first) of the pattern (second), and tells it whether it has the last iteration.
pub type Duplicate = unsafe extern "C" fn(*mut Payload, *mut Payload, i32);

/// How finely to cut.
pub enum Grain {
    Default,
    /// At least this many iterations per task, and fewer than twice as many.
    Size(u64),
    /// Exactly this many, but for the last task.
    StrictSize(u64),
    Tasks(u64),
}

pub struct Taskloop {
    /// A task that is never run itself.
    pub pattern: Handle,
    /// Where the inclusive bounds lie within the pattern's payload.
    pub bounds: [*mut u64; 2],
    pub step: i64,
    pub grain: Grain,
    pub deferred: bool,
    pub duplicate: Option<Duplicate>,
}

impl Member {
    /// # Safety
    /// `bounds` must lie within the pattern, and `duplicate` must suit it.
    pub unsafe fn taskloop(&self, taskloop: Taskloop) {
        let Taskloop { pattern, bounds, step, grain, deferred, duplicate } = taskloop;
        // SAFETY: the caller's promise.
        let [lower, upper] = bounds.map(|bound| unsafe { *bound });
        // The bounds may be signed or not. Their difference is right either way.
        let distance = upper.wrapping_sub(lower) as i64;
        let iterations = Iterations::new(lower.into(), i128::from(lower) + i128::from(distance), step);
        let count = iterations.count;
        let tasks = match grain {
            Grain::Default => DEFAULT_TASKS * u64::from(self.size),
            Grain::Size(size) => count / size.max(1),
            Grain::StrictSize(size) => count.div_ceil(size.max(1)),
            Grain::Tasks(tasks) => tasks,
        };
        let tasks = tasks.max(1).min(count);
        for index in (0..tasks).take_while(|_| !self.is_cancelled(self.task())) {
            let range = match grain {
                Grain::StrictSize(size @ 1..) => index * size..count.min((index + 1).saturating_mul(size)),
                _ => part(count, tasks, index),
            };
            let task = self.copy_task(pattern);
            // SAFETY: the copy has the pattern's layout.
            unsafe {
                *relocate(bounds[0], pattern, task) = iterations.value(range.start);
                *relocate(bounds[1], pattern, task) = iterations.value(range.end - 1);
                if let Some(duplicate) = duplicate {
                    duplicate(task.payload(), pattern.payload(), (range.end == count).into());
                }
            }
            if deferred { self.submit(task) } else { self.run_task(task) }
        }
        self.run_to_end(pattern, self.running.get());
    }

    fn copy_task(&self, pattern: Handle) -> Handle {
        let task = self.allocate_task(pattern.flags, pattern.layout);
        let payload = task.payload();
        // SAFETY: both have the same layout.
        unsafe {
            payload.cast::<u8>().copy_from(pattern.payload().cast(), pattern.layout.size() - PAYLOAD_OFFSET);
            if !(*payload).shareds.is_null() {
                (*payload).shareds = relocate((*payload).shareds, pattern, task);
            }
        }
        task
    }
}

/// The place in `copy` that corresponds to `field` in `pattern`.
fn relocate<T>(field: *mut T, pattern: Handle, copy: Handle) -> *mut T {
    copy.payload().wrapping_byte_add(field.addr() - pattern.payload().addr()).cast()
}
