//! Cuts the power after every change that the key file makes to the disk.
//!
//! What was not synced then is kept, dropped or torn, write by write. The folder's own changes are
//! kept up to any point since it was last synced.

use crate::KeyFile;
use crate::disk::Change;
use shredlog_keyring::{Finality, KeyName, KeyRing, Roots, SecretKey, Slots, WrappedKey};
use shredlog_rings::{SlotRing, StoreRegister};
use shredlog_tenancy::{Revision, ScopeId, TenantId, Timestamp};
use shredlog_testkit::{MemoryRoots, MemoryStore};
use std::collections::HashMap;
use std::fs::File;
use std::io::{Cursor, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
enum Event {
    Write(usize, usize, Vec<u8>),
    SetLen(usize, usize),
    Sync(usize),
    /// The file that the key file's name leads to from now on.
    Named(usize),
    SyncFolder,
}

#[derive(Debug, Default)]
struct Log {
    events: Vec<Event>,
    /// Each inode's and each draft's file, by the number of the event that made it. The first is 0.
    inodes: HashMap<u64, usize>,
    drafts: HashMap<PathBuf, usize>,
    /// For each sync, how many went through its handle before it.
    earlier_syncs: Vec<u64>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History(Arc<Mutex<Log>>);

impl History {
    pub(crate) fn note(&self, change: Change<'_>) {
        let log = &mut *self.0.lock().unwrap();
        let inode = |file: &File| file.metadata().unwrap().ino();
        let id = |file| log.inodes.get(&inode(file)).copied().unwrap_or(0);
        let event = match change {
            Change::Create(path, file) => {
                log.inodes.insert(inode(file), log.events.len() + 1);
                log.drafts.insert(path.into(), log.events.len() + 1);
                return;
            }
            Change::Remove(path) => {
                log.drafts.remove(path);
                return;
            }
            Change::Write(file, at, bytes) => Event::Write(id(file), at as usize, bytes.into()),
            Change::SetLen(file, len) => Event::SetLen(id(file), len as usize),
            Change::Sync(mut file) => {
                // The key file never uses a handle's position, so that can count them.
                log.earlier_syncs.push(file.seek(SeekFrom::Current(1)).unwrap() - 1);
                Event::Sync(id(file))
            }
            Change::Rename(from) => Event::Named(log.drafts[from]),
            Change::SyncFolder => Event::SyncFolder,
        };
        log.events.push(event);
    }

    fn events(&self) -> Vec<Event> {
        self.0.lock().unwrap().events.clone()
    }
}

/// The key file after a cut that follows `events`. `draw(n)` picks a number below `n`.
fn after_cut(first: &[u8], events: &[Event], mut draw: impl FnMut(usize) -> usize) -> Vec<u8> {
    let synced = events.iter().rposition(|it| matches!(it, Event::SyncFolder)).unwrap_or(0);
    let named = events[..synced + draw(events.len() - synced + 1)].iter().rev();
    let named = named.filter_map(|it| if let Event::Named(id) = it { Some(*id) } else { None });
    let file = named.chain([0]).next().unwrap();
    let synced = events.iter().rposition(|it| matches!(it, Event::Sync(id) if *id == file));
    let mut bytes = if file == 0 { first.to_vec() } else { Vec::new() };
    for (index, event) in events.iter().enumerate() {
        let fate = if Some(index) < synced { 0 } else { draw(4) };
        match event {
            Event::SetLen(id, len) if *id == file && fate < 2 => bytes.resize(*len, 0),
            Event::Write(id, at, new) if *id == file && at + new.len() <= bytes.len() => {
                let kept = match fate {
                    0 => 0..new.len(),
                    1 => 0..draw(new.len()),
                    2 => draw(new.len())..new.len(),
                    _ => 0..0,
                };
                bytes[at + kept.start..at + kept.end].copy_from_slice(&new[kept]);
            }
            _ => {}
        }
    }
    bytes
}

fn name(number: u8) -> KeyName {
    let (tenant, scope) = (TenantId::from_bytes([1; 16]), ScopeId::from_bytes([number; 24]));
    KeyName { tenant, scope, revision: Revision::FIRST }
}

/// What was acknowledged, and what was under way, when a step began.
#[derive(Clone, Default)]
struct Promised {
    live: Vec<(KeyName, WrappedKey)>,
    destroyed: Vec<(KeyName, WrappedKey)>,
    backups: bool,
}

struct Run {
    ring: SlotRing,
    roots: MemoryRoots,
    history: History,
    now: Promised,
    /// For each step: the events up to its end, the promises while it ran, and the roots that a cut
    /// in it leaves. Those are durable before the key file relies on them.
    steps: Vec<(usize, Promised, MemoryRoots)>,
}

impl Run {
    fn end_step(&mut self) {
        self.steps.push((self.history.events().len(), self.now.clone(), self.roots.copy()));
    }

    async fn make(&mut self, numbers: std::ops::Range<u8>) {
        let keys = Vec::from_iter(numbers.map(|it| (name(it), SecretKey::random())));
        let wrapped = self.ring.wrap(&keys).await.unwrap().into_iter().map(Result::unwrap);
        self.end_step();
        self.now.live.extend(keys.iter().map(|(name, _)| *name).zip(wrapped));
    }

    async fn destroy(&mut self, count: usize) {
        let keys = Vec::from_iter(self.now.live.drain(..count));
        self.ring.destroy(&Vec::from_iter(keys.iter().map(|(name, _)| *name))).await.unwrap();
        self.end_step();
        self.now.destroyed.extend(keys);
    }
}

async fn rotate(ring: &SlotRing) {
    let register = StoreRegister::new(Arc::new(MemoryStore::new()));
    ring.begin_rotation(Timestamp::UNIX_EPOCH).await.unwrap();
    let mut file = Cursor::new(Vec::new());
    let backup = ring.back_up(&register, &mut file, Timestamp::UNIX_EPOCH).await.unwrap();
    ring.end_rotation(&backup, None).await.unwrap();
}

async fn check(path: &Path, promised: &Promised, roots: MemoryRoots, also_rotate: bool) {
    let ring = SlotRing::with_roots(Arc::new(KeyFile::open(path).await.unwrap()), Arc::new(roots));
    if also_rotate {
        rotate(&ring).await;
    }
    assert!(ring.unwrap(&promised.live).await.unwrap().iter().all(Result::is_ok));
    assert!(ring.unwrap(&promised.destroyed).await.unwrap().iter().all(Result::is_err));
    if promised.backups {
        let (name, _) = promised.live[0];
        assert_ne!(ring.destroy(&[name]).await.unwrap(), [Ok(Finality::Final)]);
    }
}

#[tokio::test]
async fn key_6_and_key_9_a_power_cut_at_any_write_loses_no_key_and_revives_none() {
    let folder = tempfile::tempdir().unwrap();
    let (path, cut_path) = (folder.path().join("keys"), folder.path().join("cut"));
    let file = KeyFile::open_or_create(&path).await.unwrap();
    let (first, history) = (std::fs::read(&path).unwrap(), file.file.disk.history.clone());
    let roots = MemoryRoots::default();
    let ring = SlotRing::with_roots(Arc::new(file), Arc::new(roots.clone()));
    let mut run = Run { ring, roots, history, now: Promised::default(), steps: Vec::new() };
    let (register, now) = (StoreRegister::new(Arc::new(MemoryStore::new())), Timestamp::UNIX_EPOCH);

    run.ring.set_up(None, now).await.unwrap();
    run.make(0..8).await;
    run.destroy(2).await;
    for numbers in [10..13, 20..23] {
        run.ring.begin_rotation(now).await.unwrap();
        run.end_step();
        run.make(numbers).await;
        run.destroy(1).await;
        let backup = run.ring.back_up(&register, &mut Cursor::new(Vec::new()), now).await.unwrap();
        run.end_step();
        run.now.backups = true;
        run.ring.end_rotation(&backup, None).await.unwrap();
        run.end_step();
        run.destroy(1).await;
    }
    run.make(30..32).await;
    assert!(run.roots.get(2).await.unwrap().is_none());

    let (events, mut seed) = (run.history.events(), 1_u64);
    let mut draw = |below: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % below
    };
    assert_eq!(events.iter().filter(|it| matches!(it, Event::Named(_))).count(), 2);
    for cut in 0..=events.len() {
        // At a step's last event, the next step's promises hold already.
        let step = run.steps.iter().find(|(end, ..)| cut < *end);
        let (promised, roots) = step.map_or((&run.now, &run.roots), |(_, it, roots)| (it, roots));
        for attempt in 0..8 {
            std::fs::write(&cut_path, after_cut(&first, &events[..cut], &mut draw)).unwrap();
            check(&cut_path, promised, roots.copy(), attempt == 0).await;
        }
    }
}

/// Syncs that can run at once must not share a handle, or only one would learn of a failed write.
#[tokio::test]
async fn key_6_each_write_is_synced_through_a_handle_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let file = KeyFile::open_or_create(folder.path().join("keys")).await.unwrap();
    for number in 0..2 {
        file.destroy(&[name(number)]).await.unwrap();
    }
    assert!(file.file.disk.history.0.lock().unwrap().earlier_syncs.ends_with(&[0, 0]));
}
