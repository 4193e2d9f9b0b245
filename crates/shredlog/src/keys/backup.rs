//! Taking a key backup, by itself or as part of a rotation.

use super::files::{Draft, root_copy};
use super::losses::{Losses, check_register, check_whole};
use super::{explain, open_each_tenant, rewrite_receipts};
use crate::location::real;
use crate::{Error, Shredlog};
use shredlog_keyring::Roots;
use shredlog_rings::SlotRing;
use shredlog_rings::backup::Verified;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

/// A key backup that was written, and read back whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct KeyBackup {
    /// The number of the root key that opens it.
    pub root: u32,
    /// The wrapping keys in it, those of the tenants themselves included.
    pub keys: u64,
}

impl KeyBackup {
    fn of(verified: &Verified) -> Self {
        Self { root: verified.root.into(), keys: verified.contents.keys }
    }
}

/// A rotation that has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Rotated {
    /// The backup under the new root.
    #[serde(flatten)]
    pub backup: KeyBackup,
    /// This root and all before it are retired.
    pub retired: u32,
}

impl Shredlog {
    /// Saves the current root key in `file`, which must lie outside the key folder and the data folder.
    pub async fn save_root(&self, file: impl AsRef<Path>) -> Result<(), Error> {
        let ring = self.slot_ring()?;
        ring.save_root(&*root_copy(file.as_ref(), &[&ring]).await?).await.map_err(explain)
    }

    /// Writes the ring and the register to `file`, encrypted under the root key, beside writers.
    ///
    /// The root is not in it. If that lies in the key folder, the backup is refused until it is saved
    /// elsewhere, as `root_out` does. From now on, erasing a key that the backup holds is not final
    /// until the root is [rotated](Self::rotate_root).
    pub async fn back_up_keys(
        &self,
        file: impl AsRef<Path>,
        root_out: Option<&Path>,
    ) -> Result<KeyBackup, Error> {
        let ring = self.slot_ring()?;
        let (mut draft, copy) = prepare(&ring, file.as_ref(), root_out).await?;
        if draft.replaces_original {
            check_whole(&self.deployment, Losses::default()).await?;
        }
        let verified = self.write_backup(&ring, &mut draft.file, copy.as_deref()).await?;
        draft.keep().await.map(|()| KeyBackup::of(&verified))
    }

    /// Encrypts every key under a new root, writes a `backup` under it, and destroys the old root.
    /// Earlier backups then open nothing, and earlier erasures are final.
    ///
    /// Other processes go on working. After a failure, call it again to resume. A root that lies in
    /// the key folder needs `root_out`; if that file holds the old root, the new one replaces it.
    pub async fn rotate_root(
        &self,
        backup: impl AsRef<Path>,
        root_out: Option<&Path>,
    ) -> Result<Rotated, Error> {
        self.rotate_root_with(backup, root_out, Losses::default()).await
    }

    /// Like [`rotate_root`](Self::rotate_root), which is refused while the data lacks a tenant or the
    /// keys lack a key, but goes on without what is `lost`.
    pub async fn rotate_root_with(
        &self,
        backup: impl AsRef<Path>,
        root_out: Option<&Path>,
        lost: Losses,
    ) -> Result<Rotated, Error> {
        let ring = self.slot_ring()?;
        let (mut draft, copy) = prepare(&ring, backup.as_ref(), root_out).await?;
        let state = ring.state().await?;
        if ring.needs_saving()
            && copy.is_none()
            && !(state.retiring.is_some() && state.root.is_saved)
        {
            let cause = "the new root key would exist only in the key folder, and no backup would \
                         open without it; name a file to save it in";
            return Err(Error::Refused(cause.into()));
        }
        ring.check_may_retire(copy.as_deref().as_slice()).await.map_err(explain)?;
        self.begin_rotation(&ring, lost).await?;
        let verified = self.write_backup(&ring, &mut draft.file, copy.as_deref()).await?;
        draft.keep().await?;
        self.end_rotation(&ring, &verified, copy.as_deref()).await
    }

    pub(crate) async fn begin_rotation(&self, ring: &SlotRing, lost: Losses) -> Result<(), Error> {
        check_whole(&self.deployment, lost).await?;
        match lost.keys {
            true => open_each_tenant(&self.deployment).await?,
            false => check_register(&self.deployment).await?,
        }
        ring.begin_rotation(self.deployment.keys().now()).await.map_err(explain)
    }

    pub(crate) async fn write_backup(
        &self,
        ring: &SlotRing,
        file: &mut (impl Read + Write + Seek + Send),
        root_copy: Option<&dyn Roots>,
    ) -> Result<Verified, Error> {
        // No backup may hold a key that an earlier restore brought back.
        open_each_tenant(&self.deployment).await?;
        if let Some(copy) = root_copy {
            ring.save_root(copy).await.map_err(explain)?;
        }
        let keys = self.deployment.keys();
        ring.back_up(&**keys.register(), file, keys.now()).await.map_err(explain)
    }

    pub(crate) async fn end_rotation(
        &self,
        ring: &SlotRing,
        backup: &Verified,
        root_copy: Option<&dyn Roots>,
    ) -> Result<Rotated, Error> {
        let retired = ring.end_rotation(backup, root_copy).await.map_err(explain)?;
        rewrite_receipts(&self.deployment).await?;
        Ok(Rotated { backup: KeyBackup::of(backup), retired })
    }
}

/// Finds both files usable before anything is changed.
async fn prepare(
    ring: &SlotRing,
    backup: &Path,
    root_out: Option<&Path>,
) -> Result<(Draft, Option<Arc<dyn Roots>>), Error> {
    let copy = match root_out {
        Some(file) if real(file)? == real(backup)? => {
            return Err(Error::invalid("the backup and the root key need a file each"));
        }
        Some(file) => Some(root_copy(file, &[ring]).await?),
        None => None,
    };
    Ok((Draft::begin(backup, &ring.state().await?)?, copy))
}
