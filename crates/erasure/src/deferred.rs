//! Erasures that wait for a grace period, a hold or a minimum.

use crate::erase::Roots;
use crate::{Erase, Settled, Waiting};
use shredlog_scopes::{Act, Actor, Error, LedgerEntry, Located, Owing, Reason, Scopes};
use shredlog_tenancy::{Scope, ScopeId};

/// Runs each deferred erasure whose grace period is over, under its own actor and reason. What is
/// still blocked stays deferred. One that fails is among the owing, and holds up no other.
pub async fn run_deferred(scopes: &Scopes) -> Result<Settled, Error> {
    scopes.check_reconciled().await?;
    let mut all = Settled::default();
    for entry in scopes.deferred().await?.iter().filter(|entry| is_ripe(scopes, entry)) {
        let request = entry.decision();
        let why = Reason::new(request.actor.clone(), &request.reason);
        let erase = Erase::of(scopes, Roots::Deferred(request.scope, entry.mark().seq), why);
        match erase.run_each(Waiting::WhileBlocked).await.map(|mut settled| settled.remove(0)) {
            Ok(Settled { erased, deferred, unfinished, owing, .. }) => {
                all.unfinished.extend(unfinished);
                all.erased.extend(erased);
                all.deferred.extend(deferred);
                all.owing.extend(owing);
            }
            Err(error) => all.owing.push(Owing::new(request.scope, None, error)),
        }
    }
    Ok(all)
}

/// Counts the deferred erasures that nothing holds back any more. It changes nothing.
pub async fn count_overdue(scopes: &Scopes) -> Result<u64, Error> {
    let mut overdue = 0;
    for entry in scopes.deferred().await?.iter().filter(|entry| is_ripe(scopes, entry)) {
        let request = entry.decision();
        let why = Reason::new(request.actor.clone(), &request.reason);
        let erase = Erase::of(scopes, Roots::Deferred(request.scope, entry.mark().seq), why);
        let targets = erase.plan_each().await?.concat();
        overdue +=
            u64::from(targets.iter().any(|it| it.id == request.scope && it.blocker().is_none()));
    }
    Ok(overdue)
}

fn is_ripe(scopes: &Scopes, entry: &LedgerEntry) -> bool {
    matches!(entry.decision().act, Act::Defer { not_before, .. } if not_before <= scopes.now())
}

/// Cancels a scope's deferred erasure, and what the same request deferred with it. It fails as erased
/// if the scope's own has already run.
pub async fn cancel(scopes: &Scopes, scope: &Scope, actor: Actor) -> Result<(), Error> {
    let (by, own) = (Reason::unstated_about(actor, scope)?, scopes.locate_one(scope).await?);
    own.live_state(scope)?;
    // The root goes last, so that a cancellation that is cut short is still listed.
    for entry in scopes.deferred().await? {
        if matches!(entry.decision().act, Act::Defer { root, .. } if root == own.id && entry.decision().scope != root)
        {
            cancel_one(scopes, entry.decision().scope, scope, &by).await?;
        }
    }
    match cancel_one(scopes, own.id, scope, &by).await? {
        true => Ok(()),
        false => Err(Error::NotFound("no erasure of that scope is deferred".into())),
    }
}

async fn cancel_one(
    scopes: &Scopes,
    id: ScopeId,
    asked: &Scope,
    by: &Reason,
) -> Result<bool, Error> {
    let choose = move |it: Located| async move {
        let state = it.live_state(asked)?;
        let act = Act::Cancel { turn: state.request_turn + 1 };
        Ok(state.request.map(|_| scopes.decision(act, it.life(&state.kind), by)))
    };
    Ok(scopes.act(id, choose).await?.1.is_some())
}
