//! What an erasure would reach, and what stops it. A dry run and the erasure both use this.

use crate::erase::Roots;
use crate::parents::Parents;
use crate::resolve::Meant;
use crate::target::{Group, distinct};
use crate::{Erase, Reached, Standing, Target};
use foldhash::HashSet;
use shredlog_records::{StreamInfo, streams_of};
use shredlog_retention::{Action, Verdict};
use shredlog_scopes::rows::ScopeState;
use shredlog_scopes::{Decisions, Disclosure, Error, HoldCheck, Located, Reason};
use shredlog_tenancy::{Kind, Scope, ScopeId};
use std::sync::Arc;

/// What an erasure would do. Making it changes nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// Each scope once, in the order asked. Case variants and a cascade follow the name that they
    /// were reached from.
    pub targets: Vec<Target>,
    /// The forks among their streams, each with its owner. They go with the streams that they share.
    pub forks: Vec<(ScopeId, StreamInfo)>,
    /// The disclosures that may hold their data, each with the scope that it concerns.
    pub disclosures: Vec<(ScopeId, Disclosure)>,
    /// The derived copies and forwarded stores that would have to acknowledge.
    pub copies: Vec<String>,
    /// The rings whose keys would be destroyed.
    pub rings: Vec<String>,
}

impl Plan {
    /// The first thing that stops the erasure. While there is one, nothing at all is erased, unless
    /// the rest is deferred.
    pub fn blocker(&self) -> Option<&Error> {
        self.targets.iter().find_map(Target::blocker)
    }
}

impl Erase {
    /// A dry run.
    pub async fn plan(&self) -> Result<Plan, Error> {
        let (targets, mut forks) = (distinct(&self.plan_each().await?), Vec::new());
        for target in targets.iter().filter(|it| it.count(|state| state.forks) > 0) {
            let streams = streams_of(&self.scopes, target.scope.clone()).await?.into_iter();
            forks.extend(streams.filter(|it| it.forked_at.is_some()).map(|it| (target.id, it)));
        }
        let scopes = Vec::from_iter(targets.iter().map(|target| target.scope.clone()));
        let lists = scopes.iter().zip(self.scopes.disclosures(&scopes).await?);
        let disclosures =
            lists.flat_map(|(scope, list)| list.into_iter().map(|it| (scope.id, it))).collect();
        let copies = self.scopes.copies().await?.into_iter().filter(|it| it.retired_at.is_none());
        let copies = copies.map(|copy| copy.name).collect();
        Ok(Plan { targets, forks, disclosures, copies, rings: self.scopes.rings().await? })
    }

    /// A dry run of [`run_each`](Self::run_each): the scopes that each name would reach.
    pub async fn plan_each(&self) -> Result<Vec<Vec<Target>>, Error> {
        let (why, check) = (self.reason()?, self.scopes.hold_check().await?);
        let (roots, mut groups) = (self.find_roots(&why).await?, Vec::new());
        let mut room = Decisions::MAX.saturating_sub(roots.len()) / 2;
        for (asked, meant) in roots {
            groups.push(self.reach(&check, asked, meant, &mut room).await?);
        }
        // A deferred erasure's reason is in the ledger already.
        if !matches!(self.roots, Roots::Deferred(..)) {
            self.check_reason(&why, &mut groups).await?;
        }
        Ok(groups)
    }

    /// The reason is kept for good, so it must hold no name that goes.
    async fn check_reason(&self, why: &Reason, groups: &mut [Group]) -> Result<(), Error> {
        // The name that was asked for is checked already.
        let has_other_names = |it: &&mut Target| {
            let is_indirect = it.asked.is_some() && it.reached != Reached::Directly;
            it.standing == Standing::Live && (it.aliases() > 0 || is_indirect)
        };
        let targets = Vec::from_iter(groups.iter_mut().flatten().filter(has_other_names));
        let scopes = Vec::from_iter(targets.iter().map(|target| &target.scope));
        let verdicts = self.scopes.check_each_hides_names(why, &scopes).await?;
        for (target, verdict) in targets.into_iter().zip(verdicts) {
            match verdict {
                // A pass has one reason for all, and one unlucky alias must not stop the rest.
                Err(telling @ Error::Invalid(_)) if target.asked.is_none() => {
                    target.clearance = Err(telling)
                }
                verdict => verdict?,
            }
        }
        Ok(())
    }

    async fn find_roots(&self, why: &Reason) -> Result<Vec<(Option<&Scope>, Vec<Meant>)>, Error> {
        let by_id = |located: Vec<Located>, qualifies: &dyn Fn(&ScopeState) -> bool| {
            let root = |scope: Located| {
                let is_root = !scope.is_erased() && scope.state.as_ref().is_some_and(qualifies);
                let meant =
                    Meant { scope, standing: Standing::Live, is_case_variant: false, doubt: None };
                (None, Vec::from_iter(is_root.then_some(meant)))
            };
            located.into_iter().map(root).collect()
        };
        Ok(match &self.roots {
            Roots::Named(asked) => {
                asked.iter().try_for_each(|scope| why.check_hides(scope))?;
                let meant = self.leniency.resolve(&self.scopes, asked).await?;
                asked.iter().map(Some).zip(meant).collect()
            }
            Roots::Due(ids, policy, now) => by_id(self.scopes.located(ids).await?, &|state| {
                policy.verdict(state.facts(), *now) == Verdict::Due(Action::Erase)
            }),
            Roots::Deferred(id, seq) => {
                by_id(self.scopes.located(&[*id]).await?, &|state| state.request == Some(*seq))
            }
        })
    }

    /// The roots, and all that is erased with them, to any depth. `room` is how many of those can
    /// still be listed.
    async fn reach(
        &self,
        check: &HoldCheck,
        asked: Option<&Scope>,
        meant: Vec<Meant>,
        room: &mut usize,
    ) -> Result<Group, Error> {
        let (mut group, mut seen) = (Vec::new(), HashSet::default());
        // A retry of an old erasure must not reach what has come to life since.
        let erased_by = |root: &Meant| {
            Some(root.scope.state.as_ref().filter(|_| root.scope.is_erased())?.erased_by)
        };
        let retried = meant.iter().map(erased_by).min().flatten();
        let is_new = |child: &Located| {
            let life = child.state.as_ref().filter(|_| !child.is_erased());
            life.zip(retried).is_some_and(|(life, retried)| life.allowed_by > retried)
        };
        for Meant { scope, standing, is_case_variant, doubt } in meant {
            let reached = if is_case_variant { Reached::AsCaseVariant } else { Reached::Directly };
            seen.insert(scope.id);
            let target = self.target(check, asked, (scope, standing), reached).await?;
            group.push(Target { clearance: doubt.map_or(target.clearance, Err), ..target });
        }
        let mut overflows: Vec<Option<Vec<ScopeId>>> = vec![None; group.len()];
        let roots = group.iter().enumerate().map(|(root, it)| (&it.scope, root));
        let mut parents = Parents::new(&self.scopes, roots);
        while let Some((parent, root, mut children)) = parents.next().await? {
            // A root that must wait is followed anew when its time comes.
            while (*room > 0 || group[root].blocker().is_none())
                && let Some(page) = children.next_page().await?
            {
                for child in page.into_iter().filter(|it| !is_new(it) && seen.insert(it.id)) {
                    let standing = Standing::of(&child);
                    let child =
                        self.target(check, asked, (child, standing), Reached::With(parent)).await?;
                    parents.push(&child.scope, root);
                    if *room > 0 || child.blocker().is_some() {
                        *room = room.saturating_sub(1);
                        group.push(Target { roots: vec![group[root].id], ..child });
                    } else {
                        let more = overflows[root].get_or_insert_default();
                        more.extend((standing != Standing::Erased).then_some(child.id));
                    }
                }
                if group.len() > Decisions::MAX {
                    let cause = "over 5,000 scopes that go with this one must be kept for now";
                    group[root].clearance = Err(Error::Refused(cause.into()));
                    group.truncate(overflows.len());
                    return Ok(group);
                }
            }
        }
        group
            .iter_mut()
            .zip(overflows)
            .for_each(|(root, more)| root.overflow = more.map(Arc::from));
        Ok(group)
    }

    async fn target(
        &self,
        check: &HoldCheck,
        asked: Option<&Scope>,
        (scope, standing): (Located, Standing),
        reached: Reached,
    ) -> Result<Target, Error> {
        let (id, kind, _) = scope.life(&asked.map_or_else(Kind::subject, |it| it.kind().clone()));
        // One that only the keys know may be in another copy of the data, and counts as just opened.
        let opened_now = || ScopeState::new(kind.clone(), self.scopes.now());
        let state = scope.state.clone().unwrap_or_else(opened_now);
        let must_keep = check.must_keep(&state).filter(|_| standing == Standing::Live);
        let clearance = match check.clear_erasure(&scope).await {
            held @ Err(Error::Held { .. }) => held,
            cleared => must_keep.map_or(Ok(cleared?), |why| Err(why.into())),
        };
        let asked = asked.cloned();
        Ok(Target {
            asked,
            reached,
            id,
            roots: vec![id],
            kind,
            standing,
            scope,
            clearance,
            overflow: None,
        })
    }
}
