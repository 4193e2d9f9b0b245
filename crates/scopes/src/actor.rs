//! Who asked for an act, and why. Both outlive an erasure.

use crate::Error;
use serde::{Deserialize, Serialize};
use shredlog_tenancy::{Name, Scope, fold_case};
use std::fmt;

/// Who asks for an act that the ledger records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Actor {
    name: String,
    authenticated: bool,
}

impl Actor {
    /// The longest name, in bytes.
    pub const MAX_LEN: usize = 128;

    /// Someone who says who they are.
    pub fn asserted(name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().trim().to_owned(), authenticated: false }
    }

    /// Someone whose credential the caller has checked.
    pub fn authenticated(name: impl AsRef<str>) -> Self {
        Self { authenticated: true, ..Self::asserted(name) }
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the name came from a credential.
    pub fn is_authenticated(&self) -> bool {
        self.authenticated
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.authenticated { "authenticated" } else { "asserted" };
        write!(f, "{} ({how})", self.name)
    }
}

/// An actor and a reason that are fit to be kept for good.
#[derive(Clone, Debug)]
pub struct Reason {
    pub(crate) actor: Actor,
    pub(crate) text: String,
}

impl Reason {
    /// The longest reason, in bytes.
    pub const MAX_LEN: usize = 1000;
    /// A shorter name is too likely to be part of an innocent word or number.
    const TELLING_NAME_CHARS: usize = 6;

    /// Refuses an actor or a reason that is empty or too long.
    pub fn new(actor: Actor, reason: &str) -> Result<Self, Error> {
        let text = reason.trim();
        for (what, text, limit) in
            [("actor", actor.name(), Actor::MAX_LEN), ("reason", text, Self::MAX_LEN)]
        {
            if !(1..=limit).contains(&text.len()) {
                return Err(Error::invalid(format!("the {what} must have 1 to {limit} bytes")));
            }
        }
        Ok(Self { actor, text: text.to_owned() })
    }

    /// For an act that states no reason.
    pub fn unstated(actor: Actor) -> Result<Self, Error> {
        Ok(Self { text: String::new(), ..Self::new(actor, "none")? })
    }

    /// For an act on `scope` that states no reason. The actor must not hold the scope's name.
    pub fn unstated_about(actor: Actor, scope: &Scope) -> Result<Self, Error> {
        let by = Self::unstated(actor)?;
        by.check_hides(scope).map(|()| by)
    }

    /// Who asks.
    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    /// Why.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Refuses an actor or a reason that holds the name of `scope`, in any letter case.
    pub fn check_hides(&self, scope: &Scope) -> Result<(), Error> {
        let name = fold_case(scope.name().as_str());
        if name.chars().count() < Self::TELLING_NAME_CHARS {
            return Ok(());
        }
        for (what, text) in [("reason", &*self.text), ("actor", self.actor.name())] {
            if !text.is_empty() && fold_case(Name::new(text)?.as_str()).contains(&name) {
                return Err(Error::invalid(format!(
                    "the {what} holds the scope's name or an alias, and would outlive the erasure; \
                     give a request number or a role instead"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn check_hides_all(&self, names: &[Scope]) -> Result<(), Error> {
        names.iter().try_for_each(|name| self.check_hides(name))
    }
}
