//! Chooses which edges fall through, and the order of the chains that this makes.

use super::{Exit, Layout, NodeId};

/// A chain whose head runs less often than this goes after all the others.
const COLD: f32 = 1.0 / 256.0;

impl Layout {
    pub(super) fn choose_order(&mut self) {
        self.find_candidates();
        self.candidates.sort_unstable();
        for &(_, from, to) in &self.candidates {
            let (head, tail) = (self.nodes[from].other_end, self.nodes[to].other_end);
            if self.nodes[from].next == NodeId::NONE && !self.nodes[to].follows && head != to {
                (self.nodes[from].next, self.nodes[to].follows) = (to, true);
                (self.nodes[head].other_end, self.nodes[tail].other_end) = (tail, head);
            }
        }
        let nodes = &self.nodes;
        self.pending.extend(nodes.indices().filter(|&id| nodes[id].is_reached && !nodes[id].follows));
        self.pending.sort_unstable_by_key(|&head| (nodes[head].frequency < COLD, nodes[head].origin, head));
        self.order.clear();
        for head in self.pending.drain(..) {
            self.order.extend(std::iter::successors(Some(head), |&id| {
                Some(nodes[id].next).filter(|&next| next != NodeId::NONE)
            }));
        }
    }

    /// A jump costs an instruction and a taken branch. A branch with neither way falling through needs a jump on
    /// its colder way.
    fn find_candidates(&mut self) {
        self.candidates.clear();
        for (id, node) in self.nodes.iter_enumerated().filter(|(_, node)| node.is_reached) {
            let mut propose = |to: NodeId, gain: f32| self.candidates.push((!gain.to_bits(), id, to));
            match node.exit {
                Exit::Goto(to) => propose(to, 2.0 * node.frequency),
                Exit::Branch(_, ways) => {
                    for (to, frequency) in ways {
                        // A loop must take one branch anyway, and the one at its end costs no jump.
                        let closes_loop =
                            self.nodes[to].origin <= node.origin && to.index() == self.nodes[to].origin.index();
                        propose(to, if closes_loop { 0.0 } else { frequency + ways[0].1.min(ways[1].1) });
                    }
                }
                Exit::End => {}
            }
        }
    }
}
