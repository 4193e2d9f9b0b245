use crate::{Receipt, finish_owed};
use shredlog_scopes::{Error, Merged, Scopes};

/// What a repair did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reconciled {
    /// How many erasures the data lacked.
    pub erasures: u64,
    /// How many permissions for a new key the data lacked.
    pub allowances: u64,
    /// How many other acts it lacked: holds, releases, edges, closings and deferrals.
    pub other_acts: u64,
    /// The receipts of the erasures that it finished.
    pub receipts: Vec<Receipt>,
}

/// Repairs after a restore, and makes this data the one that takes writes.
///
/// The data learns each erasure that the keys know, and the keys each that the data knows. If both
/// were restored, only `receipts` tell what was erased since. One that is not this tenant's refuses
/// the call before anything is changed.
pub async fn reconcile(scopes: &Scopes, receipts: &[Receipt]) -> Result<Reconciled, Error> {
    let key = scopes.public_key();
    let known = receipts.iter().map(|receipt| Ok(receipt.verify(&key)?.decision()));
    let merged = scopes.merge(&known.collect::<Result<Vec<_>, Error>>()?).await?;
    let receipts = finish_owed(scopes).await?;
    let Merged { erasures, allowances, other_acts, .. } = merged;
    Ok(Reconciled { erasures, allowances, other_acts, receipts })
}
