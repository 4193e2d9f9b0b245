//! Backends that are named by a URL, and the interfaces that they implement.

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

pub(crate) fn built_in() -> Vec<Arc<dyn Adapter>> {
    vec![
        #[cfg(feature = "postgres")]
        Arc::new(postgres::Postgres),
        #[cfg(feature = "s3")]
        Arc::new(s3::S3),
        #[cfg(feature = "vault")]
        Arc::new(vault::Vault),
    ]
}

#[cfg(feature = "postgres")]
pub use shredlog_postgres;
#[cfg(feature = "vault")]
pub use shredlog_vault;

#[cfg(feature = "postgres")]
mod postgres {
    use super::{Adapter, Arc, Backend, Error, PathBuf, async_trait};
    use shredlog_postgres::{Connector, OpenError};

    #[derive(Debug)]
    pub(super) struct Postgres;

    fn explain(error: OpenError) -> Error {
        match error {
            OpenError::Backend(error) => error.into(),
            newer @ OpenError::NewerSchema { .. } => super::BackendError::damaged(newer).into(),
            other => Error::invalid(other),
        }
    }

    #[async_trait]
    impl Adapter for Postgres {
        fn serves(&self, scheme: &str) -> bool {
            matches!(scheme, "postgres" | "postgresql")
        }

        fn local_path(&self, _url: &str) -> Option<PathBuf> {
            None
        }

        async fn open(&self, url: &str, create: bool) -> Result<Option<Backend>, Error> {
            let connector = Connector::from_url(url).map_err(explain)?;
            match if create { connector.open_or_create().await } else { connector.open().await } {
                Ok(store) => Ok(Some(Backend::Store(Arc::new(store)))),
                Err(OpenError::NoStore { .. }) => Ok(None),
                Err(error) => Err(explain(error)),
            }
        }

        async fn database(&self, url: &str) -> Result<String, Error> {
            Ok(Connector::from_url(url).map_err(explain)?.database_id().await?.to_string())
        }

        fn without_secrets(&self, url: &str) -> Result<String, Error> {
            shredlog_postgres::without_password(url).map_err(explain)
        }
    }
}

#[cfg(feature = "s3")]
mod s3 {
    use super::{Adapter, Arc, Backend, Error, PathBuf, async_trait};
    use shredlog_objects::S3Objects;

    #[derive(Debug)]
    pub(super) struct S3;

    #[async_trait]
    impl Adapter for S3 {
        fn serves(&self, scheme: &str) -> bool {
            scheme == "s3"
        }

        fn local_path(&self, _url: &str) -> Option<PathBuf> {
            None
        }

        async fn open(&self, url: &str, _create: bool) -> Result<Option<Backend>, Error> {
            let objects = S3Objects::from_url(url).map_err(Error::invalid)?;
            Ok(Some(Backend::Objects(Arc::new(objects))))
        }

        /// A valid URL holds no credentials.
        fn without_secrets(&self, url: &str) -> Result<String, Error> {
            S3Objects::from_url(url).map(|_| url.to_owned()).map_err(Error::invalid)
        }
    }
}

#[cfg(feature = "vault")]
mod vault {
    use super::{Adapter, Arc, Backend, Error, PathBuf, async_trait};
    use shredlog_vault::VaultConfig;

    #[derive(Debug)]
    pub(super) struct Vault;

    #[async_trait]
    impl Adapter for Vault {
        fn serves(&self, scheme: &str) -> bool {
            matches!(scheme, "vault+http" | "vault+https")
        }

        fn local_path(&self, _url: &str) -> Option<PathBuf> {
            None
        }

        async fn open(&self, url: &str, _create: bool) -> Result<Option<Backend>, Error> {
            let config = url.parse().and_then(VaultConfig::with_env);
            let vault = config.and_then(shredlog_vault::Vault::new).map_err(Error::invalid)?;
            Ok(Some(Backend::Keys(Arc::new(vault.ring()), Arc::new(vault.register()))))
        }

        /// A valid URL holds no credentials.
        fn without_secrets(&self, url: &str) -> Result<String, Error> {
            url.parse::<VaultConfig>().map(|_| url.to_owned()).map_err(Error::invalid)
        }
    }
}
