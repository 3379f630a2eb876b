//! What the effects of a function need: which values are live, how often each is used, and how its users would
//! like it extended. Wishes only guide the choice of a [`Form`](super::Form); any choice gives correct code.

use index_vec::IndexVec;

use super::fits_12_bits;
use crate::cfg::Cfg;
use crate::index::Table;
use crate::ir::{Attributes, Block, Declarations, ExitKind, Extension, Flags, Function, Node, Op, Param, Type, Value};

bitflags::bitflags! {
    /// How the users of a narrow integer would like the rest of its register.
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Wishes: u8 {
        const SIGN = 1;
        const ZERO = 2;
        const EITHER = 4;
    }
}

impl From<&Param> for Wishes {
    fn from(param: &Param) -> Self {
        match param.extension {
            Extension::None => Self::empty(),
            Extension::Sign => Self::SIGN,
            Extension::Zero => Self::ZERO,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Need {
    /// Saturates.
    uses: u8,
    wishes: Wishes,
    /// How many accesses reach past twelve bits from it. Saturates.
    far_accesses: u8,
    /// Whether the walk has gone by it, so that news of it must be handed on specially.
    passed: bool,
}

#[derive(Default)]
pub struct Demand {
    needs: IndexVec<Value, Need>,
    /// Values to visit, with whether it is the first time.
    pending: Vec<(Value, bool)>,
    pub calls: IndexVec<Block, bool>,
    pub calls_cold: IndexVec<Block, bool>,
    /// Whether it calls a function like `setjmp`.
    pub resumes: bool,
    /// No parameter of the function is this value or a later one.
    pub end_of_params: Value,
}

impl Demand {
    pub fn analyse(&mut self, function: &Function, declarations: &Declarations, cfg: &Cfg) {
        self.needs.reset(function.nodes.len(), Need::default());
        self.calls.reset(function.blocks.len(), false);
        self.calls_cold.reset(function.blocks.len(), false);
        self.resumes = false;
        self.end_of_params = function.params(Block::ENTRY).iter().max().map_or(Value::new(0), |&last| last + 1);
        for &block in cfg.order.iter().rev() {
            let exit = &function.blocks[block].exit;
            if exit.kind == ExitKind::Return {
                let results = &declarations.signatures[function.signature].results;
                for (&value, result) in function.lists[exit.list].iter().zip(results) {
                    self.use_value(value, result.into());
                }
            } else if exit.value != Value::NONE {
                self.use_value(exit.value, Wishes::empty());
            }
            // Going backwards, only the arguments of a loop's parameters are passed before their users.
            for &value in function.body(block).iter().rev() {
                let node = &function.nodes[value];
                if node.op == Op::Call {
                    self.visit_call(function, declarations, block, value);
                } else if node.has_effect() {
                    self.visit(function, cfg, value, true);
                } else {
                    self.pass(function, cfg, value);
                }
            }
            function.params(block).iter().for_each(|&param| self.pass(function, cfg, param));
            while let Some((value, first)) = self.pending.pop() {
                self.visit(function, cfg, value, first);
            }
        }
    }

    #[inline(always)]
    fn pass(&mut self, function: &Function, cfg: &Cfg, value: Value) {
        self.needs[value].passed = true;
        if self.needs[value].uses > 0 {
            self.visit(function, cfg, value, true);
        }
    }

    #[inline]
    pub fn far_accesses(&self, value: Value) -> u8 {
        self.needs[value].far_accesses
    }

    #[inline]
    pub fn uses(&self, value: Value) -> u8 {
        self.needs[value].uses
    }

    #[inline]
    pub fn wishes(&self, value: Value) -> Wishes {
        self.needs[value].wishes
    }

    #[inline]
    fn use_value(&mut self, value: Value, wishes: Wishes) {
        self.reach(value, wishes, true);
    }

    #[inline]
    fn reach(&mut self, value: Value, wishes: Wishes, count: bool) {
        let need = &mut self.needs[value];
        if need.passed && (need.uses == 0 || !need.wishes.contains(wishes)) {
            self.pending.push((value, need.uses == 0));
        }
        (need.uses, need.wishes) = (need.uses.saturating_add(count.into()), need.wishes | wishes);
    }

    fn visit_call(&mut self, function: &Function, declarations: &Declarations, block: Block, call: Value) {
        let (callee, args) = (function.operands(call)[0], &function.operands(call)[1..]);
        self.calls[block] = true;
        if function.nodes[callee].op == Op::Symbol {
            let attributes = declarations.symbols[function.nodes[callee].symbol()].attributes;
            self.calls_cold[block] |= attributes.contains(Attributes::COLD);
            self.resumes |= attributes.contains(Attributes::RETURNS_TWICE);
        } else {
            self.use_value(callee, Wishes::empty());
        }
        for (&arg, param) in args.iter().zip(&declarations.signatures[function.nodes[call].signature()].params) {
            self.use_value(arg, param.into());
        }
    }

    #[inline(always)]
    fn visit(&mut self, function: &Function, cfg: &Cfg, value: Value, first: bool) {
        let node = &function.nodes[value];
        let wishes = operand_wishes(function, node, self.needs[value].wishes);
        if node.op == Op::Param {
            for from in cfg.predecessors(function.homes[value]) {
                self.reach(function.args(from.edge)[node.param_index()], wishes, first);
            }
            return;
        }
        if matches!(node.op, Op::Load | Op::Store) && !fits_12_bits(node.access().offset.into()) {
            let far_accesses = &mut self.needs[node.args[0]].far_accesses;
            *far_accesses = far_accesses.saturating_add(first.into());
        }
        for &operand in &node.args[..node.op.arity()] {
            self.reach(operand, wishes, first);
        }
    }
}

/// What a node wishes of its operands, given the wishes of its own users.
#[inline(always)]
fn operand_wishes(function: &Function, node: &Node, own: Wishes) -> Wishes {
    // A zero-extended `I32` is made where it is needed, often for free.
    let handed_on = if node.ty == Type::I32 { own - Wishes::ZERO } else { own };
    let below_32_bits = node.ty < Type::I32;
    match node.op {
        Op::Compare if function.ty(node.args[0]) > Type::I32 => Wishes::empty(),
        Op::Compare if node.condition().is_signed() => Wishes::SIGN,
        Op::Compare | Op::UMin | Op::UMax => Wishes::EITHER,
        Op::ZExt if node.flags.contains(Flags::EXACT) => Wishes::EITHER,
        Op::ZExt => Wishes::ZERO,
        Op::SExt | Op::SMin | Op::SMax | Op::CompareExchange => Wishes::SIGN,
        Op::SDiv | Op::SRem | Op::AShr if below_32_bits => Wishes::SIGN,
        Op::UDiv | Op::URem | Op::LShr if below_32_bits => Wishes::ZERO,
        Op::And if function.constant(node.args[1]).is_some_and(|mask| mask >= 0) => Wishes::empty(),
        Op::And | Op::Or | Op::Xor | Op::Select | Op::Param if node.ty <= Type::I32 => handed_on,
        Op::Freeze if function.nodes[node.args[0]].op == Op::Load => own,
        Op::Trunc if !node.flags.is_empty() && (node.ty == Type::I1 || !own.is_empty()) => Wishes::EITHER,
        _ => Wishes::empty(),
    }
}
