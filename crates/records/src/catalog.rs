//! Each stream's pseudonym, and the row that holds its sealed name and its rules.

mod open;

pub use open::count_open_streams;
pub(crate) use open::release;

use serde::{Deserialize, Serialize};
use shredlog_envelope::{Envelope, Place};
use shredlog_journal::{Head, Sensitivity, StreamId};
use shredlog_scopes::quota::Meter;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Error, Located, Named, Permit, Scopes};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Key, KeyRange, Row, Txn};
use shredlog_tenancy::{Name, Revision, ScopeId};

/// A stream's id starts with this much of its owner's, so that one scan finds an owner's streams.
const OWNER_PREFIX_LEN: usize = 8;

fn owner_prefix(owner: &ScopeId) -> &[u8] {
    &owner.exact_part()[..OWNER_PREFIX_LEN]
}

/// Whether `stream` can be one of `owner`'s.
pub(crate) fn is_owned_by(stream: StreamId, owner: ScopeId) -> bool {
    stream.as_bytes().starts_with(owner_prefix(&owner))
}

/// A stream as a caller names it.
#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) owner: Named,
    pub(crate) name: Name,
    /// Where it is, unless `owner` turns out to be an alias.
    direct: Location,
}

/// A stream as it is stored.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub(crate) id: StreamId,
    pub(crate) row: Key,
}

impl Location {
    fn new(scopes: &Scopes, owner: ScopeId, name: &Name) -> Self {
        let mac = scopes.naming().mac("stream").with(owner.as_bytes()).with(name.as_str());
        let mut id = [0; OWNER_PREFIX_LEN + 12];
        let (prefix, rest) = id.split_at_mut(OWNER_PREFIX_LEN);
        prefix.copy_from_slice(owner_prefix(&owner));
        rest.copy_from_slice(&mac.finish::<12>());
        Self::of(StreamId::new(id).expect("20 bytes"))
    }

    pub(crate) fn of(id: StreamId) -> Self {
        Self { row: rows::key(tag::STREAM, &[id.as_bytes()]), id }
    }
}

impl Address {
    pub(crate) fn new(scopes: &Scopes, owner: Named, name: Name) -> Self {
        Self { direct: Location::new(scopes, owner.id(), &name), owner, name }
    }

    /// Where it is, now that its owner's name is known to lead to `owner`.
    pub(crate) fn under(&self, scopes: &Scopes, owner: ScopeId) -> Location {
        match owner == self.owner.id() {
            true => self.direct.clone(),
            false => Location::new(scopes, owner, &self.name),
        }
    }

    /// Finds the stream, with its head and its owner's row, in one round trip if it has no alias.
    pub(crate) async fn locate(&self, scopes: &Scopes) -> Result<(Located, Location, Head), Error> {
        let owner = std::slice::from_ref(&self.owner);
        let (mut owner, mut head) =
            scopes.locate_with(owner, vec![Head::key(self.direct.id)]).await?;
        let (owner, mut head) = (owner.remove(0), head.remove(0));
        let location = self.under(scopes, owner.id);
        if location.id != self.direct.id {
            head = scopes.view().get_one(Head::key(location.id)).await?;
        }
        Ok((owner, location, Head::decode(head.as_deref())?))
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct StreamRow<'a> {
    pub(crate) is_clear: bool,
    pub(crate) is_closed: bool,
    pub(crate) ceiling: Option<Sensitivity>,
    /// The last record that a fork shares, or 0.
    pub(crate) shared_through: u64,
    /// The first record that was dropped.
    pub(crate) dropped_from: Option<u64>,
    /// The life of the owner that `sealed_name` is sealed under.
    pub(crate) revision: Revision,
    pub(crate) sealed_name: &'a [u8],
}

impl<'a> StreamRow<'a> {
    pub(crate) fn decode(stored: Option<&'a [u8]>) -> Result<Option<Self>, Error> {
        Ok(stored.map(|stored| row::decode("a stream's row", stored)).transpose()?)
    }

    /// Changes the row at `key`, which the transaction has seen to exist.
    pub(crate) fn update<T>(
        txn: &mut Txn,
        key: &Key,
        change: impl FnOnce(&mut StreamRow<'_>) -> T,
    ) -> Result<T, Error> {
        let mut row =
            StreamRow::decode(txn.get(key))?.ok_or(FormatError::Unreadable("a stream's row"))?;
        let answer = change(&mut row);
        txn.put(key.clone(), row::encode(&row));
        Ok(answer)
    }

    /// The writer's own declaration decides, so no stored byte can make it write plaintext.
    pub(crate) fn check_is(&self, is_clear: bool) -> Result<(), Error> {
        let (was, is) = if is_clear { ("sealed", "clear") } else { ("clear", "sealed") };
        match self.is_clear == is_clear {
            true => Ok(()),
            false => Err(Error::Refused(format!("the stream is {was}, and takes no {is} record"))),
        }
    }

    /// Whether a stream with this row, or with none, takes such a record.
    pub(crate) fn check(
        row: Option<&Self>,
        is_clear: bool,
        sensitivity: Sensitivity,
        ceiling: Option<Sensitivity>,
    ) -> Result<(), Error> {
        if row.is_some_and(|row| row.is_closed) {
            return Err(Error::Closed);
        }
        row.map_or(Ok(()), |row| row.check_is(is_clear))?;
        match ceiling.into_iter().chain(row.and_then(|row| row.ceiling)).min() {
            Some(ceiling) if sensitivity > ceiling => {
                Err(Error::AboveCeiling { sensitivity, ceiling })
            }
            _ => Ok(()),
        }
    }
}

/// Lists a stream under its owner's present key, unless it already is.
pub(crate) fn enrol(
    txn: &mut Txn,
    owner: &Permit,
    (location, name): (&Location, &Name),
    is_clear: bool,
) -> Result<(), Error> {
    let (known, revision) = (StreamRow::decode(txn.get(&location.row))?, owner.key().revision());
    if known.is_some_and(|row| row.revision == revision) {
        return Ok(());
    }
    let place = Place::new("stream", &location.row);
    let sealed_name = &owner.key().cipher().seal(place, name.as_str().as_bytes());
    let new = StreamRow {
        is_clear,
        is_closed: false,
        ceiling: None,
        shared_through: 0,
        dropped_from: None,
        revision,
        sealed_name,
    };
    let stored = row::encode(&StreamRow { revision, sealed_name, ..known.unwrap_or(new) });
    let (is_new, is_open) = (known.is_none(), known.is_none_or(|row| !row.is_closed));
    if is_open {
        Meter::update(txn, Meter::open_stream)?;
    }
    if is_new {
        owner.count(txn, |state| match is_clear {
            true => state.clear_streams += 1,
            false => state.streams += 1,
        })?;
    }
    txn.put(location.row.clone(), stored);
    Ok(())
}

/// One stream of a scope.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// Its pseudonym.
    pub id: StreamId,
    /// Its name. `None` from its owner's erasure until its next record.
    pub name: Option<Name>,
    /// The number of its last record.
    pub version: u64,
    /// Whether it was declared clear.
    pub is_clear: bool,
    /// Whether it was closed.
    pub is_closed: bool,
    /// For a fork, the last record that it shares with the stream that it was forked from.
    pub forked_at: Option<u64>,
    /// Its own ceiling.
    pub ceiling: Option<Sensitivity>,
}

/// Lists the rows of one owner's streams. It needs no key.
pub(crate) struct StreamRows<'a> {
    scopes: &'a Scopes,
    owner: ScopeId,
    range: KeyRange,
}

impl<'a> StreamRows<'a> {
    pub(crate) fn of(scopes: &'a Scopes, owner: ScopeId) -> Self {
        let range = KeyRange::prefix(&rows::key(tag::STREAM, &[owner_prefix(&owner)]));
        Self { scopes, owner, range }
    }

    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<(StreamId, Row)>>, Error> {
        let (rows, mut own) = (self.scopes.view().next_page(&mut self.range).await?, Vec::new());
        for row in &rows {
            if owner_in(&row.value)? == self.owner {
                own.push((StreamId::new(&row.key[1..])?, row.clone()));
            }
        }
        Ok((!rows.is_empty()).then_some(own))
    }
}

/// The scope that owns the stream with this row.
pub(crate) fn owner_in(stored: &[u8]) -> Result<ScopeId, Error> {
    let row = StreamRow::decode(Some(stored))?.expect("a value was given");
    Ok(Envelope::parse(row.sealed_name)?.scope())
}

/// The streams that `owner` has, by name.
pub async fn streams_of(scopes: &Scopes, owner: Located) -> Result<Vec<StreamInfo>, Error> {
    let (mut stored, mut streams) = (StreamRows::of(scopes, owner.id), Vec::new());
    let mut opener = scopes.opener().knowing(owner);
    while let Some(page) = stored.next_page().await? {
        let mut rows = Vec::with_capacity(page.len());
        for (id, Row { key, value }) in &page {
            let row = StreamRow::decode(Some(value))?.expect("a value was given");
            rows.push((key, *id, row, Envelope::parse(row.sealed_name)?));
        }
        let heads: Vec<Key> = rows.iter().map(|(_, id, ..)| Head::key(*id)).collect();
        let heads = scopes.view().get(&heads).await?;
        let names = opener
            .open_all(&rows, |pass, (key, .., name)| pass.open(Place::new("stream", key), name));
        let names = names.await?;
        for (((_, id, row, _), name), head) in rows.into_iter().zip(names).zip(heads) {
            let name = match name.map(String::from_utf8) {
                Ok(text) => Some(Name::new(text.map_err(|_| FormatError::Unreadable("a name"))?)?),
                Err(Error::Erased(_)) => None,
                Err(error) => return Err(error),
            };
            let StreamRow { is_clear, is_closed, ceiling, .. } = row;
            let head = Head::decode(head.as_deref())?;
            let (version, forked_at) = (head.version(), head.forked_at());
            streams.push(StreamInfo { id, name, version, is_clear, is_closed, forked_at, ceiling });
        }
    }
    streams.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(streams)
}
