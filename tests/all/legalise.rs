//! Every operation on every kind of type, with operands at the edges, against `llc`'s build of the same program.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Finish, Folder, program, rvjit};

/// Calls a case for each pair of a type's samples, and prints a hash of all that it stores.
const DRIVER: &str = r#"
@format = private constant [9 x i8] c"%s %llx\0A\00"
@out = global [16 x i64] zeroinitializer, align 64
declare i32 @printf(ptr, ...)

define void @run(ptr %name, ptr %case, i64 %count) noinline {
entry:
  %total = mul i64 %count, %count
  br label %pair
pair:
  %n = phi i64 [ 0, %entry ], [ %n.next, %stored ]
  %seed = phi i64 [ 0, %entry ], [ %hash.next, %stored ]
  %i = udiv i64 %n, %count
  %j = urem i64 %n, %count
  %sum = add i64 %i, %j
  %k = urem i64 %sum, %count
  call void %case(i64 %i, i64 %j, i64 %k)
  br label %word
word:
  %w = phi i64 [ 0, %pair ], [ %w.next, %word ]
  %hash = phi i64 [ %seed, %pair ], [ %hash.next, %word ]
  %address = getelementptr i64, ptr @out, i64 %w
  %bits = load i64, ptr %address
  store i64 0, ptr %address
  %high = lshr i64 %hash, 29
  %stirred = xor i64 %hash, %high
  %mixed = add i64 %stirred, %bits
  %hash.next = mul i64 %mixed, 6364136223846793005
  %w.next = add i64 %w, 1
  %more = icmp ult i64 %w.next, 16
  br i1 %more, label %word, label %stored
stored:
  %n.next = add i64 %n, 1
  %again = icmp ult i64 %n.next, %total
  br i1 %again, label %pair, label %done
done:
  call i32 (ptr, ...) @printf(ptr @format, ptr %name, i64 %hash.next)
  ret void
}
"#;

/// What `llc` calls for short floats, which older versions of libgcc lack. They travel in the low bits of a float.
const HALVES: &str = r"
#include <math.h>
typedef union { float boxed; unsigned bits; } half;
float __extendhfsf2(float boxed) {
    unsigned bits = (half){boxed}.bits, exponent = bits >> 10 & 31, fraction = bits & 1023;
    float x = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    return copysignf(exponent < 31 ? x : fraction ? NAN : INFINITY, bits & 0x8000 ? -1 : 1);
}
float __trunctfhf2(long double x) {
    int exponent = fabsl(x) < 0x1p-14L ? -14 : fabsl(x) < 0x1p16L ? ilogbl(x) : 16;
    unsigned bits = isnan(x) ? 0x7e00 : fminl((exponent + 14) * 1024 + rintl(ldexpl(fabsl(x), 10 - exponent)), 0x7c00);
    return (half){.bits = 0xffff0000 | (signbit(x) ? 0x8000 : 0) | bits}.boxed;
}
float __truncdfhf2(double x) { return __trunctfhf2(x); }
float __truncsfhf2(float x) { return __trunctfhf2(x); }
float __trunctfbf2(long double x) {
    int exponent = fabsl(x) < 0x1p-126L ? -126 : fabsl(x) < 0x1p128L ? ilogbl(x) : 128;
    unsigned bits = isnan(x) ? 0x7fc0 : fminl((exponent + 126) * 128 + rintl(ldexpl(fabsl(x), 7 - exponent)), 0x7f80);
    return (half){.bits = 0xffff0000 | (signbit(x) ? 0x8000 : 0) | bits}.boxed;
}
float __truncdfbf2(double x) { return __trunctfbf2(x); }
float __truncsfbf2(float x) { return __trunctfbf2(x); }
";

/// A type, as the number of its lanes (none for a scalar) and theirs.
#[derive(Clone, Copy)]
struct Shape(Option<usize>, &'static str);

impl Shape {
    fn of(self, lane: &str) -> String {
        self.0.map_or(lane.into(), |count| format!("<{count} x {lane}>"))
    }

    fn bits(self) -> usize {
        let floats = [("half", 16), ("bfloat", 16), ("float", 32), ("double", 64), ("fp128", 128)];
        floats.iter().find(|(name, _)| *name == self.1).map_or_else(|| self.1[1..].parse().unwrap(), |&(_, bits)| bits)
    }

    fn splat(self, value: impl std::fmt::Display) -> String {
        self.0.map_or(value.to_string(), |_| format!("splat ({} {value})", self.1))
    }

    fn integer_samples(self) -> Vec<String> {
        let bits = self.bits();
        let patterns: [&dyn Fn(usize) -> bool; 7] = [
            &|bit| bit == bits - 1,
            &|bit| bit != bits - 1,
            &|bit| bit < bits / 2,
            &|bit| bit == bits / 2,
            &|bit| bit >= bits / 3,
            &|bit| bit * bit % 7 < 2 || bit % 11 == 0,
            &|bit| bit * bit % 13 > 3 && bit + 2 < bits,
        ];
        let hexadecimal = patterns.iter().map(|is_set| {
            let digit = |place: usize| {
                (0..4).filter(|bit| place * 4 + bit < bits && is_set(place * 4 + bit)).map(|bit| 1 << bit).sum::<u8>()
            };
            (0..bits.div_ceil(4)).rev().fold("u0x".into(), |text, place| format!("{text}{:X}", digit(place)))
        });
        let small =
            [0i64, 1, -1, -2, 3, 63, 64, 129].into_iter().filter(|n| n.unsigned_abs() >> (bits - 1).min(63) == 0);
        small.map(|n| n.to_string()).chain(hexadecimal).collect()
    }

    fn float_samples(self) -> Vec<String> {
        let fraction = if self.1 == "bfloat" { 7 } else { [10, 23, 52, 112][self.bits().ilog2() as usize - 4] };
        let (one, infinity) =
            ((1u128 << (self.bits() - 2)) - (1 << fraction), (1 << (self.bits() - 1)) - (1 << fraction));
        let power = |exponent: u128| (one + (exponent << fraction)).min(infinity - 1);
        let (half, sign) = (1 << (fraction - 1), 1 << (self.bits() - 1));
        let magnitudes =
            [0, 1, one - 2 * half, one + half, power(1) + half / 2, power(7) + 5, power(31), power(63) - 1, infinity];
        let all = magnitudes.into_iter().flat_map(|bits| [bits, bits | sign]).chain([infinity | half]);
        all.map(|bits| format!("bitcast (i{} {bits} to {})", self.bits(), self.1)).collect()
    }

    fn samples(self) -> Vec<String> {
        let lanes = if self.1.starts_with('i') { self.integer_samples() } else { self.float_samples() };
        let Some(count) = self.0 else { return lanes };
        let vector = |first| {
            (0..count).map(|lane| format!("{} {}", self.1, lanes[(first + 3 * lane) % lanes.len()])).collect::<Vec<_>>()
        };
        (0..lanes.len()).map(|first| format!("<{}>", vector(first).join(", "))).collect()
    }
}

#[derive(Default)]
struct Program {
    definitions: String,
    calls: String,
    cases: usize,
}

impl Program {
    /// Adds cases, each a result's type and the lines that compute `%r` from `%a`, `%b` and `%c`. In them `T` is
    /// the type, `B` that of a comparison, and `|` ends a line.
    fn add(&mut self, shape: Shape, cases: Vec<(String, String)>) {
        let (ty, samples, table) = (shape.of(shape.1), shape.samples(), format!("@samples{}", self.cases));
        let (count, list) = (samples.len(), samples.join(&format!(", {ty} ")));
        writeln!(self.definitions, "{table} = global [{count} x {ty}] [{ty} {list}]").unwrap();
        let operands = [("a", "i"), ("b", "j"), ("c", "k")].map(|(value, index)| {
            format!("%{value}.at = getelementptr T, ptr {table}, i64 %{index} | %{value} = load T, ptr %{value}.at |")
        });
        for (result, lines) in cases {
            let body = format!("{} {lines} | store {result} %r, ptr @out | ret void", operands.concat());
            let body = body.replace('T', &ty).replace('B', &shape.of("i1")).replace('|', "\n");
            let (case, name) = (self.cases, format!("{ty}: {lines}"));
            writeln!(self.definitions, "@name{case} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
            writeln!(self.definitions, "define void @case{case}(i64 %i, i64 %j, i64 %k) {{\n{body}\n}}").unwrap();
            writeln!(self.calls, "call void @run(ptr @name{case}, ptr @case{case}, i64 {count})").unwrap();
            self.cases += 1;
        }
    }

    /// Checks that rvjit's build prints what `llc`'s does, and so does `llc`'s build of what rvjit prints.
    fn check(self) {
        let folder = Folder::new();
        let text = format!("{DRIVER}{}define i32 @main() {{\n{}ret i32 0\n}}\n", self.definitions, self.calls);
        let source = folder.write("source.ll", &text);
        let expected = run(&folder, &[&llc(&source)]);
        assert_eq!(expected.lines().count(), self.cases);
        let printed = folder.write("printed.ll", crate::text::reprint(&text));
        for (who, object) in [("rvjit", compile(&source)), ("the printer", llc(&printed))] {
            let output = run(&folder, &[&object]);
            let wrong: Vec<_> = output.lines().zip(expected.lines()).filter(|(x, y)| x != y).map(|(x, _)| x).collect();
            assert!(output == expected, "{who} is wrong about:\n{}", wrong.join("\n"));
        }
    }
}

fn llc(source: &Path) -> PathBuf {
    let object = source.with_extension("o");
    let mut llc = Command::new("llc-22");
    llc.args(["-O1", "-mtriple=riscv64-linux-gnu", "-mattr=+m,+a,+f,+d,+c", "-target-abi=lp64d"]);
    llc.args(["-relocation-model=pic", "-filetype=obj", "-o"]).args([&object, source]).stdout_text();
    object
}

fn compile(source: &Path) -> PathBuf {
    let object = source.with_extension("rvjit.o");
    rvjit()
        .arg("compile")
        .arg(source)
        .args(["--cpu", "rv64gc", "--check", "--emit", "obj", "-o"])
        .arg(&object)
        .stdout_text();
    object
}

/// Links objects into a program, and gives what it prints.
fn run(folder: &Folder, objects: &[&Path]) -> String {
    let halves = folder.write("halves.c", HALVES);
    program(folder.gcc("program", &[objects, &[&halves]].concat(), &["-lm", "-latomic"])).stdout_text()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
}

fn integer_cases(shape: Shape) -> Vec<(String, String)> {
    let (bits, one, mut cases) = (shape.bits(), shape.splat(1), vec![]);
    let mut case = |result: &str, lines: String| cases.push((result.into(), lines));
    let count = if bits > 1 { format!("%n = urem T %b, {}", shape.splat(bits)) } else { "%n = xor T %b, %b".into() };
    words("add sub mul and or xor").for_each(|op| case("T", format!("%r = {op} T %a, %b")));
    for op in words("shl lshr ashr") {
        case("T", format!("{count} | %r = {op} T %a, %n"));
        for distance in [bits / 2, bits - 1, 64 % bits] {
            case("T", format!("%r = {op} T %a, {}", shape.splat(distance)));
        }
    }
    for op in words("udiv urem sdiv srem").filter(|_| bits > 1) {
        // Neither by zero nor by -1.
        let divisor = format!("%p = add T %b, {one} | %bad = icmp ule T %p, {one} | %d = select B %bad, T {one}, T %b");
        case("T", format!("{divisor} | %r = {op} T %a, %d"));
    }
    words("eq ne slt sge sgt sle ult uge ugt ule").for_each(|op| case("B", format!("%r = icmp {op} T %a, %b")));
    for name in words("smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat") {
        case("T", format!("%r = call T @llvm.{name}(T %a, T %b)"));
    }
    words("sshl ushl").for_each(|name| case("T", format!("{count} | %r = call T @llvm.{name}.sat(T %a, T %n)")));
    for name in words("sadd uadd ssub usub smul umul") {
        case("{ T, B }", format!("%r = call {{ T, B }} @llvm.{name}.with.overflow(T %a, T %b)"));
    }
    words("abs ctlz cttz").for_each(|name| case("T", format!("%r = call T @llvm.{name}(T %a, i1 false)")));
    for name in words("ctpop bitreverse").chain(bits.is_multiple_of(16).then_some("bswap")) {
        case("T", format!("%r = call T @llvm.{name}(T %a)"));
    }
    // At the other widths llc fails.
    for name in words("fshl fshr").filter(|_| bits <= 128 || bits.is_power_of_two()) {
        words("%a %c").for_each(|low| case("T", format!("%r = call T @llvm.{name}(T %a, T {low}, T %b)")));
    }
    let small = shape.of("i8");
    words("scmp ucmp").for_each(|name| case(&small, format!("%r = call {small} @llvm.{name}(T %a, T %b)")));
    for other in [1, 16, 33, 64, 128, 130].into_iter().filter(|&other| other != bits) {
        let to = shape.of(&format!("i{other}"));
        words(if other < bits { "trunc" } else { "zext sext" })
            .for_each(|op| case(&to, format!("%r = {op} T %a to {to}")));
    }
    for to in words("half float double fp128").filter(|_| bits <= 128).map(|float| shape.of(float)) {
        words("sitofp uitofp").for_each(|op| case(&to, format!("%r = {op} T %a to {to}")));
    }
    cases
}

fn float_cases(shape: Shape) -> Vec<(String, String)> {
    let mut cases = vec![];
    let mut case = |result: &str, lines: String| cases.push((result.into(), lines));
    words("fadd fsub fmul fdiv frem").for_each(|op| case("T", format!("%r = {op} T %a, %b")));
    case("T", "%r = fneg T %a".into());
    for condition in words("false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true") {
        case("B", format!("%r = fcmp {condition} T %a, %b"));
    }
    for name in words("fabs sqrt floor ceil trunc round roundeven rint nearbyint sin exp2") {
        case("T", format!("%r = call T @llvm.{name}(T %a)"));
    }
    words("copysign minimum maximum pow").for_each(|name| case("T", format!("%r = call T @llvm.{name}(T %a, T %b)")));
    // For quads llc calls libm, which gives either zero. Adding a zero hides which.
    let zero = if shape.1 == "fp128" { "fadd T %m, zeroinitializer" } else { "bitcast T %m to T" };
    words("minnum maxnum").for_each(|name| case("T", format!("%m = call T @llvm.{name}(T %a, T %b) | %r = {zero}")));
    case("T", "%r = call T @llvm.fma(T %a, T %b, T %c)".into());
    case("T", "%r = call T @llvm.powi(T %a, i32 -1)".into());
    case("{ T, T }", "%r = call { T, T } @llvm.modf(T %a)".into());
    for classes in (0..10).map(|class| 1 << class).chain([3, 96, 264, 504, 516]) {
        case("B", format!("%r = call B @llvm.is.fpclass(T %a, i32 {classes})"));
    }
    for other in words("half bfloat float double fp128").map(|lane| Shape(shape.0, lane)) {
        if other.bits() == shape.bits() {
            continue;
        }
        let (op, to) = (if other.bits() > shape.bits() { "fpext" } else { "fptrunc" }, shape.of(other.1));
        case(&to, format!("%r = {op} T %a to {to}"));
    }
    for to in words("i8 i17 i32 i64 i128").map(|lane| shape.of(lane)) {
        words("fptosi fptoui").for_each(|op| case(&to, format!("%r = call {to} @llvm.{op}.sat(T %a)")));
    }
    let (to, limit) = (
        shape.of("i32"),
        shape.splat(format!("bitcast (i{} {} to {})", shape.bits(), 1u128 << (shape.bits() - 2), shape.1)),
    );
    let small =
        format!("%m = call T @llvm.fabs(T %a) | %ok = fcmp olt T %m, {limit} | %s = select B %ok, T %a, T {limit}");
    for name in words("floor ceil round") {
        case(&to, format!("{small} | %w = call T @llvm.{name}(T %s) | %r = fptosi T %w to {to}"));
    }
    for name in words("lrint lround").filter(|_| shape.0.is_none()) {
        case("i64", format!("{small} | %r = call i64 @llvm.{name}(T %s)"));
    }
    cases
}

fn vector_cases(shape: Shape, lanes: usize) -> Vec<(String, String)> {
    let (lane, whole, mut cases) = (shape.1, format!("i{}", shape.bits() * lanes), vec![]);
    let mut case = |result: &str, lines: String| cases.push((result.into(), lines));
    let index = format!("%n = urem i64 %j, {lanes}");
    case(lane, format!("{index} | %r = extractelement T %a, i64 %n"));
    case("T", format!("{index} | %e = extractelement T %c, i32 1 | %r = insertelement T %a, {lane} %e, i64 %n"));
    case(&format!("<2 x {lane}>"), format!("%r = shufflevector T %a, T %b, <2 x i32> <i32 {lanes}, i32 1>"));
    case("T", format!("%x = bitcast T %a to {whole} | %y = lshr {whole} %x, 1 | %r = bitcast {whole} %y to T"));
    for name in words("add mul and or xor smin umax").filter(|_| lane.starts_with('i')) {
        case(lane, format!("%r = call {lane} @llvm.vector.reduce.{name}(T %a)"));
    }
    cases
}

/// Each case works on a value in the middle of `@out`, whose neighbours must not change.
fn atomic_cases(shape: Shape) -> Vec<(String, String)> {
    let (bytes, mut cases) = (shape.bits() / 8, vec![]);
    let around = format!(
        "store i256 -3, ptr getelementptr (i8, ptr @out, i64 64) | %p = getelementptr i8, ptr @out, i64 {}",
        64 + bytes
    );
    let mut case = |result: &str, lines: String| {
        cases.push((result.into(), format!("{around} | store atomic T %a, ptr %p release, align {bytes} | {lines}")));
    };
    let integer = "xchg add sub and nand or xor min max umin umax uinc_wrap udec_wrap usub_cond usub_sat";
    for op in words(if shape.1.starts_with('i') { integer } else { "xchg fadd fsub fmin fmax" }) {
        case("T", format!("%r = atomicrmw {op} ptr %p, T %b seq_cst, align {bytes}"));
    }
    case("T", format!("%r = load atomic T, ptr %p seq_cst, align {bytes}"));
    if shape.1.starts_with('i') {
        case("{ T, i1 }", format!("%r = cmpxchg ptr %p, T %b, T %c release acquire, align {bytes}"));
    }
    cases
}

fn check(shapes: &[Shape], cases: impl Fn(Shape) -> Vec<(String, String)>) {
    let mut program = Program::default();
    shapes.iter().for_each(|&shape| program.add(shape, cases(shape)));
    program.check();
}

#[test]
fn narrow_integers() {
    check(&["i1", "i5", "i8", "i16", "i24", "i32", "i56", "i64"].map(|lane| Shape(None, lane)), integer_cases);
}

#[test]
fn wide_integers() {
    check(&["i65", "i128", "i144", "i256"].map(|lane| Shape(None, lane)), integer_cases);
}

#[test]
fn floats() {
    check(&["half", "bfloat", "float", "double", "fp128"].map(|lane| Shape(None, lane)), float_cases);
}

#[test]
fn vectors() {
    check(&[Shape(Some(3), "i16"), Shape(Some(2), "float")], |shape| match shape.1 {
        "float" => float_cases(shape),
        _ => integer_cases(shape),
    });
    let shapes = [(8, "i1"), (5, "i8"), (4, "i12"), (4, "i32"), (2, "i128"), (2, "double")];
    check(&shapes.map(|(count, lane)| Shape(Some(count), lane)), |shape| vector_cases(shape, shape.0.unwrap()));
}

#[test]
fn atomics() {
    check(&["i8", "i16", "i32", "i64", "i128", "half", "float", "double"].map(|lane| Shape(None, lane)), atomic_cases);
}

/// A caller and a callee of each type, after as many other arguments as push it to each place that it can take.
fn calls() -> [String; 2] {
    let types = [
        "i7",
        "i65",
        "i128",
        "i192",
        "half",
        "bfloat",
        "fp128",
        "[2 x i64]",
        "{ float, i8 }",
        "{ double, float }",
        "{ i32, i32, float }",
        "{ half, i128 }",
        "{}",
        "<2 x i32>",
        "<2 x i64>",
        "<4 x i32>",
        "<3 x i8>",
        "<4 x float>",
        "<2 x double>",
    ];
    let mut caller = String::from("@in = constant [64 x i8] c\"");
    caller.extend((0..64).map(|index| char::from(b'!' + 2 + index % 57)));
    caller += "\", align 64\n";
    let (mut callee, mut calls) = (String::from("@out = external global [16 x i64]\n"), String::new());
    let places = types.into_iter().flat_map(|ty| [(0, 0), (1, 7), (7, 8), (9, 8)].map(|before| (ty, before)));
    for (case, (ty, (integers, floats))) in places.enumerate() {
        let before = "i64 1, ".repeat(integers) + &"double 2.0, ".repeat(floats);
        let params = "i64, ".repeat(integers) + &"double, ".repeat(floats);
        let last = "store i32 %last, ptr getelementptr (i8, ptr @out, i64 64)";
        writeln!(callee, "define {ty} @callee{case}({params}{ty} %x, i32 %last) {{ {last} ret {ty} %x }}").unwrap();
        let name = format!("{ty} after {integers} and {floats}");
        writeln!(caller, "@name{case} = constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        writeln!(caller, "declare {ty} @callee{case}({params}{ty}, i32)").unwrap();
        let argument = if ty.starts_with('i') {
            format!("%w = load i256, ptr @in %x = trunc i256 %w to {ty}")
        } else {
            format!("%x = load {ty}, ptr @in")
        };
        let body = format!("{argument} %r = call {ty} @callee{case}({before}{ty} %x, i32 77) store {ty} %r, ptr @out");
        writeln!(caller, "define void @case{case}(i64, i64, i64) {{ {body} ret void }}").unwrap();
        writeln!(calls, "call void @run(ptr @name{case}, ptr @case{case}, i64 1)").unwrap();
    }
    [format!("{DRIVER}{caller}define i32 @main() {{\n{calls}ret i32 0\n}}\n"), callee]
}

#[test]
fn calls_agree_with_llc_in_both_directions() {
    let (folder, texts) = (Folder::new(), calls());
    let [caller, callee] = [0, 1].map(|side| {
        let source = folder.write(&format!("side{side}.ll"), &texts[side]);
        let printed = folder.write(&format!("printed{side}.ll"), crate::text::reprint(&texts[side]));
        [llc(&source), compile(&source), llc(&printed)]
    });
    let expected = run(&folder, &[&caller[0], &callee[0]]);
    for (x, y) in [(0, 1), (1, 0), (0, 2), (2, 0)] {
        let output = run(&folder, &[&caller[x], &callee[y]]);
        let wrong: Vec<_> = output.lines().zip(expected.lines()).filter(|(x, y)| x != y).map(|(x, _)| x).collect();
        assert!(output == expected, "{:?} calling {:?}:\n{}", caller[x], callee[y], wrong.join("\n"));
    }
}
