//! Addresses, and loads and stores of any width.

use rvjit_abi::{WORD, XLEN};
use smallvec::smallvec;

use super::{Legaliser, Parts, Scalar, ScalarType};
use crate::ir::{Access, Block, Cursor, Flags, Function, Node, Op, SlotData, Type, Value};

/// `address` plus a constant, folded into the address of a symbol or slot.
#[inline]
pub fn displace(cursor: &mut Cursor, address: Value, offset: i64, flags: Flags) -> Value {
    let node = cursor.function.nodes[address];
    let total = node.immediate().wrapping_add(offset);
    match node.op {
        _ if offset == 0 => address,
        Op::Symbol => cursor.symbol_address(node.symbol(), total),
        Op::Slot => cursor.slot_address(node.slot(), total),
        Op::Const => cursor.function.add_node(Node::constant(Type::Ptr, total), Block::NONE),
        _ => {
            let offset = cursor.constant(Type::WORD, offset);
            cursor.push(Node::new(Op::Offset, Type::Ptr, [address, offset]).with_flags(flags))
        }
    }
}

/// An address as a base and an offset that fits an [`Access`].
#[inline(always)]
pub fn absorb_offset(function: &Function, address: Value) -> (Value, i32) {
    let node = &function.nodes[address];
    let offset = if node.op == Op::Offset { function.constant(node.args[1]) } else { None };
    offset.and_then(|offset| i32::try_from(offset).ok()).map_or((address, 0), |offset| (node.args[0], offset))
}

impl Access {
    /// The access that lies `bytes` further on.
    pub fn advanced(self, bytes: u32) -> Self {
        let align = 1 << (self.align | bytes).trailing_zeros();
        Self { offset: self.offset + bytes as i32, align, ..self }
    }
}

/// The offsets and types of the widest accesses that cover `bytes`, none of which crosses a word of the value.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, Type)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = 1 << (bytes - offset).min(WORD).checked_ilog2()?;
        offset += size;
        Some((offset - size, Type::integer(size * 8)?))
    })
}

impl Legaliser<'_> {
    /// The address of a new stack slot.
    pub fn temporary(&mut self, size: u64, align: u32) -> Value {
        let slot = self.cursor.function.slots.push(SlotData { size, align, ..SlotData::default() });
        self.cursor.slot_address(slot, 0)
    }

    pub fn load(&mut self, ty: ScalarType, address: Value, access: Access) -> Scalar {
        if ty.bits() == ty.part().bytes() * 8 {
            return Scalar::new(ty, self.cursor.load(ty.part(), address, access));
        }
        let mut words: Parts = smallvec![];
        for (offset, piece) in pieces(ty.bytes()) {
            let piece = self.cursor.load(piece, address, access.advanced(offset));
            let piece = self.cursor.convert(Op::ZExt, Type::WORD, piece);
            match words.get_mut((offset / WORD) as usize) {
                None => words.push(piece),
                Some(word) => {
                    let raised = self.cursor.binary_with(Op::Shl, piece, (offset * 8 % XLEN).into());
                    *word = self.cursor.binary(Op::Or, *word, raised);
                }
            }
        }
        Scalar { ty, ..self.join(ty.bits(), words) }
    }

    pub fn store(&mut self, address: Value, x: &Scalar, access: Access) {
        if x.bits() == x.ty.part().bytes() * 8 {
            return self.cursor.store(address, x.value(), access);
        }
        let words = self.words(Op::ZExt, x);
        for (offset, piece) in pieces(x.ty.bytes()) {
            let mut word = words[(offset / WORD) as usize];
            if !offset.is_multiple_of(WORD) {
                word = self.cursor.binary_with(Op::LShr, word, (offset * 8 % XLEN).into());
            }
            let piece = self.cursor.convert(Op::Trunc, piece, word);
            self.cursor.store(address, piece, access.advanced(offset));
        }
    }

    /// Keeps the compiler from moving any access to memory across this point.
    pub fn barrier(&mut self) {
        let nothing = self.cursor.constant(Type::WORD, 0);
        self.cursor.unary(Op::Opaque, nothing);
    }
}
