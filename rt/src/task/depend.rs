//! Dependences between sibling tasks.
//!
//! For each address, the parent remembers the latest *generation* of children that named it, and
//! the one before. Readers join a generation of readers, and `inoutset` tasks one of their kind;
//! any other task starts a new one. A task waits for the generation before its own. `mutexinoutset`
//! is treated as `inout`: running in order of creation is one way of excluding each other.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::{Handle, Scope};
use crate::sync::{Mutex, Signal, lock};
use crate::team::Member;

/// One item of a `depend` clause, as compiled code lays it out.
#[repr(C)]
pub struct Dependence {
    pub address: usize,
    pub length: usize,
    pub kind: u8,
}

const IN: u8 = 0x01;
const INOUTSET: u8 = 0x08;
const ALL_MEMORY: u8 = 0x80;

/// A task, or a wait, in the graph of dependences.
pub struct Node {
    task: Option<Handle>,
    /// Predecessors that are not complete, plus one while edges are being added.
    blockers: Signal,
    /// `None` once complete.
    successors: Mutex<Option<Vec<Arc<Node>>>>,
}

#[derive(Default)]
pub struct Table {
    addresses: HashMap<usize, History>,
    /// The last task that named `omp_all_memory`, which precedes everything in `addresses`.
    all_memory: Option<Arc<Node>>,
}

#[derive(Default)]
struct History {
    kind: u8,
    latest: Vec<Arc<Node>>,
    previous: Vec<Arc<Node>>,
}

impl Node {
    fn is_complete(&self) -> bool {
        lock(&self.successors).is_none()
    }

    fn follow<'a>(self: &Arc<Self>, predecessors: impl IntoIterator<Item = &'a Arc<Node>>) {
        for predecessor in predecessors.into_iter().filter(|&other| !Arc::ptr_eq(other, self)) {
            if let Some(successors) = &mut *lock(&predecessor.successors) {
                self.blockers.increment();
                successors.push(self.clone());
            }
        }
    }

    pub fn release_successors(&self) {
        let successors = lock(&self.successors).take();
        for successor in successors.into_iter().flatten() {
            if let (true, Some(task)) = (successor.blockers.decrement(), successor.task) {
                // SAFETY: a team outlives its tasks, and the one that is completing still counts.
                unsafe { &*task.creator }.enqueue(task);
            }
        }
    }
}

impl Table {
    fn add(&mut self, node: &Arc<Node>, dependence: &Dependence) {
        node.follow(&self.all_memory);
        if dependence.kind == ALL_MEMORY || dependence.address == usize::MAX {
            mem::take(&mut self.addresses).values().for_each(|history| node.follow(&history.latest));
            self.all_memory = Some(node.clone());
            return;
        }
        // Forgetting what is complete, just before growing, keeps memory in step with the live tasks.
        if self.addresses.len() == self.addresses.capacity() {
            self.addresses.retain(|_, history| !history.latest.iter().all(|node| node.is_complete()));
            self.addresses.reserve(self.addresses.len());
        }
        let history = self.addresses.entry(dependence.address).or_default();
        if history.kind != dependence.kind || !matches!(dependence.kind, IN | INOUTSET) {
            mem::swap(&mut history.previous, &mut history.latest);
            history.latest.clear();
            history.kind = dependence.kind;
        } else if history.latest.len() == history.latest.capacity() {
            history.latest.retain(|node| !node.is_complete());
            history.latest.reserve(history.latest.len());
        }
        node.follow(&history.previous);
        history.latest.push(node.clone());
    }
}

impl Member {
    /// Submits `task` once the siblings that it depends on are complete.
    pub fn submit_after<'a>(&self, task: Handle, dependences: impl Iterator<Item = &'a Dependence>) {
        let node = self.add_node(Some(task), dependences);
        task.node.set(Some(node.clone()));
        if node.blockers.decrement() {
            self.submit(task);
        }
    }

    /// Waits for the children of the current task on which a task with `dependences` would depend.
    pub fn await_dependences<'a>(&self, dependences: impl Iterator<Item = &'a Dependence>) {
        let node = self.add_node(None, dependences);
        node.blockers.decrement();
        self.wait(&node.blockers, Scope::Descendants, |blockers| blockers == 0);
        node.release_successors();
    }

    fn add_node<'a>(&self, task: Option<Handle>, dependences: impl Iterator<Item = &'a Dependence>) -> Arc<Node> {
        let node = Arc::new(Node { task, blockers: Signal::new(1), successors: Mutex::new(Some(Vec::new())) });
        let mut table = self.task().table.borrow_mut();
        let table = table.get_or_insert_default();
        dependences.for_each(|dependence| table.add(&node, dependence));
        node
    }
}
