//! Opening the file, and opening it again: redb refuses all work after an I/O error until then.

use crate::disk::Disk;
use crate::known::KnownRows;
use crate::redo::{self, RedoLog};
use crate::{Access, Options};
use redb::{
    Builder, CompactionError, CompactionMode, ConcurrencyMode, Database, DatabaseError,
    ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
};
use shredlog_store::{BackendError, BackendErrorKind};
use std::fmt;
use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Reading this much with no commit between shows that writing has paused.
const LONG_READ_LEN: usize = 4 << 20;
/// The free bytes that writing out redb's buffers could never need.
const AMPLE_ROOM: u64 = 256 << 20;
/// How long to wait for a process that is just closing the file.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
enum Handle {
    ReadOnly(Arc<ReadOnlyDatabase>),
    Writable(Arc<Writer>),
}

pub(crate) struct Writer {
    pub(crate) database: Database,
    pub(crate) log: RedoLog,
    /// `None` if other processes may write too.
    pub(crate) known: Option<Mutex<KnownRows>>,
}

pub(crate) struct DatabaseFile {
    path: PathBuf,
    access: Access,
    cache_len: usize,
    disk: Arc<dyn Disk>,
    handle: Mutex<Option<Handle>>,
    /// Held while the file is being opened, closed or written out, which can take long.
    opening: Mutex<()>,
    /// The bytes of the feed that were read since the last commit.
    pub(crate) read_len: AtomicUsize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl DatabaseFile {
    pub(crate) async fn open(
        path: PathBuf,
        Options { access, cache_len }: Options,
        create: bool,
        disk: Arc<dyn Disk>,
    ) -> Result<Arc<Self>, BackendError> {
        // The file is opened again later, perhaps after the working directory has changed. Links are
        // resolved, so that every name of the file leads to the same redo log.
        let path = path.canonicalize().or_else(|_| std::path::absolute(&path)).unwrap_or(path);
        let (handle, opening, read_len) = Default::default();
        let file = Arc::new(Self { path, access, cache_len, disk, handle, opening, read_len });
        file.off_thread(move |file| {
            if create && file.path.metadata().map_or(true, |existing| existing.len() == 0) {
                file.create().map_err(|error| file.fail(error))?;
            }
            file.readable().map(drop)
        })
        .await?;
        Ok(file)
    }

    pub(crate) fn access(&self) -> Access {
        self.access
    }

    /// Runs `work` where it may wait for locks and syncs.
    pub(crate) async fn off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, BackendError> + Send + 'static,
    ) -> Result<T, BackendError> {
        let file = self.clone();
        let task = tokio::task::spawn_blocking(move || file.guarded(|| work(&file)));
        task.await.map_err(BackendError::outcome_unknown)?
    }

    /// redb trusts its file, and can panic on a damaged one.
    pub(crate) fn guarded<T>(
        &self,
        work: impl FnOnce() -> Result<T, BackendError>,
    ) -> Result<T, BackendError> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(self.fail(redb::Error::Corrupted("its pages are malformed".into())))
        })
    }

    pub(crate) async fn begin_read(self: &Arc<Self>) -> Result<ReadTransaction, BackendError> {
        let open = lock(&self.handle).clone();
        let handle = match open {
            Some(handle) => handle,
            None => self.off_thread(Self::readable).await?,
        };
        let transaction = match handle {
            Handle::ReadOnly(database) => database.begin_read(),
            Handle::Writable(writer) => writer.database.begin_read(),
        };
        transaction.map_err(|error| self.fail(error))
    }

    /// While redb holds a commit in memory, each miss of its cache first searches all its buffers for
    /// room. So once reading takes over, it is made to write them out.
    pub(crate) async fn note_read(self: &Arc<Self>, len: usize) {
        if self.access == Access::Exclusive
            && let before = self.read_len.fetch_add(len, Relaxed)
            && (before..before + len).contains(&LONG_READ_LEN)
        {
            // The read is done, and the log still has every commit.
            _ = self.off_thread(Self::restart_log).await;
        }
    }

    /// Does nothing on a nearly full disk, since redb refuses reads too once a write has failed.
    pub(crate) fn restart_log(&self) -> Result<(), BackendError> {
        let space = rustix::fs::statvfs(&self.path);
        let has_room = space.is_ok_and(|it| it.f_bavail.saturating_mul(it.f_frsize) > AMPLE_ROOM);
        let _opening = lock(&self.opening);
        let handle = lock(&self.handle).clone().filter(|_| has_room);
        let Some(Handle::Writable(writer)) = handle else { return Ok(()) };
        RedoLog::restart(&writer.database).map_err(|error| self.fail(error))
    }

    pub(crate) fn writable(&self) -> Result<Arc<Writer>, BackendError> {
        let _opening = lock(&self.opening);
        if let Some(Handle::Writable(writer)) = &*lock(&self.handle) {
            return Ok(writer.clone());
        }
        self.open_writer(|how| self.disk.database(how, &self.path, false))
            .map_err(|error| self.fail(error))
    }

    fn open_writer(
        &self,
        open: impl Fn(&Builder) -> Result<Database, DatabaseError>,
    ) -> Result<Arc<Writer>, redb::Error> {
        let (database, log) =
            (self.patiently(open)?, RedoLog::beside(&self.path, self.disk.clone()));
        // Whoever made or copied the file may not have lived to sync its name.
        self.disk.sync_name(&self.path)?;
        log.settle(&database)?;
        let known = (self.access == Access::Exclusive).then(Mutex::default);
        let writer = Arc::new(Writer { database, log, known });
        *lock(&self.handle) = Some(Handle::Writable(writer.clone()));
        Ok(writer)
    }

    fn readable(&self) -> Result<Handle, BackendError> {
        if self.access == Access::Shared {
            let _opening = lock(&self.opening);
            if let Some(handle) = lock(&self.handle).clone() {
                return Ok(handle);
            }
            match self.patiently(|builder| builder.open_read_only(&self.path)) {
                Ok(database)
                    if !redo::is_pending(&database).map_err(|error| self.fail(error))? =>
                {
                    let handle = Handle::ReadOnly(database.into());
                    return Ok(lock(&self.handle).insert(handle).clone());
                }
                // The last writer crashed, and only a writer can recover the file.
                Ok(_) | Err(DatabaseError::RepairAborted) => {}
                Err(error) => return Err(self.fail(error)),
            }
        }
        self.writable().map(Handle::Writable)
    }

    /// redb cannot open a file whose making was cut short, so it gets its name once it is whole.
    fn create(&self) -> Result<(), redb::Error> {
        if !self.path.try_exists()? {
            let folder = self.path.parent().unwrap_or(&self.path);
            let new = tempfile::Builder::new().suffix(".new").tempfile_in(folder)?.into_temp_path();
            self.disk.database(&Builder::new(), &new, true)?.close()?;
            match self.disk.rename(new, &self.path) {
                Err(rival) if rival.kind() == ErrorKind::AlreadyExists => {}
                renamed => renamed?,
            }
        }
        self.open_writer(|how| self.disk.database(how, &self.path, true)).map(drop)
    }

    fn patiently<T>(
        &self,
        open: impl Fn(&Builder) -> Result<T, DatabaseError>,
    ) -> Result<T, DatabaseError> {
        let mut builder = Builder::new();
        builder.set_cache_size(self.cache_len).set_concurrency_mode(match self.access {
            Access::Shared => ConcurrencyMode::MultiWriter,
            Access::Exclusive => ConcurrencyMode::ExclusiveWriter,
        });
        let start = Instant::now();
        loop {
            match open(&builder) {
                Err(DatabaseError::DatabaseAlreadyOpen) if start.elapsed() < LOCK_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                result => return result,
            }
        }
    }

    /// Compacting needs the only handle, so calls that come meanwhile wait to open the file again.
    pub(crate) fn shrink(&self) -> Result<(), BackendError> {
        let busy = || {
            let path = self.path.display();
            BackendError::unavailable(format_args!("cannot shrink {path} while it is in use"))
        };
        let writer = self.writable()?;
        let _opening = lock(&self.opening);
        lock(&self.handle).take();
        let mut writer = Arc::try_unwrap(writer).map_err(|shared| {
            *lock(&self.handle) = Some(Handle::Writable(shared));
            busy()
        })?;
        let compacted = writer.database.compact(CompactionMode::Balanced);
        *lock(&self.handle) = Some(Handle::Writable(writer.into()));
        match compacted {
            Err(CompactionError::TransactionInProgress) => Err(busy()),
            compacted => compacted.map(drop).map_err(|error| self.fail(error)),
        }
    }

    pub(crate) fn close(&self) -> Result<(), BackendError> {
        let _opening = lock(&self.opening);
        let handle = lock(&self.handle).take();
        let Some(Handle::Writable(writer)) = handle else { return Ok(()) };
        let Some(Writer { database, log, .. }) = Arc::into_inner(writer) else { return Ok(()) };
        if self.access == Access::Exclusive {
            log.settle(&database).map_err(|error| self.fail(error))?;
        }
        database.close().map_err(|error| self.fail(error))
    }

    /// Describes `error`, and has the next call open the file again.
    pub(crate) fn fail(&self, error: impl Into<redb::Error>) -> BackendError {
        use BackendErrorKind::{Damaged, Unavailable};
        let broken = lock(&self.handle).take();
        drop(broken);
        let (kind, cause) = match error.into() {
            redb::Error::DatabaseAlreadyOpen => (
                Unavailable,
                "another process has it open, and one of the two wants it exclusively".into(),
            ),
            redb::Error::Io(io) => return BackendError::of_file(&self.path, &io),
            damage @ (redb::Error::Corrupted(_) | redb::Error::TableTypeMismatch(_)) => {
                (Damaged, format!("{damage}; restore it from a backup"))
            }
            other => (Unavailable, other.to_string()),
        };
        BackendError::new(kind, format_args!("cannot use {}: {cause}", self.path.display()))
    }
}

impl Drop for DatabaseFile {
    /// What a failure leaves in the log, the next opening settles.
    fn drop(&mut self) {
        _ = self.guarded(|| self.close());
    }
}

impl fmt::Debug for DatabaseFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DatabaseFile").field(&self.path).field(&self.access).finish()
    }
}
