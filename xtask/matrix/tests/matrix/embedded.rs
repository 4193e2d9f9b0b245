//! The adapters that need no server.

use shredlog_conformance::{Backend, BoxError, Fixture, async_trait};
use shredlog_keyfile::KeyFile;
use shredlog_keyring::Slots;
use shredlog_objects::FolderObjects;
use shredlog_redb::{Access, RedbStore};
use shredlog_store::{Objects, Store};
use shredlog_testkit::{Faults, MemorySlots, MemoryStore};
use std::sync::Arc;
use tempfile::TempDir;

pub(crate) fn memory_store() -> Backend<dyn Store> {
    Backend::new(|| async { Ok(InMemory(MemoryStore::new(), Faults::new())) })
}

pub(crate) fn memory_slots() -> Backend<dyn Slots> {
    Backend::new(|| async { Ok(SlotsInMemory(MemorySlots::new())) })
}

pub(crate) fn redb(access: Access) -> Backend<dyn Store> {
    Backend::new(move || async move { Ok(Redb(TempDir::new()?, access)) })
}

pub(crate) fn key_file() -> Backend<dyn Slots> {
    Backend::new(|| async { Ok(Folder(TempDir::new()?)) })
}

pub(crate) fn folder() -> Backend<dyn Objects> {
    Backend::new(|| async { Ok(Folder(TempDir::new()?)) })
}

struct InMemory(MemoryStore, Faults);

#[async_trait]
impl Fixture<dyn Store> for InMemory {
    async fn open(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(self.1.store(Arc::new(self.0.clone())))
    }

    async fn set_down(&self, down: bool) -> Result<(), BoxError> {
        self.1.set_down(down);
        Ok(())
    }
}

struct SlotsInMemory(MemorySlots);

#[async_trait]
impl Fixture<dyn Slots> for SlotsInMemory {
    async fn open(&self) -> Result<Arc<dyn Slots>, BoxError> {
        Ok(Arc::new(self.0.clone()))
    }
}

struct Redb(TempDir, Access);

#[async_trait]
impl Fixture<dyn Store> for Redb {
    async fn open(&self) -> Result<Arc<dyn Store>, BoxError> {
        Ok(Arc::new(RedbStore::open_or_create(self.0.path().join("data.redb"), self.1).await?))
    }

    async fn open_second(&self, first: &Arc<dyn Store>) -> Result<Arc<dyn Store>, BoxError> {
        if self.1 == Access::Exclusive { Ok(first.clone()) } else { self.open().await }
    }
}

struct Folder(TempDir);

#[async_trait]
impl Fixture<dyn Slots> for Folder {
    async fn open(&self) -> Result<Arc<dyn Slots>, BoxError> {
        Ok(Arc::new(KeyFile::open_or_create(self.0.path().join("keys.slots")).await?))
    }
}

#[async_trait]
impl Fixture<dyn Objects> for Folder {
    async fn open(&self) -> Result<Arc<dyn Objects>, BoxError> {
        Ok(Arc::new(FolderObjects::new(self.0.path().join("objects"))))
    }
}
