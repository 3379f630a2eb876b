//! Partial unrolling: a short loop of one block gets a loop before it that does several iterations at a time.
//!
//! The new loop stops while at least one iteration is left, so the old one still computes all that is used later.
//! Counters with constant steps are stepped once for all the copies, whose accesses take the difference as offsets.

use index_vec::IndexVec;

use super::induction::{Counter, Induction};
use super::linear::Writer;
use crate::ir::{Access, Block, Condition, Cursor, EdgeData, ExitKind, Flags, Function, Node, Op, Type, Value};

/// How many iterations one of the new loop does.
const COPIES: i64 = 4;
/// The most instructions in the body, for each that the copies save.
const MAX_COST: usize = 8;
/// The same where each iteration must wait for the last, so that the saving is in instructions and not in time.
const MAX_SERIAL_COST: usize = 3;
/// A loop with more accesses has probably been unrolled already.
const MAX_ACCESSES: usize = 7;
const MAX_NODES: u32 = 32;
const MAX_STEP: u64 = 256;

#[derive(Default)]
pub struct Stretcher {
    /// What stands for each value of the old loop in the current copy.
    copies: IndexVec<Value, Value>,
    args: Vec<Value>,
    lengths: IndexVec<Value, u32>,
}

/// The loop goes on while `condition` holds between the counter's next value and `bound`.
struct Test {
    counter: Counter,
    /// How far the counter gets in one iteration of the new loop.
    lead: i64,
    condition: Condition,
    bound: Value,
}

impl Stretcher {
    /// Unrolls the loop if it suits, and gives the new loop's block. Only the target of its entry edge changes.
    pub fn run(&mut self, function: &mut Function, induction: &Induction) -> Option<Block> {
        let test = find_test(function, induction).filter(|_| pays(function, induction, &mut self.lengths))?;
        let (header, entry) = (induction.shape.header, induction.shape.entry.edge);
        let [guard, before, wide] = [(); 3].map(|()| function.add_block());
        let firsts = std::mem::take(&mut function.edges[entry].args);
        function.edges[entry].target = guard;
        let (enters, last) = bounds(function, &test, guard, before);
        let mut cursor = Cursor::new(function, guard);
        let edge = cursor.edge(before, &[]);
        cursor.branch(enters, edge, EdgeData::new(header, firsts));
        self.args.clear();
        self.args.extend(&function.lists[firsts]);
        Cursor::new(function, before).jump(wide, &self.args);
        self.copy_iterations(function, induction, wide);
        let mut cursor = Cursor::new(function, wide);
        let moving = self.args[cursor.function.nodes[test.counter.param].param_index()];
        let stays = cursor.compare(test.condition, moving, last);
        let [back, onward] = [wide, header].map(|target| cursor.edge(target, &self.args));
        cursor.branch(stays, back, onward);
        Some(wide)
    }

    /// Fills the new loop's block, and leaves the arguments for the next iteration in `self.args`.
    fn copy_iterations(&mut self, function: &mut Function, induction: &Induction, wide: Block) {
        let (header, back) = (induction.shape.header, induction.shape.latch.edge);
        let data = function.blocks[header];
        self.copies.resize(function.nodes.len(), Value::NONE);
        self.args.iter_mut().for_each(|arg| *arg = function.add_param(wide, function.ty(*arg)));
        for _ in 0..COPIES {
            function.params(header).iter().zip(&self.args).for_each(|(&param, &arg)| self.copies[param] = arg);
            let renamed = |copies: &IndexVec<Value, Value>, function: &Function, value: Value| {
                if function.homes[value] == header { copies[value] } else { value }
            };
            for index in 0..data.body.len as usize {
                let value = function.bodies[data.body][index];
                let mut node = function.nodes[value];
                for operand in &mut node.args[..node.op.arity()] {
                    *operand = renamed(&self.copies, function, *operand);
                }
                absorb_displacement(function, &mut node, wide);
                self.copies[value] = function.append(wide, node);
            }
            self.args.clear();
            self.args.extend(function.args(back).iter().map(|&arg| renamed(&self.copies, function, arg)));
        }
        // Each counter steps after all that uses its old value.
        for counter in &induction.counters {
            if counter.constant_step(function).is_some() {
                let next = &mut self.args[function.nodes[counter.param].param_index()];
                *next = function.append(wide, function.nodes[*next]);
            }
        }
    }
}

fn find_test(function: &Function, induction: &Induction) -> Option<Test> {
    let shape = induction.shape;
    let exit = &function.blocks[shape.header].exit;
    let test = function.nodes.get(exit.value).filter(|test| test.op == Op::Compare)?;
    let [moving, bound, _] = test.args;
    if shape.latch.block != shape.header || exit.kind != ExitKind::Branch || !induction.is_invariant(function, bound) {
        return None;
    }
    let counter = *induction.counters.iter().find(|counter| counter.next == moving)?;
    let step = counter.constant_step(function).filter(|step| (1..=MAX_STEP).contains(&step.unsigned_abs()))?;
    let condition = match (
        if shape.latch.edge == exit.edge(0) { test.condition() } else { test.condition().inverse() },
        step > 0,
    ) {
        (Condition::Ne | Condition::Slt | Condition::Sle, true) => Condition::Slt,
        (Condition::Ne | Condition::Sgt | Condition::Sge, false) => Condition::Sgt,
        (Condition::Ult | Condition::Ule, true) => Condition::Ult,
        (Condition::Ugt | Condition::Uge, false) => Condition::Ugt,
        _ => return None,
    };
    let test = Test { counter, lead: COPIES * step, condition, bound };
    // The first value plus the lead must not wrap around, or else the bound minus the lead.
    let accessed = |&value: &Value| {
        let node = &function.nodes[value];
        let near = matches!(node.op, Op::Load | Op::Store) && node.access().offset.unsigned_abs() <= 2048;
        near && [counter.param, counter.next].contains(&node.args[0])
    };
    let safe = match function.ty(moving) {
        Type::Ptr => function.body(shape.header).iter().any(accessed),
        Type::I32 => true,
        Type::I64 => {
            moved(function, &test, counter.first, test.lead).or(moved(function, &test, bound, -test.lead)).is_some()
        }
        _ => false,
    };
    safe.then_some(test)
}

/// A constant plus `distance`, if both are small enough to keep their order.
fn moved(function: &Function, test: &Test, value: Value, distance: i64) -> Option<i64> {
    let lowest = if test.condition.is_signed() { i32::MIN.into() } else { 0 };
    let within = |number: &i64| (lowest..=i32::MAX.into()).contains(number);
    Some(function.constant(value).filter(within)? + distance).filter(within)
}

fn pays(function: &Function, induction: &Induction, lengths: &mut IndexVec<Value, u32>) -> bool {
    let data = &function.blocks[induction.shape.header];
    if data.cold || data.has_twin || data.body.len > MAX_NODES {
        return false;
    }
    let ops = function.body(induction.shape.header).iter().map(|&value| function.nodes[value].op);
    let is_access = |op: &Op| matches!(op, Op::Load | Op::Store);
    let saved = 1 + induction.counters.iter().filter(|counter| counter.constant_step(function).is_some()).count();
    ops.clone().all(|op| op.is_pure() || is_access(&op))
        && ops.filter(is_access).count() <= MAX_ACCESSES
        && data.body.len as usize
            <= saved * if is_serial(function, induction, lengths) { MAX_SERIAL_COST } else { MAX_COST }
}

/// Whether a third of the body or more is one chain from an iteration to the next, which no copies could overlap.
fn is_serial(function: &Function, induction: &Induction, lengths: &mut IndexVec<Value, u32>) -> bool {
    let (header, back) = (induction.shape.header, induction.shape.latch.edge);
    // The length of the longest chain from a parameter, counting that; or zero if there is none.
    let length =
        |lengths: &IndexVec<Value, u32>, value| if function.homes[value] == header { lengths[value] } else { 0 };
    lengths.resize(function.nodes.len(), 0);
    for &param in function.params(header) {
        lengths[param] = u32::from(induction.counters.iter().all(|counter| counter.param != param));
    }
    for &value in function.body(header) {
        let longest = function.operands(value).iter().map(|&operand| length(lengths, operand)).max().unwrap_or(0);
        lengths[value] = longest + u32::from(longest > 0);
    }
    function.args(back).iter().any(|&next| 3 * length(lengths, next) >= function.blocks[header].body.len + 3)
}

/// Writes the test for entering the new loop in `guard`, and the bound of its own test in `before`.
fn bounds(function: &mut Function, test: &Test, guard: Block, before: Block) -> (Value, Value) {
    let Test { counter: Counter { first, .. }, lead, mut condition, bound } = *test;
    let last = Writer { function, block: before }.add_constant(bound, -lead);
    let (mut near, mut far) = (first, last);
    if moved(function, test, bound, -lead).is_none() {
        let widens = function.ty(bound) == Type::I32 && moved(function, test, first, lead).is_none();
        let mut writer = Writer { function, block: guard };
        far = bound;
        if widens {
            let extend = if condition.is_signed() { Op::SExt } else { Op::ZExt };
            [near, far] = [near, far].map(|value| writer.convert(extend, Type::WORD, value));
            condition = if lead > 0 { Condition::Slt } else { Condition::Sgt };
        }
        near = writer.add_constant(near, lead);
    }
    (function.append(guard, Node::compare(condition, near, far)), last)
}

/// Looks through a constant that was added, in this block, to the first operand of an access or of another such sum.
fn absorb_displacement(function: &mut Function, node: &mut Node, block: Block) {
    let displacement = |function: &Function, node: &Node| {
        matches!(node.op, Op::Add | Op::Offset).then(|| function.constant(node.args[1]))?
    };
    if node.op.arity() == 0 || function.homes[node.args[0]] != block {
        return;
    }
    let inner = function.nodes[node.args[0]];
    let Some(more) = displacement(function, &inner) else { return };
    if let Some(own) = displacement(function, node) {
        let total = function.add_constant(function.ty(node.args[1]), own.wrapping_add(more));
        (node.args[0], node.args[1], node.flags) = (inner.args[0], total, Flags::empty());
    } else if matches!(node.op, Op::Load | Op::Store)
        && let Ok(offset @ -2048..2048) = i32::try_from(more.wrapping_add(node.access().offset.into()))
    {
        node.args[0] = inner.args[0];
        *node = node.with_access(Access { offset, ..node.access() });
    }
}
