//! The one error type: a cause, and the place where it arose.

use std::fmt;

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
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    function: Option<String>,
    offset: Option<u32>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let prefix = if kind == ErrorKind::Unsupported { "unsupported: " } else { "" };
        Self(Box::new(Details { kind, message: format!("{prefix}{message}"), function: None, offset: None }))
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

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The byte offset of the cause, if the IR was read from text.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset.map(|offset| offset as usize)
    }
}

impl fmt::Display for Details {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.function.iter().try_for_each(|name| write!(f, " (in function {name:?})"))
    }
}
