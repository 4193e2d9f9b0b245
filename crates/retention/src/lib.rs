#![doc = include_str!("../README.md")]

use serde::{Deserialize, Serialize};
use shredlog_tenancy::{Kind, Period, Timestamp};
use std::collections::BTreeMap;

/// How long the scopes of one kind are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Rule {
    /// Which scopes.
    pub kind: Kind,
    /// What happens to one that is due.
    pub action: Action,
    /// A closed scope is due once this has passed.
    pub older_than: Period,
    /// When `older_than` and `minimum` start.
    pub since: Since,
    /// Until this has passed, nothing may erase the scope, not even a request.
    pub minimum: Option<Period>,
}

/// What happens to a scope that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Its keys are destroyed.
    Erase,
    /// Its records are copied to the archive, and then deleted from the store.
    Archive,
}

/// When a rule's periods start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Since {
    /// When the scope was first opened.
    Opening,
    /// When it was last closed.
    Closing,
}

impl Rule {
    /// Erases closed scopes of `kind` once `older_than` has passed.
    pub fn erase(kind: Kind, older_than: Period, since: Since) -> Self {
        Self { kind, action: Action::Erase, older_than, since, minimum: None }
    }

    /// Archives closed scopes of `kind` once `older_than` has passed.
    pub fn archive(kind: Kind, older_than: Period, since: Since) -> Self {
        Self { action: Action::Archive, ..Self::erase(kind, older_than, since) }
    }

    /// Also keeps them for at least this long.
    pub fn at_least(self, minimum: Period) -> Self {
        Self { minimum: Some(minimum), ..self }
    }

    /// `None` while the period has not started.
    fn end_of(&self, period: Period, facts: Facts<'_>) -> Option<Timestamp> {
        let start =
            if self.since == Since::Opening { Some(facts.opened_at) } else { facts.closed_at };
        start.map(|start| period.after(start))
    }
}

/// What the planner needs to know of a scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts<'a> {
    /// Its kind.
    pub kind: &'a Kind,
    /// When it was opened.
    pub opened_at: Timestamp,
    /// When it was closed, unless it is open.
    pub closed_at: Option<Timestamp>,
    /// Whether it was archived since then.
    pub is_archived: bool,
}

/// What the rules say of one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No rule names its kind, or none has anything left to do.
    NoRule,
    /// It is open, and only a closed scope is ever due.
    Open,
    /// This will be due then.
    DueAt(Action, Timestamp),
    /// This is due.
    Due(Action),
}

/// Why a scope may not be erased yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MustKeep {
    /// It is open, and its kind must be closed first, or has a minimum that starts at closing.
    #[error("the scope is open, and one of its kind must be closed before it is erased")]
    WhileOpen,
    /// Its minimum has not passed.
    #[error("the scope must be kept until {0}, the end of its minimum retention")]
    Until(Timestamp),
}

/// Two rules name one kind and one action.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there are two retention rules with one action for the kind {0}; keep one")]
pub struct DuplicateRule(pub Kind);

/// The rules, one for each kind and action at most, and the kinds that must be closed before they are
/// erased.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    rules: BTreeMap<Kind, BTreeMap<Action, Rule>>,
    must_close: Vec<Kind>,
}

/// No rules, and a `case` must be closed.
impl Default for Policy {
    fn default() -> Self {
        Self { rules: BTreeMap::new(), must_close: vec![Kind::new("case").expect("a constant")] }
    }
}

impl Policy {
    /// These rules, and a `case` must be closed.
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Result<Self, DuplicateRule> {
        let mut policy = Self::default();
        for rule in rules {
            if let Some(earlier) =
                policy.rules.entry(rule.kind.clone()).or_default().insert(rule.action, rule)
            {
                return Err(DuplicateRule(earlier.kind));
            }
        }
        Ok(policy)
    }

    /// Replaces the kinds that must be closed before they are erased.
    pub fn must_close(self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self { must_close: kinds.into_iter().collect(), ..self }
    }

    /// The rules, by kind.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.values().flat_map(BTreeMap::values)
    }

    fn rules_for(&self, kind: &Kind) -> impl Iterator<Item = &Rule> {
        self.rules.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    /// What is due at `now`, or else what falls due next. An erasure is never due before the
    /// minimum has passed, and one that is due makes archiving pointless.
    pub fn verdict(&self, facts: Facts<'_>, now: Timestamp) -> Verdict {
        let due_at = |rule: &Rule| {
            let window = facts.closed_at.and(rule.end_of(rule.older_than, facts))?;
            Some(match (rule.action, self.minimum(facts, window)) {
                (Action::Erase, Some(MustKeep::Until(minimum))) => minimum,
                _ => window,
            })
        };
        let rules = self.rules_for(facts.kind);
        let rules = rules.filter(|rule| !(rule.action == Action::Archive && facts.is_archived));
        let next = rules.map(|rule| (due_at(rule).map(|at| at.max(now)), rule.action)).min();
        match next {
            None => Verdict::NoRule,
            Some((None, _)) => Verdict::Open,
            Some((Some(at), action)) if at == now => Verdict::Due(action),
            Some((Some(at), action)) => Verdict::DueAt(action, at),
        }
    }

    /// What forbids erasing the scope at `now`, for any reason.
    pub fn must_keep(&self, facts: Facts<'_>, now: Timestamp) -> Option<MustKeep> {
        if facts.closed_at.is_none() && self.must_close.contains(facts.kind) {
            return Some(MustKeep::WhileOpen);
        }
        self.minimum(facts, now)
    }

    /// Like [`must_keep`](Self::must_keep), for the minimum alone. It also protects parts of a scope.
    pub fn minimum(&self, facts: Facts<'_>, now: Timestamp) -> Option<MustKeep> {
        let ends = self.rules_for(facts.kind).filter_map(|it| Some(it.end_of(it.minimum?, facts)));
        match ends.max_by_key(|end| end.unwrap_or(Timestamp::MAX))? {
            None => Some(MustKeep::WhileOpen),
            Some(until) => (now < until).then_some(MustKeep::Until(until)),
        }
    }
}
