//! Small edits and questions that several passes share.

use crate::ir::{
    Attributes, Block, Declarations, Edge, Exit, ExitKind, Function, List, Op, Span, Symbol, SymbolData, Value,
};

/// The value behind any aliases. A chain is shortened on the way, so that it is walked only once.
#[inline]
pub fn resolve(function: &mut Function, value: Value) -> Value {
    if function.nodes[value].op == Op::Alias { shorten(function, value) } else { value }
}

fn shorten(function: &mut Function, mut value: Value) -> Value {
    let end = function.resolve(value);
    while value != end {
        value = std::mem::replace(&mut function.nodes[value].args[0], end);
    }
    end
}

/// Resolves the aliases in one of `Function::lists`.
#[inline]
pub fn resolve_list(function: &mut Function, list: List) {
    for index in 0..list.len as usize {
        function.lists[list][index] = resolve(function, function.lists[list][index]);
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

/// The symbol that a call names.
#[inline]
pub fn callee(function: &Function, call: Value) -> Option<Symbol> {
    let target = &function.nodes[function.resolve(function.operands(call)[0])];
    (target.op == Op::Symbol && target.immediate() == 0).then(|| target.symbol())
}

/// Whether the function mentions one like `setjmp`, which can come back along an edge that is not in the graph.
pub fn may_return_twice(function: &Function, declarations: &Declarations) -> bool {
    let twice = |symbol: &SymbolData| symbol.attributes.contains(Attributes::RETURNS_TWICE);
    function
        .nodes
        .iter()
        .any(|node| node.op == Op::Symbol && declarations.symbols.get(node.symbol()).is_some_and(twice))
}

/// The alignment of an address that is `offset` bytes past one with alignment `align`.
pub fn align_at(align: u32, offset: i64) -> u32 {
    1 << (i64::from(align.max(1)) | offset).trailing_zeros()
}
