//! Moving a scope's records to the archive, and back.

use crate::absent::{Note, Whereabouts};
use crate::bundle::{self, BundleRow};
use crate::catalog;
use crate::mover::{Destination, Mover};
use shredlog_journal::{Direction, Positions, Record as Stored};
use shredlog_scopes::rows::{self, ScopeState, scope_key, tag};
use shredlog_scopes::{Act, Actor, Error, Freed, Located, Reason, Scopes};
use shredlog_store::{KeyRange, ObjectId, Row, Txn, row};
use shredlog_tenancy::{Scope, ScopeId, Timestamp};

/// One tenant's archive. It holds records as the store had them, so erasure reaches it, and reads
/// fetch from it by themselves.
#[derive(Clone, Debug)]
pub struct Archive(Scopes);

/// One object of the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Archived {
    /// The pseudonym of the scope whose records it holds.
    pub scope: ScopeId,
    /// Its name in the archive.
    pub object: ObjectId,
    /// When it was written.
    pub at: Timestamp,
    /// How many records it holds.
    pub records: u64,
    /// Its length.
    pub bytes: u64,
    /// Whether the store has those records again.
    pub is_rehydrated: bool,
}

/// Lists objects of the archive, scope by scope.
#[derive(Debug)]
pub struct ArchivedList {
    scopes: Scopes,
    range: KeyRange,
}

impl ArchivedList {
    /// The next objects. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<Archived>, Error> {
        let describe = |stored: &Row| {
            let (scope, object, BundleRow { at, records, bytes, is_rehydrated, .. }) =
                BundleRow::decode(stored)?;
            Ok(Archived { scope, object, at, records, bytes, is_rehydrated })
        };
        self.scopes.view().next_page(&mut self.range).await?.iter().map(describe).collect()
    }
}

impl Archive {
    /// The archive of the tenant that `scopes` belongs to.
    pub fn new(scopes: &Scopes) -> Self {
        Self(scopes.clone())
    }

    /// Lists every object.
    pub fn list(&self) -> ArchivedList {
        ArchivedList { scopes: self.0.clone(), range: KeyRange::prefix(&[tag::BUNDLE]) }
    }

    /// Lists one scope's objects.
    pub async fn list_of(&self, scope: &Scope) -> Result<ArchivedList, Error> {
        Ok(self.list_by_id(self.known(scope).await?))
    }

    /// Like [`list_of`](Self::list_of), by the scope's pseudonym.
    pub fn list_by_id(&self, scope: ScopeId) -> ArchivedList {
        ArchivedList { scopes: self.0.clone(), range: bundles_of(scope) }
    }

    /// Copies the scope's records to the archive, reads the copy back, and only then deletes their
    /// bodies from the store. Blobs and values stay where they are.
    pub async fn move_out(&self, scope: &Scope, actor: Actor) -> Result<Freed, Error> {
        let by = Reason::unstated_about(actor, scope)?;
        let moved = self.move_out_by_id(self.known(scope).await?, &by).await?;
        self.0.catch_up(&[]).await.map(|()| moved)
    }

    /// Like [`move_out`](Self::move_out), for a pass over many scopes that has checked that the data
    /// is reconciled.
    #[doc(hidden)]
    pub async fn move_out_by_id(&self, scope: ScopeId, why: &Reason) -> Result<Freed, Error> {
        self.0.archive().await?;
        let mut moved = Freed::default();
        'look: for _ in 0..Scopes::MAX_ATTEMPTS {
            let (owner, state) = self.state(scope).await?;
            let mut mover = Mover::new(&self.0, &owner, &state, why);
            let mut streams = catalog::StreamRows::of(&self.0, scope);
            while let Some(page) = streams.next_page().await? {
                for (stream, _) in page {
                    let records = self.0.journal().read(stream, Direction::Forward).await?;
                    if !mover.take_all(records, &Destination::Archive, &mut moved).await? {
                        continue 'look;
                    }
                }
            }
            if mover.flush(&Destination::Archive, &mut moved).await? {
                return self.mark_archived(scope, state, mover.moves()).await.map(|()| moved);
            }
        }
        Err(Error::contended())
    }

    /// Only a scope that was closed throughout can have nothing left in the store.
    async fn mark_archived(
        &self,
        scope: ScopeId,
        seen: ScopeState,
        moves: u64,
    ) -> Result<(), Error> {
        let key = scope_key(scope);
        let commit = self.0.journal().committer().transact(vec![key.clone()], move |txn| {
            ScopeState::update(txn, &key, |state| {
                let is_unchanged = (state.phase_turn, state.moves) == (seen.phase_turn, moves);
                state.is_archived |= is_unchanged && state.closed_at.is_some();
            })
        });
        commit.await.map(drop)
    }

    /// Puts the scope's archived records back into the store, byte for byte. The archive keeps its
    /// copy until the scope is erased and reclaimed, since backups of the data may need it.
    pub async fn rehydrate(&self, scope: &Scope, actor: Actor) -> Result<Freed, Error> {
        let (by, scope) = (Reason::unstated_about(actor, scope)?, self.known(scope).await?);
        let mut restored = Freed::default();
        'look: for _ in 0..Scopes::MAX_ATTEMPTS {
            let (owner, state) = self.state(scope).await?;
            let (mut mover, mut range) =
                (Mover::new(&self.0, &owner, &state, &by), bundles_of(scope));
            while let rows @ [_, ..] = &self.0.view().next_page(&mut range).await?[..] {
                for stored in rows {
                    if !self.put_back(&mut mover, stored, &mut restored).await? {
                        continue 'look;
                    }
                }
            }
            return self.0.catch_up(&[]).await.map(|()| restored);
        }
        Err(Error::contended())
    }

    async fn put_back(
        &self,
        mover: &mut Mover<'_>,
        stored: &Row,
        restored: &mut Freed,
    ) -> Result<bool, Error> {
        let (_, object, row) = BundleRow::decode(stored)?;
        if row.is_rehydrated {
            return Ok(true);
        }
        let wanted = self.still_absent(object, bundle::read(&self.0, object).await?).await?;
        let act =
            Act::Rehydrate { object, positions: wanted.iter().map(Stored::position).collect() };
        let (key, row) = (stored.key.clone(), BundleRow { is_rehydrated: true, ..row });
        let mark = move |txn: &mut Txn| {
            txn.put(key.clone(), row::encode(&row));
            Ok(true)
        };
        let rewrites = wanted.iter().map(Stored::to_entry).collect();
        let is_done = mover.commit(vec![act], rewrites, Vec::new(), mark).await?;
        wanted.iter().filter(|_| is_done).for_each(|it| restored.add(it.body().len() as u64));
        Ok(is_done)
    }

    /// Those of an object's records for which the feed still points at it.
    async fn still_absent(
        &self,
        object: ObjectId,
        copies: Vec<Stored>,
    ) -> Result<Vec<Stored>, Error> {
        let mut rest: Vec<_> =
            copies.iter().map(Stored::position).collect::<Positions>().ranges().collect();
        let mut absent = foldhash::HashSet::default();
        while let page @ [_, ..] =
            &Stored::parse_all(self.0.journal().take_page(&mut rest).await?)?[..]
        {
            for record in page {
                let note = Note::of(self.0.naming(), record).transpose()?;
                if note.is_some_and(|note| note.whereabouts == Whereabouts::Archived(object)) {
                    absent.insert(*record.hash());
                }
            }
        }
        Ok(copies.into_iter().filter(|copy| absent.contains(copy.hash())).collect())
    }

    async fn known(&self, scope: &Scope) -> Result<ScopeId, Error> {
        let located = self.0.locate_one(scope).await?;
        located.state.map(|_| located.id).ok_or_else(|| Error::never_seen(scope.kind()))
    }

    async fn state(&self, scope: ScopeId) -> Result<(Located, ScopeState), Error> {
        self.0.check_writable().await?;
        let owner = self.0.located(&[scope]).await?.remove(0);
        let state = owner.state.clone().ok_or(row::FormatError::Unreadable("a scope's row"))?;
        Ok((owner, state))
    }
}

fn bundles_of(scope: ScopeId) -> KeyRange {
    KeyRange::prefix(&rows::key(tag::BUNDLE, &[scope.as_bytes()]))
}
