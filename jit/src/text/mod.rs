//! LLVM IR text: the reader and the printer.
//!
//! The reader first takes in everything outside function bodies, which it only skips. It then reads each body
//! once, straight into core nodes, knowing every symbol, type and piece of metadata. There is no syntax tree:
//! what the core lacks is legalised as it is met, and a forward reference is an `Alias` that is filled in later.

mod arithmetic;
mod attributes;
mod body;
mod buffer;
mod call;
mod constant;
mod convention;
mod data;
mod express;
mod flow;
mod intrinsic;
mod lexer;
mod limits;
mod lines;
mod locals;
mod memory;
mod metadata;
mod module;
mod operand;
mod parallel;
mod print;
mod strict;
mod types;
mod vector;

use foldhash::HashMap;
use index_vec::IndexVec;

use self::lexer::{Lexer, Name};
pub use self::print::print;
use self::types::{Ty, Types};
use crate::ir::{Block, Cursor, Function, FunctionId, Module, Signature, Symbol, Value};
use crate::legalise::Legaliser;
use crate::{Error, ErrorKind, Result};

/// Reads a module. Types are checked here; dominance is left to the verifier.
pub fn read(source: &[u8]) -> Result<Module> {
    Ok(Reader::new(source, None)?.read()?.module)
}

/// Reads the same module as [`read`], and tells where each function's parts came from.
pub fn read_with_positions(source: &[u8]) -> Result<(Module, IndexVec<FunctionId, Positions>)> {
    let reader = Reader::new(source, Some(IndexVec::new()))?.read()?;
    Ok((reader.module, reader.positions.unwrap_or_default()))
}

/// Reads the same module as [`read`], with the lines of source that its instructions came from.
pub fn read_with_lines(source: &[u8]) -> Result<Module> {
    Ok(Reader::new(source, Some(IndexVec::new()))?.read()?.with_lines(source))
}

/// The byte offsets of the instructions that a function's nodes and exits were read from.
#[derive(Clone, Debug, Default)]
pub struct Positions {
    pub nodes: IndexVec<Value, u32>,
    pub exits: IndexVec<Block, u32>,
    /// Where the function ends.
    pub end: u32,
}

struct Reader<'s> {
    lexer: Lexer<'s>,
    types: Types<'s>,
    module: Module,
    positions: Option<IndexVec<FunctionId, Positions>>,
    metadata: metadata::Index,
    /// The attribute groups, by number.
    groups: HashMap<u64, crate::ir::Attributes>,
    /// The symbols that the express lane has met, by their names as it finds them.
    globals: HashMap<&'s [u8], Symbol>,
    /// The symbol for each `blockaddress`, by function and block.
    labels: HashMap<Symbol, HashMap<Name<'s>, Symbol>>,
    /// How often the text names something like those symbols, once that has been counted.
    earlier_labels: Option<usize>,
    /// The types of the globals that may hold an annotation's arguments.
    annotation_types: HashMap<Symbol, Ty>,
    /// Whether all symbols are declared, so that an unknown one is an error.
    in_bodies: bool,
    /// Until then, the symbols that initialisers name, and where.
    references: Vec<(Symbol, u32)>,
    /// How many constants are open around the lexer.
    nesting: u32,
    /// What is left of [`limits::EXPANSION`].
    allowance: usize,
    /// What is left of [`limits::INITIALISED_BYTES`].
    data_allowance: u64,

    /// The function being read; outside one, the nodes of an initialiser.
    function: Function,
    block: Block,
    result: convention::Returned,
    /// A `musttail` call whose `ret` is next, and the value of its result's operand.
    tail_call: Option<(Value, Value)>,
    locals: locals::Locals<'s>,
    flow: flow::Flow,
    promises: parallel::Promises,
    /// The parts of operands whose types the core lacks.
    parts: Vec<Value>,
    /// Floating nodes that may be used again, by hash. An entry counts only if its node still matches.
    recent: Box<[Value; 256]>,
    /// Of the call being read.
    arguments: Vec<convention::Argument>,
    signature: Signature,
    values: Vec<Value>,
}

impl<'s> Reader<'s> {
    fn new(source: &'s [u8], positions: Option<IndexVec<FunctionId, Positions>>) -> Result<Self> {
        if i32::try_from(source.len()).is_err() {
            return Err(Error::new(ErrorKind::Limit, "a module's text is limited to 2 GiB; split it"));
        }
        Ok(Self {
            lexer: Lexer::new(source),
            types: Types::new(),
            module: Module::default(),
            positions,
            metadata: metadata::Index::default(),
            groups: HashMap::default(),
            globals: HashMap::default(),
            labels: HashMap::default(),
            earlier_labels: None,
            annotation_types: HashMap::default(),
            in_bodies: false,
            references: vec![],
            nesting: 0,
            allowance: limits::EXPANSION + source.len(),
            data_allowance: limits::INITIALISED_BYTES,
            function: Function::default(),
            block: Block::ENTRY,
            result: convention::Returned::default(),
            tail_call: None,
            locals: locals::Locals::default(),
            flow: flow::Flow::default(),
            promises: parallel::Promises::default(),
            parts: vec![],
            recent: Box::new([Value::NONE; 256]),
            arguments: vec![],
            signature: Signature::default(),
            values: vec![],
        })
    }

    fn read(mut self) -> Result<Self> {
        let bodies = self.outline()?;
        self.in_bodies = true;
        self.module.functions.raw.reserve_exact(bodies.len());
        for body in &bodies {
            self.body(body)?;
        }
        self.types.check_defined()?;
        Ok(self)
    }

    #[inline]
    fn cursor(&mut self) -> Cursor<'_> {
        Cursor::new(&mut self.function, self.block)
    }

    /// Runs an expansion at the end of the current block.
    fn legalise<T>(&mut self, expand: impl FnOnce(&mut Legaliser) -> T) -> T {
        let cursor = Cursor::new(&mut self.function, self.block);
        let mut legaliser = Legaliser { cursor, declarations: &mut self.module.declarations };
        let result = expand(&mut legaliser);
        self.block = legaliser.cursor.block;
        result
    }

    #[inline(always)]
    fn ty(&mut self) -> Result<Ty> {
        self.types.parse(&mut self.lexer)
    }
}
