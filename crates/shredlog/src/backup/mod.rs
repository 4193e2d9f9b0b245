//! Exports of a tenant, as ciphertext, that restore into any backend.
//!
//! An export is one snapshot of the tenant's rows and feed, byte for byte, with the chunks of its
//! blobs. Neither making one nor restoring it takes a key, and erasure reaches it like any other copy.
//!
//! ```
//! use shredlog::testing::{MemoryStore, Sandbox};
//! use shredlog::{Expect, Scope};
//!
//! # #[tokio::main] async fn main() -> Result<(), shredlog::Error> {
//! let sandbox = Sandbox::new().await;
//! let orders = sandbox.tenant.raw_stream(&Scope::subject("ada")?, "orders");
//! orders.append(Expect::New, ["two pencils"]).await?;
//! let mut backup = Vec::new();
//! sandbox.log.export("default").await?.write_to(&mut backup).await?;
//!
//! let elsewhere = sandbox.keys.beside(&MemoryStore::new());
//! assert_eq!(elsewhere.restore(&backup[..], None).await?.records, 1);
//! elsewhere.open().await?.tenant("default").await?.verify().await?;
//! # Ok(()) }
//! ```

mod contents;
mod export;
mod file;
mod frames;
mod restore;

pub use contents::Contents;
pub use export::Export;
pub use file::NewFile;
pub use restore::Restore;

use crate::location::Location;
use crate::{Builder, Error, Shredlog, TenantName};
use std::io::SeekFrom;
use std::path::Path;
use tokio::io::{AsyncRead, AsyncSeek, AsyncSeekExt};

impl Shredlog {
    /// Takes a snapshot of a tenant to export, beside writers.
    pub async fn export(&self, tenant: &str) -> Result<Export, Error> {
        let now = self.tenant(tenant).await?.scopes.now();
        let (store, tenant) = (self.deployment.store(), TenantName::new(tenant)?);
        Export::begin(&**store, self.objects.clone(), &tenant, now).await
    }
}

impl Builder {
    /// Like [`Shredlog::export`], without opening the keys.
    pub async fn export(&self, tenant: &str) -> Result<Export, Error> {
        let (data, tenant) = (self.locate(&self.data, "data")?, TenantName::new(tenant)?);
        let store = self.required_store(&data).await?;
        let objects = self.objects_of(&data, &store, false).await?;
        Export::begin(&*store, objects, &tenant, self.settings.clock.now()).await
    }

    /// Restores an export under its own tenant's name, which must be `tenant` if that is given.
    ///
    /// The data's location must be new, or hold only other tenants of the same deployment. After a
    /// failure the tenant does not open, and the restore can be run again.
    pub async fn restore(
        &self,
        export: impl AsyncRead + Unpin,
        tenant: Option<&str>,
    ) -> Result<Contents, Error> {
        let (restore, data) = (self.admit(export, tenant).await?, self.locate(&self.data, "data")?);
        let store = self.create_store(&data).await?;
        let objects = self.objects_of(&data, &store, true).await?;
        restore.run(store, objects).await
    }

    /// Like [`restore`](Self::restore), but checks the whole export first, so that a damaged one
    /// leaves nothing behind.
    pub async fn check_and_restore(
        &self,
        mut export: impl AsyncRead + AsyncSeek + Unpin,
        tenant: Option<&str>,
    ) -> Result<Contents, Error> {
        let start = export.stream_position().await.map_err(Error::invalid)?;
        self.admit(&mut export, tenant).await?.check().await?;
        export.seek(SeekFrom::Start(start)).await.map_err(Error::invalid)?;
        self.restore(export, tenant).await
    }

    /// Makes the refusals that need only the export's start. It creates nothing.
    async fn admit<R: AsyncRead + Unpin>(
        &self,
        export: R,
        tenant: Option<&str>,
    ) -> Result<Restore<R>, Error> {
        let data = self.locate(&self.data, "data")?;
        self.check_keys_apart().await?;
        let restore = Restore::open(export).await?;
        let held = &restore.contents().tenant;
        if tenant.map(TenantName::new).transpose()?.is_some_and(|asked| asked != *held) {
            return Err(Error::invalid(format!(
                "the export holds the tenant {:?}, which cannot be restored under another name",
                held.as_str()
            )));
        }
        match (self.open_store(&data, false).await?, data) {
            (Some(store), _) => restore.check_fits(&*store).await?,
            (None, Location::Path(folder)) => check_empty(folder)?,
            (None, _) => {}
        }
        Ok(restore)
    }
}

/// What a new file system comes with, and hidden files, do not count.
fn check_empty(folder: &Path) -> Result<(), Error> {
    let mut names = folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
    match names.any(|name| name != "lost+found" && !name.as_encoded_bytes().starts_with(b".")) {
        true => Err(Error::Refused(format!(
            "the target is not empty: {} holds other files. Nothing was changed; restore into a new folder",
            folder.display()
        ))),
        false => Ok(()),
    }
}
