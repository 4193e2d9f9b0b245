//! What is particular to a store in a file. The conformance kit covers the `Store` contract.

use shredlog_redb::{Access, RedbStore};
use shredlog_store::{BackendErrorKind, Batch, Bytes, Store};
use shredlog_tenancy::TenantName;
use std::path::Path;

fn tenant() -> TenantName {
    TenantName::new("t").unwrap()
}

async fn push(store: &RedbStore) {
    let batch = Batch { feed: vec![Bytes::from_static(b"entry")], ..Batch::default() };
    store.commit(&tenant(), batch).await.unwrap();
}

async fn len(store: &RedbStore) -> u64 {
    store.latest(&tenant()).feed_len().await.unwrap()
}

async fn with_one_entry(path: &Path) {
    let store = RedbStore::open_or_create(path, Access::Shared).await.unwrap();
    push(&store).await;
    store.close().await.unwrap();
}

#[tokio::test]
async fn shared_handles_see_each_others_commits() {
    let file = tempfile::NamedTempFile::new().unwrap();
    with_one_entry(file.path()).await;
    let first = RedbStore::open(file.path(), Access::Shared).await.unwrap();
    let second = RedbStore::open(file.path(), Access::Shared).await.unwrap();
    push(&first).await;
    assert_eq!(len(&second).await, 2);
    push(&second).await;
    assert_eq!(len(&first).await, 3);
}

#[tokio::test]
async fn an_exclusive_handle_shuts_others_out_until_it_is_closed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let only = RedbStore::open_or_create(file.path(), Access::Exclusive).await.unwrap();
    let error = RedbStore::open(file.path(), Access::Shared).await.unwrap_err();
    assert!(error.to_string().contains("exclusively"), "{error}");
    only.close().await.unwrap();
    RedbStore::open(file.path(), Access::Shared).await.unwrap();
}

#[tokio::test]
async fn reading_leaves_the_file_unchanged() {
    let file = tempfile::NamedTempFile::new().unwrap();
    with_one_entry(file.path()).await;
    let before = std::fs::read(file.path()).unwrap();
    let store = RedbStore::open(file.path(), Access::Shared).await.unwrap();
    assert_eq!(len(&store).await, 1);
    store.close().await.unwrap();
    assert!(std::fs::read(file.path()).unwrap() == before);
}

#[tokio::test]
async fn a_copy_taken_beside_an_idle_writer_opens() {
    let folder = tempfile::tempdir().unwrap();
    let [live, copy] = ["live", "copy"].map(|name| folder.path().join(name));
    let store = RedbStore::open_or_create(&live, Access::Shared).await.unwrap();
    push(&store).await;
    std::fs::copy(live, &copy).unwrap();
    assert_eq!(len(&RedbStore::open(copy, Access::Shared).await.unwrap()).await, 1);
}

#[tokio::test]
async fn opening_creates_nothing_and_names_a_file_that_is_no_store() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.redb");
    assert!(RedbStore::open(&path, Access::Shared).await.is_err());
    assert!(!path.exists());

    std::fs::write(&path, "a shopping list ".repeat(500)).unwrap();
    let error = RedbStore::open_or_create(&path, Access::Shared).await.unwrap_err();
    assert_eq!(error.kind(), BackendErrorKind::Damaged, "{error}");
    assert_eq!(std::fs::metadata(&path).unwrap().len(), 8000);
}
