//! Committing decisions: the rows, the ledger entry and what is owed change together.

use crate::rows::{ScopeRow, ScopeState, TENANT_KEY, scope_key, tag};
use crate::write::{Failure, check_epoch};
use crate::{Act, Clearance, Decision, Error, LedgerEntry, Located, Reason, Scopes, ledger};
use shredlog_journal::{Appends, Expect, Record};
use shredlog_store::{Committed, FeedEntry, Key, KeyRange, Row, Txn, row};
use shredlog_tenancy::{Kind, ScopeId};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// Each act is kept in its scope's entry of the register, which must have room left for erasures.
const MAX_ACTS_LEN: u64 = 96 << 10;
/// Bounds how far the marks fall behind under acts that never pause.
const MARK_EVERY: u64 = 256;

/// Decisions that land together, or not at all.
#[derive(Debug, Default)]
pub struct Decisions {
    decisions: Vec<Decision>,
    clearances: Vec<Clearance>,
    /// The state that each other decision was based on.
    bases: Vec<(ScopeId, Option<ScopeState>)>,
}

impl Decisions {
    /// The most decisions in one commit.
    pub const MAX: usize = 10_000;

    /// Adds an erasure. There is no other way to one, so none skips the check for holds.
    pub fn erase(&mut self, scopes: &Scopes, clearance: Clearance, kind: Kind, why: &Reason) {
        let (scope, revision) = clearance.life();
        self.decisions.push(scopes.decision(Act::Erase, (scope, kind, revision), why));
        self.clearances.push(clearance);
    }

    /// Adds an act that destroys nothing, for a scope that was seen in `state`.
    pub fn add(&mut self, decision: Decision, state: Option<ScopeState>) -> Result<(), Error> {
        let is_optional =
            !matches!(decision.act, Act::Allow | Act::Release(_) | Act::Cancel { .. });
        if decision.act == Act::Erase {
            return Err(Error::invalid("an erasure needs a clearance"));
        }
        if is_optional && state.as_ref().is_some_and(|state| state.acts_len > MAX_ACTS_LEN) {
            return Err(Error::Refused(
                "the scope's acts in the ledger are over the limit of 96 KiB".into(),
            ));
        }
        self.bases.push((decision.scope, state));
        self.decisions.push(decision);
        Ok(())
    }
}

/// Whether the scope's row still shows the acts and the aliases of `seen`.
pub(crate) fn is_as_seen(
    txn: &Txn,
    scope: ScopeId,
    seen: Option<&ScopeState>,
) -> Result<bool, Error> {
    Ok(match (ScopeRow::decode(txn.get(&scope_key(scope)))?, seen) {
        (None, None) => true,
        (Some(ScopeRow::Scope(now)), Some(seen)) => {
            (now.acts_len, now.aliases) == (seen.acts_len, seen.aliases)
        }
        _ => false,
    })
}

impl Scopes {
    /// How many entries of the ledger are worked on at a time.
    pub const DECISIONS_PER_STEP: usize = 1024;

    /// Commits the decisions, if all that they were based on still holds. Gives their entries in the
    /// ledger, or `None` if the caller must look again.
    ///
    /// From here on an erasure cannot be undone, and any process can finish it.
    pub async fn decide(&self, decisions: Decisions) -> Result<Option<Vec<LedgerEntry>>, Error> {
        let Decisions { decisions, clearances, bases } = decisions;
        if decisions.len() > Decisions::MAX {
            return Err(Error::invalid(
                "one erasure reaches at most 10,000 scopes that are named or blocked; split it",
            ));
        }
        let parent =
            |it: &Decision| if let Act::Link { with, .. } = it.act { Some(with) } else { None };
        let mut must_be_live: Vec<ScopeId> = decisions.iter().filter_map(parent).collect();
        must_be_live.extend((!bases.is_empty()).then_some(ScopeId::TENANT));
        let commit =
            self.commit_decisions(decisions, vec![scope_key(ScopeId::TENANT)], move |txn| {
                for scope in &must_be_live {
                    let state = ScopeState::decode(txn.get(&scope_key(*scope)))?;
                    state.iter().try_for_each(|state| state.check_live(*scope))?;
                }
                let others =
                    bases.iter().map(|(scope, seen)| is_as_seen(txn, *scope, seen.as_ref()));
                let mut checks = clearances.iter().map(|it| it.is_current(txn)).chain(others);
                checks.find(|holds| *holds != Ok(true)).unwrap_or(Ok(true))
            });
        let entries = commit.await?;
        if let Some(last) = entries.iter().flatten().last() {
            self.0.last_decided.store(last.mark().seq, SeqCst);
        }
        Ok(entries)
    }

    /// Commits what `plan` does with records' bodies, together with the ledger entries that say so.
    /// `plan` may read `reads`, and gives false if the caller must look again, as this then does.
    pub async fn commit_bookkeeping(
        &self,
        notes: Vec<Decision>,
        reads: Vec<Key>,
        plan: impl FnMut(&mut Txn) -> Result<bool, Error> + Send + 'static,
    ) -> Result<bool, Error> {
        if !notes.iter().all(|note| note.act.is_bookkeeping()) {
            return Err(Error::invalid("this act must be decided, not only noted"));
        }
        Ok(self.commit_decisions(notes, reads, plan).await?.is_some())
    }

    /// What `first` writes is kept only if it gives true.
    pub(crate) async fn commit_decisions(
        &self,
        decisions: Vec<Decision>,
        mut reads: Vec<Key>,
        mut first: impl FnMut(&mut Txn) -> Result<bool, Error> + Send + 'static,
    ) -> Result<Option<Vec<LedgerEntry>>, Error> {
        if decisions.is_empty() {
            return Ok(Some(Vec::new()));
        }
        reads.push(TENANT_KEY);
        reads.extend(decisions.iter().flat_map(Decision::rows));
        let signed = Vec::from_iter(self.sign_each(decisions).into_iter().map(Arc::new));
        let drafts = signed.iter().map(|it| ledger::draft(it));
        let appends = Appends::new().add(ledger::stream(), Expect::Any, drafts);
        reads.extend(appends.prepare()?);

        let (scopes, epoch, decisions) = (self.clone(), self.epoch(), signed.clone());
        let commit = self.journal().committer().transact(reads, move |txn| {
            check_epoch(txn, epoch)?;
            if !first(txn)? {
                return Err(Failure::Stale);
            }
            let (offset, last) = (txn.pushed().len(), appends.stage(txn, scopes.now())?[0].version);
            for (decision, seq) in decisions.iter().zip(last + 1 - decisions.len() as u64..) {
                decision.unverified().apply(txn, seq)?;
            }
            Ok((offset as u64, txn.pushed()[offset..].to_vec()))
        });
        match commit.await {
            Ok(Committed { value: (offset, stored), first_position }) => {
                let entries = (first_position + offset..).zip(stored);
                let records = Record::parse_all(
                    entries.map(|(position, value)| FeedEntry { position, value }),
                )?;
                self.0.recent.note(&records);
                let fresh = |(record, signed)| LedgerEntry::fresh(record, signed);
                Ok(Some(records.iter().zip(signed).map(fresh).collect()))
            }
            Err(Failure::Other(error)) => Err(error),
            Err(Failure::Stale) => {
                self.0.epoch.store(self.tenant_row().await?.epoch, SeqCst);
                Ok(None)
            }
        }
    }

    /// Decides one act that destroys nothing, and tells the register. `name` is a scope's pseudonym
    /// or an alias's. `choose` gets the scope as it is now, and may find that there is nothing to do.
    pub async fn act<F>(
        &self,
        name: ScopeId,
        choose: impl Fn(Located) -> F,
    ) -> Result<(Located, Option<LedgerEntry>), Error>
    where
        F: Future<Output = Result<Option<Decision>, Error>>,
    {
        for _ in 0..Self::MAX_ATTEMPTS {
            self.check_reconciled().await?;
            let row = self.view().get_one(scope_key(name)).await?;
            let located = self.follow([(name, row)].into_iter()).await?.remove(0);
            let mut decisions = Decisions::default();
            if let Some(decision) = choose(located.clone()).await? {
                decisions.add(decision, located.state.clone())?;
            }
            if let Some(mut entries) = self.decide_and_tell(decisions).await? {
                return Ok((located, entries.pop()));
            }
        }
        Err(Error::contended())
    }

    /// Like [`decide`](Self::decide), for acts that destroy nothing, and answers once the register
    /// knows. With none it still catches up, since an earlier call may have crashed before it told.
    pub(crate) async fn decide_and_tell(
        &self,
        decisions: Decisions,
    ) -> Result<Option<Vec<LedgerEntry>>, Error> {
        let Some(entries) = self.decide(decisions).await? else { return Ok(None) };
        if !entries.is_empty() {
            self.enforce(&entries).await?;
        }
        self.catch_up_in_turn(&entries).await.map(|()| Some(entries))
    }

    /// Like [`catch_up`](Self::catch_up), but of this process's concurrent acts only the last moves
    /// the marks. If each did, each would also carry out the entries of all the others.
    pub async fn catch_up_in_turn(&self, finished: &[LedgerEntry]) -> Result<(), Error> {
        let last = self.0.last_decided.load(SeqCst);
        let is_due = |entry: &LedgerEntry| {
            let seq = entry.mark().seq;
            !entry.is_fresh || seq == last || seq.is_multiple_of(MARK_EVERY)
        };
        match finished.is_empty() || finished.iter().any(is_due) {
            true => self.catch_up(finished).await,
            false => Ok(()),
        }
    }

    /// The erasures that have no receipt yet, oldest first.
    pub async fn owed(&self) -> Result<Vec<LedgerEntry>, Error> {
        self.ledger_entries(&self.owed_numbers().await?).await
    }

    /// Their numbers in the ledger.
    pub async fn owed_numbers(&self) -> Result<Vec<u64>, Error> {
        self.listed(&[tag::OWED]).await
    }

    /// The erasures that are deferred, oldest first.
    pub async fn deferred(&self) -> Result<Vec<LedgerEntry>, Error> {
        self.ledger_entries(&self.listed(&[tag::DEFERRED]).await?).await
    }

    /// The numbers in the ledger that the rows under `prefix` hold, in ascending order.
    pub(crate) async fn listed(&self, prefix: &[u8]) -> Result<Vec<u64>, Error> {
        let (mut range, mut seqs) = (KeyRange::prefix(prefix), Vec::new());
        while let rows @ [_, ..] = &self.view().next_page(&mut range).await?[..] {
            for listed in rows {
                seqs.push(seq_in(listed)?);
            }
        }
        seqs.sort_unstable();
        Ok(seqs)
    }
}

/// The number in the ledger that a row holds.
pub(crate) fn seq_in(listed: &Row) -> Result<u64, Error> {
    Ok(row::decode("a row that points into the ledger", &listed.value)?)
}
