//! Types and operations that the core IR lacks, spelled in those that it has.
//!
//! A [`Scalar`] is a number of any width, held in register-sized parts. Every method of [`Legaliser`] takes any
//! width, and emits the one obvious node where the core has the operation. Expansions fold nothing: the optimiser
//! does that. Nothing is checked here, so operands must have the types that each method names.

mod atomic;
mod bits;
mod canary;
mod convert;
mod float;
mod integer;
mod lanes;
mod memory;
mod overflow;

use rvjit_abi::XLEN;
use smallvec::{SmallVec, smallvec};

pub use atomic::Update;
pub use canary::{canary_of_shape, canary_of_size};
pub use memory::{absorb_offset, displace};

use crate::ir::{Block, Cursor, Declarations, Extension, Flags, Op, Param, Signature, Type, Value};

/// The type of one number or address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarType {
    /// Of this many bits. A width that the core lacks is held in words, lowest first, with zeros above its bits.
    Integer(u32),
    Pointer,
    /// binary16, held as its bits.
    Half,
    /// bfloat16, the upper half of a `Float`, held as its bits.
    Brain,
    Float,
    Double,
    /// binary128, held as its bits.
    Quad,
}

impl ScalarType {
    /// That of a core type other than `Void`.
    pub const fn of(ty: Type) -> Self {
        match ty {
            Type::Ptr => Self::Pointer,
            Type::F32 => Self::Float,
            Type::F64 => Self::Double,
            _ => Self::Integer(ty.bits()),
        }
    }

    pub const fn bits(self) -> u32 {
        match self {
            Self::Integer(bits) => bits,
            Self::Pointer => XLEN,
            Self::Half | Self::Brain => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::Quad => 128,
        }
    }

    /// The bytes that a store writes.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub const fn is_float(self) -> bool {
        !matches!(self, Self::Integer(_) | Self::Pointer)
    }

    /// Whether it is a float of 16 bits, which is computed and passed in a `Float`.
    pub const fn is_short(self) -> bool {
        matches!(self, Self::Half | Self::Brain)
    }

    /// The same type in the core, if that has it.
    pub const fn core(self) -> Option<Type> {
        match self {
            Self::Integer(bits) => Type::integer(bits),
            Self::Pointer => Some(Type::Ptr),
            Self::Float => Some(Type::F32),
            Self::Double => Some(Type::F64),
            Self::Half | Self::Brain | Self::Quad => None,
        }
    }

    /// The type of each of its parts.
    pub fn part(self) -> Type {
        self.core().unwrap_or(if self.is_short() { Type::I16 } else { Type::WORD })
    }

    pub const fn part_count(self) -> usize {
        self.bits().div_ceil(XLEN) as usize
    }

    /// How its parts are passed in registers.
    pub fn params(self, extension: Extension) -> impl Iterator<Item = Param> {
        let ty = if self.is_short() { Type::F32 } else { self.part() };
        let extension = if ty < Type::WORD { extension } else { Extension::None };
        let count = self.part_count();
        (0..count).map(move |index| Param { ty, extension, starts_pair: count == 2 && index == 0 })
    }
}

/// The register-sized parts of a value, lowest first.
pub type Parts = SmallVec<[Value; 4]>;

/// Collects parts, in a fraction of the code that `collect` takes for each use.
trait Gather: Iterator<Item = Value> + Sized {
    fn gather(mut self) -> Parts {
        fn gather(values: &mut dyn Iterator<Item = Value>) -> Parts {
            values.collect()
        }
        gather(&mut self)
    }
}

impl<I: Iterator<Item = Value>> Gather for I {}

/// A number or an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: ScalarType,
    pub parts: Parts,
}

impl Scalar {
    /// One that has a single part.
    pub fn new(ty: ScalarType, value: Value) -> Self {
        Self { ty, parts: smallvec![value] }
    }

    /// Its lowest part, which for a core type is all of it.
    pub fn value(&self) -> Value {
        self.parts[0]
    }

    pub fn bits(&self) -> u32 {
        self.ty.bits()
    }
}

/// Appends expansions at a cursor. Those with loops leave it in another block.
pub struct Legaliser<'f> {
    pub cursor: Cursor<'f>,
    /// Gains the library functions that expansions call.
    pub declarations: &'f mut Declarations,
}

impl Legaliser<'_> {
    /// A value of the core IR as a scalar.
    pub fn scalar(&self, value: Value) -> Scalar {
        Scalar::new(ScalarType::of(self.cursor.ty(value)), value)
    }

    pub fn select(&mut self, condition: Value, x: &Scalar, y: &Scalar) -> Scalar {
        let parts = x.parts.iter().zip(&y.parts).map(|(&x, &y)| self.cursor.select(condition, x, y));
        Scalar { ty: x.ty, parts: parts.gather() }
    }

    /// The same bits as another type of the same width.
    pub fn reinterpret(&mut self, ty: ScalarType, x: &Scalar) -> Scalar {
        let parts = x.parts.iter().map(|&part| {
            let source = self.cursor.ty(part);
            if source == ty.part() {
                return part;
            }
            // The core casts only to and from integers.
            let bits = self.cursor.convert(Op::Bitcast, ScalarType::Integer(source.bits()).part(), part);
            self.cursor.convert(Op::Bitcast, ty.part(), bits)
        });
        Scalar { ty, parts: parts.gather() }
    }

    /// Its bits as an integer.
    #[expect(clippy::wrong_self_convention, reason = "it converts `x`")]
    pub fn to_bits(&mut self, x: &Scalar) -> Scalar {
        self.reinterpret(ScalarType::Integer(x.bits()), x)
    }

    /// Starts a loop whose variables begin as `initial`, and gives its header and their values in each turn.
    fn begin_loop(&mut self, initial: &[Value]) -> (Block, Parts) {
        let header = self.cursor.function.add_block();
        self.cursor.jump(header, initial);
        self.cursor.block = header;
        let function = &mut *self.cursor.function;
        (header, initial.iter().map(|&value| function.add_param(header, function.ty(value))).gather())
    }

    /// Leaves the loop if `done`, and otherwise turns again with `next`.
    fn end_loop(&mut self, header: Block, done: Value, next: &[Value]) {
        let after = self.cursor.function.add_block();
        let (leave, again) = (self.cursor.edge(after, &[]), self.cursor.edge(header, next));
        self.cursor.branch(done, leave, again);
        self.cursor.block = after;
    }

    /// The values that pass `x` as the parameters that [`ScalarType::params`] gives.
    pub fn send(&mut self, x: &Scalar, extension: Extension) -> Parts {
        match x.ty {
            ScalarType::Half | ScalarType::Brain => {
                let bits = self.cursor.convert(Op::ZExt, Type::I32, x.value());
                let boxed = self.cursor.binary_with(Op::Or, bits, -1 << 16);
                smallvec![self.cursor.convert(Op::Bitcast, Type::F32, boxed)]
            }
            ScalarType::Integer(_) if x.ty.core().is_none() && extension == Extension::Sign => self.words(Op::SExt, x),
            _ => x.parts.clone(),
        }
    }

    /// The inverse of [`Self::send`].
    pub fn receive(&mut self, ty: ScalarType, parts: Parts) -> Scalar {
        match ty {
            ScalarType::Half | ScalarType::Brain => {
                let bits = self.cursor.convert(Op::Bitcast, Type::I32, parts[0]);
                Scalar::new(ty, self.cursor.convert(Op::Trunc, Type::I16, bits))
            }
            ScalarType::Integer(bits) if ty.core().is_none() => self.join(bits, parts),
            _ => Scalar { ty, parts },
        }
    }

    /// Calls a library function whose operands and result have at most two parts each.
    pub fn call(&mut self, name: &str, result: ScalarType, operands: &[Scalar]) -> Scalar {
        let first = self.call_library(name, Some(result), operands);
        self.receive(result, (0..result.part_count()).map(|index| first + index).gather())
    }

    /// Calls a library function that returns nothing.
    pub fn call_void(&mut self, name: &str, operands: &[Scalar]) {
        self.call_library(name, None, operands);
    }

    fn call_library(&mut self, name: &str, result: Option<ScalarType>, operands: &[Scalar]) -> Value {
        let signature = Signature {
            params: operands.iter().flat_map(|operand| operand.ty.params(Extension::Sign)).collect(),
            results: result.into_iter().flat_map(|ty| ty.params(Extension::None)).collect(),
            fixed: None,
        };
        let arguments: Parts = operands.iter().flat_map(|operand| self.send(operand, Extension::Sign)).gather();
        let id = self.declarations.signature(&signature);
        let symbol = self.declarations.symbol(name);
        self.declarations.symbols[symbol].signature.get_or_insert(id);
        let callee = self.cursor.symbol_address(symbol, 0);
        self.cursor.call((id, &signature), callee, &arguments, Flags::empty())
    }
}
