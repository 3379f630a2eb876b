//! Addresses, loads, stores and atomic operations.

use rvjit_abi::{WORD, XLEN};

use super::Reader;
use super::lexer::{invalid, unsupported};
use super::operand::{Operand, split_lanes};
use super::types::{Kind, Ty};
use crate::Result;
use crate::ir::{Access, AtomicOp, Flags, Node, Op, Ordering, Type, Value};
use crate::legalise::{Parts, Scalar, ScalarType, Update, absorb_offset, displace};

/// The names of [`Ordering::ALL`].
pub const ORDERINGS: [&str; 5] = ["monotonic", "acquire", "release", "acq_rel", "seq_cst"];
/// The names of [`AtomicOp::ALL`].
pub const ATOMIC_OPS: [&str; 9] = ["xchg", "add", "and", "or", "xor", "min", "max", "umin", "umax"];

/// An address being computed: a value, and a constant that has yet to be added.
pub struct Address {
    pub base: Value,
    pub offset: i64,
    pub flags: Flags,
}

impl Reader<'_> {
    /// Reads `getelementptr`. Variable steps come first, so that the constant ones end up in one offset.
    pub(super) fn element_address(&mut self, at: u32) -> Result<Operand> {
        let flags = self.flags();
        if self.nesting > 0 && self.lexer.keyword("inrange") {
            self.skip_operands()?;
        }
        self.bracket(b'(')?;
        let mut ty = self.ty()?;
        self.lexer.expect(b',')?;
        let base = self.operand()?;
        if base.ty != Ty::PTR {
            return self.lane_addresses(base, (ty, true), None, at);
        }
        let (mut address, mut first) = (Address { base: base.value, offset: 0, flags }, true);
        while self.comma() {
            if self.nesting > 0 {
                self.lexer.keyword("inrange");
            }
            let (at, index_type) = (self.lexer.at(), self.ty()?);
            if index_type.core().is_none() && matches!(self.types.kind(index_type), Kind::Vector(..)) {
                let base = self.finish_address(address);
                return self.lane_addresses(base, (ty, first), Some(index_type), at);
            }
            let index = self.index(index_type, at)?;
            ty = self.descend(&mut address, (ty, std::mem::take(&mut first)), index, at)?;
        }
        self.bracket(b')')?;
        Ok(self.finish_address(address))
    }

    /// Moves the address of a `ty` to a member, or along an array of them for the first index. Gives the type there.
    #[inline(always)]
    pub(super) fn descend(
        &mut self,
        address: &mut Address,
        (ty, is_first): (Ty, bool),
        index: Result<i64, Value>,
        at: u32,
    ) -> Result<Ty> {
        let element = match *self.types.kind(ty) {
            _ if is_first => ty,
            Kind::Array(element, _) | Kind::Vector(element, _) => element,
            _ => {
                let index = index.map_err(|_| invalid(at, "the index of a struct's field must be a constant"))?;
                let field = self.types.member(ty, index as u64).ok_or_else(|| self.no_member(at, ty, index))?;
                address.offset = address.offset.wrapping_add(field.offset as i64);
                return Ok(field.ty);
            }
        };
        let stride = self.types.layout(element, at)?.size as i64;
        self.step(address, index, stride);
        Ok(element)
    }

    #[inline(always)]
    pub(super) fn finish_address(&mut self, Address { base, offset, flags }: Address) -> Operand {
        let value = if offset == 0 || self.function.nodes[base].op < Op::Alias {
            displace(&mut self.cursor(), base, offset, Flags::empty())
        } else {
            let offset = self.floating(Node::constant(Type::WORD, offset));
            self.function
                .append(self.block, Node::new(Op::Offset, Type::Ptr, [base, offset]).with_flags(flags & Flags::EXACT))
        };
        Operand { ty: Ty::PTR, value }
    }

    /// Takes an index, and gives it as a constant or else as a word.
    #[inline(always)]
    fn index(&mut self, ty: Ty, at: u32) -> Result<Result<i64, Value>> {
        if let Some(core) = ty.core().filter(|core| core.is_integer()) {
            if let Some(index) = self.lexer.small_integer() {
                return Ok(Ok(core.signed(index)));
            }
            let index = self.value(ty)?.value;
            let constant = self.function.constant(index).map(|index| core.signed(index));
            return Ok(constant.ok_or_else(|| self.cursor().convert(Op::SExt, Type::WORD, index)));
        }
        if !matches!(self.types.kind(ty), Kind::Scalar(ScalarType::Integer(_))) {
            return Err(self.wrong_type(at, "an integer", ty));
        }
        let index = self.value(ty)?;
        let index = self.lanes(index, at)?.remove(0);
        Ok(Err(self.legalise(|legaliser| legaliser.resize(Op::SExt, XLEN, &index).value())))
    }

    /// Moves an address by `index`, a constant or else a word, times `stride`.
    #[inline(always)]
    pub(super) fn step(&mut self, address: &mut Address, index: Result<i64, Value>, stride: i64) {
        match index {
            Ok(index) => address.offset = address.offset.wrapping_add(index.wrapping_mul(stride)),
            Err(index) => self.variable_step(address, index, stride),
        }
    }

    fn variable_step(&mut self, address: &mut Address, mut index: Value, stride: i64) {
        if self.function.nodes[address.base].op < Op::Alias {
            address.base =
                displace(&mut self.cursor(), address.base, std::mem::take(&mut address.offset), Flags::empty());
        }
        if stride != 1 {
            let (op, factor) =
                if stride.count_ones() == 1 { (Op::Shl, stride.ilog2().into()) } else { (Op::Mul, stride) };
            let factor = self.floating(Node::constant(Type::WORD, factor));
            let mut flags = address.flags & Flags::NUW;
            flags.set(Flags::NSW, address.flags.contains(Flags::EXACT));
            index = self.cursor().push(Node::new(op, Type::WORD, [index, factor]).with_flags(flags));
        }
        // Ahead of a constant step, a negative one may leave the object.
        if address.offset != 0 && !address.flags.contains(Flags::NUW) {
            address.flags = Flags::empty();
        }
        let node = Node::new(Op::Offset, Type::Ptr, [address.base, index]);
        address.base = self.cursor().push(node.with_flags(address.flags & Flags::EXACT));
    }

    /// Takes `, align N`, or gives the alignment of `ty`.
    fn access_alignment(&mut self, ty: Ty, at: u32) -> Result<u32> {
        if self.comma() {
            self.lexer.expect_keyword("align")?;
            return self.alignment();
        }
        Ok(self.types.layout(ty, at)?.align)
    }

    /// Takes a comma and a pointer.
    #[inline(always)]
    fn next_address(&mut self) -> Result<Value> {
        self.lexer.expect(b',')?;
        Ok(self.operand_as(Ty::PTR)?.value)
    }

    /// Takes `atomic` and `volatile`, and tells which were there.
    #[inline]
    fn access_kind(&mut self) -> (bool, bool) {
        if matches!(self.lexer.peek(), b'a' | b'v') {
            return (self.lexer.keyword("atomic"), self.lexer.keyword("volatile"));
        }
        (false, false)
    }

    pub(super) fn load(&mut self, at: u32) -> Result<Operand> {
        let (atomic, volatile) = self.access_kind();
        let (ty, address) = (self.ty()?, self.next_address()?);
        if atomic {
            let ordering = self.ordering(&[Ordering::Release, Ordering::AcquireRelease])?;
            let (scalar, align) = (self.atomic_type(ty, at)?, self.access_alignment(ty, at)?);
            let value = self.legalise(|legaliser| legaliser.atomic_load(scalar, address, align, ordering));
            return Ok(self.gather(ty, &value.parts));
        }
        let align = self.access_alignment(ty, at)?;
        let Some(core) = ty.core().filter(|&core| core != Type::I1) else {
            return self.load_value(ty, address, Access { offset: 0, align, volatile }, at);
        };
        let (base, offset) = absorb_offset(&self.function, address);
        Ok(Operand { ty, value: self.cursor().load(core, base, Access { offset, align, volatile }) })
    }

    pub(super) fn store(&mut self, at: u32) -> Result<()> {
        let (atomic, volatile) = self.access_kind();
        let (operand, address) = (self.operand()?, self.next_address()?);
        if atomic {
            let ordering = self.ordering(&[Ordering::Acquire, Ordering::AcquireRelease])?;
            let (x, align) = (self.atomic_operand(operand, at)?, self.access_alignment(operand.ty, at)?);
            self.legalise(|legaliser| legaliser.atomic_store(address, &x, align, ordering));
            return Ok(());
        }
        let align = self.access_alignment(operand.ty, at)?;
        if operand.ty.core().is_none_or(|core| core == Type::I1) {
            return self.store_value(address, operand, Access { offset: 0, align, volatile }, at);
        }
        let (base, offset) = absorb_offset(&self.function, address);
        self.cursor().store(base, operand.value, Access { offset, align, volatile });
        Ok(())
    }

    /// Loads a value of any type. Lanes that do not fill whole bytes are packed in memory.
    pub(super) fn load_value(&mut self, ty: Ty, address: Value, access: Access, at: u32) -> Result<Operand> {
        self.value_layout(ty, at)?;
        let mut lanes = vec![];
        for leaf in self.types.leaves(ty) {
            let Some((lane, count)) = self.types.lanes(leaf.ty) else { continue };
            let access = access.advanced(leaf.offset as u32);
            self.legalise(|legaliser| {
                if lane.bits().is_multiple_of(8) {
                    lanes.extend(
                        (0..count).map(|index| legaliser.load(lane, address, access.advanced(index * lane.bytes()))),
                    );
                } else {
                    let packed = legaliser.load(ScalarType::Integer(lane.bits() * count), address, access);
                    lanes.extend(legaliser.unpack(lane, &packed));
                }
            });
        }
        Ok(self.gather_lanes(ty, lanes))
    }

    pub(super) fn store_value(&mut self, address: Value, operand: Operand, access: Access, at: u32) -> Result<()> {
        if operand.ty.core().is_some_and(|core| core != Type::I1) {
            self.cursor().store(address, operand.value, access);
            return Ok(());
        }
        self.value_layout(operand.ty, at)?;
        let parts = self.parts_of(operand)?;
        for leaf in self.types.leaves(operand.ty) {
            let Some((lane, count)) = self.types.lanes(leaf.ty) else { continue };
            let mut lanes: Vec<_> = split_lanes(lane, &parts[leaf.part as usize..]).take(count as usize).collect();
            self.legalise(|legaliser| {
                if !lane.bits().is_multiple_of(8) {
                    lanes = vec![legaliser.pack(&lanes)];
                }
                for (index, x) in (0..).zip(&lanes) {
                    legaliser.store(address, x, access.advanced(leaf.offset as u32 + index * lane.bytes()));
                    legaliser.mark_stored_lane(index as usize);
                }
            });
        }
        Ok(())
    }

    /// Reads `va_arg`.
    pub(super) fn variadic_argument(&mut self, at: u32) -> Result<Operand> {
        let list = self.operand_as(Ty::PTR)?.value;
        self.lexer.expect(b',')?;
        let ty = self.ty()?;
        let layout = self.types.layout(ty, at)?;
        if !matches!(self.types.kind(ty), Kind::Scalar(_)) || layout.parts > 2 {
            return Err(unsupported(at, format_args!("`va_arg` of {}; read it through the list", self.types.show(ty))));
        }
        let (mut cursor, word) = (self.cursor(), Access::aligned(Type::Ptr, 0));
        let mut address = cursor.load(Type::Ptr, list, word);
        if layout.align > WORD {
            let bits = cursor.convert(Op::Bitcast, Type::WORD, address);
            let padding = cursor.binary_with(Op::And, bits, WORD.into());
            address = cursor.binary(Op::Offset, address, padding);
        }
        let next = cursor.binary_with(Op::Offset, address, (layout.parts * WORD).into());
        cursor.store(list, next, word);
        self.load_value(ty, address, word, at)
    }

    /// Takes a scope, and tells whether it is that of one thread and its signal handlers.
    fn is_single_thread(&mut self) -> Result<bool> {
        if !self.lexer.keyword("syncscope") {
            return Ok(false);
        }
        self.lexer.expect(b'(')?;
        let scope = self.lexer.string()?;
        self.lexer.expect(b')')?;
        Ok(*scope == *b"singlethread")
    }

    fn ordering(&mut self, forbidden: &[Ordering]) -> Result<Ordering> {
        self.is_single_thread()?;
        let ordering = self.lexer.word_as(|word| {
            let word = if word == b"unordered" { b"monotonic" } else { word };
            let ordering = Ordering::ALL[ORDERINGS.iter().position(|name| name.as_bytes() == word)?];
            (!forbidden.contains(&ordering)).then_some(ordering)
        });
        ordering.ok_or_else(|| self.lexer.expected("an ordering that suits this instruction"))
    }

    fn atomic_type(&self, ty: Ty, at: u32) -> Result<ScalarType> {
        match *self.types.kind(ty) {
            Kind::Scalar(scalar) if scalar.bits() >= 8 && scalar.bits().is_power_of_two() => Ok(scalar),
            Kind::Vector(..) => Err(unsupported(at, "atomic operations on vectors; use an integer of that size")),
            _ => Err(self.wrong_type(at, "a number or pointer whose size in bytes is a power of two", ty)),
        }
    }

    fn atomic_operand(&mut self, operand: Operand, at: u32) -> Result<Scalar> {
        Ok(Scalar { ty: self.atomic_type(operand.ty, at)?, parts: self.parts_of(operand)? })
    }

    pub(super) fn fence(&mut self) -> Result<()> {
        let single_thread = self.is_single_thread()?;
        let ordering = self.ordering(&[Ordering::Relaxed])?;
        self.legalise(|legaliser| if single_thread { legaliser.barrier() } else { legaliser.fence(ordering) });
        Ok(())
    }

    /// Reads `atomicrmw`.
    pub(super) fn atomic_update(&mut self, at: u32) -> Result<Operand> {
        self.lexer.keyword("volatile");
        let update = self.lexer.word_as(|word| match word {
            b"sub" => Some(Update::Sub),
            b"nand" => Some(Update::Nand),
            b"fadd" => Some(Update::Float(Op::FAdd)),
            b"fsub" => Some(Update::Float(Op::FSub)),
            b"fmin" => Some(Update::Float(Op::FMin)),
            b"fmax" => Some(Update::Float(Op::FMax)),
            b"fminimum" => Some(Update::Extreme(Op::FMin)),
            b"fmaximum" => Some(Update::Extreme(Op::FMax)),
            b"uinc_wrap" => Some(Update::IncrementWrap),
            b"udec_wrap" => Some(Update::DecrementWrap),
            b"usub_cond" => Some(Update::SubIfPossible),
            b"usub_sat" => Some(Update::SubSaturating),
            _ => Some(Update::Basic(AtomicOp::ALL[ATOMIC_OPS.iter().position(|name| name.as_bytes() == word)?])),
        });
        let update = update.ok_or_else(|| self.lexer.expected("an atomic operation"))?;
        let address = self.operand_as(Ty::PTR)?.value;
        self.lexer.expect(b',')?;
        let operand = self.operand()?;
        let x = self.atomic_operand(operand, at)?;
        if update != Update::Basic(AtomicOp::Swap) {
            self.require_numbers(operand.ty, matches!(update, Update::Float(_) | Update::Extreme(_)), at)?;
        }
        let (ordering, align) = (self.ordering(&[])?, self.access_alignment(operand.ty, at)?);
        let old = self.legalise(|legaliser| legaliser.atomic_update(update, address, &x, align, ordering));
        Ok(self.gather(operand.ty, &old.parts))
    }

    /// Reads `cmpxchg`.
    pub(super) fn compare_exchange(&mut self, at: u32) -> Result<Operand> {
        self.lexer.keyword("weak");
        self.lexer.keyword("volatile");
        let address = self.operand_as(Ty::PTR)?.value;
        self.lexer.expect(b',')?;
        let expected = self.operand()?;
        self.lexer.expect(b',')?;
        let new = self.operand_as(expected.ty)?;
        let operands = [&self.atomic_operand(expected, at)?, &self.atomic_operand(new, at)?];
        let ordering = match (self.ordering(&[])?, self.ordering(&[Ordering::Release, Ordering::AcquireRelease])?) {
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (Ordering::Relaxed, on_failure) | (_, on_failure @ Ordering::Sequential) => on_failure,
            (on_success, _) => on_success,
        };
        let align = self.access_alignment(new.ty, at)?;
        let (old, replaced) = self.legalise(|legaliser| legaliser.compare_exchange(address, operands, align, ordering));
        let ty = self.types.pair(new.ty, Ty::I1);
        Ok(self.gather(ty, &old.parts.into_iter().chain([replaced]).collect::<Parts>()))
    }
}
