//! Whether a key location serves a tenant, or the tenant's keys are on their way to or from it.
//!
//! A move first notes this, and then reads the register. A process that changes the register then
//! reads the note. So whatever it reports as done, the move has seen.

use crate::entry::{self, Registered};
use crate::error::contended;
use crate::{Error, KeyService, MAX_SWAPS};
use serde::{Deserialize, Serialize};
use shredlog_store::row;
use shredlog_tenancy::{ScopeId, TenantId};

/// How far a move has come, as one of its two locations sees it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// The location serves the tenant.
    #[default]
    Settled,
    /// Its keys are being copied. They still open and seal, but none is made and no fence is raised.
    Leaving,
    /// They are all copied, and are being destroyed here. The move can no longer be cancelled.
    Retiring,
    /// They are gone.
    Left,
    /// They are being copied here, and serve nobody until the old ring is retired.
    Arriving,
}

/// What a location knows of a tenant's last move.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Custody {
    /// How far it has come.
    pub stage: Stage,
    /// Random, and the same in both locations.
    pub move_id: [u8; 16],
    /// The other location, without secrets.
    pub other: String,
    /// Every root up to this one was retired with an earlier location.
    pub retired_root: u32,
}

impl Custody {
    /// It is the evidence in the entry of the tenant's own key, which has no fence to give any for.
    pub(crate) fn of(own: &Registered) -> Result<Self, Error> {
        let decode = |note: &Vec<u8>| row::decode("the note of a move", note);
        Ok(own.evidence.first().map(decode).transpose()?.unwrap_or_default())
    }

    fn refusal(&self) -> Option<Error> {
        let other = &self.other;
        Some(Error::Moved(match self.stage {
            Stage::Settled => return None,
            Stage::Leaving | Stage::Retiring => {
                format!("these keys are being moved to {other}; if that was stopped, run it again")
            }
            Stage::Left => format!("these keys were moved to {other}; use that location"),
            Stage::Arriving => {
                format!("the move of these keys from {other} has not ended; run it again")
            }
        }))
    }
}

impl KeyService {
    /// The same keys for a move, which may use them at any [`Stage`].
    pub fn for_moving(self) -> Self {
        Self { is_moving: true, ..self }
    }

    async fn own_entry(&self, tenant: TenantId) -> Result<Registered, Error> {
        Ok(entry::read(&*self.register, tenant, &[ScopeId::SIGNING]).await?.remove(0))
    }

    /// Whether the tenant was created whole.
    pub async fn has_own_key(&self, tenant: TenantId) -> Result<bool, Error> {
        Ok(!self.own_entry(tenant).await?.keys.is_empty())
    }

    /// `None` if this location has never heard of the tenant.
    pub async fn custody(&self, tenant: TenantId) -> Result<Option<Custody>, Error> {
        let own = self.own_entry(tenant).await?;
        own.version.map(|_| Custody::of(&own)).transpose()
    }

    /// Changes the note, and returns it as it then is. `change` is told whether there was an entry.
    pub async fn change_custody(
        &self,
        tenant: TenantId,
        change: impl Fn(&mut Custody, bool) -> Result<(), Error>,
    ) -> Result<Custody, Error> {
        for _ in 0..MAX_SWAPS {
            let mut own = self.own_entry(tenant).await?;
            let read = Custody::of(&own)?;
            let mut custody = read.clone();
            change(&mut custody, own.version.is_some())?;
            own.evidence = vec![row::encode(&custody).into()];
            let swap = vec![own.to_swap(ScopeId::SIGNING)];
            if custody == read || self.register.swap(tenant, swap).await? == [true] {
                return Ok(custody);
            }
        }
        Err(contended())
    }

    /// Fails if a move may lack what was just done to the tenant's keys here.
    pub async fn check_settled(&self, tenant: TenantId) -> Result<(), Error> {
        self.check_stage(tenant, Stage::Settled).await
    }

    /// Fails unless the tenant's keys are settled, or at the stage `or`.
    pub(crate) async fn check_stage(&self, tenant: TenantId, or: Stage) -> Result<(), Error> {
        let custody = self.custody(tenant).await?.filter(|it| !self.is_moving && it.stage != or);
        custody.and_then(|custody| custody.refusal()).map_or(Ok(()), Err)
    }
}
