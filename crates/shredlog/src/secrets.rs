//! References that keep a secret out of the journal.
//!
//! A record that is sealed still never changes, and a password does. So store a [`SecretRef`], and
//! have [`Secrets`] give the value at the point of use.
//!
//! ```
//! use shredlog::secrets::{Files, SecretRef, Secrets};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # std::fs::write(folder.path().join("smtp"), "hunter2\n")?;
//! let secrets = Secrets::new().with("file", Files::in_folder(&folder));
//! let reference: SecretRef = "file:smtp".parse()?; // this goes into the event
//! assert_eq!(secrets.resolve(&reference).await?.expose(), b"hunter2");
//! # Ok(()) }
//! ```

use crate::Error;
use serde::{Deserialize, Serialize};
use shredlog_store::{BackendError, async_trait};
use std::collections::BTreeMap;
use std::fmt;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

pub use shredlog_keyring::{Resolver, Secret};

/// Names a secret as `SOURCE:NAME`, which is also how it is serialised.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SecretRef {
    source: String,
    name: String,
}

impl FromStr for SecretRef {
    type Err = Error;

    /// The error does not quote the text, which may be a secret that was given by mistake.
    fn from_str(text: &str) -> Result<Self, Error> {
        let stays_within = |name: &str| name.split('/').all(|it| !matches!(it, "" | "." | ".."));
        match text.split_once(':') {
            Some((source, name))
                if !source.is_empty() && stays_within(name) && !name.contains('\0') =>
            {
                Ok(Self { source: source.into(), name: name.into() })
            }
            _ => Err(Error::invalid(
                "a secret reference is SOURCE:NAME, as in env:SMTP, and its name is a relative path \
                 without `..`",
            )),
        }
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.source, self.name)
    }
}

impl TryFrom<String> for SecretRef {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<SecretRef> for String {
    fn from(reference: SecretRef) -> Self {
        reference.to_string()
    }
}

/// The sources that references may name. There is none until it is added.
#[derive(Clone, Debug, Default)]
pub struct Secrets(BTreeMap<String, Arc<dyn Resolver>>);

impl Secrets {
    /// No sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has `resolver` answer the references that start with `source`.
    pub fn with(mut self, source: &str, resolver: impl Resolver) -> Self {
        self.0.insert(source.into(), Arc::new(resolver));
        self
    }

    /// The secret's present value. Nothing is cached.
    pub async fn resolve(&self, reference: &SecretRef) -> Result<Secret, Error> {
        let SecretRef { source, name } = reference;
        let unknown = || Error::invalid(format!("no source of secrets is called {source:?}"));
        let value = self.0.get(source).ok_or_else(unknown)?.resolve(name).await?;
        value.ok_or_else(|| Error::NotFound(format!("the source {source:?} has no such secret")))
    }
}

/// Secrets in environment variables.
#[derive(Clone, Debug)]
pub struct Environment(String);

impl Environment {
    /// `NAME` is the variable `prefix` + `NAME`, so that a record cannot name just any variable.
    pub fn prefixed(prefix: impl Into<String>) -> Self {
        Self(prefix.into())
    }
}

#[async_trait]
impl Resolver for Environment {
    async fn resolve(&self, name: &str) -> Result<Option<Secret>, BackendError> {
        let value = std::env::var_os(format!("{}{name}", self.0));
        Ok(value.map(|value| Secret::new(value.into_encoded_bytes())))
    }
}

/// Secrets in the files of one folder, each less one final newline. A file has at most 1 MiB.
#[derive(Clone, Debug)]
pub struct Files(PathBuf);

impl Files {
    const MAX_LEN: usize = 1 << 20;

    /// `NAME` is a path within `folder`.
    pub fn in_folder(folder: impl AsRef<Path>) -> Self {
        Self(folder.as_ref().into())
    }

    fn read(path: &Path) -> std::io::Result<Secret> {
        let (file, mut value) = (std::fs::File::open(path)?, Vec::new());
        if file.take(Self::MAX_LEN as u64 + 1).read_to_end(&mut value)? > Self::MAX_LEN {
            return Err(std::io::Error::other("a secret is over the limit of 1 MiB"));
        }
        if value.pop_if(|last| *last == b'\n').is_some() {
            value.pop_if(|last| *last == b'\r');
        }
        Ok(Secret::new(value))
    }
}

#[async_trait]
impl Resolver for Files {
    async fn resolve(&self, name: &str) -> Result<Option<Secret>, BackendError> {
        match Self::read(&self.0.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| BackendError::of_file(&self.0, &error)),
        }
    }
}
