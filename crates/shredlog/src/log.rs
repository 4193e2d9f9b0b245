use crate::copies::Finder;
use crate::{Actor, Builder, Error, PublicKey, Receipt, Tenant, TenantName, Verification};
use shredlog_scopes::{Deployment, open_journal};
use shredlog_store::{Objects, Store};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An open deployment: one store, and its keys. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Shredlog {
    pub(crate) deployment: Deployment,
    pub(crate) objects: Arc<dyn Objects>,
    finder: Arc<Finder>,
    creates_tenants: bool,
    /// Handles to one tenant share its group commit.
    tenants: Arc<Mutex<HashMap<TenantName, Tenant>>>,
}

impl Shredlog {
    /// Starts to say where the data and the keys are.
    pub fn builder() -> Builder {
        Builder::new()
    }

    pub(crate) fn new(
        deployment: Deployment,
        objects: Arc<dyn Objects>,
        finder: Arc<Finder>,
        creates_tenants: bool,
    ) -> Self {
        Self { deployment, objects, finder, creates_tenants, tenants: Arc::default() }
    }

    /// A tenant. After [`Builder::open_or_create`], one that does not exist is created. One that was
    /// erased fails as such.
    pub async fn tenant(&self, name: &str) -> Result<Tenant, Error> {
        self.open_tenant(name, self.creates_tenants).await
    }

    /// A tenant, after creating it if there is none.
    pub async fn create_tenant(&self, name: &str) -> Result<Tenant, Error> {
        self.open_tenant(name, true).await
    }

    pub(crate) async fn open_tenant(&self, name: &str, may_create: bool) -> Result<Tenant, Error> {
        let name = TenantName::new(name)?;
        if let Some(tenant) = self.opened().get(&name) {
            return Ok(tenant.clone());
        }
        let scopes = match may_create {
            true => self.deployment.open_or_create_tenant(&name).await?,
            false => self.deployment.open_tenant(&name).await?,
        };
        shredlog_erasure::check_open(&scopes).await?;
        Ok(self
            .opened()
            .entry(name)
            .or_insert(Tenant::new(scopes, self.objects.clone(), self.finder.clone()))
            .clone())
    }

    /// Every tenant's name, erased ones included.
    pub async fn tenants(&self) -> Result<Vec<TenantName>, Error> {
        Ok(self.deployment.tenants().await?.into_iter().map(|(name, _)| name).collect())
    }

    /// The key that checks a tenant's receipts, also after its erasure.
    pub async fn public_key(&self, tenant: &str) -> Result<PublicKey, Error> {
        Ok(self.deployment.open_tenant(&TenantName::new(tenant)?).await?.public_key())
    }

    /// Erases every scope of a tenant, deletes their data and the clear streams, and destroys the
    /// naming key. The name is never used again. Running it again finishes it, or gives the same receipt.
    ///
    /// It is refused while any scope is held, open or within its minimum: see [`Tenant::survey`].
    pub async fn erase_tenant(
        &self,
        name: &str,
        actor: Actor,
        reason: &str,
    ) -> Result<Receipt, Error> {
        let tenant = self.to_erase(name).await?;
        shredlog_erasure::erase_tenant(&tenant.scopes, &tenant.blobs(), actor, reason).await
    }

    /// Finishes a tenant's erasure that was cut short, or gives its receipt again. It starts none.
    pub async fn finish_tenant_erasure(&self, name: &str) -> Result<Receipt, Error> {
        let tenant = self.to_erase(name).await?;
        shredlog_erasure::finish_tenant(&tenant.scopes, &tenant.blobs()).await
    }

    /// Like [`tenant`](Self::tenant), also for one that is erased. Its ledger, its receipts, its
    /// checkpoints and its copies then still work, and no name leads anywhere.
    pub async fn tenant_or_remains(&self, name: &str) -> Result<Tenant, Error> {
        match self.tenant(name).await {
            Err(Error::Incomplete(_) | Error::Erased(_)) => self.to_erase(name).await,
            tenant => tenant,
        }
    }

    async fn to_erase(&self, name: &str) -> Result<Tenant, Error> {
        let name = TenantName::new(name)?;
        self.opened().remove(&name);
        Ok(Tenant::new(
            self.deployment.open_tenant(&name).await?,
            self.objects.clone(),
            self.finder.clone(),
        ))
    }

    /// Gives the space that was [reclaimed](Tenant::reclaim) back to the file system. Until then the
    /// store reuses it. Every call to the store waits for this, in other processes too.
    pub async fn shrink(&self) -> Result<(), Error> {
        Ok(self.deployment.store().shrink().await?)
    }

    /// Lets go of files and connections now, rather than when the last handle is dropped. What was
    /// acknowledged is durable without it.
    pub async fn close(self) -> Result<(), Error> {
        self.deployment.close().await
    }

    fn opened(&self) -> MutexGuard<'_, HashMap<TenantName, Tenant>> {
        self.tenants.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The data without its keys, as an auditor or a backup job has it.
#[derive(Clone, Debug)]
pub struct Keyless(pub(crate) Arc<dyn Store>);

pub(crate) fn intact(verification: Verification) -> Result<Verification, Error> {
    match verification.findings.first() {
        Some(first) => Err(Error::Damaged(*first)),
        None => Ok(verification),
    }
}

impl Keyless {
    /// Checks every chain of a tenant, as [`Tenant::verify`] does.
    pub async fn verify(&self, tenant: &str) -> Result<Verification, Error> {
        intact(self.examine(tenant).await?)
    }

    /// Like [`verify`](Self::verify), but a broken chain is an answer that lists the findings.
    pub async fn examine(&self, tenant: &str) -> Result<Verification, Error> {
        let (journal, key) = open_journal(self.0.clone(), &TenantName::new(tenant)?).await?;
        shredlog_scopes::verify(&journal, &key).await
    }

    /// Lets go of files and connections now.
    pub async fn close(self) -> Result<(), Error> {
        Ok(self.0.close().await?)
    }
}
