//! Concurrent transactions share commits, and do not share failures.

use futures_util::future::join_all;
use shredlog_store::*;
use shredlog_tenancy::TenantName;
use shredlog_testkit::{Fault, Faults, MemoryStore};
use std::sync::Arc;

const COUNTER: Key = Key::from_static(b"counter");

fn committer(store: &MemoryStore, faults: &Faults) -> Committer {
    Committer::new(faults.store(Arc::new(store.clone())), TenantName::new("t").unwrap())
}

async fn increment(committer: &Committer, key: Key) -> Result<u64, Refusal> {
    let commit = committer.transact(vec![key.clone()], move |txn| {
        let count = txn.get(&key).map_or(0, |bytes| u64::from_be_bytes(bytes.try_into().unwrap()));
        txn.put(key.clone(), (count + 1).to_be_bytes().to_vec().into());
        Ok(count + 1)
    });
    commit.await.map(|committed| committed.value)
}

#[tokio::test]
async fn concurrent_callers_share_one_commit_even_on_one_row() {
    let faults = Faults::new();
    let committer = committer(&MemoryStore::new(), &faults);
    let counts = join_all((0..64).map(|_| increment(&committer, COUNTER))).await;
    assert_eq!(counts, (1..=64).map(Ok).collect::<Vec<_>>());
    assert_eq!(faults.calls(), ["get", "commit"]);

    increment(&committer, COUNTER).await.unwrap();
    assert_eq!(faults.calls(), ["get", "commit", "commit"], "a warm commit reads nothing");
}

#[tokio::test(flavor = "multi_thread")]
async fn two_committers_on_one_store_lose_no_update() {
    let store = MemoryStore::new();
    let committers = [0, 1].map(|_| committer(&store, &Faults::new()));
    let tasks = (0..400).map(|i| {
        let committer = committers[i % 2].clone();
        tokio::spawn(async move { increment(&committer, COUNTER).await.unwrap() })
    });
    let mut counts: Vec<u64> = join_all(tasks).await.into_iter().map(Result::unwrap).collect();
    counts.sort();
    assert_eq!(counts, (1..=400).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_failed_or_oversized_transaction_leaves_nothing_and_harms_nobody() {
    let committer = committer(&MemoryStore::new(), &Faults::new());
    let write = |len: usize, result: Result<(), Refusal>| {
        committer.transact(vec![], move |txn| {
            txn.put(COUNTER, vec![9; len].into());
            txn.push(Bytes::new());
            result.clone()
        })
    };
    let own_error = Refusal::from(BackendError::refused("its own reason"));
    let (first, failed, oversized, last) = tokio::join!(
        biased;
        increment(&committer, COUNTER),
        write(8, Err(own_error.clone())),
        write(5 << 20, Ok(())),
        increment(&committer, COUNTER),
    );
    assert_eq!((first, last), (Ok(1), Ok(2)));
    assert_eq!(failed.unwrap_err(), own_error);
    assert_eq!(oversized.unwrap_err(), Refusal::TooLarge { what: "value", limit: 4 << 20 });
    assert_eq!(committer.latest().feed_len().await, Ok(0));
}

#[tokio::test]
async fn a_refusal_is_never_based_on_a_stale_row() {
    let store = MemoryStore::new();
    let [ours, theirs] = [0, 1].map(|_| committer(&store, &Faults::new()));
    increment(&ours, COUNTER).await.unwrap();
    increment(&theirs, COUNTER).await.unwrap();
    let needs_two = ours.transact(vec![COUNTER], |txn| match txn.get(&COUNTER) {
        Some([.., 2]) => Ok(()),
        _ => Err(Refusal::from(BackendError::refused("not two"))),
    });
    assert!(needs_two.await.is_ok());
}

#[tokio::test]
async fn a_lost_reply_is_reported_as_unknown_and_the_next_commit_sees_the_truth() {
    let faults = Faults::new();
    let committer = committer(&MemoryStore::new(), &faults);
    faults.fail_next("commit", Fault::ReplyLost);
    let Err(Refusal::Backend(error)) = increment(&committer, COUNTER).await else { panic!() };
    assert_eq!(error.kind(), BackendErrorKind::OutcomeUnknown);
    assert_eq!(increment(&committer, COUNTER).await, Ok(2));
}

#[tokio::test]
async fn jrn_7_a_resend_that_fails_does_not_hide_that_the_first_may_have_landed() {
    let faults = Faults::new();
    let committer = committer(&MemoryStore::new(), &faults);
    faults.fail_next("commit", Fault::ReplyLost);
    let only_once = committer.transact_with(Resend::Once, vec![COUNTER], |txn| {
        if txn.get(&COUNTER).is_some() {
            return Err(Refusal::from(BackendError::refused("taken")));
        }
        txn.put(COUNTER, 1u64.to_be_bytes().to_vec().into());
        Ok(())
    });
    let Err(Refusal::Backend(error)) = only_once.await else { panic!() };
    assert_eq!(error.kind(), BackendErrorKind::OutcomeUnknown);
    assert_eq!(increment(&committer, COUNTER).await, Ok(2));
}

#[tokio::test]
async fn a_cancelled_or_panicking_caller_strands_nobody() {
    let faults = Faults::new();
    let committer = committer(&MemoryStore::new(), &faults);
    let mut pause = faults.pause_next("commit");
    tokio::select! {
        _ = increment(&committer, COUNTER) => panic!("the commit is paused"),
        () = pause.reached() => drop(pause),
    }
    assert_eq!(increment(&committer, COUNTER).await, Ok(2));

    let undeclared = committer.transact(vec![], |txn| Ok::<_, Refusal>(txn.get(b"x").is_some()));
    assert!(undeclared.await.is_err());
    assert_eq!(increment(&committer, COUNTER).await, Ok(3));
}

#[test]
fn a_prefix_range_ends_after_its_last_key() {
    assert_eq!(KeyRange::prefix(b"a\xff").end.unwrap(), b"b"[..]);
    assert_eq!(KeyRange::prefix(b"\xff\xff").end, None);
}

#[tokio::test]
async fn committers_that_share_memory_stay_within_it_and_see_only_their_own_rows() {
    let (guesses, faults, store) = (Guesses::with_len(64 << 10), Faults::new(), MemoryStore::new());
    let committers = Vec::from_iter((0..2000).map(|tenant| {
        let tenant = TenantName::new(&format!("t{tenant}")).unwrap();
        Committer::remembering_in(&guesses, faults.store(Arc::new(store.clone())), tenant)
    }));
    for round in 1..=2 {
        for committer in &committers {
            assert_eq!(increment(committer, COUNTER).await, Ok(round));
        }
    }
    assert_eq!(faults.count("commit"), 4000, "no guess was another tenant's");
    assert!(faults.count("get") > 3700, "at most 256 rows fit");
}
