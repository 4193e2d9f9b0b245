//! The register entries that tie keys to data.

use crate::{Error, PublicKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shredlog_keyring::{Mark, Register, Swap};
use shredlog_store::row;
use shredlog_tenancy::{ScopeId, TenantId};
use std::sync::Arc;

/// What the register knows of one tenant's ledger.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Anchor {
    /// Only entries that this key checks can destroy anything.
    pub(crate) public_key: PublicKey,
    /// The furthest entry that the register was told of. Data that lacks it was restored.
    pub(crate) seen: Mark,
    /// Every entry up to here is carried out. A register that is behind was restored.
    pub(crate) applied: Mark,
}

/// Says which data a dedicated key location serves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) deployment: TenantId,
    /// Set once the data exists. Until then, a creation that crashed can be finished.
    pub(crate) has_data: bool,
}

/// The one entry of a tenant that belongs to no scope.
#[derive(Clone, Debug)]
pub(crate) struct AnchorEntry {
    pub(crate) register: Arc<dyn Register>,
    pub(crate) tenant: TenantId,
}

/// A value with the version that a swap must name.
pub(crate) struct Versioned<T> {
    pub(crate) value: T,
    version: u64,
}

impl AnchorEntry {
    /// Holds the [`Claim`]. No tenant draws this id.
    pub(crate) fn of_location(register: Arc<dyn Register>) -> Self {
        Self { register, tenant: TenantId::from_bytes([0; TenantId::LEN]) }
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self) -> Result<Option<Versioned<T>>, Error> {
        let entry = self.register.read(self.tenant, &[ScopeId::ANCHOR]).await?.pop().flatten();
        let Some(entry) = entry else { return Ok(None) };
        let value = row::decode("the register's anchor", &entry.value)?;
        Ok(Some(Versioned { value, version: entry.version }))
    }

    /// Stores `value` if the entry is still as it was `read`, and says whether it did.
    pub(crate) async fn swap<T: Serialize>(
        &self,
        read: Option<&Versioned<T>>,
        value: &T,
    ) -> Result<bool, Error> {
        let expected = read.map(|read| read.version);
        let swap = Swap { scope: ScopeId::ANCHOR, expected, value: row::encode(value) };
        Ok(self.register.swap(self.tenant, vec![swap]).await? == [true])
    }
}
