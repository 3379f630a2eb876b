//! Object files and listings, through stock assemblers and linkers.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Finish, Folder, rvjit};

/// A file of the project, from its top folder.
pub fn project_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name)
}

/// Starts a RISC-V program on any host.
pub fn riscv_program(path: &Path) -> Command {
    let mut command = Command::new(project_file("scripts/qemu"));
    command.arg(path);
    command
}

/// The object that rvjit writes, and the one that `llvm-mc` makes of its listing.
pub fn objects(folder: &Folder, ir: &Path, flags: &[&str]) -> [PathBuf; 2] {
    let [object, listing, assembled] = ["direct.o", "listing.s", "listing.o"].map(|name| folder.path(name));
    for (form, path) in [("obj", &object), ("asm", &listing)] {
        let mut compile = rvjit();
        compile.arg("compile").arg(ir).args(flags).args(["--check", "--cpu", "rv64gc", "--emit", form, "-o"]);
        compile.arg(path).stdout_text();
    }
    let mut assemble = Command::new("llvm-mc-22");
    assemble.args(["--triple=riscv64", "--mattr=+m,+a,+f,+d,+c", "--target-abi=lp64d", "--filetype=obj"]);
    assemble.arg(listing).arg("-o").arg(&assembled).stdout_text();
    [object, assembled]
}

/// Links both objects with both linkers, as a program and as a library, and requires the same output of all.
fn assert_prints(ir: &Path, expected: &str) {
    let (folder, no_warnings) = (Folder::new(), "-Wl,--fatal-warnings");
    for object in objects(&folder, ir, &[]) {
        let by_lld = folder.path("by-lld");
        let mut clang = Command::new("clang-22");
        clang.args(["--target=riscv64-linux-gnu", "-fuse-ld=lld-22", "-pie", no_warnings]);
        clang.arg(&object).arg("-o").arg(&by_lld).stdout_text();
        let library = folder.gcc("library.so", &[&object], &["-shared", no_warnings]);
        let by_gnu = folder.gcc("by-gnu", &[&object], &["-pie", no_warnings]);
        for program in [by_lld, by_gnu, folder.gcc("with-library", &[&library], &[])] {
            assert_eq!(riscv_program(&program).stdout_text(), expected, "{object:?} as {program:?}");
        }
    }
}

#[test]
fn every_kind_of_symbol_links() {
    let folder = Folder::new();
    let expected =
        "early late\ndata 7 0 two 2.5\nthread 5 0 main 6 1\nweak 3 absent alias 7\ngoto 10 20\nswitch c\nend\n";
    for level in ["-O0", "-O2"] {
        assert_prints(&folder.clang(&project_file("tests/objects/symbols.c"), &[level, "-fPIC"]), expected);
    }
}

#[test]
fn names_stay_text() {
    assert_prints(&project_file("tests/objects/names.ll"), "65535\n");
}

/// Its branches, its jumps and its calls to and from its neighbours all span more than a `jal` does.
#[test]
fn a_function_outgrows_a_mebibyte() {
    const STORES: usize = 300_000;
    let padding = "  store volatile i8 0, ptr %cell\n".repeat(STORES);
    let source = format!(
        r#"
        @cell = global i8 1
        @format = constant [4 x i8] c"%d\0A\00"
        declare i32 @printf(ptr, ...)
        define i32 @main() {{
          %sum = call i32 @huge(ptr @cell, i32 5)
          call i32 (ptr, ...) @printf(ptr @format, i32 %sum)
          %zero = call i32 @after(i32 -1)
          ret i32 %zero
        }}
        define i32 @huge(ptr %cell, i32 %rounds) noinline {{
        entry:
          br label %loop
        loop:
          %round = phi i32 [0, %entry], [%next, %latch]
          %odd = trunc i32 %round to i1
          br i1 %odd, label %long, label %latch
        long:
          {padding}
          br label %latch
        latch:
          %next = call i32 @after(i32 %round)
          %more = icmp slt i32 %next, %rounds
          br i1 %more, label %loop, label %done
        done:
          ret i32 %next
        }}
        define i32 @after(i32 %x) noinline {{
          %y = add i32 %x, 1
          ret i32 %y
        }}"#
    );
    let folder = Folder::new();
    for object in objects(&folder, &folder.write("huge.ll", source), &[]) {
        assert!(object.metadata().unwrap().len() > 1 << 20);
        assert_eq!(riscv_program(&folder.gcc("huge", &[&object], &[])).stdout_text(), "5\n");
    }
}
