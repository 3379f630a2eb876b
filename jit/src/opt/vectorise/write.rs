//! Puts the vector loop in front of the scalar one.
//!
//! ```text
//! entry -> guards -> before -> strip <-> after -> resume -> scalar loop -> exit
//!            |                             |        ^                       ^
//!            +-----------------------------|--------+                       |
//!                                          +--------------------------------+
//! ```
//!
//! The scalar loop runs whatever is left: everything if a guard fails, the rest if a strip meets a fence, and
//! otherwise only its last test with the work before it. So no value that the rest of the function takes from the
//! loop needs a second definition. Where it takes none, the vector loop runs the last iteration too and goes straight
//! to the exit.

use super::body::Body;
use super::cost::TAIL_SHRINK;
use super::emit::{Emitter, Values};
use super::graph::Graph;
use super::outline::Outline;
use super::program::{Input, Phase, Program};
use crate::ir::{self, Block, Condition, Cursor, EdgeData, List, Node, Op, Type, Value};
use crate::machine::VectorOp;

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
    /// Whether the last elements go in strips of smaller groups.
    pub has_tail: bool,
}

impl Plan<'_> {
    pub fn write(&self, graph: &mut Graph) {
        let entry = graph.function.add_block();
        let mut emitter = Emitter::new(graph, self.program, entry);
        let resume = emitter.enter(self);
        let refused = emitter.graph.function.add_block();
        self.guards.iter().for_each(|&condition| emitter.guard(condition, refused));
        let folds = !self.program.steps(Phase::Fold).is_empty();
        let longest = if folds { emitter.graph.unknown(Type::WORD, true) } else { Value::NONE };
        emitter.phase(Phase::Before, self.count, longest);
        let done = emitter.strips(self);
        if folds {
            emitter.fold(self.program, longest);
        }
        emitter.phase(Phase::After, self.count, Value::NONE);
        emitter.leave(self, done, resume);
        (emitter.block, emitter.outside) = (refused, refused);
        emitter.jump(resume, self.body.params.iter().map(|&(first, _)| first).collect());
        self.credit(graph, entry);
    }

    /// Gives the new blocks the source line of the loop's test.
    fn credit(&self, graph: &mut Graph, entry: Block) {
        let line = graph.function.blocks[self.outline.test].exit.line;
        graph.values().for_each(|value| graph.function.credit(value, line));
        graph.function.blocks.raw[entry.index()..].iter_mut().for_each(|block| block.exit.line = line);
    }
}

impl Emitter<'_> {
    /// Takes over the edges into the loop, and gives the block that now leads there.
    fn enter(&mut self, plan: &Plan) -> Block {
        let (outline, entry, resume) = (plan.outline, self.block, self.graph.function.add_block());
        let is_only = outline.entries().count() == 1;
        for edge in outline.entries() {
            let edge = &mut self.graph.function.edges[edge];
            (edge.target, edge.args) = (entry, if is_only { List::default() } else { edge.args });
        }
        let mut args = Values::new();
        for &(first, _) in &plan.body.params {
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

    /// Writes the vector loop, and gives how many iterations it ran.
    fn strips(&mut self, plan: &Plan) -> Value {
        let Plan { program, count, length, .. } = *plan;
        let tail_from = plan.has_tail.then(|| self.longest_tail());
        let [strip, after] = [(); 2].map(|()| self.graph.function.add_block());
        let [remaining, left] = [(); 2].map(|()| self.graph.unknown(Type::WORD, true));
        self.jump(strip, program.cursors.iter().map(|cursor| cursor.first).chain([count]).collect());
        self.block = strip;
        let params = program.cursors.iter().map(|cursor| cursor.param);
        params.chain([remaining]).for_each(|param| self.attach(param, strip));
        self.attach(left, after);
        let is_fenced = match tail_from {
            Some(longest) => {
                self.strip_or_tail(plan, remaining, longest);
                false
            }
            None => self.fenced_strip(plan, remaining, after),
        };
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
        let (is_done, done) = (self.place(is_done), self.edge(after, Values::from_slice(&[rest]), 1));
        Cursor::new(&mut self.graph.function, self.block).branch(is_done, done, again);
        self.move_to(after);
        if is_fenced { self.graph.binary(Op::Sub, count, left) } else { count }
    }

    /// Writes a strip that leaves for `after` at a fence, and gives whether there is any.
    fn fenced_strip(&mut self, plan: &Plan, remaining: Value, after: Block) -> bool {
        let mut steps = plan.program.steps(Phase::Strip);
        self.begin(steps, remaining, plan.length);
        while let Some(test) = steps.iter().position(|step| step.op == VectorOp::First) {
            self.steps(steps, test + 1);
            let is_clear = self.graph.compare_with(Condition::Slt, steps[test].output, 0);
            let otherwise = self.edge(after, Values::from_slice(&[remaining]), 1);
            self.branch(is_clear, GUARD_WEIGHT * STRIP_WEIGHT, otherwise);
            steps = &steps[test + 1..];
        }
        self.steps(steps, usize::MAX);
        steps.len() < plan.program.steps(Phase::Strip).len()
    }

    /// The most elements that strips of smaller groups cover sooner than one of the largest.
    fn longest_tail(&mut self) -> Value {
        let (zero, longest) = (self.graph.word(0), self.graph.unknown(Type::WORD, true));
        // With `zero` as its count, `vsetvli` gives the most that a strip can have.
        self.begin(&[], zero, longest);
        let small = self.graph.binary_with(Op::LShr, longest, TAIL_SHRINK.into());
        let tail = self.graph.binary(Op::Sub, longest, small);
        self.place(tail)
    }

    fn strip_or_tail(&mut self, plan: &Plan, remaining: Value, longest_tail: Value) {
        for step in plan.program.steps(Phase::Strip) {
            if let Input::Scalar(operand) = step.input {
                self.place(operand);
            }
        }
        let [tail, join] = [(); 2].map(|()| self.graph.function.add_block());
        let (is_long, otherwise) =
            (self.graph.compare(Condition::Ugt, remaining, longest_tail), self.edge(tail, Values::new(), 1));
        self.branch(is_long, STRIP_WEIGHT, otherwise);
        for (block, shrink) in [(tail, TAIL_SHRINK), (self.block, 0)] {
            let length = self.graph.unknown(Type::WORD, true);
            (self.block, self.grouping) = (block, plan.program.grouping - shrink);
            self.phase(Phase::Strip, remaining, length);
            self.jump(join, Values::from_slice(&[length]));
        }
        self.attach(plan.length, join);
        self.block = join;
    }

    /// Halves the `length` elements of each product until one is left.
    fn fold(&mut self, program: &Program, length: Value) {
        let (round, elements) = (self.graph.function.add_block(), self.graph.unknown(Type::WORD, true));
        self.jump(round, Values::from_slice(&[length]));
        self.attach(elements, round);
        self.block = round;
        let half = self.graph.binary_with(Op::LShr, elements, 1);
        let unfolded = Node::new(Op::Sub, Type::WORD, [elements, self.place(half)]);
        self.append(program.unfolded, unfolded, round);
        self.phase(Phase::Fold, half, Value::NONE);
        let again = self.edge(round, Values::from_slice(&[program.unfolded]), STRIP_WEIGHT);
        let is_done = self.graph.compare_with(Condition::Eq, program.unfolded, 1);
        self.branch(is_done, 1, again);
        self.outside = self.block;
    }

    fn leave(&mut self, plan: &Plan, count: Value, resume: Block) {
        let Plan { outline, body, program, finishes, .. } = *plan;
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
}
