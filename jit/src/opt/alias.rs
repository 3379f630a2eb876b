//! Which bytes an access touches, and whether two accesses can touch the same ones.
//!
//! Two addresses differ if they are different offsets from one base, or lie in different objects: an address that
//! is derived from a slot or a symbol stays within it, and a `noalias` argument is an object of its own.

use crate::ir::{Attributes, Block, Declarations, Definition, Flags, Function, Node, Op, Slot, Symbol, Value};

/// How many steps of address arithmetic are looked through.
const MAX_STEPS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Value(Value),
    Slot(Slot),
    Symbol(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    pub base: Base,
    pub offset: i64,
    pub size: u64,
}

impl Location {
    #[inline(always)]
    pub fn new(function: &Function, address: Value, offset: i64, size: u64) -> Self {
        match function.nodes[address].op {
            Op::Slot | Op::Symbol | Op::Alias | Op::Offset => Self::derived(function, address, offset, size),
            _ => Self { base: Base::Value(address), offset, size },
        }
    }

    fn derived(function: &Function, mut address: Value, mut offset: i64, size: u64) -> Self {
        for _ in 0..MAX_STEPS {
            let node = &function.nodes[address];
            let base = match node.op {
                Op::Slot => Base::Slot(node.slot()),
                Op::Symbol => Base::Symbol(node.symbol()),
                Op::Alias => {
                    address = node.args[0];
                    continue;
                }
                Op::Offset => {
                    let Some(step) = function.constant(function.resolve(node.args[1])) else { break };
                    (address, offset) = (node.args[0], offset.wrapping_add(step));
                    continue;
                }
                _ => break,
            };
            return Self { base, offset: offset.wrapping_add(node.immediate()), size };
        }
        Self { base: Base::Value(address), offset, size }
    }

    /// What a `Load` reads, or what a `Store`, `MemCopy`, `MemMove` or `MemSet` writes.
    #[inline(always)]
    pub fn of(function: &Function, node: &Node) -> Self {
        let (offset, size) = match node.op {
            Op::Load => (node.access().offset, node.ty.bytes().into()),
            Op::Store => (node.access().offset, function.ty(node.args[1]).bytes().into()),
            _ => (0, function.constant(node.args[2]).map_or(i64::MAX as u64, |length| length as u64)),
        };
        Self::new(function, node.args[0], offset.into(), size)
    }

    /// Whether they may share a byte. A base that they have in common must have one value for both.
    #[inline]
    pub fn may_overlap(&self, other: &Self, function: &Function, declarations: &Declarations) -> bool {
        if self.base == other.base {
            let distance = other.offset.wrapping_sub(self.offset) as u64;
            return distance < self.size || distance.wrapping_neg() < other.size;
        }
        let is_argument = |value: Value| function.nodes[value].op == Op::Param && function.homes[value] == Block::ENTRY;
        let is_exclusive = |value: Value| is_argument(value) && function.nodes[value].flags.contains(Flags::EXACT);
        match (self.object(function), other.object(function)) {
            (Base::Value(one), Base::Value(other)) if one != other && is_argument(one) && is_argument(other) => {
                !is_exclusive(one) && !is_exclusive(other)
            }
            (Base::Symbol(_), Base::Value(value)) | (Base::Value(value), Base::Symbol(_)) => !is_exclusive(value),
            (Base::Slot(one), Base::Slot(other)) => one == other,
            (Base::Slot(_), Base::Symbol(_)) | (Base::Symbol(_), Base::Slot(_)) => false,
            (Base::Slot(_), Base::Value(value)) | (Base::Value(value), Base::Slot(_)) => !is_argument(value),
            (Base::Symbol(one), Base::Symbol(other)) if one != other => {
                let [one, other] = [one, other].map(|symbol| &declarations.symbols[symbol]);
                let renamed = [one, other].iter().any(|symbol| matches!(symbol.definition, Definition::Alias(..)));
                renamed || !one.is_final() && !other.is_final()
            }
            _ => true,
        }
    }

    /// The base from which the address is derived, past variable offsets too.
    pub fn object(&self, function: &Function) -> Base {
        let Base::Value(mut address) = self.base else { return self.base };
        for _ in 0..MAX_STEPS {
            let node = &function.nodes[address];
            match node.op {
                Op::Slot => return Base::Slot(node.slot()),
                Op::Symbol => return Base::Symbol(node.symbol()),
                Op::Offset | Op::Alias => address = node.args[0],
                _ => break,
            }
        }
        Base::Value(address)
    }

    /// Whether it is within a slot or a datum, so that reading it cannot fault.
    pub fn is_in_bounds(&self, function: &Function, declarations: &Declarations) -> bool {
        let size = match self.base {
            Base::Slot(slot) => function.slots[slot].size,
            Base::Symbol(symbol) => match &declarations.symbols[symbol] {
                symbol if !symbol.is_final() => 0,
                symbol => match &symbol.definition {
                    Definition::Data(data) => data.size,
                    _ => 0,
                },
            },
            Base::Value(_) => 0,
        };
        u64::try_from(self.offset).is_ok_and(|offset| offset.saturating_add(self.size) <= size)
    }

    /// Whether it is in a datum that is never written.
    pub fn is_read_only(&self, function: &Function, declarations: &Declarations) -> bool {
        let Base::Symbol(symbol) = self.object(function) else { return false };
        declarations.symbols[symbol].attributes.contains(Attributes::READ_ONLY)
    }
}

/// What a node may write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    Nothing,
    /// The bytes that [`Location::of`] gives.
    Location,
    Anything,
}

impl super::Context<'_> {
    #[inline]
    pub fn writes(&self, function: &Function, value: Value) -> Writes {
        match function.nodes[value].op {
            op if op < Op::Store => Writes::Nothing,
            Op::Store | Op::MemCopy | Op::MemMove | Op::MemSet => Writes::Location,
            Op::Call if super::edit::callee(function, value).is_some_and(|symbol| self.only_reads(symbol)) => {
                Writes::Nothing
            }
            _ => Writes::Anything,
        }
    }
}
