//! JRN-1 for a store that is open exclusively. A copy of its open files is what a crash leaves.

use shredlog_redb::{Access, RedbStore};
use shredlog_store::{
    BackendError, BackendErrorKind, Batch, Bytes, Change, Check, Direction, Key, Limit, Outcome,
    Store, Write,
};
use shredlog_tenancy::TenantName;
use tempfile::TempDir;

const LOG: &str = "data.redb.redo";
const BLOCK_LEN: usize = 4096;

fn tenant() -> TenantName {
    TenantName::new("t").unwrap()
}

async fn open(folder: &TempDir, access: Access) -> Result<RedbStore, BackendError> {
    RedbStore::open_or_create(folder.path().join("data.redb"), access).await
}

/// Adds an entry, and moves a stamped row from the previous number to this one.
async fn push(store: &RedbStore, number: u64, len: usize) {
    let write = |number: u64, change| Write { key: number.to_string().into(), change };
    let writes =
        vec![write(number - 1, Change::Delete), write(number, Change::PutStamped("".into()))];
    let batch = Batch { feed: vec![Bytes::from(vec![7; len])], writes, ..Batch::default() };
    store.commit(&tenant(), batch).await.unwrap();
}

/// The number of commits that the files hold, each of them whole.
async fn commits(folder: &TempDir, access: Access) -> Result<u64, BackendError> {
    let view = open(folder, access).await?.latest(&tenant());
    let len = view.feed_len().await?;
    let rows = view.get(&[len - 1, len].map(|number| Key::from(number.to_string()))).await?;
    assert_eq!(rows, [None, Some(len.to_be_bytes().to_vec().into())]);
    Ok(len)
}

fn crash(folder: &TempDir) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in folder.path().read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    copy
}

/// The first commit is in redb, and each of the other three in one block of the log.
async fn crashed_after_four_commits() -> TempDir {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, Access::Exclusive).await.unwrap();
    for number in 1..=4 {
        push(&store, number, 100).await;
    }
    crash(&folder)
}

fn damage_block(folder: &TempDir, block: usize) {
    let mut log = std::fs::read(folder.path().join(LOG)).unwrap();
    log[block * BLOCK_LEN + 50] ^= 1;
    std::fs::write(folder.path().join(LOG), log).unwrap();
}

#[tokio::test]
async fn jrn_1_every_acknowledged_commit_survives_a_crash_also_once_the_log_has_wrapped() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, Access::Exclusive).await.unwrap();
    let lengths =
        [10, 5000, 1 << 20, 3 << 20, 10, 1 << 20, 1 << 20, 1 << 20, 1 << 20, 10, 4 << 20, 10];
    for (number, len) in (1..).zip(lengths) {
        push(&store, number, len).await;
        let access = if number % 2 == 0 { Access::Shared } else { Access::Exclusive };
        let crashed = crash(&folder);
        assert_eq!(
            [commits(&crashed, access).await, commits(&crashed, access).await],
            [Ok(number), Ok(number)]
        );
    }
}

#[tokio::test]
async fn closing_or_dropping_leaves_one_whole_file() {
    let folder = TempDir::new().unwrap();
    for (first, closes) in [(1, true), (3, false)] {
        let store = open(&folder, Access::Exclusive).await.unwrap();
        push(&store, first, 10).await;
        push(&store, first + 1, 10).await;
        if closes {
            store.close().await.unwrap();
        }
        drop(store);
        assert!(!folder.path().join(LOG).exists());
        assert_eq!(commits(&folder, Access::Shared).await, Ok(first + 1));
    }
}

#[tokio::test]
async fn a_torn_last_frame_is_a_commit_that_was_never_acknowledged() {
    let folder = crashed_after_four_commits().await;
    damage_block(&folder, 2);
    assert_eq!(commits(&folder, Access::Shared).await, Ok(3));
}

#[tokio::test]
async fn a_log_that_is_missing_or_damaged_within_is_never_passed_over() {
    let [missing, damaged] =
        [crashed_after_four_commits().await, crashed_after_four_commits().await];
    std::fs::remove_file(missing.path().join(LOG)).unwrap();
    damage_block(&damaged, 1);
    for folder in [missing, damaged] {
        for access in [Access::Shared, Access::Shared, Access::Exclusive] {
            let error = commits(&folder, access).await.unwrap_err();
            assert!(error.kind() == BackendErrorKind::Damaged && error.to_string().contains(LOG));
        }
        std::fs::write(folder.path().join(LOG), "").unwrap();
        assert_eq!(commits(&folder, Access::Shared).await, Ok(1));
    }
}

#[tokio::test]
async fn another_stores_log_is_not_replayed() {
    let [own, other] = [crashed_after_four_commits().await, crashed_after_four_commits().await];
    std::fs::copy(other.path().join(LOG), own.path().join(LOG)).unwrap();
    assert_eq!(commits(&own, Access::Shared).await, Ok(1));
}

#[tokio::test]
async fn jrn_1_a_long_read_moves_the_log_into_redb_and_later_commits_are_logged_again() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, Access::Exclusive).await.unwrap();
    for number in 1..=3 {
        push(&store, number, 1 << 20).await;
    }
    for _ in 0..5 {
        let (view, first) = (store.latest(&tenant()), 1..2);
        view.feed(&[first], Direction::Forward, Limit::PAGE).await.unwrap();
    }
    let without_log = crash(&folder);
    std::fs::write(without_log.path().join(LOG), "").unwrap();
    assert_eq!(commits(&without_log, Access::Shared).await, Ok(3));

    push(&store, 4, 10).await;
    assert_eq!(commits(&crash(&folder), Access::Shared).await, Ok(4));
}

#[tokio::test]
async fn jrn_2_a_row_that_an_exclusive_store_remembers_is_checked_as_it_is_now() {
    let folder = TempDir::new().unwrap();
    let store = open(&folder, Access::Exclusive).await.unwrap();
    let other = TenantName::new("other").unwrap();
    let holds = async |tenant: &TenantName, expected: &Option<Bytes>| {
        let checks = vec![Check { key: "row".into(), expected: expected.clone() }];
        let outcome = store.commit(tenant, Batch { checks, ..Batch::default() }).await;
        matches!(outcome.unwrap(), Outcome::Applied { .. })
    };
    let mut before = None;
    // The third is too long to be remembered.
    for change in [
        Change::Put("a".into()),
        Change::PutStamped("a".into()),
        Change::Put(vec![7; 4 << 20].into()),
        Change::Delete,
    ] {
        assert!(holds(&tenant(), &before).await);
        let (now, writes) = (change.value_at(1), vec![Write { key: "row".into(), change }]);
        let checks = vec![Check { key: "absent".into(), expected: Some("x".into()) }];
        let refused = Batch { checks, writes: writes.clone(), ..Batch::default() };
        store.commit(&tenant(), refused).await.unwrap();
        assert!(!holds(&tenant(), &now).await);

        store.commit(&tenant(), Batch { writes, ..Batch::default() }).await.unwrap();
        assert!(!holds(&tenant(), &before).await && holds(&tenant(), &now).await);
        assert_eq!(holds(&other, &now).await, now.is_none());
        before = now;
    }
}

#[tokio::test]
async fn jrn_1_the_log_of_a_file_that_is_opened_through_a_link_lies_beside_the_file() {
    let (real, linked) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    drop(open(&real, Access::Shared).await.unwrap());
    let [file, link] = [&real, &linked].map(|folder| folder.path().join("data.redb"));
    std::os::unix::fs::symlink(file, link).unwrap();
    let store = open(&linked, Access::Exclusive).await.unwrap();
    for number in 1..=4 {
        push(&store, number, 100).await;
    }
    assert_eq!(commits(&crash(&real), Access::Exclusive).await, Ok(4));
}
