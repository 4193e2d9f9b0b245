use crate::lock;
use shredlog_keyring::{
    BackendError, Bytes, KeyName, Mark, Reseal, Roots, SealedKey, SecretKey, Slot, SlotPage, Slots,
    async_trait,
};
use shredlog_rings::SlotRing;
use shredlog_tenancy::TenantId;
use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::{Arc, Mutex};

/// A new ring whose keys exist only in memory.
pub fn memory_ring() -> SlotRing {
    SlotRing::new(Arc::new(MemorySlots::new()), SecretKey::random())
}

#[derive(Clone, Debug, Default)]
struct State {
    ring: Bytes,
    slots: BTreeMap<KeyName, Slot>,
    applied: HashMap<TenantId, Mark>,
}

/// Slots in memory. Clones are handles on the same slots.
#[derive(Clone, Debug, Default)]
pub struct MemorySlots(Arc<Mutex<State>>);

impl MemorySlots {
    /// No slots.
    pub fn new() -> Self {
        Self::default()
    }

    /// An independent copy of the slots as they are now, as a backup would be.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(lock(&self.0).clone())))
    }

    /// Puts a backup in place of the slots, behind the back of every handle.
    pub fn restore(&self, backup: &Self) {
        let restored = lock(&backup.0).clone();
        *lock(&self.0) = restored;
    }

    /// The names of the keys that are not destroyed, in order.
    pub fn live_keys(&self) -> Vec<KeyName> {
        let state = lock(&self.0);
        let live = state.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Key(_)));
        live.map(|(name, _)| *name).collect()
    }

    /// Drops a slot without a trace, as an accident would.
    pub fn lose(&self, name: &KeyName) {
        lock(&self.0).slots.remove(name);
    }
}

#[async_trait]
impl Slots for MemorySlots {
    fn overwrites(&self) -> bool {
        true
    }

    async fn read(&self, names: &[KeyName]) -> Result<Vec<Option<Slot>>, BackendError> {
        let state = lock(&self.0);
        Ok(names.iter().map(|name| state.slots.get(name).cloned()).collect())
    }

    async fn fill(
        &self,
        keys: &[(KeyName, SealedKey)],
        expected: Bytes,
    ) -> Result<Option<Vec<Slot>>, BackendError> {
        let mut state = lock(&self.0);
        let is_expected = state.ring == expected;
        let fill = |(name, sealed): &(KeyName, SealedKey)| {
            state.slots.entry(*name).or_insert_with(|| Slot::Key(sealed.clone())).clone()
        };
        Ok(is_expected.then(|| keys.iter().map(fill).collect()))
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        lock(&self.0).slots.extend(names.iter().map(|name| (*name, Slot::Destroyed)));
        Ok(())
    }

    async fn list(&self, from: Bytes) -> Result<SlotPage, BackendError> {
        let state = lock(&self.0);
        let start = KeyName::from_bytes(&from).map_or(Bound::Unbounded, Bound::Included);
        let mut rest = state.slots.range((start, Bound::Unbounded));
        let slots = rest.by_ref().take(256).map(|(name, slot)| (*name, slot.clone())).collect();
        let next = rest.next().map(|(name, _)| Bytes::copy_from_slice(&name.to_bytes()));
        Ok(SlotPage { slots, next })
    }

    async fn reseal(&self, reseal: Reseal) -> Result<(), BackendError> {
        for (name, slot) in &mut lock(&self.0).slots {
            if let Some(new) = slot.key().and_then(|old| reseal(name, old)) {
                *slot = Slot::Key(new);
            }
        }
        Ok(())
    }

    async fn clear(&self) -> Result<(), BackendError> {
        let mut state = lock(&self.0);
        *state = State { ring: state.ring.clone(), ..State::default() };
        Ok(())
    }

    async fn state(&self) -> Result<Bytes, BackendError> {
        Ok(lock(&self.0).ring.clone())
    }

    async fn swap_state(&self, expected: Bytes, new: Bytes) -> Result<bool, BackendError> {
        let mut state = lock(&self.0);
        Ok((state.ring == expected).then(|| state.ring = new).is_some())
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        Ok(lock(&self.0).applied.get(&tenant).copied())
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        lock(&self.0).applied.insert(tenant, mark);
        Ok(())
    }
}

/// Root keys in memory. Clones are handles on the same roots.
#[derive(Clone, Debug)]
pub struct MemoryRoots(Arc<Mutex<BTreeMap<u32, SecretKey>>>);

/// A random root 1.
impl Default for MemoryRoots {
    fn default() -> Self {
        Self(Arc::new(Mutex::new([(1, SecretKey::random())].into())))
    }
}

impl MemoryRoots {
    /// An independent copy of the roots as they are now.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(lock(&self.0).clone())))
    }

    /// The numbers of the roots that are not retired.
    pub fn numbers(&self) -> Vec<u32> {
        lock(&self.0).keys().copied().collect()
    }
}

#[async_trait]
impl Roots for MemoryRoots {
    async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError> {
        Ok(lock(&self.0).get(&number).cloned())
    }

    async fn add(&self, number: u32, root: SecretKey) -> Result<SecretKey, BackendError> {
        Ok(lock(&self.0).entry(number).or_insert(root).clone())
    }

    async fn retire(&self, number: u32) -> Result<(), BackendError> {
        lock(&self.0).remove(&number);
        Ok(())
    }
}
