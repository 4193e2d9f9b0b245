//! The encoding of row values: a format version, then [postcard](https://postcard.jamesmunns.com).

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The format version that this release writes and reads.
pub const VERSION: u8 = 1;

/// Why stored bytes could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The bytes start with a version that this release does not have.
    #[error(
        "{what} has format version {found} and this release reads version {VERSION}; \
         this is no erasure, and a newer release may read it"
    )]
    UnknownVersion {
        /// What was being read.
        what: &'static str,
        /// Its version.
        found: u8,
    },
    /// The bytes are not of the form that their version names.
    #[error("{0} is unreadable: it was damaged or altered")]
    Unreadable(&'static str),
}

/// Encodes a row's value.
pub fn encode(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(128);
    bytes.push(VERSION);
    postcard::to_extend(value, bytes).expect("a row is plain data").into()
}

/// Decodes a row's value, which an error calls `what`.
pub fn decode<'a, T: Deserialize<'a>>(
    what: &'static str,
    bytes: &'a [u8],
) -> Result<T, FormatError> {
    match postcard::take_from_bytes(after_version(what, bytes)?) {
        Ok((value, [])) => Ok(value),
        _ => Err(FormatError::Unreadable(what)),
    }
}

/// Checks the version byte, and returns what follows it.
pub fn after_version<'a>(what: &'static str, bytes: &'a [u8]) -> Result<&'a [u8], FormatError> {
    match bytes {
        [VERSION, rest @ ..] => Ok(rest),
        &[found, ..] => Err(FormatError::UnknownVersion { what, found }),
        [] => Err(FormatError::Unreadable(what)),
    }
}
