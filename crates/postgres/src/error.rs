use shredlog_store::{BackendError, BackendErrorKind};
use std::error::Error;
use std::time::Duration;
use std::{fmt, io};
use tokio_postgres::error::{DbError, Severity, SqlState};

pub(crate) const STANDBY: &str = "this Postgres server is a standby, which may not know of the \
                                  latest erasure; connect to the primary";

/// Why a store was not opened. No message holds a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The URL, a file that it names, or the schema's name cannot be used.
    #[error("bad Postgres settings: {0}")]
    BadUrl(String),
    /// The database was reached, and holds no store in this schema.
    #[error(
        "there is no shredlog store in the schema {schema:?} of this database; \
         check the URL, or create the store first"
    )]
    NoStore {
        /// Where it was looked for.
        schema: String,
    },
    /// A newer release made the store. It was left untouched.
    #[error(
        "the store in the schema {schema:?} has schema version {found} and this release reads \
         version {supported}; this is no erasure, and a newer release may read it"
    )]
    NewerSchema {
        /// Where the store is.
        schema: String,
        /// The store's version.
        found: i32,
        /// This release's version.
        supported: i32,
    },
    /// Postgres could not be reached, or said no.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

impl OpenError {
    pub(crate) fn bad_url(cause: impl fmt::Display) -> Self {
        Self::BadUrl(cause.to_string())
    }
}

/// A call that did not succeed.
#[derive(Debug)]
pub(crate) enum Failure {
    Driver(tokio_postgres::Error),
    TimedOut(Duration),
}

impl Failure {
    /// Whether the connection ended, so that another may do better.
    pub(crate) fn is_connection_lost(&self) -> bool {
        let Self::Driver(error) = self else { return false };
        match error.as_db_error() {
            Some(db) => db.parsed_severity() != Some(Severity::Error),
            None => error.is_closed() || is_network(error),
        }
    }

    /// The error of a commit that was sent. Only a refusal of the work itself proves a rollback:
    /// a cancellation, a lack of memory or a pooler's complaint can also come after the commit.
    pub(crate) fn after_commit(self) -> BackendError {
        let rolled_back = self.db().is_some_and(|db| {
            matches!(class(db), "22" | "23" | "25" | "3F" | "42" | "54" | "55")
                || [SqlState::DISK_FULL, SqlState::T_R_DEADLOCK_DETECTED].contains(db.code())
        });
        if rolled_back && !self.is_connection_lost() {
            return self.into();
        }
        BackendError::outcome_unknown(format!("{self}; the commit may have landed"))
    }

    fn db(&self) -> Option<&DbError> {
        match self {
            Self::Driver(error) => error.as_db_error(),
            Self::TimedOut(_) => None,
        }
    }

    fn kind(&self) -> BackendErrorKind {
        match (self, self.db().map(class)) {
            (_, Some("08" | "40" | "53" | "55" | "57" | "58")) => BackendErrorKind::Unavailable,
            (_, Some("23" | "XX")) => BackendErrorKind::Damaged,
            (_, Some(_)) => BackendErrorKind::Refused,
            (Self::Driver(_), None) if !self.is_connection_lost() => BackendErrorKind::Refused,
            (_, None) => BackendErrorKind::Unavailable,
        }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Driver(error)
    }
}

impl From<Failure> for BackendError {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind(), failure)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.db()) {
            // The server's detail is left out, as it can quote a row.
            (_, Some(db)) => write!(f, "Postgres: {} ({})", db.message(), db.code().code()),
            (Self::Driver(error), None) => {
                write!(f, "Postgres: {}{}", with_cause(error), remedy(error))
            }
            (Self::TimedOut(limit), None) => write!(f, "Postgres did not answer within {limit:?}"),
        }
    }
}

/// The driver's message, which names only the step that failed, and its cause.
pub(crate) fn with_cause(error: &tokio_postgres::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

/// The driver tells these causes apart only by their text.
fn remedy(error: &tokio_postgres::Error) -> &'static str {
    let message = with_cause(error);
    if message.contains("invalid peer certificate") {
        "; use the host name in the server's certificate, and name its authority with sslrootcert"
    } else if message.contains("server does not support TLS") {
        "; turn TLS on in the server, or add sslmode=disable to the URL if the network is trusted"
    } else if message.contains("password missing") {
        "; set PGPASSWORD, or put the password in the URL"
    } else {
        ""
    }
}

/// The first two characters of an SQLSTATE, which name its class.
fn class(error: &DbError) -> &str {
    error.code().code().get(..2).unwrap_or_default()
}

/// Whether the cause is the network, and not a verdict of TLS, which also comes as an I/O error.
fn is_network(error: &tokio_postgres::Error) -> bool {
    let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    cause.is_some_and(|cause| !cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()))
}
