//! Chooses which edges fall through, and the order of the chains that this makes.

use index_vec::IndexVec;

use super::{Exit, Layout, Node, NodeId, links};
use crate::index::Table;
use crate::machine::Routine;

/// Nodes that fall into one another. Chains form a tree: each hangs from the first that was found to lead to it.
#[derive(Clone, Copy)]
pub struct Chain {
    head: NodeId,
    parent: u32,
    /// How many nodes it has, and how many its descendants add.
    len: u32,
    size: u32,
    /// Where it starts in the order: at first, counted from its parent's start.
    start: u32,
}

impl Layout {
    pub(super) fn choose_order(&mut self, routine: &Routine) {
        self.find_candidates();
        self.ranking.sort_unstable();
        for &rank in &self.ranking {
            let (from, to) = self.candidates[rank as u32 as usize];
            link(&mut self.nodes, from, to);
        }
        self.find_chains(routine);
        self.place_chains();
    }

    /// Lists the chains breadth first from the entry.
    fn find_chains(&mut self, routine: &Routine) {
        for head in self.nodes.indices() {
            let mut id = if self.nodes[head].follows { NodeId::NONE } else { head };
            while id != NodeId::NONE {
                self.nodes[id].other_end = head;
                id = self.nodes[id].next;
            }
        }
        self.chains.clear();
        self.discover(NodeId::new(0), 0);
        let mut index = 0;
        while let Some(mut id) = self.chains.get(index).map(|chain| chain.head) {
            while id != NodeId::NONE {
                match self.nodes[id].exit {
                    Exit::Goto(target) => self.discover(target, index),
                    Exit::Branch(_, ways) => ways.iter().for_each(|way| self.discover(way.0, index)),
                    Exit::End => links(routine, id).for_each(|link| self.discover(self.link_targets[link], index)),
                }
                self.chains[index].len += 1;
                id = self.nodes[id].next;
            }
            index += 1;
        }
    }

    #[inline]
    fn discover(&mut self, id: NodeId, parent: usize) {
        let head = self.nodes[id].other_end;
        if !std::mem::replace(&mut self.nodes[head].follows, true) {
            self.chains.push(Chain { head, parent: parent as u32, len: 0, size: 0, start: 0 });
        }
    }

    /// Puts each chain's descendants right after it, the smallest families first, so that most branches are short.
    fn place_chains(&mut self) {
        let chains = &mut self.chains;
        for index in (1..chains.len()).rev() {
            let Chain { parent, len, size, .. } = chains[index];
            chains[parent as usize].size += len + size;
        }
        self.order.reset((chains[0].len + chains[0].size) as usize, NodeId::NONE);
        self.ranking.clear();
        self.ranking
            .extend((1..).zip(&chains[1..]).map(|(index, chain)| u64::from(chain.len + chain.size) << 32 | index));
        self.ranking.sort_unstable();
        chains.iter_mut().for_each(|chain| chain.size = chain.len);
        for &family in &self.ranking {
            let (size, index) = ((family >> 32) as u32, family as u32 as usize);
            let parent = chains[index].parent as usize;
            chains[index].start = chains[parent].size;
            chains[parent].size += size;
        }
        for index in 0..chains.len() {
            chains[index].start += chains[chains[index].parent as usize].start;
            let Chain { head: mut id, start, len, .. } = chains[index];
            for place in &mut self.order[start as usize..][..len as usize] {
                *place = id;
                id = self.nodes[id].next;
            }
        }
    }

    /// A jump costs an instruction and a taken branch. A branch with neither way falling through needs a jump on
    /// its colder way.
    fn find_candidates(&mut self) {
        self.candidates.clear();
        self.ranking.clear();
        let mut add = |from, (to, gain): (NodeId, f32)| {
            self.ranking.push(u64::from(!gain.to_bits()) << 32 | self.candidates.len() as u64);
            self.candidates.push((from, to));
        };
        for id in self.nodes.indices() {
            let node = &self.nodes[id];
            let best = match node.exit {
                _ if node.replacement != NodeId::NONE => continue,
                Exit::Goto(to) => (to, 2.0 * node.frequency),
                Exit::Branch(_, ways) => {
                    let [first, second] = ways.map(|(to, frequency)| {
                        // A loop must take one branch anyway, and the one at its end costs no jump.
                        let closes_loop =
                            self.nodes[to].origin <= node.origin && to.index() == self.nodes[to].origin.index();
                        (to, if closes_loop { 0.0 } else { frequency + ways[0].1.min(ways[1].1) })
                    });
                    let (best, other) = if second.1 > first.1 { (second, first) } else { (first, second) };
                    add(id, (other.0, other.1 * 0.999));
                    best
                }
                Exit::End => continue,
            };
            add(id, best);
        }
    }
}

/// Makes `from` fall into `to`, if both are free for that.
fn link(nodes: &mut IndexVec<NodeId, Node>, from: NodeId, to: NodeId) {
    let (head, tail) = (nodes[from].other_end, nodes[to].other_end);
    if nodes[from].next == NodeId::NONE && !nodes[to].follows && head != to {
        (nodes[from].next, nodes[to].follows) = (to, true);
        (nodes[head].other_end, nodes[tail].other_end) = (tail, head);
    }
}
