//! Root keys that are themselves wrapped, each by one key of another ring, such as Vault.

use crate::slot_ring::{MAX_ROUNDS, contended};
use serde::{Deserialize, Serialize};
use shredlog_envelope::random_bytes;
use shredlog_keyring::{
    BackendError, Entry, Finality, KeyFailure, KeyName, KeyRing, Register, Roots, SecretKey, Swap,
    WrappedKey, async_trait,
};
use shredlog_store::row;
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use std::sync::Arc;

/// No tenant draws this id, so its entries are free for the key location itself.
pub(crate) const LOCATION: TenantId = TenantId::from_bytes([0; TenantId::LEN]);
pub(crate) const ENTRY: ScopeId = ScopeId::TENANT;

/// Roots that `ring` wraps and `register` keeps. The ring is asked once for each root, however many
/// scopes there are.
#[derive(Debug)]
pub struct WrappedRoots {
    register: Arc<dyn Register>,
    ring: Arc<dyn KeyRing>,
}

/// Each root's number, with the id of its wrapping key and the root as that key wrapped it. The id
/// is random, so that no two key locations on one ring share a key.
#[derive(Default, Serialize, Deserialize)]
struct Kept(Vec<(u32, TenantId, WrappedKey)>);

impl Kept {
    fn decode(entry: &[u8]) -> Result<Self, BackendError> {
        row::decode("the wrapped root key", entry).map_err(BackendError::damaged)
    }

    fn find(&self, number: u32) -> Option<(KeyName, WrappedKey)> {
        let (_, id, wrapped) = self.0.iter().find(|(known, ..)| *known == number)?;
        Some((name(*id), wrapped.clone()))
    }

    async fn open(
        &self,
        ring: &dyn KeyRing,
        number: u32,
    ) -> Result<Option<SecretKey>, BackendError> {
        let Some(wrapped) = self.find(number) else { return Ok(None) };
        match only(ring.unwrap(&[wrapped]).await?)? {
            Ok(root) => Ok(Some(root)),
            Err(KeyFailure::Missing | KeyFailure::Mismatch) => Ok(None),
            Err(failure) => Err(explain(failure)),
        }
    }
}

fn name(id: TenantId) -> KeyName {
    KeyName { tenant: id, scope: ENTRY, revision: Revision::FIRST }
}

fn only<T>(mut answers: Vec<T>) -> Result<T, BackendError> {
    answers.pop().ok_or_else(|| BackendError::damaged("the root key's ring did not answer"))
}

fn explain(failure: KeyFailure) -> BackendError {
    match failure {
        KeyFailure::Backend(error) => error,
        other => BackendError::refused(format_args!("the root key does not open: {other}")),
    }
}

/// Opens one root of a register's entry.
pub(crate) async fn unwrap(
    ring: &dyn KeyRing,
    entry: &[u8],
    number: u32,
) -> Result<Option<SecretKey>, BackendError> {
    Kept::decode(entry)?.open(ring, number).await
}

impl WrappedRoots {
    /// The roots of the key location that `register` belongs to.
    pub fn new(register: Arc<dyn Register>, ring: Arc<dyn KeyRing>) -> Self {
        Self { register, ring }
    }

    async fn read(&self) -> Result<(Kept, Option<u64>), BackendError> {
        match self.register.read(LOCATION, &[ENTRY]).await?.pop().flatten() {
            Some(Entry { version, value }) => Ok((Kept::decode(&value)?, Some(version))),
            None => Ok(Default::default()),
        }
    }

    async fn swap(&self, kept: &Kept, expected: Option<u64>) -> Result<bool, BackendError> {
        let swap = Swap { scope: ENTRY, expected, value: row::encode(kept) };
        Ok(self.register.swap(LOCATION, vec![swap]).await? == [true])
    }
}

#[async_trait]
impl Roots for WrappedRoots {
    async fn get(&self, number: u32) -> Result<Option<SecretKey>, BackendError> {
        self.read().await?.0.open(&*self.ring, number).await
    }

    async fn add(&self, number: u32, root: SecretKey) -> Result<SecretKey, BackendError> {
        for _ in 0..MAX_ROUNDS {
            let (mut kept, version) = self.read().await?;
            if kept.find(number).is_some() {
                let root = kept.open(&*self.ring, number).await?;
                return root.ok_or_else(|| explain(KeyFailure::Missing));
            }
            let id = TenantId::from_bytes(random_bytes());
            let wrapped = only(self.ring.wrap(&[(name(id), root.clone())]).await?)?;
            kept.0.push((number, id, wrapped.map_err(explain)?));
            if !self.swap(&kept, version).await? {
                self.ring.destroy(&[name(id)]).await?;
            }
        }
        Err(contended())
    }

    async fn retire(&self, number: u32) -> Result<(), BackendError> {
        for _ in 0..MAX_ROUNDS {
            let (mut kept, version) = self.read().await?;
            let Some((name, _)) = kept.find(number) else { return Ok(()) };
            let finality = only(self.ring.destroy(&[name]).await?)??;
            if finality != Finality::Final || kept.open(&*self.ring, number).await?.is_some() {
                return Err(BackendError::refused(
                    "the key service can still recover the old root",
                ));
            }
            kept.0.retain(|(known, ..)| *known != number);
            self.swap(&kept, version).await?;
        }
        Err(contended())
    }
}
