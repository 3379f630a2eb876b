//! Checks an allocation by running it on symbols: wherever the routine reads a virtual register, the code must
//! read a place that holds that register's value on every path. It trusts nothing that the allocator worked out;
//! liveness serves only to forget facts early.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use foldhash::{HashMap, HashSet};
use index_vec::IndexVec;
use rvjit_abi::{CONTEXT_REGISTER, Register, RegisterSet};

use super::{Allocation, Liveness, registers};
use crate::machine::Opcode::*;
use crate::machine::{
    ADDRESS_SCRATCH, ALLOCATION_SCRATCH, Ending, FRAME_SCRATCH, Format, Inst, Label, Move, Operand, Place, Routine,
    SPILL_SCRATCH,
};

/// What a register or spill slot is known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    /// The value of an operand of the routine: virtual, or real where the routine names one.
    Value(Operand),
    /// The result of some instructions that read nothing else, by their hash.
    Constant(u64),
}

#[derive(Clone, PartialEq, Default)]
struct Facts(HashMap<Operand, HashSet<Name>>);

type Verdict<T = ()> = Result<T, String>;

fn built(inst: &Inst, from: Name) -> Name {
    let mut hasher = DefaultHasher::new();
    (inst.op, inst.imm, from).hash(&mut hasher);
    Name::Constant(hasher.finish())
}

impl Facts {
    fn names(&self, place: Operand) -> HashSet<Name> {
        let is_fixed = [Register::ZERO, Register::SP, Register::TP, Register::S0, CONTEXT_REGISTER]
            .map(Operand::of)
            .contains(&place);
        self.0.get(&place).into_iter().flatten().copied().chain(is_fixed.then_some(Name::Value(place))).collect()
    }

    fn set(&mut self, place: Operand, names: HashSet<Name>) {
        if place != Operand::ZERO {
            self.0.insert(place, names);
        }
    }

    fn clobber(&mut self, registers: RegisterSet) {
        registers.for_each(|register| drop(self.0.remove(&register.into())));
    }

    fn retain(&mut self, keep: impl Fn(Operand, &Name) -> bool) {
        self.0.retain(|&place, names| {
            names.retain(|name| keep(place, name));
            !names.is_empty()
        });
    }

    fn meet(&mut self, other: &Self) {
        self.retain(|place, name| other.0.get(&place).is_some_and(|names| names.contains(name)));
    }

    /// Says that each of `registers` holds what the routine means by it.
    fn define_real(&mut self, registers: RegisterSet) {
        self.retain(|_, name| !matches!(name, Name::Value(operand) if operand.as_register().is_some()));
        registers.for_each(|register| self.set(register.into(), HashSet::from_iter([Name::Value(register.into())])));
    }

    /// Runs an instruction that the allocator added.
    fn run(&mut self, inst: &Inst) {
        let is_spill = matches!(inst.rs1.as_place(), Some(Place::Spill(_)));
        let (place, names) = match inst.op {
            Prologue | Epilogue => {
                return self
                    .clobber(RegisterSet::of(&FRAME_SCRATCH) | RegisterSet::of(&[SPILL_SCRATCH, ADDRESS_SCRATCH]));
            }
            Sd | Fsd => (inst.rs1, self.names(inst.rs2)),
            Ld | Fld if is_spill => (inst.rd, self.names(inst.rs1)),
            Addi | FsgnjD | FmvXD if inst.imm == 0 && inst.rs1.as_register().is_some() => {
                (inst.rd, self.names(inst.rs1))
            }
            _ if inst.rs1.as_place().is_some() => (inst.rd, HashSet::from_iter([built(inst, Name::Value(inst.rs1))])),
            _ => {
                let sources = self.names(inst.rs1);
                let constants =
                    sources.iter().filter(|name| matches!(name, Name::Constant(_) | Name::Value(Operand::ZERO)));
                let mut names: HashSet<Name> = constants.map(|&name| built(inst, name)).collect();
                names.extend(sources.into_iter().filter(|_| inst.op == FmvDX));
                (inst.rd, names)
            }
        };
        self.use_address_scratch(inst);
        self.set(place, names);
    }

    fn use_address_scratch(&mut self, inst: &Inst) {
        let has_own_scratch = inst.rd.as_register().is_some_and(|rd| rd != Register::ZERO && !rd.is_float());
        if inst.rs1.as_place().is_some() && !has_own_scratch {
            self.clobber(RegisterSet::of(&[ADDRESS_SCRATCH]));
        }
    }
}

struct Checker<'a> {
    routine: &'a Routine,
    allocation: &'a Allocation,
    liveness: &'a Liveness,
}

/// Gives the first fault found.
pub fn check(routine: &Routine, liveness: &Liveness, allocation: &Allocation) -> Verdict {
    let checker = Checker { routine, allocation, liveness };
    checker.check_frame()?;
    let mut entries: IndexVec<Label, Option<Facts>> = routine.sections.iter().map(|_| None).collect();
    entries[0].insert(Facts::default()).define_real(RegisterSet::CALLER_SAVED);
    let mut pending = BTreeSet::from([Label::new(0)]);
    while let Some(section) = pending.pop_first() {
        let mut facts = entries[section].clone().unwrap_or_default();
        checker.section(section, &mut facts).map_err(|fault| format!("in {section:?}: {fault}"))?;
        for index in routine.sections[section].links.range() {
            let (link, mut facts) = (&routine.links[index], facts.clone());
            allocation.code[allocation.links[index].range()].iter().for_each(|inst| facts.run(inst));
            checker
                .moves(&routine.moves[link.moves.range()], &mut facts)
                .map_err(|fault| format!("on {link:?}: {fault}"))?;
            if !link.returns() {
                checker.forget_dead(&mut facts, routine.start(link.target));
                if let Some(known) = &entries[link.target] {
                    facts.meet(known);
                }
                if entries[link.target].as_ref() != Some(&facts) {
                    entries[link.target] = Some(facts);
                    pending.insert(link.target);
                }
            }
        }
    }
    Ok(())
}

impl Checker<'_> {
    /// Only within the frame may code touch it, or write a register that the frame saves; and it saves them all.
    fn check_frame(&self) -> Verdict {
        let Self { routine, allocation, .. } = self;
        let saved = RegisterSet::CALLEE_SAVED | RegisterSet::of(&[Register::RA]);
        let sections = allocation.sections.iter_enumerated().map(|(section, &code)| (code, allocation.framed[section]));
        let links =
            routine.links.iter().zip(&allocation.links).map(|(link, &code)| (code, allocation.framed[link.source]));
        for (code, mut framed) in sections.chain(links) {
            for inst in &allocation.code[code.range()] {
                framed |= inst.op == Prologue;
                let written = inst.rd.as_register().filter(|&register| saved.contains(register));
                if !framed && (written.is_some() || inst.rs1.is_in_frame()) {
                    return Err(format!("{inst:?} needs the frame"));
                }
                if written.is_some_and(|register| !allocation.needs.written.contains(register)) {
                    return Err(format!("{inst:?} writes a register that is not saved"));
                }
            }
        }
        Ok(())
    }

    fn forget_dead(&self, facts: &mut Facts, point: u32) {
        facts.retain(|place, name| match name {
            Name::Value(operand) => {
                operand.as_virtual().map_or(*operand == Operand::ZERO && place.as_register().is_some(), |index| {
                    self.liveness.is_live(self.liveness.bundles[index].leader as usize, point)
                })
            }
            Name::Constant(_) => place.as_register().is_some(),
        });
    }

    fn name(&self, operand: Operand) -> Name {
        match operand.as_virtual().map(|index| self.routine.recipe(index)) {
            Some(recipe @ [first, ..]) => recipe.iter().fold(Name::Value(first.rs1), |from, inst| built(inst, from)),
            _ => Name::Value(operand),
        }
    }

    fn expect(&self, facts: &Facts, place: Operand, wanted: Operand) -> Verdict {
        if wanted.as_place().is_some() && place == wanted || facts.names(place).contains(&self.name(wanted)) {
            return Ok(());
        }
        Err(format!("{place:?} holds {:?}, not {wanted:?}", facts.names(place)))
    }

    fn section(&self, section: Label, facts: &mut Facts) -> Verdict {
        let (data, all) = (&self.routine.sections[section], self.allocation.sections[section].range());
        let mut start = all.start;
        for position in data.insts.range() {
            let (inst, is_last) = (&self.routine.insts[position], position + 1 == data.insts.range().end);
            let end = if is_last { all.end } else { self.allocation.ends[position] as usize };
            let code = &self.allocation.code[std::mem::replace(&mut start, end)..end];
            let verdict = match inst.op {
                Choose => self.choose(inst, code, facts),
                CompareExchangeW | CompareExchangeD => {
                    facts.clobber(registers::fixed(inst.op) | RegisterSet::of(&[ADDRESS_SCRATCH]));
                    facts.define_real(RegisterSet::of(&[Register::T3]));
                    Ok(())
                }
                _ if matches!(inst.op, Label | Moves) || is_last && data.ending == Ending::Jump => {
                    code.iter().for_each(|inst| facts.run(inst));
                    self.moves(if inst.op == Moves { self.routine.group(inst) } else { &[] }, facts)
                }
                _ => self.instruction(inst, code, facts),
            };
            verdict.map_err(|fault| format!("{inst:?} became {code:?}: {fault}"))?;
        }
        Ok(())
    }

    fn instruction(&self, original: &Inst, code: &[Inst], facts: &mut Facts) -> Verdict {
        // Only the store of its result can follow an instruction.
        let is_spill =
            |inst: &Inst| inst.op.format() == Format::Store && matches!(inst.rs1.as_place(), Some(Place::Spill(_)));
        let at = code
            .iter()
            .rposition(|inst| !is_spill(inst))
            .filter(|&at| code[at].op == original.op)
            .ok_or("it is missing")?;
        code[..at].iter().for_each(|inst| facts.run(inst));
        let inst = &code[at];
        facts.use_address_scratch(inst);
        if inst.rs1.as_place().is_some() && inst.rs1 != original.rs1 {
            let address = built(&Inst { op: Addi, imm: inst.imm - original.imm, ..*inst }, Name::Value(inst.rs1));
            (address == self.name(original.rs1)).then_some(()).ok_or("it has the wrong address")?;
        } else {
            self.expect(facts, inst.rs1, original.rs1)?;
        }
        self.expect(facts, inst.rs2, original.rs2)?;
        if inst.op.format() == Format::Fused {
            self.expect(facts, inst.rs3(), original.rs3())?;
        }
        match inst.op {
            Jalr if inst.rd != Operand::ZERO => facts.define_real(RegisterSet::CALLER_SAVED),
            Allocate | SetStack => facts
                .define_real(RegisterSet::of(&ALLOCATION_SCRATCH) | RegisterSet::of(&[SPILL_SCRATCH, ADDRESS_SCRATCH])),
            _ if original.rd != Operand::ZERO => {
                facts.retain(|_, name| *name != Name::Value(original.rd));
                facts.set(inst.rd, HashSet::from_iter([Name::Value(original.rd)]));
            }
            _ => {}
        }
        code[at + 1..].iter().for_each(|inst| facts.run(inst));
        Ok(())
    }

    /// Gives each destination's name to whatever holds its source, once the code for the moves has run.
    fn moves(&self, moves: &[Move], facts: &mut Facts) -> Verdict {
        let mut renamed = HashMap::<Name, Vec<Name>>::default();
        for step in moves {
            if step.to.as_register().is_some() {
                self.expect(facts, step.to, step.from)?;
            }
            renamed.entry(self.name(step.from)).or_default().push(Name::Value(step.to));
        }
        let redefined: HashSet<Name> = moves.iter().map(|step| Name::Value(step.to)).collect();
        for names in facts.0.values_mut().filter(|_| !moves.is_empty()) {
            let gained: Vec<Name> = names.iter().filter_map(|name| renamed.get(name)).flatten().copied().collect();
            names.retain(|name| !redefined.contains(name));
            names.extend(gained);
        }
        Ok(())
    }

    /// Follows the code of a `Choose` once for each outcome.
    fn choose(&self, original: &Inst, code: &[Inst], facts: &mut Facts) -> Verdict {
        let choice = self.routine.choices[original.imm as usize];
        let [first, second] = [true, false].map(|outcome| -> Verdict<Facts> {
            let (mut facts, mut skipping) = (facts.clone(), None);
            for inst in code {
                match (skipping, inst.op.format()) {
                    _ if inst.op == Label => skipping = skipping.filter(|&label| label != inst.target()),
                    (Some(_), _) => {}
                    (None, Format::Jump) => skipping = Some(inst.target()),
                    (None, Format::Branch) => {
                        self.expect(&facts, inst.rs1, original.rs1)?;
                        self.expect(&facts, inst.rs2, original.rs2)?;
                        skipping = ((inst.op == choice.branch) == outcome).then(|| inst.target());
                    }
                    _ => facts.run(inst),
                }
            }
            self.moves(&[Move { to: original.rd, from: choice.arms[usize::from(!outcome)] }], &mut facts)?;
            Ok(facts)
        });
        *facts = first?;
        facts.meet(&second?);
        Ok(())
    }
}
