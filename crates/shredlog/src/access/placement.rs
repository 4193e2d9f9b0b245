//! Which tenant is in which deployment, and the way from a credential to its [`Tenant`].

use super::{Admission, Caller, Grants, Secret, Token, Tokens};
use crate::{Error, Period, Shredlog, Tenant, TenantName};
use std::collections::HashMap;

/// One of the deployments behind a service.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Database {
    /// What the configuration and the metrics call it.
    pub name: String,
    /// The deployment.
    pub log: Shredlog,
    /// Its tenants' tokens.
    pub tokens: Tokens,
}

impl Database {
    fn new(name: &str, log: Shredlog) -> Self {
        Self { name: name.to_owned(), tokens: Tokens::new(&log.deployment), log }
    }

    /// Counts the erasures that are not complete, over all its tenants. It opens each of them.
    pub async fn backlog(&self) -> Result<Backlog, Error> {
        let mut backlog = Backlog::default();
        for name in self.log.tenants().await? {
            let count = async {
                let scopes = self.log.open_tenant(name.as_str(), false).await?.scopes;
                shredlog_erasure::check_open(&scopes).await?;
                backlog.owed += scopes.owed().await?.len() as u64;
                backlog.deferred += scopes.deferred().await?.len() as u64;
                backlog.overdue += shredlog_erasure::count_overdue(&scopes).await?;
                Ok(())
            };
            match count.await {
                Ok(()) | Err(Error::Erased(_)) => {}
                Err(Error::Incomplete(_)) => backlog.owed += 1,
                Err(_) => backlog.unread += 1,
            }
        }
        Ok(backlog)
    }
}

/// The erasures of one database that are not complete.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// Decided, and without a receipt. A whole tenant's counts as one.
    pub owed: u64,
    /// Asked for, and not run.
    pub deferred: u64,
    /// Those of them that nothing stops any more.
    pub overdue: u64,
    /// The tenants that could not be read, and so may have more.
    pub unread: u64,
}

/// Which tenant is in which deployment. It never creates a tenant.
#[derive(Clone, Debug)]
pub struct Placement {
    /// The first has every tenant that is not placed.
    databases: Vec<Database>,
    placed: HashMap<TenantName, usize>,
}

impl Placement {
    /// The name of the database that has every tenant which is not placed in another.
    pub const MAIN: &str = "main";

    /// Every tenant is in `main`.
    pub fn new(main: Shredlog) -> Self {
        Self { databases: vec![Database::new(Self::MAIN, main)], placed: HashMap::new() }
    }

    /// These tenants are in `log`. It moves no data. Databases may share a Vault, and no other keys.
    pub fn with(
        mut self,
        name: &str,
        log: Shredlog,
        tenants: impl IntoIterator<Item = TenantName>,
    ) -> Result<Self, Error> {
        if self.databases.iter().any(|it| it.name == name) {
            return Err(Error::invalid(format!("two databases are called {name:?}")));
        }
        for tenant in tenants {
            if self.placed.insert(tenant.clone(), self.databases.len()).is_some() {
                return Err(Error::invalid(format!("tenant \"{tenant}\" is placed twice")));
            }
        }
        self.databases.push(Database::new(name, log));
        Ok(self)
    }

    /// Every database, the main one first.
    pub fn databases(&self) -> &[Database] {
        &self.databases
    }

    /// The one where a tenant belongs.
    pub fn of(&self, tenant: &TenantName) -> &Database {
        &self.databases[self.placed.get(tenant).copied().unwrap_or(0)]
    }

    /// A tenant that exists. One that any process has erased fails as such, also if it was open here.
    pub async fn tenant(&self, name: &TenantName) -> Result<Tenant, Error> {
        let tenant = self.open(name).await?;
        tenant.check_live().await.map(|()| tenant)
    }

    async fn open(&self, name: &TenantName) -> Result<Tenant, Error> {
        let log = &self.of(name).log;
        let opened = log.open_tenant(name.as_str(), false).await;
        if let Err(Error::Incomplete(_)) = opened {
            // To its callers, a tenant is erased once that is decided.
            Box::pin(log.deployment.open_tenant(name)).await?.check_tenant_live().await?;
        }
        opened
    }

    /// Makes a token. The ledger names `actor` for its acts. Its secret cannot be had again.
    pub async fn create_token(
        &self,
        tenant: &TenantName,
        actor: &str,
        grants: Grants,
        lifetime: Option<Period>,
    ) -> Result<(Token, Secret), Error> {
        let scopes = self.tenant(tenant).await?.scopes;
        self.of(tenant).tokens.create(&scopes, actor, grants, lifetime).await
    }

    /// The caller that a secret stands for, or `None` if it is unknown, expired or revoked.
    pub async fn authenticate(&self, secret: &Secret) -> Result<Option<Caller>, Error> {
        self.of(secret.tenant()).tokens.check(secret).await
    }

    /// The tenant that a caller was admitted to. If it is not the caller's own, its ledger has
    /// recorded the visit. The caller's own must be live in either case.
    pub async fn enter(&self, admission: &Admission) -> Result<Tenant, Error> {
        let own = self.tenant(&admission.caller().tenant).await?;
        let Some(other) = admission.other_tenant() else { return Ok(own) };
        let other = self.tenant(other).await?;
        admission.record_visit(&other.scopes).await.map(|()| other)
    }

    /// Like [`enter`](Self::enter), for an append alone. It saves a read, since the append's own
    /// commit fails in an erased tenant.
    pub async fn enter_to_append(&self, admission: &Admission) -> Result<Tenant, Error> {
        match admission.other_tenant() {
            None => self.open(&admission.caller().tenant).await,
            Some(_) => Box::pin(self.enter(admission)).await,
        }
    }

    /// Like [`enter`](Self::enter), for the cursors of [copies](Tenant::copies) alone. It also enters
    /// a tenant whose erasure is not complete, since that waits for them.
    pub async fn enter_to_follow(&self, admission: &Admission) -> Result<Tenant, Error> {
        let (own, entered) = (&admission.caller().tenant, self.enter(admission).await);
        if let (Err(Error::Erased(_)), None) = (&entered, admission.other_tenant()) {
            let tenant = self.of(own).log.tenant_or_remains(own.as_str()).await?;
            if let Err(Error::Incomplete(_)) = shredlog_erasure::check_open(&tenant.scopes).await {
                return Ok(tenant);
            }
        }
        entered
    }
}
