//! Functions and data that are compiled and linked together.

use std::sync::Arc;

use foldhash::HashMap;
use index_vec::IndexVec;

use super::{Function, FunctionId, Lines, Signature, SignatureId, Symbol};

/// Who else can see a symbol, and whether another definition can take its place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Linkage {
    /// Other modules see it.
    #[default]
    Public,
    /// Only its own module sees it.
    Internal,
    /// A definition yields to another of its name; a declaration that finds none is null.
    Weak,
    /// A function that is called through a slot of the engine and never inlined, so that a later definition can
    /// take its place. In an object file it is public.
    Redefinable,
}

bitflags::bitflags! {
    /// What the front end says of a function or datum.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
    pub struct Attributes: u16 {
        const THREAD_LOCAL = 1 << 0;
        /// Not seen outside the library or executable that an object is linked into.
        const HIDDEN = 1 << 1;
        const NO_RETURN = 1 << 2;
        const COLD = 1 << 3;
        /// Like `setjmp`.
        const RETURNS_TWICE = 1 << 4;
        const NO_INLINE = 1 << 5;
        const ALWAYS_INLINE = 1 << 6;
        /// A function writes no memory that its caller can see; a datum is never written.
        const READ_ONLY = 1 << 7;
        /// Its buffers get canaries even where only marked ones do.
        const STACK_PROTECT = 1 << 8;
        /// Another optimiser has been over its module. This only saves compile time.
        const OPTIMISED = 1 << 9;
        /// It need not do what the C library's function of its name does.
        const NO_BUILTIN = 1 << 10;
        /// Its callers give it memory to write, for its result or as its copy of an argument.
        const TAKES_COPIES = 1 << 11;
        /// A weak datum of zeros, which yields to a larger one of its kind and not to other weak ones.
        const COMMON = 1 << 12;
    }
}

/// An address within a datum's initial bytes, filled in when it is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub offset: u64,
    pub target: Symbol,
    pub addend: i64,
    /// A symbol of this module whose address is subtracted.
    pub relative_to: Option<Symbol>,
    /// Eight, or four for a difference.
    pub bytes: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Data {
    pub size: u64,
    pub align: u32,
    /// The first bytes; the rest are zero.
    pub bytes: Vec<u8>,
    /// Sorted by offset.
    pub pointers: Vec<Pointer>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub enum Definition {
    /// Outside the module.
    #[default]
    External,
    Function(FunctionId),
    Data(#[cfg_attr(feature = "save", serde(skip))] Box<Data>),
    /// A function or datum of this module, plus an offset.
    Alias(Symbol, i64),
    /// An edge of this function's `Indirect` exit, or some address in the function if no edge has the label.
    Label(FunctionId),
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct SymbolData {
    pub name: Arc<str>,
    pub linkage: Linkage,
    pub attributes: Attributes,
    /// The signature, if it names a function.
    pub signature: Option<SignatureId>,
    pub definition: Definition,
    /// What the address of a function that is defined here must be a multiple of, if not zero.
    pub code_align: u32,
    /// Where the source text declares it, as a byte offset.
    pub origin: Option<u32>,
}

impl SymbolData {
    /// Its datum, if it is [`Attributes::COMMON`].
    pub fn common(&self) -> Option<&Data> {
        let Definition::Data(data) = &self.definition else { return None };
        self.attributes.contains(Attributes::COMMON).then_some(data)
    }

    /// Whether every reference reaches this module's own definition, which is then near its code.
    #[inline]
    pub fn is_final(&self) -> bool {
        !matches!(self.definition, Definition::External) && matches!(self.linkage, Linkage::Public | Linkage::Internal)
    }

    /// Whether it is the C library's function of its name, if there is one.
    #[inline]
    pub fn may_be_builtin(&self) -> bool {
        matches!(self.definition, Definition::External) && !self.attributes.contains(Attributes::NO_BUILTIN)
    }
}

/// All of a module that its functions refer to.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Declarations {
    pub symbols: IndexVec<Symbol, SymbolData>,
    pub signatures: IndexVec<SignatureId, Signature>,
    pub lines: Lines,
    /// Whether some function follows frame pointers to its callers, so that all must keep one.
    #[cfg_attr(feature = "save", serde(skip))]
    pub walks_frames: bool,
    #[cfg_attr(feature = "save", serde(skip))]
    symbols_by_name: HashMap<Arc<str>, Symbol>,
    #[cfg_attr(feature = "save", serde(skip))]
    signature_ids: HashMap<Signature, SignatureId>,
}

impl Declarations {
    /// Empties it and keeps its memory.
    pub fn clear(&mut self) {
        self.symbols.clear();
        self.walks_frames = false;
        self.signatures.clear();
        if !self.lines.files.is_empty() {
            self.lines = Lines::default();
        }
        self.symbols_by_name.clear();
        self.signature_ids.clear();
    }

    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols_by_name.get(name).copied()
    }

    /// The symbol of this name, which starts out external.
    pub fn symbol(&mut self, name: &str) -> Symbol {
        self.find(name).unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            let symbol = self.symbols.push(SymbolData { name: name.clone(), ..SymbolData::default() });
            self.symbols_by_name.insert(name, symbol);
            symbol
        })
    }

    /// The one id of this signature.
    pub fn signature(&mut self, signature: &Signature) -> SignatureId {
        self.signature_ids.get(signature).copied().unwrap_or_else(|| {
            let id = self.signatures.push(signature.clone());
            self.signature_ids.insert(signature.clone(), id);
            id
        })
    }
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Module {
    pub declarations: Declarations,
    #[cfg_attr(feature = "save", serde(skip))]
    pub functions: IndexVec<FunctionId, Function>,
    /// Functions to call when the module is loaded, with their priorities: lowest first.
    pub constructors: Vec<(u32, Symbol)>,
    /// Functions to call when it is unloaded or the process exits: highest priority first.
    pub destructors: Vec<(u32, Symbol)>,
}
