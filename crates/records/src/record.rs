//! What goes into a stream, and what comes out.

use shredlog_fields::{ErasedField, Event, Field, Spliced};
use shredlog_journal::{Draft, Sensitivity, StreamId};
use shredlog_scopes::Error;
use shredlog_store::Bytes;
use shredlog_tenancy::{ScopeId, Timestamp};
use std::fmt;
use std::ops::Deref;

/// A record that was read. All but `data` is stored in the clear, and outlives an erasure.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record<T = Payload> {
    /// What was appended.
    pub data: T,
    /// Its number in its stream, from 1.
    pub seq: u64,
    /// Its place in the tenant's feed, from 1.
    pub position: u64,
    /// When it was appended, unless its draft gave a time.
    pub time: Timestamp,
    /// The name of its type, which is empty if it has none.
    pub type_name: String,
    /// The version of that type.
    pub type_version: u16,
    /// How sensitive it is.
    pub sensitivity: Sensitivity,
    /// Its stream's pseudonym.
    pub stream: StreamId,
    /// The pseudonym of the scope that owns its stream.
    pub owner: ScopeId,
    /// The other scopes that it has fields of, as far as it could be opened.
    pub parties: Vec<ScopeId>,
}

impl<T> Record<T> {
    /// Its owner and its parties: every scope whose erasure changes it.
    pub fn scopes(&self) -> impl Iterator<Item = ScopeId> {
        [self.owner].into_iter().chain(self.parties.iter().copied().filter(|it| *it != self.owner))
    }

    /// The same record with other data.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Record<U> {
        let Self { data, seq, position, time, type_name, type_version, .. } = self;
        let Self { sensitivity, stream, owner, parties, .. } = self;
        let data = change(data);
        Record {
            data,
            seq,
            position,
            time,
            type_name,
            type_version,
            sensitivity,
            stream,
            owner,
            parties,
        }
    }
}

impl<T> fmt::Debug for Record<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("stream", &self.stream)
            .field("seq", &self.seq)
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}

/// The bytes that were appended. In a tolerant read, erased fields are placeholders.
///
/// That of a clear record shares the memory of its page, of about 1 MiB. To keep a few of many, take
/// [their bytes](Self::into_bytes).
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Payload {
    bytes: Bytes,
    erased: Box<[ErasedField]>,
}

impl Payload {
    pub(crate) fn whole(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), erased: Box::default() }
    }

    pub(crate) fn spliced(Spliced { bytes, erased }: Spliced) -> Self {
        Self { bytes: bytes.into(), erased: erased.into() }
    }

    /// The bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::from(self.bytes);
        // The last payload of a page gets all of its memory.
        bytes.shrink_to_fit();
        bytes
    }

    /// Where the placeholders are. Only this tells them from data that looks the same.
    pub fn erased_fields(&self) -> &[ErasedField] {
        &self.erased
    }

    /// Reads it as an event, whatever its record's type.
    pub fn decode<E: Event>(&self) -> Result<E, Error> {
        Ok(shredlog_fields::decode(&self.bytes, &self.erased)?)
    }
}

impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Payload").field("erased", &self.erased).finish_non_exhaustive()
    }
}

impl Deref for Payload {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// What a stream's records are read as: a [`Payload`], or an [`Event`].
pub trait Content: Sized {
    /// Whether the type itself shows an erased field, so that a strict read need not fail.
    #[doc(hidden)]
    const SHOWS_ERASED_FIELDS: bool;

    #[doc(hidden)]
    fn from_payload(payload: Payload, type_name: &str, type_version: u16) -> Result<Self, Error>;
}

impl Content for Payload {
    const SHOWS_ERASED_FIELDS: bool = false;

    fn from_payload(payload: Payload, _: &str, _: u16) -> Result<Self, Error> {
        Ok(payload)
    }
}

impl<E: Event> Content for E {
    const SHOWS_ERASED_FIELDS: bool = true;

    /// Serde reads older versions by the type's own defaults. A newer one could lose fields.
    fn from_payload(payload: Payload, type_name: &str, version: u16) -> Result<Self, Error> {
        if type_name.is_empty() || (type_name == E::TYPE && version <= E::VERSION) {
            return payload.decode();
        }
        Err(Error::invalid(format!(
            "the record is a {type_name:?} of version {version}, and this reads {:?} up to \
             version {}; read the stream raw to handle both",
            E::TYPE,
            E::VERSION
        )))
    }
}

/// What can be appended to a stream of `T`: anything that makes a [`Draft`] for a raw stream, and
/// the event for a typed one.
pub trait Input<T> {
    /// The draft, and the fields in it that its type gives to other scopes.
    #[doc(hidden)]
    fn into_draft(self) -> Result<(Draft, Vec<Field>), Error>;
}

impl<D: Into<Draft>> Input<Payload> for D {
    fn into_draft(self) -> Result<(Draft, Vec<Field>), Error> {
        Ok((self.into(), Vec::new()))
    }
}

impl<E: Event> Input<E> for E {
    fn into_draft(self) -> Result<(Draft, Vec<Field>), Error> {
        let (json, fields) = shredlog_fields::encode(&self)?;
        Ok((Draft::new(json).of_type(E::TYPE, E::VERSION), fields))
    }
}
