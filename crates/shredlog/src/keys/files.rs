//! The files that a backup writes: where they may go, and what they may replace.

use super::explain;
use crate::{Error, folder};
use shredlog_keyring::{BackendError, Roots};
use shredlog_rings::backup::Header;
use shredlog_rings::{RingState, SlotRing};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(super) fn unusable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            BackendError::of_file(path, &error).into()
        }
        _ => Error::invalid(format!("cannot use {}: {error}", path.display())),
    }
}

/// Where `path` leads, if that is in a folder that exists, apart from the keys and the data.
fn apart(path: &Path, what: &str) -> Result<PathBuf, Error> {
    let real = folder::outside(path, what)?;
    real.parent().map(Path::read_dir).transpose().map_err(unusable(path))?;
    match real.metadata() {
        Ok(found) if !found.is_file() => {
            Err(Error::invalid(format!("{} is not a regular file", path.display())))
        }
        _ => Ok(real),
    }
}

/// A file for a copy of a root. It is new, or holds only roots that these rings still have.
pub(super) async fn root_copy(path: &Path, rings: &[&SlotRing]) -> Result<Arc<dyn Roots>, Error> {
    let file = apart(path, "a saved root key")?;
    let taken = || {
        let path = path.display();
        Error::Refused(format!("{path} holds something else than this root key; name a new file"))
    };
    let copy = folder::root_file(&file)?;
    let mut unknown = folder::root_numbers(&file).await?.ok_or_else(taken)?;
    for ring in rings {
        let known = ring.state().await?.roots_in(&*copy).await?;
        unknown.retain(|number| !known.contains(number));
    }
    if unknown.is_empty() { Ok(copy) } else { Err(taken()) }
}

/// A backup that is being written beside its path, which it takes once it is whole.
pub(super) struct Draft {
    pub(super) file: File,
    draft: PathBuf,
    path: PathBuf,
    /// It replaces a backup of the location that these keys were restored from, which may be a
    /// later one than they came from.
    pub(super) replaces_original: bool,
    is_kept: bool,
}

impl Draft {
    /// Only an earlier backup of the same ring, or of one that it took over from, is ever replaced.
    pub(super) fn begin(given: &Path, ring: &RingState) -> Result<Self, Error> {
        let path = apart(given, "a key backup")?;
        let mut replaces_original = false;
        if path.metadata().is_ok_and(|found| found.len() > 0) {
            let header = Header::read(&mut File::open(&path).map_err(unusable(given))?);
            let header = header.map_err(explain)?;
            replaces_original = header.as_ref().is_some_and(|header| header.is_of_original(ring));
            if replaces_original && ring.is_copy() {
                return Err(explain(shredlog_rings::Error::IsCopy));
            }
            if !replaces_original && !header.is_some_and(|header| header.is_of(ring)) {
                return Err(Error::Refused(format!(
                    "{} holds something else than a backup of these keys; name a new file",
                    given.display()
                )));
            }
        }
        // Its name is fixed, so that what a killed run left is replaced by the next.
        let draft = path.with_added_extension("shredlog-new");
        let open = || {
            let mut options = File::options();
            let file = options.read(true).write(true).create(true).mode(0o600).open(&draft)?;
            match file.try_lock() {
                Ok(()) if file.metadata()?.ino() == draft.metadata()?.ino() => {}
                Err(TryLockError::Error(error)) => return Err(error),
                _ => return Err(io::Error::other("another backup is being written there")),
            }
            file.set_len(0).map(|()| file)
        };
        Ok(Self {
            file: open().map_err(unusable(given))?,
            draft,
            path,
            replaces_original,
            is_kept: false,
        })
    }

    pub(super) async fn keep(mut self) -> Result<(), Error> {
        let keep = move || {
            let mut rename = || {
                self.file.sync_all()?;
                std::fs::rename(&self.draft, &self.path)?;
                self.is_kept = true;
                File::open(self.path.with_file_name("."))?.sync_all()
            };
            rename().map_err(unusable(&self.path))
        };
        tokio::task::spawn_blocking(keep).await.map_err(BackendError::outcome_unknown)?
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_kept {
            _ = std::fs::remove_file(&self.draft);
        }
    }
}
