//! Backends that are named by a URL, and the interfaces that they implement.

pub(crate) mod built_in;

use crate::Error;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

pub use shredlog_keyring::{KeyRing, Register};
pub use shredlog_store::{BackendError, BackendErrorKind, Objects, Store, async_trait};

/// Opens the backends of some URL schemes. Give one to [`Builder::adapter`](crate::Builder::adapter).
///
/// No error may hold a password or a token.
#[async_trait]
pub trait Adapter: Debug + Send + Sync + 'static {
    /// Whether it serves URLs of this scheme, which is in lower case.
    fn serves(&self, scheme: &str) -> bool;

    /// Opens the backend at `url`. If there is none yet, it is made only with `create`, and the
    /// answer is otherwise `None`.
    async fn open(&self, url: &str, create: bool) -> Result<Option<Backend>, Error>;

    /// Names the database behind `url`, by whichever URL it is reached. Keys are refused in the
    /// data's database, since its backups would hold both.
    ///
    /// Two URLs can spell one database, so by default all of an adapter's count as one.
    async fn database(&self, _url: &str) -> Result<String, Error> {
        Ok(String::new())
    }

    /// The file or folder that `url` names on this machine, or `None` for a server. The keys and the
    /// data are refused in each other's folders.
    fn local_path(&self, url: &str) -> Option<PathBuf>;

    /// `url` as it may be written into a file.
    fn without_secrets(&self, url: &str) -> Result<String, Error>;
}

/// What a URL leads to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Backend {
    /// It can hold data, or keys under a root key.
    Store(Arc<dyn Store>),
    /// It can hold keys, or wrap a root key.
    Keys(Arc<dyn KeyRing>, Arc<dyn Register>),
    /// It can hold the chunks of blobs.
    Objects(Arc<dyn Objects>),
}

// All that it takes to implement the interfaces, and to configure the built-in backends in code.
#[cfg(feature = "postgres")]
pub use shredlog_postgres;
#[cfg(feature = "vault")]
pub use shredlog_vault;
pub use {shredlog_keyring, shredlog_store};
