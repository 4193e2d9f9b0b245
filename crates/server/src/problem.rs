//! Errors as RFC 9457 problems.

use crate::wire::{Erasure, Text};
use axum::http::header::{CONTENT_RANGE, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use shredlog::access::{Denied, OverQuota};
use shredlog::{Error, ErrorKind, Timestamp};
use std::fmt::Display;

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

pub(crate) type Result<T> = std::result::Result<T, Box<Problem>>;

/// What a client can do about a problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// The request is wrong.
    Invalid,
    /// There is no valid credential.
    Unauthenticated,
    /// The credential lacks a grant.
    Forbidden,
    /// There is no such thing.
    NotFound,
    /// The data, or the whole tenant, was erased.
    Erased,
    /// The stream is not at the expected version. Nothing was appended.
    Conflict,
    /// A legal hold forbids it. Nothing was destroyed.
    Held,
    /// The present state does not allow it. Nothing was changed.
    Refused,
    /// The tenant's quota is used up. Nothing was stored.
    OverQuota,
    /// The erasure cannot be undone and is not complete. Send it again.
    Incomplete,
    /// A backend failed, or the instance is busy. Try again.
    Unavailable,
    /// The write may or may not have landed. Send it again with the same idempotency key.
    OutcomeUnknown,
    /// Data or keys are not as they were left. Someone should look.
    Integrity,
    /// The service has a fault.
    Unexpected,
}

impl Kind {
    fn status(self) -> StatusCode {
        match self {
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Erased => StatusCode::GONE,
            Self::Conflict | Self::Held | Self::Refused => StatusCode::CONFLICT,
            Self::OverQuota => StatusCode::TOO_MANY_REQUESTS,
            Self::Incomplete | Self::Unavailable | Self::OutcomeUnknown => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Self::Integrity | Self::Unexpected => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    fn of(error: &Error) -> Self {
        match (error, error.kind()) {
            (Error::Conflict { .. }, _) => Self::Conflict,
            (Error::Held { .. }, _) => Self::Held,
            (Error::OverQuota(_), _) => Self::OverQuota,
            _ if error.may_have_landed() => Self::OutcomeUnknown,
            (_, ErrorKind::Invalid) => Self::Invalid,
            (_, ErrorKind::Erased) => Self::Erased,
            (_, ErrorKind::Refused) => Self::Refused,
            (_, ErrorKind::Incomplete) => Self::Incomplete,
            (_, ErrorKind::Integrity) => Self::Integrity,
            (_, ErrorKind::Backend) => Self::Unavailable,
            (_, ErrorKind::NotFound) => Self::NotFound,
            _ => Self::Unexpected,
        }
    }
}

/// Why a request failed (RFC 9457).
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Problem {
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    pub(crate) status: u16,
    pub(crate) kind: Kind,
    /// The cause, for people.
    pub(crate) detail: String,
    /// With `erased`: when and why.
    #[serde(skip_serializing_if = "Option::is_none")]
    erased: Option<Erasure>,
    /// With `conflict`: the stream's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    current: Option<u64>,
    /// With `over_quota`: when the same write would fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_at: Option<Text<Timestamp>>,
    /// The size of a blob that does not have the range that was asked for.
    #[serde(skip)]
    size: Option<u64>,
}

impl Problem {
    /// A parser's message can quote a whole body.
    const MAX_DETAIL_LEN: usize = 2000;

    pub(crate) fn new(kind: Kind, detail: impl Display) -> Box<Self> {
        Self::with_status(kind.status(), kind, detail)
    }

    pub(crate) fn invalid(detail: impl Display) -> Box<Self> {
        Self::new(Kind::Invalid, detail)
    }

    pub(crate) fn with_status(status: StatusCode, kind: Kind, detail: impl Display) -> Box<Self> {
        let mut detail = detail.to_string();
        detail.truncate(detail.floor_char_boundary(Self::MAX_DETAIL_LEN));
        let (title, status) = (status.canonical_reason().unwrap_or_default(), status.as_u16());
        let (erased, current, retry_at, size) = Default::default();
        Box::new(Self { title, status, kind, detail, erased, current, retry_at, size })
    }

    pub(crate) fn outside_range(size: u64) -> Box<Self> {
        let detail = format!("the blob has {size} bytes, and none in that range");
        let problem = Self::with_status(StatusCode::RANGE_NOT_SATISFIABLE, Kind::Invalid, detail);
        Box::new(Self { size: Some(size), ..*problem })
    }

    pub(crate) fn busy() -> Box<Self> {
        Self::new(Kind::Unavailable, "this instance is busy; nothing was changed, so try again")
    }

    pub(crate) fn respond(&self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("it was made from one");
        let body = serde_json::to_vec(self).expect("a problem is plain data");
        let mut response = (status, [(CONTENT_TYPE, MEDIA_TYPE)], body).into_response();
        let wait =
            |at: &Text<Timestamp>| at.0.duration_since(Timestamp::now()).as_secs().max(0) + 1;
        let wait = self.retry_at.as_ref().map(wait).or((self.status == 503).then_some(1));
        let range = self.size.and_then(|size| format!("bytes */{size}").try_into().ok());
        let challenge = (self.status == 401).then_some(HeaderValue::from_static("Bearer"));
        for (name, value) in [
            (RETRY_AFTER, wait.map(HeaderValue::from)),
            (CONTENT_RANGE, range),
            (WWW_AUTHENTICATE, challenge),
        ] {
            response.headers_mut().extend(value.map(|value| (name, value)));
        }
        response
    }
}

impl From<Error> for Box<Problem> {
    fn from(error: Error) -> Self {
        let mut problem = Problem::new(Kind::of(&error), &error);
        match error {
            Error::Erased(erased) => problem.erased = Some(Erasure::new(erased.at, erased.reason)),
            Error::Expired { at, reason } => problem.erased = Some(Erasure::new(at, reason)),
            Error::Conflict { current, .. } => problem.current = Some(current),
            Error::OverQuota(OverQuota::Bytes { retry_at, .. }) => {
                problem.retry_at = retry_at.map(Text);
            }
            _ => {}
        }
        problem
    }
}

impl From<Denied> for Box<Problem> {
    fn from(denied: Denied) -> Self {
        Problem::new(Kind::Forbidden, denied)
    }
}
