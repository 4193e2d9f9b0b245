use crate::{
    Appended, Appends, Error, Excuse, FeedCursor, Head, Record, StreamCursor, StreamId,
    Verification, idempotency, verify,
};
use shredlog_store::{Committer, Direction, FeedEntry, Limit, Store};
use shredlog_tenancy::{Clock, SystemClock, TenantName};
use std::ops::Range;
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
        Self::over(Committer::new(store, tenant))
    }

    /// Like [`new`](Self::new), through a committer of the caller's.
    pub fn over(committer: Committer) -> Self {
        Self { committer, clock: Arc::new(SystemClock) }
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

    /// The next page of the entries at `positions`, which then lacks them. Empty at the end, also if
    /// some are past the end of the feed.
    pub async fn take_page(
        &self,
        positions: &mut Vec<Range<u64>>,
    ) -> Result<Vec<FeedEntry>, Error> {
        let asked = &positions[..positions.len().min(Limit::PAGE.items)];
        let entries = self.committer.latest().feed(asked, Direction::Forward, Limit::PAGE).await?;
        let next = entries.last().map_or(u64::MAX, |last| last.position + 1);
        positions.retain_mut(|run| {
            run.start = run.start.max(next);
            run.start < run.end
        });
        Ok(entries)
    }

    /// Checks every chain in one snapshot, beside writers. It needs no key. A record whose body was
    /// taken out is a finding.
    pub async fn verify(&self) -> Result<Verification, Error> {
        self.verify_with(|_| None).await
    }

    /// Like [`verify`](Self::verify), for a layer that takes bodies out. `excuse` gets each
    /// [signed](crate::BodyKind::SIGNED) record in feed order, and says what it accounts for.
    pub async fn verify_with(
        &self,
        excuse: impl Fn(&Record) -> Option<Excuse> + Sync,
    ) -> Result<Verification, Error> {
        verify::verify(self.committer.snapshot().await?, verify::STREAMS_PER_SHARE, &excuse).await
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
