//! The names of a function's values and blocks, which share one namespace.

use foldhash::HashMap;

use super::Reader;
use super::lexer::{Name, invalid};
use super::operand::Operand;
use super::types::Ty;
use crate::ir::{Block, Node, Op, Type, Value};
use crate::{Error, Result};

/// An index in [`Locals`]: twice a small number, or odd for any other name.
#[derive(Clone, Copy)]
pub struct LocalId(usize);

#[derive(Clone, Copy)]
struct Local {
    /// `Ty::NONE` until it is first met, and `Ty::LABEL` for a block.
    ty: Ty,
    /// An [`Operand`]'s value, or a block.
    index: u32,
    /// Where it was first used, while it has no definition; otherwise zero.
    awaited: u32,
}

const UNSEEN: Local = Local { ty: Ty::NONE, index: 0, awaited: 0 };

#[derive(Default)]
pub struct Locals<'s> {
    table: Vec<Local>,
    named: HashMap<Name<'s>, LocalId>,
    /// Numbers from here on are hashed, so that a huge one costs no memory.
    dense: u64,
    /// The number of the next value or block without a name.
    next: u64,
    awaited: usize,
}

impl<'s> Locals<'s> {
    /// Forgets all, and prepares for a body of this many bytes.
    pub fn reset(&mut self, length: u32) {
        let used = self.named.len();
        self.named.clear();
        self.named.shrink_to(8 * used + 1024);
        self.table.clear();
        (self.dense, self.next, self.awaited) = (u64::from(length / 8), 0, 0);
    }

    #[inline]
    fn reserve(&mut self, index: usize) -> LocalId {
        if index >= self.table.len() {
            self.grow(index);
        }
        LocalId(index)
    }

    #[inline(never)]
    fn grow(&mut self, index: usize) {
        self.table.resize(index + 128, UNSEEN);
    }

    #[inline(always)]
    fn numbered(&mut self, number: u32) -> LocalId {
        if u64::from(number) < self.dense {
            self.reserve(2 * number as usize)
        } else {
            self.hashed(Name::Number(number))
        }
    }

    #[inline(never)]
    fn hashed(&mut self, name: Name<'s>) -> LocalId {
        let fresh = LocalId(2 * self.named.len() + 1);
        let id = *self.named.entry(name).or_insert(fresh);
        self.reserve(id.0)
    }

    pub fn find(&mut self, name: Name<'s>) -> LocalId {
        if let Name::Number(number) = name { self.numbered(number) } else { self.hashed(name) }
    }

    /// The value or block of this number, if it has been met with this type.
    #[inline(always)]
    pub fn known(&self, number: u32, ty: Ty) -> Option<u32> {
        self.table.get(2 * number as usize).filter(|local| local.ty == ty).map(|local| local.index)
    }

    /// Whether a definition may take this number.
    #[inline(always)]
    pub fn is_next(&self, number: u32) -> bool {
        u64::from(number) >= self.next
    }

    pub fn next_number(&self) -> u32 {
        self.next as u32
    }

    /// The pointer of this name, if it has been met.
    pub fn pointer(&mut self, name: Name<'s>) -> Option<Value> {
        let id = self.find(name);
        (self.table[id.0].ty == Ty::PTR).then(|| Value::from_raw(self.table[id.0].index))
    }

    /// The block of this name, if it has been met.
    pub fn block(&mut self, name: Name<'s>) -> Option<Block> {
        let id = self.find(name);
        (self.table[id.0].ty == Ty::LABEL).then(|| Block::from_raw(self.table[id.0].index))
    }

    /// The local that a definition names; without a name, it takes the next number.
    pub fn introduce(&mut self, name: Option<Name<'s>>, at: u32) -> Result<LocalId> {
        match name {
            None => self.introduce_number(self.next as u32, at),
            Some(Name::Number(number)) => self.introduce_number(number, at),
            Some(name) => Ok(self.hashed(name)),
        }
    }

    #[inline(always)]
    pub fn introduce_number(&mut self, number: u32, at: u32) -> Result<LocalId> {
        if u64::from(number) < self.next {
            return Err(self.out_of_order(number, at));
        }
        self.next = u64::from(number) + 1;
        Ok(self.numbered(number))
    }

    #[cold]
    fn out_of_order(&self, number: u32, at: u32) -> Error {
        invalid(at, format_args!("`%{number}` is out of order: the next number is {}", self.next))
    }
}

impl<'s> Reader<'s> {
    /// Takes the name in a definition, after its sigil.
    #[inline(always)]
    pub(super) fn new_local(&mut self, sigil: &str) -> Result<LocalId> {
        let at = self.lexer.at();
        match self.lexer.numbered(sigil) {
            Some(number) => self.locals.introduce_number(number, at),
            None => self.locals.introduce(Some(self.lexer.name(sigil.len())?), at),
        }
    }

    /// Takes `%name`, which must have this type.
    #[inline(always)]
    pub(super) fn local(&mut self, ty: Ty) -> Result<Value> {
        let at = self.lexer.at();
        let number = self.lexer.numbered("%");
        let known = number.and_then(|number| self.locals.known(number, ty));
        known.map_or_else(|| self.rare_local(number, ty, at), Ok).map(Value::from_raw)
    }

    /// Finds a local by its number, or else takes its name.
    pub(super) fn rare_local(&mut self, number: Option<u32>, ty: Ty, at: u32) -> Result<u32> {
        let id = match number {
            Some(number) => self.locals.numbered(number),
            None if self.lexer.peek() == b'%' => self.locals.find(self.lexer.name(1)?),
            None => return Err(self.lexer.expected("the name of a block")),
        };
        let local = self.locals.table[id.0];
        if local.ty == ty { Ok(local.index) } else { self.await_local(id, ty, at) }
    }

    /// Takes the `%name` of a block.
    #[inline(always)]
    pub(super) fn block_name(&mut self) -> Result<Block> {
        Ok(Block::from_raw(self.local(Ty::LABEL)?.raw()))
    }

    /// Makes a stand-in for a local that is used before its definition.
    fn await_local(&mut self, id: LocalId, ty: Ty, at: u32) -> Result<u32> {
        let known = self.locals.table[id.0].ty;
        if known != Ty::NONE {
            return Err(self.mistyped(at, known, ty));
        }
        let stand_in = |ty| Node::new(Op::Alias, ty, [Value::NONE]);
        let index = match ty {
            Ty::LABEL => self.function.add_block().raw(),
            _ => self.operand_of(ty, at, stand_in)?.value.raw(),
        };
        self.locals.table[id.0] = Local { ty, index, awaited: at };
        self.locals.awaited += 1;
        Ok(index)
    }

    #[cold]
    fn mistyped(&self, at: u32, actual: Ty, wanted: Ty) -> Error {
        let (name, actual, wanted) = (self.name_at(at), self.types.show(actual), self.types.show(wanted));
        invalid(at, format_args!("{name} has type {actual}, but is used as {wanted}"))
    }

    #[cold]
    fn defined_twice(&self, at: u32) -> Error {
        invalid(at, format_args!("{} is defined twice", self.name_at(at)))
    }

    /// The local that is named at this place, for a message.
    pub(super) fn name_at(&self, at: u32) -> String {
        let mut lexer = self.lexer.moved_to(at);
        lexer.name(usize::from(lexer.peek() == b'%')).map_or("this".into(), |name| format!("`%{name}`"))
    }

    /// Takes note that a local which has been met before is now defined, and gives its stand-in.
    #[inline(always)]
    fn arrive(&mut self, id: LocalId, ty: Ty, at: u32) -> Result<u32> {
        let local = self.locals.table[id.0];
        if local.awaited == 0 {
            return Err(self.defined_twice(at));
        }
        if local.ty != ty {
            return Err(self.mistyped(local.awaited, ty, local.ty));
        }
        self.locals.table[id.0].awaited = 0;
        self.locals.awaited -= 1;
        Ok(local.index)
    }

    #[inline(always)]
    pub(super) fn define(&mut self, id: LocalId, operand: Operand, at: u32) -> Result<()> {
        if self.locals.table[id.0].ty != Ty::NONE {
            self.fill_in(id, operand, at)?;
        }
        self.locals.table[id.0] = Local { ty: operand.ty, index: operand.value.raw(), awaited: 0 };
        Ok(())
    }

    #[inline(never)]
    fn fill_in(&mut self, id: LocalId, operand: Operand, at: u32) -> Result<()> {
        let stand_in = Operand { value: Value::from_raw(self.arrive(id, operand.ty, at)?), ..operand };
        if operand.ty.core().is_some() && self.function.nodes[operand.value].op != Op::Alias {
            self.function.nodes[stand_in.value].args[0] = operand.value;
            return Ok(());
        }
        let stand_ins = self.parts_of(stand_in)?;
        for (&stand_in, &(mut value)) in stand_ins.iter().zip(&self.parts_of(operand)?) {
            // A real node in between keeps aliases from forming a cycle, which the verifier then reports.
            if self.function.nodes[value].op == Op::Alias {
                let always = self.function.add_constant(Type::I1, 1);
                value = self.cursor().select(always, value, value);
            }
            self.function.nodes[stand_in].args[0] = value;
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn define_block(&mut self, id: LocalId, is_entry: bool, at: u32) -> Result<Block> {
        if self.locals.table[id.0].ty != Ty::NONE {
            return self.arrive(id, Ty::LABEL, at).map(Block::from_raw);
        }
        let block = if is_entry { Block::ENTRY } else { self.function.add_block() };
        self.locals.table[id.0] = Local { ty: Ty::LABEL, index: block.raw(), awaited: 0 };
        Ok(block)
    }

    /// Checks that every local that was used has been defined.
    pub(super) fn check_locals(&self) -> Result<()> {
        if self.locals.awaited == 0 {
            return Ok(());
        }
        let first = self.locals.table.iter().map(|local| local.awaited).filter(|&at| at != 0).min().unwrap_or(0);
        Err(invalid(first, format_args!("{} is not defined", self.name_at(first))))
    }
}
