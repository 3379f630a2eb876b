//! A copy of a function in the form that LLVM can spell and that the reader gives back, numbered in print order.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use index_vec::{IndexVec, index_vec};
use rvjit_abi::WORD;

use crate::cfg::Cfg;
use crate::ir::{
    Access, Block, Cursor, Edge, EdgeData, ExitKind, Flags, Function, List, Node, Op, Slot, SlotData, Symbol, Type,
    Value,
};
use crate::legalise::{absorb_offset, displace};

pub struct Prepared {
    /// No operand is an alias, every node in a body is needed, and no exit has two edges to one block.
    pub function: Function,
    pub cfg: Cfg,
    /// The number of each parameter and each node in a body.
    pub numbers: IndexVec<Value, u32>,
    /// The slots that are used, in order.
    pub slots: Vec<Slot>,
    /// The addresses within them that are used.
    pub slot_addresses: BTreeSet<(Slot, i64)>,
    /// How often the text of its exit names each edge.
    pub mentions: IndexVec<Edge, u32>,
}

impl Prepared {
    pub fn new(original: &Function) -> Self {
        let (mut function, mut cfg) = (original.clone(), Cfg::default());
        cfg.analyse(&function);
        cfg.order.iter().for_each(|&block| separate_edges(&mut function, block));
        cfg.analyse(&function);
        cfg.order.iter().for_each(|&block| respell(&mut function, block));
        for &block in &cfg.order {
            edit_exit_operands(&mut function, block, |function, value| function.resolve(value));
        }
        let mut prepared = Self {
            numbers: IndexVec::new(),
            slots: vec![],
            slot_addresses: BTreeSet::new(),
            mentions: index_vec![0; function.edges.len()],
            function,
            cfg,
        };
        prepared.sweep();
        prepared.number();
        prepared
    }

    /// Each label, with its function and the number of its block.
    pub fn labels(&self) -> impl Iterator<Item = (Symbol, (Symbol, u32))> {
        let function = &self.function;
        let exits = self.cfg.order.iter().map(|&block| function.blocks[block].exit);
        exits.filter(|exit| exit.kind == ExitKind::Indirect).flat_map(move |exit| {
            function.cases[exit.list.range()].iter().map(move |case| {
                let block = self.cfg.positions[function.edges[exit.edge(case.edge)].target];
                (Symbol::from_raw(case.key as u32), (function.symbol, block))
            })
        })
    }

    /// The edges of a block, as often and in the order that its terminator names them.
    pub fn named_edges(&self, block: Block) -> Vec<Edge> {
        let exit = self.function.blocks[block].exit;
        if exit.kind != ExitKind::Switch {
            return exit.edges().collect();
        }
        let cases = self.function.cases[exit.list.range()].iter().map(|case| case.edge);
        [0].into_iter().chain(cases).map(|index| exit.edge(index)).collect()
    }

    /// Drops the pure nodes that nothing needs. LLVM can only store `VarArgs`, so any other use loads it back.
    fn sweep(&mut self) {
        let function = &mut self.function;
        let mut needed: IndexVec<Value, bool> = index_vec![false; function.nodes.len()];
        for &block in &self.cfg.order {
            edit_exit_operands(function, block, |_, value| {
                needed[value] = true;
                value
            });
        }
        for &block in self.cfg.order.iter().rev() {
            let mut kept = vec![];
            for value in function.body(block).to_vec().into_iter().rev() {
                let node = function.nodes[value];
                if !needed[value] && (node.op.is_pure() || node.op == Op::VarArgs) {
                    continue;
                }
                kept.push(value);
                if node.op == Op::VarArgs {
                    kept.push(load_back(function, value, block));
                } else if stores_varargs(function, &node) {
                    // The text has no value between them, so neither may the sweep find one.
                    function.nodes[value].args[1] = function.add_node(function.nodes[node.args[1]], Block::NONE);
                    needed[node.args[0]] = true;
                } else {
                    function.operands(value).iter().for_each(|&operand| needed[operand] = true);
                }
            }
            function.blocks[block].body = function.bodies.add(kept.into_iter().rev());
        }
        needed.resize(function.nodes.len(), true);
        let addresses = function.nodes.iter().zip(needed).filter(|&(node, needed)| needed && node.op == Op::Slot);
        self.slot_addresses = addresses.map(|(node, _)| (node.slot(), node.immediate())).collect();
        self.slots = self.slot_addresses.iter().map(|&(slot, _)| slot).collect();
        self.slots.dedup();
    }

    fn number(&mut self) {
        let function = &self.function;
        self.numbers = index_vec![u32::MAX; function.nodes.len()];
        let values = self.cfg.order.iter().flat_map(|&block| function.params(block).iter().chain(function.body(block)));
        (0..).zip(values).for_each(|(number, &value)| self.numbers[value] = number);
        for &block in &self.cfg.order {
            self.named_edges(block).into_iter().for_each(|edge| self.mentions[edge] += 1);
        }
    }
}

/// Whether a node is what `llvm.va_start` is read as.
pub fn stores_varargs(function: &Function, node: &Node) -> bool {
    let plain = || node.flags.is_empty() && node.access().align >= WORD;
    node.op == Op::Store && function.nodes[node.args[1]].op == Op::VarArgs && plain()
}

/// Makes `value` a load from a new slot, and gives the store of `VarArgs` that must come before it.
fn load_back(function: &mut Function, value: Value, block: Block) -> Value {
    let slot = function.slots.push(SlotData { size: WORD.into(), align: WORD, ..SlotData::default() });
    let [list, first] =
        [Node::slot_address(slot, 0), function.nodes[value]].map(|node| function.add_node(node, Block::NONE));
    let access = Access::aligned(Type::Ptr, 0);
    function.nodes[value] = Node::load(Type::Ptr, list, access);
    function.add_node(Node::store(list, first, access), block)
}

fn edit_exit_operands(function: &mut Function, block: Block, mut edit: impl FnMut(&Function, Value) -> Value) {
    let exit = function.blocks[block].exit;
    if exit.value != Value::NONE {
        function.blocks[block].exit.value = edit(function, exit.value);
    }
    let lists = exit.edges().map(|edge| function.edges[edge].args);
    for list in lists.chain((exit.kind == ExitKind::Return).then_some(exit.list)).collect::<Vec<_>>() {
        for index in 0..list.len as usize {
            function.lists[list][index] = edit(function, function.lists[list][index]);
        }
    }
}

/// Orders a block's edges as its text will name them, and puts a block of its own on each that repeats a target.
fn separate_edges(function: &mut Function, block: Block) {
    let mut exit = function.blocks[block].exit;
    let mut order: Vec<u32> = (0..exit.edges.len).collect();
    if exit.kind == ExitKind::Switch {
        order.truncate(1);
        let mut places = HashMap::from_iter([(0, 0)]);
        for case in &mut function.cases[exit.list.range()] {
            case.edge = *places.entry(case.edge).or_insert_with(|| {
                order.push(case.edge);
                order.len() as u32 - 1
            });
        }
    }
    let (mut targets, mut edges) = (HashSet::default(), vec![]);
    for index in order {
        let mut edge = function.edges[exit.edge(index)];
        if !targets.insert(edge.target) {
            let between = function.add_block();
            Cursor::new(function, between).exit(ExitKind::Jump, Value::NONE, [edge], List::default());
            edge = EdgeData { target: between, args: List::default(), ..edge };
        }
        edges.push(edge);
    }
    exit.edges = function.add_edges(edges);
    function.blocks[block].exit = exit;
}

fn respell(function: &mut Function, block: Block) {
    let body = function.body(block).to_vec();
    function.blocks[block].body = List::default();
    for value in body {
        for index in 0..function.operands(value).len() {
            function.operands_mut(value)[index] = function.resolve(function.operands(value)[index]);
        }
        match respell_node(&mut Cursor::new(function, block), value) {
            Some(same) => function.make_alias(value, same),
            None => function.bodies.push(&mut function.blocks[block].body, value),
        }
    }
}

/// Edits a node, perhaps with new ones before it, or else gives the value that takes its place.
fn respell_node(cursor: &mut Cursor, value: Value) -> Option<Value> {
    let mut node = cursor.function.nodes[value];
    let [x, y, _] = node.args;
    match node.op {
        Op::Alias => return Some(x),
        Op::Offset => {
            let offset = cursor.function.constant(y)?;
            let folds = offset == 0 || cursor.function.nodes[x].op.floats();
            return folds.then(|| displace(cursor, x, offset, Flags::empty()));
        }
        Op::Load | Op::Store => {
            let mut access = node.access();
            if access.offset == 0 {
                (node.args[0], access.offset) = absorb_offset(cursor.function, x);
            } else if cursor.function.nodes[x].op.floats() {
                node.args[0] = displace(cursor, x, std::mem::take(&mut access.offset).into(), Flags::empty());
            }
            node = node.with_access(access);
        }
        // LLVM gives no meaning to a count past the width, where ours wraps.
        Op::Shl | Op::LShr | Op::AShr => {
            let (mask, count) = (i64::from(node.ty.bits().max(32) - 1), cursor.function.nodes[y]);
            let masked =
                count.op == Op::And && cursor.function.constant(count.args[1]).is_some_and(|bits| bits & !mask == 0);
            node.args[1] = match cursor.function.constant(y) {
                Some(count) if count & mask < node.ty.bits().into() => cursor.constant(node.ty, count & mask),
                Some(_) if node.op == Op::AShr => cursor.constant(node.ty, i64::from(node.ty.bits()) - 1),
                Some(_) => return Some(cursor.constant(node.ty, 0)),
                None if masked => y,
                None => cursor.binary_with(Op::And, y, mask),
            };
        }
        Op::StackAllocate if cursor.block == Block::ENTRY => {
            cursor.function.slots[node.slot()].size = cursor.function.constant(x)? as u64;
            return Some(cursor.slot_address(node.slot(), 0));
        }
        _ => {}
    }
    cursor.function.nodes[value] = node;
    None
}
