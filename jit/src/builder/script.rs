//! What a dynamic language needs: guards, the pinned context, polls and the roots of a collector.

use std::mem::offset_of;

use rvjit_abi::{CONTEXT_SYMBOL, ContextHeader, STACK_POINTER_SYMBOL, WORD};

use super::emitter::{Emitter, invalid};
use super::{Attribute, Builder, Callee, Operand, Operands, Signature, Type, Value, Variable};
use crate::ir::{self, Canary, SlotData};
use crate::{Engine, Function, HostFunction, Result};

impl Engine {
    /// A redefinable function that at first calls `handler`: the exit of a [guard](Builder::guard).
    /// [`Function::redefine`] later links the exit to compiled code.
    pub fn exit<H: HostFunction>(&self, name: &str, handler: H) -> Result<Function<H::Type>> {
        let f = self.function::<H::Type>(name).with(Attribute::Redefinable);
        let address = f.constant_bits(Type::Ptr, self.admit(name, handler)? as u128);
        f.tail_call(Callee { address: address.into(), ..f.callee() }, f.param_values());
        f.compile()
    }
}

/// # Dynamic languages
impl Builder {
    /// Goes on if `condition` is true, at the cost of one branch. Otherwise it stores `values` as 64-bit words, and
    /// returns whatever `exit` returns, given their address and their number.
    ///
    /// An integer is sign-extended, a truth value is 0 or 1, and a float is its bits.
    #[track_caller]
    pub fn guard(&self, condition: impl Into<Operand>, exit: Callee, values: impl Operands) {
        let (f, values) = (self.here(), values.list());
        f.unless(condition, || {
            let words = f.emit(|e| e.exit_words(values.len()));
            for (index, &value) in values.iter().enumerate() {
                f.store_at(Type::I64, words, index, f.word(value));
            }
            f.ret(f.call_all(exit, (words, values.len())));
        });
    }

    /// Runs `leave`, which ends its block, in the rare case that `condition` is false.
    fn unless(&self, condition: impl Into<Operand>, leave: impl FnOnce()) {
        let (onward, rare) = (self.block(), self.block());
        self.branch(condition, onward, rare);
        self.switch_to(rare);
        self.mark_cold();
        leave();
        self.switch_to(onward);
    }

    fn word(&self, value: Operand) -> Value {
        match value.ty() {
            Type::Ptr | Type::F64 | Type::I128 | Type::F128 => self.bitcast(Type::I64, value),
            Type::F32 => self.convert_unsigned(Type::I64, self.bitcast(Type::I32, value)),
            Type::F16 => self.convert_unsigned(Type::I64, self.bitcast(Type::I16, value)),
            Type::Bool => self.convert_unsigned(Type::I64, value),
            _ => self.convert(Type::I64, value),
        }
    }

    /// The address of the data of the [`Context`](crate::Context) that the host called in. It costs nothing, since it
    /// never leaves its register. This and the operations below need [`pin_context`](crate::Options::pin_context).
    #[track_caller]
    pub fn context(&self) -> Value {
        self.emit(|e| e.register(CONTEXT_SYMBOL))
    }

    /// Stops the host's call if the stack has passed its limit or an interrupt has been asked for. It is a load and
    /// a branch; put one at the start of each function that may recurse, and in each loop that may not end.
    #[track_caller]
    pub fn poll(&self) {
        let f = self.here();
        let limit = f.load(Type::Ptr.volatile(), f.header_field(offset_of!(ContextHeader, limit)));
        let stack_pointer = f.emit(|e| e.register(STACK_POINTER_SYMBOL));
        f.unless(f.ge_unsigned(stack_pointer, limit), || f.stop_with(ContextHeader::POLLED.into()));
    }

    /// Ends the block, and the host's call with [`Stop::Code`](crate::Stop::Code) of an `I32`.
    #[track_caller]
    pub fn stop(&self, code: impl Into<Operand>) {
        let (f, code) = (self.here(), code.into());
        let code = f.emit(|e| e.typed("the code", &code, Type::I32));
        f.mark_cold();
        f.stop_with(f.convert_unsigned(Type::I64, code).into());
    }

    fn stop_with(&self, reason: Operand) {
        let routine = self.load(Type::Ptr, self.header_field(offset_of!(ContextHeader, stop)));
        self.call(self.callee_at(routine, &Signature::new().param(Type::I64)), reason);
        self.trap();
    }

    fn header_field(&self, offset: usize) -> Value {
        self.offset(self.context(), ContextHeader::reach(offset))
    }

    /// A variable of type `Ptr` or `I64` that a collector can see and change. It lives in a register like any other,
    /// but each call that it is live across lists it for [`Context::visit_roots`](crate::Context::visit_roots).
    ///
    /// A [`Value`] that was read from it, or derived from one, is not updated: read it again after a call.
    #[track_caller]
    pub fn root(&self, ty: Type, initial: impl Into<Operand>) -> Variable {
        let f = self.here();
        let variable = f.variable(ty, initial);
        f.emit(|e| {
            if !matches!(ty, Type::Ptr | Type::I64) {
                return Err(invalid(format_args!("a root is a Ptr or an I64, not {ty:?}")));
            }
            e.register(CONTEXT_SYMBOL)?;
            let address = e.address_of_variable(variable)?;
            e.body.roots.push((address, ty.legal()?.part()));
            Ok(variable)
        })
    }
}

impl Emitter<'_> {
    /// The register that a reserved symbol stands for.
    fn register(&mut self, name: &str) -> Result<Value> {
        if self.body.outlined.is_some() {
            return Err(invalid("the body of a parallel loop runs on other threads, which have no context"));
        }
        let symbol = self.module.declarations.symbol(name);
        let address = self.cursor().symbol_address(symbol, 0);
        Ok(self.single(address))
    }

    /// The buffer that all of a function's guards share, grown to `count` words.
    fn exit_words(&mut self, count: usize) -> Result<Value> {
        let function = &mut self.module.functions[self.id];
        let slot = *self.body.exit_words.get_or_insert_with(|| function.slots.push(engine_slot("exit")));
        function.slots[slot].size = function.slots[slot].size.max(count as u64 * u64::from(WORD));
        let address = self.cursor().slot_address(slot, 0);
        Ok(self.single(address))
    }
}

/// An empty slot of words that only the builder's own code indexes.
pub(super) fn engine_slot(name: &str) -> SlotData {
    SlotData { name: Some(name.into()), align: ir::Type::WORD.bytes(), canary: Canary::Exempt, ..SlotData::default() }
}
