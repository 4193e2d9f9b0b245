//! Opening folders, with redb and the key file.

use super::{DATA_FILE, ROOT_FILE, SLOT_FILE, SlotKeys};
use crate::Error;
use crate::location::real;
use shredlog_keyfile::KeyFile;
use shredlog_keyfile::root::RootFile;
use shredlog_keyring::{Roots, SecretKey, async_trait};
use shredlog_redb::{Access, Options, RedbStore};
use shredlog_rings::StoreRegister;
use shredlog_store::{BackendError, BackendErrorKind, Objects, Store};
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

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
    let (store, path) = (open_redb(folder, REGISTER_FILE, options, create), folder.join(SLOT_FILE));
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
