//! Taking vectors and aggregates apart and putting them together, which mostly just renames parts.

use rvjit_abi::XLEN;

use super::Reader;
use super::lexer::invalid;
use super::memory::Address;
use super::operand::Operand;
use super::types::{Kind, Ty};
use crate::Result;
use crate::ir::{Condition, Flags, Op};
use crate::legalise::{Scalar, ScalarType};

impl Reader<'_> {
    /// Reads `extractvalue` or `insertvalue`.
    pub(super) fn member(&mut self, inserts: bool, at: u32) -> Result<Operand> {
        self.bracket(b'(')?;
        let whole = self.operand()?;
        let mut parts = self.parts_of(whole)?;
        self.lexer.expect(b',')?;
        let inserted = inserts.then(|| self.operand()).transpose()?;
        if inserts {
            self.lexer.expect(b',')?;
        }
        let (mut ty, mut first) = (whole.ty, 0);
        loop {
            let (at, index) = (self.lexer.at(), self.lexer.unsigned()?);
            let member = self.types.member(ty, index).ok_or_else(|| self.no_member(at, ty, index))?;
            (ty, first) = (member.ty, first + member.part as usize);
            if !self.comma() {
                break;
            }
        }
        self.bracket(b')')?;
        let member = &mut parts[first..][..self.types.layout(ty, at)?.parts as usize];
        match inserted {
            None => Ok(self.gather(ty, member)),
            Some(inserted) if inserted.ty != ty => Err(self.wrong_type(at, self.types.show(ty), inserted.ty)),
            Some(inserted) => {
                member.copy_from_slice(&self.parts_of(inserted)?);
                Ok(self.gather(whole.ty, &parts))
            }
        }
    }

    #[cold]
    pub(super) fn no_member(&self, at: u32, ty: Ty, index: impl std::fmt::Display) -> crate::Error {
        invalid(at, format_args!("{} has no member {index}", self.types.show(ty)))
    }

    /// Takes a vector and the comma after it, and gives the type of its lanes too.
    fn vector(&mut self) -> Result<(Operand, Ty)> {
        let (at, vector) = (self.lexer.at(), self.operand()?);
        let Kind::Vector(lane, _) = *self.types.kind(vector.ty) else {
            return Err(self.wrong_type(at, "a vector", vector.ty));
        };
        self.lexer.expect(b',')?;
        Ok((vector, lane))
    }

    /// Reads `extractelement` or `insertelement`.
    pub(super) fn lane(&mut self, inserts: bool, at: u32) -> Result<Operand> {
        self.bracket(b'(')?;
        let (vector, lane_type) = self.vector()?;
        let mut lanes = self.lanes(vector, at)?;
        let mut chosen = lanes[0].clone();
        if inserts {
            let inserted = self.operand_as(lane_type)?;
            chosen = self.lanes(inserted, at)?.remove(0);
            self.lexer.expect(b',')?;
        }
        let index = self.operand()?;
        self.bracket(b')')?;
        self.require_numbers(index.ty, false, at)?;
        let index = self.lanes(index, at)?.remove(0);
        self.legalise(|legaliser| {
            let known = legaliser.cursor.function.constant(index.value()).map(|bits| index.ty.part().unsigned(bits));
            let index = if known.is_some() { index } else { legaliser.resize(Op::ZExt, XLEN, &index) };
            for (place, lane) in (0..).zip(&mut lanes) {
                let (target, source) = if inserts { (lane, &chosen) } else { (&mut chosen, &*lane) };
                if known == Some(place) {
                    *target = source.clone();
                } else if known.is_none() {
                    let here = legaliser.compare_with(Condition::Eq, &index, place.into());
                    *target = legaliser.select(here, source, target);
                }
            }
        });
        Ok(if inserts { self.gather_lanes(vector.ty, lanes) } else { self.gather(lane_type, &chosen.parts) })
    }

    /// Reads the rest of a `getelementptr` whose base or next index is a vector; `pending` is the type of that index.
    #[cold]
    pub(super) fn lane_addresses(
        &mut self,
        base: Operand,
        target: (Ty, bool),
        mut pending: Option<Ty>,
        at: u32,
    ) -> Result<Operand> {
        if self.types.lanes(base.ty).is_none_or(|(lane, _)| lane != ScalarType::Pointer) {
            return Err(self.wrong_type(at, "a pointer", base.ty));
        }
        let ty = self.types.with_lanes(pending.unwrap_or(base.ty), Ty::PTR);
        let mut columns = vec![(self.lanes(base, at)?, at)];
        while pending.is_some() || self.comma() {
            let at = self.lexer.at();
            let index = if let Some(ty) = pending.take() { self.value(ty)? } else { self.operand()? };
            self.require_numbers(index.ty, false, at)?;
            if ![ty, Ty::PTR].contains(&self.types.with_lanes(index.ty, Ty::PTR)) {
                return Err(self.wrong_type(at, "an integer, or one for each lane", index.ty));
            }
            columns.push((self.lanes(index, at)?, at));
        }
        self.bracket(b')')?;
        let mut parts = Vec::new();
        for lane in 0..self.value_layout(ty, at)?.parts as usize {
            // A scalar serves every lane.
            let pick = |lanes: &[Scalar]| lanes[lane % lanes.len()].clone();
            let mut address = Address { base: pick(&columns[0].0).value(), offset: 0, flags: Flags::empty() };
            let mut target = target;
            for (lanes, at) in &columns[1..] {
                let index = pick(lanes);
                let constant = index.ty.core().and_then(|ty| Some(ty.signed(self.function.constant(index.value())?)));
                let index = constant.ok_or_else(|| self.legalise(|it| it.resize(Op::SExt, XLEN, &index).value()));
                target = (self.descend(&mut address, target, index, *at)?, false);
                self.spend(0)?;
            }
            parts.push(self.finish_address(address).value);
        }
        Ok(self.gather(ty, &parts))
    }

    pub(super) fn shuffle(&mut self, at: u32) -> Result<Operand> {
        self.bracket(b'(')?;
        let (first, lane_type) = self.vector()?;
        let second = self.operand_as(first.ty)?;
        self.lexer.expect(b',')?;
        let (mask_at, mask) = (self.lexer.at(), self.operand()?);
        self.bracket(b')')?;
        let Kind::Vector(Ty::I32, count) = *self.types.kind(mask.ty) else {
            return Err(self.wrong_type(mask_at, "a vector of `i32`", mask.ty));
        };
        let ty = self.types.intern(Kind::Vector(lane_type, count));
        self.value_layout(ty, at)?;
        let (lanes, mask) = ([self.lanes(first, at)?, self.lanes(second, at)?].concat(), self.parts_of(mask)?);
        let pick = |&index| lanes.get(usize::try_from(self.function.constant(index)?).ok()?).cloned();
        let picked: Option<Vec<_>> = mask.iter().map(pick).collect();
        let picked = picked.ok_or_else(|| invalid(mask_at, "a mask must hold constants that number the lanes"))?;
        Ok(self.gather_lanes(ty, picked))
    }
}
