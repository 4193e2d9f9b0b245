//! From a key location to a ring and a register.

use super::explain;
use crate::adapter::Backend;
use crate::folder::{self, SlotKeys};
use crate::location::Location;
use crate::open::open_backend;
use crate::{Builder, Error};
use shredlog_fence::KeyService;
use shredlog_keyring::{KeyRing, Register, Roots};
use shredlog_rings::{Phase, SlotRing, StoreRegister, StoreSlots, WrappedRoots};
use std::sync::Arc;

pub(super) fn holds_none() -> Error {
    let cause = "the key location holds none. Check it; instances that share data must all reach \
                 the same keys";
    Error::WrongKeys(cause.into())
}

impl Builder {
    pub(crate) async fn open_keys(
        &self,
        keys: &Location<'_>,
        root: Option<&Location<'_>>,
        create: bool,
    ) -> Result<KeyService, Error> {
        let service = self.reach_keys(keys, root, create).await?.ok_or_else(holds_none)?;
        if let Some(ring) = SlotRing::behind(&**service.main_ring()) {
            if create {
                ring.set_up(None, service.now()).await.map_err(explain)?;
            }
            match ring.state().await?.phase {
                Phase::Open | Phase::Leaving => ring.check_root().await.map_err(explain)?,
                // The register says where they went.
                Phase::Retiring | Phase::Left if !create => {}
                closed => return Err(explain(shredlog_rings::Error::Closed(closed))),
            }
        }
        Ok(self.with_further_rings(service))
    }

    pub(super) fn with_further_rings(&self, service: KeyService) -> KeyService {
        self.rings.iter().cloned().fold(service, |it, (name, ring)| it.with_ring(name, ring))
    }

    /// The location's own ring and register, whatever state they are in. It asks for no root yet.
    pub(super) async fn reach_keys(
        &self,
        keys: &Location<'_>,
        root: Option<&Location<'_>>,
        create: bool,
    ) -> Result<Option<KeyService>, Error> {
        if let Some(Location::Path(file)) = root {
            let own = if let Location::Path(folder) = keys { Some(*folder) } else { None };
            folder::check_root_apart(file, own).map_err(|error| match error {
                // For keys that exist, it is the wrong root.
                Error::Invalid(cause) if !create => Error::WrongKeys(cause),
                error => error,
            })?;
        }
        let (SlotKeys { slots, register }, roots) = match (keys, root) {
            (Location::Path(path), root) => {
                let opened: Option<SlotKeys> =
                    folder::open_keys(path, self.is_exclusive, create).await?;
                let Some(opened) = opened else { return Ok(None) };
                let roots = match root {
                    None => folder::roots_of(path, None)?,
                    Some(Location::Path(file)) => folder::roots_of(path, Some(file))?,
                    Some(root) => open_roots(root, &opened.register).await?,
                };
                (opened, roots)
            }
            _ => match (open_backend(keys, create).await?, root) {
                (None, _) => return Ok(None),
                (Some(Backend::Keys(ring, register)), None) => {
                    return Ok(Some(self.service(ring, register)));
                }
                (Some(Backend::Keys(..)), Some(_)) => {
                    return Err(Error::invalid("a key service needs no root key; leave it out"));
                }
                (Some(Backend::Objects(_)), _) => {
                    return Err(Error::invalid(
                        "an object store keeps old versions, so it cannot hold keys",
                    ));
                }
                (Some(Backend::Store(_)), None) => {
                    return Err(Error::invalid("keys in a database need a root: a file, or Vault"));
                }
                (Some(Backend::Store(store)), Some(root)) => {
                    let register: Arc<dyn Register> = Arc::new(StoreRegister::new(store.clone()));
                    let roots = open_roots(root, &register).await?;
                    (SlotKeys { slots: Arc::new(StoreSlots::new(store)), register }, roots)
                }
            },
        };
        Ok(Some(self.service(Arc::new(SlotRing::with_roots(slots, roots)), register)))
    }

    fn service(&self, ring: Arc<dyn KeyRing>, register: Arc<dyn Register>) -> KeyService {
        let service = KeyService::new(ring, register);
        service.with_cache(self.cache).with_clock(self.settings.clock.clone())
    }
}

async fn open_roots(
    root: &Location<'_>,
    register: &Arc<dyn Register>,
) -> Result<Arc<dyn Roots>, Error> {
    match root {
        Location::Path(file) => folder::root_file(file),
        _ => Ok(Arc::new(WrappedRoots::new(register.clone(), ring_of_roots(root).await?))),
    }
}

pub(super) async fn ring_of_roots(root: &Location<'_>) -> Result<Arc<dyn KeyRing>, Error> {
    match open_backend(root, false).await? {
        Some(Backend::Keys(ring, _)) => Ok(ring),
        _ => Err(Error::invalid("a root key is kept in a file or in a key service")),
    }
}
