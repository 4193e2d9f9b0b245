//! KEY-5.

use crate::support::*;
use futures_util::future::join_all;
use shredlog_envelope::Place;
use shredlog_fence::{CacheLimits, Keychain, Want};
use shredlog_tenancy::{ScopeId, Timestamp};
use std::sync::Arc;
use std::time::Duration;

async fn site_with(scopes: &[ScopeId]) -> Site {
    let site = Site::new(1).await;
    assert!(site.process().await.to_seal(first_lives(scopes)).await.iter().all(Result::is_ok));
    site
}

async fn caching(site: &Site, keys: usize) -> Arc<Keychain> {
    let limits = CacheLimits { keys, age: Duration::from_secs(60) };
    Arc::new(site.service().with_cache(limits).open(TENANT).await.unwrap())
}

/// How many calls to the ring `work` makes.
async fn unwraps(site: &Site, work: impl Future) -> usize {
    let before = site.rings[0].faults.count("unwrap");
    work.await;
    site.rings[0].faults.count("unwrap") - before
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn key_5_a_thousand_cold_reads_with_a_tiny_cache_make_one_call() {
    let site = site_with(&[ADA]).await;
    let keys = caching(&site, 1).await;
    let reads = (0..1000).map(|_| {
        let keys = keys.clone();
        tokio::spawn(async move { keys.opening(ADA, 1).await })
    });
    let all_succeed = async {
        assert!(join_all(reads).await.into_iter().all(|read| read.unwrap().is_ok()));
    };
    assert_eq!(unwraps(&site, all_succeed).await, 1);
}

#[tokio::test]
async fn key_5_readers_that_know_more_or_less_about_one_key_share_a_call() {
    let site = Site::new(1).await;
    let key = site.process().await.sealing(ADA, 1).await.unwrap();
    let keys = site.process().await;
    let wants = vec![from_envelope(&key), Want::new(ADA, life(1))];
    assert_eq!(unwraps(&site, keys.to_open(wants)).await, 1);
}

#[tokio::test]
async fn key_5_cold_reads_of_many_scopes_are_batched_and_answered_in_order() {
    let scopes = scopes(200);
    let site = site_with(&scopes).await;
    let keys = caching(&site, 2).await;
    let reads = join_all(scopes.iter().map(async |&scope| {
        assert_eq!(keys.opening(scope, 1).await.unwrap().scope(), scope);
    }));
    assert!(unwraps(&site, reads).await <= 3);
}

#[tokio::test]
async fn key_5_the_cache_is_bounded_and_eviction_harms_no_call() {
    let scopes = scopes(5000);
    let site = site_with(&scopes).await;
    let (keys, place) = (caching(&site, 8).await, Place::new("test", b""));
    let held = keys.opening(scopes[0], 1).await.unwrap();
    let sealed = held.cipher().seal(place, b"kept");

    let all = keys.to_open(first_lives(&scopes)).await;
    assert_eq!(Vec::from_iter(all.into_iter().map(|key| key.unwrap().scope())), scopes);
    let cached = scopes.iter().filter(|&&scope| keys.cached(scope, 0).is_some()).count();
    assert!((1..=8).contains(&cached), "{cached}");
    assert_eq!(held.cipher().open(place, &sealed).unwrap(), b"kept");
}

#[tokio::test]
async fn key_5_a_key_ages_out_and_is_then_checked_against_the_fence() {
    let site = site_with(&[ADA]).await;
    let keys = caching(&site, 8).await;
    keys.opening(ADA, 1).await.unwrap();
    site.clock.advance(Duration::from_secs(59));
    assert_eq!(unwraps(&site, keys.opening(ADA, 1)).await, 0);

    site.process().await.erase(ADA, 1).await;
    site.clock.advance(Duration::from_secs(1));
    assert_erased(keys.opening(ADA, 1).await);
}

#[tokio::test]
async fn key_5_an_aged_key_leaves_memory_when_another_is_loaded() {
    let site = site_with(&[ADA, BOB]).await;
    let keys = caching(&site, 8).await;
    let key = Arc::downgrade(&keys.opening(ADA, 1).await.unwrap());
    site.clock.advance(Duration::from_secs(60));
    keys.opening(BOB, 1).await.unwrap();
    assert!(key.upgrade().is_none());
}

#[tokio::test]
async fn key_5_a_clock_that_went_back_or_another_epoch_finds_no_key() {
    let site = site_with(&[ADA]).await;
    let keys = caching(&site, 8).await;
    keys.opening(ADA, 1).await.unwrap();
    assert!(keys.cached(ADA, 0).is_some() && keys.cached(ADA, 1).is_none());
    site.clock.set(Timestamp::UNIX_EPOCH);
    assert!(keys.cached(ADA, 0).is_none());
}

#[tokio::test]
async fn key_5_a_cancelled_read_harms_none_that_shares_its_call() {
    let site = site_with(&[ADA]).await;
    let keys = site.process().await;
    let mut pause = site.rings[0].faults.pause_next("unwrap");
    let cancelled = async {
        tokio::select! {
            _ = keys.opening(ADA, 1) => unreachable!("the ring is paused"),
            () = pause.reached() => drop(pause),
        }
    };
    tokio::join!(cancelled, keys.opening(ADA, 1)).1.unwrap();
}
