//! Small edits and questions that several passes share.

use crate::cfg::{Cfg, Loop, Predecessor};
use crate::ir::{Block, Edge, Exit, ExitKind, Function, List, Node, Op, Span, Symbol, Value};

/// The value behind any aliases. A chain is shortened on the way, so that it is walked only once.
#[inline]
pub fn resolve(function: &mut Function, value: Value) -> Value {
    if function.nodes[value].op == Op::Alias { shorten(function, value) } else { value }
}

#[inline]
fn shorten(function: &mut Function, value: Value) -> Value {
    let target = function.nodes[value].args[0];
    if function.nodes[target].op == Op::Alias { shorten_chain(function, value) } else { target }
}

#[cold]
fn shorten_chain(function: &mut Function, mut value: Value) -> Value {
    let end = function.resolve(value);
    while value != end {
        value = std::mem::replace(&mut function.nodes[value].args[0], end);
    }
    end
}

/// Resolves the aliases in one of `Function::lists`.
#[inline]
pub fn resolve_list(function: &mut Function, list: List) {
    if !list.is_empty() && function.lists[list].iter().any(|&value| function.nodes[value].op == Op::Alias) {
        for index in 0..list.len as usize {
            function.lists[list][index] = resolve(function, function.lists[list][index]);
        }
    }
}

/// Gives a block a new body, in the place of its old one if that has room.
#[inline]
pub fn set_body(function: &mut Function, block: Block, values: &[Value]) {
    let body = &mut function.blocks[block].body;
    if values.len() <= body.len as usize {
        body.len = values.len() as u32;
        function.bodies[*body].copy_from_slice(values);
    } else {
        *body = function.bodies.add(values.iter().copied());
    }
}

/// The exit that always takes `edge`.
pub fn jump(edge: Edge) -> Exit {
    Exit { kind: ExitKind::Jump, edges: Span { start: edge.raw(), len: 1 }, ..Exit::default() }
}

/// The edge that a `Branch` or `Switch` takes when its value is `key`.
pub fn chosen_edge(function: &Function, exit: &Exit, key: i64) -> Edge {
    if exit.kind == ExitKind::Branch {
        return exit.edge(u32::from(key == 0));
    }
    let cases = &function.cases[exit.list.range()];
    exit.edge(cases.binary_search_by_key(&key, |case| case.key).map_or(0, |found| cases[found].edge))
}

/// The operands of an exit: what chooses the edge, the arguments of every edge, and what is returned.
#[inline]
pub fn for_exit_operands(function: &Function, block: Block, mut visit: impl FnMut(Value)) {
    let exit = &function.blocks[block].exit;
    match exit.kind {
        ExitKind::Return => function.lists[exit.list].iter().for_each(|&value| visit(value)),
        ExitKind::Branch | ExitKind::Switch | ExitKind::Indirect => visit(exit.value),
        _ => {}
    }
    exit.edges().flat_map(|edge| function.args(edge)).for_each(|&value| visit(value));
}

/// For a call in `block` that is replaced by what it does. A loop's promise of independent iterations does not cover
/// what the functions that it calls write.
pub fn withdraw_promises(function: &mut Function, cfg: &Cfg, block: Block, writes: impl Fn() -> bool) {
    let mut region = cfg.loop_of[block];
    while region != Loop::ROOT {
        let header = &mut function.blocks[cfg.loops[region].header];
        header.independent = header.independent && !writes();
        region = cfg.loops[region].parent;
    }
}

/// The symbol that a call names.
#[inline]
pub fn callee(function: &Function, call: Value) -> Option<Symbol> {
    let target = &function.nodes[function.resolve(function.operands(call)[0])];
    (target.op == Op::Symbol && target.immediate() == 0).then(|| target.symbol())
}

/// Replaces every operand of a block's nodes and of its exit.
#[inline]
pub fn update_operands(function: &mut Function, block: Block, mut update: impl FnMut(&mut Function, Value) -> Value) {
    let data = function.blocks[block];
    for index in 0..data.body.len as usize {
        let value = function.bodies[data.body][index];
        for operand in 0..function.operands(value).len() {
            function.operands_mut(value)[operand] = update(function, function.operands(value)[operand]);
        }
    }
    if matches!(data.exit.kind, ExitKind::Branch | ExitKind::Switch | ExitKind::Indirect) {
        function.blocks[block].exit.value = update(function, data.exit.value);
    }
    let mut update_list = |function: &mut Function, list: List| {
        for index in 0..list.len as usize {
            function.lists[list][index] = update(function, function.lists[list][index]);
        }
    };
    if data.exit.kind == ExitKind::Return {
        update_list(function, data.exit.list);
    }
    data.exit.edges().for_each(|edge| update_list(function, function.edges[edge].args));
}

/// Drops the parameters that `keep` refuses, and their arguments on `entries`. It is also given their old places.
#[inline]
pub fn retain_params(
    function: &mut Function,
    block: Block,
    entries: &[Predecessor],
    mut keep: impl FnMut(&mut Function, Value, usize) -> bool,
) {
    let (params, mut kept) = (function.blocks[block].params, 0);
    for index in 0..params.len as usize {
        let param = function.lists[params][index];
        if !keep(function, param, index) {
            continue;
        }
        if kept != index {
            function.lists[params][kept] = param;
            function.nodes[param] = Node::param(function.ty(param), kept);
            for from in entries {
                let args = &mut function.lists[function.edges[from.edge].args];
                args[kept] = args[index];
            }
        }
        kept += 1;
    }
    if kept < params.len as usize {
        function.blocks[block].params.len = kept as u32;
        entries.iter().for_each(|from| function.edges[from.edge].args.len = kept as u32);
    }
}

#[inline]
pub fn is_header(cfg: &Cfg, block: Block) -> bool {
    cfg.loops[cfg.loop_of[block]].header == block
}

/// The alignment of an address that is `offset` bytes past one with alignment `align`.
pub fn align_at(align: u32, offset: i64) -> u32 {
    1 << (i64::from(align.max(1)) | offset).trailing_zeros()
}
