use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// One right. None implies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Grant {
    /// Read records, blobs and scopes, and open sealed values.
    Read,
    /// Append, store blobs, seal values and close streams.
    Write,
    /// Erase, now or later or by retention, cancel a deferred erasure, and expire blobs.
    Erase,
    /// Allow an erased scope a new key, and free an alias.
    Allow,
    /// List holds.
    ListHolds,
    /// Place holds.
    PlaceHold,
    /// Release holds.
    ReleaseHold,
    /// Open, close and link scopes, which decides when they are erased.
    Scopes,
    /// See receipts, pending erasures, retention plans, subject reports and checkpoints.
    Audit,
    /// Register derived copies and move their cursors, which erasures wait for.
    Follow,
    /// See the service's metrics, which are sums over all tenants.
    Metrics,
    /// Use the other grants in any tenant, with a reason that its ledger records.
    OtherTenants,
}

impl Grant {
    /// Every grant. A grant's index is its stored form.
    pub const ALL: [Self; 12] = [
        Self::Read,
        Self::Write,
        Self::Erase,
        Self::Allow,
        Self::ListHolds,
        Self::PlaceHold,
        Self::ReleaseHold,
        Self::Scopes,
        Self::Audit,
        Self::Follow,
        Self::Metrics,
        Self::OtherTenants,
    ];

    /// Its name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Erase => "erase",
            Self::Allow => "allow",
            Self::ListHolds => "list-holds",
            Self::PlaceHold => "place-hold",
            Self::ReleaseHold => "release-hold",
            Self::Scopes => "scopes",
            Self::Audit => "audit",
            Self::Follow => "follow",
            Self::Metrics => "metrics",
            Self::OtherTenants => "other-tenants",
        }
    }

    fn bit(self) -> u32 {
        1 << self as u32
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The text names no grant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a grant is one of {}", Grants::from_iter(Grant::ALL))]
pub struct UnknownGrant;

impl FromStr for Grant {
    type Err = UnknownGrant;

    fn from_str(name: &str) -> Result<Self, UnknownGrant> {
        Self::ALL.into_iter().find(|grant| grant.as_str() == name.trim()).ok_or(UnknownGrant)
    }
}

/// A set of grants.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grants(u32);

impl Grants {
    /// Whether it has this one.
    pub fn has(self, grant: Grant) -> bool {
        self.0 & grant.bit() != 0
    }

    /// Each, in the order of [`Grant::ALL`].
    pub fn iter(self) -> impl Iterator<Item = Grant> {
        Grant::ALL.into_iter().filter(move |grant| self.has(*grant))
    }
}

impl FromIterator<Grant> for Grants {
    fn from_iter<I: IntoIterator<Item = Grant>>(grants: I) -> Self {
        Self(grants.into_iter().fold(0, |bits, grant| bits | grant.bit()))
    }
}

impl fmt::Display for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.iter().map(Grant::as_str)).join(","))
    }
}

impl fmt::Debug for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
