//! The loads and stores of a loop: where they go, and which of them make up whole records.

use super::facts::Linear;
use super::graph::Graph;
use crate::ir::{Declarations, Function, Op, Type, Value};
use crate::opt::alias::{Base, Location};

/// The most fields that one instruction moves.
const MAX_FIELDS: usize = 8;

#[derive(Clone, Copy)]
pub enum Address {
    /// The same in every iteration. Such an access is made outside the vector loop.
    Fixed(Value),
    /// As a [`Linear`] value.
    Strided { start: Value, step: Value, assumes: u32 },
    /// A base that does not vary, plus a count of bytes that does.
    Indexed { base: Value, offset: Value },
}

impl Address {
    pub fn of(graph: &mut Graph, mut pointer: Value, constant: i64) -> Self {
        if !graph.varies(pointer) {
            return Self::Fixed(graph.add_constant(pointer, constant));
        }
        if let Some(Linear { start, step, assumes }) = graph.facts(pointer).linear {
            return Self::Strided { start: graph.add_constant(start, constant), step, assumes };
        }
        let (mut fixed, mut offset) = (graph.word(constant), Value::NONE);
        while graph.varies(pointer) {
            let node = graph.node(pointer);
            let (rest, term) = match node.op {
                Op::Offset => (node.args[0], node.args[1]),
                _ => (graph.constant(Type::Ptr, 0), graph.number(pointer)),
            };
            match graph.varies(term) {
                false => fixed = graph.add(fixed, term),
                true if offset == Value::NONE => offset = term,
                true => offset = graph.binary(Op::Add, offset, term),
            }
            pointer = rest;
        }
        Self::Indexed { base: graph.add(pointer, fixed), offset }
    }

    /// The part that does not vary.
    pub fn start(self) -> Value {
        let (Self::Fixed(start) | Self::Strided { start, .. } | Self::Indexed { base: start, .. }) = self;
        start
    }
}

#[derive(Clone, Copy)]
pub struct Access {
    pub is_store: bool,
    pub ty: Type,
    pub address: Address,
    /// When it happens, or `Value::NONE` for always.
    pub mask: Value,
    /// What it loads or stores; `Value::NONE` for a cell.
    pub value: Value,
    /// The access in whose turn the vector loop makes it: itself, unless it is a field of a record.
    pub turn: usize,
    fields: [u16; MAX_FIELDS],
    field_count: usize,
}

impl Access {
    pub fn new(op: Op, ty: Type, address: Address, mask: Value) -> Self {
        let (is_store, value) = (op == Op::Store, Value::NONE);
        Self { is_store, ty, address, mask, value, turn: 0, fields: [0; MAX_FIELDS], field_count: 1 }
    }

    /// The access with this index, as part of no record.
    pub fn alone(self, index: usize) -> Self {
        Self { turn: index, fields: [index as u16; MAX_FIELDS], field_count: 1, ..self }
    }

    /// The accesses that are made together with it, itself included, by rising address.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        self.fields.into_iter().take(self.field_count).map(usize::from)
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self.address, Address::Fixed(_))
    }

    /// Whether it is made before the loop, although only some iterations would make it.
    pub fn is_speculated(&self) -> bool {
        self.is_fixed() && self.mask != Value::NONE
    }

    /// Whether the new code makes it, once uses are counted.
    pub fn is_needed(&self, graph: &Graph) -> bool {
        self.is_store || self.is_fixed() || graph.facts(self.value).uses > 0
    }

    /// What decides where it goes, and whether it happens.
    pub fn inputs(&self) -> impl Iterator<Item = Value> + use<> {
        let travel = match self.address {
            Address::Fixed(_) => Value::NONE,
            Address::Strided { step: travel, .. } | Address::Indexed { offset: travel, .. } => travel,
        };
        [self.address.start(), travel, self.mask].into_iter().filter(|&input| input != Value::NONE)
    }

    pub fn mention_inputs(&self, graph: &mut Graph) {
        graph.mention(self.mask);
        if let Address::Indexed { offset, .. } = self.address {
            graph.mention(offset);
        }
    }
}

/// Whether a load from a fixed address cannot fault.
pub fn is_readable(function: &Function, declarations: &Declarations, address: Value, ty: Type) -> bool {
    let place = Location::new(function, address, 0, ty.bytes().into());
    match place.base {
        Base::Value(base) if function.nodes[base].op == Op::Param => {
            (0..=i64::from(function.nodes[base].readable_bytes()) - place.size as i64).contains(&place.offset)
        }
        _ => place.is_in_bounds(function, declarations),
    }
}

/// Joins strided accesses that cover a record between them. Loads move up to the first, and stores down to the last.
pub fn find_records(graph: &mut Graph, accesses: &mut [Access]) -> bool {
    let mut found = false;
    for index in 0..accesses.len() {
        let Some((fields, field_count)) = record_from(graph, accesses, index) else { continue };
        let members = fields[..field_count].iter().map(|&field| usize::from(field));
        let turn = if accesses[index].is_store { members.clone().max() } else { members.clone().min() };
        for member in members {
            accesses[member] = Access { turn: turn.unwrap_or(index), fields, field_count, ..accesses[member] };
        }
        found = true;
    }
    found
}

/// The record whose first field is the access `index`.
fn record_from(graph: &mut Graph, accesses: &[Access], index: usize) -> Option<([u16; MAX_FIELDS], usize)> {
    let first = accesses[index];
    let Address::Strided { start, step, .. } = first.address else { return None };
    let size = i64::from(first.ty.bytes());
    let count = (2..=MAX_FIELDS).find(|&count| graph.as_constant(step) == Some(count as i64 * size))?;
    let mut fields = [0; MAX_FIELDS];
    for (place, field) in (0..).zip(&mut fields[..count]) {
        let address = graph.add_constant(start, place * size);
        let fits = |other: &Access| {
            matches!(other.address, Address::Strided { start, step: own, .. } if (start, own) == (address, step))
                && (other.is_store, other.ty, other.mask, other.field_count)
                    == (first.is_store, first.ty, first.mask, 1)
                && other.is_needed(graph)
        };
        *field = accesses.iter().position(fits)? as u16;
    }
    Some((fields, count))
}
