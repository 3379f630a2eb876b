//! Letting the iterations of an unrolled loop overlap: its loads move up, past the stores that miss them.
//!
//! The scheduler does the rest, but by then it cannot tell which objects two pointers walk.

use smallvec::SmallVec;

use super::induction::Induction;
use crate::ir::{Block, Declarations, Flags, Function, Node, Op};
use crate::opt::alias::{Base, Location};

/// How many loads may gather in one place, where each holds a register.
const MAX_LOADS: usize = 6;
/// How many stores they may pass.
const MAX_STORES: usize = 4;

/// Reorders `block`: the one block of a loop, or a copy with the same parameters.
pub fn raise_loads(function: &mut Function, declarations: &Declarations, induction: &Induction, block: Block) {
    let body = function.blocks[block].body;
    // The stores since `place`, which is where the next load would go.
    let (mut stores, mut place, mut raised) = (SmallVec::<[Node; MAX_STORES]>::new(), 0, 0);
    for index in 0..body.len as usize {
        let node = function.nodes[function.bodies[body][index]];
        match node.op {
            op if op.is_pure() => {}
            _ if node.flags.contains(Flags::VOLATILE) => stores.clear(),
            Op::Store => {
                if stores.is_empty() || stores.len() == MAX_STORES {
                    stores.clear();
                    (place, raised) = (index, 0);
                }
                stores.push(node);
            }
            Op::Load if stores.is_empty() => {}
            Op::Load if function.homes[node.args[0]] == block && function.nodes[node.args[0]].op != Op::Param => {}
            Op::Load
                if raised < MAX_LOADS
                    && stores
                        .iter()
                        .all(|store| are_apart(function, declarations, induction, block, [store, &node])) =>
            {
                function.bodies[body][place..=index].rotate_right(1);
                (place, raised) = (place + 1, raised + 1);
            }
            _ => stores.clear(),
        }
    }
}

fn are_apart(
    function: &Function,
    declarations: &Declarations,
    induction: &Induction,
    block: Block,
    accesses: [&Node; 2],
) -> bool {
    let [store, load] = accesses.map(|access| Location::of(function, access));
    if store.base == load.base {
        return !store.may_overlap(&load, function, declarations);
    }
    // A pointer that steps stays within the object in which it starts.
    let whole_object = |location: Location| {
        let mut base = location.object(function);
        if let Base::Value(pointer) = base
            && function.homes[pointer] == block
            && function.nodes[pointer].op == Op::Param
        {
            let param = function.params(induction.shape.header)[function.nodes[pointer].param_index()];
            if let Some(counter) = induction.counters.iter().find(|counter| counter.param == param) {
                base = Location::new(function, counter.first, 0, 0).object(function);
            }
        }
        Location { base, offset: 0, size: u64::MAX }
    };
    !whole_object(store).may_overlap(&whole_object(load), function, declarations)
}
