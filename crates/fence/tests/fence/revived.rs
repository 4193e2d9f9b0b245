//! An erased key that is found alive, and the root that its receipt then waits for.

use crate::support::*;
use shredlog_fence::{Fenced, Keychain, Raise};
use shredlog_testkit::Fault;

/// Ada's second life is erased, and then its key comes back into the main ring.
async fn revived() -> (Site, Keychain, Vec<Fenced>) {
    let site = Site::new(2).await;
    let keys = site.process().await;
    keys.erase(ADA, 1).await;
    keys.allow(ADA, 2).await;
    keys.sealing(ADA, 2).await.unwrap();
    let backup = site.rings[0].slots.copy();
    let fenced = keys.raise(vec![Raise::erase(ADA, erasure(2, 100, "asked"))]).await.unwrap();
    assert!(keys.destroy(&fenced).await.unwrap()[0].is_complete());
    site.rings[0].slots.restore(&backup);
    (site, keys, fenced)
}

async fn awaited_root(keys: &Keychain, ring: &str, through: u32) -> Option<u32> {
    keys.registered(&[ADA]).await.unwrap().remove(0).unwrap().revived_under(ring, life(through))
}

#[tokio::test]
async fn key_9_a_revived_key_waits_for_every_root_until_its_ring_has_answered() {
    let (site, keys, fenced) = revived().await;
    let reported = [(ADA, life(2))];
    site.rings[0].faults.fail_next("destroy", Fault::ReplyLost);
    assert!(!keys.destroy_again(&fenced, &reported).await.unwrap()[0].is_complete());
    assert_eq!(awaited_root(&keys, RINGS[0], 2).await, Some(u32::MAX));
    assert_eq!(awaited_root(&keys, RINGS[0], 1).await, None, "an earlier life");
    assert_eq!(awaited_root(&keys, RINGS[1], 2).await, None, "another ring");

    assert!(keys.destroy_again(&fenced, &reported).await.unwrap()[0].is_complete());
    assert_eq!(awaited_root(&keys, RINGS[0], 2).await, None);
}

#[tokio::test]
async fn key_9_a_life_with_no_receipt_is_not_left_waiting_for_every_root() {
    for reported in [&[][..], &[(ADA, life(1))]] {
        let (site, keys, fenced) = revived().await;
        site.rings[0].faults.fail_next("destroy", Fault::ReplyLost);
        assert!(!keys.destroy_again(&fenced, reported).await.unwrap()[0].is_complete());
        assert_eq!(awaited_root(&keys, RINGS[0], 2).await, None, "{reported:?}");
    }
}
