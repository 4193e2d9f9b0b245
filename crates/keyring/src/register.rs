use crate::{BackendError, Bytes};
use async_trait::async_trait;
use shredlog_tenancy::{ScopeId, TenantId};
use std::fmt::{self, Debug};

/// One opaque entry for each scope, kept beside the keys and apart from the data.
///
/// Entries are never deleted, and are at most 256 KiB.
#[async_trait]
pub trait Register: Debug + Send + Sync + 'static {
    /// The latest entry of each scope, in the order asked.
    async fn read(
        &self,
        tenant: TenantId,
        scopes: &[ScopeId],
    ) -> Result<Vec<Option<Entry>>, BackendError>;

    /// The next scopes that have an entry, in ascending order, after `after`. The register chooses
    /// how many. The answer is empty only at the end.
    async fn list(
        &self,
        tenant: TenantId,
        after: Option<ScopeId>,
    ) -> Result<Vec<ScopeId>, BackendError>;

    /// Durably stores each entry whose version is still the expected one, and says which it stored.
    ///
    /// Each swap stands alone, and no scope appears twice. After an error any of them may have
    /// been stored.
    async fn swap(&self, tenant: TenantId, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError>;

    /// Lets go of files and connections now, rather than when the last handle is dropped.
    async fn close(&self) -> Result<(), BackendError> {
        Ok(())
    }
}

/// An entry as it was read.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    /// Rises with every swap, even one that stores the same value.
    pub version: u64,
    /// What was stored.
    pub value: Bytes,
}

/// A conditional write of one entry.
#[derive(Clone)]
pub struct Swap {
    /// Whose entry.
    pub scope: ScopeId,
    /// The version that was read, or `None` if there was no entry.
    pub expected: Option<u64>,
    /// What to store.
    pub value: Bytes,
}

impl Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("version", &self.version).finish_non_exhaustive()
    }
}

impl Debug for Swap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Swap")
            .field("scope", &self.scope)
            .field("expected", &self.expected)
            .finish_non_exhaustive()
    }
}
