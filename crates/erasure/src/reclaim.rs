use shredlog_blob::Blobs;
use shredlog_records::ReclaimedRecords;
use shredlog_scopes::{Actor, Error, Freed, Reason, Scopes};

/// What was deleted. None of it could be opened any more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Reclaimed {
    /// Records' bodies. Their headers and hashes stay, so the chain still verifies.
    pub records: Freed,
    /// Blobs' chunks.
    pub blobs: Freed,
    /// Values, items and messages.
    pub values: Freed,
    /// Snapshots.
    pub snapshots: Freed,
    /// Objects of the archive.
    pub archived: Freed,
    /// Records that were left as they are, because they are unreadable or do not match their hashes.
    pub damaged: u64,
}

impl Reclaimed {
    /// About how many bytes all of it took.
    pub fn bytes(&self) -> u64 {
        [self.records, self.blobs, self.values, self.snapshots, self.archived]
            .iter()
            .map(|it| it.bytes)
            .sum()
    }
}

/// Deletes the ciphertext of all that is erased, in bounded memory and beside writers. After a
/// failure, run it again.
pub async fn reclaim(scopes: &Scopes, blobs: &Blobs, actor: Actor) -> Result<Reclaimed, Error> {
    let by = Reason::unstated(actor)?;
    scopes.check_reconciled().await?;
    // The wrong location for objects must not keep the rest from going.
    let blobs = blobs.reclaim().await;
    let values = shredlog_state::reclaim(scopes).await?;
    let ReclaimedRecords { records, snapshots, archived, damaged, .. } =
        shredlog_records::reclaim(scopes, &by).await?;
    scopes.catch_up(&[]).await?;
    Ok(Reclaimed { records, blobs: blobs?, values, snapshots, archived, damaged })
}
