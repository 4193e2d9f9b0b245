//! Keys for sealing, and the checks that make it safe to take them from a cache.

use crate::quota::{Meter, OverQuota};
use crate::rows::{ScopeRow, ScopeState, TENANT_KEY, TenantRow, name_key, scope_key};
use crate::{Error, Located, Named, Scopes};
use shredlog_envelope::{Place, ScopeKey};
use shredlog_fence::Want;
use shredlog_journal::Sensitivity;
use shredlog_store::{Committed, Key, Resend, Txn};
use shredlog_tenancy::{ScopeId, Timestamp};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// Takes from the meter the least that a write to these scopes needs.
type Share<'a> = &'a (dyn Fn(&mut Meter, &[Located]) -> Result<(), OverQuota> + Sync);

fn takes_no_share(_: &mut Meter, _: &[Located]) -> Result<(), OverQuota> {
    Ok(())
}

/// A scope's key, for one commit that checks that the scope is still live.
#[derive(Clone, Debug)]
pub struct Permit {
    key: Arc<ScopeKey>,
    /// The name that was asked for, which may be an alias.
    name: Named,
    row: Key,
    /// When it was issued.
    at: Timestamp,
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

impl Permit {
    /// The key.
    pub fn key(&self) -> &ScopeKey {
        &self.key
    }

    /// The pseudonym of the scope, never of an alias.
    pub fn scope(&self) -> ScopeId {
        self.key.scope()
    }

    fn is_aliased(&self) -> bool {
        self.name.id != self.scope()
    }

    fn rows(&self) -> impl Iterator<Item = Key> {
        let alias = self.is_aliased().then(|| self.name.row.clone());
        [self.row.clone()].into_iter().chain(alias)
    }

    /// Checks the scope's row, and notes the key and the name there on a revision's first write.
    fn admit(&self, txn: &mut Txn, scopes: &Scopes) -> Result<(), Failure> {
        if self.is_aliased() {
            match ScopeRow::decode(txn.get(&self.name.row))? {
                Some(ScopeRow::Alias { target, .. }) if target == self.scope() => {}
                _ => return Err(Failure::Stale),
            }
        }
        let mut state = match ScopeRow::decode(txn.get(&self.row))? {
            Some(ScopeRow::Scope(state)) => state,
            None if !self.is_aliased() => ScopeState::new(self.name.scope.kind().clone(), self.at),
            _ => return Err(Failure::Stale),
        };
        state.check_takes_writes(self.scope())?;
        let fingerprint = self.key.fingerprint();
        if state.fence.revision() != self.key.revision()
            || state.fingerprint.is_some_and(|known| known != fingerprint)
        {
            return Err(Failure::Stale);
        }
        if !self.is_known_to(&state) {
            let tenant = TenantRow::decode(txn.get(&TENANT_KEY))?;
            if tenant.survey.is_some()
                && scopes.minimums_under(&tenant).must_keep(state.facts(), self.at).is_some()
            {
                TenantRow::end_survey(txn)?;
            }
            if !self.is_aliased() {
                self.put_name(txn, &self.name);
                state.is_named = true;
            }
            state.fingerprint = Some(fingerprint);
            txn.put(self.row.clone(), state.encode());
        }
        Ok(())
    }

    fn is_known_to(&self, state: &ScopeState) -> bool {
        state.fingerprint.is_some() && (state.is_named || self.is_aliased())
    }

    pub(crate) fn put_name(&self, txn: &mut Txn, name: &Named) {
        let (key, text) = (name_key(self.scope(), name.id), name.scope.to_string());
        let sealed = self.key.cipher().seal(Place::new("name", &key), text.as_bytes());
        txn.put(key, sealed.into());
    }

    /// Changes the counts in the scope's row.
    pub fn count(&self, txn: &mut Txn, change: impl FnOnce(&mut ScopeState)) -> Result<(), Error> {
        ScopeState::update(txn, &self.row, change)
    }
}

impl Located {
    fn want(&self) -> Want {
        let fingerprint = self.state.as_ref().and_then(|state| state.fingerprint);
        Want::new(self.id, self.revision()).sealed_under(fingerprint)
    }
}

/// Permits, and the epoch that they hold for.
struct Issued {
    epoch: u64,
    permits: Vec<Result<Permit, Error>>,
    /// Every scope's row already knows its key and its name.
    are_known: bool,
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
                None => {
                    // Boxed, so that the common path carries none of its state.
                    let Issued { epoch, permits, .. } =
                        Box::pin(self.issue(names, true, share)).await?;
                    (epoch, permits.into_iter().collect::<Result<_, _>>()?)
                }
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
        self.check_writable().await?;
        for _ in 0..Self::MAX_ATTEMPTS {
            let Issued { epoch, mut permits, are_known } =
                self.issue(names, false, &takes_no_share).await?;
            if !are_known {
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
            return Ok(permits.into_iter().map(|permit| Ok(permit?.key)).collect());
        }
        Err(Error::contended())
    }

    /// Loads or makes the keys of a write that is about to come, so that it finds them cached. A
    /// failure is left for that write to meet, and so is making keys under a quota.
    pub async fn prepare_keys(&self, names: &[Named]) {
        let refuse_under_any_quota =
            |_: &mut Meter, _: &[Located]| Err(OverQuota::OpenStreams { limit: 0 });
        if self.cached_permits(names).is_none() {
            _ = self.issue(names, true, &refuse_under_any_quota).await;
        }
    }

    /// The key of a scope's present life, for sealing something that a closed scope takes too.
    pub async fn present_key(&self, scope: &Located) -> Result<Arc<ScopeKey>, Error> {
        scope.check_live()?;
        Ok(self.keychain().to_seal(vec![scope.want().in_epoch(self.epoch())]).await.remove(0)?)
    }

    fn cached_permits(&self, names: &[Named]) -> Option<(u64, Vec<Permit>)> {
        let (epoch, at) = (self.epoch(), self.now());
        let permit = |name: &Named| {
            let key = self.keychain().cached(name.id, epoch)?;
            Some(Permit { key, name: name.clone(), row: name.row.clone(), at })
        };
        Some((epoch, names.iter().map(permit).collect::<Option<_>>()?))
    }

    /// Reads the rows, and gets the keys of the scopes that are live. With `all_or_none`, no key is
    /// made if any scope is erased.
    async fn issue(
        &self,
        names: &[Named],
        all_or_none: bool,
        share: Share<'_>,
    ) -> Result<Issued, Error> {
        let (located, tenant) = self.locate_with(names, vec![TENANT_KEY, Meter::KEY]).await?;
        let TenantRow { epoch, is_erased, .. } = TenantRow::decode(tenant[0].as_deref())?;
        if is_erased {
            self.check_tenant_live().await?;
        }
        self.0.epoch.store(epoch, SeqCst);
        let want = |it: &Located| {
            it.state.iter().try_for_each(|state| state.check_takes_writes(it.id))?;
            Ok(it.want().in_epoch(epoch))
        };
        let wants: Vec<Result<Want, Error>> = located.iter().map(want).collect();
        if let Some(erased) = wants.iter().find_map(|it| it.as_ref().err().filter(|_| all_or_none))
        {
            return Err(erased.clone());
        }
        if located.iter().any(|it| it.state.is_none())
            && let Some(mut meter) = Meter::decode(tenant[1].as_deref())?
        {
            share(&mut meter, &located)?;
        }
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
        let (mut keys, mut are_known) = (keys.into_iter(), true);
        let permit = |((name, located), want): ((&Named, &Located), Result<Want, Error>)| {
            let key = want.and_then(|_| Ok(keys.next().expect("one key for each want")?))?;
            let permit =
                Permit { key, name: name.clone(), row: scope_key(located.id), at: self.now() };
            are_known &= located.state.as_ref().is_some_and(|state| permit.is_known_to(state));
            Ok(permit)
        };
        let permits = names.iter().zip(&located).zip(wants).map(permit).collect();
        Ok(Issued { epoch, permits, are_known })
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
