use crate::{Error, ErrorKind};
use std::fmt;

/// Why one row of an input cannot be taken. It never quotes the row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRow {
    /// The line that it starts on, from 1. `None` if the input as a whole is at fault.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: String,
}

impl BadRow {
    /// A fault of the row that starts on `line`.
    pub fn at(line: u64, cause: impl fmt::Display) -> Self {
        Self { line: Some(line), cause: cause.to_string() }
    }

    /// A fault of no row in particular.
    pub fn anywhere(cause: impl fmt::Display) -> Self {
        Self { line: None, cause: cause.to_string() }
    }
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// The rows of an input that are refused for one sort of reason.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRows {
    /// The sort of reason.
    pub kind: ErrorKind,
    /// How many faults there are.
    pub count: u64,
    /// The first ten.
    pub first: Vec<BadRow>,
}

impl BadRows {
    /// None yet.
    pub fn new(kind: ErrorKind) -> Self {
        Self { kind, count: 0, first: Vec::new() }
    }

    /// Counts one more.
    pub fn add(&mut self, row: BadRow) {
        self.count += 1;
        if self.first.len() < 10 {
            self.first.push(row);
        }
    }

    /// Fails if there are any.
    pub fn check(self) -> Result<(), Error> {
        if self.count == 0 { Ok(()) } else { Err(Error::BadRows(self)) }
    }
}

impl fmt::Display for BadRows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the input is refused, and nothing was changed:")?;
        self.first.iter().try_for_each(|row| write!(f, "\n  {row}"))?;
        match self.count - self.first.len() as u64 {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
