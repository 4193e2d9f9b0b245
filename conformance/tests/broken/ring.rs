//! A key ring with one flaw at a time. With none, it makes a destroyed name anew, as Vault does.

use crate::Proofs;
use crate::site::{self, Site, gap};
use Flaw::*;
use shredlog_conformance::{Backend, Suite};
use shredlog_keyring::{
    BackendError, Finality, KeyFailure, KeyName, KeyRing, Mark, SecretKey, WrappedKey, async_trait,
};
use shredlog_tenancy::{Revision, TenantId};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Flaw {
    KeepsKeysInTheHandle,
    DoesNotEncrypt,
    ReplacesOnWrap,
    LooksThenCreates,
    CreatesOnUnwrap,
    MismatchIsMissing,
    IgnoresTheRevision,
    IgnoresTheTenant,
    FailsTheWholeBatch,
    RefusesEmptyBatches,
    DropsRepeatedNames,
    DestroysTheFirstHundred,
    DestroysNothing,
    CachesKeys,
    DestroysEarlierRevisions,
    FailsOnAbsentKeys,
    RevivesDestroyedKeys,
    WritesKeysBack,
    DestroysUntilClosed,
    ForgetsOnClose,
    KeepsTheHighestMark,
    OutageIsMissing,
    OutageIsDestroyed,
}

pub(crate) const PROOFS: Proofs<Flaw> = &[
    (KeepsKeysInTheHandle, &["ring.wrap.back"]),
    (DoesNotEncrypt, &["ring.wrap.hidden", "ring.unwrap.altered"]),
    (ReplacesOnWrap, &["ring.wrap.again"]),
    (LooksThenCreates, &["ring.wrap.race"]),
    (CreatesOnUnwrap, &["ring.unwrap.missing"]),
    (MismatchIsMissing, &["ring.unwrap.altered"]),
    (IgnoresTheRevision, &["ring.unwrap.moved", "ring.destroy.siblings"]),
    (IgnoresTheTenant, &["ring.unwrap.moved", "ring.destroy.siblings"]),
    (FailsTheWholeBatch, &["ring.batch.mixed"]),
    (RefusesEmptyBatches, &["ring.batch.empty"]),
    (DropsRepeatedNames, &["ring.batch.twice"]),
    (DestroysTheFirstHundred, &["ring.batch.large"]),
    (DestroysNothing, &["ring.destroy.gone"]),
    (CachesKeys, &["ring.destroy.warm"]),
    (DestroysEarlierRevisions, &["ring.destroy.siblings"]),
    (FailsOnAbsentKeys, &["ring.destroy.twice"]),
    (RevivesDestroyedKeys, &["ring.destroy.remade"]),
    (WritesKeysBack, &["ring.destroy.race"]),
    (DestroysUntilClosed, &["ring.destroy.reopen"]),
    (ForgetsOnClose, &["ring.reopen"]),
    (KeepsTheHighestMark, &["ring.mark"]),
    (OutageIsMissing, &["ring.outage"]),
    (OutageIsDestroyed, &["ring.outage"]),
];

pub(crate) fn suite(flaw: Option<Flaw>) -> Suite {
    Suite::new().ring("broken", backend(flaw))
}

pub(crate) fn backend(flaw: Option<Flaw>) -> Backend<dyn KeyRing> {
    site::backend(flaw, |site| {
        Arc::new(BrokenRing { site, own: Mutex::default() }) as Arc<dyn KeyRing>
    })
}

#[derive(Debug, Default)]
struct Data {
    keys: HashMap<KeyName, SecretKey>,
    destroyed: HashMap<KeyName, SecretKey>,
    marks: HashMap<TenantId, Mark>,
}

#[derive(Debug)]
struct BrokenRing {
    site: Arc<Site<Flaw, Mutex<Data>>>,
    /// What this handle alone knows.
    own: Mutex<Data>,
}

impl BrokenRing {
    fn data(&self) -> MutexGuard<'_, Data> {
        let own = self.site.has(KeepsKeysInTheHandle);
        if own { &self.own } else { &self.site.data }.lock().unwrap()
    }

    fn stored(&self, name: KeyName) -> KeyName {
        match () {
            () if self.site.has(IgnoresTheRevision) => {
                KeyName { revision: Revision::FIRST, ..name }
            }
            () if self.site.has(IgnoresTheTenant) => {
                KeyName { tenant: TenantId::from_bytes([0; TenantId::LEN]), ..name }
            }
            () => name,
        }
    }

    async fn key_to_wrap(&self, name: KeyName) -> SecretKey {
        let found = self.data().keys.get(&name).cloned();
        let overwrites = match found {
            None => self.site.has(LooksThenCreates),
            Some(_) => self.site.has(WritesKeysBack),
        };
        if overwrites {
            gap().await;
        }
        let mut data = self.data();
        let revived = data.destroyed.get(&name).filter(|_| self.site.has(RevivesDestroyedKeys));
        let kept = found.filter(|_| self.site.has(WritesKeysBack));
        let key = kept.or(revived.cloned()).unwrap_or_else(SecretKey::random);
        if overwrites || self.site.has(ReplacesOnWrap) {
            data.keys.remove(&name);
        }
        data.keys.entry(name).or_insert(key).clone()
    }

    fn unwrap_one(&self, name: KeyName, wrapped: &[u8]) -> Result<SecretKey, KeyFailure> {
        if self.site.has(CreatesOnUnwrap) {
            self.data().keys.entry(name).or_insert_with(SecretKey::random);
        }
        let cached = self.own.lock().unwrap().keys.get(&name).cloned();
        let key = cached.or_else(|| self.data().keys.get(&name).cloned());
        let key = key.ok_or(KeyFailure::Missing)?;
        if self.site.has(CachesKeys) {
            self.own.lock().unwrap().keys.insert(name, key.clone());
        }
        let opened = match self.site.has(DoesNotEncrypt) {
            true => SecretKey::from_slice(wrapped),
            false => key.unwrap(wrapped, b""),
        };
        let missing = self.site.has(MismatchIsMissing);
        opened.ok_or(if missing { KeyFailure::Missing } else { KeyFailure::Mismatch })
    }

    fn destroy_one(&self, name: KeyName) -> Result<Finality, BackendError> {
        let mut data = self.data();
        if self.site.has(DestroysEarlierRevisions) {
            data.keys
                .retain(|other, _| other.scope != name.scope || other.revision >= name.revision);
        }
        match data.keys.remove(&name) {
            Some(key) => drop(data.destroyed.insert(name, key)),
            None if self.site.has(FailsOnAbsentKeys) => {
                return Err(BackendError::refused("no key"));
            }
            None => {}
        }
        Ok(Finality::Final)
    }
}

#[async_trait]
impl KeyRing for BrokenRing {
    async fn wrap(
        &self,
        keys: &[(KeyName, SecretKey)],
    ) -> Result<Vec<Result<WrappedKey, KeyFailure>>, BackendError> {
        self.site.reach()?;
        let mut keys = keys.to_vec();
        if self.site.has(DropsRepeatedNames) {
            keys.dedup_by_key(|(name, _)| *name);
        }
        let mut wrapped = Vec::new();
        for (name, data_key) in keys {
            let key = self.key_to_wrap(self.stored(name)).await;
            wrapped.push(Ok(WrappedKey::new(match self.site.has(DoesNotEncrypt) {
                true => data_key.expose().to_vec(),
                false => key.wrap(&data_key, b""),
            })));
        }
        Ok(wrapped)
    }

    async fn unwrap(
        &self,
        keys: &[(KeyName, WrappedKey)],
    ) -> Result<Vec<Result<SecretKey, KeyFailure>>, BackendError> {
        if self.site.has(OutageIsMissing) && self.site.reach().is_err() {
            return Ok(vec![Err(KeyFailure::Missing); keys.len()]);
        }
        self.site.reach()?;
        let opened =
            keys.iter().map(|(name, key)| self.unwrap_one(self.stored(*name), key.as_bytes()));
        let opened: Vec<_> = opened.collect();
        let refused = (self.site.has(FailsTheWholeBatch) && opened.iter().any(Result::is_err))
            || (self.site.has(RefusesEmptyBatches) && keys.is_empty());
        if refused { Err(BackendError::refused("bad request")) } else { Ok(opened) }
    }

    async fn destroy(
        &self,
        names: &[KeyName],
    ) -> Result<Vec<Result<Finality, BackendError>>, BackendError> {
        let reached = match self.site.reach() {
            Err(_) if self.site.has(OutageIsDestroyed) => 0,
            Err(error) => return Err(error),
            Ok(()) if self.site.has(DestroysNothing) => 0,
            Ok(()) if self.site.has(DestroysTheFirstHundred) => 100,
            Ok(()) => names.len(),
        };
        if self.site.has(WritesKeysBack) {
            // The writers that race with this call read the key first, and write it back after.
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        let destroy = |(index, name): (usize, &KeyName)| match index < reached {
            true => self.destroy_one(self.stored(*name)),
            false => Ok(Finality::Final),
        };
        Ok(names.iter().enumerate().map(destroy).collect())
    }

    async fn applied(&self, tenant: TenantId) -> Result<Option<Mark>, BackendError> {
        self.site.reach()?;
        Ok(self.data().marks.get(&tenant).copied())
    }

    async fn set_applied(&self, tenant: TenantId, mark: Mark) -> Result<(), BackendError> {
        self.site.reach()?;
        let mut data = self.data();
        let stored = data.marks.entry(tenant).or_default();
        if mark.seq > stored.seq || !self.site.has(KeepsTheHighestMark) {
            *stored = mark;
        }
        Ok(())
    }

    async fn close(&self) -> Result<(), BackendError> {
        let data = &mut *self.data();
        if self.site.has(DestroysUntilClosed) {
            data.keys.extend(data.destroyed.drain());
        }
        if self.site.has(ForgetsOnClose) {
            data.keys.clear();
        }
        Ok(())
    }
}
