use hyper::Method;
use serde::Serialize;
use shredlog_keyring::{BackendError, BackendErrorKind, Bytes};
use std::fmt::{self, Display};
use zeroize::Zeroizing;

/// One request to Vault's HTTP API.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) method: Method,
    /// What follows `/v1/`.
    pub(crate) path: String,
    pub(crate) body: Bytes,
    pub(crate) effect: Effect,
    /// Whether an error may repeat Vault's explanation, which can quote the request's body.
    pub(crate) quotable: bool,
}

/// What a call changes, and so what a lost reply means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Nothing that a caller relies on.
    Harmless,
    /// Something, but twice is the same as once.
    Idempotent,
    /// Something that a second try would do again, or would mistake for another's work.
    Once,
}

impl Call {
    pub(crate) fn get(path: String) -> Self {
        let (method, effect) = (Method::GET, Effect::Harmless);
        Self { method, path, body: Bytes::new(), effect, quotable: true }
    }

    pub(crate) fn delete(path: String) -> Self {
        Self { method: Method::DELETE, effect: Effect::Idempotent, ..Self::get(path) }
    }

    pub(crate) fn post(path: String, body: &impl Serialize, effect: Effect) -> Self {
        // A body with a key fits, so growing the buffer leaves no copy of it behind.
        let mut json = Zeroizing::new(Vec::with_capacity(256));
        serde_json::to_writer(&mut *json, body).expect("a body has only strings as keys");
        Self { method: Method::POST, body: Bytes::from_owner(json), effect, ..Self::get(path) }
    }

    /// Marks a call whose body holds a key, a credential or a stored value.
    pub(crate) fn confidential(self) -> Self {
        Self { quotable: false, ..self }
    }

    /// How to report that Vault may have carried this call out.
    pub(crate) fn kind_if_in_doubt(&self) -> BackendErrorKind {
        match self.effect {
            Effect::Harmless => BackendErrorKind::Unavailable,
            Effect::Idempotent | Effect::Once => BackendErrorKind::OutcomeUnknown,
        }
    }

    pub(crate) fn error(&self, kind: BackendErrorKind, problem: impl Display) -> BackendError {
        BackendError::new(kind, format_args!("{problem} ({self})"))
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} /v1/{}", self.method, self.path)
    }
}

/// A call that failed, and whether the rest of its batch is worth trying.
#[derive(Clone)]
pub(crate) enum Failure {
    /// It concerns this key or entry, such as a path that the policy denies.
    Item(BackendError),
    /// It would meet every other call too: an outage, or a failed login.
    General(BackendError),
}

impl From<BackendError> for Failure {
    fn from(error: BackendError) -> Self {
        Self::Item(error)
    }
}

impl From<Failure> for BackendError {
    fn from(failure: Failure) -> Self {
        let (Failure::Item(error) | Failure::General(error)) = failure;
        error
    }
}

/// The error for a call that was not sent because another one failed with `error`.
pub(crate) fn not_attempted(error: BackendError) -> BackendError {
    match error.kind() {
        BackendErrorKind::OutcomeUnknown => BackendError::unavailable(error),
        _ => error,
    }
}
