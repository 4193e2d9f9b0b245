//! From a key location to a ring and a register.

use crate::adapter::Backend;
use crate::builder::open_backend;
use crate::folder::{self, SlotKeys};
use crate::location::Location;
use crate::{Builder, Error};
use shredlog_envelope::random_bytes;
use shredlog_fence::KeyService;
use shredlog_keyring::{KeyFailure, Register, SecretKey};
use shredlog_rings::{SlotRing, StoreRegister, StoreSlots, wrapped_root};
use shredlog_tenancy::TenantId;
use std::sync::Arc;

impl Builder {
    pub(crate) async fn open_keys(
        &self,
        keys: &Location<'_>,
        root: Option<&Location<'_>>,
        create: bool,
    ) -> Result<KeyService, Error> {
        let empty = || {
            let cause = "the key location holds none. Check it; instances that share data must \
                         all reach the same keys";
            Error::WrongKeys(cause.into())
        };
        let service = match keys {
            Location::Path(path) => {
                let keys = folder::open_keys(path, self.is_exclusive, create).await?;
                let own_root = path.join(folder::ROOT_FILE);
                let own_root = Location::Path(&own_root);
                under_root(keys.ok_or_else(empty)?, root.unwrap_or(&own_root), create).await?
            }
            _ => match (open_backend(keys, create).await?.ok_or_else(empty)?, root) {
                (Backend::Keys(ring, register), None) => KeyService::new(ring, register),
                (Backend::Keys(..), Some(_)) => {
                    return Err(Error::invalid("a key service needs no root key; leave it out"));
                }
                (Backend::Objects(_), _) => {
                    return Err(Error::invalid(
                        "an object store keeps old versions, so it cannot hold keys",
                    ));
                }
                (Backend::Store(_), None) => {
                    return Err(Error::invalid("keys in a database need a root: a file, or Vault"));
                }
                (Backend::Store(store), Some(root)) => {
                    let register = Arc::new(StoreRegister::new(store.clone()));
                    let slots = Arc::new(StoreSlots::new(store));
                    under_root(SlotKeys { slots, register }, root, create).await?
                }
            },
        };
        let rings = self.rings.iter().cloned();
        Ok(rings.fold(service, |it, (name, ring)| it.with_ring(name, ring)).with_cache(self.cache))
    }
}

async fn under_root(
    keys: SlotKeys,
    root: &Location<'_>,
    create: bool,
) -> Result<KeyService, Error> {
    let root = open_root(root, &*keys.register, create).await?;
    Ok(KeyService::new(Arc::new(SlotRing::new(keys.slots, root)), keys.register))
}

async fn open_root(
    root: &Location<'_>,
    register: &dyn Register,
    create: bool,
) -> Result<SecretKey, Error> {
    if let Location::Path(file) = root {
        let absent = || Error::WrongKeys(format!("there is no root key at {}", file.display()));
        return folder::root_key(file, create)?.ok_or_else(absent);
    }
    let Some(Backend::Keys(ring, _)) = open_backend(root, false).await? else {
        return Err(Error::invalid("a root key is kept in a file or in a key service"));
    };
    let fresh_id = TenantId::from_bytes(random_bytes());
    let root = match create {
        true => wrapped_root::open_or_create(register, &*ring, fresh_id).await,
        false => wrapped_root::open(register, &*ring).await,
    };
    root.map_err(|failure| match failure {
        KeyFailure::Backend(error) => error.into(),
        other => Error::WrongKeys(format!("the root key does not open: {other}")),
    })
}
