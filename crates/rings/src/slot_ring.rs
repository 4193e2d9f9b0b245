use crate::state::{Phase, RingState};
use crate::unlocked::Unlocked;
use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, Mark, Roots, SecretKey, Slot, Slots,
    WrappedKey, async_trait,
};
use shredlog_tenancy::TenantId;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Each lost round means that another process changed the ring's state.
pub(crate) const MAX_ROUNDS: usize = 100;

/// A ring whose wrapping keys are random, and kept in [`Slots`] under a root key.
///
/// It notices by itself when another process has rotated the root.
#[derive(Debug)]
pub struct SlotRing {
    pub(crate) slots: Arc<dyn Slots>,
    pub(crate) roots: Arc<dyn Roots>,
    /// As last read. The slots refuse a new key that was made under an outdated state.
    unlocked: Mutex<Option<Arc<Unlocked>>>,
}

pub(crate) fn contended() -> BackendError {
    BackendError::unavailable("other processes kept changing the ring; try again")
}

impl SlotRing {
    /// A ring over `slots`, under a root that never changes.
    pub fn new(slots: Arc<dyn Slots>, root: SecretKey) -> Self {
        Self::with_roots(slots, Arc::new(root))
    }

    /// A ring over `slots`, whose root can be rotated.
    pub fn with_roots(slots: Arc<dyn Slots>, roots: Arc<dyn Roots>) -> Self {
        Self { slots, roots, unlocked: Mutex::default() }
    }

    /// The slot ring behind `ring`, if it is one.
    pub fn behind(ring: &dyn KeyRing) -> Option<Self> {
        ring.slots().map(|(slots, roots)| Self::with_roots(slots, roots))
    }

    /// Its roots and backups as they are now. It needs no root key.
    pub async fn state(&self) -> Result<RingState, BackendError> {
        RingState::read(&*self.slots).await
    }

    fn remembered(&self) -> MutexGuard<'_, Option<Arc<Unlocked>>> {
        self.unlocked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn unlock(&self) -> Result<Arc<Unlocked>, crate::Error> {
        self.remembered().take();
        let unlocked = Arc::new(Unlocked::load(&*self.slots, &*self.roots).await?);
        Ok(self.remembered().insert(unlocked).clone())
    }

    /// The remembered roots, or in a later round the present ones.
    async fn unlocked(&self, round: usize) -> Result<Arc<Unlocked>, BackendError> {
        let remembered = self.remembered().clone().filter(|_| round == 0);
        match remembered {
            Some(unlocked) => Ok(unlocked),
            None => Ok(self.unlock().await?),
        }
    }
}

fn wrapping_key(
    unlocked: &Unlocked,
    name: &KeyName,
    slot: Option<&Slot>,
) -> Result<SecretKey, KeyFailure> {
    let sealed = slot.and_then(Slot::key).ok_or(KeyFailure::Missing)?;
    unlocked.open(name, sealed).ok_or(KeyFailure::Mismatch)
}

#[async_trait]
impl KeyRing for SlotRing {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError> {
        for round in 0..MAX_ROUNDS {
            let unlocked = self.unlocked(round).await?;
            match unlocked.state.phase {
                Phase::Open => {}
                _ if round == 0 => continue,
                closed => return Err(crate::Error::Closed(closed).into()),
            }
            let fresh = Vec::from_iter(keys.iter().map(|(it, _)| (*it, unlocked.fresh_key(it))));
            let Some(slots) = self.slots.fill(&fresh, unlocked.state.stored.clone()).await? else {
                continue;
            };
            let wrap = |((name, data_key), slot): (&(KeyName, SecretKey), &Slot)| {
                let wrapping_key = wrapping_key(&unlocked, name, Some(slot))?;
                Ok(WrappedKey::new(wrapping_key.wrap(data_key, &name.to_bytes())))
            };
            return Ok(keys.iter().zip(&slots).map(wrap).collect());
        }
        Err(contended())
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError> {
        let names: Vec<KeyName> = keys.iter().map(|(name, _)| *name).collect();
        for round in 0..MAX_ROUNDS {
            let unlocked = self.unlocked(round).await?;
            let slots = self.slots.read(&names).await?;
            let mut sealed = slots.iter().flatten().filter_map(Slot::key);
            if !sealed.all(|key| unlocked.has_root_of(key))
                && self.slots.state().await? != unlocked.state.stored
            {
                continue;
            }
            let unwrap = |((name, wrapped), slot): (&(KeyName, WrappedKey), &Option<Slot>)| {
                let key = wrapping_key(&unlocked, name, slot.as_ref())?;
                key.unwrap(wrapped.as_bytes(), &name.to_bytes()).ok_or(KeyFailure::Mismatch)
            };
            return Ok(keys.iter().zip(&slots).map(unwrap).collect());
        }
        Err(contended())
    }

    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError> {
        let overwrites = self.slots.overwrites();
        let before = match overwrites {
            true => self.slots.read(names).await?,
            false => vec![None; names.len()],
        };
        self.slots.destroy(names).await?;
        // A backup is recorded before it reads a slot. So one that this state lacks, lacks the keys.
        let state = self.state().await?;
        let finality =
            |was: &Option<Slot>| Ok(state.finality(overwrites, was.as_ref().and_then(Slot::key)));
        Ok(before.iter().map(finality).collect())
    }

    async fn outlasting(&self, names: &[KeyName]) -> Result<Vec<(KeyName, u32)>, BackendError> {
        let (slots, state) = (self.slots.read(names).await?, self.state().await?);
        let root_of = |(name, slot): (&KeyName, &Option<Slot>)| match state
            .finality(self.slots.overwrites(), Some(slot.as_ref()?.key()?))
        {
            Finality::OnceRootRetired(root) => Some((*name, root)),
            _ => Some((*name, 0)),
        };
        Ok(names.iter().zip(&slots).filter_map(root_of).collect())
    }

    async fn retired_root(&self) -> Result<u32, BackendError> {
        Ok(self.state().await?.retired())
    }

    fn slots(&self) -> Option<(Arc<dyn Slots>, Arc<dyn Roots>)> {
        Some((self.slots.clone(), self.roots.clone()))
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        self.slots.applied(tenant).await
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.slots.set_applied(tenant, mark).await
    }

    async fn close(&self) -> Result<(), BackendError> {
        self.slots.close().await
    }
}
