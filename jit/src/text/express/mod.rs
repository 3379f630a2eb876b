//! The express lane: the commonest instructions, on numbered values of core types, exactly as LLVM prints them.
//!
//! Nine lines in ten are such, and here they take a third of the time. A rule reads its whole line before it emits
//! anything. At the first thing that it does not expect, errors included, it gives up and the general rules take
//! the line from its start. So this lane never decides what is accepted, and both emit the same nodes.

mod line;

use self::line::Line;
use super::Reader;
use super::arithmetic::{is_native, meaningful_flags, resizes};
use super::lexer::Name;
use super::memory::Address;
use super::operand::Operand;
use super::types::Ty;
use crate::Result;
use crate::ir::{Access, Attributes, Block, Extension, Flags, Node, Op, Param, SlotData, Symbol, Type, Value};
use crate::legalise::absorb_offset;

impl<'s> Reader<'s> {
    /// Reads as many lines as it can. `open` tells whether a block is open, before and after.
    pub(super) fn express(&mut self, mut open: bool) -> Result<bool> {
        let (mut rest, mut at) = (self.lexer.rest(), self.lexer.at());
        while let Some(mut line) = Line::new(rest) {
            let (line, block) = (&mut line, self.block);
            if !open {
                let Some(number) = line.label() else { break };
                let name = self.locals.introduce_number(number, at)?;
                self.begin_block(name, at)?;
                open = true;
            } else if line.ahead()[0] == b'%' {
                let Some(number) = line.number_after("%") else { break };
                if !self.locals.is_next(number) || !line.eat(" = ") {
                    break;
                }
                let Some(result) = self.express_result(line, at) else { break };
                let name = self.locals.introduce_number(number, at)?;
                self.define(name, result, at)?;
            } else if line.eat("br ") {
                let Some(()) = self.express_branch(line, at) else { break };
                open = false;
            } else if line.eat("store ") {
                let Some(()) = self.express_store(line) else { break };
            } else if self.express_call(line, false).is_none() {
                break;
            }
            self.note_position(at, block);
            (rest, at) = (&rest[line.length..], at + line.length as u32);
        }
        self.lexer = self.lexer.moved_to(at);
        Ok(open)
    }

    #[inline(always)]
    fn express_result(&mut self, line: &mut Line<'s>, at: u32) -> Option<Operand> {
        let node = match line.ahead()[0] {
            b'l' if line.eat("load ") => self.express_load(line)?,
            b'g' if line.eat("getelementptr ") => return self.express_address(line, at),
            b'i' if line.eat("icmp ") => self.express_compare(line)?,
            b'a' if line.eat("alloca ") => return self.express_slot(line),
            b'p' if line.eat("phi ") => return self.express_phi(line, at),
            b'c' | b't' if !line.ahead().starts_with(b"tr") => return self.express_call(line, true),
            _ => self.express_arithmetic(line)?,
        };
        line.end()?;
        self.flow.takes_phis = false;
        Some(Operand { ty: Ty::of(node.ty), value: self.function.append(self.block, node) })
    }

    /// Takes a value that is defined already.
    #[inline(always)]
    fn express_value(&mut self, line: &mut Line<'s>, ty: Type) -> Option<Value> {
        if line.ahead()[0] == b'%' {
            return self.locals.known(line.number_after("%")?, Ty::of(ty)).map(Value::from_raw);
        }
        let node = match ty {
            Type::Ptr if line.eat("null") => Node::constant(ty, 0),
            Type::Ptr if line.eat("@") => Node::symbol_address(self.express_global(line.name()?)?, 0),
            Type::I1 if line.eat("true") => Node::constant(ty, 1),
            Type::I1 if line.eat("false") => Node::constant(ty, 0),
            Type::I8 | Type::I16 | Type::I32 | Type::I64 => Node::constant(ty, line.integer()?),
            _ => return None,
        };
        Some(self.floating(node))
    }

    #[inline(always)]
    fn express_operand(&mut self, line: &mut Line<'s>) -> Option<(Type, Value)> {
        let ty = line.core_type()?;
        line.need(" ")?;
        Some((ty, self.express_value(line, ty)?))
    }

    /// Takes a type and two values.
    #[inline(always)]
    fn express_pair(&mut self, line: &mut Line<'s>) -> Option<(Type, [Value; 2])> {
        let (ty, x) = self.express_operand(line)?;
        line.need(", ")?;
        Some((ty, [x, self.express_value(line, ty)?]))
    }

    fn express_global(&mut self, name: &'s [u8]) -> Option<Symbol> {
        self.globals.get(name).copied().or_else(|| {
            let symbol = self.module.declarations.find(str::from_utf8(name).ok()?)?;
            let data = &self.module.declarations.symbols[symbol];
            let plain = data.origin.is_some() && !data.attributes.contains(Attributes::THREAD_LOCAL);
            plain.then(|| *self.globals.entry(name).or_insert(symbol))
        })
    }

    #[inline(always)]
    fn express_slot(&mut self, line: &mut Line<'s>) -> Option<Operand> {
        let name = line.taken().strip_suffix(b" = alloca ")?;
        let (ty, align) = (line.core_type()?, line.alignment()?);
        line.end().filter(|()| self.flow.current == Block::ENTRY)?;
        let name = Some(str::from_utf8(name).ok()?.into());
        Some(self.add_slot(SlotData { name, size: ty.bytes().into(), align, ..SlotData::default() }))
    }

    /// Takes the address and the alignment of a load or store.
    #[inline(always)]
    fn express_access(&mut self, line: &mut Line<'s>, ty: Type) -> Option<(Value, Access)> {
        line.need(", ptr ").filter(|()| ty != Type::I1)?;
        let address = self.express_value(line, Type::Ptr)?;
        let (base, offset) = absorb_offset(&self.function, address);
        Some((base, Access { offset, align: line.alignment()?, volatile: false }))
    }

    #[inline(always)]
    fn express_load(&mut self, line: &mut Line<'s>) -> Option<Node> {
        let ty = line.core_type()?;
        self.express_access(line, ty).map(|(base, access)| Node::load(ty, base, access))
    }

    #[inline(always)]
    fn express_store(&mut self, line: &mut Line<'s>) -> Option<()> {
        let (ty, value) = self.express_operand(line)?;
        let (base, access) = self.express_access(line, ty)?;
        line.end()?;
        self.flow.takes_phis = false;
        self.function.append(self.block, Node::store(base, value, access));
        Some(())
    }

    #[inline(always)]
    fn express_compare(&mut self, line: &mut Line<'s>) -> Option<Node> {
        let flags = if line.eat("samesign ") { Flags::EXACT } else { Flags::empty() };
        let condition = line.condition()?;
        let (ty, [x, y]) = self.express_pair(line)?;
        is_native(Op::Compare, ty).then(|| Node::compare(condition, x, y).with_flags(flags))
    }

    #[inline(always)]
    fn express_arithmetic(&mut self, line: &mut Line<'s>) -> Option<Node> {
        let op = match line.ahead()[0] {
            b'a' if line.eat("add ") => Op::Add,
            b'a' if line.eat("and ") => Op::And,
            b'a' if line.eat("ashr ") => Op::AShr,
            b'f' if line.eat("fadd ") => Op::FAdd,
            b'f' if line.eat("fmul ") => Op::FMul,
            b'f' if line.eat("fsub ") => Op::FSub,
            b'l' if line.eat("lshr ") => Op::LShr,
            b'm' if line.eat("mul ") => Op::Mul,
            b'o' if line.eat("or ") => Op::Or,
            b's' if line.eat("sext ") => Op::SExt,
            b's' if line.eat("shl ") => Op::Shl,
            b's' if line.eat("sub ") => Op::Sub,
            b's' if line.eat("select i1 ") => return self.express_select(line),
            b't' if line.eat("trunc ") => Op::Trunc,
            b'x' if line.eat("xor ") => Op::Xor,
            b'z' if line.eat("zext ") => Op::ZExt,
            _ => return None,
        };
        let mut flags = Flags::empty();
        if line.ahead()[0] != b'i' {
            flags.set(Flags::NUW, line.eat("nuw "));
            flags.set(Flags::NSW, line.eat("nsw "));
            flags.set(Flags::EXACT, line.eat("nneg ") || line.eat("disjoint ") || line.eat("exact "));
            flags &= meaningful_flags(op);
        }
        let (ty, x) = self.express_operand(line)?;
        if op.arity() == 1 {
            line.need(" to ")?;
            return line
                .core_type()
                .filter(|&to| resizes(op, ty, to))
                .map(|to| Node::new(op, to, [x]).with_flags(flags));
        }
        line.need(", ").filter(|()| is_native(op, ty))?;
        Some(Node::new(op, ty, [x, self.express_value(line, ty)?]).with_flags(flags))
    }

    #[inline(always)]
    fn express_select(&mut self, line: &mut Line<'s>) -> Option<Node> {
        let mut operands = [(Type::I1, self.express_value(line, Type::I1)?); 3];
        for operand in &mut operands[1..] {
            line.need(", ")?;
            *operand = self.express_operand(line)?;
        }
        let [(_, condition), (ty, x), (other, y)] = operands;
        (ty == other).then(|| Node::new(Op::Select, ty, [condition, x, y]))
    }

    /// Takes one or two indices, of which at most the last is a variable.
    #[inline(always)]
    fn express_address(&mut self, line: &mut Line<'s>, at: u32) -> Option<Operand> {
        let mut flags = if line.eat("inbounds ") { Flags::EXACT } else { Flags::empty() };
        flags.set(Flags::NUW, line.eat("nuw "));
        let mut ty = match () {
            () if line.eat("i8") => Ty::I8,
            () if line.eat("%") => self.types.find(&Name::Text(line.name()?.into()))?,
            () => Ty::of(line.core_type()?),
        };
        line.need(", ptr ")?;
        let mut address = Address { base: self.express_value(line, Type::Ptr)?, offset: 0, flags };
        let index = if line.eat(", i32 0, i32 ") {
            self.types.layout(ty, at).ok()?;
            let field = self.types.member(ty, line.digits::<6>()?)?;
            ty = Ty::I8;
            Ok(field.offset as i64)
        } else {
            line.need(", i64 ")?;
            if line.ahead()[0] == b'%' {
                let index = self.express_value(line, Type::I64)?;
                self.function.constant(index).ok_or(index)
            } else {
                Ok(line.integer()?)
            }
        };
        line.end()?;
        let stride = if ty == Ty::I8 { 1 } else { self.types.layout(ty, at).ok()?.size };
        self.flow.takes_phis = false;
        self.step(&mut address, index, stride as i64);
        Some(self.finish_address(address))
    }

    /// Finds a local that may be defined further on. Its name has been seen to end.
    #[inline(always)]
    fn express_forward(&mut self, number: u32, ty: Ty, at: u32) -> Option<u32> {
        match self.locals.known(number, ty) {
            None => self.rare_local(Some(number), ty, at).ok(),
            known => known,
        }
    }

    #[inline(always)]
    fn express_target(&mut self, (place, number): (usize, u32), at: u32) -> Option<Block> {
        self.express_forward(number, Ty::LABEL, at + place as u32)
            .map(Block::from_raw)
            .filter(|&block| block != Block::ENTRY)
    }

    #[inline(always)]
    fn express_branch(&mut self, line: &mut Line<'s>, at: u32) -> Option<()> {
        if !line.eat("i1 ") {
            let only = line.target("label ")?;
            line.end_block(self.promises.present)?;
            let only = self.express_target(only, at)?;
            let edge = self.link(only);
            self.end_with_branch(Value::NONE, [edge; 2]);
            return Some(());
        }
        let condition = self.express_value(line, Type::I1)?;
        let then = line.target(", label ")?;
        let otherwise = line.target(", label ")?;
        line.end_block(self.promises.present)?;
        let (then, otherwise) = (self.express_target(then, at)?, self.express_target(otherwise, at)?);
        let edges = [self.link(then), self.link(otherwise)];
        self.end_with_branch(condition, edges);
        Some(())
    }

    #[inline(always)]
    fn express_phi(&mut self, line: &mut Line<'s>, at: u32) -> Option<Operand> {
        let opcode = at + (line.length - "phi ".len()) as u32;
        let ty = line.core_type().filter(|_| self.flow.takes_phis && self.block != Block::ENTRY && line.eat(" [ "))?;
        let first = self.flow.entry_count();
        if self.express_entries(line, ty, at).is_none() || line.end().is_none() {
            self.flow.drop_entries(first);
            return None;
        }
        self.add_phi(first, opcode);
        Some(Operand { ty: Ty::of(ty), value: self.function.add_param(self.block, ty) })
    }

    #[inline(always)]
    fn express_entries(&mut self, line: &mut Line<'s>, ty: Type, at: u32) -> Option<()> {
        loop {
            line.room()?;
            let start = at + line.length as u32;
            let value = if line.ahead()[0] == b'%' {
                let number = line.number_after("%").filter(|_| line.ahead()[0] == b',')?;
                Value::from_raw(self.express_forward(number, Ty::of(ty), start)?)
            } else {
                self.express_value(line, ty)?
            };
            let end = at + line.length as u32;
            let number = line.number_after(", %").filter(|_| line.eat(" ]"))?;
            let source = Block::from_raw(self.express_forward(number, Ty::LABEL, end + ", ".len() as u32)?);
            self.flow.add_entry(source, Operand { ty: Ty::of(ty), value }, start..end);
            if !line.eat(", [ ") {
                return Some(());
            }
        }
    }

    #[inline(always)]
    fn express_multiply_add(&mut self, line: &mut Line<'s>, ty: Type) -> Option<Operand> {
        let mut node = Node::new(Op::Fma, ty, []);
        for (index, operand) in node.args.iter_mut().enumerate() {
            *operand = self.express_operand(line).filter(|&(found, _)| found == ty)?.1;
            if index < 2 {
                line.need(", ")?;
            }
        }
        line.need(")")?;
        line.end()?;
        self.flow.takes_phis = false;
        Some(Operand { ty: Ty::of(ty), value: self.function.append(self.block, node) })
    }

    /// A call of a function that is not variadic, or a lifetime marker.
    #[inline(always)]
    fn express_call(&mut self, line: &mut Line<'s>, has_result: bool) -> Option<Operand> {
        let flags = if line.eat("tail ") { Flags::TAIL } else { Flags::empty() };
        line.need("call ")?;
        if has_result && let Some(ty) = line.multiply_add() {
            return self.express_multiply_add(line, ty);
        }
        line.eat("fastcc ");
        let extension = express_extension(line);
        let result = if has_result {
            Some(Param::narrow(line.core_type()?, extension))
        } else {
            line.need("void").map(|()| None)?
        };
        let is_marker = !has_result && (line.eat(" @llvm.lifetime.start.p0") || line.eat(" @llvm.lifetime.end.p0"));
        let callee = if is_marker {
            None
        } else {
            line.need(" ")?;
            Some(self.express_value(line, Type::Ptr)?)
        };
        line.need("(")?;
        self.values.clear();
        self.signature.params.clear();
        while !line.eat(")") {
            line.room().filter(|()| self.values.is_empty() || line.eat(", "))?;
            let ty = line.core_type().filter(|_| line.eat(" "))?;
            self.signature.params.push(Param::narrow(ty, express_extension(line)));
            let value = self.express_value(line, ty)?;
            self.values.push(value);
        }
        let group = if line.ahead()[0] == b' ' { Some(line.number_after(" #")?) } else { None };
        line.end()?;
        self.flow.takes_phis = false;
        let Some(callee) = callee else { return Some(Operand::VOID) };
        if let Some(&attributes) = group.and_then(|group| self.groups.get(&group.into())) {
            self.heed_attributes(Some(callee), attributes);
        }
        self.signature.fixed = None;
        self.signature.results = result.as_slice().into();
        let value = self.emit_call(callee, flags);
        Some(result.map_or(Operand::VOID, |result| Operand { ty: Ty::of(result.ty), value }))
    }
}

/// Takes the attributes that most parameters have.
#[inline(always)]
fn express_extension(line: &mut Line) -> Extension {
    line.eat("noundef ");
    line.eat("nonnull ");
    match () {
        () if line.eat("signext ") => Extension::Sign,
        () if line.eat("zeroext ") => Extension::Zero,
        () => Extension::None,
    }
}
