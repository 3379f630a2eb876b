//! Metadata. Nodes are only indexed as they go by, and the few that matter are read when an instruction names them.

use std::borrow::Cow;

use foldhash::HashMap;

use super::Reader;
use super::lexer::{Lexer, unsupported};
use crate::Result;

/// How LLVM writes the module's flag for its ABI, up to the name.
const ABI_FLAG: &[u8] = br#"!{i32 1, !"target-abi", !""#;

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

/// The operands of a tuple, by kind.
#[derive(Default)]
pub struct Tuple<'s> {
    pub strings: Vec<Cow<'s, [u8]>>,
    pub numbers: Vec<i128>,
    /// The places of references to other nodes.
    pub nodes: Vec<u32>,
}

impl<'s> Tuple<'s> {
    fn read(lexer: &mut Lexer<'s>) -> Result<Self> {
        lexer.expect(b'!')?;
        lexer.expect(b'{')?;
        let (start, mut tuple) = (lexer.at(), Self::default());
        while lexer.more(b'}', lexer.at() == start)? {
            let at = lexer.at();
            if lexer.peek() != b'!' {
                lexer.word();
                tuple.numbers.push(integer(lexer)?);
            } else if lexer.digits(1).is_some() {
                tuple.nodes.push(at);
            } else {
                lexer.advance(1);
                tuple.strings.push(lexer.string()?);
            }
        }
        Ok(tuple)
    }

    /// Whether its first string is this one.
    pub fn is_tagged(&self, tag: &[u8]) -> bool {
        self.strings.first().is_some_and(|first| **first == *tag)
    }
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
        let text = self.lexer.moved_to(at).rest();
        if text.strip_prefix(ABI_FLAG).is_some_and(|name| !name.starts_with(b"lp64d\"")) {
            return Err(unsupported(at, "an ABI other than LP64D; compile with -mabi=lp64d"));
        }
        let tag = text.strip_prefix(b"!{!\"");
        self.promises.present |= tag.is_some_and(|tag| tag.starts_with(super::parallel::PROPERTY));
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
            match self.attachment()? {
                (b"prof", node) => profile = Some(node),
                (name, node) if self.promises.present => self.note_promise(name, node),
                _ => {}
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

    /// The place of the node that stands, or is named, at this place.
    pub(super) fn definition(&self, at: u32) -> Option<u32> {
        self.lexer.moved_to(at).digits(1).map_or(Some(at), |number| self.metadata.get(number))
    }

    /// The tuple that stands or is named at this place, if it holds only strings, integers and other nodes.
    pub(super) fn tuple(&mut self, at: u32) -> Result<Option<Tuple<'s>>> {
        let Some(start) = self.definition(at) else { return Ok(None) };
        let mut lexer = self.lexer.moved_to(start);
        let tuple = Tuple::read(&mut lexer).ok();
        // Many instructions may name one long tuple.
        self.spend((lexer.at() - start) as usize / 16)?;
        Ok(tuple)
    }

    /// The name of the `DILocalVariable` at this place, unless it is very long. LLVM writes it first.
    pub(super) fn variable_name(&self, at: u32) -> Option<Cow<'s, [u8]>> {
        let text = self.lexer.moved_to(self.definition(at)?).rest();
        let mut lexer = Lexer::new(text[..text.len().min(1024)].strip_prefix(b"!DILocalVariable(")?);
        (lexer.keyword("name") && lexer.eat(b':')).then(|| lexer.string().ok())?
    }
}
