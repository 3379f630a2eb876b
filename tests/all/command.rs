//! The `rvjit` command as a program among others: files, pipes, messages and statuses.

use std::fmt::Write;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::harness::{Finish, Folder, rvjit};

const ANSWER: &str = "define i32 @main() {\n  ret i32 42\n}\n";

fn compile(input: impl AsRef<Path>, form: &str) -> Command {
    let mut command = rvjit();
    command.arg("compile").arg(input.as_ref()).args(["--cpu", "rv64gc", "--emit", form]);
    command
}

#[test]
fn each_form_is_written() {
    let input = Folder::new();
    let input = input.write("answer.ll", ANSWER);
    for (form, mark) in [("ir", "ret i32 42"), ("dag", "digraph"), ("asm", "main:"), ("obj", "\x7fELF")] {
        assert!(compile(&input, form).stdout_text().contains(mark), "{form}");
    }
    let piped = compile("-", "asm").stdin(File::open(&input).unwrap()).stdout_text();
    assert_eq!(piped, compile(&input, "asm").stdout_text());
}

#[test]
fn an_error_shows_its_place() {
    let folder = Folder::new();
    let text = "define i32 @f() {\n\t%\"é\" = frobnicate i32 1\n}\n";
    for text in [text.into(), format!("\u{feff}{}", text.replace('\n', "\r\n")), text.replace('\n', "\r")] {
        let input = folder.write("bad.ll", text);
        let outcome = compile(&input, "asm").outcome();
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""));
        assert!(outcome.stderr.starts_with(&format!("{}:2:9: error: ", input.display())), "{}", outcome.stderr);
        assert!(outcome.stderr.contains("%\"é\" = frobnicate i32 1\n"), "{}", outcome.stderr);
    }
}

#[test]
fn odd_input_is_an_error_and_no_panic() {
    let folder = Folder::new();
    let long_line = format!("@x = global [1 x i8] [{}", "i8 0, ".repeat(50_000));
    for text in [&b"define"[..], b"define void @f() {\n", b"\xff\xfe\x1b[2J\0", b"\xef\xbb\xbf?", long_line.as_bytes()]
    {
        let outcome = compile(folder.write("odd.ll", text), "obj").outcome();
        assert_eq!(outcome.status, Some(1), "{outcome:?}");
        assert!(outcome.stderr.len() < 1000 && !outcome.stderr.contains('\x1b'), "{outcome:?}");
    }
    for path in [folder.path("missing.ll"), folder.path("")] {
        let outcome = compile(&path, "obj").outcome();
        assert!(outcome.stderr.contains(&format!("cannot read {}", path.display())), "{outcome:?}");
    }
    assert!(compile(folder.write("empty.ll", ""), "obj").stdout_text().starts_with("\x7fELF"));
}

#[test]
fn a_wrong_cpu_is_named() {
    for (cpu, complaint) in [("rv32gc", "unsupported"), ("rv64gc_zbq", "zbq"), ("pentium", "rva22u64")] {
        let outcome = rvjit().args(["compile", "-", "--emit", "asm", "--cpu", cpu]).outcome();
        assert!(outcome.status == Some(2) && outcome.stderr.contains(complaint), "{outcome:?}");
    }
}

#[test]
fn output_is_replaced_whole_or_not_at_all() {
    let folder = Folder::new();
    let (good, bad, out) = (folder.write("good.ll", ANSWER), folder.write("bad.ll", "?"), folder.write("out", "old"));
    symlink(&out, folder.path("link")).unwrap();
    assert_eq!(compile(&bad, "asm").arg("-o").arg(&out).outcome().status, Some(1));
    assert_eq!(fs::read_to_string(&out).unwrap(), "old");

    compile(&good, "asm").args(["-o", "link"]).current_dir(folder.path("")).stdout_text();
    assert!(fs::read_to_string(&out).unwrap().contains("main:") && folder.path("link").is_symlink());
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 4, "no temporary file is left");

    compile(&good, "asm").args(["-o", "new"]).current_dir(folder.path("")).stdout_text();
    assert_eq!(fs::read(folder.path("new")).unwrap(), fs::read(&out).unwrap());
    assert!(compile(&good, "asm").args(["-o", "/dev/stdout"]).stdout_text().contains("main:"));
    let outcome = compile(&good, "asm").arg("-o").arg(folder.path("no/such")).outcome();
    assert!(outcome.status == Some(1) && outcome.stderr.contains("no/such: No such file"), "{outcome:?}");
}

#[test]
fn output_spares_the_input_and_keeps_links_and_modes() {
    let folder = Folder::new();
    let (input, link, out) = (folder.write("in.ll", ANSWER), folder.path("link"), folder.path("out"));
    symlink("in.ll", folder.path("alias")).unwrap();
    for (name, same) in [(&*input, "in.ll"), (&*input, "alias"), (Path::new("-"), "in.ll")] {
        let outcome =
            compile(name, "obj").arg("-o").arg(folder.path(same)).stdin(File::open(&input).unwrap()).outcome();
        assert!(outcome.status == Some(1) && outcome.stderr.contains("is the input too"), "{outcome:?}");
        assert_eq!(fs::read_to_string(&input).unwrap(), ANSWER);
    }
    symlink("out", &link).unwrap();
    compile(&input, "asm").arg("-o").arg(&link).stdout_text();
    assert!(link.is_symlink() && fs::read_to_string(&out).unwrap().contains("main:"));
    fs::set_permissions(&out, Permissions::from_mode(0o666)).unwrap();
    compile(&input, "obj").arg("-o").arg(&out).stdout_text();
    assert_eq!(out.metadata().unwrap().permissions().mode() & 0o777, 0o666);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(compile(folder.write("answer.ll", ANSWER), "asm").stdout(writer).outcome().stderr, "");
}

#[test]
fn time_has_a_row_for_each_pass() {
    let folder = Folder::new();
    let table = compile(folder.write("answer.ll", ANSWER), "obj").arg("--time").outcome().stderr;
    for pass in ["read", "verify", "select", "allocate", "emit", "write", "total"] {
        let row = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>()).find(|row| row[0] == pass);
        assert!(row.is_some_and(|row| row[1].parse::<f64>().is_ok() && row[2] == "ms"), "{pass} in:\n{table}");
    }
    assert!(table.ends_with("\n1 IR instructions\n"), "{table}");
}

#[test]
fn threads_do_not_change_the_output() {
    let mut text = String::from("declare i64 @f0(i64)\n");
    for function in 1..200 {
        let linkage = if function % 3 == 0 { "internal" } else { "" };
        writeln!(text, "define {linkage} i64 @f{function}(i64 %v0) {{").unwrap();
        let steps = function * 37 % 300;
        for step in 0..steps {
            writeln!(text, "%v{} = {} i64 %v{step}, %v{}", step + 1, ["add", "mul", "udiv"][step % 3], step / 2)
                .unwrap();
        }
        writeln!(text, "%r = call i64 @f{}(i64 %v{steps})\nret i64 %r\n}}", function / 4).unwrap();
    }
    let folder = Folder::new();
    let input = folder.write("large.ll", text);
    let object = |jobs| compile(&input, "obj").args(["--jobs", jobs]).output().unwrap().stdout;
    let alone = object("1");
    assert!(alone.len() > 50_000, "{}", alone.len());
    assert!(alone == object("2") && alone == object("5"));
}

#[test]
#[cfg(not(target_arch = "riscv64"))]
fn run_explains_a_foreign_host() {
    let folder = Folder::new();
    let outcome = rvjit().arg("run").arg(folder.write("answer.ll", ANSWER)).outcome();
    assert!(outcome.status == Some(1) && outcome.stderr.contains("scripts/rv64"), "{outcome:?}");
}

#[cfg(target_arch = "riscv64")]
mod run {
    use super::*;
    use crate::harness::{emulated, program};

    #[test]
    fn modules_and_libraries_link_by_name() {
        let folder = Folder::new();
        let library = "_Thread_local int before = 1, hits = 30; int bump(void) { return ++hits + before; }";
        folder.gcc("libhits.so", &[&folder.write("hits.c", library)], &["-shared", "-fPIC"]);
        let even = r#"
            int printf(const char *, ...), odd(int), bump(void);
            extern _Thread_local int hits, depth;
            static int own(void) { return 1; }
            __attribute__((weak)) int choice(void) { return 0; }
            int even(int n) { return depth++, n ? odd(n - 1) : own(); }
            int main(void) { int is = even(10); bump(); printf("%d %d %d %d\n", is, depth, hits, choice()); }"#;
        let odd = "
            int even(int);
            _Thread_local int depth = 100;
            static int own(void) { return 0; }
            int choice(void) { return 2; }
            int odd(int n) { return n ? even(n - 1) : own(); }";
        let modules = [("even.c", even), ("odd.c", odd)].map(|(name, c)| folder.clang(&folder.write(name, c), &[]));
        let mut run = rvjit();
        run.arg("run").args(modules).args(["--library", "libhits.so"]).current_dir(folder.path(""));
        assert_eq!(run.stdout_text(), "1 106 31 2\n");
    }

    #[test]
    fn the_largest_common_variable_wins() {
        let folder = Folder::new();
        let small = "
            int buffer[1], next, *order[] = {buffer, &next};
            __attribute__((weak)) int tentative = 5;
            void *fill(void), *atexit();
            int main(void) { return (fill() != atexit) + next + tentative; }";
        let large = "
            int buffer[64], tentative;
            void *atexit(); void *fill(void) { for (int i = 0; i < 64; i++) buffer[i] = 7; return atexit; }";
        let modules = [("small.c", small), ("large.c", large)]
            .map(|(name, c)| folder.clang(&folder.write(name, c), &["-fcommon"]));
        rvjit().arg("run").args(&modules).stdout_text();
        for (form, suffix) in [("obj", "o"), ("asm", "s")] {
            let outputs = modules.each_ref().map(|module| module.with_extension(suffix));
            modules
                .iter()
                .zip(&outputs)
                .for_each(|(module, out)| _ = compile(module, form).arg("-o").arg(out).stdout_text());
            program(folder.gcc("linked", &[&outputs[0], &outputs[1]], &[])).stdout_text();
        }
    }

    #[test]
    fn a_library_may_use_the_prefixes_of_openmp() {
        let folder = Folder::new();
        let source = folder.write("search.c", "int kmp_search(void) { return 3; }");
        let text = "declare i32 @kmp_search() define i32 @main() { %at = call i32 @kmp_search() ret i32 %at }";
        let mut run = rvjit();
        run.arg("run").arg(folder.write("main.ll", text));
        run.arg("--library").arg(folder.gcc("libsearch.so", &[&source], &["-shared", "-fPIC"]));
        assert_eq!(run.outcome().status, Some(3));
    }

    #[test]
    fn every_library_comes_before_libc() {
        let folder = Folder::new();
        let sources = ["int puts(const char *); void hello(void) { puts(\"hello\"); }", "int rand(void) { return 4; }"];
        let mut run = rvjit();
        let text = "declare i32 @rand() define i32 @main() { %status = call i32 @rand() ret i32 %status }";
        run.arg("run").arg(folder.write("main.ll", text));
        for (name, source) in ["libfirst.so", "libsecond.so"].into_iter().zip(sources) {
            run.arg("--library").arg(folder.gcc(name, &[&folder.write("library.c", source)], &["-shared", "-fPIC"]));
        }
        assert_eq!(run.outcome().status, Some(4));
    }

    #[test]
    fn link_errors_name_their_file() {
        let folder = Folder::new();
        let (first, second) = (folder.write("first.ll", ANSWER), folder.write("second.ll", format!("\n{ANSWER}")));
        let outcome = rvjit().arg("run").args([&first, &second]).outcome();
        assert!(outcome.stderr.contains("second.ll:2:") && outcome.stderr.contains("defined twice"), "{outcome:?}");

        let outcome = rvjit().arg("run").arg(&first).args(["--library", "libnone.so"]).outcome();
        assert!(outcome.status == Some(1) && outcome.stderr.contains("libnone.so"), "{outcome:?}");
        let outcome = rvjit().arg("run").arg(folder.write("empty.ll", "")).outcome();
        assert!(outcome.status == Some(1) && outcome.stderr.contains("\"main\""), "{outcome:?}");
    }

    #[test]
    fn a_cpu_that_the_machine_lacks_is_refused() {
        let folder = Folder::new();
        let mut run = rvjit();
        run.arg("run").arg(folder.write("answer.ll", ANSWER)).args(["--cpu", "rva23u64"]).env("QEMU_CPU", "sifive-u54");
        let outcome = run.outcome();
        let lacks = emulated() || rvjit::Cpu::detect().is_some_and(|cpu| !cpu.is_all());
        assert_eq!(outcome.status, Some(if lacks { 1 } else { 42 }), "{outcome:?}");
        assert_eq!(outcome.stderr.contains("this machine is rv64gc"), lacks, "{outcome:?}");
    }
}

#[test]
fn the_detected_cpu_is_shown() {
    let cpu = rvjit::Cpu::native();
    let shown = rvjit().arg("cpu").stdout_text();
    assert!(shown.contains(&format!("will use    {cpu}\n")), "{shown}");
    assert_eq!(shown.matches(" yes ").count(), cpu.iter().count(), "{shown}");
    assert_eq!(shown.matches(" yes ").count() + shown.matches(" no ").count(), rvjit::Cpu::all().iter().count());
}
