//! A stored snapshot. It opens only with the key of every scope whose plaintext went into it.
//!
//! Its own key is the XOR of random shares, and each share is sealed under one of those scopes.

use serde::{Deserialize, Serialize};
use shredlog_envelope::{Envelope, EnvelopeError, Place, ScopeKey, SecretKey};
use shredlog_journal::StreamId;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Error, Freed, Opener, Scopes};
use shredlog_store::row::{self, FormatError};
use shredlog_store::{Bytes, Key, KeyRange, Txn};
use shredlog_tenancy::{Revision, ScopeId};
use std::sync::Arc;
use zeroize::Zeroizing;

const WHAT: &str = "a snapshot";

#[derive(Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// The number of the last record that it covers.
    pub(crate) seq: u64,
    /// The owner's comes first.
    shares: Vec<Bytes>,
    sealed: Bytes,
}

/// The rows of a stream's snapshots.
pub(crate) fn rows_of(stream: StreamId) -> KeyRange {
    KeyRange::prefix(&rows::key(tag::SNAPSHOT, &[stream.as_bytes()]))
}

/// How many snapshots a stream has.
pub async fn snapshots_of(scopes: &Scopes, stream: StreamId) -> Result<u64, Error> {
    let (mut range, mut count) = (rows_of(stream), 0);
    while let rows @ [_, ..] = &scopes.view().next_page(&mut range).await?[..] {
        count += rows.len() as u64;
    }
    Ok(count)
}

fn combine<'a>(scopes: &Scopes, shares: impl Iterator<Item = &'a [u8]>) -> ScopeKey {
    let mut key = Zeroizing::new([0; SecretKey::LEN]);
    shares.for_each(|share| key.iter_mut().zip(share).for_each(|(byte, other)| *byte ^= other));
    let key = SecretKey::from_slice(&key[..]).expect("it has a key's length");
    ScopeKey::unscoped(scopes.tenant_id(), &key)
}

impl Snapshot {
    /// The longest state, in bytes.
    pub(crate) const MAX_LEN: usize = 1 << 20;
    /// The most scopes whose plaintext one can have seen.
    pub(crate) const MAX_SCOPES: usize = 4096;

    /// `keys` starts with the owner's.
    pub(crate) fn seal(
        scopes: &Scopes,
        (row, seq): (&Key, u64),
        keys: &[Arc<ScopeKey>],
        state: &[u8],
    ) -> Self {
        let (number, shares) =
            (seq.to_be_bytes(), Vec::from_iter(keys.iter().map(|_| SecretKey::random())));
        let seal = |(key, share): (&Arc<ScopeKey>, &SecretKey)| {
            key.cipher().seal(Place::new("share", row).within(&number), share.expose()).into()
        };
        let key = combine(scopes, shares.iter().map(|share| &share.expose()[..]));
        let sealed = key.cipher().seal(Place::new("snapshot", row).within(&number), state).into();
        Self { seq, shares: keys.iter().zip(&shares).map(seal).collect(), sealed }
    }

    pub(crate) fn decode(stored: &[u8]) -> Result<Self, Error> {
        Ok(row::decode(WHAT, stored)?)
    }

    /// The state. It fails as erased if any of its scopes is. `opener` then has their keys.
    pub(crate) async fn open(
        &self,
        scopes: &Scopes,
        opener: &mut Opener,
        row: &Key,
    ) -> Result<Vec<u8>, Error> {
        let number = self.seq.to_be_bytes();
        let sealed = self.shares.iter().map(|it| Envelope::parse(it));
        let sealed = sealed.collect::<Result<Vec<_>, EnvelopeError>>()?;
        let place = Place::new("share", row).within(&number);
        let shares = opener.open_all(&sealed, |pass, share| pass.open(place, share)).await?;
        let shares =
            shares.into_iter().map(|it| it.map(Zeroizing::new)).collect::<Result<Vec<_>, _>>()?;
        // With no share the key would be one that anybody knows.
        shares.first().ok_or(FormatError::Unreadable(WHAT))?;
        let key = combine(scopes, shares.iter().map(|share| &share[..]));
        Ok(key.cipher().open(Place::new("snapshot", row).within(&number), &self.sealed)?)
    }

    pub(crate) fn owner(&self) -> Option<(ScopeId, Revision)> {
        let share = Envelope::parse(self.shares.first()?).ok()?;
        Some((share.scope(), share.revision()))
    }
}

/// Deletes the snapshots whose owner is erased. One that died with another scope stays until it is
/// replaced, since it says why a fold over dropped records fails.
pub(crate) async fn reclaim(scopes: &Scopes) -> Result<Freed, Error> {
    let (mut range, mut freed) = (KeyRange::prefix(&[tag::SNAPSHOT]), Freed::default());
    while let rows = scopes.view().next_page(&mut range).await?
        && !rows.is_empty()
    {
        let owner = |stored: &Bytes| Snapshot::decode(stored).ok()?.owner();
        let mut rows: Vec<_> =
            rows.into_iter().filter_map(|it| Some((owner(&it.value)?, it))).collect();
        let dead = scopes.dead_lives(rows.iter().map(|(owner, _)| owner.0)).await?;
        rows.retain(|(owner, _)| dead.has(owner.0, owner.1));
        rows.iter().for_each(|(_, row)| freed.add(row.value.len() as u64));
        let reads = rows.iter().map(|(_, row)| row.key.clone()).collect();
        let delete = move |txn: &mut Txn| {
            for (_, row) in &rows {
                if txn.get(&row.key) == Some(&row.value) {
                    txn.delete(row.key.clone());
                }
            }
            Ok::<(), Error>(())
        };
        scopes.journal().committer().transact(reads, delete).await?;
    }
    Ok(freed)
}
