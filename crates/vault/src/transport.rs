use crate::call::{Call, Effect, Failure};
use crate::config::{ConfigError, VaultConfig};
use crate::reply::Reply;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::uri::{Authority, Scheme};
use hyper::{Request, Uri};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use shredlog_keyring::{BackendError, BackendErrorKind, Bytes};
use std::error::Error;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;
use std::{io, iter};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout_at};
use zeroize::Zeroizing;

/// The most requests in flight, and so about the most connections.
const MOST_REQUESTS: usize = 64;
/// The largest replies are listings, at 51 bytes a scope.
const LARGEST_REPLY: usize = 16 << 20;
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(25), Duration::from_millis(100), Duration::from_millis(400)];
/// Below the usual limit of load balancers, so that they do not close a connection as it is reused.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

type Connector = HttpsConnector<HttpConnector>;
type Pool = Client<Connector, Full<Bytes>>;

/// HTTP to one address, with a time limit and retries. It follows no redirect and uses no proxy.
pub(crate) struct Transport {
    connector: Connector,
    pool: RwLock<Pool>,
    in_flight: Semaphore,
    scheme: Scheme,
    authority: Authority,
    namespace: Option<String>,
    timeout: Duration,
}

/// A try that brought no reply.
enum Fault {
    /// The request never left.
    Unsent(String),
    /// The request may have arrived.
    Lost(String),
    /// Another try would end the same way.
    Lasting(BackendErrorKind, String),
}

impl Transport {
    pub(crate) fn new(config: &VaultConfig) -> Result<Self, ConfigError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // Ending first tells a request that never left from one whose reply is late.
        tcp.set_connect_timeout(Some(config.timeout / 2));
        let connector = Connector::from((tcp, tls(config)?));
        Ok(Self {
            pool: RwLock::new(pool(&connector)),
            connector,
            in_flight: Semaphore::new(MOST_REQUESTS),
            scheme: config.scheme.clone(),
            authority: config.authority.clone(),
            namespace: config.namespace.clone(),
            timeout: config.timeout,
        })
    }

    /// Closes the idle connections. A later call opens new ones.
    pub(crate) fn disconnect(&self) {
        *self.pool.write().unwrap_or_else(PoisonError::into_inner) = pool(&self.connector);
    }

    /// Sends `call`, and again after a passing failure if that is safe.
    pub(crate) async fn send(
        &self,
        call: &Call,
        token: Option<&HeaderValue>,
    ) -> Result<Reply, Failure> {
        let deadline = Instant::now() + self.timeout;
        let mut pauses = RETRY_PAUSES.into_iter();
        let mut in_doubt = false;
        loop {
            let outcome = self.try_once(call, token, deadline).await;
            in_doubt |= match &outcome {
                Ok(reply) => reply.is_gateway_failure(),
                Err(fault) => matches!(fault, Fault::Lost(_)),
            };
            let kind =
                if in_doubt { call.kind_if_in_doubt() } else { BackendErrorKind::Unavailable };
            let error = match outcome {
                Ok(reply) if !reply.is_postponed() && !reply.is_gateway_failure() => {
                    return Ok(reply);
                }
                Ok(reply) => BackendError::new(kind, reply.unexpected()),
                Err(Fault::Unsent(problem) | Fault::Lost(problem)) => call.error(kind, problem),
                Err(Fault::Lasting(kind, problem)) => {
                    return Err(Failure::General(call.error(kind, problem)));
                }
            };
            let safe = !in_doubt || call.effect != Effect::Once;
            match pauses.next() {
                Some(pause) if safe && Instant::now() + pause < deadline => sleep(pause).await,
                _ => return Err(Failure::General(error)),
            }
        }
    }

    async fn try_once(
        &self,
        call: &Call,
        token: Option<&HeaderValue>,
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        let late = || format!("Vault at {} did not answer in {:?}", self.authority, self.timeout);
        let turn = timeout_at(deadline, self.in_flight.acquire()).await;
        let _turn = turn.map_err(|_| Fault::Unsent(late()))?;
        let exchange = async {
            let request = self.request(call, token);
            let response =
                self.pool.read().unwrap_or_else(PoisonError::into_inner).request(request);
            let response = response.await.map_err(|error| match error.is_connect() {
                true => self.unreachable(&error),
                false => self.lost(&error),
            })?;
            let status = response.status();
            let body = self.read(call, response.into_body()).await?;
            Ok(Reply::new(call.clone(), token.cloned(), status, body))
        };
        timeout_at(deadline, exchange).await.unwrap_or_else(|_| Err(Fault::Lost(late())))
    }

    fn request(&self, call: &Call, token: Option<&HeaderValue>) -> Request<Full<Bytes>> {
        let uri = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(format!("/v1/{}", call.path))
            .build()
            .expect("a path is checked mount names and hex");
        let mut request = Request::builder().method(&call.method).uri(uri);
        // Vault Proxy can be set to demand this header.
        request = request.header("x-vault-request", "true");
        if let Some(token) = token {
            request = request.header("x-vault-token", token);
        }
        if let Some(namespace) = &self.namespace {
            request = request.header("x-vault-namespace", namespace);
        }
        if !call.body.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        request.body(Full::new(call.body.clone())).expect("the namespace was checked")
    }

    async fn read(&self, call: &Call, mut body: Incoming) -> Result<Zeroizing<Vec<u8>>, Fault> {
        // A reply with a key fits, so growing the buffer leaves no copy of it behind.
        let announced = body.size_hint().exact().unwrap_or(4096).min(LARGEST_REPLY as u64);
        let mut bytes = Zeroizing::new(Vec::with_capacity(announced as usize));
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame.map_err(|error| self.lost(&error))?.into_data() else { continue };
            if bytes.len() + chunk.len() > LARGEST_REPLY {
                let problem = format!("Vault's answer is over {} MiB", LARGEST_REPLY >> 20);
                return Err(Fault::Lasting(call.kind_if_in_doubt(), problem));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    fn unreachable(&self, error: &(dyn Error + 'static)) -> Fault {
        let (address, cause) = (&self.authority, root_cause(error));
        if cause.is::<rustls::Error>() {
            let remedy = "check the URL's scheme and host, and ca_file or VAULT_CACERT";
            let problem = format!("TLS with Vault at {address} failed: {cause}; {remedy}");
            return Fault::Lasting(BackendErrorKind::Refused, problem);
        }
        Fault::Unsent(format!("cannot reach Vault at {address}: {cause}"))
    }

    fn lost(&self, error: &(dyn Error + 'static)) -> Fault {
        Fault::Lost(format!("lost Vault at {}: {}", self.authority, root_cause(error)))
    }
}

fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // `io::Error::source` skips the error that it wraps.
    let cause = |error: &&'a (dyn Error + 'static)| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    };
    iter::successors(Some(error), cause).last().unwrap_or(error)
}

fn pool(connector: &Connector) -> Pool {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(LONGEST_IDLE)
        .pool_max_idle_per_host(MOST_REQUESTS)
        .build(connector.clone())
}

fn tls(config: &VaultConfig) -> Result<ClientConfig, ConfigError> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is a far smaller build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions");
    let tls = match &config.ca_file {
        _ if config.scheme == Scheme::HTTP => tls.with_root_certificates(RootCertStore::empty()),
        Some(file) => tls.with_root_certificates(roots_in(file).map_err(|reason| {
            ConfigError::Certificates { from: format!("{file:?}"), reason: reason.to_string() }
        })?),
        None => tls.with_native_roots().map_err(|reason| ConfigError::Certificates {
            from: "the system's certificates".into(),
            reason: reason.to_string(),
        })?,
    };
    Ok(tls.with_no_client_auth())
}

fn roots_in(file: &Path) -> Result<RootCertStore, Box<dyn Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file)? {
        roots.add(certificate?)?;
    }
    if roots.is_empty() { Err("it holds no certificate".into()) } else { Ok(roots) }
}
