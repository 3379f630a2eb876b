//! Compiles an array expression into one fused, parallel, vectorised loop, and runs it.
//!
//! ```text
//! array_expression [--listing] 'sum(a * b + sqrt(c))'
//! ```
//!
//! A letter is an array of floats. There are numbers, `+ - * /`, brackets, `sqrt(x)`, `abs(x)`, `min(x, y)`,
//! `max(x, y)` and `where(x < y, then, otherwise)`, and `sum`, `least` or `greatest` may enclose it all.

use std::error::Error;
use std::process::ExitCode;

use rvjit::prelude::*;
use rvjit::{Cpu, Options};

type Outcome<T> = Result<T, Box<dyn Error>>;

const LEN: usize = 100_000;
const LETTERS: usize = 26;
const MAX_DEPTH: u32 = 200;

/// Reads an expression and, as it goes, builds the code for one element.
struct Parser<'a> {
    f: &'a Builder,
    text: &'a str,
    rest: &'a str,
    /// The address of each letter's array, and the element's index.
    arrays: &'a [Value],
    index: Value,
    depth: u32,
}

impl Parser<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expected<T>(&self, what: &str) -> Outcome<T> {
        let column = self.text.chars().count() - self.rest.trim_start().chars().count() + 1;
        Err(format!("expected {what} at column {column}").into())
    }

    /// An expression, and the token after it.
    fn before(&mut self, token: &str) -> Outcome<Value> {
        let value = self.sum()?;
        if self.eat(token) { Ok(value) } else { self.expected(&format!("`{token}`")) }
    }

    fn sum(&mut self) -> Outcome<Value> {
        let mut total = self.product()?;
        loop {
            total = match ["+", "-"].into_iter().find(|sign| self.eat(sign)) {
                Some("+") => self.f.add(total, self.product()?),
                Some(_) => self.f.sub(total, self.product()?),
                None => return Ok(total),
            };
        }
    }

    fn product(&mut self) -> Outcome<Value> {
        let mut total = self.factor()?;
        loop {
            total = match ["*", "/"].into_iter().find(|sign| self.eat(sign)) {
                Some("*") => self.f.mul(total, self.factor()?),
                Some(_) => self.f.div(total, self.factor()?),
                None => return Ok(total),
            };
        }
    }

    fn factor(&mut self) -> Outcome<Value> {
        if self.depth == MAX_DEPTH {
            return self.expected("less nesting");
        }
        self.depth += 1;
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(text.len()));
        let value = match word.as_bytes() {
            [] if self.eat("-") => self.f.neg(self.factor()?),
            [] if self.eat("(") => self.before(")")?,
            b"sqrt" | b"abs" | b"min" | b"max" | b"where" => {
                self.rest = rest;
                self.call(word)?
            }
            &[letter @ b'a'..=b'z'] => {
                self.rest = rest;
                self.f.load_at(F32, self.arrays[usize::from(letter - b'a')], self.index)
            }
            _ => {
                let number: f32 = word.parse().or_else(|_| self.expected("a number, a letter or a function"))?;
                self.rest = rest;
                self.f.constant(F32, number)
            }
        };
        self.depth -= 1;
        Ok(value)
    }

    fn call(&mut self, name: &str) -> Outcome<Value> {
        let f = self.f;
        Ok(match name {
            _ if !self.eat("(") => self.expected("`(`")?,
            "sqrt" => f.sqrt(self.before(")")?),
            "abs" => f.abs(self.before(")")?),
            "min" => f.min(self.before(",")?, self.before(")")?),
            "max" => f.max(self.before(",")?, self.before(")")?),
            _ => f.select(f.lt(self.before("<")?, self.before(",")?), self.before(",")?, self.before(")")?),
        })
    }
}

/// Takes a table of arrays, an array for the elements and their length. It gives the reduction, if there is one.
type Kernel = fn(*const *const f32, *mut f32, usize) -> f32;

fn build(engine: &Engine, text: &str) -> Outcome<(FunctionBuilder<Kernel>, bool)> {
    let f = engine.function::<Kernel>("expression");
    let [table, out, len] = f.params();
    let arrays: Vec<_> = (0..LETTERS).map(|letter| f.load_at(Ptr, table, letter)).collect();
    let mut parser = Parser { f: &f, text, rest: text, arrays: &arrays, index: len, depth: 0 };
    let reduction = [("sum", Add), ("least", Min), ("greatest", Max)].into_iter().find(|(name, _)| parser.eat(name));
    let mut error = None;
    let mut element = |index| {
        parser.index = index;
        let value = match reduction {
            Some(_) if parser.eat("(") => parser.before(")"),
            Some(_) => parser.expected("`(`"),
            None => parser.sum(),
        };
        let value =
            value.and_then(|value| if parser.rest.trim().is_empty() { Ok(value) } else { parser.expected("the end") });
        value.map_err(|cause| error = Some(cause)).unwrap_or(index)
    };
    let each = f.parallel_for(0, len);
    match reduction {
        Some((_, reduction)) => f.ret(each.reduce(reduction, |_, index| element(index))),
        None => {
            each.run(|f, index| f.store_at(F32, out, index, element(index)));
            f.ret(0.0);
        }
    }
    error.map_or(Ok((f, reduction.is_some())), Err)
}

fn run() -> Outcome<()> {
    let (options, words): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "--listing");
    let text = if words.is_empty() { "sum(a * b + sqrt(c))".into() } else { words.join(" ") };
    // A machine that cannot run the code still shows what a new board would get.
    let cpu =
        Cpu::detect().map_or_else(|| if options.is_empty() { Ok(Cpu::native()) } else { "rva23u64".parse() }, Ok)?;
    let (f, reduces) = build(&Engine::with_options(Options { cpu, ..Options::default() })?, &text)?;
    if !options.is_empty() {
        print!("{}", f.listing()?);
        return Ok(());
    }
    let kernel = f.compile()?;
    // `a` counts 0, 1, 0, 1 and so on, `b` counts up to 2, `c` up to 3.
    let arrays: Vec<Vec<f32>> =
        (0..LETTERS).map(|letter| (0..LEN).map(|i| (i % (letter + 2)) as f32).collect()).collect();
    let (table, mut out): (Vec<_>, _) = (arrays.iter().map(|array| array.as_ptr()).collect(), vec![0.0; LEN]);
    // SAFETY: there is an array for every letter, and each has `LEN` elements, as `out` has.
    let result = unsafe { kernel.call(table.as_ptr(), out.as_mut_ptr(), LEN) };
    if reduces {
        println!("{text} = {result}");
    } else {
        println!("{text} = {:?} and {} more", &out[..8], LEN - 8);
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
