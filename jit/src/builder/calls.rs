//! Calls and returns, in both directions of LP64D.

use rvjit_abi::{Assigner, CType, Class, WORD};
use smallvec::SmallVec;

use super::emitter::{Emitter, invalid};
use super::signature::{Aggregate, Counts, Passed, Prototype, Source, params_of};
use super::value::{Kind, List, Owner};
use super::{Builder, Operand, Operands, Signature, Type, Value, Variable};
use crate::ir::{self, ExitKind, Flags, Node, Op};
use crate::legalise::ScalarType;
use crate::order::Order;
use crate::{Error, ErrorKind, Result};

/// Something to call, with its signature. As an operand it is the function's address.
#[derive(Clone, Copy, Debug)]
pub struct Callee {
    pub(super) address: Operand,
    pub(super) module: Owner,
    pub(super) prototype: Prototype,
    /// Known even after an error.
    pub(super) counts: Counts,
}

impl Default for Callee {
    fn default() -> Self {
        Self {
            address: Value::default().into(),
            module: Owner::default(),
            prototype: Prototype::default(),
            counts: Counts::default(),
        }
    }
}

type Parts = SmallVec<[ir::Value; 8]>;

/// # Calls
impl Builder {
    /// The function at `address`, for an indirect call.
    #[track_caller]
    pub fn callee_at(&self, address: impl Into<Operand>, signature: &Signature) -> Callee {
        let address = address.into();
        let callee = self.emit(|e| {
            let prototype = Source::C(signature).lower(e.passed, &mut e.module.declarations)?;
            let address = e.typed("the callee", &address, Type::Ptr)?.into();
            Ok(Callee { address, module: e.module_owner, prototype, counts: Counts::default() })
        });
        Callee { counts: Source::C(signature).counts(), ..callee }
    }

    /// Calls a function, and gives its first result. An aggregate result is the address of a buffer that lasts until
    /// this call runs again.
    ///
    /// After an ellipsis `F32` becomes `F64` as in C, `I8` and `I16` must be widened first, and an aggregate is given
    /// by [`Operand::by_value`].
    #[track_caller]
    pub fn call(&self, callee: Callee, args: impl Operands) -> Value {
        let args = args.list();
        self.emit(|e| Ok(e.call(&callee, &args)?.first().copied().unwrap_or_default()))
    }

    /// Calls a function that has `N` results.
    #[track_caller]
    pub fn call_many<const N: usize>(&self, callee: Callee, args: impl Operands) -> [Value; N] {
        let results = self.call_all(callee, args);
        let count = results.len();
        self.emit(|_| {
            if count == N { Ok(()) } else { Err(invalid(format_args!("the callee has {count} results, not {N}"))) }
        });
        <[Value; N]>::values(&results)
    }

    /// Calls a function, and gives however many results it has.
    #[track_caller]
    pub fn call_all(&self, callee: Callee, args: impl Operands) -> Vec<Value> {
        let args = args.list();
        let mut results = self.emit(|e| e.call(&callee, &args)).into_vec();
        results.resize(callee.counts.results, Value::default());
        results
    }

    /// Ends the block with a call that takes over this function's frame, and so never grows the stack.
    ///
    /// The callee must have this function's results, and no more arguments on the stack than it has. This function's
    /// buffers are gone before the callee starts. Each aggregate argument of over 16 bytes takes the place of a
    /// parameter of this function, which needs one that is as large and as aligned.
    #[track_caller]
    pub fn tail_call(&self, callee: Callee, args: impl Operands) {
        let args = args.list();
        self.emit(|e| e.tail_call(&callee, &args));
    }

    /// Ends the block by returning these results.
    #[track_caller]
    pub fn ret(&self, results: impl Operands) {
        let results = results.list();
        self.emit(|e| e.ret(&results));
    }

    /// A cursor over this function's variadic arguments: C's `va_list`, as `va_start` sets it.
    #[track_caller]
    pub fn variadic_arguments(&self) -> Variable {
        let first = self.emit(|e| match e.own_prototype("read variadic arguments")? {
            own if e.module.declarations.signatures[own.id].fixed.is_none() => {
                Err(invalid("the function has no ellipsis"))
            }
            _ => Ok(e.push(Node::new(Op::VarArgs, ir::Type::Ptr, []))),
        });
        self.variable(Type::Ptr, first)
    }

    /// The next variadic argument, as C's `va_arg` gives it. An aggregate is given by its address.
    #[track_caller]
    pub fn next_argument(&self, cursor: Variable, ty: impl Into<CType>) -> Value {
        let (ty, mut address) = (ty.into(), self.get(cursor));
        let class = Assigner::default().classify(&ty, true);
        if params_of(class, false).any(|param| param.starts_pair) {
            let misalignment = self.and(self.bitcast(Type::I64, address), WORD);
            address = self.offset(address, misalignment);
        }
        self.set(cursor, self.offset(address, params_of(class, false).count() as u32 * WORD));
        match ty.scalar().map(Type::of_scalar) {
            Some(Type::F32) => self.convert(Type::F32, self.load(Type::F64, address)),
            Some(scalar) => self.load(scalar, address),
            None if class == Class::Reference => self.load(Type::Ptr, address),
            None => address,
        }
    }
}

impl Emitter<'_> {
    fn own_prototype(&self, action: &str) -> Result<Prototype> {
        self.body.prototype.ok_or_else(|| invalid(format_args!("the body of a parallel loop cannot {action}")))
    }

    /// Gives the entry block its parameters, and gives the values that they make up.
    pub fn receive_params(&mut self, prototype: Prototype) -> Result<SmallVec<[Value; 8]>> {
        self.body.prototype = Some(prototype);
        let ir::Module { functions, declarations, .. } = &mut *self.module;
        let function = &mut functions[self.id];
        let types = declarations.signatures[prototype.id].params.iter().map(|param| param.ty);
        let parts: Parts = types.map(|ty| function.add_param(ir::Block::ENTRY, ty)).collect();
        let mut parts = parts.into_iter().skip(prototype.hidden_result.into());
        prototype.params.range().map(|index| self.receive(self.passed[index], &mut parts)).collect()
    }

    fn receive(&mut self, passed: Passed, parts: &mut impl Iterator<Item = ir::Value>) -> Result<Value> {
        let mut next = || parts.next().expect("the signature has a part for it");
        match passed {
            Passed::Scalar(Type::F16) => {
                Ok(self.computed(|legaliser| legaliser.receive(ScalarType::Half, [next()][..].into())))
            }
            Passed::Scalar(ty) => self.assemble(ty, |_, _, _| next()),
            Passed::Aggregate(Aggregate { class: Class::Reference, .. }) => Ok(self.single(next())),
            Passed::Aggregate(aggregate @ Aggregate { class: Class::Parts(pieces), .. }) => {
                let copy = self.temporary(aggregate)?;
                pieces
                    .into_iter()
                    .flatten()
                    .try_for_each(|piece| self.store_part(copy, aggregate.align, piece, next()))?;
                Ok(copy)
            }
        }
    }

    fn send(&mut self, what: &str, passed: Passed, operand: &Operand, parts: &mut Parts) -> Result<()> {
        match passed {
            Passed::Scalar(Type::F16) => {
                let half = self.typed(what, operand, Type::F16)?.scalar();
                parts.extend(self.expand(|legaliser| legaliser.send(&half, ir::Extension::None)));
            }
            Passed::Scalar(ty) => parts.extend_from_slice(self.typed(what, operand, ty)?.parts()),
            Passed::Aggregate(aggregate) => {
                let source = self.typed("the address of an aggregate", operand, Type::Ptr)?;
                if let Class::Parts(pieces) = aggregate.class {
                    for piece in pieces.into_iter().flatten() {
                        parts.push(self.load_part(source, aggregate.align, piece)?);
                    }
                } else {
                    let copy = self.temporary(aggregate)?.parts[0];
                    self.copy_aggregate(aggregate, copy, source.parts[0]);
                    parts.push(copy);
                }
            }
        }
        Ok(())
    }

    fn temporary(&mut self, Aggregate { size, align, .. }: Aggregate) -> Result<Value> {
        self.slot(ir::SlotData { size, align, ..ir::SlotData::default() })
    }

    fn copy_aggregate(&mut self, aggregate: Aggregate, target: ir::Value, source: ir::Value) {
        let size = self.cursor().constant(ir::Type::WORD, aggregate.size as i64);
        self.push(Node::bulk(Op::MemCopy, [target, source, size], [aggregate.align; 2]));
    }

    fn check_callee(&self, callee: &Callee, given: usize) -> Result<()> {
        if callee.module != self.module_owner {
            return Err(invalid("the callee belongs to another module; import it"));
        }
        let variadic = self.module.declarations.signatures[callee.prototype.id].fixed.is_some();
        match callee.prototype.params.len as usize {
            needed if given == needed || variadic && given > needed => Ok(()),
            needed => Err(invalid(format_args!("the callee takes {needed} arguments, not {given}"))),
        }
    }

    /// Emits a call whose first arguments are `parts`, and gives the parts of its results.
    fn invoke(&mut self, callee: &Callee, mut parts: Parts, args: &[Operand], flags: Flags) -> Result<Parts> {
        let Prototype { mut id, params, .. } = callee.prototype;
        let (fixed, variadic) = args.split_at(params.len as usize);
        let first_copy = self.function().slots.next_idx();
        for (index, arg) in params.range().zip(fixed) {
            self.send("an argument", self.passed[index], arg, &mut parts)?;
        }
        if !variadic.is_empty() {
            let mut signature = self.module.declarations.signatures[id].clone();
            variadic.iter().try_for_each(|arg| self.send_variadic(arg, &mut signature, &mut parts))?;
            id = self.module.declarations.signature(&signature);
        }
        if flags.contains(Flags::MUST_TAIL) {
            self.move_copies_out(first_copy, &mut parts)?;
        }
        let address = self.operand(&callee.address)?.parts[0];
        let signature = &self.module.declarations.signatures[id];
        let mut cursor = ir::Cursor::new(&mut self.module.functions[self.id], self.body.block);
        let first = cursor.call((id, signature), address, &parts, flags);
        // A callee that returns twice may come back with other values in the variables.
        self.body.run += 1;
        Ok((0..signature.results.len()).map(|index| first + index).collect())
    }

    /// Moves the copies of arguments, which are the slots from `first` on, out of the frame that a callee takes over:
    /// into those that this function was given.
    fn move_copies_out(&mut self, first: ir::Slot, parts: &mut Parts) -> Result<()> {
        let own = self.own_prototype("make a tail call")?;
        let (mut given, mut index) = (Vec::new(), usize::from(own.hidden_result));
        for passed in &self.passed[own.params.range()] {
            let class = match *passed {
                Passed::Scalar(ty) => Class::of_result(&ty.into()),
                Passed::Aggregate(aggregate) => {
                    given.extend((aggregate.class == Class::Reference).then_some((aggregate, index)));
                    aggregate.class
                }
            };
            index += params_of(class, false).count();
        }
        given.order_by_key(|(aggregate, _)| (aggregate.size, aggregate.align));
        for part in parts {
            let node = self.function().nodes[*part];
            if node.op != Op::Slot || node.slot() < first {
                continue;
            }
            let ir::SlotData { size, align, .. } = self.function().slots[node.slot()];
            let place =
                given.iter().position(|(room, _)| room.size >= size && room.align >= align).ok_or_else(|| {
                    let message = format_args!("a guaranteed tail call with an aggregate of {size} bytes");
                    Error::new(
                        ErrorKind::Unsupported,
                        format_args!("{message}, which fits no parameter; pass a pointer"),
                    )
                })?;
            let target = self.function().params(ir::Block::ENTRY)[given.remove(place).1];
            self.copy_aggregate(Aggregate { size, align, class: Class::Reference }, target, *part);
            *part = target;
        }
        Ok(())
    }

    fn send_variadic(&mut self, arg: &Operand, signature: &mut ir::Signature, parts: &mut Parts) -> Result<()> {
        if let Kind::Aggregate { address, size, align } = arg.0 {
            let class = Class::of_bytes(size, align);
            signature.params.extend(params_of(class, false));
            return self.send("", Passed::Aggregate(Aggregate { size, align, class }), &address.into(), parts);
        }
        let value = match (arg.ty(), arg.literal()) {
            (Type::Bool | Type::I8 | Type::I16, Some(_)) => self.typed("", arg, Type::I32)?,
            (Type::I8 | Type::I16, None) => {
                return Err(invalid("widen a variadic argument to I32 first, by `convert` or `convert_unsigned`"));
            }
            (Type::Bool, _) => self.convert(Type::I32, arg, false)?,
            (Type::F32, _) => self.convert(Type::F64, arg, true)?,
            _ => self.operand(arg)?,
        };
        signature.params.extend(params_of(Assigner::default().classify(&value.ty.into(), true), true));
        self.send("", Passed::Scalar(value.ty), &value.into(), parts)
    }

    fn call(&mut self, callee: &Callee, args: &[Operand]) -> Result<List<Value>> {
        self.check_callee(callee, args.len())?;
        let Prototype { results, hidden_result, .. } = callee.prototype;
        if hidden_result && let Passed::Aggregate(aggregate) = self.passed[results.start as usize] {
            let result = self.temporary(aggregate)?;
            self.invoke(callee, result.parts().into(), args, Flags::empty())?;
            return Ok([result][..].into());
        }
        let mut parts = self.invoke(callee, Parts::new(), args, Flags::empty())?.into_iter();
        results.range().map(|index| self.receive(self.passed[index], &mut parts)).collect()
    }

    fn tail_call(&mut self, callee: &Callee, args: &[Operand]) -> Result<()> {
        let own = self.own_prototype("make a tail call")?;
        self.check_callee(callee, args.len())?;
        if self.passed[own.results.range()] != self.passed[callee.prototype.results.range()] {
            return Err(invalid("a guaranteed tail call must have its caller's results"));
        }
        let hidden = self.result_address(own);
        let results = self.invoke(callee, hidden.into_iter().collect(), args, Flags::TAIL | Flags::MUST_TAIL)?;
        self.leave(&results)
    }

    fn result_address(&mut self, own: Prototype) -> Option<ir::Value> {
        own.hidden_result.then(|| self.function().params(ir::Block::ENTRY)[0])
    }

    fn ret(&mut self, results: &[Operand]) -> Result<()> {
        let own = self.own_prototype("return")?;
        if results.len() != own.results.len as usize {
            return Err(invalid(format_args!(
                "the function returns {} values, not {}",
                own.results.len,
                results.len()
            )));
        }
        let mut parts = Parts::new();
        for (index, result) in own.results.range().zip(results) {
            match (self.passed[index], self.result_address(own)) {
                (Passed::Aggregate(aggregate), Some(target)) => {
                    let source = self.typed("the address of the result", result, Type::Ptr)?.parts[0];
                    self.copy_aggregate(aggregate, target, source);
                }
                (passed, _) => self.send("the result", passed, result, &mut parts)?,
            }
        }
        self.leave(&parts)
    }

    fn leave(&mut self, parts: &[ir::Value]) -> Result<()> {
        let results = self.function().lists.add(parts.iter().copied());
        self.exit(ExitKind::Return, ir::Value::NONE, &[], results)
    }
}
