//! A function's body: its blocks, and the choice of a rule for each instruction.

use super::lexer::{invalid, unsupported};
use super::locals::LocalId;
use super::module::Body;
use super::operand::Operand;
use super::types::Ty;
use super::{Positions, Reader};
use crate::Result;
use crate::ir::{Block, ExitKind, Flags, Function, Value};

impl<'s> Reader<'s> {
    /// Forgets the last function, and prepares for one whose text is this long.
    pub(super) fn begin_function(&mut self, length: u32) {
        self.function.clear();
        self.locals.reset(length);
        self.flow.clear();
        self.parts.clear();
    }

    pub(super) fn body(&mut self, body: &Body<'s>) -> Result<()> {
        self.begin_function(body.text.len() as u32);
        self.lexer = self.lexer.moved_to(body.text.start);
        self.positions
            .iter_mut()
            .for_each(|positions| _ = positions.push(Positions { end: body.text.end, ..Positions::default() }));
        self.lexer.expect(b'{')?;
        let at = self.lexer.at();
        self.parameters(body)?;
        self.blocks()?;
        if self.lexer.at() != body.text.end {
            return Err(unsupported(at, "a string that spans lines within this function"));
        }
        self.check_locals()?;
        self.connect()?;
        if self.promises.present {
            self.mark_independent_loops()?;
        }
        self.note_position(at, Block::NONE);
        self.spend(0)?;
        self.allowance -= self.function.nodes.len();
        // The copy has no spare capacity, and the original keeps its own for the next function.
        let slots = self.function.slots.drain(..).collect();
        self.module.functions.push(Function { slots, ..self.function.clone() });
        Ok(())
    }

    fn parameters(&mut self, body: &Body<'s>) -> Result<()> {
        let declarations = &self.module.declarations;
        self.function.symbol = body.symbol;
        self.function.signature = declarations.symbols[body.symbol].signature.unwrap_or_default();
        self.block = self.function.add_block();
        for param in &declarations.signatures[self.function.signature].params {
            self.function.add_param(Block::ENTRY, param.ty);
        }
        let hidden = self.returns_in_memory(body.result.ty, body.text.start)?;
        self.result = super::convention::Returned { result: body.result, address: hidden.then_some(Value::new(0)) };
        let mut next = Value::new(hidden.into());
        for (param, name, at) in &body.params {
            if param.ty == Ty::PTR {
                self.function.nodes[next].set_readable_bytes(param.passing.readable);
                self.function.nodes[next].flags.set(Flags::EXACT, param.passing.exclusive);
            }
            let operand;
            (operand, next) = self.receive(param.ty, next, *at)?;
            let id = self.locals.introduce(name.clone(), *at)?;
            self.define(id, operand, *at)?;
        }
        self.note_position(body.text.start, Block::NONE);
        Ok(())
    }

    fn blocks(&mut self) -> Result<()> {
        let mut open = false;
        loop {
            open = self.express(open)?;
            let at = self.lexer.at();
            let name = match self.lexer.peek() {
                b'%' if open => {
                    let name = self.new_local("%")?;
                    self.lexer.expect(b'=')?;
                    Some(name)
                }
                b'#' => {
                    self.debug_record()?;
                    continue;
                }
                b'}' if !open && self.flow.current != Block::NONE => return self.lexer.expect(b'}'),
                b'}' if !open => return Err(invalid(at, "a function needs at least one block")),
                first => match (open, first == b'}' || self.is_at_label()) {
                    (true, false) => None,
                    (true, true) => return Err(invalid(at, "the block before this lacks a terminator, such as `br`")),
                    (false, labelled) => {
                        let name = if labelled { self.new_local("")? } else { self.locals.introduce(None, at)? };
                        if labelled {
                            self.lexer.expect(b':')?;
                        }
                        self.begin_block(name, at)?;
                        open = true;
                        continue;
                    }
                },
            };
            let (block, slots) = (self.block, self.function.slots.len());
            self.promises.first_node = self.function.nodes.len();
            let result = self.instruction()?;
            self.attachments()?;
            match name {
                Some(_) if result.ty == Ty::VOID => return Err(invalid(at, "this instruction has no result to name")),
                Some(name) => self.define(name, result, at)?,
                None if result.ty == Ty::VOID => open = self.function.blocks[self.block].exit.kind == ExitKind::Open,
                None => self.locals.introduce(None, at).and_then(|name| self.define(name, result, at))?,
            }
            if self.function.slots.len() > slots {
                self.name_buffer(result, at);
            }
            self.note_position(at, block);
        }
    }

    #[inline]
    fn is_at_label(&self) -> bool {
        match self.lexer.peek() {
            b'0'..=b'9' | b'"' => true,
            _ => self.lexer.peek_at(self.lexer.peek_word().len()) == b':',
        }
    }

    #[inline(always)]
    pub(super) fn begin_block(&mut self, name: LocalId, at: u32) -> Result<()> {
        self.block = self.define_block(name, self.flow.current == Block::NONE, at)?;
        self.flow.enter(self.block);
        Ok(())
    }

    /// Credits the instruction at this place with all new nodes and blocks, and with the exit of `block`.
    #[inline(always)]
    pub(super) fn note_position(&mut self, at: u32, block: Block) {
        if let Some(positions) = self.positions.as_mut().and_then(|positions| positions.last_mut()) {
            positions.nodes.resize(self.function.nodes.len(), at);
            positions.exits.resize(self.function.blocks.len(), at);
            positions.exits.get_mut(block).into_iter().for_each(|exit| *exit = at);
        }
    }

    #[inline(always)]
    fn instruction(&mut self) -> Result<Operand> {
        let at = self.lexer.at();
        let takes_phis = std::mem::take(&mut self.flow.takes_phis);
        match self.lexer.peek() {
            b'b' if self.lexer.keyword("br") => self.branch().map(|()| Operand::VOID),
            b'c' if self.lexer.keyword("call") => self.call(Flags::empty(), at),
            b'g' if self.lexer.keyword("getelementptr") => self.element_address(at),
            b'i' if self.lexer.keyword("icmp") => self.compare(at),
            b'l' if self.lexer.keyword("load") => self.load(at),
            b'p' if self.lexer.keyword("phi") => self.phi(takes_phis, at),
            b's' if self.lexer.keyword("store") => self.store(at).map(|()| Operand::VOID),
            _ => self.other_instruction(at),
        }
    }

    fn other_instruction(&mut self, at: u32) -> Result<Operand> {
        let opcode = self.lexer.word();
        match opcode {
            b"tail" | b"musttail" | b"notail" => {
                self.lexer.expect_keyword("call")?;
                let flags = match opcode {
                    b"tail" => Flags::TAIL,
                    b"musttail" => Flags::TAIL | Flags::MUST_TAIL,
                    _ => Flags::empty(),
                };
                return self.call(flags, at);
            }
            b"alloca" => return self.allocation(at),
            b"atomicrmw" => return self.atomic_update(at),
            b"cmpxchg" => return self.compare_exchange(at),
            b"va_arg" => return self.variadic_argument(at),
            b"ret" => self.ret(at)?,
            b"switch" => self.switch(at)?,
            b"indirectbr" => self.indirect_branch()?,
            b"unreachable" => self.cursor().stop(ExitKind::Unreachable),
            b"fence" => self.fence()?,
            _ => return self.expression(opcode, at)?.ok_or_else(|| self.unknown_instruction(opcode, at)),
        }
        Ok(Operand::VOID)
    }

    #[cold]
    fn unknown_instruction(&self, opcode: &[u8], at: u32) -> crate::Error {
        match opcode {
            b"invoke" | b"landingpad" | b"resume" | b"catchswitch" | b"catchpad" | b"catchret" | b"cleanuppad"
            | b"cleanupret" => {
                let opcode = opcode.escape_ascii();
                unsupported(at, format_args!("`{opcode}`, and exception handling; compile with -fno-exceptions"))
            }
            b"callbr" => unsupported(at, "`callbr`, which is inline assembly with `goto`"),
            _ => self.lexer.moved_to(at).expected("an instruction"),
        }
    }
}
