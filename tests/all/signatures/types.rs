//! Random C types, each in three forms: for the builder, as C source, and as the bytes that matter.

use std::fmt::Write;

use fastrand::Rng;
use rvjit::builder::{CType, Scalar, Type};

#[derive(Clone)]
pub struct Sample {
    /// A name for it in C.
    pub name: String,
    pub ty: CType,
    /// The scalars that a value holds, with their offsets; the rest is padding.
    pub leaves: Vec<(u64, Scalar)>,
}

/// Each scalar with its name in C and the builder's type for it. `_Float16` is last.
const SCALARS: [(&str, Scalar, Type); 14] = [
    ("float", Scalar::F32, Type::F32),
    ("double", Scalar::F64, Type::F64),
    ("long double", Scalar::F128, Type::F128),
    ("_Bool", Scalar::Bool, Type::Bool),
    ("signed char", Scalar::I8, Type::I8),
    ("char", Scalar::U8, Type::I8),
    ("short", Scalar::I16, Type::I16),
    ("unsigned short", Scalar::U16, Type::I16),
    ("int", Scalar::I32, Type::I32),
    ("unsigned", Scalar::I32, Type::I32),
    ("long", Scalar::I64, Type::I64),
    ("__int128", Scalar::I128, Type::I128),
    ("void *", Scalar::Pointer, Type::Ptr),
    ("_Float16", Scalar::F16, Type::F16),
];

impl Sample {
    pub fn scalar(name: &str) -> Self {
        let (_, scalar, _) = SCALARS.into_iter().find(|row| row.0 == name).unwrap();
        Self { name: name.into(), ty: scalar.into(), leaves: vec![(0, scalar)] }
    }

    /// The type of the builder's values for it, unless it is an aggregate.
    pub fn value_type(&self) -> Option<Type> {
        SCALARS.into_iter().find(|row| Some(row.1) == self.ty.scalar()).map(|row| row.2)
    }

    /// Whether it is an integer that travels extended to a whole register.
    pub fn is_narrow(&self) -> bool {
        matches!(self.value_type(), Some(Type::Bool | Type::I8 | Type::I16 | Type::I32))
    }

    pub fn is_unsigned(&self) -> bool {
        matches!(self.ty.scalar(), Some(Scalar::Bool | Scalar::U8 | Scalar::U16))
    }
}

/// Makes types, and writes their definitions with assertions that C lays them out as rvjit does.
pub struct Types {
    pub rng: Rng,
    pub source: String,
    pub half: bool,
}

impl Types {
    pub fn random(&mut self, depth: u32) -> Sample {
        let last = SCALARS.len() - usize::from(!self.half);
        let float = SCALARS[[0, 1, 0, 1, 2, if self.half { last - 1 } else { 0 }][self.rng.usize(0..6)]].0;
        match self.rng.u8(0..if depth > 2 { 11 } else { 20 - 3 * depth as u8 }) {
            0..=4 => Sample::scalar(float),
            5..=9 => Sample::scalar(SCALARS[self.rng.usize(3..last)].0),
            10 => {
                let part = Sample::scalar(float);
                self.define(|name| format!("_Complex {float} {name}"), CType::complex(&part.ty), &[part.clone(), part])
            }
            _ => {
                let count = [0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 5][self.rng.usize(0..13)];
                let members: Vec<_> = (0..count).map(|_| self.member(depth + 1)).collect();
                let kind = self.rng.u8(0..10);
                self.record(kind, &members)
            }
        }
    }

    fn member(&mut self, depth: u32) -> Sample {
        let (element, len) = (self.random(depth), [1, 1, 2, 2, 3, 7][self.rng.usize(0..6)]);
        if self.rng.u8(0..6) == 0 && element.ty.size() > 0 { self.array(element, len) } else { element }
    }

    pub fn array(&mut self, element: Sample, len: usize) -> Sample {
        let ty = CType::array(&element.ty, len as u64);
        self.define(|name| format!("{} {name}[{len}]", element.name), ty, &vec![element.clone(); len])
    }

    pub fn structure(&mut self, members: &[Sample]) -> Sample {
        self.record(u8::MAX, members)
    }

    fn record(&mut self, kind: u8, members: &[Sample]) -> Sample {
        let (types, align) = (members.iter().map(|member| &member.ty), [8, 16, 16, 32][self.rng.usize(0..4)]);
        let (head, ty) = match kind {
            0 if !members.is_empty() => ("union".into(), CType::union(types)),
            1 => ("struct __attribute__((packed))".into(), CType::packed(types)),
            2 if members.iter().any(|member| member.ty.size() > 0) => {
                (format!("struct __attribute__((aligned({align})))"), CType::structure(types).aligned(align))
            }
            _ => ("struct".into(), CType::structure(types)),
        };
        let body: String =
            members.iter().enumerate().map(|(index, member)| format!("{} m{index}; ", member.name)).collect();
        let largest = members.iter().max_by_key(|member| member.ty.size()).map(std::slice::from_ref);
        let held = largest.filter(|_| head == "union").unwrap_or(members);
        let sample = self.define(|name| format!("{head} {{ {body}}} {name}"), ty, held);
        for index in 0..members.len() {
            let (name, offset) = (&sample.name, sample.ty.offset(index).unwrap());
            writeln!(self.source, "_Static_assert(__builtin_offsetof({name}, m{index}) == {offset}, \"\");").unwrap();
        }
        sample
    }

    fn define(&mut self, declarator: impl Fn(&str) -> String, ty: CType, members: &[Sample]) -> Sample {
        let (name, size, align) = (format!("T{}", self.source.len()), ty.size(), ty.align());
        writeln!(self.source, "typedef {};", declarator(&name)).unwrap();
        writeln!(self.source, "_Static_assert(sizeof({name}) == {size} && _Alignof({name}) == {align}, \"\");")
            .unwrap();
        let mut leaves = vec![];
        for (index, member) in members.iter().enumerate() {
            leaves.extend(member.leaves.iter().map(|&(offset, scalar)| (offset + ty.offset(index).unwrap(), scalar)));
        }
        Sample { name, ty, leaves }
    }
}
