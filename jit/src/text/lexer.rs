//! Tokens, recognised in place.
//!
//! The lexer always stands at the first byte of a token, so one byte of lookahead picks a rule and `at` is the
//! place of any error. Taking a token also takes the blanks and comments after it.

use std::borrow::Cow;
use std::fmt::Display;

use crate::{Error, ErrorKind, Result};

const WORD: u8 = 1;
const BLANK: u8 = 2;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' => WORD,
            b' ' | b'\t' | b'\r' | b'\n' | b';' => BLANK,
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
    position: usize,
}

impl<'s> Lexer<'s> {
    /// Stands at the first token of `text`, which is shorter than 4 GiB.
    pub fn new(text: &'s [u8]) -> Self {
        let mut lexer = Self { text, position: 0 };
        lexer.advance(if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
        lexer
    }

    /// Another lexer, at a place where this one has stood.
    pub fn moved_to(&self, at: u32) -> Self {
        Self { position: at as usize, ..*self }
    }

    #[inline]
    pub fn at(&self) -> u32 {
        self.position as u32
    }

    pub fn at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    /// All that is yet to be read.
    #[inline]
    pub fn rest(&self) -> &'s [u8] {
        self.text.get(self.position..).unwrap_or_default()
    }

    /// The next byte, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline]
    pub fn peek_at(&self, distance: usize) -> u8 {
        self.byte(self.position + distance)
    }

    #[inline]
    fn byte(&self, position: usize) -> u8 {
        self.text.get(position).copied().unwrap_or(0)
    }

    /// Takes a token of this length.
    #[inline]
    pub fn advance(&mut self, length: usize) {
        let end = self.position + length;
        self.position = end + usize::from(self.byte(end) == b' ');
        if CLASSES[usize::from(self.peek())] == BLANK {
            self.skip_blanks();
        }
    }

    fn skip_blanks(&mut self) {
        // The end of one instruction and the indentation of the next.
        if let Some(&[b'\n', b' ', b' ', first]) = self.rest().first_chunk()
            && CLASSES[usize::from(first)] != BLANK
        {
            self.position += 3;
            return;
        }
        loop {
            match self.peek() {
                b' ' if self.rest().starts_with(b"        ") => self.position += 8,
                b' ' | b'\t' | b'\r' | b'\n' => self.position += 1,
                b';' => self.position += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len()),
                _ => return,
            }
        }
    }

    /// The error for a token that is not `what`.
    #[cold]
    pub fn expected(&self, what: impl Display) -> Error {
        let first = self.rest().utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        let length = self.word_end(self.position + first.map_or(1, char::len_utf8)) - self.position;
        match self.rest().get(..length) {
            Some(token) => invalid(self.at(), format_args!("expected {what}, found `{}`", shown(token))),
            None => invalid(self.at(), format_args!("expected {what}, found the end of the file")),
        }
    }

    /// Takes this punctuation if it is next.
    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let found = self.peek() == punctuation;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline]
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
        let found = self.rest().starts_with(keyword.as_bytes()) && !is_word_byte(self.peek_at(keyword.len()));
        if found {
            self.advance(keyword.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.keyword(keyword) { Ok(()) } else { Err(self.expected(format_args!("`{keyword}`"))) }
    }

    #[inline]
    fn word_end(&self, mut position: usize) -> usize {
        while is_word_byte(self.byte(position)) {
            position += 1;
        }
        position
    }

    /// The keyword, number or unquoted name that is next; empty if there is none.
    #[inline]
    pub fn peek_word(&self) -> &'s [u8] {
        self.text.get(self.position..self.word_end(self.position)).unwrap_or_default()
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
        let start = self.position + skip;
        let (mut end, mut number) = (start, 0u64);
        while let digit @ 0..=9 = self.byte(end).wrapping_sub(b'0') {
            number = number.wrapping_mul(10).wrapping_add(digit.into());
            end += 1;
        }
        if !(1..=19).contains(&(end - start)) || is_word_byte(self.byte(end)) {
            return None;
        }
        self.advance(end - self.position);
        Some(number)
    }

    /// Takes a decimal integer of up to 19 digits, wrapped to 64 bits.
    #[inline]
    pub fn small_integer(&mut self) -> Option<i64> {
        let negative = self.peek() == b'-';
        let magnitude = self.digits(negative.into())? as i64;
        Some(if negative { magnitude.wrapping_neg() } else { magnitude })
    }

    #[inline]
    pub fn unsigned(&mut self) -> Result<u64> {
        self.digits(0).ok_or_else(|| self.expected("a number"))
    }

    /// Takes a quoted string, and gives it without its escapes.
    pub fn string(&mut self) -> Result<Cow<'s, [u8]>> {
        let Some(rest) = self.rest().strip_prefix(b"\"") else { return Err(self.expected("a string")) };
        let length = memchr::memchr(b'"', rest).ok_or_else(|| invalid(self.at(), "this string is never closed"))?;
        self.advance(length + 2);
        let mut rest = &rest[..length];
        if !rest.contains(&b'\\') {
            return Ok(rest.into());
        }
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        let mut bytes = Vec::with_capacity(length);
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
        self.position += skip;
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
            let special = self.rest().iter().position(|byte| matches!(byte, b'(' | b')' | b'{' | b'}' | b'"' | b';'));
            self.position += special.ok_or_else(|| invalid(start, "this bracket is never closed"))?;
            match self.peek() {
                b'"' => drop(self.string()?),
                b';' => self.skip_blanks(),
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

    /// Takes a function's body from its opening brace, looking only at lines that hold a brace.
    pub fn skip_body(&mut self) -> Result<()> {
        let (start, mut depth) = (self.at(), 0usize);
        while let Some(distance) = memchr::memchr2(b'{', b'}', self.rest()) {
            let brace = self.position + distance;
            self.position += memchr::memrchr(b'\n', &self.rest()[..distance]).unwrap_or(0);
            // A string or a comment that starts earlier on the line may hide it.
            while let Some(before) = self.text.get(self.position..brace) {
                let Some(distance) = memchr::memchr2(b'"', b';', before) else {
                    depth = if self.text[brace] == b'{' { depth + 1 } else { depth.saturating_sub(1) };
                    self.advance(before.len() + 1);
                    if depth == 0 {
                        return Ok(());
                    }
                    break;
                };
                self.position += distance;
                if self.peek() == b'"' { drop(self.string()?) } else { self.skip_blanks() }
            }
        }
        Err(invalid(start, "this function's body is never closed"))
    }
}
