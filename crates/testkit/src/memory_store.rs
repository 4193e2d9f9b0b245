use crate::lock;
use shredlog_store::{
    BackendError, Batch, Bytes, Capabilities, Check, Direction, FeedEntry, Key, KeyRange, Limit,
    Outcome, Reach, Row, Store, View, async_trait,
};
use shredlog_tenancy::TenantName;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::{Bound, Range};
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
struct Tenant {
    rows: BTreeMap<Key, Bytes>,
    feed: BTreeMap<u64, Bytes>,
}

impl Tenant {
    fn feed_len(&self) -> u64 {
        self.feed.last_key_value().map_or(0, |(&position, _)| position)
    }
}

/// A store in memory. Clones are handles on the same data.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<HashMap<TenantName, Tenant>>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// An independent copy of everything stored now, as a backup would be.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(lock(&self.0).clone())))
    }

    /// Puts a backup in place of everything stored, behind the back of every handle.
    pub fn restore(&self, backup: &Self) {
        let restored = lock(&backup.0).clone();
        *lock(&self.0) = restored;
    }

    /// Changes a tenant's rows and feed behind shredlog's back, as damage or an intruder would.
    pub fn tamper<T>(
        &self,
        tenant: &TenantName,
        change: impl FnOnce(&mut BTreeMap<Key, Bytes>, &mut BTreeMap<u64, Bytes>) -> T,
    ) -> T {
        self.with(tenant, |tenant| change(&mut tenant.rows, &mut tenant.feed))
    }

    fn with<T>(&self, tenant: &TenantName, action: impl FnOnce(&mut Tenant) -> T) -> T {
        action(lock(&self.0).entry(tenant.clone()).or_default())
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryStore")
    }
}

#[async_trait]
impl Store for MemoryStore {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            max_key_len: 1024,
            max_value_len: 4 << 20,
            max_commit_len: 64 << 20,
            reach: Reach::Process,
        }
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        Arc::new(MemoryView { store: self.clone(), tenant: tenant.clone() })
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        Ok(self.copy().latest(tenant))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        Ok(self.with(tenant, |tenant| {
            let holds = |check: &Check| tenant.rows.get(&check.key) == check.expected.as_ref();
            let failed: Vec<_> =
                (0..batch.checks.len()).filter(|&i| !holds(&batch.checks[i])).collect();
            if !failed.is_empty() {
                return Outcome::Refused { failed };
            }
            let first_position = tenant.feed_len() + 1;
            tenant.feed.extend((first_position..).zip(batch.feed));
            tenant.feed.extend(batch.rewrites.into_iter().map(|it| (it.position, it.value)));
            for write in batch.writes {
                match write.change.value_at(first_position) {
                    Some(value) => tenant.rows.insert(write.key, value),
                    None => tenant.rows.remove(&write.key),
                };
            }
            Outcome::Applied { first_position }
        }))
    }
}

#[derive(Debug)]
struct MemoryView {
    store: MemoryStore,
    tenant: TenantName,
}

fn page<T>(
    items: impl DoubleEndedIterator<Item = T>,
    direction: Direction,
    limit: Limit,
    len: impl Fn(&T) -> usize,
) -> Result<Vec<T>, BackendError> {
    match direction {
        Direction::Forward => limit.collect(items.map(Ok), len),
        Direction::Backward => limit.collect(items.rev().map(Ok), len),
    }
}

#[async_trait]
impl View for MemoryView {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        self.store.with(&self.tenant, |tenant| {
            Ok(keys.iter().map(|key| tenant.rows.get(key).cloned()).collect())
        })
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let end = range.end.clone().map_or(Bound::Unbounded, Bound::Excluded);
        self.store.with(&self.tenant, |tenant| {
            let rows = tenant.rows.range((Bound::Included(range.start.clone()), end));
            let rows = rows.map(|(key, value)| Row { key: key.clone(), value: value.clone() });
            page(rows, direction, limit, |row| row.value.len())
        })
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        self.store.with(&self.tenant, |tenant| {
            let entries = positions.iter().flat_map(|range| tenant.feed.range(range.clone()));
            let entries =
                entries.map(|(&position, value)| FeedEntry { position, value: value.clone() });
            page(entries, direction, limit, |entry| entry.value.len())
        })
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        Ok(self.store.with(&self.tenant, |tenant| tenant.feed_len()))
    }
}
