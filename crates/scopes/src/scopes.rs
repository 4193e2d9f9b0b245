use crate::anchor::AnchorEntry;
use crate::partial::Partial;
use crate::recent::Recent;
use crate::rows::{TENANT_KEY, TenantRow};
use crate::signed::on_all_cores;
use crate::{Attached, Error, PublicKey, Settings, Shelf, Signed, Statement};
use ed25519_dalek::SigningKey;
use foldhash::HashMap;
use shredlog_envelope::NamingKey;
use shredlog_fence::{KeyService, Keychain};
use shredlog_journal::{Journal, Sensitivity};
use shredlog_store::{Resend, View};
use shredlog_tenancy::{ScopeId, TenantId, TenantName, Timestamp};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

/// One tenant's scopes, with its journal and its keys. It is cheap to clone.
#[derive(Clone)]
pub struct Scopes(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    name: TenantName,
    journal: Journal,
    view: Arc<dyn View>,
    keychain: Keychain,
    pub(crate) signing: SigningKey,
    pub(crate) anchor: AnchorEntry,
    pub(crate) archive: Option<Shelf>,
    settings: Settings,
    /// The epoch as last read. Each write checks it.
    pub(crate) epoch: AtomicU64,
    /// The register has seen a ledger entry that this data lacks.
    pub(crate) diverged: AtomicBool,
    /// This data is a forwarded copy. It always counts as diverged, so its reads ask the register.
    pub(crate) is_forwarded: bool,
    pub(crate) deployment: TenantId,
    pub(crate) recent: Recent,
    /// The number in the ledger of what this process decided last.
    pub(crate) last_decided: AtomicU64,
    /// The forwarded stores that are open, by their copies' ids, each with its location.
    pub(crate) attached: tokio::sync::Mutex<HashMap<ScopeId, (String, Attached)>>,
    /// When an erasure last gave up waiting for a copy.
    pub(crate) gave_up: std::sync::Mutex<Option<tokio::time::Instant>>,
}

pub(crate) fn signing_key(keychain: &Keychain) -> SigningKey {
    SigningKey::from_bytes(keychain.signing_seed().expose())
}

impl Scopes {
    pub(crate) async fn open(
        name: TenantName,
        journal: Journal,
        tenant: TenantRow,
        (deployment, keys): (TenantId, &KeyService),
        settings: Settings,
    ) -> Result<Self, Error> {
        let keychain = keys.open(tenant.id).await?;
        let view = journal.committer().latest().clone();
        let scopes = Self(Arc::new(Shared {
            view: if tenant.forwarded_as.is_some() { Arc::new(Partial(view)) } else { view },
            name,
            journal,
            signing: signing_key(&keychain),
            keychain,
            anchor: AnchorEntry { register: keys.register().clone(), tenant: tenant.id },
            archive: settings.archive.clone().map(Shelf::of_archive),
            settings,
            epoch: tenant.epoch.into(),
            diverged: tenant.forwarded_as.is_some().into(),
            is_forwarded: tenant.forwarded_as.is_some(),
            deployment,
            recent: Recent::default(),
            last_decided: 0.into(),
            attached: Default::default(),
            gave_up: Default::default(),
        }));
        if scopes.public_key() != tenant.public_key {
            return Err(Error::WrongKeys("the data names another signing key".into()));
        }
        scopes.catch_up_to_serve().await?;
        scopes.store_minimums(&tenant).await?;
        Ok(scopes)
    }

    /// The tenant's name.
    pub fn tenant_name(&self) -> &TenantName {
        &self.0.name
    }

    /// What holds for the whole deployment, in this process.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The tenant's id.
    pub fn tenant_id(&self) -> TenantId {
        self.0.keychain.tenant()
    }

    /// The key that checks the tenant's receipts and ledger.
    pub fn public_key(&self) -> PublicKey {
        PublicKey::of(&self.0.signing)
    }

    /// Signs as the tenant.
    pub fn sign<T: Statement>(&self, statement: T) -> Signed<T> {
        Signed::new(statement, &self.0.signing)
    }

    /// Like [`sign`](Self::sign) for each, on all cores.
    pub fn sign_each<T: Statement + Send>(&self, statements: Vec<T>) -> Vec<Signed<T>> {
        on_all_cores(statements, |statement| self.sign(statement))
    }

    /// The tenant's streams, as stored.
    pub fn journal(&self) -> &Journal {
        &self.0.journal
    }

    /// Reads of the tenant's latest rows.
    pub fn view(&self) -> &Arc<dyn View> {
        &self.0.view
    }

    /// The key that turns the tenant's names into pseudonyms.
    pub fn naming(&self) -> &NamingKey {
        self.0.keychain.naming()
    }

    /// The time by the deployment's clock, to the microsecond that records keep.
    pub fn now(&self) -> Timestamp {
        self.0.journal.clock().now()
    }

    /// The names of the rings that an erasure must reach, configured in this process or not.
    pub async fn rings(&self) -> Result<Vec<String>, Error> {
        Ok(self.0.keychain.registered_rings().await?)
    }

    /// The tenant's keys. Sealing and opening go through permits and openers, which check the rows.
    pub fn keychain(&self) -> &Keychain {
        &self.0.keychain
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.0.epoch.load(SeqCst)
    }

    /// Whether the data was last seen to be a copy or a restored backup.
    pub fn needs_reconciling(&self) -> bool {
        self.0.diverged.load(SeqCst)
    }

    /// The strictest of the deployment's ceiling and the tenant's.
    pub async fn ceiling(&self) -> Result<Option<Sensitivity>, Error> {
        Ok(self.settings().ceiling.into_iter().chain(self.tenant_row().await?.ceiling).min())
    }

    pub(crate) async fn tenant_row(&self) -> Result<TenantRow, Error> {
        TenantRow::decode(self.view().get_one(TENANT_KEY).await?.as_deref())
    }

    /// Sets or lifts the tenant's ceiling, for every process. Stored records are not affected.
    pub async fn set_ceiling(&self, ceiling: Option<Sensitivity>) -> Result<(), Error> {
        self.check_writable().await?;
        self.update_tenant(move |tenant| tenant.ceiling = ceiling).await
    }

    pub(crate) async fn update_tenant(
        &self,
        change: impl Fn(&mut TenantRow) + Send + 'static,
    ) -> Result<(), Error> {
        let committer = self.journal().committer();
        let commit = committer.transact_with(Resend::Once, vec![TENANT_KEY], move |txn| {
            TenantRow::update(txn, &change)?;
            Ok::<u64, Error>(TenantRow::decode(txn.get(&TENANT_KEY))?.epoch)
        });
        self.0.epoch.store(commit.await?.value, SeqCst);
        Ok(())
    }
}

impl fmt::Debug for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Scopes").field(&self.0.name).finish()
    }
}
