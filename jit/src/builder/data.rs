//! A module's data, and the symbols that it takes from outside.

use rvjit_abi::{CType, WORD};

use super::emitter::invalid;
use super::module::Work;
use super::value::{Kind, Owner};
use super::{ModuleBuilder, Operand};
use crate::Result;
use crate::ir::{self, Attributes, Definition, Linkage, Symbol};
use crate::order::Order;

/// A named datum. As an operand it is the datum's address, that of the running thread's copy if it is thread-local.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Global {
    pub(super) owner: Owner,
    pub(super) symbol: Symbol,
}

/// The initial contents of a datum.
#[derive(Clone, Debug)]
#[must_use]
pub struct Data {
    contents: ir::Data,
    pointers: Vec<(u64, Operand)>,
    attributes: Attributes,
}

impl Data {
    /// These bytes, aligned to eight.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let contents = ir::Data { size: bytes.len() as u64, align: WORD, bytes, pointers: Vec::new() };
        Self { contents, pointers: Vec::new(), attributes: Attributes::empty() }
    }

    /// A `ty` that is all zeros.
    pub fn zeroed(ty: impl Into<CType>) -> Self {
        let ty = ty.into();
        Self { contents: ir::Data { size: ty.size(), align: ty.align(), ..ir::Data::default() }, ..Self::new([]) }
    }

    /// Aligned to this many bytes, a power of two.
    pub fn aligned(mut self, bytes: u32) -> Self {
        self.contents.align = bytes;
        self
    }

    /// With the address of a [`Global`] or a named [`Callee`](super::Callee) in the eight bytes at `offset`.
    pub fn pointer(mut self, offset: u64, target: impl Into<Operand>) -> Self {
        self.pointers.push((offset, target.into()));
        self
    }

    /// Never written.
    pub fn read_only(self) -> Self {
        Self { attributes: self.attributes | Attributes::READ_ONLY, ..self }
    }

    /// With a copy for each thread.
    pub fn thread_local(self) -> Self {
        Self { attributes: self.attributes | Attributes::THREAD_LOCAL, ..self }
    }
}

/// What can be said of a named function or datum. Without any of the first four it is public: other modules of the
/// engine find it by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attribute {
    /// Only its own module's code sees it.
    Internal,
    /// The host finds it through its module, but it takes no name in the engine.
    Private,
    /// A definition yields to another of its name; an import that finds none is null.
    Weak,
    /// Compiling a function of its name again replaces it, for all its callers.
    Redefinable,
    /// The function is never inlined.
    NeverInline,
    /// The function is inlined wherever that is possible.
    AlwaysInline,
    /// The function is seldom called.
    Cold,
    /// The function never returns.
    NoReturn,
    /// The function can return more than once, like `setjmp`.
    ReturnsTwice,
    /// The function writes no memory that its caller can see.
    ReadOnly,
    /// The function's buffers get canaries even where only marked ones do.
    Protected,
}

/// # Data
impl ModuleBuilder {
    /// Defines a datum.
    #[track_caller]
    pub fn data(&self, name: &str, data: Data) -> Global {
        self.work(|work| work.define_data(name, data))
    }

    /// A read-only copy of `text` with a zero byte after it.
    #[track_caller]
    pub fn string(&self, text: impl AsRef<[u8]>) -> Global {
        let data = Data::new([text.as_ref(), &[0]].concat()).aligned(1).read_only();
        let number = self.work(|work| Ok(work.draft.module.declarations.symbols.len()));
        self.shared_data(&format!("string.{number}"), || data)
    }

    /// An internal datum that is defined when it is first wanted.
    #[track_caller]
    pub(super) fn shared_data(&self, name: &str, data: impl FnOnce() -> Data) -> Global {
        let name = format!(".{name}");
        if self.work(|work| Ok(work.draft.module.declarations.find(&name))).is_none() {
            self.mark(self.data(&name, data()), Attribute::Internal);
        }
        self.symbol(&name)
    }

    /// A datum of the host or of another module, or one that this module defines before or after.
    #[track_caller]
    pub fn import_data(&self, name: &str) -> Global {
        self.work(|work| work.declare_data(name, false))
    }

    /// Like [`import_data`](Self::import_data), for thread-local data.
    #[track_caller]
    pub fn import_thread_local(&self, name: &str) -> Global {
        self.work(|work| work.declare_data(name, true))
    }

    /// The function or datum of this name, which the module has defined or imported already.
    #[track_caller]
    pub fn symbol(&self, name: &str) -> Global {
        self.work(|work| match work.draft.module.declarations.find(name) {
            Some(symbol) => Ok(Global { owner: work.owner, symbol }),
            None => Err(invalid(format_args!("{name:?} is neither defined nor imported"))),
        })
    }

    /// Gives an attribute to a [`Global`] or a named [`Callee`](super::Callee).
    #[track_caller]
    pub fn mark(&self, symbol: impl Into<Operand>, attribute: Attribute) {
        let symbol = symbol.into();
        self.work(|work| {
            let symbol = work.symbol(&symbol)?;
            if attribute == Attribute::ReturnsTwice && work.draft.engine().options().pin_context {
                return Err(invalid("a second return would lose the context's roots; with `pin_context`, use `stop`"));
            }
            mark(&mut work.draft.module.declarations.symbols[symbol], attribute)
        });
    }
}

fn mark(symbol: &mut ir::SymbolData, attribute: Attribute) -> Result<()> {
    use Attribute::*;
    if symbol.signature.is_none() && !matches!(attribute, Internal | Private | Weak) {
        return Err(invalid(format_args!("{:?} is not a function, so it cannot be {attribute:?}", symbol.name)));
    }
    if symbol.definition == Definition::External && matches!(attribute, Internal | Private | Redefinable) {
        return Err(invalid(format_args!("{:?} is not defined here, so it cannot be {attribute:?}", symbol.name)));
    }
    match attribute {
        Internal => symbol.linkage = Linkage::Internal,
        Weak => symbol.linkage = Linkage::Weak,
        Redefinable => symbol.linkage = Linkage::Redefinable,
        Private => symbol.attributes |= Attributes::HIDDEN,
        NeverInline => symbol.attributes |= Attributes::NO_INLINE,
        AlwaysInline => symbol.attributes |= Attributes::ALWAYS_INLINE,
        Cold => symbol.attributes |= Attributes::COLD,
        NoReturn => symbol.attributes |= Attributes::NO_RETURN,
        ReturnsTwice => symbol.attributes |= Attributes::RETURNS_TWICE,
        ReadOnly if symbol.attributes.contains(Attributes::TAKES_COPIES) => {}
        ReadOnly => symbol.attributes |= Attributes::READ_ONLY,
        Protected => symbol.attributes |= Attributes::STACK_PROTECT,
    }
    Ok(())
}

impl Work {
    pub fn symbol(&self, operand: &Operand) -> Result<Symbol> {
        match operand.0 {
            Kind::Global(global) => global.within(self.owner, &self.draft.module),
            _ => Err(invalid("a named function or datum is needed here")),
        }
    }

    fn declare_data(&mut self, name: &str, thread_local: bool) -> Result<Global> {
        let known = self.draft.module.declarations.find(name).is_some();
        let symbol = self.declare(name)?;
        let data = &mut self.draft.module.declarations.symbols[symbol];
        if data.signature.is_some() {
            return Err(invalid(format_args!("{name:?} is a function already")));
        }
        if known && data.attributes.contains(Attributes::THREAD_LOCAL) != thread_local {
            return Err(invalid(format_args!("{name:?} is thread-local in one place and not in another")));
        }
        data.attributes.set(Attributes::THREAD_LOCAL, thread_local);
        Ok(Global { owner: self.owner, symbol })
    }

    fn define_data(&mut self, name: &str, Data { mut contents, mut pointers, attributes }: Data) -> Result<Global> {
        let global = self.declare_data(name, attributes.contains(Attributes::THREAD_LOCAL))?;
        if !contents.align.is_power_of_two() {
            return Err(invalid(format_args!("an alignment is a power of two, not {}", contents.align)));
        }
        pointers.order_by_key(|&(offset, _)| offset);
        let mut end = 0;
        for (offset, target) in pointers {
            let target = self.symbol(&target)?;
            if self.draft.module.declarations.symbols[target].attributes.contains(Attributes::THREAD_LOCAL) {
                return Err(invalid("data cannot hold the address of thread-local data"));
            }
            let fits = offset.checked_add(WORD.into()).filter(|&next| offset >= end && next <= contents.size);
            end = fits.ok_or_else(|| invalid(format_args!("the pointer at {offset} overlaps another or the end")))?;
            contents.pointers.push(ir::Pointer { offset, target, addend: 0, relative_to: None, bytes: WORD as u8 });
        }
        self.define(global.symbol, Definition::Data(Box::new(contents)))?.attributes |= attributes;
        Ok(global)
    }
}

impl Global {
    /// Its symbol, if it is of this module.
    #[inline]
    pub(super) fn within(self, owner: Owner, module: &ir::Module) -> Result<Symbol> {
        let ours = self.owner == owner && self.symbol < module.declarations.symbols.len();
        if ours { Ok(self.symbol) } else { Err(invalid("the function or datum belongs to another module; import it")) }
    }
}
