//! Deleting the ciphertext of erased records, snapshots and archived objects.

use crate::absent::{Note, Whereabouts};
use crate::bundle::BundleRow;
use crate::{body, snapshot};
use shredlog_journal::Record as Stored;
use shredlog_scopes::rows::tag;
use shredlog_scopes::{Act, Error, Freed, Reason, Removal, Scopes};
use shredlog_store::{FeedEntry, Key, KeyRange, Txn};

/// Enough that the ledger's entry is small beside what it accounts for.
const RECORDS_PER_COMMIT: usize = 4096;

/// What [`reclaim`] deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReclaimedRecords {
    /// Records' bodies. Their headers and hashes stay.
    pub records: Freed,
    /// Snapshots.
    pub snapshots: Freed,
    /// Objects of the archive.
    pub archived: Freed,
    /// Records that were left as they are, because they are unreadable or do not match their hashes.
    pub damaged: u64,
}

/// Deletes what was sealed under erased lives, in bounded memory and beside writers. Once the whole
/// tenant is erased, that includes its clear streams.
pub async fn reclaim(scopes: &Scopes, why: &Reason) -> Result<ReclaimedRecords, Error> {
    let takes_clear = match scopes.check_tenant_live().await {
        Err(Error::Erased(_)) => true,
        live => live.map(|()| false)?,
    };
    let (records, damaged) = reclaim_bodies(scopes, why, takes_clear).await?;
    let snapshots = snapshot::reclaim(scopes).await?;
    let archived = reclaim_bundles(scopes, takes_clear).await?;
    Ok(ReclaimedRecords { records, snapshots, archived, damaged })
}

async fn reclaim_bodies(
    scopes: &Scopes,
    why: &Reason,
    takes_clear: bool,
) -> Result<(Freed, u64), Error> {
    let (mut freed, mut damaged, mut rewrites) = (Freed::default(), 0, Vec::new());
    let mut rest = Vec::from_iter(Some(1..scopes.view().feed_len().await? + 1));
    while let entries @ [_, ..] = &scopes.journal().take_page(&mut rest).await?[..] {
        let page: Vec<_> = entries.iter().cloned().flat_map(Stored::parse).collect();
        damaged += (entries.len() - page.len()) as u64;
        let life = |record: &'_ Stored| body::life_of_payload(record).ok().flatten();
        let candidates = page.iter().filter(|record| takes_clear || body::is_sealed(record));
        let candidates: Vec<_> = candidates.filter_map(|it| Some((it, life(it)?))).collect();
        let dead = scopes.dead_lives(candidates.iter().map(|(_, life)| life.0)).await?;
        for (record, life) in candidates.into_iter().filter(|(_, life)| dead.has(life.0, life.1)) {
            if record.check_hash().is_err() {
                damaged += 1;
                continue;
            }
            let note = Note { life, whereabouts: Whereabouts::Reclaimed };
            let entry = note.replace(scopes.naming(), record);
            freed.add(record.stored_len().saturating_sub(entry.value.len()) as u64);
            rewrites.push(entry);
        }
        if rewrites.len() >= RECORDS_PER_COMMIT {
            commit(scopes, why, std::mem::take(&mut rewrites)).await?;
        }
    }
    commit(scopes, why, rewrites).await.map(|()| (freed, damaged))
}

/// Erasure is for good, so these entries are right whatever else has been put there meanwhile.
async fn commit(scopes: &Scopes, why: &Reason, rewrites: Vec<FeedEntry>) -> Result<(), Error> {
    if rewrites.is_empty() {
        return Ok(());
    }
    let positions = rewrites.iter().map(|entry| entry.position).collect();
    let note = scopes.tenant_decision(Act::Remove { why: Removal::Reclaimed, positions }, why);
    let plan = move |txn: &mut Txn| {
        rewrites.iter().for_each(|entry| txn.rewrite(entry.clone()));
        Ok(true)
    };
    match scopes.commit_bookkeeping(vec![note], Vec::new(), plan).await? {
        true => Ok(()),
        false => Err(Error::Refused("the data was reconciled meanwhile; run it again".into())),
    }
}

async fn reclaim_bundles(scopes: &Scopes, takes_clear: bool) -> Result<Freed, Error> {
    let (mut range, mut freed) = (KeyRange::prefix(&[tag::BUNDLE]), Freed::default());
    while let rows @ [_, ..] = &scopes.view().next_page(&mut range).await?[..] {
        let bundles = rows.iter().map(BundleRow::decode).collect::<Result<Vec<_>, _>>()?;
        let dead = scopes.dead_lives(bundles.iter().map(|(owner, ..)| *owner)).await?;
        let mut deleted = Vec::new();
        for (owner, object, row) in bundles {
            if dead.has(owner, row.revision) && (takes_clear || !row.has_clear) {
                scopes.archive_shelf()?.delete(scopes, object).await?;
                freed.add(row.bytes);
                deleted.push(BundleRow::key(owner, object));
            }
        }
        delete_rows(scopes, deleted).await?;
    }
    Ok(freed)
}

async fn delete_rows(scopes: &Scopes, keys: Vec<Key>) -> Result<(), Error> {
    let commit = scopes.journal().committer().transact(Vec::new(), move |txn| {
        keys.iter().for_each(|key| txn.delete(key.clone()));
        Ok::<(), Error>(())
    });
    commit.await.map(drop)
}
