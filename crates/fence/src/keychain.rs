use crate::entry::{self, Registered};
use crate::loader::{Loaded, Loader, Request};
use crate::members::Members;
use crate::resolve::Purpose;
use crate::{Erased, Error, Fence, KeyService, Stage, Want};
use shredlog_envelope::{NamingKey, ScopeKey, SecretKey};
use shredlog_keyring::{BackendError, Mark};
use shredlog_store::Queue;
use shredlog_tenancy::{Revision, ScopeId, TenantId};
use std::sync::Arc;
use tokio::sync::oneshot;

/// One tenant's keys.
#[derive(Debug)]
pub struct Keychain {
    pub(crate) members: Arc<Members>,
    naming: NamingKey,
    erased: Option<Erased>,
    signing_seed: SecretKey,
    openers: Queue<Loader>,
    sealers: Queue<Loader>,
}

impl Keychain {
    pub(crate) async fn open(
        service: KeyService,
        tenant: TenantId,
        create: bool,
    ) -> Result<Self, Error> {
        let [naming, own] =
            [ScopeId::TENANT, ScopeId::SIGNING].map(|s| Want::new(s, Revision::FIRST));
        service.check_stage(tenant, Stage::Leaving).await?;
        // Creating trusts every ring, so on a tenant that exists it would heal a wrong one.
        if create && !service.has_own_key(tenant).await? {
            let members = Members::new(service.clone(), tenant, true);
            // The naming key comes first, so that a tenant with a key of its own is whole.
            for want in [&naming, &own] {
                members.resolve(std::slice::from_ref(want), Purpose::Seal).await.remove(0)?;
            }
        }
        let members = Arc::new(Members::new(service, tenant, false));
        let own_key = confirm_rings(&members).await?;
        let (naming_key, erased) = match members.resolve(&[naming], Purpose::Open).await.remove(0) {
            // No name leads anywhere any more, and an erasure is finished by pseudonyms.
            Err(Error::Erased(erased)) => (SecretKey::random(), Some(erased)),
            resolved => (resolved?.1, None),
        };
        let loader = |purpose| Queue::new(Loader { members: members.clone(), purpose });
        Ok(Self {
            naming: NamingKey::new(&naming_key),
            erased,
            signing_seed: own_key.derive("shredlog/v1/signing"),
            openers: loader(Purpose::Open),
            sealers: loader(Purpose::Seal),
            members,
        })
    }

    /// The tenant.
    pub fn tenant(&self) -> TenantId {
        self.members.tenant
    }

    /// The key that turns the tenant's names into pseudonyms.
    pub fn naming(&self) -> &NamingKey {
        &self.naming
    }

    /// The erasure of the whole tenant, if the register had one at opening. The naming key is then
    /// a random one.
    pub fn erased(&self) -> Option<&Erased> {
        self.erased.as_ref()
    }

    /// The seed of the tenant's signing key.
    pub fn signing_seed(&self) -> &SecretKey {
        &self.signing_seed
    }

    /// The key last loaded for `scope` in this epoch. The caller must check that its revision is
    /// still live before anything sealed under it is stored.
    pub fn cached(&self, scope: ScopeId, epoch: u64) -> Option<Arc<ScopeKey>> {
        self.members.service.cache.newest(self.tenant(), scope, epoch, self.members.now())
    }

    /// Keys for opening, in the order asked. It never makes one.
    pub async fn to_open(&self, wants: Vec<Want>) -> Vec<Result<Arc<ScopeKey>, Error>> {
        self.load(&self.openers, wants).await
    }

    /// Keys for sealing, in the order asked. A revision that never had a key gets one, which is
    /// durable before it is returned.
    pub async fn to_seal(&self, wants: Vec<Want>) -> Vec<Result<Arc<ScopeKey>, Error>> {
        self.load(&self.sealers, wants).await
    }

    async fn load(&self, queue: &Queue<Loader>, wants: Vec<Want>) -> Vec<Loaded> {
        let (cache, now) = (&self.members.service.cache, self.members.now());
        let warm = wants.iter().map(|want| cache.get(self.tenant(), want, now).map(Ok));
        if let Some(keys) = warm.collect() {
            return keys;
        }
        let (count, (reply, answer)) = (wants.len(), oneshot::channel());
        queue.push(Request { wants, reply });
        let cut_short = || Err(BackendError::unavailable("loading keys was cut short").into());
        answer.await.unwrap_or_else(|_| vec![cut_short(); count])
    }

    /// Each scope's entry in the register, if it has one.
    pub async fn registered(&self, scopes: &[ScopeId]) -> Result<Vec<Option<Registered>>, Error> {
        let entries = entry::read(&*self.members.service.register, self.tenant(), scopes).await?;
        Ok(entries.into_iter().map(|entry| entry.version.map(|_| entry)).collect())
    }

    /// Each scope's fence in the register, if it has an entry.
    pub async fn fences(&self, scopes: &[ScopeId]) -> Result<Vec<Option<Fence>>, Error> {
        Ok(self.registered(scopes).await?.into_iter().map(|entry| Some(entry?.fence)).collect())
    }

    /// The next scopes that the register knows, after `after`, reserved ones included. Empty at the
    /// end.
    pub async fn list(&self, after: Option<ScopeId>) -> Result<Vec<ScopeId>, Error> {
        Ok(self.members.service.register.list(self.tenant(), after).await?)
    }

    /// Fails unless each of these keys, of different scopes, opens or is erased. It passes the cache by.
    pub async fn check(&self, wants: &[Want]) -> Result<(), Error> {
        let mut answers = self.members.resolve(wants, Purpose::Open).await.into_iter();
        answers.try_for_each(|answer| match answer {
            Ok(_) | Err(Error::Erased(_)) => Ok(()),
            Err(error) => Err(error),
        })
    }

    /// Like [`check`](Self::check), for every key in the register.
    pub async fn check_all(&self) -> Result<(), Error> {
        let mut after = None;
        while let page @ [.., last] = &self.list(after).await?[..] {
            let scopes = Vec::from_iter(page.iter().copied().filter(ScopeId::can_be_fenced));
            let entries = scopes.iter().zip(self.registered(&scopes).await?);
            let wants = entries.filter_map(|(&scope, entry)| {
                let key = entry.as_ref().and_then(|it| it.key(it.fence.revision()))?;
                Some(Want::new(scope, key.revision).sealed_under(Some(key.fingerprint)))
            });
            self.check(&Vec::from_iter(wants)).await?;
            after = Some(*last);
        }
        Ok(())
    }

    /// The newest root that is retired, with all before it, in the ring of this name or in a ring that
    /// its keys came from. It is 0 if there is none, or this process does not have that ring.
    pub async fn retired_root(&self, ring: &str) -> Result<u32, Error> {
        let Some(member) = self.members.all.iter().find(|it| it.name == ring) else { return Ok(0) };
        let retired = member.ring.retired_root().await?;
        if ring != KeyService::MAIN_RING {
            return Ok(retired);
        }
        let custody = self.members.service.custody(self.tenant()).await?;
        let earlier = custody.filter(|it| it.stage != Stage::Arriving).map(|it| it.retired_root);
        Ok(retired.max(earlier.unwrap_or(0)))
    }

    /// Whether any of this process's rings is under a root.
    pub fn has_roots(&self) -> bool {
        self.members.all.iter().any(|member| member.ring.slots().is_some())
    }

    /// The names of the rings that an erasure must reach, configured here or not.
    pub async fn registered_rings(&self) -> Result<Vec<String>, Error> {
        Ok(self.members.own_key().await?.copies.into_iter().map(|(ring, _)| ring).collect())
    }

    /// Whether this process has a ring of this name.
    pub fn has_ring(&self, name: &str) -> bool {
        self.members.all.iter().any(|member| member.name == name)
    }

    /// How far each ring that can be reached says that erasures are done. It fails if none can.
    pub async fn ring_marks(&self) -> Result<RingMarks, Error> {
        let (mut marks, mut failure) = (Vec::new(), None);
        for (index, member) in self.members.all.iter().enumerate() {
            match member.ring.applied(self.tenant()).await {
                Ok(mark) => marks.push((index, mark.unwrap_or_default())),
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| marks.is_empty()).map_or(Ok(RingMarks(marks)), |error| Err(error.into()))
    }

    /// Moves the marks of the rings in `read` to `mark`. A ring that was not read is left alone,
    /// since it may be further behind than the caller knows.
    pub async fn set_ring_marks(&self, read: &RingMarks, mark: Mark) -> Result<(), Error> {
        for (index, _) in read.0.iter().filter(|(_, old)| *old != mark) {
            self.members.all[*index].ring.set_applied(self.tenant(), mark).await?;
        }
        Ok(())
    }
}

/// The marks of the rings that could be reached.
#[derive(Debug)]
pub struct RingMarks(Vec<(usize, Mark)>);

impl RingMarks {
    /// Each mark.
    pub fn iter(&self) -> impl Iterator<Item = Mark> {
        self.0.iter().map(|(_, mark)| *mark)
    }
}

/// Confirms the registered rings, registers new ones, and returns the tenant's own key. A ring may
/// be down as long as one answers.
async fn confirm_rings(members: &Members) -> Result<SecretKey, Error> {
    let own = members.own_key().await?;
    let (mut own_key, mut newcomers) = (None, Vec::new());
    let mut failure = Error::WrongKeys("none of the rings is registered for the tenant".into());
    for member in &members.all {
        match members.confirm(member, &own).await {
            Ok(Some(key)) => own_key = Some(key),
            Ok(None) => newcomers.push(member),
            Err(wrong @ Error::WrongKeys(_)) => return Err(wrong),
            Err(outage) => {
                tracing::warn!(ring = member.name, error = %outage, "a ring cannot be reached");
                failure = outage;
            }
        }
    }
    let own_key = own_key.ok_or(failure)?;
    for member in newcomers {
        members.join(member, &own_key).await?;
    }
    Ok(own_key)
}
