//! What verification finds when the store is changed behind the journal's back.

use shredlog_journal::*;
use shredlog_store::{Bytes, Key};
use shredlog_tenancy::TenantName;
use shredlog_testkit::{ManualClock, MemoryStore};
use std::collections::BTreeMap;
use std::sync::Arc;

type Rows = BTreeMap<Key, Bytes>;
type Feed = BTreeMap<u64, Bytes>;

fn tenant() -> TenantName {
    TenantName::new("t").unwrap()
}

fn journal(store: &MemoryStore) -> Journal {
    Journal::new(Arc::new(store.clone()), tenant()).with_clock(Arc::new(ManualClock::default()))
}

fn stream(position: u64) -> StreamId {
    StreamId::new(["b", "a"][position as usize % 2]).unwrap()
}

/// Forty records that alternate between streams `a` and `b`. `odd_one` has another payload.
async fn filled(odd_one: u64) -> MemoryStore {
    let store = MemoryStore::new();
    for position in 1..=40 {
        let payload = if position == odd_one { "forged" } else { "honest" };
        let appends = Appends::new().add(stream(position), Expect::Any, [payload]);
        journal(&store).append(appends).await.unwrap();
    }
    store
}

async fn first_finding(store: &MemoryStore, change: impl FnOnce(&mut Rows, &mut Feed)) -> String {
    let copy = store.copy();
    copy.tamper(&tenant(), change);
    let report = journal(&copy).verify().await.unwrap();
    report.findings.first().expect("the change was found").to_string()
}

fn flip(bytes: &mut Bytes, index: usize) {
    let mut changed = bytes.to_vec();
    changed[index] ^= 1;
    *bytes = changed.into();
}

#[tokio::test]
async fn jrn_4_verification_names_the_first_record_that_is_wrong() {
    let store = filled(0).await;
    let forged = async |at| filled(at).await.tamper(&tenant(), |_, feed| feed[&at].clone());
    let (middle, last) = (forged(5).await, forged(40).await);
    let found = [
        first_finding(&store, |_, feed| flip(feed.get_mut(&5).unwrap(), 90)).await,
        first_finding(&store, |_, feed| _ = feed.insert(5, middle)).await,
        first_finding(&store, |_, feed| _ = feed.insert(40, last)).await,
        first_finding(&store, |_, feed| _ = feed.remove(&5)).await,
        first_finding(&store, |_, feed| _ = feed.remove(&40)).await,
        first_finding(&store, |_, feed| {
            let (five, seven) = (feed[&5].clone(), feed[&7].clone());
            feed.extend([(5, seven), (7, five)]);
        })
        .await,
        first_finding(&store, |_, feed| _ = feed.insert(41, feed[&3].clone())).await,
        first_finding(&store, |_, feed| _ = feed.insert(1 << 50, feed[&3].clone())).await,
        first_finding(&store, |rows, _| _ = rows.remove(&Head::key(stream(1)))).await,
        first_finding(&store, |rows, _| rows.retain(|key, _| key[0] != b'X' || key[2] != b'a'))
            .await,
        first_finding(&store, |rows, feed| {
            rows.retain(|key, _| key[2] != b'b');
            feed.retain(|position, _| position % 2 == 1);
        })
        .await,
        first_finding(&store, |_, feed| _ = feed.insert(5, Bytes::from_static(&[9]))).await,
    ];
    insta::assert_snapshot!(found.join("\n"));
}

#[tokio::test]
async fn jrn_4_an_intact_report_says_what_it_cannot_see() {
    insta::assert_snapshot!(journal(&filled(0).await).verify().await.unwrap(), @"The chain holds (records: 40, streams: 2). Without a checkpoint this cannot tell whether the newest records were cut off, or whether history was rewritten consistently.");
}

#[tokio::test]
async fn jrn_3_the_chain_commits_to_every_stored_byte() {
    let store = filled(0).await;
    let (rows, feed) = store.tamper(&tenant(), |rows, feed| (rows.clone(), feed.clone()));
    for index in 0..feed[&9].len() {
        let finding = first_finding(&store, |_, feed| flip(feed.get_mut(&9).unwrap(), index)).await;
        assert!(finding.contains("at feed position 9"), "byte {index}: {finding}");
    }
    for (key, value) in &rows {
        for index in 0..value.len() {
            first_finding(&store, |rows, _| flip(rows.get_mut(key).unwrap(), index)).await;
        }
    }
}

#[tokio::test]
async fn a_read_gives_the_good_records_and_then_fails_at_the_damaged_one() {
    let changes: [fn(&mut Feed); 2] =
        [|feed| flip(feed.get_mut(&5).unwrap(), 90), |feed| _ = feed.remove(&5)];
    for change in changes {
        let store = filled(0).await;
        store.tamper(&tenant(), |_, feed| change(feed));
        let mut by_stream = journal(&store).read(stream(5), Direction::Forward).await.unwrap();
        let mut by_feed = journal(&store).feed();
        assert_eq!(by_stream.next_page().await.unwrap().len(), 2);
        assert_eq!(by_feed.next_page().await.unwrap().len(), 4);
        assert!(matches!(by_stream.next_page().await, Err(Error::Damaged(_))));
        assert!(matches!(by_feed.next_page().await, Err(Error::Damaged(_))));
    }
}

#[tokio::test]
async fn jrn_4_a_stream_whose_end_was_removed_does_not_read_as_shorter() {
    let store = filled(0).await;
    store.tamper(&tenant(), |_, feed| feed.remove(&39));
    let journal = journal(&store);
    let mut cursor = journal.read(stream(39), Direction::Forward).await.unwrap();
    assert_eq!(cursor.next_page().await.unwrap().len(), 19);
    assert!(matches!(cursor.next_page().await, Err(Error::Damaged(_))));
    assert!(!journal.verify().await.unwrap().is_intact());
}

#[tokio::test]
async fn jrn_4_a_picked_record_that_was_changed_removed_or_replaced_is_an_error() {
    let changes: [fn(&mut Feed); 3] = [
        |feed| flip(feed.get_mut(&5).unwrap(), 90),
        |feed| _ = feed.remove(&5),
        |feed| _ = feed.insert(5, feed[&7].clone()),
    ];
    for change in changes {
        let store = filled(0).await;
        store.tamper(&tenant(), |_, feed| change(feed));
        let cursor = journal(&store).read(stream(5), Direction::Forward).await.unwrap();
        assert!(matches!(cursor.pick(&[3]).await, Err(Error::Damaged(_))));
    }
}

#[tokio::test]
async fn jrn_4_an_index_row_under_another_key_is_found() {
    let moved = |rows: &mut Rows, _: &mut Feed| {
        let (mut key, value) = rows.pop_last().unwrap();
        let last = key.len() - 1;
        flip(&mut key, last);
        rows.insert(key, value);
    };
    let finding = first_finding(&filled(0).await, moved).await;
    assert!(finding.ends_with("is not where its stream's index says"), "{finding}");
}

#[tokio::test]
async fn jrn_3_a_copy_takes_no_record_that_was_changed_or_that_leaves_a_gap() {
    let records = journal(&filled(0).await).feed().next_page().await.unwrap();
    let mut changed = records[0].to_entry();
    flip(&mut changed.value, 90);
    assert!(matches!(Copies::new(vec![Record::parse(changed).unwrap()]), Err(Error::Damaged(_))));

    let (target, gap) = (journal(&MemoryStore::new()), Copies::new(records[1..].into()).unwrap());
    let copied = target.committer().transact(gap.rows(), move |txn| gap.stage(txn)).await;
    assert!(matches!(copied, Err(Error::Damaged(_))));
}
