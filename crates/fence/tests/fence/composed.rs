//! FEN-6: several rings.

use crate::support::*;
use shredlog_fence::{KeyService, Keychain};
use shredlog_store::BackendErrorKind::Unavailable;
use shredlog_testkit::Fault;
use std::time::Duration;

async fn with_second_ring_alone(site: &Site) -> Keychain {
    site.rings[0].faults.set_down(true);
    site.process().await
}

#[tokio::test]
async fn fen_6_reads_survive_the_outage_of_any_two_of_three_rings() {
    let site = Site::new(3).await;
    let key = site.process().await.sealing(ADA, 1).await.unwrap();
    for up in 0..3 {
        let opened_before = site.process().await;
        (0..).zip(&site.rings).for_each(|(index, ring)| ring.faults.set_down(index != up));
        for keys in [opened_before, site.process().await] {
            assert_eq!(keys.opening(ADA, 1).await.unwrap().fingerprint(), key.fingerprint());
        }
    }
}

#[tokio::test]
async fn fen_6_a_read_heals_a_ring_that_lost_a_key_was_down_or_joined_later() {
    for history in ["lost", "down", "joined"] {
        let mut site = Site::new(if history == "joined" { 1 } else { 2 }).await;
        let keys = site.process().await;
        site.rings.resize_with(2, Ring::new);
        site.rings[1].faults.set_down(history == "down");
        let key = keys.sealing(ADA, 1).await.unwrap();
        site.rings[1].faults.set_down(false);
        site.rings[1].slots.lose(&name(ADA, 1));

        site.process().await.opening(ADA, 1).await.unwrap();
        let healed = with_second_ring_alone(&site).await.opening(ADA, 1).await;
        assert_eq!(healed.unwrap().fingerprint(), key.fingerprint(), "{history}");
    }
}

#[tokio::test]
async fn fen_6_a_read_succeeds_although_its_healing_fails() {
    let site = Site::new(2).await;
    site.process().await.sealing(ADA, 1).await.unwrap();
    for (faults, call) in [(&site.rings[1].faults, "wrap"), (&site.register_faults, "swap")] {
        site.rings[1].slots.lose(&name(ADA, 1));
        let keys = site.process().await;
        faults.fail_next(call, Fault::Unavailable);
        keys.opening(ADA, 1).await.unwrap();
    }
}

#[tokio::test]
async fn fen_6_nothing_is_made_or_healed_while_the_fence_cannot_be_read() {
    let site = Site::new(2).await;
    let key = site.process().await.sealing(ADA, 1).await.unwrap();
    site.rings[1].slots.lose(&name(ADA, 1));
    let keys = site.process().await;
    site.register_faults.set_down(true);

    assert_fails(keys.ask(from_envelope(&key)).await, Unavailable);
    assert_fails(keys.sealing(BOB, 1).await, Unavailable);
    assert!(!site.rings[1].has(ADA, 1) && site.rings.iter().all(|ring| !ring.has(BOB, 1)));
}

#[tokio::test]
async fn key_3_an_outage_in_one_ring_outranks_an_absence_in_the_other() {
    for (lacking, down) in [(0, 1), (1, 0)] {
        let site = Site::new(2).await;
        site.process().await.sealing(ADA, 1).await.unwrap();
        site.rings[lacking].slots.lose(&name(ADA, 1));
        site.rings[down].faults.set_down(true);
        assert_fails(site.process().await.opening(ADA, 1).await, Unavailable);
    }
}

#[tokio::test]
async fn fen_6_a_ring_that_failed_is_passed_over_for_a_while() {
    let (site, scopes) = (Site::new(2).await, scopes(2));
    site.process().await.to_seal(first_lives(&scopes)).await;
    let keys = with_second_ring_alone(&site).await;
    let calls = || site.rings[0].faults.calls().len();
    let before = calls();

    keys.opening(scopes[0], 1).await.unwrap();
    keys.sealing(ADA, 1).await.unwrap();
    assert_eq!(calls(), before);
    site.clock.advance(Duration::from_secs(10));
    keys.opening(scopes[1], 1).await.unwrap();
    assert_eq!(calls(), before + 1);
}

#[tokio::test]
async fn fen_6_a_first_write_falls_back_on_a_ring_that_was_passed_over() {
    let site = Site::new(2).await;
    let keys = with_second_ring_alone(&site).await;
    site.rings[0].faults.set_down(false);
    site.rings[1].faults.set_down(true);
    keys.sealing(ADA, 1).await.unwrap();
    assert!(site.rings[0].has(ADA, 1));
}

#[tokio::test]
async fn key_3_a_first_write_is_unavailable_while_every_ring_is_down() {
    let site = Site::new(2).await;
    let keys = with_second_ring_alone(&site).await;
    site.rings[1].faults.set_down(true);
    // The two rings' rests end at different times.
    for _ in 0..6 {
        site.clock.advance(Duration::from_secs(6));
        assert_fails(keys.sealing(ADA, 1).await, Unavailable);
    }
}

#[tokio::test]
async fn a_ring_given_twice_under_one_name_is_one_ring() {
    let (site, other) = (Site::empty(1), Ring::new());
    let service = site.service().with_ring(KeyService::MAIN_RING, other.handle());
    service.create(TENANT).await.unwrap().sealing(ADA, 1).await.unwrap();
    assert!(other.has(ADA, 1) && site.rings[0].slots.live_keys().is_empty());
}
