//! Metadata. Nodes are only indexed as they go by, and the few that matter are read when an instruction names them.

use std::borrow::Cow;

use foldhash::HashMap;

use super::Reader;
use super::lexer::{Lexer, invalid};
use crate::Result;

/// Where each numbered node starts.
#[derive(Default)]
pub struct Index {
    /// Zero for a number without a node.
    dense: Vec<u32>,
    /// For numbers so large that `dense` would outgrow the text.
    sparse: HashMap<u64, u32>,
}

impl Index {
    fn insert(&mut self, number: u64, at: u32) {
        if number > u64::from(at / 4) {
            self.sparse.insert(number, at);
            return;
        }
        self.dense.resize(self.dense.len().max(number as usize + 1), 0);
        self.dense[number as usize] = at;
    }

    fn get(&self, number: u64) -> Option<u32> {
        let dense = self.dense.get(usize::try_from(number).ok()?).filter(|&&at| at != 0);
        dense.or_else(|| self.sparse.get(&number)).copied()
    }
}

/// The strings and the integers of a tuple.
#[derive(Default)]
pub struct Tuple<'s> {
    pub strings: Vec<Cow<'s, [u8]>>,
    pub numbers: Vec<i128>,
}

/// Takes a decimal integer; one too large saturates.
pub fn integer(lexer: &mut Lexer) -> Result<i128> {
    let number = lexer.word_as(|word| match str::from_utf8(word).ok()?.parse::<i128>() {
        Err(error) if *error.kind() == std::num::IntErrorKind::PosOverflow => Some(i128::MAX),
        number => number.ok(),
    });
    number.ok_or_else(|| lexer.expected("an integer"))
}

impl<'s> Reader<'s> {
    /// Reads `!name = node`.
    pub(super) fn metadata_definition(&mut self) -> Result<()> {
        let number = self.lexer.digits(1);
        if number.is_none() {
            self.lexer.name(1)?;
        }
        self.lexer.expect(b'=')?;
        self.lexer.keyword("distinct");
        let at = self.skip_metadata()?;
        number.into_iter().for_each(|number| self.metadata.insert(number, at));
        Ok(())
    }

    /// Takes a node, a reference to one or a string, and gives its place.
    #[inline]
    pub(super) fn skip_metadata(&mut self) -> Result<u32> {
        let at = self.lexer.at();
        if self.lexer.peek() != b'!' {
            return Err(self.lexer.expected("metadata"));
        }
        if self.lexer.digits(1).is_none() {
            self.lexer.advance(1);
            self.lexer.word();
            match self.lexer.peek() {
                b'(' | b'{' => self.lexer.skip_group()?,
                b'"' => drop(self.lexer.string()?),
                _ => return Err(self.lexer.moved_to(at).expected("metadata")),
            }
        }
        Ok(at)
    }

    /// Takes `!name node`, and gives the name and the node's place.
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(&'s [u8], u32)> {
        self.lexer.expect(b'!')?;
        Ok((self.lexer.word(), self.skip_metadata()?))
    }

    /// Takes the attachments at the end of an instruction, and gives the place of its `!prof` node.
    #[inline(always)]
    pub(super) fn attachments(&mut self) -> Result<Option<u32>> {
        if self.lexer.peek() == b',' { self.some_attachments() } else { Ok(None) }
    }

    fn some_attachments(&mut self) -> Result<Option<u32>> {
        let mut profile = None;
        while self.lexer.eat(b',') {
            if let (b"prof", node) = self.attachment()? {
                profile = Some(node);
            }
        }
        Ok(profile)
    }

    /// Takes a comma, unless attachments follow it.
    #[inline(always)]
    pub(super) fn comma(&mut self) -> bool {
        let mut lexer = self.lexer;
        let found = lexer.eat(b',') && lexer.peek() != b'!';
        if found {
            self.lexer = lexer;
        }
        found
    }

    /// A lexer just inside the node that is, or is named, at this place; and the node's kind.
    fn open_node(&self, at: u32) -> Option<(Lexer<'s>, &'s [u8])> {
        let mut lexer = self.lexer.moved_to(at);
        if let Some(number) = lexer.digits(1) {
            lexer = lexer.moved_to(self.metadata.get(number)?);
        }
        let kind = lexer.eat(b'!').then(|| lexer.word())?;
        (lexer.eat(b'{') || lexer.eat(b'(')).then_some((lexer, kind))
    }

    /// The tuple at this place, which may hold only strings and integers.
    pub(super) fn tuple(&mut self, at: u32) -> Result<Tuple<'s>> {
        let Some((mut lexer, b"")) = self.open_node(at) else {
            return Err(invalid(at, "expected a tuple that the module defines, such as `!{i32 16}`"));
        };
        let (start, mut tuple) = (lexer.at(), Tuple::default());
        while lexer.more(b'}', lexer.at() == start)? {
            if lexer.eat(b'!') {
                tuple.strings.push(lexer.string()?);
            } else {
                lexer.word();
                tuple.numbers.push(integer(&mut lexer)?);
            }
        }
        // Many instructions may name one long tuple.
        self.spend((lexer.at() - start) as usize / 8)?;
        Ok(tuple)
    }

    /// The name of the `DILocalVariable` at this place. LLVM writes it first.
    pub(super) fn variable_name(&self, at: u32) -> Option<Cow<'s, [u8]>> {
        let (mut lexer, b"DILocalVariable") = self.open_node(at)? else { return None };
        (lexer.keyword("name") && lexer.eat(b':')).then(|| lexer.string().ok())?
    }
}
