use crate::connections::Parameters;
use crate::reply::{bytes, column, only, position};
use crate::store::{MAX_KEY_LEN, Shared};
use deadpool_postgres::ClientWrapper;
use shredlog_store::{
    BackendError, Bytes, Direction, FeedEntry, Key, KeyRange, Limit, Row, View, async_trait,
};
use shredlog_tenancy::TenantName;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use tokio_postgres::types::Type;

/// The end of a range that has none, so that one plan serves every scan.
const PAST_EVERY_KEY: &[u8] = &[u8::MAX; MAX_KEY_LEN + 1];

pub(crate) struct PostgresView {
    pub(crate) store: Arc<Shared>,
    pub(crate) tenant: TenantName,
    /// The connection that holds a snapshot's transaction. `None` reads the latest state.
    pub(crate) snapshot: Option<ClientWrapper>,
}

impl PostgresView {
    /// Runs a statement whose parameters are the tenant and then `rest`.
    async fn read(
        &self,
        statement: &str,
        rest: Parameters<'_>,
    ) -> Result<Vec<tokio_postgres::Row>, BackendError> {
        let tenant = self.tenant.as_str().as_bytes();
        let parameters = [&[(&tenant as _, Type::BYTEA)], rest].concat();
        let connections = &self.store.connections;
        match &self.snapshot {
            Some(held) => Ok(connections.in_time(held.query_typed(statement, &parameters)).await?),
            None => connections.read(statement, &parameters).await,
        }
    }

    /// Reads between `bounds`, up to `limit`.
    async fn page(
        &self,
        statement: &str,
        bounds: Parameters<'_>,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<tokio_postgres::Row>, BackendError> {
        let backward = direction == Direction::Backward;
        let (items, bytes) = (bigint(limit.items), bigint(limit.bytes));
        let extent: Parameters<'_> =
            &[(&backward, Type::BOOL), (&items, Type::INT8), (&bytes, Type::INT8)];
        self.read(statement, &[bounds, extent].concat()).await
    }
}

impl fmt::Debug for PostgresView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresView").field("tenant", &self.tenant).finish_non_exhaustive()
    }
}

#[async_trait]
impl View for PostgresView {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        let keys: Vec<&[u8]> = keys.iter().map(|key| &key[..]).collect();
        let rows = self.read(&self.store.statements.get, &[(&keys, Type::BYTEA_ARRAY)]).await?;
        let value = |row| Ok(column::<Option<&[u8]>>(row, 0)?.map(Bytes::copy_from_slice));
        rows.iter().map(value).collect()
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        let (low, high) = (&range.start[..], range.end.as_deref().unwrap_or(PAST_EVERY_KEY));
        let bounds: Parameters<'_> = &[(&low, Type::BYTEA), (&high, Type::BYTEA)];
        let rows = self.page(&self.store.statements.scan, bounds, direction, limit).await?;
        rows.iter().map(|row| Ok(Row { key: bytes(row, 0)?, value: bytes(row, 1)? })).collect()
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        let (mut lows, mut highs): (Vec<_>, Vec<_>) =
            positions.iter().map(|range| (bigint(range.start), bigint(range.end))).unzip();
        if direction == Direction::Backward {
            lows.reverse();
            highs.reverse();
        }
        let bounds: Parameters<'_> = &[(&lows, Type::INT8_ARRAY), (&highs, Type::INT8_ARRAY)];
        let rows = self.page(&self.store.statements.feed, bounds, direction, limit).await?;
        let entry = |row| Ok((position(row, 0)?, column(row, 1)?));
        Ok(FeedEntry::copy_all(&rows.iter().map(entry).collect::<Result<Vec<_>, BackendError>>()?))
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        position(&only(self.read(&self.store.statements.feed_len, &[]).await?)?, 0)
    }
}

/// A bound that is too large for Postgres is as good as its largest.
fn bigint(bound: impl TryInto<i64>) -> i64 {
    bound.try_into().unwrap_or(i64::MAX)
}
