//! batpak with a key for each entity, set up so that an acknowledged append is durable.
//!
//! Its writer replies before it syncs, so a single append also waits on its durability gate. A batch
//! syncs itself.

use crate::work::{PAYLOAD, System, Turns, scratch};
use anyhow::{Result, ensure};
use batpak::id::IdempotencyKey;
use batpak::prelude::{AppendOptions, Coordinate, EventKind, Store};
use batpak::store::{
    BatchAppendItem, CausationRef, DurabilityGate, KeyScopeGranularity, ShredScope, StoreConfig,
    SyncMode, WatermarkKind,
};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tempfile::TempDir;

const KIND: EventKind = EventKind::custom(0xF, 1);
/// Its default limit for a batch is 256.
const FILL_BATCH: usize = 200;

/// The settings that suit one sort of work.
#[derive(Clone, Copy)]
pub enum Tuning {
    /// Single appends, in groups of at most this many.
    Groups(u32),
    /// Batches, which a sync after every event would sync twice.
    Batches,
}

pub struct Batpak {
    store: Store,
    folder: TempDir,
    /// Its group commit refuses an append that has no idempotency key.
    next_key: Option<AtomicU64>,
}

fn entity(number: usize) -> Coordinate {
    Coordinate::new(format!("subject:{number}"), "bench").expect("a valid coordinate")
}

impl Batpak {
    pub fn open(tuning: Tuning) -> Result<Box<dyn System>> {
        let (folder, (group, sync_every)) = match tuning {
            Tuning::Groups(group) => (scratch()?, (group, 1)),
            Tuning::Batches => (scratch()?, (1, 1000)),
        };
        let config = StoreConfig::new(folder.path())
            .with_payload_encryption(KeyScopeGranularity::PerEntity)
            .with_sync_mode(SyncMode::SyncData)
            .with_sync_every_n_events(sync_every)
            .with_group_commit_max_batch(group);
        let next_key = (group > 1).then(|| 1.into());
        Ok(Box::new(Self { store: Store::open(config)?, folder, next_key }))
    }

    fn options(&self) -> AppendOptions {
        let key = self.next_key.as_ref().map(|next| next.fetch_add(1, Relaxed).into());
        let key = key.map(IdempotencyKey::from_u128);
        key.into_iter().fold(AppendOptions::new(), AppendOptions::with_idempotency)
    }

    fn append_one(&self, number: usize) -> Result<()> {
        let gate = DurabilityGate::new(WatermarkKind::Durable, Duration::from_secs(60));
        let options = self.options().with_gate(gate);
        Ok(self.store.append_with_options(&entity(number), KIND, &*PAYLOAD, options).map(drop)?)
    }

    fn append_batch(&self, entities: impl Iterator<Item = Coordinate>) -> Result<()> {
        let item =
            |to| BatchAppendItem::new(to, KIND, &*PAYLOAD, self.options(), CausationRef::None);
        Ok(self.store.append_batch(entities.map(item).collect::<Result<_, _>>()?).map(drop)?)
    }
}

impl System for Batpak {
    fn append(&self, writers: usize, records: usize, turns: Arc<Turns>) -> Result<()> {
        let turn = |number| {
            let began = Instant::now();
            match records {
                1 => self.append_one(number),
                _ => self.append_batch(std::iter::repeat_n(entity(number), records)),
            }
            .map(|()| began.elapsed())
        };
        let write = || {
            let latencies = std::iter::from_fn(|| turns.next()).map(turn);
            latencies.collect::<Result<_>>().map(|latencies| turns.note(latencies))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..writers).map(|_| scope.spawn(write)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("a writer panicked"))
        })
    }

    fn fill(&self, scopes: usize, records: usize) -> Result<()> {
        let numbers: Vec<usize> = (0..scopes * records).map(|index| index / records).collect();
        let append = |numbers: &[usize]| self.append_batch(numbers.iter().copied().map(entity));
        numbers.chunks(FILL_BATCH).try_for_each(append)
    }

    fn read(&self, scopes: usize) -> Result<usize> {
        let mut opened = 0;
        for entry in (0..scopes).flat_map(|number| self.store.by_entity(entity(number).entity())) {
            ensure!(
                self.store.get(entry.event_id())?.event.payload.as_str() == Some(PAYLOAD.as_str())
            );
            opened += 1;
        }
        Ok(opened)
    }

    fn verify(&self, _scopes: usize) -> Result<()> {
        ensure!(self.store.verify_chain()?.is_intact());
        Ok(())
    }

    fn erase(&self, scopes: Range<usize>) -> Result<()> {
        for number in scopes {
            ensure!(self.store.shred_scope(ShredScope::Entity(&entity(number)))?);
        }
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<TempDir> {
        self.store.close()?;
        Ok(self.folder)
    }
}
