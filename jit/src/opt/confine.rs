//! Which calls and copies cannot overflow the buffer that they are given, so that it needs no canary for them.
//!
//! An address is *confined* where its user keeps it nowhere, and writes only a known number of bytes from it.

use super::Context;
use super::edit::{callee, for_exit_operands};
use crate::cfg::Cfg;
use crate::ir::{Block, Function, Node, Op, Type, Value};

/// How many of a function's first parameters are followed.
pub const PARAMS: usize = 8;

/// For each of those that is confined, how many bytes from it the function may write.
pub type Reach = [Option<u16>; PARAMS];

/// How many bytes a node may write from the address that is its operand `index`, if that is confined.
fn written(function: &Function, context: Context, user: Value, index: usize) -> Option<u64> {
    let node = &function.nodes[user];
    match (node.op, index) {
        (Op::Load | Op::Compare, _) | (Op::MemCopy | Op::MemMove, 1) => Some(0),
        (Op::Store, 0) => {
            Some(u64::try_from(node.access().offset).ok()? + u64::from(function.ty(node.args[1]).bytes()))
        }
        (Op::MemCopy | Op::MemMove | Op::MemSet, 0) => u64::try_from(function.constant(node.args[2])?).ok(),
        (Op::Call, 1..=PARAMS) => {
            let symbol = callee(function, user)?;
            let reach = context.callees.get(context.declarations, symbol)?.summary.reach[index - 1]?;
            (context.declarations.symbols[symbol].signature == Some(node.signature())).then_some(reach.into())
        }
        _ => None,
    }
}

/// The parameter that `value` is, or is one step from, and the step if that is a constant and not negative.
#[inline]
fn origin(function: &Function, value: Value) -> Option<(usize, Option<u64>)> {
    let node = &function.nodes[value];
    let (base, step) = match node.op {
        Op::Offset => (node.args[0], function.constant(node.args[1]).and_then(|step| step.try_into().ok())),
        Op::Param => (value, Some(0)),
        _ => return None,
    };
    let is_argument = function.nodes[base].op == Op::Param && function.homes[base] == Block::ENTRY;
    is_argument.then(|| (function.nodes[base].param_index(), step))
}

/// Follows the parameters that are `wanted`, in a function whose operands are no aliases.
pub fn reach(function: &Function, context: Context, cfg: &Cfg, wanted: [bool; PARAMS]) -> Reach {
    let is_address =
        |index| function.params(Block::ENTRY).get(index).is_some_and(|&param| function.ty(param) == Type::Ptr);
    let mut reach: Reach = std::array::from_fn(|index| (wanted[index] && is_address(index)).then_some(0));
    for &block in &cfg.order {
        if reach == Reach::default() {
            break;
        }
        let mut note = |param: usize, end: Option<u64>| {
            if let Some(reach) = reach.get_mut(param) {
                *reach = reach.zip(end.and_then(|end| u16::try_from(end).ok())).map(|(old, new)| old.max(new));
            }
        };
        for &user in function.body(block) {
            for (index, &operand) in function.operands(user).iter().enumerate() {
                let Some((param, step)) = origin(function, operand) else { continue };
                match written(function, context, user, index) {
                    Some(0) => {}
                    Some(bytes) => note(param, step.map(|step| step + bytes)),
                    // The step is followed to its own users.
                    None if origin(function, user).is_some() => {}
                    None => note(param, None),
                }
            }
        }
        for_exit_operands(function, block, |value| origin(function, value).into_iter().for_each(|x| note(x.0, None)));
    }
    reach
}

/// Marks each address of a slot whose user stays within the slot.
pub fn mark_slots(function: &mut Function, context: Context) {
    for user in function.nodes.indices() {
        if !matches!(function.nodes[user].op, Op::Call | Op::MemCopy | Op::MemMove | Op::MemSet) {
            continue;
        }
        for index in 0..function.operands(user).len() {
            let address = function.nodes[function.operands(user)[index]];
            let fits =
                |bytes| (address.immediate() as u64).saturating_add(bytes) <= function.slots[address.slot()].size;
            if address.op == Op::Slot && written(function, context, user, index).is_some_and(fits) {
                function.operands_mut(user)[index] =
                    function.add_node(address.with_detail(Node::CONFINED), Block::NONE);
            }
        }
    }
}
