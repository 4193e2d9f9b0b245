use crate::Phase;
use shredlog_keyring::BackendError;

/// Why a ring could not be opened, backed up, restored or rotated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The root that the keys are encrypted under is not among those given.
    #[error(
        "they are encrypted under root key {0}, and the given root is absent or another; \
         a rotation replaces the root, so take the one that it saved"
    )]
    WrongRoot(u16),
    /// The ring is not in service.
    #[error("{}", match .0 {
        Phase::Restoring(_) => "a restore of these keys has not ended; run it again",
        Phase::Leaving | Phase::Retiring => "these keys are being moved; if the move was stopped, run it again",
        _ => "these keys were moved, and this location opens nothing",
    })]
    Closed(Phase),
    /// The ring was restored, and what the call would destroy may still serve the original.
    #[error(
        "these keys were restored from a backup, and the location that it was taken of may still \
         need its root key and its backups; if that location is gone for good, take over from it \
         first (`shredlog keys take-over`)"
    )]
    IsCopy,
    /// The present state does not allow the call.
    #[error("{0}")]
    Refused(&'static str),
    /// The slots, the register, the roots or the backup failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

impl From<Error> for BackendError {
    fn from(error: Error) -> Self {
        match error {
            Error::Backend(error) => error,
            Error::WrongRoot(_) => Self::refused(format_args!("the keys do not open: {error}")),
            other => Self::refused(other),
        }
    }
}

pub(crate) const OVERTAKEN: Error =
    Error::Refused("another process has rotated the root in the meantime; run this again");
