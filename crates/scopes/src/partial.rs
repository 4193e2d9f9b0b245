//! Reads of a forwarded store, which must not answer "none" for what is never forwarded.

use crate::rows::tag;
use shredlog_store::{
    BackendError, Bytes, Direction, FeedEntry, Key, KeyRange, Limit, Row, View, async_trait,
};
use std::ops::Range;
use std::sync::Arc;

/// The rows whose absence there would be a false answer. `a` to `l` are values, items and messages.
fn check(key: &[u8]) -> Result<(), BackendError> {
    use tag::*;
    match key.first() {
        Some(
            &(BUNDLE
            | BLOB
            | DEFERRED
            | EXPIRED_BLOB
            | HOLD
            | RECEIPT
            | OWED
            | COPY
            | DISCLOSURE
            | b'a'..=b'l'),
        ) => Err(BackendError::refused(
            "this store is a forwarded copy, with only the records and the ledger; ask the home store",
        )),
        _ => Ok(()),
    }
}

#[derive(Debug)]
pub(crate) struct Partial(pub(crate) Arc<dyn View>);

#[async_trait]
impl View for Partial {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        keys.iter().try_for_each(|key| check(key))?;
        self.0.get(keys).await
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        check(&range.start)?;
        self.0.scan(range, direction, limit).await
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        self.0.feed(positions, direction, limit).await
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        self.0.feed_len().await
    }
}
