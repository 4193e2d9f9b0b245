use crate::{Receipt, Standing, Target, finish};
use shredlog_scopes::{Act, Actor, Error, LedgerEntry, Owing, Reason, Scopes};
use shredlog_tenancy::Scope;

/// What to do about scopes whose names differ from the one asked only by case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseVariants {
    /// They are the same person, and are erased too.
    Include,
    /// They are other people.
    Ignore,
}

/// A request to erase some scopes.
#[derive(Clone, Debug)]
#[must_use = "nothing is erased until `run`"]
pub struct Erase {
    pub(crate) scopes: Scopes,
    pub(crate) asked: Vec<Scope>,
    why: Result<Reason, Error>,
    pub(crate) fences_unknown: bool,
    pub(crate) case_variants: Option<CaseVariants>,
}

/// One scope's complete erasure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The scope, as it was before.
    pub target: Target,
    /// The receipt. For a scope that was already erased, it is the first erasure's.
    pub receipt: Receipt,
}

impl Erase {
    /// The reason and the actor are kept for good, so neither may hold a scope's name or alias.
    pub fn new(
        scopes: &Scopes,
        asked: impl IntoIterator<Item = Scope>,
        actor: Actor,
        reason: &str,
    ) -> Self {
        Self {
            scopes: scopes.clone(),
            asked: asked.into_iter().collect(),
            why: Reason::new(actor, reason),
            fences_unknown: false,
            case_variants: None,
        }
    }

    /// Fences a name that was never seen, so that it takes no writes. By default such a name is
    /// refused, since a receipt for a typing error would report an erasure that did not happen.
    pub fn unknown(self, fences_unknown: bool) -> Self {
        Self { fences_unknown, ..self }
    }

    /// By default, the erasure stops if it finds any.
    pub fn case_variants(self, choice: CaseVariants) -> Self {
        Self { case_variants: Some(choice), ..self }
    }

    /// Erases. `Ok` means that every ring has acknowledged for every scope.
    ///
    /// [`Error::Incomplete`] means that some of it is decided and cannot be undone. The rest is done
    /// by running it again.
    pub async fn run(&self) -> Result<Vec<Outcome>, Error> {
        let mut is_begun = false;
        let outcomes = self.decide_and_finish(&mut is_begun).await;
        outcomes.map_err(|error| match (error, self.asked.first()) {
            (error @ Error::Incomplete(_), _) => error,
            (error, Some(first)) if is_begun => {
                finish::incomplete(vec![Owing::new(self.scopes.name(first).id(), None, error)])
            }
            (error, _) => error,
        })
    }

    pub(crate) fn reason(&self) -> Result<Reason, Error> {
        self.why.clone()
    }

    async fn decide_and_finish(&self, is_begun: &mut bool) -> Result<Vec<Outcome>, Error> {
        let (targets, entries) = 'decided: {
            for _ in 0..Scopes::MAX_ATTEMPTS {
                let plan = self.plan().await?;
                plan.blocker().cloned().map_or(Ok(()), Err)?;
                if let Some(entries) = self.decide(&plan.targets, is_begun).await? {
                    break 'decided (plan.targets, entries);
                }
            }
            return Err(Error::contended());
        };
        let receipts = finish::finish(&self.scopes, &entries).await?;
        let outcomes = targets.into_iter().zip(receipts);
        Ok(outcomes.map(|(target, receipt)| Outcome { target, receipt }).collect())
    }

    /// Each target's entry in the ledger, old or new. `None` if a scope changed after the plan.
    async fn decide(
        &self,
        targets: &[Target],
        is_begun: &mut bool,
    ) -> Result<Option<Vec<LedgerEntry>>, Error> {
        let (why, mut entries) = (self.reason()?, Vec::with_capacity(targets.len()));
        for targets in targets.chunks(Scopes::DECISIONS_PER_COMMIT) {
            let (mut earlier, mut decisions) = (Vec::new(), Vec::new());
            for target in targets {
                earlier.push(self.earlier_entry(target).await?);
                if let Some(None) = earlier.last() {
                    let life = (target.id, target.kind().clone(), target.revision());
                    let decision = self.scopes.decision(Act::Erase, life, &why);
                    decisions.push((decision, target.state.clone()));
                }
            }
            let seqs = match decisions.is_empty() {
                true => Ok(Some(Vec::new())),
                false => self.scopes.decide(decisions).await,
            };
            *is_begun |= match &seqs {
                Ok(seqs) => seqs.is_some(),
                Err(error) => error.may_have_landed(),
            };
            let Some(seqs) = seqs? else { return Ok(None) };
            let mut new = self.scopes.ledger_entries(&seqs).await?.into_iter();
            entries.extend(earlier.into_iter().filter_map(|entry| entry.or_else(|| new.next())));
        }
        Ok(Some(entries))
    }

    /// The signed decision behind a row that says "erased". The row alone is not believed.
    async fn earlier_entry(&self, target: &Target) -> Result<Option<LedgerEntry>, Error> {
        let state = target.state.as_ref().filter(|_| target.standing == Standing::Erased);
        let Some(state) = state else { return Ok(None) };
        let entries = self.scopes.ledger(state.erased_by).await?.page_len(1).next_page().await?;
        Ok(entries.into_iter().find(|entry| {
            let decision = entry.decision();
            (decision.act, decision.scope, decision.revision)
                == (Act::Erase, target.id, target.revision())
        }))
    }
}
