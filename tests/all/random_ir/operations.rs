//! Statements that stay within one block.

use rvjit::internals::ir::Type::{I1, I8, I32, I64, Ptr, Void};
use rvjit::internals::ir::{
    Access, AtomicOp, Condition, Flags, FloatCondition, Node, Op, Ordering, Rounding, SlotData, Symbol, Type, Value,
};

use super::generate::{FLOATS, Generator, INTEGERS, REACH, STORED, WIDE};

impl Generator<'_> {
    /// Adds a node with a guess at its flags.
    pub fn flagged(&mut self, node: Node) -> Value {
        let possible = match node.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl | Op::Trunc => Flags::NSW | Flags::NUW,
            Op::ZExt | Op::Compare | Op::Or | Op::SDiv | Op::UDiv | Op::LShr | Op::AShr | Op::Offset => Flags::EXACT,
            _ => Flags::empty(),
        };
        self.cursor.push(node.with_flags(possible & Flags::from_bits_retain(self.rng.u8(..))))
    }

    pub fn binary(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.flagged(Node::new(op, self.cursor.ty(x), [x, y]))
    }

    pub fn binary_with(&mut self, op: Op, x: Value, y: i64) -> Value {
        let y = self.cursor.constant(if op == Op::Offset { I64 } else { self.cursor.ty(x) }, y);
        self.binary(op, x, y)
    }

    pub fn resize(&mut self, ty: Type, x: Value) -> Value {
        let op = if ty < self.cursor.ty(x) { Op::Trunc } else { self.choose(&[Op::ZExt, Op::SExt]) };
        if ty == self.cursor.ty(x) { x } else { self.flagged(Node::new(op, ty, [x])) }
    }

    pub fn keep(&mut self, value: Value) {
        self.scope.push(value);
    }

    pub fn arithmetic(&mut self) {
        use Op::*;
        let ty = self.ty(INTEGERS);
        let common = [Add, Add, Sub, Mul, And, And, Or, Xor, Shl, LShr, AShr];
        let rare = [SDiv, UDiv, SRem, URem, SMin, SMax, UMin, UMax];
        let op = if self.one_in(4) { self.choose(&rare) } else { self.choose(&common) };
        let (x, mut y) = (self.pick(ty), self.operand(ty));
        if matches!(op, Shl | LShr | AShr) && self.rng.bool() {
            y = self.cursor.constant(ty, self.rng.i64(0..ty.bits().into()));
        }
        let value = if self.one_in(10) { self.binary(op, y, x) } else { self.binary(op, x, y) };
        self.keep(value);
    }

    /// The shapes that folding and selection look for, which chance alone would seldom make.
    pub fn idiom(&mut self) {
        use Op::*;
        let ty = self.ty(INTEGERS);
        let (x, y, bits) = (self.pick(ty), self.pick(ty), i64::from(ty.bits()));
        let (count, other_count) = (self.rng.i64(0..bits), self.rng.i64(0..bits));
        let (logic, right, shift) =
            (self.choose(&[And, Or, Xor]), self.choose(&[LShr, AShr]), self.choose(&[Shl, LShr]));
        let (op, left, right) = match self.rng.u8(0..10) {
            0 => (Add, self.binary_with(Shl, x, count % 5), y),
            1 => (logic, self.binary_with(Xor, x, -1), y),
            2 => (Or, self.binary_with(Shl, x, count), self.binary_with(LShr, x, bits - count)),
            3 => {
                let again = self.choose(&[count, other_count]);
                (right, self.binary_with(Shl, x, count), self.cursor.constant(ty, again))
            }
            4 => (And, self.binary_with(shift, x, count), self.cursor.constant(ty, !(-1 << other_count))),
            5 => {
                let mask = self.choose(&[bits - 1, 31, 63, 15]);
                (self.choose(&[shift, right]), x, self.binary_with(And, y, mask))
            }
            6 => {
                let (one, count) = (self.cursor.constant(ty, 1), self.binary_with(And, y, bits - 1));
                let bit = self.binary(Shl, one, count);
                (logic, x, if self.rng.bool() { bit } else { self.binary_with(Xor, bit, -1) })
            }
            7 => {
                let (narrow, count) = (self.choose(&[I1, I8, Type::I16, I32]), self.choose(&[count % 4, count]));
                let low = self.resize(narrow, x);
                let extended = self.resize(ty, low);
                (self.choose(&[Add, Sub, logic]), y, self.binary_with(Shl, extended, count))
            }
            8 => {
                let (first, constant) = (self.choose(&[Add, Sub, Mul, logic, shift]), self.constant(ty));
                (self.choose(&[first, first, Add, And, SDiv, UDiv]), self.binary(first, x, constant), self.constant(ty))
            }
            _ => {
                let first = self.choose(&[Add, Sub, Mul, logic]);
                (self.choose(&[Add, Sub, And, Or, Xor]), self.binary(first, x, y), self.choose(&[x, y]))
            }
        };
        let value = self.binary(op, left, right);
        self.keep(value);
    }

    pub fn bits(&mut self) {
        use Op::*;
        let ops = [RotateLeft, RotateRight, LeadingZeros, TrailingZeros, CountOnes, ByteSwap, SMulHigh, UMulHigh];
        let op = self.choose(&[&ops[..], &[Freeze]].concat());
        let ty = if matches!(op, SMulHigh | UMulHigh) { I64 } else { self.ty(WIDE) };
        self.plain(op, ty);
    }

    /// An operation whose operands have its own type.
    fn plain(&mut self, op: Op, ty: Type) {
        let mut node = Node::new(op, ty, [self.pick(ty)]);
        (1..op.arity()).for_each(|index| node.args[index] = self.operand(ty));
        let value = self.flagged(node);
        self.keep(value);
    }

    pub fn comparison(&mut self) -> Value {
        let ty = self.ty(STORED);
        let (x, y) = (self.pick(ty), self.operand(ty));
        self.compare(x, y)
    }

    fn compare(&mut self, x: Value, y: Value) -> Value {
        let node = if self.cursor.ty(x).is_float() {
            Node::new(Op::FCompare, I1, [x, y]).with_detail(self.choose(FloatCondition::ALL).detail())
        } else {
            Node::compare(self.choose(Condition::ALL), x, y)
        };
        self.flagged(node)
    }

    pub fn selection(&mut self) {
        let ty = self.any_type();
        let (x, y) = (self.operand(ty), self.operand(ty));
        let condition = match self.rng.u8(0..4) {
            0 => {
                let op = self.choose(&[Op::And, Op::Or, Op::Xor]);
                return self.plain(op, I1);
            }
            1 if STORED.contains(&ty) => self.compare(x, y),
            _ => self.pick(I1),
        };
        let value = self.cursor.select(condition, x, y);
        self.scope.extend([condition, value]);
    }

    pub fn conversion(&mut self) {
        let (from, to) = (if self.one_in(4) { I1 } else { self.ty(INTEGERS) }, self.choose(INTEGERS));
        let (from, to) = if self.one_in(4) { (to, from) } else { (from, to) };
        let x = self.pick(from);
        let value = self.resize(to, x);
        self.keep(value);
    }

    pub fn float(&mut self) {
        use Op::*;
        let (float, integer) = (self.ty(FLOATS), self.ty(WIDE));
        let same_size = Type::integer(float.bits()).expect("of 32 or 64 bits");
        let (op, from, to) = match self.rng.u8(0..12) {
            0 => (self.choose(&[FloatToSigned, FloatToUnsigned]), float, integer),
            1 => (self.choose(&[SignedToFloat, UnsignedToFloat]), integer, float),
            2 => (FConvert, float, if float == Type::F32 { Type::F64 } else { Type::F32 }),
            3 => self.choose(&[(Bitcast, float, same_size), (Bitcast, same_size, float)]),
            _ => {
                let op = self.choose(&[FAdd, FSub, FMul, FDiv, FMin, FMax, CopySign, FNeg, FNeg, FAbs, FSqrt, Fma]);
                return self.plain(op, float);
            }
        };
        let detail =
            if matches!(op, FloatToSigned | FloatToUnsigned) { self.choose(Rounding::ALL).detail() } else { 0 };
        let x = self.pick(from);
        let value = self.cursor.push(Node::new(op, to, [x]).with_detail(detail));
        self.keep(value);
    }

    /// An `I64` that has no bits outside `mask`.
    pub fn index(&mut self, mask: i64) -> Value {
        let ty = self.ty(INTEGERS);
        let x = self.pick(ty);
        let masked = self.binary_with(Op::And, x, mask);
        self.resize(I64, masked)
    }

    /// Arithmetic on addresses whose result does not depend on where anything lies.
    pub fn pointer(&mut self) {
        let (base, other, index) = (self.pick(Ptr), self.pick(Ptr), self.index(REACH - 1));
        let moved = self.binary(Op::Offset, base, index);
        let value = match self.rng.u8(0..4) {
            0 => Node::compare(self.choose(&[Condition::Eq, Condition::Ne]), moved, other),
            1 => Node::compare(self.choose(Condition::ALL), moved, self.binary_with(Op::Offset, base, REACH / 2)),
            2 => Node::new(Op::Sub, I64, [moved, base].map(|address| self.cursor.convert(Op::Bitcast, I64, address))),
            _ => {
                let (bits, distance) = (self.operand(I64), self.operand(I64));
                let wild = self.cursor.convert(Op::Bitcast, Ptr, bits);
                Node::new(Op::Bitcast, I64, [self.cursor.binary(Op::Offset, wild, distance)])
            }
        };
        let value = self.cursor.push(value);
        self.keep(value);
    }

    /// Somewhere that a `ty` can be accessed.
    pub fn place(&mut self, ty: Type) -> (Value, Access) {
        let (mut address, size) = (self.pick(Ptr), ty.bytes() as i32);
        if self.one_in(3) {
            let index = self.index(3);
            let scaled = self.binary_with(Op::Shl, index, size.ilog2().into());
            address = self.binary(Op::Offset, address, scaled);
        }
        let offset = if self.one_in(8) { self.rng.i32(0..24) } else { size * self.rng.i32(0..4) };
        let detour = if self.one_in(4) { self.choose(&[offset, 8, -8, 2040, 2048, -2048, -2056, 1 << 20]) } else { 0 };
        if detour != 0 {
            address = self.binary_with(Op::Offset, address, detour.into());
        }
        let align = if self.one_in(6) { ty.bytes().min(self.choose(&[1, 2, 4])) } else { ty.bytes() };
        (address, Access { offset: offset - detour, align, volatile: self.one_in(12) })
    }

    pub fn access(&mut self) {
        let ty = self.ty(STORED);
        let (address, access) = self.place(ty);
        self.load_or_store(ty, address, access);
    }

    pub fn load_or_store(&mut self, ty: Type, address: Value, access: Access) {
        if self.rng.bool() {
            let value = self.operand(ty);
            self.cursor.store(address, value, access);
        } else {
            let value = self.cursor.load(ty, address, access);
            self.keep(value);
        }
    }

    pub fn add_cell(&mut self) {
        let ty = if self.one_in(3) { self.choose(&[Void, Ptr]) } else { self.ty(STORED) };
        let address = if ty == Void {
            let operands = [self.slot(16, 8), self.operand(I8), self.cursor.constant(I64, 16)];
            self.cursor.push(Node::bulk(Op::MemSet, operands, [8, 1]));
            operands[0]
        } else {
            let value = self.operand(ty);
            self.variable(value)
        };
        self.cells.push((address, ty));
    }

    pub fn cell(&mut self) {
        let Some(&(address, held)) = self.rng.choice(&self.cells) else { return };
        if held != Void {
            return self.load_or_store(held, address, Access::aligned(held, 0));
        }
        if self.one_in(6) {
            let (other, len) = (self.pick(Ptr), self.choose(&[4, 8, 12, 16]));
            let [target, source] = self.choose(&[[address, other], [other, address]]);
            let len = self.cursor.constant(I64, len);
            self.cursor.push(Node::bulk(Op::MemCopy, [target, source, len], [8, 8]));
        }
        let ty = self.ty(STORED);
        let offset = self.choose(&[0, 8, 0, 8, ty.bytes() as i32]);
        self.load_or_store(ty, address, Access::aligned(ty, offset));
    }

    pub fn bulk(&mut self) {
        let half = REACH / 2;
        let op = self.choose(&[Op::MemCopy, Op::MemMove, Op::MemSet]);
        let mut offsets = [(); 2].map(|()| self.choose(&[0, 0, 0, 8, 4, 2, 1, 3]));
        let mut longest = REACH - 8;
        if op == Op::MemCopy {
            (offsets[self.rng.usize(0..2)], longest) = (half + offsets[0], half - 8);
        }
        let base = self.pick(Ptr);
        let other = if op == Op::MemCopy { base } else { self.pick(Ptr) };
        let target = self.binary_with(Op::Offset, base, offsets[0]);
        let source = if op == Op::MemSet { self.operand(I8) } else { self.binary_with(Op::Offset, other, offsets[1]) };
        let len = if self.one_in(4) { self.index(15) } else { self.cursor.constant(I64, self.rng.i64(0..=longest)) };
        let [first, second] = offsets.map(|offset| 1 << (offset | 8).trailing_zeros());
        self.cursor.push(Node::bulk(op, [target, source, len], [first, if op == Op::MemSet { 1 } else { second }]));
    }

    pub fn atomic(&mut self) {
        let (ty, ordering, address) = (self.ty(WIDE), self.choose(Ordering::ALL).detail(), self.pick(Ptr));
        let x = self.operand(ty);
        let node = match self.rng.u8(0..5) {
            0 => {
                let fence = Node::new(Op::Fence, Void, []).with_detail(self.choose(&Ordering::ALL[1..]).detail());
                self.cursor.push(fence);
                return;
            }
            1 => Node::new(Op::Opaque, ty, [x]),
            2 => {
                let present = self.cursor.load(ty, address, Access::aligned(ty, 0));
                let expected = if self.rng.bool() { present } else { self.operand(ty) };
                Node::new(Op::CompareExchange, ty, [address, expected, x]).with_detail(ordering)
            }
            _ => Node::new(Op::Atomic, ty, [address, x]).with_detail(ordering | self.choose(AtomicOp::ALL).detail()),
        };
        let value = self.cursor.push(node);
        self.keep(value);
    }

    pub fn call(&mut self) {
        let (callee, flags) = (self.choose(self.callees), self.choose(&[Flags::empty(), Flags::TAIL]));
        let results = self.call_of(callee, flags);
        self.scope.extend(results);
    }

    pub fn call_of(&mut self, callee: Symbol, flags: Flags) -> Vec<Value> {
        let id = self.declarations.symbols[callee].signature.expect("a callee is a function");
        let signature = self.declarations.signatures[id].clone();
        let (mut address, rival) = (self.cursor.symbol_address(callee, 0), self.choose(self.callees));
        if self.declarations.symbols[rival].signature == Some(id) && self.one_in(4) {
            let (condition, rival) = (self.pick(I1), self.cursor.symbol_address(rival, 0));
            address = self.cursor.select(condition, address, rival);
        }
        let args = self.pick_all(&signature.params.iter().map(|param| param.ty).collect::<Vec<_>>());
        let first = self.cursor.call((id, &signature), address, &args, flags);
        (0..signature.results.len()).map(|index| first + index).collect()
    }

    /// More values than there are registers, which cannot be made again, all live across other statements.
    pub fn pressure(&mut self) {
        let count = self.rng.usize(10..70);
        let load = |_| {
            let ty = self.ty(STORED);
            let (address, access) = self.place(ty);
            self.cursor.load(ty, address, Access { volatile: true, ..access })
        };
        let values: Vec<_> = (0..count).map(load).collect();
        self.scope.extend(&values);
        self.call();
        self.statements();
        values.iter().for_each(|&value| self.mix(value));
    }

    pub fn dynamic_stack(&mut self) {
        let (start, mark) = (self.scope.len(), self.cursor.push(Node::new(Op::StackSave, Ptr, [])));
        let (extra, align) = (self.index(63), self.choose(&[8, 16, 64]));
        let (size, byte) = (self.binary_with(Op::Add, extra, REACH), self.operand(I8));
        let slot = self.cursor.function.slots.push(SlotData { align, ..SlotData::default() });
        let buffer = self.cursor.push(Node::stack_allocate(size, slot));
        self.cursor.push(Node::bulk(Op::MemSet, [buffer, byte, size], [8, 1]));
        // A cell could keep the address past the buffer's life.
        let cells = self.cells.clone();
        self.cells.retain(|&(_, ty)| ty != Ptr);
        self.keep(buffer);
        self.statements();
        self.observe(start);
        self.scope.truncate(start);
        self.cells = cells;
        self.cursor.push(Node::new(Op::StackRestore, Void, [mark]));
    }
}
