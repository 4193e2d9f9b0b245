//! Copying a tenant's keys to another location's main ring, and destroying them in the old one.

use crate::entry::{self, Registered};
use crate::members::Members;
use crate::resolve::explain;
use crate::{Custody, Error, KeyService, Stage};
use shredlog_envelope::{Fingerprint, SecretKey, WrappedKey};
use shredlog_keyring::{BackendError, Entry, Finality, KeyFailure, KeyName, Swap};
use shredlog_store::row;
use shredlog_tenancy::{ScopeId, TenantId};

const MAIN: &str = KeyService::MAIN_RING;

/// Other reserved entries belong to the layers above, and are carried as they are.
fn has_keys(scope: &ScopeId) -> bool {
    scope.can_be_fenced() || *scope == ScopeId::SIGNING
}

fn overtaken() -> Error {
    Error::Moved("another process is running this move, or has ended it".into())
}

/// A key that is not erased, and where its entry is in the page.
struct Live {
    entry: usize,
    name: KeyName,
    fingerprint: Fingerprint,
}

impl Members {
    /// Each key that has a copy in the main ring, if that copy opens.
    async fn open_copies(
        &self,
        copies: &[(&Live, Option<WrappedKey>)],
    ) -> Result<Vec<Option<SecretKey>>, Error> {
        let asked = copies.iter().filter_map(|(live, copy)| Some((live.name, copy.clone()?)));
        let mut answers = self.unwrap(&self.all[0], &Vec::from_iter(asked)).await.into_iter();
        let open = |(live, copy): &(&Live, Option<WrappedKey>)| match copy
            .as_ref()
            .and_then(|_| answers.next())
        {
            Some(Ok(key)) => Ok((Fingerprint::of(&key) == live.fingerprint).then_some(key)),
            None | Some(Err(KeyFailure::Missing | KeyFailure::Mismatch)) => Ok(None),
            Some(Err(failure)) => Err(explain(live.name.scope, failure)),
        };
        copies.iter().map(open).collect()
    }

    /// In another ring than the registered one, every key would seem to be gone.
    async fn confirm_main(&self) -> Result<(), Error> {
        self.confirm(&self.all[0], &self.own_key().await?).await.map(drop)
    }

    /// Gives `entries` the copies that `to` has made, after making those that it lacks.
    async fn rewrap(
        &self,
        to: &Members,
        scopes: &[ScopeId],
        entries: &mut [Registered],
        arrived: &[Registered],
    ) -> Result<u64, Error> {
        let mut live = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            for key in entry.keys.iter().filter(|it| entry.fence.erasure_of(it.revision).is_none())
            {
                let name = self.key_name(scopes[index], key.revision);
                live.push(Live { entry: index, name, fingerprint: key.fingerprint });
            }
        }
        let copy_in = |entries: &[Registered], live: &Live| {
            entries[live.entry].key(live.name.revision)?.copy_in(MAIN).cloned()
        };
        let mut copies = Vec::from_iter(live.iter().map(|it| (it, copy_in(arrived, it))));
        let mut opened = to.open_copies(&copies).await?.into_iter();
        let lacking = copies.extract_if(.., |_| opened.next().flatten().is_none());
        let lacking = Vec::from_iter(lacking.map(|(it, _)| (it, copy_in(entries, it))));

        // A key that the old ring lacks stays missing, or is healed from another ring.
        let keys = lacking.iter().zip(self.open_copies(&lacking).await?);
        let (lacking, keys): (Vec<_>, Vec<_>) =
            keys.filter_map(|((live, _), key)| Some((*live, (live.name, key?)))).unzip();
        let mut made = Vec::new();
        for (live, wrapped) in lacking.into_iter().zip(to.wrap(&to.all[0], &keys).await) {
            made.push((live, Some(wrapped.map_err(|it| explain(live.name.scope, it))?)));
        }
        if to.open_copies(&made).await?.iter().any(Option::is_none) {
            return Err(BackendError::damaged("the new ring does not open what it wrapped").into());
        }
        copies.extend(made);
        for (live, copy) in &copies {
            let mut keys = entries[live.entry].keys.iter_mut();
            let key = keys.find(|key| key.revision == live.name.revision);
            key.zip(copy.clone()).into_iter().for_each(|(key, copy)| key.set_copy(MAIN, copy));
        }
        Ok(copies.len() as u64)
    }
}

impl KeyService {
    /// Copies a tenant's register to `to`, and wraps each live key there. It counts those keys, and
    /// skips what an earlier run did. `arriving` is the note that `to` must have.
    pub async fn copy_tenant(
        &self,
        tenant: TenantId,
        to: &KeyService,
        arriving: &Custody,
    ) -> Result<u64, Error> {
        let [old, new] = [self, to].map(|it| Members::new(it.clone(), tenant, true));
        let (mut after, mut count) = (None, 0);
        while let page @ [.., last] = &self.register.list(tenant, after).await?[..] {
            let (scopes, others): (Vec<_>, Vec<_>) = page.iter().copied().partition(has_keys);
            let arrived = entry::read(&*to.register, tenant, &scopes).await?;
            let others_arrived = to.register.read(tenant, &others).await?;
            // After the reads, so that no swap below can replace what a later service has stored.
            if to.custody(tenant).await?.as_ref() != Some(arriving) {
                return Err(overtaken());
            }
            let mut entries = entry::read(&*self.register, tenant, &scopes).await?;
            count += old.rewrap(&new, &scopes, &mut entries, &arrived).await?;

            let mut swaps = Vec::new();
            for ((scope, mut entry), arrived) in scopes.into_iter().zip(entries).zip(arrived) {
                entry.version = arrived.version;
                if scope == ScopeId::SIGNING {
                    entry.evidence = vec![row::encode(arriving).into()];
                }
                swaps.extend((entry != arrived).then(|| entry.to_swap(scope)));
            }
            let values = self.register.read(tenant, &others).await?;
            for ((scope, entry), arrived) in others.into_iter().zip(values).zip(others_arrived) {
                let expected = arrived.map(|it| it.version);
                swaps.extend(entry.map(|Entry { value, .. }| Swap { scope, expected, value }));
            }
            to.swap_all(tenant, swaps).await?;
            after = Some(*last);
        }
        old.confirm_main().await?;
        new.confirm_main().await?;
        self.reset_strays(tenant, to, arriving).await?;
        let mark = self.main_ring().applied(tenant).await?;
        to.main_ring().set_applied(tenant, mark.unwrap_or_default()).await?;
        Ok(count)
    }

    /// A location that the keys once left may have entries that a late process wrote.
    async fn reset_strays(
        &self,
        tenant: TenantId,
        to: &KeyService,
        arriving: &Custody,
    ) -> Result<(), Error> {
        let mut after = None;
        while let page @ [.., last] = &to.register.list(tenant, after).await?[..] {
            let known = page.iter().zip(self.register.read(tenant, page).await?);
            let strays = known.filter(|(scope, entry)| entry.is_none() && has_keys(scope));
            let strays = Vec::from_iter(strays.map(|(scope, _)| *scope));
            let entries = strays.iter().zip(entry::read(&*to.register, tenant, &strays).await?);
            let reset = |(scope, entry): (&ScopeId, Registered)| {
                Registered { version: entry.version, ..Registered::default() }.to_swap(*scope)
            };
            let swaps = Vec::from_iter(entries.map(reset));
            if !swaps.is_empty() && to.custody(tenant).await?.as_ref() != Some(arriving) {
                return Err(overtaken());
            }
            to.swap_all(tenant, swaps).await?;
            after = Some(*last);
        }
        Ok(())
    }

    async fn swap_all(&self, tenant: TenantId, swaps: Vec<Swap>) -> Result<(), Error> {
        match swaps.is_empty() || !self.register.swap(tenant, swaps).await?.contains(&false) {
            true => Ok(()),
            false => Err(overtaken()),
        }
    }

    /// Destroys, in the main ring, every key that a tenant can have under a scope that `listed_in`
    /// knows, but for the tenant's own. It is refused while this location serves the tenant.
    pub async fn destroy_scope_keys(
        &self,
        tenant: TenantId,
        listed_in: &KeyService,
    ) -> Result<(), Error> {
        let (members, mut after) = (Members::new(self.clone(), tenant, true), None);
        if self.custody(tenant).await?.is_some_and(|it| it.stage == Stage::Retiring) {
            members.confirm_main().await?;
        }
        while let page @ [.., last] = &listed_in.register.list(tenant, after).await?[..] {
            let scopes = Vec::from_iter(page.iter().copied().filter(ScopeId::can_be_fenced));
            self.destroy_unserved(&members, listed_in, &scopes).await?;
            after = Some(*last);
        }
        Ok(())
    }

    /// Destroys the tenant's own key, by which the ring is known. It goes last.
    pub async fn destroy_own_key(&self, tenant: TenantId) -> Result<(), Error> {
        let members = Members::new(self.clone(), tenant, true);
        self.destroy_unserved(&members, self, &[ScopeId::SIGNING]).await
    }

    async fn destroy_unserved(
        &self,
        members: &Members,
        listed_in: &KeyService,
        scopes: &[ScopeId],
    ) -> Result<(), Error> {
        let tenant = members.tenant;
        let stage = self.custody(tenant).await?.unwrap_or_default().stage;
        if !matches!(stage, Stage::Retiring | Stage::Left) {
            return Err(overtaken());
        }
        let (mut names, mut probes) = (Vec::new(), Vec::new());
        let listed = entry::read(&*listed_in.register, tenant, scopes).await?;
        let entries = entry::read(&*self.register, tenant, scopes).await?;
        for ((&scope, listed), entry) in scopes.iter().zip(listed).zip(entries) {
            for revision in listed.fence.revision().and_earlier() {
                let name = members.key_name(scope, revision);
                names.push(name);
                let copy = entry.key(revision).and_then(|key| key.copy_in(MAIN));
                probes.extend(copy.map(|copy| (name, copy.clone())));
            }
        }
        let answers = self.main_ring().destroy(&names).await?;
        let mut is_gone = answers.len() == names.len();
        for answer in answers {
            is_gone &= answer? == Finality::Final;
        }
        for probe in members.unwrap(&members.all[0], &probes).await {
            match probe {
                Err(KeyFailure::Missing | KeyFailure::Mismatch) => {}
                Err(KeyFailure::Backend(error)) => return Err(error.into()),
                _ => is_gone = false,
            }
        }
        let survives = || BackendError::refused("the old ring can still recover a key").into();
        is_gone.then_some(()).ok_or_else(survives)
    }
}
