//! Backends whose every call passes through [`Faults`].

use crate::Faults;
use shredlog_keyring::{
    Entry, Finality, KeyFailure, KeyName, KeyRing, Mark, Register, SecretKey, Swap, WrappedKey,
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
