#![doc = include_str!("../README.md")]

mod minimums;

pub use minimums::{Minimum, Minimums, MustKeep};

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

impl Since {
    /// `None` while the period has not started.
    fn end_of(self, period: Period, facts: Facts<'_>) -> Option<Timestamp> {
        let start = if self == Self::Opening { Some(facts.opened_at) } else { facts.closed_at };
        start.map(|start| period.after(start))
    }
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

/// Two rules name one kind and one action.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there are two retention rules with one action for the kind {0}; keep one")]
pub struct DuplicateRule(pub Kind);

/// The rules, one for each kind and action at most, and the kinds that must be closed before they are
/// erased.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    rules: BTreeMap<Kind, BTreeMap<Action, Rule>>,
    must_close: Option<Vec<Kind>>,
    /// Follows from the other two.
    minimums: Minimums,
}

/// No rules, and a `case` must be closed.
impl Default for Policy {
    fn default() -> Self {
        Self::of(BTreeMap::new(), None)
    }
}

impl Policy {
    /// These rules, and a `case` must be closed.
    pub fn new(rules: impl IntoIterator<Item = Rule>) -> Result<Self, DuplicateRule> {
        let mut by_kind = BTreeMap::<_, BTreeMap<_, _>>::new();
        for rule in rules {
            if let Some(earlier) =
                by_kind.entry(rule.kind.clone()).or_default().insert(rule.action, rule)
            {
                return Err(DuplicateRule(earlier.kind));
            }
        }
        Ok(Self::of(by_kind, None))
    }

    fn of(rules: BTreeMap<Kind, BTreeMap<Action, Rule>>, must_close: Option<Vec<Kind>>) -> Self {
        let policy = Self { rules, must_close, minimums: Minimums::default() };
        let case = Minimum { kind: Kind::new("case").expect("a constant"), period: None };
        let implied = Minimums::from_iter(policy.must_close.is_none().then_some(case));
        Self { minimums: policy.stated_minimums().and(&implied), ..policy }
    }

    /// Replaces the kinds that must be closed before they are erased.
    pub fn must_close(self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self::of(self.rules, Some(kinds.into_iter().collect()))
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
            let window = facts.closed_at.and(rule.since.end_of(rule.older_than, facts))?;
            Some(match (rule.action, self.minimums.running(facts, window)) {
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

    /// What forbids an erasure.
    pub fn minimums(&self) -> &Minimums {
        &self.minimums
    }

    /// Those that were asked for, and so without the default for a `case`.
    pub fn stated_minimums(&self) -> Minimums {
        let of_rule = |it: &Rule| {
            Some(Minimum { kind: it.kind.clone(), period: Some((it.minimum?, it.since)) })
        };
        let to_close = self.must_close.iter().flatten().cloned();
        let to_close = to_close.map(|kind| Minimum { kind, period: None });
        self.rules().filter_map(of_rule).chain(to_close).collect()
    }
}
