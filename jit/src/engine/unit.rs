//! Who owns code. A unit is all that one call loaded; handles keep it alive, and so do the units that refer to it.
//!
//! A unit refers only to older ones, so counting references frees them all. The exception is a slot, whose body can
//! be newer and can lead back to it: such a cycle is broken by `cycles`, or when the engine goes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::lock::Lock;
use super::memory::{Area, Memory};
use super::slot::Slot;
use super::system::{self, Library};
use super::thread_local::Variable;
use super::tools::Span;
use crate::ir::Signature;
use crate::{Error, ErrorKind, Result};

/// What a name stands for.
#[derive(Clone)]
pub enum Item {
    Function(usize, Signature),
    /// Data, or a function whose signature is not known.
    Address(usize),
    ThreadLocal(Variable),
}

/// How other units can find an export.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Hidden,
    /// By name, until a strong definition comes.
    Weak,
    Strong,
}

#[derive(Clone)]
pub struct Export {
    pub name: Arc<str>,
    pub item: Item,
    pub visibility: Visibility,
}

pub struct Unit {
    /// Sorted by name.
    pub exports: Vec<Export>,
    pub dependencies: Vec<Arc<Unit>>,
    /// The thread-local variables that its code points to.
    pub variables: Vec<Variable>,
    /// Whether it may have left handlers with the C library.
    pub has_handlers: AtomicBool,
    /// Whether its code, or any that it leads to by name, may use the context.
    pub needs_context: bool,
    /// Set if it is nothing but a slot, which is then its one export.
    pub slot: Option<Slot>,
    /// What the tools know of it. It comes before the memory, so that they forget the code before that is used again.
    pub registration: Option<Box<dyn Send + Sync>>,
    /// A definition by the host has none.
    pub memory: Option<Memory>,
    pub names: Arc<Lock<Names>>,
}

/// One export of a unit, which this keeps alive.
#[derive(Clone)]
pub struct Definition {
    pub unit: Arc<Unit>,
    pub index: usize,
}

/// What an engine can link to.
#[derive(Default)]
pub struct Names {
    /// A name keeps nothing alive.
    published: HashMap<Arc<str>, (Weak<Unit>, usize, Visibility)>,
    pub libraries: Vec<Library>,
    /// The functions by address, if the engine was asked to keep them.
    pub spans: BTreeMap<usize, Span>,
}

impl Item {
    pub fn address(&self) -> Option<usize> {
        match self {
            Self::Function(address, _) | Self::Address(address) => Some(*address),
            Self::ThreadLocal(_) => None,
        }
    }

    pub fn signature(&self) -> Option<&Signature> {
        if let Self::Function(_, signature) = self { Some(signature) } else { None }
    }
}

impl Definition {
    pub fn export(&self) -> &Export {
        &self.unit.exports[self.index]
    }

    /// Its slot, if it is a redefinable function that can take a body of this signature.
    pub fn slot_for(&self, body: &Signature) -> Result<&Slot> {
        let Export { name, item, .. } = self.export();
        let message = match self.unit.slot.as_ref().zip(item.signature()) {
            Some((slot, signature)) if signature.can_call(body) && signature.results == body.results => {
                return Ok(slot);
            }
            Some((_, signature)) => format!("{name:?} is a {signature}, and cannot be redefined as a {body}"),
            None => format!("{name:?} is already defined, and is not redefinable"),
        };
        Err(Error::new(ErrorKind::Link, message))
    }
}

impl Names {
    pub fn find(&self, name: &str) -> Option<Definition> {
        let (unit, index, _) = self.published.get(name)?;
        Some(Definition { unit: unit.upgrade()?, index: *index })
    }

    /// Publishes all the visible exports of some units, or else none, and gives a name that is taken.
    pub fn publish<'a>(&mut self, units: impl Iterator<Item = &'a Arc<Unit>> + Clone) -> Result<(), &'a str> {
        let clashes = |export: &&Export| {
            export.visibility == Visibility::Strong && self.holder(&export.name) == Some(Visibility::Strong)
        };
        if let Some(export) = units.clone().flat_map(|unit| &unit.exports).find(clashes) {
            return Err(&export.name);
        }
        for unit in units {
            for (index, Export { name, visibility, .. }) in unit.exports.iter().enumerate() {
                if *visibility == Visibility::Strong || *visibility == Visibility::Weak && self.holder(name).is_none() {
                    self.published.insert(name.clone(), (Arc::downgrade(unit), index, *visibility));
                }
            }
        }
        Ok(())
    }

    /// Takes back the names that lead to a unit.
    pub fn withdraw(&mut self, unit: &Arc<Unit>) {
        for Export { name, .. } in &unit.exports {
            if self.published.get(name).is_some_and(|(holder, ..)| holder.as_ptr() == Arc::as_ptr(unit)) {
                self.published.remove(name);
            }
        }
    }

    /// The visibility of the live definition of a name.
    fn holder(&self, name: &str) -> Option<Visibility> {
        self.published.get(name).filter(|(unit, ..)| unit.strong_count() > 0).map(|&(.., visibility)| visibility)
    }
}

pub fn defined_twice(name: &str) -> Error {
    Error::new(ErrorKind::Link, format_args!("{name:?} is defined twice"))
}

impl Unit {
    pub fn new(names: &Arc<Lock<Names>>, exports: Vec<Export>, memory: Option<Memory>) -> Self {
        let (dependencies, variables, has_handlers, needs_context, slot, registration) = Default::default();
        Self {
            exports,
            dependencies,
            variables,
            has_handlers,
            needs_context,
            slot,
            registration,
            memory,
            names: names.clone(),
        }
    }

    pub fn find(self: &Arc<Self>, name: &str) -> Option<Definition> {
        let index = self.exports.binary_search_by(|export| (*export.name).cmp(name)).ok()?;
        Some(Definition { unit: self.clone(), index })
    }

    /// Runs its destructors and exit handlers, once.
    pub fn finalise(&self) {
        if let Some(memory) = &self.memory
            && self.has_handlers.swap(false, Relaxed)
        {
            // SAFETY: the memory is still here, and whoever loaded it vouched for its handlers.
            unsafe { system::finalise(memory.start(Area::Code)) }
        }
    }

    /// Ends its life but for its memory, and hands over the units that it kept alive.
    fn release(&mut self, kept: &mut Vec<Arc<Unit>>) {
        self.finalise();
        if self.exports.iter().any(|export| export.visibility != Visibility::Hidden) {
            self.names.with(|names| {
                for Export { name, .. } in &self.exports {
                    if names.holder(name).is_none() {
                        names.published.remove(name);
                    }
                }
            });
        }
        self.exports.clear();
        kept.append(&mut self.dependencies);
        self.slot.iter().for_each(|slot| slot.give_up(kept));
    }
}

impl Drop for Unit {
    /// A loop, because a chain of units can be deeper than the stack.
    fn drop(&mut self) {
        let mut kept = Vec::new();
        self.release(&mut kept);
        while let Some(unit) = kept.pop() {
            if let Some(mut unit) = Arc::into_inner(unit) {
                unit.release(&mut kept);
            }
        }
    }
}
