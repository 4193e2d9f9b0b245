//! Opening a store with its keys, and creating tenants.
//!
//! Keys always become durable before the row that names them. So a row whose keys are absent means
//! wrong keys, and never a creation that crashed.

use crate::anchor::{Anchor, AnchorEntry, Claim};
use crate::rows::{self, TENANT_KEY, TenantRow, tag};
use crate::scopes::signing_key;
use crate::{Error, PublicKey, Scopes, StoreFinder};
use shredlog_envelope::random_bytes;
use shredlog_fence::KeyService;
use shredlog_journal::{Journal, Sensitivity};
use shredlog_keyring::Mark;
use shredlog_retention::Policy;
use shredlog_store::{Bytes, Committer, Guesses, Key, KeyRange, Objects, Resend, Store, row};
use shredlog_tenancy::{Clock, SystemClock, TenantId, TenantName};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// What holds for every tenant of a deployment, in this process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Times records and acts.
    pub clock: Arc<dyn Clock>,
    /// Refuses records that are more sensitive.
    pub ceiling: Option<Sensitivity>,
    /// What is due, and what may not be erased yet.
    pub retention: Policy,
    /// A folder that every receipt is written to as well.
    pub receipts: Option<PathBuf>,
    /// Where archived records are.
    pub archive: Option<Arc<dyn Objects>>,
    /// Opens forwarded stores, so that erasures reach them.
    pub stores: Option<Arc<dyn StoreFinder>>,
    /// How long an erasure waits for derived copies before it is reported as incomplete.
    pub copy_wait: Duration,
    /// The keys serve one store alone, as a key folder does. A second store is then not created
    /// beside them, since that is what a mistyped or unmounted data path looks like.
    pub dedicated_keys: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            ceiling: None,
            retention: Policy::default(),
            receipts: None,
            archive: None,
            stores: None,
            copy_wait: Duration::from_secs(10),
            dedicated_keys: false,
        }
    }
}

/// A store and the keys that it was written with.
#[derive(Clone, Debug)]
pub struct Deployment {
    id: TenantId,
    store: Arc<dyn Store>,
    keys: KeyService,
    settings: Settings,
    guesses: Guesses,
}

impl Deployment {
    /// Whether `store` holds a deployment.
    pub async fn exists_in(store: &dyn Store) -> Result<bool, Error> {
        Ok(deployment_id(store).await?.is_some())
    }

    /// The [`id`](Self::id) of the deployment that `store` holds.
    pub async fn id_in(store: &dyn Store) -> Result<Option<TenantId>, Error> {
        deployment_id(store).await
    }

    /// Opens a deployment that exists. It changes nothing.
    pub async fn open(
        store: Arc<dyn Store>,
        keys: KeyService,
        settings: Settings,
    ) -> Result<Self, Error> {
        let id = deployment_id(&*store).await?;
        let id = id.ok_or_else(|| Error::invalid("the data location holds no shredlog store"))?;
        let keys = keys.with_clock(settings.clock.clone());
        keys.open(id).await?;
        Ok(Self { id, store, keys, settings, guesses: Guesses::default() })
    }

    /// Opens a deployment, after creating it if the store is empty. Racing calls create one.
    pub async fn open_or_create(
        store: Arc<dyn Store>,
        keys: KeyService,
        settings: Settings,
    ) -> Result<Self, Error> {
        let location = AnchorEntry::of_location(keys.register().clone());
        if !Self::exists_in(&*store).await? {
            let id = match settings.dedicated_keys {
                true => claim(&location, &*store).await?,
                false => TenantId::from_bytes(random_bytes()),
            };
            keys.create(id).await?;
            put_if_absent(&store, TenantName::system(), TENANT_KEY, row::encode(&id)).await?;
        }
        let deployment = Self::open(store, keys, settings).await?;
        if deployment.settings.dedicated_keys
            && let Some(read) = location.read::<Claim>().await?.filter(|it| !it.value.has_data)
        {
            location.swap(Some(&read), &Claim { has_data: true, ..read.value }).await?;
        }
        Ok(deployment)
    }

    /// Opens a tenant that exists. Erasures that its keys have forgotten are carried out first, and
    /// this process's minimum retentions become the tenant's.
    pub async fn open_tenant(&self, name: &TenantName) -> Result<Scopes, Error> {
        let (journal, tenant) = tenant_journal(self.store.clone(), name, &self.guesses).await?;
        let journal = journal.with_clock(self.settings.clock.clone());
        Scopes::open(name.clone(), journal, tenant, (self.id, &self.keys), self.settings.clone())
            .await
    }

    /// Opens a tenant, after creating it if there is none. Racing calls create one.
    pub async fn open_or_create_tenant(&self, name: &TenantName) -> Result<Scopes, Error> {
        if self.store.latest(name).get_one(TENANT_KEY).await?.is_none() {
            let id = TenantId::from_bytes(random_bytes());
            let public_key = PublicKey::of(&signing_key(&self.keys.create(id).await?));
            let anchor = Anchor { public_key, seen: Mark::default(), applied: Mark::default() };
            let entry = AnchorEntry { register: self.keys.register().clone(), tenant: id };
            entry.swap(None, &anchor).await?;
            let tenant = TenantRow::new(id, public_key);
            // A move of the keys takes only the tenants that it can list.
            self.keys.check_settled(self.id).await?;
            create_tenant_row(&self.store, name, row::encode(&tenant)).await?;
            self.keys.check_settled(self.id).await?;
        }
        let scopes = self.open_tenant(name).await?;
        self.keys.enrol(self.id, scopes.keychain().tenant()).await?;
        Ok(scopes)
    }

    /// Marks a [dedicated](Settings::dedicated_keys) key location, to which the keys are being moved,
    /// as this deployment's.
    pub async fn claim(&self, keys: &KeyService) -> Result<(), Error> {
        let claim = Claim { deployment: self.id, has_data: true };
        AnchorEntry::of_location(keys.register().clone()).swap(None, &claim).await.map(drop)
    }

    /// The data.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// What holds for every tenant, in this process.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The keys.
    pub fn keys(&self) -> &KeyService {
        &self.keys
    }

    /// The id that the deployment's own keys are kept under.
    pub fn id(&self) -> TenantId {
        self.id
    }

    /// Every tenant's name and id, by name. Erased tenants are among them.
    pub async fn tenants(&self) -> Result<Vec<(TenantName, TenantId)>, Error> {
        let (system, mut range) =
            (self.store.latest(&TenantName::system()), KeyRange::prefix(&[tag::NAME]));
        let mut tenants = Vec::new();
        while let rows @ [_, ..] = &system.next_page(&mut range).await?[..] {
            for listed in rows {
                let name = TenantName::new(&String::from_utf8_lossy(&listed.key[1..]))?;
                // A creation that crashed leaves a name with no tenant.
                if let Some(stored) = self.store.latest(&name).get_one(TENANT_KEY).await? {
                    tenants.push((name, TenantRow::decode(Some(&stored))?.id));
                }
            }
        }
        Ok(tenants)
    }

    /// Lets go of files and connections now, rather than when the last handle is dropped.
    pub async fn close(&self) -> Result<(), Error> {
        let keys = self.keys.close().await;
        Ok(self.store.close().await.and(keys)?)
    }
}

/// A tenant's journal and the public key that its row names, which need no other key. It fails if
/// there is no such tenant.
pub async fn open_journal(
    store: Arc<dyn Store>,
    name: &TenantName,
) -> Result<(Journal, PublicKey), Error> {
    let (journal, tenant) = tenant_journal(store, name, &Guesses::default()).await?;
    Ok((journal, tenant.public_key))
}

async fn tenant_journal(
    store: Arc<dyn Store>,
    name: &TenantName,
    guesses: &Guesses,
) -> Result<(Journal, TenantRow), Error> {
    let Some(stored) = store.latest(name).get_one(TENANT_KEY).await? else {
        return Err(Error::NotFound(format!("this data has no tenant {:?}", name.as_str())));
    };
    let committer = Committer::remembering_in(guesses, store, name.clone());
    Ok((Journal::over(committer), TenantRow::decode(Some(&stored))?))
}

pub(crate) async fn deployment_id(store: &dyn Store) -> Result<Option<TenantId>, Error> {
    let stored = store.latest(&TenantName::system()).get_one(TENANT_KEY).await?;
    Ok(stored.map(|stored| row::decode("the deployment's row", &stored)).transpose()?)
}

/// The id of the one deployment that a dedicated key location serves.
async fn claim(location: &AnchorEntry, store: &dyn Store) -> Result<TenantId, Error> {
    loop {
        match location.read::<Claim>().await?.map(|read| read.value) {
            None => {
                let deployment = TenantId::from_bytes(random_bytes());
                location.swap(None, &Claim { deployment, has_data: false }).await?;
            }
            // The store is asked again, since a rival may have created it in the meantime.
            Some(Claim { has_data: true, .. }) if deployment_id(store).await?.is_none() => {
                return Err(Error::WrongKeys(
                    "they already serve other data, and this data location is empty; \
                     check the data's path, or give new data a key folder of its own"
                        .into(),
                ));
            }
            Some(claim) => return Ok(claim.deployment),
        }
    }
}

/// Lists the tenant, and then stores its row unless it has one.
pub(crate) async fn create_tenant_row(
    store: &Arc<dyn Store>,
    name: &TenantName,
    row: Bytes,
) -> Result<(), Error> {
    let listing = rows::key(tag::NAME, &[name.as_str().as_bytes()]);
    put_if_absent(store, TenantName::system(), listing, Bytes::new()).await?;
    put_if_absent(store, name.clone(), TENANT_KEY, row).await
}

pub(crate) async fn put_if_absent(
    store: &Arc<dyn Store>,
    tenant: TenantName,
    key: Key,
    value: Bytes,
) -> Result<(), Error> {
    let committer = Committer::new(store.clone(), tenant);
    let commit = committer.transact_with(Resend::Once, vec![key.clone()], move |txn| {
        if txn.get(&key).is_none() {
            txn.put(key.clone(), value.clone());
        }
        Ok::<(), Error>(())
    });
    commit.await.map(drop)
}
