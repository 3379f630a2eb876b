//! Random nests of counted loops, with the few uses of their counters that let the loop passes replace them.
//!
//! Counters may wrap, overshoot their bounds or never start. Every flag is a guess, which the interpreter corrects.

use std::fmt::Write;

use fastrand::Rng;
use rvjit::internals::ir::Module;

use super::interpret::{ENTRY, HOST};

/// The size of the array that the loops walk, from its middle.
const BYTES: usize = 4608;

#[derive(Clone)]
struct Counter {
    ty: &'static str,
    /// Its value in this iteration, and in the next.
    names: [String; 2],
    step: String,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    text: String,
    names: usize,
    /// The label of the current block.
    block: String,
    /// The values of counters that dominate the end of the text.
    scope: Vec<(&'static str, String)>,
    /// How often a flag is set, in quarters.
    boldness: u8,
}

pub fn module(rng: &mut Rng) -> Module {
    let bytes: String = (0..BYTES).map(|_| format!("\\{:02X}", rng.u8(..))).collect();
    let boldness = rng.u8(2..5);
    let mut generator =
        Generator { rng, text: String::new(), names: 0, block: "start".into(), scope: vec![], boldness };
    (0..generator.rng.u8(1..3)).for_each(|_| generator.nest(0));
    let source = format!(
        "@array = internal global [{BYTES} x i8] c\"{bytes}\", align 8
        @totals = internal global [2 x i64] zeroinitializer
        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
        declare i64 @{HOST}(i64)
        define i64 @{ENTRY}(ptr noalias %input) {{
        start:
          %sum = alloca i64
          store i64 0, ptr %sum
          %middle = getelementptr i8, ptr @array, i64 {}
          {}
          call void @llvm.memcpy.p0.p0.i64(ptr %input, ptr getelementptr (i8, ptr @array, i64 {}), i64 512, i1 false)
          %last = load i64, ptr %sum
          %total = load i64, ptr @totals
          %result = add i64 %last, %total
          ret i64 %result
        }}",
        BYTES / 2,
        generator.text,
        BYTES / 2 - 128
    );
    rvjit::internals::text::read(source.as_bytes()).unwrap_or_else(|error| panic!("{error} in\n{source}"))
}

impl Generator<'_> {
    fn choose<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn value(&mut self, operation: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {operation}"));
        name
    }

    fn label(&mut self, label: &str) {
        self.line(format!("{label}:"));
        self.block = label.into();
    }

    fn flag(&mut self, flag: &'static str) -> &'static str {
        if self.rng.u8(..4) < self.boldness { flag } else { "" }
    }

    fn arithmetic(&mut self, op: &str, ty: &str, x: &str, y: &str) -> String {
        match ty {
            "ptr" => format!("getelementptr i8, ptr {x}, i64 {y}"),
            _ => format!("{op} {} {} {ty} {x}, {y}", self.flag("nuw"), self.flag("nsw")),
        }
    }

    fn apply(&mut self, op: &str, ty: &str, x: &str, y: &str) -> String {
        let operation = self.arithmetic(op, ty, x, y);
        self.value(operation)
    }

    fn resize(&mut self, from: &str, value: &str, to: &str) -> String {
        let bits = |ty: &str| ty[1..].parse::<u32>().unwrap();
        let op = match () {
            () if from == "ptr" => return self.offset_of(value, to),
            () if from == to => return value.into(),
            () if bits(from) > bits(to) => format!("trunc {}", self.flag("nsw")),
            () if self.rng.bool() => format!("zext {}", self.flag("nneg")),
            () => "sext".into(),
        };
        self.value(format!("{op} {from} {value} to {to}"))
    }

    /// How far a pointer is from the middle of the array.
    fn offset_of(&mut self, pointer: &str, ty: &str) -> String {
        let [pointer, middle] = [pointer, "%middle"].map(|name| self.value(format!("ptrtoint ptr {name} to i64")));
        let offset = self.value(format!("sub i64 {pointer}, {middle}"));
        self.resize("i64", &offset, ty)
    }

    /// A small number: a constant, an input or an outer counter.
    fn small(&mut self, ty: &'static str) -> String {
        match self.rng.u8(..6) {
            0 if !self.scope.is_empty() => {
                let (from, value) = self.choose(&self.scope.clone());
                self.resize(from, &value, ty)
            }
            0..3 => {
                let (offset, bias) = (4 * self.rng.u8(..64), self.choose(&["0", "0", "-3"]));
                let address = self.value(format!("getelementptr i8, ptr %input, i64 {offset}"));
                let input = self.value(format!("load i32, ptr {address}"));
                let input = self.value(format!("urem i32 {input}, 13"));
                let input = self.apply("add", "i32", &input, bias);
                self.resize("i32", &input, ty)
            }
            _ => self.choose(&[0, 0, 0, 1, 2, 4, 7, 12, 40, -1]).to_string(),
        }
    }

    /// A counter and its first value.
    fn counter(&mut self) -> (Counter, String) {
        let ty = self.choose(&["i8", "i32", "i32", "i32", "i64", "i64", "ptr"]);
        let integer = if ty == "ptr" { "i64" } else { ty };
        let mut first = self.small(integer);
        if ty == "ptr" {
            first = self.apply("add", ty, "%middle", &first);
        } else if ty == "i8" && self.rng.bool() {
            let near_the_edge = self.choose(&["120", "-8", "-126"]);
            first = self.apply("add", ty, &first, near_the_edge);
        }
        let step = if self.one_in(10) {
            self.small(integer)
        } else {
            self.choose(&[1, 1, 1, 1, -1, -1, 2, 3, -2, 4]).to_string()
        };
        (Counter { ty, names: [(); 2].map(|()| format!("%{}", self.name())), step }, first)
    }

    /// The relation under which a loop goes on, and its bound.
    fn bound(&mut self, counter: &Counter, first: &str) -> (&'static str, String) {
        let integer = if counter.ty == "ptr" { "i64" } else { counter.ty };
        let relations = match counter.step.starts_with('-') {
            false => ["ne", "slt", "slt", "ult", "ult", "sle", "ule"],
            true => ["ne", "sgt", "sgt", "ugt", "ugt", "sge", "uge"],
        };
        let (relation, mut bound) = (self.choose(&relations), self.small(integer));
        if counter.ty == "ptr" || self.rng.bool() {
            let length = self.apply("mul", integer, &bound, &counter.step);
            bound = self.apply("add", counter.ty, first, &length);
        } else if counter.ty == "i64" && self.one_in(6) {
            // Scaled to bytes, this bound wraps around to a near one. Only another exit ends such a loop.
            bound = self.apply("add", "i64", &bound, &(1_i64 << 62).to_string());
        }
        (relation, bound)
    }

    fn test(&mut self, ty: &str, moving: &str, (relation, bound): &(&str, String), [stay, leave]: [&str; 2]) {
        let sign = if self.one_in(3) { "samesign" } else { "" };
        let inverses = [["ne", "eq"], ["slt", "sge"], ["sle", "sgt"], ["ult", "uge"], ["ule", "ugt"]];
        let pair = inverses.iter().find(|pair| pair.contains(relation)).unwrap();
        let inverse = pair[usize::from(pair[0] == *relation)];
        let (relation, then, otherwise) = self.choose(&[(*relation, stay, leave), (inverse, leave, stay)]);
        let holds = self.value(format!("icmp {sign} {relation} {ty} {moving}, {bound}"));
        self.line(format!("br i1 {holds}, label %{then}, label %{otherwise}"));
    }

    fn nest(&mut self, depth: u32) {
        let (counters, firsts): (Vec<_>, Vec<_>) = (0..self.choose(&[1, 1, 2, 3])).map(|_| self.counter()).unzip();
        let (main, bound) = (&counters[0], self.bound(&counters[0], &firsts[0]));
        let [header, top, latch, exit] = [(); 4].map(|()| self.name());
        let (at_top, guarded, outer) = (self.one_in(3), self.rng.bool(), self.scope.len());
        let (before, mut results) = (self.block.clone(), vec![]);
        if guarded {
            self.test(main.ty, &firsts[0], &bound, [&header, &exit]);
            results.push(format!("[{}, %{before}]", firsts[0]));
        } else {
            self.line(format!("br label %{header}"));
        }
        self.label(&header);
        for (Counter { ty, names: [old, new], .. }, first) in counters.iter().zip(&firsts) {
            self.line(format!("{old} = phi {ty} [{first}, %{before}], [{new}, %{latch}]"));
            self.scope.push((ty, old.clone()));
        }
        if at_top {
            self.test(main.ty, &main.names[0], &bound, [&top, &exit]);
            results.push(format!("[{}, %{header}]", main.names[0]));
            self.label(&top);
        }
        self.statements(depth, outer, &exit, (&main.names[0], &mut results));
        for Counter { ty, names: [old, new], step } in &counters {
            let increment = self.arithmetic("add", ty, old, step);
            self.line(format!("{new} = {increment}"));
            self.scope.push((ty, new.clone()));
        }
        if self.rng.bool() {
            self.statements(depth, outer, &exit, (&main.names[0], &mut results));
        }
        self.line(format!("br label %{latch}"));
        self.label(&latch);
        if at_top {
            self.line(format!("br label %{header}"));
        } else {
            let [tested, result] = [(); 2].map(|()| &main.names[usize::from(!self.one_in(4))]);
            self.test(main.ty, tested, &bound, [&header, &exit]);
            results.push(format!("[{result}, %{latch}]"));
        }
        self.label(&exit);
        self.scope.truncate(if guarded || self.rng.bool() { outer } else { outer + counters.len() });
        if self.one_in(4) {
            let result = self.value(format!("phi {} {}", main.ty, results.join(", ")));
            self.mix(main.ty, &result);
        }
    }

    /// Part of a loop's body. An early `exit` adds `result` to the `results` of the loop.
    fn statements(&mut self, depth: u32, outer: usize, exit: &str, (result, results): (&str, &mut Vec<String>)) {
        for _ in 0..self.choose(&[1, 1, 2, 3]) {
            match self.rng.u8(..16) {
                0..2 if depth < 2 => self.nest(depth + 1),
                2..5 => {
                    let ([rest, join], leaves) = ([(); 2].map(|()| self.name()), self.rng.bool());
                    let sum = self.value("load i64, ptr %sum".into());
                    let sum = self.value(format!("urem i64 {sum}, 7"));
                    let rare = self.value(format!("icmp eq i64 {sum}, 3"));
                    self.line(format!("br i1 {rare}, label %{}, label %{rest}", if leaves { exit } else { &join }));
                    results.extend(leaves.then(|| format!("[{result}, %{}]", self.block)));
                    self.label(&rest);
                    self.access(outer);
                    self.line(format!("br label %{join}"));
                    self.label(&join);
                }
                5 if self.rng.bool() => {
                    let (ty, value) = self.choose(&self.scope.clone());
                    let value = self.resize(ty, &value, "i64");
                    let value = self.value(format!("call i64 @{HOST}(i64 {value})"));
                    self.mix("i64", &value);
                }
                6..8 => self.accumulate(),
                _ => self.access(outer),
            }
        }
    }

    /// Adds to a word at a fixed address, which other accesses may overlap.
    fn accumulate(&mut self) {
        let (address, ty) =
            (self.choose(&["@totals", "@totals", "%middle", "%input"]), self.choose(&["i64", "i64", "i32"]));
        let (total, (from, counter)) =
            (self.value(format!("load {ty}, ptr {address}")), self.choose(&self.scope.clone()));
        let counter = self.resize(from, &counter, ty);
        let total = self.apply("add", ty, &total, &counter);
        self.line(format!("store {ty} {total}, ptr {address}"));
    }

    /// A load or store that a counter indexes: one from place `first` of the scope on.
    fn access(&mut self, first: usize) {
        let (ty, mut index) = self.scope[self.rng.usize(first..self.scope.len())].clone();
        let element = self.choose(&["i8", "i16", "i32", "i64"]);
        let mut base = "%middle".to_string();
        if ty == "ptr" {
            (base, index) = (index, self.small("i64"));
        } else {
            for _ in 0..self.choose(&[0, 0, 0, 1, 1, 2]) {
                let (op, other) = (self.choose(&["add", "add", "sub", "mul", "or"]), self.small(ty));
                let [x, y] = self.choose(&[[&index, &other], [&other, &index]]);
                index = if op == "or" {
                    self.value(format!("or disjoint {ty} {x}, {y}"))
                } else {
                    self.apply(op, ty, x, y)
                };
            }
            index = self.resize(ty, &index, "i64");
        }
        let address = self.value(format!("getelementptr {element}, ptr {base}, i64 {index}"));
        if self.one_in(4) {
            let filling = self.choose(&[0, 0, -1, 1]);
            self.line(format!("store {element} {filling}, ptr {address}"));
        } else if self.one_in(4) {
            let sum = self.value("load i64, ptr %sum".into());
            let sum = self.resize("i64", &sum, element);
            self.line(format!("store {element} {sum}, ptr {address}"));
        } else {
            let loaded = self.value(format!("load {element}, ptr {address}"));
            self.mix(element, &loaded);
        }
    }

    fn mix(&mut self, ty: &str, value: &str) {
        let (value, sum) = (self.resize(ty, value, "i64"), self.value("load i64, ptr %sum".into()));
        let sum = self.value(format!("mul i64 {sum}, 33"));
        let sum = self.value(format!("xor i64 {sum}, {value}"));
        self.line(format!("store i64 {sum}, ptr %sum"));
    }
}
