use crate::{Draft, Finding};
use shredlog_store::row::FormatError;
use shredlog_store::{BackendError, Refusal};

/// Why a call to the journal failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The stream is not at the expected version. Nothing was appended.
    #[error("the stream is at version {current}, not {expected}; read it again and retry")]
    Conflict {
        /// What the caller expected.
        expected: u64,
        /// The number of the stream's last record.
        current: u64,
    },
    /// A payload is over [`Draft::MAX_LEN`].
    #[error(
        "a record of {len} bytes is over the limit of 1 MiB ({} bytes); \
         store the content as a blob and append its address",
        Draft::MAX_LEN
    )]
    RecordTooLarge {
        /// The payload's length.
        len: usize,
    },
    /// An id, a key, a type or a whole batch has a length that is not allowed.
    #[error("the {what} is empty or over the limit of {limit} bytes")]
    BadLength {
        /// Which.
        what: &'static str,
        /// The limit in bytes.
        limit: usize,
    },
    /// The idempotency key already belongs to an append of another shape. Nothing was appended.
    #[error("the idempotency key was already used for other streams or another number of records")]
    IdempotencyKeyReused,
    /// A record is not as it was written.
    #[error("{0}")]
    Damaged(Finding),
    /// A row could not be decoded.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// The store failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Backend(error) => Self::Backend(error),
            Refusal::TooLarge { what, limit } => Self::BadLength { what, limit },
        }
    }
}
