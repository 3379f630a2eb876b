//! Outlining. A region is built as a function of its own from the start, and each outer value that it uses becomes
//! one more parameter, a word wide, when it is first used.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::Result;
use crate::builder::emitter::{Emitter, invalid};
use crate::builder::value::{List, Owner};
use crate::builder::{Builder, Global, Operand, Type, Value, Variable};
use crate::ir::{self, Cursor, ExitKind, Extension, FunctionId, Linkage, Op, Param};

/// Something of an enclosing function. A variable cannot change while a region runs, so it too goes by value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Outer {
    Value(Value),
    Variable(Variable),
}

/// What a function that is outlined knows of those around it.
#[derive(Default)]
pub struct Outlined {
    /// Innermost last.
    enclosing: SmallVec<[(Owner, FunctionId); 2]>,
    may_capture: bool,
    captured: HashMap<Outer, Value>,
    /// In the order of their parameters.
    captures: Vec<Operand>,
}

/// A finished region.
#[derive(Default)]
pub struct Region {
    pub address: Global,
    captures: Vec<Operand>,
}

impl Builder {
    /// Sends operations to a new function until `end_region`, and gives its first parameters: this many addresses.
    pub(super) fn begin_region(&self, role: &str, addresses: usize, may_capture: bool) -> List<Value> {
        self.work(|work| {
            let (module, parent) = (&work.draft.module, work.bodies[self.root].active);
            let name = &module.declarations.symbols[module.functions[self.root].symbol].name;
            let name = format!("{name}.{role}.{}", module.functions.len());
            let (symbol, around) = (work.declare(&name)?, &work.bodies[parent]);
            let mut enclosing = around.outlined.as_ref().map(|outer| outer.enclosing.clone()).unwrap_or_default();
            enclosing.push((around.owner, parent));
            let id = work.begin_function(symbol, self.caller())?;
            work.draft.module.declarations.symbols[symbol].linkage = Linkage::Internal;
            work.bodies[id].line = work.bodies[parent].line;
            work.bodies[id].outlined = Some(Box::new(Outlined { enclosing, may_capture, ..Outlined::default() }));
            work.bodies[self.root].active = id;
            Ok(())
        });
        let params = (0..addresses).map(|_| self.emit(|e| e.add_param(ir::Block::ENTRY, Type::Ptr))).collect();
        // The entry block is kept for unpacking what is captured.
        let start = self.block();
        self.jump(start);
        self.switch_to(start);
        params
    }

    pub(super) fn end_region(&self) -> Region {
        self.emit(|e| e.exit(ExitKind::Return, ir::Value::NONE, &[], ir::List::default()));
        self.work(|work| {
            let id = work.bodies[self.root].active;
            let outlined = work.bodies[id].outlined.take().expect("a region has begun");
            work.bodies[self.root].active = outlined.enclosing.last().expect("it is within a function").1;
            let ir::Module { functions, declarations, .. } = &mut work.draft.module;
            let function = &mut functions[id];
            let params = function.params(ir::Block::ENTRY).iter().map(|&p| Param::new(function.ty(p), Extension::None));
            function.signature =
                declarations.signature(&ir::Signature { params: params.collect(), ..Default::default() });
            declarations.symbols[function.symbol].signature = Some(function.signature);
            Ok(Region { address: Global { owner: work.owner, symbol: function.symbol }, captures: outlined.captures })
        })
    }

    /// The arguments for the parameters that a region added.
    pub(super) fn pass_captures(&self, region: &Region) -> List<Value> {
        self.emit(|e| {
            let mut words = List::new();
            for capture in &region.captures {
                for &part in e.operand(capture)?.parts() {
                    let word = pack(&mut e.cursor(), part);
                    words.push(e.single(word));
                }
            }
            Ok(words)
        })
    }
}

impl Emitter<'_> {
    /// This function's copy of something that is not its own.
    #[cold]
    pub fn capture(&mut self, outer: Outer) -> Result<Value> {
        let (owner, ty, operand) = match outer {
            Outer::Value(value) => (value.owner, value.ty, value.into()),
            Outer::Variable(variable) => (variable.owner, variable.ty(), variable.into()),
        };
        if ty == Type::Void {
            return Err(invalid("the operand is no value: its call has no result, or its operation failed"));
        }
        let foreign = || invalid("the operand belongs to another function, or to the body of a parallel loop");
        let outlined = self.body.outlined.as_ref().ok_or_else(foreign)?;
        let &(_, home) = outlined.enclosing.iter().find(|(other, _)| *other == owner).ok_or_else(foreign)?;
        if let Some(&known) = outlined.captured.get(&outer) {
            return Ok(known);
        }
        if let Outer::Value(value) = outer
            && let Some(nodes) = constants(&self.module.functions[home], value)
        {
            return self.assemble(ty, |e, index, _| e.function().add_node(nodes[index], ir::Block::NONE));
        }
        if !outlined.may_capture {
            return Err(invalid(
                "the operation of a reduction can use its operands and constants, but no other values",
            ));
        }
        let copy = self.assemble(ty, |e, _, part| unpack(&mut Cursor::new(e.function(), ir::Block::ENTRY), part))?;
        let outlined = self.body.outlined.as_mut().expect("it was there a moment ago");
        outlined.captured.insert(outer, copy);
        outlined.captures.push(operand);
        Ok(copy)
    }
}

/// The nodes of a value, if they mean the same in any function.
fn constants(function: &ir::Function, value: Value) -> Option<SmallVec<[ir::Node; 2]>> {
    let node =
        |&part: &ir::Value| function.nodes.get(part).filter(|node| matches!(node.op, Op::Const | Op::Symbol)).copied();
    value.parts().iter().map(node).collect()
}

/// The integer type that holds the bits of `ty`.
fn carrier(ty: ir::Type) -> ir::Type {
    ir::Type::integer(ty.bits()).expect("every type is as wide as an integer type")
}

fn pack(cursor: &mut Cursor, part: ir::Value) -> ir::Value {
    if cursor.ty(part) == ir::Type::Ptr {
        return part;
    }
    let bits = cursor.convert(Op::Bitcast, carrier(cursor.ty(part)), part);
    cursor.convert(Op::SExt, ir::Type::WORD, bits)
}

fn unpack(entry: &mut Cursor, ty: ir::Type) -> ir::Value {
    if ty == ir::Type::Ptr {
        return entry.function.add_param(ir::Block::ENTRY, ty);
    }
    let word = entry.function.add_param(ir::Block::ENTRY, ir::Type::WORD);
    let bits = entry.convert(Op::Trunc, carrier(ty), word);
    entry.convert(Op::Bitcast, ty, bits)
}
