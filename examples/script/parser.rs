//! Text to bytecode, in one pass.

use std::cell::Cell;

use crate::bytecode::{Function, Instruction, MOST_PARAMS, Op, Program, Register, Result};

const MOST_NESTING: usize = 200;
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] = [&["||"], &["&&"], &["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

/// A function being parsed.
#[derive(Default)]
struct Open<'a> {
    function: Function,
    /// The registers in use: variables, and intermediate results, which have no name.
    scope: Vec<(&'a str, Register)>,
    /// Each variable that it captures, with its register here and in the function around it.
    captured: Vec<(&'a str, Register, Register)>,
}

#[derive(Default)]
struct Parser<'a> {
    /// Last first, each with its line.
    tokens: Vec<(&'a str, usize)>,
    line: usize,
    open: Vec<Open<'a>>,
    /// Each name, and the line of its first use until it is defined.
    globals: Vec<(&'a str, Option<usize>)>,
    nesting: usize,
}

pub fn parse(text: &str) -> Result<Program> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).zip(1..);
    let mut tokens: Vec<_> = lines.flat_map(|(text, line)| tokenise(text).map(move |token| (token, line))).collect();
    tokens.reverse();
    let mut parser = Parser { tokens, open: vec![Open::default()], ..Parser::default() };
    while !parser.peek().is_empty() {
        parser.statement()?;
    }
    match parser.globals.iter().find_map(|&(name, line)| Some((name, line?))) {
        Some((name, line)) => Err(format!("{line}: `{name}` is not defined")),
        None => Ok(Program { main: parser.close().0, globals: parser.globals.len() }),
    }
}

fn tokenise(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let run = |keeps: fn(char) -> bool| rest.find(|next| !keeps(next)).unwrap_or(rest.len());
        let len = match rest.chars().next().filter(|&first| first != '#')? {
            '"' => rest[1..].find('"').map_or(1, |end| end + 2),
            '0'..='9' => run(|next| next.is_ascii_digit() || next == '.').min(rest.find("..").unwrap_or(usize::MAX)),
            first if first.is_alphabetic() || first == '_' => run(|next| next.is_alphanumeric() || next == '_'),
            _ if ["==", "!=", "<=", ">=", "&&", "||", ".."].iter().any(|pair| rest.starts_with(pair)) => 2,
            first => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(len);
        Some(token)
    })
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.last().map_or("", |token| token.0)
    }

    fn next(&mut self) -> &'a str {
        self.tokens.pop().inspect(|token| self.line = token.1).map_or("", |token| token.0)
    }

    fn accept(&mut self, wanted: &str) -> bool {
        self.peek() == wanted && self.next() == wanted
    }

    fn fail<T>(&self, message: impl std::fmt::Display) -> Result<T> {
        Err(format!("{}: {}", self.line, message.to_string().replace(char::is_control, "\u{fffd}")))
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        match self.next() {
            found if found == wanted => Ok(()),
            found => self.fail(format!("expected `{wanted}`, found `{found}`")),
        }
    }

    fn name(&mut self) -> Result<&'a str> {
        match self.next() {
            name if name.starts_with(|first: char| first.is_alphabetic() || first == '_') => Ok(name),
            found => self.fail(format!("expected a name, found `{found}`")),
        }
    }

    /// Items separated by commas, up to `end`.
    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            items.push(item(self)?);
            if self.peek() != end {
                self.expect(",")?;
            }
        }
        Ok(items)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.nesting += 1;
        let outcome = if self.nesting > MOST_NESTING { self.fail("nested too deeply") } else { parse(self) };
        self.nesting -= 1;
        outcome
    }

    fn current(&mut self) -> &mut Open<'a> {
        self.open.last_mut().expect("the main function stays open")
    }

    fn here(&mut self) -> usize {
        self.current().function.code.len()
    }

    /// Adds an instruction, which uses up the intermediate results among its operands.
    fn emit(&mut self, op: Op, operands: &[Register], result: Option<Register>) -> usize {
        let (line, Open { function, scope, .. }) = (self.line, self.current());
        let live = scope.iter().map(|entry| entry.1).collect();
        scope.retain(|(name, register)| !name.is_empty() || !operands.contains(register));
        function.code.push(Instruction { op, operands: operands.into(), result, live, line });
        function.code.len() - 1
    }

    fn value(&mut self, op: Op, operands: &[Register]) -> Register {
        self.bind("", op, operands)
    }

    fn bind(&mut self, name: &'a str, op: Op, operands: &[Register]) -> Register {
        let result = self.current().new_register();
        self.emit(op, operands, Some(result));
        self.current().scope.push((name, result));
        result
    }

    /// Makes the jump at `from` lead here.
    fn land(&mut self, from: usize) {
        let here = self.here();
        if let Op::Jump(target) | Op::JumpUnless(target) = &mut self.current().function.code[from].op {
            *target = here;
        }
    }

    fn global(&mut self, name: &'a str) -> usize {
        self.globals.iter().position(|global| global.0 == name).unwrap_or_else(|| {
            self.globals.push((name, Some(self.line)));
            self.globals.len() - 1
        })
    }

    /// A variable as the function at `level` sees it, capturing it if need be.
    fn variable(&mut self, level: usize, name: &'a str) -> Option<Register> {
        let Open { scope, captured, .. } = &self.open[level];
        let known = scope
            .iter()
            .rev()
            .copied()
            .chain(captured.iter().map(|entry| (entry.0, entry.1)))
            .find(|entry| entry.0 == name);
        known.map(|entry| entry.1).or_else(|| {
            let outer = self.variable(level.checked_sub(1)?, name)?;
            let own = self.open[level].new_register();
            self.open[level].captured.push((name, own, outer));
            Some(own)
        })
    }

    /// Ends the current function. Gives it, and the registers around it that it captures.
    fn close(&mut self) -> (&'static Function, Vec<Register>) {
        let zero = self.value(Op::Number(0.0), &[]);
        self.emit(Op::Return, &[zero], None);
        let Open { mut function, captured, .. } = self.open.pop().expect("a function is open");
        function.captures = captured.iter().map(|entry| entry.1).collect();
        function.code.iter_mut().for_each(|instruction| instruction.live.extend(&function.captures));
        (Box::leak(Box::new(function)), captured.iter().map(|entry| entry.2).collect())
    }

    fn block(&mut self) -> Result<()> {
        let outside = self.current().scope.len();
        self.expect("{")?;
        while !self.accept("}") {
            self.nested(Self::statement)?;
        }
        self.current().scope.truncate(outside);
        Ok(())
    }

    fn statement(&mut self) -> Result<()> {
        if self.accept("let") {
            let name = self.name()?;
            let value = self.expect("=").and_then(|()| self.expression())?;
            self.bind(name, Op::Copy, &[value]);
        } else if self.accept("fn") {
            let global = self.name().map(|name| self.global(name))?;
            let closure = self.closure()?;
            self.emit(Op::Define(global), &[closure], None);
            self.globals[global].1 = None;
        } else if self.accept("return") {
            let value = self.expression()?;
            self.emit(Op::Return, &[value], None);
        } else if self.accept("if") {
            self.choice()?;
        } else if self.accept("while") {
            let start = self.here();
            let condition = self.expression()?;
            self.repeat(start, condition, None)?;
        } else if self.accept("for") {
            self.count()?;
        } else if !self.accept(";") {
            self.assignment()?;
        }
        Ok(())
    }

    fn choice(&mut self) -> Result<()> {
        let condition = self.expression()?;
        let mut skip = self.emit(Op::JumpUnless(0), &[condition], None);
        self.block()?;
        if self.accept("else") {
            let past = self.emit(Op::Jump(0), &[], None);
            self.land(std::mem::replace(&mut skip, past));
            if self.accept("if") { self.nested(Self::choice) } else { self.block() }?;
        }
        self.land(skip);
        Ok(())
    }

    /// `for name in first..end { }`
    fn count(&mut self) -> Result<()> {
        let (outside, name) = (self.current().scope.len(), self.name()?);
        let first = self.expect("in").and_then(|()| self.expression())?;
        let end = self.expect("..").and_then(|()| self.expression())?;
        let (end, counter) = (self.bind("..", Op::Copy, &[end]), self.bind(name, Op::Copy, &[first]));
        let start = self.here();
        let condition = self.value(Op::Less, &[counter, end]);
        self.repeat(start, condition, Some(counter))?;
        self.current().scope.truncate(outside);
        Ok(())
    }

    fn repeat(&mut self, start: usize, condition: Register, counter: Option<Register>) -> Result<()> {
        let exit = self.emit(Op::JumpUnless(0), &[condition], None);
        self.block()?;
        if let Some(counter) = counter {
            let one = self.value(Op::Number(1.0), &[]);
            self.emit(Op::Add, &[counter, one], Some(counter));
        }
        self.emit(Op::Jump(start), &[], None);
        self.land(exit);
        Ok(())
    }

    /// An expression, perhaps followed by `=` and another.
    fn assignment(&mut self) -> Result<()> {
        let (start, outside) = (self.here(), self.current().scope.len());
        let place = self.expression()?;
        if self.accept("=") {
            let Open { function, scope, .. } = self.current();
            // What was parsed as reading an element becomes writing it.
            if function.code.len() > start
                && let Some(get) = function.code.pop_if(|last| matches!(last.op, Op::Get) && last.result == Some(place))
            {
                scope.truncate(outside);
                scope.extend(get.live[outside..].iter().map(|&register| ("", register)));
                let value = self.expression()?;
                self.emit(Op::Set, &[get.operands[0], get.operands[1], value], None);
            } else if scope[..outside].iter().any(|entry| entry.1 == place) {
                let value = self.expression()?;
                self.emit(Op::Copy, &[value], Some(place));
            } else {
                return self.fail("only an element or a function's own variable can be assigned");
            }
        }
        self.current().scope.truncate(outside);
        Ok(())
    }

    fn expression(&mut self) -> Result<Register> {
        self.nested(|parser| parser.binary(0))
    }

    fn binary(&mut self, level: usize) -> Result<Register> {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut x = self.binary(level + 1)?;
        while operators.contains(&self.peek()) {
            x = match self.next() {
                lazy @ ("&&" | "||") => self.short_circuit(x, lazy == "||", level)?,
                operator => self.binary(level + 1).map(|y| self.operation(operator, x, y))?,
            };
        }
        Ok(x)
    }

    fn operation(&mut self, operator: &str, x: Register, y: Register) -> Register {
        let (op, operands) = match operator {
            "+" => (Op::Add, [x, y]),
            "-" => (Op::Subtract, [x, y]),
            "*" => (Op::Multiply, [x, y]),
            "/" => (Op::Divide, [x, y]),
            "%" => (Op::Remainder, [x, y]),
            "<" => (Op::Less, [x, y]),
            ">" => (Op::Less, [y, x]),
            "<=" => (Op::AtMost, [x, y]),
            ">=" => (Op::AtMost, [y, x]),
            _ => (Op::Equal, [x, y]),
        };
        let result = self.value(op, &operands);
        if operator == "!=" { self.value(Op::Not, &[result]) } else { result }
    }

    fn short_circuit(&mut self, x: Register, settled_by_truth: bool, level: usize) -> Result<Register> {
        let result = self.value(Op::Copy, &[x]);
        let test = self.value(if settled_by_truth { Op::Not } else { Op::Copy }, &[result]);
        self.current().scope.push(("", result));
        let skip = self.emit(Op::JumpUnless(0), &[test], None);
        let y = self.binary(level + 1)?;
        self.emit(Op::Copy, &[y], Some(result));
        self.land(skip);
        Ok(result)
    }

    fn unary(&mut self) -> Result<Register> {
        if self.accept("-") {
            let (zero, x) = (self.value(Op::Number(0.0), &[]), self.nested(Self::unary)?);
            return Ok(self.value(Op::Subtract, &[zero, x]));
        }
        if self.accept("!") {
            return self.nested(Self::unary).map(|x| self.value(Op::Not, &[x]));
        }
        let mut x = self.primary()?;
        loop {
            x = if self.accept("(") {
                let arguments = self.list(")", Self::expression)?;
                self.value(Op::Call, &[&[x], &arguments[..]].concat())
            } else if self.accept("[") {
                let index = self.expression()?;
                self.expect("]").map(|()| self.value(Op::Get, &[x, index]))?
            } else {
                return Ok(x);
            };
        }
    }

    fn primary(&mut self) -> Result<Register> {
        let (op, arity) = match self.next() {
            "(" => return self.expression().and_then(|x| self.expect(")").map(|()| x)),
            "[" => return self.list("]", Self::expression).map(|elements| self.value(Op::List, &elements)),
            "fn" => return self.closure(),
            "parallel" => return self.map(),
            "print" => (Op::Print, None),
            "sqrt" => (Op::Sqrt, Some(1)),
            "floor" => (Op::Floor, Some(1)),
            "len" => (Op::Len, Some(1)),
            "array" => (Op::Fill, Some(2)),
            token => return self.atom(token),
        };
        let arguments = self.expect("(").and_then(|()| self.list(")", Self::expression))?;
        match arity {
            Some(arity) if arity != arguments.len() => self.fail(format!("expected {arity} arguments")),
            _ => Ok(self.value(op, &arguments)),
        }
    }

    fn atom(&mut self, token: &'a str) -> Result<Register> {
        let op = match token.chars().next() {
            Some('"') if token.len() > 1 => Op::Text(token[1..token.len() - 1].into()),
            Some('0'..='9') => Op::Number(token.parse().or_else(|_| self.fail(format!("`{token}` is no number")))?),
            Some(first) if first.is_alphabetic() || first == '_' => match self.variable(self.open.len() - 1, token) {
                Some(register) => return Ok(register),
                None => Op::Global(self.global(token)),
            },
            _ => return self.fail(format!("expected a value, found `{token}`")),
        };
        Ok(self.value(op, &[]))
    }

    fn closure(&mut self) -> Result<Register> {
        let params = self.expect("(").and_then(|()| self.list(")", Self::name))?;
        if params.len() > MOST_PARAMS {
            return self.fail(format!("a function takes at most {MOST_PARAMS} parameters"));
        }
        let mut open = Open::default();
        open.function.params = params.len();
        open.scope = params.into_iter().map(|name| (name, open.new_register())).collect();
        self.open.push(open);
        self.block()?;
        let (function, captured) = self.close();
        Ok(self.value(Op::Closure(function), &captured))
    }

    /// `parallel name in count: element`
    fn map(&mut self) -> Result<Register> {
        let name = self.name()?;
        let count = self.expect("in").and_then(|()| self.expression())?;
        let zero = self.expect(":").map(|()| self.value(Op::Number(0.0), &[]))?;
        let array = self.value(Op::Fill, &[count, zero]);
        let (outside, start, index) =
            (self.current().scope.len(), self.emit(Op::Return, &[], None), self.current().new_register());
        self.current().scope.push((name, index));
        let element = self.expression()?;
        let (end, Open { function, scope, .. }) = (self.here(), self.current());
        scope.truncate(outside);
        (function.code[start].op, function.code[start].operands) = (Op::Map { index, element, end }, vec![array]);
        use Op::*;
        let has_effect = |op: &Op| matches!(op, Text(_) | Print | List | Fill | Closure(_) | Call | JumpUnless(_));
        if function.code[start..].iter().any(|instruction| has_effect(&instruction.op)) {
            return self.fail("a parallel loop may only compute with numbers and read arrays");
        }
        Ok(array)
    }
}

impl Open<'_> {
    fn new_register(&mut self) -> Register {
        self.function.mixed.push(Cell::new(false));
        self.function.mixed.len() - 1
    }
}
