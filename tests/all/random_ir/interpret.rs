//! The reference interpreter: `evaluate` for pure operations, and the plainest model of everything else.
//!
//! It also notes each promise that a run breaks, so that the generator can guess flags and keep the honest ones.

use std::collections::HashMap;

use rvjit::internals::ir::eval::evaluate;
use rvjit::internals::ir::{
    AtomicOp, Block, Definition, Edge, ExitKind, Flags, Function, FunctionId, Module, Node, Op, Symbol, Type, Value,
};

/// The name of the function that a test calls, with the address of its input.
pub const ENTRY: &str = "entry";
/// The name of the one host function, and below what it computes.
pub const HOST: &str = "scramble";

pub extern "C" fn scramble(x: i64) -> i64 {
    x.rotate_left(17) ^ 0x5555
}

const MAX_STEPS: usize = 100_000;

/// The memory that a program reads its input from and leaves its output in.
pub type Memory = [u64; 64];

/// What one call of the entry function gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub result: i64,
    pub memory: Memory,
}

/// Why a run has no defined outcome.
pub type Undefined = &'static str;

pub struct Interpreter<'m> {
    module: &'m Module,
    /// The distance between objects, too far for a stray access to cross. An outcome that changes with it depends on
    /// addresses.
    spacing: i64,
    /// `None` is a byte that was never written.
    objects: Vec<Vec<Option<u8>>>,
    addresses: Vec<i64>,
    steps: usize,
    /// Whether this is an optimised program, which may run longer and may speculate a load of unwritten bytes.
    pub lenient: bool,
    /// The nodes whose flags or alignment were untrue.
    pub lies: Vec<(FunctionId, Value)>,
    /// The last value of each node that ran, if it is asked for by setting this.
    pub values: Option<HashMap<(FunctionId, Value), i64>>,
}

impl<'m> Interpreter<'m> {
    pub fn new(module: &'m Module, gap: i64) -> Self {
        let spacing = (1 << 44) + gap;
        let (objects, addresses, lies) = Default::default();
        let mut this = Self { module, spacing, objects, addresses, steps: 0, lenient: false, lies, values: None };
        for symbol in &module.declarations.symbols {
            let address = match &symbol.definition {
                Definition::Data(data) => {
                    let padding = std::iter::repeat(0);
                    this.allocate(data.bytes.iter().copied().chain(padding).take(data.size as usize).map(Some))
                }
                _ => this.allocate([]),
            };
            this.addresses.push(address);
        }
        this
    }

    /// Calls the entry function on each input in turn; data keeps its contents between the calls.
    pub fn run(&mut self, inputs: &[Memory]) -> Result<Vec<Outcome>, Undefined> {
        let entry = self.module.declarations.find(ENTRY).ok_or("no entry function")?;
        let once = |input: &Memory| {
            self.steps = 0;
            let address = self.allocate(input.iter().flat_map(|word| word.to_le_bytes()).map(Some));
            let result = self.call(entry, &[address])?[0];
            let mut memory = *input;
            for (offset, word) in (0..).step_by(8).zip(&mut memory) {
                *word = self.load(Type::I64, address + offset)? as u64;
            }
            Ok(Outcome { result, memory })
        };
        inputs.iter().map(once).collect()
    }

    fn allocate(&mut self, contents: impl IntoIterator<Item = Option<u8>>) -> i64 {
        self.objects.push(contents.into_iter().collect());
        self.objects.len() as i64 * self.spacing
    }

    /// The number of the object that an address is in, or just past.
    fn object(&self, address: i64) -> Option<usize> {
        let index = usize::try_from(address / self.spacing - 1).ok()?;
        ((address % self.spacing) as usize <= self.objects.get(index)?.len()).then_some(index)
    }

    fn bytes(&mut self, address: i64, len: i64) -> Result<&mut [Option<u8>], Undefined> {
        let start = (address % self.spacing) as usize;
        let bytes = self.object(address).and_then(|object| self.objects[object][start..].get_mut(..len as usize));
        bytes.ok_or("an access is out of bounds")
    }

    fn load(&mut self, ty: Type, address: i64) -> Result<i64, Undefined> {
        let unwritten = self.lenient.then_some(0xa5);
        let mut bytes = self.bytes(address, ty.bytes().into())?.iter();
        let bits = bytes.try_rfold(0, |bits, next| Some(bits << 8 | i64::from(next.or(unwritten)?)));
        Ok(ty.wrap(bits.ok_or("an unwritten byte is read")?))
    }

    fn store(&mut self, ty: Type, address: i64, bits: i64) -> Result<(), Undefined> {
        self.bytes(address, ty.bytes().into())?.copy_from_slice(&bits.to_le_bytes().map(Some)[..ty.bytes() as usize]);
        Ok(())
    }

    fn symbol_at(&self, address: i64) -> Result<Symbol, Undefined> {
        self.addresses.binary_search(&address).map(Symbol::new).map_err(|_| "a jump to nowhere")
    }

    fn call(&mut self, callee: Symbol, args: &[i64]) -> Result<Vec<i64>, Undefined> {
        let module = self.module;
        let symbol = &module.declarations.symbols[callee];
        let id = match symbol.definition {
            Definition::Function(id) => id,
            _ if &*symbol.name == HOST => return Ok(vec![scramble(args[0])]),
            _ => return Err("a call of an unknown function"),
        };
        let (function, base) = (&module.functions[id], self.objects.len());
        let slots = function.slots.iter().map(|slot| self.allocate(vec![None; slot.size as usize])).collect();
        let mut frame = Frame { id, function, base, slots, values: vec![0; function.nodes.len()], results: vec![] };
        let (mut block, mut args) = (Block::ENTRY, args.to_vec());
        loop {
            function.params(block).iter().zip(&args).for_each(|(&param, &arg)| self.define(&mut frame, param, arg));
            for &value in function.body(block) {
                let bits = self.execute(&mut frame, value)?;
                self.define(&mut frame, value, bits);
            }
            self.steps += function.body(block).len() + 1;
            if self.steps > MAX_STEPS * if self.lenient { 10 } else { 1 } {
                return Err("it runs too long");
            }
            let Some(edge) = self.next_edge(&frame, block)? else { break };
            (block, args) = (function.edges[edge].target, self.get_all(&frame, function.args(edge)));
        }
        self.objects.truncate(base);
        Ok(self.get_all(&frame, &function.lists[function.blocks[block].exit.list]))
    }

    fn define(&mut self, frame: &mut Frame, value: Value, bits: i64) {
        frame.values[value.index()] = bits;
        if let Some(values) = &mut self.values {
            values.insert((frame.id, value), bits);
        }
    }

    fn get(&self, frame: &Frame, value: Value) -> i64 {
        let value = frame.function.resolve(value);
        let node = &frame.function.nodes[value];
        match node.op {
            Op::Const => node.immediate(),
            Op::Symbol => self.addresses[node.symbol().index()].wrapping_add(node.immediate()),
            Op::Slot => frame.slots[node.slot().index()].wrapping_add(node.immediate()),
            _ => frame.values[value.index()],
        }
    }

    fn get_all(&self, frame: &Frame, values: &[Value]) -> Vec<i64> {
        values.iter().map(|&value| self.get(frame, value)).collect()
    }

    fn next_edge(&self, frame: &Frame, block: Block) -> Result<Option<Edge>, Undefined> {
        let exit = &frame.function.blocks[block].exit;
        let case = |key| frame.function.cases[exit.list.range()].iter().find(|case| case.key == key).map(|c| c.edge);
        let index = match exit.kind {
            ExitKind::Return => return Ok(None),
            ExitKind::Jump => 0,
            ExitKind::Branch => u32::from(self.get(frame, exit.value) == 0),
            ExitKind::Switch => case(self.get(frame, exit.value)).unwrap_or(0),
            ExitKind::Indirect => case(self.symbol_at(self.get(frame, exit.value))?.raw().into()).ok_or("no label")?,
            ExitKind::Open | ExitKind::Trap | ExitKind::Unreachable => return Err("it stops"),
        };
        Ok(Some(exit.edge(index)))
    }

    fn execute(&mut self, frame: &mut Frame, value: Value) -> Result<i64, Undefined> {
        let (function, node) = (frame.function, frame.function.nodes[value]);
        let operands = function.operands(value);
        if node.op == Op::Call {
            let operands = self.get_all(frame, operands);
            let local = |&address: &i64| self.object(address).is_some_and(|object| object >= frame.base);
            if node.flags.contains(Flags::TAIL) && operands.iter().any(local) {
                self.lies.push((frame.id, value));
            }
            frame.results = self.call(self.symbol_at(operands[0])?, &operands[1..])?;
            return Ok(frame.results.first().copied().unwrap_or(0));
        }
        let bits = std::array::from_fn(|index| operands.get(index).map_or(0, |&operand| self.get(frame, operand)));
        let ty = |index: usize| operands.get(index).map_or(Type::Void, |&operand| function.ty(operand));
        if !self.is_honest(&node, ty(0), bits) {
            self.lies.push((frame.id, value));
        }
        match node.op {
            Op::Result => Ok(frame.results[usize::from(node.detail)]),
            Op::ThreadLocal => Ok(self.addresses[node.symbol().index()]),
            Op::FMin | Op::FMax if bits.iter().any(|&x| is_signalling(node.ty, x)) => Err("cores differ on it"),
            op if op.is_pure() => Ok(evaluate(&node, ty(0), bits).expect("every pure operation has a value")),
            _ => self.effect(&node, ty(1), bits),
        }
    }

    fn effect(&mut self, node: &Node, stored: Type, [x, y, z]: [i64; 3]) -> Result<i64, Undefined> {
        match node.op {
            Op::Load => return self.load(node.ty, x.wrapping_add(node.access().offset.into())),
            Op::Store => self.store(stored, x.wrapping_add(node.access().offset.into()), y)?,
            Op::MemCopy | Op::MemMove => {
                if node.op == Op::MemCopy && x != y && x.abs_diff(y) < z as u64 {
                    return Err("a copy overlaps");
                }
                let source = self.bytes(y, z)?.to_vec();
                self.bytes(x, z)?.copy_from_slice(&source);
            }
            Op::MemSet => self.bytes(x, z)?.fill(Some(y as u8)),
            Op::Atomic | Op::CompareExchange if x % i64::from(node.ty.bytes()) != 0 => return Err("it is misaligned"),
            Op::Atomic | Op::CompareExchange => {
                let old = self.load(node.ty, x)?;
                let new = if node.op == Op::Atomic { update(node, old, y) } else { [old, z][usize::from(old == y)] };
                return self.store(node.ty, x, new).map(|()| old);
            }
            Op::Opaque => return Ok(x),
            Op::Fence => {}
            Op::StackSave => return Ok(self.objects.len() as i64),
            Op::StackRestore if x > 0 => self.objects.truncate(x as usize),
            Op::StackAllocate if (0..1 << 16).contains(&x) => return Ok(self.allocate(vec![None; x as usize])),
            _ => return Err("an operation that the interpreter does not model"),
        }
        Ok(0)
    }

    fn is_honest(&self, node: &Node, from: Type, [x, y, _]: [i64; 3]) -> bool {
        let aligned = |address: i64, align: u32| address % i64::from(align) == 0;
        match node.op {
            Op::Load | Op::Store => aligned(x.wrapping_add(node.access().offset.into()), node.access().align),
            Op::MemSet => aligned(x, node.alignments()[0]),
            Op::MemCopy | Op::MemMove => aligned(x, node.alignments()[0]) && aligned(y, node.alignments()[1]),
            Op::Offset if node.flags.contains(Flags::EXACT) => {
                self.object(x).is_some() && self.object(x) == self.object(x.wrapping_add(y))
            }
            _ => node.flags.is_empty() || !node.op.is_pure() || kept_promises(node, from, x, y).contains(node.flags),
        }
    }
}

struct Frame<'m> {
    id: FunctionId,
    function: &'m Function,
    /// The number of its first object.
    base: usize,
    slots: Vec<i64>,
    values: Vec<i64>,
    /// Those of the latest call.
    results: Vec<i64>,
}

fn is_signalling(ty: Type, bits: i64) -> bool {
    match ty {
        Type::F32 => f32::from_bits(bits as u32).is_nan() && bits & 1 << 22 == 0,
        _ => f64::from_bits(bits as u64).is_nan() && bits & 1 << 51 == 0,
    }
}

fn update(node: &Node, old: i64, operand: i64) -> i64 {
    let op = match node.atomic_op() {
        AtomicOp::Swap => return operand,
        AtomicOp::Add => Op::Add,
        AtomicOp::And => Op::And,
        AtomicOp::Or => Op::Or,
        AtomicOp::Xor => Op::Xor,
        AtomicOp::SMin => Op::SMin,
        AtomicOp::SMax => Op::SMax,
        AtomicOp::UMin => Op::UMin,
        AtomicOp::UMax => Op::UMax,
    };
    evaluate(&Node::new(op, node.ty, []), node.ty, [old, operand, 0]).expect("it is pure")
}

/// The flags that would be true of a pure node on these operands.
fn kept_promises(node: &Node, from: Type, x: i64, y: i64) -> Flags {
    let signed = |bits| i128::from(from.signed(bits));
    let unsigned = |bits| i128::from(from.unsigned(bits));
    let in_range = (0..from.bits().into()).contains(&y);
    let exactly = |x: i128, y: i128| match node.op {
        Op::Add => x.checked_add(y),
        Op::Sub => x.checked_sub(y),
        Op::Mul => x.checked_mul(y),
        Op::Shl if in_range => Some(x << y),
        Op::Trunc => Some(x),
        _ => None,
    };
    let exact = match node.op {
        Op::ZExt => signed(x) >= 0,
        Op::Compare => (x < 0) == (y < 0),
        Op::Or => x & y == 0,
        Op::SDiv => x.checked_rem(y) == Some(0) && (y != -1 || from.signed(x.wrapping_neg()) != x || x == 0),
        Op::UDiv => unsigned(x).checked_rem(unsigned(y)) == Some(0),
        Op::LShr | Op::AShr => in_range && i64::from(x.trailing_zeros()) >= y,
        _ => false,
    };
    let mut flags = Flags::empty();
    flags.set(Flags::NSW, exactly(signed(x), signed(y)).is_some_and(|r| r == node.ty.signed(r as i64).into()));
    flags.set(Flags::NUW, exactly(unsigned(x), unsigned(y)).is_some_and(|r| r == node.ty.unsigned(r as i64).into()));
    flags.set(Flags::EXACT, exact);
    flags
}
