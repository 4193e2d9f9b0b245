//! A root key that is wrapped by one key of another ring.

use shredlog_keyring::{KeyFailure, KeyRing, Register, SecretKey, Swap};
use shredlog_rings::wrapped_root::{open, open_or_create};
use shredlog_rings::{SlotRing, StoreRegister};
use shredlog_store::BackendErrorKind;
use shredlog_tenancy::{ScopeId, TenantId};
use shredlog_testkit::{Faults, MemorySlots, MemoryStore, memory_ring};
use std::sync::Arc;

fn register() -> Arc<dyn Register> {
    Arc::new(StoreRegister::new(Arc::new(MemoryStore::new())))
}

fn ring() -> (SlotRing, MemorySlots) {
    let slots = MemorySlots::new();
    (SlotRing::new(Arc::new(slots.clone()), SecretKey::random()), slots)
}

fn id(byte: u8) -> TenantId {
    TenantId::from_bytes([byte; TenantId::LEN])
}

fn bytes(root: Result<SecretKey, KeyFailure>) -> Result<[u8; 32], KeyFailure> {
    root.map(|root| *root.expose())
}

fn kind(root: Result<SecretKey, KeyFailure>) -> BackendErrorKind {
    let Err(KeyFailure::Backend(error)) = root else { panic!("{root:?}") };
    error.kind()
}

#[tokio::test]
async fn key_4_only_creating_makes_a_root_and_the_ring_sees_one_key() {
    let (register, (ring, slots)) = (register(), ring());
    assert_eq!(bytes(open(&*register, &ring).await), Err(KeyFailure::Missing));
    assert_eq!(slots.live_keys(), []);

    let root = bytes(open_or_create(&*register, &ring, id(1)).await).unwrap();
    assert_eq!(bytes(open_or_create(&*register, &ring, id(2)).await), Ok(root));
    assert_eq!(bytes(open(&*register, &ring).await), Ok(root));
    assert_eq!(slots.live_keys().len(), 1);
}

#[tokio::test]
async fn key_1_the_loser_of_a_race_takes_the_winners_root() {
    let (register, ring, faults) = (register(), memory_ring(), Faults::new());
    let (slow, mut pause) = (faults.register(register.clone()), faults.pause_next("swap"));
    let (lost, won) = tokio::join!(open_or_create(&*slow, &ring, id(1)), async {
        pause.reached().await;
        let root = open_or_create(&*register, &ring, id(2)).await;
        drop(pause);
        root
    });
    assert_eq!(bytes(lost).unwrap(), bytes(won).unwrap());
}

#[tokio::test]
async fn ten_7_a_ring_that_lacks_the_key_gets_no_new_root() {
    let (register, (empty, slots)) = (register(), ring());
    open_or_create(&*register, &memory_ring(), id(1)).await.unwrap();
    assert_eq!(bytes(open_or_create(&*register, &empty, id(2)).await), Err(KeyFailure::Missing));
    assert_eq!(slots.live_keys(), []);
}

#[tokio::test]
async fn ten_3_two_key_locations_on_one_ring_share_no_key() {
    let (one, two, (ring, slots)) = (register(), register(), ring());
    let first = bytes(open_or_create(&*one, &ring, id(1)).await).unwrap();
    let first_key = slots.live_keys();
    let second = bytes(open_or_create(&*two, &ring, id(2)).await).unwrap();
    assert_ne!(first, second);

    ring.destroy(&first_key).await.unwrap();
    assert_eq!(bytes(open(&*one, &ring).await), Err(KeyFailure::Missing));
    assert_eq!(bytes(open(&*two, &ring).await), Ok(second));
}

#[tokio::test]
async fn key_3_an_outage_or_damage_is_not_a_missing_root() {
    let (ring_faults, register_faults) = (Faults::new(), Faults::new());
    let ring = ring_faults.ring(Arc::new(memory_ring()));
    let register = register_faults.register(register());
    open_or_create(&*register, &*ring, id(1)).await.unwrap();
    for faults in [ring_faults, register_faults] {
        faults.set_down(true);
        let root = open_or_create(&*register, &*ring, id(2)).await;
        assert_eq!(kind(root), BackendErrorKind::Unavailable);
        faults.set_down(false);
    }
    let cut = Swap { scope: ScopeId::TENANT, expected: Some(1), value: "cut".into() };
    register.swap(id(0), vec![cut]).await.unwrap();
    assert_eq!(kind(open_or_create(&*register, &*ring, id(2)).await), BackendErrorKind::Damaged);
}
