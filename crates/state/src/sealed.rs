//! The one form of row that holds an envelope. Its key is a tag, its owner, and perhaps more.

use crate::rows::{self, Pseudonym, tag};
use crate::{Content, Data, Label, Sort};
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Envelope, EnvelopeError, Place};
use shredlog_scopes::{Error, Permit, Scopes};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, Key, Row};
use shredlog_tenancy::{Revision, ScopeId, Timestamp};

const WHAT: &str = "a value, an item or a message";

pub(crate) fn unreadable() -> Error {
    FormatError::Unreadable(WHAT).into()
}

impl Sort {
    pub(crate) const ALL: [Self; 5] =
        [Self::Value, Self::KeptValue, Self::ItemName, Self::ItemVersion, Self::Message];

    pub(crate) fn tag(self) -> u8 {
        match self {
            Self::Value => tag::VALUE,
            Self::KeptValue => tag::KEPT,
            Self::ItemName => tag::ITEM_NAME,
            Self::ItemVersion => tag::VERSION,
            Self::Message => tag::MESSAGE,
        }
    }

    /// The key of the scope's one row of this sort, or the start of those of all its values.
    pub(crate) fn key(self, owner: ScopeId) -> Key {
        rows::key(self.tag(), &[owner.as_bytes()])
    }

    /// A kept value has the place that it had, so that keeping it needs no key.
    fn domain(self) -> &'static str {
        match self {
            Self::Value | Self::KeptValue => "value",
            Self::ItemName => "item",
            Self::ItemVersion => "item/version",
            Self::Message => "message",
        }
    }
}

/// The sort of a row, and the scope that it must be sealed under.
pub(crate) fn whose(key: &[u8]) -> Result<(Sort, ScopeId), Error> {
    let sort = Sort::ALL.into_iter().find(|sort| key.first() == Some(&sort.tag()));
    Ok((sort.ok_or_else(unreadable)?, ScopeId::from_bytes(rows::part(key, 1)?)))
}

/// What outlives an erasure. The envelope authenticates it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub(crate) version: u64,
    pub(crate) at: Timestamp,
    pub(crate) size: u64,
}

impl Facts {
    fn address(&self, key: &[u8]) -> Vec<u8> {
        let owner_and_slot = &key[1..key.len().min(1 + ScopeId::LEN + size_of::<Pseudonym>())];
        [owner_and_slot, &row::encode(self)].concat()
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Body<'a> {
    Envelope(&'a [u8]),
    /// The envelope was of this life, which is erased, and its space was taken back.
    Reclaimed(Revision),
    /// A value was deleted. The row stays so that no version is given out twice.
    Deleted,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sealed<'a> {
    pub(crate) facts: Facts,
    #[serde(borrow)]
    pub(crate) body: Body<'a>,
}

impl<'a> Sealed<'a> {
    pub(crate) fn decode(stored: &'a [u8]) -> Result<Self, Error> {
        Ok(row::decode(WHAT, stored)?)
    }

    pub(crate) fn encode(&self) -> Bytes {
        row::encode(self)
    }

    /// The envelope, unless it is gone. One of another scope is refused here, since it would read
    /// as erased if that scope were.
    pub(crate) fn envelope(&self, owner: ScopeId) -> Result<Option<Envelope<'a>>, Error> {
        let Body::Envelope(bytes) = self.body else { return Ok(None) };
        let envelope = Some(Envelope::parse(bytes)?).filter(|it| it.scope() == owner);
        Ok(Some(envelope.ok_or(EnvelopeError::NotAuthentic)?))
    }
}

/// The row for `key`, which belongs to the permit's scope.
pub(crate) fn seal(
    permit: &Permit,
    key: &[u8],
    (version, at): (u64, Timestamp),
    label: &Label,
    data: &[u8],
) -> Result<Bytes, Error> {
    let facts = Facts { version, at, size: data.len() as u64 };
    let (domain, address) = (whose(key)?.0.domain(), facts.address(key));
    let plaintext = row::encode(&(label, data));
    let envelope = permit.key().cipher().seal(Place::new(domain, &address), &plaintext);
    Ok(Sealed { facts, body: Body::Envelope(&envelope) }.encode())
}

/// Whether the row only marks a deleted value.
pub(crate) fn is_deleted(row: &Row) -> bool {
    row.key.first() == Some(&tag::VALUE)
        && Sealed::decode(&row.value).is_ok_and(|it| matches!(it.body, Body::Deleted))
}

/// Opens rows that were just read, and answers for each in order.
pub(crate) async fn open_rows(
    scopes: &Scopes,
    rows: &[Row],
) -> Result<Vec<Result<Content, Error>>, Error> {
    let (mut opener, mut located) = (scopes.opener(), Vec::with_capacity(rows.len()));
    for row in rows {
        located.push(match locate(row) {
            Ok(Ok(envelope)) => Ok(envelope),
            // The row's word that it is erased is not enough.
            Ok(Err((owner, revision))) => {
                let erased = opener.fence(owner).await?.check(owner, revision).err();
                Err(erased.map_or_else(unreadable, Error::from))
            }
            Err(error) => Err(error),
        });
    }
    let opened = opener.open_all(&located, |pass, located| match located {
        Ok((domain, address, envelope)) => pass.open(Place::new(domain, address), envelope),
        Err(error) => Some(Err(error.clone())),
    });
    let parse = |plaintext: Result<Vec<u8>, Error>| {
        let plaintext = plaintext?;
        let (label, data): (Label, &[u8]) = row::decode(WHAT, &plaintext)?;
        Ok(Content { label, data: Data(data.to_vec()) })
    };
    Ok(opened.await?.into_iter().map(parse).collect())
}

type Placed<'a> = (&'static str, Vec<u8>, Envelope<'a>);

/// The row's envelope with its place, or else the life whose envelope was reclaimed.
fn locate(row: &Row) -> Result<Result<Placed<'_>, (ScopeId, Revision)>, Error> {
    let ((sort, owner), sealed) = (whose(&row.key)?, Sealed::decode(&row.value)?);
    match (sealed.envelope(owner)?, sealed.body) {
        (Some(envelope), _) => Ok(Ok((sort.domain(), sealed.facts.address(&row.key), envelope))),
        (None, Body::Reclaimed(revision)) => Ok(Err((owner, revision))),
        (None, _) => Err(unreadable()),
    }
}

/// Reads and opens the one row of `sort` that each scope must have.
pub(crate) async fn open_owned(
    scopes: &Scopes,
    sort: Sort,
    owners: &[ScopeId],
) -> Result<Vec<Result<Content, Error>>, Error> {
    let keys: Vec<Key> = owners.iter().map(|&owner| sort.key(owner)).collect();
    let stored = scopes.view().get(&keys).await?;
    // An empty value is unreadable, and that is what a missing row is here.
    let row = |(key, value): (Key, Option<Bytes>)| Row { key, value: value.unwrap_or_default() };
    open_rows(scopes, &keys.into_iter().zip(stored).map(row).collect::<Vec<_>>()).await
}
