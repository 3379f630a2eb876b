//! C signatures, and their lowering to the register-sized parts that the IR passes.

use rvjit_abi::{Assigner, CType, Class, Part, Passing, Scalar};

use super::Type;
use super::emitter::invalid;
use crate::ir::{self, Extension, Param, SignatureId, Span};
use crate::{FunctionType, Result};

/// What a function takes and returns, for when a Rust `fn` type cannot say it: it is known only at run time, or has
/// aggregates, wide or half-precision numbers, an ellipsis or several results.
///
/// A struct, union, array or complex number is passed by value, as C would pass it. The builder's code handles it
/// by its address: that of the parameter, of the argument to copy, or of the result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Signature {
    params: Vec<CType>,
    results: Vec<CType>,
    variadic: bool,
}

impl Signature {
    /// That of a function that takes and returns nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// That of a Rust `fn` type.
    pub fn of<F: FunctionType>() -> Self {
        let c_type = |param: &Param| match (param.ty, param.extension) {
            (ir::Type::I8, Extension::Zero) => Scalar::U8.into(),
            (ir::Type::I16, Extension::Zero) => Scalar::U16.into(),
            (ty, _) => CType::from(Type::of_core(ty)),
        };
        let signature = F::signature();
        Self { results: signature.results.iter().map(c_type).collect(), ..Self::new() }
            .params(signature.params.iter().map(c_type))
    }

    /// With one more parameter.
    pub fn param(self, ty: impl Into<CType>) -> Self {
        self.params([ty])
    }

    /// With more parameters.
    pub fn params(mut self, types: impl IntoIterator<Item: Into<CType>>) -> Self {
        self.params.extend(types.into_iter().map(Into::into));
        self
    }

    /// With one more result. Several results must be scalars that fit eight integer and eight float registers, and
    /// only compiled code can receive them.
    pub fn result(mut self, ty: impl Into<CType>) -> Self {
        let ty = ty.into();
        self.results.extend((ty != Type::Void.into()).then_some(ty));
        self
    }

    /// With an ellipsis after its parameters.
    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }
}

/// How one parameter or result travels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passed {
    Scalar(Type),
    Aggregate(Aggregate),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Aggregate {
    pub size: u64,
    pub align: u32,
    pub class: Class,
}

/// A signature that has been lowered. Its spans are in the module's table of [`Passed`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prototype {
    pub id: SignatureId,
    pub params: Span,
    pub results: Span,
    /// Whether the caller passes the address for the result before the arguments.
    pub hidden_result: bool,
}

/// A signature in either form.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Core(&'a ir::Signature),
    C(&'a Signature),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub params: usize,
    pub results: usize,
}

impl Source<'_> {
    pub fn counts(self) -> Counts {
        match self {
            Self::Core(signature) => Counts { params: signature.params.len(), results: signature.results.len() },
            Self::C(signature) => Counts { params: signature.params.len(), results: signature.results.len() },
        }
    }

    pub fn lower(self, passed: &mut Vec<Passed>, declarations: &mut ir::Declarations) -> Result<Prototype> {
        let start = passed.len();
        let (id, hidden_result) = match self {
            Self::Core(signature) => {
                let all = signature.results.iter().chain(&signature.params);
                passed.extend(all.map(|param| Passed::Scalar(Type::of_core(param.ty))));
                (declarations.signature(signature), false)
            }
            Self::C(signature) => {
                let (lowered, hidden_result) = classify(signature, passed)?;
                (declarations.signature(&lowered), hidden_result)
            }
        };
        let middle = start + self.counts().results;
        Ok(Prototype { id, results: Span::new(start..middle), params: Span::new(middle..passed.len()), hidden_result })
    }
}

/// Adds the results and then the parameters to `passed`, and says whether the result's address is passed.
fn classify(signature: &Signature, passed: &mut Vec<Passed>) -> Result<(ir::Signature, bool)> {
    if signature.results.len() > 1 && signature.results.iter().any(|ty| ty.scalar().is_none()) {
        return Err(invalid("an aggregate must be its function's only result"));
    }
    let (mut lowered, mut assigner, mut hidden_result) = (ir::Signature::default(), Assigner::default(), false);
    let mut describe = |ty: &CType, class| {
        let aggregate = Passed::Aggregate(Aggregate { size: ty.size(), align: ty.align(), class });
        passed.push(ty.scalar().map_or(aggregate, |scalar| Passed::Scalar(Type::of_scalar(scalar))));
        params_of(class, ty.scalar().is_some())
    };
    for ty in &signature.results {
        let class = Class::of_result(ty);
        hidden_result = class == Class::Reference;
        let parts = describe(ty, class);
        if hidden_result {
            assigner.assign(Passing::Integer, false);
            lowered.params.extend(parts);
        } else {
            lowered.results.extend(parts);
        }
    }
    for ty in &signature.params {
        lowered.params.extend(describe(ty, assigner.classify(ty, false)));
    }
    lowered.fixed = signature.variadic.then_some(lowered.params.len() as u32);
    Ok((lowered, hidden_result))
}

/// What the IR passes for a value of this class. Only a `scalar` is extended; a struct's member is not.
pub(super) fn params_of(class: Class, scalar: bool) -> impl Iterator<Item = Param> + use<> {
    let param = |part: Part| {
        let extension = match part.scalar {
            Scalar::Bool | Scalar::U8 | Scalar::U16 if scalar => Extension::Zero,
            Scalar::I8 | Scalar::I16 | Scalar::I32 if scalar => Extension::Sign,
            _ => Extension::None,
        };
        // A half travels as a single does.
        Param {
            ty: Type::of_scalar(part.scalar).core().unwrap_or(ir::Type::F32),
            extension,
            starts_pair: part.passing == Passing::AlignedPair,
        }
    };
    let params = match class {
        Class::Parts(parts) => parts.map(|part| part.map(param)),
        Class::Reference => [Some(Param::new(ir::Type::Ptr, Extension::None)), None],
    };
    params.into_iter().flatten()
}
