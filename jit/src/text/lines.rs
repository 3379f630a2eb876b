//! The line of each instruction: that of its `!dbg` location if the text has debug information, and otherwise its own.
//!
//! This is a step of its own after reading, so that the reader pays nothing for it. A location that cannot be
//! understood is no error, and gives no line.

use foldhash::HashMap;
use memchr::memmem;

use super::lexer::Lexer;
use super::{Positions, Reader};
use crate::error::line_starts;
use crate::ir::{Line, Lines, Module};

struct Finder<'r, 's> {
    reader: &'r Reader<'s>,
    lines: Lines,
    /// Where each line but the first starts, unless the text has debug information.
    line_starts: Option<Vec<usize>>,
    /// What the node at a place has led to, since many instructions may name one long node.
    locations: HashMap<u32, Option<Line>>,
    scopes: HashMap<u32, Option<u32>>,
    files: HashMap<u32, Option<u32>>,
}

impl Reader<'_> {
    /// Gives the module that was read, with positions, from `source`.
    pub(super) fn with_lines(mut self, source: &[u8]) -> Module {
        let (mut module, positions) = (std::mem::take(&mut self.module), self.positions.take().unwrap_or_default());
        let has_locations = memmem::find(source, b"!DILocation(").is_some();
        let starts = (!has_locations).then(|| line_starts(source).collect());
        let (lines, locations, scopes, files) = Default::default();
        let mut finder = Finder { reader: &self, lines, line_starts: starts, locations, scopes, files };
        for (function, Positions { nodes, exits, end }) in module.functions.iter_mut().zip(positions) {
            let mut starts: Vec<_> = nodes.iter().chain(&exits).copied().chain([end]).collect();
            starts.sort_unstable();
            starts.dedup();
            let lines: HashMap<_, _> =
                starts.array_windows().map(|&[start, end]| (start, finder.line(source, start, end))).collect();
            let line_at = |start: &u32| lines.get(start).copied().flatten().unwrap_or_default();
            function.lines = nodes.iter().map(line_at).collect();
            function.blocks.iter_mut().zip(&exits).for_each(|(block, start)| block.exit.line = line_at(start));
        }
        module.declarations.lines = finder.lines;
        module
    }
}

impl<'s> Finder<'_, 's> {
    /// The line of the instruction that this part of the text starts with.
    fn line(&mut self, source: &[u8], start: u32, end: u32) -> Option<Line> {
        if let Some(line_starts) = &self.line_starts {
            let (file, before) = (self.lines.file(""), line_starts.partition_point(|&at| at <= start as usize));
            return Some(self.lines.line(file, before as u32 + 1));
        }
        let attachment = memmem::find(&source[start as usize..end as usize], b"!dbg")?;
        let mut lexer = self.reader.lexer.moved_to(start + attachment as u32);
        lexer.advance("!dbg".len());
        self.follow(lexer, |finder| &mut finder.locations, Self::location)
    }

    fn location(&mut self, node: u32) -> Option<Line> {
        let number = self.field(node, "line")?.unsigned().ok()?.try_into().ok()?;
        let file = self.follow(self.field(node, "scope")?, |finder| &mut finder.scopes, Self::file_of_scope)?;
        Some(self.lines.line(file, number))
    }

    fn file_of_scope(&mut self, node: u32) -> Option<u32> {
        self.follow(self.field(node, "file")?, |finder| &mut finder.files, Self::file)
    }

    fn file(&mut self, node: u32) -> Option<u32> {
        let text = |name| Some(String::from_utf8_lossy(&self.field(node, name)?.string().ok()?).into_owned());
        let path = std::path::Path::new(&text("directory").unwrap_or_default()).join(text("filename")?);
        Some(self.lines.file(path.to_str()?))
    }

    /// Reads the node that `reference` is at or names, unless `known` has it.
    fn follow<T: Copy>(
        &mut self,
        reference: Lexer,
        known: fn(&mut Self) -> &mut HashMap<u32, Option<T>>,
        read: fn(&mut Self, u32) -> Option<T>,
    ) -> Option<T> {
        let node = self.reader.definition(reference.at())?;
        known(self).get(&node).copied().unwrap_or_else(|| {
            let found = read(self, node);
            known(self).insert(node, found);
            found
        })
    }

    /// A lexer at the value of a field of a node such as `!DILocation(line: 3, scope: !7)`.
    fn field(&self, node: u32, name: &str) -> Option<Lexer<'s>> {
        let mut lexer = self.reader.lexer.moved_to(node);
        (lexer.eat(b'!') && !lexer.word().is_empty() && lexer.eat(b'(')).then_some(())?;
        while !lexer.at_end() {
            match lexer.peek() {
                b')' => break,
                b'"' => drop(lexer.string().ok()?),
                b'(' | b'{' => lexer.skip_group().ok()?,
                _ => match lexer.word() {
                    [] => lexer.advance(1),
                    word if word == name.as_bytes() && lexer.eat(b':') => return Some(lexer),
                    _ => {}
                },
            }
        }
        None
    }
}
