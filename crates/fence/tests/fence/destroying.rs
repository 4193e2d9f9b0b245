//! When a destruction counts as done.

use crate::support::*;
use shredlog_fence::{Destruction, Raise};
use shredlog_keyring::{Finality, KeyFailure};
use shredlog_tenancy::Timestamp;
use shredlog_testkit::Fault;
use std::sync::Arc;
use std::time::Duration;

fn owing(destruction: &Destruction) -> Vec<&str> {
    destruction.owed.iter().map(|(ring, _)| &**ring).collect()
}

#[tokio::test]
async fn key_2_a_destroyed_key_never_unwraps_and_its_siblings_do() {
    let site = Site::new(1).await;
    let keys = site.process().await;
    let copy = wrapped_copy(&keys.sealing(ADA, 1).await.unwrap());
    keys.sealing(BOB, 1).await.unwrap();
    for _ in 0..2 {
        assert_eq!(keys.erase(ADA, 1).await.done, [("main".to_owned(), Finality::Final)]);
    }
    let unwrapped = site.rings[0].handle().unwrap(&[(name(ADA, 1), copy)]).await.unwrap();
    assert!(matches!(unwrapped[..], [Err(KeyFailure::Missing)]));
    site.process().await.opening(BOB, 1).await.unwrap();
}

#[tokio::test]
async fn key_2_an_erasure_destroys_every_earlier_life() {
    let site = Site::new(1).await;
    let keys = site.process().await;
    keys.sealing(ADA, 1).await.unwrap();
    assert!(keys.erase(ADA, 3).await.is_complete());
    assert!(!site.rings[0].has(ADA, 1));
}

#[tokio::test]
async fn key_2_era_3_each_scope_gets_the_rings_own_answer_and_a_claim_is_checked() {
    let (service, ring, _) = Site::on_transit().await;
    let (keys, scopes) = (service.open(TENANT).await.unwrap(), scopes(5));
    keys.to_seal(first_lives(&scopes)).await;
    let quirks = [
        Quirk::DestroysLater(Timestamp::MAX),
        Quirk::RefusesToDestroy,
        Quirk::PretendsToDestroy,
        Quirk::Retired(2),
    ];
    scopes.iter().zip(quirks).for_each(|(&scope, quirk)| ring.set(scope, quirk));

    let raises = scopes.iter().map(|&scope| Raise::erase(scope, erasure(1, 100, "asked")));
    let answers = keys.destroy(&keys.raise(raises.collect()).await.unwrap()).await.unwrap();
    let answers = answers.iter().map(|it| match (&it.done[..], &it.owed[..]) {
        ([(_, finality)], []) if it.is_complete() => Ok(*finality),
        ([], [(_, cause)]) if !it.is_complete() => Err(&**cause),
        _ => panic!("{it:?}"),
    });
    let expected = [
        Ok(Finality::FinalAt(Timestamp::MAX)),
        Err("not allowed"),
        Err("the key still unwraps"),
        Err("the destruction could not be checked: version 2 of the key is retired"),
        Ok(Finality::Final),
    ];
    assert_eq!(Vec::from_iter(answers), expected);
}

#[tokio::test]
async fn era_3_with_the_first_of_three_rings_down_the_others_are_done() {
    let site = Site::new(3).await;
    let keys = site.process().await;
    keys.sealing(ADA, 1).await.unwrap();
    site.rings[0].faults.set_down(true);

    let destruction = keys.erase(ADA, 1).await;
    assert!(!destruction.is_complete());
    assert_eq!((owing(&destruction), destruction.done.len()), (vec!["main"], 2));
    assert_eq!(Vec::from_iter(site.rings.iter().map(|it| it.has(ADA, 1))), [true, false, false]);

    // FEN-6: the copy that survives is not served, and heals no other.
    site.rings[0].faults.set_down(false);
    let keys = site.process().await;
    assert_erased(keys.opening(ADA, 1).await);
    assert!(keys.erase(ADA, 1).await.is_complete());
    assert!(site.rings.iter().all(|ring| !ring.has(ADA, 1)));
}

#[tokio::test]
async fn era_3_a_ring_that_another_process_registered_is_owed() {
    let mut site = Site::new(1).await;
    let narrow = site.process().await;
    site.rings.push(Ring::new());
    site.process().await.sealing(ADA, 1).await.unwrap();

    assert_eq!(narrow.registered_rings().await.unwrap(), RINGS[..2]);
    assert_eq!(owing(&narrow.erase(ADA, 1).await), ["second"]);
    assert!(site.process().await.erase(ADA, 1).await.is_complete());
}

#[tokio::test]
async fn era_3_an_empty_ring_under_a_registered_name_acknowledges_nothing() {
    let site = Site::new(2).await;
    site.process().await.sealing(ADA, 1).await.unwrap();
    // It is down at opening, so nothing has shown yet that it is the wrong one.
    let wrong = Ring::new();
    wrong.faults.set_down(true);
    let keys = site.service().with_ring("second", wrong.handle()).open(TENANT).await.unwrap();
    wrong.faults.set_down(false);
    site.clock.advance(Duration::from_secs(60)); // A ring that has just failed is passed over.

    keys.sealing(BOB, 1).await.unwrap();
    assert!(!wrong.has(BOB, 1));
    assert_eq!(owing(&keys.erase(ADA, 1).await), ["second"]);
}

#[tokio::test]
async fn era_3_a_ring_that_fails_at_any_step_is_owed() {
    for calls in 0..3 {
        let site = Site::new(1).await;
        let keys = site.process().await;
        keys.sealing(ADA, 1).await.unwrap();
        site.rings[0].faults.crash_after(calls, Fault::ReplyLost);
        assert_eq!(owing(&keys.erase(ADA, 1).await), ["main"], "after {calls} calls");
        site.rings[0].faults.set_down(false);
        assert!(keys.erase(ADA, 1).await.is_complete());
    }
}

#[tokio::test]
async fn fen_3_healing_that_an_erasure_overtook_leaves_no_key() {
    let site = Site::new(1).await;
    site.process().await.sealing(ADA, 1).await.unwrap();
    let (newcomer, faults) = (Arc::new(Transit::default()), shredlog_testkit::Faults::new());
    let service = || site.service().with_ring("second", faults.ring(newcomer.clone()));
    let (reader, eraser) = (service().open(TENANT).await, service().open(TENANT).await);

    let (reader, mut pause) = (reader.unwrap(), faults.pause_next("wrap"));
    let (read, ()) = tokio::join!(reader.opening(ADA, 1), async move {
        pause.reached().await;
        assert!(eraser.unwrap().erase(ADA, 1).await.is_complete());
        drop(pause);
    });
    assert_erased(read);
    assert!(!newcomer.has(ADA, 1));
}
