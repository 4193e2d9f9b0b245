//! Taking the bodies of one scope's records out of the store, a step to each commit.

use crate::absent::{Note, Whereabouts};
use crate::body;
use crate::bundle::{self, BundleRow};
use shredlog_journal::{Record as Stored, StreamCursor};
use shredlog_scopes::rows::{ScopeState, scope_key};
use shredlog_scopes::{Act, Decision, Error, Freed, Located, Reason, Scopes};
use shredlog_store::{FeedEntry, Key, Txn, row};
use shredlog_tenancy::{Kind, Revision, ScopeId};
use std::sync::Arc;

/// A step closes at this many bytes, which is also the usual size of an object in the archive.
const STEP_LEN: usize = 1 << 20;

/// Confirms in a commit that dropping is still allowed, and notes the first number that it drops.
pub(crate) type DropGuard = Arc<dyn Fn(&mut Txn, u64) -> Result<bool, Error> + Send + Sync>;

/// Where the bodies go.
pub(crate) enum Destination {
    Archive,
    /// With the rows that the guard reads.
    Nowhere(Vec<Key>, DropGuard),
}

/// Each of its calls gives false if the caller must look again, and start with a new one. What was
/// moved until then stays moved.
pub(crate) struct Mover<'a> {
    scopes: &'a Scopes,
    life: (ScopeId, Kind, Revision),
    why: &'a Reason,
    /// Any other count in the scope's row means that a record may have changed since it was read.
    moves: u64,
    waiting: Vec<(Stored, (ScopeId, Revision))>,
    waiting_len: usize,
}

impl<'a> Mover<'a> {
    /// `state` must have been read before any record is.
    pub(crate) fn new(
        scopes: &'a Scopes,
        owner: &Located,
        state: &ScopeState,
        why: &'a Reason,
    ) -> Self {
        let life = owner.life(&state.kind);
        Self { scopes, life, why, moves: state.moves, waiting: Vec::new(), waiting_len: 0 }
    }

    /// Takes each record that has a payload. The last of them wait for [`flush`](Self::flush).
    pub(crate) async fn take_all(
        &mut self,
        mut records: StreamCursor,
        to: &Destination,
        moved: &mut Freed,
    ) -> Result<bool, Error> {
        while let page = records.next_page().await?
            && !page.is_empty()
        {
            for record in page {
                let Some(life) = body::life_of_payload(&record)? else { continue };
                self.waiting_len += record.stored_len();
                // A record shares its page's memory, which a few stragglers must not keep.
                let FeedEntry { position, value } = record.to_entry();
                let own = Stored::parse(FeedEntry { position, value: value.to_vec().into() });
                self.waiting.push((own.map_err(Error::Damaged)?, life));
                if self.waiting_len >= STEP_LEN && !self.flush(to, moved).await? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub(crate) async fn flush(
        &mut self,
        to: &Destination,
        moved: &mut Freed,
    ) -> Result<bool, Error> {
        let mut step = std::mem::take(&mut self.waiting);
        step.sort_by_key(|(record, _)| record.position());
        self.waiting_len = 0;
        let records: Vec<&Stored> = step.iter().map(|(record, _)| record).collect();
        let Some(revision) = step.iter().map(|(_, life)| life.1).max() else { return Ok(true) };
        let (at, first_seq) = (self.scopes.now(), records[0].seq());

        let (mut acts, mut reads) = (Vec::new(), Vec::new());
        let (whereabouts, guard): (_, DropGuard) = match to {
            Destination::Nowhere(rows, guard) => {
                reads.clone_from(rows);
                (Whereabouts::Dropped(at), guard.clone())
            }
            Destination::Archive => {
                let (object, bytes) = bundle::write(self.scopes, &records).await?;
                let has_clear = !records.iter().all(|record| body::is_sealed(record));
                let records = records.len() as u64;
                acts.push(Act::Archive { object, records, bytes });
                let key = BundleRow::key(self.life.0, object);
                let row =
                    BundleRow { at, records, bytes, revision, has_clear, is_rehydrated: false };
                let list = move |txn: &mut Txn, _| {
                    txn.put(key.clone(), row::encode(&row));
                    Ok(true)
                };
                (Whereabouts::Archived(object), Arc::new(list))
            }
        };
        let positions = records.iter().map(|record| record.position()).collect();
        acts.push(Act::Remove { why: whereabouts.removal(), positions });
        let replace = |(record, life): &(Stored, _)| {
            Note { life: *life, whereabouts }.replace(self.scopes.naming(), record)
        };
        let rewrites = step.iter().map(replace).collect();
        let is_done = self.commit(acts, rewrites, reads, move |txn| guard(txn, first_seq)).await?;
        records.iter().filter(|_| is_done).for_each(|it| moved.add(it.body().len() as u64));
        Ok(is_done)
    }

    /// Replaces entries of the feed, with the acts that say so, if `also` gives true.
    pub(crate) async fn commit(
        &mut self,
        acts: Vec<Act>,
        rewrites: Vec<FeedEntry>,
        mut reads: Vec<Key>,
        also: impl Fn(&mut Txn) -> Result<bool, Error> + Send + 'static,
    ) -> Result<bool, Error> {
        let note = |act| self.scopes.decision(act, self.life.clone(), self.why);
        let notes: Vec<Decision> = acts.into_iter().map(note).collect();
        let (owner_row, moves) = (scope_key(self.life.0), self.moves);
        reads.push(owner_row.clone());
        let plan = move |txn: &mut Txn| {
            rewrites.iter().for_each(|entry| txn.rewrite(entry.clone()));
            let count = |state: &mut ScopeState| {
                state.is_archived = false;
                std::mem::replace(&mut state.moves, moves + 1)
            };
            Ok(also(txn)? && ScopeState::update(txn, &owner_row, count)? == moves)
        };
        self.moves += 1;
        self.scopes.commit_bookkeeping(notes, reads, plan).await
    }

    /// The count of moves that the scope's row should have now.
    pub(crate) fn moves(&self) -> u64 {
        self.moves
    }
}
