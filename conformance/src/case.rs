//! What a case is, and the ways in which it states what it expects.

use crate::steps::brief;
use futures_util::future::{BoxFuture, try_join_all};
use shredlog_store::{BackendError, BackendErrorKind};
use std::fmt::Debug;
use tokio::task::JoinError;

/// One test of one promise, run on a context `C`.
pub(crate) struct Case<C> {
    /// Never changes once released, since users filter by it. The first part names the battery.
    pub(crate) id: &'static str,
    /// The guarantee that a backend would break by failing.
    pub(crate) clause: &'static str,
    pub(crate) promise: &'static str,
    pub(crate) run: fn(C) -> BoxFuture<'static, Checked>,
}

/// Lists cases as `function: "id", "CLAUSE", "promise";`.
macro_rules! cases {
    ($($run:ident: $id:literal, $clause:literal, $promise:literal;)*) => {
        &[$($crate::case::Case {
            id: $id,
            clause: $clause,
            promise: $promise,
            run: |cx| Box::pin($run(cx)),
        }),*]
    };
}

/// Fails the case with a formatted message unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err($crate::case::Stop::Failed(format!($($message)+)));
        }
    };
}

pub(crate) use {cases, ensure};

pub(crate) type Checked<T = ()> = Result<T, Stop>;

/// Why a case did not reach its end.
#[derive(Debug)]
pub(crate) enum Stop {
    NotStarted(String),
    Failed(String),
    Skipped(String),
}

impl From<BackendError> for Stop {
    fn from(error: BackendError) -> Self {
        Self::Failed(format!("a call failed as {:?}: {error}", error.kind()))
    }
}

impl From<shredlog::Error> for Stop {
    fn from(error: shredlog::Error) -> Self {
        Self::Failed(format!("a call failed as {:?}: {error}", error.kind()))
    }
}

impl From<JoinError> for Stop {
    fn from(panic: JoinError) -> Self {
        Self::Failed(panic.to_string())
    }
}

pub(crate) fn expect_eq<T: PartialEq + Debug>(what: &str, found: T, wanted: T) -> Checked {
    ensure!(found == wanted, "{what}: expected {}, found {}", brief(&wanted), brief(&found));
    Ok(())
}

/// Compares two lists, and names the first difference.
pub(crate) fn expect_list<T: PartialEq + Debug>(what: &str, found: &[T], wanted: &[T]) -> Checked {
    for (index, (found, wanted)) in found.iter().zip(wanted).enumerate() {
        if found != wanted {
            return expect_eq(&format!("{what}, item {index}"), found, wanted);
        }
    }
    expect_eq(&format!("{what}, number of items"), found.len(), wanted.len())
}

/// A call in an outage must fail, and with a kind that invites another try.
pub(crate) fn expect_outage<T: Debug>(what: &str, answer: Result<T, BackendError>) -> Checked {
    use BackendErrorKind::{OutcomeUnknown, Unavailable};
    let told = matches!(answer.as_ref().map_err(|e| e.kind()), Err(Unavailable | OutcomeUnknown));
    ensure!(told, "{what} in an outage: expected it to be unavailable, found {}", brief(&answer));
    Ok(())
}

/// Runs tasks on the runtime's threads at once, and returns their results in order.
pub(crate) async fn race<T: Send + 'static>(
    tasks: impl IntoIterator<Item = impl Future<Output = Checked<T>> + Send + 'static>,
) -> Checked<Vec<T>> {
    let tasks: Vec<_> = tasks.into_iter().map(tokio::spawn).collect();
    try_join_all(tasks.into_iter().map(|task| async { task.await? })).await
}
