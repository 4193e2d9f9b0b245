use crate::leftovers::Leftover;
use crate::reader::missing;
use crate::rows::{BlobRow, Slot, Tombstone};
use crate::{BlobAddress, Blobs};
use shredlog_scopes::{Actor, Error, Reason};
use shredlog_store::{Resend, Txn};
use shredlog_tenancy::{Scope, Timestamp};

/// The removal of one blob from the live store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Expiry {
    /// When it was first expired.
    pub at: Timestamp,
    /// Who asked.
    pub actor: Actor,
    /// Why.
    pub reason: String,
}

impl Expiry {
    /// What an expiry cannot do.
    pub const CAVEAT: &str = "This reaches the live store only. Backups still hold the blob, and it \
                              opens there until its scope is erased.";
}

impl Blobs {
    /// Deletes one blob, and leaves a tombstone that refuses the same bytes for the rest of the
    /// scope's present life. Expiring it again gives the first answer. [`Expiry::CAVEAT`] applies.
    pub async fn expire(
        &self,
        scope: &Scope,
        address: BlobAddress,
        actor: Actor,
        reason: &str,
    ) -> Result<Expiry, Error> {
        let why = Reason::new(actor, reason)?;
        self.scopes.check_writable().await?;
        let owner = self.locate(scope).await?.id;
        self.scopes.check_hides_names(&why, scope, owner).await?;
        let (slot, scopes) = (Slot::new(owner, address), self.scopes.clone());
        let (reads, at) = (slot.keys(), scopes.now());
        if self.scopes.view().get(&reads).await? == [None, None] {
            return Err(missing());
        }
        self.check_location().await?;
        let plan = move |txn: &mut Txn| {
            if let Some(stored) = txn.get(&slot.tombstone) {
                return Tombstone::decode(scopes.naming(), &slot.tombstone, stored);
            }
            let content = BlobRow::decode(txn.get(&slot.blob))?.ok_or_else(missing)?.content;
            let tombstone =
                Tombstone { content, at, actor: why.actor().clone(), reason: why.text().into() };
            txn.delete(slot.blob.clone());
            txn.put(slot.tombstone.clone(), tombstone.encode(scopes.naming(), &slot.tombstone));
            Leftover::Doomed.put(txn, content.object);
            Ok(tombstone)
        };
        let commit = self.scopes.journal().committer().transact_with(Resend::Once, reads, plan);
        let Tombstone { content, at, actor, reason } = commit.await?.value;
        self.discard(content.object, Timestamp::MIN).await?;
        Ok(Expiry { at, actor, reason })
    }
}
