use crate::owing::List;
use crate::quota::OverQuota;
use crate::{BadRows, Owing};
use shredlog_envelope::EnvelopeError;
use shredlog_fence::Erased;
use shredlog_journal::{Finding, Sensitivity};
use shredlog_retention::MustKeep;
use shredlog_store::row::FormatError;
use shredlog_store::{BackendError, BackendErrorKind, ObjectId, Refusal};
use shredlog_tenancy::{InvalidName, Kind, ScopeId, Timestamp};
use std::fmt;

/// Why a call failed. No variant holds a name, a key or any part of a payload.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data was erased. Only a recorded erasure gives this.
    #[error(transparent)]
    Erased(#[from] Erased),
    /// The blob was removed from the live store, and the same bytes are refused.
    #[error("the blob was expired at {at} (reason: {reason:?})")]
    Expired {
        /// When.
        at: Timestamp,
        /// Why.
        reason: String,
    },
    /// The record was deleted by a compaction that was told to keep no copy.
    #[error(
        "the record was dropped by a compaction at {at}; fold from the snapshot that replaced it"
    )]
    Dropped {
        /// When.
        at: Timestamp,
    },

    /// The call needs the archive, and none is configured.
    #[error("this needs the archive, and no location is given for it")]
    NoArchive,
    /// An argument or a setting cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// A name cannot be used.
    #[error(transparent)]
    Name(#[from] InvalidName),
    /// Fields could not be marked, or an event does not fit its type.
    #[error(transparent)]
    Fields(#[from] shredlog_fields::Error),
    /// Some rows of an input cannot be taken, so none was.
    #[error("{0}")]
    BadRows(BadRows),

    /// The stream is not at the expected version. Nothing was appended.
    #[error("the version is {current}, not {expected}; read it again and retry")]
    Conflict {
        /// What the caller expected.
        expected: u64,
        /// The number of the stream's last record.
        current: u64,
    },
    /// The stream takes no more records.
    #[error("the stream is closed")]
    Closed,
    /// The scope takes no writes until it is opened again.
    #[error("the scope was closed as of {at}, and takes no writes until it is opened again")]
    ScopeClosed {
        /// Since when.
        at: Timestamp,
    },
    /// A legal hold forbids destroying the data. Nothing was destroyed.
    #[error("a legal hold on scope {by} covers this data")]
    Held {
        /// The pseudonym of the held scope, which may be another that shares data with this one.
        by: ScopeId,
    },
    /// The retention rules forbid the erasure for now. Nothing was destroyed.
    #[error(transparent)]
    MustKeep(#[from] MustKeep),
    /// A record is more sensitive than the deployment, the tenant or the stream admits.
    #[error("the record is {sensitivity}, which is above the ceiling of {ceiling}")]
    AboveCeiling {
        /// The record's sensitivity.
        sensitivity: Sensitivity,
        /// The strictest ceiling.
        ceiling: Sensitivity,
    },
    /// The write would exceed the tenant's quota. Nothing was stored.
    #[error(transparent)]
    OverQuota(#[from] OverQuota),
    /// The alias names another scope, or is a scope itself.
    #[error("the alias already belongs to scope {holder}, and stays so until it is freed")]
    AliasTaken {
        /// The pseudonym of the scope that it names.
        holder: ScopeId,
    },
    /// Other scopes have the same name but for case, and the erasure does not say what to do.
    #[error(
        "{count} other {} from this one only by case or by invisible characters; nothing was changed",
        if *count == 1 { "name differs" } else { "names differ" }
    )]
    CaseVariants {
        /// How many.
        count: usize,
    },
    /// The present state does not allow the call.
    #[error("{0}")]
    Refused(String),
    /// The keys know of ledger entries that the data lacks.
    #[error(
        "this data is a copy, or was restored from a backup: its keys know of erasures or other \
         acts that it lacks. It can be read, and takes writes once it is reconciled"
    )]
    NotReconciled,
    /// The data is a forwarded copy.
    #[error(
        "this store is a forwarded copy, which can only be read; change the home store instead"
    )]
    Forwarded,

    /// An erasure was decided and cannot be undone, but some of it is still owed.
    #[error("the erasure is recorded but not complete, and must be run again: {}", List(.0))]
    Incomplete(Vec<Owing>),

    /// The key is gone, and no erasure says why. This is an incident.
    #[error("{}", shredlog_fence::Error::KeyMissing { scope: *scope })]
    KeyMissing {
        /// The scope's pseudonym.
        scope: ScopeId,
    },
    /// The key service no longer admits the key's version.
    #[error("{}", shredlog_fence::Error::KeyRetired { scope: *scope, version: *version })]
    KeyRetired {
        /// The scope's pseudonym.
        scope: ScopeId,
        /// The version to readmit.
        version: u32,
    },
    /// The keys are not the ones that the data was written with.
    #[error("these keys do not belong to this data: {0}")]
    WrongKeys(String),
    /// A record is not as it was written.
    #[error("{0}")]
    Damaged(Finding),
    /// A chunk of a blob is missing, or is not as it was written.
    #[error("the blob was altered: its chunk {chunk} is missing or does not authenticate")]
    BlobAltered {
        /// The chunk's number, from 0.
        chunk: u64,
    },
    /// The objects are not the ones that the tenant's blobs were stored in.
    #[error("this tenant's blobs are not in the given location for objects")]
    WrongObjects,
    /// The archive is not the one that the tenant's records were moved to.
    #[error("this tenant's archived records are not in the given location for the archive")]
    WrongArchive,
    /// An object of the archive is missing, or is not as it was written.
    #[error("object {object} of the archive is missing or was altered")]
    ArchiveAltered {
        /// Which.
        object: ObjectId,
    },
    /// An envelope did not open.
    #[error(transparent)]
    Envelope(#[from] EnvelopeError),
    /// A row could not be decoded.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// The thing named is not signed by the tenant's key.
    #[error("{0} does not carry this tenant's signature: it was altered, or is another tenant's")]
    BadSignature(&'static str),
    /// An export, a checkpoint or a proof does not hold, or an audit has findings.
    #[error("{0}")]
    Unsound(String),

    /// A store, a ring or the register failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// There is no such thing.
    #[error("{0}")]
    NotFound(String),
}

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is wrong.
    Invalid,
    /// The data was erased.
    Erased,
    /// The present state does not allow it. Nothing was changed.
    Refused,
    /// It was begun, and must be run again.
    Incomplete,
    /// Data or keys are not as they were left. Someone should look.
    Integrity,
    /// A backend is unavailable or refuses.
    Backend,
    /// There is no such thing.
    NotFound,
}

impl Error {
    /// Sorts it.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Erased(_) | Self::Expired { .. } | Self::Dropped { .. } => ErrorKind::Erased,
            Self::BadRows(rows) => rows.kind,
            Self::Fields(error) if error.is_damage() => ErrorKind::Integrity,
            Self::NoArchive | Self::Invalid(_) | Self::Name(_) | Self::Fields(_) => {
                ErrorKind::Invalid
            }
            Self::Conflict { .. }
            | Self::Closed
            | Self::ScopeClosed { .. }
            | Self::Held { .. }
            | Self::MustKeep(_)
            | Self::AboveCeiling { .. }
            | Self::OverQuota(_)
            | Self::AliasTaken { .. }
            | Self::CaseVariants { .. }
            | Self::Refused(_)
            | Self::Forwarded
            | Self::NotReconciled => ErrorKind::Refused,
            Self::Incomplete(_) => ErrorKind::Incomplete,
            Self::KeyMissing { .. }
            | Self::WrongKeys(_)
            | Self::Damaged(_)
            | Self::BlobAltered { .. }
            | Self::WrongObjects
            | Self::WrongArchive
            | Self::ArchiveAltered { .. }
            | Self::Envelope(_)
            | Self::Format(_)
            | Self::Unsound(_)
            | Self::BadSignature(_) => ErrorKind::Integrity,
            Self::Backend(error) if error.kind() == BackendErrorKind::Damaged => {
                ErrorKind::Integrity
            }
            Self::Backend(_) | Self::KeyRetired { .. } => ErrorKind::Backend,
            Self::NotFound(_) => ErrorKind::NotFound,
        }
    }

    /// Whether the store's reply was lost, so that the commit may or may not have landed.
    pub fn may_have_landed(&self) -> bool {
        matches!(self, Self::Backend(error) if error.kind() == BackendErrorKind::OutcomeUnknown)
    }

    /// An [`Error::Invalid`].
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::Invalid(message.to_string())
    }

    /// For a name that leads to no scope.
    #[doc(hidden)]
    pub fn never_seen(kind: &Kind) -> Self {
        Self::NotFound(format!("this tenant knows no {kind} of that name; nothing was changed"))
    }

    /// For a loop that lost every race.
    #[doc(hidden)]
    pub fn contended() -> Self {
        BackendError::unavailable("other processes kept changing the same scopes; try again").into()
    }
}

impl From<shredlog_fence::Error> for Error {
    fn from(error: shredlog_fence::Error) -> Self {
        use shredlog_fence::Error as Fence;
        match error {
            Fence::Erased(erased) => Self::Erased(erased),
            Fence::KeyMissing { scope } => Self::KeyMissing { scope },
            Fence::KeyRetired { scope, version } => Self::KeyRetired { scope, version },
            Fence::WrongKeys(cause) => Self::WrongKeys(cause),
            Fence::Format(error) => Self::Format(error),
            Fence::Backend(error) => Self::Backend(error),
            other => Self::Refused(other.to_string()),
        }
    }
}

impl From<shredlog_journal::Error> for Error {
    fn from(error: shredlog_journal::Error) -> Self {
        use shredlog_journal::Error as Journal;
        match error {
            Journal::Conflict { expected, current } => Self::Conflict { expected, current },
            Journal::Damaged(finding) => Self::Damaged(finding),
            Journal::Format(error) => Self::Format(error),
            Journal::Backend(error) => Self::Backend(error),
            over_a_limit => Self::invalid(over_a_limit),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        shredlog_journal::Error::from(refusal).into()
    }
}
