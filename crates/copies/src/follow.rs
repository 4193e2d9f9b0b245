//! Following the feed with a durable cursor.

use shredlog_fields::Personal;
use shredlog_journal::Positions;
use shredlog_records::{Feed, FeedItem, Payload, Record};
use shredlog_scopes::{Act, Actor, Error, Reason, Scopes};
use shredlog_tenancy::ScopeId;
use std::convert::Infallible;
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Something that is derived from records one by one, such as a search index. It needs no code for
/// erasure: it is given each record again as it is after one, or told to remove it.
///
/// After a crash, calls since the last [`flush`](Self::flush) come again.
pub trait Projection: Send {
    /// Its own failures, and shredlog's.
    type Error: From<Error> + Send;

    /// Stores what it derives from `record`, in place of what it has for that position. It must
    /// remember the record's [scopes](Record::scopes). Erased fields are placeholders.
    fn put(&mut self, record: Record) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Removes all that it derived from the record at `position`, if anything.
    fn remove(&mut self, position: u64) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// The positions that it has something of, and whose record had `scope` among its scopes.
    fn positions_of(
        &mut self,
        scope: ScopeId,
    ) -> impl Future<Output = Result<Vec<u64>, Self::Error>> + Send;

    /// Removes everything, since the whole tenant is erased.
    fn clear(&mut self) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Makes every change so far durable. The cursor moves only after this.
    fn flush(&mut self) -> impl Future<Output = Result<(), Self::Error>> + Send;
}

/// Reads the feed for a registered copy, from its cursor on. No erasure is complete until the cursor
/// has passed it. Run one for each name.
#[derive(Debug)]
pub struct Follower {
    scopes: Scopes,
    name: String,
    feed: Feed,
    /// The last position that was given out, and the last that was acknowledged.
    given: u64,
    acknowledged: u64,
}

impl Follower {
    /// Registers the copy called `name`, unless it is registered.
    pub async fn new(scopes: &Scopes, name: &str, actor: Actor) -> Result<Self, Error> {
        let cursor = scopes.register_copy(name, None, &Reason::unstated(actor)?).await?.cursor;
        let feed = Feed::new(scopes).from(cursor + 1);
        Ok(Self {
            scopes: scopes.clone(),
            name: name.into(),
            feed,
            given: cursor,
            acknowledged: cursor,
        })
    }

    /// The next entries. Empty at the present end. Each erased scope has an [`Act::Erase`] of its own.
    /// One for [`ScopeId::TENANT`] erases everything, clear streams too.
    pub async fn next_page(&mut self) -> Result<Vec<FeedItem>, Error> {
        let page = match self.feed.next_page().await {
            // Its records may no longer be readable even as erased, and its erasures must get through.
            Err(_) if self.is_tenant_erased().await => {
                self.feed.acts_only();
                self.feed.next_page().await?
            }
            page => page?,
        };
        self.given = page.last().map_or(self.given, FeedItem::position);
        Ok(page)
    }

    async fn is_tenant_erased(&self) -> bool {
        matches!(self.scopes.check_tenant_live().await, Err(Error::Erased(_)))
    }

    /// Moves the cursor past every entry that was given out. Call it only once their effects are
    /// durable: it is the copy's word that what they erase is gone from it.
    pub async fn acknowledge(&mut self) -> Result<(), Error> {
        if self.given > self.acknowledged {
            self.scopes.acknowledge(&self.name, self.given).await?;
            self.acknowledged = self.given;
        }
        Ok(())
    }

    /// Brings `projection` up to the present end of the feed. After a failure, or if it was cancelled,
    /// call it again.
    pub async fn catch_up<P: Projection>(&mut self, projection: &mut P) -> Result<(), P::Error> {
        // Whatever an earlier call took and did not finish must come again.
        (self.feed, self.given) =
            (Feed::new(&self.scopes).from(self.acknowledged + 1), self.acknowledged);
        while let page = self.next_page().await?
            && !page.is_empty()
        {
            for item in page {
                match item {
                    FeedItem::Act(entry) if entry.decision().act == Act::Erase => {
                        match entry.decision().scope {
                            ScopeId::TENANT => projection.clear().await?,
                            scope => self.refresh(projection, scope).await?,
                        }
                    }
                    item => project(projection, item).await?,
                }
            }
            projection.flush().await?;
            self.acknowledge().await?;
        }
        Ok(())
    }

    /// Keeps `projection` up to date, until something fails.
    pub async fn run<P: Projection>(&mut self, projection: &mut P) -> Result<Infallible, P::Error> {
        loop {
            self.catch_up(projection).await?;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Gives the projection each record that had to do with `scope`, as it reads now.
    async fn refresh<P: Projection>(
        &self,
        projection: &mut P,
        scope: ScopeId,
    ) -> Result<(), P::Error> {
        let mut stale =
            std::collections::BTreeSet::from_iter(projection.positions_of(scope).await?);
        let mut rest = Vec::from_iter(Positions::from_iter(stale.iter().copied()).ranges());
        if !rest.is_empty() && !self.is_tenant_erased().await {
            while let page = Feed::take_page(&self.scopes, &mut rest).await?
                && !page.is_empty()
            {
                for item in page.into_iter().filter(|item| matches!(item, FeedItem::Record(_))) {
                    stale.remove(&item.position());
                    project(projection, item).await?;
                }
            }
        }
        // After a restore of the data, a position may no longer be a record's.
        for position in stale {
            projection.remove(position).await?;
        }
        Ok(())
    }
}

async fn project<P: Projection>(projection: &mut P, item: FeedItem) -> Result<(), P::Error> {
    let FeedItem::Record(mut record) = item else { return Ok(()) };
    match std::mem::replace(&mut record.data, Personal::Present(Payload::default())) {
        Personal::Present(payload) => projection.put(record.map(|_| payload)).await,
        Personal::Erased(_) => projection.remove(record.position).await,
    }
}
