//! A branch on `a && b` or `a || b` becomes two branches, since a branch compares for free and a truth value
//! in a register costs instructions.

use crate::ir::{Block, Cursor, EdgeData, Function, List, Op, Value};

const MOST_LEVELS: u32 = 4;
/// One edge is doubled, and its arguments with it.
const MOST_ARGUMENTS: u32 = 16;

/// Gives whether it changed the branch that ends `block`.
pub fn split(function: &mut Function, block: Block) -> bool {
    split_levels(function, block, block, MOST_LEVELS)
}

fn split_levels(function: &mut Function, block: Block, home: Block, levels: u32) -> bool {
    let exit = function.blocks[block].exit;
    if levels == 0 || function.homes[exit.value] != home {
        return false;
    }
    let Some((first, second, decisive)) = short_circuit(function, exit.value) else { return false };
    let (early, late) = (exit.edge(u32::from(!decisive)), exit.edge(u32::from(decisive)));
    let mut shortcut = function.edges[early];
    if shortcut.args.len > MOST_ARGUMENTS {
        return false;
    }
    shortcut.args = function.lists.duplicate(shortcut.args);
    let rest = function.add_block();
    function.blocks[rest].exit = exit;
    function.blocks[rest].exit.value = second;
    // Each of the two tests is taken to settle half of the cases that go the early way.
    function.edges[late].weight = function.edges[late].weight.saturating_mul(2);
    let weight = function.edges[late].weight.saturating_add(shortcut.weight);
    let onward = EdgeData { weight, ..EdgeData::new(rest, List::default()) };
    let (then, otherwise) = if decisive { (shortcut, onward) } else { (onward, shortcut) };
    Cursor::new(function, block).branch(first, then, otherwise);
    split_levels(function, block, home, levels - 1);
    split_levels(function, rest, home, levels - 1);
    true
}

/// The two tests in `condition`, and the outcome of the first that settles it.
fn short_circuit(function: &Function, condition: Value) -> Option<(Value, Value, bool)> {
    let node = &function.nodes[condition];
    let [first, second, third] = node.args;
    match node.op {
        Op::And => Some((first, second, false)),
        Op::Or => Some((first, second, true)),
        Op::Select if function.constant(third) == Some(0) => Some((first, second, false)),
        Op::Select if function.constant(second) == Some(1) => Some((first, third, true)),
        _ => None,
    }
}
