//! Turning a function's tail calls to itself into a loop.
//!
//! A result that is only added to or multiplied by before it is returned counts too: the other operands gather in
//! a parameter of the loop, which every real return then applies.

use smallvec::SmallVec;

use super::Context;
use super::edit::callee;
use crate::cfg::Cfg;
use crate::ir::{Block, Cursor, ExitKind, Flags, Function, Node, Op, Value};

/// A call to the function itself, after which the block only computes what is returned.
struct Recursion {
    call: Value,
    /// Its place in the block's body.
    index: usize,
    /// The operation between the call and the return, and its other operand.
    pending: Option<(Op, Value)>,
}

/// Says whether it made a loop. It takes a swept function with no aliases, none of whose slots are left.
pub fn run(function: &mut Function, context: Context, cfg: &Cfg) -> bool {
    let recursions = || cfg.order.iter().filter_map(|&block| recursion(function, block));
    if !context.declarations.symbols[function.symbol].is_final() || recursions().next().is_none() {
        return false;
    }
    let mut calls = cfg.order.iter().flat_map(|&block| function.body(block)).map(|&value| function.nodes[value].flags);
    let guaranteed = calls.any(|flags| flags.contains(Flags::MUST_TAIL));
    let gathering =
        recursions().filter(|_| !guaranteed).find_map(|found| Some((found.pending?.0, function.ty(found.call))));
    if guaranteed && recursions().all(|found| found.pending.is_some()) {
        return false;
    }
    let header = move_entry(function);
    let mut args = SmallVec::<[Value; 16]>::from_slice(function.params(Block::ENTRY));
    let total = gathering.map(|(op, ty)| {
        args.push(function.add_constant(ty, (op == Op::Mul).into()));
        (op, function.add_param(header, ty))
    });
    Cursor::new(function, Block::ENTRY).jump(header, &args);
    for block in [header].into_iter().chain(cfg.order[1..].iter().copied()) {
        let fits =
            |found: &Recursion| found.pending.is_none_or(|(op, _)| total.is_some_and(|(gathered, _)| op == gathered));
        let Some(found) = recursion(function, block).filter(fits) else { continue };
        args.clear();
        args.extend_from_slice(&function.operands(found.call)[1..]);
        function.blocks[block].body.len = found.index as u32;
        let mut cursor = Cursor::new(function, block);
        args.extend(
            total.map(|(op, total)| found.pending.map_or(total, |(_, operand)| cursor.binary(op, total, operand))),
        );
        cursor.jump(header, &args);
    }
    let blocks = [header].into_iter().chain(cfg.order[1..].iter().copied());
    for (block, (op, total)) in blocks.filter_map(|block| Some((block, total?))) {
        let exit = function.blocks[block].exit;
        if exit.kind == ExitKind::Return {
            let returned = function.lists[exit.list][0];
            function.lists[exit.list][0] = Cursor::new(function, block).binary(op, returned, total);
        }
    }
    true
}

/// Moves all of the entry to a new block, and gives the entry new parameters.
fn move_entry(function: &mut Function) -> Block {
    let entry = std::mem::take(&mut function.blocks[Block::ENTRY]);
    let header = function.blocks.push(entry);
    for index in 0..entry.params.len as usize {
        let param = function.lists[entry.params][index];
        function.homes[param] = header;
        function.add_param(Block::ENTRY, function.ty(param));
    }
    function.bodies[entry.body].iter().for_each(|&value| function.homes[value] = header);
    header
}

fn recursion(function: &Function, block: Block) -> Option<Recursion> {
    let body = function.body(block);
    let index = body.iter().rev().take(2).position(|&value| function.nodes[value].op == Op::Call)?;
    let index = body.len() - 1 - index;
    let (call, node) = (body[index], &function.nodes[body[index]]);
    if callee(function, call) != Some(function.symbol) || node.signature() != function.signature {
        return None;
    }
    let pending = match (returned(function, block)?, &body[index + 1..]) {
        (None, []) => None,
        (Some(result), []) if result == call => None,
        (Some(result), &[last]) if result == last => match function.nodes[last] {
            Node { op: op @ (Op::Add | Op::Mul), args: [x, y, _], .. } if (x == call) != (y == call) => {
                Some((op, if x == call { y } else { x }))
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(Recursion { call, index, pending })
}

/// The one value, if any, that is returned directly after `block` or by an empty block that it jumps to.
fn returned(function: &Function, block: Block) -> Option<Option<Value>> {
    let exit = &function.blocks[block].exit;
    let edge = (exit.kind == ExitKind::Jump).then(|| exit.edge(0));
    let last = edge.map_or(block, |edge| function.edges[edge].target);
    let data = &function.blocks[last];
    if data.exit.kind != ExitKind::Return || data.exit.list.len > 1 || edge.is_some() && !data.body.is_empty() {
        return None;
    }
    Some(function.lists[data.exit.list].first().map(|&value| match edge {
        Some(edge) if function.homes[value] == last => function.args(edge)[function.nodes[value].param_index()],
        _ => value,
    }))
}
