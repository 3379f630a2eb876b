//! How LP64D splits a value of a C type into the register-sized parts that an [`Assigner`] places.

use crate::layout::Flattened;
use crate::{Assigner, CType, Passing, Scalar, WORD};

/// A piece of a value that takes one register or stack word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// What the register holds; `I64` for a word of plain bytes.
    pub scalar: Scalar,
    /// Where it lies in the value.
    pub offset: u64,
    /// How many bytes of the value it holds; the last word may not be full.
    pub bytes: u32,
    /// Which registers it takes.
    pub passing: Passing,
}

/// How a value is passed or returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// In up to two parts.
    Parts([Option<Part>; 2]),
    /// As the address of a copy. For a result, the caller passes that address before the first argument.
    Reference,
}

impl Class {
    /// The class of a result.
    pub fn of_result(ty: &CType) -> Self {
        Assigner::default().classify(ty, false)
    }

    /// The class of a value in the integer convention, which every variadic argument follows.
    pub fn of_bytes(size: u64, align: u32) -> Self {
        let word = u64::from(WORD);
        let part = |offset: u64| {
            let passing = if offset == 0 && align > WORD { Passing::AlignedPair } else { Passing::Integer };
            (offset < size).then(|| Part {
                scalar: Scalar::I64,
                offset,
                bytes: (size - offset).min(word) as u32,
                passing,
            })
        };
        if size > 2 * word { Self::Reference } else { Self::Parts([part(0), part(word)]) }
    }
}

fn whole((scalar, offset): (Scalar, u64)) -> Option<Part> {
    let passing = if scalar.fits_float_register() { Passing::Float } else { Passing::Integer };
    Some(Part { scalar, offset, bytes: scalar.bytes(), passing })
}

impl Assigner {
    /// The class of the next argument, whose locations it hands out; `variadic` says that it matches the ellipsis.
    pub fn classify(&mut self, ty: &CType, variadic: bool) -> Class {
        let class = match ty.scalar() {
            Some(scalar) if scalar.bytes() <= WORD => Class::Parts([whole((scalar, 0)), None]),
            Some(scalar) => Class::of_bytes(ty.size(), scalar.bytes()),
            None if !variadic && let Some(parts) = self.in_float_registers(ty.flattened) => Class::Parts(parts),
            None => Class::of_bytes(ty.size(), ty.align()),
        };
        match class {
            Class::Parts(parts) => parts.iter().flatten().for_each(|part| _ = self.assign(part.passing, variadic)),
            Class::Reference => _ = self.assign(Passing::Integer, variadic),
        }
        class
    }

    /// The parts of a struct of one or two floats, or a float and an integer, if they all find registers.
    fn in_float_registers(&self, flattened: Flattened) -> Option<[Option<Part>; 2]> {
        let parts = match flattened {
            Flattened::One(only) => [whole(only), None],
            Flattened::Two(both) => both.map(whole),
            Flattened::Empty | Flattened::Ineligible => return None,
        };
        let count = |passing| parts.iter().flatten().filter(|part| part.passing == passing).count() as u32;
        let fits = (1..=self.floats_left()).contains(&count(Passing::Float));
        (fits && count(Passing::Integer) <= self.integers_left()).then_some(parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Scalar::*;

    fn parts(assigner: &mut Assigner, ty: &CType) -> Vec<(Scalar, u64)> {
        let Class::Parts(parts) = assigner.classify(ty, false) else { return vec![(Pointer, u64::MAX)] };
        parts.iter().flatten().map(|part| (part.scalar, part.offset)).collect()
    }

    #[test]
    fn structs_flatten_as_the_psabi_says() {
        let empty = CType::structure([F32; 0]);
        for (ty, expected) in [
            (CType::structure([U8, F64]), &[(U8, 0), (F64, 8)][..]),
            (CType::packed([U8, F64]), &[(U8, 0), (F64, 1)]),
            (CType::structure([empty.clone(), CType::complex(F32)]), &[(F32, 0), (F32, 4)]),
            (CType::structure([F64]).aligned(32), &[(F64, 0)]),
            (CType::structure([I32, I32, F32]), &[(I64, 0), (I64, 8)]),
            (CType::structure([F64, Pointer]), &[(I64, 0), (I64, 8)]),
            (CType::union([F32]), &[(I64, 0)]),
            (CType::complex(F128), &[(Pointer, u64::MAX)]),
            (empty, &[]),
        ] {
            assert_eq!(parts(&mut Assigner::default(), &ty), expected, "{ty:?}");
        }
    }

    #[test]
    fn a_pair_of_floats_needs_two_free_registers() {
        let mut assigner = Assigner::default();
        (0..7).for_each(|_| _ = assigner.classify(&F64.into(), false));
        assert_eq!(parts(&mut assigner, &CType::complex(F32)), [(I64, 0)]);
        assert_eq!(parts(&mut assigner, &CType::structure([F32, I32])), [(F32, 0), (I32, 4)]);
    }
}
