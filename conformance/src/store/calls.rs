//! A store's calls in the short form that the cases use.

use crate::case::{Checked, Stop, expect_eq, expect_list};
use crate::context::Handle;
use crate::steps::brief;
use shredlog_store::{
    BackendError, Batch, Bytes, Change, Check, Direction, FeedEntry, Key, KeyRange, Limit, Outcome,
    Row, Store, View, Write,
};
use std::fmt;
use std::ops::Range;
use std::slice;

pub(super) const UNLIMITED: Limit = Limit { items: usize::MAX, bytes: usize::MAX };

pub(super) fn bytes(bytes: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(bytes.as_ref())
}

pub(super) fn row(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Row {
    Row { key: bytes(key), value: bytes(value) }
}

pub(super) fn entry(position: u64, value: impl AsRef<[u8]>) -> FeedEntry {
    FeedEntry { position, value: bytes(value) }
}

pub(super) fn everything() -> KeyRange {
    KeyRange::prefix(b"")
}

/// A batch being built.
#[derive(Clone, Default)]
pub(super) struct Draft(Batch);

pub(super) fn batch() -> Draft {
    Draft::default()
}

impl Draft {
    pub(super) fn check(mut self, key: impl AsRef<[u8]>, expected: Option<Bytes>) -> Self {
        self.0.checks.push(Check { key: bytes(key), expected });
        self
    }

    pub(super) fn if_equal(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.check(key, Some(bytes(value)))
    }

    pub(super) fn if_absent(self, key: impl AsRef<[u8]>) -> Self {
        self.check(key, None)
    }

    pub(super) fn put(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.write(key, Change::Put(bytes(value)))
    }

    pub(super) fn put_rows(self, rows: &[Row]) -> Self {
        rows.iter().fold(self, |draft, row| draft.write(&row.key, Change::Put(row.value.clone())))
    }

    pub(super) fn put_stamped(self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Self {
        self.write(key, Change::PutStamped(bytes(value)))
    }

    pub(super) fn delete(self, key: impl AsRef<[u8]>) -> Self {
        self.write(key, Change::Delete)
    }

    pub(super) fn feed(mut self, value: impl AsRef<[u8]>) -> Self {
        self.0.feed.push(bytes(value));
        self
    }

    pub(super) fn rewrite(mut self, position: u64, value: impl AsRef<[u8]>) -> Self {
        self.0.rewrites.push(entry(position, value));
        self
    }

    fn write(mut self, key: impl AsRef<[u8]>, change: Change) -> Self {
        self.0.writes.push(Write { key: bytes(key), change });
        self
    }
}

impl fmt::Debug for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for Check { key, expected } in &self.0.checks {
            list.entry(&format_args!("if {key:?} is {expected:?}"));
        }
        for Write { key, change } in &self.0.writes {
            list.entry(&format_args!("{key:?}: {change:?}"));
        }
        for value in &self.0.feed {
            list.entry(&format_args!("feed {value:?}"));
        }
        for FeedEntry { position, value } in &self.0.rewrites {
            list.entry(&format_args!("entry {position} becomes {value:?}"));
        }
        list.finish()
    }
}

impl Handle<dyn Store> {
    pub(super) async fn commit(&self, draft: Draft) -> Result<Outcome, BackendError> {
        let call = format!("commit {}", brief(&draft));
        self.call(call, self.backend.commit(&self.tenant.name, draft.0)).await
    }

    /// Commits, and says whether the batch was applied.
    pub(super) async fn attempt(&self, draft: Draft) -> Checked<bool> {
        Ok(matches!(self.commit(draft).await?, Outcome::Applied { .. }))
    }

    /// Commits a batch that must be applied, and returns its first position.
    pub(super) async fn apply(&self, draft: Draft) -> Checked<u64> {
        match self.commit(draft).await? {
            Outcome::Applied { first_position } => Ok(first_position),
            refused => Err(Stop::Failed(format!("every check holds, found {}", brief(&refused)))),
        }
    }

    pub(super) async fn expect_refusal(&self, draft: Draft, failed: &[usize]) -> Checked {
        let refusal = Outcome::Refused { failed: failed.to_vec() };
        expect_eq("the commit", self.commit(draft).await?, refusal)
    }

    pub(super) fn latest(&self) -> Handle<dyn View> {
        self.derive("", self.backend.latest(&self.tenant.name))
    }

    pub(super) async fn snapshot(&self) -> Result<Handle<dyn View>, BackendError> {
        let view = self.call("snapshot", self.backend.snapshot(&self.tenant.name)).await?;
        Ok(self.derive("'s snapshot", view))
    }
}

impl Handle<dyn View> {
    pub(super) async fn get(
        &self,
        keys: &[impl AsRef<[u8]>],
    ) -> Result<Vec<Option<Bytes>>, BackendError> {
        let keys: Vec<Key> = keys.iter().map(bytes).collect();
        self.call(format!("get {}", brief(&keys)), self.backend.get(&keys)).await
    }

    pub(super) async fn get_one(&self, key: impl AsRef<[u8]>) -> Checked<Option<Bytes>> {
        let mut values = self.get(&[key]).await?;
        expect_eq("the number of values", values.len(), 1)?;
        Ok(values.remove(0))
    }

    pub(super) async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        let call = format!("scan {} {direction:?}{}", brief(range), shown(limit));
        self.call(call, self.backend.scan(range, direction, limit)).await
    }

    pub(super) async fn rows(&self) -> Result<Vec<Row>, BackendError> {
        self.scan(&everything(), Direction::Forward, UNLIMITED).await
    }

    pub(super) async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        let call = format!("feed {} {direction:?}{}", brief(&positions), shown(limit));
        self.call(call, self.backend.feed(positions, direction, limit)).await
    }

    pub(super) async fn feed_from(&self, start: u64) -> Result<Vec<FeedEntry>, BackendError> {
        self.feed(slice::from_ref(&(start..u64::MAX)), Direction::Forward, UNLIMITED).await
    }

    pub(super) async fn feed_len(&self) -> Result<u64, BackendError> {
        self.call("feed_len", self.backend.feed_len()).await
    }

    /// Checks that the tenant holds exactly these rows and this feed.
    pub(super) async fn expect_state(&self, rows: &[Row], feed: &[&str]) -> Checked {
        expect_list("the rows", &self.rows().await?, rows)?;
        let feed: Vec<_> =
            (1..).zip(feed).map(|(position, value)| entry(position, value)).collect();
        expect_list("the feed", &self.feed_from(1).await?, &feed)?;
        expect_eq("the feed's length", self.feed_len().await?, feed.len() as u64)
    }
}

fn shown(limit: Limit) -> String {
    if limit == UNLIMITED { String::new() } else { format!(" {limit:?}") }
}
