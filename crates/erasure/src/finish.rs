//! Everything after the decision. Any process can run it, any number of times.

use crate::kept::keep;
use crate::{Attestation, Receipt};
use shredlog_scopes::{Error, LedgerEntry, Owing, Scopes};
use shredlog_tenancy::ScopeId;

/// An erasure's receipt, or all that it still waits for.
type End = Result<Receipt, Vec<Owing>>;

/// Finishes every owed erasure, and returns their receipts. One that fails does not hold up the rest.
pub async fn finish_owed(scopes: &Scopes) -> Result<Vec<Receipt>, Error> {
    scopes.check_reconciled().await?;
    let (mut receipts, mut owing) = (Vec::new(), Vec::new());
    let mut owed = scopes.owed().await?;
    // That of the whole tenant has more steps, and `finish_tenant` takes them.
    owed.retain(|entry| entry.decision().scope != ScopeId::TENANT);
    for (_, end) in finish_each::<Vec<_>>(scopes, &owed).await {
        end.map_or_else(|some| owing.extend(some), |receipt| receipts.push(receipt));
    }
    if owing.is_empty() { Ok(receipts) } else { Err(Error::Incomplete(owing)) }
}

/// A failure after the erasure of `scopes` may have been decided.
pub(crate) fn in_doubt(scopes: impl IntoIterator<Item = ScopeId>, error: &Error) -> Error {
    let owing: Vec<_> = scopes.into_iter().map(|scope| Owing::new(scope, None, error)).collect();
    log_incomplete(&owing);
    Error::Incomplete(owing)
}

fn log_incomplete(owing: &[Owing]) {
    for Owing { scope, ring, cause, .. } in owing {
        tracing::error!(%scope, ring, cause, "an erasure is incomplete");
    }
}

/// How each entry's erasure ends, in order, and logged.
pub(crate) async fn finish_each<C>(scopes: &Scopes, entries: &[LedgerEntry]) -> C
where
    C: FromIterator<(ScopeId, End)>,
{
    let mut ends = Vec::with_capacity(entries.len());
    for entries in entries.chunks(Scopes::DECISIONS_PER_STEP) {
        ends.extend(finish_some(scopes, entries).await.unwrap_or_else(|error| {
            entries
                .iter()
                .map(|it| Err(vec![Owing::new(it.decision().scope, None, &error)]))
                .collect()
        }));
    }
    for end in &ends {
        match end.as_ref().map(Receipt::unverified) {
            Ok(Attestation { tenant, scope, revision, is_final, .. }) => {
                tracing::info!(tenant, %scope, %revision, is_final, "a scope is erased");
            }
            Err(owing) => log_incomplete(owing),
        }
    }
    entries.iter().map(|entry| entry.decision().scope).zip(ends).collect()
}

async fn finish_some(scopes: &Scopes, entries: &[LedgerEntry]) -> Result<Vec<End>, Error> {
    let destructions = scopes.enforce(entries).await?;
    let ids: Vec<ScopeId> = entries.iter().map(|entry| entry.decision().scope).collect();
    let states = scopes.states(&ids).await?;
    let (mut finished, mut receipts, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for ((entry, destruction), state) in entries.iter().zip(destructions).zip(states) {
        if destruction.is_complete() {
            receipts.push(scopes.sign(Attestation::new(
                scopes,
                entry,
                destruction,
                state.as_ref(),
            )));
            finished.push(entry.clone());
            ends.push(None);
        } else {
            let owing = |(ring, cause)| Owing::new(entry.decision().scope, Some(ring), cause);
            ends.push(Some(destruction.owed.into_iter().map(owing).collect()));
        }
    }
    scopes.catch_up(&finished).await?;
    let mut kept = keep(scopes, &finished, receipts).await?.into_iter();
    let end = |owing: Option<_>| owing.map_or_else(|| Ok(kept.next().expect("one for each")), Err);
    Ok(ends.into_iter().map(end).collect())
}
