//! What the register holds for a scope.

use crate::{Error, Fence};
use serde::{Deserialize, Serialize};
use shredlog_envelope::{Fingerprint, WrappedKey};
use shredlog_keyring::{BackendError, Register, Swap};
use shredlog_store::row;
use shredlog_tenancy::{Revision, ScopeId, TenantId};

/// One revision's data key. It is kept after an erasure, to check that it no longer unwraps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredKey {
    pub(crate) revision: Revision,
    pub(crate) fingerprint: Fingerprint,
    /// Each ring's name, with the key as that ring wrapped it.
    pub(crate) copies: Vec<(String, WrappedKey)>,
}

impl StoredKey {
    pub(crate) fn copy_in(&self, ring: &str) -> Option<&WrappedKey> {
        self.copies.iter().find(|(name, _)| name == ring).map(|(_, wrapped)| wrapped)
    }

    pub(crate) fn set_copy(&mut self, ring: &str, wrapped: WrappedKey) {
        match self.copies.iter_mut().find(|(name, _)| name == ring) {
            Some((_, copy)) => *copy = wrapped,
            None => self.copies.push((ring.to_owned(), wrapped)),
        }
    }
}

/// A scope's entry in the register.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Registered {
    pub(crate) fence: Fence,
    pub(crate) keys: Vec<StoredKey>,
    pub(crate) evidence: Vec<Vec<u8>>,
    /// Each erased key that was found alive: its ring, its revision, and the root that it was under.
    pub(crate) revived: Vec<(String, Revision, u32)>,
    /// `None` if the register has no entry.
    #[serde(skip)]
    pub(crate) version: Option<u64>,
}

impl Registered {
    /// The scope's fence.
    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// What [`Raise::with_evidence`](crate::Raise::with_evidence) kept, in the order given.
    pub fn evidence(&self) -> &[Vec<u8>] {
        &self.evidence
    }

    /// The newest root of `ring` under which a key of this life or an earlier one was found alive
    /// after its erasure. A backup under that root may hold it.
    pub fn revived_under(&self, ring: &str, through: Revision) -> Option<u32> {
        let found = self.revived.iter().filter(|(name, life, _)| name == ring && *life <= through);
        found.map(|(.., root)| *root).max()
    }

    pub(crate) fn key(&self, revision: Revision) -> Option<&StoredKey> {
        self.keys.iter().find(|key| key.revision == revision)
    }

    /// Whether this key was destroyed. An erasure also reaches earlier lives, whose keys its
    /// fence does not name.
    pub(crate) fn bars(&self, fingerprint: Fingerprint) -> bool {
        let mut erased = self.keys.iter().filter(|it| self.fence.erasure_of(it.revision).is_some());
        self.fence.bars(fingerprint) || erased.any(|key| key.fingerprint == fingerprint)
    }

    pub(crate) fn set_key(&mut self, key: StoredKey) {
        self.keys.retain(|known| known.revision != key.revision);
        self.keys.push(key);
    }

    /// Stores this entry in place of the one that it was read from.
    pub(crate) fn to_swap(&self, scope: ScopeId) -> Swap {
        Swap { scope, expected: self.version, value: row::encode(self) }
    }
}

/// Each scope's entry, or an empty one. An entry that cannot be decoded fails only its own scope.
pub(crate) async fn read_each(
    register: &dyn Register,
    tenant: TenantId,
    scopes: &[ScopeId],
) -> Result<Vec<Result<Registered, Error>>, Error> {
    let entries = register.read(tenant, scopes).await?;
    if entries.len() != scopes.len() {
        return Err(BackendError::damaged("the register did not answer for every scope").into());
    }
    let entries = entries.into_iter().map(|entry| {
        let Some(entry) = entry else { return Ok(Registered::default()) };
        let decoded = row::decode("an entry of the register", &entry.value)?;
        Ok(Registered { version: Some(entry.version), ..decoded })
    });
    Ok(entries.collect())
}

pub(crate) async fn read(
    register: &dyn Register,
    tenant: TenantId,
    scopes: &[ScopeId],
) -> Result<Vec<Registered>, Error> {
    read_each(register, tenant, scopes).await?.into_iter().collect()
}
