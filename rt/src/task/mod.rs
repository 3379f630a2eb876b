//! Tasks: their memory, their life cycle, and waiting for them.
//!
//! A task is *complete* when its body has run and its event, if it has one, is fulfilled. It is
//! *freed* when its children have been freed too, so its chain of ancestors is always valid, and an
//! implicit task without references has no descendants left. Every task stays on the thread that
//! starts it, which is allowed for untied ones too.

mod depend;
mod group;
mod queue;
mod taskloop;

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

pub use depend::Dependence;
pub use group::ReductionItem;
pub use queue::{Queue, Scope, Search};
pub use taskloop::{Duplicate, Grain, Taskloop};

use crate::settings::{Controls, settings};
use crate::sync::Signal;
use crate::team::Member;

/// The body of a task, or the destructor of its private variables.
pub type Routine = unsafe extern "C" fn(i32, *mut Payload) -> i32;

/// The part of a task that compiled code fills in. Private and then shared variables follow it.
#[repr(C)]
pub struct Payload {
    shareds: *mut c_void,
    routine: Option<Routine>,
    part: i32,
    /// Present only with `DESTRUCTOR`.
    destructor: Option<Routine>,
    /// Present only with `PRIORITY`.
    priority: i32,
}

const FINAL: u32 = 0x02;
const DESTRUCTOR: u32 = 0x08;
const PRIORITY: u32 = 0x20;
const DETACHABLE: u32 = 0x40;

/// The strictest alignment that private variables get.
const MAX_ALIGNMENT: usize = 128;
/// How far an explicit task's payload lies behind its start.
const PAYLOAD_OFFSET: usize = size_of::<Task>().next_multiple_of(MAX_ALIGNMENT);

/// The runtime's part of a task. Its cells belong to the thread that creates it, and then to the
/// thread that runs it.
pub struct Task {
    /// Null for an implicit task.
    parent: *const Task,
    creator: *const Member,
    depth: u32,
    flags: u32,
    /// The creator's phase. Members in another phase leave the task alone.
    phase: u64,
    layout: Layout,
    pub controls: Cell<Controls>,
    /// The innermost task group: at first, and again at the end, the one that counts this task.
    group: Cell<*const group::Group>,
    /// What stands between the task and completion: its body, and perhaps an event.
    unfinished: Signal,
    /// Children that are not complete.
    children: Signal,
    /// Children that are not freed, plus one while an explicit task is not complete.
    references: Signal,
    /// The task's place among its siblings' dependences.
    node: Cell<Option<Arc<depend::Node>>>,
    /// The dependences of its children.
    table: RefCell<Option<Box<depend::Table>>>,
    /// Set when an untied task has asked to be continued.
    resume: Cell<bool>,
}

/// An explicit task that is not complete.
#[derive(Clone, Copy)]
pub struct Handle(NonNull<Task>);

// SAFETY: queues and dependences hand a task from one thread to the next with the needed ordering.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Task {
    pub fn implicit(controls: Controls) -> Self {
        Self {
            parent: ptr::null(),
            creator: ptr::null(),
            depth: 0,
            flags: 0,
            phase: 0,
            layout: Layout::new::<()>(),
            controls: Cell::new(controls),
            group: Cell::new(ptr::null()),
            unfinished: Signal::new(1),
            children: Signal::new(0),
            references: Signal::new(0),
            node: Cell::new(None),
            table: RefCell::new(None),
            resume: Cell::new(false),
        }
    }

    pub fn is_explicit(&self) -> bool {
        !self.parent.is_null()
    }

    pub fn is_final(&self) -> bool {
        self.flags & FINAL != 0
    }

    fn parent(&self) -> Option<&Task> {
        // SAFETY: a task holds a reference to its parent.
        unsafe { self.parent.as_ref() }
    }

    fn descends_from(&self, ancestor: &Task) -> bool {
        let mut chain = std::iter::successors(Some(self), |task| task.parent());
        chain.find(|task| task.depth <= ancestor.depth).is_some_and(|task| ptr::eq(task, ancestor))
    }
}

impl std::ops::Deref for Handle {
    type Target = Task;

    fn deref(&self) -> &Task {
        // SAFETY: a task is not freed before it is complete.
        unsafe { self.0.as_ref() }
    }
}

impl Handle {
    /// # Safety
    /// `payload` belongs to a task that is not complete.
    pub unsafe fn from_payload(payload: *mut Payload) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(payload.byte_sub(PAYLOAD_OFFSET).cast()) })
    }

    pub fn payload(self) -> *mut Payload {
        self.0.as_ptr().wrapping_byte_add(PAYLOAD_OFFSET).cast()
    }

    /// Holds back completion until one more call of `finish`.
    pub fn add_event(self) {
        self.unfinished.increment();
    }

    /// Notes that the body has run or that the event is fulfilled. Any thread may call this.
    pub fn finish(self) {
        if !self.unfinished.decrement() {
            return;
        }
        if let Some(node) = self.node.take() {
            node.release_successors();
        }
        // SAFETY: a group waits for its tasks, and a parent is not freed before its children.
        unsafe {
            if let Some(group) = self.group.get().as_ref() {
                group.pending.decrement();
            }
            (*self.parent).children.decrement();
            release(self.0.as_ptr());
        }
    }

    fn priority(self) -> u32 {
        // SAFETY: the flag says that the field is there.
        let asked = if self.flags & PRIORITY != 0 { unsafe { (*self.payload()).priority } } else { 0 };
        u32::try_from(asked).map_or(0, |asked| asked.min(settings().max_task_priority))
    }
}

/// Drops a reference to `task`, and frees it and those of its ancestors that nothing else holds.
///
/// # Safety
/// The caller holds a reference to `task`, and gives it up.
unsafe fn release(mut task: *mut Task) {
    // SAFETY: our reference keeps each task valid until we drop it. An implicit task may vanish at
    // that moment, with its team, so all that we need is read first.
    unsafe {
        loop {
            let (parent, layout) = ((*task).parent, (*task).layout);
            if !(*task).references.decrement() || parent.is_null() {
                return;
            }
            task.drop_in_place();
            alloc::dealloc(task.cast(), layout);
            task = parent.cast_mut();
        }
    }
}

impl Member {
    /// The task that this member is running.
    #[inline]
    pub fn task(&self) -> &Task {
        // SAFETY: a running task is not complete.
        unsafe { self.running.get().as_ref() }.unwrap_or(&self.implicit)
    }

    /// A child of the current task, with a payload of `size` bytes and room for shared variables.
    pub fn new_task(&self, flags: u32, size: usize, shareds_size: usize, routine: Option<Routine>) -> Handle {
        // A type's size is a multiple of its alignment, and that is all we learn about the latter.
        let alignment = (1 << (size | MAX_ALIGNMENT).trailing_zeros()).max(16);
        let shareds = size.max(size_of::<Payload>()).next_multiple_of(16);
        let layout = Layout::from_size_align(PAYLOAD_OFFSET + shareds + shareds_size, alignment);
        let task = self.allocate_task(flags, layout.expect("a task fits the address space"));
        let payload = task.payload();
        let shareds = if shareds_size == 0 { ptr::null_mut() } else { payload.wrapping_byte_add(shareds).cast() };
        // SAFETY: the allocation has room for a payload.
        unsafe { payload.write(Payload { shareds, routine, part: 0, destructor: None, priority: 0 }) };
        task
    }

    fn allocate_task(&self, flags: u32, layout: Layout) -> Handle {
        let parent = self.task();
        parent.children.increment();
        parent.references.increment();
        if let Some(group) = parent.group() {
            group.pending.increment();
        }
        let task = Task {
            parent,
            creator: self,
            depth: parent.depth + 1,
            flags: flags | parent.flags & FINAL,
            phase: self.phase.get(),
            layout,
            group: parent.group.clone(),
            references: Signal::new(1),
            ..Task::implicit(parent.controls.get())
        };
        // SAFETY: the layout begins with a `Task`.
        unsafe {
            let memory = NonNull::new(alloc::alloc(layout)).unwrap_or_else(|| alloc::handle_alloc_error(layout)).cast();
            memory.write(task);
            Handle(memory)
        }
    }

    /// Queues a task that is ready, or runs it at once where a queue would gain nothing.
    pub fn submit(&self, task: Handle) {
        if ptr::eq(&*task, self.task()) {
            task.resume.set(true);
        } else if self.size == 1 || self.task().is_final() || self.queue.is_full() {
            self.run_task(task);
        } else {
            self.enqueue(task);
        }
    }

    pub fn run_task(&self, task: Handle) {
        // A detachable task is never discarded, as its body may be what fulfils its event.
        task.resume.set(task.flags & DETACHABLE != 0 || !self.is_cancelled(&task));
        let suspended = self.running.replace(&*task);
        self.run_to_end(task, suspended);
    }

    /// Makes `task` current, for compiled code to run in line until `end_undeferred`.
    pub fn begin_undeferred(&self, task: Handle) {
        self.running.set(&*task);
    }

    pub fn end_undeferred(&self, task: Handle) {
        self.run_to_end(task, task.parent);
    }

    fn run_to_end(&self, task: Handle, suspended: *const Task) {
        let payload = task.payload();
        // SAFETY: compiled code gave us these routines for this payload.
        unsafe {
            while let (true, Some(routine)) = (task.resume.take(), (*payload).routine) {
                routine(self.number as i32, payload);
            }
            if let (true, Some(destructor)) = (task.flags & DESTRUCTOR != 0, (*payload).destructor) {
                destructor(self.number as i32, payload);
            }
        }
        task.table.take();
        self.running.set(suspended);
        task.finish();
    }

    /// Waits for the children of the current task.
    pub fn taskwait(&self) {
        let task = self.task();
        self.wait(&task.children, Scope::Descendants, |children| children == 0);
        task.table.take();
    }

    /// Runs one other task, if there is one that may run here.
    pub fn taskyield(&self) {
        if let Some(task) = self.find_task(Scope::Descendants, Search::Quick) {
            self.run_task(task);
        }
    }

    /// Outside all regions and tasks, runs the tasks that are ready, since no barrier is sure to come.
    pub fn run_serial_tasks(&self) {
        while self.region().level == 0
            && !self.task().is_explicit()
            && let Some(task) = self.find_task(Scope::Descendants, Search::Thorough)
        {
            self.run_task(task);
        }
    }

    /// Waits for all descendants of the implicit task.
    #[inline]
    pub fn finish_tasks(&self) {
        self.wait(&self.implicit.references, Scope::Team, |references| references == 0);
        self.implicit.table.take();
    }
}
