use crate::{
    Appended, Appends, Error, FeedCursor, Head, StreamCursor, StreamId, Verification, idempotency,
    verify,
};
use shredlog_store::{Committer, Direction, Store};
use shredlog_tenancy::{Clock, SystemClock, TenantName};
use std::sync::Arc;
use std::time::Duration;

/// One tenant's streams. Clones share one group commit.
#[derive(Clone, Debug)]
pub struct Journal {
    committer: Committer,
    clock: Arc<dyn Clock>,
}

impl Journal {
    /// The journal of `tenant` in `store`, timed by the system's clock.
    pub fn new(store: Arc<dyn Store>, tenant: TenantName) -> Self {
        Self { committer: Committer::new(store, tenant), clock: Arc::new(SystemClock) }
    }

    /// Times records by `clock`.
    pub fn with_clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// The group commit, for a layer that keeps rows of its own beside the journal's.
    pub fn committer(&self) -> &Committer {
        &self.committer
    }

    /// The clock.
    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// Appends durably, and answers for each part. A batch with an idempotency key is sent again
    /// if the store's reply is lost.
    pub async fn append(&self, appends: Appends) -> Result<Vec<Appended>, Error> {
        let (reads, clock) = (appends.prepare()?, self.clock.clone());
        let commit = self
            .committer
            .transact_with(appends.resend(), reads, move |txn| appends.stage(txn, clock.now()));
        Ok(commit.await?.value)
    }

    /// The end of a stream.
    pub async fn head(&self, stream: StreamId) -> Result<Head, Error> {
        let row = self.committer.latest().get_one(Head::key(stream)).await?;
        Ok(Head::decode(row.as_deref())?)
    }

    /// Reads a stream from one end.
    pub async fn read(
        &self,
        stream: StreamId,
        direction: Direction,
    ) -> Result<StreamCursor, Error> {
        let head = self.head(stream).await?;
        Ok(StreamCursor::new(self.committer.latest().clone(), stream, head, direction))
    }

    /// Reads every stream, in commit order.
    pub fn feed(&self) -> FeedCursor {
        FeedCursor::new(self.committer.latest().clone())
    }

    /// Checks every chain in one snapshot, beside writers. It needs no key.
    pub async fn verify(&self) -> Result<Verification, Error> {
        verify::verify(self.committer.snapshot().await?, verify::STREAMS_PER_PASS).await
    }

    /// Forgets the idempotency keys first used more than `age` ago, and counts them. Until this is
    /// called, every key is kept.
    pub async fn forget_idempotency_keys(&self, age: Duration) -> Result<u64, Error> {
        match self.clock.now().checked_sub(age) {
            Ok(cutoff) => idempotency::forget(&self.committer, cutoff).await,
            Err(_before_all_time) => Ok(0),
        }
    }
}
