//! Everything after the decision. Any process can run it, any number of times.

use crate::receipt::{Attestation, Receipt, read_stored, receipt_row};
use shredlog_scopes::{Error, LedgerEntry, Owing, Scopes};
use shredlog_store::{Bytes, Key, Resend};
use shredlog_tenancy::ScopeId;

/// The erasures that were decided and have no receipt yet, oldest first.
pub async fn owed(scopes: &Scopes) -> Result<Vec<LedgerEntry>, Error> {
    let (mut range, mut owed) = (Scopes::all_owed(), Vec::new());
    while let page = scopes.next_owed(&mut range).await?
        && !page.is_empty()
    {
        owed.extend(page);
    }
    owed.sort_by_key(|entry| entry.mark().seq);
    Ok(owed)
}

/// Finishes every owed erasure, and returns their receipts. One that fails does not hold up the rest.
pub async fn finish_owed(scopes: &Scopes) -> Result<Vec<Receipt>, Error> {
    scopes.check_reconciled().await?;
    finish(scopes, &owed(scopes).await?).await
}

pub(crate) fn incomplete(owing: Vec<Owing>) -> Error {
    for Owing { scope, ring, cause, .. } in &owing {
        tracing::error!(%scope, ring, cause, "an erasure is incomplete");
    }
    Error::Incomplete(owing)
}

/// A receipt for each entry, in order, or all that is still owed.
pub(crate) async fn finish(
    scopes: &Scopes,
    entries: &[LedgerEntry],
) -> Result<Vec<Receipt>, Error> {
    let (mut receipts, mut owing) = (Vec::with_capacity(entries.len()), Vec::new());
    for entries in entries.chunks(Scopes::DECISIONS_PER_COMMIT) {
        match finish_some(scopes, entries, &mut owing).await {
            Ok(some) => receipts.extend(some),
            Err(error) => {
                owing
                    .extend(entries.iter().map(|it| Owing::new(it.decision().scope, None, &error)));
            }
        }
    }
    if owing.is_empty() { Ok(receipts) } else { Err(incomplete(owing)) }
}

async fn finish_some(
    scopes: &Scopes,
    entries: &[LedgerEntry],
    owing: &mut Vec<Owing>,
) -> Result<Vec<Receipt>, Error> {
    let destructions = scopes.enforce(entries).await?;
    let ids: Vec<ScopeId> = entries.iter().map(|entry| entry.decision().scope).collect();
    let states = scopes.states(&ids).await?;
    let (mut finished, mut receipts) = (Vec::new(), Vec::new());
    for ((entry, destruction), state) in entries.iter().zip(destructions).zip(states) {
        if destruction.is_complete() {
            receipts.push(scopes.sign(Attestation::new(
                scopes,
                entry,
                destruction,
                state.as_ref(),
            )));
            finished.push(entry.clone());
        } else {
            let scope = entry.decision().scope;
            owing.extend(
                destruction.owed.into_iter().map(|(r, why)| Owing::new(scope, Some(r), why)),
            );
        }
    }
    scopes.catch_up(&finished).await?;
    let receipts = keep(scopes, &finished, receipts).await?;
    for receipt in &receipts {
        let Attestation { tenant, scope, revision, is_final, .. } = receipt.unverified();
        tracing::info!(tenant, %scope, %revision, is_final, "a scope is erased");
    }
    Ok(receipts)
}

/// Stores each receipt in place of its owed row. Where one is already stored, that one stands.
async fn keep(
    scopes: &Scopes,
    entries: &[LedgerEntry],
    receipts: Vec<Receipt>,
) -> Result<Vec<Receipt>, Error> {
    let rows: Vec<(Key, Key, Bytes)> = (entries.iter().map(LedgerEntry::decision).zip(&receipts))
        .map(|(decision, new)| (receipt_row(decision), decision.owed_row(), new.to_json().into()))
        .collect();
    let keys: Vec<Key> = rows.iter().map(|(key, ..)| key.clone()).collect();
    let reads = rows.iter().flat_map(|(key, owed, _)| [key.clone(), owed.clone()]).collect();
    let commit = scopes.journal().committer().transact_with(Resend::Once, reads, move |txn| {
        let keep = |(key, owed, json): &(Key, Key, Bytes)| {
            let earlier = txn.get(key).map(Bytes::copy_from_slice);
            if earlier.is_none() {
                txn.put(key.clone(), json.clone());
            }
            if txn.get(owed).is_some() {
                txn.delete(owed.clone());
            }
            earlier
        };
        Ok::<Vec<_>, Error>(rows.iter().map(keep).collect())
    });
    let kept = commit.await?.value.into_iter().zip(keys).zip(receipts);
    // A stored receipt that is damaged must not hide that the erasure is complete.
    let choose = |((earlier, key), new): ((Option<Bytes>, Key), Receipt)| {
        earlier.and_then(|json| read_stored(scopes, &key, &json).ok()).unwrap_or(new)
    };
    Ok(kept.map(choose).collect())
}
