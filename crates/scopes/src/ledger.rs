//! The tenant's own stream, of signed decisions.

use crate::signed::on_all_cores;
use crate::{Act, Decision, Error, PublicKey, Reason, Scopes, Signed, Statement};
use shredlog_fence::Raise;
use shredlog_journal::{
    BodyKind, Direction, Draft, Excuse, Journal, Record, StreamCursor, StreamId, Verification,
};
use shredlog_keyring::Mark;
use shredlog_store::row::FormatError;
use shredlog_tenancy::{Kind, Revision, ScopeId};
use std::collections::BTreeSet;
use std::sync::Arc;

pub(crate) fn stream() -> StreamId {
    StreamId::new("ledger").expect("a short id")
}

pub(crate) fn draft(signed: &Signed<Decision>) -> Draft {
    let Decision { act, at, .. } = signed.unverified();
    Draft::new(signed.to_json()).of_kind(BodyKind::SIGNED).of_type(act.as_str(), 1).at(*at)
}

fn mark_of(record: &Record) -> Mark {
    Mark { seq: record.seq(), hash: *record.hash() }
}

/// A decision that is durable in the ledger and carries the tenant's signature. No key is destroyed
/// without one.
#[derive(Clone, Debug)]
pub struct LedgerEntry {
    position: u64,
    mark: Mark,
    signed: Arc<Signed<Decision>>,
    /// Whether it comes straight from its commit, and was not read from the ledger.
    pub(crate) is_fresh: bool,
}

impl LedgerEntry {
    /// `signed` must be this process's own, and `record` what the store has committed it as.
    pub(crate) fn fresh(record: &Record, signed: Arc<Signed<Decision>>) -> Self {
        Self { position: record.position(), mark: mark_of(record), signed, is_fresh: true }
    }

    /// Whether `record` belongs to the ledger.
    #[doc(hidden)]
    pub fn holds(record: &Record) -> bool {
        record.stream() == stream()
    }

    /// Checks a record of the ledger against its hash and the tenant's key.
    #[doc(hidden)]
    pub fn verify(record: &Record, key: &PublicKey) -> Result<Self, Error> {
        record.check_hash()?;
        let signed = Arc::new(Signed::read(record.body(), key)?);
        Ok(Self { position: record.position(), mark: mark_of(record), signed, is_fresh: false })
    }

    /// Like [`verify`](Self::verify) for each, on all cores.
    #[doc(hidden)]
    pub fn verify_each(records: &[&Record], key: &PublicKey) -> Vec<Result<Self, Error>> {
        on_all_cores(records, |record| Self::verify(record, key))
    }

    fn verify_all(records: &[Record], key: &PublicKey) -> Result<Vec<Self>, Error> {
        Self::verify_each(&Vec::from_iter(records), key).into_iter().collect()
    }

    /// What was decided.
    pub fn decision(&self) -> &Decision {
        self.signed.unverified()
    }

    /// The decision with its signature.
    pub fn signed(&self) -> &Signed<Decision> {
        &self.signed
    }

    /// Its number and hash in the ledger.
    pub fn mark(&self) -> Mark {
        self.mark
    }

    /// Its place in the tenant's feed.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// What the register must learn of it.
    pub(crate) fn raise(&self) -> Option<Raise> {
        let decision = self.decision();
        let raise = match decision.act {
            Act::Erase => Raise::erase(decision.scope, decision.erasure()),
            ref act if act.is_bookkeeping() => return None,
            Act::Allow => Raise::allow(decision.scope, decision.revision),
            // This only keeps the evidence. A life that began without its own would be lost in a restore.
            _ => Raise::allow(decision.scope, Revision::FIRST),
        };
        Some(raise.with_evidence(self.signed.to_json().into()))
    }
}

/// Checks every chain in one snapshot. A body that is absent must be accounted for by an entry of the
/// ledger that `key` checks.
pub async fn verify(journal: &Journal, key: &PublicKey) -> Result<Verification, Error> {
    let excuse = |record: &Record| {
        let is_about_bodies = matches!(record.type_name(), "remove" | "rehydrate");
        let entry = (is_about_bodies && LedgerEntry::holds(record))
            .then(|| LedgerEntry::verify(record, key));
        match entry?.ok()?.signed.unverified().act.clone() {
            Act::Remove { positions, .. } => Some(Excuse::Removed(positions)),
            Act::Rehydrate { positions, .. } => Some(Excuse::Restored(positions)),
            _ => None,
        }
    };
    Ok(journal.verify_with(excuse).await?)
}

/// Reads the ledger, as far as it went when the cursor was made.
#[derive(Debug)]
pub struct LedgerCursor {
    records: StreamCursor,
    key: PublicKey,
}

impl LedgerCursor {
    /// Reads at most this many entries a page.
    pub fn page_len(self, entries: usize) -> Self {
        Self { records: self.records.page_len(entries), ..self }
    }

    /// The next entries. Empty at the end.
    pub async fn next_page(&mut self) -> Result<Vec<LedgerEntry>, Error> {
        LedgerEntry::verify_all(&self.records.next_page().await?, &self.key)
    }
}

impl Scopes {
    /// A decision about `revision` of `scope`, made now.
    pub fn decision(
        &self,
        act: Act,
        (scope, kind, revision): (ScopeId, Kind, Revision),
        why: &Reason,
    ) -> Decision {
        let (actor, reason) = (why.actor.clone(), why.text.clone());
        let (tenant, at) = (self.tenant_id(), self.now());
        Decision { act, tenant, scope, kind, revision, at, actor, reason }
    }

    /// Reads the ledger from the entry numbered `seq`.
    pub async fn ledger(&self, seq: u64) -> Result<LedgerCursor, Error> {
        Ok(LedgerCursor { records: self.ledger_records(seq).await?, key: self.public_key() })
    }

    async fn ledger_records(&self, seq: u64) -> Result<StreamCursor, Error> {
        Ok(self.journal().read(stream(), Direction::Forward).await?.from(seq))
    }

    /// The entries with these numbers, in this order.
    pub async fn ledger_entries(&self, seqs: &[u64]) -> Result<Vec<LedgerEntry>, Error> {
        let entries = self.ledger_entries_if_any(seqs.iter().copied()).await?;
        let entry = |seq: &u64| {
            let index = entries.binary_search_by_key(seq, |entry| entry.mark.seq);
            Ok(entries[index.map_err(|_| FormatError::Unreadable(Decision::WHAT))?].clone())
        };
        seqs.iter().map(entry).collect()
    }

    /// The entries that the ledger has among these numbers, each once and in its own order.
    pub async fn ledger_entries_if_any(
        &self,
        seqs: impl Iterator<Item = u64>,
    ) -> Result<Vec<LedgerEntry>, Error> {
        let ascending = Vec::from_iter(BTreeSet::from_iter(seqs));
        if ascending.is_empty() {
            return Ok(Vec::new());
        }
        let records = self.ledger_records(1).await?.pick(&ascending).await?;
        LedgerEntry::verify_all(&records, &self.public_key())
    }

    /// The last entry's mark.
    pub(crate) async fn ledger_end(&self) -> Result<Mark, Error> {
        let head = self.journal().head(stream()).await?;
        Ok(Mark { seq: head.version(), hash: *head.hash() })
    }

    /// Whether the ledger that ends at `end` has the entry at `mark`.
    pub(crate) async fn ledger_has(&self, mark: Mark, end: Mark) -> Result<bool, Error> {
        if mark.seq == 0 || mark.seq >= end.seq {
            return Ok(mark.seq == 0 || mark == end);
        }
        if self.0.recent.leads_from(mark, end) {
            return Ok(true);
        }
        let records = self.ledger_records(mark.seq).await?.page_len(1).next_page().await?;
        Ok(records.first().is_some_and(|record| *record.hash() == mark.hash))
    }
}
