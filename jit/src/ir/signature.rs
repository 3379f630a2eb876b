//! Signatures, after aggregates and wide values have been split into register-sized parts.

use rvjit_abi::{Assigner, Location, Passing};
use smallvec::SmallVec;

use super::Type;

/// What the register of a narrow integer holds above the integer's own bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    #[default]
    None,
    Sign,
    Zero,
}

/// One parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub ty: Type,
    pub extension: Extension,
    /// Whether this and the next are the halves of one value that is aligned to twice the register size.
    pub starts_pair: bool,
}

impl Param {
    pub const fn new(ty: Type, extension: Extension) -> Self {
        Self { ty, extension, starts_pair: false }
    }

    #[inline]
    pub fn passing(self) -> Passing {
        match self {
            Self { starts_pair: true, .. } => Passing::AlignedPair,
            Self { ty, .. } if ty.is_float() => Passing::Float,
            _ => Passing::Integer,
        }
    }
}

/// What a function takes and returns. That of a call lists its variadic arguments too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: SmallVec<[Param; 8]>,
    /// They take the registers that arguments would, and must all find one.
    pub results: SmallVec<[Param; 2]>,
    /// For a variadic function, how many of `params` come before the ellipsis.
    pub fixed: Option<u32>,
}

impl Signature {
    /// Each parameter with its location, as `assigner` hands them out.
    #[inline]
    pub fn param_locations(&self, assigner: &mut Assigner) -> impl Iterator<Item = (Param, Location)> {
        let fixed = self.fixed.unwrap_or(u32::MAX);
        (0..).zip(&self.params).map(move |(index, &param)| (param, assigner.assign(param.passing(), index >= fixed)))
    }

    #[inline]
    pub fn result_locations(&self) -> impl Iterator<Item = (Param, Location)> {
        let mut assigner = Assigner::default();
        self.results.iter().map(move |&result| (result, assigner.assign(result.passing(), false)))
    }
}
