//! Sharing the file between threads and processes, and replacing it under them.

use crate::disk::Disk;
use crate::header::{Header, PAGE_LEN};
use crate::table::Table;
use shredlog_keyring::Bytes;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Debug)]
pub(crate) struct Shared {
    path: PathBuf,
    /// Where a rewrite is made.
    draft: PathBuf,
    pub(crate) disk: Disk,
    /// The file lock belongs to the handle, so threads take turns with it.
    open: Mutex<Open>,
}

#[derive(Debug)]
struct Open {
    file: Arc<File>,
    /// The turn of the header that is known to be durable.
    settled: Option<u64>,
}

/// Lets go of a file's lock when it is dropped.
struct FileLock(Arc<File>);

impl Drop for FileLock {
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

fn open_file(path: &Path) -> io::Result<Arc<File>> {
    OpenOptions::new().read(true).write(true).open(path).map(Arc::new)
}

impl Shared {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        // A rewrite must replace the file, and not a link to it.
        let path = path.canonicalize()?;
        let open = Mutex::new(Open { file: open_file(&path)?, settled: None });
        let shared =
            Self { draft: path.with_added_extension("new"), path, disk: Disk::default(), open };
        shared.lock_to_read().map(drop)?;
        Ok(shared)
    }

    pub(crate) fn lock_to_read(&self) -> io::Result<Locked<'_>> {
        self.lock(File::lock_shared)
    }

    pub(crate) fn lock_to_write(&self) -> io::Result<Locked<'_>> {
        self.lock(File::lock)
    }

    /// Runs `write` under the lock, and syncs after letting go of it.
    pub(crate) fn write_durably<T>(
        &self,
        write: impl FnOnce(&mut Locked<'_>) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut locked = self.lock_to_write()?;
        locked.settle()?;
        // Linux reports a failed write to one sync on each handle that was open then. On a shared
        // handle another thread's sync could take the error, and this one would succeed.
        let own = open_file(&self.path)?;
        let written = write(&mut locked)?;
        drop(locked);
        self.disk.sync(&own).map(|()| written)
    }

    fn lock(&self, lock_file: fn(&File) -> io::Result<()>) -> io::Result<Locked<'_>> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            lock_file(&open.file)?;
            let (lock, header) = (FileLock(open.file.clone()), Header::read(&open.file)?);
            let (held, named) = (open.file.metadata()?, self.path.metadata()?);
            if (held.dev(), held.ino()) == (named.dev(), named.ino()) {
                let table = Table::new(&self.disk, open.file.clone(), held.len())?;
                return Ok(Locked { table, header, shared: self, _lock: lock, open });
            }
            // Keys made or destroyed in a file that no longer has this name would be so in vain.
            let file = open_file(&self.path)?;
            lock_file(&file)?;
            let _lock = FileLock(file.clone());
            if !Header::read(&file)?.succeeds(&header) {
                return Err(io::Error::other(
                    "the file was replaced while it was open; open it again",
                ));
            }
            *open = Open { file, settled: None };
        }
    }
}

/// The file, locked against other threads and processes.
pub(crate) struct Locked<'a> {
    pub(crate) table: Table<'a>,
    pub(crate) header: Header,
    shared: &'a Shared,
    // Dropped before the next thread has its turn.
    _lock: FileLock,
    open: MutexGuard<'a, Open>,
}

impl Locked<'_> {
    /// Whoever wrote the header, or renamed the file, may have been killed before it synced.
    fn settle(&mut self) -> io::Result<()> {
        if self.open.settled != Some(self.header.turn) {
            self.shared.disk.sync(&self.open.file)?;
            self.shared.disk.sync_folder_of(&self.shared.path)?;
            self.open.settled = Some(self.header.turn);
        }
        Ok(())
    }

    pub(crate) fn set_state(&mut self, state: Bytes) -> io::Result<()> {
        self.settle()?;
        self.header.next(state).store(&self.shared.disk, &self.open.file)
    }

    /// Removes what a rewrite left when it was killed, which holds copies of the keys.
    pub(crate) fn remove_draft(&self) -> io::Result<()> {
        self.shared.disk.remove(&self.shared.draft)
    }

    /// Replaces the file by one of the same shape, in which `change` has edited each page. A live
    /// key is never written over, so no torn write can lose one.
    pub(crate) fn rewrite(self, change: impl Fn(&mut [u8])) -> io::Result<()> {
        let Shared { path, draft, disk, .. } = self.shared;
        self.remove_draft()?;
        let new = disk.create(draft)?;
        // Others wait at the new file too, until its name is durable.
        new.lock()?;
        let (old, own) = (self.open.file.metadata()?, new.metadata()?);
        let fill = || {
            // An administrator's rotation must not lock the owner out.
            if old.uid() != own.uid() {
                std::os::unix::fs::fchown(&new, Some(old.uid()), Some(old.gid()))?;
            }
            disk.set_len(&new, old.len())?;
            disk.write(&new, 0, &self.header.next(self.header.state.clone()).page())?;
            let mut at = PAGE_LEN as u64;
            while let run @ [_, ..] = &mut self.table.pages_from(at)?[..] {
                change(run);
                if run.iter().any(|byte| *byte != 0) {
                    disk.write(&new, at, run)?;
                }
                at += run.len() as u64;
            }
            disk.sync(&new)
        };
        fill().inspect_err(|_| _ = self.remove_draft())?;
        disk.rename(draft, path)?;
        disk.sync_folder_of(path)
    }
}
