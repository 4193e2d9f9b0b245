//! Committing decisions: the scope's row, the ledger entry and what is owed change together.

use crate::rows::{self, ScopeRow, ScopeState, TENANT_KEY, TenantRow, name_key, scope_key, tag};
use crate::{Act, Decision, Error, LedgerEntry, Located, Named, Scopes, ledger};
use shredlog_fence::Erasure;
use shredlog_journal::{Appends, Expect};
use shredlog_store::{Key, KeyRange, Txn, row};
use std::sync::atomic::Ordering::SeqCst;

impl Scopes {
    /// The most decisions in one commit.
    pub const DECISIONS_PER_COMMIT: usize = 1024;

    /// Commits each decision, if every scope still has the fence and the aliases of the state that
    /// it was based on. Gives their numbers in the ledger, or `None` if the caller must look again.
    ///
    /// From here on an erasure cannot be undone, and any process can finish it.
    pub async fn decide(
        &self,
        decisions: Vec<(Decision, Option<ScopeState>)>,
    ) -> Result<Option<Vec<u64>>, Error> {
        let basis = |state: &ScopeState| (state.fence.clone(), state.aliases);
        let expected: Vec<_> = (decisions.iter())
            .map(|(decision, state)| (scope_key(decision.scope), state.as_ref().map(basis)))
            .collect();
        let decisions = decisions.into_iter().map(|(decision, _)| decision).collect();
        self.commit_decisions(decisions, move |txn| {
            for (key, expected) in &expected {
                match (ScopeRow::decode(txn.get(key))?, expected) {
                    (None, None) => {}
                    (Some(ScopeRow::Scope(state)), Some(was)) if basis(&state) == *was => {}
                    _ => return Ok(false),
                }
            }
            Ok(true)
        })
        .await
    }

    pub(crate) async fn commit_decisions(
        &self,
        decisions: Vec<Decision>,
        still_holds: impl Fn(&Txn) -> Result<bool, Error> + Send + 'static,
    ) -> Result<Option<Vec<u64>>, Error> {
        let drafts = decisions.iter().map(|decision| ledger::draft(&self.sign(decision.clone())));
        let appends = Appends::new().add(ledger::stream(), Expect::Any, drafts);
        let mut reads = appends.prepare()?;
        reads.push(TENANT_KEY);
        reads.extend(decisions.iter().flat_map(rows_read_by));
        let (scopes, epoch) = (self.clone(), self.epoch());
        let commit = self.journal().committer().transact(reads, move |txn| {
            let stored_epoch = TenantRow::decode(txn.get(&TENANT_KEY))?.epoch;
            if stored_epoch != epoch || !still_holds(txn)? {
                return Ok((stored_epoch, None));
            }
            let last = appends.stage(txn, scopes.now())?[0].version;
            let seqs = last + 1 - decisions.len() as u64..=last;
            for (decision, seq) in decisions.iter().zip(seqs.clone()) {
                apply(txn, decision, seq)?;
            }
            Ok::<_, Error>((epoch, Some(seqs.collect())))
        });
        let (epoch, seqs) = commit.await?.value;
        self.0.epoch.store(epoch, SeqCst);
        Ok(seqs)
    }

    /// Decides one act that destroys nothing, and tells the register. `choose` gets the scope as it
    /// is now, and may find that there is nothing to do.
    pub async fn act(
        &self,
        name: &Named,
        choose: impl Fn(&Located) -> Result<Option<Decision>, Error>,
    ) -> Result<(Located, Option<LedgerEntry>), Error> {
        for _ in 0..Self::MAX_ATTEMPTS {
            self.check_reconciled().await?;
            let located = self.locate(std::slice::from_ref(name)).await?.remove(0);
            let Some(decision) = choose(&located)? else {
                // An earlier call may have crashed before it told the register.
                return self.catch_up(&[]).await.map(|()| (located, None));
            };
            if let Some(seqs) = self.decide(vec![(decision, located.state.clone())]).await? {
                let mut entries = self.ledger_entries(&seqs).await?;
                self.enforce(&entries).await?;
                self.catch_up(&entries).await?;
                return Ok((located, entries.pop()));
            }
        }
        Err(Error::contended())
    }

    /// The next erasures that have no receipt yet, from `range`, which starts as
    /// [`all_owed`](Self::all_owed). Empty at the end.
    pub async fn next_owed(&self, range: &mut KeyRange) -> Result<Vec<LedgerEntry>, Error> {
        let rows = self.view().next_page(range).await?;
        let seqs = rows.iter().map(|owed| row::decode("an owed erasure's row", &owed.value));
        let mut seqs = seqs.collect::<Result<Vec<u64>, _>>()?;
        seqs.sort_unstable();
        self.ledger_entries(&seqs).await
    }

    /// See [`next_owed`](Self::next_owed).
    pub fn all_owed() -> KeyRange {
        KeyRange::prefix(&[tag::OWED])
    }
}

impl Decision {
    /// The row that lists this erasure until it has a receipt.
    pub fn owed_row(&self) -> Key {
        rows::revision_key(tag::OWED, self.scope, self.revision)
    }

    /// Whether `state` already shows it.
    pub(crate) fn is_in(&self, state: &ScopeState) -> bool {
        match self.act {
            Act::Erase => state.fence.erasures().iter().any(|it| it.revision == self.revision),
            Act::Allow => state.fence.revision() >= self.revision,
            Act::FreeAlias(_) => true,
        }
    }
}

fn rows_read_by(decision: &Decision) -> impl Iterator<Item = Key> {
    let alias = match decision.act {
        Act::FreeAlias(alias) => Some(alias),
        _ => None,
    };
    [decision.scope].into_iter().chain(alias).map(scope_key)
}

fn apply(txn: &mut Txn, decision: &Decision, seq: u64) -> Result<(), Error> {
    let key = scope_key(decision.scope);
    let state = ScopeState::decode(txn.get(&key))?;
    let mut state = state.unwrap_or_else(|| ScopeState::new(decision.kind.clone()));
    let before = state.fence.revision();
    match decision.act {
        Act::Erase => {
            let mut erasure: Erasure = decision.erasure();
            erasure.fingerprint = state.fingerprint.filter(|_| before == decision.revision);
            state.fence.erase(erasure);
            if state.fence.erasures().last().is_some_and(|it| it.revision == decision.revision) {
                state.erased_by = seq;
            }
            txn.put(decision.owed_row(), row::encode(&seq));
        }
        Act::Allow => state.fence.allow(decision.revision),
        Act::FreeAlias(alias) => {
            if let Some(ScopeRow::Alias { target, .. }) =
                ScopeRow::decode(txn.get(&scope_key(alias)))?
                && target == decision.scope
            {
                txn.delete(scope_key(alias));
                txn.delete(name_key(target, alias));
                state.aliases = state.aliases.saturating_sub(1);
            }
        }
    }
    if state.fence.revision() != before {
        (state.fingerprint, state.is_named) = (None, false);
    }
    txn.put(key, state.encode());
    Ok(())
}
