//! Root keys that are each wrapped by one key of another ring.

use shredlog_keyring::{BackendError, KeyRing, Register, Roots, SecretKey, Swap};
use shredlog_rings::{SlotRing, StoreRegister, WrappedRoots};
use shredlog_store::BackendErrorKind;
use shredlog_tenancy::{ScopeId, TenantId};
use shredlog_testkit::{Faults, MemorySlots, MemoryStore, memory_ring};
use std::sync::Arc;

fn register() -> Arc<dyn Register> {
    Arc::new(StoreRegister::new(Arc::new(MemoryStore::new())))
}

fn ring() -> (Arc<dyn KeyRing>, MemorySlots) {
    let slots = MemorySlots::new();
    (Arc::new(SlotRing::new(Arc::new(slots.clone()), SecretKey::random())), slots)
}

async fn add(roots: &WrappedRoots, number: u32) -> Result<[u8; 32], BackendError> {
    Ok(*roots.add(number, SecretKey::random()).await?.expose())
}

async fn get(roots: &WrappedRoots, number: u32) -> Option<[u8; 32]> {
    roots.get(number).await.unwrap().map(|root| *root.expose())
}

#[tokio::test]
async fn key_4_only_adding_makes_a_root_and_the_ring_sees_one_key() {
    let (ring, slots) = ring();
    let roots = WrappedRoots::new(register(), ring);
    assert_eq!((get(&roots, 1).await, slots.live_keys()), (None, vec![]));

    let root = add(&roots, 1).await.unwrap();
    assert_eq!((add(&roots, 1).await, get(&roots, 1).await), (Ok(root), Some(root)));
    assert_eq!(slots.live_keys().len(), 1);
}

#[tokio::test]
async fn key_9_a_retired_root_does_not_open_from_a_copy_of_the_register() {
    let ((ring, slots), store) = (ring(), MemoryStore::new());
    let over =
        |store| WrappedRoots::new(Arc::new(StoreRegister::new(Arc::new(store))), ring.clone());
    let roots = over(store.clone());
    add(&roots, 1).await.unwrap();
    let (second, copy) = (add(&roots, 2).await.unwrap(), over(store.copy()));
    for _ in 0..2 {
        roots.retire(1).await.unwrap();
    }
    assert_eq!([get(&copy, 1).await, get(&roots, 2).await], [None, Some(second)]);
    assert_eq!(slots.live_keys().len(), 1);
}

#[tokio::test]
async fn key_1_the_loser_of_a_race_takes_the_winners_root() {
    let (register, (ring, slots), faults) = (register(), ring(), Faults::new());
    let slow = WrappedRoots::new(faults.register(register.clone()), ring.clone());
    let mut pause = faults.pause_next("swap");
    let (lost, won) = tokio::join!(add(&slow, 1), async {
        pause.reached().await;
        let root = add(&WrappedRoots::new(register, ring), 1).await;
        drop(pause);
        root
    });
    assert_eq!((lost.unwrap(), slots.live_keys().len()), (won.unwrap(), 1));
}

#[tokio::test]
async fn ten_7_a_ring_that_lacks_the_key_gets_no_new_root() {
    let (register, (empty, slots)) = (register(), ring());
    add(&WrappedRoots::new(register.clone(), Arc::new(memory_ring())), 1).await.unwrap();
    assert!(add(&WrappedRoots::new(register, empty), 1).await.is_err());
    assert_eq!(slots.live_keys(), []);
}

#[tokio::test]
async fn ten_3_two_key_locations_on_one_ring_share_no_key() {
    let (ring, _) = ring();
    let [one, two] = [(); 2].map(|()| WrappedRoots::new(register(), ring.clone()));
    let (first, second) = (add(&one, 1).await.unwrap(), add(&two, 1).await.unwrap());
    assert_ne!(first, second);
    one.retire(1).await.unwrap();
    assert_eq!([get(&one, 1).await, get(&two, 1).await], [None, Some(second)]);
}

#[tokio::test]
async fn key_3_an_outage_or_damage_is_not_a_missing_root() {
    let (ring_faults, register_faults) = (Faults::new(), Faults::new());
    let register = register_faults.register(register());
    let roots = WrappedRoots::new(register.clone(), ring_faults.ring(Arc::new(memory_ring())));
    add(&roots, 1).await.unwrap();
    for faults in [ring_faults, register_faults] {
        faults.set_down(true);
        assert_eq!(roots.get(1).await.unwrap_err().kind(), BackendErrorKind::Unavailable);
        faults.set_down(false);
    }
    let cut = Swap { scope: ScopeId::TENANT, expected: Some(1), value: "cut".into() };
    register.swap(TenantId::from_bytes([0; 16]), vec![cut]).await.unwrap();
    assert_eq!(roots.get(1).await.unwrap_err().kind(), BackendErrorKind::Damaged);
}
