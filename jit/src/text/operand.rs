//! Values of any LLVM type, held as runs of core values.

use smallvec::{SmallVec, smallvec};

use super::Reader;
use super::lexer::{invalid, past_limit};
use super::limits::VALUE_PARTS;
use super::types::{Layout, Ty};
use crate::ir::{Block, Node, Value};
use crate::legalise::{Legaliser, Parts, Scalar, ScalarType};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub ty: Ty,
    /// The value itself if the core has its type, and otherwise the place of its first part in `Reader::parts`.
    /// For metadata it is the place in the text.
    pub value: Value,
}

impl Operand {
    /// The result of an instruction that has none.
    pub const VOID: Self = Self { ty: Ty::VOID, value: Value::NONE };
}

/// The lanes that the parts of a scalar or vector hold.
pub fn split_lanes(ty: ScalarType, parts: &[Value]) -> impl Iterator<Item = Scalar> {
    parts.chunks(ty.part_count()).map(move |parts| Scalar { ty, parts: parts.into() })
}

impl Reader<'_> {
    /// Takes a value of this type.
    #[inline(always)]
    pub(super) fn value(&mut self, ty: Ty) -> Result<Operand> {
        let named = self.lexer.peek() == b'%' && ty != Ty::LABEL;
        Ok(Operand { ty, value: if named { self.local(ty)? } else { self.constant(ty)? } })
    }

    /// Takes a type and a value.
    #[inline]
    pub(super) fn operand(&mut self) -> Result<Operand> {
        let ty = self.ty()?;
        self.value(ty)
    }

    /// Takes a type, which must be `wanted`, and a value.
    #[inline]
    pub(super) fn operand_as(&mut self, wanted: Ty) -> Result<Operand> {
        let at = self.lexer.at();
        let ty = self.ty()?;
        if ty == wanted { self.value(ty) } else { Err(self.wrong_type(at, self.types.show(wanted), ty)) }
    }

    #[cold]
    pub(super) fn wrong_type(&self, at: u32, wanted: impl std::fmt::Display, found: Ty) -> Error {
        invalid(at, format_args!("expected {wanted}, found {}", self.types.show(found)))
    }

    /// Adds a constant or an address, unless it was added not long ago.
    #[inline(always)]
    pub(super) fn floating(&mut self, node: Node) -> Value {
        let key = node.args[0].raw() ^ node.args[2].raw().rotate_left(7) ^ (node.ty as u32) << 20;
        let recent = &mut self.recent[(key.wrapping_mul(0x9e37_79b9) >> 24) as usize];
        if self.function.nodes.get(*recent) != Some(&node) {
            *recent = self.function.add_node(node, Block::NONE);
        }
        *recent
    }

    /// Checks that the function's nodes, and `more` parts, stay within what the module may expand to.
    #[inline]
    pub(super) fn spend(&mut self, more: usize) -> Result<()> {
        self.allowance = self.allowance.saturating_sub(more);
        if self.function.nodes.len() < self.allowance {
            return Ok(());
        }
        let message = "wide values expand to too many operations here; keep them in memory, or split the module";
        Err(past_limit(self.lexer.at(), message))
    }

    /// The layout of a type whose values are about to be handled part by part.
    pub(super) fn value_layout(&mut self, ty: Ty, at: u32) -> Result<Layout> {
        let layout = self.types.layout(ty, at)?;
        if layout.parts > VALUE_PARTS || layout.size > i32::MAX as u64 {
            let ty = self.types.show(ty);
            let message = format_args!("a value of type {ty} needs more than {VALUE_PARTS} registers; use llvm.memcpy");
            return Err(past_limit(at, message));
        }
        self.spend(layout.parts.max(layout.members / 4) as usize)?;
        Ok(layout)
    }

    pub(super) fn parts_of(&mut self, operand: Operand) -> Result<Parts> {
        if operand.ty.core().is_some() {
            return Ok(smallvec![operand.value]);
        }
        let count = self.value_layout(operand.ty, self.lexer.at())?.parts as usize;
        Ok(Parts::from_slice(&self.parts[operand.value.index()..][..count]))
    }

    /// The operand that has these parts.
    pub(super) fn gather(&mut self, ty: Ty, parts: &[Value]) -> Operand {
        if ty.core().is_some() {
            return Operand { ty, value: parts[0] };
        }
        self.parts.extend(parts);
        Operand { ty, value: Value::new(self.parts.len() - parts.len()) }
    }

    pub(super) fn gather_lanes(&mut self, ty: Ty, lanes: impl IntoIterator<Item = Scalar>) -> Operand {
        self.gather(ty, &lanes.into_iter().flat_map(|lane| lane.parts).collect::<Parts>())
    }

    /// The core type of each part of a value.
    pub(super) fn part_types(&mut self, ty: Ty, at: u32) -> Result<Vec<crate::ir::Type>> {
        self.value_layout(ty, at)?;
        let leaves = self.types.leaves(ty).into_iter().filter_map(|leaf| self.types.lanes(leaf.ty));
        Ok(leaves
            .flat_map(|(lane, count)| std::iter::repeat_n(lane.part(), lane.part_count() * count as usize))
            .collect())
    }

    /// The operand whose parts are the floating nodes that `node` gives for their types.
    pub(super) fn operand_of(&mut self, ty: Ty, at: u32, node: impl Fn(crate::ir::Type) -> Node) -> Result<Operand> {
        if let Some(core) = ty.core() {
            return Ok(Operand { ty, value: self.function.add_node(node(core), Block::NONE) });
        }
        let types = self.part_types(ty, at)?;
        let parts: Parts = types.into_iter().map(|ty| self.function.add_node(node(ty), Block::NONE)).collect();
        Ok(self.gather(ty, &parts))
    }

    /// The lanes of a vector, or a scalar alone.
    pub(super) fn lanes(&mut self, operand: Operand, at: u32) -> Result<Vec<Scalar>> {
        Ok(split_lanes(self.lane_type(operand.ty, at)?, &self.parts_of(operand)?).collect())
    }

    fn lane_type(&self, ty: Ty, at: u32) -> Result<ScalarType> {
        self.types
            .lanes(ty)
            .map(|(lane, _)| lane)
            .ok_or_else(|| self.wrong_type(at, "a number, a pointer or a vector", ty))
    }

    /// Applies `operation` to each lane of `operands`, which have as many lanes as the result's type `ty`.
    pub(super) fn map_lanes(
        &mut self,
        ty: Ty,
        operands: &[Operand],
        at: u32,
        mut operation: impl FnMut(&mut Legaliser, &[Scalar]) -> Result<Scalar>,
    ) -> Result<Operand> {
        self.value_layout(ty, at)?;
        let mut columns = SmallVec::<[_; 3]>::new();
        for &operand in operands {
            columns.push((self.lane_type(operand.ty, at)?, self.parts_of(operand)?));
        }
        let (mut row, mut results) = (SmallVec::<[Scalar; 3]>::new(), Parts::new());
        for lane in 0..columns[0].1.len() / columns[0].0.part_count() {
            row.clear();
            for &(ty, ref parts) in &columns {
                row.push(Scalar { ty, parts: Parts::from_slice(&parts[lane * ty.part_count()..][..ty.part_count()]) });
            }
            let result = self.legalise(|legaliser| {
                operation(legaliser, &row).inspect(|result| legaliser.mark_lane(lane, result.value()))
            });
            results.extend_from_slice(&result.map_err(|error| error.at(at))?.parts);
            self.spend(0)?;
        }
        Ok(self.gather(ty, &results))
    }
}
