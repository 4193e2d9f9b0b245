//! The tenant's own stream, of signed decisions.

use crate::{Act, Decision, Error, PublicKey, Reason, Scopes, Signed, Statement};
use shredlog_fence::Raise;
use shredlog_journal::{
    BodyKind, Direction, Draft, Excuse, Journal, Record, StreamCursor, StreamId, Verification,
};
use shredlog_keyring::Mark;
use shredlog_tenancy::{Kind, Revision, ScopeId};

pub(crate) fn stream() -> StreamId {
    StreamId::new("ledger").expect("a short id")
}

pub(crate) fn draft(signed: &Signed<Decision>) -> Draft {
    let Decision { act, at, .. } = signed.unverified();
    Draft::new(signed.to_json()).of_kind(BodyKind::SIGNED).of_type(act.as_str(), 1).at(*at)
}

/// A decision that is durable in the ledger and carries the tenant's signature. No key is destroyed
/// without one.
#[derive(Clone, Debug)]
pub struct LedgerEntry {
    position: u64,
    mark: Mark,
    signed: Signed<Decision>,
}

impl LedgerEntry {
    /// Whether `record` belongs to the ledger.
    pub fn holds(record: &Record) -> bool {
        record.stream() == stream()
    }

    /// Checks a record of the ledger against its hash and the tenant's key.
    pub fn verify(record: &Record, key: &PublicKey) -> Result<Self, Error> {
        record.check_hash()?;
        let signed = Signed::from_json(record.body())?;
        signed.verify(key)?;
        let mark = Mark { seq: record.seq(), hash: *record.hash() };
        Ok(Self { position: record.position(), mark, signed })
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
            // For any other act than `Allow` this moves no fence, and only keeps the evidence.
            _ => Raise::allow(decision.scope, decision.revision),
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
        let records = self.records.next_page().await?;
        records.iter().map(|record| LedgerEntry::verify(record, &self.key)).collect()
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
        let (mut entries, key) = (Vec::with_capacity(seqs.len()), self.public_key());
        while let rest @ [first, ..] = &seqs[entries.len()..] {
            let run = rest.iter().zip(*first..).take_while(|(seq, next)| *seq == next).count();
            let records = self.ledger_records(*first).await?.page_len(run).next_page().await?;
            if records.first().is_none_or(|record| record.seq() != *first) {
                let lost = shredlog_store::row::FormatError::Unreadable(Decision::WHAT);
                return Err(lost.into());
            }
            for record in &records {
                entries.push(LedgerEntry::verify(record, &key)?);
            }
        }
        Ok(entries)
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
        let records = self.ledger_records(mark.seq).await?.page_len(1).next_page().await?;
        Ok(records.first().is_some_and(|record| *record.hash() == mark.hash))
    }
}
