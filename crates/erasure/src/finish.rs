//! Everything after the decision. Any process can run it, any number of times.

use crate::deferred::requests_in;
use crate::kept::keep;
use crate::{Attestation, Receipt};
use foldhash::HashMap;
use shredlog_records::Archive;
use shredlog_scopes::{CopyInfo, Enforced, Error, LedgerEntry, Located, Owing, Scopes};
use shredlog_tenancy::ScopeId;

/// An erasure's receipt, or all that it still waits for.
pub(crate) type End = Result<Receipt, Vec<Owing>>;

/// Finishes every owed erasure, and returns their receipts. One that fails does not hold up the rest.
pub async fn finish_owed(scopes: &Scopes) -> Result<Vec<Receipt>, Error> {
    let mut receipts = Vec::new();
    finish_owed_with(scopes, |receipt| receipts.push(receipt)).await.map(|()| receipts)
}

/// Like [`finish_owed`], in bounded memory.
pub(crate) async fn finish_owed_with(
    scopes: &Scopes,
    mut on_receipt: impl FnMut(Receipt),
) -> Result<(), Error> {
    scopes.check_reconciled().await?;
    let mut owing = Unfinished::default();
    for seqs in scopes.owed_numbers().await?.chunks(Scopes::DECISIONS_PER_STEP) {
        let mut owed = scopes.ledger_entries(seqs).await?;
        // That of the whole tenant has more steps, and `finish_tenant` takes them.
        owed.retain(|entry| entry.decision().scope != ScopeId::TENANT);
        for (_, end) in finish_each::<Vec<_>>(scopes, &owed).await {
            end.map_or_else(|some| owing.extend(some), &mut on_receipt);
        }
    }
    owing.check()
}

/// What some erasures wait for, as far as anybody would read on. The log has all of it.
#[derive(Default)]
pub(crate) struct Unfinished(Vec<Owing>);

impl Unfinished {
    pub(crate) fn extend(&mut self, owing: Vec<Owing>) {
        self.0.extend(owing.into_iter().take(10_000usize.saturating_sub(self.0.len())));
    }

    pub(crate) fn check(self) -> Result<(), Error> {
        if self.0.is_empty() { Ok(()) } else { Err(Error::Incomplete(self.0)) }
    }
}

/// A failure after the erasure of `scopes` may have been decided.
pub(crate) fn in_doubt(scopes: impl IntoIterator<Item = ScopeId>, error: &Error) -> Error {
    let owing: Vec<_> = scopes.into_iter().map(|scope| Owing::new(scope, None, error)).collect();
    log_incomplete(&owing);
    Error::Incomplete(owing)
}

fn log_incomplete(owing: &[Owing]) {
    for Owing { scope, ring, copy, cause, .. } in owing {
        tracing::error!(%scope, ring, copy, cause, "an erasure is incomplete");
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
    let Enforced { destructions, stores, .. } = scopes.enforce(entries).await?;
    let destroyed = entries.iter().zip(&destructions).filter(|(_, it)| it.is_complete());
    scopes.catch_up_in_turn(&Vec::from_iter(destroyed.map(|(entry, _)| entry.clone()))).await?;
    let copies = Copies { all: scopes.wait_for_copies(entries).await?, stores };
    let erased =
        scopes.located(&Vec::from_iter(entries.iter().map(|it| it.decision().scope))).await?;
    let (disclosures, left) =
        (scopes.disclosures(&erased).await?, left_behind(scopes, &erased).await?);

    let (mut finished, mut attested, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for (((entry, destruction), scope), disclosures) in
        entries.iter().zip(destructions).zip(erased).zip(disclosures)
    {
        let rings = destruction
            .owed
            .iter()
            .map(|(ring, cause)| Owing::new(scope.id, Some(ring.clone()), cause));
        let owing: Vec<Owing> = rings.chain(copies.owing(entry)).collect();
        if owing.is_empty() {
            let mut attestation =
                Attestation::new(scopes, entry, destruction, scope.state.as_ref());
            attestation.remains.extend(left.get(&scope.id).cloned());
            let copies = copies.all.iter().filter(|copy| copy.predates(entry));
            attested.push(attestation.with_copies(copies, disclosures));
            finished.push(entry.clone());
        }
        ends.push(Some(owing).filter(|owing| !owing.is_empty()));
    }
    let mut kept = keep(scopes, &finished, scopes.sign_each(attested)).await?.into_iter();
    let end = |owing: Option<_>| owing.map_or_else(|| Ok(kept.next().expect("one for each")), Err);
    Ok(ends.into_iter().map(end).collect())
}

/// What some of the erasures were to take along, and have not.
async fn left_behind(
    scopes: &Scopes,
    erased: &[Located],
) -> Result<HashMap<ScopeId, String>, Error> {
    let mut waiting: HashMap<ScopeId, u64> = HashMap::default();
    if erased.iter().flat_map(|it| &it.state).any(|state| state.children > 0) {
        for (root, _) in scopes.deferred().await?.iter().flat_map(requests_in) {
            *waiting.entry(root).or_default() += 1;
        }
    }
    let deferred = |count| {
        format!(
            "Deferred: {count} of the scopes that go with this one must be kept for now, and can still be read."
        )
    };
    let mut left: HashMap<_, _> =
        waiting.into_iter().map(|(root, count)| (root, deferred(count))).collect();
    if erased.iter().any(|it| it.id == ScopeId::TENANT)
        && !Archive::new(scopes).list().next_page().await?.is_empty()
    {
        left.insert(
            ScopeId::TENANT,
            "The archive was not reached. Any clear streams in it stay readable.".into(),
        );
    }
    Ok(left)
}

struct Copies {
    all: Vec<CopyInfo>,
    /// How carrying the fences to each forwarded store went.
    stores: Vec<(String, Result<(), Error>)>,
}

impl Copies {
    /// A copy acknowledges by its cursor. A forwarded store also does by taking the fence.
    fn owing<'a>(&'a self, entry: &'a LedgerEntry) -> impl Iterator<Item = Owing> + 'a {
        let behind =
            self.all.iter().filter(|it| it.retired_at.is_none() && it.has_yet_to_see(entry));
        behind.filter_map(|CopyInfo { name, cursor, .. }| {
            let cause = match self.stores.iter().find(|(store, _)| store == name) {
                Some((_, carried)) => carried.as_ref().err()?.to_string(),
                None => {
                    format!("its cursor is at {cursor}, and the erasure at {}", entry.position())
                }
            };
            Some(Owing::of_copy(entry.decision().scope, name, cause))
        })
    }
}
