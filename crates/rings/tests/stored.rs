//! The stored ring and the register, beyond what the conformance kit asks of every one.

use shredlog_keyring::*;
use shredlog_rings::{SlotRing, StoreRegister, StoreSlots};
use shredlog_store::BackendErrorKind;
use shredlog_tenancy::{Revision, ScopeId, TenantId, TenantName};
use shredlog_testkit::{Fault, Faults, MemoryStore, memory_ring};
use std::sync::Arc;

const TENANT: TenantId = TenantId::from_bytes([1; TenantId::LEN]);

fn name(number: u16) -> KeyName {
    let scope = [[7, 7], number.to_be_bytes()].concat().repeat(ScopeId::LEN / 4);
    let scope = ScopeId::from_bytes(scope.try_into().unwrap());
    KeyName { tenant: TENANT, scope, revision: Revision::FIRST }
}

fn ring(store: &MemoryStore, root: u8) -> SlotRing {
    let root = SecretKey::from_slice(&[root; 32]).unwrap();
    SlotRing::new(Arc::new(StoreSlots::new(Arc::new(store.clone()))), root)
}

async fn wrap(ring: &SlotRing, names: &[KeyName]) -> Vec<(KeyName, WrappedKey)> {
    let keys: Vec<_> = names.iter().map(|&name| (name, SecretKey::random())).collect();
    let wrapped = ring.wrap(&keys).await.unwrap();
    names.iter().copied().zip(wrapped.into_iter().map(Result::unwrap)).collect()
}

async fn failures(ring: &SlotRing, keys: &[(KeyName, WrappedKey)]) -> Vec<Option<KeyFailure>> {
    ring.unwrap(keys).await.unwrap().into_iter().map(Result::err).collect()
}

fn rows(store: &MemoryStore, change: impl Fn(&mut [&mut Bytes])) {
    for part in [TenantId::from_bytes([0; TenantId::LEN]), TENANT] {
        store.tamper(&TenantName::of_keys(part), |rows, _| {
            (!rows.is_empty()).then(|| change(&mut Vec::from_iter(rows.values_mut())))
        });
    }
}

#[tokio::test]
async fn key_2_only_slots_that_overwrite_are_final_at_once() {
    let stored = ring(&MemoryStore::new(), 1).destroy(&[name(0)]).await;
    assert_eq!(stored, Ok(vec![Ok(Finality::OnceRootRetired(1))]));
    assert_eq!(memory_ring().destroy(&[name(0)]).await, Ok(vec![Ok(Finality::Final)]));
}

#[tokio::test]
async fn fen_3_a_destroyed_name_takes_no_key_even_if_it_never_had_one() {
    let ring = ring(&MemoryStore::new(), 1);
    wrap(&ring, &[name(0)]).await;
    ring.destroy(&[name(0), name(1)]).await.unwrap();
    let again = ring.wrap(&[0, 1].map(|number| (name(number), SecretKey::random()))).await;
    assert_eq!(again, Ok(vec![Err(KeyFailure::Missing); 2]));
}

#[tokio::test]
async fn ten_7_another_root_opens_nothing_and_replaces_nothing() {
    let store = MemoryStore::new();
    let keys = wrap(&ring(&store, 1), &[name(0)]).await;
    let wrong = ring(&store, 2);
    assert_eq!(failures(&wrong, &keys).await, [Some(KeyFailure::Mismatch)]);
    let wrapped = wrong.wrap(&[(name(0), SecretKey::random())]).await;
    assert_eq!(wrapped, Ok(vec![Err(KeyFailure::Mismatch)]));
    assert_eq!(failures(&ring(&store, 1), &keys).await, [None]);
}

#[tokio::test]
async fn key_2_a_slot_that_was_moved_to_another_name_does_not_open() {
    let store = MemoryStore::new();
    let ring = ring(&store, 1);
    wrap(&ring, &[name(0), name(1)]).await;
    rows(&store, |rows| *rows[1] = rows[0].clone());
    let wrapped = ring.wrap(&[(name(1), SecretKey::random())]).await;
    assert_eq!(wrapped, Ok(vec![Err(KeyFailure::Mismatch)]));
}

#[tokio::test]
async fn key_3_a_cut_row_is_damage_and_not_an_absence() {
    let store = MemoryStore::new();
    let (ring, register) = (ring(&store, 1), StoreRegister::new(Arc::new(store.clone())));
    let keys = wrap(&ring, &[name(0)]).await;
    let create = || vec![Swap { scope: name(0).scope, expected: None, value: "entry".into() }];
    register.swap(TENANT, create()).await.unwrap();
    rows(&store, |rows| rows.iter_mut().for_each(|row| row.truncate(5)));

    let errors = [
        ring.unwrap(&keys).await.unwrap_err(),
        ring.wrap(&[(name(0), SecretKey::random())]).await.unwrap_err(),
        register.read(TENANT, &[name(0).scope]).await.unwrap_err(),
        register.swap(TENANT, create()).await.unwrap_err(),
    ];
    assert_eq!(errors.map(|error| error.kind()), [BackendErrorKind::Damaged; 4]);
}

#[tokio::test]
async fn ten_2_a_batch_can_span_tenants_and_commits() {
    let ring = ring(&MemoryStore::new(), 1);
    let other = |number| KeyName { tenant: TenantId::from_bytes([2; 16]), ..name(number) };
    let names: Vec<_> =
        [other(0)].into_iter().chain((0..5000).map(name)).chain([other(1)]).collect();
    let keys = wrap(&ring, &names).await;
    ring.destroy(&names[1..5001]).await.unwrap();
    for (name, failure) in names.iter().zip(failures(&ring, &keys).await) {
        assert_eq!(failure, (name.tenant == TENANT).then_some(KeyFailure::Missing));
    }
}

#[tokio::test]
async fn the_register_lists_no_slot_of_the_ring_that_shares_its_store() {
    let store = MemoryStore::new();
    let (ring, register) = (ring(&store, 1), StoreRegister::new(Arc::new(store.clone())));
    wrap(&ring, &[name(0)]).await;
    ring.set_applied(TENANT, Mark::default()).await.unwrap();
    let swap = Swap { scope: name(1).scope, expected: None, value: Bytes::new() };
    register.swap(TENANT, vec![swap]).await.unwrap();
    assert_eq!(register.list(TENANT, None).await, Ok(vec![name(1).scope]));
}

/// A swap that landed and was then said to have lost would be made twice, or given up.
#[tokio::test]
async fn a_swap_whose_reply_was_lost_is_never_reported_as_not_stored() {
    let faults = Faults::new();
    let register = StoreRegister::new(faults.store(Arc::new(MemoryStore::new())));
    faults.fail_next("commit", Fault::ReplyLost);
    let swap = Swap { scope: name(0).scope, expected: None, value: "entry".into() };
    let answer = register.swap(TENANT, vec![swap]).await.map_err(|error| error.kind());
    assert_eq!(answer, Err(BackendErrorKind::OutcomeUnknown));
}
