use crate::{Builder, Error, Tenant, TenantName, Verification};
use shredlog_scopes::{Deployment, open_journal};
use shredlog_store::{Objects, Store};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An open deployment: one store, and its keys. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Shredlog {
    pub(crate) deployment: Deployment,
    pub(crate) objects: Arc<dyn Objects>,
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
        creates_tenants: bool,
    ) -> Self {
        Self { deployment, objects, creates_tenants, tenants: Arc::default() }
    }

    /// A tenant. After [`Builder::open_or_create`], one that does not exist is created.
    pub async fn tenant(&self, name: &str) -> Result<Tenant, Error> {
        let name = TenantName::new(name)?;
        if let Some(tenant) = self.tenants().get(&name) {
            return Ok(tenant.clone());
        }
        let scopes = match self.creates_tenants {
            true => self.deployment.open_or_create_tenant(&name).await?,
            false => self.deployment.open_tenant(&name).await?,
        };
        Ok(self.tenants().entry(name).or_insert(Tenant::new(scopes, self.objects.clone())).clone())
    }

    /// Lets go of files and connections now, rather than when the last handle is dropped. What was
    /// acknowledged is durable without it.
    pub async fn close(self) -> Result<(), Error> {
        self.deployment.close().await
    }

    fn tenants(&self) -> MutexGuard<'_, HashMap<TenantName, Tenant>> {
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
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    /// Checks every chain of a tenant, as [`Tenant::verify`] does.
    pub async fn verify(&self, tenant: &str) -> Result<Verification, Error> {
        intact(self.examine(tenant).await?)
    }

    /// Like [`verify`](Self::verify), but a broken chain is an answer that lists the findings.
    pub async fn examine(&self, tenant: &str) -> Result<Verification, Error> {
        Ok(open_journal(self.0.clone(), &TenantName::new(tenant)?).await?.verify().await?)
    }

    /// Lets go of files and connections now.
    pub async fn close(self) -> Result<(), Error> {
        Ok(self.0.close().await?)
    }
}
