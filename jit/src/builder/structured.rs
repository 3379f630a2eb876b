//! Structured control flow, made of blocks and branches.
//!
//! The arms of a choice are given one call at a time, so that each closure may borrow the front end mutably.

use std::marker::PhantomData;

use super::emitter::invalid;
use super::value::List;
use super::{Block, Builder, Operand, Operands};
use crate::ir::Exit;

/// Where `continue` and `break` lead.
#[derive(Clone, Copy)]
pub(super) struct LoopTargets {
    pub next: Block,
    /// A parallel loop has none.
    pub exit: Option<Block>,
}

/// # Structured control flow
impl Builder {
    /// Runs `then` if `condition` is true. Follow it with [`otherwise`](If::otherwise) for a second arm.
    #[track_caller]
    pub fn if_then<T: Operands>(&self, condition: impl Into<Operand>, then: impl FnOnce(&Self) -> T) -> If<'_, T> {
        let (arm, next) = (self.block(), self.block());
        self.branch(condition, arm, next);
        self.switch_to(arm);
        let yields = then(self).list();
        let end = self.current_block();
        self.jump(next);
        self.switch_to(next);
        If { builder: self, end, next, yields, shape: PhantomData }
    }

    /// Stops the program with a signal if `condition` is true.
    #[track_caller]
    pub fn trap_if(&self, condition: impl Into<Operand>) {
        self.here().if_then(condition, |f| {
            f.mark_cold();
            f.trap();
        });
    }

    /// Runs `body` again and again, until it breaks or returns.
    #[track_caller]
    pub fn repeat(&self, body: impl FnOnce(&Self)) {
        let (header, exit) = (self.block(), self.block());
        self.jump(header);
        self.switch_to(header);
        self.loop_body(LoopTargets { next: header, exit: Some(exit) }, || body(self));
        self.switch_to(exit);
    }

    /// Runs `body` for as long as `condition` gives true. It is [`repeat`](Self::repeat) with a
    /// [`break_unless`](Self::break_unless) at the top, which is the form for when both need one mutable borrow.
    #[track_caller]
    pub fn while_loop<C: Into<Operand>>(&self, condition: impl FnOnce(&Self) -> C, body: impl FnOnce(&Self)) {
        self.here().repeat(|f| {
            f.break_unless(condition(self));
            body(self);
        });
    }

    /// Builds the body of a loop, and goes on to its next iteration.
    #[track_caller]
    pub(super) fn loop_body(&self, targets: LoopTargets, body: impl FnOnce()) {
        self.emit(|e| {
            e.body.loops.push(targets);
            Ok(())
        });
        body();
        self.emit(|e| Ok(e.body.loops.pop()));
        self.jump(targets.next);
    }

    /// The block after the innermost loop. Keep it to [`jump`](Self::jump) out of several loops at once.
    #[track_caller]
    pub fn break_target(&self) -> Block {
        self.emit(|e| match e.body.loops.last() {
            Some(targets) => targets.exit.ok_or_else(|| invalid("a parallel loop cannot be left early")),
            None => Err(invalid("there is no loop to break out of")),
        })
    }

    /// The block that starts the next iteration of the innermost loop.
    #[track_caller]
    pub fn continue_target(&self) -> Block {
        self.emit(|e| Ok(e.body.loops.last().ok_or_else(|| invalid("there is no loop to continue"))?.next))
    }

    /// Leaves the innermost loop.
    #[track_caller]
    pub fn break_loop(&self) {
        self.jump(self.break_target());
    }

    /// Goes on to the next iteration of the innermost loop.
    #[track_caller]
    pub fn continue_loop(&self) {
        self.jump(self.continue_target());
    }

    /// Leaves the innermost loop if `condition` is true.
    #[track_caller]
    pub fn break_if(&self, condition: impl Into<Operand>) {
        let rest = self.block();
        self.branch(condition, self.break_target(), rest);
        self.switch_to(rest);
    }

    /// Leaves the innermost loop if `condition` is false.
    #[track_caller]
    pub fn break_unless(&self, condition: impl Into<Operand>) {
        let rest = self.block();
        self.branch(condition, rest, self.break_target());
        self.switch_to(rest);
    }

    /// Chooses among cases by an integer of up to 64 bits. No case falls through to the next.
    #[track_caller]
    pub fn switch(&self, value: impl Into<Operand>) -> Switch<'_> {
        let (head, join) = (self.block(), self.block());
        self.jump(head);
        Switch { builder: self, value: value.into(), head, join, cases: Vec::new() }
    }
}

/// The first arm of a choice, which is complete as it stands.
pub struct If<'f, T> {
    builder: &'f Builder,
    /// The block in which the arm ends, and the one that it goes on to.
    end: Block,
    next: Block,
    yields: List,
    shape: PhantomData<T>,
}

impl<T: Operands> If<'_, T> {
    /// Adds the arm for a false condition, and gives the values of whichever arm ran.
    #[track_caller]
    pub fn otherwise<U: Operands<Values = T::Values>>(self, arm: impl FnOnce(&Builder) -> U) -> T::Values {
        let f = self.builder;
        // What was to follow the choice becomes its second arm, so the first needs another exit.
        f.emit(|e| {
            let (end, next) = (e.own(self.end)?, e.own(self.next)?);
            if e.cursor().block != next || !e.current().body.is_empty() {
                return Err(invalid("`otherwise` must follow `if_then` directly"));
            }
            e.function().blocks[end].exit = Exit::default();
            Ok(())
        });
        let (yields, join) = (arm(f).list(), f.block());
        let mut values = List::new();
        for (index, first) in self.yields.iter().enumerate() {
            values.push(f.add_param(join, first.common_type(yields.get(index).unwrap_or(first))));
        }
        f.jump(join.with(&yields[..]));
        f.switch_to(self.end);
        f.jump(join.with(&self.yields[..]));
        f.switch_to(join);
        T::values(&values)
    }
}

/// A choice among cases, which [`default`](Self::default) completes.
#[must_use = "a switch is unfinished until it has its default"]
pub struct Switch<'f> {
    builder: &'f Builder,
    value: Operand,
    head: Block,
    join: Block,
    cases: Vec<(i128, Block)>,
}

impl Switch<'_> {
    /// Runs `body` if the value is `key`.
    #[track_caller]
    pub fn case(self, key: impl Into<i128>, body: impl FnOnce(&Builder)) -> Self {
        self.cases([key], body)
    }

    /// Runs `body` if the value is among `keys`.
    #[track_caller]
    pub fn cases(mut self, keys: impl IntoIterator<Item: Into<i128>>, body: impl FnOnce(&Builder)) -> Self {
        let block = self.arm(body);
        self.cases.extend(keys.into_iter().map(|key| (key.into(), block)));
        self
    }

    /// Runs `body` if no case applies.
    #[track_caller]
    pub fn default(self, body: impl FnOnce(&Builder)) {
        let (f, default) = (self.builder, self.arm(body));
        f.switch_to(self.head);
        f.branch_on(self.value, self.cases, default);
        f.switch_to(self.join);
    }

    #[track_caller]
    fn arm(&self, body: impl FnOnce(&Builder)) -> Block {
        let (f, block) = (self.builder, self.builder.block());
        f.switch_to(block);
        body(f);
        f.jump(self.join);
        block
    }
}
