//! Errors, their remedies, and exit codes.

use crate::output;
use shredlog::{Error, ErrorKind, MustKeep};
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

pub(crate) const EXIT_CODES: &str = "\
Exit codes:
  0 done           3 erased       6 integrity finding
  1 unexpected     4 refused      7 a backend is unavailable or refuses
  2 bad usage      5 incomplete   8 not found";

pub(crate) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(crate) enum Failure {
    Library(Error, Option<&'static str>),
    Unexpected(String),
    /// Nobody reads the output any more, which is no error.
    PipeClosed,
}

impl Failure {
    pub(crate) fn usage(message: impl Display) -> Self {
        Error::invalid(message).into()
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Error::NotFound(message.to_string()).into()
    }

    pub(crate) fn unexpected(doing: &str, cause: impl Display) -> Self {
        Self::Unexpected(format!("{doing}: {cause}"))
    }

    /// A file that the user named cannot be used.
    pub(crate) fn file(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |error| Self::usage(format!("cannot use {}: {error}", path.display()))
    }

    /// Says what to do about errors of one kind, in place of the usual advice.
    pub(crate) fn advising(kind: ErrorKind, advice: &'static str) -> impl Fn(Error) -> Self {
        move |error| match error.kind() == kind {
            true => Self::Library(error, Some(advice)),
            false => error.into(),
        }
    }

    pub(crate) fn report(self) -> ExitCode {
        let (message, advice, code) = match self {
            Self::PipeClosed => return ExitCode::SUCCESS,
            Self::Unexpected(message) => (message, None, 1),
            Self::Library(error, advice) => (error.to_string(), advice, exit_code(error.kind())),
        };
        output::note(format_args!("error: {message}"));
        advice.into_iter().for_each(output::note);
        code.into()
    }
}

fn exit_code(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::Invalid => 2,
        ErrorKind::Erased => 3,
        ErrorKind::Refused => 4,
        ErrorKind::Incomplete => 5,
        ErrorKind::Integrity => 6,
        ErrorKind::Backend => 7,
        ErrorKind::NotFound => 8,
        _ => 1,
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let advice = match &error {
            Error::NotReconciled => Some("To make this the live data, run `shredlog reconcile`."),
            Error::Incomplete(owing) if owing.iter().any(|it| it.copy.is_some()) => Some(
                "Let the copy catch up, or retire it (see `copy list`). Then run `shredlog erasure run`.",
            ),
            Error::Incomplete(_) => Some("Remove the cause, and run `shredlog erasure run`."),
            Error::CaseVariants { .. } => Some(
                "`scope list` shows the names. To erase or hold, say `--case-variants include` or `ignore`.",
            ),
            Error::Held { .. } => {
                Some("`hold list` shows it. `erase --defer` waits for its release.")
            }
            Error::MustKeep(MustKeep::WhileOpen) => {
                Some("`scope close` closes it, or add --defer.")
            }
            Error::MustKeep(_) => Some("Add --defer to erase it then."),
            Error::ScopeClosed { .. } => Some("`shredlog scope open` opens it."),
            Error::AliasTaken { .. } => Some("`shredlog scope alias free` frees an alias."),
            Error::WrongKeys(_) => Some("Nothing was erased or created. Check --data and --keys."),
            Error::WrongObjects => Some("Check --objects."),
            Error::NoArchive => Some("Give --archive, or set `archive` in shredlog.toml."),
            Error::WrongArchive => Some("Check --archive."),
            Error::ArchiveAltered { .. } => Some("Restore the archive from a backup."),
            Error::BlobAltered { .. } => Some("Put the same file again, or restore from a backup."),
            Error::Damaged(_) => Some("Run `shredlog verify`, and restore the data from a backup."),
            error if error.may_have_landed() => Some("The last write may or may not be stored."),
            _ => None,
        };
        Self::Library(error, advice)
    }
}
