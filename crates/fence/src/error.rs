use shredlog_keyring::BackendError;
use shredlog_store::row::FormatError;
use shredlog_tenancy::{Revision, ScopeId, Timestamp};

/// The fact that data was erased. Only a recorded erasure produces it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {} was erased at {at} (reason: {reason:?})", if *scope == ScopeId::TENANT { "whole tenant" } else { "scope" })]
#[non_exhaustive]
pub struct Erased {
    /// The scope's pseudonym.
    pub scope: ScopeId,
    /// The erased life of that scope.
    pub revision: Revision,
    /// When the erasure was decided.
    pub at: Timestamp,
    /// Why.
    pub reason: String,
}

/// Why a key could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The revision is at or below the scope's fence.
    #[error(transparent)]
    Erased(#[from] Erased),
    /// The key is gone, and no fence says why. This is an incident.
    #[error(
        "the key of scope {scope} is missing, and no erasure is recorded; \
         restore the keys from a backup that has it"
    )]
    KeyMissing {
        /// The scope's pseudonym.
        scope: ScopeId,
    },
    /// The key service no longer admits the key's version.
    #[error(
        "the key of scope {scope} is retired, not erased; \
         lower the key service's minimum version to {version} to read it again"
    )]
    KeyRetired {
        /// The scope's pseudonym.
        scope: ScopeId,
        /// The version to readmit.
        version: u32,
    },
    /// The register or a ring does not hold this tenant's keys.
    #[error("these keys do not belong to this data: {0}")]
    WrongKeys(String),
    /// The keys are being moved, or were moved, to another location.
    #[error("{0}")]
    Moved(String),
    /// A row of the register could not be decoded.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// A ring or the register is unavailable, or refuses.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

/// For a loop that lost every swap.
pub(crate) fn contended() -> Error {
    BackendError::unavailable("the register kept changing").into()
}
