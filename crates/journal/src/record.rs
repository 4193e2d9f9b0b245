//! The stored form of a record. `docs/formats.md` gives it byte by byte.

use crate::{Draft, Error, Finding, Problem, Sensitivity, StreamId};
use sha2::{Digest, Sha256};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, FeedEntry};
use shredlog_tenancy::Timestamp;
use std::fmt;
use std::ops::Range;

/// A SHA-256 hash.
pub type Hash = [u8; 32];

/// What a stream's first record names as the hash before it.
pub(crate) const NO_HASH: Hash = [0; 32];
/// Says that the body follows. It is outside the hash, so that a body can be taken out later.
const BODY_PRESENT: u8 = 0;
/// Says that the body's hash follows, and then a note from whoever took the body out.
const BODY_ABSENT: u8 = 1;
const TRAILER_LEN: usize = size_of::<Hash>() + 1;
/// Covers the header and an envelope's own bytes, so that a record is allocated once.
const USUAL_OVERHEAD: usize = 288;

/// How a body is to be read. The journal stores it and does not interpret it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BodyKind(pub u8);

impl BodyKind {
    /// The bytes that the caller gave.
    pub const OPAQUE: Self = Self(0);
    /// An envelope under the stream's owner.
    pub const SEALED: Self = Self(1);
    /// An authenticated payload of a stream that was declared clear.
    pub const CLEAR: Self = Self(2);
    /// A signed entry of the ledger.
    pub const SIGNED: Self = Self(3);
    /// Like [`SEALED`](Self::SEALED), with other scopes' fields sealed inside.
    pub const SEALED_WITH_FIELDS: Self = Self(4);
    /// Like [`CLEAR`](Self::CLEAR), with other scopes' fields sealed inside.
    pub const CLEAR_WITH_FIELDS: Self = Self(5);
    /// The end of a stream, with no payload.
    pub const CLOSING: Self = Self(6);
    /// The start of a fork. It has the number of the last record that the fork shares, and names
    /// that record's hash as the previous one.
    pub const FORK: Self = Self(7);
}

/// A record as it is stored: a clear header, its hash, and a body.
#[derive(Clone)]
pub struct Record {
    position: u64,
    stream: StreamId,
    seq: u64,
    time: Timestamp,
    kind: BodyKind,
    sensitivity: Sensitivity,
    type_version: u16,
    type_name: Range<usize>,
    bytes: Bytes,
}

impl Record {
    /// Its place in the tenant's feed, from 1.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Its stream.
    pub fn stream(&self) -> StreamId {
        self.stream
    }

    /// Its number in that stream, from 1.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// When it was appended, unless its draft gave a time.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// How its body is to be read.
    pub fn kind(&self) -> BodyKind {
        self.kind
    }

    /// How sensitive it is.
    pub fn sensitivity(&self) -> Sensitivity {
        self.sensitivity
    }

    /// The name of its type, which is empty if it has none.
    pub fn type_name(&self) -> &str {
        str::from_utf8(&self.bytes[self.type_name.clone()]).expect("parse checked the text")
    }

    /// The version of its type.
    pub fn type_version(&self) -> u16 {
        self.type_version
    }

    /// The stored header, which ends with the previous record's hash.
    pub fn header(&self) -> &[u8] {
        &self.bytes[..self.type_name.end + size_of::<Hash>()]
    }

    /// The hash of the record before it in its stream, or zeros.
    pub fn previous_hash(&self) -> &Hash {
        self.header().last_chunk().expect("parse checked the length")
    }

    /// Its hash, as stored.
    pub fn hash(&self) -> &Hash {
        self.bytes[self.header().len()..].first_chunk().expect("parse checked the length")
    }

    /// The stored body, which is empty if it is [absent](Self::absence).
    pub fn body(&self) -> &[u8] {
        if self.is_absent() { &[] } else { self.tail() }
    }

    /// A handle to `part` of its [body](Self::body), which keeps the page that it was read with in memory.
    ///
    /// # Panics
    /// If `part` lies elsewhere.
    pub fn share(&self, part: &[u8]) -> Bytes {
        self.bytes.slice_ref(part)
    }

    /// If the body was taken out, the note that was left in its place. No hash covers the note.
    pub fn absence(&self) -> Option<&[u8]> {
        self.is_absent().then(|| &self.tail()[size_of::<Hash>()..])
    }

    fn is_absent(&self) -> bool {
        self.bytes[self.header().len() + TRAILER_LEN - 1] == BODY_ABSENT
    }

    fn tail(&self) -> &[u8] {
        &self.bytes[self.header().len() + TRAILER_LEN..]
    }

    fn body_hash(&self) -> Hash {
        match self.is_absent() {
            true => *self.tail().first_chunk().expect("parse checked the length"),
            false => Sha256::digest(self.tail()).into(),
        }
    }

    /// Checks the header and the body against the stored hash.
    pub fn check_hash(&self) -> Result<(), Error> {
        match hash(self.header(), &self.body_hash()) == *self.hash() {
            true => Ok(()),
            false => Err(Error::Damaged(self.finding(Problem::Changed))),
        }
    }

    /// The entry that holds it.
    pub fn to_entry(&self) -> FeedEntry {
        FeedEntry { position: self.position, value: self.bytes.clone() }
    }

    /// The length of that entry.
    pub fn stored_len(&self) -> usize {
        self.bytes.len()
    }

    /// The entry that holds it with `note` in place of its body. The chain still verifies over that.
    pub fn without_body(&self, note: &[u8]) -> FeedEntry {
        let value = [self.header(), self.hash(), &[BODY_ABSENT], &self.body_hash(), note].concat();
        FeedEntry { position: self.position, value: value.into() }
    }

    /// Describes a problem with this record.
    pub fn finding(&self, problem: Problem) -> Finding {
        Finding::new(problem).at(self.position).of(self.stream, self.seq)
    }

    /// Reads an entry of the feed. It does not check the hash.
    pub fn parse(FeedEntry { position, value }: FeedEntry) -> Result<Self, Finding> {
        let problem = match row::after_version("a record", &value) {
            Err(FormatError::UnknownVersion { found, .. }) => Problem::UnknownVersion(found),
            _ => match Self::parse_current(position, value) {
                Some(record) => return Ok(record),
                None => Problem::Unreadable,
            },
        };
        Err(Finding::new(problem).at(position))
    }

    /// Like [`parse`](Self::parse), for a page.
    pub fn parse_all(entries: impl IntoIterator<Item = FeedEntry>) -> Result<Vec<Self>, Error> {
        entries.into_iter().map(|entry| Self::parse(entry).map_err(Error::Damaged)).collect()
    }

    fn parse_current(position: u64, bytes: Bytes) -> Option<Self> {
        // The version and the id are laid out as the tag and the id of a key are.
        let (stream, mut rest) = StreamId::from_key(&bytes)?;
        let seq = u64::from_be_bytes(take(&mut rest)?);
        let time = Timestamp::from_microsecond(i64::from_be_bytes(take(&mut rest)?)).ok()?;
        let [kind, sensitivity] = take(&mut rest)?;
        let sensitivity = *Sensitivity::ALL.get(usize::from(sensitivity))?;
        let type_version = u16::from_be_bytes(take(&mut rest)?);
        let [type_len] = take(&mut rest)?;
        let start = bytes.len() - rest.len();
        str::from_utf8(rest.split_off(..type_len.into())?).ok()?;
        match take::<{ size_of::<Hash>() + TRAILER_LEN }>(&mut rest)? {
            [.., BODY_PRESENT] => {}
            [.., BODY_ABSENT] if rest.len() >= size_of::<Hash>() => {}
            _ => return None,
        }
        let (type_name, kind) = (start..start + usize::from(type_len), BodyKind(kind));
        Some(Self {
            position,
            stream,
            seq,
            time,
            kind,
            sensitivity,
            type_version,
            type_name,
            bytes,
        })
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("position", &self.position)
            .field("stream", &self.stream)
            .field("seq", &self.seq)
            .finish_non_exhaustive()
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn hash(header: &[u8], body_hash: &[u8]) -> Hash {
    Sha256::new().chain_update(header).chain_update(body_hash).finalize().into()
}

/// The header of a record that is being written.
pub(crate) struct NewHeader<'a> {
    pub(crate) stream: StreamId,
    pub(crate) seq: u64,
    pub(crate) now: Timestamp,
    pub(crate) draft: &'a Draft,
    pub(crate) previous: Hash,
}

impl NewHeader<'_> {
    /// Builds the record. `write_body` gets the encoded header, and the bytes to append the body to.
    pub(crate) fn into_record(
        self,
        scratch: &mut Vec<u8>,
        write_body: impl FnOnce(&[u8], &mut Vec<u8>),
    ) -> (Bytes, Hash) {
        let (id, draft) = (self.stream.as_bytes(), self.draft);
        let header = scratch;
        header.clear();
        header.extend([row::VERSION, id.len() as u8]);
        header.extend(id);
        header.extend(self.seq.to_be_bytes());
        header.extend(draft.time.unwrap_or(self.now).as_microsecond().to_be_bytes());
        header.extend([draft.kind.0, draft.sensitivity as u8]);
        header.extend(draft.type_version.to_be_bytes());
        header.push(draft.type_name.len() as u8);
        header.extend(draft.type_name.as_bytes());
        header.extend(self.previous);

        let mut record = Vec::with_capacity(USUAL_OVERHEAD + draft.payload.len());
        record.extend_from_slice(header);
        record.extend(NO_HASH);
        record.push(BODY_PRESENT);
        write_body(header, &mut record);
        let hash = hash(header, &Sha256::digest(&record[header.len() + TRAILER_LEN..]));
        record[header.len()..][..hash.len()].copy_from_slice(&hash);
        (record.into(), hash)
    }
}
