//! An instance in memory, for an application's own tests. Its keys go with the process.
//!
//! ```
//! use shredlog::testing::Sandbox;
//! use shredlog::{ErrorKind, Expect, Scope};
//! use std::time::Duration;
//!
//! # #[tokio::main] async fn main() -> Result<(), shredlog::Error> {
//! let sandbox = Sandbox::new().await;
//! let orders = sandbox.tenant.raw_stream(&Scope::subject("ada")?, "orders");
//! orders.append(Expect::New, ["two pencils"]).await?;
//!
//! sandbox.clock.advance(Duration::from_secs(3600)); // past the key cache's age
//! sandbox.key_faults.set_down(true);
//! assert_eq!(orders.read().to_vec().await.unwrap_err().kind(), ErrorKind::Backend);
//! # Ok(()) }
//! ```

use crate::{Builder, Error, Shredlog, Tenant};
use shredlog_rings::{SlotRing, StoreRegister};
use std::io::Cursor;
use std::sync::Arc;

pub use shredlog_testkit::{
    Fault, Faults, ManualClock, MemoryRoots, MemorySlots, MemoryStore, Pause,
};

/// An open instance, with its clock and its backends at hand.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sandbox {
    /// The instance.
    pub log: Shredlog,
    /// Its tenant `default`.
    pub tenant: Tenant,
    /// Moves only when told to.
    pub clock: Arc<ManualClock>,
    /// Fails, pauses and counts the calls to the store.
    pub data_faults: Faults,
    /// The same for the ring and the register.
    pub key_faults: Faults,
    /// The data.
    pub data: MemoryStore,
    /// The keys.
    pub keys: MemoryKeys,
}

/// A key location in memory. Clones share it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemoryKeys {
    /// The ring's wrapping keys.
    pub slots: MemorySlots,
    /// The register's rows.
    pub register: MemoryStore,
    /// The root keys.
    pub roots: MemoryRoots,
}

impl MemoryKeys {
    /// An independent copy, as a backup would be.
    pub fn copy(&self) -> Self {
        Self { slots: self.slots.copy(), register: self.register.copy(), roots: self.roots.copy() }
    }

    /// A builder for these keys beside `data`, with no faults and the system's clock.
    pub fn beside(&self, data: &MemoryStore) -> Builder {
        self.builder(&Faults::new()).store(Arc::new(data.clone()))
    }

    /// A builder for these keys, whose every call is subject to `faults`. It has no data yet.
    pub fn builder(&self, faults: &Faults) -> Builder {
        let ring = SlotRing::with_roots(Arc::new(self.slots.clone()), Arc::new(self.roots.clone()));
        let register = StoreRegister::new(Arc::new(self.register.clone()));
        let (ring, register) = (faults.ring(Arc::new(ring)), faults.register(Arc::new(register)));
        Shredlog::builder().ring_and_register(ring, register)
    }
}

/// [`Shredlog::back_up_keys`] without files. It returns the backup's bytes.
pub async fn back_up_keys(log: &Shredlog) -> Result<Vec<u8>, Error> {
    let mut backup = Cursor::new(Vec::new());
    log.write_backup(&log.slot_ring()?, &mut backup, None).await?;
    Ok(backup.into_inner())
}

/// [`Shredlog::rotate_root`] without files. It returns the new backup's bytes.
pub async fn rotate_root(log: &Shredlog) -> Result<Vec<u8>, Error> {
    let (ring, mut backup) = (log.slot_ring()?, Cursor::new(Vec::new()));
    log.begin_rotation(&ring, Default::default()).await?;
    let verified = log.write_backup(&ring, &mut backup, None).await?;
    log.end_rotation(&ring, &verified, None).await?;
    Ok(backup.into_inner())
}

impl Sandbox {
    /// An empty instance.
    pub async fn new() -> Self {
        Self::over(MemoryStore::new(), MemoryKeys::default()).await
    }

    /// An instance over this data and these keys, such as copies of another sandbox's.
    ///
    /// # Panics
    /// If they do not open together.
    pub async fn over(data: MemoryStore, keys: MemoryKeys) -> Self {
        Self::open(data, keys, Arc::default(), Faults::new(), Faults::new()).await
    }

    /// Another instance on the same backends and clock, as a second process would be. It has its
    /// own caches and faults.
    pub async fn reopen(&self) -> Self {
        let Self { data, keys, clock, .. } = self.clone();
        Self::open(data, keys, clock, Faults::new(), Faults::new()).await
    }

    /// The default tenant of another instance on the same backends and clock, with further settings.
    pub async fn configured(&self, configure: impl FnOnce(Builder) -> Builder) -> Tenant {
        let builder = configure(self.keys.beside(&self.data).clock(self.clock.clone()));
        let log = builder.open().await.expect("the sandbox opens");
        log.tenant("default").await.expect("the sandbox's tenant opens")
    }

    /// Like [`reopen`](Self::reopen), with one set of faults over the data and the keys, so that it
    /// can crash at any step.
    pub async fn reopen_with(&self, faults: &Faults) -> Self {
        let Self { data, keys, clock, .. } = self.clone();
        Self::open(data, keys, clock, faults.clone(), faults.clone()).await
    }

    async fn open(
        data: MemoryStore,
        keys: MemoryKeys,
        clock: Arc<ManualClock>,
        data_faults: Faults,
        key_faults: Faults,
    ) -> Self {
        let builder = keys.builder(&key_faults).store(data_faults.store(Arc::new(data.clone())));
        let log = builder.clock(clock.clone()).open_or_create().await.expect("the sandbox opens");
        let tenant = log.tenant("default").await.expect("the sandbox's tenant opens");
        Self { log, tenant, clock, data_faults, key_faults, data, keys }
    }
}
