//! The manual's snippets of C and LLVM IR, and its links. Its Rust is tested by `tests/manual.rs`.

use std::fs;
use std::path::{Path, PathBuf};

use rvjit::{Compiled, Options};

use crate::harness::Folder;

fn docs() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs")
}

/// Their paths from `docs`.
fn pages() -> impl Iterator<Item = String> {
    let names = fs::read_dir(docs()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md")).chain(["../README.md".into()])
}

/// Prose and fenced blocks, in turn.
fn parts(page: &Path) -> Vec<String> {
    fs::read_to_string(page).unwrap().split("\n```").map(String::from).collect()
}

pub fn snippets(page: &str, language: &str) -> Vec<String> {
    let blocks = parts(&docs().join(page)).into_iter().skip(1).step_by(2);
    blocks.filter_map(|block| Some(format!("{}\n", block.strip_prefix(&format!("{language}\n"))?))).collect()
}

fn prose(page: &Path) -> String {
    parts(page).into_iter().step_by(2).collect()
}

#[test]
fn its_c_and_ir_compile() {
    let (folder, include) = (Folder::new(), docs().join("../include"));
    let flags = ["-O2", "-fopenmp", "-Wall", "-Werror", "-I", include.to_str().unwrap()];
    let mut count = 0;
    for page in pages() {
        let to_ir = |source| fs::read_to_string(folder.clang(&folder.write("snippet.c", source), &flags)).unwrap();
        for text in snippets(&page, "c").into_iter().map(to_ir).chain(snippets(&page, "llvm")) {
            Compiled::new(&text, &Options::default()).unwrap_or_else(|error| panic!("{page}: {error} in\n{text}"));
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn its_rust_hides_no_line_from_rustdoc_that_a_reader_would_copy() {
    for page in pages() {
        assert!(
            !snippets(&page, "rust").iter().flat_map(|code| code.lines()).any(|line| line.starts_with("# ")),
            "{page}"
        );
    }
}

#[test]
fn its_links_lead_somewhere() {
    let anchor = |line: &str| {
        let title = line.strip_prefix('#')?.trim_start_matches(['#', ' ']).to_lowercase();
        Some(title.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
    };
    for page in pages().map(|page| docs().join(page)) {
        for (link, _) in prose(&page).split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading =
                || heading.is_empty() || prose(&target).lines().filter_map(anchor).any(|id| id == heading);
            assert!(link.contains("://") || target.exists() && has_heading(), "{} links to {link}", page.display());
        }
    }
}
