use crate::{BackendError, Roots, SecretKey, Slots, WrappedKey};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use shredlog_tenancy::{Revision, ScopeId, TenantId, Timestamp};
use std::fmt::Debug;
use std::sync::Arc;

/// Holds one wrapping key for each scope revision, and can destroy it.
///
/// Each batch call answers item by item, in the order asked, or fails as a whole. A batch may be
/// empty, and may hold a name twice.
#[async_trait]
pub trait KeyRing: Debug + Send + Sync + 'static {
    /// Wraps each data key under the wrapping key of that name, which it makes if there is none.
    ///
    /// Callers that race on one name, in any processes, get the same wrapping key, and it is
    /// durable when the call returns. A destroyed name either gets a new key or fails as `Missing`.
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError>;

    /// Recovers each data key. It never makes a wrapping key.
    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError>;

    /// Destroys each wrapping key, durably. A key that is already gone, or never was, succeeds.
    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError>;

    /// The newest root that is retired with all before it, or 0. It settles each
    /// [`Finality::OnceRootRetired`] that this ring has answered.
    async fn retired_root(&self) -> Result<u32, BackendError> {
        Ok(0)
    }

    /// Those of these keys that exist, each with the root whose retirement would make its destruction
    /// final, or 0 if no backup or leftover holds it. Only a ring that has [`slots`](Self::slots) is asked.
    async fn outlasting(&self, _names: &[KeyName]) -> Result<Vec<(KeyName, u32)>, BackendError> {
        Ok(Vec::new())
    }

    /// The ring's parts, if its keys lie in slots under a root. Only such a ring is backed up and
    /// rotated by shredlog. A ring that wraps another passes this on.
    fn slots(&self) -> Option<(Arc<dyn Slots>, Arc<dyn Roots>)> {
        None
    }

    /// The last mark that [`set_applied`](Self::set_applied) stored for `tenant`.
    ///
    /// The mark must be backed up and restored with the keys, since an old one is how a restored
    /// ring is noticed. A ring that has nowhere to keep it can leave both methods out: every
    /// erasure is then carried out again each time a tenant is opened, which is safe but slow.
    async fn applied(&self, _tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        Ok(None)
    }

    /// Notes that the tenant's erasures up to `mark` are done. The note may be lost in a crash.
    async fn set_applied(&self, _tenant: TenantId, _mark: Mark) -> Result<(), BackendError> {
        Ok(())
    }

    /// Lets go of files and connections now, rather than when the last handle is dropped.
    async fn close(&self) -> Result<(), BackendError> {
        Ok(())
    }
}

/// Names a wrapping key. No part of it identifies a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyName {
    /// The tenant.
    pub tenant: TenantId,
    /// The scope's pseudonym.
    pub scope: ScopeId,
    /// The life of that scope.
    pub revision: Revision,
}

impl KeyName {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const LEN: usize = TenantId::LEN + ScopeId::LEN + size_of::<u32>();

    /// The tenant, the scope, and the revision in big-endian order.
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let revision = self.revision.get().to_be_bytes();
        let bytes = [&self.tenant.as_bytes()[..], self.scope.as_bytes(), &revision].concat();
        bytes.try_into().expect("the parts add up to LEN")
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (tenant, rest) = bytes.split_first_chunk()?;
        let (scope, revision) = rest.split_first_chunk()?;
        Some(Self {
            tenant: TenantId::from_bytes(*tenant),
            scope: ScopeId::from_bytes(*scope),
            revision: Revision::new(u32::from_be_bytes(revision.try_into().ok()?))?,
        })
    }
}

/// Why a ring could not wrap or unwrap one key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyFailure {
    /// The ring has no wrapping key of that name.
    #[error("the ring has no such key")]
    Missing,
    /// The ring has a key of that name, but it did not wrap these bytes.
    #[error("the ring's key of that name does not fit")]
    Mismatch,
    /// The key is below the service's minimum version, which an operator can lower again.
    #[error("version {version} of the key is retired")]
    Retired {
        /// The version to readmit.
        version: u32,
    },
    /// The ring could not say.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

/// When a destroyed key is beyond recovery. Later variants are weaker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Finality {
    /// It already is.
    Final,
    /// The key service keeps it recoverable until then.
    FinalAt(Timestamp),
    /// Backups or leftovers, encrypted under this root key, may remain until that root is retired.
    OnceRootRetired(u32),
}

/// A place in a tenant's ledger. It has a hash because numbers repeat after a restore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The entry's sequence number, or 0 for the start.
    pub seq: u64,
    /// The entry's hash, or zeros for the start.
    pub hash: [u8; 32],
}

impl Mark {
    /// The length of [`to_bytes`](Self::to_bytes).
    pub const LEN: usize = 40;

    /// The number in big-endian order, then the hash.
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        [&self.seq.to_be_bytes()[..], &self.hash].concat().try_into().expect("8 and 32 bytes")
    }

    /// Reverses [`to_bytes`](Self::to_bytes).
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (seq, hash) = bytes.split_first_chunk()?;
        Some(Self { seq: u64::from_be_bytes(*seq), hash: hash.try_into().ok()? })
    }
}
