use crate::batch::Item;
use crate::catalog::{self, Address, StreamRow};
use crate::{Batch, Content, Input, Payload, Reader, body};
use shredlog_fields::Marks;
use shredlog_journal::{Appended, Appends, BodyKind, Draft, Expect, Sensitivity, StreamId};
use shredlog_scopes::quota::Meter;
use shredlog_scopes::rows::scope_key;
use shredlog_scopes::{Error, Named, Permit, Scopes, Write};
use shredlog_store::{Bytes, Resend, Txn, row};
use shredlog_tenancy::{InvalidName, Name, Scope};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// A handle to one stream of one scope, whose records are `T`. Making one reads nothing, and the
/// stream exists from its first record.
pub struct Stream<T = Payload> {
    pub(crate) scopes: Scopes,
    address: Result<Arc<Address>, InvalidName>,
    pub(crate) is_clear: bool,
    marks: Marks,
    sensitivity: Option<Sensitivity>,
    content: PhantomData<fn(T) -> T>,
}

impl<T: Content> Stream<T> {
    /// The stream called `name` of `owner`, which may be an alias. A bad name fails each use.
    pub fn new(scopes: &Scopes, owner: &Scope, name: impl fmt::Display) -> Self {
        let address = |name| Arc::new(Address::new(scopes, scopes.name(owner), name));
        Self {
            scopes: scopes.clone(),
            address: Name::new(name).map(address),
            is_clear: false,
            marks: Marks::new(),
            sensitivity: None,
            content: PhantomData,
        }
    }

    /// Declares the stream clear: only marked fields are sealed, and **the rest outlives its
    /// owner's erasure**. A stream is clear or sealed from its first record on.
    pub fn clear(self) -> Self {
        Self { is_clear: true, ..self }
    }

    /// Seals the JSON values that `marks` selects under the scopes that they belong to.
    pub fn marks(self, marks: Marks) -> Self {
        Self { marks, ..self }
    }

    /// Gives this sensitivity to every record appended through this handle.
    pub fn classified(self, sensitivity: Sensitivity) -> Self {
        Self { sensitivity: Some(sensitivity), ..self }
    }

    /// Appends durably, all or nothing.
    pub async fn append(
        &self,
        expect: Expect,
        records: impl IntoIterator<Item = impl Input<T>>,
    ) -> Result<Appended, Error> {
        Ok(Batch::new(&self.scopes).append(self, expect, records).commit().await?[0])
    }

    /// Reads it strictly, from its first record.
    pub fn read(&self) -> Reader<T> {
        Reader::new(self.scopes.clone(), self.address.clone())
    }

    /// The number of its last record, or 0. An erasure does not change it.
    pub async fn version(&self) -> Result<u64, Error> {
        Ok(self.address()?.locate(&self.scopes).await?.2.version())
    }

    /// The pseudonym under which it is stored, and which its records carry in the feed.
    pub async fn id(&self) -> Result<StreamId, Error> {
        Ok(self.address()?.locate(&self.scopes).await?.1.id)
    }

    /// Ends the stream with a record that has no payload, also if its data is erased. Closing it
    /// again changes nothing.
    pub async fn close(&self) -> Result<(), Error> {
        self.scopes.check_writable().await?;
        let (owner, location, _) = self.address()?.locate(&self.scopes).await?;
        let absent = || Error::NotFound("there is no such stream".into());
        let life = (owner.id, owner.state.ok_or_else(absent)?.fence.revision());
        let closing = Draft::new(Bytes::new()).of_kind(BodyKind::CLOSING);
        let appends = Appends::new().add(location.id, Expect::Any, [closing]);
        let books = vec![location.row.clone(), scope_key(owner.id), Meter::KEY];
        let reads = [appends.prepare()?, books].concat();
        let scopes = self.scopes.clone();
        let plan = move |txn: &mut Txn| {
            let row = StreamRow::decode(txn.get(&location.row))?.ok_or_else(absent)?;
            if !row.is_closed {
                let revision = row.revision;
                txn.put(location.row.clone(), row::encode(&StreamRow { is_closed: true, ..row }));
                catalog::release(txn, life.0, revision)?;
                let write = |header: &[u8], payload: &[u8], out: &mut Vec<u8>| {
                    body::write_clear(scopes.naming(), life, header, payload, out);
                };
                appends.stage_with(txn, scopes.now(), |_| write)?;
            }
            Ok::<(), Error>(())
        };
        self.scopes.journal().committer().transact_with(Resend::Once, reads, plan).await.map(drop)
    }

    /// Sets or lifts the stream's own ceiling, for every process. Stored records are not affected.
    pub async fn set_ceiling(&self, ceiling: Option<Sensitivity>) -> Result<(), Error> {
        let (address, is_clear) = (self.address()?, self.is_clear);
        let prepare = |permits: &[Permit]| {
            let (location, address) =
                (address.under(&self.scopes, permits[0].scope()), address.clone());
            let reads = vec![location.row.clone()];
            let plan = move |txn: &mut Txn, permits: &[Permit], _| {
                catalog::enrol(txn, &permits[0], (&location, &address.name), is_clear)?;
                StreamRow::update(txn, &location.row, |row| row.ceiling = ceiling)
            };
            Ok(Write { reads, resend: Resend::Once, plan })
        };
        self.scopes.write(std::slice::from_ref(&address.owner), prepare).await.map(drop)
    }

    /// A handle like this one to another stream of the same owner.
    pub(crate) fn sibling(&self, name: impl fmt::Display) -> Result<Self, Error> {
        let address = Address::new(&self.scopes, self.address()?.owner.clone(), Name::new(name)?);
        Ok(Self { address: Ok(address.into()), ..self.clone() })
    }

    pub(crate) fn address(&self) -> Result<&Arc<Address>, Error> {
        Ok(self.address.as_ref().map_err(InvalidName::clone)?)
    }

    /// `last_party` saves hashing a name again, since a run of records usually shares its party.
    pub(crate) fn item(
        &self,
        input: impl Input<T>,
        last_party: &mut Option<Named>,
    ) -> Result<Item, Error> {
        let (mut draft, mut fields) = input.into_draft()?;
        draft.check()?;
        fields.extend(self.marks.find(draft.payload())?);
        if let Some(sensitivity) = self.sensitivity {
            draft = draft.classified(sensitivity);
        }
        Item::new(draft, fields, |party| {
            last_party.take_if(|last| last.scope() != party);
            last_party.get_or_insert_with(|| self.scopes.name(party)).clone()
        })
    }
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        let Self { scopes, address, marks, .. } = self;
        Self { scopes: scopes.clone(), address: address.clone(), marks: marks.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Stream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("is_clear", &self.is_clear).finish_non_exhaustive()
    }
}
