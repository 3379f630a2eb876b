//! Random modules: a few helper functions, some data, and an entry function that uses them.
//!
//! Every `Ptr` in scope is aligned to eight bytes and has [`REACH`] written bytes after it, and no address reaches
//! a result. What this cannot promise (flags, alignments, that loops end) the interpreter checks afterwards.

use fastrand::Rng;
use rvjit::internals::ir::{
    Access, Attributes, Block, Cursor, Data, Declarations, Definition, Extension, Flags, Function, FunctionId, Linkage,
    Module, Node, Op, Param, Signature, SlotData, Symbol, Type, Value,
};

use super::constants::constant;
use super::interpret::{ENTRY, HOST, Memory};

/// How many bytes may be accessed from any pointer in scope.
pub const REACH: i64 = 64;

pub const INTEGERS: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I64];
pub const WIDE: &[Type] = &[Type::I32, Type::I64];
pub const FLOATS: &[Type] = &[Type::F32, Type::F64];
/// The types that memory holds.
pub const STORED: &[Type] = &[Type::I8, Type::I16, Type::I32, Type::I32, Type::I64, Type::I64, Type::F32, Type::F64];

pub fn module(rng: &mut Rng) -> Module {
    let mut module = Module::default();
    let word = Param::new(Type::I64, Extension::None);
    let signature = |param| Signature { params: [param][..].into(), results: [word][..].into(), fixed: None };
    let host = module.declarations.symbol(HOST);
    module.declarations.symbols[host].signature = Some(module.declarations.signature(&signature(word)));
    let data: Vec<_> = (0..rng.usize(1..4)).map(|index| datum(rng, &mut module.declarations, index)).collect();
    let mut callees = vec![host];
    for index in 0..rng.usize(0..4) {
        let signature = helper_signature(rng, &module.declarations, &callees);
        let helper = define(rng, &mut module, &format!("helper{index}"), &signature, &callees, &data);
        let symbol = &mut module.declarations.symbols[helper];
        symbol.linkage = if rng.bool() { Linkage::Internal } else { Linkage::Public };
        symbol.attributes = [Attributes::NO_INLINE, Attributes::ALWAYS_INLINE, Attributes::empty()][rng.usize(0..3)];
        callees.push(helper);
    }
    define(rng, &mut module, ENTRY, &signature(Param::new(Type::Ptr, Extension::None)), &callees, &data);
    module
}

pub fn input(rng: &mut Rng) -> Memory {
    std::array::from_fn(|_| match STORED[rng.usize(0..STORED.len())] {
        ty @ (Type::I32 | Type::F32) => ty.unsigned(constant(rng, ty)) | (constant(rng, ty) as u64) << 32,
        ty => constant(rng, ty) as u64,
    })
}

fn datum(rng: &mut Rng, declarations: &mut Declarations, index: usize) -> Symbol {
    let symbol = declarations.symbol(&format!("data{index}"));
    let bytes = input(rng).iter().flat_map(|word| word.to_le_bytes()).take(rng.usize(0..200)).collect();
    let datum = &mut declarations.symbols[symbol];
    datum.definition = Definition::Data(Box::new(Data { size: 4096 + 256, align: 16, bytes, pointers: vec![] }));
    datum.linkage = Linkage::Internal;
    datum.attributes.set(Attributes::THREAD_LOCAL, index == 2 && rng.u8(0..4) == 0);
    symbol
}

fn helper_signature(rng: &mut Rng, declarations: &Declarations, callees: &[Symbol]) -> Signature {
    // Equal signatures allow indirect calls and guaranteed tail calls.
    if rng.u8(0..3) == 0 {
        let model = declarations.symbols[callees[rng.usize(0..callees.len())]].signature;
        return declarations.signatures[model.expect("a callee is a function")].clone();
    }
    let most = [3, 6, 28][rng.usize(0..3)];
    let counts = (rng.usize(0..most), [0, 1, 1, 1, 2, 2, 5][rng.usize(0..7)]);
    let mut param = |extra: Type| {
        let ty = STORED.get(rng.usize(0..STORED.len() + 2)).copied().unwrap_or(extra);
        let extension = [Extension::None, Extension::Sign, Extension::Zero][rng.usize(0..3)];
        Param::new(ty, if ty <= Type::I32 { extension } else { Extension::None })
    };
    let params = (0..counts.0).map(|index| param([Type::Ptr, Type::I1][index % 2])).collect();
    Signature { params, results: (0..counts.1).map(|_| param(Type::I1)).collect(), fixed: None }
}

fn define(
    rng: &mut Rng,
    module: &mut Module,
    name: &str,
    signature: &Signature,
    callees: &[Symbol],
    data: &[Symbol],
) -> Symbol {
    let (declarations, id) = (&mut module.declarations, module.functions.next_idx());
    let (symbol, signature_id) = (declarations.symbol(name), declarations.signature(signature));
    declarations.symbols[symbol].signature = Some(signature_id);
    declarations.symbols[symbol].definition = Definition::Function(id);
    let mut function = Function { symbol, signature: signature_id, ..Function::default() };
    let entry = function.add_block();
    let scope = signature.params.iter().map(|param| function.add_param(entry, param.ty)).collect();
    let sizes = if name == ENTRY { [4, 15, 40, 100, 250] } else { [1, 3, 6, 15, 40] };
    let mut generator = Generator {
        budget: sizes[rng.usize(0..sizes.len())],
        // Each function leans to some kinds of statement, which finds more than an even mix does.
        tastes: std::array::from_fn(|_| [0, 1, 1, 4][rng.usize(0..4)]),
        favourite: STORED[rng.usize(0..STORED.len())],
        rng,
        cursor: Cursor::new(&mut function, entry),
        declarations,
        id,
        signature,
        callees,
        scope,
        used: vec![],
        cells: vec![],
        checksum: Value::NONE,
        depth: 0,
        labelled: false,
    };
    generator.body(data);
    module.functions.push(function);
    symbol
}

pub struct Generator<'a> {
    pub rng: &'a mut Rng,
    pub cursor: Cursor<'a>,
    pub declarations: &'a mut Declarations,
    pub id: FunctionId,
    pub signature: &'a Signature,
    pub callees: &'a [Symbol],
    /// The values that dominate the cursor.
    pub scope: Vec<Value>,
    used: Vec<bool>,
    /// Small slots whose address never escapes, each with the type of what it holds or `Void` for 16 bytes of any.
    pub cells: Vec<(Value, Type)>,
    /// The address of the `I64` that values are folded into.
    checksum: Value,
    /// How many more statements to make.
    budget: usize,
    tastes: [u32; STATEMENTS.len()],
    favourite: Type,
    pub depth: u32,
    /// Whether the function has its one indirect jump.
    pub labelled: bool,
}

type Statement = fn(&mut Generator);

/// Each kind of statement, with its weight.
const STATEMENTS: [(u32, Statement); 17] = [
    (30, |g| g.arithmetic()),
    (12, |g| g.idiom()),
    (4, |g| g.bits()),
    (8, |g| g.selection()),
    (10, |g| g.conversion()),
    (8, |g| g.float()),
    (3, |g| g.pointer()),
    (14, |g| g.access()),
    (8, |g| g.cell()),
    (2, |g| g.bulk()),
    (2, |g| g.atomic()),
    (6, |g| g.call()),
    (1, |g| g.pressure()),
    (4, |g| g.diamond()),
    (4, |g| g.counted_loop()),
    (3, |g| g.tangle()),
    (1, |g| g.dynamic_stack()),
];

impl Generator<'_> {
    fn body(&mut self, data: &[Symbol]) {
        let params = self.scope.clone();
        for &symbol in data {
            let address = if self.declarations.symbols[symbol].attributes.contains(Attributes::THREAD_LOCAL) {
                self.cursor.push(Node::thread_local(symbol))
            } else {
                let offset = self.choose(&[0, 8, 2040, 4096]);
                self.cursor.symbol_address(symbol, offset)
            };
            self.scope.push(address);
        }
        if &*self.declarations.symbols[self.cursor.function.symbol].name == ENTRY {
            self.read_input(params[0]);
        }
        for _ in 0..self.choose(&[0, 0, 1, 3]) {
            let (size, align) = (self.choose(&[128, 131, 256, 3000, 9000]), self.choose(&[8, 8, 16, 64]));
            let (buffer, source) = (self.slot(size, align), self.scope[params.len()]);
            let len = self.cursor.constant(Type::I64, 2 * REACH);
            self.cursor.push(Node::bulk(Op::MemCopy, [buffer, source, len], [8, 8]));
            self.scope.push(buffer);
        }
        (0..self.rng.usize(1..6)).for_each(|_| self.add_cell());
        let zero = self.cursor.constant(Type::I64, 0);
        self.checksum = self.variable(zero);
        while self.budget > 0 {
            self.statement();
        }
        self.leave();
    }

    fn read_input(&mut self, memory: Value) {
        for _ in 0..self.rng.usize(2..12) {
            let ty = self.ty(STORED);
            let value = self.cursor.load(ty, memory, Access::aligned(ty, 8 * self.rng.i32(0..64)));
            self.scope.push(value);
        }
        let upper = self.cursor.binary_with(Op::Offset, memory, 256);
        self.scope.push(upper);
    }

    pub fn slot(&mut self, size: u64, align: u32) -> Value {
        let slot = self.cursor.function.slots.push(SlotData { size, align, ..SlotData::default() });
        self.cursor.slot_address(slot, 0)
    }

    /// A new slot that holds `value`.
    pub fn variable(&mut self, value: Value) -> Value {
        let ty = self.cursor.ty(value);
        let address = self.slot(ty.bytes().into(), ty.bytes());
        self.cursor.store(address, value, Access::aligned(ty, 0));
        address
    }

    pub fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let weights = STATEMENTS.iter().zip(self.tastes).map(|(&(weight, make), taste)| (weight * taste, make));
        let mut lot = self.rng.u32(0..=weights.clone().map(|(weight, _)| weight).sum());
        for (weight, make) in weights {
            let Some(rest) = lot.checked_sub(weight) else { return make(self) };
            lot = rest;
        }
    }

    /// A few statements, one level further in.
    pub fn statements(&mut self) {
        self.depth += 1;
        for _ in 0..self.choose(&[0, 1, 1, 2, 4, 8]).min(self.budget + 1) {
            self.statement();
        }
        self.depth -= 1;
    }

    /// Folds into the checksum most of the values from `start` on that nothing uses, so that they matter.
    pub fn observe(&mut self, start: usize) {
        for index in start..self.scope.len() {
            let value = self.scope[index];
            if self.used.get(value.index()) != Some(&true) && self.cursor.ty(value) != Type::Ptr && !self.one_in(16) {
                self.mark_used(value);
                self.mix(value);
            }
        }
    }

    pub fn mix(&mut self, mut value: Value) {
        let ty = self.cursor.ty(value);
        if ty.is_float() {
            value = self.cursor.convert(Op::Bitcast, Type::integer(ty.bits()).expect("of 32 or 64 bits"), value);
        }
        let extend = self.choose(&[Op::ZExt, Op::SExt]);
        let (word, access) = (self.cursor.convert(extend, Type::I64, value), Access::aligned(Type::I64, 0));
        let sum = self.cursor.load(Type::I64, self.checksum, access);
        let sum = self.cursor.binary_with(Op::Mul, sum, 33);
        let sum = self.cursor.binary(Op::Xor, sum, word);
        self.cursor.store(self.checksum, sum, access);
    }

    /// Returns from the function, perhaps by a tail call.
    pub fn leave(&mut self) {
        let scope = self.scope.clone();
        let types: Vec<_> = self.signature.results.iter().map(|result| result.ty).collect();
        let (mut results, used) = (self.pick_all(&types), self.used.clone());
        self.observe(0);
        self.used = used;
        let sum = self.cursor.load(Type::I64, self.checksum, Access::aligned(Type::I64, 0));
        match types.iter().position(|&ty| ty == Type::I64) {
            Some(index) => results[index] = self.cursor.binary(Op::Add, results[index], sum),
            None => {
                let address = self.pick(Type::Ptr);
                self.cursor.store(address, sum, Access::aligned(Type::I64, 0));
            }
        }
        let callee = self.choose(self.callees);
        if self.declarations.symbols[callee].signature == Some(self.cursor.function.signature) && self.rng.bool() {
            let pointers = self.signature.params.iter().any(|param| param.ty == Type::Ptr);
            self.scope.push(sum);
            let flags = if pointers || self.rng.bool() { Flags::TAIL } else { Flags::MUST_TAIL };
            results = self.call_of(callee, flags);
        }
        self.cursor.ret(&results);
        self.scope = scope;
    }

    pub fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(0..options.len())]
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(0..odds) == 0
    }

    /// One of these types, most often the same one, so that operations meet.
    pub fn ty(&mut self, options: &[Type]) -> Type {
        if options.contains(&self.favourite) && self.rng.bool() { self.favourite } else { self.choose(options) }
    }

    /// A type that a block's parameter may have.
    pub fn any_type(&mut self) -> Type {
        if self.one_in(5) { self.choose(&[Type::I1, Type::Ptr]) } else { self.ty(STORED) }
    }

    pub fn constant(&mut self, ty: Type) -> Value {
        self.cursor.constant(ty, constant(self.rng, ty))
    }

    fn mark_used(&mut self, value: Value) {
        self.used.resize(self.cursor.function.nodes.len(), false);
        self.used[value.index()] = true;
    }

    /// A value in scope, often a recent one, or else a new one.
    pub fn pick(&mut self, ty: Type) -> Value {
        let candidates: Vec<_> = self.scope.iter().copied().filter(|&value| self.cursor.ty(value) == ty).collect();
        if ty != Type::Ptr && (candidates.is_empty() || self.one_in(if ty == Type::I1 { 2 } else { 10 })) {
            return self.fresh(ty);
        }
        let recent = candidates.len().saturating_sub(self.choose(&[1, 3, usize::MAX]));
        let value = self.choose(&candidates[recent..]);
        self.mark_used(value);
        if self.one_in(40) {
            self.cursor.function.add_node(Node::new(Op::Alias, ty, [value]), Block::NONE)
        } else {
            value
        }
    }

    fn fresh(&mut self, ty: Type) -> Value {
        match ty {
            _ if self.one_in(if ty == Type::I1 { 20 } else { 3 }) => self.constant(ty),
            Type::I1 => self.comparison(),
            _ => {
                let (address, access) = self.place(ty);
                self.cursor.load(ty, address, access)
            }
        }
    }

    /// Like `pick`, but a constant as often as a second operand is one.
    pub fn operand(&mut self, ty: Type) -> Value {
        if ty != Type::Ptr && self.rng.u8(0..5) < 2 { self.constant(ty) } else { self.pick(ty) }
    }

    pub fn pick_all(&mut self, types: &[Type]) -> Vec<Value> {
        types.iter().map(|&ty| if self.one_in(3) { self.operand(ty) } else { self.pick(ty) }).collect()
    }
}
