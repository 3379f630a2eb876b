//! What becomes of each value that one iteration leaves for the next.

use super::Verdict;
use super::body::{Body, Carried, Cell};
use super::graph::Graph;
use super::memory::is_readable;
use crate::ir::{Condition, Declarations, Flags, Node, Op, Span, Type, Value};
use crate::order::Order;

pub const CARRIES: &str = "an iteration needs a value from the one before";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Each element has its own running result, and they are combined by `op` after the loop.
    Reduction { op: Op, updates: Span },
    /// A float sum that takes its terms in order.
    OrderedSum { term: Value, mask: Value },
    /// It becomes `value`, which does not vary, if `mask` ever holds.
    Flag { value: Value, mask: Value },
    /// A value from the iteration before, which does not depend on itself.
    Previous,
    /// A cell that holds what this parameter does. If the flag is set, only provided that it did at first.
    Mirror(usize, bool),
    /// A cell that the last iteration, which stays scalar, overwrites.
    Overwritten,
}

/// One operation of a reduction. The running result is the last operand of an `Fma`, and otherwise the first.
#[derive(Clone, Copy)]
pub struct Update {
    pub node: Node,
    pub mask: Value,
}

#[derive(Default)]
pub struct Roles {
    /// For each of [`Body::carried`].
    pub roles: Vec<Role>,
    pub updates: Vec<Update>,
}

impl Roles {
    /// Also mentions all that the roles need in the graph.
    pub fn assign(&mut self, graph: &mut Graph, body: &Body, declarations: &Declarations, tests_last: bool) -> Verdict {
        self.roles.clear();
        self.updates.clear();
        for carried in &body.carried {
            let ty = graph.ty(carried.leaf);
            let is_safe = |cell: Cell| cell.written || is_readable(&graph.function, declarations, cell.address, ty);
            if !carried.cell.is_none_or(is_safe) {
                return Err("some of its iterations store at one address");
            }
            let unread = carried.cell.filter(|cell| !cell.read);
            let original = |(index, other)| Some(Role::Mirror(index, mirrors(graph, carried, other)?));
            let role = match unread.and_then(|_| body.carried.iter().enumerate().find_map(original)) {
                Some(mirror) => mirror,
                None if tests_last && unread.is_some_and(|cell| cell.written) => Role::Overwritten,
                None if let Some((value, mask)) = flag(graph, carried) => {
                    graph.mention(mask);
                    Role::Flag { value, mask }
                }
                None if ty == Type::I1 => return Err(CARRIES),
                None if graph.facts(carried.next).carried & graph.facts(carried.leaf).carried == 0 => {
                    graph.mention(carried.next);
                    Role::Previous
                }
                None => self.reduction(graph, carried)?,
            };
            self.roles.push(role);
        }
        Ok(())
    }

    fn reduction(&mut self, graph: &mut Graph, carried: &Carried) -> Verdict<Role> {
        let (start, bit) = (self.updates.len(), graph.facts(carried.leaf).carried);
        Chain { graph, bit, updates: &mut self.updates }.collect(carried.next, carried.leaf, Value::NONE)?;
        let updates = &mut self.updates[start..];
        let family = |update: &Update| match update.node.op {
            Op::Sub => Op::Add,
            Op::FSub | Op::Fma => Op::FAdd,
            op => op,
        };
        let op = updates.first().map(family).filter(|&op| updates.iter().all(|other| family(other) == op));
        let op = op.ok_or(CARRIES)?;
        for Update { node, mask } in updates.iter_mut() {
            // Adding zero is doing nothing.
            if let (Op::Add | Op::Or | Op::Xor, Node { op: Op::Select, args: [condition, x, y], .. }) =
                (op, graph.node(node.args[1]))
                && let Some(zero) = [x, y].iter().position(|&arm| graph.as_constant(arm) == Some(0))
            {
                let (condition, term) = if zero == 0 { (graph.not(condition), y) } else { (condition, x) };
                (node.args[1], *mask) = (term, graph.both(*mask, condition));
            }
            [*mask, node.args[1]].into_iter().for_each(|input| graph.mention(input));
            if node.op == Op::Fma {
                graph.mention(node.args[0]);
            }
        }
        match updates {
            _ if !matches!(op, Op::FAdd | Op::FMul)
                || updates.iter().all(|update| update.node.flags.contains(Flags::REASSOCIATE)) =>
            {
                Ok(Role::Reduction { op, updates: Span::new(start..self.updates.len()) })
            }
            &mut [Update { node, mask }] if node.op == Op::FAdd => Ok(Role::OrderedSum { term: node.args[1], mask }),
            _ => Err("a float reduction may not be reordered"),
        }
    }
}

/// The one new value that a carried one can take, and when it does.
fn flag(graph: &mut Graph, carried: &Carried) -> Option<(Value, Value)> {
    let (Node { op, ty, args: [x, y, z], .. }, leaf) = (graph.node(carried.next), carried.leaf);
    let other = if x == leaf { y } else { x };
    let (value, mask) = match op {
        Op::Select if z == leaf => (y, x),
        Op::Select if y == leaf => (z, graph.not(x)),
        Op::Or if ty == Type::I1 && [x, y].contains(&leaf) => (graph.constant(ty, 1), other),
        Op::And if ty == Type::I1 && [x, y].contains(&leaf) => (graph.constant(ty, 0), graph.not(other)),
        _ => return None,
    };
    (!graph.varies(value) && graph.facts(mask).carried & graph.facts(leaf).carried == 0).then_some((value, mask))
}

/// Whether a cell ends each iteration equal to a parameter: `Some(true)` if only provided that it began so.
fn mirrors(graph: &Graph, cell: &Carried, param: &Carried) -> Option<bool> {
    let (mut one, mut other) = (cell.next, param.cell.is_none().then_some(param.next)?);
    while one != other && (one, other) != (cell.leaf, param.leaf) {
        let (x, y) = (graph.node(one), graph.node(other));
        if (x.op, y.op) != (Op::Select, Op::Select) || x.args[0] != y.args[0] || !graph.varies(one) {
            return None;
        }
        let differing = [2, 1].into_iter().find(|arm| x.args[3 - arm] == y.args[3 - arm])?;
        (one, other) = (x.args[differing], y.args[differing]);
    }
    Some(one != other)
}

/// The values that lead from a carried leaf to what the iteration leaves.
struct Chain<'a> {
    graph: &'a mut Graph,
    /// The leaf's, in `Facts::carried`.
    bit: u32,
    updates: &'a mut Vec<Update>,
}

impl Chain<'_> {
    /// Each of these would be a vector instruction.
    const MAX_UPDATES: usize = 64;

    fn is_on(&self, value: Value) -> bool {
        self.graph.facts(value).carried & self.bit != 0
    }

    /// The node of a value in the form of an [`Update`], and its operand that is on the chain.
    fn link(&self, value: Value) -> Verdict<(Node, Value)> {
        use Op::*;
        let mut node = self.graph.node(value);
        let on = [0, 1, 2].map(|index| index < node.op.arity() && self.is_on(node.args[index]));
        match (node.op, on) {
            (Add | Mul | And | Or | Xor | SMin | SMax | UMin | UMax | FAdd | FMul | FMin | FMax, [x, y, _])
                if x != y =>
            {
                node.args[..2].rotate_left(y.into());
                Ok((node, node.args[0]))
            }
            (Sub | FSub, [true, false, _]) => Ok((node, node.args[0])),
            (Fma, [false, false, true]) => Ok((node, node.args[2])),
            (Select, [true, x, y])
                if x != y
                    && let Some(op) = self.extreme(&node) =>
            {
                let (before, term) = if x { (node.args[1], node.args[2]) } else { (node.args[2], node.args[1]) };
                Ok((Node::new(op, node.ty, [before, term]), before))
            }
            // Either arm leads back to where they part.
            (Select, [false, true, true]) => Ok((node, node.args[2])),
            _ => Err(CARRIES),
        }
    }

    /// The minimum or maximum that a `Select` computes by comparing its arms.
    fn extreme(&self, &Node { args: [test, x, y], ty, .. }: &Node) -> Option<Op> {
        let test = Some(self.graph.node(test)).filter(|test| test.op == Op::Compare && ty.is_integer())?;
        let forms = [([x, y], test.condition()), ([y, x], test.condition().swapped())];
        Some(match forms.into_iter().find(|(operands, _)| test.args[..2] == *operands)?.1 {
            Condition::Slt | Condition::Sle => Op::SMin,
            Condition::Sgt | Condition::Sge => Op::SMax,
            Condition::Ult | Condition::Ule => Op::UMin,
            Condition::Ugt | Condition::Uge => Op::UMax,
            Condition::Eq | Condition::Ne => return None,
        })
    }

    /// Adds the updates that make `value` from `origin`, under `mask`.
    fn collect(&mut self, mut value: Value, origin: Value, mask: Value) -> Verdict {
        while value != origin {
            let (node, before) = self.link(value)?;
            if self.updates.len() > Self::MAX_UPDATES {
                return Err("it is too large");
            }
            if node.op != Op::Select {
                self.updates.push(Update { node, mask });
                value = before;
                continue;
            }
            let [condition, x, y] = node.args;
            value = self.parting(x, y, origin)?;
            for (arm, condition) in [(x, condition), (y, self.graph.not(condition))] {
                let mask = self.graph.both(mask, condition);
                self.collect(arm, value, mask)?;
            }
        }
        Ok(())
    }

    /// The latest value from `origin` on that every way back from `x` and `y` passes.
    fn parting(&self, x: Value, y: Value, origin: Value) -> Verdict<Value> {
        let mut ways = smallvec::SmallVec::<[Value; 8]>::from_slice(&[x, y]);
        loop {
            ways.order();
            ways.dedup();
            match ways.pop() {
                Some(latest) if ways.is_empty() && latest >= origin => return Ok(latest),
                Some(latest) => {
                    let (node, before) = self.link(latest)?;
                    ways.push(before);
                    ways.extend((node.op == Op::Select).then_some(node.args[1]));
                }
                None => return Err(CARRIES),
            }
        }
    }
}
