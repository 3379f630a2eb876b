//! Puts the vector loop in front of the scalar one.
//!
//! ```text
//! entry -> guards -> before -> strip <-> after -> resume -> scalar loop -> exit
//!            |                             |        ^                       ^
//!            +-----------------------------|--------+                       |
//!                                          +--------------------------------+
//! ```
//!
//! The scalar loop runs whatever is left: everything if a guard fails, and otherwise only its last test with the
//! work before it. So no value that the rest of the function takes from the loop needs a second definition. Where
//! it takes none, the vector loop runs the last iteration too and goes straight to the exit.

use smallvec::SmallVec;

use super::body::Body;
use super::graph::Graph;
use super::outline::Outline;
use super::program::{Input, Phase, Program, Register, Step};
use crate::ir::{self, Block, Condition, Cursor, EdgeData, List, Node, Op, Type, Value};
use crate::machine::{Source, Syntax, VectorInst, VectorOp};

type Values = SmallVec<[Value; 8]>;

/// How much likelier a guard is to pass than to fail.
const GUARD_WEIGHT: u32 = 8;
/// How many strips a loop is taken to have.
const STRIP_WEIGHT: u32 = 4;

pub struct Plan<'a> {
    pub outline: Outline<'a>,
    pub body: &'a Body,
    pub program: &'a Program,
    pub guards: &'a [Value],
    /// The iterations of the vector loop, and of one strip.
    pub count: Value,
    pub length: Value,
    /// Whether the vector loop leaves nothing for the scalar one.
    pub finishes: bool,
}

/// What `vtype` holds, besides the grouping that follows from it.
#[derive(Clone, Copy)]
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

pub struct Writer<'a> {
    graph: &'a mut Graph,
    plan: &'a Plan<'a>,
    block: Block,
    /// Where values that do not vary go.
    outside: Block,
    widest: u32,
    setting: Setting,
    /// What is in `v0`.
    mask: Register,
}

impl<'a> Writer<'a> {
    pub fn write(graph: &'a mut Graph, plan: &'a Plan<'a>) {
        let (block, widest) = (graph.function.add_block(), plan.program.widest());
        let mut writer =
            Self { graph, plan, block, outside: block, widest, setting: Setting::of(&[]), mask: Register::NONE };
        let resume = writer.enter();
        let refused = writer.graph.function.add_block();
        plan.guards.iter().for_each(|&condition| writer.guard(condition, refused));
        writer.phase(Phase::Before, plan.count, Value::NONE);
        writer.strip();
        writer.phase(Phase::After, plan.count, Value::NONE);
        writer.leave(resume);
        (writer.block, writer.outside) = (refused, refused);
        writer.jump(resume, plan.body.params.iter().map(|&(first, _)| first).collect());
    }

    /// Takes over the edges into the loop, and gives the block that now leads there.
    fn enter(&mut self) -> Block {
        let (outline, entry, resume) = (self.plan.outline, self.block, self.graph.function.add_block());
        let is_only = outline.entries().count() == 1;
        for edge in outline.entries() {
            let edge = &mut self.graph.function.edges[edge];
            (edge.target, edge.args) = (entry, if is_only { List::default() } else { edge.args });
        }
        let mut args = Values::new();
        for &(first, _) in &self.plan.body.params {
            if !is_only {
                self.attach(first, entry);
            }
            args.push(self.graph.unknown(self.graph.ty(first), true));
        }
        args.iter().for_each(|&param| self.attach(param, resume));
        Cursor::new(&mut self.graph.function, resume).jump(outline.header, &args);
        self.graph.function.blocks[outline.header].has_twin = true;
        resume
    }

    /// Makes an unknown value the next parameter of `block`.
    fn attach(&mut self, value: Value, block: Block) {
        let function = &mut self.graph.function;
        function.nodes[value] = Node::param(function.ty(value), function.params(block).len());
        function.homes[value] = block;
        function.lists.push(&mut function.blocks[block].params, value);
    }

    fn append(&mut self, value: Value, node: Node, block: Block) {
        let function = &mut self.graph.function;
        (function.nodes[value], function.homes[value]) = (node, block);
        function.bodies.push(&mut function.blocks[block].body, value);
    }

    /// Makes sure that a scalar is computed by now.
    fn place(&mut self, value: Value) -> Value {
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

    fn edge(&mut self, target: Block, args: Values, weight: u32) -> EdgeData {
        args.iter().for_each(|&arg| _ = self.place(arg));
        EdgeData { target, args: self.graph.function.lists.add(args), weight }
    }

    fn jump(&mut self, target: Block, args: Values) {
        args.iter().for_each(|&arg| _ = self.place(arg));
        Cursor::new(&mut self.graph.function, self.block).jump(target, &args);
    }

    /// Ends the block, and goes on in a new one, which is reached `weight` times as often as `otherwise`.
    fn branch(&mut self, condition: Value, weight: u32, otherwise: EdgeData) {
        let (condition, next) = (self.place(condition), self.graph.function.add_block());
        let onward = self.edge(next, Values::new(), weight);
        Cursor::new(&mut self.graph.function, self.block).branch(condition, onward, otherwise);
        self.block = next;
    }

    fn guard(&mut self, condition: Value, refused: Block) {
        let otherwise = self.edge(refused, Values::new(), 1);
        self.branch(condition, GUARD_WEIGHT, otherwise);
        self.outside = self.block;
    }

    fn strip(&mut self) {
        let Plan { program, count, length, .. } = *self.plan;
        let (strip, remaining) = (self.graph.function.add_block(), self.graph.unknown(Type::WORD, true));
        self.jump(strip, program.cursors.iter().map(|cursor| cursor.first).chain([count]).collect());
        self.block = strip;
        program
            .cursors
            .iter()
            .map(|cursor| cursor.param)
            .chain([remaining])
            .for_each(|param| self.attach(param, strip));
        self.phase(Phase::Strip, remaining, length);
        let rest = self.graph.binary(Op::Sub, remaining, length);
        let mut args = Values::from_slice(&[self.place(rest)]);
        for cursor in &program.cursors {
            let next = match cursor.step {
                Value::NONE => cursor.next,
                step => self.graph.advance(cursor.param, step, length),
            };
            args.push(next);
        }
        args.rotate_left(1);
        let (again, is_done) = (self.edge(strip, args, STRIP_WEIGHT), self.graph.compare_with(Condition::Eq, rest, 0));
        self.branch(is_done, 1, again);
        self.outside = self.block;
    }

    fn leave(&mut self, resume: Block) {
        let Plan { outline, body, program, count, finishes, .. } = *self.plan;
        let mut args = Values::new();
        for &(first, value) in &body.params {
            let carried = body.carried.iter().position(|carried| carried.leaf == value);
            args.push(match (carried, self.graph.facts(value).linear) {
                (Some(index), _) => program.finals[index],
                (None, linear) => linear.map_or(first, |linear| self.graph.advance(first, linear.step, count)),
            });
        }
        for (carried, &last) in body.carried.iter().zip(&program.finals).filter(|(_, last)| **last != Value::NONE) {
            if let Some(cell) = carried.cell {
                self.write_back(cell.address, last, (!cell.written).then_some(carried.first));
            }
        }
        if finishes {
            let args = Values::from_slice(self.graph.function.args(outline.out));
            self.jump(self.graph.function.edges[outline.out].target, args);
        } else {
            self.jump(resume, args);
        }
    }

    /// Stores a cell. One that the loop may not have written is left alone if it still holds `before`.
    fn write_back(&mut self, address: Value, value: Value, before: Option<Value>) {
        let node = Node::store(self.place(address), self.place(value), ir::Access::aligned(self.graph.ty(value), 0));
        let store = self.graph.unknown(Type::Void, true);
        let Some(before) = before else { return self.append(store, node, self.block) };
        let join = self.graph.function.add_block();
        let (differs, skip) =
            (self.graph.compare_bits(Condition::Ne, before, value), self.edge(join, Values::new(), 1));
        self.branch(differs, GUARD_WEIGHT, skip);
        self.append(store, node, self.block);
        self.jump(join, Values::new());
        (self.block, self.outside) = (join, join);
    }

    /// Writes a phase for up to `count` elements, and defines `length` as their number.
    fn phase(&mut self, phase: Phase, count: Value, length: Value) {
        let steps = self.plan.program.steps(phase);
        if steps.is_empty() {
            return;
        }
        self.mask = Register::NONE;
        // Leaving elements undisturbed makes a result wait for the old contents of its registers, so the loads that
        // open a strip do without. They have widths of their own, and any in `vtype` suits them.
        let is_apart = steps[0].width == 0 && Setting::of(steps).undisturbed;
        self.configure(if is_apart { Setting::of(&[]) } else { Setting::of(steps) }, count, length);
        for (index, step) in steps.iter().enumerate() {
            if step.width != 0 && (step.width != self.setting.width || step.accumulates && !self.setting.undisturbed) {
                self.configure(Setting::of(&steps[index..]), Value::NONE, Value::NONE);
            }
            self.step(step);
        }
    }

    /// Without a `count`, the number of elements stays: every width has the grouping that gives the same maximum.
    fn configure(&mut self, setting: Setting, count: Value, length: Value) {
        let grouping = (self.plan.program.grouping + setting.width.ilog2()) as i8 - self.widest.ilog2() as i8;
        self.setting = setting;
        self.instruction(
            VectorInst::configure(setting.width, grouping, setting.undisturbed),
            [count, Value::NONE],
            length,
        );
    }

    fn step(&mut self, step: &Step) {
        let registers = &self.plan.program.registers;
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
        self.instruction(inst, [scalar, step.stride], step.output);
    }

    fn instruction(&mut self, inst: VectorInst, operands: [Value; 2], output: Value) {
        let operands = operands.map(|value| if value == Value::NONE { self.graph.word(0) } else { self.place(value) });
        let output = if output == Value::NONE { self.graph.unknown(Type::Void, true) } else { output };
        self.append(output, Node::vector(self.graph.ty(output), operands, inst.pack()), self.block);
    }
}
