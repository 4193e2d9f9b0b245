//! A small shredlog store on SQLite, as a model for adapter authors. See `docs/adapters.md`.

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use shredlog_store::{
    BackendError, Batch, Bytes, Capabilities, Direction, FeedEntry, Key, KeyRange, Limit, Outcome,
    Reach, Row, Store, View, async_trait,
};
use shredlog_tenancy::TenantName;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

/// Keys are blobs, which SQLite compares as unsigned bytes. The tenant leads each primary key.
const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS rows (
        tenant TEXT, key BLOB, value BLOB NOT NULL, PRIMARY KEY (tenant, key)) STRICT;
    CREATE TABLE IF NOT EXISTS feed (
        tenant TEXT, position INTEGER, value BLOB NOT NULL, PRIMARY KEY (tenant, position)) STRICT;
";

const MAX_KEY_LEN: usize = 1024;

/// A store in one SQLite file.
#[derive(Debug)]
pub struct SqliteStore {
    path: PathBuf,
    writer: Link,
    reader: Link,
}

impl SqliteStore {
    /// Opens the file at `path`, or makes it.
    pub async fn open(path: &Path) -> Result<Self, BackendError> {
        let writer = Link::open(path).await?;
        writer.run(BackendError::unavailable, |db| db.execute_batch(SCHEMA)).await?;
        Ok(Self { path: path.to_owned(), writer, reader: Link::open(path).await? })
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            max_key_len: MAX_KEY_LEN,
            max_value_len: 4 << 20,
            max_commit_len: 32 << 20,
            reach: Reach::Machine,
        }
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        Arc::new(SqliteView { link: self.reader.clone(), tenant: tenant.clone() })
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        let link = Link::open(&self.path).await?;
        link.run(BackendError::unavailable, |db| db.execute_batch("BEGIN")).await?;
        let view = SqliteView { link, tenant: tenant.clone() };
        // A transaction takes its snapshot at its first read, not at BEGIN.
        view.feed_len().await?;
        Ok(Arc::new(view))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        let tenant = tenant.clone();
        // A failed sync may still have reached the disk, so no error here is certain.
        self.writer
            .run(BackendError::outcome_unknown, move |db| commit(db, tenant.as_str(), batch))
            .await
    }
}

fn commit(db: &mut Connection, tenant: &str, batch: Batch) -> rusqlite::Result<Outcome> {
    // The write lock comes before the checks, which is what makes the commit serialisable.
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut failed = Vec::new();
    for (index, check) in batch.checks.iter().enumerate() {
        if get(&db, tenant, &check.key)? != check.expected {
            failed.push(index);
        }
    }
    if !failed.is_empty() {
        return Ok(Outcome::Refused { failed });
    }

    let first_position = feed_len(&db, tenant)? + 1;
    for (position, value) in (first_position..).zip(&batch.feed) {
        let insert = "INSERT INTO feed VALUES (?, ?, ?)";
        db.prepare_cached(insert)?.execute(params![tenant, position, &value[..]])?;
    }
    for entry in &batch.rewrites {
        let update = "UPDATE feed SET value = ? WHERE tenant = ? AND position = ?";
        db.prepare_cached(update)?.execute(params![&entry.value[..], tenant, entry.position])?;
    }
    for write in &batch.writes {
        let key = &write.key[..];
        match write.change.value_at(first_position) {
            Some(value) => db
                .prepare_cached("REPLACE INTO rows VALUES (?, ?, ?)")?
                .execute(params![tenant, key, &value[..]])?,
            None => db
                .prepare_cached("DELETE FROM rows WHERE tenant = ? AND key = ?")?
                .execute(params![tenant, key])?,
        };
    }
    db.commit()?;
    Ok(Outcome::Applied { first_position })
}

fn get(db: &Connection, tenant: &str, key: &[u8]) -> rusqlite::Result<Option<Bytes>> {
    let mut select = db.prepare_cached("SELECT value FROM rows WHERE tenant = ? AND key = ?")?;
    select.query_row(params![tenant, key], |row| blob(row, 0)).optional()
}

fn feed_len(db: &Connection, tenant: &str) -> rusqlite::Result<u64> {
    let last = "SELECT coalesce(max(position), 0) FROM feed WHERE tenant = ?";
    db.prepare_cached(last)?.query_row([tenant], |row| row.get(0))
}

fn blob(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<Bytes> {
    row.get::<_, Vec<u8>>(column).map(Bytes::from)
}

fn order(direction: Direction) -> &'static str {
    match direction {
        Direction::Forward => "ASC",
        Direction::Backward => "DESC",
    }
}

#[derive(Debug)]
struct SqliteView {
    link: Link,
    tenant: TenantName,
}

impl SqliteView {
    /// Runs `read` on one state. A savepoint is a transaction that also nests in a snapshot's.
    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        let tenant = self.tenant.clone();
        self.link
            .run(BackendError::unavailable, move |db| read(&*db.savepoint()?, tenant.as_str()))
            .await
    }
}

#[async_trait]
impl View for SqliteView {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        let keys = keys.to_vec();
        self.read(move |db, tenant| keys.iter().map(|key| get(db, tenant, key)).collect()).await
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        let above_every_key = || vec![u8::MAX; MAX_KEY_LEN + 1].into();
        let (start, end) = (range.start.clone(), range.end.clone().unwrap_or_else(above_every_key));
        self.read(move |db, tenant| {
            let mut select = db.prepare_cached(&format!(
                "SELECT key, value FROM rows WHERE tenant = ? AND key >= ? AND key < ?
                 ORDER BY key {}",
                order(direction)
            ))?;
            let rows = select.query_map(params![tenant, &start[..], &end[..]], |row| {
                Ok(Row { key: blob(row, 0)?, value: blob(row, 1)? })
            })?;
            limit.collect(rows, |row| row.value.len())
        })
        .await
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        mut limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        let mut ranges = positions.to_vec();
        if direction == Direction::Backward {
            ranges.reverse();
        }
        self.read(move |db, tenant| {
            let mut select = db.prepare_cached(&format!(
                "SELECT position, value FROM feed WHERE tenant = ? AND position >= ? AND position < ?
                 ORDER BY position {}",
                order(direction)
            ))?;
            let mut entries = Vec::new();
            for Range { start, end } in ranges {
                // SQLite's integers are signed, and a range may end at `u64::MAX`.
                let [start, end] = [start, end].map(|it| i64::try_from(it).unwrap_or(i64::MAX));
                let found = select.query_map(params![tenant, start, end], |row| {
                    Ok(FeedEntry { position: row.get(0)?, value: blob(row, 1)? })
                })?;
                for entry in limit.collect(found, |entry| entry.value.len())? {
                    limit.items -= 1;
                    limit.bytes = limit.bytes.saturating_sub(entry.value.len());
                    entries.push(entry);
                }
                if limit.items == 0 || limit.bytes == 0 {
                    break;
                }
            }
            Ok(entries)
        })
        .await
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        self.read(feed_len).await
    }
}

/// A connection that is used on Tokio's blocking threads. Work that has started there runs to its
/// end even if its caller is cancelled, so no transaction is left open.
#[derive(Clone, Debug)]
struct Link(Arc<Mutex<Connection>>);

impl Link {
    async fn open(path: &Path) -> Result<Self, BackendError> {
        let path = path.to_owned();
        blocking(BackendError::unavailable, move || {
            let db = Connection::open(path)?;
            db.busy_timeout(Duration::from_secs(30))?;
            db.pragma_update(None, "synchronous", "FULL")?;
            Ok(Self(Arc::new(Mutex::new(db))))
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        failure: fn(String) -> BackendError,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, BackendError> {
        let db = self.0.clone();
        blocking(failure, move || work(&mut db.lock().unwrap_or_else(PoisonError::into_inner)))
            .await
    }
}

async fn blocking<T: Send + 'static>(
    failure: fn(String) -> BackendError,
    work: impl FnOnce() -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, BackendError> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined
        .map_err(|panic| failure(panic.to_string()))?
        .map_err(|it| failure(format!("SQLite: {it}")))
}
