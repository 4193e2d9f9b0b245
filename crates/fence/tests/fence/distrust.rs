//! Answers of a ring, or of the cache, that must not be believed.

use crate::support::*;
use shredlog_fence::{Error, Want};
use shredlog_keyring::KeyRing;
use shredlog_store::BackendErrorKind::Damaged;
use shredlog_tenancy::ScopeId;

#[tokio::test]
async fn key_1_and_ten_7_another_key_than_the_registered_one_is_never_served() {
    let (service, ring, _) = Site::on_transit().await;
    let keys = service.open(TENANT).await.unwrap();
    keys.sealing(ADA, 1).await.unwrap();
    ring.set(ADA, Quirk::UnwrapsAnotherKey);
    assert_missing(keys.check_all().await);
    ring.set(ScopeId::SIGNING, Quirk::UnwrapsAnotherKey);
    assert!(matches!(service.open(TENANT).await, Err(Error::WrongKeys(_))));
}

#[tokio::test]
async fn key_3_a_tenant_whose_own_key_is_retired_does_not_have_the_wrong_keys() {
    let (service, ring, _) = Site::on_transit().await;
    ring.set(ScopeId::SIGNING, Quirk::Retired(2));
    assert!(matches!(service.open(TENANT).await, Err(Error::KeyRetired { version: 2, .. })));
}

#[tokio::test]
async fn era_3_a_ring_that_leaves_out_an_answer_has_neither_opened_nor_destroyed() {
    let (service, ring, _) = Site::on_transit().await;
    let keys = service.open(TENANT).await.unwrap();
    keys.sealing(ADA, 1).await.unwrap();
    ring.set(ADA, Quirk::GivesNoAnswer);
    assert_fails(keys.check_all().await, Damaged);

    // The register has no copy of this key to try, so only the ring's answer can tell.
    ring.wrap(&[(name(BOB, 1), shredlog_keyring::SecretKey::random())]).await.unwrap();
    ring.set(BOB, Quirk::GivesNoAnswer);
    assert!(ring.has(BOB, 1) && !keys.erase(BOB, 1).await.is_complete());
}

#[tokio::test]
async fn rst_2_a_cached_key_serves_only_the_epoch_that_it_was_loaded_in() {
    let keys = Site::new(1).await.process().await;
    keys.to_seal(vec![Want::new(ADA, life(1)).in_epoch(7)]).await.remove(0).unwrap();
    assert_eq!([0, 7, 8].map(|epoch| keys.cached(ADA, epoch).is_some()), [false, true, false]);
}
