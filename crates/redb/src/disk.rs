//! The calls that change files, apart so that a test can cut the power between any two.

use redb::backends::FileBackend;
use redb::{Builder, Database, DatabaseError, StorageBackend};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use tempfile::TempPath;

pub(crate) trait Disk: Send + Sync + 'static {
    /// With `create`, an empty file becomes a new database.
    fn database(
        &self,
        how: &Builder,
        path: &Path,
        create: bool,
    ) -> Result<Database, DatabaseError> {
        if create { how.create(path) } else { how.open(path) }
    }

    fn log(&self, path: &Path) -> io::Result<Box<dyn StorageBackend>> {
        Ok(Box::new(FileBackend::new(open_or_create(path)?)))
    }

    /// Fails if `to` exists.
    fn rename(&self, from: TempPath, to: &Path) -> io::Result<()> {
        Ok(from.persist_noclobber(to)?)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        std::fs::remove_file(path)
    }

    /// Makes the names in the folder of `path` durable.
    fn sync_name(&self, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
    }
}

pub(crate) struct RealDisk;

impl Disk for RealDisk {}

/// A file that is made is its owner's alone.
pub(crate) fn open_or_create(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
