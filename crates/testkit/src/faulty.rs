//! Backends whose every call passes through [`Faults`].

use crate::Faults;
use shredlog_keyring::{
    Entry, Finality, KeyFailure, KeyName, KeyRing, Mark, Register, Reseal, Roots, SealedKey,
    SecretKey, Slot, SlotPage, Slots, Swap, WrappedKey,
};
use shredlog_store::{
    BackendError, Batch, Bytes, Capabilities, Direction, FeedEntry, Key, KeyRange, Limit, Outcome,
    Row, Store, View, async_trait,
};
use shredlog_tenancy::{ScopeId, TenantId, TenantName};
use std::ops::Range;
use std::sync::Arc;

#[derive(Debug)]
struct Faulty<T: ?Sized> {
    inner: Arc<T>,
    faults: Faults,
}

impl Faults {
    /// Subjects a store to these faults.
    pub fn store(&self, store: Arc<dyn Store>) -> Arc<dyn Store> {
        self.wrapping(store)
    }

    /// Subjects a ring to these faults.
    pub fn ring(&self, ring: Arc<dyn KeyRing>) -> Arc<dyn KeyRing> {
        self.wrapping(ring)
    }

    /// Subjects a register to these faults.
    pub fn register(&self, register: Arc<dyn Register>) -> Arc<dyn Register> {
        self.wrapping(register)
    }

    /// Subjects slots to these faults.
    pub fn slots(&self, slots: Arc<dyn Slots>) -> Arc<dyn Slots> {
        self.wrapping(slots)
    }

    /// Subjects root keys to these faults.
    pub fn roots(&self, roots: Arc<dyn Roots>) -> Arc<dyn Roots> {
        self.wrapping(roots)
    }

    fn wrapping<T: ?Sized>(&self, inner: Arc<T>) -> Arc<Faulty<T>> {
        Arc::new(Faulty { inner, faults: self.clone() })
    }
}

#[async_trait]
impl Store for Faulty<dyn Store> {
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        self.faults.wrapping(self.inner.latest(tenant))
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        let view = self.faults.around("snapshot", self.inner.snapshot(tenant)).await?;
        Ok(self.faults.wrapping(view))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        self.faults.around("commit", self.inner.commit(tenant, batch)).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.inner.close().await
    }
}

#[async_trait]
impl View for Faulty<dyn View> {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        self.faults.around("get", self.inner.get(keys)).await
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        self.faults.around("scan", self.inner.scan(range, direction, limit)).await
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        self.faults.around("feed", self.inner.feed(positions, direction, limit)).await
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        self.faults.around("feed_len", self.inner.feed_len()).await
    }
}

#[async_trait]
impl KeyRing for Faulty<dyn KeyRing> {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError> {
        self.faults.around("wrap", self.inner.wrap(keys)).await
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError> {
        self.faults.around("unwrap", self.inner.unwrap(keys)).await
    }

    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError> {
        self.faults.around("destroy", self.inner.destroy(names)).await
    }

    async fn outlasting(&self, names: &[KeyName]) -> Result<Vec<(KeyName, u32)>, BackendError> {
        self.faults.around("outlasting", self.inner.outlasting(names)).await
    }

    async fn retired_root(&self) -> Result<u32, BackendError> {
        self.faults.around("retired_root", self.inner.retired_root()).await
    }

    fn slots(&self) -> Option<(Arc<dyn Slots>, Arc<dyn Roots>)> {
        let (slots, roots) = self.inner.slots()?;
        Some((self.faults.slots(slots), self.faults.roots(roots)))
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        self.faults.around("applied", self.inner.applied(tenant)).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.faults.around("set_applied", self.inner.set_applied(tenant, mark)).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.inner.close().await
    }
}

#[async_trait]
impl Register for Faulty<dyn Register> {
    async fn read(
        &self,
        tenant: TenantId,
        scopes: &[ScopeId],
    ) -> Result<Vec<Option<Entry>>, BackendError> {
        self.faults.around("read", self.inner.read(tenant, scopes)).await
    }

    async fn list(
        &self,
        tenant: TenantId,
        after: Option<ScopeId>,
    ) -> Result<Vec<ScopeId>, BackendError> {
        self.faults.around("list", self.inner.list(tenant, after)).await
    }

    async fn swap(&self, tenant: TenantId, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError> {
        self.faults.around("swap", self.inner.swap(tenant, swaps)).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.inner.close().await
    }
}

#[async_trait]
impl Slots for Faulty<dyn Slots> {
    fn overwrites(&self) -> bool {
        self.inner.overwrites()
    }

    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError> {
        self.faults.around("read_slots", self.inner.read(names)).await
    }

    async fn fill(
        &self,
        keys: &[(KeyName, SealedKey)],
        state: Bytes,
    ) -> Result<Option<Vec<Slot>>, BackendError> {
        self.faults.around("fill", self.inner.fill(keys, state)).await
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        self.faults.around("destroy_slots", self.inner.destroy(names)).await
    }

    async fn list(&self, from: Bytes) -> Result<SlotPage, BackendError> {
        self.faults.around("list_slots", self.inner.list(from)).await
    }

    async fn reseal(&self, reseal: Reseal) -> Result<(), BackendError> {
        self.faults.around("reseal", self.inner.reseal(reseal)).await
    }

    async fn clear(&self) -> Result<(), BackendError> {
        self.faults.around("clear", self.inner.clear()).await
    }

    async fn state(&self) -> Result<Bytes, BackendError> {
        self.faults.around("state", self.inner.state()).await
    }

    async fn swap_state(&self, expected: Bytes, state: Bytes) -> Result<bool, BackendError> {
        self.faults.around("swap_state", self.inner.swap_state(expected, state)).await
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        self.faults.around("applied", self.inner.applied(tenant)).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.faults.around("set_applied", self.inner.set_applied(tenant, mark)).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.inner.close().await
    }
}

#[async_trait]
impl Roots for Faulty<dyn Roots> {
    fn lie_with_the_keys(&self) -> bool {
        self.inner.lie_with_the_keys()
    }

    async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError> {
        self.faults.around("get_root", self.inner.get(number)).await
    }

    async fn add(&self, number: u32, root: SecretKey) -> Result<SecretKey, BackendError> {
        self.faults.around("add_root", self.inner.add(number, root)).await
    }

    async fn retire(&self, number: u32) -> Result<(), BackendError> {
        self.faults.around("retire_root", self.inner.retire(number)).await
    }

    async fn note_user(&self, number: u32, ring: [u8; 16]) -> Result<(), BackendError> {
        self.faults.around("note_user", self.inner.note_user(number, ring)).await
    }

    async fn check_only_user(&self, number: u32, ids: &[[u8; 16]]) -> Result<(), BackendError> {
        self.faults.around("check_only_user", self.inner.check_only_user(number, ids)).await
    }
}
