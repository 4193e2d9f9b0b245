//! The adapters that the cargo features add.

use super::Adapter;
use std::sync::Arc;

pub(crate) fn all() -> Vec<Arc<dyn Adapter>> {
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
mod postgres {
    use crate::Error;
    use crate::adapter::{Adapter, Backend, async_trait};
    use shredlog_postgres::{Connector, OpenError};
    use std::path::PathBuf;
    use std::sync::Arc;

    #[derive(Debug)]
    pub(super) struct Postgres;

    fn explain(error: OpenError) -> Error {
        match error {
            OpenError::Backend(error) => error.into(),
            newer @ OpenError::NewerSchema { .. } => {
                crate::adapter::BackendError::damaged(newer).into()
            }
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
    use crate::Error;
    use crate::adapter::{Adapter, Backend, async_trait};
    use shredlog_objects::S3Objects;
    use std::path::PathBuf;
    use std::sync::Arc;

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
    use crate::Error;
    use crate::adapter::{Adapter, Backend, async_trait};
    use shredlog_vault::VaultConfig;
    use std::path::PathBuf;
    use std::sync::Arc;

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
