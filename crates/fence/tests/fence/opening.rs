//! TEN-7: keys that belong to other data.

use crate::support::*;
use futures_util::future::join_all;
use shredlog_fence::{Error, Keychain};
use shredlog_keyring::SecretKey;
use shredlog_store::BackendErrorKind::Unavailable;
use shredlog_tenancy::{Scope, ScopeId, TenantId};
use shredlog_testkit::{Fault, MemorySlots};

fn identity(keys: &Keychain) -> (ScopeId, [u8; 32]) {
    (keys.naming().scope_id(&Scope::subject("ada").unwrap()), *keys.signing_seed().expose())
}

#[track_caller]
fn assert_wrong(opened: Result<Keychain, Error>) {
    assert!(matches!(opened, Err(Error::WrongKeys(_))), "{opened:?}");
}

#[tokio::test]
async fn ten_7_wrong_or_empty_keys_are_refused_and_nothing_is_minted() {
    let (own, other) = (Site::new(1).await, Site::new(1).await);
    let with_ring = |ring: Ring| Site { rings: vec![ring], ..own.clone() };
    let wrong = [
        Site::empty(1),
        Site { rings: own.rings.clone(), ..Site::empty(1) },
        Site { rings: own.rings.clone(), ..other.clone() },
        with_ring(other.rings[0].clone()),
        with_ring(Ring { slots: MemorySlots::new(), ..own.rings[0].clone() }),
        with_ring(Ring { root: SecretKey::random(), ..own.rings[0].clone() }),
    ];
    for site in wrong {
        let writes = || site.rings[0].faults.count("wrap") + site.register_faults.count("swap");
        let before = writes();
        assert_wrong(site.service().open(TENANT).await);
        assert_eq!(writes(), before);
    }
    assert_wrong(own.service().open(TenantId::from_bytes([2; TenantId::LEN])).await);
}

#[tokio::test]
async fn ten_7_one_wrong_ring_is_refused_although_the_other_is_right() {
    let mut site = Site::new(2).await;
    site.rings[1] = Ring::new();
    assert_wrong(site.service().open(TENANT).await);
    assert_eq!(site.rings[1].slots.live_keys(), []);
}

/// If the wrong ring took over the name, erasures would complete while the right one keeps its keys.
#[tokio::test]
async fn ten_7_era_3_creating_a_tenant_that_exists_admits_no_wrong_ring() {
    for rings in [2, 1] {
        let site = Site::new(rings).await;
        let mut wrong = site.clone();
        wrong.rings[0] = Ring::new();
        assert_wrong(wrong.service().create(TENANT).await);
        assert_eq!(wrong.rings[0].slots.live_keys(), []);
        site.process().await;
    }
}

#[tokio::test]
async fn ten_7_an_outage_at_opening_is_not_wrong_keys() {
    let site = Site::new(1).await;
    for faults in [&site.rings[0].faults, &site.register_faults] {
        faults.set_down(true);
        assert_fails(site.service().open(TENANT).await, Unavailable);
        assert_fails(site.service().create(TENANT).await, Unavailable);
        faults.set_down(false);
    }
}

#[tokio::test]
async fn key_1_racing_creations_make_one_tenant() {
    let site = Site::empty(2);
    let created = join_all((0..8).map(async |_| site.service().create(TENANT).await)).await;
    let cold = identity(&site.process().await);
    assert!(created.into_iter().all(|keys| identity(&keys.unwrap()) == cold));
}

#[tokio::test]
async fn key_1_a_creation_that_crashed_at_any_step_is_finished_by_the_next() {
    for calls in 0.. {
        let site = Site::empty(1);
        site.register_faults.crash_after(calls, Fault::ReplyLost);
        if site.service().create(TENANT).await.is_ok() {
            return assert!(calls > 3);
        }
        site.register_faults.set_down(false);
        let created = site.service().create(TENANT).await.unwrap();
        assert_eq!(identity(&created), identity(&site.process().await));
    }
}

#[tokio::test]
async fn ten_3_two_tenants_share_no_key_and_no_fence() {
    let site = Site::new(1).await;
    let service = site.service();
    let one = service.open(TENANT).await.unwrap();
    let two = service.create(TenantId::from_bytes([2; TenantId::LEN])).await.unwrap();
    assert_ne!(identity(&one).0, identity(&two).0);
    let (first, second) = (one.sealing(ADA, 1).await, two.sealing(ADA, 1).await);
    assert_ne!(first.unwrap().fingerprint(), second.unwrap().fingerprint());

    one.erase(ADA, 1).await;
    site.service().open(two.tenant()).await.unwrap().opening(ADA, 1).await.unwrap();
}
