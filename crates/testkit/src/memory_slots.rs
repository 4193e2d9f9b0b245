use crate::lock;
use shredlog_keyring::{
    BackendError, KeyName, Mark, SealedKey, SecretKey, Slot, Slots, async_trait,
};
use shredlog_rings::SlotRing;
use shredlog_tenancy::TenantId;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// A new ring whose keys exist only in memory.
pub fn memory_ring() -> SlotRing {
    SlotRing::new(Arc::new(MemorySlots::new()), SecretKey::random())
}

#[derive(Clone, Debug, Default)]
struct State {
    slots: HashMap<KeyName, Slot>,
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

    /// The names of the keys that are not destroyed, in order.
    pub fn live_keys(&self) -> Vec<KeyName> {
        let state = lock(&self.0);
        let live = state.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Key(_)));
        let mut names: Vec<KeyName> = live.map(|(name, _)| *name).collect();
        names.sort();
        names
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

    async fn fill(&self, keys: &[(KeyName, SealedKey)]) -> Result<Vec<Slot>, BackendError> {
        let mut state = lock(&self.0);
        let fill = |(name, sealed): &(KeyName, SealedKey)| {
            state.slots.entry(*name).or_insert_with(|| Slot::Key(sealed.clone())).clone()
        };
        Ok(keys.iter().map(fill).collect())
    }

    async fn destroy(&self, names: &[KeyName]) -> Result<(), BackendError> {
        lock(&self.0).slots.extend(names.iter().map(|name| (*name, Slot::Destroyed)));
        Ok(())
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        Ok(lock(&self.0).applied.get(&tenant).copied())
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        lock(&self.0).applied.insert(tenant, mark);
        Ok(())
    }
}
