#![doc = include_str!("../README.md")]

mod disk;
mod header;
#[cfg(test)]
mod power_cuts;
pub mod root;
mod root_users;
mod shared;
mod slot;
mod table;

use header::{Header, PAGE_LEN};
use shared::Shared;
use shredlog_keyring::{
    BackendError, Bytes, KeyName, Mark, Reseal, SealedKey, Slot, SlotPage, Slots, async_trait,
};
use shredlog_tenancy::TenantId;
use slot::{Content, SlotName};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use table::{Found, Table};

/// [`Slots`] in one file. Clones share the open file.
#[derive(Clone, Debug)]
pub struct KeyFile {
    path: Arc<Path>,
    file: Arc<Shared>,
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
                create_new(path, &Header::first_page())?;
            }
            Ok(Self { path: path.clone(), file: Shared::open(path)?.into() })
        })
        .await
    }

    async fn with_file<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> io::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        let file = self.file.clone();
        off_thread(self.path.clone(), move |_| work(&file)).await
    }
}

#[async_trait]
impl Slots for KeyFile {
    fn overwrites(&self) -> bool {
        true
    }

    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError> {
        let names: Vec<SlotName> = names.iter().map(KeyName::to_bytes).collect();
        self.with_file(move |file| {
            let found = file.lock_to_read()?.table.find_all(&names)?;
            Ok(found.iter().map(Found::key_slot).collect())
        })
        .await
    }

    async fn fill(
        &self,
        keys: &[(KeyName, SealedKey)],
        state: Bytes,
    ) -> Result<Option<Vec<Slot>>, BackendError> {
        let keys = keys.to_vec();
        let fill = |table: &mut Table<'_>, (name, fresh): (KeyName, SealedKey)| {
            let found = table.find(&name.to_bytes())?;
            let slot = found.key_slot().unwrap_or(Slot::Key(fresh));
            // An existing slot is written again, because a failed sync leaves its page clean in
            // the cache and unwritten on the disk.
            table.store(&found, &Content::Key(slot.clone()))?;
            Ok(slot)
        };
        self.with_file(move |file| {
            file.write_durably(|locked| {
                let is_expected = locked.header.state == state;
                let filled = keys.into_iter().map(|key| fill(&mut locked.table, key));
                is_expected.then(|| filled.collect()).transpose()
            })
        })
        .await
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        let names: Vec<SlotName> = names.iter().map(KeyName::to_bytes).collect();
        let destroyed = Content::Key(Slot::Destroyed);
        self.with_file(move |file| {
            file.write_durably(|locked| {
                locked.remove_draft()?;
                names.iter().try_for_each(|name| locked.table.replace(name, &destroyed))
            })
        })
        .await
    }

    /// It goes by offset, which a rewrite does not change for any slot.
    async fn list(&self, from: Bytes) -> Result<SlotPage, BackendError> {
        let at = from.first_chunk().map_or(PAGE_LEN as u64, |at| u64::from_be_bytes(*at));
        let run = self.with_file(move |file| file.lock_to_read()?.table.pages_from(at)).await?;
        let next = Bytes::copy_from_slice(&(at + run.len() as u64).to_be_bytes());
        let slots = run.as_chunks().0.iter().filter_map(slot::key_in).collect();
        Ok(SlotPage { slots, next: (!run.is_empty()).then_some(next) })
    }

    async fn reseal(&self, reseal: Reseal) -> Result<(), BackendError> {
        let change = move |run: &mut [u8]| {
            for bytes in run.as_chunks_mut().0 {
                if let Some((name, Slot::Key(old))) = slot::key_in(bytes)
                    && let Some(new) = reseal(&name, &old)
                {
                    *bytes = Content::Key(Slot::Key(new)).encode(&name.to_bytes());
                }
            }
        };
        self.with_file(move |file| file.lock_to_write()?.rewrite(change)).await
    }

    async fn clear(&self) -> Result<(), BackendError> {
        self.with_file(|file| file.lock_to_write()?.rewrite(|run| run.fill(0))).await
    }

    async fn state(&self) -> Result<Bytes, BackendError> {
        self.with_file(|file| Ok(file.lock_to_read()?.header.state)).await
    }

    async fn swap_state(&self, expected: Bytes, state: Bytes) -> Result<bool, BackendError> {
        self.with_file(move |file| {
            let mut locked = file.lock_to_write()?;
            let is_expected = locked.header.state == expected;
            is_expected.then(|| locked.set_state(state)).transpose().map(|_| is_expected)
        })
        .await
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        let name = slot::mark_name(tenant);
        self.with_file(move |file| Ok(file.lock_to_read()?.table.find(&name)?.mark())).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        let (name, mark) = (slot::mark_name(tenant), Content::Mark(mark));
        self.with_file(move |file| file.lock_to_write()?.table.replace(&name, &mark)).await
    }
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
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
