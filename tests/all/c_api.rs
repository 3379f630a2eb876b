//! The C API, installed and linked as a C project would.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{Finish, Folder, program};
use crate::manual;

#[test]
fn c_programs_use_the_whole_header_with_either_library() {
    let (folder, root) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    Command::new(root.join("jit/capi/install")).arg(folder.path("prefix")).arg("dev").stdout_text();
    let (test, example) = (root.join("tests/c_api/every_call.c"), root.join("examples/c_host.c"));
    let [include, lib] = ["prefix/include", "prefix/lib"].map(|name| folder.path(name).display().to_string());

    let mut pkg_config = Command::new("pkg-config");
    let found = pkg_config
        .env("PKG_CONFIG_PATH", folder.path("prefix/lib/pkgconfig"))
        .args(["--cflags", "--libs", "rvjit"])
        .stdout_text();
    let flags = Vec::from_iter(found.split_whitespace().chain([
        "-Wall",
        "-Werror",
        "-funwind-tables",
        // The older kind of path comes before cargo's `LD_LIBRARY_PATH`, where a stale library may lie.
        "-Wl,--disable-new-dtags",
        "-Xlinker",
        "-rpath",
        "-Xlinker",
        &lib,
    ]));
    assert_eq!(program(folder.gcc("shared", &[&test], &flags)).stdout_text(), "name overflowed by 3\n");
    let archive = folder.path("prefix/lib/librvjit_c.a");
    let output = program(folder.gcc("static", &[&example, &archive], &["-I", &include, "-lm"])).stdout_text();
    assert!(output.ends_with("add up to 29822760083883\n"), "{output}");
    let in_manual = folder.write("square.c", &manual::snippets("c-api.md", "c")[0]);
    assert_eq!(program(folder.gcc("square", &[&in_manual], &flags)).stdout_text(), "9\n");

    let [header, uses] = [root.join("include/rvjit.h"), test].map(|path| fs::read_to_string(path).unwrap());
    let called = header.split('(').filter_map(|before| before.rsplit([' ', '*']).next());
    for name in called.filter(|name| name.starts_with("rvjit_") && !["rvjit_body", "rvjit_combiner"].contains(name)) {
        assert!(uses.contains(&format!("{name}(")), "no test calls {name}");
    }
}
