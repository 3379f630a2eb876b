//! What one operation is made with: a function's state, and the checks that turn operands into values.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use index_vec::IndexVec;
use smallvec::SmallVec;

use super::module::Work;
use super::parallel::{Outer, Outlined};
use super::roots::Root;
use super::signature::{Passed, Prototype};
use super::structured::LoopTargets;
use super::value::{Kind, Owner};
use super::variable::VariableData;
use super::{Global, Operand, Type, Value};
use crate::error::Fault;
use crate::ir::{self, Attributes, Cursor, FunctionId, Node};
use crate::legalise::{Legaliser, Scalar, ScalarType};
use crate::{Error, ErrorKind, Result};

/// A call in the front end's source.
pub(super) type Place = &'static Location<'static>;

#[cold]
pub(super) fn invalid(message: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// What the builder knows of a function besides its IR.
#[derive(Default)]
pub(super) struct Body {
    pub name: Arc<str>,
    pub owner: Owner,
    /// The function that operations go to: this one, or a parallel loop within it.
    pub active: FunctionId,
    pub block: ir::Block,
    /// Takes the operations that follow an exit. It never gets an exit itself.
    pub nowhere: ir::Block,
    /// Counts the runs of straight code, within which the value of a variable is known.
    pub run: u32,
    /// Counts the uses of memory that is the running thread's own.
    pub private_uses: u32,
    /// A function that the front end declared has a prototype, and any other is outlined.
    pub prototype: Option<Prototype>,
    pub outlined: Option<Box<Outlined>>,
    pub variables: Vec<VariableData>,
    pub roots: Vec<Root>,
    /// Where its guards leave their values.
    pub exit_words: Option<ir::Slot>,
    pub loops: Vec<LoopTargets>,
    /// Up to the last block that has parameters.
    pub param_types: IndexVec<ir::Block, SmallVec<[Type; 16]>>,
    /// The line of the exits to come, and of the nodes that `Function::lines` does not reach yet.
    pub line: ir::Line,
    /// The first node of each operation.
    pub places: Vec<(ir::Value, Place)>,
    /// Where each block was made, and then where it was ended.
    pub block_places: Vec<(ir::Block, Place)>,
}

impl Body {
    /// Starts on an empty function, and keeps the memory that it had for the last.
    pub fn begin(&mut self, id: FunctionId, name: Arc<str>, function: &mut ir::Function, place: Place) {
        (self.name, self.owner, self.active, self.prototype, self.outlined) = (name, Owner::new(), id, None, None);
        (self.block, self.nowhere, self.run, self.private_uses) = (function.add_block(), function.add_block(), 1, 0);
        self.variables.clear();
        self.roots.clear();
        (self.exit_words, self.line) = (None, ir::Line::NONE);
        self.loops.clear();
        self.param_types.clear();
        self.places.clear();
        self.block_places.clear();
        self.block_places.push((self.block, place));
    }

    /// Credits its line with the nodes that have been made since that began.
    pub fn end_line(&self, function: &mut ir::Function) {
        function.lines.resize(function.nodes.len(), self.line);
    }

    /// The call that made what is at fault, or else the one that began the function.
    pub fn place_of(&self, fault: Option<&Fault>) -> Option<Place> {
        let of_fault = fault.and_then(|fault| match fault.node {
            ir::Value::NONE => self.block_places.iter().rfind(|(block, _)| *block == fault.block).map(|found| found.1),
            node => self.places.iter().rfind(|(first, _)| *first <= node).map(|found| found.1),
        });
        of_fault.or(self.block_places.first().map(|first| first.1))
    }
}

pub(super) struct Emitter<'a> {
    pub module: &'a mut ir::Module,
    pub module_owner: Owner,
    pub passed: &'a mut Vec<Passed>,
    pub id: FunctionId,
    pub body: &'a mut Body,
    pub place: Place,
}

impl<'a> Emitter<'a> {
    #[inline(always)]
    pub fn new(work: &'a mut Work, root: FunctionId, place: Place) -> Self {
        let id = work.bodies[root].active;
        let (module, body) = (&mut work.draft.module, &mut work.bodies[id]);
        body.places.push((module.functions[id].nodes.next_idx(), place));
        Self { module, module_owner: work.owner, passed: &mut work.passed, id, body, place }
    }

    #[inline]
    pub fn function(&mut self) -> &mut ir::Function {
        &mut self.module.functions[self.id]
    }

    #[inline]
    pub fn cursor(&mut self) -> Cursor<'_> {
        Cursor::new(&mut self.module.functions[self.id], self.body.block)
    }

    #[inline]
    pub fn move_to(&mut self, block: ir::Block) {
        self.body.block = block;
        self.body.run += 1;
    }

    /// Makes an expansion, which may end in another block.
    pub fn expand<T>(&mut self, expansion: impl FnOnce(&mut Legaliser) -> T) -> T {
        let (ir::Module { functions, declarations, .. }, start) = (&mut *self.module, self.body.block);
        let mut legaliser = Legaliser { cursor: Cursor::new(&mut functions[self.id], start), declarations };
        let result = expansion(&mut legaliser);
        let Cursor { function, block } = legaliser.cursor;
        if start == self.body.nowhere {
            function.blocks[start].exit = ir::Exit::default();
        } else if block != start {
            self.body.block = block;
            self.body.block_places.push((block, self.place));
        }
        result
    }

    /// The value that an expansion computes.
    pub fn computed(&mut self, expansion: impl FnOnce(&mut Legaliser) -> Scalar) -> Value {
        let scalar = self.expand(expansion);
        self.adopt(&scalar)
    }

    pub fn adopt(&self, scalar: &Scalar) -> Value {
        let parts = [scalar.parts[0], scalar.parts.get(1).copied().unwrap_or_default()];
        Value { owner: self.body.owner, parts, ty: Type::of_legal(scalar.ty) }
    }

    #[inline(always)]
    pub fn push(&mut self, node: Node) -> Value {
        let part = self.cursor().push(node);
        Value { owner: self.body.owner, parts: [part, ir::Value::NONE], ty: Type::of_core(node.ty) }
    }

    #[inline]
    pub fn single(&mut self, part: ir::Value) -> Value {
        Value { owner: self.body.owner, parts: [part, ir::Value::NONE], ty: Type::of_core(self.function().ty(part)) }
    }

    /// A value of type `ty`, each of whose parts `make` gives from its index and its type.
    #[inline]
    pub fn assemble(
        &mut self,
        ty: Type,
        mut make: impl FnMut(&mut Self, usize, ir::Type) -> ir::Value,
    ) -> Result<Value> {
        ty.legal()?;
        let low = make(self, 0, ty.part());
        let high = if ty.part_count() == 2 { make(self, 1, ty.part()) } else { ir::Value::NONE };
        Ok(Value { owner: self.body.owner, parts: [low, high], ty })
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: i128) -> Result<Value> {
        self.assemble(ty, |e, index, part| e.function().add_constant(part, (bits >> (64 * index)) as i64))
    }

    /// An operand with the type that it has by itself.
    #[inline]
    pub fn operand(&mut self, operand: &Operand) -> Result<Value> {
        self.typed("the operand", operand, operand.ty())
    }

    /// An operand that must have type `ty`.
    #[inline(always)]
    pub fn typed(&mut self, what: &str, operand: &Operand, ty: Type) -> Result<Value> {
        match operand.0 {
            Kind::Value(value) if value.ty == ty && self.owns(value) => Ok(value),
            Kind::Integer(own, number) if own.is_integer() && ty.is_word_or_less() && ty.fits(number) => {
                let part = self.function().add_constant(ty.part(), number as i64);
                Ok(Value { owner: self.body.owner, parts: [part, ir::Value::NONE], ty })
            }
            Kind::Variable(variable) if variable.ty() == ty => self.get(variable),
            _ => self.coerce(what, operand, ty),
        }
    }

    #[inline]
    fn owns(&self, value: Value) -> bool {
        value.owner == self.body.owner && value.parts[0] < self.module.functions[self.id].nodes.len()
    }

    fn coerce(&mut self, what: &str, operand: &Operand, ty: Type) -> Result<Value> {
        let value = match operand.0 {
            Kind::Value(value) if self.owns(value) => value,
            Kind::Value(value) => self.capture(Outer::Value(value))?,
            Kind::Variable(variable) => self.get(variable)?,
            Kind::Global(global) => self.address_of(global)?,
            Kind::Integer(own, number) => self.integer_literal(number, own, ty)?,
            Kind::Huge(number) => self.constant(Type::I128, number as i128)?,
            Kind::Float(number, _) => self.float_literal(number, ty)?,
            Kind::Aggregate { .. } => return Err(invalid("`by_value` is only for an argument after an ellipsis")),
        };
        if value.ty != ty {
            return Err(invalid(format_args!("{what} has type {:?} where {ty:?} is needed", value.ty)));
        }
        Ok(value)
    }

    /// A literal as a `ty` if it can be one, and otherwise as its own type.
    fn integer_literal(&mut self, number: i128, own: Type, ty: Type) -> Result<Value> {
        match ty {
            _ if !own.is_integer() => self.constant(own, number),
            Type::Ptr if number != 0 => self.constant(own, number),
            Type::F32 => self.constant(ty, (number as f32).to_bits().into()),
            Type::F128 if number.unsigned_abs() > 1 << f64::MANTISSA_DIGITS => self.convert(ty, &number.into(), true),
            Type::F16 | Type::F64 | Type::F128 => self.float_literal(number as f64, ty),
            _ => self.constant(ty, ty.fit(number)?),
        }
    }

    fn float_literal(&mut self, number: f64, ty: Type) -> Result<Value> {
        match ty {
            Type::F32 => self.constant(ty, (number as f32).to_bits().into()),
            Type::F64 => self.constant(ty, number.to_bits().into()),
            Type::F16 | Type::F128 => self.convert(ty, &number.into(), true),
            _ => Err(invalid(format_args!("a float is no {ty:?}"))),
        }
    }

    fn address_of(&mut self, global: Global) -> Result<Value> {
        let symbol = global.within(self.module_owner, self.module)?;
        if self.module.declarations.symbols[symbol].attributes.contains(Attributes::THREAD_LOCAL) {
            self.body.private_uses += 1;
            return Ok(self.push(Node::thread_local(symbol)));
        }
        let address = self.cursor().symbol_address(symbol, 0);
        Ok(self.single(address))
    }

    /// Two operands of one type.
    #[inline(always)]
    pub fn pair(&mut self, x: &Operand, y: &Operand) -> Result<[Value; 2]> {
        let ty = x.common_type(y);
        Ok([self.typed("the first operand", x, ty)?, self.typed("the second operand", y, ty)?])
    }

    /// An integer of 8 to 64 bits.
    pub fn word_or_less(&mut self, what: &str, operand: &Operand) -> Result<Value> {
        match self.operand(operand)? {
            value if value.ty.is_word_or_less() => Ok(value),
            value => Err(invalid(format_args!("{what} has type {:?} where one of I8 to I64 is needed", value.ty))),
        }
    }

    /// Such an integer, sign-extended to an `I64`.
    #[inline]
    pub fn index(&mut self, what: &str, operand: &Operand) -> Result<Value> {
        if operand.literal().is_some() || operand.ty() == Type::I64 {
            return self.typed(what, operand, Type::I64);
        }
        let narrow = self.word_or_less(what, operand)?;
        Ok(self.push(Node::new(ir::Op::SExt, ir::Type::I64, [narrow.parts[0]])))
    }
}

impl Type {
    /// The same type for the legaliser.
    #[inline]
    pub(super) fn legal(self) -> Result<ScalarType> {
        Ok(match self {
            Self::Void => return Err(invalid("no value has type Void")),
            Self::Ptr => ScalarType::Pointer,
            Self::F16 => ScalarType::Half,
            Self::F32 => ScalarType::Float,
            Self::F64 => ScalarType::Double,
            Self::F128 => ScalarType::Quad,
            _ => ScalarType::Integer(self.bits()),
        })
    }

    fn of_legal(ty: ScalarType) -> Self {
        match ty {
            ScalarType::Half => Self::F16,
            ScalarType::Quad => Self::F128,
            _ => ty.core().map_or(Self::I128, Self::of_core),
        }
    }

    /// The same type in the core IR, if that has it.
    #[inline]
    pub(super) fn core(self) -> Option<ir::Type> {
        (!matches!(self, Self::Void | Self::I128 | Self::F16 | Self::F128)).then(|| self.part())
    }

    /// The type of each of its parts.
    #[inline]
    pub(super) fn part(self) -> ir::Type {
        use ir::Type::*;
        [Void, I1, I8, I16, I32, I64, I64, Ptr, I16, F32, F64, I64][self as usize]
    }

    #[inline]
    pub(super) fn is_word_or_less(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    #[inline]
    fn part_count(self) -> usize {
        1 + usize::from(matches!(self, Self::I128 | Self::F128))
    }

    /// Whether `number` fits it, as a signed or an unsigned one.
    #[inline]
    fn fits(self, number: i128) -> bool {
        matches!(number >> self.bits().saturating_sub(1), -1..=1)
    }

    #[inline]
    pub(super) fn fit(self, number: i128) -> Result<i128> {
        if self.fits(number) { Ok(number) } else { Err(invalid(format_args!("{number} does not fit {self:?}"))) }
    }
}

impl Value {
    #[inline]
    pub(super) fn parts(&self) -> &[ir::Value] {
        &self.parts[..self.ty.part_count()]
    }

    /// The same value for the legaliser.
    pub(super) fn scalar(self) -> Scalar {
        Scalar {
            ty: self.ty.legal().expect("an operand that was checked is not void"),
            parts: SmallVec::from_slice(self.parts()),
        }
    }
}
