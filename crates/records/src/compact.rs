//! Taking the records that snapshots cover out of the store.

use crate::catalog::{Location, StreamRow};
use crate::mover::{Destination, Mover};
use crate::snapshot::{self, Snapshot};
use crate::{Content, Stream};
use shredlog_journal::Direction::Forward;
use shredlog_journal::StreamCursor;
use shredlog_scopes::{Actor, Clearance, Error, Freed, Reason, Scopes};
use shredlog_store::{Key, Txn, row};
use std::sync::Arc;

/// What a compaction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Compacted {
    /// The bodies that it took out of the store.
    pub removed: Freed,
    /// The last record that every snapshot of the stream covers.
    pub through: u64,
    /// The records up to this one were left in place: the first, and those that a fork shares.
    pub kept_through: u64,
}

impl<T: Content> Stream<T> {
    /// Moves the records that every snapshot of the stream covers to the archive, from where reads
    /// fetch them. The first record stays, and so do all headers and hashes.
    pub async fn compact(&self, actor: Actor) -> Result<Compacted, Error> {
        let by = Reason::unstated_about(actor, self.address()?.owner.scope())?;
        self.scopes.archive().await?;
        self.compact_with(&by, false).await
    }

    /// Like [`compact`](Self::compact), but **keeps no copy**. From then on the stream folds only from
    /// those snapshots, and fails as erased once any scope that they saw is erased.
    pub async fn compact_and_drop(&self, actor: Actor, reason: &str) -> Result<Compacted, Error> {
        let why = Reason::new(actor, reason)?;
        let owner = self.address()?.locate(&self.scopes).await?.0;
        self.scopes.check_hides_names(&why, &owner).await?;
        self.compact_with(&why, true).await
    }

    async fn compact_with(&self, why: &Reason, drops: bool) -> Result<Compacted, Error> {
        let (scopes, mut removed) = (&self.scopes, Freed::default());
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let check = scopes.hold_check().await?;
            let (owner, location, head) = self.address()?.locate(scopes).await?;
            let stored = scopes.view().get_one(location.row.clone()).await?;
            let (Some(state), Some(row)) = (&owner.state, StreamRow::decode(stored.as_deref())?)
            else {
                return Err(Error::NotFound("there is no such stream".into()));
            };
            let clearance = if drops { Some(check.clear_dropping(&owner).await?) } else { None };
            let (snapshots, through) = self.covered(&location, drops).await?;
            let to = clearance.map_or(Destination::Archive, |clearance| {
                nowhere(clearance, &location, row.shared_through, snapshots)
            });
            let kept_through = row.shared_through.max(1);
            let records = StreamCursor::new(scopes.view().clone(), location.id, head, Forward);
            let records = records.within(kept_through + 1..through + 1);
            let mut mover = Mover::new(scopes, &owner, state, why);
            if mover.take_all(records, &to, &mut removed).await?
                && mover.flush(&to, &mut removed).await?
            {
                scopes.catch_up(&[]).await?;
                return Ok(Compacted { removed, through, kept_through });
            }
        }
        Err(Error::contended())
    }

    /// The rows of the stream's snapshots, and the last record that all of them cover.
    async fn covered(
        &self,
        location: &Location,
        must_open: bool,
    ) -> Result<(Vec<Key>, u64), Error> {
        let (scopes, mut range) = (&self.scopes, snapshot::rows_of(location.id));
        let (mut keys, mut seqs) = (Vec::new(), Vec::new());
        while let rows @ [_, ..] = &scopes.view().next_page(&mut range).await?[..] {
            for row in rows {
                let snapshot = Snapshot::decode(&row.value)?;
                if must_open {
                    snapshot.open(scopes, &mut scopes.opener(), &row.key).await?;
                }
                keys.push(row.key.clone());
                seqs.push(snapshot.seq);
            }
        }
        let none = || Error::Refused("the stream has no snapshot; take one first".into());
        Ok((keys, seqs.into_iter().min().ok_or_else(none)?))
    }
}

/// Dropping goes on only while no hold or fork has come, and no snapshot has gone.
fn nowhere(
    clearance: Clearance,
    location: &Location,
    shared_through: u64,
    snapshots: Vec<Key>,
) -> Destination {
    let key = location.row.clone();
    let reads = [&clearance.rows()[..], &snapshots, std::slice::from_ref(&key)].concat();
    let guard = move |txn: &mut Txn, first: u64| {
        let Some(row) = StreamRow::decode(txn.get(&key))? else { return Ok(false) };
        let is_as_seen = row.shared_through == shared_through
            && snapshots.iter().all(|key| txn.get(key).is_some())
            && clearance.is_current(txn)?;
        let dropped_from = row.dropped_from.into_iter().chain([first]).min();
        txn.put(key.clone(), row::encode(&StreamRow { dropped_from, ..row }));
        Ok(is_as_seen)
    };
    Destination::Nowhere(reads, Arc::new(guard))
}
