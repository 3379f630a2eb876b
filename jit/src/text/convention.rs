//! How values of any type cross a call, exactly as `llc` passes them under LP64D.
//!
//! An aggregate is passed as its scalars and vectors, one after another. Of those, one that needs more than two
//! integer registers goes by reference to a copy, a word for each part. A result of more than two parts is
//! written through a hidden first parameter.

use rvjit_abi::WORD;

use super::Reader;
use super::operand::{Operand, split_lanes};
use super::types::{Member, Ty};
use crate::Result;
use crate::ir::{Access, Extension, Node, Op, Param, Type, Value};
use crate::legalise::{Parts, ScalarType};

const ADDRESS: Param = Param::new(Type::Ptr, Extension::None);

impl Param {
    /// One that is extended only if it is a narrow integer.
    #[inline]
    pub(crate) fn narrow(ty: Type, extension: Extension) -> Self {
        Self::new(ty, if ty < Type::WORD { extension } else { Extension::None })
    }
}

/// What its attributes say about passing a value.
#[derive(Clone, Copy)]
pub struct Passing {
    pub extension: Extension,
    /// Whether the caller passes the address of a copy of the pointee.
    pub copied: bool,
    /// Whether it is `noalias`.
    pub exclusive: bool,
    /// The operand of `byval` or `elementtype`, or `Ty::NONE`.
    pub pointee: Ty,
    pub align: u32,
    /// The bytes that `dereferenceable` promises.
    pub readable: u32,
}

/// A parameter or a result.
#[derive(Clone, Copy)]
pub struct Parameter {
    pub ty: Ty,
    pub passing: Passing,
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub operand: Operand,
    pub passing: Passing,
}

impl Argument {
    pub fn parameter(self) -> Parameter {
        Parameter { ty: self.operand.ty, passing: self.passing }
    }
}

/// How the function being read returns.
#[derive(Clone, Copy)]
pub struct Returned {
    pub result: Parameter,
    /// The hidden parameter, if there is one.
    pub address: Option<Value>,
}

impl Default for Returned {
    fn default() -> Self {
        Self { result: Parameter { ty: Ty::VOID, passing: Passing::default() }, address: None }
    }
}

/// A scalar or a vector within a value.
struct Leaf {
    lane: ScalarType,
    /// Among the parts of the whole value.
    parts: std::ops::Range<usize>,
    by_reference: bool,
}

fn word_access(index: usize) -> Access {
    Access::aligned(Type::WORD, index as i32 * WORD as i32)
}

impl Reader<'_> {
    fn passed_leaves(&mut self, ty: Ty, at: u32) -> Result<Vec<Leaf>> {
        self.value_layout(ty, at)?;
        let leaf = |Member { ty, part, .. }| {
            let (lane, lanes) = self.types.lanes(ty)?;
            let count = lane.part_count() * lanes as usize;
            let by_reference = count > 2 && (!lane.is_float() || lane == ScalarType::Quad);
            Some(Leaf { lane, parts: part as usize..part as usize + count, by_reference })
        };
        Ok(self.types.leaves(ty).into_iter().filter_map(leaf).collect())
    }

    /// Whether a result is written through a hidden parameter.
    #[inline]
    pub(super) fn returns_in_memory(&mut self, ty: Ty, at: u32) -> Result<bool> {
        Ok(ty.core().is_none() && ty != Ty::VOID && self.value_layout(ty, at)?.parts > 2)
    }

    /// Sets `self.signature`. With `fixed`, the function is variadic after that many parameters.
    #[inline]
    pub(super) fn describe(
        &mut self,
        result: Parameter,
        params: impl Iterator<Item = Parameter>,
        fixed: Option<usize>,
        at: u32,
    ) -> Result<()> {
        self.signature.params.clear();
        self.signature.results.clear();
        if self.returns_in_memory(result.ty, at)? {
            self.signature.params.push(ADDRESS);
        } else if result.ty != Ty::VOID {
            self.describe_param(result, at)?;
            self.signature.results.extend(self.signature.params.drain(..));
        }
        self.signature.fixed = fixed.map(|_| self.signature.params.len() as u32);
        for (index, param) in params.enumerate() {
            self.describe_param(param, at)?;
            if fixed.is_some_and(|fixed| index < fixed) {
                self.signature.fixed = Some(self.signature.params.len() as u32);
            }
        }
        Ok(())
    }

    #[inline]
    fn describe_param(&mut self, Parameter { ty, passing }: Parameter, at: u32) -> Result<()> {
        if let Some(core) = ty.core() {
            self.signature.params.push(Param::narrow(core, passing.extension));
            return Ok(());
        }
        for leaf in self.passed_leaves(ty, at)? {
            let params = &mut self.signature.params;
            if leaf.by_reference {
                params.push(ADDRESS);
                continue;
            }
            let first = params.len();
            leaf.parts
                .clone()
                .step_by(leaf.lane.part_count())
                .for_each(|_| params.extend(leaf.lane.params(passing.extension)));
            params[first].starts_pair |= leaf.parts.len() == 2 && leaf.lane.bits() == 8 * WORD && !leaf.lane.is_float();
        }
        Ok(())
    }

    /// Appends to `self.values` what passes an argument or a result.
    #[inline]
    pub(super) fn send(&mut self, Argument { operand, passing }: Argument, at: u32) -> Result<()> {
        if operand.ty.core().is_some() && !(passing.copied && operand.ty == Ty::PTR) {
            self.values.push(operand.value);
            return Ok(());
        }
        if operand.ty == Ty::PTR {
            let layout = self.types.layout(passing.pointee, at)?;
            let copy = self.legalise(|legaliser| legaliser.temporary(layout.size, layout.align.max(passing.align)));
            let size = self.function.add_constant(Type::WORD, layout.size as i64);
            self.cursor().push(Node::bulk(Op::MemCopy, [copy, operand.value, size], [layout.align, passing.align]));
            self.values.push(copy);
            return Ok(());
        }
        let parts = self.parts_of(operand)?;
        for leaf in self.passed_leaves(operand.ty, at)? {
            let parts = &parts[leaf.parts];
            let sent: Parts = self.legalise(|legaliser| {
                if !leaf.by_reference {
                    return split_lanes(leaf.lane, parts)
                        .flat_map(|lane| legaliser.send(&lane, passing.extension))
                        .collect();
                }
                let copy = legaliser.temporary(parts.len() as u64 * u64::from(WORD), 2 * WORD);
                for (index, &part) in parts.iter().enumerate() {
                    legaliser.store(copy, &legaliser.scalar(part), word_access(index));
                }
                [copy][..].into()
            });
            self.values.extend(sent);
        }
        Ok(())
    }

    /// The inverse of [`Self::send`], from the values that are numbered from `next` on. Gives the one after them too.
    #[inline]
    pub(super) fn receive(&mut self, ty: Ty, mut next: Value, at: u32) -> Result<(Operand, Value)> {
        if ty.core().is_some() {
            return Ok((Operand { ty, value: next }, next + 1));
        }
        let mut take = || {
            next += 1;
            next - 1
        };
        let mut parts = Parts::new();
        for leaf in self.passed_leaves(ty, at)? {
            self.legalise(|legaliser| {
                let copy = leaf.by_reference.then(&mut take);
                let arrived = (0..leaf.parts.len()).map(|index| match copy {
                    Some(copy) => legaliser.load(ScalarType::of(leaf.lane.part()), copy, word_access(index)).value(),
                    None => take(),
                });
                let arrived: Parts = arrived.collect();
                parts.extend(
                    split_lanes(leaf.lane, &arrived).flat_map(|lane| legaliser.receive(lane.ty, lane.parts).parts),
                );
            });
        }
        Ok((self.gather(ty, &parts), next))
    }
}
