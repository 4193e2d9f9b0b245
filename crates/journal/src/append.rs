use crate::idempotency::{self, Landed};
use crate::record::NewHeader;
use crate::{BodyKind, Error, Hash, Head, Record, Sensitivity, StreamId};
use shredlog_store::{Bytes, Key, Resend, Txn};
use shredlog_tenancy::Timestamp;
use std::borrow::Cow;
use std::fmt;

/// What an append demands of its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Nothing: the records go at the end.
    Any,
    /// The stream has no records.
    New,
    /// The stream's last record has this number. 0 is the same as `New`.
    Version(u64),
}

/// A record that is yet to be appended.
#[derive(Clone)]
pub struct Draft {
    pub(crate) payload: Bytes,
    pub(crate) type_name: Cow<'static, str>,
    pub(crate) type_version: u16,
    pub(crate) time: Option<Timestamp>,
    pub(crate) kind: BodyKind,
    pub(crate) sensitivity: Sensitivity,
}

impl Draft {
    /// The longest payload, in bytes.
    pub const MAX_LEN: usize = 1 << 20;
    /// The longest type name, in bytes.
    pub const MAX_TYPE_LEN: usize = u8::MAX as usize;

    /// A record with no type, timed when it is appended.
    pub fn new(payload: impl Into<Bytes>) -> Self {
        Self {
            payload: payload.into(),
            type_name: "".into(),
            type_version: 0,
            time: None,
            kind: BodyKind::OPAQUE,
            sensitivity: Sensitivity::default(),
        }
    }

    /// Gives it a type. The type is stored in the clear, and outlives an erasure.
    pub fn of_type(self, name: impl Into<Cow<'static, str>>, version: u16) -> Self {
        Self { type_name: name.into(), type_version: version, ..self }
    }

    /// Gives it a time, which is kept to the microsecond.
    pub fn at(self, time: Timestamp) -> Self {
        Self { time: Some(time), ..self }
    }

    /// Says how sensitive it is.
    pub fn classified(self, sensitivity: Sensitivity) -> Self {
        Self { sensitivity, ..self }
    }

    /// Says how its body is to be read, for a layer that writes the bodies.
    #[doc(hidden)]
    pub fn of_kind(self, kind: BodyKind) -> Self {
        Self { kind, ..self }
    }

    /// The payload.
    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// The name of its type, which is empty if it has none.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The version of its type.
    pub fn type_version(&self) -> u16 {
        self.type_version
    }

    /// The time that it was given.
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// How sensitive it is.
    pub fn sensitivity(&self) -> Sensitivity {
        self.sensitivity
    }

    /// Checks the limits, as an append does.
    pub fn check(&self) -> Result<(), Error> {
        if self.payload.len() > Self::MAX_LEN {
            return Err(Error::RecordTooLarge { len: self.payload.len() });
        }
        match self.type_name.len() {
            ..=Self::MAX_TYPE_LEN => Ok(()),
            _ => Err(Error::BadLength { what: "record's type", limit: Self::MAX_TYPE_LEN }),
        }
    }
}

macro_rules! draft_from {
    ($($payload:ty => $convert:expr),* $(,)?) => {$(
        impl From<$payload> for Draft {
            fn from(payload: $payload) -> Self {
                Self::new($convert(payload))
            }
        }
    )*};
}

draft_from! {
    Bytes => Bytes::from,
    Vec<u8> => Bytes::from,
    String => Bytes::from,
    &[u8] => Bytes::copy_from_slice,
    &str => str::to_owned,
    &String => String::clone,
}

impl<const N: usize> From<&[u8; N]> for Draft {
    fn from(payload: &[u8; N]) -> Self {
        payload[..].into()
    }
}

impl fmt::Debug for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("len", &self.payload.len()).finish_non_exhaustive()
    }
}

/// What one stream's part of a batch came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// The number of the last record appended, which is the stream's new version.
    pub version: u64,
    /// Whether an earlier call with the same idempotency key did the work.
    pub replayed: bool,
}

#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) stream: StreamId,
    pub(crate) drafts: Vec<Draft>,
    expect: Expect,
    head_key: Key,
    /// For the start of a fork, the last record that it shares.
    origin: Option<(u64, Hash)>,
}

/// Appends to one or more streams that land together or not at all.
#[derive(Debug, Default)]
pub struct Appends {
    parts: Vec<Part>,
    idempotency_row: Option<Key>,
}

impl Appends {
    /// The longest idempotency key, in bytes.
    pub const MAX_KEY_LEN: usize = 128;

    /// No appends yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds records for `stream`. A stream may be added twice; each `expect` sees the parts before.
    pub fn add(
        mut self,
        stream: StreamId,
        expect: Expect,
        drafts: impl IntoIterator<Item = impl Into<Draft>>,
    ) -> Self {
        let drafts = drafts.into_iter().map(Into::into).collect();
        self.parts.push(Part { stream, drafts, expect, head_key: Head::key(stream), origin: None });
        self
    }

    /// Starts `stream` as a fork whose next record follows `shared`. `marker` becomes its first
    /// record, which is where a layer above says whose records come before.
    pub fn fork(mut self, stream: StreamId, shared: &Record, marker: Draft) -> Self {
        self = self.add(stream, Expect::New, [marker.of_kind(BodyKind::FORK)]);
        self.parts.last_mut().expect("it was just added").origin =
            Some((shared.seq(), *shared.hash()));
        self
    }

    /// Makes the batch land once, however often it is sent. The key is stored in the clear.
    pub fn idempotency_key(self, key: impl AsRef<[u8]>) -> Self {
        Self { idempotency_row: Some(idempotency::row_key(key.as_ref())), ..self }
    }

    /// Whether sending the batch again is harmless.
    pub fn resend(&self) -> Resend {
        if self.idempotency_row.is_some() { Resend::Once } else { Resend::Never }
    }

    /// Checks the limits, and returns the rows that [`stage`](Self::stage) reads.
    pub fn prepare(&self) -> Result<Vec<Key>, Error> {
        self.parts.iter().flat_map(|part| &part.drafts).try_for_each(Draft::check)?;
        let key_len = self.idempotency_row.as_ref().map(|row| row.len() - 1);
        if key_len.is_some_and(|len| !(1..=Self::MAX_KEY_LEN).contains(&len)) {
            return Err(Error::BadLength { what: "idempotency key", limit: Self::MAX_KEY_LEN });
        }
        let heads = self.parts.iter().map(|part| part.head_key.clone());
        Ok(heads.chain(self.idempotency_row.clone()).collect())
    }

    /// Adds the records to a transaction, for a layer that commits rows of its own with them.
    ///
    /// `bodies` is called once for each part, with its index. The function that it returns gets each
    /// record's encoded header and payload in turn, and appends the body to store.
    pub fn stage_with<W: FnMut(&[u8], &[u8], &mut Vec<u8>)>(
        &self,
        txn: &mut Txn,
        now: Timestamp,
        mut bodies: impl FnMut(usize) -> W,
    ) -> Result<Vec<Appended>, Error> {
        if let Some(row) = self.idempotency_row.as_ref().and_then(|key| txn.get(key)) {
            return Landed::decode(row)?.replay(&self.parts);
        }
        let mut scratch = Vec::with_capacity(128);
        let mut appended = Vec::with_capacity(self.parts.len());
        for (index, part) in self.parts.iter().enumerate() {
            let mut head = Head::from_stamped(txn.get_stamped(&part.head_key))?;
            part.check_expectation(head.version())?;
            if let Some((seq, hash)) = part.origin {
                head = Head::forking(seq, hash);
            }
            let mut write_body = bodies(index);
            for draft in &part.drafts {
                let (stream, seq, previous) = (part.stream, head.version() + 1, head.hash);
                let header = NewHeader { stream, seq, now, draft, previous };
                let (record, hash) = header.into_record(&mut scratch, |header, out| {
                    write_body(header, &draft.payload, out)
                });
                head.advance(txn.push(record), hash);
            }
            appended.push(Appended { version: head.version(), replayed: false });
            if !part.drafts.is_empty() {
                head.save(part.stream, part.head_key.clone(), txn);
            }
        }
        if let Some(key) = &self.idempotency_row {
            txn.put(key.clone(), Landed::encode(now, &self.parts, &appended));
        }
        Ok(appended)
    }

    /// Like [`stage_with`](Self::stage_with), with each payload stored as it is.
    pub fn stage(&self, txn: &mut Txn, now: Timestamp) -> Result<Vec<Appended>, Error> {
        let copy = |_header: &[u8], payload: &[u8], out: &mut Vec<u8>| out.extend(payload);
        self.stage_with(txn, now, |_| copy)
    }
}

impl Part {
    fn check_expectation(&self, current: u64) -> Result<(), Error> {
        let expected = match self.expect {
            Expect::Any => current,
            Expect::New => 0,
            Expect::Version(version) => version,
        };
        if expected == current { Ok(()) } else { Err(Error::Conflict { expected, current }) }
    }
}
