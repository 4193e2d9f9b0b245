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
    for (_, end) in finish_each::<Vec<_>>(scopes, &scopes.owed().await?).await {
        end.map_or_else(|some| owing.extend(some), |receipt| receipts.push(receipt));
    }
    if owing.is_empty() { Ok(receipts) } else { Err(Error::Incomplete(owing)) }
}

pub(crate) fn log_incomplete(owing: &[Owing]) {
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
