use crate::call::{Call, Effect, Failure, not_attempted};
use crate::config::{ConfigError, Credentials, VaultConfig, token_header};
use crate::reply::Reply;
use crate::transport::Transport;
use hyper::header::HeaderValue;
use serde::{Deserialize, Serialize};
use serde_json::json;
use shredlog_keyring::{BackendError, BackendErrorKind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until};
use zeroize::Zeroizing;

/// How long a failed login answers for later callers too. Vault locks a role out after a few.
const LOGIN_PAUSE: Duration = Duration::from_secs(1);
/// The wait after a renewal that did not reach Vault.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);
/// Vault rounds a term to seconds, so a token can end this much earlier than it says.
const ROUNDING: Duration = Duration::from_millis(500);

/// Sends calls under a token, which it keeps alive.
pub(crate) struct Session {
    transport: Arc<Transport>,
    source: TokenSource,
}

enum TokenSource {
    /// The lease starts at the first call, since a client can be made outside a runtime.
    Given {
        token: HeaderValue,
        lease: OnceLock<Lease>,
    },
    AppRole {
        request: Call,
        latest: Mutex<Option<Login>>,
    },
}

enum Login {
    Granted(Lease),
    Failed { at: Instant, error: BackendError },
}

impl Session {
    pub(crate) fn new(config: &VaultConfig) -> Result<Self, ConfigError> {
        #[derive(Serialize)]
        struct Role<'a> {
            role_id: &'a str,
            secret_id: &'a str,
        }
        let source = match config.credentials.as_ref().ok_or(ConfigError::NoCredentials)? {
            Credentials::Token(token) => {
                let invalid =
                    ConfigError::Invalid { setting: "token", expected: "one line of text" };
                let token = token_header(token).ok_or(invalid)?;
                TokenSource::Given { token, lease: OnceLock::new() }
            }
            Credentials::AppRole { role_id, secret_id } => {
                let path = format!("auth/{}/login", config.approle_mount);
                let role = Role { role_id: role_id.trim(), secret_id: secret_id.trim() };
                // Each login can use up one of a secret id's uses.
                let request = Call::post(path, &role, Effect::Once).confidential();
                TokenSource::AppRole { request, latest: Mutex::default() }
            }
        };
        Ok(Self { transport: Arc::new(Transport::new(config)?), source })
    }

    pub(crate) fn disconnect(&self) {
        self.transport.disconnect();
    }

    pub(crate) async fn send(&self, call: Call) -> Result<Reply, Failure> {
        let token = self.token(None).await?;
        let reply = self.transport.send(&call, Some(&token)).await?;
        let can_log_in = matches!(self.source, TokenSource::AppRole { .. });
        if can_log_in && reply.says(403, "invalid token") {
            let token = self.token(Some(&token)).await?;
            return self.transport.send(&call, Some(&token)).await;
        }
        Ok(reply)
    }

    /// The token to use, which is not `rejected` if another can be had.
    async fn token(&self, rejected: Option<&HeaderValue>) -> Result<HeaderValue, Failure> {
        let (request, mut latest) = match &self.source {
            TokenSource::AppRole { request, latest } => (request, latest.lock().await),
            TokenSource::Given { token, lease } => {
                lease.get_or_init(|| Lease::start(&self.transport, token.clone(), None));
                return Ok(token.clone());
            }
        };
        let login = match latest.take() {
            Some(Login::Granted(lease)) if lease.is_fresh() && Some(&lease.token) != rejected => {
                Login::Granted(lease)
            }
            Some(Login::Failed { at, error }) if at.elapsed() < LOGIN_PAUSE => {
                Login::Failed { at, error }
            }
            _ => match self.log_in(request).await {
                Ok(lease) => Login::Granted(lease),
                Err(error) => Login::Failed { at: Instant::now(), error: not_attempted(error) },
            },
        };
        match latest.insert(login) {
            Login::Granted(lease) => Ok(lease.token.clone()),
            Login::Failed { error, .. } => Err(Failure::General(error.clone())),
        }
    }

    async fn log_in(&self, request: &Call) -> Result<Lease, BackendError> {
        let asked = Instant::now();
        let reply = self.transport.send(request, None).await?;
        if matches!(reply.status(), 400 | 403) {
            let problem = "Vault refused the AppRole login: check the role id, the secret id \
                           and approle_mount";
            return Err(reply.error(BackendErrorKind::Refused, problem));
        }
        let Granted { auth } = reply.json()?;
        let token = token_header(&auth.client_token).ok_or_else(|| reply.unexpected())?;
        Ok(Lease::start(&self.transport, token, Some(auth.term(asked))))
    }
}

#[derive(Deserialize)]
struct Granted {
    auth: Auth,
}

#[derive(Deserialize)]
struct Auth {
    client_token: Zeroizing<String>,
    lease_duration: u32,
    renewable: bool,
}

/// The life that Vault last gave a token.
#[derive(Clone, Copy)]
struct Term {
    start: Instant,
    length: Duration,
    renewable: bool,
}

impl Auth {
    fn term(&self, start: Instant) -> Term {
        let length = Duration::from_secs(self.lease_duration.into());
        Term { start, length, renewable: self.renewable }
    }
}

/// A token, which a task renews until this is dropped. An idle client's token would expire otherwise.
struct Lease {
    token: HeaderValue,
    term: watch::Receiver<Option<Term>>,
    renewal: JoinHandle<()>,
}

impl Lease {
    fn start(transport: &Arc<Transport>, token: HeaderValue, term: Option<Term>) -> Self {
        let (renewed, term) = watch::channel(term);
        let renewal = tokio::spawn(keep_renewed(transport.clone(), token.clone(), renewed));
        Self { token, term, renewal }
    }

    /// Whether enough of the term is left to send a call under it.
    fn is_fresh(&self) -> bool {
        self.term.borrow().is_none_or(|term| {
            let endless = term.length.is_zero() && !term.renewable;
            endless || term.start.elapsed() < term.length.saturating_sub(ROUNDING) * 3 / 4
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

/// Renews a third of the way through each term, and at once if the term is unknown.
async fn keep_renewed(
    transport: Arc<Transport>,
    token: HeaderValue,
    term: watch::Sender<Option<Term>>,
) {
    let renew = Call::post("auth/token/renew-self".into(), &json!({}), Effect::Harmless);
    loop {
        let current = *term.borrow();
        match current {
            Some(term) if !term.renewable || term.length.is_zero() => return,
            Some(term) => sleep_until(term.start + term.length / 3).await,
            None => {}
        }
        let asked = Instant::now();
        let reply = transport.send(&renew, Some(&token)).await.map_err(BackendError::from);
        match reply.and_then(|reply| reply.json()) {
            Ok(Granted { auth }) => drop(term.send_replace(Some(auth.term(asked)))),
            Err(error) if error.kind() == BackendErrorKind::Unavailable => {
                tracing::debug!(%error, "cannot renew the Vault token yet");
                sleep(RENEWAL_PAUSE).await;
            }
            Err(error) => return tracing::debug!(%error, "the Vault token is not renewable"),
        }
    }
}
