//! Tokens, recognised in place.
//!
//! The lexer always stands at the first byte of a token, so one byte of lookahead picks a rule and `at` is the
//! place of any error. Taking a token also takes the blanks and comments after it.

use std::borrow::Cow;
use std::fmt::Display;

use crate::{Error, ErrorKind, Result};

const WORD: u8 = 1;
const BLANK: u8 = 2;
/// Brackets, and what can hide them.
const GROUPING: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' => WORD,
            b' ' | b'\t' | b'\r' | b'\n' => BLANK,
            b';' | b'/' => BLANK | GROUPING,
            b'(' | b')' | b'{' | b'}' | b'"' => GROUPING,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Whether a keyword or an unquoted name may hold this byte.
#[inline]
pub fn is_word_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == WORD
}

#[cold]
pub fn invalid(at: u32, message: impl Display) -> Error {
    Error::new(ErrorKind::Invalid, message).at(at)
}

#[cold]
pub fn unsupported(at: u32, message: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, message).at(at)
}

#[cold]
pub fn past_limit(at: u32, message: impl Display) -> Error {
    Error::new(ErrorKind::Limit, message).at(at)
}

/// Bytes of the source as they can stand in a message.
pub fn shown(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(100)]).escape_debug().collect()
}

/// What follows a sigil, or names a block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name<'s> {
    Number(u32),
    Text(Cow<'s, [u8]>),
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(&shown(text)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Lexer<'s> {
    text: &'s [u8],
    /// The end of `text` that is yet to be read.
    rest: &'s [u8],
}

impl<'s> Lexer<'s> {
    /// Stands at the first token of `text`, which is shorter than 4 GiB.
    pub fn new(text: &'s [u8]) -> Self {
        Self { text, rest: without_blanks(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)) }
    }

    /// Another lexer, at a place where this one has stood.
    pub fn moved_to(&self, at: u32) -> Self {
        Self { rest: &self.text[at as usize..], ..*self }
    }

    #[inline]
    pub fn at(&self) -> u32 {
        (self.text.len() - self.rest.len()) as u32
    }

    /// The text that has been taken since this lexer stood where `earlier` does.
    pub fn since(&self, earlier: &Self) -> &'s [u8] {
        &earlier.rest[..earlier.rest.len() - self.rest.len()]
    }

    pub fn at_end(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn rest(&self) -> &'s [u8] {
        self.rest
    }

    /// The next byte, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.rest.get(distance).copied().unwrap_or(0)
    }

    /// Takes a token of this length.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        let rest = &self.rest[length..];
        self.rest = match *rest {
            [b' ', next, ..] if !is_blank(next) => &rest[1..],
            [next, ..] if !is_blank(next) => rest,
            _ => without_blanks(rest),
        };
    }

    /// Takes a short number that directly follows `sigil`.
    #[inline(always)]
    pub fn numbered(&mut self, sigil: &str) -> Option<u32> {
        let (number, rest) = short_number(self.rest.strip_prefix(sigil.as_bytes())?)?;
        self.finish_word(rest).then_some(number)
    }

    /// The error for a token that is not `what`.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Error {
        let first = self.rest().utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        match self.rest.split_at_checked(first.map_or(1, char::len_utf8)) {
            Some((first, others)) => {
                let token = shown(&self.rest[..first.len() + word_length(others)]);
                invalid(self.at(), format_args!("expected {what}, found `{token}`"))
            }
            None => invalid(self.at(), format_args!("expected {what}, found the end of the file")),
        }
    }

    /// Takes this punctuation if it is next.
    #[inline(always)]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected_punctuation(punctuation)) }
    }

    #[cold]
    fn expected_punctuation(&self, punctuation: u8) -> Error {
        self.expected(format_args!("`{}`", char::from(punctuation)))
    }

    /// Whether a list that `close` ends has another item, taking the comma before any but the first.
    #[inline]
    pub fn more(&mut self, close: u8, first: bool) -> Result<bool> {
        if self.eat(close) {
            return Ok(false);
        }
        if first || self.eat(b',') { Ok(true) } else { Err(self.expected(format_args!("`,` or `{}`", close as char))) }
    }

    /// Takes this keyword if it is next.
    #[inline(always)]
    pub fn keyword(&mut self, keyword: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(keyword.as_bytes()) else { return false };
        self.finish_word(rest)
    }

    /// Moves on to `rest`, unless that continues the word before it.
    #[inline(always)]
    fn finish_word(&mut self, rest: &'s [u8]) -> bool {
        self.rest = match *rest {
            [b' ', next, ..] if !is_blank(next) => &rest[1..],
            [b',' | b')', ..] => rest,
            [next, ..] if is_word_byte(next) => return false,
            _ => without_blanks(rest),
        };
        true
    }

    #[inline(always)]
    pub fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.keyword(keyword) { Ok(()) } else { Err(self.expected(format_args!("`{keyword}`"))) }
    }

    /// The keyword, number or unquoted name that is next; empty if there is none.
    #[inline]
    pub fn peek_word(&self) -> &'s [u8] {
        &self.rest[..word_length(self.rest)]
    }

    #[inline]
    pub fn word(&mut self) -> &'s [u8] {
        let word = self.peek_word();
        self.advance(word.len());
        word
    }

    /// Takes the next word if `meaning` knows it.
    #[inline]
    pub fn word_as<T>(&mut self, meaning: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        meaning(word).inspect(|_| self.advance(word.len()))
    }

    /// Takes a whole token of up to 19 digits that starts `skip` bytes on.
    #[inline]
    pub fn digits(&mut self, skip: usize) -> Option<u64> {
        let (mut end, mut number) = (skip, 0u64);
        while let digit @ 0..=9 = self.peek_at(end).wrapping_sub(b'0') {
            number = number.wrapping_mul(10).wrapping_add(digit.into());
            end += 1;
        }
        if !(1..=19).contains(&(end - skip)) || is_word_byte(self.peek_at(end)) {
            return None;
        }
        self.advance(end);
        Some(number)
    }

    /// Takes a decimal integer of up to 19 digits, wrapped to 64 bits.
    #[inline]
    pub fn small_integer(&mut self) -> Option<i64> {
        if let Some(number) = self.numbered("") {
            return Some(number.into());
        }
        let negative = self.peek() == b'-';
        let magnitude = self.digits(negative.into())? as i64;
        Some(if negative { magnitude.wrapping_neg() } else { magnitude })
    }

    #[inline]
    pub fn unsigned(&mut self) -> Result<u64> {
        self.digits(0).ok_or_else(|| self.expected("a number"))
    }

    fn raw_string(&mut self) -> Result<&'s [u8]> {
        let Some(rest) = self.rest().strip_prefix(b"\"") else { return Err(self.expected("a string")) };
        let length = memchr::memchr(b'"', rest).ok_or_else(|| invalid(self.at(), "this string is never closed"))?;
        self.advance(length + 2);
        Ok(&rest[..length])
    }

    /// Takes a quoted string, and gives it without its escapes.
    pub fn string(&mut self) -> Result<Cow<'s, [u8]>> {
        let mut rest = self.raw_string()?;
        if !rest.contains(&b'\\') {
            return Ok(rest.into());
        }
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        let mut bytes = Vec::with_capacity(rest.len());
        loop {
            let (byte, length) = match *rest {
                [] => return Ok(bytes.into()),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                    (digit(high) << 4 | digit(low), 3)
                }
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
    }

    /// Takes a name after a sigil of `skip` bytes.
    pub fn name(&mut self, skip: usize) -> Result<Name<'s>> {
        let at = self.at();
        if let Some(number) = self.digits(skip) {
            return u32::try_from(number).map(Name::Number).map_err(|_| invalid(at, "this number is too large"));
        }
        self.rest = self.rest.get(skip..).unwrap_or_default();
        match self.peek() {
            b'"' => Ok(Name::Text(self.string()?)),
            byte if is_word_byte(byte) => Ok(Name::Text(self.word().into())),
            _ => Err(invalid(at, "expected a name")),
        }
    }

    /// Takes the bracket that is next, and all up to the one that closes it.
    pub fn skip_group(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at(), 0usize);
        loop {
            let special = self.rest.iter().position(|&byte| CLASSES[usize::from(byte)] & GROUPING != 0);
            self.rest = &self.rest[special.ok_or_else(|| invalid(start, "this bracket is never closed"))?..];
            match self.peek() {
                b'"' => _ = self.raw_string()?,
                b';' => self.advance(0),
                b'/' => self.skip_slash()?,
                bracket => {
                    depth = if matches!(bracket, b'(' | b'{') { depth + 1 } else { depth.saturating_sub(1) };
                    self.advance(1);
                    if depth == 0 {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Takes the slash that is next, with the comment that it may open.
    fn skip_slash(&mut self) -> Result<()> {
        let rest = if self.peek_at(1) == b'*' { after_block_comment(self.rest) } else { self.rest.get(1..) };
        self.rest = rest.ok_or_else(|| invalid(self.at(), "this comment is never closed"))?;
        Ok(())
    }

    /// Takes a function's body from its opening brace, looking only at lines that hold a brace or a slash.
    pub fn skip_body(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at(), 0usize);
        while let Some(distance) = memchr::memchr3(b'{', b'}', b'/', self.rest) {
            let from_brace = self.rest.len() - distance;
            self.rest = &self.rest[memchr::memrchr(b'\n', &self.rest[..distance]).unwrap_or(0)..];
            // A string or a comment that starts earlier on the line may hide it.
            while let Some(distance) = self.rest.len().checked_sub(from_brace) {
                let Some(distance) = memchr::memchr2(b'"', b';', &self.rest[..distance]) else {
                    self.rest = &self.rest[distance..];
                    if self.peek() == b'/' {
                        self.skip_slash()?;
                        break;
                    }
                    depth = if self.peek() == b'{' { depth + 1 } else { depth.saturating_sub(1) };
                    self.advance(1);
                    if depth == 0 {
                        return Ok(());
                    }
                    break;
                };
                self.rest = &self.rest[distance..];
                if self.peek() == b'"' { _ = self.raw_string()? } else { self.advance(0) }
            }
        }
        Err(invalid(start, "this function's body is never closed"))
    }
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] & BLANK != 0
}

fn without_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = match *text {
            // The end of one instruction and the indentation of the next.
            [b'\n', b' ', b' ', next, ..] if !is_blank(next) => return &text[3..],
            [b' ', ..] => {
                let mut spaces = 0;
                while text.get(spaces..spaces + 8) == Some(b"        ") {
                    spaces += 8;
                }
                let eight = text[spaces..].first_chunk().map(|&eight| u64::from_le_bytes(eight));
                let more = eight.map_or(0, |eight| (eight ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() / 8);
                &text[(spaces + more as usize).max(1)..]
            }
            [b'\t' | b'\r' | b'\n', ..] => &text[1..],
            [b';', ..] => &text[memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())..],
            [b'/', b'*', ..] if let Some(rest) = after_block_comment(text) => rest,
            _ => return text,
        };
    }
}

/// What follows the `/* */` comment that starts `text`, if that is closed.
#[cold]
fn after_block_comment(text: &[u8]) -> Option<&[u8]> {
    let inside = &text["/*".len()..];
    Some(&inside[memchr::memmem::find(inside, b"*/")? + "*/".len()..])
}

/// The number of up to seven digits that starts `text`, and what follows it. One near the end is not found.
#[inline(always)]
fn short_number(text: &[u8]) -> Option<(u32, &[u8])> {
    let mut number = 0;
    for (length, byte) in text.first_chunk::<12>()?[..8].iter().enumerate() {
        match byte.wrapping_sub(b'0') {
            digit @ 0..=9 => number = number * 10 + u32::from(digit),
            _ => return (length > 0).then(|| (number, &text[length..])),
        }
    }
    None
}

#[inline]
fn word_length(text: &[u8]) -> usize {
    text.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(text.len())
}
