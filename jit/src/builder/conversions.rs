//! Constants, and values as other types.

use super::emitter::{Emitter, invalid};
use super::{Builder, Operand, Rounding, Type, Value};
use crate::Result;
use crate::ir::{Node, Op};

/// # Constants and conversions
impl Builder {
    /// A Rust number as a `ty`.
    #[track_caller]
    pub fn constant(&self, ty: Type, number: impl Into<Operand>) -> Value {
        let number = number.into();
        self.emit(|e| e.typed("the constant", &number, ty))
    }

    /// The `ty` that has the low bits of `bits`.
    #[track_caller]
    pub fn constant_bits(&self, ty: Type, bits: u128) -> Value {
        self.emit(|e| e.constant(ty, bits as i128))
    }

    /// `x` as a `ty`, as Rust's `as` gives it for signed integers: an integer is truncated or sign-extended, a float
    /// is rounded to nearest, and from float to integer it is rounded toward zero and clamped, with NaN giving zero.
    /// A truth value becomes 0 or 1, and is taken from an integer's lowest bit. An address converts as an `I64`.
    #[track_caller]
    pub fn convert(&self, ty: Type, x: impl Into<Operand>) -> Value {
        let x = x.into();
        self.emit(|e| e.convert(ty, &x, true))
    }

    /// Like [`convert`](Self::convert), for unsigned integers.
    #[track_caller]
    pub fn convert_unsigned(&self, ty: Type, x: impl Into<Operand>) -> Value {
        let x = x.into();
        self.emit(|e| e.convert(ty, &x, false))
    }

    /// An `F32` or `F64` as a signed `I32` or `I64`, in one instruction. It is clamped, and NaN gives the maximum.
    #[track_caller]
    pub fn round_to_integer(&self, ty: Type, rounding: Rounding, x: impl Into<Operand>) -> Value {
        let x = x.into();
        self.emit(|e| match (e.operand(&x)?, ty) {
            (x @ Value { ty: Type::F32 | Type::F64, .. }, Type::I32 | Type::I64) => {
                Ok(e.push(Node::new(Op::FloatToSigned, ty.part(), [x.parts[0]]).with_detail(rounding.detail())))
            }
            (x, _) => Err(invalid(format_args!("`round_to_integer` cannot convert {:?} to {ty:?}", x.ty))),
        })
    }

    /// The bits of `x` as another type of the same width.
    #[track_caller]
    pub fn bitcast(&self, ty: Type, x: impl Into<Operand>) -> Value {
        let x = x.into();
        self.emit(|e| match (e.operand(&x)?, ty.legal()?) {
            (x, to) if x.ty.bits() == to.bits() => Ok(e.computed(|legaliser| legaliser.reinterpret(to, &x.scalar()))),
            (x, _) => Err(invalid(format_args!("`bitcast` needs types of one width, not {:?} and {ty:?}", x.ty))),
        })
    }

    /// `x`, of which the optimiser may assume nothing. No access to memory moves across it.
    #[track_caller]
    pub fn opaque(&self, x: impl Into<Operand>) -> Value {
        let x = x.into();
        self.emit(|e| {
            let x = e.operand(&x)?;
            e.assemble(x.ty, |e, index, _| e.cursor().unary(Op::Opaque, x.parts[index]))
        })
    }
}

impl Emitter<'_> {
    pub fn convert(&mut self, ty: Type, x: &Operand, signed: bool) -> Result<Value> {
        let (x, to) = (self.operand(x)?, ty.legal()?);
        let (from, signed) = (x.ty, signed && x.ty != Type::Bool);
        let extend = if signed { Op::SExt } else { Op::ZExt };
        if from.is_word_or_less() && ty.is_word_or_less() {
            let resized = self.cursor().resize(extend, ty.part(), x.parts[0]);
            return Ok(self.single(resized));
        }
        let x = x.scalar();
        let converted = self.expand(|legaliser| match (from.is_float(), ty.is_float()) {
            _ if from == ty => Ok(x),
            (true, true) => Ok(legaliser.convert_float(to, &x)),
            (true, false) if ty.is_integer() => Ok(legaliser.float_to_saturated(signed, to.bits(), &x)),
            (false, true) if from != Type::Ptr => Ok(legaliser.integer_to_float(signed, to, &x)),
            (false, false) => {
                let bits = legaliser.to_bits(&x);
                let resized = legaliser.resize(extend, to.bits(), &bits);
                Ok(legaliser.reinterpret(to, &resized))
            }
            _ => Err(invalid(format_args!("cannot convert {from:?} to {ty:?}"))),
        })?;
        Ok(self.adopt(&converted))
    }
}
