//! The steps of a move. Each can be run again, and the deployment's own note says how far they are.
//!
//! 1. The old location stops making keys and raising fences.
//! 2. The new one gets every entry and every live key, and serves nobody.
//! 3. The old one notes that it is retiring. From here the move can only be finished.
//! 4. The old ring's roots are destroyed or, in a key service, each of its keys.
//! 5. The new location starts to serve.

use super::explain;
use crate::Error;
use shredlog_envelope::random_bytes;
use shredlog_fence::{Custody, KeyService, Stage};
use shredlog_keyring::{BackendError, Finality, KeyFailure, KeyName, Roots, SecretKey};
use shredlog_rings::{Phase, SlotRing};
use shredlog_scopes::Deployment;

use shredlog_tenancy::{Revision, ScopeId, TenantId};
use std::collections::BTreeSet;

/// One of the two locations.
pub(super) struct Side {
    pub(super) keys: KeyService,
    pub(super) slots: Option<SlotRing>,
    name: String,
    /// It serves one deployment alone, as a key folder does.
    is_dedicated: bool,
}

fn refused(cause: &str) -> shredlog_fence::Error {
    shredlog_fence::Error::Moved(cause.into())
}

impl Side {
    pub(super) fn new(keys: KeyService, name: String, is_dedicated: bool) -> Self {
        Self { slots: SlotRing::behind(&**keys.main_ring()), keys, name, is_dedicated }
    }

    /// Moves each tenant that is at a stage in `from` of this move on to `to`.
    async fn advance(
        &self,
        tenants: impl Iterator<Item = &TenantId>,
        id: [u8; 16],
        from: Stage,
        to: Stage,
    ) -> Result<(), Error> {
        for &tenant in tenants {
            let advance = |note: &mut Custody, _| {
                if (note.stage, note.move_id) == (from, id) {
                    note.stage = to;
                }
                Ok(())
            };
            self.keys.change_custody(tenant, advance).await?;
        }
        Ok(())
    }

    /// A key service must be able to make, open and finally destroy a key.
    async fn probe(&self) -> Result<(), Error> {
        if self.slots.is_some() {
            return Ok(());
        }
        let (tenant, ring) = (TenantId::from_bytes(random_bytes()), self.keys.main_ring());
        let name = KeyName { tenant, scope: ScopeId::TENANT, revision: Revision::FIRST };
        for wrapped in ring.wrap(&[(name, SecretKey::random())]).await? {
            if let Err(KeyFailure::Backend(error)) = wrapped {
                return Err(error.into());
            }
        }
        match ring.destroy(&[name]).await?.pop().transpose()? {
            Some(Finality::Final) => Ok(()),
            _ => {
                Err(BackendError::refused("keys move only between rings that destroy at once")
                    .into())
            }
        }
    }

    /// Gives a ring of slots a root that is numbered above every root of the old location.
    async fn set_up(&self, retired: u32) -> Result<(), Error> {
        let Some(ring) = &self.slots else { return Ok(()) };
        ring.set_up(Some(retired), self.keys.now()).await.map_err(explain)?;
        ring.check_root().await.map_err(explain)
    }
}

pub(super) struct Transfer<'a> {
    pub(super) from: &'a Side,
    pub(super) deployment: &'a Deployment,
    /// Where the new root is saved.
    pub(super) root_copy: Option<&'a dyn Roots>,
}

impl Transfer<'_> {
    /// The places that stay in use, and in which an old root must not survive.
    fn root_places<'a>(&'a self, to: &'a Side) -> Vec<&'a dyn Roots> {
        to.slots.iter().map(SlotRing::roots).chain(self.root_copy).collect()
    }

    /// The deployment first. A ring of slots moves whole, since its root is retired.
    async fn tenants(&self) -> Result<Vec<TenantId>, Error> {
        let listed = self.deployment.tenants().await?.into_iter();
        let mut others = BTreeSet::from_iter(listed.map(|(_, id)| id));
        others.extend(self.from.keys.enrolled(self.deployment.id()).await?);
        if let Some(ring) = &self.from.slots {
            others.extend(ring.tenants().await?);
        }
        others.remove(&self.deployment.id());
        Ok([self.deployment.id()].into_iter().chain(others).collect())
    }

    async fn note(&self) -> Result<Custody, Error> {
        Ok(self.from.keys.custody(self.deployment.id()).await?.unwrap_or_default())
    }

    /// The newest root that the old location has ever had, or has heard of.
    async fn last_root(&self, note: &Custody) -> Result<u32, Error> {
        Ok(match &self.from.slots {
            Some(ring) => note.retired_root.max(ring.state().await?.root.number.into()),
            None => note.retired_root,
        })
    }

    /// Counts the keys that it copies.
    pub(super) async fn run(&self, to: &Side) -> Result<Option<u64>, Error> {
        let (mut note, mut copied) = (self.note().await?, None);
        if note.stage == Stage::Settled {
            self.check_target(to, &note).await?;
            let id = random_bytes();
            note = self.freeze(self.deployment.id(), to, id).await?;
        }
        // A tenant whose creation had begun may be listed only after the first round.
        let mut tenants = Vec::new();
        while note.stage == Stage::Leaving
            && let listed = self.tenants().await?
            && listed != tenants
        {
            copied = Some(self.copy(to, &note).await?);
            tenants = listed;
        }
        self.retire(to, note.move_id).await.map(|()| copied)
    }

    async fn check_target(&self, to: &Side, note: &Custody) -> Result<(), Error> {
        let occupied =
            || Error::Refused("the new location already holds keys; name an empty one".into());
        for tenant in self.tenants().await? {
            if to.keys.custody(tenant).await?.is_some_and(|it| it.stage != Stage::Left) {
                return Err(occupied());
            }
        }
        if let Some(ring) = &to.slots
            && ring.state().await?.phase != Phase::Left
            && !ring.tenants().await?.is_empty()
        {
            return Err(occupied());
        }
        if let Some(ring) = &self.from.slots {
            ring.check_may_retire(&self.root_places(to)).await.map_err(explain)?;
        }
        self.from.probe().await?;
        to.probe().await?;
        to.set_up(self.last_root(note).await?).await
    }

    async fn freeze(&self, tenant: TenantId, to: &Side, id: [u8; 16]) -> Result<Custody, Error> {
        let freeze = |note: &mut Custody, _| {
            if note.stage == Stage::Settled && note.move_id != id {
                (note.stage, note.move_id, note.other) = (Stage::Leaving, id, to.name.clone());
            }
            match note.move_id == id && note.stage != Stage::Settled {
                true => Ok(()),
                false => {
                    Err(refused("another process is moving these keys, or has cancelled that"))
                }
            }
        };
        Ok(self.from.keys.change_custody(tenant, freeze).await?)
    }

    async fn copy(&self, to: &Side, note: &Custody) -> Result<u64, Error> {
        let (from, id) = (self.from, note.move_id);
        if let Some(ring) = &from.slots {
            ring.set_leaving(true).await.map_err(explain)?;
        }
        let tenants = self.tenants().await?;
        for &tenant in &tenants {
            self.freeze(tenant, to, id).await?;
        }
        let mut arriving = note.clone();
        (arriving.stage, arriving.other) = (Stage::Arriving, from.name.clone());
        arriving.retired_root = self.last_root(note).await?;
        to.set_up(arriving.retired_root).await?;

        let mut copied = 0;
        for &tenant in &tenants {
            let arrive = |note: &mut Custody, is_known: bool| {
                if !is_known || (note.stage == Stage::Left && note.move_id != id) {
                    *note = arriving.clone();
                }
                let taken = || refused("the new location holds other keys of this data");
                (note.stage == Stage::Arriving && note.move_id == id)
                    .then_some(())
                    .ok_or_else(taken)
            };
            // A tenant whose creation crashed has a slot or two, and no data.
            if from.keys.has_own_key(tenant).await? {
                let arriving = to.keys.change_custody(tenant, arrive).await?;
                copied += from.keys.copy_tenant(tenant, &to.keys, &arriving).await?;
            }
        }
        if to.is_dedicated {
            self.deployment.claim(&to.keys).await?;
        }
        Ok(copied)
    }

    async fn retire(&self, to: &Side, id: [u8; 16]) -> Result<(), Error> {
        let (from, tenants) = (self.from, self.tenants().await?);
        // Nothing is destroyed on the word of a location that does not open the keys.
        let arrived = to.keys.custody(self.deployment.id()).await?.filter(|it| it.move_id == id);
        arrived.ok_or_else(|| refused("that is not the location that the keys were moved to"))?;
        to.keys.clone().for_moving().open(self.deployment.id()).await?;
        if let (Some(ring), Some(copy)) = (&to.slots, self.root_copy) {
            ring.save_root(copy).await.map_err(explain)?;
        }

        from.advance(tenants[..1].iter(), id, Stage::Leaving, Stage::Retiring).await?;
        let note = self.note().await?;
        if note.move_id != id || !matches!(note.stage, Stage::Retiring | Stage::Left) {
            return Err(refused("the move was cancelled").into());
        }
        from.advance(tenants.iter(), id, Stage::Leaving, Stage::Retiring).await?;
        if let Some(ring) = &from.slots {
            ring.retire_roots(&self.root_places(to)).await.map_err(explain)?;
        }
        for tenant in tenants.iter().rev() {
            let note = from.keys.custody(*tenant).await?.filter(|it| it.move_id == id);
            // One that was created beside the move has no data, and keeps its keys.
            let Some(note) = note else { continue };
            if from.slots.is_none() && note.stage == Stage::Retiring {
                from.keys.destroy_scope_keys(*tenant, &from.keys).await?;
            }
            from.advance([tenant].into_iter(), id, Stage::Retiring, Stage::Left).await?;
            if from.slots.is_none() {
                from.keys.destroy_own_key(*tenant).await?;
            }
        }
        to.advance(tenants.iter().rev(), id, Stage::Arriving, Stage::Settled).await?;
        match &from.slots {
            Some(ring) => ring.clear().await.map_err(explain),
            None => Ok(()),
        }
    }

    pub(super) async fn cancel(&self, to: Option<&Side>) -> Result<(), Error> {
        let (from, note, tenants) = (self.from, self.note().await?, self.tenants().await?);
        let id = note.move_id;
        match note.stage {
            Stage::Leaving if to.is_none_or(|to| to.name == note.other) => {}
            Stage::Settled => return Err(Error::Refused("these keys are not being moved".into())),
            _ => return Ok(from.keys.check_settled(self.deployment.id()).await?),
        }
        if let Some(to) = to {
            to.advance(tenants.iter(), id, Stage::Arriving, Stage::Left).await?;
            for &tenant in &tenants {
                let note = to.keys.custody(tenant).await?;
                if to.slots.is_none() && note.is_some_and(|it| it.move_id == id) {
                    to.keys.destroy_scope_keys(tenant, &from.keys).await?;
                    to.keys.destroy_own_key(tenant).await?;
                }
            }
            let note = to.keys.custody(self.deployment.id()).await?;
            if let Some(ring) =
                to.slots.as_ref().filter(|_| note.is_some_and(|it| it.move_id == id))
            {
                if ring.state().await?.phase == Phase::Open {
                    ring.set_leaving(true).await.map_err(explain)?;
                }
                ring.retire_roots(&[]).await.map_err(explain)?;
                ring.clear().await.map_err(explain)?;
            }
        }
        if let Some(ring) = &from.slots {
            ring.set_leaving(false).await.map_err(explain)?;
        }
        from.advance(tenants.iter().rev(), id, Stage::Leaving, Stage::Settled).await
    }
}
