//! The body of a function.
//!
//! A node runs only if it is in the body of a block that the entry reaches; the tables may hold others. No two
//! owners share a list or an edge, so each can be edited in place.

use index_vec::IndexVec;

use super::{Block, Edge, Line, List, Node, Op, Pool, SignatureId, Slot, Span, Symbol, Type, Value};

/// The largest frame, in bytes, not counting dynamic allocations.
pub const MAX_FRAME: u32 = 1 << 30;

/// How control leaves a block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExitKind {
    /// The block is still being built.
    #[default]
    Open,
    /// Along its one edge.
    Jump,
    /// Along the first edge if `value`, an `I1`, is true, and otherwise along the second.
    Branch,
    /// Along the edge of the case that equals `value`, or else along the first. Cases are sorted by key.
    Switch,
    /// Along the edge whose label has the address `value`. Each edge has one case, whose key is the label's
    /// symbol. A function has at most one such exit, so a label is the address of an edge.
    Indirect,
    /// To the caller, with the values in `list`.
    Return,
    /// By stopping the program.
    Trap,
    /// It never does: the front end promises that control does not get here.
    Unreachable,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Exit {
    pub kind: ExitKind,
    pub line: Line,
    /// What chooses the edge, or `Value::NONE`.
    pub value: Value,
    /// In `Function::edges`.
    pub edges: Span,
    /// The results of a `Return`, in `Function::lists`; for a `Switch` or `Indirect`, in `Function::cases`.
    pub list: Span,
}

impl Exit {
    #[inline]
    pub fn edges(&self) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator + Clone + use<> {
        self.edges.range().map(Edge::new)
    }

    #[inline]
    pub fn edge(&self, index: u32) -> Edge {
        Edge::from_raw(self.edges.start + index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// In the form of [`Type::wrap`].
    pub key: i64,
    /// An index among the exit's edges, which cases may share.
    pub edge: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct EdgeData {
    pub target: Block,
    /// In `Function::lists`.
    pub args: List,
    /// How likely it is beside the other edges of its exit, or zero if nobody said.
    pub weight: u32,
}

impl EdgeData {
    #[inline]
    pub fn new(target: Block, args: List) -> Self {
        Self { target, args, weight: 0 }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct BlockData {
    /// In `Function::lists`.
    pub params: List,
    /// In `Function::bodies`.
    pub body: List,
    pub exit: Exit,
    /// Whether the front end expects it to run rarely.
    pub cold: bool,
    /// Whether it heads a loop in which no iteration writes memory that another one touches.
    pub independent: bool,
    /// Whether it heads a loop that has a vector twin for its long runs.
    pub has_twin: bool,
}

/// What the front end asked for a buffer's canary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Canary {
    /// Nothing: the compiler decides.
    #[default]
    Automatic,
    /// This many bytes.
    Size(u32),
    /// None: the compiler made the slot, and only its own code indexes it.
    Exempt,
}

#[derive(Clone, Debug, Default)]
pub struct SlotData {
    pub name: Option<Box<str>>,
    /// In bytes; zero for the slot of a `StackAllocate`.
    pub size: u64,
    pub align: u32,
    /// The bytes in one step of an array's outermost index, or zero if it is no array.
    pub stride: u64,
    pub canary: Canary,
}

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub symbol: Symbol,
    pub signature: SignatureId,
    pub nodes: IndexVec<Value, Node>,
    /// The block of each node, or `Block::NONE` if it floats.
    pub homes: IndexVec<Value, Block>,
    /// The lines of the first so many nodes. It is empty unless a tool wants them.
    pub lines: IndexVec<Value, Line>,
    pub blocks: IndexVec<Block, BlockData>,
    pub edges: IndexVec<Edge, EdgeData>,
    pub cases: Vec<Case>,
    pub slots: IndexVec<Slot, SlotData>,
    /// The nodes of each block, in the order they run.
    pub bodies: Pool,
    /// Parameters, arguments and results.
    pub lists: Pool,
}

impl Function {
    /// Empties it and keeps its memory.
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.homes.clear();
        self.lines.clear();
        self.blocks.clear();
        self.edges.clear();
        self.cases.clear();
        self.slots.clear();
        self.bodies.clear();
        self.lists.clear();
    }

    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Adds a node that is in no block's body; `home` is where the caller will put it, or `Block::NONE`.
    #[inline(always)]
    pub fn add_node(&mut self, node: Node, home: Block) -> Value {
        self.homes.push(home);
        self.nodes.push(node)
    }

    /// Adds a node at the end of a block's body.
    #[inline(always)]
    pub fn append(&mut self, block: Block, node: Node) -> Value {
        let value = self.add_node(node, block);
        self.bodies.push(&mut self.blocks[block].body, value);
        value
    }

    #[inline]
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value = self.add_node(Node::param(ty, self.blocks[block].params.len as usize), block);
        self.lists.push(&mut self.blocks[block].params, value);
        value
    }

    #[inline(never)]
    pub fn add_constant(&mut self, ty: Type, bits: i64) -> Value {
        self.add_node(Node::constant(ty, bits), Block::NONE)
    }

    #[inline]
    pub fn add_edges(&mut self, edges: impl IntoIterator<Item = EdgeData>) -> Span {
        let start = self.edges.len();
        self.edges.extend(edges);
        Span::new(start..self.edges.len())
    }

    /// Makes `value` another name for `target`. The caller takes it out of its block.
    #[inline]
    pub fn make_alias(&mut self, value: Value, target: Value) {
        self.nodes[value] = Node::new(Op::Alias, self.nodes[value].ty, [target]);
        self.homes[value] = Block::NONE;
    }

    #[inline]
    pub fn line(&self, value: Value) -> Line {
        self.lines.get(value).copied().unwrap_or_default()
    }

    /// Gives a node a line, unless it has one.
    #[inline]
    pub fn credit(&mut self, value: Value, line: Line) {
        if line != Line::NONE && self.line(value) == Line::NONE {
            self.lines.resize(self.lines.len().max(value.index() + 1), Line::NONE);
            self.lines[value] = line;
        }
    }

    /// The value behind any aliases.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self.nodes[value].op == Op::Alias {
            value = self.nodes[value].args[0];
        }
        value
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.nodes[value].ty
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        let node = &self.nodes[value];
        (node.op == Op::Const).then(|| node.immediate())
    }

    #[inline]
    pub fn operands(&self, value: Value) -> &[Value] {
        let node = &self.nodes[value];
        if node.op == Op::Call { &self.lists[node.call_operands()] } else { &node.args[..node.op.arity()] }
    }

    #[inline]
    pub fn operands_mut(&mut self, value: Value) -> &mut [Value] {
        let node = &mut self.nodes[value];
        if node.op == Op::Call { &mut self.lists[node.call_operands()] } else { &mut node.args[..node.op.arity()] }
    }

    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        &self.lists[self.blocks[block].params]
    }

    #[inline]
    pub fn body(&self, block: Block) -> &[Value] {
        &self.bodies[self.blocks[block].body]
    }

    #[inline]
    pub fn args(&self, edge: Edge) -> &[Value] {
        &self.lists[self.edges[edge].args]
    }

    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self.edges.raw[self.blocks[block].exit.edges.range()].iter().map(|edge| edge.target)
    }
}
