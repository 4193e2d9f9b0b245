//! KEY-10: what each step of a move refuses.

use crate::support::*;
use shredlog_fence::{Custody, Error, KeyService, Raise, Stage};
use shredlog_store::BackendErrorKind::{Damaged, Refused};
use shredlog_tenancy::{ScopeId, TenantId, Timestamp};
use std::fmt::Debug;
use std::sync::Arc;

async fn enter(service: &KeyService, stage: Stage) -> Custody {
    let change = |custody: &mut Custody, _| {
        custody.stage = stage;
        Ok(())
    };
    service.change_custody(TENANT, change).await.unwrap()
}

#[track_caller]
fn assert_moved(answer: Result<impl Debug, Error>) {
    assert!(matches!(answer, Err(Error::Moved(_))), "{answer:?}");
}

#[tokio::test]
async fn key_10_keys_that_are_leaving_still_open_and_no_key_or_fence_is_added() {
    let site = Site::new(1).await;
    let key = site.process().await.sealing(ADA, 1).await.unwrap();
    enter(&site.service(), Stage::Leaving).await;

    let keys = site.process().await;
    keys.ask(from_envelope(&key)).await.unwrap();
    assert_moved(keys.sealing(BOB, 1).await);
    assert_moved(keys.raise(vec![Raise::erase(ADA, erasure(1, 100, "asked"))]).await);
}

#[tokio::test]
async fn key_10_no_key_is_copied_to_a_location_that_does_not_await_it() {
    let (old, new) = (Site::new(1).await, Site::empty(1));
    let arriving = enter(&new.service(), Stage::Arriving).await;
    enter(&new.service(), Stage::Settled).await;
    assert_moved(old.service().copy_tenant(TENANT, &new.service(), &arriving).await);
    assert_eq!(new.rings[0].slots.live_keys(), []);
}

#[tokio::test]
async fn key_10_a_copy_that_the_new_ring_does_not_open_fails_the_move() {
    let (old, ring) = (Site::new(1).await, Arc::new(Transit::default()));
    old.process().await.sealing(ADA, 1).await.unwrap();
    let new = KeyService::new(ring.clone(), Site::empty(0).register());
    let arriving = enter(&new, Stage::Arriving).await;
    ring.set(ADA, Quirk::UnwrapsAnotherKey);
    assert_fails(old.service().copy_tenant(TENANT, &new, &arriving).await, Damaged);
}

#[tokio::test]
async fn key_10_a_fence_that_only_the_new_location_has_erases_nothing() {
    let (old, new) = (Site::new(1).await, Site::new(1).await);
    new.process().await.raise(vec![Raise::erase(BOB, erasure(1, 100, "late"))]).await.unwrap();
    let arriving = enter(&new.service(), Stage::Arriving).await;
    old.service().copy_tenant(TENANT, &new.service(), &arriving).await.unwrap();
    enter(&new.service(), Stage::Settled).await;
    new.process().await.sealing(BOB, 1).await.unwrap();
}

#[tokio::test]
async fn key_10_keys_are_destroyed_only_once_they_have_left_and_in_their_own_ring() {
    let site = Site::new(1).await;
    let service = site.service();
    site.process().await.sealing(ADA, 1).await.unwrap();
    for stage in [Stage::Settled, Stage::Leaving, Stage::Arriving] {
        enter(&service, stage).await;
        assert_moved(service.destroy_scope_keys(TENANT, &service).await);
        assert_moved(service.destroy_own_key(TENANT).await);
        assert!(site.rings[0].has(ADA, 1) && site.rings[0].has(ScopeId::SIGNING, 1));
    }

    enter(&service, Stage::Retiring).await;
    let wrong = Site { rings: vec![Ring::new()], ..site.clone() }.service();
    assert!(matches!(wrong.destroy_scope_keys(TENANT, &service).await, Err(Error::WrongKeys(_))));
}

#[tokio::test]
async fn key_10_a_ring_that_can_still_recover_a_key_is_not_retired() {
    for quirk in [Quirk::DestroysLater(Timestamp::MAX), Quirk::PretendsToDestroy] {
        let (service, ring, _) = Site::on_transit().await;
        service.open(TENANT).await.unwrap().sealing(ADA, 1).await.unwrap();
        enter(&service, Stage::Retiring).await;
        ring.set(ADA, quirk);
        assert_fails(service.destroy_scope_keys(TENANT, &service).await, Refused);
    }
}

/// A move finds by this the tenants that restored data lacks.
#[tokio::test]
async fn key_10_the_keys_know_their_tenants_and_which_are_erased() {
    let (site, deployment) = (Site::new(1).await, TenantId::from_bytes([9; TenantId::LEN]));
    let service = site.service();
    service.enrol(deployment, TENANT).await.unwrap();
    assert_eq!(service.enrolled(deployment).await.unwrap(), [TENANT]);
    assert!(!service.is_erased(TENANT).await.unwrap());
    site.process().await.erase(ScopeId::TENANT, 1).await;
    assert!(service.is_erased(TENANT).await.unwrap() && site.process().await.erased().is_some());
}
