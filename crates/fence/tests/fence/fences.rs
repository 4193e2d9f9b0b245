//! What a fence records, and what it stops.

use crate::support::*;
use shredlog_fence::{CacheLimits, Erasure, Error, Raise, Want};
use shredlog_store::BackendErrorKind::{OutcomeUnknown, Refused};
use shredlog_tenancy::ScopeId;
use shredlog_testkit::Fault;

#[tokio::test]
async fn fen_1_a_fence_records_the_first_erasure_and_the_destroyed_key() {
    let site = Site::new(1).await;
    let keys = site.process().await;
    let fingerprint = keys.sealing(ADA, 1).await.unwrap().fingerprint();
    let first = erasure(1, 100, "request 17");
    for erasure in [first.clone(), erasure(1, 200, "a retry")] {
        keys.raise(vec![Raise::erase(ADA, erasure).with_evidence(vec![7])]).await.unwrap();
    }

    let keys = site.process().await;
    let entry = keys.registered(&[ADA]).await.unwrap().remove(0).unwrap();
    let (fence, [Erasure { revision, at, reason, .. }]) = (entry.fence(), entry.fence().erasures())
    else {
        panic!("{entry:?}");
    };
    assert_eq!((*revision, *at, &**reason), (life(1), first.at, "request 17"));
    assert!(fence.is_erased() && fence.bars(fingerprint));
    assert_eq!(entry.evidence(), [[7]]);
    let Err(Error::Erased(erased)) = keys.opening(ADA, 1).await else { panic!("it opens") };
    assert_eq!((erased.scope, erased.at, erased.reason), (ADA, first.at, first.reason));
}

#[tokio::test]
async fn fen_1_a_raise_that_loses_its_swap_records_the_key_that_won() {
    let site = Site::new(1).await;
    let (eraser, writer) = (site.process().await, site.process().await);
    let mut pause = site.register_faults.pause_next("swap");
    let (destruction, key) = tokio::join!(eraser.erase(ADA, 1), async move {
        pause.reached().await;
        let key = writer.sealing(ADA, 1).await.unwrap();
        drop(pause);
        key
    });
    assert!(destruction.is_complete() && !site.rings[0].has(ADA, 1));
    assert!(eraser.fence(ADA).await.bars(key.fingerprint()));
}

#[tokio::test]
async fn fen_2_a_write_for_an_erased_scope_fails_and_mints_nothing() {
    let (service, ring, faults) = Site::on_transit().await;
    let keys = service.open(TENANT).await.unwrap();
    keys.sealing(ADA, 1).await.unwrap();
    let wraps = faults.count("wrap");
    // Bob was never seen.
    for scope in [ADA, BOB] {
        assert!(keys.erase(scope, 1).await.is_complete());
        for revision in [1, 2] {
            assert_erased(keys.sealing(scope, revision).await);
            assert!(!ring.has(scope, revision));
        }
    }
    assert_eq!(faults.count("wrap"), wraps);
}

#[tokio::test]
async fn fen_2_a_fence_whose_reply_was_lost_stops_a_cached_key() {
    let site = Site::new(1).await;
    let keys = site.process().await;
    keys.sealing(ADA, 1).await.unwrap();
    site.register_faults.fail_next("swap", Fault::ReplyLost);
    let raised = keys.raise(vec![Raise::erase(ADA, erasure(1, 100, "asked"))]).await;
    assert_fails(raised, OutcomeUnknown);
    assert_erased(keys.sealing(ADA, 1).await);
}

#[tokio::test]
async fn fen_2_a_load_that_an_erasure_overtook_leaves_no_key_in_the_cache() {
    let site = Site::new(2).await;
    site.process().await.sealing(ADA, 1).await.unwrap();
    let keys = site.process().await;
    // The first ring has answered by then.
    let mut pause = site.rings[1].faults.pause_next("unwrap");
    let raise = async {
        pause.reached().await;
        keys.raise(vec![Raise::erase(ADA, erasure(1, 100, "asked"))]).await.unwrap();
        drop(pause);
    };
    _ = tokio::join!(keys.opening(ADA, 1), raise);
    assert_erased(keys.sealing(ADA, 1).await);
}

#[tokio::test]
async fn fen_3_a_first_write_that_an_erasure_overtook_leaves_no_key() {
    let (service, ring, faults) = Site::on_transit().await;
    let eraser = service.clone().with_cache(CacheLimits::default()).open(TENANT).await.unwrap();
    let writer = service.open(TENANT).await.unwrap();
    let mut pause = faults.pause_next("wrap");
    let (written, ()) = tokio::join!(writer.sealing(ADA, 1), async move {
        pause.reached().await;
        assert!(eraser.erase(ADA, 1).await.is_complete());
        drop(pause);
    });
    assert_erased(written);
    assert!(!ring.has(ADA, 1));
}

#[tokio::test]
async fn fen_3_a_restored_ring_serves_nothing_at_or_below_the_fence() {
    let mut site = Site::new(1).await;
    let keys = site.process().await;
    let key = keys.sealing(ADA, 1).await.unwrap();
    let backup = site.rings[0].backup();
    keys.erase(ADA, 2).await;
    site.rings[0] = backup;
    assert_erased(site.process().await.ask(from_envelope(&key)).await);
}

#[tokio::test]
async fn fen_3_destroyed_key_material_is_refused_at_a_later_revision() {
    // Erasing the second life destroys the first one's key too.
    for erased in [1, 2] {
        let site = Site::new(1).await;
        let (keys, ring) = (site.process().await, site.rings[0].handle());
        let key = keys.sealing(ADA, 1).await.unwrap();
        let data_key = ring.unwrap(&[(name(ADA, 1), wrapped_copy(&key))]).await.unwrap().remove(0);
        keys.erase(ADA, erased).await;
        keys.allow(ADA, 3).await;

        let again = ring.wrap(&[(name(ADA, 3), data_key.unwrap())]).await.unwrap().remove(0);
        let want = Want::new(ADA, life(3)).sealed_under(Some(key.fingerprint()));
        assert_missing(keys.ask(want.or_from(again.unwrap())).await);
    }
}

#[tokio::test]
async fn fen_5_allowing_makes_no_key_and_the_next_erasure_withdraws_it() {
    let site = Site::new(1).await;
    let keys = site.process().await;
    let old = keys.sealing(ADA, 1).await.unwrap();
    keys.erase(ADA, 1).await;
    let allowed = keys.raise(vec![Raise::allow(ADA, life(2))]).await.unwrap();
    assert_eq!(keys.destroy(&allowed).await.unwrap()[0].done, []);
    let fence = keys.fence(ADA).await;
    assert!(fence.revision() == life(2) && !fence.is_erased() && !site.rings[0].has(ADA, 2));

    assert_ne!(keys.sealing(ADA, 2).await.unwrap().fingerprint(), old.fingerprint());
    assert_erased(keys.opening(ADA, 1).await);
    assert_missing(keys.sealing(ADA, 3).await);

    keys.erase(ADA, 2).await;
    keys.allow(ADA, 2).await;
    assert_erased(keys.sealing(ADA, 2).await);
    assert_erased(keys.sealing(ADA, 3).await);
}

#[tokio::test]
async fn fen_5_a_late_retry_of_the_old_erasure_leaves_the_new_life_alone() {
    let site = Site::new(1).await;
    let keys = site.process().await;
    keys.sealing(ADA, 1).await.unwrap();
    let old_proof = keys.raise(vec![Raise::erase(ADA, erasure(1, 100, "asked"))]).await.unwrap();
    keys.allow(ADA, 2).await;
    let new = keys.sealing(ADA, 2).await.unwrap();

    assert!(keys.destroy(&old_proof).await.unwrap()[0].is_complete());
    assert!(keys.erase(ADA, 1).await.is_complete());
    let cold = site.process().await.opening(ADA, 2).await.unwrap();
    assert_eq!(cold.fingerprint(), new.fingerprint());
}

#[tokio::test]
async fn a_tenants_own_keys_cannot_be_fenced() {
    let keys = Site::new(1).await.process().await;
    for own in [ScopeId::SIGNING, ScopeId::ANCHOR] {
        let raises = [ADA, own].map(|scope| Raise::erase(scope, erasure(1, 100, "asked")));
        assert_fails(keys.raise(raises.into()).await, Refused);
    }
    assert_eq!(keys.fences(&[ADA]).await, Ok(vec![None]));
}
