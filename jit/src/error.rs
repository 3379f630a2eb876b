//! The one error type: a cause, and the place where it arose.

use std::fmt;
use std::panic::Location;

use crate::ir::{Block, Value};

/// The result of anything in rvjit that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The IR is malformed, or the API was misused.
    Invalid,
    /// The IR is valid, but uses something that rvjit lacks.
    Unsupported,
    /// The input is past a stated limit.
    Limit,
    /// A symbol is missing, defined twice or of the wrong kind.
    Link,
    /// The machine or the operating system cannot do what was asked.
    System,
}

/// Why an operation failed. The engine stays usable after any error.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    function: Option<String>,
    offset: Option<u32>,
    position: Option<Position>,
    module: Option<usize>,
    fault: Option<Fault>,
    caller: Option<&'static Location<'static>>,
}

/// A place in a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// Counted from one.
    pub line: usize,
    /// In characters, counted from one.
    pub column: usize,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let prefix = if kind == ErrorKind::Unsupported { "unsupported: " } else { "" };
        let message = format!("{prefix}{message}");
        Self(Box::new(Details {
            kind,
            message,
            function: None,
            offset: None,
            position: None,
            module: None,
            fault: None,
            caller: None,
        }))
    }

    /// Names the function at fault, unless one is named already.
    pub(crate) fn in_function(mut self, name: &str) -> Self {
        self.0.function.get_or_insert_with(|| name.into());
        self
    }

    /// Gives the byte offset in the source text, unless a more exact one is known already.
    pub(crate) fn at(mut self, offset: impl Into<Option<u32>>) -> Self {
        self.0.offset = self.0.offset.or(offset.into());
        self
    }

    /// Gives the call of the builder that is at fault.
    pub(crate) fn called_from(mut self, caller: Option<&'static Location<'static>>) -> Self {
        self.0.caller = caller;
        self
    }

    /// What the verifier found, if that is the cause.
    pub(crate) fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }

    /// The name of the function that it arose in.
    pub fn function(&self) -> Option<&str> {
        self.0.function.as_deref()
    }

    /// The call of the builder that caused it.
    pub fn caller(&self) -> Option<&'static Location<'static>> {
        self.0.caller
    }

    pub(crate) fn in_module(mut self, index: usize) -> Self {
        self.0.module = Some(index);
        self
    }

    /// Works out the [`position`](Self::position), given the text that the error is about.
    pub fn in_text(mut self, text: &[u8]) -> Self {
        self.0.position = self.offset().map(|offset| {
            let before = &text[..offset.min(text.len())];
            let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
            let (line, start) = (2..).zip(line_starts(before)).last().unwrap_or((1, 0));
            Position { line, column: 1 + String::from_utf8_lossy(&before[start..]).chars().count() }
        });
        self
    }

    /// The line and column of the cause, if its text was at hand.
    pub fn position(&self) -> Option<Position> {
        self.0.position
    }

    /// Which of the modules given to [`Engine::link`](crate::Engine::link) it is about, counted from zero.
    pub fn module(&self) -> Option<usize> {
        self.0.module
    }

    /// The cause, without the place that `Display` puts before it.
    pub fn message(&self) -> String {
        let function = self.0.function.as_ref().map(|name| format!(" (in function {name:?})"));
        self.0.message.clone() + &function.unwrap_or_default()
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The byte offset of the cause, if the IR was read from text.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset.map(|offset| offset as usize)
    }
}

/// Where each line but the first starts. A line ends with LF, CR LF or CR.
pub fn line_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&end| !text[end..].starts_with(b"\r\n")).map(|end| end + 1)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Position { line, column }) = self.position() {
            write!(f, "line {line}, column {column}: ")?;
        }
        self.caller().iter().try_for_each(|caller| write!(f, "{caller}: "))?;
        f.write_str(&self.message())
    }
}

impl std::error::Error for Error {}

/// What is wrong with a function, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub message: Box<str>,
    pub block: Block,
    /// The node at fault, or `Value::NONE` if it is the block's exit.
    pub node: Value,
    /// The operand that is out of scope, or `Value::NONE` if the fault is of another kind.
    pub operand: Value,
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let mut error = Self::new(ErrorKind::Invalid, &fault.message);
        error.0.fault = Some(fault);
        error
    }
}
