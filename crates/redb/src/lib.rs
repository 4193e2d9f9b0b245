#![doc = include_str!("../README.md")]

mod commit;
mod disk;
mod file;
mod known;
mod options;
#[cfg(test)]
mod power;
mod redo;
mod view;

pub use options::{Access, Options};

use disk::RealDisk;
use file::DatabaseFile;
use redb::TableDefinition;
use shredlog_store::{BackendError, Batch, Capabilities, Outcome, Reach, Store, View, async_trait};
use shredlog_tenancy::TenantName;
use std::path::PathBuf;
use std::sync::Arc;
use view::{RedbView, Source};

/// A [`Store`] in one redb file. Clones share the open file.
#[derive(Clone, Debug)]
pub struct RedbStore(Arc<DatabaseFile>);

impl RedbStore {
    /// Opens the file at `path`, which must exist.
    pub async fn open(
        path: impl Into<PathBuf>,
        options: impl Into<Options>,
    ) -> Result<Self, BackendError> {
        DatabaseFile::open(path.into(), options.into(), false, Arc::new(RealDisk)).await.map(Self)
    }

    /// Opens the file at `path`, or makes it, readable by its owner alone. Its folder must exist.
    pub async fn open_or_create(
        path: impl Into<PathBuf>,
        options: impl Into<Options>,
    ) -> Result<Self, BackendError> {
        DatabaseFile::open(path.into(), options.into(), true, Arc::new(RealDisk)).await.map(Self)
    }
}

#[async_trait]
impl Store for RedbStore {
    fn capabilities(&self) -> Capabilities {
        let reach = match self.0.access() {
            Access::Shared => Reach::Machine,
            Access::Exclusive => Reach::Process,
        };
        Capabilities { max_key_len: 1024, max_value_len: 4 << 20, max_commit_len: 64 << 20, reach }
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        Arc::new(RedbView::new(self.0.clone(), Tables::of(tenant.as_str()), Source::Latest))
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        let source = Source::Snapshot(Box::new(self.0.begin_read().await?));
        Ok(Arc::new(RedbView::new(self.0.clone(), Tables::of(tenant.as_str()), source)))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        let tenant = tenant.clone();
        self.0.off_thread(move |file| commit::commit(file, &tenant, &batch)).await
    }

    async fn shrink(&self) -> Result<(), BackendError> {
        self.0.off_thread(DatabaseFile::shrink).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.0.off_thread(DatabaseFile::close).await
    }
}

/// The names of one tenant's two tables.
#[derive(Debug)]
struct Tables {
    rows: String,
    feed: String,
}

impl Tables {
    fn of(tenant: &str) -> Self {
        Self { rows: format!("{tenant}/rows"), feed: format!("{tenant}/feed") }
    }

    fn rows(&self) -> TableDefinition<'_, &'static [u8], &'static [u8]> {
        TableDefinition::new(&self.rows)
    }

    fn feed(&self) -> TableDefinition<'_, u64, &'static [u8]> {
        TableDefinition::new(&self.feed)
    }
}
