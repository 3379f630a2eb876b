//! Compiles hot bytecode on what the interpreter has seen.
//!
//! A register that has only held numbers becomes a float variable, and any other a root. Every guess is a guard
//! whose exit hands the live registers to the interpreter; that learns from them, and the function is compiled
//! again once it is hot again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::offset_of;

use rvjit::prelude::*;
use rvjit::{Context, Options, Stop, Tools};

use crate::bytecode::{Function, Instruction, MOST_PARAMS, Op, Register, Result};
use crate::heap::{ARRAY, CLOSURE, FAILED, Heap, TAG_SHIFT, Value as Boxed};
use crate::interpreter::{self, Machine, State};

const HOT: u32 = 50;
/// After this many, a function stays with the interpreter.
const MOST_FAILED_GUARDS: u32 = 1000;

/// Takes the closure and its arguments. Code that starts at a loop takes the address of the live values instead.
type Entry = fn(u64, u64, u64, u64, u64) -> u64;
type Code = rvjit::Function<Entry>;

pub struct Jit {
    engine: Engine,
    /// The name of the script, for debuggers.
    file: String,
    /// The entry of every function that is not compiled.
    interpret: Code,
    /// By function and starting instruction.
    current: RefCell<HashMap<(*const Function, Option<usize>), Code>>,
    /// All code ever compiled, since any of it may be on the stack.
    kept: RefCell<Vec<Code>>,
    /// Why `FAILED` is being returned.
    failure: RefCell<String>,
}

impl Jit {
    pub fn new(file: &str, tools: Tools) -> rvjit::Result<Self> {
        let engine = Engine::with_options(Options { pin_context: true, tools, ..Options::default() })?;
        engine.define_function("fall_back", fall_back as unsafe extern "C" fn(_, _) -> _)?;
        engine.define_function("evaluate", evaluate as unsafe extern "C" fn(_, _, _) -> _)?;
        engine.define_function("reserve", reserve as unsafe extern "C" fn(_, _))?;
        engine.define_function("interpret", interpret as unsafe extern "C" fn(_, _) -> _)?;
        let f = engine.function::<Entry>("entry");
        f.ret(
            f.call(f.import::<fn(*const State, *const u64) -> u64>("interpret"), (f.context(), words(&f, &f.params()))),
        );
        Ok(Self {
            interpret: f.compile()?,
            engine,
            file: file.into(),
            current: RefCell::default(),
            kept: RefCell::default(),
            failure: RefCell::default(),
        })
    }

    /// The code that starts `function`, or a loop in it, if there is some or it is time for some.
    fn code(&self, machine: &Machine, function: &'static Function, start: Option<usize>) -> Option<Code> {
        function.heat.update(|heat| heat.saturating_add(1));
        if function.heat.get() < HOT || function.failed_guards.get() > MOST_FAILED_GUARDS {
            return None;
        }
        let mut current = self.current.borrow_mut();
        let code = current.entry((function, start)).or_insert_with(|| {
            let code = compile(machine, self, function, start).unwrap_or_else(|error| panic!("{error}"));
            if start.is_none() {
                function.entry.set(code.address() as usize);
            }
            self.kept.borrow_mut().push(code.clone());
            code
        });
        Some(code.clone())
    }

    fn run(
        &self,
        machine: &Machine,
        function: &Function,
        code: &Code,
        [closure, a, b, c, d]: [Boxed; 5],
    ) -> Result<Boxed> {
        // SAFETY: the code was compiled for this machine, and checks every value before it trusts it.
        match unsafe { code.call_in(machine, closure, a, b, c, d) } {
            Ok(FAILED) => Err(self.failure.take()),
            Ok(value) => Ok(value),
            Err(Stop::StackOverflow) => Err(interpreter::overflow(function)),
            Err(stop) => Err(format!("{}: {stop}", function.code[0].line)),
        }
    }
}

/// Lets compiled code call a function.
pub fn introduce(machine: &Machine, function: &Function) {
    if let Some(jit) = machine.jit.as_ref().filter(|_| function.entry.get() == 0) {
        function.entry.set(jit.interpret.address() as usize);
    }
}

/// Makes a call in compiled code, if the function is hot.
pub fn call(
    machine: &Machine,
    function: &'static Function,
    closure: Boxed,
    arguments: &[Boxed],
) -> Option<Result<Boxed>> {
    let jit = machine.jit.as_ref()?;
    let code = jit.code(machine, function, None)?;
    let mut all = [closure; 1 + MOST_PARAMS];
    all[1..=arguments.len()].copy_from_slice(arguments);
    Some(jit.run(machine, function, &code, all))
}

/// Finishes a call in compiled code, from the start of a loop, if the function is hot.
pub fn enter_loop(
    machine: &Machine,
    function: &'static Function,
    start: usize,
    live: impl Iterator<Item = Boxed>,
) -> Option<Result<Boxed>> {
    let jit = machine.jit.as_ref()?;
    let (code, live) = (jit.code(machine, function, Some(start))?, Vec::from_iter(live));
    Some(jit.run(machine, function, &code, [live.as_ptr() as Boxed; _]))
}

/// Does some work of the interpreter for compiled code.
///
/// # Safety
/// `state` is the context of that code.
unsafe fn on_behalf(state: *const State, work: impl FnOnce(&Machine, &Jit) -> Result<Boxed>) -> Boxed {
    // SAFETY: as above.
    let machine = unsafe { Context::around(state) };
    let jit = machine.jit.as_ref().expect("there is compiled code");
    work(machine, jit).unwrap_or_else(|message| {
        jit.failure.replace(message);
        FAILED
    })
}

/// The exit of every guard. Its words are the context, the function, the instruction and the live values.
///
/// # Safety
/// `Compiler::guard` wrote the `count` words.
unsafe extern "C" fn fall_back(words: *const u64, count: usize) -> Boxed {
    // SAFETY: `Compiler::guard` wrote them.
    unsafe {
        let (function, live) =
            (&*(*words.add(1) as *const Function), std::slice::from_raw_parts(words.add(3), count - 3));
        on_behalf(*words as *const State, |machine, jit| {
            if !jit.failure.borrow().is_empty() {
                return Ok(FAILED);
            }
            jit.current.borrow_mut().retain(|key, _| key.0 != function);
            function.entry.set(jit.interpret.address() as usize);
            function.heat.set(0);
            function.failed_guards.update(|count| count + 1);
            interpreter::resume(machine, function, *words.add(2) as usize, live)
        })
    }
}

/// # Safety
/// `state` is a live context's, and `operands` holds as many values as the instruction has.
unsafe extern "C" fn evaluate(state: *const State, instruction: *const Instruction, operands: *const Boxed) -> Boxed {
    // SAFETY: `Compiler::delegate` passes an instruction and its operands.
    unsafe {
        let operands = std::slice::from_raw_parts(operands, (*instruction).operands.len());
        on_behalf(state, |machine, _| interpreter::evaluate(machine, &*instruction, operands))
    }
}

/// # Safety
/// `state` is a live context's, and the words are a closure and its arguments.
unsafe extern "C" fn interpret(state: *const State, words: *const [Boxed; 1 + MOST_PARAMS]) -> Boxed {
    // SAFETY: the entry passes a closure and its arguments.
    unsafe {
        let [closure, arguments @ ..] = *words;
        on_behalf(state, |machine, _| {
            interpreter::call(machine, closure, &arguments[..interpreter::function_of(closure).params])
        })
    }
}

/// # Safety
/// `state` is a live context's.
unsafe extern "C" fn reserve(state: *const State, len: usize) {
    // SAFETY: compiled code passes its context.
    interpreter::reserve(unsafe { Context::around(state) }, len);
}

/// A buffer that holds `values`.
fn words(f: &Builder, values: &[Value]) -> Value {
    let buffer = f.buffer("operands", CType::array(I64, values.len() as u64));
    values.iter().enumerate().for_each(|(index, &value)| f.store_at(I64, buffer, index, value));
    buffer
}

fn address<T>(f: &Builder, place: &T) -> Value {
    f.constant_bits(Ptr, std::ptr::from_ref(place) as usize as u128)
}

fn compile(machine: &Machine, jit: &Jit, function: &'static Function, start: Option<usize>) -> rvjit::Result<Code> {
    let f = jit.engine.function::<Entry>("script").with(Attribute::Private);
    let ([first, arguments @ ..], at) = (f.params(), start.unwrap_or(0));
    let blocks = function.code.iter().map(|_| f.block()).collect();
    let mut compiler = Compiler {
        f: &f,
        file: &jit.file,
        machine,
        function,
        blocks,
        at,
        variables: vec![None; function.mixed.len()],
        truth: None,
        trouble: None,
    };
    let word = |address: Value, index: usize| f.load_at(I64, f.bitcast(Ptr, address), index);
    let live = function.code[at].live.iter().enumerate().map(|(index, &register)| match start {
        Some(_) => (register, word(first, index)),
        None if index < function.params => (register, arguments[index]),
        None => (register, word(f.xor(first, CLOSURE), 2 + index - function.params)),
    });
    f.at(&jit.file, function.code[at].line as u32);
    f.poll();
    compiler.receive(at, &Vec::from_iter(live));
    f.jump(compiler.blocks[at]);
    let mut next = 0;
    while next < function.code.len() {
        f.switch_to(compiler.blocks[next]);
        next = compiler.instruction(next);
        f.jump(compiler.blocks[next.min(function.code.len() - 1)]);
    }
    f.compile()
}

struct Compiler<'a> {
    f: &'a Builder,
    file: &'a str,
    machine: &'a Machine,
    function: &'static Function,
    /// One for each instruction.
    blocks: Vec<Block>,
    /// The instruction being compiled.
    at: usize,
    variables: Vec<Option<Variable>>,
    /// The register that the last instruction set from a condition, and that condition.
    truth: Option<(Register, Value)>,
    /// Within a parallel loop, which cannot leave early: a flag to set if a guess is wrong.
    trouble: Option<Value>,
}

impl Compiler<'_> {
    /// Compiles one instruction, and gives the next.
    fn instruction(&mut self, at: usize) -> usize {
        let (f, instruction, truth) = (self.f, &self.function.code[at], self.truth.take());
        let operands = &instruction.operands;
        let is_number = |register: &Register| !self.function.mixed[*register].get();
        self.at = at;
        f.at(self.file, instruction.line as u32);
        let is_true = |register: Register| match truth {
            Some((known, condition)) if known == register => condition,
            _ => f.ne(f.shl(self.boxed(register), 1), 0),
        };
        let number = |index: usize| self.number(operands[index]);
        let result = match instruction.op {
            Op::Number(number) => f.constant(F64, number),
            Op::Copy => self.get(operands[0]),
            Op::Add if instruction.result.as_ref().is_some_and(is_number) => f.add(number(0), number(1)),
            Op::Subtract => f.sub(number(0), number(1)),
            Op::Multiply => f.mul(number(0), number(1)),
            Op::Divide => f.div(number(0), number(1)),
            Op::Remainder => f.sub(number(0), f.mul(f.round(Rounding::Down, f.div(number(0), number(1))), number(1))),
            Op::Sqrt => f.sqrt(number(0)),
            Op::Floor => f.round(Rounding::Down, number(0)),
            Op::Less => f.lt(number(0), number(1)),
            Op::AtMost => f.le(number(0), number(1)),
            Op::Equal if operands.iter().all(is_number) => f.eq(number(0), number(1)),
            Op::Not => f.not(is_true(operands[0])),
            Op::Len => f.convert(F64, f.load(I64, self.object(operands[0], ARRAY))),
            Op::Get => f.load(I64, self.element(operands)),
            Op::Global(index) => f.load(I64, address(f, &self.machine.globals[index])),
            Op::List => self.list(operands),
            Op::Call if operands.len() <= 1 + MOST_PARAMS => self.call(operands),
            Op::Map { index, element, end } => return self.map(operands[0], index, element, end),
            Op::Set | Op::Jump(_) | Op::JumpUnless(_) | Op::Return => {
                match instruction.op {
                    Op::Set => f.store(I64, self.element(operands), self.boxed(operands[2])),
                    Op::Jump(target) => f.jump(self.blocks[target]),
                    Op::JumpUnless(target) => f.branch(is_true(operands[0]), self.blocks[at + 1], self.blocks[target]),
                    _ => f.ret(self.boxed(operands[0])),
                }
                return at + 1;
            }
            _ => self.delegate(instruction),
        };
        let Some(register) = instruction.result else { return at + 1 };
        match result.ty() {
            Bool => {
                self.set(register, f.convert_unsigned(F64, result));
                self.truth = Some((register, result));
            }
            F64 => self.set(register, result),
            _ => self.receive(at + 1, &[(register, result)]),
        }
        at + 1
    }

    /// Goes on if `condition` holds, and otherwise has the interpreter go on from `at`, with some new values.
    fn guard(&self, condition: Value, at: usize, new: &[(Register, Value)]) {
        let f = self.f;
        if let Some(flag) = self.trouble {
            f.if_then(f.not(condition), |f| {
                f.atomic_store(I32, flag, 1, Ordering::Relaxed);
                f.continue_loop();
            });
            return;
        }
        let value = |&register: &Register| {
            new.iter().find(|new| new.0 == register).map_or_else(|| self.get(register), |new| new.1)
        };
        let site = [f.context(), address(f, self.function), f.constant(I64, at)];
        let words = Vec::from_iter(site.into_iter().chain(self.function.code[at].live.iter().map(value)));
        f.guard(condition, f.import::<fn(*const u64, usize) -> u64>("fall_back"), words);
    }

    /// Sets registers to boxed values of unknown types, just before instruction `at`.
    fn receive(&mut self, at: usize, values: &[(Register, Value)]) {
        let f = self.f;
        for &(register, value) in values {
            if self.function.mixed[register].get() {
                self.set(register, value);
            } else {
                self.guard(f.lt_unsigned(value, ARRAY), at, values);
                self.set(register, f.bitcast(F64, value));
            }
        }
    }

    fn set(&mut self, register: Register, value: Value) {
        let (f, ty) = (self.f, if self.function.mixed[register].get() { I64 } else { F64 });
        let value = f.bitcast(ty, value);
        match self.variables[register] {
            Some(variable) => f.set(variable, value),
            None if ty == I64 && self.trouble.is_none() => self.variables[register] = Some(f.root(ty, value)),
            None => self.variables[register] = Some(f.variable(ty, value)),
        }
    }

    fn get(&self, register: Register) -> Value {
        self.f.get(self.variables[register].expect("a register is written before it is read"))
    }

    fn boxed(&self, register: Register) -> Value {
        self.f.bitcast(I64, self.get(register))
    }

    fn number(&self, register: Register) -> Value {
        let value = self.get(register);
        if value.ty() == I64 {
            self.guard(self.f.lt_unsigned(value, ARRAY), self.at, &[]);
        }
        self.f.bitcast(F64, value)
    }

    fn object(&self, register: Register, tag: Boxed) -> Value {
        let (f, address) = (self.f, self.f.xor(self.boxed(register), tag));
        self.guard(f.eq(f.shr_unsigned(address, TAG_SHIFT), 0), self.at, &[]);
        f.bitcast(Ptr, address)
    }

    /// The address of the element of the first operand that the second names.
    fn element(&self, operands: &[Register]) -> Value {
        let (f, array) = (self.f, self.object(operands[0], ARRAY));
        // NaN becomes the greatest index, and so fails the guard.
        let index = f.round_to_integer(I64, Rounding::TowardZero, self.number(operands[1]));
        self.guard(f.lt_unsigned(index, f.load(I64, array)), self.at, &[]);
        f.offset(f.element(I64, array, index), size_of::<Boxed>())
    }

    fn list(&self, elements: &[Register]) -> Value {
        let (f, size) = (self.f, size_of::<Boxed>() * (1 + elements.len()));
        let [next, end] = [offset_of!(Heap, next), offset_of!(Heap, end)]
            .map(|field| f.offset(f.context(), offset_of!(State, heap) + field));
        f.if_then(f.gt_unsigned(f.offset(f.load(Ptr, next), size), f.load(Ptr, end)), |f| {
            f.mark_cold();
            f.call(f.import::<fn(*const State, usize)>("reserve"), (f.context(), elements.len()));
        });
        // The elements are read only now, since the collector may have moved them.
        let array = f.load(Ptr, next);
        f.store(Ptr, next, f.offset(array, size));
        f.store(I64, array, elements.len());
        (1..).zip(elements).for_each(|(index, &element)| f.store_at(I64, array, index, self.boxed(element)));
        f.or(f.bitcast(I64, array), ARRAY)
    }

    fn call(&self, operands: &[Register]) -> Value {
        let f = self.f;
        let function = f.load_at(Ptr, self.object(operands[0], CLOSURE), 1);
        self.guard(
            f.eq(f.load(I64, f.offset(function, offset_of!(Function, params))), operands.len() - 1),
            self.at,
            &[],
        );
        let signature = Signature::new().params(operands.iter().map(|_| I64)).result(I64);
        let entry = f.callee_at(f.load(Ptr, f.offset(function, offset_of!(Function, entry))), &signature);
        self.unless_failed(f.call(entry, Vec::from_iter(operands.iter().map(|&operand| self.boxed(operand)))))
    }

    /// Has the interpreter do one instruction.
    fn delegate(&self, instruction: &Instruction) -> Value {
        let f = self.f;
        if self.trouble.is_some() {
            self.guard(f.constant(Bool, false), self.at, &[]);
            return f.constant(F64, 0);
        }
        let operands = words(f, &Vec::from_iter(instruction.operands.iter().map(|&operand| self.boxed(operand))));
        let evaluate = f.import::<fn(*const State, *const Instruction, *const u64) -> u64>("evaluate");
        self.unless_failed(f.call(evaluate, (f.context(), address(f, instruction), operands)))
    }

    fn unless_failed(&self, value: Value) -> Value {
        // A result that is taken for a number meets a guard anyway.
        if self.function.code[self.at].result.is_none_or(|register| self.function.mixed[register].get()) {
            self.f.if_then(self.f.eq(value, FAILED), |f| {
                f.mark_cold();
                f.ret(value);
            });
        }
        value
    }

    /// Runs the instructions up to `end` for each element, on all cores. Gives `end`.
    fn map(&mut self, array: Register, index: Register, element: Register, end: usize) -> usize {
        let (f, start, trouble) = (self.f, self.at, self.f.buffer("trouble", I32));
        let array = self.object(array, ARRAY);
        f.store(I32, trouble, 0);
        self.trouble = Some(trouble);
        f.parallel_for(0, f.load(I64, array)).run(|f, position| {
            self.set(index, f.convert(F64, position));
            (start + 1..end).for_each(|at| _ = self.instruction(at));
            f.store_at(I64, array, f.add(position, 1), self.boxed(element));
        });
        (self.trouble, self.truth) = (None, None);
        self.guard(f.eq(f.load(I32, trouble), 0), start, &[]);
        end
    }
}
