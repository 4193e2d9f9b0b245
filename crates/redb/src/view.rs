use crate::Tables;
use crate::file::DatabaseFile;
use redb::{
    ReadOnlyTable, ReadTransaction, ReadableTable, StorageError, TableDefinition, TableError,
};
use shredlog_store::{
    BackendError, Bytes, Direction, FeedEntry, Key, KeyRange, Limit, Row, View, async_trait,
};
use std::fmt;
use std::ops::{Bound, Range};
use std::sync::Arc;

pub(crate) enum Source {
    Latest,
    Snapshot(Box<ReadTransaction>),
}

pub(crate) struct RedbView {
    file: Arc<DatabaseFile>,
    tables: Tables,
    source: Source,
}

type Table<K> = ReadOnlyTable<K, &'static [u8]>;

impl RedbView {
    pub(crate) fn new(file: Arc<DatabaseFile>, tables: Tables, source: Source) -> Self {
        Self { file, tables, source }
    }

    /// Runs `read` on a table. It gives `None` for a tenant that was never written to.
    async fn read<K: redb::Key + 'static, T>(
        &self,
        table: TableDefinition<'_, K, &'static [u8]>,
        read: impl FnOnce(&Table<K>) -> Result<T, StorageError>,
    ) -> Result<Option<T>, BackendError> {
        // These reads never wait, so a loop of them would otherwise keep the thread to itself.
        tokio::task::coop::consume_budget().await;
        let transaction = match &self.source {
            Source::Latest => &self.file.begin_read().await?,
            Source::Snapshot(transaction) => &**transaction,
        };
        self.file.guarded(|| match transaction.open_table(table) {
            Ok(table) => read(&table).map(Some).map_err(|error| self.file.fail(error)),
            Err(TableError::TableDoesNotExist(_)) => Ok(None),
            Err(error) => Err(self.file.fail(error)),
        })
    }
}

fn in_order<I: DoubleEndedIterator>(
    mut items: I,
    direction: Direction,
) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || match direction {
        Direction::Forward => items.next(),
        Direction::Backward => items.next_back(),
    })
}

#[async_trait]
impl View for RedbView {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        let values = self.read(self.tables.rows(), |rows| {
            let get =
                |key: &Key| Ok(rows.get(&key[..])?.map(|v| Bytes::copy_from_slice(v.value())));
            keys.iter().map(get).collect()
        });
        Ok(values.await?.unwrap_or_else(|| vec![None; keys.len()]))
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        let end = range.end.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
        let rows = self.read(self.tables.rows(), |rows| {
            let found = in_order(rows.range((Bound::Included(&range.start[..]), end))?, direction);
            let rows = found.map(|row| {
                let (key, value) = row?;
                let [key, value] = [key.value(), value.value()].map(Bytes::copy_from_slice);
                Ok(Row { key, value })
            });
            limit.collect(rows, |row| row.value.len())
        });
        Ok(rows.await?.unwrap_or_default())
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        let entries = self.read(self.tables.feed(), |feed| {
            let runs = in_order(positions.iter(), direction).map(|run| feed.range(run.clone()));
            let entries = runs.flat_map(|run| {
                let (run, error) = run.map_or_else(|e| (None, Some(e)), |run| (Some(run), None));
                run.into_iter().flat_map(|run| in_order(run, direction)).chain(error.map(Err))
            });
            let entries = limit.collect(entries, |(_, value)| value.value().len())?;
            let entries = entries.iter().map(|(position, value)| (position.value(), value.value()));
            Ok(FeedEntry::copy_all(&entries.collect::<Vec<_>>()))
        });
        let entries = entries.await?.unwrap_or_default();
        self.file.note_read(entries.iter().map(|entry| entry.value.len()).sum()).await;
        Ok(entries)
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        let last = self.read(self.tables.feed(), |feed| Ok(feed.last()?.map(|(at, _)| at.value())));
        Ok(last.await?.flatten().unwrap_or(0))
    }
}

impl fmt::Debug for RedbView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RedbView").field(&self.file).field(&self.tables).finish()
    }
}
