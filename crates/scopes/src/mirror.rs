//! Carrying the ledger's decisions to the register and the rings.
//!
//! The anchor is always read before the ledger. An entry is in the ledger before any mark names it,
//! so a mark that the ledger then lacks comes from another history.

use crate::anchor::{Anchor, Versioned};
use crate::{Act, Error, LedgerEntry, Owing, Scopes};
use shredlog_fence::{Destruction, Fenced};
use shredlog_keyring::Mark;
use std::sync::atomic::Ordering::SeqCst;

/// How carrying out some entries went.
#[derive(Debug)]
#[non_exhaustive]
pub struct Enforced {
    /// What the rings said, for each entry in order.
    pub destructions: Vec<Destruction>,
    /// Each forwarded store's name, and whether it has the fences.
    pub stores: Vec<(String, Result<(), Error>)>,
}

impl Scopes {
    /// Each lost race means that another process has made progress.
    pub const MAX_ATTEMPTS: usize = 100;

    pub(crate) async fn read_anchor(&self) -> Result<Versioned<Anchor>, Error> {
        let anchor = self.0.anchor.read::<Anchor>().await?;
        let pinned = anchor.filter(|anchor| anchor.value.public_key == self.public_key());
        pinned.ok_or_else(|| Error::WrongKeys("the register does not pin this signing key".into()))
    }

    /// The anchor and the ledger's end, unless the data lacks what the register has seen.
    async fn compare(&self) -> Result<(Versioned<Anchor>, Mark), Error> {
        if self.0.is_forwarded {
            return Err(Error::Forwarded);
        }
        let anchor = self.read_anchor().await?;
        let end = self.ledger_end().await?;
        let agrees = self.ledger_has(anchor.value.seen, end).await?;
        self.0.diverged.store(!agrees, SeqCst);
        if agrees { Ok((anchor, end)) } else { Err(Error::NotReconciled) }
    }

    /// Asks the register whether the data is a copy or a restored backup.
    pub async fn check_reconciled(&self) -> Result<(), Error> {
        self.compare().await.map(drop)
    }

    /// Like [`check_reconciled`](Self::check_reconciled), but asks only if the last answer was yes.
    pub async fn check_writable(&self) -> Result<(), Error> {
        if self.needs_reconciling() { self.check_reconciled().await } else { Ok(()) }
    }

    /// Raises each entry's fence in the register, tries every forwarded store, and only then destroys
    /// its keys in every ring. It can be run any number of times.
    pub async fn enforce(&self, entries: &[LedgerEntry]) -> Result<Enforced, Error> {
        self.carry_out(entries, false).await
    }

    async fn carry_out(&self, entries: &[LedgerEntry], is_replay: bool) -> Result<Enforced, Error> {
        let furthest = entries.iter().map(|entry| entry.mark().seq).max().unwrap_or(0);
        self.update_anchor(|anchor, end| {
            if anchor.seen.seq < furthest {
                anchor.seen = end;
            }
        })
        .await?;
        let fenced =
            self.keychain().raise(entries.iter().filter_map(LedgerEntry::raise).collect()).await?;
        let stores = self.fence_attached(entries).await?;
        let destructions = match is_replay {
            true => self.destroy_once_more(&fenced, &self.reported(entries).await?).await?,
            false => self.keychain().destroy(&fenced).await?,
        };
        let mut destructions = destructions.into_iter();
        let answer = |entry: &LedgerEntry| match entry.decision().act.is_bookkeeping() {
            true => Destruction::default(),
            false => destructions.next().expect("one for each raise"),
        };
        Ok(Enforced { destructions: entries.iter().map(answer).collect(), stores })
    }

    /// The erasures among `entries` that have their receipt.
    async fn reported<'a>(
        &self,
        entries: &'a [LedgerEntry],
    ) -> Result<Vec<&'a LedgerEntry>, Error> {
        let erasures = Vec::from_iter(entries.iter().filter(|it| it.decision().act == Act::Erase));
        let owed = Vec::from_iter(erasures.iter().map(|entry| entry.decision().owed_row()));
        let owed = if owed.is_empty() { Vec::new() } else { self.view().get(&owed).await? };
        Ok(erasures
            .into_iter()
            .zip(owed)
            .filter_map(|(it, owed)| owed.is_none().then_some(it))
            .collect())
    }

    /// Every destruction that may be a second one goes through here, so that receipts learn of it.
    async fn destroy_once_more(
        &self,
        fenced: &[Fenced],
        reported: &[&LedgerEntry],
    ) -> Result<Vec<Destruction>, Error> {
        let lives =
            reported.iter().map(|entry| (entry.decision().scope, entry.decision().revision));
        Ok(self.keychain().destroy_again(fenced, &Vec::from_iter(lives)).await?)
    }

    async fn update_anchor(&self, change: impl Fn(&mut Anchor, Mark)) -> Result<(), Error> {
        for _ in 0..Self::MAX_ATTEMPTS {
            let (read, end) = self.compare().await?;
            let mut anchor = read.value;
            change(&mut anchor, end);
            if anchor == read.value || self.0.anchor.swap(Some(&read), &anchor).await? {
                return Ok(());
            }
        }
        Err(Error::contended())
    }

    /// Carries out the ledger entries that the register or a ring may lack, apart from those that
    /// the caller has just `finished`, and moves their marks. An entry that a ring does not
    /// acknowledge stays owed, and holds the marks back.
    pub async fn catch_up(&self, finished: &[LedgerEntry]) -> Result<(), Error> {
        self.replay(finished, Unfinished::Leave).await
    }

    /// Runs before a tenant serves anything. It writes no data, so a backup stays as it is.
    pub(crate) async fn catch_up_to_serve(&self) -> Result<(), Error> {
        match self.replay(&[], Unfinished::RefuseIfReportedComplete).await {
            // No mark tells a mere backup of the data from keys that come from a longer history.
            Err(Error::NotReconciled) => self.destroy_again().await,
            Err(Error::Forwarded) => Ok(()),
            result => result,
        }
    }

    /// Destroys the keys of every erasure that has its receipt, for restored keys whose marks belong
    /// to another history of the data. What is only decided waits for the repair, since that history
    /// may have a hold against it.
    async fn destroy_again(&self) -> Result<(), Error> {
        let mut ledger = self.ledger(1).await?;
        while let entries @ [_, ..] = &ledger.next_page().await?[..] {
            let reported = self.reported(entries).await?;
            let raises = reported.iter().filter_map(|entry| entry.raise()).collect();
            let fenced = self.keychain().raise(raises).await?;
            let destructions = self.destroy_once_more(&fenced, &reported).await?;
            for (entry, destruction) in reported.into_iter().zip(destructions) {
                self.refuse_if_reported_complete(entry, destruction).await?;
            }
        }
        Ok(())
    }

    async fn replay(&self, finished: &[LedgerEntry], policy: Unfinished) -> Result<(), Error> {
        let ring_marks = self.keychain().ring_marks().await?;
        let (anchor, end) = self.compare().await?;
        let mut done = end;
        for mark in ring_marks.iter().chain([anchor.value.applied]).collect::<Vec<_>>() {
            let mark = if self.ledger_has(mark, end).await? { mark } else { Mark::default() };
            done = std::cmp::min_by_key(done, mark, |mark| mark.seq);
        }
        let start = done;
        for entry in finished {
            if entry.mark().seq == done.seq + 1 {
                done = entry.mark();
            }
        }
        let (mut ledger, mut is_stuck) = (self.ledger(done.seq + 1).await?, false);
        while !(is_stuck && policy == Unfinished::Leave)
            && let entries @ [_, ..] = &ledger.next_page().await?[..]
        {
            for (entry, destruction) in
                entries.iter().zip(self.carry_out(entries, true).await?.destructions)
            {
                is_stuck |= !destruction.is_complete();
                if !is_stuck {
                    done = entry.mark();
                } else if policy == Unfinished::RefuseIfReportedComplete {
                    self.refuse_if_reported_complete(entry, destruction).await?;
                }
            }
        }
        if done != start {
            self.keychain().set_ring_marks(&ring_marks, done).await?;
            let was_applied = anchor.value.applied;
            let advance = |anchor: &mut Anchor, _end| {
                if anchor.applied.seq < done.seq || anchor.applied == was_applied {
                    anchor.applied = done;
                }
            };
            self.update_anchor(advance).await?;
        }
        Ok(())
    }

    /// Keys that came back after their receipt was issued must go again before anything is served.
    async fn refuse_if_reported_complete(
        &self,
        entry: &LedgerEntry,
        destruction: Destruction,
    ) -> Result<(), Error> {
        let decision = entry.decision();
        let here = destruction.owed.into_iter().filter(|(ring, _)| self.keychain().has_ring(ring));
        let owing: Vec<_> =
            here.map(|(ring, cause)| Owing::new(decision.scope, Some(ring), cause)).collect();
        match owing.is_empty() || self.view().get_one(decision.owed_row()).await?.is_some() {
            true => Ok(()),
            false => Err(Error::Incomplete(owing)),
        }
    }
}

/// What a replay does about an erasure that a ring does not acknowledge.
#[derive(Clone, Copy, PartialEq)]
enum Unfinished {
    Leave,
    RefuseIfReportedComplete,
}
