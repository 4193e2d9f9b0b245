use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

/// What went wrong in a backend, and so whether to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackendErrorKind {
    /// It could not be reached or could not do the work now. Nothing was changed.
    Unavailable,
    /// It said no: credentials, policy or configuration. Nothing was changed.
    Refused,
    /// The request may or may not have taken effect.
    OutcomeUnknown,
    /// What it holds is not what shredlog wrote.
    Damaged,
}

/// A failure of a store, key ring or register. It never stands for an absent row or key.
///
/// The message is logged, so it must hold no password, token, key or stored value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct BackendError {
    kind: BackendErrorKind,
    message: String,
}

impl BackendError {
    /// An error of any kind.
    pub fn new(kind: BackendErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// See [`BackendErrorKind::Unavailable`].
    pub fn unavailable(message: impl Display) -> Self {
        Self::new(BackendErrorKind::Unavailable, message)
    }

    /// See [`BackendErrorKind::Refused`].
    pub fn refused(message: impl Display) -> Self {
        Self::new(BackendErrorKind::Refused, message)
    }

    /// See [`BackendErrorKind::OutcomeUnknown`].
    pub fn outcome_unknown(message: impl Display) -> Self {
        Self::new(BackendErrorKind::OutcomeUnknown, message)
    }

    /// See [`BackendErrorKind::Damaged`].
    pub fn damaged(message: impl Display) -> Self {
        Self::new(BackendErrorKind::Damaged, message)
    }

    /// A failure of a file that only spares memory.
    pub fn of_temporary_file(error: std::io::Error) -> Self {
        Self::unavailable(format_args!("cannot use a temporary file: {error}"))
    }

    /// A failure to use the file or the folder at `path`.
    pub fn of_file(path: &Path, error: &io::Error) -> Self {
        let message = format!("cannot use {}: {error}", path.display());
        match error.kind() {
            ErrorKind::InvalidData | ErrorKind::UnexpectedEof => Self::damaged(message),
            ErrorKind::NotFound
            | ErrorKind::PermissionDenied
            | ErrorKind::ReadOnlyFilesystem
            | ErrorKind::Unsupported => Self::refused(message),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Self::unavailable(format_args!("{message}; free some space and try again"))
            }
            _ => Self::unavailable(message),
        }
    }

    /// What went wrong.
    pub fn kind(&self) -> BackendErrorKind {
        self.kind
    }
}
