use crate::async_trait;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use shredlog::Error;
use shredlog::access::{Caller, Placement, Secret};
use std::fmt::Debug;

/// Finds out who sent a request.
#[async_trait]
pub trait Authenticator: Debug + Send + Sync + 'static {
    /// The caller, or `None` if the request has no valid credential. An error means that this could
    /// not be found out, and refuses the request too.
    async fn authenticate(&self, request: &Parts) -> Result<Option<Caller>, Error>;
}

/// Takes one of shredlog's own tokens from `Authorization: Bearer`.
#[async_trait]
impl Authenticator for Placement {
    async fn authenticate(&self, request: &Parts) -> Result<Option<Caller>, Error> {
        match bearer(request).and_then(Secret::parse) {
            Some(secret) => Placement::authenticate(self, &secret).await,
            None => Ok(None),
        }
    }
}

fn bearer(request: &Parts) -> Option<&str> {
    let value = crate::input::one_header(&request.headers, AUTHORIZATION.as_str()).ok()??;
    let (scheme, token) = str::from_utf8(value).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
