use crate::deferred::{Requests, deferral, requests_in, standing};
use crate::finish::End;
use crate::resolve::Leniency;
use crate::target::{Group, distinct};

use crate::{CaseVariants, Receipt, Standing, Target, finish};
use foldhash::HashMap;
use shredlog_retention::Policy;
use shredlog_scopes::{Act, Actor, Decisions, Error, LedgerEntry, Owing, Reason, Scopes};
use shredlog_tenancy::{Period, Revision, Scope, ScopeId, Timestamp};

/// A request to erase some scopes, and all that is declared erased with them.
#[derive(Clone, Debug)]
#[must_use = "nothing is erased until it is run"]
pub struct Erase {
    pub(crate) scopes: Scopes,
    pub(crate) roots: Roots,
    pub(crate) leniency: Leniency,
    why: Result<Reason, Error>,
}

/// Where an erasure starts. A root by id counts only if it still qualifies in the deciding commit.
#[derive(Clone, Debug)]
pub(crate) enum Roots {
    Named(Vec<Scope>),
    /// Scopes that are due under these rules, at this time.
    Due(Vec<ScopeId>, Policy, Timestamp),
    /// A scope whose erasure was deferred by this entry of the ledger.
    Deferred(ScopeId, u64),
}

/// Whether an erasure may wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// It is refused if anything stops any part of it.
    Never,
    /// What nothing stops goes now, and the rest when its holds and minimums end.
    WhileBlocked,
    /// All of it waits this long, and then as with `WhileBlocked`.
    Grace(Period),
}

impl Waiting {
    /// The first of one request's targets that has all of it refused, and why.
    pub fn obstacle(self, targets: &[Target]) -> Option<(&Target, &Error)> {
        let stopped = targets.iter().filter(|target| self == Self::Never || !target.can_wait());
        stopped.into_iter().find_map(|target| Some((target, target.blocker()?)))
    }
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

/// What became of a request, or of one name in a list. Each scope is in one of the four.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settled {
    /// Every ring and copy has acknowledged for these.
    pub erased: Vec<Outcome>,
    /// These are **not erased yet**. Their requests are durable.
    pub deferred: Vec<Target>,
    /// Nothing was done to these, because at least one has a blocker.
    pub refused: Vec<Target>,
    /// These are decided and cannot be undone, but are not complete.
    pub unfinished: Vec<Target>,
    /// What they wait for.
    pub owing: Vec<Owing>,
}

impl Settled {
    /// Why it was refused, if it was.
    pub fn blocker(&self) -> Option<&Error> {
        self.refused.iter().find_map(Target::blocker)
    }

    /// Sorts a group that was accepted by how its erasures ended. What has no end was deferred.
    fn of(group: Group, ends: &HashMap<ScopeId, End>) -> Self {
        let mut settled = Self::default();
        for target in group {
            match ends.get(&target.id) {
                Some(Ok(receipt)) => {
                    settled.erased.push(Outcome { target, receipt: receipt.clone() })
                }
                Some(Err(owing)) => {
                    settled.owing.extend(owing.iter().cloned());
                    settled.unfinished.push(target);
                }
                None => settled.deferred.push(target),
            }
        }
        settled
    }

    fn complete(self) -> Result<Self, Error> {
        match self.blocker() {
            Some(blocker) => Err(blocker.clone()),
            None if self.owing.is_empty() => Ok(self),
            None => Err(Error::Incomplete(self.owing)),
        }
    }
}

/// What one commit decided.
#[derive(Default)]
struct Decided {
    /// The entry of each scope that is erased, old or new.
    erasures: Vec<LedgerEntry>,
    /// Those of new deferrals.
    deferrals: Vec<LedgerEntry>,
}

impl Erase {
    /// The reason and the actor are kept for good, so neither may hold a scope's name or alias.
    pub fn new(
        scopes: &Scopes,
        asked: impl IntoIterator<Item = Scope>,
        actor: Actor,
        reason: &str,
    ) -> Self {
        Self::of(scopes, Roots::Named(asked.into_iter().collect()), Reason::new(actor, reason))
    }

    pub(crate) fn of(scopes: &Scopes, roots: Roots, why: Result<Reason, Error>) -> Self {
        Self { scopes: scopes.clone(), roots, leniency: Leniency::default(), why }
    }

    /// Fences a name that was never seen, so that it takes no writes. By default such a name is
    /// refused, since a receipt for a typing error would report an erasure that did not happen.
    pub fn unknown(mut self, fences_unknown: bool) -> Self {
        self.leniency.unknown = fences_unknown;
        self
    }

    /// By default, the erasure stops if it finds any.
    pub fn case_variants(mut self, choice: CaseVariants) -> Self {
        self.leniency.case_variants = Some(choice);
        self
    }

    /// Erases all of it, or nothing. `Ok` means that every ring and copy has acknowledged for every scope.
    ///
    /// [`Error::Incomplete`] means that it is decided and cannot be undone. The rest is done by
    /// running it again.
    pub async fn run(&self) -> Result<Vec<Outcome>, Error> {
        Ok(self.run_or_defer(Waiting::Never).await?.erased)
    }

    /// Like [`run`](Self::run), but what must wait is deferred. In `Ok`, nothing is refused or owing.
    pub async fn run_or_defer(&self, waiting: Waiting) -> Result<Settled, Error> {
        self.settle(waiting, |groups| vec![distinct(&groups)]).await?.remove(0).complete()
    }

    /// Decides each name by itself, and answers for each in order.
    pub async fn run_each(&self, waiting: Waiting) -> Result<Vec<Settled>, Error> {
        self.settle(waiting, |groups| groups).await
    }

    pub(crate) fn reason(&self) -> Result<Reason, Error> {
        self.why.clone()
    }

    async fn settle(
        &self,
        waiting: Waiting,
        regroup: fn(Vec<Group>) -> Vec<Group>,
    ) -> Result<Vec<Settled>, Error> {
        let may_go = |group: &&Group| waiting.obstacle(group).is_none();
        for _ in 0..Scopes::MAX_ATTEMPTS {
            let groups = regroup(self.plan_each().await?);
            let accepted = distinct(groups.iter().filter(may_go));
            let goes_now =
                |it: &&Target| it.blocker().is_none() && !matches!(waiting, Waiting::Grace(_));
            let going = groups.iter().filter(may_go).flatten().filter(goes_now);
            let oversized = Vec::from_iter(going.filter(|it| it.overflow.is_some()));
            if !oversized.is_empty() && self.shed(&oversized).await? {
                continue;
            }
            let Some(decided) = self.decide(&accepted, waiting).await? else { continue };
            if !decided.deferrals.is_empty() {
                let told = self.scopes.enforce(&decided.deferrals).await;
                told.map_err(|error| in_doubt(&accepted, &error))?;
            }
            let ends = finish::finish_each(&self.scopes, &decided.erasures).await;
            let settle = |group: Group| match may_go(&&group) {
                true => Settled::of(group, &ends),
                false => Settled { refused: group, ..Settled::default() },
            };
            return Ok(groups.into_iter().map(settle).collect());
        }
        Err(Error::contended())
    }

    /// `None` if something changed after the survey.
    async fn decide(&self, targets: &[Target], waiting: Waiting) -> Result<Option<Decided>, Error> {
        let (why, now) = (self.reason()?, self.scopes.now());
        let (mut decisions, mut decided) = (Decisions::default(), Decided::default());
        let grace = if let Waiting::Grace(grace) = waiting { Some(grace.after(now)) } else { None };
        let mut earlier = self.earlier_entries(targets).await?;
        for target in targets {
            if let Some(entry) = earlier.remove(&(target.id, target.revision())) {
                decided.erasures.push(entry);
            } else if let (Ok(clearance), None) = (&target.clearance, grace) {
                decisions.erase(&self.scopes, clearance.clone(), target.kind.clone(), &why);
            // After a grace period the cascade is followed anew, so cancelling its root cancels it.
            } else if grace.is_none() || target.roots.contains(&target.id) {
                let own = &Target { roots: vec![target.id], ..target.clone() };
                self.defer(
                    if grace.is_some() { own } else { target },
                    grace.unwrap_or(now),
                    &mut decisions,
                )
                .await?;
            }
        }
        let entries = self.scopes.decide(decisions).await;
        let entries =
            entries.map_err(|it| if it.may_have_landed() { in_doubt(targets, &it) } else { it })?;
        let Some(entries) = entries else { return Ok(None) };
        for entry in entries {
            match entry.decision().act {
                Act::Erase => decided.erasures.push(entry),
                _ => decided.deferrals.push(entry),
            }
        }
        Ok(Some(decided))
    }

    /// The requests that wait already stand. Of two that named one scope, the sooner does.
    pub(crate) async fn defer(
        &self,
        target: &Target,
        not_before: Timestamp,
        decisions: &mut Decisions,
    ) -> Result<(), Error> {
        let new = match self.roots {
            // Running a deferred erasure is no new request.
            Roots::Deferred(_, seq) => {
                let mut run = requests_in(&self.scopes.ledger_entries(&[seq]).await?[0]);
                run.retain(|_, at| *at <= not_before);
                run
            }
            _ => target.roots.iter().map(|root| (*root, not_before)).collect(),
        };
        let earlier =
            standing(&self.scopes, &target.scope).await?.iter().flat_map(requests_in).collect();
        let mut requests = Requests::clone(&earlier);
        for (root, at) in new {
            requests.entry(root).and_modify(|known| *known = at.min(*known)).or_insert(at);
        }
        let is_news = requests != earlier;
        let Some(act) = deferral(&target.scope, requests).filter(|_| is_news) else {
            return Ok(());
        };
        let decision = self.scopes.decision(act, target.scope.life(&target.kind), &self.reason()?);
        decisions.add(decision, target.scope.state.clone())
    }

    /// The signed decisions behind the rows that say "erased". A row alone is not believed.
    async fn earlier_entries(
        &self,
        targets: &[Target],
    ) -> Result<HashMap<(ScopeId, Revision), LedgerEntry>, Error> {
        let erased = targets.iter().filter(|target| target.standing == Standing::Erased);
        let seqs = erased.filter_map(|target| Some(target.scope.state.as_ref()?.erased_by));
        let entries = self.scopes.ledger_entries_if_any(seqs).await?.into_iter();
        let erasures = entries.filter(|entry| entry.decision().act == Act::Erase);
        Ok(erasures.map(|it| ((it.decision().scope, it.decision().revision), it)).collect())
    }
}

fn in_doubt(targets: &[Target], error: &Error) -> Error {
    finish::in_doubt(targets.iter().map(|target| target.id), error)
}
