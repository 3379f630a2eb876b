//! Calls: of functions, of intrinsics, and of inline assembly without instructions.

use super::Reader;
use super::convention::{Argument, Parameter};
use super::lexer::{invalid, unsupported};
use super::operand::Operand;
use super::types::{Kind, Ty};
use crate::Result;
use crate::ir::{Access, Attributes, Cursor, Flags, Node, Op, Type, Value};
use crate::legalise::Parts;

/// As a call's first attribute, it says `musttail` where LLVM allows none: between different prototypes.
pub const MUST_TAIL: &str = r#""rvjit-musttail""#;

enum Callee<'s> {
    Address(Value),
    /// The name after `llvm.`.
    Intrinsic(&'s str),
    /// The constraints of an empty template.
    Assembly(std::borrow::Cow<'s, [u8]>),
}

#[cold]
pub fn not_in_tail_position(at: u32) -> crate::Error {
    invalid(at, "a `musttail` call must be followed by `ret` of its result")
}

impl<'s> Reader<'s> {
    /// Reads what follows `call`.
    pub(super) fn call(&mut self, mut flags: Flags, at: u32) -> Result<Operand> {
        let mut promises = Flags::empty();
        if !self.lexer.keyword("fastcc") && !matches!(self.lexer.peek(), b'v' | b's' | b'z') {
            promises = self.flags();
            self.convention()?;
        }
        let mut result = Parameter { passing: self.passing()?, ty: self.ty()? };
        let mut prototype = None;
        if let Kind::Function { result: ty, params, variadic } = self.types.kind(result.ty) {
            (result.ty, prototype) = (*ty, Some((params.clone(), *variadic)));
        }
        let callee = self.callee()?;
        if let Callee::Intrinsic(name) = callee
            && let Some(kind) = name.strip_prefix("dbg.")
        {
            self.debug_operands(kind.as_bytes())?;
            return self.call_attributes().map(|_| Operand::VOID);
        }
        let mut arguments = std::mem::take(&mut self.arguments);
        self.read_arguments(&mut arguments, flags)?;
        if self.lexer.peek() == b'"' && self.lexer.keyword(MUST_TAIL) {
            flags |= Flags::MUST_TAIL;
        }
        let attributes = self.call_attributes()?;
        self.heed_attributes(if let Callee::Address(address) = callee { Some(address) } else { None }, attributes);
        let mut fixed = None;
        if let Some((params, variadic)) = prototype {
            let given = arguments.iter().map(|argument| argument.operand.ty);
            if !given.take(if variadic { params.len() } else { usize::MAX }).eq(params.iter().copied()) {
                return Err(invalid(at, "the arguments do not match the function type of this call"));
            }
            fixed = variadic.then_some(params.len());
        }
        let result = match callee {
            Callee::Address(address) => {
                self.describe(result, arguments.iter().map(|argument| argument.parameter()), fixed, at)?;
                self.call_address(address, result.ty, &arguments, flags, at)
            }
            Callee::Intrinsic(name) => self.intrinsic(name, result.ty, &arguments, promises, at),
            Callee::Assembly(constraints) => self.assembly(&constraints, result.ty, &arguments, at),
        };
        self.arguments = arguments;
        result
    }

    fn callee(&mut self) -> Result<Callee<'s>> {
        let at = self.lexer.at();
        if self.lexer.rest().starts_with(b"@llvm.") {
            self.lexer.advance("@llvm.".len());
            return Ok(Callee::Intrinsic(str::from_utf8(self.lexer.word()).unwrap_or_default()));
        }
        if !self.lexer.keyword("asm") {
            return Ok(Callee::Address(self.value(Ty::PTR)?.value));
        }
        while ["sideeffect", "alignstack", "inteldialect", "unwind"].iter().any(|word| self.lexer.keyword(word)) {}
        let template = self.lexer.string()?;
        let is_blank = |line: &[u8]| matches!(line.trim_ascii(), [] | [b'#', ..]);
        if !template.split(|&byte| byte == b'\n').all(is_blank) {
            return Err(unsupported(at, "inline assembly that holds instructions; assemble it into a library"));
        }
        self.lexer.expect(b',')?;
        Ok(Callee::Assembly(self.lexer.string()?))
    }

    fn read_arguments(&mut self, arguments: &mut Vec<Argument>, flags: Flags) -> Result<()> {
        arguments.clear();
        self.lexer.expect(b'(')?;
        while self.lexer.more(b')', arguments.is_empty())? {
            if flags.contains(Flags::MUST_TAIL) && self.lexer.peek() == b'.' {
                return Err(unsupported(self.lexer.at(), "passing on variadic arguments in a `musttail` call"));
            }
            let (ty, passing) = (self.ty()?, self.passing()?);
            let operand = match ty {
                Ty::METADATA => Operand { ty, value: Value::from_raw(self.skip_metadata()?) },
                _ => self.value(ty)?,
            };
            arguments.push(Argument { operand, passing });
        }
        Ok(())
    }

    /// Takes what follows the arguments.
    fn call_attributes(&mut self) -> Result<Attributes> {
        let attributes =
            self.function_attributes(|reader, group| reader.groups.get(&group).copied().unwrap_or_default())?;
        let mut first = true;
        // Operand bundles, of which those on `llvm.assume` only make promises.
        if self.lexer.eat(b'[') {
            while self.lexer.more(b']', std::mem::take(&mut first))? {
                let (at, tag) = (self.lexer.at(), self.lexer.string()?);
                if matches!(&*tag, b"deopt" | b"funclet" | b"gc-live" | b"gc-transition" | b"preallocated" | b"ptrauth")
                {
                    return Err(unsupported(at, format_args!("the operand bundle `{}`", tag.escape_ascii())));
                }
                self.skip_operands()?;
            }
        }
        Ok(attributes)
    }

    /// The core keeps attributes on symbols, so those of a call go to its block or, where that is safe, its callee.
    pub(super) fn heed_attributes(&mut self, callee: Option<Value>, attributes: Attributes) {
        self.function.blocks[self.block].cold |= attributes.contains(Attributes::COLD);
        if let Some(node) = callee.map(|callee| self.function.nodes[callee]).filter(|node| node.op == Op::Symbol) {
            let inherited = attributes & (Attributes::RETURNS_TWICE | Attributes::NO_INLINE | Attributes::NO_BUILTIN);
            self.module.declarations.symbols[node.symbol()].attributes |= inherited;
        }
    }

    /// Emits the node of a call that has `self.signature` and passes `self.values`.
    pub(super) fn emit_call(&mut self, callee: Value, flags: Flags) -> Value {
        let (node, declarations) = (&self.function.nodes[callee], &mut self.module.declarations);
        let declared = if node.op == Op::Symbol { declarations.symbols[node.symbol()].signature } else { None };
        let id = declared.filter(|&id| declarations.signatures[id] == self.signature);
        let id = id.unwrap_or_else(|| declarations.signature(&self.signature));
        Cursor::new(&mut self.function, self.block).call((id, &self.signature), callee, &self.values, flags)
    }

    /// Emits a call that has `self.signature`.
    fn call_address(
        &mut self,
        callee: Value,
        ty: Ty,
        arguments: &[Argument],
        mut flags: Flags,
        at: u32,
    ) -> Result<Operand> {
        let (slots, must_tail) = (self.function.slots.len(), flags.contains(Flags::MUST_TAIL));
        self.values.clear();
        let mut in_memory = None;
        if self.returns_in_memory(ty, at)? {
            let layout = self.types.layout(ty, at)?;
            let own = self.result.address.filter(|_| must_tail);
            let address =
                own.unwrap_or_else(|| self.legalise(|legaliser| legaliser.temporary(layout.size, layout.align)));
            self.values.push(address);
            in_memory = Some((address, Access { offset: 0, align: layout.align, volatile: false }));
        }
        arguments.iter().try_for_each(|&argument| self.send(argument, at))?;
        if self.function.slots.len() > slots {
            if must_tail {
                return Err(unsupported(at, "a `musttail` call that passes a copy on the stack; pass a pointer"));
            }
            flags = Flags::empty();
        }
        let call = self.emit_call(callee, flags);
        let result = match in_memory {
            Some((address, access)) => self.load_value(ty, address, access, at)?,
            None if ty == Ty::VOID => Operand::VOID,
            None => self.receive(ty, call, at)?.0,
        };
        if must_tail {
            self.expect_return(ty, at)?;
            self.tail_call = Some((call, result.value));
        }
        Ok(result)
    }

    /// Checks that a call whose result has this type is followed by its return.
    fn expect_return(&mut self, ty: Ty, at: u32) -> Result<()> {
        self.attachments()?;
        while self.lexer.peek() == b'#' {
            self.debug_record()?;
        }
        let returns = self.lexer.peek_word() == b"ret" && ty == self.result.result.ty;
        if returns { Ok(()) } else { Err(not_in_tail_position(at)) }
    }

    /// With no instructions, an output holds the input that shares its register, or else anything.
    fn assembly(&mut self, constraints: &[u8], ty: Ty, arguments: &[Argument], at: u32) -> Result<Operand> {
        let constraints = constraints.split(|&byte| byte == b',').filter(|text| !matches!(text, [] | [b'~', ..]));
        let (outputs, inputs): (Vec<_>, Vec<_>) = constraints.partition(|text| text[0] == b'=');
        let is_indirect = |output: &[u8]| output.contains(&b'*');
        let indirect = outputs.iter().filter(|output| is_indirect(output)).count();
        let result_types = match self.types.kind(ty) {
            Kind::Struct { fields, .. } => fields.to_vec(),
            _ => Vec::from_iter((ty != Ty::VOID).then_some(ty)),
        };
        if arguments.len() != indirect + inputs.len() || result_types.len() != outputs.len() - indirect {
            return Err(invalid(at, "the constraints do not match the operands and results"));
        }
        let hidden = arguments.iter().map(|argument| self.hide(argument.operand)).collect::<Result<Vec<_>>>()?;
        if arguments.is_empty() {
            self.legalise(|legaliser| legaliser.barrier());
        }
        self.spend(outputs.len() * inputs.len())?;
        let (mut addresses, mut result_types, mut results) = (arguments.iter(), result_types.into_iter(), Parts::new());
        for (number, output) in outputs.iter().enumerate() {
            let number = number.to_string();
            let shares = |input: &&[u8]| {
                input.split(|&byte| byte == b'|').next() == Some(number.as_bytes())
                    || input[0] == b'{' && output.ends_with(input)
            };
            let tied = inputs.iter().position(shares).map(|index| hidden[indirect + index]);
            if !is_indirect(output) {
                results.extend(self.assembly_output(result_types.next().unwrap_or(ty), tied, at)?);
            } else if let Some(Argument { operand, passing }) = addresses.next()
&& let Some(tied) = tied
// An input that stands for an aggregate is its address, and there is nothing to store.
&& operand.ty == Ty::PTR && passing.pointee != Ty::NONE && self.types.lanes(passing.pointee).is_some()
            {
                let parts = self.assembly_output(passing.pointee, Some(tied), at)?;
                let output = self.gather(passing.pointee, &parts);
                self.store_value(operand.value, output, Access::aligned(Type::I8, 0), at)?;
            }
        }
        Ok(if ty == Ty::VOID { Operand::VOID } else { self.gather(ty, &results) })
    }

    fn assembly_output(&mut self, ty: Ty, tied: Option<Operand>, at: u32) -> Result<Parts> {
        let operand = match (tied, self.types.lanes(ty)) {
            (Some(tied), _) if tied.ty == ty => tied,
            (Some(tied), Some((lane, 1))) => {
                let lanes = self.lanes(tied, at)?;
                return Ok(self.legalise(|legaliser| {
                    let bits = legaliser.pack(&lanes);
                    let bits = legaliser.resize(Op::ZExt, lane.bits(), &bits);
                    legaliser.reinterpret(lane, &bits).parts
                }));
            }
            _ => self.operand_of(ty, at, |ty| Node::constant(ty, 0))?,
        };
        self.parts_of(operand)
    }
}
