use crate::Erased;
use serde::{Deserialize, Serialize};
use shredlog_envelope::Fingerprint;
use shredlog_tenancy::{Revision, ScopeId, Timestamp};

/// The end of one life of a scope, and of all lives before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Erasure {
    /// The highest revision that it erases.
    pub revision: Revision,
    /// When it was decided.
    pub at: Timestamp,
    /// Why.
    pub reason: String,
    /// The fingerprint of that revision's key, if it had one.
    pub fingerprint: Option<Fingerprint>,
}

impl Erasure {
    /// An erasure whose key the register will recognise.
    pub fn new(revision: Revision, at: Timestamp, reason: impl Into<String>) -> Self {
        Self { revision, at, reason: reason.into(), fingerprint: None }
    }
}

/// A scope's current revision and its erasures. The scope is live while the revision is above all
/// of them.
///
/// A fence only rises, so copies of it can be merged in any order and any number of times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fence {
    revision: Revision,
    /// In ascending order of revision.
    erasures: Vec<Erasure>,
}

impl Default for Fence {
    fn default() -> Self {
        Self { revision: Revision::FIRST, erasures: Vec::new() }
    }
}

impl Fence {
    /// The newest life, which is erased unless a new key was allowed since the last erasure.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Every erasure, oldest first.
    pub fn erasures(&self) -> &[Erasure] {
        &self.erasures
    }

    /// Whether the newest life is erased, so that the scope takes no writes.
    pub fn is_erased(&self) -> bool {
        self.erasure_of(self.revision).is_some()
    }

    /// The first erasure that reached `revision`.
    pub fn erasure_of(&self, revision: Revision) -> Option<&Erasure> {
        self.erasures.iter().find(|erasure| erasure.revision >= revision)
    }

    /// Fails if `revision` of `scope` is at or below the fence.
    pub fn check(&self, scope: ScopeId, revision: Revision) -> Result<(), Erased> {
        match self.erasure_of(revision) {
            Some(Erasure { at, reason, .. }) => {
                Err(Erased { scope, revision, at: *at, reason: reason.clone() })
            }
            None => Ok(()),
        }
    }

    /// Whether a key with this fingerprint was destroyed, at any revision.
    pub fn bars(&self, fingerprint: Fingerprint) -> bool {
        self.erasures.iter().any(|erasure| erasure.fingerprint == Some(fingerprint))
    }

    /// Records an erasure. Of two for one revision, the earlier one's time and reason stand.
    pub fn erase(&mut self, erasure: Erasure) {
        self.revision = self.revision.max(erasure.revision);
        match self.erasures.binary_search_by_key(&erasure.revision, |known| known.revision) {
            Err(index) => self.erasures.insert(index, erasure),
            Ok(index) => {
                let known = &mut self.erasures[index];
                let fingerprint = known.fingerprint.or(erasure.fingerprint);
                if (erasure.at, &erasure.reason) < (known.at, &known.reason) {
                    *known = erasure;
                }
                known.fingerprint = fingerprint;
            }
        }
    }

    /// Records that `revision` may have a key.
    pub fn allow(&mut self, revision: Revision) {
        self.revision = self.revision.max(revision);
    }

    /// Raises this fence to `other`.
    pub fn merge(&mut self, other: &Fence) {
        self.allow(other.revision);
        other.erasures.iter().cloned().for_each(|erasure| self.erase(erasure));
    }
}
