//! Filling an empty key location from a key backup.

use super::files::unusable;
use super::open::{holds_none, ring_of_roots};
use super::{explain, not_under_a_root, open_each_tenant};
use crate::location::Location;
use crate::{Builder, Error, Shredlog, folder};
use shredlog_rings::SlotRing;
use shredlog_rings::backup::Header;
use shredlog_scopes::Deployment;
use std::fs::File;
use std::path::Path;

/// Keys that were restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct RestoredKeys {
    /// The wrapping keys that the backup held.
    pub keys: u64,
    /// Whether the data was there, so that the erasures in its ledger are carried out again already.
    /// Otherwise that happens when each tenant is first opened.
    #[serde(rename = "erased_again")]
    pub has_erased_again: bool,
}

impl Shredlog {
    /// States that the location which these keys were [restored](Builder::restore_keys) from is gone
    /// for good. Until then they are not rotated or moved, and replace none of its backups.
    pub async fn take_over_keys(&self) -> Result<(), Error> {
        self.slot_ring()?.take_over().await.map_err(explain)
    }
}

impl Builder {
    /// Fills the empty key location from a [key backup](crate::Shredlog::back_up_keys), which the
    /// [`root`](Self::root) must open. Keys that were made after the backup are lost.
    ///
    /// A key folder that held its own root gets it back. After a failure, call it again to resume.
    pub async fn restore_keys(self, backup: impl AsRef<Path>) -> Result<RestoredKeys, Error> {
        let (keys, root, path) =
            (self.locate(&self.keys, "keys")?, self.locate_root()?, backup.as_ref());
        let data = self.data.as_ref().map(|data| data.locate(&self.adapters)).transpose()?;
        self.check_keys_apart().await?;
        let mut file = File::open(path).map_err(unusable(path))?;
        let header = Header::read(&mut file).map_err(explain)?;
        let not_one = || Error::invalid(format!("{} is not a key backup", path.display()));
        let header = header.ok_or_else(not_one)?;

        let root_key = match (&root, &keys) {
            (Some(Location::Path(file)), _) => header.root_from(&*folder::root_file(file)?).await,
            (Some(service), _) => header.root_wrapped_by(&*ring_of_roots(service).await?).await,
            (None, Location::Opened(crate::adapter::Backend::Keys(ring, _))) => {
                header.root_from(&*ring.slots().ok_or_else(not_under_a_root)?.1).await
            }
            (None, Location::Path(keys)) if keys.join(folder::ROOT_FILE).exists() => {
                header.root_from(&*folder::roots_of(keys, None)?).await
            }
            (None, _) => {
                return Err(Error::invalid("a key backup holds no root key; give the saved one"));
            }
        };
        let root_key = root_key.map_err(explain)?;
        Header::verify(&mut file, &root_key).map_err(explain)?;
        let store = match &data {
            Some(data) => self.existing_store(data).await?,
            None => None,
        };
        if let Some(store) = &store
            && let Some(id) = Deployment::id_in(&**store).await?
            && !Header::has_tenant(&mut file, &root_key, id).map_err(explain)?
        {
            let cause = "the backup holds the keys of other data, and nothing was restored";
            return Err(Error::WrongKeys(cause.into()));
        }

        let is_wrapped = matches!(root, Some(Location::Url(..) | Location::Opened(_)));
        let keeps_own = header.had_own_root() && !is_wrapped && matches!(keys, Location::Path(_));
        let service = self.reach_keys(&keys, root.as_ref().filter(|_| !keeps_own), true).await?;
        let service = service.ok_or_else(holds_none)?;
        let ring = SlotRing::behind(&**service.main_ring()).ok_or_else(not_under_a_root)?;
        let restored = ring.restore(&**service.register(), &mut file, root_key, is_wrapped);
        let keys = restored.await.map_err(explain)?.keys;

        let (has_erased_again, service) = (store.is_some(), self.with_further_rings(service));
        if let Some(store) = store {
            let settings = self.settings.clone();
            open_each_tenant(&Deployment::open(store, service, settings).await?).await?;
        }
        Ok(RestoredKeys { keys, has_erased_again })
    }
}
