//! Key backups, rotation and moves.

mod backing_up;
mod moving;
mod reviving;
mod rotating;

use crate::support::*;
use shredlog::testing::{Faults, MemoryKeys, MemoryStore};
use shredlog::{Builder, Error, Shredlog, Tenant};
use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, SecretKey, Slots, WrappedKey, async_trait,
};
use shredlog_rings::{SlotRing, StoreRegister, StoreSlots};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// A key service in memory. As in Vault, it has no root, and a destroyed name can be made again.
#[derive(Debug, Default)]
struct Service(Mutex<HashMap<KeyName, SecretKey>>);

#[async_trait]
impl KeyRing for Service {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError> {
        let mut ring = self.0.lock().unwrap();
        let wrap = |(name, key): &(KeyName, SecretKey)| {
            Ok(WrappedKey::new(ring.entry(*name).or_insert_with(SecretKey::random).wrap(key, b"")))
        };
        Ok(keys.iter().map(wrap).collect())
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError> {
        let ring = self.0.lock().unwrap();
        let unwrap = |(name, wrapped): &(KeyName, WrappedKey)| {
            let key = ring.get(name).ok_or(KeyFailure::Missing)?;
            key.unwrap(wrapped.as_bytes(), b"").ok_or(KeyFailure::Mismatch)
        };
        Ok(keys.iter().map(unwrap).collect())
    }

    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError> {
        self.0.lock().unwrap().retain(|name, _| !names.contains(name));
        Ok(vec![Ok(Finality::Final); names.len()])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Slots that are overwritten, as in the key file.
    File,
    Stored,
    Service,
}

/// A key location in memory.
#[derive(Clone, Debug)]
struct Place {
    kind: Kind,
    keys: MemoryKeys,
    service: Arc<Service>,
}

impl Place {
    fn new(kind: Kind) -> Self {
        Self { kind, keys: MemoryKeys::default(), service: Arc::default() }
    }

    /// For the stored ring, each commit to its store is a step that can fail.
    fn slots(&self, faults: &Faults) -> Arc<dyn Slots> {
        match self.kind {
            Kind::Stored => {
                Arc::new(StoreSlots::new(faults.store(Arc::new(self.keys.register.clone()))))
            }
            _ => faults.slots(Arc::new(self.keys.slots.clone())),
        }
    }

    fn builder(&self, data: &MemoryStore, faults: &Faults) -> Builder {
        let roots = faults.roots(Arc::new(self.keys.roots.clone()));
        let ring = match self.kind {
            Kind::Service => faults.ring(self.service.clone()),
            _ => Arc::new(SlotRing::with_roots(self.slots(faults), roots)),
        };
        let register = Arc::new(StoreRegister::new(Arc::new(self.keys.register.clone())));
        let builder = Shredlog::builder().store(Arc::new(data.clone()));
        builder.ring_and_register(ring, faults.register(register))
    }

    fn beside(&self, data: &MemoryStore) -> Builder {
        self.builder(data, &Faults::new())
    }

    async fn open(&self, data: &MemoryStore, faults: &Faults) -> Result<(Shredlog, Tenant), Error> {
        let log = self.builder(data, faults).open().await?;
        let tenant = log.tenant("default").await?;
        Ok((log, tenant))
    }

    async fn tenant(&self, data: &MemoryStore) -> Result<Tenant, Error> {
        Ok(self.open(data, &Faults::new()).await?.1)
    }

    /// Whether the ring itself has a key of this person, whatever any fence says.
    async fn has_key_of(&self, tenant: &Tenant, name: &str) -> bool {
        self.live_keys().await.iter().any(|key| key.scope == tenant.pseudonym(&subject(name)))
    }

    async fn live_keys(&self) -> Vec<KeyName> {
        let mut names = Vec::from_iter(self.service.0.lock().unwrap().keys().copied());
        let (slots, mut from) = (self.slots(&Faults::new()), Some(Default::default()));
        while let Some(cursor) = from {
            let page = slots.list(cursor).await.unwrap();
            names.extend(page.slots.iter().filter_map(|(name, slot)| slot.key().and(Some(*name))));
            from = page.next;
        }
        names
    }
}

const EVE: &str = "eve@example.org";

/// Ada, Bob and Eve have each written their name. Eve is erased, after a backup if there can be one.
async fn three_people(kind: Kind) -> (MemoryStore, Place) {
    let (data, place) = (MemoryStore::new(), Place::new(kind));
    let log = place.beside(&data).open_or_create().await.unwrap();
    let tenant = log.tenant("default").await.unwrap();
    for name in [ADA, BOB, EVE] {
        tenant.write(name, name).await.unwrap();
    }
    if kind != Kind::Service {
        shredlog::testing::back_up_keys(&log).await.unwrap();
    }
    assert_eq!(tenant.forget(EVE).await.unwrap().unverified().is_final, kind == Kind::Service);
    (data, place)
}

async fn is_final(tenant: &Tenant, name: &str) -> bool {
    let receipt = tenant.receipts(&subject(name)).await.unwrap().pop().unwrap();
    receipt.verify(&tenant.public_key()).unwrap().is_final
}

/// Runs `first` until it has made `calls` calls under `faults`, then all of `second`, then the rest.
/// `None` if it makes fewer.
async fn interleaved<A, B>(
    faults: &Faults,
    calls: usize,
    first: impl Future<Output = A>,
    second: impl Future<Output = B>,
) -> Option<(A, B)> {
    let (mut first, start) = (std::pin::pin!(first), faults.calls().len());
    let ended = std::future::poll_fn(|context| match faults.calls().len() >= start + calls {
        true => std::task::Poll::Ready(false),
        false => first.as_mut().poll(context).map(|_| true),
    });
    if ended.await {
        return None;
    }
    let second = second.await;
    Some((first.await, second))
}
