//! Making keys, and the ways in which one cannot be had.

use crate::support::*;
use futures_util::future::join_all;
use shredlog_envelope::Place;
use shredlog_fence::{CacheLimits, Error, KeyService, Want};
use shredlog_keyring::{BackendError, Entry, Register, Swap, async_trait};
use shredlog_store::BackendErrorKind::{Damaged, OutcomeUnknown, Refused, Unavailable};
use shredlog_tenancy::{ScopeId, TenantId};
use shredlog_testkit::Fault;
use std::sync::Arc;

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn key_1_racing_first_writers_all_open_from_a_cold_process() {
    let (site, place) = (Site::new(2).await, Place::new("test", b""));
    let processes = join_all((0..8).map(async |_| Arc::new(site.process().await))).await;
    for scope in scopes(20) {
        let write = |writer: u8| {
            let keys = processes[usize::from(writer) % processes.len()].clone();
            tokio::spawn(async move {
                keys.sealing(scope, 1).await.unwrap().cipher().seal(place, &[writer])
            })
        };
        let sealed = join_all((0..32).map(write)).await;
        let key = site.process().await.opening(scope, 1).await.unwrap();
        for (writer, sealed) in (0..).zip(sealed) {
            assert_eq!(key.cipher().open(place, &sealed.unwrap()), Ok(vec![writer]));
        }
    }
}

#[tokio::test]
async fn key_1_the_loser_of_a_race_takes_the_winners_key() {
    let site = Site::new(1).await;
    let (slow, fast) = (site.process().await, site.process().await);
    let mut pause = site.register_faults.pause_next("swap");
    let (lost, won) = tokio::join!(slow.sealing(ADA, 1), async move {
        pause.reached().await;
        let key = fast.sealing(ADA, 1).await;
        drop(pause);
        key
    });
    assert_eq!(lost.unwrap().fingerprint(), won.unwrap().fingerprint());
}

#[tokio::test]
async fn key_1_a_key_is_served_only_once_it_is_durable() {
    let faults = [(Fault::Unavailable, Unavailable), (Fault::ReplyLost, OutcomeUnknown)];
    for (fault, kind) in faults {
        for call in ["read", "wrap", "swap"] {
            let site = Site::new(1).await;
            let keys = site.process().await;
            let faults = if call == "wrap" { &site.rings[0].faults } else { &site.register_faults };
            faults.fail_next(call, fault);
            assert_fails(keys.sealing(ADA, 1).await, kind);
            assert!(keys.cached(ADA, 0).is_none(), "{call}");

            let retried = keys.sealing(ADA, 1).await.unwrap();
            let cold = site.process().await.opening(ADA, 1).await.unwrap();
            assert_eq!(retried.fingerprint(), cold.fingerprint(), "{call}");
        }
    }
}

#[tokio::test]
async fn key_1_a_key_that_the_ring_lost_is_not_replaced() {
    let site = Site::new(1).await;
    site.process().await.sealing(ADA, 1).await.unwrap();
    site.rings[0].slots.lose(&name(ADA, 1));

    let keys = site.process().await;
    assert_missing(keys.sealing(ADA, 1).await);
    assert_missing(keys.opening(ADA, 1).await);
    assert!(!site.rings[0].has(ADA, 1));
}

#[tokio::test]
async fn key_1_a_key_that_the_register_lost_opens_by_its_envelope_and_is_not_replaced() {
    let mut site = Site::new(1).await;
    let before = site.entries.copy();
    let key = site.process().await.sealing(ADA, 1).await.unwrap();
    site.entries = before;

    let keys = site.process().await;
    assert_missing(keys.to_seal(vec![from_envelope(&key)]).await.remove(0));
    assert_eq!(keys.ask(from_envelope(&key)).await.unwrap().fingerprint(), key.fingerprint());
    assert_eq!(keys.registered(&[ADA]).await, Ok(vec![None]));
}

#[tokio::test]
async fn key_1_no_other_key_is_served_than_the_one_that_data_was_sealed_under() {
    let keys = Site::new(1).await.process().await;
    keys.sealing(ADA, 1).await.unwrap();
    let other = keys.sealing(BOB, 1).await.unwrap().fingerprint();
    let want = Want::new(ADA, life(1)).sealed_under(Some(other));
    assert_missing(keys.ask(want.clone()).await);
    assert_missing(keys.to_seal(vec![want]).await.remove(0));
}

#[tokio::test]
async fn key_3_an_outage_and_a_refusal_are_neither_missing_nor_erased() {
    let site = Site::new(1).await;
    site.process().await.sealing(ADA, 1).await.unwrap();
    let keys = site.process().await;
    for (faults, call) in [(&site.rings[0].faults, "unwrap"), (&site.register_faults, "read")] {
        for (fault, kind) in [(Fault::Unavailable, Unavailable), (Fault::Refused, Refused)] {
            faults.fail_next(call, fault);
            assert_fails(keys.opening(ADA, 1).await, kind);
        }
    }
    keys.opening(ADA, 1).await.unwrap();
}

#[tokio::test]
async fn key_3_a_retired_key_names_the_version_to_readmit() {
    let (service, ring, _) = Site::on_transit().await;
    service.open(TENANT).await.unwrap().sealing(ADA, 1).await.unwrap();
    ring.set(ADA, Quirk::Retired(3));

    let keys = service.with_cache(CacheLimits::default()).open(TENANT).await.unwrap();
    let error = keys.opening(ADA, 1).await.unwrap_err();
    assert_eq!(error, Error::KeyRetired { scope: ADA, version: 3 });
    assert!(error.to_string().contains("minimum version to 3"), "{error}");
}

#[tokio::test]
async fn key_3_a_destroyed_key_whose_fence_is_lost_is_missing() {
    let mut site = Site::new(1).await;
    let keys = site.process().await;
    keys.sealing(ADA, 1).await.unwrap();
    let before = site.entries.copy();
    keys.erase(ADA, 1).await;
    site.entries = before;
    assert_missing(site.process().await.opening(ADA, 1).await);
}

#[tokio::test]
async fn key_3_a_later_life_that_the_register_lost_is_missing_and_not_erased() {
    let mut site = Site::new(1).await;
    let keys = site.process().await;
    keys.erase(ADA, 1).await;
    let before = site.entries.copy();
    keys.allow(ADA, 2).await;
    let key = keys.sealing(ADA, 2).await.unwrap();
    site.entries = before;

    let keys = site.process().await;
    assert_missing(keys.opening(ADA, 2).await);
    assert_missing(keys.to_seal(vec![from_envelope(&key)]).await.remove(0));
}

#[tokio::test]
async fn key_3_a_damaged_entry_fails_its_own_scope_alone() {
    let site = Site::new(1).await;
    let damage = Swap { scope: ADA, expected: None, value: [0xff; 3][..].into() };
    site.register().swap(TENANT, vec![damage]).await.unwrap();

    let answers = site.process().await.to_seal(first_lives(&[ADA, BOB])).await;
    assert!(matches!(answers[..], [Err(Error::Format(_)), Ok(_)]), "{answers:?}");
    assert!(!site.rings[0].has(ADA, 1));
}

/// Leaves [`ADA`] out of its answers, so that the next scope's entry takes her place.
#[derive(Debug)]
struct Skipping(Arc<dyn Register>);

#[async_trait]
impl Register for Skipping {
    async fn read(&self, id: TenantId, of: &[ScopeId]) -> Result<Vec<Option<Entry>>, BackendError> {
        self.0.read(id, &Vec::from_iter(of.iter().copied().filter(|&it| it != ADA))).await
    }

    async fn list(&self, id: TenantId, at: Option<ScopeId>) -> Result<Vec<ScopeId>, BackendError> {
        self.0.list(id, at).await
    }

    async fn swap(&self, id: TenantId, swaps: Vec<Swap>) -> Result<Vec<bool>, BackendError> {
        self.0.swap(id, swaps).await
    }
}

#[tokio::test]
async fn key_3_a_short_answer_gives_no_scope_anothers_fence() {
    let site = Site::new(1).await;
    site.process().await.erase(BOB, 1).await;
    let service = KeyService::new(site.rings[0].handle(), Arc::new(Skipping(site.register())));
    assert_fails(service.open(TENANT).await.unwrap().fences(&[ADA, BOB]).await, Damaged);
}

#[tokio::test]
async fn key_4_reading_makes_no_key_and_no_entry() {
    let site = Site::new(2).await;
    let keys = site.process().await;
    let elsewhere = Site::new(1).await.process().await.sealing(ADA, 1).await.unwrap();

    assert_missing(keys.opening(ADA, 1).await);
    assert_missing(keys.ask(from_envelope(&elsewhere)).await);
    assert!(site.rings.iter().all(|ring| !ring.has(ADA, 1)));
    assert_eq!(keys.registered(&[ADA]).await, Ok(vec![None]));
}
