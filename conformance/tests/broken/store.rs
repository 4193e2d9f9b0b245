//! A store with one flaw at a time.

use crate::Proofs;
use crate::site::{self, Site, gap};
use Flaw::*;
use shredlog_conformance::{Backend, Suite};
use shredlog_store::{
    BackendError, Batch, Bytes, Capabilities, Change, Direction, FeedEntry, Key, KeyRange, Limit,
    Outcome, Row, Store, View, async_trait,
};
use shredlog_tenancy::TenantName;
use shredlog_testkit::MemoryStore;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    EmptyFeedHasLengthOne,
    SortsGets,
    FoldsKeyCase,
    KeepsTheFirstValue,
    EmptyIsAbsent,
    CutsValuesAtNul,
    ForgetsTheStamp,
    IgnoresDeletes,
    IgnoresRewrites,
    ComparesSignedBytes,
    ReversesTheForwardPage,
    IncludesTheEnd,
    ReturnsOneItemTooMany,
    IgnoresTheByteLimit,
    CapsPages,
    AnswersTheLastPosition,
    KeepsRefusedEntries,
    IgnoresValueChecks,
    IgnoresAbsenceChecks,
    ChecksAfterWriting,
    ReportsOneFailedCheck,
    SkipsReadOnlyBatches,
    StatesSmallLimits,
    CutsLongKeys,
    CutsLongValues,
    RefusesLargeCommits,
    RunsOutOfParameters,
    CachesViews,
    ChecksThenWrites,
    LocksOnlyWrittenRows,
    NumbersBeforeLocking,
    NumbersFromASequence,
    WritesRowByRow,
    SnapshotIsLatest,
    SnapshotBlocksWriters,
    IgnoresTheTenant,
    FoldsTenantCase,
    ForgetsOnClose,
    OutageIsAbsence,
}

pub(crate) const PROOFS: Proofs<Flaw> = &[
    (EmptyFeedHasLengthOne, &["store.unwritten"]),
    (SortsGets, &["store.get.order"]),
    (FoldsKeyCase, &["store.get.exact"]),
    (KeepsTheFirstValue, &["store.put.replace"]),
    (EmptyIsAbsent, &["store.put.empty", "store.check.empty"]),
    (CutsValuesAtNul, &["store.put.binary"]),
    (ForgetsTheStamp, &["store.put.stamped"]),
    (IgnoresDeletes, &["store.delete"]),
    (IgnoresRewrites, &["store.feed.rewrite"]),
    (ComparesSignedBytes, &["store.scan.order"]),
    (ReversesTheForwardPage, &["store.scan.backward", "store.feed.backward"]),
    (IncludesTheEnd, &["store.scan.bounds", "store.feed.ranges"]),
    (ReturnsOneItemTooMany, &["store.scan.items", "store.feed.limit"]),
    (IgnoresTheByteLimit, &["store.scan.bytes", "store.feed.limit"]),
    (CapsPages, &["store.scan.long"]),
    (AnswersTheLastPosition, &["store.feed.numbering"]),
    (KeepsRefusedEntries, &["store.feed.refusal", "store.check.atomic"]),
    (IgnoresValueChecks, &["store.check.value"]),
    (IgnoresAbsenceChecks, &["store.check.absent"]),
    (ChecksAfterWriting, &["store.check.before"]),
    (ReportsOneFailedCheck, &["store.check.failed"]),
    (SkipsReadOnlyBatches, &["store.check.only"]),
    (StatesSmallLimits, &["store.limits.stated"]),
    (CutsLongKeys, &["store.limits.key"]),
    (CutsLongValues, &["store.limits.value"]),
    (RefusesLargeCommits, &["store.limits.commit"]),
    (RunsOutOfParameters, &["store.limits.rows"]),
    (CachesViews, &["store.race.fresh"]),
    (ChecksThenWrites, &["store.race.update", "store.race.create"]),
    (LocksOnlyWrittenRows, &["store.race.skew"]),
    (NumbersBeforeLocking, &["store.race.feed"]),
    (NumbersFromASequence, &["store.race.follower"]),
    (WritesRowByRow, &["store.race.whole", "store.race.cancel"]),
    (SnapshotIsLatest, &["store.snapshot.frozen", "store.race.snapshot"]),
    (SnapshotBlocksWriters, &["store.snapshot.writers"]),
    (IgnoresTheTenant, &["store.tenants.apart"]),
    (FoldsTenantCase, &["store.tenants.names"]),
    (ForgetsOnClose, &["store.reopen"]),
    (OutageIsAbsence, &["store.outage"]),
];

pub(crate) fn suite(flaw: Option<Flaw>) -> Suite {
    let suite = Suite::new().store("broken", backend(flaw));
    match flaw {
        Some(SnapshotBlocksWriters) => suite.time_limit(Duration::from_secs(1)),
        _ => suite,
    }
}

pub(crate) fn backend(flaw: Option<Flaw>) -> Backend<dyn Store> {
    site::backend(flaw, |site| Arc::new(BrokenStore(site)) as Arc<dyn Store>)
}

#[derive(Debug, Default)]
struct Data {
    store: Mutex<MemoryStore>,
    sequence: AtomicU64,
    table_lock: Arc<RwLock<()>>,
}

type Shared = Arc<Site<Flaw, Data>>;

#[derive(Debug)]
struct BrokenStore(Shared);

fn stored_key(site: &Shared, key: &Key) -> Key {
    match () {
        () if site.has(FoldsKeyCase) => key.to_ascii_lowercase().into(),
        () if site.has(CutsLongKeys) => key.slice(..key.len().min(255)),
        () => key.clone(),
    }
}

impl BrokenStore {
    fn sound(&self) -> MemoryStore {
        self.0.data.store.lock().unwrap().clone()
    }

    fn stored_tenant(&self, tenant: &TenantName) -> TenantName {
        match () {
            () if self.0.has(IgnoresTheTenant) => TenantName::system(),
            () if self.0.has(FoldsTenantCase) => {
                tenant.as_str().to_lowercase().parse().unwrap_or_else(|_| tenant.clone())
            }
            () => tenant.clone(),
        }
    }

    fn view(&self, store: MemoryStore, tenant: &TenantName) -> BrokenView {
        let sound = store.latest(&self.stored_tenant(tenant));
        BrokenView { site: self.0.clone(), sound, _lock: None }
    }

    /// The batch as the flaw misreads it.
    fn misread(&self, tenant: &TenantName, mut batch: Batch) -> Batch {
        let site = &self.0;
        for write in &mut batch.writes {
            write.key = stored_key(site, &write.key);
            write.change = match write.change.clone() {
                Change::PutStamped(value) if site.has(ForgetsTheStamp) => Change::Put(value),
                Change::Put(value) if site.has(EmptyIsAbsent) && value.is_empty() => Change::Delete,
                Change::Put(value) if site.has(CutsValuesAtNul) => {
                    Change::Put(value.iter().copied().take_while(|&byte| byte != 0).collect())
                }
                Change::Put(value) if site.has(CutsLongValues) => {
                    Change::Put(value.slice(..value.len().min(1 << 20)))
                }
                change => change,
            };
        }
        batch.writes.retain(|write| match write.change {
            Change::Delete => !site.has(IgnoresDeletes),
            _ if site.has(KeepsTheFirstValue) => {
                !self.sound().tamper(tenant, |rows, _| rows.contains_key(&write.key))
            }
            _ => true,
        });
        batch.rewrites.retain(|_| !site.has(IgnoresRewrites));
        let skipped = site.has(SkipsReadOnlyBatches) && batch.is_read_only();
        batch.checks.retain(|check| {
            let flaw = check.expected.as_ref().map_or(IgnoresAbsenceChecks, |_| IgnoresValueChecks);
            !skipped && !site.has(flaw)
        });
        batch
    }

    /// Commits in several steps where a sound store takes one.
    async fn commit_in_steps(
        &self,
        tenant: &TenantName,
        mut batch: Batch,
    ) -> Result<Outcome, BackendError> {
        let (site, sound) = (&self.0, self.sound());
        if site.has(ChecksThenWrites) || site.has(LocksOnlyWrittenRows) {
            let checks = Batch { checks: batch.checks.clone(), ..Batch::default() };
            if let refused @ Outcome::Refused { .. } = sound.commit(tenant, checks).await? {
                return Ok(refused);
            }
            gap().await;
            let written = |key: &Key| batch.writes.iter().any(|write| write.key == key);
            batch.checks.retain(|check| site.has(LocksOnlyWrittenRows) && written(&check.key));
        } else if site.has(ChecksAfterWriting) {
            let writes = Batch { writes: batch.writes.clone(), ..Batch::default() };
            sound.commit(tenant, writes).await?;
        } else if site.has(WritesRowByRow) {
            for write in std::mem::take(&mut batch.writes) {
                sound.commit(tenant, Batch { writes: vec![write], ..Batch::default() }).await?;
                gap().await;
            }
        } else if site.has(NumbersBeforeLocking) {
            let first_position = sound.latest(tenant).feed_len().await? + 1;
            gap().await;
            sound.commit(tenant, batch).await?;
            return Ok(Outcome::Applied { first_position });
        } else if site.has(NumbersFromASequence) {
            let taken = site.data.sequence.fetch_add(batch.feed.len() as u64, Ordering::SeqCst);
            if taken.is_multiple_of(8) {
                gap().await;
            }
            sound.tamper(tenant, |_, feed| feed.extend((taken + 1..).zip(batch.feed)));
            return Ok(Outcome::Applied { first_position: taken + 1 });
        }
        sound.commit(tenant, batch).await
    }
}

#[async_trait]
impl Store for BrokenStore {
    fn capabilities(&self) -> Capabilities {
        let max_value_len = if self.0.has(StatesSmallLimits) { 1 << 20 } else { 2 << 20 };
        Capabilities { max_value_len, max_commit_len: 16 << 20, ..self.sound().capabilities() }
    }

    fn latest(&self, tenant: &TenantName) -> Arc<dyn View> {
        let store = if self.0.has(CachesViews) { self.sound().copy() } else { self.sound() };
        Arc::new(self.view(store, tenant))
    }

    async fn snapshot(&self, tenant: &TenantName) -> Result<Arc<dyn View>, BackendError> {
        self.0.reach()?;
        let store = if self.0.has(SnapshotIsLatest) { self.sound() } else { self.sound().copy() };
        let lock = self.0.data.table_lock.clone().read_owned().await;
        let _lock = self.0.has(SnapshotBlocksWriters).then_some(lock);
        Ok(Arc::new(BrokenView { _lock, ..self.view(store, tenant) }))
    }

    async fn commit(&self, tenant: &TenantName, batch: Batch) -> Result<Outcome, BackendError> {
        let (site, tenant) = (&self.0, &self.stored_tenant(tenant));
        site.reach()?;
        drop(site.data.table_lock.write().await);
        let feed = batch.feed.clone();
        if site.has(RefusesLargeCommits) && feed.iter().map(Bytes::len).sum::<usize>() > 4 << 20 {
            return Err(BackendError::refused("the packet is too large"));
        }
        Ok(match self.commit_in_steps(tenant, self.misread(tenant, batch)).await? {
            Outcome::Applied { first_position } if site.has(AnswersTheLastPosition) => {
                Outcome::Applied { first_position: first_position + feed.len() as u64 - 1 }
            }
            Outcome::Refused { failed } if site.has(ReportsOneFailedCheck) => {
                Outcome::Refused { failed: failed[..1].to_vec() }
            }
            refused @ Outcome::Refused { .. } if site.has(KeepsRefusedEntries) => {
                self.sound().commit(tenant, Batch { feed, ..Batch::default() }).await?;
                refused
            }
            outcome => outcome,
        })
    }

    async fn close(&self) -> Result<(), BackendError> {
        if self.0.has(ForgetsOnClose) {
            *self.0.data.store.lock().unwrap() = MemoryStore::new();
        }
        Ok(())
    }
}

#[derive(Debug)]
struct BrokenView {
    site: Shared,
    sound: Arc<dyn View>,
    _lock: Option<OwnedRwLockReadGuard<()>>,
}

impl BrokenView {
    /// Reads a page in the direction and up to the limit that the flaw makes of those asked for.
    async fn page<T, F: Future<Output = Result<Vec<T>, BackendError>>>(
        &self,
        direction: Direction,
        limit: Limit,
        read: impl FnOnce(Direction, Limit) -> F,
    ) -> Result<Vec<T>, BackendError> {
        self.site.reach()?;
        let Limit { items, bytes } = limit;
        let limit = match () {
            () if self.site.has(IgnoresTheByteLimit) => Limit { items, bytes: usize::MAX },
            () if self.site.has(CapsPages) => Limit { items: items.min(1000), bytes },
            () if self.site.has(ReturnsOneItemTooMany) => {
                Limit { items: items.saturating_add(1), bytes }
            }
            () => limit,
        };
        if self.site.has(ReversesTheForwardPage) && direction == Direction::Backward {
            return Ok(read(Direction::Forward, limit).await?.into_iter().rev().collect());
        }
        read(direction, limit).await
    }
}

#[async_trait]
impl View for BrokenView {
    async fn get(&self, keys: &[Key]) -> Result<Vec<Option<Bytes>>, BackendError> {
        if self.site.has(OutageIsAbsence) && self.site.reach().is_err() {
            return Ok(vec![None; keys.len()]);
        }
        self.site.reach()?;
        if self.site.has(RunsOutOfParameters) && keys.len() > usize::from(u16::MAX) {
            return Err(BackendError::refused("too many parameters"));
        }
        let mut keys: Vec<Key> = keys.iter().map(|key| stored_key(&self.site, key)).collect();
        if self.site.has(SortsGets) {
            keys.sort();
        }
        self.sound.get(&keys).await
    }

    async fn scan(
        &self,
        range: &KeyRange,
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<Row>, BackendError> {
        let mut range = range.clone();
        if self.site.has(IncludesTheEnd) {
            range.end = range.end.map(|end| [&end[..], &[0]].concat().into());
        }
        let read = |direction, limit| self.sound.scan(&range, direction, limit);
        let mut rows = self.page(direction, limit, read).await?;
        if self.site.has(ComparesSignedBytes) {
            rows.sort_by_key(|row| Vec::from_iter(row.key.iter().map(|byte| byte.cast_signed())));
        }
        Ok(rows)
    }

    async fn feed(
        &self,
        positions: &[Range<u64>],
        direction: Direction,
        limit: Limit,
    ) -> Result<Vec<FeedEntry>, BackendError> {
        let more = u64::from(self.site.has(IncludesTheEnd));
        let positions: Vec<_> =
            positions.iter().map(|range| range.start..range.end.saturating_add(more)).collect();
        self.page(direction, limit, |direction, limit| {
            self.sound.feed(&positions, direction, limit)
        })
        .await
    }

    async fn feed_len(&self) -> Result<u64, BackendError> {
        self.site.reach()?;
        Ok(self.sound.feed_len().await?.max(self.site.has(EmptyFeedHasLengthOne).into()))
    }
}
