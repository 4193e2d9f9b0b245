use crate::leftovers::Leftover;
use crate::reader::missing;
use crate::rows::{BlobRow, Slot, Tombstone};
use crate::{BlobAddress, Blobs};
use shredlog_scopes::{Actor, Clearance, Error, Reason, Scopes};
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
    pub const CAVEAT: &str = "This reaches the live store only. A backup that includes the blob's \
                              chunks still opens it, until its scope is erased.";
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
        why.check_hides(scope)?;
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let (check, owner) = (self.scopes.hold_check().await?, self.locate(scope).await?);
            self.scopes.check_hides_names(&why, &owner).await?;
            let slot = Slot::new(owner.id, address);
            if self.scopes.view().get(&slot.keys()).await? == [None, None] {
                return Err(missing());
            }
            self.check_location().await?;
            let buried = self.bury(slot, check.clear_deletion(&owner).await?, why.clone()).await?;
            if let Some(Tombstone { content, at, actor, reason }) = buried {
                self.discard(content.object, Timestamp::MIN).await?;
                return Ok(Expiry { at, actor, reason });
            }
        }
        Err(Error::contended())
    }

    /// Replaces the blob's row with a tombstone. `None` if the clearance is out of date.
    async fn bury(
        &self,
        slot: Slot,
        clearance: Clearance,
        why: Reason,
    ) -> Result<Option<Tombstone>, Error> {
        let (scopes, reads) =
            (self.scopes.clone(), [slot.keys(), clearance.rows().into()].concat());
        let plan = move |txn: &mut Txn| {
            if let Some(stored) = txn.get(&slot.tombstone) {
                return Tombstone::decode(scopes.naming(), &slot.tombstone, stored).map(Some);
            }
            if !clearance.is_current(txn)? {
                return Ok(None);
            }
            let content = BlobRow::decode(txn.get(&slot.blob))?.ok_or_else(missing)?.content;
            let (actor, reason) = (why.actor().clone(), why.text().into());
            let tombstone = Tombstone { content, at: scopes.now(), actor, reason };
            txn.delete(slot.blob.clone());
            txn.put(slot.tombstone.clone(), tombstone.encode(scopes.naming(), &slot.tombstone));
            Leftover::Doomed.put(txn, content.object);
            Ok(Some(tombstone))
        };
        Ok(self.scopes.journal().committer().transact_with(Resend::Once, reads, plan).await?.value)
    }
}
