//! What the rows of this crate share. `docs/formats.md` gives them byte by byte.

use serde::Serialize;
use serde::de::DeserializeOwned;
use shredlog_fields::{Personal, Tombstone};
use shredlog_journal::Expect;
use shredlog_scopes::{Error, Scopes};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, KeyRange, Limit, Row};
use shredlog_tenancy::{Kind, Name, Scope};
use std::fmt::Display;

pub(crate) use shredlog_scopes::rows::key;

/// The first byte of each sort of row key.
pub(crate) mod tag {
    /// A value.
    pub(crate) const VALUE: u8 = b'a';
    /// A value that was overwritten or deleted while it was protected.
    pub(crate) const KEPT: u8 = b'b';
    /// The content of an item's version.
    pub(crate) const VERSION: u8 = b'c';
    /// An item's name.
    pub(crate) const ITEM_NAME: u8 = b'd';
    /// An item's scope, subjects, last number and expiry.
    pub(crate) const HEAD: u8 = b'e';
    /// From a version's number to its scope.
    pub(crate) const NUMBER: u8 = b'f';
    /// Items by the time of their expiry.
    pub(crate) const EXPIRY: u8 = b'g';
    /// The content of a message.
    pub(crate) const MESSAGE: u8 = b'h';
    /// Where an unfinished message stands.
    pub(crate) const TICKET: u8 = b'i';
    /// The waiting messages of a correlation key, in order.
    pub(crate) const QUEUE: u8 = b'j';
    /// How many messages a correlation key has had.
    pub(crate) const TURN: u8 = b'k';
    /// The message that a waiter has claimed.
    pub(crate) const CLAIM: u8 = b'l';
}

/// How many rows of content, of up to 1 MiB each, are fetched at once.
pub(crate) const CONTENTS_PER_READ: usize = 16;

const MAC_LEN: usize = 16;

/// A keyed hash that stands for names in a row's key.
pub(crate) type Pseudonym = [u8; 16];

/// Normalises a name as a scope's is. An error calls it `what`.
pub(crate) fn name(what: &str, text: impl Display) -> Result<Name, Error> {
    let invalid = |_| Error::invalid(format!("the {what} must have 1 to {} bytes", Name::MAX_LEN));
    Name::new(text).map_err(invalid)
}

/// A scope of one of this crate's kinds. Its name says nothing, so that no user's name equals it or
/// differs from it by case, and no reason is refused for holding it.
pub(crate) fn own_scope(kind: &'static str, token: &[u8; 16]) -> Scope {
    let name = Name::new(hex::encode(token)).expect("hex is a name");
    Scope::from_parts(Kind::new(kind).expect("a constant"), name)
}

/// Encodes a row that holds no envelope, with a tag that ties it to its key. These rows say what is
/// served and what is swept, so a changed one must not be believed.
pub(crate) fn encode_tagged(scopes: &Scopes, key: &[u8], value: &impl Serialize) -> Bytes {
    let encoded = row::encode(value);
    let tag: [u8; MAC_LEN] = scopes.naming().mac("state/row").with(key).with(&encoded).finish();
    [&encoded[..], &tag].concat().into()
}

pub(crate) fn decode_tagged<T: DeserializeOwned>(
    scopes: &Scopes,
    what: &'static str,
    key: &[u8],
    stored: &[u8],
) -> Result<T, Error> {
    row::after_version(what, stored)?;
    let mac = |encoded| scopes.naming().mac("state/row").with(key).with(encoded);
    match stored.split_last_chunk::<MAC_LEN>() {
        Some((encoded, tag)) if mac(encoded).matches(tag) => Ok(row::decode(what, encoded)?),
        _ => Err(FormatError::Unreadable(what).into()),
    }
}

/// The `N` bytes of a row's key that start at `offset`.
pub(crate) fn part<const N: usize>(key: &[u8], offset: usize) -> Result<[u8; N], Error> {
    let part = key.get(offset..).and_then(<[u8]>::first_chunk).copied();
    Ok(part.ok_or(FormatError::Unreadable("a row's key"))?)
}

/// The first rows of `range`, and the range that is left after them.
pub(crate) async fn first_rows(
    scopes: &Scopes,
    range: &KeyRange,
    limit: Limit,
) -> Result<(Vec<Row>, KeyRange), Error> {
    let mut rest = range.clone();
    Ok((scopes.view().next_rows(&mut rest, limit).await?, rest))
}

pub(crate) fn check_count(what: &str, count: usize, limit: usize) -> Result<(), Error> {
    let over = || Error::invalid(format!("{count} {what} are given, and the limit is {limit}"));
    if count <= limit { Ok(()) } else { Err(over()) }
}

/// `current` is 0 for something that is absent.
pub(crate) fn check_expected(expect: Expect, current: u64) -> Result<(), Error> {
    let expected = match expect {
        Expect::Any => current,
        Expect::New => 0,
        Expect::Version(version) => version,
    };
    if expected == current { Ok(()) } else { Err(Error::Conflict { expected, current }) }
}

/// Goes on past an erasure, and past nothing else.
pub(crate) fn tolerate<T>(read: Result<T, Error>) -> Result<Personal<T>, Error> {
    match read {
        Err(Error::Erased(it)) => Ok(Personal::Erased(Tombstone { at: it.at, reason: it.reason })),
        read => read.map(Personal::Present),
    }
}
