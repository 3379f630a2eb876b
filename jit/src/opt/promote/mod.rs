//! Moving stack slots into SSA values.
//!
//! A slot is promoted if its address is only ever loaded from, stored to, copied or filled, at constant offsets
//! within its bounds. Any other slot stays in memory, and so does one that was given a canary, so that overflows are
//! still caught. Accesses that overlap share one variable, a *piece*, of at most a register's size.

mod split;
mod survey;

use index_vec::IndexVec;

use super::edit::{resolve, set_body};
use super::ssa::{Variable, Variables};
use crate::cfg::{Cfg, Dominators};
use crate::ir::{Block, Cursor, Function, List, Node, Op, Slot, Span, Type, Value};

/// Some bytes of a slot, with the type that they are accessed as.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Field {
    slot: Slot,
    offset: u32,
    ty: Type,
}

impl Field {
    fn end(self) -> u32 {
        self.offset + self.ty.bytes()
    }
}

#[derive(Clone, Copy)]
struct SlotState {
    promotable: bool,
    /// The latest access, which the next one usually repeats.
    latest: Option<Field>,
    /// In `Promoter::pieces`.
    pieces: Span,
}

#[derive(Default)]
pub struct Promoter {
    slots: IndexVec<Slot, SlotState>,
    /// How many slots are still thought promotable.
    candidates: usize,
    /// Every access to them, sorted.
    fields: Vec<Field>,
    /// The blocks that copy or fill part of one.
    bulk_blocks: Vec<Block>,
    pieces: Vec<(Field, Variable)>,
    body: Vec<Value>,
}

impl Promoter {
    /// Promotes what it can, and says whether that was anything. It leaves aliases, and floating nodes in bodies.
    pub fn run(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        dominators: &Dominators,
        variables: &mut Variables,
    ) -> bool {
        self.survey(function, cfg);
        let split = self.candidates > 0 && self.split_bulk_operations(function);
        if split {
            // The first survey gave up some slots for operations that are gone now, and their copies are still whole.
            self.survey(function, cfg);
            self.keep_copied_slots(function);
        }
        if self.candidates == 0 || !self.cut_pieces(function, variables) {
            return split;
        }
        for &block in &cfg.order {
            self.rename(function, block, variables);
        }
        variables.resolve(function, cfg, dominators);
        true
    }

    /// Whether the function has a slot that does not escape. If it has none, it is as valid as before.
    pub fn has_work(&mut self, function: &mut Function, cfg: &Cfg) -> bool {
        self.survey(function, cfg);
        self.candidates > 0
    }

    /// Groups overlapping fields into pieces and gives each a variable. A promoted slot is left with no size.
    fn cut_pieces(&mut self, function: &mut Function, variables: &mut Variables) -> bool {
        self.pieces.clear();
        for fields in self.fields.chunk_by(|a, b| a.slot == b.slot) {
            let (state, start) = (&mut self.slots[fields[0].slot], self.pieces.len());
            for &field in fields {
                match self.pieces[start..].last_mut() {
                    Some((piece, _)) if field.offset < piece.end() => match widened(*piece, field) {
                        Some(ty) => piece.ty = ty,
                        None => state.promotable = false,
                    },
                    _ => self.pieces.push((field, Variable::NONE)),
                }
            }
            if state.promotable {
                state.pieces = Span::new(start..self.pieces.len());
            } else {
                self.pieces.truncate(start);
            }
        }
        for (piece, variable) in &mut self.pieces {
            *variable = variables.declare(piece.ty, false);
        }
        for (slot, _) in function.slots.iter_mut().zip(&self.slots).filter(|(_, state)| state.promotable) {
            slot.size = 0;
        }
        !self.pieces.is_empty()
    }

    /// The piece that a load or store touches, and how many bytes into it.
    #[inline]
    fn piece(&self, function: &Function, node: &Node) -> Option<(Field, Variable, u32)> {
        let address = matches!(node.op, Op::Load | Op::Store).then(|| &function.nodes[node.args[0]])?;
        let pieces = (address.op == Op::Slot).then(|| &self.pieces[self.slots[address.slot()].pieces.range()])?;
        let offset = address.immediate().wrapping_add(node.access().offset.into()) as u32;
        let &(piece, variable) = pieces.get(pieces.partition_point(|(piece, _)| piece.end() <= offset))?;
        Some((piece, variable, offset - piece.offset))
    }

    /// Turns one block's accesses to pieces into reads and writes of their variables.
    fn rename(&mut self, function: &mut Function, block: Block, variables: &mut Variables) {
        // Conversions are appended to the emptied block, and moved from there to their place.
        let old = std::mem::take(&mut function.blocks[block].body);
        self.body.clear();
        for index in 0..old.len as usize {
            let value = function.bodies[old][index];
            let node = function.nodes[value];
            let Some((piece, variable, offset)) = self.piece(function, &node) else {
                self.body.push(value);
                continue;
            };
            let mut cursor = Cursor::new(function, block);
            if node.op == Op::Load {
                let whole = variables.read(cursor.function, variable, block);
                let part = extract(&mut cursor, whole, node.ty, offset);
                function.make_alias(value, part);
            } else {
                let part = node.args[1];
                let whole = if cursor.ty(part).bytes() == piece.ty.bytes() {
                    part
                } else {
                    let whole = variables.read(cursor.function, variable, block);
                    insert(&mut cursor, whole, part, offset)
                };
                let whole = reinterpret(&mut cursor, whole, piece.ty);
                variables.write(variable, block, whole);
            }
            if !function.blocks[block].body.is_empty() {
                self.body.extend_from_slice(function.body(block));
                function.blocks[block].body = List::default();
            }
        }
        function.blocks[block].body = old;
        set_body(function, block, &self.body);
    }
}

/// The type of a piece that must also hold `field`, which starts within it.
fn widened(piece: Field, field: Field) -> Option<Type> {
    let bytes = piece.end().max(field.end()) - piece.offset;
    if field.offset == piece.offset && field.ty.bytes() == piece.ty.bytes() {
        // Integers often only carry another type's bits, so the other type decides.
        Some(piece.ty.max(field.ty))
    } else {
        Type::integer(8 * bytes.next_power_of_two())
    }
}

fn bits_of(ty: Type) -> Type {
    Type::integer(ty.bits()).unwrap_or(ty)
}

/// The same bits as another type of that size.
#[inline]
fn reinterpret(cursor: &mut Cursor, value: Value, ty: Type) -> Value {
    if cursor.ty(value) == ty {
        return value;
    }
    let bits = cursor.convert(Op::Bitcast, bits_of(ty), value);
    cursor.convert(Op::Bitcast, ty, bits)
}

#[inline]
fn extract(cursor: &mut Cursor, whole: Value, ty: Type, offset: u32) -> Value {
    if cursor.ty(whole).bytes() == ty.bytes() {
        return reinterpret(cursor, whole, ty);
    }
    let whole = reinterpret(cursor, whole, bits_of(cursor.ty(whole)));
    let shifted = cursor.binary_with(Op::LShr, whole, i64::from(8 * offset));
    let bits = cursor.convert(Op::Trunc, bits_of(ty), shifted);
    reinterpret(cursor, bits, ty)
}

fn insert(cursor: &mut Cursor, whole: Value, part: Value, offset: u32) -> Value {
    let whole = reinterpret(cursor, whole, bits_of(cursor.ty(whole)));
    let (ty, shift) = (bits_of(cursor.ty(part)), 8 * offset);
    let bits = reinterpret(cursor, part, ty);
    let wide = cursor.convert(Op::ZExt, cursor.ty(whole), bits);
    let placed = cursor.binary_with(Op::Shl, wide, shift.into());
    let rest = cursor.binary_with(Op::And, whole, !(ty.unsigned(-1) << shift) as i64);
    cursor.binary(Op::Or, rest, placed)
}

/// The slot and the offset that an operand is the address of.
#[inline]
fn slot_address(function: &mut Function, value: Value) -> Option<(Slot, i64)> {
    let value = resolve(function, value);
    let node = &function.nodes[value];
    (node.op == Op::Slot).then(|| (node.slot(), node.immediate()))
}
