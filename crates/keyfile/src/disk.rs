//! Every change that the key file makes to the disk, so that a test can cut the power after each.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

#[cfg_attr(not(test), expect(dead_code, reason = "only the test reads them"))]
pub(crate) enum Change<'a> {
    Create(&'a Path, &'a File),
    Write(&'a File, u64, &'a [u8]),
    SetLen(&'a File, u64),
    Sync(&'a File),
    Rename(&'a Path),
    Remove(&'a Path),
    SyncFolder,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Disk {
    #[cfg(test)]
    pub(crate) history: crate::power_cuts::History,
}

impl Disk {
    fn did(&self, _change: Change<'_>) {
        #[cfg(test)]
        self.history.note(_change);
    }

    /// Makes a file that only its owner can read.
    pub(crate) fn create(&self, path: &Path) -> io::Result<File> {
        let file =
            OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path);
        file.inspect(|file| self.did(Change::Create(path, file)))
    }

    pub(crate) fn write(&self, file: &File, at: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, at).map(|()| self.did(Change::Write(file, at, bytes)))
    }

    pub(crate) fn set_len(&self, file: &File, len: u64) -> io::Result<()> {
        file.set_len(len).map(|()| self.did(Change::SetLen(file, len)))
    }

    pub(crate) fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_data().map(|()| self.did(Change::Sync(file)))
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        std::fs::rename(from, to).map(|()| self.did(Change::Rename(from)))
    }

    /// Durably removes a file, if it is there.
    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        match std::fs::remove_file(path) {
            Err(absent) if absent.kind() == ErrorKind::NotFound => Ok(()),
            removed => {
                removed.map(|()| self.did(Change::Remove(path)))?;
                self.sync_folder_of(path)
            }
        }
    }

    pub(crate) fn sync_folder_of(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
        File::open(folder)?.sync_all().map(|()| self.did(Change::SyncFolder))
    }
}
