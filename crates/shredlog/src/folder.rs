//! The files of a data folder and of a key folder.

use crate::Error;
use crate::location::real;
use shredlog_keyring::{Register, Roots, Slots};
use shredlog_store::Objects;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The root key's file in a key folder, unless the root is kept elsewhere.
pub(crate) const ROOT_FILE: &str = "root.key";

/// The folder for the chunks of blobs in a data folder, unless they are kept elsewhere.
pub(crate) const OBJECTS_FOLDER: &str = "objects";

const DATA_FILE: &str = "data.redb";
const SLOT_FILE: &str = "keys.slots";

/// Whether `folder` is a data folder or a key folder.
fn is_in_use(folder: &Path) -> bool {
    [DATA_FILE, SLOT_FILE].iter().any(|file| folder.join(file).exists())
}

/// Refuses a root file in another key folder than `own`, since each would retire the other's root.
pub(crate) fn check_root_apart(file: &Path, own: Option<&Path>) -> Result<(), Error> {
    let (file, own) = (real(file)?, own.map(real).transpose()?);
    match file.ancestors().find(|folder| folder.join(SLOT_FILE).exists()) {
        Some(folder) if Some(folder) != own.as_deref() => Err(Error::invalid(format!(
            "the root key lies in another key folder, {}; give each key location a root file of its own",
            folder.display()
        ))),
        _ => Ok(()),
    }
}

/// Where `path` leads, if that is outside every key folder and data folder.
pub(crate) fn outside(path: &Path, what: &str) -> Result<PathBuf, Error> {
    let real = real(path)?;
    match real.ancestors().skip(1).any(is_in_use) {
        true => Err(Error::invalid(format!(
            "{what} must be kept apart, outside the key folder and the data folder"
        ))),
        false => Ok(real),
    }
}

/// The two halves of a key location whose wrapping keys are encrypted under a root.
pub(crate) struct SlotKeys {
    pub(crate) slots: Arc<dyn Slots>,
    pub(crate) register: Arc<dyn Register>,
}

#[cfg(feature = "embedded")]
pub(crate) use embedded::{objects, open_data, open_keys, root_file, root_numbers, roots_of};

#[cfg(feature = "embedded")]
mod embedded {
    use super::{Arc, DATA_FILE, Error, Objects, Path, ROOT_FILE, Roots, SLOT_FILE, SlotKeys};
    use crate::location::real;
    use shredlog_keyfile::KeyFile;
    use shredlog_keyfile::root::RootFile;
    use shredlog_keyring::{SecretKey, async_trait};
    use shredlog_redb::{Access, Options, RedbStore};
    use shredlog_rings::StoreRegister;
    use shredlog_store::{BackendError, BackendErrorKind, Store};
    use std::fs::{DirBuilder, File};
    use std::os::unix::fs::DirBuilderExt;

    const REGISTER_FILE: &str = "register.redb";

    fn cannot_use(path: &Path) -> impl Fn(std::io::Error) -> BackendError {
        move |error| BackendError::of_file(path, &error)
    }

    fn exists(path: &Path) -> Result<bool, Error> {
        Ok(path.try_exists().map_err(cannot_use(path))?)
    }

    fn options(exclusive: bool) -> Options {
        if exclusive { Access::Exclusive } else { Access::Shared }.into()
    }

    async fn open_redb(
        folder: &Path,
        file: &str,
        options: Options,
        create: bool,
    ) -> Result<Option<Arc<dyn Store>>, Error> {
        let path = folder.join(file);
        if folder.is_file() {
            return Err(Error::invalid(format!("{} is a file, not a folder", folder.display())));
        }
        if create {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            let synced = made.and_then(|()| File::open(folder.join(".."))?.sync_all());
            synced.map_err(cannot_use(folder))?;
            return Ok(Some(Arc::new(RedbStore::open_or_create(path, options).await?)));
        }
        match exists(&path)? && path.metadata().is_ok_and(|file| file.len() > 0) {
            true => Ok(Some(Arc::new(RedbStore::open(path, options).await?))),
            false => Ok(None),
        }
    }

    pub(crate) async fn open_data(
        folder: &Path,
        exclusive: bool,
        create: bool,
    ) -> Result<Option<Arc<dyn Store>>, Error> {
        open_redb(folder, DATA_FILE, options(exclusive), create).await
    }

    pub(crate) async fn open_keys(
        folder: &Path,
        exclusive: bool,
        create: bool,
    ) -> Result<Option<SlotKeys>, Error> {
        // What is read from it often, the cache of keys has.
        let options = options(exclusive).cache_len(4 << 20);
        let (store, path) =
            (open_redb(folder, REGISTER_FILE, options, create), folder.join(SLOT_FILE));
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

    pub(crate) fn root_file(path: &Path) -> Result<Arc<dyn Roots>, Error> {
        Ok(Arc::new(RootFile::new(path)))
    }

    /// The numbers of the roots in a file. `None` if it is another kind of file.
    pub(crate) async fn root_numbers(path: &Path) -> Result<Option<Vec<u32>>, Error> {
        match RootFile::new(path).numbers().await {
            Err(error) if error.kind() == BackendErrorKind::Damaged => Ok(None),
            numbers => Ok(Some(numbers?)),
        }
    }

    /// A key folder's roots: those in the `given` file, or its own.
    pub(crate) fn roots_of(folder: &Path, given: Option<&Path>) -> Result<Arc<dyn Roots>, Error> {
        let own = real(&folder.join(ROOT_FILE))?;
        let file = given.map_or(Ok(own.clone()), real)?;
        Ok(Arc::new(FolderRoots {
            is_inside: file.starts_with(real(folder)?),
            own: (file != own && exists(&own)?).then(|| RootFile::new(own)),
            file: RootFile::new(file),
        }))
    }

    #[derive(Debug)]
    struct FolderRoots {
        file: RootFile,
        is_inside: bool,
        /// The folder's own file, if `file` is a saved copy. An old root must survive in neither.
        own: Option<RootFile>,
    }

    #[async_trait]
    impl Roots for FolderRoots {
        fn lie_with_the_keys(&self) -> bool {
            self.is_inside
        }

        async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError> {
            self.file.get(number).await
        }

        async fn add(&self, number: u32, root: SecretKey) -> Result<SecretKey, BackendError> {
            let Some(own) = &self.own else { return self.file.add(number, root).await };
            let root = own.add(number, self.file.get(number).await?.unwrap_or(root)).await?;
            match self.file.add(number, root.clone()).await?.expose() == root.expose() {
                true => Ok(root),
                false => Err(BackendError::refused(
                    "the given root file and the key folder's own disagree; leave the given one out",
                )),
            }
        }

        async fn retire(&self, number: u32) -> Result<(), BackendError> {
            for file in self.own.iter().chain([&self.file]) {
                file.retire(number).await?;
            }
            Ok(())
        }

        async fn note_user(&self, number: u32, ring: [u8; 16]) -> Result<(), BackendError> {
            if self.is_inside { Ok(()) } else { self.file.note_user(number, ring).await }
        }

        async fn check_only_user(&self, number: u32, ids: &[[u8; 16]]) -> Result<(), BackendError> {
            self.file.check_only_user(number, ids).await
        }
    }
}

#[cfg(not(feature = "embedded"))]
pub(crate) use absent::{
    objects, open as open_data, open as open_keys, root_file, root_numbers, roots_of,
};

#[cfg(not(feature = "embedded"))]
mod absent {
    use super::{Arc, Error, Objects, Path, Roots};

    const CAUSE: &str = "a folder or a root key file needs the `embedded` feature";

    pub(crate) async fn open<T>(_: &Path, _: bool, _: bool) -> Result<Option<T>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn objects(_: &Path) -> Result<Arc<dyn Objects>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn root_file(_: &Path) -> Result<Arc<dyn Roots>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) async fn root_numbers(_: &Path) -> Result<Option<Vec<u32>>, Error> {
        Err(Error::invalid(CAUSE))
    }

    pub(crate) fn roots_of(folder: &Path, _: Option<&Path>) -> Result<Arc<dyn Roots>, Error> {
        root_file(folder)
    }
}
