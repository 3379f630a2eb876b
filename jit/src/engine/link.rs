//! Turning a batch of images into one unit: place, resolve, copy, seal, publish.
//!
//! Nothing that another thread can see changes until the code is executable, so a failure leaves no trace.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use rvjit_abi::CONTEXT_SYMBOL;
use smallvec::SmallVec;

use super::memory::{Area, Plan, Unsealed};
use super::resolve::{Bindings, Extras, Known, Needs, Resolver};
use super::thread_local::{Storage, Template, Variable};
use super::unit::{Export, Item, Unit, Visibility, defined_twice};
use super::{Engine, Module, stubs, tools};
use crate::emit::{Image, Import, Linker, Section, Target};
use crate::ir::{self, Attributes, Linkage, Symbol};
use crate::order::Order;
use crate::{Error, Result};

/// One module of a batch.
pub struct Part<'a> {
    pub module: &'a ir::Module,
    pub image: &'a mut Image,
    pub bindings: &'a Bindings,
    /// Finds the parts of the runtime that only text needs.
    pub extras: Extras,
}

/// Where a part lies in its unit.
pub struct Placed {
    /// Of each section, within its area.
    offsets: [usize; Section::ALL.len()],
    /// Its stubs so far, in the room that it has for them in the code area.
    pub stubs: Range<usize>,
    /// Its own thread-local variables.
    pub variables: HashMap<Symbol, Variable>,
}

/// The addresses of a batch's constructors and destructors, by rising priority.
#[derive(Default)]
pub struct Hooks {
    pub constructors: Vec<(u32, usize)>,
    pub destructors: Vec<(u32, usize)>,
}

/// A slot, and the address in the new unit that it is to lead to.
struct Redefinition {
    slot: Arc<Unit>,
    body: usize,
    is_new: bool,
}

impl Redefinition {
    fn name(&self) -> &str {
        &self.slot.exports[0].name
    }
}

/// What a batch defines.
#[derive(Default)]
struct Definitions {
    exports: Vec<Export>,
    /// The common ones, with their sizes.
    commons: Vec<(u32, Export)>,
    redefinitions: Vec<Redefinition>,
}

fn import_of(target: Target) -> Option<Import> {
    if let Target::Import(import) = target { Some(import) } else { None }
}

fn area_of(section: Section) -> Area {
    match section {
        Section::Text => Area::Code,
        Section::ReadOnly | Section::Relocated | Section::ThreadLocal => Area::Constants,
        Section::Data | Section::Zero => Area::Data,
    }
}

impl Placed {
    fn new(part: &Part, plan: &mut Plan) -> Self {
        let offsets = Section::ALL.map(|section| {
            let data = &part.image[section];
            match section {
                // Only its first bytes are kept here, to be copied for each thread.
                Section::ThreadLocal => plan.reserve(Area::Constants, data.bytes.len(), 1),
                _ => plan.reserve(area_of(section), data.size as usize, data.align as usize),
            }
        });
        // An import needs at most one stub, and which ones do depends on where the memory will be.
        let targets = part.image.relocations.iter().map(|relocation| relocation.target);
        let hooks = part.module.constructors.len() + part.module.destructors.len();
        let mut imports = Known::default();
        targets.filter_map(import_of).for_each(|import| _ = imports.insert(import, (0, None)));
        let stubs = plan.reserve(Area::Code, (imports.len() + hooks) * stubs::JUMP_SIZE, 8);
        Self { offsets, stubs: stubs..stubs, variables: HashMap::default() }
    }

    pub fn start(&self, section: Section, memory: &Unsealed) -> usize {
        memory.start(area_of(section)) + self.offsets[section as usize]
    }

    fn find_variables(&mut self, image: &Image, memory: &Unsealed) {
        let data = &image[Section::ThreadLocal];
        let start = (self.start(Section::ThreadLocal, memory), data.bytes.len());
        let mut storage = None;
        for (symbol, extent) in image.symbols.iter_enumerated() {
            if let Some(extent) = extent.filter(|extent| extent.address.section == Section::ThreadLocal) {
                let template = || Template::new(start, data.size as usize, data.align as usize);
                let storage = storage.get_or_insert_with(|| Arc::new(Storage::Module(template()))).clone();
                self.variables.insert(symbol, Variable { storage, offset: extent.address.offset as usize });
            }
        }
    }

    /// The part's own definition of a symbol.
    fn item(&self, part: &Part, symbol: Symbol, memory: &Unsealed) -> Option<Item> {
        let ir::Declarations { symbols, signatures, .. } = &part.module.declarations;
        let at = part.image.symbols[symbol]?.address;
        let address = self.start(at.section, memory) + at.offset as usize;
        let signature = match symbols[symbol].definition {
            ir::Definition::Alias(target, 0) => symbols[target].signature,
            _ => symbols[symbol].signature,
        };
        Some(match (at.section, signature) {
            (Section::ThreadLocal, _) => Item::ThreadLocal(self.variables[&symbol].clone()),
            (_, Some(signature)) => Item::Function(address, signatures[signature].clone()),
            _ => Item::Address(address),
        })
    }
}

impl Engine {
    /// Makes a batch executable. None of its code has run when this returns.
    pub(super) fn link_parts(&self, parts: &mut [Part]) -> Result<(Module, Hooks)> {
        let mut plan = Plan::default();
        let mut places: SmallVec<[Placed; 1]> = parts.iter().map(|part| Placed::new(part, &mut plan)).collect();
        let mut memory = self.0.allowance.allocate(&plan)?;

        let mut definitions = Definitions::default();
        for (index, (part, placed)) in parts.iter().zip(&mut places).enumerate() {
            placed.find_variables(part.image, &memory);
            definitions.add(self, part, placed, &memory).map_err(|error| error.in_module(index))?;
        }
        let Definitions { mut exports, mut commons, mut redefinitions } = definitions;
        // The largest common definition comes first among the weak ones of its name.
        commons.order_by_number(|(size, _)| *size);
        let others = exports.len();
        exports.extend(commons.into_iter().rev().map(|(_, export)| export));
        exports.rotate_left(others);
        redefinitions.order_by(|x, y| x.name().cmp(y.name()));
        keep_strongest(&mut exports, parts)?;

        let (mut needs, mut hooks) = (Needs::default(), Hooks::default());
        for (index, (part, placed)) in parts.iter_mut().zip(&mut places).enumerate() {
            let resolver = Resolver {
                engine: self,
                declarations: &part.module.declarations,
                placed,
                bindings: part.bindings,
                extras: part.extras,
                exports: &exports,
                needs: &mut needs,
                memory: &mut memory,
                known: HashMap::default(),
            };
            fill_in(part, resolver, &mut hooks).map_err(|error| error.in_module(index))?;
        }
        hooks.constructors.order_by_key(|hook| hook.0);
        hooks.destructors.order_by_key(|hook| hook.0);
        self.settle(&mut exports, &redefinitions, &mut needs, parts);

        let wanted = !self.options().tools().is_empty();
        let spans = if wanted { tools::spans_of(parts, &places, &memory) } else { Vec::new() };
        let mut unit = Unit::new(&self.0.names, exports, Some(memory.seal()?));
        if wanted {
            unit.registration = Some(self.announce(spans)?);
        }
        let uses_context =
            |part: &Part| part.module.declarations.symbols.iter().any(|data| &*data.name == CONTEXT_SYMBOL);
        unit.needs_context = self.options().pin_context
            && (parts.iter().any(uses_context) || needs.units.iter().any(|unit| unit.needs_context));
        (unit.dependencies, unit.variables) = (needs.units, needs.variables);
        unit.has_handlers = (needs.has_handlers || !hooks.destructors.is_empty()).into();
        Ok((self.publish(unit, redefinitions, parts)?, hooks))
    }

    /// Leaves the exports as handles should see them.
    fn settle(&self, exports: &mut Vec<Export>, redefinitions: &[Redefinition], needs: &mut Needs, parts: &[Part]) {
        for export in exports.iter_mut().filter(|export| export.visibility == Visibility::Weak) {
            if let Some(winner) = self.find(&export.name) {
                (export.item, export.visibility) = (winner.export().item.clone(), Visibility::Hidden);
                needs.units.push(winner.unit);
            }
        }
        if redefinitions.is_empty() {
            return;
        }
        // A body keeps only the slots that it uses, so that one which uses none is in no cycle with its own.
        let slot_named = |name: &str| {
            redefinitions.binary_search_by_key(&name, Redefinition::name).ok().map(|index| &redefinitions[index].slot)
        };
        exports.retain(|export| slot_named(&export.name).is_none());
        for part in parts {
            for import in part.image.relocations.iter().filter_map(|relocation| import_of(relocation.target)) {
                if let Import::Symbol(symbol) = import {
                    needs.units.extend(slot_named(&part.module.declarations.symbols[symbol].name).cloned());
                }
            }
        }
    }

    fn publish(&self, unit: Unit, redefinitions: Vec<Redefinition>, parts: &[Part]) -> Result<Module> {
        let unit = Arc::new(unit);
        let assign = |each: &Redefinition| {
            each.slot.slot.iter().for_each(|slot| slot.assign(each.body, &unit));
        };
        // A new slot gets its body before anyone can find it, and an old one only once nothing can fail.
        let new = redefinitions.iter().filter(|each| each.is_new);
        new.clone().for_each(assign);
        let published = self.0.names.with(|names| names.publish(new.clone().map(|each| &each.slot).chain([&unit])));
        if let Err(name) = published {
            new.flat_map(|each| &each.slot.slot).for_each(|slot| slot.give_up(&mut Vec::new()));
            return Err(locate(defined_twice(name), name, parts));
        }
        redefinitions.iter().filter(|each| !each.is_new).for_each(assign);
        let slots = redefinitions.into_iter().map(|each| each.slot).collect();
        Ok(Module { unit, slots, engine: self.clone() })
    }
}

impl Definitions {
    fn add(&mut self, engine: &Engine, part: &Part, placed: &Placed, memory: &Unsealed) -> Result<()> {
        for (symbol, data) in part.module.declarations.symbols.iter_enumerated() {
            let visibility = match data.linkage {
                Linkage::Internal => continue,
                Linkage::Weak => Visibility::Weak,
                _ if data.attributes.contains(Attributes::HIDDEN) => Visibility::Hidden,
                _ => Visibility::Strong,
            };
            let Some(mut item) = placed.item(part, symbol, memory) else { continue };
            if let (Linkage::Redefinable, Item::Function(body, signature)) = (data.linkage, &item) {
                let old = engine.find(&data.name).filter(|_| visibility == Visibility::Strong);
                let is_new = old.is_none();
                let slot = match old {
                    Some(old) => {
                        old.slot_for(signature).map(|_| old.unit.clone()).map_err(|error| error.at(data.origin))
                    }
                    None => engine.new_slot(data.name.clone(), signature.clone(), visibility, None),
                }?;
                let body = *body;
                item = slot.exports[0].item.clone();
                self.redefinitions.push(Redefinition { slot, body, is_new });
            }
            let export = Export { name: data.name.clone(), item, visibility };
            match part.image.symbols[symbol].filter(|_| data.attributes.contains(Attributes::COMMON)) {
                Some(extent) => self.commons.push((extent.size, export)),
                None => self.exports.push(export),
            }
        }
        Ok(())
    }
}

/// Sorts the exports, and leaves of each name the strong definition or else the first.
fn keep_strongest(exports: &mut Vec<Export>, parts: &[Part]) -> Result<()> {
    let is_weak = |export: &Export| export.visibility == Visibility::Weak;
    exports.order_by(|x, y| x.name.cmp(&y.name).then(is_weak(x).cmp(&is_weak(y))));
    if let Some([_, second]) = exports.array_windows().find(|[x, y]| x.name == y.name && !is_weak(y)) {
        return Err(locate(defined_twice(&second.name), &second.name, parts));
    }
    exports.dedup_by(|x, y| x.name == y.name);
    Ok(())
}

/// Points an error at the last definition of a name.
fn locate(error: Error, name: &str, parts: &[Part]) -> Error {
    let definition = parts.iter().enumerate().rev().find_map(|(index, part)| {
        let mut symbols = part.module.declarations.symbols.iter().zip(&part.image.symbols);
        symbols.find(|(data, extent)| *data.name == *name && extent.is_some()).map(|(data, _)| (index, data.origin))
    });
    definition.into_iter().fold(error, |error, (index, origin)| error.in_module(index).at(origin))
}

/// Relocates a part and copies it to its place.
fn fill_in(part: &mut Part, mut resolver: Resolver, hooks: &mut Hooks) -> Result<()> {
    part.image.relocate(&mut resolver)?;
    let lists =
        [(&part.module.constructors, &mut hooks.constructors), (&part.module.destructors, &mut hooks.destructors)];
    for (list, addresses) in lists {
        for &(priority, symbol) in list {
            let own = resolver.placed.item(part, symbol, resolver.memory);
            let own = own.filter(|_| part.module.declarations.symbols[symbol].linkage != Linkage::Weak);
            let address = match own.and_then(|item| item.address()) {
                Some(address) => address,
                None => resolver.address(Import::Symbol(symbol))? as usize,
            };
            addresses.extend((address != 0).then_some((priority, address)));
        }
    }
    for (section, offset) in Section::ALL.into_iter().zip(resolver.placed.offsets) {
        let bytes = &part.image[section].bytes;
        resolver.memory.bytes(area_of(section))[offset..][..bytes.len()].copy_from_slice(bytes);
    }
    Ok(())
}
