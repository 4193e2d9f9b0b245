//! A tenant's rings, and the proof that each is the ring that was registered under its name.
//!
//! The tenant's own key, which it signs with and which outlives its erasure, has a copy in every
//! registered ring, so its list of copies is the list of rings. A ring that unwraps its copy is the
//! registered one. Destroying in any other ring would succeed and erase nothing.

use crate::entry::{self, StoredKey};
use crate::{Error, KeyService};
use shredlog_envelope::{Fingerprint, SecretKey, WrappedKey};
use shredlog_keyring::{BackendError, KeyFailure, KeyName, KeyRing};
use shredlog_tenancy::{Revision, ScopeId, TenantId, Timestamp};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

/// How long reads pass over a ring that failed, while another ring serves them.
const REST_SECONDS: i64 = 10;

#[derive(Debug)]
pub(crate) struct Member {
    pub(crate) name: String,
    pub(crate) ring: Arc<dyn KeyRing>,
    confirmed: AtomicBool,
    failed_at_second: AtomicI64,
}

impl Member {
    fn is_resting(&self, now: Timestamp) -> bool {
        let since = now.as_second().saturating_sub(self.failed_at_second.load(Relaxed));
        (0..REST_SECONDS).contains(&since)
    }

    /// Gives each item the failure of the whole call, and notes it.
    fn per_item<T>(
        &self,
        answer: Result<Vec<Result<T, KeyFailure>>, BackendError>,
        asked: usize,
        now: Timestamp,
    ) -> Vec<Result<T, KeyFailure>> {
        let answers = match answer {
            Ok(answers) if answers.len() == asked => answers,
            Ok(_) => fail_each(asked, &BackendError::damaged("the ring did not answer every item")),
            Err(error) => fail_each(asked, &error),
        };
        if asked > 0 && answers.iter().all(|answer| matches!(answer, Err(KeyFailure::Backend(_)))) {
            self.failed_at_second.store(now.as_second(), Relaxed);
        }
        answers
    }
}

fn fail_each<T>(count: usize, error: &BackendError) -> Vec<Result<T, KeyFailure>> {
    (0..count).map(|_| Err(error.clone().into())).collect()
}

/// One tenant's view of a [`KeyService`].
#[derive(Debug)]
pub(crate) struct Members {
    pub(crate) tenant: TenantId,
    pub(crate) service: KeyService,
    pub(crate) all: Vec<Member>,
}

impl Members {
    /// For a tenant that is being created, every ring counts as confirmed.
    pub(crate) fn new(service: KeyService, tenant: TenantId, confirmed: bool) -> Self {
        let member = |(name, ring)| Member {
            name,
            ring,
            confirmed: confirmed.into(),
            failed_at_second: i64::MIN.into(),
        };
        Self { tenant, all: service.rings.iter().cloned().map(member).collect(), service }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.service.clock.now()
    }

    /// Each ring, and whether it is resting after a failure.
    pub(crate) fn healthy_first(&self) -> Vec<(bool, &Member)> {
        let now = self.now();
        let mut members: Vec<_> = self.all.iter().map(|it| (it.is_resting(now), it)).collect();
        members.sort_by_key(|(resting, _)| *resting);
        members
    }

    pub(crate) fn key_name(&self, scope: ScopeId, revision: Revision) -> KeyName {
        KeyName { tenant: self.tenant, scope, revision }
    }

    pub(crate) fn own_key_name(&self) -> KeyName {
        self.key_name(ScopeId::SIGNING, Revision::FIRST)
    }

    pub(crate) async fn wrap(
        &self,
        member: &Member,
        keys: &[(KeyName, SecretKey)],
    ) -> Vec<Result<WrappedKey, KeyFailure>> {
        member.per_item(member.ring.wrap(keys).await, keys.len(), self.now())
    }

    pub(crate) async fn unwrap(
        &self,
        member: &Member,
        keys: &[(KeyName, WrappedKey)],
    ) -> Vec<Result<SecretKey, KeyFailure>> {
        member.per_item(member.ring.unwrap(keys).await, keys.len(), self.now())
    }

    /// The tenant's own key as the register has it now.
    pub(crate) async fn own_key(&self) -> Result<StoredKey, Error> {
        let entries =
            entry::read(&*self.service.register, self.tenant, &[ScopeId::SIGNING]).await?;
        let own = entries.first().and_then(|entry| entry.key(Revision::FIRST)).cloned();
        own.ok_or_else(|| {
            Error::WrongKeys("the key location is empty, or serves other data".into())
        })
    }

    /// Unwraps the tenant's own key in `member`. `None` if that ring is not registered.
    pub(crate) async fn confirm(
        &self,
        member: &Member,
        own: &StoredKey,
    ) -> Result<Option<SecretKey>, Error> {
        let Some(copy) = own.copy_in(&member.name) else { return Ok(None) };
        match self.unwrap(member, &[(self.own_key_name(), copy.clone())]).await.remove(0) {
            Ok(key) if Fingerprint::of(&key) == own.fingerprint => {
                member.confirmed.store(true, Relaxed);
                Ok(Some(key))
            }
            Err(KeyFailure::Backend(error)) => Err(error.into()),
            Err(KeyFailure::Retired { version }) => {
                Err(Error::KeyRetired { scope: ScopeId::SIGNING, version })
            }
            _ => Err(Error::WrongKeys(format!(
                "ring {:?} does not open the tenant's key: it is another ring, or has another root",
                member.name
            ))),
        }
    }

    /// Registers `member`, which is durable before any other key is wrapped in it.
    pub(crate) async fn join(&self, member: &Member, own_key: &SecretKey) -> Result<(), Error> {
        let register = &*self.service.register;
        let wrapped = self.wrap(member, &[(self.own_key_name(), own_key.clone())]).await.remove(0);
        let wrapped =
            wrapped.map_err(|failure| crate::resolve::explain(ScopeId::SIGNING, failure))?;
        loop {
            let mut entry =
                entry::read(register, self.tenant, &[ScopeId::SIGNING]).await?.remove(0);
            match entry.keys.first_mut() {
                Some(own) if own.copy_in(&member.name).is_none() => {
                    own.set_copy(&member.name, wrapped.clone());
                    register.swap(self.tenant, vec![entry.to_swap(ScopeId::SIGNING)]).await?;
                }
                _ => return self.confirm(member, &self.own_key().await?).await.map(drop),
            }
        }
    }

    /// Fails unless `member` is the registered ring. One that was down at opening is asked again.
    pub(crate) async fn may_wrap_in(&self, member: &Member) -> Result<(), KeyFailure> {
        if member.confirmed.load(Relaxed) {
            return Ok(());
        }
        match async { self.confirm(member, &self.own_key().await?).await }.await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(BackendError::refused("the ring is not registered").into()),
            Err(Error::Backend(error)) => Err(error.into()),
            Err(other) => Err(BackendError::refused(other).into()),
        }
    }
}
