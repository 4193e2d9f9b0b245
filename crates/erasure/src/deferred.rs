//! Erasures that wait for a grace period, a hold or a minimum.

use crate::erase::Roots;
use crate::{Erase, Settled, Waiting};
use shredlog_scopes::{Act, Actor, Decision, Error, LedgerEntry, Located, Owing, Reason, Scopes};
use shredlog_tenancy::{Scope, ScopeId, Timestamp};
use std::collections::BTreeMap;

/// Runs each deferred erasure whose grace period is over, under its own actor and reason. What is
/// still blocked stays deferred. One that fails is among the owing, and holds up no other.
pub async fn run_deferred(scopes: &Scopes) -> Result<Settled, Error> {
    scopes.check_reconciled().await?;
    let mut all = Settled::default();
    for (root, erase) in ripe(scopes).await? {
        match erase.run_each(Waiting::WhileBlocked).await.map(|mut settled| settled.remove(0)) {
            Ok(Settled { erased, deferred, unfinished, owing, .. }) => {
                all.unfinished.extend(unfinished);
                all.erased.extend(erased);
                all.deferred.extend(deferred);
                all.owing.extend(owing);
            }
            Err(error) => all.owing.push(Owing::new(root, None, error)),
        }
    }
    Ok(all)
}

/// Counts the deferred erasures that nothing holds back any more. It changes nothing.
pub async fn count_overdue(scopes: &Scopes) -> Result<u64, Error> {
    let mut overdue = 0;
    for (root, erase) in ripe(scopes).await? {
        let targets = erase.plan_each().await?.concat();
        overdue += u64::from(targets.iter().any(|it| it.id == root && it.blocker().is_none()));
    }
    Ok(overdue)
}

/// The deferred erasures whose grace period is over, each with its root.
async fn ripe(scopes: &Scopes) -> Result<Vec<(ScopeId, Erase)>, Error> {
    let erasure = |entry: &LedgerEntry| {
        let Decision { act, scope, actor, reason, .. } = entry.decision();
        let is_ripe = matches!(act, Act::Defer { not_before, .. } if *not_before <= scopes.now());
        let (roots, why) =
            (Roots::Deferred(*scope, entry.mark().seq), Reason::new(actor.clone(), reason));
        is_ripe.then(|| (*scope, Erase::of(scopes, roots, why)))
    };
    Ok(scopes.deferred().await?.iter().filter_map(erasure).collect())
}

/// Cancels a scope's deferred erasure, and what the same request deferred with it. It fails as erased
/// if the scope's own has already run.
pub async fn cancel(scopes: &Scopes, scope: &Scope, actor: Actor) -> Result<(), Error> {
    let (by, own) = (Reason::unstated_about(actor, scope)?, scopes.locate_one(scope).await?);
    own.live_state(scope)?;
    // The root goes last, so that a cancellation that is cut short is still listed.
    for entry in scopes.deferred().await? {
        if entry.decision().scope != own.id && requests_in(&entry).contains_key(&own.id) {
            withdraw(scopes, (entry.decision().scope, scope), Some(own.id), &by).await?;
        }
    }
    match withdraw(scopes, (own.id, scope), None, &by).await? {
        true => Ok(()),
        false => Err(Error::NotFound("no erasure of that scope is deferred".into())),
    }
}

/// Withdraws the request that named `root`, or all, from a scope. Any other still stands.
async fn withdraw(
    scopes: &Scopes,
    (id, asked): (ScopeId, &Scope),
    root: Option<ScopeId>,
    by: &Reason,
) -> Result<bool, Error> {
    let choose = move |it: Located| async move {
        let state = it.live_state(asked)?;
        let Some(entry) = standing(scopes, &it).await? else { return Ok(None) };
        let (mut rest, first) = (requests_in(&entry), entry.decision());
        rest.retain(|other, _| root.is_some_and(|root| root != *other));
        Ok(Some(match deferral(&it, rest) {
            Some(act) => scopes.decision(
                act,
                it.life(&state.kind),
                &Reason::new(first.actor.clone(), &first.reason)?,
            ),
            None => scopes.decision(
                Act::Cancel { turn: state.request_turn + 1 },
                it.life(&state.kind),
                by,
            ),
        }))
    };
    Ok(scopes.act(id, choose).await?.1.is_some())
}

/// The scope that each request named, with the request's date.
pub(crate) type Requests = BTreeMap<ScopeId, Timestamp>;

pub(crate) fn requests_in(entry: &LedgerEntry) -> Requests {
    match &entry.decision().act {
        Act::Defer { requests, .. } => requests.clone(),
        _ => Requests::new(),
    }
}

/// The entry that defers the scope's erasure, if one does.
pub(crate) async fn standing(
    scopes: &Scopes,
    scope: &Located,
) -> Result<Option<LedgerEntry>, Error> {
    Ok(scopes
        .ledger_entries(scope.state.as_ref().and_then(|it| it.request).as_slice())
        .await?
        .pop())
}

/// The act that makes these the scope's requests, unless there are none.
pub(crate) fn deferral(scope: &Located, requests: Requests) -> Option<Act> {
    let (turn, not_before) =
        (scope.state.as_ref().map_or(0, |it| it.request_turn) + 1, *requests.values().min()?);
    Some(Act::Defer { turn, not_before, requests })
}
