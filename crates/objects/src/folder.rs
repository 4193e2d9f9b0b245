use shredlog_store::{BackendError, Bytes, ObjectName, Objects, async_trait};
use shredlog_tenancy::TenantId;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// Objects in a local folder, one file for each part.
#[derive(Clone, Debug)]
pub struct FolderObjects(PathBuf);

impl FolderObjects {
    /// The folder is made by the first write, for its owner alone.
    pub fn new(folder: impl AsRef<Path>) -> Self {
        Self(std::path::absolute(&folder).unwrap_or(folder.as_ref().into()))
    }

    /// Runs `work` on an object's folder, where it may wait for the disk.
    async fn with_folder<T: Send + 'static>(
        &self,
        ObjectName { tenant, id }: ObjectName,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        self.with_path(self.0.join(tenant.to_string()).join(id.to_string()), work).await
    }

    async fn with_path<T: Send + 'static>(
        &self,
        folder: PathBuf,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        let done = tokio::task::spawn_blocking(move || work(&folder)).await;
        done.map_err(BackendError::outcome_unknown)?
            .map_err(|io| BackendError::of_file(&self.0, &io))
    }
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[async_trait]
impl Objects for FolderObjects {
    async fn write(&self, object: ObjectName, part: u32, bytes: Bytes) -> Result<(), BackendError> {
        self.with_folder(object, move |folder| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = File::create(folder.join(part.to_string()))?;
            file.write_all(&bytes)?;
            file.sync_all()?;
            // The object's folder, the tenant's and the root may each be new, and another writer
            // that made them may not have synced yet.
            folder.ancestors().take(4).try_for_each(|folder| File::open(folder)?.sync_all())
        })
        .await
    }

    async fn read(&self, object: ObjectName, part: u32) -> Result<Option<Bytes>, BackendError> {
        let read = move |folder: &Path| unless_absent(fs::read(folder.join(part.to_string())));
        Ok(self.with_folder(object, read).await?.map(Bytes::from))
    }

    async fn delete(&self, object: ObjectName) -> Result<(), BackendError> {
        self.with_folder(object, remove).await
    }

    async fn clear(&self, tenant: TenantId) -> Result<(), BackendError> {
        self.with_path(self.0.join(tenant.to_string()), remove).await
    }
}

fn remove(folder: &Path) -> io::Result<()> {
    unless_absent(fs::remove_dir_all(folder))?;
    unless_absent(File::open(folder.with_file_name("")))?.map_or(Ok(()), |it| it.sync_all())
}
