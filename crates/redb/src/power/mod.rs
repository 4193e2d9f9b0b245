//! JRN-1 on a disk that loses power, or fills up, at every step.

mod recorder;

use crate::file::DatabaseFile;
use crate::{Access, RedbStore};
use recorder::{Platter, Recorder, Step};
use shredlog_store::{
    BackendError, Batch, Bytes, Change, Direction, FeedEntry, KeyRange, Limit, Store, Write,
};
use shredlog_tenancy::TenantName;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use tempfile::TempDir;

const FILE: &str = "data.redb";
const COMMITS: u64 = 12;

fn tenant() -> TenantName {
    TenantName::new("t").unwrap()
}

/// Every fourth commit spans many blocks.
fn entry(number: u64) -> Bytes {
    vec![number as u8; if number.is_multiple_of(4) { 20_000 } else { 100 }].into()
}

/// Adds an entry, empties the one before it, and moves a row from that one's number to its own.
fn batch(number: u64) -> Batch {
    let write = |number: u64, change| Write { key: number.to_string().into(), change };
    let before = FeedEntry { position: number - 1, value: Bytes::new() };
    Batch {
        checks: Vec::new(),
        writes: vec![write(number - 1, Change::Delete), write(number, Change::Put(entry(number)))],
        feed: vec![entry(number)],
        rewrites: Vec::from_iter((number > 1).then_some(before)),
    }
}

/// How many commits the store holds, each of which must be whole.
async fn commits(store: &RedbStore) -> Result<u64, BackendError> {
    let view = store.snapshot(&tenant()).await?;
    let all = 1..u64::MAX;
    let feed = view.feed(&[all], Direction::Forward, Limit::PAGE).await?;
    let len = feed.len() as u64;
    let expected = (1..=len).map(|at| (at, if at == len { entry(at) } else { Bytes::new() }));
    assert!(feed.into_iter().map(|it| (it.position, it.value)).eq(expected));
    let rows = view.next_page(&mut KeyRange::prefix(&[])).await?;
    let expected = (len > 0).then(|| (len.to_string().into(), entry(len)));
    assert!(rows.into_iter().map(|it| (it.key, it.value)).eq(expected));
    Ok(len)
}

async fn open(folder: &Path, access: Access, disk: &Recorder) -> Result<RedbStore, BackendError> {
    DatabaseFile::open(folder.join(FILE), access.into(), true, Arc::new(disk.clone()))
        .await
        .map(RedbStore)
}

/// Goes on from what the store holds. It restarts the log, shrinks the file, and closes it twice.
async fn work(store: &RedbStore, disk: &Recorder) -> Result<(), BackendError> {
    for number in commits(store).await? + 1..=COMMITS {
        store.commit(&tenant(), batch(number)).await?;
        disk.note(Step::Acknowledged(number));
        match number {
            3 if store.0.access() == Access::Exclusive => store.0.restart_log()?,
            6 => store.shrink().await?,
            9 | COMMITS => store.close().await?,
            _ => {}
        }
    }
    Ok(())
}

/// Seed 0 drops all that was not synced, and 1 keeps it all. The others toss a coin for each sector.
fn coin(step: usize, seed: u64) -> impl FnMut() -> bool {
    let mut hasher = DefaultHasher::new();
    (step, seed).hash(&mut hasher);
    move || {
        hasher.write_u8(0);
        seed == 1 || (seed > 1 && hasher.finish().is_multiple_of(2))
    }
}

/// Opens what a power cut leaves of `platter`, on a real disk, and writes to it.
async fn check_cut(platter: &Platter, step: usize, seed: u64) {
    let folder = TempDir::new().unwrap();
    platter.cut(folder.path(), &mut coin(step, seed));
    let access = [Access::Shared, Access::Exclusive][(step + seed as usize) % 2];
    let recovered = async {
        let store = open(folder.path(), access, &Recorder::default()).await?;
        let found = commits(&store).await?;
        store.commit(&tenant(), batch(found + 1)).await?;
        assert_eq!(commits(&store).await?, found + 1);
        Ok::<_, BackendError>(found)
    };
    let (found, sure) = (recovered.await, platter.acknowledged);
    let is_whole = found.as_ref().is_ok_and(|found| (sure..=sure + 1).contains(found));
    assert!(
        is_whole,
        "step {step}, seed {seed}: {sure} commits were acknowledged, and then {found:?}"
    );
}

async fn record(access: Access) -> Vec<Step> {
    let (folder, disk) = (TempDir::new().unwrap(), Recorder::default());
    work(&open(folder.path(), access, &disk).await.unwrap(), &disk).await.unwrap();
    disk.steps()
}

async fn cut_at_every_step(access: Access) {
    let (steps, mut platter) = (record(access).await, Platter::default());
    for (number, step) in steps.iter().enumerate() {
        platter.take(step);
        for seed in 0..4 {
            check_cut(&platter, number, seed).await;
        }
    }
    assert_eq!(platter.acknowledged, COMMITS);
}

/// The same handle works again once there is room, and a power cut at either time loses nothing.
async fn fill_at_every_step(access: Access) {
    let (steps, mut failures) = (record(access).await.len(), 0);
    for step in 0..steps {
        let (folder, disk) = (TempDir::new().unwrap(), Recorder::default());
        let check = async || {
            let mut platter = Platter::default();
            disk.steps().iter().for_each(|step| platter.take(step));
            check_cut(&platter, step, step as u64 % 3).await;
            platter.acknowledged
        };
        disk.fill_from(Some(step));
        let opened = open(folder.path(), access, &disk).await;
        let worked = async { work(&opened.clone()?, &disk).await }.await;
        if let Err(error) = worked {
            assert!(error.to_string().contains("free some space"), "step {step}: {error}");
            failures += 1;
        }
        let sure = check().await;

        disk.fill_from(None);
        let store = match opened {
            Ok(store) => store,
            Err(_) => open(folder.path(), access, &disk).await.unwrap(),
        };
        assert!(commits(&store).await.unwrap() >= sure, "step {step}");
        work(&store, &disk).await.unwrap();
        disk.note(Step::Acknowledged(COMMITS));
        check().await;
    }
    assert!(failures > steps / 2);
}

#[tokio::test]
async fn jrn_1_a_shared_store_loses_power_at_every_step() {
    cut_at_every_step(Access::Shared).await;
}

#[tokio::test]
async fn jrn_1_an_exclusive_store_loses_power_at_every_step() {
    cut_at_every_step(Access::Exclusive).await;
}

#[tokio::test]
async fn jrn_1_a_shared_stores_disk_fills_at_every_step() {
    fill_at_every_step(Access::Shared).await;
}

#[tokio::test]
async fn jrn_1_an_exclusive_stores_disk_fills_at_every_step() {
    fill_at_every_step(Access::Exclusive).await;
}
