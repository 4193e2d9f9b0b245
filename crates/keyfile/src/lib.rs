#![doc = include_str!("../README.md")]

pub mod root;
mod slot;
mod table;

use shredlog_keyring::{BackendError, KeyName, Mark, SealedKey, Slot, Slots, async_trait};
use shredlog_tenancy::TenantId;
use slot::{Content, SlotName};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use table::{Locked, Table};

/// [`Slots`] in one file. Clones share the open file.
#[derive(Clone, Debug)]
pub struct KeyFile {
    path: Arc<Path>,
    table: Arc<Table>,
}

impl KeyFile {
    /// Opens the file at `path`, which must exist.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self, BackendError> {
        Self::open_with(path.into().into(), false).await
    }

    /// Opens the file at `path`, or makes it, readable by its owner alone. Its folder must exist.
    pub async fn open_or_create(path: impl Into<PathBuf>) -> Result<Self, BackendError> {
        Self::open_with(path.into().into(), true).await
    }

    async fn open_with(path: Arc<Path>, create: bool) -> Result<Self, BackendError> {
        off_thread(path, move |path| {
            if create {
                create_new(path, &table::header())?;
            }
            Ok(Self { path: path.clone(), table: Table::open(path)?.into() })
        })
        .await
    }

    async fn with_table<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Table) -> io::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        let table = self.table.clone();
        off_thread(self.path.clone(), move |_| work(&table)).await
    }
}

#[async_trait]
impl Slots for KeyFile {
    fn overwrites(&self) -> bool {
        true
    }

    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError> {
        let names: Vec<SlotName> = names.iter().map(KeyName::to_bytes).collect();
        self.with_table(move |table| {
            let mut table = table.lock_to_read()?;
            names.iter().map(|name| Ok(table.find(name)?.key_slot())).collect()
        })
        .await
    }

    async fn fill(&self, keys: &[(KeyName, SealedKey)]) -> Result<Vec<Slot>, BackendError> {
        let keys = keys.to_vec();
        let fill = |table: &mut Locked<'_>, (name, fresh): (KeyName, SealedKey)| {
            let found = table.find(&name.to_bytes())?;
            let slot = found.key_slot().unwrap_or(Slot::Key(fresh));
            // An existing slot is written again, because a failed sync leaves its page clean in
            // the cache and unwritten on the disk.
            table.store(&found, &Content::Key(slot.clone()))?;
            Ok(slot)
        };
        self.with_table(move |table| {
            table.write_durably(|table| keys.into_iter().map(|key| fill(table, key)).collect())
        })
        .await
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        let names: Vec<SlotName> = names.iter().map(KeyName::to_bytes).collect();
        let destroyed = Content::Key(Slot::Destroyed);
        self.with_table(move |table| {
            table.write_durably(|table| names.iter().try_for_each(|n| table.replace(n, &destroyed)))
        })
        .await
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        let name = slot::mark_name(tenant);
        self.with_table(move |table| Ok(table.lock_to_read()?.find(&name)?.mark())).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        let name = slot::mark_name(tenant);
        self.with_table(move |table| table.lock_to_write()?.replace(&name, &Content::Mark(mark)))
            .await
    }
}

async fn off_thread<T: Send + 'static>(
    path: Arc<Path>,
    work: impl FnOnce(&Arc<Path>) -> io::Result<T> + Send + 'static,
) -> Result<T, BackendError> {
    let task = tokio::task::spawn_blocking(move || {
        work(&path).map_err(|io| BackendError::of_file(&path, &io))
    });
    task.await.map_err(BackendError::outcome_unknown)?
}

/// Durably makes a file that only its owner can read, whole or not at all, unless it exists.
fn create_new(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    if !path.try_exists()? {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => return Err(lost.error),
            _ => {}
        }
    }
    File::open(folder)?.sync_all()
}
