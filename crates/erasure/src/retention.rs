//! Retention passes. The plan and the pass are the same walk, and the pass also erases.

use crate::erase::Roots;
use crate::{Erase, Settled, Standing, Target, Waiting};
use futures_util::stream::{self, StreamExt, TryStreamExt};
use shredlog_records::Archive;
use shredlog_retention::{Action, Policy, Verdict};
use shredlog_scopes::{Actor, Disclosure, Error, Located, Reason, Scopes};
use shredlog_tenancy::{Kind, Period, ScopeId, Timestamp};
use std::fmt;

/// Few enough that their cascades fit one commit, and that writers get their turns.
const SCOPES_PER_STEP: usize = 256;

/// How many scopes are being archived at once, so that their commits are shared.
const ARCHIVED_AT_ONCE: usize = 8;

/// A walk over every scope, in bounded memory. Nothing runs it but its caller.
#[must_use = "a pass does nothing until `plan` or `apply`"]
pub struct Retention {
    scopes: Scopes,
    policy: Policy,
    horizon: Option<Period>,
    on_scope: Box<dyn FnMut(Retained) + Send>,
}

/// One scope that is due, or soon will be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Retained {
    /// Its pseudonym.
    pub scope: ScopeId,
    /// The part of its name before the colon.
    pub kind: Kind,
    /// What becomes of it.
    pub fate: Fate,
    /// If it is erased or due to be, the disclosures that may hold its data.
    pub disclosures: Vec<Disclosure>,
}

impl Retained {
    fn new(scope: ScopeId, kind: &Kind, fate: Fate) -> Self {
        Self { scope, kind: kind.clone(), fate, disclosures: Vec::new() }
    }
}

/// What becomes of a scope in a pass.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It falls due then.
    Upcoming(Timestamp),
    /// It is due, and nothing stops its erasure. Only a plan says this.
    Due,
    /// It was due, and is erased.
    Erased,
    /// It is due to be archived, and not held. Only a plan says this.
    ToArchive,
    /// It was due, and is archived.
    Archived,
    /// It was due to be archived, and some or all of it is still in the store.
    NotArchived(Error),
    /// It goes with this scope, which is due and free, whatever its own rule says.
    With(ScopeId),
    /// It is due, and a hold on this scope keeps it.
    Held(ScopeId),
    /// It is due, and it or a scope that is erased with it must still be kept.
    Blocked(Error),
    /// Its erasure is decided, and not complete.
    Failed(Error),
}

/// How many scopes came to what.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct RetentionReport {
    /// Due, with nothing to stop them. A pass erases these, or fails to.
    pub due: u64,
    /// Erased by this pass, not counting what was erased with them.
    pub erased: u64,
    /// Declared erased with one of those, and so erased too.
    pub with_them: u64,
    /// Due to be archived, and not held. A pass archives these.
    pub to_archive: u64,
    /// Archived by this pass.
    pub archived: u64,
    /// Past their window, and held. That is no failure.
    pub held: u64,
    /// Past their window, and kept by a minimum or by an open scope.
    pub blocked: u64,
    /// Their erasure is decided and not complete, or archiving them failed.
    pub failed: u64,
    /// Disclosures of what is erased or due to be.
    pub disclosures: u64,
    /// Due within the horizon.
    pub upcoming: u64,
    /// Of a kind that has a rule, but open.
    pub open: u64,
    /// Of a kind that has no rule, or none with anything left to do.
    pub no_rule: u64,
}

impl RetentionReport {
    /// What no pass reaches.
    pub const NOT_ERASABLE: [&str; 4] = [
        "Scopes that are open, or whose kind has no rule, unless they are erased with one that is due.",
        "Clear streams, apart from their marked fields.",
        "Metadata: ciphertext, sizes, times, types, links and pseudonyms.",
        "Key backups, disclosed copies, and copies made by other means.",
    ];
}

impl Retention {
    /// Under the deployment's rules.
    pub fn new(scopes: &Scopes) -> Self {
        let policy = scopes.settings().retention.clone();
        Self { scopes: scopes.clone(), policy, horizon: None, on_scope: Box::new(drop) }
    }

    /// Under these rules instead. Their own minimums only delay this pass, and the tenant's still bind.
    pub fn rules(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }

    /// Also reports what falls due within this time.
    pub fn looking_ahead(self, horizon: Period) -> Self {
        Self { horizon: Some(horizon), ..self }
    }

    /// Calls `on_scope` for each scope that is due or upcoming, once its fate is known.
    pub fn on_scope(self, on_scope: impl FnMut(Retained) + Send + 'static) -> Self {
        Self { on_scope: Box::new(on_scope), ..self }
    }

    /// Reports what a pass would do now, and changes nothing.
    pub async fn plan(self) -> Result<RetentionReport, Error> {
        self.walk(Reason::unstated(Actor::asserted("plan"))?, false).await
    }

    /// Like [`plan`](Self::plan), and also finds the scopes whose name this actor or reason would keep.
    pub async fn plan_as(self, actor: Actor, reason: &str) -> Result<RetentionReport, Error> {
        self.walk(Reason::new(actor, reason)?, false).await
    }

    /// Erases what is due and free, with a receipt for each, and archives what is due for that. After a
    /// crash, finish what is owed and run it again.
    pub async fn apply(self, actor: Actor, reason: &str) -> Result<RetentionReport, Error> {
        self.walk(Reason::new(actor, reason)?, true).await
    }

    async fn walk(mut self, why: Reason, erases: bool) -> Result<RetentionReport, Error> {
        self.scopes.check_reconciled().await?;
        let (now, mut report) = (self.scopes.now(), RetentionReport::default());
        let (horizon, mut list) =
            (self.horizon.map_or(now, |it| it.after(now)), self.scopes.list());
        while let page @ [_, ..] = &list.next_states().await?[..] {
            let (mut due, mut to_archive) = (Vec::new(), Vec::new());
            for scope in page.iter().filter(|scope| !scope.is_erased()) {
                let Located { id, state: Some(state), .. } = scope else { continue };
                match self.policy.verdict(state.facts(), now) {
                    Verdict::NoRule => report.no_rule += 1,
                    Verdict::Open => report.open += 1,
                    Verdict::Due(Action::Erase) => due.push(*id),
                    Verdict::Due(_) => to_archive.push(*id),
                    Verdict::DueAt(_, at) if at <= horizon => {
                        self.note(&mut report, Retained::new(*id, &state.kind, Fate::Upcoming(at)))
                    }
                    Verdict::DueAt(..) => {}
                }
            }
            for ids in due.chunks(SCOPES_PER_STEP) {
                let roots = Roots::Due(ids.into(), self.policy.clone(), now);
                let mut fates =
                    fates(Erase::of(&self.scopes, roots, Ok(why.clone())), erases).await?;
                name_disclosures(&self.scopes, &mut fates).await?;
                fates.into_iter().for_each(|retained| self.note(&mut report, retained));
            }
            let archive =
                |id| archive(&self.scopes, (&self.policy, now), id, erases.then_some(&why));
            let archived: Vec<_> = to_archive.into_iter().map(archive).collect();
            let archived: Vec<_> =
                stream::iter(archived).buffered(ARCHIVED_AT_ONCE).try_collect().await?;
            archived.into_iter().flatten().for_each(|retained| self.note(&mut report, retained));
        }
        if report.archived > 0 {
            self.scopes.catch_up(&[]).await?;
        }
        Ok(report)
    }

    fn note(&mut self, report: &mut RetentionReport, retained: Retained) {
        let fate = &retained.fate;
        report.disclosures += retained.disclosures.len() as u64;
        report.due += u64::from(matches!(fate, Fate::Erased | Fate::Failed(_)));
        report.to_archive += u64::from(matches!(fate, Fate::Archived | Fate::NotArchived(_)));
        *match fate {
            Fate::Upcoming(_) => &mut report.upcoming,
            Fate::Due => &mut report.due,
            Fate::Erased => &mut report.erased,
            Fate::ToArchive => &mut report.to_archive,
            Fate::Archived => &mut report.archived,
            Fate::With(_) => &mut report.with_them,
            Fate::Held(_) => &mut report.held,
            Fate::Blocked(_) => &mut report.blocked,
            Fate::Failed(_) | Fate::NotArchived(_) => &mut report.failed,
        } += 1;
        (self.on_scope)(retained);
    }
}

/// Archives a scope if there is a `why`, and it is still due and not held.
async fn archive(
    scopes: &Scopes,
    (policy, now): (&Policy, Timestamp),
    id: ScopeId,
    why: Option<&Reason>,
) -> Result<Option<Retained>, Error> {
    let (check, scope) = (scopes.hold_check().await?, scopes.located(&[id]).await?.remove(0));
    let state = scope.state.as_ref().filter(|_| !scope.is_erased());
    let Some(state) =
        state.filter(|it| policy.verdict(it.facts(), now) == Verdict::Due(Action::Archive))
    else {
        return Ok(None);
    };
    let fate = match (check.check_not_held(&scope).await, why) {
        (Err(Error::Held { by }), _) => Fate::Held(by),
        (checked, None) => checked.map(|()| Fate::ToArchive)?,
        (checked, Some(why)) => {
            checked?;
            let moved = Archive::new(scopes).move_out_by_id(id, why).await;
            moved.map_or_else(Fate::NotArchived, |_| Fate::Archived)
        }
    };
    Ok(Some(Retained::new(id, &state.kind, fate)))
}

async fn name_disclosures(scopes: &Scopes, fates: &mut [Retained]) -> Result<(), Error> {
    let going = fates.iter_mut().filter(|it| !matches!(it.fate, Fate::Held(_) | Fate::Blocked(_)));
    let going = Vec::from_iter(going);
    let located = scopes.located(&Vec::from_iter(going.iter().map(|it| it.scope))).await?;
    going
        .into_iter()
        .zip(scopes.disclosures(&located).await?)
        .for_each(|(it, list)| it.disclosures = list);
    Ok(())
}

/// The fate of each root that is still due, and of what goes with those that are free.
async fn fates(erase: Erase, erases: bool) -> Result<Vec<Retained>, Error> {
    let groups: Vec<(Vec<Target>, Fate)> = match erases {
        false => erase.plan_each().await?.into_iter().map(|group| (group, Fate::Due)).collect(),
        true => {
            let end = |Settled { erased, refused, owing, unfinished, .. }| {
                let erased = erased.into_iter().map(|outcome| outcome.target);
                let fate = if owing.is_empty() {
                    Fate::Erased
                } else {
                    Fate::Failed(Error::Incomplete(owing))
                };
                (erased.chain(refused).chain(unfinished).collect(), fate)
            };
            erase.run_each(Waiting::Never).await?.into_iter().map(end).collect()
        }
    };
    let mut fates = Vec::new();
    for (group, if_free) in groups {
        let stopped = group.iter().find_map(Target::blocker).map(|blocker| match blocker {
            Error::Held { by } => Fate::Held(*by),
            other => Fate::Blocked(other.clone()),
        });
        for Target { id, kind, roots, standing, .. } in group {
            let root = roots[0];
            if id == root {
                fates.push(Retained::new(id, &kind, stopped.clone().unwrap_or(if_free.clone())));
            } else if stopped.is_none() && standing == Standing::Live {
                fates.push(Retained::new(id, &kind, Fate::With(root)));
            }
        }
    }
    Ok(fates)
}

impl fmt::Debug for Retention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retention").field("policy", &self.policy).finish_non_exhaustive()
    }
}
