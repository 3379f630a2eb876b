//! Finds the slots that only their own bodies keep alive, which counting references never frees.
//!
//! A unit is *held* if it has more references than the graph of slots, bodies and dependencies explains. Whatever no
//! held unit leads to can be reached only by name, so its names go while they are locked.

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};

use foldhash::HashMap;

use super::lock::Lock;
use super::unit::{Names, Unit};

struct Node {
    unit: Arc<Unit>,
    /// The nodes that it refers to, and how many refer to it.
    targets: Vec<usize>,
    referrers: usize,
    /// Of its slot, when that had the body among `targets`.
    version: Option<u64>,
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    indices: HashMap<*const Unit, usize>,
}

/// Takes the names and the bodies from those of `slots` that nothing outside them holds, and adds these to `bodies`.
pub fn break_unheld(slots: Vec<Arc<Unit>>, names: &Lock<Names>, bodies: &mut Vec<Arc<Unit>>) {
    let graph = Graph::around(slots);
    let unheld = names.with(|names| {
        let unheld = graph.unheld();
        unheld.iter().for_each(|unit| names.withdraw(unit));
        unheld
    });
    unheld.iter().flat_map(|unit| &unit.slot).for_each(|slot| slot.give_up(bodies));
}

impl Graph {
    /// It has one reference to each unit, so none is dropped meanwhile.
    fn around(slots: Vec<Arc<Unit>>) -> Self {
        let mut graph = Self::default();
        slots.into_iter().for_each(|unit| _ = graph.index(unit));
        let mut next = 0;
        while let Some(Node { unit, .. }) = graph.nodes.get(next) {
            let (body, version) = unit.slot.as_ref().map(|slot| slot.body()).unzip();
            for target in unit.dependencies.clone().into_iter().chain(body.flatten()) {
                let target = graph.index(target);
                graph.nodes[target].referrers += 1;
                graph.nodes[next].targets.push(target);
            }
            graph.nodes[next].version = version;
            next += 1;
        }
        graph
    }

    fn index(&mut self, unit: Arc<Unit>) -> usize {
        *self.indices.entry(Arc::as_ptr(&unit)).or_insert_with(|| {
            self.nodes.push(Node { unit, targets: Vec::new(), referrers: 0, version: None });
            self.nodes.len() - 1
        })
    }

    fn unheld(&self) -> Vec<&Arc<Unit>> {
        let mut is_held: Vec<_> =
            self.nodes.iter().map(|node| Arc::strong_count(&node.unit) > 1 + node.referrers).collect();
        fence(Ordering::Acquire);
        for (node, is_held) in self.nodes.iter().zip(&mut is_held) {
            // A slot that has changed may have let go of its body, whose count then hides another holder.
            *is_held |= node.unit.slot.as_ref().map(|slot| slot.version()) != node.version;
            // A destructor could call into a part of its cycle that is freed already.
            *is_held |= node.unit.has_handlers.load(Ordering::Relaxed);
        }
        let mut pending: Vec<_> = (0..is_held.len()).filter(|&index| is_held[index]).collect();
        while let Some(index) = pending.pop() {
            pending.extend(
                self.nodes[index].targets.iter().filter(|&&target| !std::mem::replace(&mut is_held[target], true)),
            );
        }
        self.nodes.iter().zip(is_held).filter(|(_, is_held)| !is_held).map(|(node, _)| &node.unit).collect()
    }
}
