//! The constrained intrinsics of `#pragma STDC FENV_ACCESS` and `-frounding-math`.
//!
//! They heed the rounding mode and raise flags where they stand. The core's operations do too, if the optimiser
//! can neither see their operands nor drop their results, so both pass through `Opaque`.

use super::Reader;
use super::arithmetic::{Cast, FLOAT_CONDITIONS};
use super::intrinsic::Call;
use super::operand::Operand;
use super::types::Ty;
use crate::Result;
use crate::ir::{FloatCondition, Op, Type};
use crate::legalise::{Legaliser, Parts, Scalar, ScalarType};

/// Compares floats without signalling a quiet NaN, as the hardware's ordering comparisons would.
fn compare_quietly(legaliser: &mut Legaliser, condition: FloatCondition, lane: &[Scalar]) -> Scalar {
    let unordered = legaliser.compare_floats(FloatCondition::Uno, &lane[0], &lane[1]);
    let zero = legaliser.constant(lane[0].ty, 0);
    let [x, y] = [0, 1].map(|index| legaliser.select(unordered, &zero, &lane[index]));
    let holds = legaliser.compare_floats(condition, &x, &y);
    let if_unordered = legaliser.cursor.constant(Type::I1, (condition as u8 >= FloatCondition::Uno as u8).into());
    let result = legaliser.cursor.select(unordered, if_unordered, holds);
    legaliser.scalar(result)
}

impl Reader<'_> {
    /// The same value, of which the optimiser may assume nothing.
    pub(super) fn hide(&mut self, operand: Operand) -> Result<Operand> {
        let parts: Parts = self.parts_of(operand)?.iter().map(|&part| self.cursor().unary(Op::Opaque, part)).collect();
        Ok(self.gather(operand.ty, &parts))
    }

    pub(super) fn strict_intrinsic(&mut self, call: &Call) -> Result<Option<Operand>> {
        let Some(name) = call.name.strip_prefix("experimental.constrained.") else { return Ok(None) };
        let (values, metadata) =
            call.operands.split_at(call.operands.iter().take_while(|x| x.ty != Ty::METADATA).count());
        let operands = values.iter().map(|&operand| self.hide(operand)).collect::<Result<Vec<_>>>()?;
        let call = &Call { name, operands: &operands, ..*call };
        let mut floats = |count, operation: &dyn Fn(&mut Legaliser, &[Scalar]) -> Scalar| {
            self.lanewise(call, call.alike(count, count)?, true, operation)
        };
        let result = match name {
            "fadd" => floats(2, &|l, x| l.float(Op::FAdd, x))?,
            "fsub" => floats(2, &|l, x| l.float(Op::FSub, x))?,
            "fmul" => floats(2, &|l, x| l.float(Op::FMul, x))?,
            "fdiv" => floats(2, &|l, x| l.float(Op::FDiv, x))?,
            "frem" => floats(2, &|l, x| l.math("fmod", x))?,
            // Their expansions raise flags of their own.
            "floor" | "ceil" | "trunc" | "round" | "roundeven" | "rint" | "nearbyint" => {
                floats(1, &|l, x| l.math(name, x))?
            }
            "lrint" | "llrint" | "lround" | "llround" => {
                let (x, bits) = (call.alike(1, 1)?, self.result_bits(call)?);
                self.require_numbers(x[0].ty, true, call.at)?;
                self.map_lanes(call.result, x, call.at, |legaliser, lane| {
                    let whole = legaliser.math_to(name, ScalarType::of(Type::I64), lane);
                    Ok(legaliser.resize(Op::SExt, bits, &whole))
                })?
            }
            "fcmp" | "fcmps" => self.strict_comparison(call, metadata)?,
            _ => match Cast::named(name.as_bytes()) {
                Some(cast) => self.convert(cast, call.alike(1, 1)?[0], call.result, call.at)?,
                None => match self.float_intrinsic(call)? {
                    Some(result) => result,
                    None => return Ok(None),
                },
            },
        };
        self.hide(result).map(Some)
    }

    /// A metadata operand's value is its place in the text.
    fn strict_comparison(&mut self, call: &Call, metadata: &[Operand]) -> Result<Operand> {
        let operands = call.alike(2, 2)?;
        self.require_numbers(operands[0].ty, true, call.at)?;
        let place = metadata.first().ok_or_else(|| call.mismatch())?.value.raw();
        let name = self.lexer.moved_to(place + 1).string()?;
        let index = FLOAT_CONDITIONS.iter().position(|known| *known.as_bytes() == *name);
        let condition = FloatCondition::ALL[index.ok_or_else(|| call.mismatch())?];
        let ty = self.types.with_lanes(operands[0].ty, Ty::I1);
        self.map_lanes(ty, operands, call.at, |legaliser, lane| {
            if call.name == "fcmp" {
                return Ok(compare_quietly(legaliser, condition, lane));
            }
            let holds = legaliser.compare_floats(condition, &lane[0], &lane[1]);
            Ok(legaliser.scalar(holds))
        })
    }
}
