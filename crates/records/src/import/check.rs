//! The first pass: everything that could refuse a row, before any is written.

use super::census::Census;
use super::chunks::{Chunk, Prepared};
use crate::catalog::StreamRow;
use crate::{Import, Progress};
use foldhash::HashMap;
use shredlog_journal::Sensitivity;
use shredlog_scopes::{BadRow, BadRows, Error, ErrorKind, Located, Named, Scopes};
use shredlog_store::{BackendError, Bytes, Key};
use shredlog_tenancy::ScopeId;

/// What the store says of a chunk's names.
pub(super) struct Lookup(HashMap<ScopeId, Located>);

impl Lookup {
    pub(super) async fn of(scopes: &Scopes, chunk: &Chunk) -> Result<Self, Error> {
        let names: Vec<Named> = chunk.names.values().cloned().collect();
        Ok(Self(names.iter().map(Named::id).zip(scopes.locate(&names).await?).collect()))
    }

    fn get(&self, name: &Named) -> &Located {
        &self.0[&name.id()]
    }

    /// Fails if the row's owner, a party to its fields, or the holder of one of its aliases is erased.
    pub(super) fn live(&self, row: &Prepared) -> Result<(), Error> {
        [&row.stream.owner].into_iter().chain(&row.item.parties).chain(&row.aliases).try_for_each(
            |name| {
                let Located { id, state, .. } = self.get(name);
                state.iter().try_for_each(|state| state.check_live(*id))
            },
        )
    }
}

/// Faults that depend on the store, and so do not count for rows that an earlier run wrote.
struct Obstacles {
    rows: BadRows,
    /// How many rows there are up to and including the last one at fault.
    reach: u64,
}

pub(super) struct Checked {
    pub(super) total: u64,
    pub(super) scopes: u64,
    /// Each chunk's digest. The last one is the import's identity.
    pub(super) digests: Vec<[u8; 24]>,
    refused: Obstacles,
    erased: Obstacles,
}

impl Checked {
    /// Fails if a row after the first `done` cannot be written.
    pub(super) fn refuse_from(&self, done: u64) -> Result<(), Error> {
        let obstacles = [&self.refused, &self.erased].into_iter().filter(|it| it.reach > done);
        obstacles.map(|it| it.rows.clone()).try_for_each(BadRows::check)
    }

    fn note(&mut self, line: u64, error: &Error) {
        let is_erased = error.kind() == ErrorKind::Erased;
        let obstacles = if is_erased { &mut self.erased } else { &mut self.refused };
        obstacles.rows.add(BadRow::at(line, error));
        obstacles.reach = self.total;
    }
}

impl Import {
    pub(super) async fn check(&self) -> Result<Checked, Error> {
        let obstacles = |kind| Obstacles { rows: BadRows::new(kind), reach: 0 };
        let (refused, erased) = (obstacles(ErrorKind::Refused), obstacles(ErrorKind::Erased));
        let mut checked = Checked { total: 0, scopes: 0, digests: Vec::new(), refused, erased };
        let (mut invalid, mut census) = (BadRows::new(ErrorKind::Invalid), Census::default());
        let (mut chunks, ceiling) = (self.chunks(), self.scopes.ceiling().await?);
        while let Some(mut chunk) = chunks.next().await {
            chunk.bad.drain(..).for_each(|bad| invalid.add(bad));
            let lookup = Lookup::of(&self.scopes, &chunk).await?;
            let streams = self.stream_rows(&chunk, &lookup).await?;
            for row in &chunk.rows {
                checked.total += 1;
                let live = lookup.live(row);
                if live.is_err() && self.skips_erased {
                    continue;
                }
                let owner = lookup.get(&row.stream.owner).id;
                let stream = &streams[&row.stream.under(&self.scopes, owner).row];
                if let Err(error) = live.and_then(|()| check(row, &lookup, stream, ceiling)) {
                    checked.note(row.line, &error);
                }
                census.owner(owner, row.line);
                for party in &row.item.parties {
                    census.party(lookup.get(party).id, row.line);
                }
                for alias in row.aliases.iter().filter(|alias| alias.id() != owner) {
                    census.alias(alias.id(), owner, row.line);
                }
            }
            census.bound_memory().map_err(BackendError::of_temporary_file)?;
            checked.digests.push(chunk.digest);
            (self.on_progress)(Progress::Checked(checked.total));
        }
        invalid.check()?;
        let clash = Error::Refused("an alias here names another scope on an earlier line".into());
        let count = census.finish(|line| checked.note(line, &clash));
        checked.scopes = count.map_err(BackendError::of_temporary_file)?;
        Ok(checked)
    }

    async fn stream_rows(
        &self,
        chunk: &Chunk,
        lookup: &Lookup,
    ) -> Result<HashMap<Key, Option<Bytes>>, Error> {
        let streams = chunk.streams.values();
        let keys: Vec<Key> =
            streams.map(|it| it.under(&self.scopes, lookup.get(&it.owner).id).row).collect();
        let rows = self.scopes.view().get(&keys).await?;
        Ok(keys.into_iter().zip(rows).collect())
    }
}

fn check(
    row: &Prepared,
    lookup: &Lookup,
    stream: &Option<Bytes>,
    ceiling: Option<Sensitivity>,
) -> Result<(), Error> {
    let stream = StreamRow::decode(stream.as_deref())?;
    StreamRow::check(stream.as_ref(), false, row.item.draft.sensitivity(), ceiling)?;
    for Located { id, state, .. } in
        [&row.stream.owner].into_iter().chain(&row.item.parties).map(|it| lookup.get(it))
    {
        state.iter().try_for_each(|state| state.check_takes_writes(*id))?;
    }
    let owner = lookup.get(&row.stream.owner).id;
    let mut holders = row.aliases.iter().map(|alias| lookup.get(alias));
    match holders.find(|holder| holder.state.is_some() && holder.id != owner) {
        Some(holder) => Err(Error::AliasTaken { holder: holder.id }),
        None => Ok(()),
    }
}
