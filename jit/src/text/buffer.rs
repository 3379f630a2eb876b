//! `alloca`, and what a buffer's canary needs to know: its name, its shape and the size that was asked for.

use super::Reader;
use super::lexer::{Lexer, Name, invalid, past_limit};
use super::metadata::integer;
use super::operand::Operand;
use super::types::{Kind, Ty, address_space};
use crate::Result;
use crate::ir::{Block, Data, Definition, Node, Op, Slot, SlotData, Symbol, Type, Value};
use crate::legalise::{canary_of_shape, canary_of_size};

/// Gives a buffer the canary that `request` and its numbers ask for. Other requests are not ours.
fn request_canary(slot: &mut SlotData, request: &[u8], numbers: &[i128], at: u32) -> Result<()> {
    let canary = match (request, numbers) {
        (b"multicanary_size", &[bytes]) => canary_of_size(bytes),
        (b"multicanary_size", _) => Err(invalid(at, "`multicanary_size` takes one number")),
        // The outermost dimension of a variable-length array does not change how far a row reaches.
        (b"multicanary_sizefor", [_, inner @ ..]) if slot.size == 0 => {
            canary_of_shape(slot.stride, &[&[1], inner].concat())
        }
        (b"multicanary_sizefor", _) => canary_of_shape(slot.size, numbers),
        _ => return Ok(()),
    };
    slot.canary = canary.map_err(|error| error.at(at))?;
    Ok(())
}

/// Takes one integer, or a list of them in brackets.
fn integers(lexer: &mut Lexer) -> Result<Vec<i128>> {
    if !lexer.eat(b'(') {
        return Ok(vec![integer(lexer)?]);
    }
    let mut numbers = vec![];
    while lexer.more(b')', numbers.is_empty())? {
        numbers.push(integer(lexer)?);
    }
    Ok(numbers)
}

fn buffer_name(name: &[u8]) -> Option<Box<str>> {
    (!name.is_empty()).then(|| String::from_utf8_lossy(&name[..name.len().min(256)]).into())
}

impl<'s> Reader<'s> {
    pub(super) fn allocation(&mut self, at: u32) -> Result<Operand> {
        let ty = self.ty()?;
        let layout = self.types.layout(ty, at)?;
        let mut slot = SlotData { size: layout.size, align: layout.align, ..SlotData::default() };
        if let Kind::Array(element, _) | Kind::Vector(element, _) = *self.types.kind(ty) {
            slot.stride = self.types.layout(element, at)?.size;
        }
        let (mut count, mut first) = (None, true);
        while self.lexer.eat(b',') {
            let start = self.lexer;
            match self.lexer.word() {
                b"align" => slot.align = self.alignment()?,
                b"addrspace" => address_space(&mut self.lexer)?,
                request @ (b"multicanary_size" | b"multicanary_sizefor") => {
                    request_canary(&mut slot, request, &integers(&mut self.lexer)?, start.at())?;
                }
                b"" if start.peek() == b'!' => self.buffer_attachment(&mut slot)?,
                _ if first => {
                    self.lexer = start;
                    count = self.element_count(&mut slot)?;
                }
                _ => return Err(start.expected("`align`, `multicanary_size`, `multicanary_sizefor` or metadata")),
            }
            first = false;
        }
        if count.is_none() && self.flow.current == Block::ENTRY {
            return Ok(self.add_slot(slot));
        }
        let size = count.unwrap_or_else(|| self.function.add_constant(Type::WORD, slot.size as i64));
        let slot = self.function.slots.push(SlotData { size: 0, ..slot });
        Ok(Operand { ty: Ty::PTR, value: self.cursor().push(Node::stack_allocate(size, slot)) })
    }

    #[inline]
    pub(super) fn add_slot(&mut self, slot: SlotData) -> Operand {
        let slot = self.function.slots.push(slot);
        Operand { ty: Ty::PTR, value: self.cursor().slot_address(slot, 0) }
    }

    /// Takes the number of elements and scales `slot` by it. If it is no constant, gives the bytes they need.
    fn element_count(&mut self, slot: &mut SlotData) -> Result<Option<Value>> {
        let (at, count) = (self.lexer.at(), self.operand()?);
        let ty = self.require_numbers(count.ty, false, at)?;
        let count = self.lanes(count, at)?.remove(0);
        let known = self.function.constant(count.value()).map(|count| ty.part().unsigned(count));
        if known == Some(1) {
            return Ok(None);
        }
        slot.stride = std::mem::take(&mut slot.size);
        if let Some(count) = known {
            let size = slot.stride.checked_mul(count).filter(|&size| i64::try_from(size).is_ok());
            slot.size = size.ok_or_else(|| past_limit(at, "this buffer is larger than the address space"))?;
            return Ok(None);
        }
        Ok(Some(self.legalise(|legaliser| {
            let count = legaliser.resize(Op::ZExt, Type::WORD.bits(), &count);
            if slot.stride == 1 { count } else { legaliser.binary_with(Op::Mul, &count, slot.stride.into()) }.value()
        })))
    }

    /// Takes an attachment, which may be one that the printer writes.
    fn buffer_attachment(&mut self, slot: &mut SlotData) -> Result<()> {
        match self.attachment()? {
            (request @ (b"multicanary_size" | b"multicanary_sizefor"), at) => {
                let tuple =
                    self.tuple(at)?.ok_or_else(|| invalid(at, "expected a tuple of integers, such as `!{i32 16}`"))?;
                request_canary(slot, request, &tuple.numbers, at)?;
            }
            (b"rvjit.buffer", at) => {
                let tuple = self.tuple(at)?.unwrap_or_default();
                slot.name = tuple.strings.first().and_then(|name| buffer_name(name));
                slot.stride = tuple.numbers.first().map_or(0, |&stride| stride as u64);
            }
            _ => {}
        }
        Ok(())
    }

    /// Names a buffer after the value that holds its address, whose definition is at this place.
    pub(super) fn name_buffer(&mut self, address: Operand, at: u32) {
        let slot = if address.ty == Ty::PTR { self.buffer_at(address.value) } else { None };
        let Some(slot @ SlotData { name: None, .. }) = slot.map(|slot| &mut self.function.slots[slot]) else { return };
        let mut lexer = self.lexer.moved_to(at);
        slot.name = match (lexer.peek(), lexer.name(1)) {
            (b'%', Ok(Name::Text(text))) => buffer_name(&text),
            (b'%', _) => {
                let text = self.lexer.moved_to(at).rest();
                buffer_name(&text[..1 + text[1..].iter().take_while(|byte| byte.is_ascii_digit()).count()])
            }
            _ => Some(format!("%{}", self.locals.next_number() - 1).into()),
        };
    }

    /// The buffer that starts at this address.
    fn buffer_at(&self, address: Value) -> Option<Slot> {
        let node = &self.function.nodes[address];
        (node.op == Op::StackAllocate || node.op == Op::Slot && node.immediate() == 0).then(|| node.slot())
    }

    /// Reads `#dbg_kind(...)`.
    pub(super) fn debug_record(&mut self) -> Result<()> {
        let start = self.lexer;
        self.lexer.advance(1);
        match self.lexer.word().strip_prefix(b"dbg_") {
            Some(kind) if self.lexer.peek() == b'(' => self.debug_operands(kind),
            _ => Err(start.expected("an instruction")),
        }
    }

    /// Takes the operands of a debug record or intrinsic, and names the buffer that they describe.
    pub(super) fn debug_operands(&mut self, kind: &[u8]) -> Result<()> {
        let mut lexer = self.lexer;
        self.lexer.skip_group()?;
        let place = match kind {
            b"declare" | b"addr" => 0,
            b"assign" => 4,
            // The value of a scalar whose address escapes is said to be behind that address.
            b"value" if memchr::memmem::find(self.lexer.since(&lexer), b"(DW_OP_deref)").is_some() => 0,
            _ => return Ok(()),
        };
        // Only a well-formed record gives a name; any other is dropped like the rest of the debug information.
        std::mem::swap(&mut self.lexer, &mut lexer);
        if let Some((slot, name)) = self.described_buffer(place) {
            self.function.slots[slot].name = Some(name);
        }
        self.lexer = lexer;
        Ok(())
    }

    /// The buffer whose address is the operand at `place`, and the name of the variable that is the second.
    fn described_buffer(&mut self, place: usize) -> Option<(Slot, Box<str>)> {
        let (mut address, mut variable) = (None, 0);
        for index in 0..=place.max(1) {
            self.lexer.advance(1);
            self.lexer.keyword("metadata");
            if self.lexer.peek() == b'!' {
                let node = self.skip_metadata().ok()?;
                variable = if index == 1 { node } else { variable };
                continue;
            }
            self.ty().ok()?;
            let name = self.lexer.name(usize::from(self.lexer.peek() == b'%')).ok()?;
            if index == place {
                address = self.locals.pointer(name);
            }
        }
        Some((self.buffer_at(address?)?, buffer_name(&self.variable_name(variable)?)?))
    }

    /// The datum that starts at this address.
    fn datum_at(&self, address: Value) -> Option<(Symbol, &Data)> {
        let node = Some(&self.function.nodes[address]).filter(|node| node.op == Op::Symbol && node.immediate() == 0)?;
        let Definition::Data(data) = &self.module.declarations.symbols[node.symbol()].definition else { return None };
        Some((node.symbol(), data))
    }

    /// The integers in the struct of an annotation's arguments.
    fn annotation_arguments(&self, address: Value) -> Option<Vec<i128>> {
        let (symbol, data) = self.datum_at(address)?;
        let ty = *self.annotation_types.get(&symbol)?;
        let fields = (0..).map_while(|index| self.types.member(ty, index)).take(64).map(|field| {
            let core = field.ty.core().filter(|core| core.is_integer())?;
            let byte = |index| data.bytes.get(field.offset as usize + index).copied().unwrap_or(0);
            Some(i128::from(core.signed(i64::from_le_bytes(std::array::from_fn(byte)))))
        });
        fields.collect()
    }

    /// Heeds a call of `llvm.var.annotation`, whose numbers are in its text or else among its arguments.
    pub(super) fn annotate(&mut self, address: Value, text: Value, arguments: Option<Value>, at: u32) -> Result<()> {
        let Some((_, Data { bytes, .. })) = self.datum_at(text) else { return Ok(()) };
        let text = bytes[..bytes.len().min(1024)].to_vec();
        let mut lexer = Lexer::new(&text);
        let request @ (b"multicanary_size" | b"multicanary_sizefor") = lexer.word() else { return Ok(()) };
        let numbers = match lexer.at_end() {
            true => arguments.and_then(|arguments| self.annotation_arguments(arguments)),
            false => integers(&mut lexer).ok().filter(|_| lexer.at_end()),
        };
        let numbers =
            numbers.ok_or_else(|| invalid(at, format_args!("`{}` takes integers", request.escape_ascii())))?;
        let slot =
            self.buffer_at(address).ok_or_else(|| invalid(at, "only a buffer on the stack can have a canary"))?;
        request_canary(&mut self.function.slots[slot], request, &numbers, at)
    }
}
