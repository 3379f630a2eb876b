//! Addresses, and plain, bulk and atomic accesses to memory.

use rvjit_abi::{CType, Part};

use super::emitter::{Emitter, invalid};
use super::{AtomicOp, Builder, Operand, Ordering, Type, Value};
use crate::Result;
use crate::ir::{self, Access, Flags, Node, Op};
use crate::legalise::{Scalar, ScalarType, Update, absorb_offset, displace};

/// What a load or store accesses. A [`Type`] alone is a plain access that is aligned to its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    ty: Type,
    align: u32,
    volatile: bool,
}

impl From<Type> for Memory {
    #[inline]
    fn from(ty: Type) -> Self {
        Self { ty, align: ty.bytes(), volatile: false }
    }
}

impl Memory {
    /// At an address that is only known to be a multiple of `bytes`.
    #[must_use]
    pub fn aligned(self, bytes: u32) -> Self {
        Self { align: 1 << (bytes | self.ty.bytes().max(1)).trailing_zeros(), ..self }
    }

    /// Made exactly as written, and in its order among other volatile accesses.
    #[must_use]
    pub fn volatile(self) -> Self {
        Self { volatile: true, ..self }
    }
}

impl Type {
    /// An access of this type at any address.
    pub fn unaligned(self) -> Memory {
        Memory::from(self).aligned(1)
    }

    /// A [volatile](Memory::volatile) access of this type.
    pub fn volatile(self) -> Memory {
        Memory::from(self).volatile()
    }
}

/// # Memory
///
/// An index, a distance or a length is a signed integer of up to 64 bits.
impl Builder {
    /// `address` plus a number of bytes.
    #[track_caller]
    pub fn offset(&self, address: impl Into<Operand>, bytes: impl Into<Operand>) -> Value {
        let (address, bytes) = (address.into(), bytes.into());
        self.emit(|e| e.element(&address, &bytes, 1))
    }

    /// The address of an element in an array of `ty`.
    #[track_caller]
    pub fn element(&self, ty: impl Into<CType>, array: impl Into<Operand>, index: impl Into<Operand>) -> Value {
        let (stride, array, index) = (ty.into().stride(), array.into(), index.into());
        self.emit(|e| e.element(&array, &index, stride))
    }

    /// The address of a member of the `ty` at `address`.
    #[track_caller]
    pub fn field(&self, ty: &CType, address: impl Into<Operand>, index: usize) -> Value {
        let address = address.into();
        self.emit(|e| {
            let offset = ty.offset(index).ok_or_else(|| invalid(format_args!("the type has no member {index}")))?;
            e.element(&address, &offset.into(), 1)
        })
    }

    /// The value at `address`.
    #[track_caller]
    pub fn load(&self, memory: impl Into<Memory>, address: impl Into<Operand>) -> Value {
        self.read(memory.into(), &address.into(), None)
    }

    /// The value of an element of an array.
    #[track_caller]
    pub fn load_at(&self, memory: impl Into<Memory>, array: impl Into<Operand>, index: impl Into<Operand>) -> Value {
        self.read(memory.into(), &array.into(), Some(&index.into()))
    }

    /// Writes `value` at `address`.
    #[track_caller]
    pub fn store(&self, memory: impl Into<Memory>, address: impl Into<Operand>, value: impl Into<Operand>) {
        self.write(memory.into(), &address.into(), None, &value.into());
    }

    /// Writes `value` to an element of an array.
    #[track_caller]
    pub fn store_at(
        &self,
        memory: impl Into<Memory>,
        array: impl Into<Operand>,
        index: impl Into<Operand>,
        value: impl Into<Operand>,
    ) {
        self.write(memory.into(), &array.into(), Some(&index.into()), &value.into());
    }

    /// Copies `len` bytes between places that do not overlap.
    #[track_caller]
    pub fn copy_memory(&self, target: impl Into<Operand>, source: impl Into<Operand>, len: impl Into<Operand>) {
        self.bulk(Op::MemCopy, [target.into(), source.into(), len.into()]);
    }

    /// Copies `len` bytes between places that may overlap.
    #[track_caller]
    pub fn move_memory(&self, target: impl Into<Operand>, source: impl Into<Operand>, len: impl Into<Operand>) {
        self.bulk(Op::MemMove, [target.into(), source.into(), len.into()]);
    }

    /// Sets `len` bytes to an `I8`.
    #[track_caller]
    pub fn fill_memory(&self, target: impl Into<Operand>, byte: impl Into<Operand>, len: impl Into<Operand>) {
        self.bulk(Op::MemSet, [target.into(), byte.into(), len.into()]);
    }

    #[track_caller]
    fn read(&self, memory: Memory, base: &Operand, index: Option<&Operand>) -> Value {
        self.emit(|e| {
            let ((address, access), ty) = (e.locate(memory, base, index)?, memory.ty.legal()?);
            Ok(match memory.ty.core() {
                Some(ir::Type::I1) | None => e.computed(|legaliser| legaliser.load(ty, address, access)),
                Some(ty) => e.push(Node::load(ty, address, access)),
            })
        })
    }

    #[track_caller]
    fn write(&self, memory: Memory, base: &Operand, index: Option<&Operand>, value: &Operand) {
        self.emit(|e| {
            let (value, (address, access)) =
                (e.typed("the value to store", value, memory.ty)?, e.locate(memory, base, index)?);
            match memory.ty.core() {
                Some(ir::Type::I1) | None => e.expand(|legaliser| legaliser.store(address, &value.scalar(), access)),
                Some(_) => e.cursor().store(address, value.parts[0], access),
            }
            Ok(())
        });
    }

    #[track_caller]
    fn bulk(&self, op: Op, [target, source, len]: [Operand; 3]) {
        self.emit(|e| {
            let source = e.typed("the source", &source, if op == Op::MemSet { Type::I8 } else { Type::Ptr })?;
            let operands = [e.address(&target)?, source.parts[0], e.index("the length", &len)?.parts[0]];
            Ok(e.push(Node::bulk(op, operands, [1; 2])))
        });
    }
}

/// # Atomics
///
/// They take any type but `Bool`, aligned to its size. Those of 128 bits use libatomic's locks.
impl Builder {
    /// The value at `address`, read in one piece.
    #[track_caller]
    pub fn atomic_load(&self, ty: Type, address: impl Into<Operand>, ordering: Ordering) -> Value {
        let address = address.into();
        self.emit(|e| {
            let (ty, address) = (atomic_type(ty)?, e.address(&address)?);
            Ok(e.computed(|legaliser| legaliser.atomic_load(ty, address, ty.bytes(), ordering)))
        })
    }

    /// Writes `value` at `address` in one piece.
    #[track_caller]
    pub fn atomic_store(&self, ty: Type, address: impl Into<Operand>, value: impl Into<Operand>, ordering: Ordering) {
        let (address, value) = (address.into(), value.into());
        self.emit(|e| {
            let (address, value) = (e.address(&address)?, e.atomic_operand(ty, &value)?);
            e.expand(|legaliser| legaliser.atomic_store(address, &value, ty.bytes(), ordering));
            Ok(())
        });
    }

    /// Combines the value at `address` with `operand`, and gives the old value. Floats take `Swap`, `Add`, and
    /// `SMin` and `SMax` for their minimum and maximum; addresses take `Swap`.
    #[track_caller]
    pub fn atomic(
        &self,
        op: AtomicOp,
        ty: Type,
        address: impl Into<Operand>,
        operand: impl Into<Operand>,
        ordering: Ordering,
    ) -> Value {
        let (address, operand) = (address.into(), operand.into());
        self.emit(|e| {
            let (address, operand) = (e.address(&address)?, e.atomic_operand(ty, &operand)?);
            let update = match op {
                _ if ty.is_integer() || op == AtomicOp::Swap => Update::Basic(op),
                AtomicOp::Add if ty.is_float() => Update::Float(Op::FAdd),
                AtomicOp::SMin if ty.is_float() => Update::Float(Op::FMin),
                AtomicOp::SMax if ty.is_float() => Update::Float(Op::FMax),
                _ => return Err(invalid(format_args!("an atomic {op:?} does not take {ty:?}"))),
            };
            Ok(e.computed(|legaliser| legaliser.atomic_update(update, address, &operand, ty.bytes(), ordering)))
        })
    }

    /// Writes `new` if `address` holds the bits of `expected`. Gives the old value, and whether it was replaced.
    #[track_caller]
    pub fn compare_exchange(
        &self,
        ty: Type,
        address: impl Into<Operand>,
        expected: impl Into<Operand>,
        new: impl Into<Operand>,
        ordering: Ordering,
    ) -> (Value, Value) {
        let (address, expected, new) = (address.into(), expected.into(), new.into());
        self.emit(|e| {
            let (address, values) =
                (e.address(&address)?, [&e.atomic_operand(ty, &expected)?, &e.atomic_operand(ty, &new)?]);
            let (old, replaced) =
                e.expand(|legaliser| legaliser.compare_exchange(address, values, ty.bytes(), ordering));
            Ok((e.adopt(&old), e.single(replaced)))
        })
    }

    /// Orders the accesses before it against those after it.
    #[track_caller]
    pub fn fence(&self, ordering: Ordering) {
        self.emit(|e| {
            e.expand(|legaliser| legaliser.fence(ordering));
            Ok(())
        });
    }
}

fn atomic_type(ty: Type) -> Result<ScalarType> {
    if ty == Type::Bool { Err(invalid("an atomic operation does not take Bool; use I8")) } else { ty.legal() }
}

impl Emitter<'_> {
    #[inline]
    fn address(&mut self, operand: &Operand) -> Result<ir::Value> {
        Ok(self.typed("the address", operand, Type::Ptr)?.parts[0])
    }

    fn atomic_operand(&mut self, ty: Type, operand: &Operand) -> Result<Scalar> {
        atomic_type(ty)?;
        Ok(self.typed("the operand", operand, ty)?.scalar())
    }

    fn element(&mut self, base: &Operand, index: &Operand, stride: u64) -> Result<Value> {
        let base = self.address(base)?;
        if let Some(index) = index.literal() {
            let bytes = (Type::I64.fit(index)? as i64).wrapping_mul(stride as i64);
            let address = displace(&mut self.cursor(), base, bytes, Flags::empty());
            return Ok(self.single(address));
        }
        let index = self.index("the index", index)?.parts[0];
        let bytes = match stride {
            1 => index,
            _ if stride.is_power_of_two() => self.cursor().binary_with(Op::Shl, index, stride.ilog2().into()),
            _ => self.cursor().binary_with(Op::Mul, index, stride as i64),
        };
        Ok(self.push(Node::new(Op::Offset, ir::Type::Ptr, [base, bytes])))
    }

    fn locate(&mut self, memory: Memory, base: &Operand, index: Option<&Operand>) -> Result<(ir::Value, Access)> {
        let address = match index {
            Some(index) => self.element(base, index, memory.ty.bytes().into())?.parts[0],
            None => self.address(base)?,
        };
        // An access in several pieces adds to the offset, which could then overflow.
        let (address, offset) =
            if memory.ty.bits() <= 64 { absorb_offset(self.function(), address) } else { (address, 0) };
        Ok((address, Access { offset, align: memory.align, volatile: memory.volatile }))
    }

    /// What a register holds for one part of the aggregate at `address`.
    pub fn load_part(&mut self, address: Value, align: u32, part: Part) -> Result<ir::Value> {
        let (ty, access) = layout_of(part, align)?;
        Ok(self.expand(|legaliser| {
            let value = legaliser.load(ty, address.parts[0], access);
            if Type::of_scalar(part.scalar) == Type::I64 {
                return legaliser.words(Op::ZExt, &value)[0];
            }
            legaliser.send(&value, ir::Extension::None)[0]
        }))
    }

    /// The inverse of `load_part`.
    pub fn store_part(&mut self, address: Value, align: u32, part: Part, register: ir::Value) -> Result<()> {
        let (ty, access) = layout_of(part, align)?;
        self.expand(|legaliser| {
            let parts = [register][..].into();
            let word = Type::of_scalar(part.scalar) == Type::I64;
            let value = if word { legaliser.join(ty.bits(), parts) } else { legaliser.receive(ty, parts) };
            legaliser.store(address.parts[0], &value, access);
        });
        Ok(())
    }
}

/// How a part lies in an aggregate with this alignment.
fn layout_of(part: Part, align: u32) -> Result<(ScalarType, Access)> {
    let ty = match Type::of_scalar(part.scalar) {
        Type::I64 => ScalarType::Integer(8 * part.bytes),
        ty => ty.legal()?,
    };
    let offset =
        i32::try_from(part.offset).map_err(|_| invalid("an aggregate's member lies too far from its start"))?;
    Ok((ty, Access { offset: 0, align, volatile: false }.advanced(offset as u32)))
}
