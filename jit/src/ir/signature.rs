//! Signatures, after aggregates and wide values have been split into register-sized parts.

use std::fmt;

use rvjit_abi::{Assigner, Location, Passing};
use smallvec::SmallVec;

use super::Type;

/// What the register of a narrow integer holds above the integer's own bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Extension {
    #[default]
    None,
    Sign,
    Zero,
}

/// One parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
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
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Signature {
    pub params: SmallVec<[Param; 8]>,
    /// They take the registers that arguments would, and must all find one.
    pub results: SmallVec<[Param; 2]>,
    /// For a variadic function, how many of `params` come before the ellipsis.
    pub fixed: Option<u32>,
}

impl Signature {
    /// Whether the two differ at most in how they extend narrow integers.
    pub fn has_types_of(&self, other: &Self) -> bool {
        let same = |ours: &[Param], theirs: &[Param]| ours.iter().map(|x| x.ty).eq(theirs.iter().map(|y| y.ty));
        self.fixed == other.fixed && same(&self.params, &other.params) && same(&self.results, &other.results)
    }

    /// Whether a caller that assumes this signature gives a function of the other all that it assumes.
    pub fn can_call(&self, callee: &Self) -> bool {
        let satisfies =
            |(given, wanted): (&Param, &Param)| [Extension::None, given.extension].contains(&wanted.extension);
        self.has_types_of(callee) && self.params.iter().zip(&callee.params).all(satisfies)
    }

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

/// For messages, as in `fn(i32 signext, ptr, ...) -> f64`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let word = |param: &Param| {
            let extension = ["", " signext", " zeroext"][param.extension as usize];
            format!("{:?}{extension}", param.ty).to_ascii_lowercase()
        };
        let params: Vec<_> = self.params.iter().map(word).chain(self.fixed.map(|_| "...".into())).collect();
        let results: Vec<_> = self.results.iter().map(word).collect();
        write!(f, "fn({}){}{}", params.join(", "), if results.is_empty() { "" } else { " -> " }, results.join(", "))
    }
}
