//! One scope that an erasure reaches.

use crate::{Standing, receipt};
use foldhash::{HashMap, HashSet};
use shredlog_scopes::rows::ScopeState;
use shredlog_scopes::{Clearance, Error, Located};
use shredlog_tenancy::{Kind, Revision, Scope, ScopeId};
use std::sync::Arc;

/// One scope of a plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Target {
    /// The name that was asked for, which may be an alias. `None` in retention and deferred erasures.
    pub asked: Option<Scope>,
    /// How it was reached from there.
    pub reached: Reached,
    /// The scope's pseudonym.
    pub id: ScopeId,
    /// The part of its name before the colon.
    pub kind: Kind,
    /// Whether it is live, erased or unknown.
    pub standing: Standing,
    /// The scopes that were asked for, which it was reached from. Within a group it has one.
    pub(crate) roots: Vec<ScopeId>,
    pub(crate) scope: Located,
    pub(crate) clearance: Result<Clearance, Error>,
    /// Set on a root whose cascade is too large to list: the live scopes that are left out.
    pub(crate) overflow: Option<Arc<[ScopeId]>>,
}

/// How an erasure reaches a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reached {
    /// It was asked for.
    Directly,
    /// Its name differs from the one asked only by case.
    AsCaseVariant,
    /// It was declared erased with this scope.
    With(ScopeId),
}

impl Target {
    /// What keeps it from being erased now.
    pub fn blocker(&self) -> Option<&Error> {
        self.clearance.as_ref().err()
    }

    /// The life that would be erased, with all before it.
    pub fn revision(&self) -> Revision {
        self.scope.revision()
    }

    /// Whether the data knows it. If not, only the keys do: its first write failed, or the data was
    /// restored from before it.
    pub fn is_in_data(&self) -> bool {
        self.scope.state.is_some()
    }

    /// How many sealed streams it owns.
    pub fn streams(&self) -> u64 {
        self.count(|state| state.streams)
    }

    /// How many other scopes' streams hold its fields.
    pub fn linked_streams(&self) -> u64 {
        self.count(|state| state.links)
    }

    /// How many aliases are fenced with it.
    pub fn aliases(&self) -> u64 {
        self.count(|state| state.aliases)
    }

    /// How many more scopes go with it than the plan lists. A plan lists up to 5,000 that are erased
    /// with others, and all that are blocked.
    pub fn more(&self) -> u64 {
        self.overflow.as_ref().map_or(0, |more| more.len() as u64)
    }

    /// What the erasure would not reach.
    pub fn remains(&self) -> Vec<String> {
        receipt::remains(self.scope.state.as_ref())
    }

    /// Whether what stops it can end: a hold, a minimum, or its being open.
    pub(crate) fn can_wait(&self) -> bool {
        matches!(self.blocker(), None | Some(Error::Held { .. } | Error::MustKeep(_)))
    }

    pub(crate) fn count(&self, of: impl Fn(&ScopeState) -> u64) -> u64 {
        self.scope.state.as_ref().map_or(0, of)
    }
}

/// The scopes that one name or one root leads to. It is empty for a root that no longer qualifies.
pub(crate) type Group = Vec<Target>;

/// Each scope once. One that several groups reach is blocked if any of them found it so.
pub(crate) fn distinct<'a>(groups: impl IntoIterator<Item = &'a Group>) -> Vec<Target> {
    let (targets, mut seen) = (Vec::from_iter(groups.into_iter().flatten()), HashSet::default());
    let blocked: HashSet<ScopeId> =
        targets.iter().filter(|it| it.blocker().is_some()).map(|it| it.id).collect();
    let stands_for_all =
        |it: &&Target| it.blocker().is_some() == blocked.contains(&it.id) && seen.insert(it.id);
    let mut roots: HashMap<ScopeId, Vec<ScopeId>> = HashMap::default();
    targets.iter().for_each(|it| roots.entry(it.id).or_default().extend(&it.roots));
    let merged =
        |it: &Target| Target { roots: roots.remove(&it.id).unwrap_or_default(), ..it.clone() };
    targets.into_iter().filter(stands_for_all).map(merged).collect()
}
