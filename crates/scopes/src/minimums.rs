//! Minimum retentions, which the tenant's row keeps so that they bind every process.
//!
//! Adding one is no act of the ledger, or merely opening a backup would give it a history of its own.

use crate::rows::{TENANT_KEY, TenantRow};
use crate::{Act, Error, Reason, Scopes};
use shredlog_retention::Minimums;
use shredlog_store::{BackendErrorKind, Resend, Txn};
use shredlog_tenancy::Kind;

/// Every write decodes the tenant's row.
const MAX_MINIMUMS: usize = 256;

impl Scopes {
    /// What forbids erasures here: the tenant's minimums, and this process's own.
    pub async fn minimums(&self) -> Result<Minimums, Error> {
        Ok(self.minimums_under(&self.tenant_row().await?))
    }

    pub(crate) fn minimums_under(&self, tenant: &TenantRow) -> Minimums {
        tenant.minimums.and(self.settings().retention.minimums())
    }

    /// Adds this process's minimums to the tenant's, which were `seen` in its row. Data that takes no
    /// writes erases nothing either, and is left as it is.
    pub(crate) async fn store_minimums(&self, seen: &TenantRow) -> Result<(), Error> {
        let own = self.settings().retention.stated_minimums();
        if self.needs_reconciling() || seen.is_erased || seen.minimums.and(&own) == seen.minimums {
            return Ok(());
        }
        let add = move |txn: &mut Txn| {
            let all = TenantRow::decode(txn.get(&TENANT_KEY))?.minimums.and(&own);
            if all.iter().len() > MAX_MINIMUMS {
                return Err(Error::invalid("a tenant has at most 256 minimum retentions"));
            }
            replace(txn, all)
        };
        let committer = self.journal().committer();
        match committer.transact_with(Resend::Once, vec![TENANT_KEY], add).await {
            // A role that may only read must still be able to.
            Err(Error::Backend(error)) if error.kind() == BackendErrorKind::Refused => {
                tracing::warn!(%error, "the minimum retentions are not stored, and bind no other process");
                Ok(())
            }
            result => result.map(drop),
        }
    }

    /// Ends the tenant's minimums for `kind` that this process does not have itself, as an act of the
    /// ledger, and gives them.
    pub async fn lift_minimums(&self, kind: &Kind, why: &Reason) -> Result<Minimums, Error> {
        let own = self.settings().retention.stated_minimums();
        for _ in 0..Self::MAX_ATTEMPTS {
            self.check_reconciled().await?;
            let seen = self.tenant_row().await?.minimums;
            let (kept, lifted): (Vec<_>, Vec<_>) = (seen.iter().cloned())
                .partition(|it| it.kind != *kind || own.iter().any(|own| own == it));
            let acts = lifted.iter().map(|it| Act::Lift { kind: kind.clone(), period: it.period });
            let notes = acts.map(|act| self.tenant_decision(act, why)).collect();
            let lift = move |txn: &mut Txn| {
                let is_as_seen = TenantRow::decode(txn.get(&TENANT_KEY))?.minimums == seen;
                replace(txn, kept.iter().cloned().collect()).map(|()| is_as_seen)
            };
            if self.commit_bookkeeping(notes, Vec::new(), lift).await? {
                return Ok(lifted.into_iter().collect());
            }
        }
        Err(Error::contended())
    }
}

/// Every check that rested on the old ones must be made again.
fn replace(txn: &mut Txn, minimums: Minimums) -> Result<(), Error> {
    TenantRow::update(txn, |row| {
        (row.minimums, row.guards, row.survey) = (minimums, row.guards + 1, None);
    })
}
