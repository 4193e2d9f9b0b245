//! What forbids an erasure, apart from when one is due.

use crate::{Facts, Since};
use serde::{Deserialize, Serialize};
use shredlog_tenancy::{Kind, Period, Timestamp};
use std::fmt;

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

/// The least that the scopes of one kind are kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Minimum {
    /// Which scopes.
    pub kind: Kind,
    /// For how long, and from when. `None` keeps them until they are closed.
    pub period: Option<(Period, Since)>,
}

impl fmt::Display for Minimum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.period {
            None => write!(f, "{}: until closed", self.kind),
            Some((period, Since::Opening)) => write!(f, "{}: {period} from opening", self.kind),
            Some((period, Since::Closing)) => write!(f, "{}: {period} from closing", self.kind),
        }
    }
}

/// Minimums that all bind, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Minimums(Vec<Minimum>);

impl Minimums {
    /// Each of them.
    pub fn iter(&self) -> std::slice::Iter<'_, Minimum> {
        self.0.iter()
    }

    /// These and the `others`.
    pub fn and(&self, others: &Self) -> Self {
        self.iter().chain(others.iter()).cloned().collect()
    }

    /// What forbids erasing the scope at `now`, for any reason.
    pub fn must_keep(&self, facts: Facts<'_>, now: Timestamp) -> Option<MustKeep> {
        if facts.closed_at.is_none() && self.periods(facts.kind).any(|it| it.is_none()) {
            return Some(MustKeep::WhileOpen);
        }
        self.running(facts, now)
    }

    /// Like [`must_keep`](Self::must_keep), for periods alone. They also protect parts of a scope.
    pub fn running(&self, facts: Facts<'_>, now: Timestamp) -> Option<MustKeep> {
        let periods = self.periods(facts.kind).flatten();
        let ends = periods.map(|(period, since)| since.end_of(period, facts));
        match ends.max_by_key(|end| end.unwrap_or(Timestamp::MAX))? {
            None => Some(MustKeep::WhileOpen),
            Some(until) => (now < until).then_some(MustKeep::Until(until)),
        }
    }

    fn periods(&self, kind: &Kind) -> impl Iterator<Item = Option<(Period, Since)>> {
        self.iter().filter(move |it| it.kind == *kind).map(|it| it.period)
    }
}

impl FromIterator<Minimum> for Minimums {
    fn from_iter<I: IntoIterator<Item = Minimum>>(minimums: I) -> Self {
        let mut distinct = Vec::new();
        for minimum in minimums {
            if !distinct.contains(&minimum) {
                distinct.push(minimum);
            }
        }
        Self(distinct)
    }
}
