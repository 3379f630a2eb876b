//! The reader's refusals and limits, its indifference to how a file was saved, and the printer's fixed point.

use std::fs;
use std::path::Path;
use std::process::Command;

use rvjit::ErrorKind;
use rvjit::internals::text;

use crate::harness::{Finish, Folder};

fn print(source: &[u8]) -> String {
    let module = text::read(source).unwrap_or_else(|error| panic!("{error}, at `{}`", place(source, &error)));
    let mut printed = String::new();
    text::print(&module, &mut printed).unwrap();
    printed
}

/// The printed form of a module, which must be a fixed point.
pub fn reprint(source: &str) -> String {
    let once = print(source.as_bytes());
    let twice = print(once.as_bytes());
    let difference = once.lines().zip(twice.lines()).find(|(x, y)| x != y);
    assert!(once == twice, "printing again changes {difference:#?}");
    once
}

/// The text at an error's place.
fn place(source: &[u8], error: &rvjit::Error) -> String {
    String::from_utf8_lossy(&source[error.offset().expect("an error has a place")..]).chars().take(60).collect()
}

/// Checks rows of a module, in which `^` marks the place of the error, and words of its message.
#[track_caller]
fn refuses(kind: ErrorKind, wrap: impl Fn(&str) -> String, rows: &[(&str, &str)]) {
    for (marked, words) in rows {
        let marked = wrap(marked);
        let source = marked.replace('^', "");
        let Err(error) = text::read(source.as_bytes()) else { panic!("accepted {marked}") };
        let report = format!("{marked}\ngives {:?}: {error}, at `{}`", error.kind(), place(source.as_bytes(), &error));
        assert!(error.kind() == kind && error.to_string().contains(words), "{report}");
        assert!(marked.find('^').is_none_or(|at| error.offset() == Some(at)), "{report}");
    }
}

fn in_function(body: &str) -> String {
    format!("define i32 @f(i32 %x, i1 %c, ptr %p) {{\nentry:\n{body}\n}}")
}

#[test]
fn malformed_functions() {
    #[rustfmt::skip]
    refuses(ErrorKind::Invalid, in_function, &[
        ("ret i32 ^%y", "`%y` is not defined"),
        ("br label ^%nowhere", "`%nowhere` is not defined"),
        ("^%x = add i32 1, 2\nret i32 0", "defined twice"),
        ("br label %b\nb: br label %b\n^b: ret i32 0", "defined twice"),
        ("%5 = add i32 1, 2\n^%4 = add i32 1, 2", "out of order"),
        ("%y = add i32 1, 2\n^next: ret i32 0", "lacks a terminator"),
        ("%y = add i32 1, 2", "lacks a terminator"),
        ("ret i32 0 ^/*/", "this comment is never closed"),
        ("ret i32 ^/ 0", "found `/`"),
        ("br label ^%entry", "entry block"),
        ("^%y = store i32 0, ptr %p", "no result"),
        ("^frobnicate i32 %x", "expected an instruction, found `frobnicate`"),
        ("%y = add i64 ^%x, 1", "has type `i32`, but is used as `i64`"),
        ("%y = add i64 ^%z, 1\n%z = add i32 1, 2", "has type `i32`, but is used as `i64`"),
        ("br label ^%x", "used as `label`"),
        ("ret ^i64 0", "expected `i32`, found `i64`"),
        ("%y = ^fadd i32 %x, %x", "expected a float"),
        ("%y = ^add ptr %p, %p", "expected an integer"),
        ("%y = ^zext i32 %x to i8", "cannot turn `i32` into `i8`"),
        ("%y = ^bitcast ptr %p to i64", "cannot turn"),
        ("%y = icmp ^less i32 %x, 0", "a condition"),
        ("%y = add i32 %x, ^1.5", "not a value of type `i32`"),
        ("%y = fadd float ^0x3FB999999999999A, 1.0", "not a value of type `float`"),
        ("%y = load i32, ^i32 %x", "expected `ptr`"),
        ("%y = ^load void, ptr %p", "no size"),
        ("%y = load i32, ptr %p, align ^3", "power of two"),
        ("%y = load atomic i32, ptr %p ^release, align 4", "ordering"),
        ("%y = getelementptr {i8}, ptr %p, i64 0, ^i32 1", "no member 1"),
        ("%y = getelementptr {i8}, ptr %p, i64 0, ^i32 %x", "must be a constant"),
        ("%y = extractvalue [2 x i8] undef, ^2", "no member 2"),
        ("%y = shufflevector <2 x i8> undef, <2 x i8> undef, ^<1 x i32> <i32 4>", "mask"),
        ("call void ^@g()", "`@g` is neither defined nor declared"),
        ("%y = ^call i32 (i8) @f(i32 %x)", "do not match"),
        ("%y = ^call i32 @llvm.smax.i32(i32 %x, i8 0)", "does not take"),
        ("^call void @llvm.va_start(ptr %p)", "variadic"),
        ("%y = ^musttail call i32 @f(i32 %x, i1 %c, ptr %p)\n%z = add i32 %y, 1", "followed by `ret`"),
        ("%y = musttail call i32 @f(i32 %x, i1 %c, ptr %p)\n^ret i32 0", "followed by `ret`"),
        ("%y = ^call i32 asm \"\", \"=r,r\"()", "constraints"),
        ("^switch i32 %x, label %b [i32 1, label %b i32 1, label %b]\nb: ret i32 0", "same value"),
        ("switch i32 %x, label %b [^i32 %x, label %b]\nb: ret i32 0", "constant"),
        ("br label %b\nb: %y = add i32 1, 2\n%z = ^phi i32 [0, %entry]", "must come first"),
        ("br i1 %c, label %a, label %b\na: br label %b\nb: %y = ^phi i32 [0, %a]\nret i32 %y", "1 entries, but 2"),
        ("br i1 %c, label %a, label %b\na: br label %b\nb: %y = ^phi i32 [0, %a], [0, %a]\nret i32 %y", "no entry"),
        ("br label %b\nb: %y = phi i32 [^0, %b]\nret i32 %y", "does not branch"),
        ("br i1 %c, label %b, label %b\nb: %y = phi i32 [0, %entry], [^1, %entry]\nret i32 %y", "another value"),
        ("%b = alloca [8 x i8], ^multicanary_size 1", "not 1"),
        ("%b = alloca [8 x i8], ^multicanary_size -4", "not -4"),
        ("%b = alloca [8 x i8], multicanary_size ^big", "an integer"),
        ("%b = alloca [8 x i8], ^multicanary_sizefor (3, 5)", "shape"),
        ("%b = alloca [8 x i8], ^multicanary_sizefor ()", "shape"),
        ("%b = alloca [8 x i8], !multicanary_size ^!7", "a tuple"),
    ]);
}

#[test]
fn malformed_modules() {
    #[rustfmt::skip]
    refuses(ErrorKind::Invalid, str::to_owned, &[
        ("^#include <stdio.h>", "C source"),
        ("^int main(void) { return 0; }", "C source"),
        ("^\x7fELF\x02", "machine code"),
        ("^defin void @f()", "found `defin`"),
        ("define void @f() ^{\n ret void\n", "never closed"),
        ("define void @f() {^}", "at least one block"),
        ("@s = global [2 x i8] c^\"ab", "never closed"),
        ("@s = global [3 x i8] ^c\"ab\"", "2 bytes"),
        ("@s = global [3 x i8] [i8 1^]", "has 3 members"),
        ("@s = global {i8} {^i16 1}", "expected `i8`"),
        ("@g = global i8 0\n^@g = global i8 1", "declared twice"),
        ("@g = global ptr ^@h", "`@h` is neither"),
        ("@g = global i32 ^%x", "a value of type"),
        ("@g = external global ^%missing", "not defined"),
        ("%t = type {}\n^%t = type {}", "defined twice"),
        ("^@a = alias i8, ptr @a", "alias must lead"),
        ("@t = thread_local global i8 0\n^@g = global ptr @t", "thread-local"),
        ("@g = global ptr blockaddress(@f, ^%b)\ndefine void @f() { ret void }", "`%b` is not a block"),
        ("declare internal void ^@f()", "no definition"),
    ]);
}

#[test]
fn valid_but_unsupported() {
    #[rustfmt::skip]
    refuses(ErrorKind::Unsupported, str::to_owned, &[
        ("target triple = ^\"x86_64-pc-linux-gnu\"", "--target=riscv64"),
        ("target triple = ^\"riscv32-unknown-linux-gnu\"", "64-bit"),
        ("target datalayout = ^\"e-m:e-p:32:32-i64:64-n32-S128\"", "64-bit"),
        ("target datalayout = ^\"e-p:64:64-i64:32\"", "data layout"),
        ("!0 = ^!{i32 1, !\"target-abi\", !\"lp64\"}", "-mabi=lp64d"),
        ("^module asm \"nop\"", "assembly"),
        ("@g = addrspace(^1) global i8 0", "address spaces"),
        ("@g = global ^x86_fp80 zeroinitializer", "x86_fp80"),
        ("@g = global i8 ^ptrtoint (ptr @g to i8)", "initialiser"),
        ("@f = ^ifunc void (), ptr @g", "ifunc"),
        ("declare ^preserve_mostcc void @f()", "preserve_mostcc"),
        ("declare void @f(ptr ^nest)", "nest"),
    ]);
    #[rustfmt::skip]
    refuses(ErrorKind::Unsupported, in_function, &[
        ("%y = load <^vscale x 4 x i32>, ptr %p", "scalable vectors"),
        ("^invoke void %p() to label %a unwind label %b", "invoke"),
        ("call void ^asm \"nop\", \"\"()", "inline assembly"),
        ("^callbr void asm \"\", \"!i\"() to label %a [label %b]", "callbr"),
        ("%y = ^call i64 @llvm.readcyclecounter()", "llvm.readcyclecounter"),
    ]);
    let error = text::read(b"BC\xc0\xde\x35\x14").unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("llvm-dis"), "{error}");
}

#[test]
fn limits_are_refused_quickly() {
    let deep = |open: &str, middle: &str, close: &str| open.repeat(100_000) + middle + &close.repeat(100_000);
    let chain: String = (0..100_000).map(|link| format!("%t{link} = type {{ %t{} }}\n", link + 1)).collect();
    #[rustfmt::skip]
    refuses(ErrorKind::Limit, str::to_owned, &[
        (&format!("@g = external global {}", deep("[1 x ", "i8", "]")), "nested"),
        (&format!("@g = external global {}", deep("i8 (", "i8", ")*")), "nested"),
        (&format!("@g = global i64 {}", deep("add (i64 1, i64 ", "1", ")")), "nested"),
        (&format!("@g = global ptr {}", deep("no_cfi ", "null", "")), "nested"),
        (&format!("{chain}%t100000 = type {{}}\n@g = global %t0 undef"), "nested"),
        ("%t = type { %t }\n@g = global %t undef", "contains itself"),
        ("@g = global ^i8388607 0", "4096 bits"),
        ("@g = global [9999999999 x [9999999999 x i8]] undef", "address space"),
        ("@g = global { [9999999999 x i8], i8 } { [9999999999 x i8] undef, i8 ^1 }", "1 GiB"),
    ]);
    let squares: String = (0..1000).map(|n| format!("%w{} = mul i4096 %w{n}, %w{n}\n", n + 1)).collect();
    #[rustfmt::skip]
    refuses(ErrorKind::Limit, in_function, &[
        ("%y = ^load [1000000 x i8], ptr %p", "llvm.memcpy"),
        ("%y = add <1000000000 x i8> zeroinitializer, poison", "registers"),
        ("%y = call ptr @llvm.frameaddress(i32 2000000000)", "too many"),
        (&format!("%w0 = load i4096, ptr %p\n{squares}ret i32 0"), "too many"),
    ]);
}

#[test]
fn huge_numbers_in_names_cost_nothing() {
    let source = "define i8 @f() { %4000000000 = add i8 1, 2\n ret i8 %4000000000 }\n!4000000000 = !{}";
    assert!(reprint(source).contains("add i8 1, 2"));
}

/// The hand-written cases of the reader.
fn cases() -> impl Iterator<Item = String> {
    let paths =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/cases/text")).unwrap().map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "ll"));
    sources.map(|path| fs::read_to_string(path).unwrap()).filter(|source| !source.contains("; error:"))
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    for clean in cases() {
        let expected = print(clean.as_bytes());
        let variants = [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            format!("/* \" */{}", clean.replace("{\n", "{ /* ;\n }) \" / * */\n").replace(" = ", " /**/=/*(*/ ")),
            format!("\u{feff}{clean}"),
            clean.replace("\n  ", "\n\t").replace(" = ", "\t=\t"),
            clean.replace('\n', "  ; } \"naïve\" — 注釈 {\" \n\n"),
            clean.trim_end().into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert!(print(variant.as_bytes()) == expected, "variant {index} of:\n{clean}");
        }
    }
}

/// Only text that is spaced as LLVM spaces it takes the express lane.
#[test]
fn the_express_lane_agrees_with_the_general_rules() {
    let folder = Folder::new();
    for flags in [["-O0", "-g"], ["-O2", "-g0"], ["-O2", "-g"]] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases/text/mixture.c");
        let text = fs::read_to_string(folder.clang(&source, &flags)).unwrap();
        assert!(print(text.as_bytes()) == print(text.replace('\n', "\t\n").as_bytes()), "with {flags:?}");
    }
}

#[test]
fn a_loop_is_independent_only_if_all_its_accesses_are_promised() {
    let is_independent = |store_group: &str| {
        let source = format!(
            "define void @f(ptr %p, i1 %c) {{
               br label %loop
             loop:
               %x = load i32, ptr %p, !llvm.access.group !0
               store i32 %x, ptr %p {store_group}
               br i1 %c, label %loop, label %end, !llvm.loop !1
             end:
               ret void
             }}
             !0 = distinct !{{}}
             !1 = distinct !{{!1, !2}}
             !2 = !{{!\"llvm.loop.parallel_accesses\", !0}}
             !3 = distinct !{{}}
             !4 = !{{!3, !0}}"
        );
        text::read(source.as_bytes()).unwrap().functions[0].blocks.iter().any(|block| block.independent)
    };
    let groups = [", !llvm.access.group !0", ", !llvm.access.group !4", ", !llvm.access.group !3", ""];
    assert_eq!(groups.map(is_independent), [true, true, false, false]);
}

#[test]
fn the_printer_writes_valid_ir_that_is_a_fixed_point() {
    let folder = Folder::new();
    for source in cases() {
        let printed = folder.write("printed.ll", reprint(&source));
        Command::new("llc-22").args(["-O0", "-filetype=null"]).arg(printed).stdout_text();
    }
}

#[test]
fn every_truncated_file_is_read_or_refused_with_a_place() {
    for source in cases() {
        for length in 0..source.len() {
            if let Err(error) = text::read(&source.as_bytes()[..length]) {
                assert!(error.offset().is_some_and(|offset| offset <= length), "{error} at {length} of:\n{source}");
            }
        }
    }
}
