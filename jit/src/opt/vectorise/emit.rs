//! Writes the steps of a program into a block, with the scalars and the `vsetvli` that they need.

use smallvec::SmallVec;

use super::graph::Graph;
use super::program::{Input, Phase, Program, Register, Step};
use crate::ir::{Block, Node, Op, Type, Value};
use crate::machine::{Source, Syntax, VectorInst, VectorOp};

pub type Values = SmallVec<[Value; 8]>;

/// What `vtype` holds, besides the grouping that follows from it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Setting {
    width: u32,
    undisturbed: bool,
}

impl Setting {
    /// The one that serves as many of these steps in a row as possible.
    fn of(steps: &[Step]) -> Self {
        let width = steps.iter().map(|step| step.width).find(|&width| width != 0).unwrap_or(u8::BITS);
        let mut served = steps.iter().take_while(|step| step.width == 0 || step.width == width);
        Self { width, undisturbed: served.any(|step| step.accumulates) }
    }
}

pub struct Emitter<'a> {
    pub graph: &'a mut Graph,
    pub block: Block,
    /// Where values that do not vary go.
    pub outside: Block,
    program: &'a Program,
    /// That of the program, or less: a smaller group is the first registers of a larger one.
    pub grouping: u32,
    widest: u32,
    setting: Setting,
    /// What is in `v0`.
    mask: Register,
}

impl<'a> Emitter<'a> {
    pub fn new(graph: &'a mut Graph, program: &'a Program, block: Block) -> Self {
        let (widest, setting) = (program.widest(), Setting::of(&[]));
        Self {
            graph,
            block,
            outside: block,
            program,
            grouping: program.grouping,
            widest,
            setting,
            mask: Register::NONE,
        }
    }

    pub fn append(&mut self, value: Value, node: Node, block: Block) {
        let function = &mut self.graph.function;
        (function.nodes[value], function.homes[value]) = (node, block);
        function.bodies.push(&mut function.blocks[block].body, value);
    }

    /// Makes sure that a scalar is computed by now.
    pub fn place(&mut self, value: Value) -> Value {
        let mut pending = Values::from_slice(&[value]);
        while let Some(&next) = pending.last() {
            let function = &self.graph.function;
            let is_missing =
                |&value: &Value| function.homes[value] == Block::NONE && !function.nodes[value].op.floats();
            if !is_missing(&next) {
                pending.pop();
            } else if let Some(operand) = function.operands(next).iter().copied().find(is_missing) {
                pending.push(operand);
            } else {
                let node = self.scalar_form(self.graph.node(next));
                self.append(next, node, if self.graph.varies(next) { self.block } else { self.outside });
            }
        }
        value
    }

    /// The graph has products where the back end wants shifts.
    fn scalar_form(&mut self, node: Node) -> Node {
        match (node.op == Op::Mul).then(|| self.graph.as_constant(node.args[1])).flatten() {
            Some(factor @ 2..) if factor.count_ones() == 1 => {
                Node::new(Op::Shl, node.ty, [node.args[0], self.graph.constant(node.ty, factor.ilog2().into())])
            }
            _ => node,
        }
    }

    /// Writes a phase for up to `count` elements, and defines `length` as their number.
    pub fn phase(&mut self, phase: Phase, count: Value, length: Value) {
        let steps = self.program.steps(phase);
        if !steps.is_empty() {
            self.begin(steps, count, length);
            self.steps(steps, usize::MAX);
        }
    }

    /// The `vsetvli` with which a phase begins.
    pub fn begin(&mut self, steps: &[Step], count: Value, length: Value) {
        self.mask = Register::NONE;
        // Leaving elements undisturbed makes a result wait for the old contents of its registers, so the loads that
        // open a strip do without. They have widths of their own, and any in `vtype` suits them.
        let is_apart = steps.first().is_some_and(|first| first.width == 0) && Setting::of(steps).undisturbed;
        self.configure(if is_apart { Setting::of(&[]) } else { Setting::of(steps) }, count, length);
    }

    /// Goes on in another block, where scalars go too.
    pub fn move_to(&mut self, block: Block) {
        (self.block, self.outside, self.mask) = (block, block, Register::NONE);
    }

    /// Sets `vl` to `count`, and `vtype` to suit the first of these steps.
    pub fn open(&mut self, steps: &[Step], count: Value) {
        self.configure(Setting::of(steps), count, Value::NONE);
    }

    /// Makes `vtype` what [`Self::open`] would.
    pub fn suit(&mut self, steps: &[Step]) {
        if self.setting != Setting::of(steps) {
            self.configure(Setting::of(steps), Value::NONE, Value::NONE);
        }
    }

    /// Writes the first `count` of these steps.
    pub fn steps(&mut self, steps: &[Step], count: usize) {
        for (index, step) in steps.iter().enumerate().take(count) {
            if step.width != 0 && (step.width != self.setting.width || step.accumulates && !self.setting.undisturbed) {
                self.configure(Setting::of(&steps[index..]), Value::NONE, Value::NONE);
            }
            self.step(step);
        }
    }

    /// Without a `count`, the number of elements stays: every width has the grouping that gives the same maximum.
    fn configure(&mut self, setting: Setting, count: Value, length: Value) {
        let grouping = (self.grouping + setting.width.ilog2()) as i8 - self.widest.ilog2() as i8;
        self.setting = setting;
        self.instruction(
            VectorInst::configure(setting.width, grouping, setting.undisturbed),
            [count, Value::NONE],
            length,
        );
    }

    fn step(&mut self, step: &Step) {
        let registers = &self.program.registers;
        let number = |register: Register| registers.get(register).map_or(0, |data| data.number);
        if step.mask != Register::NONE && self.mask != step.mask {
            let from = number(step.mask);
            if from != 0 {
                let copy = VectorInst::new(VectorOp::MaskAnd, 0, from, Source::Vector(from));
                self.instruction(copy, [Value::NONE; 2], Value::NONE);
            }
            self.mask = step.mask;
        }
        let (source, scalar) = match step.input {
            Input::None => (Source::None, Value::NONE),
            Input::Vector(register) => (Source::Vector(number(register)), Value::NONE),
            Input::Scalar(value) => (Source::Scalar, value),
            Input::Immediate(imm) => (Source::Immediate(imm), Value::NONE),
        };
        let data = if step.op.is_store() { step.tied } else { step.result };
        let mut inst = VectorInst::new(step.op, number(data), number(step.vs2), source);
        (inst.masked, inst.count) = (step.mask != Register::NONE, step.fields as i8 - 1);
        match step.op.syntax() {
            Syntax::Unit | Syntax::Strided => inst.width = registers[data].bits,
            Syntax::Indexed => inst.width = registers[step.vs2].bits,
            _ => {}
        }
        if step.writes().any(|register| number(register) == 0) {
            self.mask = Register::NONE;
        }
        let Some(rounding) = step.rounding else { return self.instruction(inst, [scalar, step.stride], step.output) };
        let exchange = |source| VectorInst::new(VectorOp::FloatRounding, 0, 0, source);
        let before = self.graph.unknown(Type::WORD, true);
        self.instruction(exchange(Source::Immediate(rounding as i8)), [Value::NONE; 2], before);
        self.instruction(inst, [Value::NONE; 2], Value::NONE);
        self.instruction(exchange(Source::Scalar), [before, Value::NONE], Value::NONE);
    }

    fn instruction(&mut self, inst: VectorInst, operands: [Value; 2], output: Value) {
        let operands = operands.map(|value| if value == Value::NONE { self.graph.word(0) } else { self.place(value) });
        let output = if output == Value::NONE { self.graph.unknown(Type::Void, true) } else { output };
        self.append(output, Node::vector(self.graph.ty(output), operands, inst.pack()), self.block);
    }
}
