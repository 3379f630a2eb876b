//! Rules for floats.

use super::{Selector, binary, immediate, unary};
use crate::ir::{Flags, FloatCondition, Node, Op, Type, Value};
use crate::machine::Opcode::{self, *};
use crate::machine::{Inst, Operand};

/// The single- or the double-precision instruction.
fn sized(ty: Type, [single, double]: [Opcode; 2]) -> Opcode {
    if ty == Type::F32 { single } else { double }
}

impl Selector<'_> {
    pub(super) fn float_operation(&mut self, node: &Node) -> Inst {
        let [x, y, z] = node.args;
        if let Some(inst) = self.contracted(node) {
            return inst;
        }
        let (ops, y) = match node.op {
            Op::Fma => return self.fused(node.ty, [x, y, z], false, false),
            Op::FSqrt => return unary(sized(node.ty, [FsqrtS, FsqrtD]), self.register(x)),
            Op::FNeg | Op::FAbs => {
                let (x, ops) =
                    (self.register(x), if node.op == Op::FNeg { [FsgnjnS, FsgnjnD] } else { [FsgnjxS, FsgnjxD] });
                return binary(sized(node.ty, ops), x, x);
            }
            Op::FAdd | Op::FSub => {
                let (x, (y, negated)) = (self.register(x), self.magnitude(y));
                return binary(
                    sized(node.ty, if negated == (node.op == Op::FSub) { [FaddS, FaddD] } else { [FsubS, FsubD] }),
                    x,
                    y,
                );
            }
            Op::FMul => ([FmulS, FmulD], y),
            Op::FDiv => ([FdivS, FdivD], y),
            Op::FMin => ([FminS, FminD], y),
            Op::FMax => ([FmaxS, FmaxD], y),
            _ => match self.negation(y) {
                (y, true) => ([FsgnjnS, FsgnjnD], y),
                (y, false) => ([FsgnjS, FsgnjD], y),
            },
        };
        binary(sized(node.ty, ops), self.register(x), self.register(y))
    }

    /// A sum or difference fused with a product, where both allow it.
    fn contracted(&mut self, node: &Node) -> Option<Inst> {
        if !matches!(node.op, Op::FAdd | Op::FSub) || !node.flags.contains(Flags::CONTRACT) {
            return None;
        }
        let product = |value| self.sole(value, Op::FMul).filter(|product| product.flags.contains(Flags::CONTRACT));
        let ([x, y, _], subtracts) = (node.args, node.op == Op::FSub);
        match (product(x), product(y)) {
            (Some(left), _) => Some(self.fused(node.ty, [left.args[0], left.args[1], y], false, subtracts)),
            (_, Some(right)) => Some(self.fused(node.ty, [right.args[0], right.args[1], x], subtracts, false)),
            _ => None,
        }
    }

    fn fused(&mut self, ty: Type, operands: [Value; 3], negate_product: bool, negate_addend: bool) -> Inst {
        let [x, y, z] = operands.map(|operand| self.magnitude(operand));
        let ops = match (negate_product ^ x.1 ^ y.1, negate_addend ^ z.1) {
            (false, false) => [FmaddS, FmaddD],
            (false, true) => [FmsubS, FmsubD],
            (true, false) => [FnmsubS, FnmsubD],
            (true, true) => [FnmaddS, FnmaddD],
        };
        binary(sized(ty, ops), x.0, y.0).with_rs3(z.0)
    }

    /// A register that holds `value` or, if that saves a negation, its opposite; and which.
    fn magnitude(&mut self, value: Value) -> (Operand, bool) {
        if let Some(product) = self.sole(value, Op::FMul).filter(|_| self.function.homes[value] == self.block)
            && let [(x, one), (y, other)] = [0, 1].map(|index| self.negation(product.args[index]))
            && one != other
        {
            let inst = Inst::binary(
                sized(product.ty, [FmulS, FmulD]),
                self.new_register(true),
                self.register(x),
                self.register(y),
            );
            self.push(inst);
            return (inst.rd, true);
        }
        let (value, negated) = self.negation(value);
        (self.register(value), negated)
    }

    /// The value under any negation, and whether there was one.
    fn negation(&self, value: Value) -> (Value, bool) {
        self.near(value, Op::FNeg).map_or((value, false), |node| (node.args[0], true))
    }

    /// An instruction that gives the outcome as 0 or 1, and whether it gives the opposite instead.
    pub(super) fn float_comparison(&mut self, node: &Node, condition: FloatCondition) -> (Inst, bool) {
        use FloatCondition::*;
        let ty = self.function.ty(node.args[0]);
        let [equal, less, at_most] = [[FeqS, FeqD], [FltS, FltD], [FleS, FleD]].map(|ops| sized(ty, ops));
        let [x, y] = [0, 1].map(|index| self.register(node.args[index]));
        // The hardware has only the relations that NaN fails.
        let negated = condition as u8 >= Uno as u8;
        let inst = match if negated { condition.inverse() } else { condition } {
            Oeq => binary(equal, x, y),
            Olt => binary(less, x, y),
            Ole => binary(at_most, x, y),
            Ogt => binary(less, y, x),
            Oge => binary(at_most, y, x),
            One => binary(Or, self.temporary(binary(less, x, y)), self.temporary(binary(less, y, x))),
            Ord if x == y || self.function.constant(node.args[1]) == Some(0) => binary(equal, x, x),
            Ord => binary(And, self.temporary(binary(equal, x, x)), self.temporary(binary(equal, y, y))),
            _ => unary(Addi, Operand::ZERO),
        };
        (inst, negated)
    }

    /// A conversion to or from a float. An `I32` result comes out sign-extended.
    pub(super) fn convert(&mut self, node: &Node) -> Inst {
        let (from, to) = (self.function.ty(node.args[0]), node.ty);
        let x = self.register(node.args[0]);
        let (float, word) = if to.is_float() { (to, from == Type::I32) } else { (from, to == Type::I32) };
        let ops = match (node.op, word) {
            (Op::Bitcast, _) if to.is_float() => [FmvWX, FmvDX],
            (Op::Bitcast, _) => [FmvXW, FmvXD],
            (Op::FConvert, _) => [FcvtSD, FcvtDS],
            (Op::SignedToFloat, true) => [FcvtSW, FcvtDW],
            (Op::SignedToFloat, false) => [FcvtSL, FcvtDL],
            (Op::UnsignedToFloat, true) => [FcvtSWu, FcvtDWu],
            (Op::UnsignedToFloat, false) => [FcvtSLu, FcvtDLu],
            (Op::FloatToSigned, true) => [FcvtWS, FcvtWD],
            (Op::FloatToSigned, false) => [FcvtLS, FcvtLD],
            (_, true) => [FcvtWuS, FcvtWuD],
            (_, false) => [FcvtLuS, FcvtLuD],
        };
        // The detail is the rounding mode of a conversion to an integer, and otherwise zero.
        immediate(sized(float, ops), x, node.detail)
    }
}
