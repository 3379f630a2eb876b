//! What is known of constant data, of small copies and fills, and of the C library's functions.

use smallvec::SmallVec;

use super::Walk;
use crate::ir::{Access, Attributes, Data, Definition, Flags, Node, Op, Symbol, Type, Value};
use crate::opt::edit::{align_at, withdraw_promises};

/// The most stores that stand in for a copy or a fill.
const MAX_STORES: usize = 8;

impl<'a> Walk<'a> {
    fn constant_data(&self, symbol: Symbol) -> Option<&'a Data> {
        let symbol = &self.context.declarations.symbols[symbol];
        match &symbol.definition {
            Definition::Data(data) if symbol.is_final() && symbol.attributes.contains(Attributes::READ_ONLY) => {
                Some(data)
            }
            _ => None,
        }
    }

    /// What a load from a datum gives, if that is never written.
    pub(super) fn read_constant(&mut self, symbol: Symbol, offset: i64, ty: Type) -> Option<Value> {
        let (data, start) = (self.constant_data(symbol)?, u64::try_from(offset).ok()?);
        let end = Some(start + u64::from(ty.bytes())).filter(|&end| end <= data.size)?;
        let next = data.pointers.partition_point(|pointer| pointer.offset + u64::from(pointer.bytes) <= start);
        if let Some(pointer) = data.pointers.get(next).filter(|pointer| pointer.offset < end) {
            let whole = (pointer.offset, pointer.relative_to, ty) == (start, None, Type::Ptr);
            return whole.then(|| self.floating(Node::symbol_address(pointer.target, pointer.addend)));
        }
        let byte = |at: u64| i64::from(data.bytes.get(at as usize).copied().unwrap_or(0));
        Some(self.integer(ty, (start..end).rev().fold(0, |bits, at| bits << 8 | byte(at))))
    }

    /// Replaces a short `MemCopy`, `MemMove` or `MemSet` with aligned loads and stores, and says whether it did.
    pub(super) fn expand_bulk(&mut self, node: &Node) -> bool {
        let ([target, source, length], [target_align, source_align]) = (node.args, node.alignments());
        let Some(length) = self.constant(length).filter(|&length| length >= 0) else { return false };
        if length <= (MAX_STORES as u32 * Type::WORD.bytes()).into() {
            [target, source].into_iter().for_each(|address| self.align_slot(address));
        }
        let mut align = target_align.max(self.alignment(target)).min(Type::WORD.bytes());
        if node.op != Op::MemSet {
            align = align.min(source_align.max(self.alignment(source)));
        }
        let mut parts = SmallVec::<[(Type, Access); MAX_STORES]>::new();
        let mut at = 0;
        while at < length && parts.len() < MAX_STORES {
            let ty = Type::integer(8 << (length - at).min(align.into()).ilog2()).unwrap_or(Type::I8);
            parts.push((ty, Access::aligned(ty, at as i32)));
            at += i64::from(ty.bytes());
        }
        if at < length || node.flags.contains(Flags::VOLATILE) {
            return false;
        }
        // Loads run ahead of their stores: all of them if the sides may overlap, and else enough to hide their delay.
        for group in parts.chunks(if node.op == Op::MemMove { MAX_STORES } else { 4 }) {
            let values: SmallVec<[Value; MAX_STORES]> = (group.iter())
                .map(|&(ty, access)| match node.op {
                    Op::MemSet => self.repeat(source, ty),
                    _ => self.build(Node::load(ty, source, access)),
                })
                .collect();
            for (&(_, access), value) in group.iter().zip(values) {
                self.build(Node::store(target, value, access));
            }
        }
        true
    }

    /// Aligns the slot that `address` is in, if any, for whole words; unless that would shorten its canary.
    fn align_slot(&mut self, address: Value) {
        let node = self.node(address);
        if node.op == Op::Slot
            && let slot = &mut self.function.slots[node.slot()]
            && slot.stride <= slot.align.into()
        {
            slot.align = slot.align.max(Type::WORD.bytes());
        }
    }

    /// An integer with `byte` in each of its bytes.
    fn repeat(&mut self, byte: Value, ty: Type) -> Value {
        let wide = self.convert(Op::ZExt, ty, byte);
        self.binary_with(Op::Mul, wide, 0x0101_0101_0101_0101)
    }

    /// The alignment that an address has because of what it is the address of.
    fn alignment(&self, address: Value) -> u32 {
        let node = self.node(address);
        let whole = match node.op {
            Op::Slot => self.function.slots[node.slot()].align,
            Op::Symbol => match &self.context.declarations.symbols[node.symbol()] {
                symbol if !symbol.is_final() => 1,
                symbol => match &symbol.definition {
                    Definition::Data(data) => data.align,
                    _ => 1,
                },
            },
            _ => return 1,
        };
        align_at(whole, node.immediate())
    }

    /// The value of a call to a function of the C library that needs no call.
    #[inline]
    pub(super) fn library_call(&mut self, call: &Node) -> Option<Value> {
        use Type::*;
        let operands = &self.function.lists[call.call_operands()];
        let callee =
            Some(self.node(operands[0])).filter(|callee| callee.op == Op::Symbol && callee.immediate() == 0)?;
        let declarations = self.context.declarations;
        let symbol = &declarations.symbols[callee.symbol()];
        if !symbol.may_be_builtin()
            || operands.len() > 4
            || call.flags.contains(Flags::MUST_TAIL)
            || declarations.signatures[call.signature()].results.len() != 1
        {
            return None;
        }
        let [x, y, z] = [1, 2, 3].map(|index| operands.get(index).copied().unwrap_or_default());
        let types = [x, y, z].map(|value| self.function.nodes.get(value).map_or(Void, |node| node.ty));
        let node = match (&*symbol.name, call.ty, types) {
            ("strlen", I64, [Ptr, Void, _]) => return self.string_length(x).map(|length| self.integer(I64, length)),
            ("memcpy", Ptr, [Ptr, Ptr, I64]) => Node::bulk(Op::MemCopy, [x, y, z], [1, 1]),
            ("memmove", Ptr, [Ptr, Ptr, I64]) => Node::bulk(Op::MemMove, [x, y, z], [1, 1]),
            ("memset", Ptr, [Ptr, I32, I64]) => Node::bulk(Op::MemSet, [x, self.convert(Op::Trunc, I8, y), z], [1, 1]),
            ("abs", I32, [I32, Void, _]) | ("labs" | "llabs", I64, [I64, Void, _]) => {
                Node::new(Op::SMax, call.ty, [x, self.negate(x)])
            }
            ("fabs", F64, [F64, Void, _]) | ("fabsf", F32, [F32, Void, _]) => Node::new(Op::FAbs, call.ty, [x]),
            ("copysign", F64, [F64, F64, Void]) | ("copysignf", F32, [F32, F32, Void]) => {
                Node::new(Op::CopySign, call.ty, [x, y])
            }
            // Unless it is declared not to, it sets `errno`.
            ("sqrt", F64, [F64, Void, _]) | ("sqrtf", F32, [F32, Void, _])
                if symbol.attributes.contains(Attributes::READ_ONLY) =>
            {
                Node::new(Op::FSqrt, call.ty, [x])
            }
            _ => return None,
        };
        withdraw_promises(self.function, self.cfg, self.block, || node.has_effect());
        let value = self.build(node);
        Some(if node.ty == Void { x } else { value })
    }

    fn string_length(&self, address: Value) -> Option<i64> {
        let node = Some(self.node(address)).filter(|node| node.op == Op::Symbol)?;
        let data = self.constant_data(node.symbol()).filter(|data| data.pointers.is_empty())?;
        let text = data.bytes.get(usize::try_from(node.immediate()).ok()?..)?;
        let padded = (data.bytes.len() as u64) < data.size;
        // A long string is left to run time, so that many calls cannot each scan it.
        let end = text.iter().take(4096).position(|&byte| byte == 0);
        end.or((padded && text.len() <= 4096).then_some(text.len())).map(|length| length as i64)
    }
}
