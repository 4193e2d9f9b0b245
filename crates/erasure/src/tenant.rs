//! Erasing a whole tenant: one decision, and then each scope's own erasure, a page at a time.

use crate::finish::{self, finish_each, finish_owed_with};
use crate::steps::{Whole, erase_step};
use crate::{Receipt, reclaim};
use shredlog_blob::Blobs;
use shredlog_scopes::rows::{self, tag};
use shredlog_scopes::{Actor, Error, Owing, Reason, Scopes};
use shredlog_tenancy::{Revision, ScopeId};

/// Fails if the tenant is erased, and as incomplete while its erasure is not finished.
pub async fn check_open(scopes: &Scopes) -> Result<(), Error> {
    let Err(erased) = scopes.check_tenant_live().await else { return Ok(()) };
    let owed = rows::revision_key(tag::OWED, ScopeId::TENANT, Revision::FIRST);
    let cause = "the erasure of this whole tenant was cut short";
    Err(match scopes.view().get_one(owed).await? {
        Some(_) => Error::Incomplete(vec![Owing::new(ScopeId::TENANT, None, cause)]),
        None => erased,
    })
}

/// Erases every scope, deletes their data and the clear streams, and destroys the naming key. It is
/// refused while any scope is held, open or within its minimum. Running it again gives the same receipt.
pub async fn erase_tenant(
    scopes: &Scopes,
    blobs: &Blobs,
    actor: Actor,
    reason: &str,
) -> Result<Receipt, Error> {
    let why = Reason::new(actor, reason)?;
    if scopes.keychain().erased().is_none() {
        let decided = scopes.decide_tenant_erasure(&why).await;
        decided.map_err(|error| if error.may_have_landed() { incomplete(error) } else { error })?;
    }
    finish_tenant(scopes, blobs).await
}

/// Carries out a tenant's erasure that is decided. Any process can, any number of times.
pub async fn finish_tenant(scopes: &Scopes, blobs: &Blobs) -> Result<Receipt, Error> {
    match scopes.check_tenant_live().await {
        Ok(()) => Err(Error::NotFound("the tenant's erasure was never asked for".into())),
        Err(Error::Erased(_)) => carry_out(scopes, blobs).await.map_err(incomplete),
        Err(error) => Err(incomplete(error)),
    }
}

fn incomplete(error: Error) -> Error {
    match error {
        Error::Incomplete(_) => error,
        cause => finish::in_doubt([ScopeId::TENANT], &cause),
    }
}

async fn carry_out(scopes: &Scopes, blobs: &Blobs) -> Result<Receipt, Error> {
    // An erased tenant cannot be opened to be reconciled, and has no live data to be mistaken for.
    if scopes.check_reconciled().await == Err(Error::NotReconciled) {
        scopes.merge(&[]).await?;
    }
    let state = scopes.states(&[ScopeId::TENANT]).await?.remove(0);
    let entry = scopes.ledger_entries(&[state.map_or(0, |it| it.erased_by)]).await?;
    let decision = entry[0].decision();
    let why = Reason::new(decision.actor.clone(), &decision.reason)?;

    let mut list = scopes.list();
    while let page @ [_, ..] = &list.next_states().await?[..] {
        let ids = Vec::from_iter(page.iter().map(|it| it.id));
        erase_step(scopes, Whole::Tenant, &ids, &why).await?;
    }
    // The register also knows the scopes that only another copy of the data has.
    let (mut after, copies) = (None, scopes.copies().await?);
    while let mut page = scopes.keychain().list(after).await?
        && let Some(last) = page.last()
    {
        after = Some(*last);
        page.retain(|scope| !scope.is_reserved() && copies.iter().all(|copy| copy.id != *scope));
        erase_step(scopes, Whole::Tenant, &page, &why).await?;
    }
    let finished = finish_owed_with(scopes, drop).await;
    match reclaim(scopes, blobs, decision.actor.clone()).await {
        // A location that is lost would hold the erasure up for good. The receipt says what is left there.
        Ok(_) | Err(Error::NoArchive | Error::WrongArchive | Error::WrongObjects) => finished?,
        Err(error) => return Err(error),
    }
    // After a restore or a crash, the archive has objects that the data does not list.
    if let Some(archive) = &scopes.settings().archive {
        archive.clear(scopes.tenant_id()).await?;
    }
    let (_, end) = finish_each::<Vec<_>>(scopes, &entry).await.remove(0);
    end.map_err(Error::Incomplete)
}
