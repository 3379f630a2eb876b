//! Makes a test of each `.ll` and `.c` file in each folder of `cases`, and of the Rust in each page of the manual.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn identifier(path: &Path) -> String {
    format!("r#{}", path.file_stem().unwrap().to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

fn cases() -> String {
    let mut code = String::new();
    for folder in entries(Path::new("cases")).iter().filter(|path| path.is_dir()) {
        writeln!(code, "mod {} {{", identifier(folder)).unwrap();
        for case in entries(folder).iter().filter(|path| path.extension().is_some_and(|end| end == "ll" || end == "c"))
        {
            writeln!(code, "#[test] fn {}() {{ super::check({case:?}) }}", identifier(case)).unwrap();
        }
        code += "}\n";
    }
    code
}

fn pages() -> String {
    let pages = entries(Path::new("docs")).into_iter().filter(|path| path.extension().is_some_and(|end| end == "md"));
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let module =
        |page: PathBuf| format!("#[doc = include_str!({:?})] mod {} {{}}\n", root.join(&page), identifier(&page));
    pages.chain(["../README.md".into()]).map(module).collect()
}

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    for (folder, file, code) in [("cases", "cases.rs", cases()), ("docs", "pages.rs", pages())] {
        println!("cargo::rerun-if-changed={folder}");
        fs::write(out.join(file), code).unwrap();
    }
}
