//! What the conformance kit cannot make happen to slots.

use shredlog_keyfile::KeyFile;
use shredlog_keyring::{Bytes, KeyName, SealedKey, SecretKey, Slot, Slots};
use shredlog_rings::StoreSlots;
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use shredlog_testkit::{Faults, MemoryStore};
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
    let file = KeyFile::open_or_create(folder.path().join("keys")).await.unwrap();
    file.fill(&[key(1)], Bytes::new()).await.unwrap();
    std::fs::copy(folder.path().join("keys"), folder.path().join("keys.new")).unwrap();
    file.destroy(&[key(1).0]).await.unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
