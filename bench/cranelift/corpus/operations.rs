//! The pure operations. Where the two IRs differ, as in dividing by zero, C leaves the result undefined.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::I8;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData};
use rvjit::internals::ir::{Condition, FloatCondition, Op, Rounding, Type, Value};

use crate::translate::{Refusal, Translator, clif_type};

impl Translator<'_> {
    pub fn pure(&mut self, value: Value) -> Result<clif::Value, Refusal> {
        let node = self.source.nodes[value];
        let (ty, operands) = (clif_type(node.ty), self.values(self.source.operands(value)));
        let make = self.out.ins();
        Ok(match (node.op, &operands[..]) {
            (Op::Add | Op::Offset, &[x, y]) => make.iadd(x, y),
            (Op::Sub, &[x, y]) => make.isub(x, y),
            (Op::Mul, &[x, y]) => make.imul(x, y),
            (Op::SMulHigh, &[x, y]) => make.smulhi(x, y),
            (Op::UMulHigh, &[x, y]) => make.umulhi(x, y),
            (Op::SDiv, &[x, y]) => make.sdiv(x, y),
            (Op::UDiv, &[x, y]) => make.udiv(x, y),
            (Op::SRem, &[x, y]) => make.srem(x, y),
            (Op::URem, &[x, y]) => make.urem(x, y),
            (Op::And, &[x, y]) => make.band(x, y),
            (Op::Or, &[x, y]) => make.bor(x, y),
            (Op::Xor, &[x, y]) => make.bxor(x, y),
            (Op::Shl, &[x, y]) => make.ishl(x, y),
            (Op::LShr, &[x, y]) => make.ushr(x, y),
            (Op::AShr, &[x, y]) => make.sshr(x, y),
            (Op::RotateLeft, &[x, y]) => make.rotl(x, y),
            (Op::RotateRight, &[x, y]) => make.rotr(x, y),
            (Op::SMin, &[x, y]) => make.smin(x, y),
            (Op::SMax, &[x, y]) => make.smax(x, y),
            (Op::UMin, &[x, y]) => make.umin(x, y),
            (Op::UMax, &[x, y]) => make.umax(x, y),
            (Op::LeadingZeros, &[x]) => make.clz(x),
            (Op::TrailingZeros, &[x]) => make.ctz(x),
            (Op::CountOnes, &[x]) => make.popcnt(x),
            (Op::Freeze, &[x]) => x,
            (Op::ByteSwap, &[x]) => make.bswap(x),
            (Op::Compare, &[x, y]) => make.icmp(condition(node.condition()), x, y),
            (Op::Select, &[test, x, y]) => make.select(test, x, y),
            (Op::Trunc | Op::ZExt | Op::SExt | Op::Bitcast, &[x]) => {
                self.convert(node.op, x, self.source.ty(node.args[0]), node.ty)
            }
            (Op::FAdd, &[x, y]) => make.fadd(x, y),
            (Op::FSub, &[x, y]) => make.fsub(x, y),
            (Op::FMul, &[x, y]) => make.fmul(x, y),
            (Op::FDiv, &[x, y]) => make.fdiv(x, y),
            (Op::CopySign, &[x, y]) => make.fcopysign(x, y),
            (Op::FNeg, &[x]) => make.fneg(x),
            (Op::FAbs, &[x]) => make.fabs(x),
            (Op::FSqrt, &[x]) => make.sqrt(x),
            (Op::Fma, &[x, y, z]) => make.fma(x, y, z),
            (Op::FCompare, &[x, y]) => match float_condition(node.float_condition()) {
                Some(condition) => make.fcmp(condition, x, y),
                None => make.iconst(I8, i64::from(node.float_condition() == FloatCondition::True)),
            },
            (Op::FConvert, &[x]) if node.ty == Type::F64 => make.fpromote(ty, x),
            (Op::FConvert, &[x]) => make.fdemote(ty, x),
            (Op::FloatToSigned | Op::FloatToUnsigned, &[x]) => {
                let whole = match node.rounding() {
                    Rounding::TowardZero => x,
                    Rounding::NearestEven => make.nearest(x),
                    Rounding::Down => make.floor(x),
                    Rounding::Up => make.ceil(x),
                    other => return Err(format!("rounds {other:?}")),
                };
                match node.op {
                    Op::FloatToSigned => self.out.ins().fcvt_to_sint_sat(ty, whole),
                    _ => self.out.ins().fcvt_to_uint_sat(ty, whole),
                }
            }
            (Op::SignedToFloat, &[x]) => make.fcvt_from_sint(ty, x),
            (Op::UnsignedToFloat, &[x]) => make.fcvt_from_uint(ty, x),
            (other, _) => return Err(format!("uses {other:?}")),
        })
    }

    pub fn convert(&mut self, op: Op, x: clif::Value, from: Type, to: Type) -> clif::Value {
        let (ty, make) = (clif_type(to), self.out.ins());
        let resized = match op {
            _ if clif_type(from) == ty => x,
            Op::Trunc => make.ireduce(ty, x),
            Op::Bitcast => make.bitcast(ty, MemFlagsData::new(), x),
            Op::SExt if from != Type::I1 => make.sextend(ty, x),
            _ => make.uextend(ty, x),
        };
        match (op, from, to) {
            (Op::Trunc, _, Type::I1) => self.out.ins().band_imm_u(resized, 1),
            (Op::SExt, Type::I1, _) => self.out.ins().ineg(resized),
            _ => resized,
        }
    }
}

fn condition(condition: Condition) -> IntCC {
    match condition {
        Condition::Eq => IntCC::Equal,
        Condition::Ne => IntCC::NotEqual,
        Condition::Slt => IntCC::SignedLessThan,
        Condition::Sge => IntCC::SignedGreaterThanOrEqual,
        Condition::Sgt => IntCC::SignedGreaterThan,
        Condition::Sle => IntCC::SignedLessThanOrEqual,
        Condition::Ult => IntCC::UnsignedLessThan,
        Condition::Uge => IntCC::UnsignedGreaterThanOrEqual,
        Condition::Ugt => IntCC::UnsignedGreaterThan,
        Condition::Ule => IntCC::UnsignedLessThanOrEqual,
    }
}

fn float_condition(condition: FloatCondition) -> Option<FloatCC> {
    Some(match condition {
        FloatCondition::False | FloatCondition::True => return None,
        FloatCondition::Oeq => FloatCC::Equal,
        FloatCondition::Ogt => FloatCC::GreaterThan,
        FloatCondition::Oge => FloatCC::GreaterThanOrEqual,
        FloatCondition::Olt => FloatCC::LessThan,
        FloatCondition::Ole => FloatCC::LessThanOrEqual,
        FloatCondition::One => FloatCC::OrderedNotEqual,
        FloatCondition::Ord => FloatCC::Ordered,
        FloatCondition::Uno => FloatCC::Unordered,
        FloatCondition::Ueq => FloatCC::UnorderedOrEqual,
        FloatCondition::Ugt => FloatCC::UnorderedOrGreaterThan,
        FloatCondition::Uge => FloatCC::UnorderedOrGreaterThanOrEqual,
        FloatCondition::Ult => FloatCC::UnorderedOrLessThan,
        FloatCondition::Ule => FloatCC::UnorderedOrLessThanOrEqual,
        FloatCondition::Une => FloatCC::NotEqual,
    })
}
