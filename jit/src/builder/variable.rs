//! Mutable variables. Each is a stack slot whose address never escapes, so that the pass which promotes slots builds
//! its SSA form; within a run of straight code the builder forwards values itself.

use super::emitter::{Emitter, invalid};
use super::parallel::Outer;
use super::value::Owner;
use super::{Builder, Operand, Type, Value};
use crate::Result;
use crate::ir::{self, Access, SlotData};

/// A place that holds one value at a time. As an operand it stands for its current value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Variable {
    pub(super) owner: Owner,
    index: u32,
    ty: Type,
}

impl Variable {
    /// The type of its values.
    pub const fn ty(self) -> Type {
        self.ty
    }
}

#[derive(Clone, Copy)]
pub(super) struct VariableData {
    /// Of each part.
    addresses: [ir::Value; 2],
    /// Its value, if `run` is the function's current one.
    known: Value,
    run: u32,
}

/// # Variables
impl Builder {
    /// A new variable, set to `initial` here. It lives in registers unless they run out.
    #[track_caller]
    pub fn variable(&self, ty: Type, initial: impl Into<Operand>) -> Variable {
        let initial = initial.into();
        self.emit(|e| {
            let variable = e.add_variable(ty)?;
            e.set(variable, &initial).map(|()| variable)
        })
    }

    /// The value that a variable has here, or any other operand as a value.
    #[track_caller]
    pub fn get(&self, operand: impl Into<Operand>) -> Value {
        let operand = operand.into();
        self.emit(|e| e.operand(&operand))
    }

    /// Gives a variable a new value.
    #[track_caller]
    pub fn set(&self, variable: Variable, value: impl Into<Operand>) {
        let value = value.into();
        self.emit(|e| e.set(variable, &value));
    }
}

/// Memory holds a truth value as a byte.
fn stored(part: ir::Type) -> ir::Type {
    part.max(ir::Type::I8)
}

impl Emitter<'_> {
    fn add_variable(&mut self, ty: Type) -> Result<Variable> {
        let addresses = self.assemble(ty, |e, _, part| {
            let slot = SlotData { size: part.bytes().into(), align: part.bytes(), ..SlotData::default() };
            let slot = e.function().slots.push(slot);
            e.cursor().slot_address(slot, 0)
        })?;
        let index = self.body.variables.len() as u32;
        self.body.variables.push(VariableData { addresses: addresses.parts, known: Value::default(), run: 0 });
        Ok(Variable { owner: self.body.owner, index, ty })
    }

    #[inline]
    fn variable_data(&self, variable: Variable) -> Option<VariableData> {
        self.body.variables.get(variable.index as usize).copied().filter(|_| variable.owner == self.body.owner)
    }

    pub fn address_of_variable(&self, variable: Variable) -> Result<ir::Value> {
        self.variable_data(variable)
            .map(|data| data.addresses[0])
            .ok_or_else(|| invalid("the variable belongs to another function"))
    }

    fn remember(&mut self, variable: Variable, known: Value) {
        let data = &mut self.body.variables[variable.index as usize];
        (data.known, data.run) = (known, self.body.run);
    }

    pub fn get(&mut self, variable: Variable) -> Result<Value> {
        let Some(data) = self.variable_data(variable) else { return self.capture(Outer::Variable(variable)) };
        if data.run == self.body.run {
            return Ok(data.known);
        }
        let value = self.assemble(variable.ty, |e, index, part| {
            let bits = e.cursor().load(stored(part), data.addresses[index], Access::aligned(part, 0));
            e.cursor().convert(ir::Op::Trunc, part, bits)
        })?;
        self.remember(variable, value);
        Ok(value)
    }

    fn set(&mut self, variable: Variable, value: &Operand) -> Result<()> {
        let Some(data) = self.variable_data(variable) else {
            return Err(invalid(match self.body.outlined {
                Some(_) => "a parallel loop cannot set a variable from outside it; use a reduction, or memory",
                None => "the variable belongs to another function, or to the body of a parallel loop",
            }));
        };
        let value = self.typed("the variable's new value", value, variable.ty)?;
        let mut cursor = self.cursor();
        for (&part, address) in value.parts().iter().zip(data.addresses) {
            let ty = stored(cursor.ty(part));
            let bits = cursor.convert(ir::Op::ZExt, ty, part);
            cursor.store(address, bits, Access::aligned(ty, 0));
        }
        self.remember(variable, value);
        Ok(())
    }
}
