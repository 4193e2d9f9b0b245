//! Backends at the far end of a [`Line`]. The main ring itself runs in the process, over its slots
//! and its roots, so its own steps are interleaved too.

use crate::network::{Changes, Line};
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
pub(crate) struct Remote<T: ?Sized> {
    line: Line,
    /// What the trace calls it.
    part: &'static str,
    backend: Arc<T>,
}

impl Line {
    pub(crate) fn to<T: ?Sized>(&self, part: &'static str, backend: Arc<T>) -> Arc<Remote<T>> {
        Arc::new(Remote { line: self.clone(), part, backend })
    }
}

type Answer<T> = Result<T, BackendError>;

/// Sends a call that owns its arguments, since it may outlive its caller.
macro_rules! send {
    ($self:ident, $changes:ident, $method:ident($($argument:expr),*)) => {{
        let (backend, name) = ($self.backend.clone(), ($self.part, stringify!($method)));
        let request = async move { backend.$method($($argument),*).await };
        $self.line.call(name, Changes::$changes, request).await
    }};
}

#[async_trait]
impl Store for Remote<dyn Store> {
    fn capabilities(&self) -> Capabilities {
        self.backend.capabilities()
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        self.line.to(self.part, self.backend.latest(tenant))
    }

    async fn snapshot(&self, tenant: &TenantName) -> Answer<Arc<dyn View>> {
        let tenant = tenant.clone();
        Ok(self.line.to(self.part, send!(self, Nothing, snapshot(&tenant))?))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Answer<Outcome> {
        let tenant = tenant.clone();
        send!(self, Data, commit(&tenant, batch))
    }
}

#[async_trait]
impl View for Remote<dyn View> {
    async fn get(&self, keys: &[Key]) -> Answer<Vec<Option<Bytes>>> {
        let keys = keys.to_vec();
        send!(self, Nothing, get(&keys))
    }

    async fn scan(&self, range: &KeyRange, way: Direction, limit: Limit) -> Answer<Vec<Row>> {
        let range = range.clone();
        send!(self, Nothing, scan(&range, way, limit))
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        way: Direction,
        limit: Limit,
    ) -> Answer<Vec<FeedEntry>> {
        let positions = positions.to_vec();
        send!(self, Nothing, feed(&positions, way, limit))
    }

    async fn feed_len(&self) -> Answer<u64> {
        send!(self, Nothing, feed_len())
    }
}

#[async_trait]
impl Register for Remote<dyn Register> {
    async fn read(&self, tenant: TenantId, scopes: &[ScopeId]) -> Answer<Vec<Option<Entry>>> {
        let scopes = scopes.to_vec();
        send!(self, Nothing, read(tenant, &scopes))
    }

    async fn list(&self, tenant: TenantId, after: Option<ScopeId>) -> Answer<Vec<ScopeId>> {
        send!(self, Nothing, list(tenant, after))
    }

    async fn swap(&self, tenant: TenantId, swaps: Vec<Swap>) -> Answer<Vec<bool>> {
        send!(self, Keys, swap(tenant, swaps))
    }
}

#[async_trait]
impl Slots for Remote<dyn Slots> {
    fn overwrites(&self) -> bool {
        self.backend.overwrites()
    }

    async fn read(&self, names: &[KeyName]) -> Answer<Vec<Option<Slot>>> {
        let names = names.to_vec();
        send!(self, Nothing, read(&names))
    }

    async fn fill(&self, keys: &[(KeyName, SealedKey)], state: Bytes) -> Answer<Option<Vec<Slot>>> {
        let keys = keys.to_vec();
        send!(self, Keys, fill(&keys, state))
    }

    async fn destroy(&self, names: &[KeyName]) -> Answer<()> {
        let names = names.to_vec();
        send!(self, Keys, destroy(&names))
    }

    async fn list(&self, from: Bytes) -> Answer<SlotPage> {
        send!(self, Nothing, list(from))
    }

    async fn reseal(&self, reseal: Reseal) -> Answer<()> {
        send!(self, Keys, reseal(reseal))
    }

    async fn clear(&self) -> Answer<()> {
        send!(self, Keys, clear())
    }

    async fn state(&self) -> Answer<Bytes> {
        send!(self, Nothing, state())
    }

    async fn swap_state(&self, expected: Bytes, state: Bytes) -> Answer<bool> {
        send!(self, Keys, swap_state(expected, state))
    }

    async fn applied(&self, tenant: TenantId) -> Answer<Option<Mark>> {
        send!(self, Nothing, applied(tenant))
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Answer<()> {
        send!(self, Keys, set_applied(tenant, mark))
    }
}

#[async_trait]
impl Roots for Remote<dyn Roots> {
    async fn get(&self, number: u32) -> Answer<Option<SecretKey>> {
        send!(self, Nothing, get(number))
    }

    async fn add(&self, number: u32, root: SecretKey) -> Answer<SecretKey> {
        send!(self, Keys, add(number, root))
    }

    async fn retire(&self, number: u32) -> Answer<()> {
        send!(self, Keys, retire(number))
    }
}

#[async_trait]
impl KeyRing for Remote<dyn KeyRing> {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Answer<Vec<Result<WrappedKey, KeyFailure>>> {
        let keys = keys.to_vec();
        send!(self, Keys, wrap(&keys))
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Answer<Vec<Result<SecretKey, KeyFailure>>> {
        let keys = keys.to_vec();
        send!(self, Nothing, unwrap(&keys))
    }

    async fn destroy(&self, names: &[KeyName]) -> Answer<Vec<Answer<Finality>>> {
        let names = names.to_vec();
        send!(self, Keys, destroy(&names))
    }

    async fn applied(&self, tenant: TenantId) -> Answer<Option<Mark>> {
        send!(self, Nothing, applied(tenant))
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Answer<()> {
        send!(self, Keys, set_applied(tenant, mark))
    }
}
