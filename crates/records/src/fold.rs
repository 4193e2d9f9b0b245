//! Folds that start from a snapshot.

use crate::snapshot::Snapshot;
use crate::{Content, Stream};
use foldhash::HashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shredlog_envelope::ScopeKey;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Error, Located, Opener, Scopes};
use shredlog_store::{Bytes, Key, Resend, Txn, row};
use shredlog_tenancy::{Revision, ScopeId};
use std::fmt;
use std::sync::Arc;

/// A state that is a function of a stream's records, and so can be kept as a snapshot.
pub trait Fold: Default + PartialEq + Serialize + DeserializeOwned {
    /// What the stream's records are read as.
    type Event: Content;
    /// Tells it from the stream's other folds.
    const NAME: &'static str;
    /// Raise it whenever the state or [`apply`](Self::apply) changes. Older snapshots are then unused.
    const VERSION: u16 = 1;

    /// Takes in the next record. It must depend on nothing else.
    fn apply(&mut self, event: Self::Event);
}

/// The state after a stream's last record.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Folded<S> {
    /// The state.
    pub state: S,
    /// The stream's version, which an append can expect.
    pub version: u64,
    /// How many records were read beyond the snapshot. A new snapshot saves reading them again.
    pub replayed: u64,
}

/// One fold of one stream.
#[must_use = "nothing is read until `load` or `snapshot`"]
pub struct Folding<S: Fold> {
    stream: Stream<S::Event>,
    skips_earlier_lives: bool,
}

/// The keys of everything that a fold has opened, unless they are too many for a snapshot.
#[derive(Default)]
pub(crate) struct SeenKeys(HashMap<(ScopeId, Revision), Arc<ScopeKey>>);

impl SeenKeys {
    pub(crate) fn add(&mut self, opener: &Opener) {
        if self.0.len() <= Snapshot::MAX_SCOPES {
            self.0.extend(opener.keys().map(|key| ((key.scope(), key.revision()), key.clone())));
        }
    }
}

impl<T: Content> Stream<T> {
    /// A fold that starts from its last snapshot, if that still opens.
    pub fn folding<S: Fold<Event = T>>(&self) -> Folding<S> {
        Folding { stream: self.clone(), skips_earlier_lives: false }
    }
}

impl<S: Fold> Folding<S> {
    /// Leaves out what was written before the owner was erased and allowed a new key.
    pub fn current_revision(self) -> Self {
        Self { skips_earlier_lives: true, ..self }
    }

    /// The same as a strict fold of every record, or a failure as erased. It writes nothing.
    pub async fn load(&self) -> Result<Folded<S>, Error> {
        Ok(self.fold(&self.locate().await?.1).await?.0)
    }

    /// Like [`load`](Self::load), and keeps the state as a snapshot. That opens only while the owner
    /// and every scope whose fields it saw are live.
    pub async fn snapshot(&self) -> Result<Folded<S>, Error> {
        let scopes = &self.stream.scopes;
        scopes.check_writable().await?;
        // The owner's life is fixed before the fold, so that no erasure can fall between the two.
        let (owner, row) = self.locate().await?;
        let (folded, SeenKeys(mut seen)) = self.fold(&row).await?;
        if folded.replayed == 0 || owner.state.is_none() {
            return Ok(folded);
        }
        let owner_key = scopes.present_key(&owner).await?;
        seen.remove(&(owner.id, owner_key.revision()));
        let keys: Vec<_> = [owner_key].into_iter().chain(seen.into_values()).collect();
        if keys.len() > Snapshot::MAX_SCOPES {
            return Err(Error::invalid("a snapshot covers the fields of at most 4,096 scopes"));
        }
        let snapshot =
            Snapshot::seal(scopes, (&row, folded.version), &keys, &encode(&folded.state)?);
        let (seq, stored) = (snapshot.seq, row::encode(&snapshot));
        let commit = scopes.journal().committer().transact_with(
            Resend::Once,
            vec![row.clone()],
            move |txn| {
                // The records that a newer one covers may be dropped already.
                if txn.get(&row).map(Snapshot::decode).transpose()?.is_none_or(|old| old.seq <= seq)
                {
                    txn.put(row.clone(), stored.clone());
                }
                Ok::<(), Error>(())
            },
        );
        commit.await.map(|_| folded)
    }

    /// Deletes its snapshot, which then no longer holds compaction back. After records were dropped,
    /// **that is the last that is known of them**, so holds and minimums refuse it.
    pub async fn forget(&self) -> Result<(), Error> {
        let scopes = &self.stream.scopes;
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let (check, (owner, row)) = (scopes.hold_check().await?, self.locate().await?);
            let clearance = check.clear_dropping(&owner).await?;
            let reads = clearance.rows().into();
            let delete = move |txn: &mut Txn| {
                txn.delete(row.clone());
                if clearance.is_current(txn)? { Ok(()) } else { Err(Error::contended()) }
            };
            match scopes.journal().committer().transact_with(Resend::Once, reads, delete).await {
                Err(stale) if stale == Error::contended() => {}
                done => return done.map(drop),
            }
        }
        Err(Error::contended())
    }

    /// The owner, and the snapshot's row.
    async fn locate(&self) -> Result<(Located, Key), Error> {
        let scopes = &self.stream.scopes;
        let (owner, location, _) = self.stream.address()?.locate(scopes).await?;
        let name = scopes.naming().mac("snapshot").with(S::NAME).with(S::VERSION.to_be_bytes());
        let name: [u8; 12] = name.with([u8::from(self.skips_earlier_lives)]).finish();
        Ok((owner, rows::key(tag::SNAPSHOT, &[location.id.as_bytes(), &name])))
    }

    async fn fold(&self, row: &Key) -> Result<(Folded<S>, SeenKeys), Error> {
        let view = self.stream.scopes.view();
        let mut stored = view.get_one(row.clone()).await?;
        loop {
            let folded = self.fold_from(row, stored.as_ref()).await;
            if !matches!(folded, Err(Error::Dropped { .. })) {
                return folded;
            }
            // A newer snapshot may have let a compaction overtake this fold.
            match view.get_one(row.clone()).await? {
                newer if newer != stored => stored = newer,
                _ => return folded,
            }
        }
    }

    async fn fold_from(
        &self,
        row: &Key,
        stored: Option<&Bytes>,
    ) -> Result<(Folded<S>, SeenKeys), Error> {
        let (scopes, mut seen) = (&self.stream.scopes, SeenKeys::default());
        let (mut state, mut covered, mut erased) = (S::default(), 0, None);
        if let Some(snapshot) = stored.map(|stored| Snapshot::decode(stored)).transpose()? {
            let mut opener = scopes.opener();
            match snapshot.open(scopes, &mut opener, row).await {
                Ok(bytes) => {
                    (state, covered) = (decode(&bytes)?, snapshot.seq);
                    seen.add(&opener);
                }
                Err(error @ Error::Erased(_)) => erased = Some(error),
                Err(error) => return Err(error),
            }
        }
        let reader = self.stream.read().from(covered + 1).noting_keys(seen);
        let mut reader = if self.skips_earlier_lives { reader.current_revision() } else { reader };
        let mut replayed = 0;
        loop {
            let page = match reader.next_page().await {
                Ok(page) if page.is_empty() => break,
                Err(dropped @ Error::Dropped { .. }) => return Err(erased.unwrap_or(dropped)),
                page => page?,
            };
            replayed += page.len() as u64;
            page.into_iter().for_each(|record| state.apply(record.data));
        }
        let (version, seen) = reader.finish();
        Ok((Folded { state, version, replayed }, seen))
    }
}

/// A state that does not come back equal is refused, since a fold from it would be wrong.
fn encode<S: Fold>(state: &S) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    if ciborium::into_writer(state, &mut bytes).is_err()
        || decode::<S>(&bytes).ok().as_ref() != Some(state)
    {
        return Err(Error::invalid(format!(
            "the state of the fold {:?} does not come back equal from serde, so it has no snapshot",
            S::NAME
        )));
    }
    match bytes.len() {
        ..=Snapshot::MAX_LEN => Ok(bytes),
        len => Err(Error::invalid(format!("a snapshot of {len} bytes is over the limit of 1 MiB"))),
    }
}

fn decode<S: Fold>(bytes: &[u8]) -> Result<S, Error> {
    ciborium::from_reader(bytes).map_err(|_| {
        Error::invalid(format!(
            "the snapshot does not fit the fold {:?}; raise its VERSION",
            S::NAME
        ))
    })
}

impl<S> fmt::Debug for Folded<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Folded").field("version", &self.version).finish_non_exhaustive()
    }
}

impl<S: Fold> fmt::Debug for Folding<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Folding").field(&S::NAME).finish()
    }
}
