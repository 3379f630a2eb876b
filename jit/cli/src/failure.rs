//! How the command ends when it cannot do its job.

use std::ffi::c_int;
use std::fmt::Display;
use std::io::{self, Write};

/// All that is to be printed.
pub struct Failure(pub String);

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self(format!("error: {message}\n"))
    }

    /// Prints it, and gives the exit status.
    pub fn report(self) -> c_int {
        _ = io::stderr().write_all(self.0.as_bytes());
        1
    }
}

impl From<rvjit::Error> for Failure {
    fn from(error: rvjit::Error) -> Self {
        Self::new(error)
    }
}
