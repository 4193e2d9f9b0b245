use crate::{BackendError, Batch, Key, Outcome};
use async_trait::async_trait;
use bytes::Bytes;
use shredlog_tenancy::TenantName;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::Arc;

/// Ordered rows and a numbered feed, kept apart for each tenant.
///
/// A tenant needs no creating: one that was never written to is empty.
#[async_trait]
pub trait Store: Debug + Send + Sync + 'static {
    /// The store's limits, and who can share it.
    fn capabilities(&self) -> Capabilities;

    /// Reads of the latest state. Each call sees every commit that was acknowledged before it
    /// began, through any handle, and never part of a commit.
    fn latest(&self, tenant: &TenantName) -> Arc<dyn View>;

    /// Reads of the state as it is now, whatever is committed afterwards. It blocks no writer.
    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError>;

    /// Checks and applies `batch` as one serialisable, durable step.
    ///
    /// An error's kind must be `OutcomeUnknown` unless the batch is certain not to be applied.
    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError>;

    /// Asks whether an acknowledged commit would survive a power cut, as things are set up now.
    async fn durability(&self) -> Result<Durability, BackendError> {
        Ok(Durability::Unknown)
    }

    /// Gives space that is no longer used back to the file system, if the store does not do so by
    /// itself. Other calls may have to wait for it.
    async fn shrink(&self) -> Result<(), BackendError> {
        Ok(())
    }

    /// Lets go of files and connections now, rather than when the last handle is dropped.
    async fn close(&self) -> Result<(), BackendError> {
        Ok(())
    }
}

/// One tenant's rows and feed. Each call reads one consistent state.
#[async_trait]
pub trait View: Debug + Send + Sync + 'static {
    /// The value of each key, in the order asked. A key may be asked twice.
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError>;

    /// The rows in `range`, in key order or its reverse, up to `limit`.
    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError>;

    /// The feed entries at `positions`, in position order or its reverse, up to `limit`.
    ///
    /// The ranges ascend and do not overlap, and may reach past the end of the feed, up to
    /// `u64::MAX`. The first entry has position 1.
    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError>;

    /// The position of the last feed entry, or 0.
    async fn feed_len(&self) -> Result<u64, BackendError>;
}

impl dyn View {
    /// The value of one key.
    pub async fn get_one(&self, key: Key) -> Result<Option<Bytes>, BackendError> {
        Ok(self.get(&[key]).await?.pop().flatten())
    }

    /// The next rows of `range` in key order, which then starts after them. Empty at the end.
    pub async fn next_page(&self, range: &mut KeyRange) -> Result<Vec<Row>, BackendError> {
        self.next_rows(range, Limit::PAGE).await
    }

    /// Like `next_page`, up to `limit`. Fewer rows than that leave `range` empty,
    /// so finding the end takes no call of its own.
    pub async fn next_rows(
        &self,
        range: &mut KeyRange,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let rows = self.scan(range, Direction::Forward, limit).await?;
        if let Some(last) = rows.last() {
            range.start_after(&last.key);
        }
        if !limit.is_reached_by(rows.iter().map(|row| &row.value)) {
            range.end = Some(range.start.clone());
        }
        Ok(rows)
    }
}

/// What a store can take. Callers stay within it, so an adapter need not check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The longest key, in bytes. shredlog needs 256.
    pub max_key_len: usize,
    /// The longest value or feed entry, in bytes, a stamp included. shredlog needs 2 MiB.
    pub max_value_len: usize,
    /// The most bytes of keys, values and feed entries that one commit writes. shredlog needs
    /// 16 MiB.
    pub max_commit_len: usize,
    /// Who can use the store at the same time.
    pub reach: Reach,
}

/// What a store says of its own settings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// It cannot tell.
    Unknown,
    /// Each commit waits for the disk.
    Synced,
    /// A commit can be lost, for this reason.
    AtRisk(String),
}

/// Who can use a store at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// One process.
    Process,
    /// The processes of one machine.
    Machine,
    /// Processes on several machines.
    Network,
}

/// The order of a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Ascending.
    Forward,
    /// Descending.
    Backward,
}

/// Bounds one read. It ends with the item that reaches either bound, and never sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The most items, at least 1.
    pub items: usize,
    /// The total length of values at which the read ends, at least 1.
    pub bytes: usize,
}

impl Limit {
    /// A page that is worth a round trip and stays in the processor's cache.
    pub const PAGE: Self = Self { items: 1024, bytes: 1 << 20 };

    /// A page of at most `items`.
    pub const fn items(items: usize) -> Self {
        Self { items, ..Self::PAGE }
    }

    /// Whether a read that gave these values ended at this limit, so that more may follow.
    pub fn is_reached_by<'a>(self, values: impl ExactSizeIterator<Item = &'a Bytes>) -> bool {
        values.len() >= self.items || values.map(Bytes::len).sum::<usize>() >= self.bytes
    }

    /// Takes from `source` up to this limit, where `len` gives the length of an item's value.
    pub fn collect<T, E>(
        self,
        source: impl Iterator<Item = Result<T, E>>,
        len: impl Fn(&T) -> usize,
    ) -> Result<Vec<T>, E> {
        let (mut items, mut bytes) = (Vec::new(), 0);
        for item in source.take(self.items) {
            let item = item?;
            bytes += len(&item);
            items.push(item);
            if bytes >= self.bytes {
                break;
            }
        }
        Ok(items)
    }
}

/// The keys from `start` up to, but not including, `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    /// Empty for no lower bound.
    pub start: Bytes,
    /// `None` for no upper bound. The range is empty if this is not above `start`.
    pub end: Option<Bytes>,
}

impl KeyRange {
    /// Every key that starts with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        let end = prefix.iter().rposition(|&byte| byte != u8::MAX).map(|last| {
            let mut end = prefix[..=last].to_vec();
            end[last] += 1;
            end.into()
        });
        Self { start: Bytes::copy_from_slice(prefix), end }
    }

    /// Moves the start to just after `key`.
    pub fn start_after(&mut self, key: &[u8]) {
        self.start = [key, &[0]].concat().into();
    }

    /// Whether no key can lie in the range.
    pub fn is_empty(&self) -> bool {
        self.end.as_ref().is_some_and(|end| *end <= self.start)
    }
}

/// A key with its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The key.
    pub key: Key,
    /// The value.
    pub value: Bytes,
}

/// An entry of the feed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeedEntry {
    /// Its number, from 1, without gaps.
    pub position: u64,
    /// What was committed.
    pub value: Bytes,
}

impl FeedEntry {
    /// Copies a page of positions and values into one allocation, which the entries share.
    pub fn copy_all(entries: &[(u64, &[u8])]) -> Vec<Self> {
        let mut all = Bytes::from(entries.iter().map(|it| it.1).collect::<Vec<_>>().concat());
        let entry =
            |&(position, value): &(u64, &[u8])| Self { position, value: all.split_to(value.len()) };
        entries.iter().map(entry).collect()
    }
}
