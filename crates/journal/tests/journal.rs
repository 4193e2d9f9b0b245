//! Appending and reading.

use futures_util::future::join_all;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shredlog_journal::*;
use shredlog_tenancy::{TenantName, Timestamp};
use shredlog_testkit::{Fault, Faults, ManualClock, MemoryStore};
use std::sync::Arc;
use std::time::Duration;

fn journal_on(store: &MemoryStore) -> Journal {
    Journal::new(Arc::new(store.clone()), TenantName::new("t").unwrap())
}

fn id(name: &str) -> StreamId {
    StreamId::new(name).unwrap()
}

fn one(stream: &str, expect: Expect, payload: &str) -> Appends {
    Appends::new().add(id(stream), expect, [payload])
}

async fn bodies(mut cursor: StreamCursor) -> Vec<String> {
    let mut bodies = Vec::new();
    while let page @ [_, ..] = &cursor.next_page().await.unwrap()[..] {
        bodies.extend(page.iter().map(|record| str::from_utf8(record.body()).unwrap().to_owned()));
    }
    bodies
}

async fn all(journal: &Journal, stream: &str) -> Vec<String> {
    bodies(journal.read(id(stream), Direction::Forward).await.unwrap()).await
}

#[tokio::test]
async fn jrn_1_a_batch_over_several_streams_lands_whole_or_not_at_all() {
    let journal = journal_on(&MemoryStore::new());
    let batch = |expect| one("a", Expect::Any, "1").add(id("b"), expect, ["2", "3"]);
    assert!(journal.append(batch(Expect::Version(9))).await.is_err());
    assert!(journal.feed().next_page().await.unwrap().is_empty());

    let appended = journal.append(batch(Expect::New)).await.unwrap();
    assert_eq!(appended.iter().map(|part| part.version).collect::<Vec<_>>(), [1, 2]);
    assert_eq!((all(&journal, "a").await.len(), all(&journal, "b").await.len()), (1, 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn jrn_2_racing_instances_make_one_chain_from_the_first_record_on() {
    let store = MemoryStore::new();
    let journals = [0, 1, 2].map(|_| journal_on(&store));
    let race = |expect, count| {
        join_all((0..count).map(|i: usize| {
            let journal = journals[i % 3].clone();
            tokio::spawn(async move { journal.append(one("s", expect, "x")).await })
        }))
    };
    let firsts = race(Expect::New, 30).await.into_iter().map(Result::unwrap);
    let losers: Vec<Error> = firsts.filter_map(Result::err).collect();
    assert_eq!(losers, vec![Error::Conflict { expected: 0, current: 1 }; 29]);

    let rest = race(Expect::Any, 300).await.into_iter();
    let mut versions: Vec<u64> = rest.map(|done| done.unwrap().unwrap()[0].version).collect();
    versions.sort();
    assert_eq!(versions, (2..=301).collect::<Vec<_>>());
    assert!(journals[0].verify().await.unwrap().is_intact());
}

#[tokio::test]
async fn jrn_5_a_record_over_one_mebibyte_is_refused() {
    let journal = journal_on(&MemoryStore::new());
    let append = |len| journal.append(Appends::new().add(id("s"), Expect::Any, [vec![0; len]]));
    append(1 << 20).await.unwrap();
    insta::assert_snapshot!(append((1 << 20) + 1).await.unwrap_err(), @"a record of 1048577 bytes is over the limit of 1 MiB (1048576 bytes); store the content as a blob and append its address");
}

#[tokio::test(flavor = "multi_thread")]
async fn jrn_6_a_follower_that_resumes_sees_every_commit_once_in_one_order() {
    let store = MemoryStore::new();
    for writer in ["a", "b", "c"] {
        let journal = journal_on(&store);
        tokio::spawn(async move {
            for _ in 0..100 {
                journal.append(one(writer, Expect::Any, "x")).await.unwrap();
            }
        });
    }
    let (journal, mut seen) = (journal_on(&store), Vec::new());
    while seen.len() < 300 {
        let page = journal.feed().from(seen.len() as u64 + 1).next_page().await.unwrap();
        seen.extend(page.iter().map(|record| (record.position(), *record.hash())));
    }
    let whole = journal.feed().next_page().await.unwrap();
    assert_eq!(seen, (1..).zip(whole.iter().map(|record| *record.hash())).collect::<Vec<_>>());
}

#[tokio::test]
async fn jrn_7_an_idempotent_append_lands_once_until_its_key_is_forgotten() {
    let (faults, clock) = (Faults::new(), Arc::new(ManualClock::default()));
    let store = faults.store(Arc::new(MemoryStore::new()));
    let journal = Journal::new(store, TenantName::new("t").unwrap()).with_clock(clock.clone());
    let append = |stream| journal.append(one(stream, Expect::Any, "x").idempotency_key("k"));

    faults.fail_next("commit", Fault::ReplyLost);
    assert_eq!(append("s").await.unwrap()[0].version, 1);
    clock.advance(Duration::from_secs(100));
    assert!(append("s").await.unwrap()[0].replayed);
    assert_eq!(append("other").await, Err(Error::IdempotencyKeyReused));

    assert_eq!(journal.forget_idempotency_keys(Duration::from_secs(100)).await, Ok(0));
    assert_eq!(all(&journal, "s").await, ["x"]);
    assert_eq!(journal.forget_idempotency_keys(Duration::from_secs(99)).await, Ok(1));
    assert_eq!(append("s").await.unwrap()[0].version, 2);
}

#[tokio::test]
async fn jrn_8_a_page_is_bounded_in_records_and_in_bytes() {
    let journal = journal_on(&MemoryStore::new());
    let small = Appends::new().add(id("small"), Expect::Any, vec!["x"; 3000]);
    journal.append(small.add(id("large"), Expect::Any, vec![vec![0; 600_000]; 5])).await.unwrap();
    for direction in [Direction::Forward, Direction::Backward] {
        for (stream, page_len) in [("small", 1024), ("large", 2)] {
            let mut cursor = journal.read(id(stream), direction).await.unwrap();
            assert_eq!(cursor.next_page().await.unwrap().len(), page_len);
        }
    }
}

#[tokio::test]
async fn a_record_and_a_head_are_stored_as_the_format_says() {
    let store = MemoryStore::new();
    let time = Timestamp::from_second(1).unwrap();
    let draft = Draft::new("hi").of_type("T", 2).at(time);
    journal_on(&store).append(Appends::new().add(id("s"), Expect::New, [draft])).await.unwrap();
    let stored = store.tamper(&TenantName::new("t").unwrap(), |rows, feed| {
        let (key, head) = rows.first_key_value().unwrap();
        [&feed[&1], key, head].map(hex::encode).join("\n")
    });
    insta::assert_snapshot!(stored);

    let record = journal_on(&store).feed().next_page().await.unwrap().remove(0);
    assert_eq!((record.type_name(), record.type_version(), record.time()), ("T", 2, time));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48, rng_seed: RngSeed::Fixed(1), ..Default::default()
    })]

    /// JRN-8: any interleaving reads back from any number, either way.
    #[test]
    fn reads_match_a_list(
        commits in prop::collection::vec(prop::collection::vec((0..3usize, 0..4usize), 1..5), 0..80),
        from in 0..200u64,
        page_len in 1..70usize,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(async {
            let (journal, names) = (journal_on(&MemoryStore::new()), ["a", "ab", "b"]);
            let mut lists = [const { Vec::new() }; 3];
            for group in commits {
                let appends = group.into_iter().map(|(stream, count)| {
                    let list = &mut lists[stream];
                    let start = list.len();
                    list.extend((start..start + count).map(|i| format!("{stream}-{i}")));
                    journal.append(Appends::new().add(id(names[stream]), Expect::Any, &list[start..]))
                });
                assert!(join_all(appends).await.iter().all(Result::is_ok));
            }
            for (name, list) in names.into_iter().zip(lists) {
                let read = async |direction| {
                    let cursor = journal.read(id(name), direction).await.unwrap();
                    bodies(cursor.from(from).page_len(page_len)).await
                };
                let skipped = (from as usize).saturating_sub(1).min(list.len());
                assert_eq!(read(Direction::Forward).await, list[skipped..]);
                let backward: Vec<_> = list.iter().take(from as usize).rev().cloned().collect();
                assert_eq!(read(Direction::Backward).await, backward);
            }
            assert_eq!(journal.verify().await.unwrap().findings, []);
        });
    }
}

#[tokio::test]
async fn picking_gives_the_records_that_exist_from_all_over_a_stream() {
    let journal = journal_on(&MemoryStore::new());
    for seq in 1..=3000 {
        let both = one("a", Expect::Any, &seq.to_string()).add(id("b"), Expect::Any, ["other"]);
        journal.append(both).await.unwrap();
    }
    let some = Vec::from_iter((1..=3000).filter(|seq| seq % 2 == 1 || (900..1000).contains(seq)));
    for seqs in [&some[..], &[2], &[17, 2999, 3000], &[]] {
        let cursor = journal.read(id("a"), Direction::Forward).await.unwrap();
        let picked = cursor.pick(&[&[0], seqs, &[3001, u64::MAX]].concat()).await.unwrap();
        let bodies =
            picked.iter().map(|it| str::from_utf8(it.body()).unwrap().parse::<u64>().unwrap());
        assert_eq!(Vec::from_iter(bodies), seqs);
    }
}

#[tokio::test]
async fn a_read_that_is_given_up_at_any_point_skips_no_record() {
    let (store, faults) = (MemoryStore::new(), Faults::new());
    let journal = Journal::new(faults.store(Arc::new(store)), TenantName::new("t").unwrap());
    let both = |_| one("a", Expect::Any, "x").add(id("b"), Expect::Any, ["y"]);
    for _ in 0..400 {
        join_all((0..16).map(both).map(|appends| journal.append(appends))).await;
    }
    for direction in [Direction::Forward, Direction::Backward] {
        let mut cursor = journal.read(id("a"), direction).await.unwrap().reading_ahead();
        let (mut read, mut patience) = (0, 0);
        while read < 6400 {
            patience += 1;
            let give_up = async {
                for _ in 0..patience {
                    tokio::task::yield_now().await;
                }
            };
            tokio::select! {
                biased;
                page = cursor.next_page() => {
                    let len = page.unwrap().len();
                    assert!(len > 0, "only {read} records came");
                    (read, patience) = (read + len, 0);
                }
                () = give_up => {}
            }
        }
    }
}

#[tokio::test]
async fn jrn_7_an_idempotency_key_has_1_to_128_bytes() {
    let journal = journal_on(&MemoryStore::new());
    for (len, fits) in [(0, false), (1, true), (128, true), (129, false)] {
        let appends = one("s", Expect::Any, "x").idempotency_key("k".repeat(len));
        assert_eq!(journal.append(appends).await.is_ok(), fits, "{len}");
    }
}

#[tokio::test]
async fn taking_pages_gives_each_position_once() {
    let journal = journal_on(&MemoryStore::new());
    journal.append(Appends::new().add(id("s"), Expect::New, vec!["x"; 3000])).await.unwrap();
    let (mut rest, mut taken) = (vec![1..3, 10..2900], Vec::new());
    while let page @ [_, ..] = &journal.take_page(&mut rest).await.unwrap()[..] {
        assert!(page.len() < 2000);
        taken.extend(page.iter().map(|entry| entry.position));
    }
    assert!(taken.into_iter().eq((1..3).chain(10..2900)));
}
