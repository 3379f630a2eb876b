//! Rules for loads and stores. A load waits for its first use, but never passes a store in either direction.

use super::super::carried::CARRIES;
use super::super::memory::{Access, Address};
use super::super::program::{Input, Phase, Register, Step};
use super::{Key, Selector, Verdict};
use crate::machine::VectorOp::{self, *};

const STORES: [VectorOp; 3] = [Store, StoreStrided, Scatter];

impl Selector<'_> {
    /// The step for an access and the other fields of its record, but for what it moves.
    fn access(&mut self, access: &Access, [unit, strided, indexed]: [VectorOp; 3]) -> Verdict<Step> {
        let fields = access.fields().len() as u32;
        let step = match access.fields().next().map_or(access.address, |first| self.body.accesses[first].address) {
            Address::Strided { start, step: stride, .. } => {
                let step = Step::with_input(unit, 0, Input::Scalar(self.cursor(start, stride)));
                let is_dense = self.graph.as_constant(stride) == Some((fields * access.ty.bytes()).into());
                if is_dense { step } else { Step { op: strided, stride, ..step } }
            }
            Address::Indexed { base, offset } => {
                // Narrow offsets are taken as unsigned.
                let facts = self.graph.facts(offset);
                let offsets = self.vector(offset, if facts.range.low < 0 { u64::BITS } else { facts.full_width() })?;
                Step::new(indexed, access.ty.bits(), offsets, Input::Scalar(base))
            }
            Address::Fixed(_) => unreachable!("such an access is made outside the loop"),
        };
        Ok(Step { fields, mask: self.mask(access.mask)?, ..step })
    }

    pub(super) fn load(&mut self, index: usize) -> Verdict<Register> {
        let (access, bits) = (&self.body.accesses[index], self.body.accesses[index].ty.bits());
        if access.turn > self.barrier {
            return Err(CARRIES);
        }
        let step = self.access(access, [Load, LoadStrided, Gather])?;
        let first = self.define(bits, step);
        for (place, field) in access.fields().enumerate() {
            self.known.insert(Key::Value(self.body.accesses[field].value, bits), first + place);
        }
        Ok(self.known[&Key::Value(access.value, bits)])
    }

    pub(super) fn store(&mut self, index: usize) -> Verdict {
        let (accesses, access) = (&self.body.accesses, &self.body.accesses[index]);
        self.barrier = index;
        for field in access.fields() {
            self.whole(accesses[field].value)?;
        }
        self.access(access, STORES)?;
        for load in accesses.iter().filter(|load| !load.is_store && !load.is_fixed() && load.turn < index) {
            if load.is_needed(self.graph) {
                self.whole(load.value)?;
            }
        }
        self.write(index, Phase::Strip)
    }

    /// Adds a store, whatever it passes.
    pub(super) fn write(&mut self, index: usize, phase: Phase) -> Verdict {
        let (accesses, access) = (&self.body.accesses, &self.body.accesses[index]);
        let (mut data, step) = (self.whole(access.value)?, self.access(access, STORES)?);
        if step.fields > 1 {
            data = self.program.add_registers(access.ty.bits(), step.fields);
            for (place, field) in access.fields().enumerate() {
                let copy = Step::with_input(Move, access.ty.bits(), Input::Vector(self.whole(accesses[field].value)?));
                self.program.add(Phase::Strip, Step { result: data + place, ..copy });
            }
        }
        self.program.add(phase, Step { tied: data, ..step });
        Ok(())
    }
}
