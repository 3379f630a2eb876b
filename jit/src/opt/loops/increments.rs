//! Ending the life of a counter's old value at its increment, so that the two share a register and the edge back
//! needs no move. The increment goes as late as its uses allow, and what still follows it uses the new value.

use index_vec::IndexVec;

use super::edges::Deferred;
use super::induction::{Counter, Induction};
use super::linear::Writer;
use super::uses::Uses;
use crate::cfg::{Cfg, Loop, Predecessor};
use crate::ir::{Access, Block, Condition, Flags, Function, Node, Op, Type, Value};
use crate::opt::edit::{for_exit_operands, set_body, update_operands};

/// A counter with a constant step, whose old value is used after the loop although each exit follows its increment.
#[derive(Clone, Copy)]
struct Survivor {
    counter: Counter,
    region: Loop,
    /// The old value as last recomputed.
    recomputed: Value,
}

#[derive(Default)]
pub struct Increments {
    survivors: Vec<Survivor>,
    /// For the old value of each survivor, its index plus one.
    places: IndexVec<Value, u32>,
    body: Vec<Value>,
}

/// How a loop uses a counter's old value after the increment.
#[derive(Default)]
struct Census {
    /// All uses within the loop.
    inside: u32,
    late: u32,
    /// Whether some edge leaves the loop before the increment, and whether one does after it.
    exits: [bool; 2],
}

impl Increments {
    /// Places the increment of a counter.
    pub fn place(
        &mut self,
        function: &mut Function,
        induction: &Induction,
        counter: Counter,
        uses: &Uses,
        deferred: &mut Deferred,
    ) {
        let (shape, home) = (induction.shape, function.homes[counter.next]);
        // Selection folds comparisons into branches and extensions into their users, which makes later uses.
        let is_tested = |block| tested(function, block).is_some_and(|test| test.args[..2].contains(&counter.param));
        let narrow = function.ty(counter.param) < Type::WORD;
        let outlived = uses.outlived[counter.next] || is_tested(home) || is_tested(shape.latch.block);
        let uses = &uses.counts;
        if !outlived && !narrow || uses[counter.param] < 2 || induction.cfg.loop_of[home] != shape.region {
            return;
        }
        self.sink(function, counter.next, shape.latch.block, uses[counter.next]);
        if !outlived {
            return;
        }
        let census = take_census(function, induction, counter);
        let survives = census.exits[1] && census.inside < uses[counter.param];
        if census.late == 0 && !survives {
            return;
        }
        if uses[counter.next] == 1 {
            return deferred.add(shape.latch, counter.next);
        }
        let Some(step) = counter.constant_step(function) else { return };
        // What replaces the old value may be needed where the new one has broken its promise.
        function.nodes[counter.next].flags = Flags::empty();
        let (home, blocks) = (function.homes[counter.next], induction.cfg.blocks(shape.region));
        for &block in blocks.iter().skip_while(|&&block| block != home) {
            rebase_block(function, induction, (counter, step), block, deferred);
        }
        if survives && !census.exits[0] {
            self.survivors.push(Survivor { counter, region: shape.region, recomputed: Value::NONE });
        }
    }

    /// Moves an increment to the latch if that has all its `uses`, and then to just before the first in its block.
    fn sink(&mut self, function: &mut Function, next: Value, latch: Block, uses: u32) {
        let home = function.homes[next];
        let target = if home != latch && uses_in(function, latch, next) == uses { latch } else { home };
        self.body.clear();
        self.body.extend(function.body(home).iter().filter(|&&value| value != next));
        if target != home {
            set_body(function, home, &self.body);
            self.body.clear();
            self.body.extend(function.body(latch));
        }
        let first_use = self.body.iter().position(|&value| function.operands(value).contains(&next));
        self.body.insert(first_use.unwrap_or(self.body.len()), next);
        function.homes[next] = target;
        set_body(function, target, &self.body);
    }

    /// Recomputes each survivor from its new value, in the blocks that use it after its loop.
    pub fn finish(&mut self, function: &mut Function, cfg: &Cfg) {
        let ends = self.survivors.iter().map(|survivor| cfg.loops[survivor.region].blocks.range().end);
        let Some(first) = ends.min() else { return };
        self.places.clear();
        self.places.resize(function.nodes.len(), 0);
        for (place, survivor) in (1..).zip(&self.survivors) {
            self.places[survivor.counter.param] = place;
        }
        for &block in &cfg.order[first..] {
            self.body.clear();
            update_operands(function, block, |function, operand| self.stand_in(function, cfg, block, operand));
            if !self.body.is_empty() {
                self.body.extend(function.body(block));
                set_body(function, block, &self.body);
            }
        }
        self.survivors.clear();
    }

    /// What `block` uses in place of `operand`. New nodes go to `self.body`.
    #[inline]
    fn stand_in(&mut self, function: &mut Function, cfg: &Cfg, block: Block, operand: Value) -> Value {
        let Some(&place @ 1..) = self.places.get(operand) else { return operand };
        let Survivor { counter, region, recomputed } = &mut self.survivors[place as usize - 1];
        // Another loop would repeat the work.
        if cfg.contains(*region, block) || !cfg.contains(cfg.loop_of[block], cfg.loops[*region].header) {
            return operand;
        }
        if function.homes.get(*recomputed) != Some(&block) {
            let node = undo(function, *counter);
            *recomputed = function.add_node(node, block);
            self.body.push(*recomputed);
        }
        *recomputed
    }
}

fn uses_in(function: &Function, block: Block, used: Value) -> u32 {
    let operands = function.body(block).iter().flat_map(|&value| function.operands(value));
    let mut count = operands.filter(|&&operand| operand == used).count() as u32;
    for_exit_operands(function, block, |operand| count += u32::from(operand == used));
    count
}

/// The comparison that a block's branch makes, which happens at the branch wherever its node is.
fn tested(function: &Function, block: Block) -> Option<Node> {
    function.nodes.get(function.blocks[block].exit.value).copied().filter(|node| node.op == Op::Compare)
}

fn take_census(function: &Function, induction: &Induction, Counter { param, next, .. }: Counter) -> Census {
    let (cfg, region) = (induction.cfg, induction.shape.region);
    let (mut census, mut stepped) = (Census::default(), false);
    for &block in cfg.blocks(region) {
        for &value in function.body(block) {
            let count = function.operands(value).iter().filter(|&&operand| operand == param).count() as u32;
            census.inside += count;
            census.late += if stepped { count } else { 0 };
            stepped |= value == next;
        }
        for_exit_operands(function, block, |operand| {
            census.inside += u32::from(operand == param);
            census.late += u32::from(stepped && operand == param);
        });
        census.late +=
            u32::from(stepped && tested(function, block).is_some_and(|test| test.args[..2].contains(&param)));
        census.exits[usize::from(stepped)] |= function.successors(block).any(|target| !cfg.contains(region, target));
    }
    census
}

/// The node that gives the old value from the new one, given a constant step.
fn undo(function: &mut Function, counter: Counter) -> Node {
    let step = counter.constant_step(function).unwrap_or_default();
    let back = function.add_constant(function.ty(counter.step), step.wrapping_neg());
    let ty = function.ty(counter.param);
    Node::new(if ty.is_integer() { Op::Add } else { Op::Offset }, ty, [counter.next, back])
}

/// Moves to the new value the uses in `block` that follow the increment, where the loop pays nothing for that.
fn rebase_block(
    function: &mut Function,
    induction: &Induction,
    (counter, step): (Counter, i64),
    block: Block,
    deferred: &mut Deferred,
) {
    let (body, exit) = (function.blocks[block].body, function.blocks[block].exit);
    let start = function.body(block).iter().position(|&value| value == counter.next).map_or(0, |index| index + 1);
    for index in start..body.len as usize {
        rebase(function, function.bodies[body][index], counter, step);
    }
    if let Some(mut test) = tested(function, block)
        && matches!(test.condition(), Condition::Eq | Condition::Ne)
        && let Some(side) = test.args[..2].iter().position(|&operand| operand == counter.param)
        && induction.is_invariant(function, test.args[1 - side])
    {
        let bound = Writer { function, block: induction.shape.entry.block }.add_constant(test.args[1 - side], step);
        test = Node::compare(test.condition(), counter.next, bound);
        function.blocks[block].exit.value = function.append(block, test);
    }
    for edge in exit.edges() {
        let data = function.edges[edge];
        if !induction.cfg.contains(induction.shape.region, data.target) && function.args(edge).contains(&counter.param)
        {
            let node = undo(function, counter);
            let old = function.append(block, node);
            function.lists[data.args].iter_mut().filter(|arg| **arg == counter.param).for_each(|arg| *arg = old);
            deferred.add(Predecessor { block, edge }, old);
        }
    }
}

fn rebase(function: &mut Function, user: Value, counter: Counter, step: i64) {
    let mut node = function.nodes[user];
    if node.op.arity() == 0 || node.args[0] != counter.param {
        return;
    }
    let fitting = |offset: i64| Some(offset.wrapping_sub(step)).filter(|offset| (-2048..2048).contains(offset));
    match node.op {
        Op::Load | Op::Store => {
            let Some(offset) = fitting(node.access().offset.into()) else { return };
            node = node.with_access(Access { offset: offset as i32, ..node.access() });
        }
        Op::Add | Op::Offset => {
            let Some(offset) = function.constant(node.args[1]).and_then(fitting) else { return };
            (node.args[1], node.flags) = (function.add_constant(function.ty(node.args[1]), offset), Flags::empty());
        }
        _ => return,
    }
    node.args[0] = counter.next;
    function.nodes[user] = node;
}
