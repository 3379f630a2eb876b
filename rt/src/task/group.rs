//! Task groups: waiting for, cancelling and reducing over all the tasks made within one.

use std::alloc::{self, Layout};
use std::cell::OnceCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use super::{MAX_ALIGNMENT, Scope, Task};
use crate::settings::{fatal, settings};
use crate::sync::Signal;
use crate::team::{Combine, Member};

pub struct Group {
    outer: *const Group,
    /// Tasks that are not complete, at any depth, but for those of inner groups.
    pub pending: Signal,
    cancelled: AtomicBool,
    /// Set before the first task is made.
    reductions: OnceCell<Vec<Reduction>>,
}

/// A variable of a task reduction, as compiled code describes it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReductionItem {
    shared: *mut c_void,
    /// What an initialiser knows as `omp_orig`, if not `shared`.
    original: *mut c_void,
    size: usize,
    initialise: Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>,
    finalise: Option<unsafe extern "C" fn(*mut c_void)>,
    combine: Combine,
    flags: u32,
}

struct Reduction {
    item: ReductionItem,
    /// Each member's private copy, made when it first needs one.
    copies: Box<[AtomicPtr<c_void>]>,
}

impl Reduction {
    fn layout(&self) -> Layout {
        Layout::from_size_align(self.item.size.max(1), MAX_ALIGNMENT).expect("the variable fits the address space")
    }

    /// Whether `address` is the variable. Within a task it may be some member's copy.
    fn is_known_as(&self, address: *mut c_void) -> bool {
        address == self.item.shared
            || address == self.item.original
            || self.copies.iter().any(|copy| copy.load(Relaxed) == address)
    }

    fn copy(&self, member: u32) -> *mut c_void {
        let slot = &self.copies[member as usize];
        if slot.load(Relaxed).is_null() {
            let ReductionItem { shared, original, initialise, .. } = self.item;
            // SAFETY: the layout is not empty, and it is what the initialiser expects.
            unsafe {
                let copy = alloc::alloc_zeroed(self.layout()).cast::<c_void>();
                if copy.is_null() {
                    alloc::handle_alloc_error(self.layout());
                }
                if let Some(initialise) = initialise {
                    initialise(copy, if original.is_null() { shared } else { original });
                }
                slot.store(copy, Relaxed);
            }
        }
        slot.load(Relaxed)
    }

    fn combine_copies(&self) {
        for copy in self.copies.iter().map(|copy| copy.load(Relaxed)).filter(|copy| !copy.is_null()) {
            // SAFETY: the group's tasks are complete, so the copies are ours.
            unsafe {
                (self.item.combine)(self.item.shared, copy);
                if let Some(finalise) = self.item.finalise {
                    finalise(copy);
                }
                alloc::dealloc(copy.cast(), self.layout());
            }
        }
    }
}

impl Task {
    pub(super) fn group(&self) -> Option<&Group> {
        // SAFETY: a group outlasts the tasks within it.
        unsafe { self.group.get().as_ref() }
    }

    /// The groups around this task, innermost first.
    fn groups(&self) -> impl Iterator<Item = &Group> {
        // SAFETY: a group outlasts those within it.
        std::iter::successors(self.group(), |group| unsafe { group.outer.as_ref() })
    }

    pub fn cancel_group(&self) {
        if let Some(group) = self.group() {
            group.cancelled.store(true, Release);
        }
    }
}

impl Member {
    pub fn begin_group(&self) {
        let group = &self.task().group;
        let inner =
            Group { outer: group.get(), pending: Signal::new(0), cancelled: false.into(), reductions: OnceCell::new() };
        group.set(Box::into_raw(Box::new(inner)));
    }

    pub fn end_group(&self) {
        let task = self.task();
        let Some(group) = task.group() else { return };
        self.wait(&group.pending, Scope::Descendants, |pending| pending == 0);
        group.reductions.get().into_iter().flatten().for_each(Reduction::combine_copies);
        // SAFETY: `begin_group` made the box, and no task is left in the group.
        drop(unsafe { Box::from_raw(task.group.replace(group.outer).cast_mut()) });
    }

    /// Whether `task` is cancelled, with its region or with a group around it.
    pub fn is_cancelled(&self, task: &Task) -> bool {
        settings().cancellation
            && (self.team().is_cancelled() || task.groups().any(|group| group.cancelled.load(Acquire)))
    }

    /// Gives the group just begun its reductions, and returns a token for it.
    ///
    /// # Safety
    /// The items' routines must suit their variables, which must outlast the group.
    pub unsafe fn add_reductions(&self, items: &[ReductionItem]) -> *const c_void {
        let Some(group) = self.task().group() else { fatal("a task reduction outside any task group") };
        let reduction = |&item| Reduction { item, copies: (0..self.size).map(|_| AtomicPtr::default()).collect() };
        group.reductions.get_or_init(|| items.iter().map(reduction).collect());
        ptr::from_ref(group).cast()
    }

    /// This member's copy of the variable at `address`, in the innermost group that reduces it.
    pub fn reduction_copy(&self, address: *mut c_void) -> *mut c_void {
        let mut reductions = self.task().groups().filter_map(|group| group.reductions.get()).flatten();
        match reductions.find(|reduction| reduction.is_known_as(address)) {
            Some(reduction) => reduction.copy(self.number),
            None => fatal("`in_reduction` names a variable that no enclosing construct reduces"),
        }
    }
}
