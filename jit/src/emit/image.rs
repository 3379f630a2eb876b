//! A module's code and data, laid out in sections.
//!
//! Whatever is known from the layout alone is filled in here. A reference to a final symbol becomes one to its
//! section, so that only imports are left to be found by name.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use index_vec::IndexVec;
use rvjit_abi::WORD;
use rvjit_rt::canary::{Routine, Routines};

use super::calls::Calls;
use super::relocation::{add, patch_pair};
use super::{
    Address, Code, Extent, Import, Reference, ReferenceKind, Relocation, RelocationKind, Section, SectionData, Target,
};
use crate::frame::Unwind;
use crate::ir::{Declarations, Definition, Line, Linkage, Pointer, Symbol};
use crate::machine::{Helper, Operand, Place};
use crate::{Error, ErrorKind, Result};

/// The most bytes of code and data in a module, all of which its code must reach with `auipc`.
const MAX_IMAGE: u64 = 2000 << 20;

/// What an image is laid out for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Destination {
    #[default]
    Memory,
    Object,
}

/// A module as bytes. It is made by [`begin`](Self::begin), [`add`](Self::add) and [`finish`](Self::finish).
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Image {
    pub sections: [SectionData; Section::ALL.len()],
    /// `None` for an external symbol, or a function that was not added.
    pub symbols: IndexVec<Symbol, Option<Extent>>,
    pub relocations: Vec<Relocation>,
    /// The canaries' secrets, which are only masks until the image is loaded.
    pub secrets: Option<Extent>,
    /// The routines that canaries share.
    pub routines: Option<Extent>,
    /// Of each function whose code came with one, in the order of their addresses.
    pub unwinds: Vec<(Symbol, Unwind)>,
    /// The offset in the text at which each line's run of code starts, in order.
    pub lines: Vec<(u32, Line)>,

    #[cfg_attr(feature = "save", serde(skip))]
    destination: Destination,
    #[cfg_attr(feature = "save", serde(skip))]
    pub(super) calls: Calls,
    /// Those that wait for the data's layout, with offsets in the text and secrets numbered through the module.
    #[cfg_attr(feature = "save", serde(skip))]
    pub(super) references: Vec<Reference>,
    #[cfg_attr(feature = "save", serde(skip))]
    masks: Vec<u64>,
    /// The offset in `Section::Relocated` of each `Place::Got` and `Place::TlsIndex`.
    #[cfg_attr(feature = "save", serde(skip))]
    entries: HashMap<Operand, u32>,
}

/// An address as a relocation gives it.
type Location = (Target, i64);

impl From<Address> for Location {
    fn from(address: Address) -> Self {
        (Target::Section(address.section), address.offset.into())
    }
}

impl Image {
    /// Empties it and keeps its memory.
    pub fn begin(&mut self, destination: Destination) {
        for section in &mut self.sections {
            section.bytes.clear();
            (section.size, section.align) = (0, 1);
        }
        (self.destination, self.secrets, self.routines) = (destination, None, None);
        self.symbols.clear();
        self.relocations.clear();
        self.unwinds.clear();
        self.lines.clear();
        self.calls.waiting.clear();
        self.calls.veneers.clear();
        self.references.clear();
        self.masks.clear();
        self.entries.clear();
    }

    /// Places a function after the last.
    pub fn add(&mut self, code: &Code) -> Result<()> {
        let literals = u64::from(WORD) * (code.words.len() + code.targets.len()) as u64;
        self.check_room(u64::from(code.align) + code.bytes.len() as u64 + literals)?;
        self.make_way_for(code);
        let size = code.bytes.len() as u32;
        let start = self[Section::Text].append(&code.bytes, size, code.align.max(2));
        let text = |offset: u32| Address { section: Section::Text, offset: start + offset };
        self.define(code.symbol, Extent { address: text(0), size });
        self.unwinds.extend(code.unwind.as_deref().map(|unwind| (code.symbol, unwind.clone())));
        self.lines.extend(code.lines.iter().map(|&(offset, line)| (start + offset, line)));
        for &(label, offset) in &code.labels {
            self.define(label, Extent { address: text(offset), size: 0 });
        }

        let words = self.add_words(Section::ReadOnly, &code.words);
        let tables = self.add_addresses(code.targets.iter().map(|&target| text(target).into()));
        for &Reference { offset, kind, place, addend } in &code.references {
            let at = text(offset);
            let nth = |first: Address, index: u32| Address { offset: first.offset + index * WORD, ..first }.into();
            match place {
                Place::Symbol(callee) if kind == ReferenceKind::Near => {
                    if !self.settle(at.offset, callee, false) {
                        self.calls.waiting.push((at.offset, callee));
                    }
                }
                Place::Literal(index) => self.relate(at, RelocationKind::Pair, nth(words, index), addend.into()),
                Place::Table(index) => self.relate(at, RelocationKind::Pair, nth(tables, index), addend.into()),
                Place::Secret(index) => {
                    let place = Place::Secret(self.masks.len() as u32 + index);
                    self.references.push(Reference { offset: at.offset, kind, place, addend });
                }
                _ => self.references.push(Reference { offset: at.offset, kind, place, addend }),
            }
        }
        self.masks.extend_from_slice(&code.secrets);
        Ok(())
    }

    /// Lays out the data, and fills in what can be.
    pub fn finish(&mut self, declarations: &Declarations) -> Result<()> {
        self.settle_calls(usize::MAX);
        self.symbols.resize(declarations.symbols.len(), None);
        self.place_data(declarations)?;
        self.place_names(declarations);
        self.place_canary_support(declarations)?;
        for index in 0..self.references.len() {
            self.resolve(self.references[index], declarations)?;
        }
        for (symbol, data) in declarations.symbols.iter_enumerated() {
            if let (Definition::Data(data), Some(extent)) = (&data.definition, self.symbols[symbol]) {
                data.pointers.iter().try_for_each(|pointer| self.point(extent.address, pointer, declarations))?;
            }
        }
        self.check_room(0)
    }

    /// Where an object file's constructor for its secrets is.
    #[cfg(feature = "object")]
    pub fn seed_routine(&self) -> Option<Address> {
        self.routine(Routine::Seed)
    }

    fn routine(&self, routine: Routine) -> Option<Address> {
        let start = self.routines?.address;
        Some(Address { offset: start.offset + Routines::get().entry(routine), ..start })
    }

    fn check_room(&self, more: u64) -> Result<()> {
        let size: u64 = self.sections.iter().map(|section| u64::from(section.size)).sum();
        if size.saturating_add(more) > MAX_IMAGE {
            let message = format!("the module's code and data are past the limit of {} MiB", MAX_IMAGE >> 20);
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }

    fn define(&mut self, symbol: Symbol, extent: Extent) {
        self.symbols.resize(self.symbols.len().max(symbol.index() + 1), None);
        self.symbols[symbol] = Some(extent);
    }

    fn end_of(&self, section: Section) -> Address {
        Address { section, offset: self[section].size.next_multiple_of(WORD) }
    }

    fn add_words(&mut self, section: Section, words: &[u64]) -> Address {
        let start = self.end_of(section);
        for word in words {
            self[section].append(&word.to_le_bytes(), WORD, WORD);
        }
        start
    }

    fn add_addresses(&mut self, locations: impl IntoIterator<Item = Location>) -> Address {
        let start = self.end_of(Section::Relocated);
        for location in locations {
            let at = self.add_words(Section::Relocated, &[0]);
            self.relate(at, RelocationKind::Absolute, location, 0);
        }
        start
    }

    fn relate(&mut self, at: Address, kind: RelocationKind, (target, offset): Location, addend: i64) {
        self.relocations.push(Relocation { at, kind, target, addend: offset.wrapping_add(addend) });
    }

    fn place_data(&mut self, declarations: &Declarations) -> Result<()> {
        for (symbol, declared) in declarations.symbols.iter_enumerated() {
            let Definition::Data(data) = &declared.definition else { continue };
            self.check_room(data.size.saturating_add(data.align.into())).map_err(|error| error.at(declared.origin))?;
            let (section, size) = (Section::of(data, declared.attributes), data.size as u32);
            let bytes = if section == Section::Zero { &[][..] } else { &data.bytes };
            // Even an empty datum has an address of its own.
            let offset = self[section].append(bytes, size.max(1), data.align.max(1));
            self.symbols[symbol] = Some(Extent { address: Address { section, offset }, size });
        }
        Ok(())
    }

    /// Places aliases, and the labels that no edge has.
    fn place_names(&mut self, declarations: &Declarations) {
        for (symbol, target, offset) in other_names(declarations) {
            if self.symbols[symbol].is_none() {
                self.symbols[symbol] = self.symbols[target].map(|Extent { address, size }| Extent {
                    address: Address { offset: address.offset.wrapping_add(offset as u32), ..address },
                    size: if offset == 0 { size } else { 0 },
                });
            }
        }
    }

    fn place_canary_support(&mut self, declarations: &Declarations) -> Result<()> {
        if self.masks.is_empty() {
            return Ok(());
        }
        // An object's constructor writes its secrets. Otherwise nothing can.
        let section = if self.destination == Destination::Object { Section::Data } else { Section::Relocated };
        let masks = std::mem::take(&mut self.masks);
        let (start, size) = (self.add_words(section, &masks), masks.len() as u32 * WORD);
        self.masks = masks;
        self.secrets = Some(Extent { address: start, size });

        let handler = self.locate_helper(Helper::CanaryHandler, declarations)?;
        let abort = self.locate_helper(Helper::Abort, declarations)?;
        let links = self.add_addresses([handler, abort, start.into(), self.end_of(section).into()]);
        let bytes = &Routines::get().bytes;
        let offset = self[Section::Text].append(bytes, bytes.len() as u32, Routines::ALIGNMENT);
        let address = Address { section: Section::Text, offset };
        self.routines = Some(Extent { address, size: bytes.len() as u32 });
        self.relate(address, RelocationKind::Pair, links.into(), 0);
        Ok(())
    }

    fn locate(&self, symbol: Symbol, declarations: &Declarations) -> Result<Location> {
        let declared = &declarations.symbols[symbol];
        match self.symbols[symbol] {
            _ if !declared.is_final() => Ok((Target::Import(Import::Symbol(symbol)), 0)),
            Some(extent) => Ok(extent.address.into()),
            None => {
                let message = format!("{:?} is used but has no code or data", declared.name);
                Err(Error::new(ErrorKind::Link, message).at(declared.origin))
            }
        }
    }

    /// A helper is the module's symbol of that name, unless that is the module's own affair.
    fn locate_helper(&self, helper: Helper, declarations: &Declarations) -> Result<Location> {
        match declarations.find(helper.name()) {
            Some(symbol) if declarations.symbols[symbol].linkage != Linkage::Internal => {
                self.locate(symbol, declarations)
            }
            _ => Ok((Target::Import(Import::Helper(helper)), 0)),
        }
    }

    fn resolve(&mut self, reference: Reference, declarations: &Declarations) -> Result<()> {
        let Reference { offset, kind, place, addend } = reference;
        let mut kind = if kind == ReferenceKind::Call { RelocationKind::Call } else { RelocationKind::Pair };
        let canaries = "a function with canaries has secrets";
        let location = match place {
            Place::Symbol(symbol) => self.locate(symbol, declarations)?,
            Place::Helper(helper) => self.locate_helper(helper, declarations)?,
            Place::TlsIndex(symbol) if self.destination == Destination::Object => {
                kind = RelocationKind::TlsIndex;
                (Target::Import(Import::Symbol(symbol)), 0)
            }
            Place::Got(symbol) | Place::TlsIndex(symbol) => self.entry(place, symbol, declarations)?.into(),
            Place::Secret(index) => {
                let first = self.secrets.expect(canaries).address;
                Address { offset: first.offset + index * WORD, ..first }.into()
            }
            Place::Routine(routine) => self.routine(routine).expect(canaries).into(),
            _ => unreachable!("the place is resolved earlier"),
        };
        if let (Target::Section(Section::Text), target) = location {
            return patch_pair(self[Section::Text].edit(offset, 8), target + i64::from(addend) - i64::from(offset));
        }
        self.relate(Address { section: Section::Text, offset }, kind, location, addend.into());
        Ok(())
    }

    /// The one word or pair of words that a `Place::Got` or `Place::TlsIndex` stands for.
    fn entry(&mut self, place: Place, symbol: Symbol, declarations: &Declarations) -> Result<Address> {
        if let Some(&offset) = self.entries.get(&place.into()) {
            return Ok(Address { section: Section::Relocated, offset });
        }
        let entry = if place == Place::Got(symbol) {
            self.add_addresses([self.locate(symbol, declarations)?])
        } else {
            let at = self.add_words(Section::Relocated, &[0, 0]);
            self.relate(at, RelocationKind::TlsIndex, (Target::Import(Import::Symbol(symbol)), 0), 0);
            at
        };
        self.entries.insert(place.into(), entry.offset);
        Ok(entry)
    }

    fn point(&mut self, datum: Address, pointer: &Pointer, declarations: &Declarations) -> Result<()> {
        let &Pointer { offset, target, addend, relative_to, bytes } = pointer;
        let at = Address { offset: datum.offset + offset as u32, ..datum };
        let target = self.locate(target, declarations)?;
        let base = relative_to.map(|base| self.locate(base, declarations)).transpose()?;
        let field = self[at.section].edit(at.offset, bytes.into());
        field.fill(0);
        match base {
            None => self.relate(at, RelocationKind::Absolute, target, addend),
            Some(base) if base.0 == target.0 => add(field, (target.1 - base.1).wrapping_add(addend) as u64),
            Some(base) => {
                self.relate(at, RelocationKind::Add(bytes), target, addend);
                self.relate(at, RelocationKind::Subtract(bytes), base, 0);
            }
        }
        Ok(())
    }
}

/// Each label with its function, and then each alias with its target and offset.
pub(super) fn other_names(declarations: &Declarations) -> Vec<(Symbol, Symbol, i64)> {
    let definitions = || declarations.symbols.iter_enumerated().map(|(symbol, data)| (symbol, &data.definition));
    let mut functions = None;
    let labels = definitions().filter_map(|(symbol, definition)| {
        let Definition::Label(function) = definition else { return None };
        let functions = functions.get_or_insert_with(|| {
            let mut functions = vec![None; declarations.symbols.len()];
            for (symbol, definition) in definitions() {
                if let Definition::Function(function) = definition {
                    functions[function.index()] = Some(symbol);
                }
            }
            functions
        });
        Some((symbol, (*functions.get(function.index())?)?, 0))
    });
    let aliases = definitions().filter_map(|(symbol, definition)| match *definition {
        Definition::Alias(target, offset) => Some((symbol, target, offset)),
        _ => None,
    });
    labels.chain(aliases).collect()
}

impl Index<Section> for Image {
    type Output = SectionData;

    #[inline]
    fn index(&self, section: Section) -> &SectionData {
        &self.sections[section as usize]
    }
}

impl IndexMut<Section> for Image {
    #[inline]
    fn index_mut(&mut self, section: Section) -> &mut SectionData {
        &mut self.sections[section as usize]
    }
}
