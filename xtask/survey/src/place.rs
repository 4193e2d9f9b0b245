//! Where a story's data and keys are.

use crate::counting::Counting;
use crate::distance;
use crate::sheet::Sheet;
use anyhow::Result;
use shredlog::{Builder, Shredlog, Tenant};
use shredlog_postgres::PostgresStore;
use shredlog_redb::{Access, RedbStore};
use shredlog_store::Store;
use shredlog_test_servers::{Postgres, Site};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Backend {
    /// A folder, as it is opened by default.
    Shared,
    /// A folder that the library and the service open exclusively. Other commands never do.
    Exclusive,
    /// Postgres on loopback.
    Postgres,
    /// Postgres with 2 ms added to each round trip.
    Far,
}

pub(crate) struct Server {
    postgres: Postgres,
    port: u16,
}

impl Backend {
    pub(crate) fn start(self) -> Result<Option<Server>> {
        if matches!(self, Self::Shared | Self::Exclusive) {
            return Ok(None);
        }
        let postgres = Postgres::start()?;
        let port = match self {
            Self::Far => distance::relay(postgres.port(), Duration::from_millis(2))?,
            _ => postgres.port(),
        };
        Ok(Some(Server { postgres, port }))
    }
}

/// An empty place for data. The keys are always in a folder.
pub(crate) struct Place {
    pub(crate) is_exclusive: bool,
    url: Option<String>,
    folder: TempDir,
}

impl Place {
    pub(crate) fn new(backend: Backend, server: Option<&Server>) -> Result<Self> {
        let url = server.map(|Server { postgres, port }| {
            postgres.sql("DROP SCHEMA IF EXISTS shredlog CASCADE")?;
            anyhow::Ok(
                postgres.url().replace(&format!(":{}", postgres.port()), &format!(":{port}")),
            )
        });
        let (is_exclusive, folder) = (backend == Backend::Exclusive, TempDir::new()?);
        Ok(Self { is_exclusive, url: url.transpose()?, folder })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) async fn store(&self) -> Result<Arc<dyn Store>> {
        let access = if self.is_exclusive { Access::Exclusive } else { Access::Shared };
        Ok(match &self.url {
            Some(url) => Arc::new(PostgresStore::open_or_create(url).await?),
            None => Arc::new(RedbStore::open_or_create(self.path("data.redb"), access).await?),
        })
    }

    /// `sheet` counts its calls to the data.
    pub(crate) async fn builder(&self, sheet: &Sheet) -> Result<Builder> {
        let store = Counting { inner: self.store().await?, counts: sheet.counts.clone() };
        let builder = Shredlog::builder().exclusive(self.is_exclusive).store(Arc::new(store));
        let objects = self.url.as_ref().map_or(self.path("objects"), PathBuf::from);
        Ok(builder.keys(self.path("keys")).objects(objects).archive(self.path("archive")))
    }

    pub(crate) async fn open(&self, sheet: &Sheet) -> Result<(Shredlog, Tenant)> {
        let log = self.builder(sheet).await?.open_or_create().await?;
        Ok((log.clone(), log.tenant("default").await?))
    }

    pub(crate) fn site(&self) -> Result<Site> {
        let data = self.url.as_deref().unwrap_or("data");
        let variables = vec![("SHREDLOG_DATA".into(), data.into())];
        let site = Site::new("keys = 'keys'\nactor = 'survey'", variables)?;
        site.run("init").map(|_| site)
    }
}
