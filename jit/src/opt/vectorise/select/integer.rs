//! Rules for integers.

use super::super::facts::{Range, WIDTHS};
use super::super::program::{Input, Register, Step};
use super::{Forms, LACKING, Selector, Verdict, commutative};
use crate::ir::{Node, Op, Value};
use crate::machine::VectorOp::{self, *};

/// The instruction that takes both operands at the width of its result. `are_natural` says that neither is negative.
pub fn plain(op: Op, are_natural: bool) -> Verdict<Forms> {
    let ordered = |op| [Some(op), None];
    Ok(match op {
        Op::Add | Op::Offset => commutative(Add),
        Op::Sub => [Some(Sub), Some(Rsub)],
        Op::Mul => commutative(Mul),
        Op::And => commutative(And),
        Op::Or => commutative(Or),
        Op::Xor => commutative(Xor),
        Op::SMin if !are_natural => commutative(Min),
        Op::SMax if !are_natural => commutative(Max),
        Op::SMin | Op::UMin => commutative(Minu),
        Op::SMax | Op::UMax => commutative(Maxu),
        Op::SMulHigh => commutative(Mulh),
        Op::UMulHigh => commutative(Mulhu),
        Op::SDiv => ordered(Div),
        Op::UDiv => ordered(Divu),
        Op::SRem => ordered(Rem),
        Op::URem => ordered(Remu),
        Op::Shl => ordered(Sll),
        Op::LShr => ordered(Srl),
        Op::AShr => ordered(Sra),
        _ => return Err(LACKING),
    })
}

/// The unsigned or the signed instruction.
pub fn by_sign(signed: bool, ops: [VectorOp; 2]) -> VectorOp {
    ops[usize::from(signed)]
}

impl Selector<'_> {
    pub(super) fn integer(&mut self, value: Value, width: u32) -> Verdict<Register> {
        let (node, facts) = (self.graph.node(value), self.graph.facts(value));
        let [x, y, _] = node.args;
        let step = match (node.op, self.graph.as_constant(if node.op.arity() > 1 { y } else { value })) {
            _ if width > facts.full_width() => {
                let ops =
                    [[Zext2, Sext2], [Zext4, Sext4], [Zext8, Sext8]][(width / facts.full_width()).ilog2() as usize - 1];
                Step::unary(by_sign(facts.range.low < 0, ops), width, self.vector(value, facts.full_width())?)
            }
            (Op::ZExt | Op::SExt | Op::Trunc, _) => return self.vector(x, width),
            (Op::LShr | Op::AShr, Some(count)) => return self.shift_right(&node, count as u32, width),
            _ if width < facts.width => match self.saturate(value, width)? {
                Some(register) => return Ok(register),
                None => Step::new(Nsrl, width, self.vector(value, 2 * width)?, Input::Immediate(0)),
            },
            (Op::Add | Op::Sub, _) if let Some((forms, x, y)) = self.unsigned_saturation(&node, width) => {
                self.binary(forms, x, y, width)?
            }
            (Op::Add | Op::Offset | Op::Sub, _) => self.sum(&node, width)?,
            (Op::Mul, factor) => self.product([x, y], factor, width)?,
            (Op::SMin | Op::SMax | Op::UMin | Op::UMax, _) => {
                self.binary(plain(node.op, self.graph.ordering_width(x, y).1)?, x, y, width)?
            }
            (Op::FloatToSigned | Op::FloatToUnsigned, _) => return self.round(&node, width),
            (op, _) => match plain(op, false) {
                Ok(forms) => self.binary(forms, x, y, width)?,
                Err(_) => return self.common(value, width),
            },
        };
        Ok(self.define(width, step))
    }

    /// Whether `value` is at hand as the signed or unsigned extension of `width` bits.
    pub(super) fn extends(&self, value: Value, width: u32, signed: bool) -> bool {
        let facts = self.graph.facts(value);
        width >= facts.width && facts.range.fits(width, signed)
    }

    /// Whether all of `values` are extensions of `width` bits, and then whether signed ones.
    pub(super) fn common_sign(&self, values: &[Value], width: u32) -> Option<bool> {
        [false, true].into_iter().find(|&signed| values.iter().all(|&value| self.extends(value, width, signed)))
    }

    /// Two factors with the signed one first, if one extends `width` bits as signed and the other as unsigned.
    fn mixed_signs(&self, [x, y]: [Value; 2], width: u32) -> Option<[Value; 2]> {
        [[x, y], [y, x]].into_iter().find(|&[x, y]| self.extends(x, width, true) && self.extends(y, width, false))
    }

    fn product(&mut self, [x, y]: [Value; 2], factor: Option<i64>, width: u32) -> Verdict<Step> {
        let half = width / 2;
        if let Some(signed) = self.common_sign(&[x, y], half) {
            return self.binary(commutative(by_sign(signed, [Wmulu, Wmul])), x, y, half);
        }
        if let Some([signed, unsigned]) = self.mixed_signs([x, y], half) {
            return self.binary([Some(Wmulsu), None], signed, unsigned, half);
        }
        match factor.filter(|factor| factor.count_ones() == 1 && factor.trailing_zeros() < width) {
            Some(power) => {
                let count = self.graph.word(power.trailing_zeros().into());
                self.binary([Some(Sll), None], x, count, width)
            }
            None => self.binary(commutative(Mul), x, y, width),
        }
    }

    /// The factors of a product that is used once, and is best computed at `width` by the sum that uses it.
    pub(super) fn factors(&self, value: Value, width: u32) -> Option<[Value; 2]> {
        let (product, facts) = (self.graph.sole(value, Op::Mul)?, self.graph.facts(value));
        (facts.width <= width && width <= facts.full_width()).then_some([product.args[0], product.args[1]])
    }

    fn sum(&mut self, node: &Node, width: u32) -> Verdict<Step> {
        let ([x, y, _], subtracts, half) = (node.args, node.op == Op::Sub, width / 2);
        if let Some(signed) = self.common_sign(&[x, y], half) {
            let forms = match subtracts {
                true => [Some(by_sign(signed, [Wsubu, Wsub])), None],
                false => commutative(by_sign(signed, [Waddu, Wadd])),
            };
            return self.binary(forms, x, y, half);
        }
        let is_absorbed = |&(total, term): &(Value, Value)| {
            self.graph.varies(total)
                && self.graph.varies(term)
                && (self.factors(term, width).is_some() || self.common_sign(&[term], half).is_some())
        };
        let mut orders = [(x, y), (y, x)];
        if !subtracts && self.graph.facts(y).height > self.graph.facts(x).height {
            orders.reverse();
        }
        match orders.into_iter().take(if subtracts { 1 } else { 2 }).find(is_absorbed) {
            Some((total, term)) => {
                self.vector(total, width).and_then(|total| self.add_to(total, subtracts, term, width))
            }
            None => self.binary(plain(node.op, false)?, x, y, width),
        }
    }

    /// The step that adds `term` to a vector, or subtracts it.
    pub(super) fn add_to(&mut self, total: Register, subtracts: bool, term: Value, width: u32) -> Verdict<Step> {
        let half = width / 2;
        if let Some(factors) = self.factors(term, width) {
            return match (self.common_sign(&factors, half), self.mixed_signs(factors, half)) {
                _ if subtracts => self.multiply_into(Nmsac, total, factors, width),
                (Some(signed), _) => self.multiply_into(by_sign(signed, [Wmaccu, Wmacc]), total, factors, half),
                (_, Some([signed, unsigned])) => {
                    Ok(Step { tied: total, ..self.binary([Some(Wmaccsu), Some(Wmaccus)], unsigned, signed, half)? })
                }
                _ => self.multiply_into(Macc, total, factors, width),
            };
        }
        let (op, width) = match self.common_sign(&[term], half).filter(|_| self.graph.varies(term)) {
            Some(signed) => (by_sign(signed, if subtracts { [WsubuW, WsubW] } else { [WadduW, WaddW] }), half),
            None => (if subtracts { Sub } else { Add }, width),
        };
        Ok(Step::new(op, width, total, self.input(op, term, width)?))
    }

    /// The saturating instruction and its operands for `min(x, !y) + y` or `max(x, y) - y`.
    fn unsigned_saturation(&mut self, node: &Node, width: u32) -> Option<(Forms, Value, Value)> {
        let [x, y, _] = node.args;
        let orders = [(x, y), (y, x)].into_iter().take(if node.op == Op::Add { 2 } else { 1 });
        orders.filter(|_| width == node.ty.bits()).find_map(|(clamp, y)| {
            let Node { op: op @ (Op::UMin | Op::UMax), args: [a, b, _], .. } = self.graph.node(clamp) else {
                return None;
            };
            let (forms, limit, term) = match (node.op, op, self.graph.as_constant(y)) {
                (Op::Add, Op::UMin, _) => (commutative(Saddu), self.graph.binary_with(Op::Xor, y, -1), Some(y)),
                (Op::Sub, Op::UMax, _) => ([Some(Ssubu), None], y, None),
                (Op::Add, _, Some(bits)) => {
                    ([Some(Ssubu), None], self.graph.constant(node.ty, bits.wrapping_neg()), None)
                }
                _ => return None,
            };
            let x = if b == limit { a } else { (a == limit).then_some(b)? };
            Some((forms, x, term.unwrap_or(limit)))
        })
    }

    /// What `value` clamps between two constants, with the range that leaves it unchanged.
    fn clamped(&self, mut value: Value) -> (Value, Range) {
        let mut limits = Range::signed(u64::BITS);
        while let Node { op: op @ (Op::SMin | Op::SMax | Op::UMin), args: [x, y, _], .. } = self.graph.node(value)
            && let Some(limit) = self.graph.as_constant(y).filter(|limit| (limits.low..=limits.high).contains(limit))
            && (op != Op::UMin || limit >= 0 && self.graph.facts(x).range.low >= 0)
        {
            *(if op == Op::SMax { &mut limits.low } else { &mut limits.high }) = limit;
            value = x;
        }
        (value, limits)
    }

    /// A clamp to the signed or unsigned range of `width` bits, by the instructions that saturate.
    fn saturate(&mut self, value: Value, width: u32) -> Verdict<Option<Register>> {
        let (inner, limits) = self.clamped(value);
        let (node, facts) = (self.graph.node(inner), self.graph.facts(inner));
        let cuts = |Range { low, high }| (low.max(facts.range.low), high.min(facts.range.high));
        let is_limit =
            |&signed: &bool| cuts(limits) == cuts(if signed { Range::signed(width) } else { Range::unsigned(width) });
        let Some(signed) = [false, true].into_iter().find(is_limit).filter(|_| inner != value) else { return Ok(None) };
        let [x, y, _] = node.args;
        if matches!(node.op, Op::Add | Op::Sub)
            && facts.range != Range::signed(node.ty.bits())
            && [x, y].iter().all(|&operand| self.extends(operand, width, signed))
        {
            let forms = match node.op {
                Op::Add => commutative(by_sign(signed, [Saddu, Sadd])),
                _ => [Some(by_sign(signed, [Ssubu, Ssub])), None],
            };
            return self.binary(forms, x, y, width).map(|step| Some(self.define(width, step)));
        }
        let is_signed = signed || facts.range.low < 0;
        let serves = |&wide: &u32| wide > width && self.extends(inner, wide, is_signed);
        let mut wide = WIDTHS.into_iter().find(serves).unwrap_or(node.ty.bits());
        let mut register = self.vector(inner, wide)?;
        if is_signed && !signed {
            let zero = Input::Scalar(self.graph.word(0));
            register = self.define(wide, Step::new(Max, wide, register, zero));
        }
        while wide > width {
            wide /= 2;
            register =
                self.define(wide, Step::new(by_sign(signed, [Nclipu, Nclip]), wide, register, Input::Immediate(0)));
        }
        Ok(Some(register))
    }
}
