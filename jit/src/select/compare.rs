//! Rules for conditions: as the test of a branch, as a truth value, and as the choice between two values.

use rvjit_abi::Cpu;

use super::{Form, Selected, Selector, binary, fits_12_bits, immediate, unary};
use crate::ir::{Condition, Flags, Node, Op, Type, Value};
use crate::machine::Opcode::{self, *};
use crate::machine::{Choice, Inst, Operand};

/// A branch instruction without its target.
#[derive(Clone, Copy)]
pub struct Test {
    pub op: Opcode,
    pub x: Operand,
    pub y: Operand,
}

impl Test {
    fn new(condition: Condition, x: Operand, y: Operand) -> Self {
        let (op, x, y) = match condition {
            Condition::Eq => (Beq, x, y),
            Condition::Ne => (Bne, x, y),
            Condition::Slt => (Blt, x, y),
            Condition::Sge => (Bge, x, y),
            Condition::Sgt => (Blt, y, x),
            Condition::Sle => (Bge, y, x),
            Condition::Ult => (Bltu, x, y),
            Condition::Uge => (Bgeu, x, y),
            Condition::Ugt => (Bltu, y, x),
            Condition::Ule => (Bgeu, y, x),
        };
        Self { op, x, y }
    }

    fn inverted_if(self, invert: bool) -> Self {
        Self { op: if invert { self.op.inverse() } else { self.op }, ..self }
    }
}

/// The right side of a comparison.
#[derive(Clone, Copy)]
enum Side {
    Constant(i64),
    Register(Operand),
}

/// The same comparison with zero, which needs no register, if there is one.
fn toward_zero(condition: Condition, constant: i64) -> (Condition, i64) {
    use Condition::*;
    match (condition, constant) {
        (Sgt, -1) => (Sge, 0),
        (Sle, -1) => (Slt, 0),
        (Slt, 1) => (Sle, 0),
        (Sge, 1) => (Sgt, 0),
        (Ult, 1) | (Ule, 0) => (Eq, 0),
        (Uge, 1) | (Ugt, 0) => (Ne, 0),
        _ => (condition, constant),
    }
}

impl Selector<'_> {
    /// The test that passes if `condition`, an `I1`, is true.
    pub(super) fn test(&mut self, mut condition: Value) -> Test {
        let mut invert = false;
        if let Some((inner, 1)) = self.near(condition, Op::Xor).and_then(|node| self.with_constant(node)) {
            (condition, invert) = (inner, true);
        }
        let node = self.node(condition);
        // A comparison hoisted out of the loop is still free here, unless it needs more registers than its result.
        let with_zero = node.op == Op::Compare && self.function.constant(node.args[1]) == Some(0);
        let test = if with_zero || self.near(condition, Op::Compare).is_some() {
            let (condition, x, y) = self.comparison(node, node.condition());
            Test::new(condition, x, self.side_register(y))
        } else if self.sole(condition, Op::FCompare).is_some() {
            let (inst, negated) = self.float_comparison(node, node.float_condition());
            Test::new(Condition::Ne, self.temporary(inst), Operand::ZERO).inverted_if(negated)
        } else if self.sole(condition, Op::Xor).is_some() {
            // The usual test for signed overflow.
            Test::new(Condition::Ne, self.register(node.args[0]), self.register(node.args[1]))
        } else if node.op == Op::Trunc && node.flags.contains(Flags::NUW) && self.form(node.args[0]) != Form::Any {
            Test::new(Condition::Ne, self.register(node.args[0]), Operand::ZERO)
        } else {
            Test::new(Condition::Ne, self.register(condition), Operand::ZERO)
        };
        test.inverted_if(invert)
    }

    /// A comparison of whole registers that has the same outcome as `condition` on the operands of `node`.
    fn comparison(&mut self, node: &Node, mut condition: Condition) -> (Condition, Operand, Side) {
        let [mut x, mut y, _] = node.args;
        if self.node(x).op == Op::Const {
            (condition, x, y) = (condition.swapped(), y, x);
        }
        let form = if condition.is_signed() { Form::Sign } else { self.common_form(x, y) };
        let Some(constant) = self.function.constant(y) else {
            return (condition, self.extended(x, form), Side::Register(self.extended(y, form)));
        };
        // Sign extension keeps the unsigned order of words, and is the cheaper for both sides.
        if !condition.is_signed()
            && let Ok(word) = u32::try_from(constant)
            && let Some((whole, 0xffff_ffff)) = self.near(x, Op::And).and_then(|node| self.with_constant(node))
            && (self.used_once(x) || (word as i32) < 0)
        {
            let whole = self.register(whole);
            return (condition, self.temporary(unary(Addiw, whole)), Side::Constant((word as i32).into()));
        }
        let (condition, constant) = toward_zero(condition, form.apply(self.function.ty(y), constant));
        if matches!(condition, Condition::Eq | Condition::Ne)
            && constant == 0
            && let Some((condition, bits)) = self.masked_bits(x, condition)
        {
            return (condition, bits, Side::Constant(0));
        }
        (condition, self.extended(x, form), Side::Constant(constant))
    }

    /// Tests `x & mask` against zero with a shift, where the mask would need a register.
    fn masked_bits(&mut self, value: Value, condition: Condition) -> Option<(Condition, Operand)> {
        let node = self.sole(value, Op::And)?;
        let (x, mask) = self.with_constant(node).filter(|&(_, mask)| !fits_12_bits(mask))?;
        let mask = node.ty.unsigned(mask);
        let (op, count, condition) = match (mask.trailing_zeros(), mask.leading_zeros()) {
            (_, above) if mask.is_power_of_two() => {
                (Slli, above, if condition == Condition::Eq { Condition::Sge } else { Condition::Slt })
            }
            (below, above) if below + above + mask.count_ones() != 64 => return None,
            (0, above) => (Slli, above, condition),
            (below, 0) => (Srli, below, condition),
            (below, 32) => (Srliw, below, condition),
            _ => return None,
        };
        let inst = immediate(op, self.register(x), count);
        Some((condition, self.temporary(inst)))
    }

    fn side_register(&mut self, side: Side) -> Operand {
        match side {
            Side::Constant(constant) => self.integer(constant),
            Side::Register(register) => register,
        }
    }

    /// The outcome of a `Compare` or `FCompare`, as 0 or 1.
    pub(super) fn truth(&mut self, node: &Node) -> Inst {
        self.truth_or_opposite(node, false)
    }

    /// The opposite of `value`, if that is a comparison that nothing else needs.
    pub(super) fn negated_truth(&mut self, value: Value) -> Option<Inst> {
        let node = self.sole(value, Op::Compare).or_else(|| self.sole(value, Op::FCompare))?;
        Some(self.truth_or_opposite(node, true))
    }

    fn truth_or_opposite(&mut self, node: &Node, opposite: bool) -> Inst {
        let (inst, negated) = if node.op == Op::FCompare {
            let (inst, negated) = self.float_comparison(node, node.float_condition());
            (inst, negated != opposite)
        } else {
            self.integer_truth(node, if opposite { node.condition().inverse() } else { node.condition() })
        };
        if negated { immediate(Xori, self.temporary(inst), 1) } else { inst }
    }

    /// An instruction that gives the outcome, and whether it gives the opposite instead.
    fn integer_truth(&mut self, node: &Node, condition: Condition) -> (Inst, bool) {
        use Condition as C;
        let (condition, x, y) = self.comparison(node, condition);
        let (set, set_immediate) = if condition.is_signed() { (Slt, Slti) } else { (Sltu, Sltiu) };
        match (condition, y) {
            (C::Eq, _) => (immediate(Sltiu, self.difference(x, y), 1), false),
            (C::Ne, _) => (binary(Sltu, Operand::ZERO, self.difference(x, y)), false),
            (C::Slt | C::Ult | C::Sge | C::Uge, Side::Constant(bound)) if fits_12_bits(bound) => {
                (immediate(set_immediate, x, bound), matches!(condition, C::Sge | C::Uge))
            }
            (C::Sle | C::Ule | C::Sgt | C::Ugt, Side::Constant(bound @ (-2049..=-2 | 1..=2046))) => {
                (immediate(set_immediate, x, bound + 1), matches!(condition, C::Sgt | C::Ugt))
            }
            (C::Sle, Side::Constant(0)) => (immediate(Slti, x, 1), false),
            _ => {
                let test = Test::new(condition, x, self.side_register(y));
                (binary(set, test.x, test.y), matches!(test.op, Bge | Bgeu))
            }
        }
    }

    /// A register that is zero exactly if the two sides are equal.
    fn difference(&mut self, x: Operand, y: Side) -> Operand {
        let inst = match y {
            Side::Constant(0) | Side::Register(Operand::ZERO) => return x,
            Side::Constant(constant @ -2047..=2048) => immediate(Addi, x, -constant),
            _ => binary(Xor, x, self.side_register(y)),
        };
        self.temporary(inst)
    }

    pub(super) fn select(&mut self, node: &Node, form: Form) -> Selected {
        let [condition, x, y] = node.args;
        if node.ty == Type::I1 {
            // As logic, these need no branch.
            match (self.function.constant(x), self.function.constant(y)) {
                (Some(1), _) => return (binary(Or, self.register(condition), self.register(y)), form),
                (_, Some(0)) => return (binary(And, self.register(condition), self.register(x)), form),
                _ => {}
            }
        }
        let arms = [x, y].map(|arm| self.extended(arm, form));
        if let [kept, Operand::ZERO] | [Operand::ZERO, kept] = arms
            && !self.has(Cpu::ZICOND)
            && let Some(mask) = self.condition_mask(condition, arms[1] == Operand::ZERO)
        {
            return (binary(And, self.temporary(mask), kept), form);
        }
        let test = self.test(condition);
        (self.choose(test, arms, node.ty), form)
    }

    /// One instruction that gives all ones if `condition` is `wanted`, and otherwise zero.
    fn condition_mask(&mut self, condition: Value, wanted: bool) -> Option<Inst> {
        let node = self.node(condition);
        let (bit, wanted) = match self.near(condition, Op::Compare).and_then(|node| self.with_constant(node)) {
            Some((x, constant)) => match toward_zero(node.condition(), constant) {
                (sign @ (Condition::Slt | Condition::Sge), 0) if wanted == (sign == Condition::Slt) => {
                    return Some(immediate(Srai, self.extended(x, Form::Sign), 63));
                }
                (test @ (Condition::Eq | Condition::Ne), 0) if self.width(x) == 1 => {
                    (x, wanted == (test == Condition::Ne))
                }
                _ => return None,
            },
            None if node.op == Op::Compare => return None,
            None => (condition, wanted),
        };
        let bit = self.extended(bit, Form::Zero);
        Some(if wanted { binary(Sub, Operand::ZERO, bit) } else { immediate(Addi, bit, -1) })
    }

    fn choose(&mut self, test: Test, arms: [Operand; 2], ty: Type) -> Inst {
        if ty.is_float() || !self.has(Cpu::ZICOND) {
            self.routine.choices.push(Choice { branch: test.op, arms });
            return Inst::new(Choose, Operand::ZERO, test.x, test.y, self.routine.choices.len() as i32 - 1);
        }
        let nonzero = match test.op {
            Beq | Bne => self.difference(test.x, Side::Register(test.y)),
            Blt | Bge => self.temporary(binary(Slt, test.x, test.y)),
            _ => self.temporary(binary(Sltu, test.x, test.y)),
        };
        let [if_nonzero, if_zero] = if matches!(test.op, Bne | Blt | Bltu) { arms } else { [arms[1], arms[0]] };
        match [binary(CzeroEqz, if_nonzero, nonzero), binary(CzeroNez, if_zero, nonzero)] {
            [only, _] if if_zero == Operand::ZERO => only,
            [_, only] if if_nonzero == Operand::ZERO => only,
            [first, second] => binary(Or, self.temporary(first), self.temporary(second)),
        }
    }

    pub(super) fn extremum(&mut self, node: &Node) -> Selected {
        let (op, condition) = match node.op {
            Op::SMin => (Min, Condition::Slt),
            Op::SMax => (Max, Condition::Sgt),
            Op::UMin => (Minu, Condition::Ult),
            _ => (Maxu, Condition::Ugt),
        };
        let form = if condition.is_signed() { Form::Sign } else { self.common_form(node.args[0], node.args[1]) };
        let [x, y] = [0, 1].map(|index| self.extended(node.args[index], form));
        (
            if self.has(Cpu::ZBB) {
                binary(op, x, y)
            } else {
                self.choose(Test::new(condition, x, y), [x, y], node.ty)
            },
            form,
        )
    }
}
