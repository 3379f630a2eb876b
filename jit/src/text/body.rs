//! A function's body: its blocks, and the choice of a rule for each instruction.

use super::lexer::{Name, invalid, unsupported};
use super::module::Body;
use super::operand::Operand;
use super::types::Ty;
use super::{Positions, Reader};
use crate::Result;
use crate::ir::{Block, ExitKind, Flags, Value};

/// What starts a line of a body.
enum Start<'s> {
    Label(Name<'s>),
    /// The name of the result, if it has one, the opcode and its place.
    Instruction(Option<Name<'s>>, &'s [u8], u32),
    End,
}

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
        self.positions.iter_mut().for_each(|positions| _ = positions.push(Positions::default()));
        self.lexer.expect(b'{')?;
        let at = self.lexer.at();
        self.parameters(body)?;
        self.blocks()?;
        if self.lexer.at() != body.text.end {
            return Err(unsupported(at, "a string that spans lines within this function"));
        }
        self.check_locals()?;
        self.connect()?;
        self.note_position(at, Block::NONE);
        self.spend(0)?;
        self.allowance -= self.function.nodes.len();
        // The copy has no spare capacity, and the original keeps its own for the next function.
        self.module.functions.push(self.function.clone());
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
            let operand;
            (operand, next) = self.receive(param.ty, next, *at)?;
            let id = self.locals.introduce(name.clone(), *at)?;
            self.define(id, operand, *at)?;
        }
        self.note_position(body.text.start, Block::NONE);
        Ok(())
    }

    #[inline]
    fn start(&mut self) -> Result<Start<'s>> {
        loop {
            let at = self.lexer.at();
            match self.lexer.peek() {
                b'%' => {
                    let name = self.local_name(1)?;
                    self.lexer.expect(b'=')?;
                    let at = self.lexer.at();
                    return Ok(Start::Instruction(Some(name), self.lexer.word(), at));
                }
                b'}' => return Ok(Start::End),
                b'#' => {
                    self.debug_record()?;
                    continue;
                }
                b'0'..=b'9' | b'"' => {}
                _ => match self.lexer.word() {
                    word if word.is_empty() || self.lexer.peek() != b':' => {
                        return Ok(Start::Instruction(None, word, at));
                    }
                    _ => self.lexer = self.lexer.moved_to(at),
                },
            }
            let name = self.local_name(0)?;
            self.lexer.expect(b':')?;
            return Ok(Start::Label(name));
        }
    }

    fn blocks(&mut self) -> Result<()> {
        let mut open = false;
        loop {
            let at = self.lexer.at();
            match self.start()? {
                Start::Label(_) | Start::End if open => {
                    return Err(invalid(at, "the block before this lacks a terminator, such as `br` or `ret`"));
                }
                Start::End if self.flow.current == Block::NONE => {
                    return Err(invalid(at, "a function needs at least one block"));
                }
                Start::End => return self.lexer.expect(b'}'),
                Start::Label(name) => {
                    self.begin_block(Some(name), at)?;
                    open = true;
                }
                Start::Instruction(name, opcode, opcode_at) => {
                    if !open {
                        self.begin_block(None, at)?;
                    }
                    let block = self.block;
                    let result = self.instruction(opcode, opcode_at)?;
                    self.attachments()?;
                    if result.ty != Ty::VOID {
                        if opcode == b"alloca" {
                            self.name_buffer(name.as_ref());
                        }
                        let id = self.locals.introduce(name, at)?;
                        self.define(id, result, at)?;
                    } else if name.is_some() {
                        return Err(invalid(at, "this instruction has no result to name"));
                    }
                    open = self.function.blocks[self.block].exit.kind == ExitKind::Open;
                    self.note_position(at, block);
                }
            }
        }
    }

    fn begin_block(&mut self, name: Option<Name<'s>>, at: u32) -> Result<()> {
        let first = self.flow.current == Block::NONE;
        self.block = self.define_block(name, first, at)?;
        self.flow.enter(self.block);
        Ok(())
    }

    /// Credits the instruction at this place with all new nodes and blocks, and with the exit of `block`.
    #[inline]
    fn note_position(&mut self, at: u32, block: Block) {
        if let Some(positions) = self.positions.as_mut().and_then(|positions| positions.last_mut()) {
            positions.nodes.resize(self.function.nodes.len(), at);
            positions.exits.resize(self.function.blocks.len(), at);
            positions.exits.get_mut(block).into_iter().for_each(|exit| *exit = at);
        }
    }

    #[inline]
    fn instruction(&mut self, opcode: &[u8], at: u32) -> Result<Operand> {
        if opcode == b"phi" {
            return self.phi(at);
        }
        self.flow.takes_phis = false;
        match opcode {
            b"load" => return self.load(at),
            b"getelementptr" => return self.element_address(at),
            b"call" => return self.call(Flags::empty(), at),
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
            b"store" => self.store(at)?,
            b"br" => self.branch()?,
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
