//! The interpreter, which defines the language. Compiled code leaves to it whatever is rare, errors included.

use std::cell::{Cell, RefCell};
use std::io::Write;

use rvjit::Context;

use crate::bytecode::{Function, Instruction, Op, Program, Register, Result};
use crate::heap::{self, ARRAY, CLOSURE, Heap, TEXT, Value};
use crate::jit::{self, Jit};

const MOST_CALLS: usize = 20_000;
const MOST_ELEMENTS: f64 = 1e8;
const MOST_SHOWN_LEVELS: usize = 8;

/// Compiled code reaches its fields through the pinned register.
pub type Machine = Context<State>;

#[repr(C)]
pub struct State {
    pub heap: Heap,
    pub globals: Box<[Cell<Value>]>,
    pub jit: Option<Jit>,
    /// The registers of the interpreted calls, and the operands of what they are doing.
    pub stack: RefCell<Vec<Value>>,
    calls: Cell<usize>,
}

pub fn run(program: Program, jit: Option<Jit>) -> Result<()> {
    let globals = vec![Cell::new(0); program.globals].into();
    let machine =
        Machine::new(State { heap: Heap::default(), globals, jit, stack: RefCell::default(), calls: Cell::new(0) });
    resume(&machine, program.main, 0, &[]).map(drop)
}

/// Collects garbage unless there is room for an object of `len` values.
pub fn reserve(machine: &Machine, len: usize) {
    if !machine.heap.has_room(len) {
        machine.heap.collect(len, |forward| {
            let update = |values: &mut [Value]| values.iter_mut().for_each(|value| *value = forward(*value));
            update(&mut machine.stack.borrow_mut());
            machine.visit_roots(update);
            machine.globals.iter().for_each(|global| global.set(forward(global.get())));
        });
    }
}

pub fn function_of(closure: Value) -> &'static Function {
    // SAFETY: a closure starts with the address of a function, and functions are never freed.
    unsafe { &*(heap::fields(closure)[0].get() as *const Function) }
}

/// Calls a closure with as many arguments as it takes.
pub fn call(machine: &Machine, closure: Value, arguments: &[Value]) -> Result<Value> {
    let function = function_of(closure);
    jit::call(machine, function, closure, arguments).unwrap_or_else(|| {
        let captures = heap::fields(closure)[1..].iter().map(Cell::get);
        resume(machine, function, 0, &Vec::from_iter(arguments.iter().copied().chain(captures)))
    })
}

/// Runs the rest of a call from instruction `at`, given the values of the registers that are live there.
pub fn resume(machine: &Machine, function: &'static Function, at: usize, live: &[Value]) -> Result<Value> {
    let frame = Frame { machine, function, base: machine.stack.borrow().len() };
    machine.stack.borrow_mut().resize(frame.base + function.mixed.len(), 0);
    function.code[at].live.iter().zip(live).for_each(|(&register, &value)| frame.set(register, value));
    let outer = machine.calls.replace(machine.calls.get() + 1);
    let outcome = if outer < MOST_CALLS { frame.run(at) } else { Err(overflow(function)) };
    machine.calls.set(outer);
    machine.stack.borrow_mut().truncate(frame.base);
    outcome
}

pub fn overflow(function: &Function) -> String {
    format!("{}: stack overflow", function.code[0].line)
}

struct Frame<'a> {
    machine: &'a Machine,
    function: &'static Function,
    base: usize,
}

impl Frame<'_> {
    fn get(&self, register: Register) -> Value {
        self.machine.stack.borrow()[self.base + register]
    }

    fn set(&self, register: Register, value: Value) {
        self.function.mixed[register].update(|mixed| mixed || value >= ARRAY);
        self.machine.stack.borrow_mut()[self.base + register] = value;
    }

    fn run(&self, mut at: usize) -> Result<Value> {
        loop {
            let instruction = &self.function.code[at];
            let operand = || self.get(instruction.operands[0]);
            at = match instruction.op {
                Op::Return => return Ok(operand()),
                Op::Jump(target) if target <= at => {
                    let live = self.function.code[target].live.iter().map(|&register| self.get(register));
                    match jit::enter_loop(self.machine, self.function, target, live) {
                        Some(outcome) => return outcome,
                        None => target,
                    }
                }
                Op::Jump(target) => target,
                Op::JumpUnless(target) if !is_true(operand()) => target,
                Op::JumpUnless(_) => at + 1,
                Op::Map { index, element, end } => {
                    for position in 0..heap::fields(operand()).len() {
                        self.set(index, (position as f64).to_bits());
                        self.function.code[at + 1..end].iter().try_for_each(|step| self.step(step))?;
                        heap::fields(operand())[position].set(self.get(element));
                    }
                    self.function.heat.update(|heat| heat.saturating_add(heap::fields(operand()).len() as u32));
                    end
                }
                _ => self.step(instruction).map(|()| at + 1)?,
            };
        }
    }

    fn step(&self, instruction: &Instruction) -> Result<()> {
        let operands: Vec<Value> = instruction.operands.iter().map(|&register| self.get(register)).collect();
        let value = evaluate(self.machine, instruction, &operands)?;
        instruction.result.into_iter().for_each(|register| self.set(register, value));
        Ok(())
    }
}

/// Only zero is false.
fn is_true(value: Value) -> bool {
    value << 1 != 0
}

/// Does an instruction that goes on to the next.
pub fn evaluate(machine: &Machine, instruction: &Instruction, operands: &[Value]) -> Result<Value> {
    let fail = |message: &str| format!("{}: {message}", instruction.line);
    let number = |index: usize| heap::number(operands[index]).ok_or_else(|| fail("expected a number"));
    let is = |tag: Value, index: usize| heap::tag(operands[index]) == tag;
    let elements = |of_text: bool| {
        (is(ARRAY, 0) || of_text && is(TEXT, 0))
            .then(|| heap::fields(operands[0]))
            .ok_or_else(|| fail("expected an array"))
    };
    let element = |of_text: bool| {
        let (elements, index) = (elements(of_text)?, number(1)?);
        elements.get(index as usize).filter(|_| index > -1.0).ok_or_else(|| fail("index out of range"))
    };
    let result = match &instruction.op {
        Op::Copy => return Ok(operands[0]),
        Op::Get => return Ok(element(true)?.get()),
        Op::Global(index) => return Ok(machine.globals[*index].get()),
        Op::Text(text) => return Ok(new_text(machine, text)),
        Op::Add if is(TEXT, 0) || is(TEXT, 1) => {
            return Ok(new_text(machine, &(show(operands[0], 0) + &show(operands[1], 0))));
        }
        Op::List => return Ok(new_object(machine, ARRAY, operands.len(), operands)),
        Op::Fill if (0.0..=MOST_ELEMENTS).contains(&number(0)?) => {
            return Ok(new_object(machine, ARRAY, number(0)? as usize, &operands[1..]));
        }
        Op::Fill => return Err(fail("array length out of range")),
        Op::Closure(function) => {
            jit::introduce(machine, function);
            let fields = [&[std::ptr::from_ref(*function) as Value], operands].concat();
            return Ok(new_object(machine, CLOSURE, fields.len(), &fields));
        }
        Op::Call if !is(CLOSURE, 0) => return Err(fail("expected a function")),
        Op::Call if function_of(operands[0]).params != operands.len() - 1 => {
            return Err(fail("wrong number of arguments"));
        }
        Op::Call => return call(machine, operands[0], &operands[1..]),
        Op::Number(number) => *number,
        Op::Add => number(0)? + number(1)?,
        Op::Subtract => number(0)? - number(1)?,
        Op::Multiply => number(0)? * number(1)?,
        Op::Divide => number(0)? / number(1)?,
        Op::Remainder => number(0)? - (number(0)? / number(1)?).floor() * number(1)?,
        Op::Less => (number(0)? < number(1)?).into(),
        Op::AtMost => (number(0)? <= number(1)?).into(),
        Op::Equal if is(TEXT, 0) && is(TEXT, 1) => (heap::fields(operands[0]) == heap::fields(operands[1])).into(),
        Op::Equal => heap::number(operands[0])
            .map_or(operands[0] == operands[1], |x| heap::number(operands[1]) == Some(x))
            .into(),
        Op::Not => (!is_true(operands[0])).into(),
        Op::Sqrt => number(0)?.sqrt(),
        Op::Floor => number(0)?.floor(),
        Op::Len => elements(true)?.len() as f64,
        Op::Set => return element(false).map(|element| element.replace(operands[2])),
        Op::Define(index) => return Ok(machine.globals[*index].replace(operands[0])),
        Op::Print => {
            let line = Vec::from_iter(operands.iter().map(|&value| show(value, 0))).join(" ");
            writeln!(std::io::stdout(), "{line}").map(|()| 0.0).map_err(|cause| fail(&cause.to_string()))?
        }
        Op::Jump(_) | Op::JumpUnless(_) | Op::Return | Op::Map { .. } => unreachable!("the frame does these"),
    };
    Ok(result.to_bits())
}

/// An object of `len` values, which repeat `values`.
fn new_object(machine: &Machine, tag: Value, len: usize, values: &[Value]) -> Value {
    let base = machine.stack.borrow().len();
    machine.stack.borrow_mut().extend(values);
    reserve(machine, len);
    match &machine.stack.borrow_mut().split_off(base)[..] {
        &[only] => machine.heap.allocate(tag, std::iter::repeat_n(only, len)),
        moved => machine.heap.allocate(tag, moved.iter().copied()),
    }
}

fn new_text(machine: &Machine, text: &str) -> Value {
    let codes = Vec::from_iter(text.chars().map(|character| f64::from(character as u32).to_bits()));
    new_object(machine, TEXT, codes.len(), &codes)
}

fn show(value: Value, level: usize) -> String {
    let fields = || heap::fields(value).iter().map(Cell::get);
    match heap::tag(value) {
        ARRAY if level == MOST_SHOWN_LEVELS => "[...]".into(),
        ARRAY => format!("[{}]", Vec::from_iter(fields().map(|field| show(field, level + 1))).join(", ")),
        TEXT => fields().filter_map(|code| char::from_u32(f64::from_bits(code) as u32)).collect(),
        CLOSURE => "fn".into(),
        _ => f64::from_bits(value).to_string(),
    }
}
