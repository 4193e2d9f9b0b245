//! The calls that reach a whole ring, which the conformance kit leaves alone. The key file must answer
//! them as the other slots do.

use shredlog_keyfile::KeyFile;
use shredlog_keyring::{Bytes, KeyName, Mark, SealedKey, SecretKey, Slot, Slots};
use shredlog_rings::StoreSlots;
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use shredlog_testkit::{Faults, MemorySlots, MemoryStore};
use std::collections::BTreeMap;
use std::sync::Arc;
use tempfile::TempDir;

const TENANT: TenantId = TenantId::from_bytes([1; 16]);

fn under(root: u16) -> SealedKey {
    SealedKey::new(0, root, &[7; SecretKey::WRAPPED_LEN])
}

fn key(number: u16) -> (KeyName, SealedKey) {
    let scope = ScopeId::from_bytes(number.to_be_bytes().repeat(12).try_into().unwrap());
    (KeyName { tenant: TENANT, scope, revision: Revision::FIRST }, under(1))
}

/// Two handles on each kind.
async fn every_kind(folder: &TempDir) -> [[Arc<dyn Slots>; 2]; 3] {
    let (memory, store) = (MemorySlots::new(), Arc::new(MemoryStore::new()));
    let file =
        async || Arc::new(KeyFile::open_or_create(folder.path().join("keys")).await.unwrap());
    [
        [file().await, file().await],
        [Arc::new(memory.clone()), Arc::new(memory)],
        [Arc::new(StoreSlots::new(store.clone())), Arc::new(StoreSlots::new(store))],
    ]
}

async fn listed(slots: &dyn Slots) -> BTreeMap<KeyName, Slot> {
    let (mut all, mut from) = (BTreeMap::new(), Some(Bytes::new()));
    while let Some(cursor) = from {
        let page = slots.list(cursor).await.unwrap();
        all.extend(page.slots);
        from = page.next;
    }
    all
}

#[tokio::test]
async fn key_9_no_key_is_added_under_an_outdated_state() {
    let folder = TempDir::new().unwrap();
    for [one, two] in every_kind(&folder).await {
        assert_eq!(one.swap_state(Bytes::new(), "first".into()).await, Ok(true));
        assert_eq!(two.swap_state(Bytes::new(), "rival".into()).await, Ok(false));
        assert_eq!(two.fill(&[key(1)], Bytes::new()).await, Ok(None));
        assert!(listed(&*one).await.is_empty());
        assert!(two.fill(&[key(1)], two.state().await.unwrap()).await.unwrap().is_some());
    }
}

#[tokio::test]
async fn key_9_resealing_reaches_every_key_and_every_handle_and_clearing_leaves_the_state() {
    let folder = TempDir::new().unwrap();
    for [one, two] in every_kind(&folder).await {
        let keys = Vec::from_iter((0..5000).map(key));
        one.swap_state(Bytes::new(), "state".into()).await.unwrap();
        one.fill(&keys, "state".into()).await.unwrap();
        one.set_applied(TENANT, Mark::default()).await.unwrap();
        two.destroy(&[keys[0].0]).await.unwrap();
        one.reseal(Arc::new(|_, _| Some(under(2)))).await.unwrap();

        let mut wanted = BTreeMap::from_iter(keys.iter().map(|it| (it.0, Slot::Key(under(2)))));
        wanted.insert(keys[0].0, Slot::Destroyed);
        assert!(listed(&*two).await == wanted);
        assert_eq!(two.applied(TENANT).await, Ok(Some(Mark::default())));

        two.clear().await.unwrap();
        assert!(listed(&*one).await.is_empty());
        assert_eq!((one.applied(TENANT).await, one.state().await), (Ok(None), Ok("state".into())));
    }
}

#[tokio::test]
async fn key_9_resealing_writes_back_no_key_that_was_destroyed_meanwhile() {
    let (store, faults) = (Arc::new(MemoryStore::new()), Faults::new());
    let (slow, other) = (StoreSlots::new(faults.store(store.clone())), StoreSlots::new(store));
    other.fill(&[key(1)], Bytes::new()).await.unwrap();
    let mut pause = faults.pause_next("commit");
    let (resealed, ()) = tokio::join!(slow.reseal(Arc::new(|_, _| Some(under(2)))), async {
        pause.reached().await;
        other.destroy(&[key(1).0]).await.unwrap();
        drop(pause);
    });
    assert_eq!(resealed.and(other.read(&[key(1).0]).await), Ok(vec![Some(Slot::Destroyed)]));
}

#[tokio::test]
async fn key_6_destroying_removes_what_a_killed_rewrite_left() {
    let folder = TempDir::new().unwrap();
    let [[file, _], ..] = every_kind(&folder).await;
    file.fill(&[key(1)], Bytes::new()).await.unwrap();
    std::fs::copy(folder.path().join("keys"), folder.path().join("keys.new")).unwrap();
    file.destroy(&[key(1).0]).await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
