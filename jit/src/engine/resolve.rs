//! What each name in a batch of modules means, and the stubs that calls need to get there.
//!
//! A name is looked for in the batch, then in the engine, then in the system. A weak definition yields to the
//! engine's. Only names that compiled code or data really refer to are looked for at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::Engine;
use super::link::Placed;
use super::memory::{Area, Unsealed};
use super::thread_local::Variable;
use super::unit::{Definition, Export, Item, Unit, Visibility};
use super::{stubs, system};
use crate::emit::{Import, Linker, Section};
use crate::ir::{Attributes, Declarations, Linkage, Symbol, SymbolData};
use crate::{Error, ErrorKind, Result};

/// Symbols that the builder has tied to a definition, whatever their names.
pub type Bindings = BTreeMap<Symbol, Definition>;

/// The address of each import that has been asked for, and of its stub if it has one.
pub type Known = HashMap<Import, (u64, Option<u64>)>;

pub type Extras = fn(&str) -> Option<*const ()>;

/// What the references of a batch have made it depend on.
#[derive(Default)]
pub struct Needs {
    pub units: Vec<Arc<Unit>>,
    pub variables: Vec<Variable>,
    pub has_handlers: bool,
    /// Each function that registers handlers, and the stub that is its address in the whole batch.
    registrars: Vec<(usize, usize)>,
}

/// Resolves the imports of one module.
pub struct Resolver<'a> {
    pub engine: &'a Engine,
    pub declarations: &'a Declarations,
    pub placed: &'a mut Placed,
    pub bindings: &'a Bindings,
    pub extras: Extras,
    /// Those of the whole batch, sorted by name.
    pub exports: &'a [Export],
    pub needs: &'a mut Needs,
    pub memory: &'a mut Unsealed,
    pub known: Known,
}

impl Resolver<'_> {
    fn item(&mut self, symbol: Symbol) -> Result<Item> {
        let data = &self.declarations.symbols[symbol];
        if let Some(definition) = self.bindings.get(&symbol) {
            return self.depend_on(definition.clone(), data);
        }
        let in_batch = self.exports.binary_search_by(|export| export.name.cmp(&data.name));
        let in_batch = in_batch.ok().map(|index| &self.exports[index]);
        if let Some(export) = in_batch.filter(|export| export.visibility != Visibility::Weak) {
            return Ok(export.item.clone());
        }
        if let Some(definition) = self.engine.find(&data.name) {
            return self.depend_on(definition, data);
        }
        in_batch.map_or_else(|| self.system_item(data), |export| Ok(export.item.clone()))
    }

    fn depend_on(&mut self, definition: Definition, data: &SymbolData) -> Result<Item> {
        let (item, unit) = (definition.export().item.clone(), definition.unit);
        if !Arc::ptr_eq(&unit.names, &self.engine.0.names) {
            return Err(link_error(data, "belongs to another engine"));
        }
        // C lets one module misdeclare another's function, but the host and slots state their types to be held to.
        if let Some((declared, defined)) = data.signature.zip(item.signature())
            && (unit.memory.is_none() || unit.slot.is_some())
            && !self.declarations.signatures[declared].has_types_of(defined)
        {
            let declared = &self.declarations.signatures[declared];
            return Err(link_error(data, &format!("is declared as {declared} but defined as {defined}")));
        }
        self.needs.units.push(unit);
        Ok(item)
    }

    fn system_item(&mut self, data: &SymbolData) -> Result<Item> {
        let handle = self.memory.start(Area::Code);
        if &*data.name == system::HANDLE {
            self.needs.has_handlers = true;
            return Ok(Item::Address(handle));
        }
        if let Some(registrar) = system::registrar(&data.name) {
            self.needs.has_handlers = true;
            if let Some(&(_, stub)) = self.needs.registrars.iter().find(|known| known.0 == registrar) {
                return Ok(Item::Address(stub));
            }
            let stub = self.add_stub(registrar as u64, Some(handle as u64)) as usize;
            self.needs.registrars.push((registrar, stub));
            return Ok(Item::Address(stub));
        }
        if let Some(address) = (self.extras)(&data.name) {
            return Ok(Item::Address(address as usize));
        }
        let libraries = self.engine.0.names.with(|names| names.libraries.clone());
        let is_thread_local = data.attributes.contains(Attributes::THREAD_LOCAL);
        match system::find(&data.name, &libraries).map_err(|error| error.at(data.origin))? {
            Some(address) if is_thread_local => {
                Ok(Variable::in_library(address).map_or(Item::Address(address), Item::ThreadLocal))
            }
            Some(address) => Ok(Item::Address(address)),
            None if data.linkage == Linkage::Weak && !is_thread_local => Ok(Item::Address(0)),
            None => Err(Error::new(ErrorKind::Link, format_args!("unresolved symbol {:?}", data.name)).at(data.origin)),
        }
    }

    fn add_stub(&mut self, target: u64, fourth_argument: Option<u64>) -> u64 {
        let (offset, stub) = (self.placed.stubs.end, stubs::jump(target, fourth_argument));
        self.placed.stubs.end += stub.len();
        self.memory.bytes(Area::Code)[offset..self.placed.stubs.end].copy_from_slice(&stub);
        (self.memory.start(Area::Code) + offset) as u64
    }
}

fn link_error(data: &SymbolData, complaint: &str) -> Error {
    Error::new(ErrorKind::Link, format_args!("{:?} {complaint}", data.name)).at(data.origin)
}

impl Linker for Resolver<'_> {
    fn section(&self, section: Section) -> u64 {
        self.placed.start(section, self.memory) as u64
    }

    fn address(&mut self, import: Import) -> Result<u64> {
        if let Some(&(address, _)) = self.known.get(&import) {
            return Ok(address);
        }
        let address = match import {
            Import::Helper(helper) => system::helper(helper),
            Import::Symbol(symbol) => self.item(symbol)?.address().ok_or_else(|| {
                link_error(&self.declarations.symbols[symbol], "is thread-local, but is not declared so")
            })?,
        };
        self.known.insert(import, (address as u64, None));
        Ok(address as u64)
    }

    fn callee(&mut self, import: Import, from: u64) -> Result<u64> {
        const REACH: u64 = (1 << 31) - (1 << 12);
        let address = self.address(import)?;
        if address.abs_diff(from) < REACH {
            return Ok(address);
        }
        let stub = self.known[&import].1.unwrap_or_else(|| self.add_stub(address, None));
        self.known.insert(import, (address, Some(stub)));
        Ok(stub)
    }

    fn tls_index(&mut self, symbol: Symbol) -> Result<[u64; 2]> {
        let data = &self.declarations.symbols[symbol];
        let own = self.placed.variables.get(&symbol).filter(|_| data.is_final());
        let Item::ThreadLocal(variable) =
            own.cloned().map_or_else(|| self.item(symbol), |own| Ok(Item::ThreadLocal(own)))?
        else {
            return Err(link_error(data, "is declared thread-local, but is not"));
        };
        let index = variable.index();
        self.needs.variables.push(variable);
        Ok(index)
    }
}
