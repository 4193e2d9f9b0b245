//! Keys for sealing, and the checks that make it safe to take them from a cache.

use crate::quota::{Meter, OverQuota};
use crate::rows::{TENANT_KEY, TenantRow};
use crate::{Error, Located, Named, Permit, Scopes};
use shredlog_envelope::ScopeKey;
use shredlog_fence::Want;
use shredlog_journal::Sensitivity;
use shredlog_store::{Committed, Key, Resend, Txn};

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// Takes from the meter the least that a write to these scopes needs.
type Share<'a> = &'a (dyn Fn(&mut Meter, &[Located]) -> Result<(), OverQuota> + Sync);

fn takes_no_share(_: &mut Meter, _: &[Located]) -> Result<(), OverQuota> {
    Ok(())
}

/// A commit that stores sealed data.
#[derive(Debug)]
pub struct Write<P> {
    /// The rows that `plan` reads, beside those of its scopes.
    pub reads: Vec<Key>,
    /// What to do if the store's reply is lost.
    pub resend: Resend,
    /// Gets the transaction, the permits, and the strictest of the deployment's ceiling and the
    /// tenant's. It may run several times.
    pub plan: P,
}

pub(crate) enum Failure {
    /// What the commit was based on has changed.
    Stale,
    Other(Error),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Other(error.into())
    }
}

impl Located {
    fn check_takes_writes(&self) -> Result<(), Error> {
        self.state.iter().try_for_each(|state| state.check_takes_writes(self.id))
    }

    fn want(&self) -> Want {
        let fingerprint = self.state.as_ref().and_then(|state| state.fingerprint);
        Want::new(self.id, self.revision()).sealed_under(fingerprint)
    }
}

/// What the data says of some names, before any key is loaded or made.
struct Found {
    epoch: u64,
    located: Vec<Located>,
    /// The tenant's quota, if it has one and some of these scopes are new.
    meter: Option<Meter>,
}

impl Found {
    /// Fails if any of the scopes is erased or closed, so that none of the others gets a key.
    fn check_all_take_writes(&self) -> Result<(), Error> {
        self.located.iter().try_for_each(Located::check_takes_writes)
    }

    /// Fails if the write would be over the quota, so that it leaves no keys behind.
    fn check_has_room(&self, share: Share<'_>) -> Result<(), Error> {
        Ok(self.meter.clone().map_or(Ok(()), |mut meter| share(&mut meter, &self.located))?)
    }
}

impl Scopes {
    /// Commits what `prepare` returns, provided that every scope in `names` is live. `prepare` gets
    /// a permit for each name, in order, and is called again if a scope has changed.
    pub async fn write<T, P>(
        &self,
        names: &[Named],
        prepare: impl FnMut(&[Permit]) -> Result<Write<P>, Error>,
    ) -> Result<Committed<T>, Error>
    where
        T: Send + 'static,
        P: FnMut(&mut Txn, &[Permit], Option<Sensitivity>) -> Result<T, Error> + Send + 'static,
    {
        self.write_within_quota(names, &takes_no_share, prepare).await
    }

    /// Like [`write`](Self::write). Before a new scope gets a key, `share` is tried on a copy of the
    /// meter, so that a tenant over its quota leaves no keys behind. The commit must still take it.
    pub async fn write_within_quota<T, P>(
        &self,
        names: &[Named],
        share: Share<'_>,
        mut prepare: impl FnMut(&[Permit]) -> Result<Write<P>, Error>,
    ) -> Result<Committed<T>, Error>
    where
        T: Send + 'static,
        P: FnMut(&mut Txn, &[Permit], Option<Sensitivity>) -> Result<T, Error> + Send + 'static,
    {
        self.check_writable().await?;
        let mut cached = self.cached_permits(names);
        for _ in 0..Self::MAX_ATTEMPTS {
            let (epoch, permits) = match cached.take() {
                Some(cached) => cached,
                // Boxed, so that the common path carries none of its state.
                None => Box::pin(self.fresh_permits(names, share)).await?,
            };
            let Write { mut reads, resend, mut plan } = prepare(&permits)?;
            reads.extend([TENANT_KEY, Meter::KEY]);
            reads.extend(permits.iter().flat_map(Permit::rows));
            let scopes = self.clone();
            let commit = self.journal().committer().transact_with(resend, reads, move |txn| {
                let ceiling = scopes.settings().ceiling;
                let ceiling = check_tenant(txn, epoch)?.ceiling.into_iter().chain(ceiling);
                permits.iter().try_for_each(|permit| permit.admit(txn, &scopes))?;
                Ok(plan(txn, &permits, ceiling.min())?)
            });
            match commit.await {
                Ok(committed) => return Ok(committed),
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Stale) => {}
            }
        }
        Err(Error::contended())
    }

    /// Keys for data that is stored elsewhere, each under a scope that was live after this call
    /// began. It answers for each name, in order.
    pub async fn sealing_keys(
        &self,
        names: &[Named],
    ) -> Result<Vec<Result<Arc<ScopeKey>, Error>>, Error> {
        self.sealing_keys_within_quota(names, &takes_no_share).await
    }

    /// Like [`sealing_keys`](Self::sealing_keys), and tries `share` as
    /// [`write_within_quota`](Self::write_within_quota) does.
    pub async fn sealing_keys_within_quota(
        &self,
        names: &[Named],
        share: Share<'_>,
    ) -> Result<Vec<Result<Arc<ScopeKey>, Error>>, Error> {
        self.check_writable().await?;
        for _ in 0..Self::MAX_ATTEMPTS {
            let found = self.find(names).await?;
            found.check_has_room(share)?;
            let (epoch, mut permits) = (found.epoch, self.issue(names, &found).await?);
            let is_known = |(permit, it): (&Result<Permit, Error>, &Located)| match permit {
                Ok(permit) => it.state.as_ref().is_some_and(|state| permit.is_known_to(state)),
                Err(_) => true,
            };
            if !permits.iter().zip(&found.located).all(is_known) {
                let scopes = self.clone();
                let reads = permits.iter().flatten().flat_map(Permit::rows).chain([TENANT_KEY]);
                let commit = self.journal().committer().transact(reads.collect(), move |txn| {
                    check_tenant(txn, epoch)?;
                    let admit = |permit: &Result<Permit, Error>| match permit {
                        Ok(live) => match live.admit(txn, &scopes) {
                            Err(Failure::Other(error)) => Ok(Err(error)),
                            admitted => admitted.map(|()| permit.clone()),
                        },
                        refused => Ok(refused.clone()),
                    };
                    permits.iter().map(admit).collect()
                });
                permits = match commit.await {
                    Ok(committed) => committed.value,
                    Err(Failure::Other(error)) => return Err(error),
                    Err(Failure::Stale) => continue,
                };
            }
            return Ok(permits.into_iter().map(|permit| Ok(permit?.into_key())).collect());
        }
        Err(Error::contended())
    }

    /// Loads or makes the keys of a write that is about to come, so that it finds them cached. A
    /// failure is left for that write to meet, and so is making keys under a quota.
    pub async fn prepare_keys(&self, names: &[Named]) {
        if self.cached_permits(names).is_none()
            && let Ok(found) = self.find(names).await
            && found.meter.is_none()
            && found.check_all_take_writes().is_ok()
        {
            _ = self.issue(names, &found).await;
        }
    }

    /// The key of a scope's present life, for sealing something that a closed scope takes too.
    pub async fn present_key(&self, scope: &Located) -> Result<Arc<ScopeKey>, Error> {
        scope.check_live()?;
        Ok(self.keychain().to_seal(vec![scope.want().in_epoch(self.epoch())]).await.remove(0)?)
    }

    fn cached_permits(&self, names: &[Named]) -> Option<(u64, Vec<Permit>)> {
        let (epoch, at) = (self.epoch(), self.now());
        let permit =
            |name: &Named| Some(Permit::new(self.keychain().cached(name.id, epoch)?, name, at));
        Some((epoch, names.iter().map(permit).collect::<Option<_>>()?))
    }

    async fn fresh_permits(
        &self,
        names: &[Named],
        share: Share<'_>,
    ) -> Result<(u64, Vec<Permit>), Error> {
        let found = self.find(names).await?;
        found.check_all_take_writes()?;
        found.check_has_room(share)?;
        let permits = self.issue(names, &found).await?.into_iter().collect::<Result<_, _>>()?;
        Ok((found.epoch, permits))
    }

    async fn find(&self, names: &[Named]) -> Result<Found, Error> {
        let (located, tenant) = self.locate_with(names, vec![TENANT_KEY, Meter::KEY]).await?;
        let TenantRow { epoch, is_erased, .. } = TenantRow::decode(tenant[0].as_deref())?;
        if is_erased {
            self.check_tenant_live().await?;
        }
        self.0.epoch.store(epoch, SeqCst);
        let is_any_new = located.iter().any(|it| it.state.is_none());
        let meter = Meter::decode(tenant[1].as_deref().filter(|_| is_any_new))?;
        Ok(Found { epoch, located, meter })
    }

    /// Loads or makes the key of each scope that takes writes, and answers for each name in order.
    async fn issue(
        &self,
        names: &[Named],
        found: &Found,
    ) -> Result<Vec<Result<Permit, Error>>, Error> {
        let want = |it: &Located| it.check_takes_writes().map(|()| it.want().in_epoch(found.epoch));
        let wants: Vec<Result<Want, Error>> = found.located.iter().map(want).collect();
        let live = || wants.iter().flatten().cloned().collect();
        let mut keys = self.keychain().to_seal(live()).await;
        let is_barred = |key: &Result<_, _>| {
            use shredlog_fence::Error::{Erased, KeyMissing};
            matches!(key, Err(Erased(_) | KeyMissing { .. }))
        };
        if keys.iter().any(is_barred) {
            // The register may not have heard of a new key that was allowed.
            match self.catch_up(&[]).await {
                Ok(()) => keys = self.keychain().to_seal(live()).await,
                Err(Error::NotReconciled) => {}
                Err(error) => return Err(error),
            }
        }
        let mut keys = keys.into_iter();
        let permit = |(name, want): (&Named, Result<Want, Error>)| {
            let key = want.and_then(|_| Ok(keys.next().expect("one key for each want")?))?;
            Ok(Permit::new(key, name, self.now()))
        };
        Ok(names.iter().zip(wants).map(permit).collect())
    }
}

pub(crate) fn check_epoch(txn: &Txn, epoch: u64) -> Result<TenantRow, Failure> {
    let tenant = TenantRow::decode(txn.get(&TENANT_KEY))?;
    if tenant.epoch == epoch { Ok(tenant) } else { Err(Failure::Stale) }
}

/// An erased tenant counts as stale, since its row does not say when or why. The next attempt does.
fn check_tenant(txn: &Txn, epoch: u64) -> Result<TenantRow, Failure> {
    Some(check_epoch(txn, epoch)?).filter(|tenant| !tenant.is_erased).ok_or(Failure::Stale)
}
