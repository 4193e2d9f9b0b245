//! Counts the calls to a store. Each is a round trip to Postgres.

use shredlog_store::{
    BackendError, Batch, Bytes, Capabilities, Direction, FeedEntry, Key, KeyRange, Limit, Outcome,
    Row, Store, View, async_trait,
};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Debug, Default)]
pub(crate) struct Counts {
    commits: AtomicUsize,
    reads: AtomicUsize,
}

impl Counts {
    /// The commits and the reads since the last call.
    pub(crate) fn take(&self) -> [usize; 2] {
        [&self.commits, &self.reads].map(|count| count.swap(0, Relaxed))
    }
}

#[derive(Debug)]
pub(crate) struct Counting<T> {
    pub(crate) inner: T,
    pub(crate) counts: Arc<Counts>,
}

#[async_trait]
impl Store for Counting<Arc<dyn Store>> {
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn latest(&self, tenant: &shredlog::TenantName) -> Arc<dyn View> {
        Arc::new(Counting { inner: self.inner.latest(tenant), counts: self.counts.clone() })
    }

    async fn snapshot(&self, tenant: &shredlog::TenantName) -> Result<Arc<dyn View>, BackendError> {
        let inner = self.inner.snapshot(tenant).await?;
        Ok(Arc::new(Counting { inner, counts: self.counts.clone() }))
    }

    async fn commit(
        &self,
        tenant: &shredlog::TenantName,
        batch: Batch,
    ) -> Result<Outcome, BackendError> {
        let Counts { commits, reads } = &*self.counts;
        if batch.is_read_only() { reads } else { commits }.fetch_add(1, Relaxed);
        self.inner.commit(tenant, batch).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.inner.close().await
    }
}

impl Counting<Arc<dyn View>> {
    fn read(&self) -> &dyn View {
        self.counts.reads.fetch_add(1, Relaxed);
        &*self.inner
    }
}

#[async_trait]
impl View for Counting<Arc<dyn View>> {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        self.read().get(keys).await
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        self.read().scan(range, direction, limit).await
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        self.read().feed(positions, direction, limit).await
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        self.read().feed_len().await
    }
}
