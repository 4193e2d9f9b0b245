use hyper::Uri;
use hyper::header::HeaderValue;
use hyper::http::uri::{Authority, Scheme};
use jiff::SignedDuration;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{env, fmt};
use zeroize::Zeroizing;

const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

/// Where a Vault is, and how to log in to it.
///
/// It parses from `vault+https://host:port` or `vault+http://host:port`. Every method but those for
/// credentials has a query parameter of the same name, as in `?transit=shredlog&timeout=5s`.
#[derive(Clone, Debug)]
pub struct VaultConfig {
    pub(crate) scheme: Scheme,
    pub(crate) authority: Authority,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) namespace: Option<String>,
    pub(crate) transit: String,
    pub(crate) kv: String,
    pub(crate) approle_mount: String,
    pub(crate) timeout: Duration,
    pub(crate) credentials: Option<Credentials>,
    allow_http: bool,
}

#[derive(Clone)]
pub(crate) enum Credentials {
    Token(Zeroizing<String>),
    AppRole { role_id: Zeroizing<String>, secret_id: Zeroizing<String> },
}

/// A setting that cannot work. No message repeats a value, since it may be a misplaced token.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// The URL has another scheme, a bad host or port, a path or a fragment.
    #[error("a Vault URL is vault+https://host:port or vault+http://host:port, with no path")]
    Url,
    /// The URL has a user name or a password.
    #[error("a Vault URL takes no credentials: set VAULT_TOKEN instead")]
    CredentialsInUrl,
    /// The query parameter at this position, counted from 1, is not a setting.
    #[error(
        "parameter {0} of the Vault URL is unknown: use ca_file, namespace, transit, kv, \
         approle_mount, timeout or allow_http"
    )]
    UnknownParameter(usize),
    /// A setting has a value that it cannot take.
    #[error("the Vault setting `{setting}` must be {expected}")]
    Invalid {
        /// Its name.
        setting: &'static str,
        /// What it can take.
        expected: &'static str,
    },
    /// Neither a token nor both halves of an AppRole were given.
    #[error("Vault needs credentials: set VAULT_TOKEN, or both VAULT_ROLE_ID and VAULT_SECRET_ID")]
    NoCredentials,
    /// Plain HTTP to a host that is not loopback was not allowed.
    #[error(
        "plain HTTP would send keys to Vault in the clear: use vault+https, \
         or add allow_http=true if the network is encrypted by other means"
    )]
    PlainHttp,
    /// The certificates to trust could not be loaded.
    #[error("cannot load {from}: {reason}; give Vault's CA as PEM in ca_file or VAULT_CACERT")]
    Certificates {
        /// The CA file, or the system's store.
        from: String,
        /// What went wrong.
        reason: String,
    },
}

impl VaultConfig {
    /// Trusts the certificates in this PEM file, instead of the system's.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_file = Some(path.into());
        self
    }

    /// Works inside this Vault namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Where the transit engine is mounted. The default is `transit`.
    pub fn transit(mut self, mount: &str) -> Self {
        self.transit = mount.trim_matches('/').to_owned();
        self
    }

    /// Where the KV version 2 engine is mounted. The default is `secret`.
    pub fn kv(mut self, mount: &str) -> Self {
        self.kv = mount.trim_matches('/').to_owned();
        self
    }

    /// Where AppRole is mounted under `auth/`. The default is `approle`.
    pub fn approle_mount(mut self, mount: &str) -> Self {
        self.approle_mount = mount.trim_matches('/').to_owned();
        self
    }

    /// The time limit of one request, retries included. The default is 10 seconds.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Allows plain HTTP to a host that is not loopback. Keys then cross the network in the clear.
    pub fn allow_http(mut self, allow: bool) -> Self {
        self.allow_http = allow;
        self
    }

    /// Uses this token, and renews it for as long as Vault allows.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.credentials = Some(Credentials::Token(token.into().into()));
        self
    }

    /// Logs in with AppRole, and again whenever the token can be renewed no further.
    pub fn approle(mut self, role_id: impl Into<String>, secret_id: impl Into<String>) -> Self {
        let (role_id, secret_id) = (role_id.into().into(), secret_id.into().into());
        self.credentials = Some(Credentials::AppRole { role_id, secret_id });
        self
    }

    /// Fills in what is not yet set from `VAULT_CACERT`, `VAULT_NAMESPACE`, and `VAULT_TOKEN` or
    /// else `VAULT_ROLE_ID` with `VAULT_SECRET_ID`. It fails if that leaves no credentials.
    pub fn with_env(self) -> Result<Self, ConfigError> {
        self.with_vars(|name| env::var(name).ok())
    }

    /// Like [`with_env`](Self::with_env), with the variables taken from `lookup`.
    pub fn with_vars(
        mut self,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let var = |name| lookup(name).filter(|value| !value.is_empty());
        self.ca_file = self.ca_file.or_else(|| var("VAULT_CACERT").map(PathBuf::from));
        self.namespace = self.namespace.or_else(|| var("VAULT_NAMESPACE"));
        if self.credentials.is_some() {
            return Ok(self);
        }
        if let Some(token) = var("VAULT_TOKEN") {
            return Ok(self.token(token));
        }
        let role = var("VAULT_ROLE_ID").zip(var("VAULT_SECRET_ID"));
        let (role_id, secret_id) = role.ok_or(ConfigError::NoCredentials)?;
        Ok(self.approle(role_id, secret_id))
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        if self.scheme == Scheme::HTTP && !self.allow_http && !self.is_loopback() {
            return Err(ConfigError::PlainHttp);
        }
        if self.timeout.is_zero() || self.timeout > LONGEST_TIMEOUT {
            return Err(INVALID_TIMEOUT);
        }
        check_path("transit", &self.transit)?;
        check_path("kv", &self.kv)?;
        check_path("approle_mount", &self.approle_mount)?;
        self.namespace.iter().try_for_each(|name| check_path("namespace", name.trim_matches('/')))
    }

    fn is_loopback(&self) -> bool {
        let host = self.authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }
}

const INVALID_TIMEOUT: ConfigError = ConfigError::Invalid {
    setting: "timeout",
    expected: "a duration above zero and up to an hour, such as 10s or 500ms",
};

/// Mount names go into request paths, where anything else could name another endpoint.
fn check_path(setting: &'static str, path: &str) -> Result<(), ConfigError> {
    let is_name = |part: &str| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let expected = "names of letters, digits, `-`, `_` and `.`, with `/` between them";
    path.split('/').all(is_name).then_some(()).ok_or(ConfigError::Invalid { setting, expected })
}

/// A token as a header value that `Debug` does not print.
pub(crate) fn token_header(token: &str) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_str(token.trim()).ok().filter(|value| !value.is_empty())?;
    header.set_sensitive(true);
    Some(header)
}

impl FromStr for VaultConfig {
    type Err = ConfigError;

    fn from_str(url: &str) -> Result<Self, ConfigError> {
        let uri: Uri = url.parse().map_err(|_| ConfigError::Url)?;
        let scheme = match uri.scheme_str() {
            Some("vault+https") => Scheme::HTTPS,
            Some("vault+http") => Scheme::HTTP,
            _ => return Err(ConfigError::Url),
        };
        let authority = uri.authority().ok_or(ConfigError::Url)?.clone();
        if authority.as_str().contains('@') {
            return Err(ConfigError::CredentialsInUrl);
        }
        // `Uri` silently drops a fragment, and a port that is out of range.
        let bad_port = authority.port().is_none() && authority.as_str() != authority.host();
        if authority.host().is_empty() || bad_port || uri.path() != "/" || url.contains('#') {
            return Err(ConfigError::Url);
        }

        let mut config = Self {
            scheme,
            authority,
            ca_file: None,
            namespace: None,
            transit: "transit".into(),
            kv: "secret".into(),
            approle_mount: "approle".into(),
            timeout: Duration::from_secs(10),
            credentials: None,
            allow_http: false,
        };
        let parameters = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        for (position, (name, value)) in (1..).zip(parameters) {
            config = match &*name {
                "ca_file" => config.ca_file(&*value),
                "namespace" => config.namespace(value),
                "transit" => config.transit(&value),
                "kv" => config.kv(&value),
                "approle_mount" => config.approle_mount(&value),
                "timeout" => {
                    let limit = value.parse::<SignedDuration>().and_then(Duration::try_from);
                    config.timeout(limit.map_err(|_| INVALID_TIMEOUT)?)
                }
                "allow_http" => config.allow_http(value.parse().map_err(|_| {
                    ConfigError::Invalid { setting: "allow_http", expected: "true or false" }
                })?),
                _ => return Err(ConfigError::UnknownParameter(position)),
            };
        }
        Ok(config)
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Token(_) => "<token>",
            Self::AppRole { .. } => "<AppRole>",
        })
    }
}
