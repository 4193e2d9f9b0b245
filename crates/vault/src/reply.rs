use crate::call::{Call, Effect};
use hyper::StatusCode;
use hyper::header::HeaderValue;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use shredlog_keyring::{BackendError, BackendErrorKind};
use zeroize::Zeroizing;

/// The most characters of Vault's explanation that an error repeats.
const LONGEST_QUOTE: usize = 300;

/// What Vault, or something in front of it, answered.
///
/// A status alone never proves an absence or a destruction, since any proxy can send it. Callers
/// look for Vault's own words, and pass everything else to [`unexpected`](Self::unexpected).
pub(crate) struct Reply {
    call: Call,
    token: Option<HeaderValue>,
    status: StatusCode,
    body: Zeroizing<Vec<u8>>,
    /// The `errors` of a body that has the form of Vault's refusals.
    errors: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Refusal {
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct Data<T> {
    data: T,
}

impl Reply {
    pub(crate) fn new(
        call: Call,
        token: Option<HeaderValue>,
        status: StatusCode,
        body: Zeroizing<Vec<u8>>,
    ) -> Self {
        let refusal = (!status.is_success()).then(|| serde_json::from_slice::<Refusal>(&body));
        let errors = refusal.and_then(Result::ok).map(|refusal| refusal.errors);
        Self { call, token, status, body, errors }
    }

    pub(crate) fn status(&self) -> u16 {
        self.status.as_u16()
    }

    /// Whether this is a refusal with that status, whose explanation contains `words`.
    pub(crate) fn says(&self, status: u16, words: &str) -> bool {
        self.status == status && self.errors.iter().flatten().any(|error| error.contains(words))
    }

    /// Whether a mounted engine found nothing at the path. A missing mount comes with an explanation.
    pub(crate) fn is_absent(&self) -> bool {
        self.status == 404 && self.errors.as_ref().is_some_and(Vec::is_empty)
    }

    /// The `data` of the body, whatever the status, if it has that form.
    pub(crate) fn any_data<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice::<Data<T>>(&self.body).ok().map(|body| body.data)
    }

    /// The `data` of a successful reply.
    pub(crate) fn data<T: DeserializeOwned>(&self) -> Result<T, BackendError> {
        self.json::<Data<T>>().map(|body| body.data)
    }

    /// The body of a successful reply. The parser's error is dropped, since it quotes values.
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, BackendError> {
        let body = (self.status == 200).then(|| serde_json::from_slice(&self.body).ok());
        body.flatten().ok_or_else(|| self.unexpected())
    }

    /// Whether the call was turned away before it began, for a reason that passes.
    pub(crate) fn is_postponed(&self) -> bool {
        matches!(self.status(), 412 | 429)
            || self.says(503, "Vault is sealed")
            || self.says(400, "from non-versioned to versioned")
    }

    /// Whether a gateway lost Vault, before or after passing the call on.
    pub(crate) fn is_gateway_failure(&self) -> bool {
        matches!(self.status(), 502..=504) && !self.is_postponed()
    }

    pub(crate) fn error(&self, kind: BackendErrorKind, problem: &str) -> BackendError {
        let (status, quote) = (self.status(), self.quote());
        BackendError::new(kind, format_args!("{problem} ({}: {status}{quote})", self.call))
    }

    /// The error for a reply that the caller has no other meaning for.
    pub(crate) fn unexpected(&self) -> BackendError {
        use BackendErrorKind::{OutcomeUnknown, Refused, Unavailable};
        const NOT_VAULT: &str =
            "the answer is not that of the expected Vault engine: check the address and the mounts";
        let (kind, problem) = match self.status() {
            _ if self.says(503, "Vault is sealed") => (Unavailable, "Vault is sealed: unseal it"),
            _ if self.is_postponed() => (Unavailable, "Vault is busy: try again later"),
            500.. => (self.call.kind_if_in_doubt(), "Vault, or a gateway in front of it, failed"),
            403 if self.says(403, "invalid token") => {
                (Refused, "Vault does not accept the token: it is wrong, expired or revoked")
            }
            403 => (Refused, "Vault denied the request: check the policy and the mount names"),
            404 if self.says(404, "no handler for route") => {
                (Refused, "Vault has no such mount: enable it, or correct its name")
            }
            300..400 => {
                (Refused, "redirects are not followed: use the active Vault node's address")
            }
            400.. if self.status != 404 && self.errors.is_some() => {
                (Refused, "Vault refused the request")
            }
            ..300 if self.call.effect != Effect::Harmless => (OutcomeUnknown, NOT_VAULT),
            _ => (Refused, NOT_VAULT),
        };
        self.error(kind, problem)
    }

    /// Vault's explanation on one line, where it is safe to repeat.
    fn quote(&self) -> String {
        let Some(errors) = self.errors.as_ref().filter(|_| self.call.quotable) else {
            return String::new();
        };
        let mut text = errors.join(" ");
        if let Some(token) = &self.token {
            text = text.replace(&*String::from_utf8_lossy(token.as_bytes()), "<token>");
        }
        let words = text.split(|c: char| !c.is_ascii_graphic()).filter(|word| !word.is_empty());
        words.flat_map(|word| " ".chars().chain(word.chars())).take(LONGEST_QUOTE).collect()
    }
}
