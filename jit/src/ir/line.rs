//! Lines of source, which a module has only if a tool wants them. No pass decides anything by them.

use std::sync::Arc;

use foldhash::HashMap;

/// An entry of a module's [`Lines`]. It has three bytes, and so fits the padding of an exit and of an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Line([u8; 3]);

impl Line {
    /// Stands where the line is not known.
    pub const NONE: Self = Self([0; 3]);
}

/// The lines that a module's code came from.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "save", derive(serde::Serialize, serde::Deserialize))]
pub struct Lines {
    /// The empty name stands for the module's own text.
    pub files: Vec<Arc<str>>,
    /// The file and the number of each line after `Line::NONE`.
    lines: Vec<(u32, u32)>,
    #[cfg_attr(feature = "save", serde(skip))]
    file_ids: HashMap<Arc<str>, u32>,
    #[cfg_attr(feature = "save", serde(skip))]
    line_ids: HashMap<(u32, u32), Line>,
}

impl Lines {
    /// The one index of this file.
    pub fn file(&mut self, name: &str) -> u32 {
        self.file_ids.get(name).copied().unwrap_or_else(|| {
            let (name, file) = (Arc::<str>::from(name), self.files.len() as u32);
            self.files.push(name.clone());
            self.file_ids.insert(name, file);
            file
        })
    }

    /// The one entry for this line. There is none for line zero, or once three bytes can count no more.
    pub fn line(&mut self, file: u32, number: u32) -> Line {
        *self.line_ids.entry((file, number)).or_insert_with(|| match (self.lines.len() as u32 + 1).to_le_bytes() {
            [bytes @ .., 0] if number > 0 => {
                self.lines.push((file, number));
                Line(bytes)
            }
            _ => Line::NONE,
        })
    }

    /// The file and the number of a line that is known.
    pub fn get(&self, Line([low, middle, high]): Line) -> (&Arc<str>, u32) {
        let (file, number) = self.lines[u32::from_le_bytes([low, middle, high, 0]) as usize - 1];
        (&self.files[file as usize], number)
    }
}
