//! The files of a data folder and of a key folder.

use crate::Error;
use shredlog_keyring::{Register, SecretKey, Slots};
use shredlog_store::Objects;
use std::path::Path;
use std::sync::Arc;

/// The root key's file in a key folder, unless the root is kept elsewhere.
pub(crate) const ROOT_FILE: &str = "root.key";

/// The folder for the chunks of blobs in a data folder, unless they are kept elsewhere.
pub(crate) const OBJECTS_FOLDER: &str = "objects";

/// The two halves of a key location whose wrapping keys are encrypted under a root.
pub(crate) struct SlotKeys {
    pub(crate) slots: Arc<dyn Slots>,
    pub(crate) register: Arc<dyn Register>,
}

#[cfg(feature = "embedded")]
pub(crate) use embedded::{objects, open_data, open_keys, root_key};

#[cfg(feature = "embedded")]
mod embedded {
    use super::{Arc, Error, Objects, Path, SecretKey, SlotKeys};
    use shredlog_keyfile::KeyFile;
    use shredlog_redb::{Access, RedbStore};
    use shredlog_rings::StoreRegister;
    use shredlog_store::{BackendError, Store};
    use std::fs::{DirBuilder, File};
    use std::os::unix::fs::DirBuilderExt;

    const DATA_FILE: &str = "data.redb";
    const REGISTER_FILE: &str = "register.redb";
    const SLOT_FILE: &str = "keys.slots";

    fn cannot_use(path: &Path) -> impl Fn(std::io::Error) -> BackendError {
        move |error| BackendError::of_file(path, &error)
    }

    fn exists(path: &Path) -> Result<bool, Error> {
        Ok(path.try_exists().map_err(cannot_use(path))?)
    }

    async fn open_redb(
        folder: &Path,
        file: &str,
        exclusive: bool,
        create: bool,
    ) -> Result<Option<Arc<dyn Store>>, Error> {
        let access = if exclusive { Access::Exclusive } else { Access::Shared };
        let path = folder.join(file);
        if folder.is_file() {
            return Err(Error::invalid(format!("{} is a file, not a folder", folder.display())));
        }
        if create {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            let synced = made.and_then(|()| File::open(folder.join(".."))?.sync_all());
            synced.map_err(cannot_use(folder))?;
            return Ok(Some(Arc::new(RedbStore::open_or_create(path, access).await?)));
        }
        match exists(&path)? && path.metadata().is_ok_and(|file| file.len() > 0) {
            true => Ok(Some(Arc::new(RedbStore::open(path, access).await?))),
            false => Ok(None),
        }
    }

    pub(crate) async fn open_data(
        folder: &Path,
        exclusive: bool,
        create: bool,
    ) -> Result<Option<Arc<dyn Store>>, Error> {
        open_redb(folder, DATA_FILE, exclusive, create).await
    }

    pub(crate) async fn open_keys(
        folder: &Path,
        exclusive: bool,
        create: bool,
    ) -> Result<Option<SlotKeys>, Error> {
        let (store, path) =
            (open_redb(folder, REGISTER_FILE, exclusive, create), folder.join(SLOT_FILE));
        let Some(store) = store.await? else { return Ok(None) };
        let slots = match create {
            true => KeyFile::open_or_create(path).await?,
            false if exists(&path)? => KeyFile::open(path).await?,
            false => return Ok(None),
        };
        Ok(Some(SlotKeys { slots: Arc::new(slots), register: Arc::new(StoreRegister::new(store)) }))
    }

    pub(crate) fn objects(folder: &Path) -> Result<Arc<dyn Objects>, Error> {
        Ok(Arc::new(shredlog_objects::FolderObjects::new(folder)))
    }

    /// The root key in the file at `path`. `None` if there is no such file and none is to be made.
    pub(crate) fn root_key(path: &Path, create: bool) -> Result<Option<SecretKey>, Error> {
        Ok(match create {
            true => Some(shredlog_keyfile::root::read_or_create(path)?),
            false if matches!(path.try_exists(), Ok(false)) => None,
            false => Some(shredlog_keyfile::root::read(path)?),
        })
    }
}

#[cfg(not(feature = "embedded"))]
pub(crate) use absent::{objects, open as open_data, open as open_keys, root_key};

#[cfg(not(feature = "embedded"))]
mod absent {
    use super::{Arc, Error, Objects, Path, SecretKey};

    const CAUSE: &str = "a folder or a root key file needs the `embedded` feature";

    pub(crate) async fn open<T>(_: &Path, _: bool, _: bool) -> Result<Option<T>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn objects(_: &Path) -> Result<Arc<dyn Objects>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn root_key(_: &Path, _: bool) -> Result<Option<SecretKey>, Error> {
        Err(Error::invalid(CAUSE))
    }
}
