//! Types and signatures.

use rvjit::builder::{CType, Scalar, Signature, Type, Value};

use crate::boundary::{Array, Choice, Outcome, given, guard};

impl Choice {
    /// An `rvjit_type`, as that of a value.
    #[inline]
    pub fn ty(self) -> Outcome<Type> {
        use Type::*;
        self.of(&[Void, Bool, I8, I16, I32, I64, I128, Ptr, F16, F32, F64, F128, I8, I16])
    }

    fn c_type(self) -> Outcome<CType> {
        Ok(match self.ty()? {
            ty if ty as u32 == self.0 => ty.into(),
            Type::I8 => Scalar::U8.into(),
            _ => Scalar::U16.into(),
        })
    }
}

fn made<T>(make: impl FnOnce() -> Outcome<T>) -> Option<Box<T>> {
    guard(make).ok().map(Box::new)
}

fn all<'a>(types: &Array<Option<&'a CType>>, count: usize) -> Outcome<Vec<&'a CType>> {
    types.first(count)?.iter().copied().map(given).collect()
}

fn ending(signature: Signature, variadic: bool) -> Signature {
    if variadic { signature.variadic() } else { signature }
}

export! {
    fn rvjit_type_of(value: Value) -> Choice {
        Choice(value.ty() as u32)
    }

    fn rvjit_ctype_scalar(ty: Choice) -> Option<Box<CType>> {
        made(|| ty.c_type())
    }

    fn rvjit_ctype_array(element: Option<&CType>, length: u64) -> Option<Box<CType>> {
        made(|| Ok(CType::array(given(element)?, length)))
    }

    fn rvjit_ctype_record(kind: Choice, members: Array<Option<&CType>>, count: usize) -> Option<Box<CType>> {
        made(|| Ok(kind.of(&[CType::structure, CType::packed, CType::union])?(all(&members, count)?)))
    }

    fn rvjit_ctype_aligned(ty: Option<&CType>, bytes: u32) -> Option<Box<CType>> {
        made(|| Ok(given(ty)?.clone().aligned(bytes)))
    }

    fn rvjit_ctype_size(ty: Option<&CType>) -> u64 {
        ty.map_or(0, CType::size)
    }

    fn rvjit_ctype_free(_ty: Option<Box<CType>>) {}

    fn rvjit_signature_new(result: Choice, params: Array<Choice>, count: usize, variadic: bool) -> Option<Box<Signature>> {
        made(|| {
            let params = params.first(count)?.iter().map(|param| param.c_type()).collect::<Outcome<Vec<_>>>()?;
            Ok(ending(Signature::new().params(params).result(result.c_type()?), variadic))
        })
    }

    fn rvjit_signature_of(
        results: Array<Option<&CType>>,
        result_count: usize,
        params: Array<Option<&CType>>,
        param_count: usize,
        variadic: bool,
    ) -> Option<Box<Signature>> {
        made(|| {
            let signature = Signature::new().params(all(&params, param_count)?);
            Ok(ending(all(&results, result_count)?.into_iter().fold(signature, Signature::result), variadic))
        })
    }

    fn rvjit_signature_free(_signature: Option<Box<Signature>>) {}
}
