//! Erasures that wait for a grace period, a hold or a minimum.

use crate::erase::Roots;
use crate::{Erase, Settled, Waiting};
use shredlog_scopes::{Act, Actor, Error, LedgerEntry, Located, Reason, Scopes};
use shredlog_tenancy::Scope;

/// Runs each deferred erasure whose grace period is over, under its own actor and reason. What is
/// still blocked stays deferred.
pub async fn run_deferred(scopes: &Scopes) -> Result<Settled, Error> {
    let mut all = Settled::default();
    for entry in scopes.deferred().await?.iter().filter(|entry| is_ripe(scopes, entry)) {
        let request = entry.decision();
        let why = Reason::new(request.actor.clone(), &request.reason);
        let erase = Erase::of(scopes, Roots::Deferred(request.scope, entry.mark().seq), why);
        let Settled { erased, deferred, owing, .. } =
            erase.run_each(Waiting::WhileBlocked).await?.remove(0);
        all.erased.extend(erased);
        all.deferred.extend(deferred);
        all.owing.extend(owing);
    }
    Ok(all)
}

fn is_ripe(scopes: &Scopes, entry: &LedgerEntry) -> bool {
    matches!(entry.decision().act, Act::Defer { not_before, .. } if not_before <= scopes.now())
}

/// Cancels a scope's deferred erasure. It fails as erased if that has already run.
pub async fn cancel(scopes: &Scopes, scope: &Scope, actor: Actor) -> Result<(), Error> {
    let by = &Reason::unstated(actor)?;
    by.check_hides(scope)?;
    let choose = move |it: Located| async move {
        let state = it.live_state(scope)?;
        let act = Act::Cancel { turn: state.request_turn + 1 };
        Ok(state.request.map(|_| scopes.decision(act, it.life(scope.kind()), by)))
    };
    let (_, entry) = scopes.act(scopes.name(scope).id(), choose).await?;
    entry.map(drop).ok_or_else(|| Error::NotFound("no erasure of that scope is deferred".into()))
}
