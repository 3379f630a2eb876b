//! Instruction selection: maximal munch over the data-flow DAG, from the last use backwards.
//!
//! A rule looks through its node's operands, across blocks too, and asks for registers only for the values at
//! the edge of its pattern. A pure node whose register nobody asked for is never selected. Every operation has
//! a rule for plain RV64GC; extensions only add better ones.

mod arithmetic;
mod bits;
mod call;
mod compare;
mod constant;
mod control;
mod demand;
mod float;
mod form;
mod graph;
mod logic;
mod memory;
mod share;
mod vector;

use foldhash::HashMap;
use index_vec::IndexVec;
use rvjit_abi::Cpu;

use self::demand::Demand;
use self::form::Form;
use crate::cfg::{Cfg, Frequencies, Loop};
use crate::index::Table;
use crate::ir::{Block, Declarations, Flags, Function, Line, Node, Op, Span, Value};
use crate::machine::{Inst, Label, Opcode, Operand, Routine, Section, Virtual};

/// How long a chain of nodes may follow its one use into a later block.
const MOST_SUNK: u32 = 3;
/// A use this many values after its definition is far from it.
const FAR: usize = 24;
const MANY_USES: u8 = 4;

#[derive(Default)]
pub struct Selection {
    demand: Demand,
    frequencies: Frequencies,
    /// The register that was asked for each value, or `zero`.
    registers: IndexVec<Value, Operand>,
    /// Each with the last block that asked for it.
    constants: HashMap<constant::Key, (Operand, Block)>,
    sharing: share::Sharing,
    anchors: Vec<memory::Anchor>,
    /// Misaligned loads whose parts go straight to a store, each with the first register of its parts.
    piecemeal: Vec<(Value, usize)>,
    /// What each node or exit became, if a graph is wanted.
    tiles: Option<Vec<graph::Tile>>,
}

struct Selector<'a> {
    function: &'a Function,
    declarations: &'a Declarations,
    cfg: &'a Cfg,
    cpu: Cpu,
    state: &'a mut Selection,
    routine: &'a mut Routine,
    block: Block,
    region: Loop,
    needs_frame: bool,
    /// How many nodes are being selected within the rule of another.
    sunk: u32,
    /// The node of the current rule, or the first value for an exit.
    root: Value,
    return_address: Option<Operand>,
}

/// The last instruction of a rule, still without its destination, and how it leaves a narrow result extended.
type Selected = (Inst, Form);

fn binary(op: Opcode, x: Operand, y: Operand) -> Inst {
    Inst::binary(op, Operand::ZERO, x, y)
}

fn immediate(op: Opcode, x: Operand, imm: impl Into<i64>) -> Inst {
    Inst::immediate(op, Operand::ZERO, x, imm.into() as i32)
}

fn unary(op: Opcode, x: Operand) -> Inst {
    immediate(op, x, 0)
}

fn fits_12_bits(value: i64) -> bool {
    (-2048..2048).contains(&value)
}

impl Selection {
    pub fn run(
        &mut self,
        function: &Function,
        declarations: &Declarations,
        cfg: &Cfg,
        cpu: Cpu,
        routine: &mut Routine,
    ) {
        self.demand.analyse(function, declarations, cfg);
        self.frequencies.estimate(function, cfg, |block| self.demand.calls_cold[block]);
        self.registers.reset(function.nodes.len(), Operand::ZERO);
        self.constants.clear();
        self.anchors.clear();
        routine.clear();
        routine.sections.resize(cfg.order.len(), Section::default());
        routine.loops.raw.clone_from(&cfg.loops.raw);
        routine.loop_entries.raw.clone_from(&self.frequencies.entries.raw);
        routine.resumes = self.demand.resumes;
        let mut selector = Selector {
            function,
            declarations,
            cfg,
            cpu,
            state: self,
            routine,
            block: Block::ENTRY,
            region: Loop::ROOT,
            needs_frame: false,
            sunk: 0,
            root: Value::new(0),
            return_address: None,
        };
        for &block in cfg.order.iter().rev() {
            selector.select_block(block);
        }
        // Everything was written back to front.
        routine.insts.reverse();
        for section in &mut routine.sections {
            section.insts.start = (routine.insts.len() - section.insts.range().end) as u32;
        }
    }
}

impl<'a> Selector<'a> {
    fn select_block(&mut self, block: Block) {
        (self.block, self.region, self.needs_frame) = (block, self.cfg.loop_of[block], false);
        let (label, first_inst) = (self.label(block), self.routine.insts.len());
        let (first_link, first_predecessor) = (self.routine.links.len(), self.routine.predecessors.len());
        let mut body = self.function.body(block);
        self.root = Value::new(0);
        let ending = self.tile(Value::NONE, |selector| selector.select_exit(&mut body));
        for (index, &value) in body.iter().enumerate().rev() {
            let node = &self.function.nodes[value];
            self.define_anchors(value);
            self.root = value;
            if node.has_effect() {
                self.tile(value, |selector| selector.select_effect(value, node, &body[index + 1..]));
            } else if self.state.registers[value] != Operand::ZERO && node.op != Op::Result {
                self.tile(value, |selector| selector.select_value(value, selector.state.registers[value]));
            }
        }
        self.function.params(block).iter().for_each(|&param| self.define_anchors(param));
        if self.state.sharing.is_due {
            self.share_constants(first_inst);
        }
        if block == Block::ENTRY {
            let start = self.routine.insts.len();
            self.tile(Value::NONE, Self::receive_params);
            self.routine.insts[start..].iter_mut().for_each(|inst| inst.line = Line::NONE);
        }
        self.push(Inst::label(label));
        if !self.only_returns(block) {
            let positions = self.cfg.predecessors(block).iter().map(|from| self.cfg.positions[from.block]);
            self.routine.predecessors.extend(positions.map(Label::from_raw));
        }
        self.routine.sections[label] = Section {
            insts: Span::new(first_inst..self.routine.insts.len()),
            ending,
            links: Span::new(first_link..self.routine.links.len()),
            predecessors: Span::new(first_predecessor..self.routine.predecessors.len()),
            frequency: self.state.frequencies.blocks[block],
            region: self.region,
            needs_frame: self.needs_frame,
        };
    }

    /// Runs one rule, which writes its instructions front to back.
    #[inline]
    fn tile<T>(&mut self, root: Value, rule: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.routine.insts.len();
        let result = rule(self);
        if let Some(tiles) = &mut self.state.tiles {
            tiles.push(graph::Tile { block: self.block, root, insts: self.routine.insts[start..].to_vec() });
        }
        if !self.function.lines.is_empty() {
            self.stamp(root, start);
        }
        self.routine.insts[start..].reverse();
        result
    }

    /// Gives the instructions from `start` on the line of `root`, or of the block's exit if that is `Value::NONE`.
    #[cold]
    fn stamp(&mut self, root: Value, start: usize) {
        let exit = &self.function.blocks[self.block].exit;
        let line = if root == Value::NONE { exit.line } else { self.function.line(root) };
        self.routine.insts[start..].iter_mut().for_each(|inst| inst.line = line);
    }

    /// Computes a value into `rd`, extended as its users expect.
    fn select_value(&mut self, value: Value, rd: Operand) {
        let (node, form) = (self.node(value), self.form(value));
        if self.load_piecemeal(value) {
            return;
        }
        let (mut inst, natural) = self.compute(node, form);
        if !self.satisfies(value, natural, form) {
            let raw = self.temporary(inst);
            inst = self.extension(raw, node.ty, form);
        }
        self.push(Inst { rd, ..inst });
    }

    fn compute(&mut self, node: &Node, form: Form) -> Selected {
        use Op::*;
        match node.op {
            Add | Offset | Sub | Mul => self.ring_operation(node, node.ty, form),
            SMulHigh | UMulHigh | SDiv | UDiv | SRem | URem => self.long_operation(node),
            And | Or | Xor => self.logic(node, form),
            Shl | LShr | AShr => self.shift(node, form),
            RotateLeft | RotateRight => self.rotate(node),
            LeadingZeros | TrailingZeros | CountOnes => (self.count_bits(node), Form::Zero),
            ByteSwap => self.swap_bytes(node),
            SMin | SMax | UMin | UMax => self.extremum(node),
            Compare | FCompare => (self.truth(node), Form::Zero),
            Select => self.select(node, form),
            Trunc | Freeze => self.truncate(node, form),
            ZExt | SExt => self.extend(node),
            FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign | FNeg | FAbs | FSqrt | Fma => {
                (self.float_operation(node), Form::Any)
            }
            Bitcast | FConvert | FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat => {
                (self.convert(node), Form::Sign)
            }
            Load => self.load(node, form),
            ThreadLocal => (self.thread_local(node), Form::Any),
            VarArgs | FrameAddress | ReturnAddress | StackSave => (self.frame_value(node), Form::Any),
            _ => unreachable!("{:?} is not computed by a rule", node.op),
        }
    }

    /// `following` is the rest of the block, where the other results of a call are.
    fn select_effect(&mut self, value: Value, node: &Node, following: &[Value]) {
        if node.flags.contains(Flags::VOLATILE) || node.op == Op::Opaque {
            // Nothing is scheduled across a group of moves.
            self.moves([]);
        }
        match node.op {
            Op::Store => self.store(node),
            Op::Call => self.call(value, following),
            Op::MemCopy | Op::MemMove | Op::MemSet if self.short_bulk(node) => {}
            Op::MemCopy | Op::MemMove | Op::MemSet => self.bulk(node),
            Op::Fence => self.fence(node.ordering()),
            Op::StackRestore => self.restore_stack(node),
            Op::Vector => self.vector(value, node),
            _ => {
                let rd = self.own_register(value);
                match node.op {
                    Op::Atomic => self.atomic(node, rd),
                    Op::CompareExchange => self.compare_exchange(node, rd),
                    Op::StackAllocate => self.allocate_stack(node, rd),
                    Op::Opaque => self.opaque(value, rd),
                    _ => self.select_value(value, rd),
                }
            }
        }
    }

    /// A register that holds `value`, in its [`Form`].
    #[inline]
    fn register(&mut self, value: Value) -> Operand {
        let known = self.state.registers[value];
        if known != Operand::ZERO { known } else { self.find_register(value) }
    }

    fn find_register(&mut self, mut value: Value) -> Operand {
        let mut shared = false;
        while let Some(same) = self.same_register(value) {
            shared |= !self.used_once(value);
            value = same;
        }
        let node = self.node(value);
        if node.op.floats() {
            return self.floating(node);
        }
        if !shared && self.should_sink(value) {
            let rd = self.new_register(node.ty.is_float());
            self.sunk += 1;
            self.select_value(value, rd);
            self.sunk -= 1;
            return rd;
        }
        self.own_register(value)
    }

    /// The register that the definition of `value` writes.
    #[inline(always)]
    fn own_register(&mut self, value: Value) -> Operand {
        if self.state.registers[value] == Operand::ZERO {
            self.state.registers[value] = self.new_register(self.function.ty(value).is_float());
        }
        self.state.registers[value]
    }

    /// Whether one more use of a value here costs no register, or one that many uses may share.
    fn is_at_hand(&self, value: Value) -> bool {
        let op = self.node(value).op;
        self.state.registers[value] != Operand::ZERO
            || op.floats()
            || op != Op::Param && self.state.demand.uses(value) >= MANY_USES
    }

    /// Whether a value is better computed at its one use, which is far down its block or a few branches further on.
    fn should_sink(&self, value: Value) -> bool {
        let (home, op) = (self.function.homes[value], self.node(value).op);
        let is_far = (home != self.block) | (self.root.index() > value.index() + FAR);
        if !(is_far & op.is_pure() & self.used_once(value)) || op == Op::ThreadLocal || self.sunk == MOST_SUNK {
            return false;
        }
        if home == self.block {
            return self.function.operands(value).iter().all(|&operand| self.is_at_hand(operand));
        }
        let mut block = self.block;
        for _ in 0..MOST_SUNK {
            let [from] = self.cfg.predecessors(block) else { return false };
            if from.block == home {
                return self.cfg.loop_of[home] == self.region;
            }
            if self.state.demand.calls[from.block] {
                return false;
            }
            block = from.block;
        }
        false
    }

    #[inline(always)]
    fn new_register(&mut self, float: bool) -> Operand {
        self.routine.virtuals.push(Virtual { float, recipe: Span::default() });
        Operand::virtual_register(self.routine.virtuals.len() - 1)
    }

    #[inline]
    fn push(&mut self, inst: Inst) {
        self.routine.insts.push(inst);
    }

    /// Gives `inst` a new integer register as its destination.
    #[inline]
    fn temporary(&mut self, inst: Inst) -> Operand {
        let rd = self.new_register(false);
        self.push(Inst { rd, ..inst });
        rd
    }

    #[inline]
    fn node(&self, value: Value) -> &'a Node {
        &self.function.nodes[value]
    }

    fn label(&self, block: Block) -> Label {
        Label::from_raw(self.cfg.positions[block])
    }

    fn has(&self, extension: Cpu) -> bool {
        self.cpu.contains(extension)
    }

    fn in_loop(&self) -> bool {
        self.region != Loop::ROOT
    }

    #[inline]
    fn used_once(&self, value: Value) -> bool {
        self.state.demand.uses(value) == 1
    }

    /// The node of `value`, if it does `op` and was not hoisted out of the current loop.
    #[inline]
    fn near(&self, value: Value, op: Op) -> Option<&'a Node> {
        let node = self.node(value);
        (node.op == op && self.cfg.contains(self.region, self.function.homes[value])).then_some(node)
    }

    /// The same, if folding it leaves no other use that needs it computed.
    #[inline]
    fn sole(&self, value: Value, op: Op) -> Option<&'a Node> {
        self.near(value, op).filter(|_| self.used_once(value))
    }

    /// The operands of a node whose second is a constant.
    #[inline]
    fn with_constant(&self, node: &Node) -> Option<(Value, i64)> {
        Some((node.args[0], self.function.constant(node.args[1])?))
    }
}
