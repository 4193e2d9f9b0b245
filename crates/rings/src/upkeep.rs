//! Setting a ring up, and replacing its root. After a crash, each call can be made again.

use crate::backup::Verified;
use crate::error::OVERTAKEN;
use crate::slot_ring::{MAX_ROUNDS, contended};
use crate::state::{Origin, Phase, RingState, Root};
use crate::{Error, SlotRing};
use shredlog_envelope::{Fingerprint, random_bytes};
use shredlog_keyring::{BackendError, KeyName, Roots, SealedKey, SecretKey};
use shredlog_tenancy::{TenantId, Timestamp};
use std::collections::BTreeSet;
use std::sync::Arc;

fn after(number: u32) -> Result<u16, Error> {
    u16::try_from(number + 1).map_err(|_| Error::Refused("a ring takes at most 65,535 root keys"))
}

impl RingState {
    pub(crate) fn check_open(&self) -> Result<(), Error> {
        if self.phase == Phase::Open { Ok(()) } else { Err(Error::Closed(self.phase)) }
    }

    /// The current root, if the ring is open and that is still root `number`.
    pub(crate) fn root_mut(&mut self, number: u16) -> Result<&mut Root, Error> {
        self.check_open()?;
        if self.root.number == number { Ok(&mut self.root) } else { Err(OVERTAKEN) }
    }
}

impl SlotRing {
    /// Changes the state, and returns it as it then is.
    pub(crate) async fn update(
        &self,
        change: impl Fn(&mut RingState) -> Result<(), Error>,
    ) -> Result<RingState, Error> {
        for _ in 0..MAX_ROUNDS {
            let read = self.state().await?;
            let mut state = read.clone();
            change(&mut state)?;
            if state == read || state.swap(&*self.slots).await? {
                return Ok(state);
            }
        }
        Err(contended().into())
    }

    /// The root is durable before any state names it.
    async fn make_root(&self, number: u16, now: Timestamp) -> Result<Root, Error> {
        let key = self.roots.add(number.into(), SecretKey::random()).await?;
        Ok(Root::new(number, Some(Fingerprint::of(&key)), Some(now)))
    }

    /// Gives a new ring its first root. Any other ring stays as it is.
    ///
    /// A ring that is to take keys from another is given that one's last root as `retired`. Its own
    /// is then numbered higher, and it may be a ring whose keys have left.
    pub async fn set_up(&self, retired: Option<u32>, now: Timestamp) -> Result<(), Error> {
        let (state, floor) = (self.state().await?, retired.unwrap_or(0));
        let is_too_low = state.phase == Phase::Open && state.retired() < floor;
        if state.phase == Phase::Left && retired.is_some() {
            self.slots.clear().await?;
        } else if is_too_low && !self.tenants().await?.is_empty() {
            return Err(Error::Refused("the new location already holds keys; name an empty one"));
        } else if !is_too_low && !state.is_blank() {
            return Ok(());
        }
        let root = self.make_root(after(state.retired().max(floor))?, now).await?;
        let (id, origin) = (random_bytes(), Origin::Own);
        let state = RingState { id, origin, phase: Phase::Open, root, ..state };
        // If this is lost, a rival has set it up.
        if state.swap(&*self.slots).await? {
            self.roots.note_user(state.root.number.into(), state.id).await?;
        }
        Ok(())
    }

    /// Fails if another ring may depend on one of this ring's roots, in their place or in `copies`.
    pub async fn check_may_retire(&self, copies: &[&dyn Roots]) -> Result<(), Error> {
        let state = self.state().await?;
        if state.is_copy() {
            return Err(Error::IsCopy);
        }
        for root in state.roots() {
            self.roots.check_only_user(root.number.into(), &state.ids()).await?;
        }
        for copy in copies {
            for number in state.roots_in(*copy).await? {
                copy.check_only_user(number, &state.ids()).await?;
            }
        }
        Ok(())
    }

    /// Records that the location which this one was restored from is gone for good.
    pub async fn take_over(&self) -> Result<(), Error> {
        let inherit = |state: &mut RingState| match state.origin {
            Origin::Own => Err(Error::Refused("these keys were not restored from a backup")),
            Origin::CopyOf(original) | Origin::HeirOf(original) => {
                state.origin = Origin::HeirOf(original);
                Ok(())
            }
        };
        self.update(inherit).await.map(drop)
    }

    /// Where its roots are kept.
    pub fn roots(&self) -> &dyn Roots {
        &*self.roots
    }

    /// Fails unless the given roots open this ring.
    pub async fn check_root(&self) -> Result<(), Error> {
        self.unlock().await.map(drop)
    }

    /// Whether a key that was made before the last backup is beyond recovery once it is destroyed.
    pub fn is_final_at_once(&self, state: &RingState) -> bool {
        state.finality(self.slots.overwrites(), None) == shredlog_keyring::Finality::Final
    }

    /// Whether a root must be saved by [`save_root`](Self::save_root) before a backup is taken.
    pub fn needs_saving(&self) -> bool {
        self.roots.lie_with_the_keys()
    }

    /// Whether `copy` has no other key under the number of one of this ring's roots.
    async fn may_save_in(&self, copy: &dyn Roots) -> Result<bool, BackendError> {
        for root in self.state().await?.roots() {
            if copy.get(root.number.into()).await?.is_some_and(|key| !root.admits(&key)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds the current root to `copy`, and records that it is saved.
    pub async fn save_root(&self, copy: &dyn Roots) -> Result<(), Error> {
        if !self.may_save_in(copy).await? {
            return Err(Error::Refused("the place for the root key holds another; name a new one"));
        }
        let unlocked = self.unlock().await?;
        let root = &unlocked.state.root;
        if copy.add(root.number.into(), unlocked.root.clone()).await?.expose()
            != unlocked.root.expose()
        {
            return Err(OVERTAKEN);
        }
        copy.note_user(root.number.into(), unlocked.state.id).await?;
        let save = |state: &mut RingState| state.root_mut(root.number).map(|it| it.is_saved = true);
        self.update(save).await.map(drop)
    }

    /// Switches to a new root, unless a rotation is under way, and encrypts every key under it.
    pub async fn begin_rotation(&self, now: Timestamp) -> Result<(), Error> {
        let before = self.unlock().await?;
        before.state.check_open()?;
        self.check_may_retire(&[]).await?;
        if before.state.retiring.is_none() {
            let new = self.make_root(after(before.state.root.number.into())?, now).await?;
            self.roots.note_user(new.number.into(), before.state.id).await?;
            let switch = self.update(|state| {
                state.check_open()?;
                if state.root.number < new.number {
                    state.retiring = Some(std::mem::replace(&mut state.root, new.clone()));
                }
                Ok(())
            });
            switch.await?;
        }
        let unlocked = self.unlock().await?;
        // A key that does not open stays as it is, and then fails the backup.
        let reseal = move |name: &KeyName, sealed: &SealedKey| {
            let is_older = sealed.root() < unlocked.state.root.number;
            is_older.then(|| unlocked.reseal(name, sealed))?
        };
        Ok(self.slots.reseal(Arc::new(reseal)).await?)
    }

    /// Retires the old root, here and in `copy`, and returns its number.
    pub async fn end_rotation(
        &self,
        backup: &Verified,
        copy: Option<&dyn Roots>,
    ) -> Result<u32, Error> {
        let mut state = self.state().await?;
        state.root_mut(backup.root)?;
        let Some(old) = state.retiring.clone() else { return Ok(state.retired()) };
        if backup.ring != state.id || !backup.found_one_root {
            return Err(Error::Refused("some keys are still under the old root; rotate again"));
        }
        // Receipts read as final from the moment that the state says so, so that comes last.
        for roots in copy.into_iter().chain([&*self.roots]) {
            roots.check_only_user(old.number.into(), &state.ids()).await?;
            roots.retire(old.number.into()).await?;
        }
        let forget = |state: &mut RingState| {
            state.retiring.take_if(|retiring| retiring.number == old.number);
            Ok(())
        };
        Ok(self.update(forget).await?.retired())
    }

    /// Every tenant that has a slot.
    pub async fn tenants(&self) -> Result<BTreeSet<TenantId>, BackendError> {
        let (mut tenants, mut from) = (BTreeSet::new(), Some(Default::default()));
        while let Some(cursor) = from {
            let page = self.slots.list(cursor).await?;
            tenants.extend(page.slots.iter().map(|(name, _)| name.tenant));
            from = page.next;
        }
        Ok(tenants)
    }
}
