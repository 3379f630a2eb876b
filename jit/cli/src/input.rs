//! A file of IR, and errors that point into it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use memmap2::{Mmap, MmapOptions, UncheckedAdvice};
use rvjit::Position;

use crate::failure::Failure;

/// The reader's limit, past which a file is refused before it is read.
const MAX_SIZE: u64 = i32::MAX as u64;

pub struct Input {
    pub name: String,
    text: Text,
}

enum Text {
    /// A regular file, which costs no copy.
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Input {
    pub fn open(path: &Path) -> Result<Self, Failure> {
        let (name, text) = match path.to_str() {
            Some("-") => ("<stdin>".into(), read(io::stdin().lock())),
            _ => (path.display().to_string(), File::open(path).and_then(load)),
        };
        Ok(Self { text: text.map_err(|cause| Failure::new(format_args!("cannot read {name}: {cause}")))?, name })
    }

    pub fn text(&self) -> &[u8] {
        match &self.text {
            Text::Mapped(map) => map,
            Text::Read(bytes) => bytes,
        }
    }

    /// Gives back the pages of a mapped file, which are read again if they are needed.
    pub fn release(&self) {
        if let Text::Mapped(map) = &self.text {
            // SAFETY: the mapping is never written, so it reads the same afterwards.
            _ = unsafe { map.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    /// Words an error as `FILE:LINE:COLUMN`, and shows that line if it is text.
    pub fn blame(&self, error: rvjit::Error) -> Failure {
        let error = error.in_text(self.text());
        let Some(Position { line, column }) = error.position() else {
            return Failure::new(format_args!("{}: {}", self.name, error.message()));
        };
        let heading = format!("{}:{line}:{column}: error: {}\n", self.name, error.message());
        let source = String::from_utf8_lossy(line_around(self.text(), error.offset().unwrap_or(0)));
        let source = source.trim_start_matches('\u{feff}');
        if source.contains(|char: char| char.is_control() && char != '\t') {
            return Failure(heading);
        }
        let offset = source.char_indices().nth(column - 1).map_or(source.len(), |(offset, _)| offset);
        let snippet = Snippet::source(source).line_start(line).annotation(AnnotationKind::Primary.span(offset..offset));
        let shown = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        Failure(format!("{heading}{shown}\n"))
    }
}

fn line_around(text: &[u8], offset: usize) -> &[u8] {
    let ends_line = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let start = text[..offset.min(text.len())].iter().rposition(ends_line).map_or(0, |end| end + 1);
    text[start..].split(ends_line).next().unwrap_or_default()
}

fn load(file: File) -> io::Result<Text> {
    match file.metadata()? {
        metadata if metadata.len() > MAX_SIZE => Err(too_large()),
        // SAFETY: like other compilers, this one relies on its input not changing while it is read.
        metadata if metadata.is_file() => unsafe { MmapOptions::new().populate().map(&file) }.map(Text::Mapped),
        _ => read(file),
    }
}

fn read(stream: impl Read) -> io::Result<Text> {
    let mut bytes = Vec::new();
    let size = stream.take(MAX_SIZE + 1).read_to_end(&mut bytes)?;
    if size as u64 > MAX_SIZE { Err(too_large()) } else { Ok(Text::Read(bytes)) }
}

fn too_large() -> io::Error {
    io::Error::other("it is larger than the limit of 2 GiB")
}
